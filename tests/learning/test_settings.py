"""Each setting comes from the call, or else from the checkpoint, or else from the data."""

import inspect
import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import pytest
from resumable import LABELS, MODEL, STEPS, X, record_steps

import dbmlib
from dbmlib.learning import training
from dbmlib.learning.entry_point import EntryPoint
from dbmlib.learning.training import TrainingSettings
from dbmlib.running.stored_settings import restore_settings
from dbmlib.support.project import REFERENCE
from dbmlib.support.settings import nonnegative
from dbmlib.workflow.config import schema
from dbmlib.workflow.config.plan import Plan
from dbmlib.workflow.config.stages import STAGES
from dbmlib.workflow.run.freshness import fits

ROOT = Path(__file__).parents[2]
SAVED = ROOT / "tests" / "data" / "format_1" / "saved"
LEARNERS = {
    "train": lambda **keywords: dbmlib.train(MODEL, X, epochs=8, **keywords).model,
    "train_rbm": lambda **keywords: dbmlib.train_rbm(X, 3, epochs=8, **keywords),
    "pretrain": lambda **keywords: dbmlib.pretrain(X, (3, 2), 8, **keywords),
}


@pytest.mark.parametrize("name", LEARNERS)
def test_passing_rate_changes_only_the_rates(name):
    chosen, passed = (LEARNERS[name](backend="numpy", **k).settings for k in ({}, {"rate": 0.3}))
    changed = {key for key in chosen if chosen[key] != passed[key]}
    assert {"rate"} <= changed <= {"rate", "last_rate", "fast_rate", "schedule"}
    assert passed["centered"]


@pytest.mark.parametrize("name", ["train", "train_rbm"])
def test_a_derived_setting_follows_the_value_in_force(name):
    settings = LEARNERS[name](rate=0.3, backend="numpy").settings
    assert (settings["last_rate"], settings["average_epochs"]) == (0.0015, 1)


def test_the_chains_follow_the_temperatures():
    settings = LEARNERS["train"](temperatures=1, backend="numpy").settings
    assert (settings["chains"], settings["gibbs_sweeps"]) == (100, 5)


@pytest.mark.parametrize("name", LEARNERS)
def test_a_checkpoint_supplies_the_settings_that_the_call_omits(name, tmp_path):
    shared = {"checkpoint": tmp_path / "run", "backend": "numpy"}
    first = LEARNERS[name](rate=0.3, batch_size=5, centered=False, **shared)
    assert LEARNERS[name](rate=None, **shared).settings == first.settings


def test_a_none_that_is_a_value_must_match_the_checkpoint(tmp_path):
    shared = {"epochs": 1, "checkpoint": tmp_path / "run", "backend": "numpy"}
    dbmlib.fine_tune(MODEL, X, LABELS, adam_rate=0.1, **shared)
    with pytest.raises(ValueError, match=r"adam_rate was 0\.1 and is now None"):
        dbmlib.fine_tune(MODEL, X, LABELS, adam_rate=None, **shared)


def test_a_belief_net_refuses_the_checkpoint_of_a_doubled_stack(tmp_path):
    shared = {"checkpoint": tmp_path / "run", "backend": "numpy"}
    dbmlib.pretrain(X, (3, 2), 1, **shared)
    with pytest.raises(ValueError, match="doubled was True and is now False"):
        dbmlib.train_dbn(X, (3, 2), 1, **shared)


def test_a_misspelled_keyword_is_named_with_the_closest_one():
    with pytest.raises(TypeError, match=r"train\(\) .* 'centred'\. Did you mean 'centered'\?"):
        dbmlib.train(MODEL, X, centred=True)


@dataclass(eq=False)
class ExtendedSettings(TrainingSettings):
    noise: Annotated[float, nonnegative("The gradient's noise.", absent=0.0)] = 0.5


extended_train = EntryPoint(ExtendedSettings)(inspect.unwrap(training.train))


def test_a_new_field_reaches_the_signature_the_docs_the_model_and_the_schema():
    assert inspect.signature(extended_train).parameters["noise"].default == 0.5
    assert "noise : float, default=0.5\n    The gradient's noise." in extended_train.__doc__
    assert extended_train(MODEL, X, epochs=0, noise=2).model.settings["noise"] == 2
    with pytest.raises(ValueError, match="noise must lie in"):
        extended_train(MODEL, X, noise=-1)
    section = schema.create_section("train", ExtendedSettings)
    assert section.parse({"noise": "1e-3"}, "setting").noise == 0.001
    with pytest.raises(ValueError, match="'noise' is -1"):
        section.parse({"noise": -1}, "setting")


def test_a_checkpoint_and_a_model_that_lack_a_new_field_get_its_absent_value(tmp_path):
    shared = {"checkpoint": shutil.copy(SAVED / "train_with_rate.checkpoint", tmp_path)}
    with pytest.raises(ValueError, match=r"noise was 0\.0 and is now 0\.5"):
        extended_train(MODEL, X, noise=0.5, backend="numpy", **shared)
    with record_steps(save="rarely") as steps:
        fit = extended_train(MODEL, X, backend="numpy", **shared)
    assert steps == list(range(8, STEPS + 1)) and fit.model.settings["noise"] == 0
    stored = dbmlib.load(SAVED / "model.safetensors").settings
    assert restore_settings(ExtendedSettings, stored)["noise"] == 0


@pytest.mark.parametrize(("value", "expected"), [(0.0, True), (0.5, False)])
def test_a_record_that_lacks_a_new_field_fits_only_its_absent_value(value, expected, monkeypatch):
    section = schema.create_section("train", ExtendedSettings, curve_points=int, curve_steps=int)
    monkeypatch.setitem(STAGES, "training", replace(STAGES["training"], settings=section))
    plan = Plan(ROOT / "config", {"scale": "paper", "training": {"noise": value}})
    assert fits(plan, plan.job("training", "mnist", "MF-1", 0), REFERENCE) == expected
