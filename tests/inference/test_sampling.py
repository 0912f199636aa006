import enumeration
import numpy as np
import pytest
from enumeration import enumerate_states, every_depth, make_random_model, make_two_patterns

import dbmlib
from dbmlib.backend import Stream
from dbmlib.inference.gibbs import advance_chains, sample_random_states
from dbmlib.inference.sampling import visible_probabilities
from dbmlib.model.network import Network

CHAINS = 10_000


def assert_drawn_from(probabilities, layers):
    """Pearson's test on the joint states, the rare ones pooled, at five standard deviations."""
    expected = len(layers[0]) * probabilities.ravel()
    observed = len(layers[0]) * enumeration.compute_frequencies(np.hstack(layers))
    cell = np.where(expected < 5, 0, np.arange(len(expected)) + 1)
    expected, observed = (np.bincount(cell, counts) for counts in (expected, observed))
    chi_squared = (observed - expected)[expected > 0] ** 2 / expected[expected > 0]
    assert chi_squared.sum() < len(chi_squared) + 5 * np.sqrt(2 * len(chi_squared))


@every_depth
@pytest.mark.parametrize("from_cases", [False, True])
def test_samples_follow_the_models_joint_distribution(units, from_cases, backend):
    model, start = make_random_model(units), np.ones((3, units[0])) if from_cases else None
    layers = dbmlib.sample(model, CHAINS, sweeps=15, start=start, backend=backend)
    assert [layer.shape for layer in layers] == [(CHAINS, size) for size in units]
    assert set(np.unique(np.hstack(layers))) == {0, 1}
    assert_drawn_from(enumeration.compute_joint(model), layers)


@every_depth
def test_persistent_chains_and_their_averages_follow_the_model(units, backend):
    model, stream = make_random_model(units), Stream(0, "test")
    network = Network.from_model(model, backend)
    chains = sample_random_states(network, CHAINS, stream)
    for _ in range(15):
        chains, averaged = advance_chains(network, chains, 1, stream)
    assert_drawn_from(
        enumeration.compute_joint(model), [backend.to_host(layer) for layer in chains]
    )
    averaged = [backend.to_host(layer) for layer in averaged]
    assert np.all((averaged[1] > 0) & (averaged[1] < 1))
    expected = enumeration.compute_model_statistics(model)
    np.testing.assert_allclose(enumeration.compute_statistics(averaged), expected, atol=0.02)


def test_chains_cycle_through_start_rows_with_doubled_bottom_up_input(backend):
    model, (x, _) = make_random_model((6, 4, 2)), make_two_patterns(2)
    visible, first, _ = dbmlib.sample(model, CHAINS, sweeps=0, start=x, backend=backend)
    assert np.array_equal(visible, np.tile(x, (CHAINS // 2, 1)))
    guess = enumeration.mean_field(model, x, sweeps=0)[0]
    np.testing.assert_allclose(first.reshape(-1, 2, 4).mean(axis=0), guess, atol=0.03)


def test_visible_probabilities_are_the_conditional_given_the_first_layer():
    model = make_random_model((4, 3))
    joint = enumeration.compute_joint(model)
    expected = (joint / joint.sum(axis=0)).T @ enumerate_states(4)
    np.testing.assert_allclose(
        visible_probabilities(model, enumerate_states(3)), expected, atol=1e-6
    )


@pytest.mark.parametrize("seed", [None, 0])
def test_chains_advanced_one_sweep_per_call_do_not_stall(seed):
    model = make_random_model((30, 10), 0.3)
    visible = dbmlib.sample(model, 100, 0)[0]
    for _ in range(50):
        before, visible = visible, dbmlib.sample(model, 100, 1, seed, start=visible)[0]
    assert (before != visible).mean() > 0.3


def test_chains_continue_from_given_layer_states():
    model = make_random_model((3, 4, 2))
    states = dbmlib.sample(model, 4000, 0)
    for _ in range(30):
        states = dbmlib.sample(model, 4000, 1, 0, start=states)
    exact = enumeration.compute_joint(model).sum(axis=1)
    np.testing.assert_allclose(enumeration.compute_frequencies(states[0]), exact, atol=0.025)
    assert all(map(np.array_equal, dbmlib.sample(model, 4000, 0, start=states), states))
