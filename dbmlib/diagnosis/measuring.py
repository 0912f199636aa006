"""Set a model's score, samples and hidden units beside the data."""

import numpy as np
from numpy.typing import ArrayLike

from ..backend import BackendChoice, Stream, get_backend
from ..inference.gibbs import initialize_chains, run_gibbs_sweep, sample_random_states
from ..inference.variational import mean_field
from ..likelihood.annealing import compute_visible_terms, run_ais
from ..likelihood.clamped import log_likelihood
from ..likelihood.estimate import Estimate
from ..model.clusters import cluster_rows
from ..model.dbm import DBM, validate_model
from ..model.network import Layers, Network
from ..support import checks
from ..support.progress import progress_bar
from ..units.bits import compute_bit_entropy
from ..units.columns import (
    GAUSSIAN,
    Columns,
    build_bit_columns,
    build_visible_kind,
    get_unit_mask,
    has_only_bits,
    unstandardize_values,
)
from ..units.encoding import encode_cases, has_missing_values, impute_means, standardize_units
from ..units.type_inference import fit_column_scales
from .findings import Diagnosis
from .metrics import Clusters, Layer, Moments, Score

MAX_CASES = 5000
MAX_SCORED_CASES = 500
MAX_CORRELATED_INPUTS = 200
CLUSTERS = 10
SNAPSHOTS = 10  # of each chain, over the second half of its sweeps
MIN_ACTIVITY_SD = 0.01  # a unit's standard deviation over the cases
DUPLICATE_CORRELATION = 0.99  # two units' correlation, of either sign


def diagnose(
    model: DBM,
    x: ArrayLike,
    steps: int = 5000,
    chains: int = 200,
    seed: int = 0,
    *,
    data: ArrayLike | None = None,
    log_z: float | None = None,
    backend: BackendChoice = None,
) -> Diagnosis:
    """Set a model's score, samples and hidden units beside some cases, and say what is wrong.

    Parameters
    ----------
    model : DBM
        The model to diagnose, of any depth. It is left unchanged.
    x : array (cases, inputs)
        The cases to compare with. Probabilities are sampled, and incomplete rows are skipped.
    steps : int, default=5000
        AIS's temperatures. The Gibbs chains take half as many sweeps.
    chains : int, default=200
        The number of AIS runs, and of Gibbs chains of each kind; at least ten.
    seed : int, default=0
        The same seed and back end give the same bits.
    data : array (cases, inputs) or None, default=None
        The training cases, if ``x`` is held out. None uses ``x``.
    log_z : float or None, default=None
        The log Z to use in the score. None uses this function's AIS estimate.
    backend : "cupy", "numba", "numpy" or None, default=None
        None takes ``DBMLIB_BACKEND``, or else the fastest that works.

    Returns
    -------
    Diagnosis
        Print it, ``plot()`` it, or read ``problems``, ``score``, ``moments``, ``clusters`` and
        ``layers``.

    Notes
    -----
    It uses up to 5,000 cases, and scores 500. It reports a problem if, beyond sampling error:

    - log P(v) gains under 1% on independent inputs' score, or less than log Z's interval;
    - the inputs' means in the samples have a root mean square error over 0.05;
    - the correlations among the 200 most varied inputs have a squared error over a quarter of the
      data's own mean square;
    - of ten k-means clusters of the cases, those with under half their due, or over twice, misplace
      a tenth of the samples;
    - chains from the cases and from noise differ by a tenth in those clusters' fractions;
    - over half of a layer is dead, with a standard deviation over the cases under 0.01, or
      duplicates, correlated beyond 0.99;
    - an upper layer's pull is under 0.25.

    A layer's *pull* is the standard deviation of its input to a unit below, on average. Its
    *information* is the sum of what each unit tells about the case, in nats.

    Examples
    --------
    >>> import dbmlib
    >>> model = dbmlib.DBM([[[2.0], [2.0]]], [[-1.0, -1.0], [-2.0]])
    >>> dbmlib.diagnose(model, [[0, 1], [1, 0]] * 50, steps=100).problems[0][:42]
    'The model is worse than independent inputs'
    """
    model = validate_model(model)
    columns, x = model.columns, encode_cases(model.columns, x)
    given = x if data is None else encode_cases(columns, data, name="data")
    data, x = impute_means(columns, given), x[~np.isnan(x).any(axis=1)]
    if not len(x):
        raise ValueError("x must have rows without missing values, to compare with the samples")
    chains = checks.validate_integer("chains", chains, 10)
    log_z = None if log_z is None else checks.validate_range("log_z", log_z, -np.inf)
    random = np.random.default_rng(checks.validate_integer("seed", seed, 0))
    x = x[random.permutation(len(x))[:MAX_CASES]]
    x = (
        build_visible_kind(columns)
        .sample_observed_states(x, Stream(seed, "diagnosed cases"))
        .astype(np.float32)
    )
    cases = unstandardize_values(columns, x)

    estimate, ends = run_ais(model, steps, chains, seed, data, None, backend)
    network, stream = Network.from_model(model, get_backend(backend)), Stream(seed, "diagnose")
    on_device = network.backend.asarray
    # Chains may never leave a mode. AIS's last states, drawn by weight, are in the right ones.
    ancestors = random.choice(chains, chains, p=estimate.normalized_weights)
    samples, from_data, from_noise = (
        _collect_snapshots(network, states, steps // 2, stream)
        for states in (
            [on_device(layer[ancestors]) for layer in ends],
            initialize_chains(network, on_device(x[np.arange(chains) % len(x)]), stream),
            sample_random_states(network, chains, stream),
        )
    )
    drawn = [samples, from_data, from_noise]
    clusters = _compare_clusters(x, drawn, ancestors, estimate.effective_runs, seed)
    scored, z = cases[:MAX_SCORED_CASES], estimate if log_z is None else log_z
    input_scales = np.where(
        get_unit_mask(columns, GAUSSIAN), 2 * np.maximum(data.std(axis=0), 1), 1
    )
    return Diagnosis(
        _compute_score(model, scored, unstandardize_values(columns, given), z, seed, backend),
        _compare_moments(
            x / input_scales,
            np.concatenate(samples) / input_scales,
            clusters.effective_sample_count,
        ),
        clusters,
        _measure_layers(
            model, mean_field(model, cases, recognition=model.recognition, backend=backend)
        ),
    )


def compute_independent_log_p(
    data: np.ndarray, x: np.ndarray, columns: Columns | None = None
) -> float:
    """The mean log-probability of ``x`` if each column is independently fitted to ``data``."""
    columns = build_bit_columns(x.shape[1]) if columns is None else fit_column_scales(columns, data)
    if not has_only_bits(columns) or has_missing_values(data):
        data, x = (
            impute_means(columns, standardize_units(columns, data)),
            standardize_units(columns, x),
        )
    kind = build_visible_kind(columns)
    bias = kind.fit_biases(data.mean(axis=0, dtype=np.float64), len(data))
    independent_model = DBM([np.zeros((len(bias), 1))], [bias, [0]], kinds=columns)
    log_z = kind.compute_log_partition(independent_model.biases[0][None].astype(np.float64))
    return float(np.mean(compute_visible_terms(independent_model, x) - log_z))


def _compute_score(
    model: DBM,
    x: np.ndarray,
    data: np.ndarray,
    z: Estimate | float,
    seed: int,
    backend: BackendChoice,
) -> Score:
    if isinstance(z, Estimate):
        log_z, margin, doubt = z.log_z, z.high - z.log_z, z.doubt
    else:
        log_z, margin, doubt = z, 0.0, ""
    likelihood = log_likelihood(
        model, x, log_z, seed=seed, recognition=model.recognition, backend=backend
    )
    independent = compute_independent_log_p(data, x, model.columns)
    return Score(float(likelihood.log_p.mean()), independent, margin, doubt)


def _collect_snapshots(network: Network, states: Layers, sweeps: int, stream: Stream) -> np.ndarray:
    """The visible states, as (snapshots, chains, inputs)."""
    network, snapshots = network.get_sampling_view(), []
    with progress_bar("Sampling", 2 * SNAPSHOTS) as bar:
        for _ in range(2 * SNAPSHOTS):
            for _ in range(max(1, sweeps // (2 * SNAPSHOTS))):
                states = run_gibbs_sweep(network, states, stream)
            snapshots.append(network.backend.to_host(states[0]))
            bar.update()
    return np.array(snapshots[SNAPSHOTS:], np.float32)


def _compare_clusters(
    x: np.ndarray,
    drawn: list[np.ndarray],
    ancestors: np.ndarray,
    min_effective_count: float,
    seed: int,
) -> Clusters:
    groups = cluster_rows(x, CLUSTERS, seed)
    centres = np.array([x[groups == group].mean(axis=0) for group in np.unique(groups)])

    def assign_clusters(rows: np.ndarray) -> np.ndarray:
        """One-hot."""
        similarity = 2 * rows @ centres.T - (centres**2).sum(axis=1)
        return np.eye(len(centres))[similarity.argmax(axis=-1)]

    data = assign_clusters(x).mean(axis=0)
    samples, from_data, from_noise = (assign_clusters(states).mean(axis=0) for states in drawn)
    # Chains of one ancestor are not independent until they have forgotten it.
    fractions, by_ancestor = samples.mean(axis=0), np.zeros_like(samples)
    np.add.at(by_ancestor, ancestors, (samples - fractions) / len(samples))
    effective_count = (fractions @ (1 - fractions)) / max(np.sum(by_ancestor**2), 1e-12)
    order = np.argsort(-data, kind="stable")
    parts = centres, data, fractions, from_data.mean(axis=0), from_noise.mean(axis=0)
    centres, data, fractions, from_data, from_noise = (part[order] for part in parts)
    effective_count = max(min_effective_count, min(effective_count, SNAPSHOTS * len(samples)))
    return Clusters(
        centres, data, fractions, from_data, from_noise, len(x), len(samples), effective_count
    )


def _compare_moments(x: np.ndarray, samples: np.ndarray, effective_sample_count: float) -> Moments:
    varied = np.argsort(-x.var(axis=0), kind="stable")[:MAX_CORRELATED_INPUTS]
    pairs = np.triu_indices(len(varied), 1)
    means = np.array([rows.mean(axis=0) for rows in (x, samples)])
    correlations = np.array(
        [_compute_correlations(rows[:, varied])[pairs] for rows in (x, samples)]
    )
    return Moments(means, correlations, len(x), effective_sample_count)


def _compute_correlations(rows: np.ndarray) -> np.ndarray:
    """Between columns. One that never changes has none."""
    standard = (rows - rows.mean(axis=0)) / np.maximum(rows.std(axis=0), 1e-9)
    return standard.T @ standard / len(rows)


def _measure_layers(model: DBM, marginals: list[np.ndarray]) -> list[Layer]:
    layers = []
    for weights, on in zip(model.weights, marginals, strict=True):
        alive = on.std(axis=0) >= MIN_ACTIVITY_SD
        repeats = np.triu(abs(_compute_correlations(on[:, alive])) > DUPLICATE_CORRELATION, 1).any(
            axis=0
        )
        information = (
            compute_bit_entropy(on.mean(axis=0)) - compute_bit_entropy(on).mean(axis=0)
        ).sum()
        pull = (on @ weights.T).std(axis=0).mean()
        counts = len(alive), int((~alive).sum()), int(repeats.sum())
        layers.append(Layer(*counts, max(0.0, float(information)), float(pull)))
    return layers
