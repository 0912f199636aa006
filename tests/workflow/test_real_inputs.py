"""Fine-tuning the Gaussian layer, and on shifted images."""

from dataclasses import replace

import numpy as np
import pytest

import dbmlib
from dbmlib.datasets import Split
from dbmlib.workflow.experiments.real_inputs import fine_tune_through
from dbmlib.workflow.experiments.shifts import shift_pairs
from dbmlib.workflow.notebook.prepared import Prepared

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(1, 2, (200, 6)).astype(np.float32)
Y = (X[:, 5] > 1).astype(int)
WEIGHTS = RANDOM.normal(0, 0.3, (6, 8)).astype(np.float32) * (np.arange(6) < 5)[:, None]
LAYER = dbmlib.GaussianRBM(WEIGHTS, np.zeros(6, np.float32), np.zeros(8, np.float32))  # ignores Y
MODEL = dbmlib.DBM(
    [RANDOM.normal(size=shape) for shape in ((8, 7), (7, 5))], [np.zeros(n) for n in (8, 7, 5)]
)


@pytest.mark.parametrize("strategy", ["MF-1", "DBN"])
def test_the_net_starts_as_the_one_on_the_frozen_layer(strategy):
    frozen = dbmlib.fine_tune(MODEL, LAYER.encode(X), Y, strategy, epochs=0, initial_sd=3)
    free = fine_tune_through(LAYER, MODEL, X, Y, strategy, epochs=0, seed=0, initial_sd=3)
    assert np.allclose(free.predict_proba(X), frozen.predict_proba(LAYER.encode(X)), atol=1e-5)


def test_a_tuned_layer_learns_an_input_whose_weights_were_zero():
    given = {"epochs": 40, "seed": 0, "batch_size": 20, "adam_rate": 0.05, "softmax_epochs": 1}
    frozen = dbmlib.fine_tune(MODEL, LAYER.encode(X[:100]), Y[:100], "MF-1", **given)
    free = fine_tune_through(LAYER, MODEL, X[:100], Y[:100], "MF-1", **given)
    assert np.mean(frozen.predict(LAYER.encode(X[100:])) == Y[100:]) < 0.7
    assert np.mean(free.predict(X[100:]) == Y[100:]) > 0.85


@pytest.mark.parametrize("noise", [0.5, 1])
def test_the_encoder_is_recovered_from_the_decoder(noise):
    real = Prepared("own", *[Split(X, Y)] * 3, (), (2, 3), "", (), False)
    bits = real.encoded(
        replace(LAYER, hidden_biases=X[0, :1].repeat(8)), *real.standardised(noise)[1:]
    )
    assert np.allclose(bits.build_encoder(real, noise).encode(X), bits.train.x, atol=1e-5)


def test_each_pair_moves_as_one_and_its_edge_pixels_are_repeated():
    pairs = RANDOM.random((2, 2, 96, 96))
    first, second = shift_pairs(pairs, np.array([[2, 0], [0, -6]]))
    assert np.array_equal(first[:, 2:], pairs[0, :, :-2])
    assert np.array_equal(first[:, 0], pairs[0, :, 0])
    assert np.array_equal(second[..., :-6], pairs[1, ..., 6:])
