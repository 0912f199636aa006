"""What the timing job runs, and on which model. How long that takes is not for a test."""

from pathlib import Path

import numpy as np
import pytest

import dbmlib
from dbmlib.learning import rbm_update
from dbmlib.model.strategies import STRATEGIES
from dbmlib.workflow.config.plan import Plan
from dbmlib.workflow.experiments import rbm_scores, timing

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def bits():
    return (np.random.default_rng(0).random((200, 12)) < 0.3).astype(np.float32)


@pytest.fixture(scope="module")
def model(bits):
    return dbmlib.train(dbmlib.pretrain(bits, hidden=(6, 5), epochs=3), bits, "MF-Full", 2).model


@pytest.mark.parametrize(
    ("strategies", "timed"),
    [(list(STRATEGIES), "MF-Full"), (["MF-5", "MFRec-1"], "MF-5"), (["MF-0"], "MF-0")],
)
def test_the_timing_needs_only_the_slowest_strategys_model(strategies, timed):
    plan = Plan(ROOT / "config", {"strategies": strategies})
    earlier = plan.inputs(plan.job("timing", "mnist_sample", None, 0))
    assert [job.variant for job in earlier if job.stage == "training"] == [timed]


def test_each_strategy_infers_in_its_own_way_on_the_one_model(model, bits):
    rows = timing.time_inference(model, list(STRATEGIES), bits, rounds=1)
    sweeps = {row["method"]: row["sweeps"] for row in rows}
    assert 1 < sweeps.pop("MF-Full") < 50
    assert sweeps == {"MF-0": 0, "MF-1": 1, "MFRec-1": 1, "MF-5": 5, "MFRec-5": 5, "DBN": 0}


def test_each_strategy_trains_in_its_own_way_on_the_one_model(model, bits, monkeypatch):
    stepped = set()

    def record_step(learner, indices):
        stepped.add((learner.strategy.sweeps, learner.state.recognition is not None))

    monkeypatch.setattr(timing, "next_step", record_step)
    timing.time_training(model, ["MF-1", "MFRec-5", "MF-Full"], bits, updates=1)
    assert stepped == {(1, False), (5, True), (None, False)}


@pytest.mark.parametrize("centered", [False, True])
def test_an_rbm_is_timed_with_the_gradient_that_trained_it(centered, monkeypatch):
    x, updates = np.eye(4, dtype=np.float32), []
    trained = dbmlib.train_rbm(x, 2, epochs=1, centered=centered)
    monkeypatch.setattr(rbm_update, "ascend_centered", lambda *arguments: updates.append(arguments))
    rbm_scores.update_seconds({"one": trained}, x, rounds=1)
    assert bool(updates) == centered
