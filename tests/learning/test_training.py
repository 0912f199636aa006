import enumeration
import numpy as np
import plain_learners
import pytest
from enumeration import (
    STRATEGIES,
    compute_statistics,
    enumerate_states,
    every_depth,
    flatten_arrays,
    flatten_parameters,
    make_random_bits,
    make_random_model,
    make_two_patterns,
)

import dbmlib
from dbmlib.learning.ascent import Batches, Schedule

PLAIN = {
    "negative": "averaged",
    "rate": 1.0,
    "last_rate": 1.0,
    "decay": 0.0,
    "momentum": 0.0,
    "early_momentum": 0.0,
    "sparsity_cost": 0.0,
    "top_sparsity_cost": 0.0,
}
MODEL, X = make_random_model((3, 2, 3, 2), recognition=True), make_random_bits(7, 3)


def updates(backend, model=MODEL, x=X, strategy="MF-1", epochs=1, **settings):
    """Each epoch's change in the parameters. Runs with one seed share their chains' noise."""
    path = [flatten_parameters(model)]

    def record(epoch, so_far):
        path.append(flatten_parameters(so_far))

    plain_learners.train(
        model, x, strategy, epochs, monitor=record, backend=backend, **PLAIN | settings
    )
    return np.diff(path, axis=0)


@every_depth
def test_the_expected_update_is_the_data_statistics_minus_the_models(units, backend):
    model, x = make_random_model(units), make_random_bits(7, units[0])
    (actual,) = updates(backend, model, x, "MF-Full", chains=20_000, gibbs_sweeps=15)
    on_data = compute_statistics([x, *enumeration.compute_marginals("MF-Full", model, x)])
    np.testing.assert_allclose(
        actual, on_data - enumeration.compute_model_statistics(model), atol=0.015
    )


@pytest.mark.parametrize("strategy", list(STRATEGIES)[1:])
def test_strategies_differ_only_in_their_marginals(strategy, backend):
    model = make_random_model((3, 2, 3, 2), sd=2, recognition=True)
    ours, without_sweeps = (
        updates(backend, model, X, name, tolerance=1e-6)[0]
        - compute_statistics([X, *enumeration.compute_marginals(name, model, X)])
        for name in (strategy, "MF-0")
    )
    np.testing.assert_allclose(ours, without_sweeps, atol=1e-5)


def test_the_2009_negative_statistics_are_one_sweep_from_the_chains_states(backend):
    model, x = dbmlib.DBM([[[1.0]], [[2.0]]], [[0.0], [-1.5], [-1.0]]), np.ones((1, 1))
    many = {"chains": 40_000, "gibbs_sweeps": 10, "negative": "mean_field"}
    (actual,) = updates(backend, model, x, "MF-0", **many)
    visible, _, top = enumeration.enumerate_joint_states(model)
    middle = enumeration.sigmoid(visible + 2 * top - 1.5)
    swept = [visible, middle, enumeration.sigmoid(2 * middle - 1)]
    in_chains = compute_statistics(swept, enumeration.compute_joint(model).ravel())
    on_data = compute_statistics([x, *enumeration.compute_marginals("MF-0", model, x)])
    np.testing.assert_allclose(actual, on_data - in_chains, atol=0.01)
    assert (
        abs(in_chains - enumeration.compute_model_statistics(model)).max() > 0.05
    )  # they are biased


@pytest.mark.parametrize("units", [(2, 2, 2), (2, 2, 2, 2)], ids=str)
def test_data_sweeps_bring_the_expected_update_to_the_exact_gradient(units, backend):
    model, x = (
        make_random_model(units, sd=2.5, seed=3),
        np.repeat(enumerate_states(2), 15_000, axis=0),
    )
    joint = enumeration.compute_joint(model)
    posterior = joint / joint.sum(axis=1, keepdims=True) / len(joint)
    exact = compute_statistics(enumeration.enumerate_joint_states(model), posterior.ravel())
    exact -= enumeration.compute_model_statistics(model)
    many = {"batch_size": len(x), "chains": len(x), "gibbs_sweeps": 30}
    errors = [
        abs(updates(backend, model, x, "MF-Full", data_sweeps=n, **many)[0] - exact).max()
        for n in (0, 1, 30)
    ]
    assert errors[2] < 0.01 < errors[0] / 2 and errors[1] < 0.8 * errors[0]


def test_chains_persist_from_one_update_to_the_next(backend):
    # Twin units that copy each other: one sweep from a random start is far from equilibrium.
    model = dbmlib.DBM([[[4.0]]], [[-1.0], [-1.0]])
    still = {"rate": 1e-9, "last_rate": 1e-9, "chains": 5000, "gibbs_sweeps": 1}
    history = plain_learners.train(model, [[1]], "MF-0", 20, backend=backend, **still).history
    settled = enumeration.compute_joint(model)[1].sum()
    assert history[0]["chain_activity_0"] < settled - 0.1
    assert history[-1]["chain_activity_0"] == pytest.approx(settled, abs=0.02)


def test_intensities_are_sampled_afresh_at_each_presentation(backend):
    fit = dbmlib.train(MODEL, np.full((1, 3), 0.3), epochs=60, chains=1, backend=backend)
    units_on = np.array([3 * row["data_activity_0"] for row in fit.history])
    np.testing.assert_allclose(units_on, units_on.round(), atol=1e-6)
    assert units_on.std() > 0.5
    assert units_on.mean() == pytest.approx(0.9, abs=0.35)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_each_strategy_raises_the_exact_likelihood(strategy, backend):
    model, (x, _) = make_random_model((6, 4, 2), sd=0.3), make_two_patterns(100)
    settings = {"rate": 0.2, "last_rate": 0.02, "momentum": 0.7, "max_sweeps": 10}
    fit = plain_learners.train(model, x, strategy, epochs=80, backend=backend, **settings)
    before, after = (enumeration.log_p(one, x).mean() for one in (model, fit.model))
    assert before < -4  # no better than independent inputs, which get 6 log(1/2)
    assert after > -3.3


def test_decay_shrinks_the_weights_and_spares_the_biases(backend):
    (effect,) = updates(backend, rate=0.5, decay=0.1) - updates(backend, rate=0.5)
    expected = flatten_arrays([*MODEL.weights, *(0 * bias for bias in MODEL.biases)]) * -0.5 * 0.1
    np.testing.assert_allclose(effect, expected, atol=1e-6)


@pytest.mark.parametrize(("early_epochs", "carried"), [(2, 0.3), (1, 0.8)])
def test_momentum_keeps_a_fraction_of_the_last_update(early_epochs, carried, backend):
    first, second = updates(backend, epochs=2)
    momenta = {"early_momentum": 0.3, "momentum": 0.8, "early_epochs": early_epochs}
    actual = updates(backend, epochs=2, **momenta)
    np.testing.assert_allclose(actual, [first, second + carried * first], atol=1e-5)


def test_the_first_update_is_at_the_first_rate_and_the_last_at_the_last(backend):
    first, second = updates(backend, epochs=2)
    actual = updates(backend, epochs=2, last_rate=0.1)
    np.testing.assert_allclose(actual, [first, 0.1 * second], atol=1e-5)


def test_the_rate_falls_geometrically_and_the_momentum_rises_at_an_epochs_start():
    schedule = Schedule(3, 10, 0.5, 0.001, 0.0, momentum=0.9, early_momentum=0.5, early_epochs=2)
    rates, momenta = zip(
        *(schedule.get_rate_and_momentum(index, 4) for index in range(12)), strict=True
    )
    np.testing.assert_allclose(rates, np.geomspace(0.5, 0.001, 12))
    assert momenta == (0.5,) * 8 + (0.9,) * 4


def test_each_epoch_shows_every_case_once_in_a_new_order(backend):
    batches = Batches(backend, cases=23, size=10, seed=0, purpose="test")
    rows = [backend.to_host(batches.get_rows(index)) for index in range(6)]
    assert [len(batch) for batch in rows] == [10, 10, 3] * 2
    first, second = np.concatenate(rows).reshape(2, 23).tolist()
    assert sorted(first) == sorted(second) == list(range(23))
    assert first != second


def test_sparsity_pushes_each_units_bias_and_incoming_weights_toward_the_target(backend):
    sparsity = {"sparsity_target": 0.2, "sparsity_damping": 0.7}
    costs = {"sparsity_cost": 0.3, "top_sparsity_cost": 0.9}
    (effect,) = updates(backend, **sparsity, **costs) - updates(backend)
    means = [layer.mean(axis=0) for layer in (X, *enumeration.mean_field(MODEL, X, 1))]
    running = [0.7 * 0.2 + 0.3 * mean for mean in means[1:]]
    pushes = [-cost * (q - 0.2) for cost, q in zip((0.3, 0.3, 0.9), running, strict=True)]
    on_weights = [np.outer(below, push) for below, push in zip(means, pushes, strict=False)]
    np.testing.assert_allclose(
        effect, flatten_arrays([*on_weights, np.zeros(3), *pushes]), atol=1e-5
    )


def test_a_strong_sparsity_cost_holds_the_activity_at_the_target(backend):
    model, (x, _) = make_random_model((6, 4, 2), sd=0.3), make_two_patterns(20)
    settings = {"rate": 0.1, "last_rate": 0.1, "momentum": 0.5, "gibbs_sweeps": 2}
    sparsity = {"sparsity_target": 0.2, "sparsity_cost": 3, "top_sparsity_cost": 3}
    last = plain_learners.train(
        model, x, "MF-1", 80, backend=backend, **settings, **sparsity
    ).history[-1]
    assert [last["data_activity_1"], last["data_activity_2"]] == pytest.approx([0.2] * 2, abs=0.05)


def test_the_history_holds_each_epochs_own_means(backend):
    still = {"rate": 1e-9, "last_rate": 1e-9, "chains": 4000, "batch_size": 3}
    history = plain_learners.train(MODEL, X, "MFRec-5", epochs=2, backend=backend, **still).history
    assert [row["epoch"] for row in history] == [1, 2]
    assert 0 < history[0]["seconds"] < history[1]["seconds"]
    guess, marginals = (
        [X, *enumeration.mean_field(MODEL, X, sweeps, MODEL.recognition)] for sweeps in (0, 5)
    )
    expected = {"epoch": 2, "seconds": history[1]["seconds"], "sweeps": 5}
    for depth, states in enumerate(enumeration.enumerate_joint_states(MODEL)):
        in_the_model = (enumeration.compute_joint(MODEL).ravel() @ states).mean()
        expected[f"chain_activity_{depth}"] = pytest.approx(in_the_model, abs=0.015)
        expected[f"data_activity_{depth}"] = pytest.approx(marginals[depth].mean(), abs=1e-5)
        if depth > 0:
            moved = abs(marginals[depth] - guess[depth]).mean()
            expected[f"moved_{depth}"] = pytest.approx(moved, abs=1e-5)
    assert history[1] == expected


@pytest.mark.parametrize("max_sweeps", [3, 50])
def test_the_history_counts_the_sweeps_that_each_case_needed(max_sweeps, backend):
    model, x = make_random_model((3, 4, 2), sd=1.5), enumerate_states(3)
    path = [np.hstack(enumeration.mean_field(model, x, sweeps)) for sweeps in range(30)]
    needed = 1 + np.argmax(abs(np.diff(path, axis=0)).max(axis=2) < 1e-4, axis=0)
    fit = dbmlib.train(model, x, "MF-Full", epochs=1, max_sweeps=max_sweeps, backend=backend)
    assert fit.history[0]["sweeps"] == np.minimum(needed, max_sweeps).mean()


def test_a_monitor_adds_to_the_history_and_cannot_disturb_the_run(backend):
    def monitor(epoch, model):
        model.weights[0][:] = model.biases[0][:] = 0
        return {"twice": np.float32(2 * epoch)}

    watched = dbmlib.train(MODEL, X, epochs=2, monitor=monitor, backend=backend)
    alone = dbmlib.train(MODEL, X, epochs=2, backend=backend)
    assert [row["twice"] for row in watched.history] == [2, 4]
    assert np.array_equal(flatten_parameters(watched.model), flatten_parameters(alone.model))


def test_on_digits_the_defaults_are_the_recipes():
    digits, start = dbmlib.load_dataset("mnist_sample").train.x, make_random_model((784, 3, 2))
    model = dbmlib.train(start, digits, epochs=0, backend="numpy").model
    recipe = {
        "strategy": "MFRec-1",
        "batch_size": 100,
        "chains": 100,
        "gibbs_sweeps": 5,
        "rate": 0.005,
        "last_rate": 0.00002,
        "decay": 0.0002,
        "early_momentum": 0.5,
        "early_epochs": 5,
        "momentum": 0.9,
        "sparsity_target": 0.1,
        "sparsity_cost": 0.001,
        "top_sparsity_cost": 0.001,
        "sparsity_damping": 0.9,
        "tolerance": 1e-4,
        "max_sweeps": 50,
        "temperatures": 1,
        "centered": False,
    }
    assert {name: model.settings[name] for name in recipe} == recipe
