import enumeration
import numpy as np
import plain_learners
import pytest
from enumeration import (
    compute_factorial_probabilities,
    enumerate_states,
    flatten_arrays,
    flatten_parameters,
    make_two_patterns,
    sigmoid,
)

import dbmlib

MANY = 40_000  # a batch so large that an update is close to its expectation
INTENSITIES = np.array([[0.9, 0.8, 0.1, 0.0], [0.2, 1.0, 0.9, 0.3]])
BOTTOM, MIDDLE, TOP, UNDOUBLED = (2, 1), (2, 2), (1, 2), (1, 1)  # the factors (up, down)


@pytest.mark.parametrize(
    ("hidden", "factors"),
    [
        ((3,), [UNDOUBLED]),
        ((3, 2), [BOTTOM, TOP]),
        ((3, 2, 3), [BOTTOM, MIDDLE, TOP]),
        ((2, 3, 2, 2), [BOTTOM, MIDDLE, MIDDLE, TOP]),
        ((3, 2, 3), [UNDOUBLED] * 3),
    ],
    ids=["one layer", "two layers", "three layers", "four layers", "belief net"],
)
def test_pretraining_follows_the_exact_expectation_of_algorithm_1(hidden, factors, backend):
    doubling = factors != [UNDOUBLED] * 3
    shared = {"bottom_initial_sd": 1, "upper_initial_sd": 1}
    settings = {"rate": 0.6, "decay": 0.1, "early_epochs": 2, "epochs_per_k": 2, **shared}
    learn = plain_learners.pretrain if doubling else plain_learners.train_dbn
    start = learn(INTENSITIES, hidden, 0, backend=backend, **shared)
    x = np.tile(INTENSITIES, (MANY // 2, 1))
    actual = learn(x, hidden, 3, batch_size=MANY, backend=backend, **settings)
    if not doubling:
        downward, start, actual = (
            [r.biases[0] for r in actual.rbms],
            start.bottom_up(),
            actual.bottom_up(),
        )

    data, weights, biases = compute_factorial_probabilities(INTENSITIES).mean(axis=0), [], [0.0]
    for depth, (up, down) in enumerate(factors):
        updates = [(0.6, 0.5, 1), (0.6, 0.5, 1), (0.3, 0.9, 2) if depth else (0.6, 0.9, 1)]
        matrix, below, above = enumeration.compute_expected_rbm(
            data, start.weights[depth], updates, up=up, down=down, decay=0.1
        )
        if doubling or depth == 0:
            biases[-1] = biases[-1] + below
        else:
            np.testing.assert_allclose(downward[depth], below, atol=0.015)
        weights.append(matrix)
        biases.append(above)
        data = data @ compute_factorial_probabilities(
            sigmoid(up * (enumerate_states(len(matrix)) @ matrix + above))
        )
    np.testing.assert_allclose(
        flatten_parameters(actual), flatten_arrays([*weights, *biases]), atol=0.015
    )


def test_the_upper_rbms_chains_grow_longer(backend):
    # Zero weights below give uniform data, far from where the top RBM's longer chains end.
    shared = {"bottom_initial_sd": 0, "upper_initial_sd": 1, "backend": backend}
    x = np.full((MANY, 2), 0.5)
    start = plain_learners.pretrain(x, (4, 4), 0, **shared).weights[1]
    actual = plain_learners.pretrain(
        x, (4, 4), 4, batch_size=MANY, rate=0.3, epochs_per_k=1, **shared
    )
    growing, fixed = (
        enumeration.compute_expected_rbm(np.full(16, 1 / 16), start, updates, down=2, decay=0.001)[
            0
        ]
        for updates in (
            [(0.3 / k, 0.5, k) for k in (1, 2, 3, 4)],
            [(0.3 / k, 0.5, 1) for k in (1, 2, 3, 4)],
        )
    )
    assert abs(actual.weights[1] - growing).max() < 0.005 < abs(fixed - growing).max() / 2


def test_a_pretrained_stack_is_already_a_good_model(backend):
    x, _ = make_two_patterns(100)
    model = dbmlib.pretrain(x, (4, 3), epochs=30, batch_size=25, backend=backend)
    assert enumeration.log_p(model, x).mean() > -3.5  # independent inputs get 6 log(1/2)


def test_the_stack_starts_with_the_recipes_small_weights_and_no_biases():
    model = plain_learners.pretrain(
        np.ones((1, 100)), (100, 100, 100), 0, rate=0.05, backend="numpy"
    )
    sizes = [matrix.std() for matrix in model.weights]
    assert sizes == pytest.approx([0.001, 0.01, 0.01], rel=0.05)
    assert not np.array_equal(*model.weights[1:])
    assert not flatten_arrays(model.biases).any()
