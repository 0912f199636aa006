import enumeration
import numpy as np
import plain_learners
import pytest
from enumeration import (
    flatten_arrays,
    flatten_parameters,
    make_random_bits,
    make_random_model,
    sigmoid,
)
from resumable import record_steps

import dbmlib

MODEL, X = make_random_model((3, 4, 2), recognition=True), make_random_bits(8, 3)
SETTINGS = {"epochs": 3, "batch_size": 4, "chains": 5, "rate": 0.5, "last_rate": 0.1}


class FixedRecognition:
    """The paper's recognition network, as a custom model with constant parameters."""

    def __init__(self):
        self.learn_calls = []

    def guess(self, x):
        return enumeration.run_bottom_up_pass(
            MODEL.recognition.weights, MODEL.recognition.biases, x
        )

    def learn(self, x, marginals, rate):
        self.learn_calls.append((x, marginals, rate))


class DirectRecognition:
    """Predicts each layer directly from the inputs, and replaces its arrays at each step."""

    def __init__(self):
        self.parameters = [np.zeros((3, 4)), np.zeros((3, 2))]

    def guess(self, x):
        return [sigmoid(x @ matrix) for matrix in self.parameters]

    def learn(self, x, marginals, rate):
        parts = zip(self.parameters, marginals, self.guess(x), strict=True)
        self.parameters = [matrix + rate * x.T @ (mu - nu) for matrix, mu, nu in parts]


@pytest.mark.parametrize("steps", [0, 1, None])
@pytest.mark.parametrize("known", [None, [True, False, True]])
def test_mean_field_starts_from_the_users_guess(steps, known, backend):
    expected, actual = (
        flatten_arrays(
            dbmlib.mean_field(MODEL, X, steps, known=known, recognition=net, backend=backend)
        )
        for net in (MODEL.recognition, FixedRecognition())
    )
    np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_copy_is_trained_on_marginals_at_model_learning_rate(backend):
    original = FixedRecognition()
    fit = plain_learners.train(MODEL, X, recognition=original, backend=backend, **SETTINGS)
    assert original.learn_calls == [] and fit.model.recognition is None
    x, marginals, _ = fit.recognition.learn_calls[0]
    expected = enumeration.compute_marginals("MFRec-1", MODEL, x)
    np.testing.assert_allclose(flatten_arrays(marginals), flatten_arrays(expected), atol=1e-5)
    rates = [rate for *_, rate in fit.recognition.learn_calls]
    np.testing.assert_allclose(rates, np.geomspace(0.5, 0.1, 6))


def test_resumed_run_restores_custom_recognition_parameters(backend, tmp_path):
    def train_parameters(net=None, **settings):
        fit = plain_learners.train(
            MODEL, X, recognition=net or DirectRecognition(), **SETTINGS | settings
        )
        return flatten_arrays([flatten_parameters(fit.model), *fit.recognition.parameters])

    options = {"checkpoint": tmp_path / "run", "backend": backend}
    with record_steps(4), pytest.raises(KeyboardInterrupt):
        train_parameters(**options)
    with record_steps() as steps:
        assert np.array_equal(train_parameters(**options), train_parameters(backend=backend))
    assert steps[0] == 4
    other = DirectRecognition()
    other.parameters[0] += 1
    with pytest.raises(ValueError, match="own_recognition was"):
        train_parameters(other, **options)


@pytest.mark.parametrize(
    ("guess", "message"),
    [
        (lambda x: np.zeros((len(x), 4)), "must be a list"),
        (lambda x: [np.zeros((len(x), 4))], r"has shapes \[\(8, 4\)\], but"),
        (lambda x: [np.full((len(x), n), 2.0) for n in (4, 2)], r"guess must lie in \[0, 1\]"),
        (lambda x: [np.full((len(x), n), np.nan) for n in (4, 2)], "guess must be finite"),
    ],
)
def test_invalid_guess_is_rejected(guess, message):
    net = FixedRecognition()
    net.guess = guess
    with pytest.raises(ValueError, match=message):
        dbmlib.lower_bound(MODEL, X, 0, recognition=net)


def test_train_rejects_unsupported_recognition_models(tmp_path):
    with pytest.raises(ValueError, match="methods guess"):
        dbmlib.train(MODEL, X, recognition=MODEL.recognition)
    with pytest.raises(ValueError, match="MF-1 uses no recognition model"):
        dbmlib.train(MODEL, X, "MF-1", recognition=FixedRecognition())
    with pytest.raises(ValueError, match=r"checkpoint requires recognition\.parameters"):
        dbmlib.train(MODEL, X, checkpoint=tmp_path / "run", recognition=FixedRecognition())
