"""Files in a released format must open for ever: add to ``tests/data``, and never rewrite it.

Each checkpoint is a run of ``resumable``, on the NumPy back end, stopped after its seventh step.
"""

import json
import shutil
from pathlib import Path

import frozen
import numpy as np
import pandas as pd
import pytest
from enumeration import flatten_parameters
from resumable import FORMER, MODEL, RUNS, STEPS, X, record_steps

import dbmlib
from dbmlib.backend import get_backend
from dbmlib.classification import finetuning
from dbmlib.learning import ascent
from dbmlib.likelihood import annealing, reverse_annealing
from dbmlib.likelihood.stored_runs import compute_proposal_biases
from dbmlib.notebooks import Prepared, Records, Report

FORMAT_1 = Path(__file__).parents[1] / "data" / "format_1"
SAVED = FORMAT_1 / "saved"
EXPECTED = json.loads((SAVED / "expected.json").read_text())


def test_a_format_1_model_opens():
    model = dbmlib.load(FORMAT_1 / "model.safetensors")
    assert np.array_equal(flatten_parameters(model), flatten_parameters(MODEL))
    assert np.array_equal(
        flatten_parameters(model.recognition), flatten_parameters(MODEL.recognition)
    )
    assert model.settings["strategy"] == "MFRec-1"


@pytest.mark.parametrize("run", RUNS)
def test_a_format_1_checkpoint_resumes(run, tmp_path):
    path = shutil.copy(FORMAT_1 / f"{run.__name__}.checkpoint", tmp_path)
    with record_steps(save="rarely") as taken:
        run(checkpoint=path, backend="numpy")
    assert taken == list(range(8, STEPS + 1))


@pytest.mark.parametrize("run", RUNS)
def test_a_format_1_checkpoint_holds_the_whole_state(run, tmp_path, monkeypatch):
    # The fine-tuning files' steps were on unequal batches, so the run to compare with needs those.
    monkeypatch.setattr(finetuning, "EvenBatches", ascent.Batches)
    path = shutil.copy(FORMAT_1 / f"{run.__name__}.checkpoint", tmp_path)
    resumed = run(checkpoint=path, backend="numpy")
    # The first steps were rounded by another machine, and line searches magnify that.
    if run.__name__ == "fine_tune":
        unbroken = run(backend="numpy")
        assert resumed[-12:-9] == pytest.approx(unbroken[-12:-9], abs=0.01)  # the first epoch's row
    elif run.__name__ == "ais":  # the file's runs all have the one start, and go on from it
        base = compute_proposal_biases(MODEL, X.astype(np.float32), "numpy")
        unbroken = annealing.Annealer(MODEL, base, STEPS, 5, 0, get_backend("numpy")).run(None)
        np.testing.assert_allclose(resumed, unbroken, atol=1e-4)
    else:
        if run.__name__ == "reverse_ais":  # likewise
            base = compute_proposal_biases(MODEL, X.astype(np.float32), "numpy")
            monkeypatch.setattr(reverse_annealing, "fit_mixture", lambda *_, **__: base)
        former = FORMER.get(run.__name__, {})
        np.testing.assert_allclose(resumed, run(backend="numpy", **former), atol=1e-4)


@pytest.mark.parametrize("path", sorted(SAVED.glob("*.safetensors")), ids=lambda path: path.stem)
def test_each_saved_kind_opens_with_its_tensors_and_metadata(path):
    load = Prepared.load if path.stem.startswith("data_set") else dbmlib.load
    values, metadata = frozen.compute_outputs(path.stem, load(path))
    expected_values, expected_metadata = EXPECTED[path.stem]
    np.testing.assert_allclose(values, expected_values, atol=1e-4)
    assert metadata == expected_metadata


@pytest.mark.parametrize("rate", frozen.RATES)
@pytest.mark.parametrize("name", frozen.RUNS)
def test_a_checkpoint_resumes_with_the_defaults_that_it_was_written_with(name, rate, tmp_path):
    path = shutil.copy(SAVED / f"{name}_{rate}.checkpoint", tmp_path)
    with record_steps(save="rarely") as taken:
        model = frozen.RUNS[name](checkpoint=path, backend="numpy", **frozen.RATES[rate])
    assert taken == list(range(8, STEPS + 1))
    expected = EXPECTED[f"{name}_{rate}"]
    np.testing.assert_allclose(frozen.flatten_parameters(model), expected, atol=1e-4)


@pytest.mark.parametrize("form", ["without_tables", "without_digests", "with_digests"])
def test_each_form_of_record_gives_a_report(form, tmp_path):
    """The records are copies of published ones, with three entries of each long list."""
    expected = json.loads((FORMAT_1 / "records" / "expected.json").read_text())[form]
    report = Report(Records.load(FORMAT_1 / "records" / form))
    report.write(tmp_path, [])
    assert list(pd.read_csv(tmp_path / "table1.csv").bound) == pytest.approx(
        expected["bound"], abs=0.01
    )
    errors = pd.read_csv(tmp_path / "table2.csv").error_percent
    assert list(errors) == pytest.approx(expected["error_percent"], abs=0.01)
