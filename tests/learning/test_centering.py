import enumeration
import numpy as np
import plain_learners
from enumeration import (
    compute_statistics,
    every_depth,
    flatten_arrays,
    flatten_parameters,
    make_random_model,
    make_two_patterns,
)
from resumable import record_steps

import dbmlib
from dbmlib.learning.centering import ascend_centered, update_offsets
from dbmlib.model.network import Network


@every_depth
def test_a_step_is_plain_ascent_on_the_centered_models_parameters(units, backend):
    model, random = make_random_model(units), np.random.default_rng(0)
    data, chains, offsets = ([random.random((*n, u)) for u in units] for n in ((7,), (5,), ()))
    on_data, in_chains = (
        compute_statistics([layer - offset for layer, offset in zip(side, offsets, strict=True)])
        for side in (data, chains)
    )
    steps = enumeration.unflatten_like([*model.weights, *model.biases], 0.3 * (on_data - in_chains))
    weights = [step - 0.1 * matrix for step, matrix in zip(steps, model.weights, strict=False)]
    biases = steps[len(weights) :]
    for depth, step in enumerate(weights):  # back to the ordinary model with the same energy
        biases[depth] = biases[depth] - step @ offsets[depth + 1]
        biases[depth + 1] = biases[depth + 1] - offsets[depth] @ step

    network = Network.from_model(model, backend)
    on_device = ([backend.asarray(array) for array in part] for part in (data, chains, offsets))
    ascend_centered(network, *on_device, rate=0.3, momentum=0.5, shrink=0.1)
    actual = flatten_parameters(dbmlib.DBM(*network.to_host())) - flatten_parameters(model)
    np.testing.assert_allclose(actual, flatten_arrays([*weights, *biases]), atol=1e-5)


def test_the_first_offsets_are_the_plain_mean_of_the_batches(backend):
    offset = backend.zeros(1)
    for index, value in enumerate((0.2, 0.9, 0.4)):
        update_offsets(backend, [offset], [backend.zeros((3, 1)) + value], index)
    np.testing.assert_allclose(backend.to_host(offset), 0.5, atol=1e-6)


def test_a_centered_rbm_learns_and_resumes(backend, tmp_path):
    x, settings = (
        make_two_patterns(100)[0],
        {"rate": 0.3, "last_rate": 0.03, "batch_size": 25, "initial_sd": 0.5},
    )
    settings |= {
        "momentum": 0.5,
        "centered": True,
        "checkpoint": tmp_path / "rbm",
        "backend": backend,
    }
    first = plain_learners.train_rbm(x, 4, epochs=60, **settings)
    with record_steps(save="rarely") as taken:
        again = plain_learners.train_rbm(x, 4, epochs=60, **settings)
    assert taken == []  # so all of it came from the checkpoint
    assert enumeration.log_p(first, x).mean() > -3.3  # independent inputs get 6 log(1/2)
    assert (
        np.array_equal(flatten_parameters(first), flatten_parameters(again))
        and again.settings["centered"]
    )


def test_a_penalty_moves_only_the_hidden_biases(backend):
    model, random = make_random_model((3, 4, 2)), np.random.default_rng(0)
    layers, offsets = ([random.random((*n, u)) for u in model.units] for n in ((7,), ()))
    layers, offsets = ([backend.asarray(array) for array in part] for part in (layers, offsets))
    network = Network.from_model(model, backend)
    ascend_centered(network, layers, layers, offsets, 0.5, 0.0, 0.0, penalties=offsets[1:])
    actual = flatten_parameters(dbmlib.DBM(*network.to_host())) - flatten_parameters(model)
    pushed = 0.5 * flatten_arrays(map(backend.to_host, offsets[1:]))
    np.testing.assert_allclose(actual, np.r_[np.zeros(len(actual) - 6), pushed], atol=1e-6)


def test_centered_joint_training_does_not_care_which_value_is_called_on(backend):
    """Flip every input, and the model with it: the weights' steps then flip too."""
    model, x = (
        make_random_model((6, 4, 3)),
        make_two_patterns(10, noise=0.3)[0] * np.float32([1] * 5 + [0]),
    )
    (first, second), (visible, middle, top) = model.weights, model.biases
    flipped = dbmlib.DBM([-first, second], [-visible, middle + first.sum(axis=0), top])
    settings = {"rate": 1, "last_rate": 1, "decay": 0, "chains": 20_000, "gibbs_sweeps": 10}

    def disagreement(centered):
        ours, theirs = (
            plain_learners.train(
                *pair, "MF-Full", 1, centered=centered, backend=backend, **settings
            ).model
            for pair in ((model, x), (flipped, 1 - x))
        )
        return abs(ours.weights[0] + theirs.weights[0]).max()

    assert disagreement(centered=True) < 0.02 < 0.1 < disagreement(centered=False)
