"""Annealed importance sampling for log Z (section 4.1), along the path of ``inference.path``."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..backend import Array, Backend, BackendChoice, Stream, get_backend
from ..inference.modes import find_modes, fit_bases, fit_mixture, iterate_conditional_mixtures
from ..inference.path import AnnealingRuns, AnnealingState, Mixture
from ..inference.variational import mean_field
from ..model.dbm import DBM, validate_model
from ..model.network import Layers, Network
from ..running import loop
from ..running.replay import MAX_REPLAY_STEPS
from ..support import checks
from ..support.atomic import PathLike
from ..support.storage import compute_fingerprint
from ..units.columns import (
    build_visible_kind,
    compute_log_jacobian,
    get_columns_identity,
    unstandardize_values,
)
from ..units.encoding import encode_cases, impute_means
from .estimate import Estimate
from .stored_runs import (
    STORED_CASE_COUNT,
    compute_proposal_biases,
    finish_plan,
    get_stored_start,
    read_stored_arrays,
)


@dataclass
class MixtureState(AnnealingState):
    """A checkpoint stores the mixture, whose rounding varies by machine."""

    mixture: list[Array]  # the log shares, and then each layer's biases


class Annealer(AnnealingRuns):
    """AIS with a checkpoint, from a ``Mixture`` or from one bias vector for each layer."""

    epochs = 1

    def __init__(
        self,
        model: DBM,
        start: Mixture | Layers,
        steps: int,
        runs: int,
        seed: int,
        backend: Backend,
        identity: Mapping[str, Any] | None = None,
        purpose: str = "ais",
    ) -> None:
        network = Network.from_model(model, backend.get_reduced_precision_backend())
        mixture = start if isinstance(start, Mixture) else Mixture.from_biases(start)
        super().__init__(network, mixture, steps, runs, Stream(seed, purpose))
        self.steps_per_epoch, self.identity = steps, identity or {}
        if isinstance(start, Mixture):
            stored = [self.path.log_shares, *self.path.bases]
            self.state = MixtureState(**vars(self.state), mixture=stored)

    def get_identity(self) -> Mapping[str, Any]:
        return self.identity

    def count_replayable_steps(self, index: int) -> int:
        end, kind = (
            min(self.steps_per_epoch, index + MAX_REPLAY_STEPS),
            self.is_marginal_step(index),
        )
        return next((n for n in range(index, end) if self.is_marginal_step(n) != kind), end) - index

    def end_epoch(self, epoch: int, seconds: float) -> None:
        pass

    def run(self, checkpoint: PathLike | None) -> np.ndarray:
        loop.run(self, "AIS", checkpoint)
        return self.get_log_weights()


def build_identity(
    model: DBM, steps: int, runs: int, seed: int, x: np.ndarray | None
) -> dict[str, Any]:
    """Validate the settings, and return them with the inputs' checksums, for a checkpoint."""
    return {
        "steps": checks.validate_integer("steps", steps),
        "runs": checks.validate_integer("runs", runs),
        "seed": checks.validate_integer("seed", seed, 0),
        "model": compute_fingerprint([*model.weights, *model.biases]),
        "data": None if x is None else compute_fingerprint([x]),
        **get_columns_identity(model.columns),
    }


def encode_proposal_data(model: DBM, data: ArrayLike | None) -> np.ndarray | None:
    """Encode ``data``, imputing missing values by their means: it only sets the mixture."""
    if data is None:
        return None
    return impute_means(model.columns, encode_cases(model.columns, data, name="data"))


def compute_visible_terms(model: DBM, x: np.ndarray) -> np.ndarray:
    """Return the terms of each encoded case's log P*(v) that do not involve the hidden units."""
    x = x.astype(np.float64)
    return (
        x @ model.biases[0]
        + build_visible_kind(model.columns).compute_log_base_measure(x)
        + compute_log_jacobian(model.columns, x)
    )


def run_ais(
    model: DBM,
    steps: int,
    runs: int,
    seed: int,
    x: np.ndarray | None,
    checkpoint: PathLike | None,
    backend: BackendChoice,
) -> tuple[Estimate, list[np.ndarray]]:
    """Return the log Z estimate and the runs' final states, which are weighted model samples."""
    identity, device = build_identity(model, steps, runs, seed, x), get_backend(backend)
    steps, runs, seed = (identity[name] for name in ("steps", "runs", "seed"))
    modes = find_modes(model, x, seed, device)
    if saved := read_stored_arrays(checkpoint, identity, device):
        start = get_stored_start(saved) or compute_proposal_biases(model, x, device)
    else:
        start = fit_mixture(model, modes, steps * runs, seed, device).allocate(runs)
    annealer = Annealer(model, start, steps, runs, seed, device, identity)
    if "state.plan.origins" in saved:
        log_weights = finish_plan(model, annealer, saved, checkpoint)
    else:
        log_weights = annealer.run(checkpoint)
    states = list(map(annealer.backend.to_host, annealer.state.states))
    return Estimate(log_weights, float(modes.bounds[0])), states


def ais(
    model: DBM,
    steps: int = 20_000,
    runs: int = 100,
    seed: int = 0,
    *,
    data: ArrayLike | None = None,
    checkpoint: PathLike | None = None,
    backend: BackendChoice = None,
) -> Estimate:
    """Estimate log Z by annealed importance sampling. Warns if the result is not ``reliable``.

    Parameters
    ----------
    model : DBM
        A model with any number of hidden layers. It is not modified.
    steps : int, default=20000
        Number of evenly spaced inverse temperatures.
    runs : int, default=100
        Number of independent runs.
    seed : int, default=0
        Random seed. The same seed and back end give bitwise identical results.
    data : array (cases, inputs) or None, default=None
        The training cases, whose clusters help to find the model's modes. None uses the clusters
        that a trained model stores. Either way, mean field also searches for modes.
    checkpoint : path or None, default=None
        File from which an identical call resumes after an interruption. None saves no checkpoint.
    backend : "cupy", "numba", "numpy" or None, default=None
        The back end. None selects ``DBMLIB_BACKEND`` if set, or else the fastest available.

    Returns
    -------
    Estimate
        ``log_z``, its interval from ``low`` to ``high``, ``reliable``, the ``doubt`` if there is
        any, ``floor``, ``effective_runs`` and ``log_weights``.

    Examples
    --------
    >>> import dbmlib
    >>> model = dbmlib.DBM([[[2.0], [2.0]]], [[-1.0, -1.0], [-2.0]])
    >>> z = dbmlib.ais(model, steps=500, data=[[0, 0], [1, 1]])
    >>> round(z.log_z, 1), z.reliable
    (1.3, True)
    """
    model = validate_model(model)
    x = encode_proposal_data(model, data)
    estimate, _ = run_ais(model, steps, runs, seed, x, checkpoint, backend)
    if estimate.doubt:
        warnings.warn(estimate.doubt, RuntimeWarning, stacklevel=2)
    return estimate


def clamped_ais(
    model: DBM,
    case: ArrayLike,
    steps: int,
    runs: int,
    seed: int,
    *,
    checkpoint: PathLike | None = None,
    backend: BackendChoice = None,
) -> Estimate:
    """Estimate log P*(v) for one case (section 5.3): the log Z of the layers above it.

    The model needs two hidden layers or more; an RBM's bound is already exact.
    """
    model = validate_model(model)
    if len(model.weights) == 1:
        raise ValueError(
            "clamped_ais requires two or more hidden layers; for an RBM, lower_bound is exact"
        )
    x = encode_cases(
        model.columns, checks.validate_finite_array("case", case, 1)[None], name="case"
    )
    first_bias = model.biases[1] + x[0].astype(np.float64) @ model.weights[0]
    hidden_model = DBM(model.weights[1:], [first_bias, *model.biases[2:]])
    identity, device = build_identity(hidden_model, steps, runs, seed, x), get_backend(backend)
    marginals = mean_field(model, unstandardize_values(model.columns, x), backend=device)
    if saved := read_stored_arrays(checkpoint, identity, device):
        single = fit_bases(hidden_model, [layer[0] for layer in marginals], STORED_CASE_COUNT)
        start = get_stored_start(saved) or single
    else:
        ((_, mixture),) = iterate_conditional_mixtures(model, x, device, marginals)
        start = Mixture(mixture.log_shares, mixture.bases[1:]).allocate(runs)
    annealer = Annealer(hidden_model, start, steps, runs, seed, device, identity)
    return Estimate(annealer.run(checkpoint) + compute_visible_terms(model, x))
