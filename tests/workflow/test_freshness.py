"""Finished work is never lost, never redone for nothing, and never stale."""

import ast
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import numpy as np
import psutil
import pytest
import yaml

import dbmlib
from dbmlib.cli.commands import init_study
from dbmlib.workflow.config import records
from dbmlib.workflow.config.plan import Plan
from dbmlib.workflow.run import direct, source
from dbmlib.workflow.run.overrides import apply_overrides

CONFIG = {
    "own_data": {"file": "x.csv"},
    "results": "out",
    "strategies": ["MF-1"],
    "experiments": [],
    "pretraining": {"hidden": [6, 4], "epochs": 2},
    "training": {"epochs": 2, "curve_points": 0, "rate": 0.005},
}
MODEL = Path("out/models/own/training.MF-1.seed0.safetensors")
TRAINING = Path("notebooks/04_training.ipynb")
SNAKEMAKE = [sys.executable, "-m", "snakemake", "--cores", "1", "--configfile", "own.yaml"]
pytestmark = pytest.mark.xdist_group("freshness")


def select_jobs(*overrides):
    plan = Plan(Path("config"), apply_overrides(CONFIG, overrides))
    return plan, direct.select_jobs(plan, Path("notebooks"), ["*"])


def list_due_stages(*overrides):
    return [job.stage for job in select_jobs(*overrides)[1]]


def run_directly(*overrides):
    """Return the stages that failed. The checkpoints stay, as after a run that failed."""
    plan, jobs = select_jobs(*overrides)
    interval = sys.getswitchinterval()
    outcome = direct.run_jobs(plan, Path("notebooks"), jobs, 1, None, lambda: None)
    sys.setswitchinterval(interval)
    return [job.stage for job in outcome.failed]


def run_snakemake(*options):
    process = subprocess.run([*SNAKEMAKE, *options], capture_output=True, text=True)
    return process.returncode, process.stdout + process.stderr


def replace_text(path, old, new):
    assert old in path.read_text("utf-8")
    path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")


def write_notebook(path, *cells):
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    notebook.cells[0].metadata.tags = ["parameters"]
    notebook.metadata.language_info = {"name": "python"}
    nbformat.write(notebook, path)
    return Path(path)


@pytest.fixture(scope="module")
def finished_study(tmp_path_factory):
    directory = tmp_path_factory.mktemp("study")
    init_study(directory)
    np.savetxt(directory / "x.csv", np.random.default_rng(0).random((300, 8)) < 0.3, "%d", ",")
    (directory / "own.yaml").write_text(yaml.safe_dump(CONFIG))
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory)
        patch.setenv("DBMLIB_BACKEND", "numpy")
        assert run_directly() == []
    return directory


@pytest.fixture(autouse=True)
def study(finished_study, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(finished_study, tmp_path / "study"))
    monkeypatch.setenv("DBMLIB_BACKEND", "numpy")


def test_another_spelling_of_a_path_reruns_nothing_and_other_contents_do():
    Path("other").mkdir()
    for path in "./x.csv", "other/../x.csv", Path("x.csv").absolute():
        assert list_due_stages(f"own_data={{file: {path}}}", "results=./out/") == []
    np.savetxt("other/x.csv", np.random.default_rng(1).random((300, 8)) < 0.3, "%d", ",")
    assert list_due_stages("own_data={file: other/x.csv}") == ["data", "pretraining", "training"]


def test_edited_code_does_not_resume_the_old_checkpoint():
    weights = dbmlib.load(MODEL).weights[0]
    assert list(Path("out/checkpoints/own").glob("training*/*/main.safetensors"))
    replace_text(TRAINING, "dbmlib.train(pretrained, data", "dbmlib.train(pretrained, 1 - data")
    assert run_directly() == []
    assert not np.array_equal(dbmlib.load(MODEL).weights[0], weights)
    assert len(list(Path("out/checkpoints/own").glob("training*/*/main.safetensors"))) == 2


def test_an_edit_to_an_imported_module_changes_the_digest():
    notebook = write_notebook("notebooks/a.ipynb", "import dbmlib", "%time 1\nfrom mine import a")
    Path("mine").mkdir()
    Path("mine/a.py").write_text("from .b import RATE")
    digests = []
    for text in "from . import a\nRATE = 1", "from . import a\nRATE = 1  # note", "RATE = 2":
        Path("mine/b.py").write_text(text)
        Path("unused.py").write_text(text)
        digests.append(source.code_digest(notebook))
    assert digests[0] == digests[1] != digests[2]


def test_the_digest_does_not_depend_on_the_python_version():
    cell = "def f(row, *, n=None):\n    return f\"{row['a']:.{n}f} é\" 'b'"
    assert source.code_digest(write_notebook("a.ipynb", "", cell)) == "4151d1b4560e9a9b"


def test_a_record_with_a_text_digest_from_either_python_stays_fresh(monkeypatch):
    statements = [s for cell in source.read_code_cells(TRAINING)[1:] for s in ast.parse(cell).body]
    text_digest = source._hash_text("\n".join(map(ast.unparse, statements)))
    monkeypatch.setattr(source, "EQUIVALENT_TEXT_DIGESTS", [{text_digest, "other python"}])
    path = Path("out/records/own/training.MF-1.seed0.json")
    for code, expected in (text_digest, []), ("other python", []), ("edited", ["training"]):
        records.write(path, records.read(path) | {"code": code})
        assert list_due_stages() == expected


@pytest.mark.parametrize(
    "ending", ["stage.finish(fit.model); 1 / 0; dict(", "dict(model=fit.model,"]
)
def test_a_job_that_fails_after_finish_or_never_calls_it_stays_due(ending):
    replace_text(TRAINING, "stage.finish(fit.model,", ending)
    assert run_directly() == ["training"] == list_due_stages()


@pytest.mark.slow
def test_a_failed_rerun_keeps_the_finished_model_and_its_record():
    model = MODEL.read_bytes()
    status, output = run_snakemake("--config", "training={rate: 50000000000.0}")
    assert status != 0 and "diverged" in output, output
    assert MODEL.read_bytes() == model and list_due_stages() == []


@pytest.mark.slow
def test_the_run_after_a_sigkill_writes_the_report():
    shutil.rmtree("out")
    with Path("log").open("w") as log:
        process = subprocess.Popen(SNAKEMAKE, stdout=log, stderr=log)
    while "[own/data] started" not in Path("log").read_text():
        assert process.poll() is None, Path("log").read_text()
        time.sleep(0.05)
    children = psutil.Process(process.pid).children(recursive=True)
    process.kill()
    process.wait()
    psutil.wait_procs(children, timeout=120)
    status, output = run_snakemake()
    assert status == 0 and Path("out/README.md").exists() and list_due_stages() == [], output
    assert "Nothing to be done" in run_snakemake("--dry-run")[1]
    Path("out/README.md").unlink()
    assert "Nothing to be done" not in run_snakemake("--dry-run")[1]


@pytest.mark.slow
def test_snakemake_passes_typed_values_to_this_python_despite_a_user_kernel(monkeypatch):
    kernel = Path("jupyter/kernels/python3/kernel.json")
    kernel.parent.mkdir(parents=True)
    kernel.write_text(json.dumps({"argv": ["false"], "language": "python", "display_name": "x"}))
    for name in "JUPYTER_DATA_DIR", "JUPYTER_PATH":
        monkeypatch.setitem(os.environ, name, str(Path("jupyter").absolute()))
    write_notebook(
        "notebooks/mine.ipynb",
        "results = ''\nshow = True\nsize = 1",
        "from dbmlib.notebooks import Stage\nStage('mine', globals()).finish(values=[show, size])",
    )
    overrides = [
        "own_experiments={mine: {notebook: mine.ipynb, about: nothing}}",
        "mine={show: false, size: 3}",
        "own_data={label: null}",
    ]
    status, output = run_snakemake("--until", "mine", "--config", *overrides)
    assert status == 0, output
    assert records.read(Path("out/records/small_tasks/mine.json"))["found"]["values"] == [False, 3]
    assert list_due_stages(*overrides) == []
