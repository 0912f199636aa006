import numpy as np
import plain_learners
import pytest
from enumeration import flatten_arrays, flatten_parameters, make_random_bits, make_random_model

import dbmlib
from dbmlib.learning.averaging import is_sample_due

MODEL, X = make_random_model((3, 4, 2), recognition=True), make_random_bits(7, 3)


def path(backend, **settings):
    """The model after each of five updates, with its recognition weights, and then the result."""
    seen = []
    settings |= {"rate": 0.5, "last_rate": 0.5, "monitor": lambda _, model: seen.append(model)}
    seen.append(plain_learners.train(MODEL, X, epochs=5, backend=backend, **settings).model)
    return np.array(
        [
            flatten_arrays([flatten_parameters(model), flatten_parameters(model.recognition)])
            for model in seen
        ]
    )


@pytest.mark.parametrize("epochs", [1, 3, 9])
def test_the_result_is_the_mean_of_the_last_updates_models(epochs, backend):
    plain, averaged = path(backend)[:-1], path(backend, average_epochs=epochs)
    np.testing.assert_allclose(averaged[-1], plain[-epochs:].mean(axis=0), atol=1e-6)


def test_a_monitor_sees_the_mean_so_far(backend):
    plain, averaged = path(backend), path(backend, average_epochs=3)
    np.testing.assert_allclose(averaged[:3], plain[:3], atol=1e-6)
    np.testing.assert_allclose(averaged[3], plain[2:4].mean(axis=0), atol=1e-6)


def test_long_epochs_are_sampled_evenly_up_to_the_last_update():
    assert [left for left in range(1000) if is_sample_due(left, 100, 2)] == list(range(0, 200, 5))


def test_no_epochs_leave_the_model_as_it_was():
    fit = dbmlib.train(MODEL, X, epochs=0, average_epochs=2)
    assert np.array_equal(flatten_parameters(fit.model), flatten_parameters(MODEL))


def test_a_negative_span_is_refused():
    with pytest.raises(ValueError, match="average_epochs"):
        dbmlib.train(MODEL, X, average_epochs=-1)
