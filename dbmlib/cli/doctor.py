"""``dbmlib doctor``: which back end runs here, whether its answers are right, and its speed."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from ..backend import PREFERENCE, Backend, Stream, Sum, get_backend, get_requested_name, try_backend
from ..inference.sampling import sample
from ..learning.defaults import MNIST_TRAINING
from ..learning.training import train
from ..likelihood.annealing import ais
from ..likelihood.exact import exact_log_z
from ..model.dbm import DBM

TIMED_UNITS = (784, 500, 1000)
TIMED_UPDATES = 100
TRAINING: dict[str, Any] = MNIST_TRAINING | {"last_rate": 0.00002}  # the paper's settings
CHECKED_TRAINING: dict[str, Any] = TRAINING | {"epochs": 1, "chains": 2, "batch_size": 2}
TIMED_TRAINING: dict[str, Any] = TRAINING | {"epochs": 2}


def run_doctor(choice: str | None = None) -> int:
    """Print the findings, and return 0 if every check passed or else 1."""
    backend = get_backend(choice)
    print(f"Back end: {backend.name} ({backend.describe()})")
    for name in PREFERENCE:
        print(f"  {name}: {_describe_backend_status(name, backend, choice)}")
    print("Checks:", flush=True)
    all_passed = True
    for subject, check in CHECKS.items():
        try:
            passed, finding = check(backend)
        except Exception as error:  # a finding like any other, and the rest may explain it
            passed, finding = False, f"{type(error).__name__}: {error}"
        print(f"  {'ok' if passed else 'FAILED'}: {subject}: {finding}", flush=True)
        all_passed &= passed
    if not all_passed:
        print(f"Do not use the {backend.name} back end here: name another in DBMLIB_BACKEND.")
        return 1
    size, milliseconds = "-".join(map(str, TIMED_UNITS)), 1000 * measure_update_seconds(backend)
    print(f"One MFRec-1 update at {size}, batch of 100, random weights: {milliseconds:.2f} ms")
    return 0


def _describe_backend_status(name: str, chosen: Backend, choice: str | None) -> str:
    is_explicit = get_requested_name(choice) != "auto"
    source = "--backend" if choice else "DBMLIB_BACKEND"
    if name == chosen.name:
        rule = f" by {source}" if is_explicit else ", as the first in this list that can run"
        return f"chosen{rule}"
    if isinstance(reason := try_backend(name), str):
        return f"cannot run: {reason}"
    return f"can run, but {source} names another" if is_explicit else "can run, but comes later"


def evaluate_primitives(
    backend: Backend, rows: int, columns: int, spread: float
) -> Iterator[tuple[str, np.ndarray]]:
    """Yield each primitive's result on fixed inputs. The real-valued ones have sd ``spread``."""
    rng, stream, fetch = np.random.default_rng(0), Stream(0, "doctor"), backend.to_host
    total = backend.asarray(rng.normal(0, spread, (rows, columns)))
    bias, slope = (backend.asarray(rng.normal(0, spread, columns)) for _ in range(2))
    means, others = (backend.asarray(rng.random((rows, columns))) for _ in range(2))
    states = backend.asarray(rng.random((rows, columns)) < 0.2)
    yield "sigmoid", fetch(backend.sigmoid(total, bias, 2.0))
    yield "draw", fetch(backend.draw(means, stream))
    yield "sample_from_logits", fetch(backend.sample_from_logits(total, bias, stream, 0.5))
    yield "normal", fetch(backend.normal((rows, columns), stream))
    yield "backpropagate_sigmoid", fetch(backend.backpropagate_sigmoid(total, means))
    yield "compute_max_change", fetch(backend.compute_max_change(means, others))

    sums = backend.copy_to_device(rng.normal(0, spread, columns))
    backend.add_column_sums(sums, 0.9, [(means, 0.5), (states[: rows // 2 + 1], -0.25)])
    yield "add_column_sums", fetch(sums)
    (fresh,) = backend.accumulate_sums([Sum([(others, 0.5)], onto=sums)])
    yield "accumulate_sums", np.stack([fetch(fresh), fetch(sums)])
    combination = backend.compute_linear_combination([(total, 2.0), (bias, -0.5)], 0.25)
    yield "compute_linear_combination", fetch(combination)
    order = backend.asarray(rng.permutation(rows), np.int64)
    yield "take_rows", fetch(backend.take_rows(total, order, rows // 2, rows - rows // 2))
    moments = [backend.copy_to_device(rng.random(columns)) for _ in range(2)]
    backend.adam(sums, slope, moments, (0.5, 0.25), 0.1)
    yield "adam", np.stack([fetch(part) for part in (sums, *moments)])

    log_weights = backend.copy_to_device(rng.normal(size=rows), np.float64)
    drawn = backend.anneal_summed_out(total, slope, bias, (0.25, 0.75), log_weights, stream)
    yield "anneal_summed_out states", fetch(drawn)
    yield "anneal_summed_out", fetch(log_weights)
    drawn = backend.anneal_resampled(states, total, slope, bias, (0.25, 0.75), log_weights, stream)
    yield "anneal_resampled states", fetch(drawn)
    yield "anneal_resampled", fetch(log_weights)

    backend.anneal_summed_out(total, means, others, (0.25, 0.75), log_weights, stream)
    backend.anneal_resampled(states, total, means, others, (0.25, 0.75), log_weights, stream)
    yield "annealing with a base for each run", fetch(log_weights)
    yield "sigmoid with biases for each case", fetch(backend.sigmoid(total, means))
    drawn = backend.sample_from_logits(total, means, stream)
    yield "sample_from_logits with biases for each case", fetch(drawn)

    matrix = backend.weights(*rng.normal(0, spread, (2, columns + 3, columns)).astype(np.float32))
    below = backend.asarray(rng.random((rows, columns + 3)) < 0.2)
    weights = backend.asarray(rng.normal(size=(columns, 3))[:, :columns])
    hidden, fields = states[:, :3].copy(), means[:, :3].copy()
    yield "scan states", fetch(backend.scan(hidden, fields, total, weights, states, stream))
    yield "up", fetch(matrix.up(below, add=total))
    yield "down", fetch(matrix.down(states))
    matrix.ascend([(below, means, 0.5), (below, others, -0.25)], momentum=0.9, shrink=0.1)
    yield "ascend", np.stack([matrix.to_host(), matrix.velocity_to_host()])
    probes = matrix.ascend_and_probe([(below, means, 0.5)], 0.9, 0.1, below[:1], means[:1])
    yield "ascend_and_probe", np.hstack([fetch(probe) for probe in probes])


def find_mismatched_primitives(
    backend: Backend, rows: int, columns: int, spread: float
) -> list[str]:
    """The primitives whose results differ from NumPy's by more than rounding."""
    expected = dict(evaluate_primitives(Backend(), rows, columns, spread))
    mismatched = []
    for name, actual in evaluate_primitives(backend, rows, columns, spread):
        close = abs(actual - expected[name]) <= 2e-5 * max(1, abs(expected[name]).max())
        # Rounding flips the rare state whose random number all but equals its probability.
        is_sampled = name.startswith("sample_from_logits") or name.endswith("states")
        if np.sum(~close) > (actual.size // 10_000 if is_sampled else 0):
            mismatched.append(name)
    return mismatched


def check_primitives(backend: Backend) -> tuple[bool, str]:
    mismatched = find_mismatched_primitives(backend, rows=100, columns=301, spread=2.0)
    return not mismatched, f"they differ in {', '.join(mismatched)}" if mismatched else "they agree"


def check_log_z(backend: Backend) -> tuple[bool, str]:
    model = _make_random_model((6, 5, 4), weight_sd=1.0, bias=-0.5)
    actual, exact = ais(model, 500, 100, backend=backend).log_z, exact_log_z(model)
    return abs(actual - exact) < 0.05, f"{actual:.3f}, and exactly {exact:.3f}"


def check_sampler(backend: Backend) -> tuple[bool, str]:
    model = _make_random_model((6, 5, 4), weight_sd=1.0, bias=-0.5)
    actual = sample(model, 10_000, 50, backend=backend)[0].mean(axis=0)
    exact = []
    for unit in np.eye(model.units[0]):
        clamped_model = DBM(model.weights, [model.biases[0] - 100 * unit, *model.biases[1:]])
        exact.append(1 - np.exp(exact_log_z(clamped_model) - exact_log_z(model)))
    difference = float(abs(actual - exact).max())
    tolerance = 0.025  # five standard errors
    return difference < tolerance, f"each unit's mean is within {difference:.3f}"


def check_training(backend: Backend) -> tuple[bool, str]:
    """Long enough an epoch to be replayed on a GPU, with the loop of converged mean field."""
    model = _make_random_model((6, 5, 4), weight_sd=1.0, bias=-0.5)
    x = np.random.default_rng(0).random((40, 6)) < 0.4
    actual, expected = (
        train(model, x, "MF-Full", backend=one, **CHECKED_TRAINING).model.weights[0]
        for one in (backend, Backend())
    )
    difference = float(abs(actual - expected).max())
    tolerance = 0.02 * abs(expected - model.weights[0]).max()
    return difference < tolerance, f"the weights differ by {difference:.0e}"


CHECKS = {
    "primitives against NumPy": check_primitives,
    "twenty updates against NumPy": check_training,
    "log Z by AIS against enumeration": check_log_z,
    "Gibbs samples against enumeration": check_sampler,
}


def measure_update_seconds(backend: Backend) -> float:
    """Times the second epoch, since the first pays for compiling."""
    model = _make_random_model(TIMED_UNITS, weight_sd=0.01, bias=-2.0)
    x = np.random.default_rng(0).random((100 * TIMED_UPDATES, TIMED_UNITS[0])) < 0.13
    first, second = train(model, x, "MFRec-1", backend=backend, **TIMED_TRAINING).history
    return (second["seconds"] - first["seconds"]) / TIMED_UPDATES


def _make_random_model(units: tuple[int, ...], weight_sd: float, bias: float) -> DBM:
    rng = np.random.default_rng(0)
    weights = [rng.normal(0, weight_sd, shape) for shape in pairwise(units)]
    return DBM(weights, [np.full(size, bias) for size in units])
