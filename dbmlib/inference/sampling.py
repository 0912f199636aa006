"""Samples of a model: from the annealing path, or from plain Gibbs chains."""

import secrets
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..backend import Backend, BackendChoice, Stream, get_backend
from ..model.dbm import DBM, validate_model
from ..model.network import Clamp, Layers, Network
from ..support import checks
from ..support.progress import progress_bar
from ..support.storage import compute_fingerprint
from ..units.columns import build_visible_kind, unstandardize_values
from ..units.encoding import encode_cases, has_missing_values
from .gibbs import initialize_chains, run_gibbs_sweep, sample_random_states
from .modes import anneal_missing_values, find_modes, fit_mixture
from .path import AnnealingRuns, normalize_log_weights, select_quantiles

METHODS = ("annealed", "gibbs")
MIN_RUNS, MIN_STEPS = 100, 100
STEP_FACTORS = (1, 4)  # on the annealing steps, until enough runs carry the weight
TARGET_EFFECTIVE_FRACTION, MIN_EFFECTIVE_FRACTION = 0.3, 0.1


def sample(
    model: DBM,
    chains: int = 100,
    sweeps: int = 1000,
    seed: int | None = None,
    *,
    start: ArrayLike | Sequence[ArrayLike] | None = None,
    known: ArrayLike | None = None,
    method: str | None = None,
    backend: BackendChoice = None,
) -> list[np.ndarray]:
    """Return samples of the model's distribution, or the final states of plain Gibbs chains.

    By default the chains start from AIS runs that are resampled by weight, so that each mode has
    its probability. Warns if too few runs carry the weight.

    Parameters
    ----------
    model : DBM
        A model with any number of hidden layers. It is not modified.
    chains : int, default=100
        Number of chains, which is the number of rows returned.
    sweeps : int, default=1000
        Number of sweeps per chain. Annealing takes half of them, and adds more if it needs them.
    seed : int or None, default=None
        Random seed. The same seed and back end give bitwise identical results. None uses 0 or, if
        ``start`` is given, a new seed at each call, so that chains can be advanced in a loop.
    start : array (cases, inputs), list of layers or None, default=None
        Initial visible states, whose rows the chains take cyclically; or an earlier call's result,
        from which the chains continue. None needs no initial states.
    known : bool array (cases, inputs) or (inputs,), or None, default=None
        Mask that is True where an input stays clamped to ``start``, which may be NaN elsewhere.
        None clamps the non-NaN inputs if ``start`` has any NaN, and otherwise clamps nothing.
    method : "annealed", "gibbs" or None, default=None
        "annealed" samples the model, given any clamped inputs. "gibbs" runs plain chains from
        ``start`` or from random states, as the paper does; they can stay in one mode. None takes
        "gibbs" if ``start`` is complete cases or a list of layers, and otherwise "annealed".
    backend : "cupy", "numba", "numpy" or None, default=None
        The back end. None selects ``DBMLIB_BACKEND`` if set, or else the fastest available.

    Returns
    -------
    list of arrays (chains, units)
        One array per layer, visible first. All but Gaussian units are 0 or 1.

    Examples
    --------
    >>> import dbmlib
    >>> model = dbmlib.DBM([[[2.0], [2.0]]], [[-1.0, -1.0], [-2.0]])
    >>> [layer.shape for layer in dbmlib.sample(model, chains=5, sweeps=10)]
    [(5, 2), (5, 1)]
    """
    model = validate_model(model)
    chains, sweeps = (
        checks.validate_integer("chains", chains),
        checks.validate_integer("sweeps", sweeps, 0),
    )
    if seed is None:
        seed = 0 if start is None else secrets.randbits(63)
    seed, device, clamp = checks.validate_integer("seed", seed, 0), get_backend(backend), None
    network = Network.from_model(model, device).get_sampling_view()
    if method is not None:
        checks.validate_choice("method", method, METHODS)
    steps = max(MIN_STEPS, sweeps // 2)
    if start is None:
        if known is not None:
            raise ValueError("known requires start, which holds the clamped inputs' values")
        stream, annealed = Stream(seed, "sample"), method != "gibbs"
        states = (
            _sample_annealed_states(model, chains, steps, seed, device)
            if annealed
            else sample_random_states(network, chains, stream)
        )
    else:
        layers = [
            layer[np.arange(chains) % len(layer)] for layer in _parse_start(model, start, known)
        ]
        # Reusing the same random numbers at every call would make the chains coalesce and stall.
        stream = Stream(seed, f"sample from {compute_fingerprint(layers)}")
        start_clamp, incomplete = (
            Clamp.from_nan_array(device, layers[0]),
            has_missing_values(layers[0]),
        )
        clamp = start_clamp if known is not None or incomplete else None
        annealed = method == "annealed" or (method is None and incomplete and len(layers) == 1)
        if not annealed:
            states = initialize_chains(network, start_clamp.values, stream)
            states[1 : len(layers)] = map(device.asarray, layers[1:])
        elif clamp is None:
            raise ValueError('method="annealed" takes start only with clamped inputs: pass known')
        else:
            states = _sample_conditional_states(model, layers[0], seed, stream, device)
    sweeps -= sweeps // 2 * annealed
    with progress_bar("Sampling", sweeps) as bar:
        for _ in range(sweeps):
            states = run_gibbs_sweep(network, states, stream, clamp)
            bar.update()
    visible, *hidden = map(device.to_host, states)
    return [unstandardize_values(model.columns, visible), *hidden]


def _sample_annealed_states(
    model: DBM, chains: int, steps: int, seed: int, backend: Backend
) -> Layers:
    """Return the final states of AIS runs, resampled in proportion to their weights."""
    network, run_count = Network.from_model(model, backend), max(chains, MIN_RUNS)
    modes = find_modes(model, None, seed, backend)
    for factor in STEP_FACTORS:
        mixture = fit_mixture(model, modes, factor * steps * run_count, seed, backend)
        runs = AnnealingRuns(
            network, mixture.allocate(run_count), factor * steps, run_count, Stream(seed, "anneal")
        )
        weights = normalize_log_weights(runs.anneal("Annealing"))
        effective_fraction = _compute_effective_fraction(weights)
        if effective_fraction >= TARGET_EFFECTIVE_FRACTION:
            break
    if effective_fraction < MIN_EFFECTIVE_FRACTION:
        warnings.warn(
            f"only {effective_fraction:.0%} of the annealing runs carry the weight, so the samples "
            "may give the modes the wrong shares. Use more sweeps.",
            RuntimeWarning,
            stacklevel=3,
        )
    # Truncation (Ionides 2008) adds a bias, but keeps the samples from being copies of a few runs.
    while _compute_effective_fraction(weights) < TARGET_EFFECTIVE_FRACTION:
        weights = np.clip(weights, 1e-100, weights.max() / 2)
    random, weights = np.random.default_rng(seed), weights / weights.sum()
    rows = random.permutation(select_quantiles(weights, chains, random.random()))
    return [backend.asarray(backend.to_host(layer)[rows]) for layer in runs.state.states]


def _compute_effective_fraction(weights: np.ndarray) -> float:
    return float(1 / np.sum((weights / weights.sum()) ** 2) / len(weights))


def _sample_conditional_states(
    model: DBM, x: np.ndarray, seed: int, stream: Stream, backend: Backend
) -> Layers:
    """Return one state for each encoded case of ``x``, given its values that are not NaN."""
    random, states = np.random.default_rng(seed), [np.zeros((len(x), n)) for n in model.units]
    for rows, layers, weights in anneal_missing_values(model, x, stream, backend):
        selected = select_quantiles(weights, 1, random.random((len(rows), 1)))[:, 0]
        for whole, layer in zip(states, layers, strict=True):
            whole[rows] = layer[np.arange(len(rows)), selected]
    return list(map(backend.asarray, states))


def _parse_start(model: DBM, start: Any, known: ArrayLike | None) -> list[np.ndarray]:
    """Return the encoded visible layer, followed by the hidden layers if ``start`` has them."""
    if not (isinstance(start, list | tuple) and start and np.ndim(start[0]) == 2):
        return [encode_cases(model.columns, start, known, "start")]
    visible, *hidden = start
    shapes = [(len(visible), units) for units in model.units[1:]]
    if list(map(np.shape, hidden)) != shapes:
        raise ValueError(f"start must be cases, or a list whose hidden layers have shapes {shapes}")
    hidden = [checks.validate_bit_cases(layer, name="start") for layer in hidden]
    return [encode_cases(model.columns, visible, known, "start"), *hidden]


def visible_probabilities(model: DBM, first_hidden: np.ndarray) -> np.ndarray:
    """Return the visible means given h¹, which display a sample with less noise than its states."""
    means = build_visible_kind(model.columns).mean(
        first_hidden @ model.weights[0].T, model.biases[0]
    )
    return unstandardize_values(model.columns, means)
