"""Mean-field inference (Eqs. 4-6) and the variational bound (Eq. 3)."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..backend import Array, BackendChoice, get_backend
from ..model.dbm import DBM, Recognition, validate_model, validate_recognition
from ..model.network import Clamp, Layers, Network
from ..support import checks
from ..support.progress import progress_bar
from ..tables.columns import compute_log_jacobian
from ..tables.encoding import encode_cases, encode_scored_cases, has_missing_values
from ..units.bits import compute_bit_entropy
from ..units.kind import sum_rows
from .clamping import build_clamp
from .custom_recognition import RecognitionAdapter, RecognitionModel
from .recognition import compute_guess, run_bottom_up_pass

TOLERANCE = 1e-4
MAX_SWEEPS = 500
CASE_CHUNK_SIZE = 500


class Convergence(NamedTuple):
    tolerance: float
    max_sweeps: int


DEFAULT_CONVERGENCE = Convergence(TOLERANCE, MAX_SWEEPS)


class MeanFieldResult(NamedTuple):
    guess: Layers  # ν, the initial marginals
    marginals: Layers  # μ, the final marginals
    sweeps: Array | int  # the sweep count; one per case if run to convergence


def sweep_mean_field(
    network: Network, layers: Layers, from_visible: Array, lowest: int = 1
) -> Layers:
    """Update each hidden layer once, bottom to top (Eqs. 4-6). ``from_visible`` is vW¹."""
    layers = list(layers)
    for depth in range(lowest, len(layers)):
        preactivation = network.compute_layer_input(
            depth, layers, from_visible if depth == 1 else None
        )
        layers[depth] = network.backend.sigmoid(preactivation, network.biases[depth])
    return layers


def sweep_to_convergence(
    network: Network, start: Layers, from_visible: Array, limits: Convergence
) -> tuple[Layers, Array]:
    """Sweep each case until no marginal changes by the tolerance. Also return the sweep counts."""

    def sweep_once(hidden: Layers, from_visible: Array) -> Layers:
        return sweep_mean_field(network, [None, *hidden], from_visible)[1:]

    hidden, sweeps = network.backend.converge(sweep_once, start[1:], from_visible, *limits)
    return [start[0], *hidden], sweeps


def infer_marginals(
    network: Network,
    recognition: Network | RecognitionAdapter | None,
    visible: Array,
    sweeps: int | None,
    limits: Convergence = DEFAULT_CONVERGENCE,
    from_visible: Array | None = None,
) -> MeanFieldResult:
    """Algorithm 2, lines 9 and 10: a bottom-up guess, then ``sweeps`` of mean field."""
    if from_visible is None:
        from_visible = network.weights[0].up(visible)
    if recognition is None:
        guess = run_bottom_up_pass(network, visible, from_visible)
    else:
        guess = compute_guess(recognition, visible)
    if sweeps is None:
        return MeanFieldResult(guess, *sweep_to_convergence(network, guess, from_visible, limits))
    marginals = guess
    for _ in range(sweeps):
        marginals = sweep_mean_field(network, marginals, from_visible)
    return MeanFieldResult(guess, marginals, sweeps)


def infer_with_missing_inputs(
    network: Network,
    recognition: Network | RecognitionAdapter | None,
    clamp: Clamp,
    sweeps: int | None,
    limits: Convergence,
) -> Layers:
    """As ``infer_marginals``, but each sweep first updates the missing inputs."""
    backend, kind, bias = network.backend, network.kinds[0], network.biases[0]
    visible = clamp.apply_to(kind.compute_initial_means(bias))
    layers = compute_guess(recognition or network, visible)
    for _ in range(limits.max_sweeps if sweeps is None else sweeps):
        previous, visible = (
            layers,
            clamp.apply_to(kind.mean(network.compute_layer_input(0, layers), bias)),
        )
        layers = sweep_mean_field(network, [visible, *layers[1:]], network.weights[0].up(visible))
        changes = (backend.compute_max_change(*pair) for pair in zip(previous, layers, strict=True))
        if sweeps is None and all(float(change.max()) < limits.tolerance for change in changes):
            break
    return layers


def compute_unnormalized_bound(
    network: Network, marginals: Layers, free: Array | None = None
) -> Array:
    """Return Eq. 3 without log Z: the entropy minus the expected energy, one float64 per case.

    ``free`` is 1 for the visible units that are not clamped.
    """
    xp, kind, visible = network.backend.xp, network.kinds[0], marginals[0]
    bound = sum_rows(visible * network.biases[0]) + kind.compute_log_base_measure(visible)
    if free is not None:
        bound += sum_rows(free * kind.entropy(visible))
    for depth, matrix in enumerate(network.weights, 1):
        probabilities = marginals[depth]
        preactivation = matrix.up(marginals[depth - 1]) + network.biases[depth]
        bound += sum_rows(probabilities * preactivation + compute_bit_entropy(probabilities, xp))
    return bound


def mean_field(
    model: DBM,
    x: ArrayLike,
    steps: int | None = None,
    *,
    known: ArrayLike | None = None,
    recognition: Recognition | RecognitionModel | None = None,
    tolerance: float = TOLERANCE,
    max_sweeps: int = MAX_SWEEPS,
    backend: BackendChoice = None,
) -> list[np.ndarray]:
    """Return the marginals μ of the hidden units, given each case.

    Parameters
    ----------
    model : DBM
        A model with any number of hidden layers. It is not modified.
    x : array (cases, inputs)
        The cases: binary values or probabilities, or a table if the model has non-binary columns.
    steps : int or None, default=None
        Number of mean-field sweeps. None iterates to convergence.
    known : bool array (cases, inputs) or (inputs,), or None, default=None
        Mask that is False where an input is missing and must be inferred; ``x`` may be NaN there.
        None treats every input as known, except NaNs if the model's columns allow missing values.
    recognition : recognition weights, custom recognition model or None, default=None
        Initializes mean field, e.g. ``model.recognition``. None uses a bottom-up pass through the
        model's weights.
    tolerance : float, default=0.0001
        Mean field has converged for a case when no marginal changes by this much in a sweep.
    max_sweeps : int, default=500
        Maximum number of sweeps when ``steps`` is None.
    backend : "cupy", "numba", "numpy" or None, default=None
        The back end. None selects ``DBMLIB_BACKEND`` if set, or else the fastest available.

    Returns
    -------
    list of arrays (cases, units)
        One array per hidden layer.

    Examples
    --------
    >>> import dbmlib
    >>> model = dbmlib.DBM([[[2.0], [2.0]]], [[-1.0, -1.0], [-2.0]])
    >>> dbmlib.mean_field(model, [[1, 0]])[0].tolist()
    [[0.5]]
    """
    model = validate_model(model)
    visible = encode_cases(model.columns, x, known)
    batches = iterate_marginal_batches(
        model, visible, steps, recognition, backend, tolerance, max_sweeps
    )
    parts = [list(map(network.backend.to_host, layers[1:])) for network, layers, _ in batches]
    return [np.concatenate(layer) for layer in zip(*parts, strict=True)]


def lower_bound(
    model: DBM,
    x: ArrayLike,
    log_z: float,
    *,
    steps: int | None = None,
    known: ArrayLike | None = None,
    recognition: Recognition | RecognitionModel | None = None,
    tolerance: float = TOLERANCE,
    max_sweeps: int = MAX_SWEEPS,
    backend: BackendChoice = None,
) -> np.ndarray:
    """Return the lower bound on each case's log P(v) (Eq. 3), at the ``mean_field`` marginals.

    It is exact for an RBM on complete cases. Published figures are for cases of 0s
    and 1s. With Gaussian columns it is a log density, in the columns' original units; for
    whole numbers it bounds their probability. A value that training never saw has probability 1e-6.

    Parameters
    ----------
    model : DBM
        A model with any number of hidden layers. It is not modified.
    x : array (cases, inputs)
        The cases: binary values or probabilities, or a table if the model has non-binary columns.
    log_z : float
        The model's log partition function, from ``ais`` or ``exact_log_z``.
    steps : int or None, default=None
        Number of mean-field sweeps. None iterates to convergence.
    known : bool array (cases, inputs) or (inputs,), or None, default=None
        Mask that is False where an input is missing; the bound is then on the probability of the
        known inputs. None treats every input as known, except NaNs if the model's columns allow
        missing values.
    recognition : recognition weights, custom recognition model or None, default=None
        Initializes mean field, e.g. ``model.recognition``. None uses a bottom-up pass through the
        model's weights.
    tolerance : float, default=0.0001
        Mean field has converged for a case when no marginal changes by this much in a sweep.
    max_sweeps : int, default=500
        Maximum number of sweeps when ``steps`` is None.
    backend : "cupy", "numba", "numpy" or None, default=None
        The back end. None selects ``DBMLIB_BACKEND`` if set, or else the fastest available.

    Returns
    -------
    array (cases,)
        In nats.

    Examples
    --------
    >>> import dbmlib
    >>> model = dbmlib.DBM([[[2.0], [2.0]]], [[-1.0, -1.0], [-2.0]])
    >>> dbmlib.lower_bound(model, [[1, 1], [1, 0]], dbmlib.exact_log_z(model)).round(2).tolist()
    [-1.19, -1.63]
    """
    log_z = checks.validate_range("log_z", log_z, -np.inf)
    model = validate_model(model)
    visible, unseen_log_p = encode_scored_cases(model.columns, x, known)
    batches = iterate_marginal_batches(
        model, visible, steps, recognition, backend, tolerance, max_sweeps
    )
    parts = [batch.network.backend.to_host(compute_unnormalized_bound(*batch)) for batch in batches]
    log_jacobian = compute_log_jacobian(model.columns, visible)
    return np.concatenate(parts) + log_jacobian + unseen_log_p - log_z


class Batch(NamedTuple):
    network: Network
    marginals: Layers
    free: Array | None  # 1 where an input is missing; None if no input is missing


def iterate_marginal_batches(
    model: DBM,
    visible: np.ndarray,
    steps: int | None,
    recognition: Recognition | RecognitionModel | None,
    backend_choice: BackendChoice,
    tolerance: float = TOLERANCE,
    max_sweeps: int = MAX_SWEEPS,
) -> Iterator[Batch]:
    """Yield the marginals of the encoded cases in ``visible``, one chunk of rows at a time."""
    if not isinstance(recognition, RecognitionModel | None):
        validate_recognition(recognition, model)
    sweeps = None if steps is None else checks.validate_integer("steps", steps, 0)
    tolerance = checks.validate_positive("tolerance", tolerance)
    limits = Convergence(tolerance, checks.validate_integer("max_sweeps", max_sweeps))
    backend = get_backend(backend_choice)
    network = Network.from_model(model, backend)
    recognizer: Network | RecognitionAdapter | None = None
    if isinstance(recognition, RecognitionModel):
        recognizer = RecognitionAdapter(recognition, model.units, backend)
    elif recognition is not None:
        recognizer = Network.from_model(model, backend, recognition)
    is_exact = network.top == 1 and recognizer is None  # an RBM's bottom-up pass is its posterior
    chunk_size = CASE_CHUNK_SIZE * backend.chunk_size_factor
    with progress_bar("Mean field", len(visible)) as bar:
        for chunk in np.split(visible, range(chunk_size, len(visible), chunk_size)):
            if has_missing_values(chunk):
                clamp = build_clamp(network, chunk)
                layers = infer_with_missing_inputs(network, recognizer, clamp, sweeps, limits)
                yield Batch(network, layers, backend.asarray(np.isnan(chunk)))
            else:
                layers = infer_marginals(
                    network, recognizer, backend.asarray(chunk), 0 if is_exact else sweeps, limits
                ).marginals
                yield Batch(network, layers, None)
            bar.update(len(chunk))
