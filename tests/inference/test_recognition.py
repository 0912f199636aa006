import enumeration
import numpy as np
import plain_learners
import pytest
from enumeration import (
    enumerate_states,
    every_depth,
    flatten_arrays,
    flatten_parameters,
    make_random_model,
)

import dbmlib
from dbmlib.backend import Backend
from dbmlib.inference.recognition import run_bottom_up_pass, update_recognition_weights
from dbmlib.model.network import Network


def compute_kl_gradient(recognition, x, target):
    """Return the gradient of Eq. 11, averaged over the cases, by finite differences."""
    depth, mu = len(recognition.weights), np.hstack(target)

    def compute_kl(vector):
        arrays = enumeration.unflatten_like([*recognition.weights, *recognition.biases], vector)
        nu = np.hstack(enumeration.run_bottom_up_pass(arrays[:depth], arrays[depth:], x))
        return -(mu * np.log(nu) + (1 - mu) * np.log1p(-nu)).sum() / len(x)

    return enumeration.compute_finite_differences(compute_kl, flatten_parameters(recognition))


@every_depth
def test_backpropagation_gives_negative_kl_gradient(units):
    model, x = make_random_model(units, recognition=True), enumerate_states(units[0])
    target = enumeration.mean_field(model, x, 3)
    network = Network.from_model(model, Backend(np.float64), model.recognition)
    update_recognition_weights(
        network, run_bottom_up_pass(network, x), [x, *target], rate=1.0, momentum=0.0
    )
    weights, biases = network.to_host()
    step = flatten_arrays([*weights, *biases[1:]]) - flatten_parameters(model.recognition)
    np.testing.assert_allclose(step, -compute_kl_gradient(model.recognition, x, target), atol=1e-7)


@every_depth
@pytest.mark.parametrize("strategy", ["MFRec-1", "MFRec-5"])
def test_training_descends_kl_at_model_learning_rate_without_decay(units, strategy, backend):
    model, x = make_random_model(units, recognition=True), enumerate_states(units[0])
    fit = plain_learners.train(model, x, strategy, epochs=1, rate=0.5, decay=0.1, backend=backend)
    gradient = compute_kl_gradient(
        model.recognition, x, enumeration.compute_marginals(strategy, model, x)
    )
    step = flatten_parameters(fit.recognition) - flatten_parameters(model.recognition)
    np.testing.assert_allclose(step, -0.5 * gradient, atol=1e-5)


def test_the_recognition_net_starts_as_a_copy_of_the_model(backend):
    model = make_random_model((3, 4, 2))
    fit = dbmlib.train(model, enumerate_states(3), "MFRec-1", epochs=0, backend=backend)
    assert np.array_equal(
        flatten_parameters(fit.recognition), flatten_arrays([*model.weights, *model.biases[1:]])
    )


@pytest.mark.parametrize("sweeps", [1, 5])
def test_mf_and_mfrec_agree_at_first_update_and_then_diverge(sweeps, backend):
    model, x = make_random_model((3, 4, 4, 3), sd=1.5), enumerate_states(3)

    def compute_difference(epochs):
        plain, learned = (
            plain_learners.train(
                model, x, strategy, epochs, rate=0.5, last_rate=0.5, backend=backend
            )
            for strategy in (f"MF-{sweeps}", f"MFRec-{sweeps}")
        )
        assert plain.recognition is None
        return abs(flatten_parameters(plain.model) - flatten_parameters(learned.model)).max()

    assert compute_difference(1) == 0
    assert compute_difference(4) > 0


def test_learned_guess_is_closer_to_marginals_than_bottom_up_pass(backend):
    model, x = make_random_model((4, 5, 3), sd=1.5), enumerate_states(4)
    own, learned = (
        plain_learners.train(
            model, x, strategy, 100, rate=0.1, last_rate=0.05, backend=backend
        ).history[-1]
        for strategy in ("MF-1", "MFRec-1")
    )
    assert learned["moved_1"] < own["moved_1"] / 2
