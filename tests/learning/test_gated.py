"""The factored gated RBM, against enumeration of its outputs and hidden units."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp, softmax

import dbmlib
from dbmlib.backend import Stream
from dbmlib.learning.gated import GatedLearner, GatedNetwork, GatedRBM, update_by_cd

RANDOM = np.random.default_rng(0)
SHAPES = (4, 5), (3, 5), (2, 5), 3, 2
MODEL = GatedRBM(*(RANDOM.normal(0, 0.8, shape) for shape in SHAPES), *map(RANDOM.random, (4, 3)))
X, Y = np.array([1.0, 0, 1, 1]), np.array([0.0, 1, 1])
OUTPUTS, HIDDEN = (np.array(list(product([0.0, 1], repeat=units))) for units in (3, 2))
Y_INDEX = 3


def enumerate_log_weights(model):
    """Return minus the energy given X, as (outputs' states, hidden states)."""
    a = (X - model.input_means) @ model.input_filters
    b, c = (OUTPUTS - model.output_means) @ model.output_filters, HIDDEN @ model.hidden_filters
    return (a * b) @ c.T + (OUTPUTS @ model.output_biases)[:, None] + HIDDEN @ model.hidden_biases


def differentiate_log_likelihood(name):
    def compute_log_p(change):
        log_weights = enumerate_log_weights(replace(MODEL, **{name: values + change}))
        return logsumexp(log_weights[Y_INDEX]) - logsumexp(log_weights)

    values = getattr(MODEL, name)
    changes = 1e-5 * np.eye(values.size).reshape(-1, *values.shape)
    slopes = [(compute_log_p(change) - compute_log_p(-change)) / 2e-5 for change in changes]
    return np.reshape(slopes, values.shape)


def test_the_conditionals_are_those_of_the_energy(backend):
    log_weights = enumerate_log_weights(MODEL)
    hidden = MODEL.encode(np.tile(X, (8, 1)), OUTPUTS, backend)
    assert_allclose(hidden, softmax(log_weights, axis=1) @ HIDDEN, atol=1e-5)
    outputs = MODEL.decode(np.tile(X, (4, 1)), HIDDEN, backend)
    assert_allclose(outputs, softmax(log_weights.T, axis=1) @ OUTPUTS, atol=1e-5)


def test_long_chains_give_the_gradient_of_the_conditional_likelihood(backend):
    network = GatedNetwork.from_model(MODEL, backend)
    x, y = (backend.asarray(np.tile(case, (20_000, 1))) for case in (X, Y))
    update_by_cd(network, x, y, 20, Stream(0, "test"), (1.0, 0.0, 0.0))
    for name, updated in list(vars(network.to_model()).items())[:5]:
        expected = differentiate_log_likelihood(name)
        assert abs(expected).max() > 0.05
        assert_allclose(updated - getattr(MODEL, name), expected, atol=0.025)


@pytest.mark.parametrize("density", [0.2, 0.5, 0.8])
def test_the_defaults_learn_a_shift_that_transfers_to_new_inputs(density):
    x = np.random.default_rng(0).random((2200, 12)) < density
    y = np.where(np.arange(2200)[:, None] % 2, np.roll(x, 1, axis=1), np.roll(x, -1, axis=1))
    model = dbmlib.train_gated_rbm(x[200:], y[200:], 10, 40, epochs=400)
    shifted = model.decode(x[100:200], model.encode(x[:100], y[:100]))
    assert np.mean((shifted > 0.5) == y[100:200]) > 0.95


def test_a_saved_model_and_an_interrupted_run_keep_their_bits(tmp_path, monkeypatch):
    x, y = np.random.default_rng(0).random((2, 50, 6)) < 0.4
    expected, path = dbmlib.train_gated_rbm(x, y, 3, 4, 6), tmp_path / "run.checkpoint"

    def interrupt(learner, epoch, seconds):
        if epoch == 4:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(GatedLearner, "end_epoch", interrupt)
        patch.setattr("dbmlib.running.loop.MIN_SAVE_INTERVAL", -1)
        patch.setattr("dbmlib.running.loop.MAX_SAVE_TIME_FRACTION", np.inf)
        dbmlib.train_gated_rbm(x, y, 3, 4, 6, checkpoint=path)
    assert dbmlib.support.storage.read(path, "checkpoint")[1]["steps"] == 3
    dbmlib.train_gated_rbm(x, y, checkpoint=path).save(tmp_path / "model.safetensors")
    for name, array in vars(dbmlib.load(tmp_path / "model.safetensors")).items():
        assert_array_equal(array, getattr(expected, name))


def test_bad_pairs_are_refused():
    with pytest.raises(ValueError, match="x and y must have as many rows; got 2 and 1"):
        dbmlib.train_gated_rbm([[0], [1]], [[1]])
    with pytest.raises(ValueError, match="hidden has the wrong width: 3 columns"):
        MODEL.decode([X], [Y])
