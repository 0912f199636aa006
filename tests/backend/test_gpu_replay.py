"""A recorded step, replayed, gives the bits of the steps taken one by one."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import fake_cupy
import numpy as np
import plain_learners
import pytest
from enumeration import flatten_arrays, flatten_parameters, make_random_model, make_two_patterns
from resumable import drop_timings

import dbmlib
from dbmlib.backend.gpu import CupyBackend
from dbmlib.model.strategies import STRATEGIES
from dbmlib.running import replay

X, Y = make_two_patterns(83, noise=0.2)
MIXED = np.c_[X[:, :2], X[:, 2] + X[:, 3], X[:, 4] + np.random.default_rng(0).normal(size=83)]
KINDS = ["bit", "bit", "categorical", "gaussian"]
MODEL, DEEP = make_random_model((6, 4, 3), recognition=True), make_random_model((6, 4, 3, 5, 2))
SMALL = {"epochs": 3, "batch_size": 2, "early_epochs": 1}  # and so one short batch


def train(model=MODEL, x=X, **settings):
    fit = plain_learners.train(model, x, chains=3, gibbs_sweeps=2, rate=0.05, **SMALL, **settings)
    parts = [part for part in (fit.model, fit.recognition) if part]
    return flatten_arrays([*map(flatten_parameters, parts), drop_timings(fit.history)])


def rbm(x=X, **settings):
    return flatten_parameters(dbmlib.train_rbm(x, 3, k=2, chains=3, **SMALL, **settings))


def adam(**settings):
    given = {"batch_size": 4, "softmax_epochs": 1, "adam_rate": 0.1, "dropout": 0.3}
    tuned = dbmlib.fine_tune(MODEL, X[:80], Y[:80], "MF-1", 3, **given, **settings)
    return flatten_arrays([tuned.parameters, drop_timings(tuned.history)])


RUNS = {name: partial(train, strategy=name) for name in STRATEGIES} | {
    "16 bits": partial(train, product_bits=16, centered=True),
    "averaged chains": partial(train, negative="averaged"),
    "mean-field chains": partial(train, negative="mean_field"),
    "few sweeps": partial(train, strategy="MF-Full", max_sweeps=2),
    "beyond": partial(train, centered=True, average_epochs=2, data_sweeps=1),
    "deep": partial(train, DEEP, strategy="MF-Full", centered=True, data_sweeps=2),
    **{method: partial(rbm, method=method) for method in ("CD", "PCD", "FPCD")},
    "centered RBM": partial(rbm, method="PCD", centered=True),
    "mixed RBM": partial(
        rbm, MIXED, method="PCD", kinds=KINDS, rate=0.01, centered=False, average_epochs=0
    ),
    "mixed DBM": lambda **on: train(
        dbmlib.pretrain(MIXED, (4, 3), 1, kinds=KINDS, backend="numpy"), MIXED, **on
    ),
    "stack": lambda **on: flatten_parameters(
        dbmlib.pretrain(X, (4, 3, 2), epochs_per_k=2, **SMALL, **on)
    ),
    "Gaussian": lambda **on: dbmlib.train_gaussian_rbm(X, 3, 2, batch_size=2, **on).weights,
    "gated": lambda **on: dbmlib.train_gated_rbm(X, X[::-1], 3, 4, 2, batch_size=2, **on).encode(
        X, X, "numpy"
    ),
    "AIS": lambda **on: dbmlib.ais(DEEP, 70, 5, data=X, **on).log_weights,
    "reverse AIS": lambda **on: dbmlib.reverse_ais(MODEL, X[:2], 70, 2, **on).log_weights,
    "likelihood": lambda **on: dbmlib.log_likelihood(MODEL, X[:3], 0.0, 20, **on).log_p,
    "Adam": adam,
}
pytestmark = pytest.mark.filterwarnings("ignore:too few AIS runs|AIS has missed")


@pytest.mark.parametrize("name", RUNS)
def test_replays_give_the_same_bits(gpu, name, monkeypatch):
    replayed, method = [], CupyBackend.replay
    monkeypatch.setattr(CupyBackend, "replay", lambda *given: replayed.append(method(*given)))
    monkeypatch.setattr(replay, "MAX_REPLAY_STEPS", 30)
    together = RUNS[name](backend=gpu)
    assert replayed
    monkeypatch.setattr(replay, "MAX_REPLAY_STEPS", 1)
    assert together.tobytes() == RUNS[name](backend=gpu).tobytes()


def test_each_case_takes_the_sweeps_that_it_takes_on_a_cpu(gpu):
    ours, reference_values = (
        dbmlib.train(MODEL, X, "MF-Full", 1, batch_size=4, backend=one).history[0]["sweeps"]
        for one in (gpu, "numpy")
    )
    assert 2 < reference_values < 20 and ours == pytest.approx(reference_values, abs=0.05)


def test_runs_that_share_a_gpu_match_separate_runs_bitwise(gpu):
    if gpu.xp is fake_cupy:
        pytest.skip("the stand-in runs one thread")

    def in_a_lane(run):
        with gpu.use_thread_stream():
            return run(backend=gpu).tobytes()

    with ThreadPoolExecutor(6) as threads:
        assert list(threads.map(in_a_lane, RUNS.values())) == list(map(in_a_lane, RUNS.values()))


def test_a_failed_recording_leaves_the_back_end_usable(gpu):
    def fail():
        raise ZeroDivisionError

    before = train(backend=gpu)
    with pytest.raises(ZeroDivisionError):
        gpu.replay(lambda: None, fail, 3)
    assert train(backend=gpu).tobytes() == before.tobytes()


def test_an_invalidated_capture_reports_its_cause_and_destroys_no_graph_twice(stand_in):
    def fail():
        stand_in.recorder.driver._library.is_invalidated = True
        raise ZeroDivisionError

    before = train(backend=stand_in)
    with pytest.raises(ZeroDivisionError):
        stand_in.replay(lambda: None, fail, 3)
    assert train(backend=stand_in).tobytes() == before.tobytes()


def test_a_compiler_without_graph_loops_loses_only_the_replays(stand_in, monkeypatch):
    def compile_without_loops(*, code, compile_module=fake_cupy.RawModule):
        if code.startswith("#define GRAPH_LOOPS"):
            raise OSError("Unresolved extern function 'cudaGraphSetConditional'")
        return compile_module(code=code)

    monkeypatch.setattr(fake_cupy, "RawModule", compile_without_loops)
    with pytest.warns(RuntimeWarning, match="cannot replay steps .Unresolved extern"):
        backend = CupyBackend(fake_cupy)
    found, expected = (train(strategy="MF-Full", backend=one) for one in (backend, stand_in))
    assert not backend.replays and found.tobytes() == expected.tobytes()


def test_float16_rounds_as_numpy_does(gpu):
    random = np.random.default_rng(0)
    values = random.normal(size=3000) * 10 ** random.uniform(-9, 4, 3000)
    values = np.float32([*values, 0, 1 + 2**-11, 1 + 3 * 2**-11, 2 - 2**-12, 65504, -np.inf])
    found = gpu.round_to_float16(gpu.asarray(values)).get()
    assert np.array_equal(found, values.astype(np.float16).view(np.uint16))


@pytest.mark.parametrize("term_count", [0, 1, 2, 5])
def test_16_bit_products_read_the_rounded_weights_of_the_last_update(gpu, term_count):
    random, backend = np.random.default_rng(0), gpu.with_16_bit_products()
    below, above = (backend.asarray(np.eye(units)) for units in (24, 10))
    weights = backend.weights(random.normal(size=(24, 10)))
    term = below, backend.asarray(random.random((24, 10))), 0.1
    weights.ascend([term] * term_count, 0.9, 0.1)
    expected = weights.to_host().astype(np.float16)
    assert not np.array_equal(expected, weights.to_host())
    assert np.array_equal(backend.to_host(weights.up(below)), expected)
    assert np.array_equal(backend.to_host(weights.down(above)), expected.T)


def test_weights_beyond_the_range_of_float16_keep_float32(gpu):
    backend = gpu.with_16_bit_products()
    weights = backend.weights(np.full((8, 8), 2.0**20))
    assert (backend.to_host(weights.up(backend.asarray(np.eye(8)))) == 2**20).all()


@pytest.fixture
def reduced_precision(gpu, monkeypatch):
    monkeypatch.setenv("DBMLIB_TF32", "1")
    return CupyBackend(gpu.xp)


def test_tf32_rounds_to_the_nearest_so_that_energies_have_no_bias(reduced_precision):
    """Cutting the digits off would shrink every weight, by 3 parts in 10,000."""
    random, backend = np.random.default_rng(0), reduced_precision.get_reduced_precision_backend()
    states, weights = random.random((100, 512)) < 0.5, 1 + random.random((512, 512), np.float32)
    matrix, on = backend.weights(weights), backend.asarray(states)
    for found, due in ((matrix.up(on), weights), (matrix.down(on), weights.T)):
        errors = backend.to_host(found) / (states @ due.astype(np.float64)) - 1
        assert abs(errors.mean()) < 1e-5 and 2e-6 < errors.std() < 1e-4


def test_ais_in_tf32_finds_log_z(reduced_precision):
    model = make_random_model((64, 16, 64), sd=0.3)
    found = dbmlib.ais(model, 300, 128, backend=reduced_precision).log_z
    assert found == pytest.approx(dbmlib.exact_log_z(model), abs=0.1)


def test_tf32_rounds_learning_and_never_the_bounds(gpu, reduced_precision):
    model, x = (
        make_random_model((128, 128, 64), sd=0.2),
        np.random.default_rng(0).random((128, 128)),
    )
    scores = [dbmlib.lower_bound(model, x, 0, backend=one) for one in (gpu, reduced_precision)]
    assert np.array_equal(*scores)
    exact, rounded = (
        dbmlib.train(model, x, epochs=1, backend=one).model.weights[0]
        for one in (gpu, reduced_precision)
    )
    assert "TF32" in reduced_precision.describe() and abs(exact - rounded).max() < 0.01
    assert not np.array_equal(exact, rounded)
