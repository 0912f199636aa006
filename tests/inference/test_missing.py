import enumeration
import numpy as np
import pytest
from enumeration import (
    enumerate_states,
    every_depth,
    flatten_arrays,
    make_random_model,
    make_two_patterns,
    sigmoid,
)

import dbmlib
from dbmlib import fill_in


@every_depth
def test_filling_in_gives_the_conditional_given_the_known_inputs(units, backend):
    model, states = make_random_model(units, sd=1.5), enumerate_states(units[0])
    x = np.ones((2, units[0]))
    x[1, -1] = 0
    known = np.array([np.arange(units[0]) == 0, np.arange(units[0]) > 0])
    tiled = [np.tile(array, (1000, 1)) for array in (x, known)]
    filled = fill_in(model, *tiled, sweeps=41, backend=backend)
    assert np.array_equal(filled[tiled[1]], tiled[0][tiled[1]])
    for row in range(2):
        agrees = (states == x[row])[:, known[row]].all(axis=1)
        probabilities = enumeration.compute_joint(model).sum(axis=1) * agrees
        expected = probabilities @ states / probabilities.sum()
        np.testing.assert_allclose(filled[row::2].mean(axis=0), expected, atol=0.015)


@every_depth
def test_clamped_chains_sample_the_conditional(units, backend):
    model, known = make_random_model(units, sd=1.5), np.arange(units[0]) == 1
    start = np.where(known, 1, np.nan)[None]
    layers = dbmlib.sample(model, 30_000, 30, start=start, known=known, backend=backend)
    joint = enumeration.compute_joint(model) * enumerate_states(units[0])[:, [1]]
    for states, probabilities in ((layers[0], joint.sum(1)), (np.hstack(layers[1:]), joint.sum(0))):
        np.testing.assert_allclose(
            enumeration.compute_frequencies(states), probabilities / joint.sum(), atol=0.01
        )


@every_depth
def test_mean_field_fixed_point_includes_missing_inputs(units, backend):
    model, x = make_random_model(units), enumerate_states(units[0])
    known = np.random.default_rng(0).random(x.shape) < 0.5
    visible = fill_in(model, x, known, method="mean_field", backend=backend)
    layers = [visible, *dbmlib.mean_field(model, x, known=known, backend=backend)]
    for depth, layer in enumerate(layers):
        preactivation = model.biases[depth] + (
            layers[depth - 1] @ model.weights[depth - 1] if depth else 0
        )
        if depth + 1 < len(layers):
            preactivation = preactivation + layers[depth + 1] @ model.weights[depth].T
        expected = sigmoid(preactivation) if depth else np.where(known, x, sigmoid(preactivation))
        np.testing.assert_allclose(layer, expected, atol=1e-3)


@pytest.mark.parametrize("steps", [0, 2])
def test_all_true_mask_matches_unmasked_mean_field(steps, backend):
    model, (x, _) = make_random_model((6, 4, 2), recognition=True), make_two_patterns(5)
    unmasked, masked = (
        dbmlib.mean_field(model, x, steps, known=k, recognition=model.recognition, backend=backend)
        for k in (None, np.ones(6, bool))
    )
    np.testing.assert_allclose(flatten_arrays(masked), flatten_arrays(unmasked), atol=1e-6)


@pytest.mark.parametrize("method", ["gibbs", "mean_field"])
def test_result_is_independent_of_masked_values(method, backend):
    model, (x, _), known = make_random_model((6, 4, 2)), make_two_patterns(5), np.arange(6) < 3
    first, second = (
        fill_in(model, cases, known, sweeps=2, method=method, backend=backend)
        for cases in (x, np.where(known, x, np.nan))
    )
    assert np.array_equal(first, second)


def test_sample_rejects_known_without_start():
    with pytest.raises(ValueError, match="known requires start"):
        dbmlib.sample(make_random_model((2, 2)), known=[True, False])
