"""Whole runs on the CuPy back end: they follow NumPy's, and resume to the same bits."""

import numpy as np
import pytest

import dbmlib
from dbmlib import fill_in
from dbmlib.backend import Backend
from dbmlib.classification.batch_loss import BatchLoss
from dbmlib.classification.feedforward import Feedforward
from dbmlib.learning.rbm import RbmLearner
from dbmlib.learning.training import JointLearner
from dbmlib.likelihood.annealing import Annealer
from dbmlib.running import loop, replay

RNG = np.random.default_rng(0)
X = RNG.random((25, 7)) < 0.4
MODEL = dbmlib.DBM(
    [RNG.normal(0, 0.5, shape) for shape in [(7, 5), (5, 4)]],
    [RNG.normal(0, 0.5, units) for units in (7, 5, 4)],
)
SMALL = {"epochs": 3, "batch_size": 10, "chains": 4}


def flatten_parameters(model):
    return np.concatenate([array.ravel() for array in (*model.weights, *model.biases)])


RUNS = {
    JointLearner: lambda **given: flatten_parameters(
        dbmlib.train(MODEL, X, **SMALL, **given).model
    ),
    RbmLearner: lambda **given: flatten_parameters(
        dbmlib.train_rbm(X, 3, "FPCD", **SMALL, **given)
    ),
    Annealer: lambda **given: dbmlib.ais(MODEL, steps=30, runs=8, **given).log_weights,
}


@pytest.mark.parametrize("learner", RUNS)
def test_a_short_run_follows_numpys(gpu, learner):
    run = RUNS[learner]
    np.testing.assert_allclose(run(backend=gpu), run(backend="numpy"), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("learner", RUNS)
def test_a_resumed_run_gives_the_same_bits(gpu, learner, tmp_path, monkeypatch):
    run, step, taken = RUNS[learner], learner.step, []
    unbroken = run(backend=gpu)

    def break_once(self, index):
        taken.append(index)
        if len(taken) == 5:
            raise KeyboardInterrupt
        step(self, index)

    monkeypatch.setattr(learner, "step", break_once)
    monkeypatch.setattr(replay, "MAX_REPLAY_STEPS", 1)
    monkeypatch.setattr(loop, "MAX_SAVE_TIME_FRACTION", np.inf)
    monkeypatch.setattr(loop, "MAX_SAVE_INTERVAL", -1)
    with pytest.raises(KeyboardInterrupt):
        run(backend=gpu, checkpoint=tmp_path / "run")
    assert run(backend=gpu, checkpoint=tmp_path / "run").tobytes() == unbroken.tobytes()
    assert taken[:6] == [0, 1, 2, 3, 4, 4]


def test_filling_in_follows_numpys(gpu):
    found, expected = (fill_in(MODEL, X, np.arange(7) < 3, 4, backend=b) for b in (gpu, "numpy"))
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_the_fine_tuning_gradient_is_numpys(gpu):
    def loss_and_gradient(backend):
        rng, net = np.random.default_rng(0), Feedforward(backend, (7, 5, 4, 3), feedback=True)
        arrays = rng.normal(size=99), X, rng.random((len(X), 4)), np.eye(3)[np.arange(len(X)) % 3]
        vector, *batch = map(backend.asarray, arrays)
        found = BatchLoss(net, *batch).at(vector)
        return [found.loss, *backend.to_host(found.gradient)]

    np.testing.assert_allclose(loss_and_gradient(gpu), loss_and_gradient(Backend()), atol=1e-5)


def test_fine_tuning_learns_an_easy_label(gpu):
    labels = X[:, 0]
    tuned = dbmlib.fine_tune(MODEL, X, labels, "MF-1", 15, valid=(X, labels), backend=gpu)
    assert tuned.history[-1]["valid_error_percent"] == 0
    assert (tuned.predict(X, backend=gpu) == labels).all()
