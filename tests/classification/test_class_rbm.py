import enumeration
import numpy as np
import pytest
from enumeration import (
    compute_factorial_probabilities,
    compute_statistics,
    enumerate_states,
    flatten_arrays,
    flatten_parameters,
    sigmoid,
)

import dbmlib
from dbmlib.classification.class_rbm import ClassRBM

X, Y = enumerate_states(3)[[1, 2, 6, 7]], np.array([0, 1, 2, 1])
HIDDEN, LABELS = enumerate_states(2), np.eye(3)


def joint_given_inputs(arrays, x):
    """P(h, label | x), by (case, hidden state, label)."""
    below, above, _, hidden_bias, label_bias = arrays
    scores = ((x @ below + hidden_bias) @ HIDDEN.T)[:, :, None] + HIDDEN @ above + label_bias
    return np.exp(scores) / np.exp(scores).sum(axis=(1, 2), keepdims=True)


def discriminative_gradient(start):
    def objective(vector):
        chances = joint_given_inputs(enumeration.unflatten_like(start, vector), X).sum(axis=1)
        return np.log(chances[np.arange(len(X)), Y]).mean()

    return enumeration.compute_finite_differences(objective, flatten_arrays(start))


def expected_cd1(start):
    below, above, input_bias, hidden_bias, label_bias = start
    on_data = sigmoid(X @ below + LABELS[Y] @ above.T + hidden_bias)
    odds = np.exp(HIDDEN @ above + label_bias)
    probabilities = np.einsum(
        "h,hx,hy->xy",
        compute_factorial_probabilities(on_data).mean(axis=0),
        compute_factorial_probabilities(sigmoid(HIDDEN @ below.T + input_bias)),
        odds / odds.sum(axis=1, keepdims=True),
    )
    x, labels = np.repeat(enumerate_states(3), 3, axis=0), np.tile(LABELS, (8, 1))
    chains = [x, sigmoid(x @ below + labels @ above.T + hidden_bias), labels]
    return compute_statistics([X, on_data, LABELS[Y]]) - compute_statistics(
        chains, probabilities.ravel()
    )


def test_the_class_probabilities_are_the_enumerated_ones(backend):
    model = enumeration.make_random_model((3, 2, 3), sd=2)
    x = np.tile(enumerate_states(3), (13, 1))
    actual = ClassRBM(model.weights, model.biases, np.arange(3)).predict_proba(x, backend=backend)
    expected = joint_given_inputs([*model.weights, *model.biases], x).sum(axis=1)
    np.testing.assert_allclose(actual, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("objective", "weights", "tolerance"),
    [("discriminative", (1, 0), 5e-4), ("generative", (0, 1), 0.012), ("hybrid", (1, 0.5), 0.008)],
)
def test_two_updates_follow_the_objectives_gradient(objective, weights, tolerance, backend):
    plain = {"rate": 1.0, "last_rate": 1.0, "momentum": 0.0, "generative_weight": 0.5}
    settings = {"initial_sd": 1.5, "batch_size": 40_000, "backend": backend, **plain}
    many = np.tile(X, (10_000, 1)), np.tile(Y, 10_000)
    first, second = (dbmlib.train_class_rbm(*many, 2, objective, n, **settings) for n in (1, 2))
    start = [array.astype(np.float64) for array in (*first.weights, *first.biases)]
    expected = weights[0] * discriminative_gradient(start) + weights[1] * expected_cd1(start)
    np.testing.assert_allclose(
        flatten_parameters(second) - flatten_parameters(first), expected, atol=tolerance
    )


@pytest.mark.parametrize("objective", ["generative", "discriminative", "hybrid"])
def test_each_objective_learns_to_label(objective, backend):
    x, y = enumeration.make_two_patterns(100, width=12, noise=0.05)
    names = np.array(["this", "that"])[y]
    rbm = dbmlib.train_class_rbm(x, names, 6, objective, 30, batch_size=25, backend=backend)
    assert np.array_equal(rbm.predict(x, backend=backend), names)
