"""log P(v) itself. With v clamped, the layers above it are a model whose Z is P*(v) (section 5.3).

AIS estimates that Z for many cases at once, each from a mixture of its own posterior's modes.
"""

import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..backend import Backend, BackendChoice, get_backend
from ..inference.custom_recognition import RecognitionModel
from ..inference.modes import iterate_conditional_mixtures
from ..inference.path import Mixture
from ..inference.variational import lower_bound, mean_field
from ..model.dbm import DBM, Recognition, validate_model
from ..running.replay import run_steps
from ..support import checks
from ..support.progress import progress_bar
from ..units.encoding import encode_complete_states
from .annealing import Annealer, compute_visible_terms
from .estimate import Estimate

RUN_CHUNK_SIZE = 500
MAX_MEDIAN_STANDARD_ERROR = 0.5  # nats; above it, the mean log P(v) is noticeably biased low


@dataclass(frozen=True, eq=False)
class Likelihood:
    """Estimates per case, in nats. They exclude the error of log Z, which is common to all."""

    log_p: np.ndarray
    standard_error: np.ndarray

    def __repr__(self) -> str:
        return f"Likelihood(cases={len(self.log_p)}, mean log_p={self.log_p.mean():.3f})"


def log_likelihood(
    model: DBM,
    x: ArrayLike,
    log_z: float,
    steps: int = 100,
    runs: int = 10,
    seed: int = 0,
    *,
    recognition: Recognition | RecognitionModel | None = None,
    backend: BackendChoice = None,
) -> Likelihood:
    """Estimate log P(v) for each case, by AIS over the hidden units. It is exact for an RBM.

    For a deeper model the estimate is biased low, by about half its squared standard error.

    Parameters
    ----------
    model : DBM
        A model with any number of hidden layers. It is not modified.
    x : array (cases, inputs)
        The cases: 0s and 1s, or a table without missing values if the model has non-binary columns.
    log_z : float
        The model's log partition function, from ``ais`` or ``exact_log_z``.
    steps : int, default=100
        Number of evenly spaced inverse temperatures.
    runs : int, default=10
        Number of AIS runs per case, at least 2. A case with more modes gets a run for each.
    seed : int, default=0
        Random seed. The same seed and back end give bitwise identical results.
    recognition : recognition weights, custom recognition model or None, default=None
        Initializes mean field, e.g. ``model.recognition``. None uses a bottom-up pass through the
        model's weights.
    backend : "cupy", "numba", "numpy" or None, default=None
        The back end. None selects ``DBMLIB_BACKEND`` if set, or else the fastest available.

    Returns
    -------
    Likelihood
        ``log_p`` and its ``standard_error``, each (cases,), in nats.

    Examples
    --------
    >>> import dbmlib
    >>> model = dbmlib.DBM([[[2.0], [2.0]], [[3.0]]], [[-1.0, -1.0], [-3.5], [-1.5]])
    >>> result = dbmlib.log_likelihood(model, [[1, 1]], dbmlib.exact_log_z(model))
    >>> round(float(result.log_p[0]), 1)
    -1.2
    """
    model = validate_model(model)
    raw_x, x = x, encode_complete_states(model.columns, x)
    log_z = checks.validate_range("log_z", log_z, -np.inf)
    steps, runs = checks.validate_integer("steps", steps), checks.validate_integer("runs", runs, 2)
    seed = checks.validate_integer("seed", seed, 0)
    if len(model.weights) == 1:
        return Likelihood(lower_bound(model, raw_x, log_z, backend=backend), np.zeros(len(x)))
    marginals = mean_field(model, raw_x, recognition=recognition, backend=backend)
    device, log_p_star, errors = get_backend(backend), np.empty(len(x)), np.empty(len(x))
    with progress_bar("Likelihood", len(x)) as bar:
        chunk_size = max(1, RUN_CHUNK_SIZE * device.chunk_size_factor // runs)
        for rows, mixture in iterate_conditional_mixtures(model, x, device, marginals, chunk_size):
            purpose = f"case {rows[0]}"
            log_weights = _anneal_cases(model, x[rows], mixture, steps, runs, seed, purpose, device)
            for row, estimate in zip(rows, map(Estimate, log_weights), strict=True):
                log_p_star[row], errors[row] = estimate.log_z, estimate.standard_error
            bar.update(len(rows))
    if np.median(errors) > MAX_MEDIAN_STANDARD_ERROR:
        warnings.warn(
            f"the median standard error of log P(v) is {np.median(errors):.1f} nats, so the mean "
            "is probably too low. Use more steps.",
            RuntimeWarning,
            stacklevel=2,
        )
    return Likelihood(log_p_star - log_z, errors)


def _anneal_cases(
    model: DBM,
    x: np.ndarray,
    mixture: Mixture,
    steps: int,
    runs: int,
    seed: int,
    purpose: str,
    backend: Backend,
) -> np.ndarray:
    """Return the (cases, runs) log weights of the encoded cases ``x``."""
    hidden_model = DBM(model.weights[1:], model.biases[1:])
    runs = max(runs, mixture.log_shares.shape[1])
    start = Mixture(mixture.log_shares, mixture.bases[1:]).allocate(runs)
    annealer = Annealer(hidden_model, start, steps, runs, seed, backend, purpose=purpose)
    biases = model.biases[1] + x.astype(np.float64) @ model.weights[0]
    annealer.network.biases[0] = backend.asarray(np.repeat(biases, runs, axis=0))
    run_steps(annealer, steps)
    return annealer.get_log_weights().reshape(-1, runs) + compute_visible_terms(model, x)[:, None]
