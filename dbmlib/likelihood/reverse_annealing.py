"""Reverse AIS, or RAISE (Burda, Grosse and Salakhutdinov 2015).

AIS's last states are samples of an *annealing model*, which approaches the true model as the steps
grow. A run that starts at a case and retraces the path gives an unbiased estimate of the case's
probability under that model, and its logarithm is biased low. If the path gives a mode the
wrong share, the annealing model is far from the true model, and the error can have either sign.
"""

import warnings
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from ..backend import Array, BackendChoice, Number, Stream, get_backend
from ..inference.custom_recognition import RecognitionModel
from ..inference.gibbs import ODD
from ..inference.modes import find_modes, fit_mixture
from ..inference.variational import mean_field
from ..model.dbm import DBM, Recognition, validate_model
from ..model.network import Layers, Network
from ..running.replay import vectorize_over_steps
from ..support import checks
from ..support.atomic import PathLike
from ..support.storage import compute_fingerprint
from ..units.columns import compute_log_jacobian
from ..units.encoding import encode_complete_states
from .annealing import Annealer, build_identity, encode_proposal_data
from .estimate import Estimate, describe_floor_violation
from .stored_runs import compute_proposal_biases, get_stored_start, read_stored_arrays


@dataclass(frozen=True, eq=False)
class ReverseEstimate:
    """``log_weights`` is (cases, runs). ``log_p_star`` is each case's unnormalised log P(v)."""

    log_weights: np.ndarray = field(repr=False)
    log_p_star: np.ndarray = field(repr=False)
    floor: float = -np.inf  # a lower bound on log Z

    @property
    def log_p(self) -> np.ndarray:
        """Each case's log P(v) under the annealing model."""
        return np.array([Estimate(runs).log_z for runs in self.log_weights])

    @property
    def log_z(self) -> float:
        """The mean over cases of the implied log Z. It is valid for other cases too."""
        return float(np.mean(self.log_p_star - self.log_p))

    @property
    def standard_error(self) -> float:
        """The standard error of ``log_z``, from its variance over the cases."""
        implied = self.log_p_star - self.log_p
        return float(implied.std(ddof=1) / np.sqrt(len(implied))) if len(implied) > 1 else np.inf

    @property
    def reliable(self) -> bool:
        return not self.doubt

    @property
    def doubt(self) -> str:
        """The reason why the estimate is unreliable, or an empty string if it is reliable."""
        return describe_floor_violation(self.log_z, self.standard_error, self.floor)

    def __repr__(self) -> str:
        return f"ReverseEstimate(log_z={self.log_z:.3f}, standard_error={self.standard_error:.3f})"


def sample_posterior_states(
    network: Network, marginals: Layers, draws: int, stream: Stream
) -> tuple[Layers, Array]:
    """Importance-sample from ``marginals``. Return the states and each row's estimated log P*(v).

    One of the ``draws`` is selected in proportion to its weight, which keeps the run unbiased.
    """
    backend, xp = network.backend, network.backend.xp
    selected, total = list(marginals), backend.zeros(len(marginals[0]), np.float64) - np.inf
    for _ in range(draws):
        states = list(marginals)
        states[ODD::2] = [backend.draw(layer, stream) for layer in marginals[ODD::2]]
        log_weight = _compute_log_p_star(network, states)
        for means, drawn in zip(marginals[ODD::2], states[ODD::2], strict=True):
            log_weight -= xp.log(xp.where(drawn > 0, means, 1 - means)).sum(
                axis=1, dtype=np.float64
            )
        total = xp.logaddexp(total, log_weight)
        accept = backend.draw(xp.exp(log_weight - total).astype(backend.dtype)[:, None], stream)
        selected = [
            xp.where(accept > 0, new, old) for new, old in zip(states, selected, strict=True)
        ]
    return selected, total - np.log(draws)


def _compute_log_p_star(network: Network, states: Layers) -> Array:
    """Return log P* of the visible and odd layers, with the other hidden layers summed out."""
    terms = [states[0] * network.biases[0], states[1] * network.weights[0].up(states[0])]
    for depth, bias in enumerate(network.biases[1:], 1):
        if depth % 2 == ODD:
            terms.append(states[depth] * bias)
        else:
            terms.append(
                network.backend.xp.logaddexp(0, network.compute_layer_input(depth, states) + bias)
            )
    log_base_measure = network.kinds[0].compute_log_base_measure(states[0])
    return log_base_measure + sum(term.sum(axis=1, dtype=np.float64) for term in terms)


class ReverseAnnealer(Annealer):
    def start_from_cases(self, marginals: Layers, draws: int, log_jacobian: np.ndarray) -> Array:
        """Start a run at each row of ``marginals``, and return the rows' estimated log P*(v)."""
        backend, state, path = self.backend, self.state, self.path
        self.steps_per_epoch += 1  # AIS ends with a sweep at β = 1, so this begins with one
        on_device = list(map(backend.asarray, marginals))
        state.states, log_p_star = sample_posterior_states(
            self.network, on_device, draws, state.stream
        )
        log_p_star += backend.asarray(log_jacobian, np.float64)
        state.log_weights = log_p_star - self.compute_label_terms(1.0) - path.log_partitions[:1]
        return backend.to_host(log_p_star)

    @vectorize_over_steps
    def get_betas(self, index: Number) -> tuple[Number, Number]:
        return min(1.0, (self.steps - index + 1) / self.steps), (self.steps - index) / self.steps

    def count_final_steps(self, index: int) -> int:
        return max(0, index - 1)

    def get_log_weights(self) -> np.ndarray:
        terms = self.compute_label_terms(0.0) + self.path.log_partitions[:1]
        return self.backend.to_host(self.state.log_weights + terms) + np.log(self.path.size)


def reverse_ais(
    model: DBM,
    x: ArrayLike,
    steps: int = 20_000,
    runs: int = 5,
    seed: int = 0,
    *,
    data: ArrayLike | None = None,
    draws: int = 100,
    recognition: Recognition | RecognitionModel | None = None,
    checkpoint: PathLike | None = None,
    backend: BackendChoice = None,
) -> ReverseEstimate:
    """Estimate log P(v) by running AIS back from each case. Warns if the result is proved wrong.

    A run costs as much as one of ``ais``, so give a hundred cases or so.

    Parameters
    ----------
    model : DBM
        A model with any number of hidden layers. It is not modified.
    x : array (cases, inputs)
        The cases: 0s and 1s, or a table without missing values if the model has non-binary columns.
    steps : int, default=20000
        Number of evenly spaced inverse temperatures.
    runs : int, default=5
        Number of runs per case.
    seed : int, default=0
        Random seed. The same seed and back end give bitwise identical results.
    data : array (cases, inputs) or None, default=None
        The training cases, whose clusters help to find the model's modes. None uses the clusters
        that a trained model stores. Either way, mean field also searches for modes.
    draws : int, default=100
        Number of samples of converged mean field from which each run's initial state is selected.
    recognition : recognition weights, custom recognition model or None, default=None
        Initializes mean field, e.g. ``model.recognition``. None uses a bottom-up pass through the
        model's weights.
    checkpoint : path or None, default=None
        File from which an identical call resumes after an interruption. None saves no checkpoint.
    backend : "cupy", "numba", "numpy" or None, default=None
        The back end. None selects ``DBMLIB_BACKEND`` if set, or else the fastest available.

    Returns
    -------
    ReverseEstimate
        ``log_p`` for each case; the ``log_z`` that they imply, with its ``standard_error``,
        ``reliable``, ``doubt`` and ``floor``; ``log_p_star`` and ``log_weights``.

    Examples
    --------
    >>> import dbmlib
    >>> model = dbmlib.DBM([[[2.0], [2.0]]], [[-1.0, -1.0], [-2.0]])
    >>> z = dbmlib.reverse_ais(model, [[1, 1], [0, 0]], steps=500)
    >>> abs(z.log_z - dbmlib.exact_log_z(model)) < 0.1
    True
    """
    model = validate_model(model)
    raw_x, x, runs = (
        x,
        encode_complete_states(model.columns, x),
        checks.validate_integer("runs", runs),
    )
    layers = [x, *mean_field(model, raw_x, recognition=recognition, backend=backend)]
    marginals = [np.repeat(layer, runs, axis=0) for layer in layers]
    data, device = encode_proposal_data(model, data), get_backend(backend)
    cases, draws = marginals[0], checks.validate_integer("draws", draws)
    identity = build_identity(model, steps, len(cases), seed, data)
    identity |= {"draws": draws, "reverse_from": compute_fingerprint([cases])}
    steps, seed = identity["steps"], identity["seed"]
    modes = find_modes(model, data, seed, device)
    if saved := read_stored_arrays(checkpoint, identity, device):
        start = get_stored_start(saved) or compute_proposal_biases(model, data, device)
    else:  # the annealing model takes its modes' probabilities from the shares, so none is reserved
        start = fit_mixture(model, modes, steps * len(cases), seed, device, reserve=False)
    annealer = ReverseAnnealer(model, start, steps, len(cases), seed, device, identity)
    estimates = annealer.start_from_cases(
        marginals, draws, compute_log_jacobian(model.columns, cases)
    )
    log_p_star = [Estimate(case).log_z for case in estimates.reshape(-1, runs)]
    log_weights = annealer.run(checkpoint).reshape(-1, runs)
    estimate = ReverseEstimate(log_weights, np.array(log_p_star), float(modes.bounds[0]))
    if estimate.doubt:
        warnings.warn(estimate.doubt, RuntimeWarning, stacklevel=2)
    return estimate
