"""The real workflow, tiny, on a user's file and on the RBM questions."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pandas as pd
import pytest
import yaml
from sklearn.datasets import load_digits

import dbmlib
from dbmlib.cli.commands import init_study
from dbmlib.support import project
from dbmlib.workflow.config import records
from dbmlib.workflow.config.stages import EXPERIMENTS

TINY = yaml.safe_load((Path(__file__).parents[1] / "tiny.yaml").read_text())
pytestmark = pytest.mark.xdist_group("other workflows")


def run_snakemake(directory, config, *options, env=None):
    init_study(directory)
    (directory / "mine.yaml").write_text(yaml.safe_dump(TINY | config))
    command = [sys.executable, "-m", "snakemake", "--cores", "2", "--configfile", "mine.yaml"]
    process = subprocess.run(
        [*command, *options], cwd=directory, env=env, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout + process.stderr


def test_own_data_with_awkward_names(tmp_path):
    name, label = "my {x} $(touch made) 'digits'.csv", 'the "kind": {y}'
    frame = load_digits(as_frame=True).frame[:400]
    frame[label] = frame.pop("target").map(lambda digit: f"$\\é_{{{digit} | *")
    frame.to_csv(tmp_path / name, sep=";", index=False)
    config = {
        "own_data": {"file": name, "label": label, "value_range": [0, 16]},
        "data": {},
        "strategies": ["MF-Full"],
        "classification": {"epochs": 20},
        "experiments": [n for n, e in EXPERIMENTS.items() if e.about not in ("data", "nothing")],
    }
    output, results = run_snakemake(tmp_path, config), tmp_path / "results" / "tiny"
    table1, table2 = (pd.read_csv(results / f"table{n}.csv") for n in (1, 2))
    assert table1.bound[0] > table1.independent_units[0] and table1.paper.isna().all()
    assert list(table2.method) == ["MF-Full", "DBN", "SVM", "K-NN"]
    assert (table2.error_percent < 50).all() and name in table2.notes[0]
    assert "nan" not in (results / "README.md").read_text("utf-8").replace("Provenance", "")
    both_ways = pd.read_csv(results / "tables" / "own" / "reverse_ais.csv")
    assert list(both_ways.steps) == [10, 100] and abs(both_ways.gap[1]) < 1
    shares = pd.read_csv(results / "tables" / "own" / "label_shares.csv", index_col="label")
    assert set(shares.index) == set(frame[label]) and shares.data.between(5, 15).all()
    assert shares.samples.sum() == pytest.approx(100) and (shares.samples % 2.5 == 0).all()
    assert r"| \$\\é\_{3 \| \*" in (results / "README.md").read_text("utf-8")
    assert "Estimated time" in output and not (tmp_path / "made").exists()

    shutil.rmtree(tmp_path / ".snakemake")  # as in a clone
    assert "Nothing to be done" in run_snakemake(tmp_path, config, "--dry-run")
    frame[1:].to_csv(tmp_path / name, sep=";", index=False)
    assert "pretraining" in run_snakemake(tmp_path, config, "--dry-run")


def test_the_rbm_questions(tmp_path):
    curves = {"sizes": [4, 21], "epochs": 2, "curve_points": 2, "curve_steps": 20}
    few = {"rbm_seeds": 2, "digit_seeds": 2, "updates": 10, "draws": 2}
    config = {
        "scale": "rbm",
        "datasets": ["mnist_sample"],
        "data": {"train_cases": 500, "test_cases": 100},
        "rbm_learners": curves | {"learners": ["CD-2", "FPCD-1"], "pilot_epochs": 1, "steps": 20},
        "reconstruction": curves,
        "bayesian": few | {"rbm_cases": [10], "digit_cases": [20], "missing": [0.3]},
        "scarce_labels": {"labels": [50], "hidden": 10, "updates": 50},
        "gated": {
            "side": 5,
            "density": 0.3,
            "cases": 1000,
            "hidden": 20,
            "factors": 40,
            "repeats": 1,
        },
    }
    run_snakemake(tmp_path, config)
    results = tmp_path / "results" / "tiny"
    page = (results / "README.md").read_text("utf-8")
    assert page.count("?\n") == 5 and page.count(".png)") == 7 and "the paper's" not in page
    assert len(list(results.glob("tables/*/*.tex"))) == 6
    learners = pd.read_csv(results / "tables" / "mnist_sample" / "rbm_learners.csv")
    assert list(learners.margin > 0) == [False, False, True, True]


def test_a_strategy_a_data_set_and_an_experiment_take_one_record_each(tmp_path):
    """The routes of docs/contributing.md, followed with its own code in a copy of the package."""
    page = (project.ROOT / "docs" / "contributing.md").read_text("utf-8")
    strategy, reader, named, first_cell, second_cell = re.findall(r"```py\n(.*?)```", page, re.S)
    (experiment,) = re.findall(r"```yaml\n(.*?)```", page, re.S)
    package = shutil.copytree(project.ROOT / "dbmlib", tmp_path / "copy" / "dbmlib")

    def add(file, after, text):
        source = (package / file).read_text("utf-8")
        assert source.count(after) == 1
        (package / file).write_text(source.replace(after, after + text), "utf-8")

    add("model/strategies.py", "STRATEGIES = {\n", strategy)
    (package / "datasets" / "bars.py").write_text(reader)
    add("datasets/loading.py", "from dbmlib.datasets import ", "bars, ")
    add("datasets/loading.py", "CATALOGUE = {\n", named)
    cells = [nbformat.v4.new_code_cell(cell) for cell in (first_cell, second_cell)]
    cells[0].metadata["tags"] = ["parameters"]
    study = tmp_path / "study"
    (study / "notebooks").mkdir(parents=True)
    template = nbformat.read(project.ROOT / "notebooks" / "01_data.ipynb", as_version=4)
    notebook = nbformat.v4.new_notebook(cells=cells, metadata=template.metadata)
    nbformat.write(notebook, study / "notebooks" / "activity.ipynb")

    config = yaml.safe_load(experiment) | {
        "datasets": ["bars"],
        "data": {},
        "strategies": ["MF-1", "MFRec-2"],
        "experiments": ["likelihood", "timing"],
        "training": TINY["training"] | {"early_epochs": 1},  # which only the library names
    }
    env = os.environ | {"PYTHONPATH": str(package.parent), "DBMLIB_BACKEND": "numpy"}
    run_snakemake(study, config, env=env)
    results = study / "results" / "tiny"
    table1 = pd.read_csv(results / "table1.csv")
    assert sorted(table1.strategy) == ["MF-1", "MFRec-2"] and table1.paper.isna().all()
    page = (results / "README.md").read_text("utf-8")
    assert "Bars" in page and "## How active is each layer?" in page
    assert len(pd.read_csv(results / "tables" / "bars" / "activity_MFRec-2.csv")) == 2
    timing = records.read(results / "records" / "bars" / "timing.seed0.json")
    assert "bars/training.MFRec-2.seed0" in timing["built_on"]  # the slower of the two
    model = dbmlib.load(results / "models" / "bars" / "training.MF-1.seed0.safetensors")
    assert model.settings["early_epochs"] == 1

    changed = run_snakemake(study, config | {"activity": {"cases": 7}}, "--dry-run", env=env)
    assert re.search(r"^activity +2$", changed, re.MULTILINE) and "training" not in changed
