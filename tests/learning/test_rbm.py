import enumeration
import numpy as np
import plain_learners
import pytest
from enumeration import flatten_arrays, flatten_parameters, make_two_patterns

import dbmlib
from dbmlib.learning.ascent import Schedule
from dbmlib.learning.rbm_update import UpdateRule, create_initial_state, update
from dbmlib.model.network import Network

MANY = 40_000  # a batch so large that an update is close to its expectation
METHODS = ["CD", "PCD", "FPCD"]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("k", [1, 3])
def test_learning_follows_its_exact_expectation(method, k, backend):
    intensities = np.array([[0.9, 0.8, 0.1, 0.0], [0.2, 1.0, 0.9, 0.3]])
    x = np.tile(intensities, (MANY // 2, 1))
    settings = {"hidden": 3, "method": method, "k": k, "initial_sd": 2.0, "backend": backend}
    rates = {"rate": 0.8, "last_rate": 0.1, "decay": 0.05, "early_epochs": 2}
    start = plain_learners.train_rbm(intensities, epochs=0, **settings)
    actual = plain_learners.train_rbm(
        x, epochs=4, batch_size=MANY, chains=MANY // 2, **settings, **rates
    )
    expected = enumeration.compute_expected_rbm(
        enumeration.compute_factorial_probabilities(intensities).mean(axis=0),
        start.weights[0],
        [(0.8, 0.5, k), (0.4, 0.5, k), (0.2, 0.9, k), (0.1, 0.9, k)],
        method,
        decay=0.05,
        fast_rate=0.8 if method == "FPCD" else 0.0,
    )
    np.testing.assert_allclose(flatten_parameters(actual), flatten_arrays(expected), atol=0.02)


@pytest.mark.parametrize("method", METHODS)
def test_each_method_raises_the_exact_likelihood(method, backend):
    x, _ = make_two_patterns(100)
    settings = {
        "rate": 0.3,
        "last_rate": 0.03,
        "momentum": 0.5,
        "batch_size": 50,
        "initial_sd": 0.3,
    }
    rbm = plain_learners.train_rbm(x, 4, method, epochs=60, backend=backend, **settings)
    assert rbm.units == (6, 4)
    assert enumeration.log_p(rbm, x).mean() > -3.3  # independent inputs get 6 log(1/2)


def test_fpcd_with_no_fast_rate_is_pcd(backend):
    x, _ = make_two_patterns(30)
    pcd, without, fpcd = (
        flatten_parameters(dbmlib.train_rbm(x, 4, method, 2, 5, fast_rate=rate, backend=backend))
        for method, rate in (("PCD", None), ("FPCD", 0.0), ("FPCD", 1.0))
    )
    assert np.array_equal(without, pcd)
    assert not np.array_equal(fpcd, pcd)


def test_fast_parameters_lose_a_twentieth_at_each_update(backend):
    schedule = Schedule(1, 10, 0.1, 0.1, 0.0, momentum=0.9, early_momentum=0.5, early_epochs=0)
    settings = UpdateRule(3, schedule, 0.1, "FPCD", fast_rate=0.0)
    state, fast = (
        create_initial_state(6, settings, 0, backend),
        enumeration.make_random_model((6, 3)),
    )
    state.fast = Network.from_model(fast, backend)
    for index in range(2):
        update(state, settings, backend.asarray(make_two_patterns(10)[0]), index, 2)
    left = flatten_parameters(dbmlib.DBM(*state.fast.to_host()))
    np.testing.assert_allclose(left, 0.95**2 * flatten_parameters(fast), atol=1e-6)


def test_an_uncentered_rbm_starts_with_small_weights_and_no_biases():
    rbm = plain_learners.train_rbm(np.ones((1, 100)), 100, epochs=0, rate=0.05, backend="numpy")
    assert rbm.weights[0].std() == pytest.approx(0.01, rel=0.05)
    assert not flatten_arrays(rbm.biases).any()


def test_pcds_long_run_gradient_is_the_true_one_and_cd1s_is_not(backend):
    x = np.tile([[1, 1, 0, 0], [1, 0, 0, 1]], (2500, 1))
    # So low a rate leaves the model where it is, and the updates' mean shows in the change.
    still = {"rate": 2e-4, "last_rate": 2e-4, "decay": 0, "momentum": 0, "early_momentum": 0}
    settings = {"initial_sd": 1.5, "batch_size": 5000, "chains": 5000, "backend": backend, **still}

    def mean_update(method):
        warm, late = (plain_learners.train_rbm(x, 3, method, 1, n, **settings) for n in (20, 40))
        on_data = enumeration.compute_statistics([x, enumeration.mean_field(warm, x, 0)[0]])
        truth = on_data - enumeration.compute_model_statistics(warm)
        return abs(
            (flatten_parameters(late) - flatten_parameters(warm)) / (20 * 2e-4) - truth
        ).max()

    assert mean_update("PCD") < 0.015 and mean_update("CD") > 0.05


def test_a_monitors_numbers_survive_a_restart(tmp_path):
    def monitor(epoch, model):
        return {"size": abs(model.weights[0]).sum()} if epoch % 2 == 0 else None

    x, settings = make_two_patterns(10)[0], {"checkpoint": tmp_path / "rbm", "backend": "numpy"}
    first, again = (dbmlib.train_rbm(x, 2, epochs=4, monitor=monitor, **settings) for _ in range(2))
    history = again.settings["history"]
    assert history == first.settings["history"] and [row["epoch"] for row in history] == [2, 4]
    assert history[-1]["size"] == abs(first.weights[0]).sum()


def test_centered_it_starts_as_the_datas_independent_inputs(backend):
    x = np.tile([0.1, 0.5, 0.8], (1000, 1))
    rbm = dbmlib.train_rbm(x, 2, epochs=0, centered=True, backend=backend)
    np.testing.assert_allclose(enumeration.sigmoid(rbm.biases[0]), x[0], atol=0.002)
