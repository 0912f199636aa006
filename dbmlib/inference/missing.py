"""Inference and sampling when only some of the inputs are known."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from ..backend import BackendChoice, Stream, get_backend
from ..model.dbm import DBM, validate_model
from ..model.network import Clamp, Layers, Network
from ..support import checks
from ..support.progress import progress_bar
from ..units.columns import unstandardize_values
from ..units.encoding import encode_cases
from .gibbs import EVEN, marginalize_layers, run_gibbs_sweep
from .modes import anneal_missing_values
from .path import allocate_runs
from .variational import iterate_marginal_batches

METHODS = ("gibbs", "mean_field")
MIN_SWEEPS_FRACTION = 0.1  # of ``sweeps``, for each of a case's chains


def fill_in(
    model: DBM,
    x: ArrayLike,
    known: ArrayLike | None = None,
    sweeps: int = 200,
    seed: int = 0,
    *,
    method: str = "gibbs",
    backend: BackendChoice = None,
) -> np.ndarray:
    """Return ``x`` with each missing value replaced by its conditional expectation.

    For a binary or one-hot categorical unit, the expectation is its probability of being 1.

    Parameters
    ----------
    model : DBM
        A model with any number of hidden layers. It is not modified.
    x : array (cases, inputs)
        The cases: binary values or probabilities, or a table if the model has non-binary columns.
    known : bool array (cases, inputs) or (inputs,), or None, default=None
        Mask that is False where an input is missing; ``x`` may be NaN there. None treats the NaNs
        in ``x`` as missing.
    sweeps : int, default=200
        Number of Gibbs sweeps, which a case's chains share; or the maximum for mean field.
    seed : int, default=0
        Random seed. The same seed and back end give bitwise identical results.
    method : "gibbs" or "mean_field", default="gibbs"
        "gibbs" anneals chains from each mode of a case's posterior, and averages them by their
        importance weights. "mean_field" is deterministic, but converges to a single mode.
    backend : "cupy", "numba", "numpy" or None, default=None
        The back end. None selects ``DBMLIB_BACKEND`` if set, or else the fastest available.

    Returns
    -------
    array (cases, units)
        ``model.columns.table`` turns it into a table.

    Examples
    --------
    >>> import dbmlib
    >>> model = dbmlib.DBM([[[2.0], [2.0]]], [[-1.0, -1.0], [-2.0]])
    >>> bool(dbmlib.fill_in(model, [[1, float("nan")]], [True, False])[0, 1] > 0.5)
    True
    """
    model = validate_model(model)
    x = encode_cases(
        replace(model.columns, gaps=True) if known is None else model.columns, x, known
    )
    sweeps = checks.validate_integer("sweeps", sweeps)
    seed = checks.validate_integer("seed", seed, 0)
    if checks.validate_choice("method", method, METHODS) == "mean_field":
        parts = iterate_marginal_batches(model, x, None, None, backend, max_sweeps=sweeps)
        filled = np.concatenate([net.backend.to_host(layers[0]) for net, layers, _ in parts])
        return unstandardize_values(model.columns, filled)
    network = Network.from_model(model, get_backend(backend))
    device, filled, stream = network.backend, x.copy(), Stream(seed, "fill in")
    (incomplete,) = np.nonzero(np.isnan(x).any(axis=1))
    chunks = anneal_missing_values(model, x[incomplete], stream, device)
    with progress_bar("Filling in", len(incomplete)) as bar:
        for indices, layers, weights in chunks:
            rows = incomplete[indices]
            filled[rows] = _average_chains(network, x[rows], layers, weights, sweeps, stream)
            bar.update(len(rows))
    return unstandardize_values(model.columns, np.where(np.isnan(x), filled, x))


def _average_chains(
    network: Network,
    x: np.ndarray,
    layers: Layers,
    weights: np.ndarray,
    sweeps: int,
    stream: Stream,
) -> np.ndarray:
    """Return the visible means of Gibbs chains that continue each case's weighted runs."""
    device, run_count = network.backend, weights.shape[1]
    # Copies of the heavy runs replace the negligible ones, and share their weights.
    counts = allocate_runs(weights, run_count).ravel()
    runs = np.repeat(np.arange(len(counts)), counts)
    weights = (weights.ravel()[runs] / counts[runs]).reshape(len(x), 1, run_count)
    states = [device.asarray(layer.reshape(len(runs), -1)[runs]) for layer in layers]
    clamp = Clamp.from_nan_array(device, np.repeat(x, run_count, axis=0))
    sweeps = math.ceil(sweeps * max(1 / run_count, MIN_SWEEPS_FRACTION))
    total, burn_in = device.zeros(states[0].shape), sweeps // 2
    for sweep in range(sweeps):
        states = run_gibbs_sweep(network, states, stream, clamp)
        if sweep >= burn_in:
            total += marginalize_layers(network, states, EVEN)[0]
    means = device.to_host(total).reshape(len(x), run_count, -1) / (sweeps - burn_in)
    return (weights @ means)[:, 0] / weights.sum(axis=2)
