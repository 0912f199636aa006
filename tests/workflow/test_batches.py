"""``python -m dbmlib.workflow run`` on a machine without Jupyter, in batches."""

import json
import re
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
import yaml

from dbmlib.cli.commands import init_study
from dbmlib.support import project
from dbmlib.workflow.config.plan import Plan
from dbmlib.workflow.report import publishing
from dbmlib.workflow.run.archive import validate_archive
from dbmlib.workflow.run.direct import select_jobs

CONFIG = yaml.safe_load((Path(__file__).parents[1] / "tiny.yaml").read_text()) | {
    "strategies": ["MF-1", "MFRec-1"],
    "experiments": ["likelihood", "classification", "inference"],
}
BARE_PYTHON = """
import runpy, sys
ABSENT = "IPython", "ipy", "jupyter", "nb", "papermill", "snakemake", "pooch", "openpyxl"
class Blocker:
    def find_spec(self, name, path=None, target=None):
        if name.startswith(ABSENT):
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Blocker())
runpy.run_module("dbmlib.workflow", run_name="__main__")
"""
pytestmark = pytest.mark.xdist_group("batches")


def run_batch(study, *options, config=CONFIG):
    overrides = [f"{key}={json.dumps(value)}" for key, value in config.items()]
    command = [sys.executable, "-c", BARE_PYTHON, "run", *overrides, *options]
    process = subprocess.run(command, cwd=study, capture_output=True, text=True, timeout=600)
    return process.returncode, process.stdout + process.stderr


@pytest.fixture(scope="module")
def batch(tmp_path_factory):
    study = tmp_path_factory.mktemp("box")
    init_study(study)
    patterns = "*/likelihood.MFRec-1.*", "*/classification.MF-1.*", "*/inference.*"
    options = [f"--only={pattern}" for pattern in patterns]
    status, output = run_batch(study, "--archive", "batch.tar.gz", "--timeout", "590", *options)
    assert status == 0, output
    return study / "batch.tar.gz", re.findall(r"/(\S+?)(?:\.seed0)?\] took", output)


def test_jobs_start_in_the_order_of_the_patterns(batch):
    assert batch[1] == [
        *("data", "gaussian_layer", "pretraining.DBM", "training.MFRec-1", "likelihood.MFRec-1"),
        *("training.MF-1", "classification.MF-1", "inference.MFRec-1"),
    ]


def test_an_unpacked_archive_is_published_and_not_rerun(batch, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    results = Path(CONFIG["results"])
    with pytest.raises(ValueError, match="Unpack the archive"):
        validate_archive(results, batch[0])
    with tarfile.open(batch[0]) as tar:
        tar.extractall(results, filter="data")
    validate_archive(results, batch[0])
    assert not list(results.rglob("*.safetensors"))
    plan, notebooks = Plan(project.ROOT / "config", CONFIG), project.ROOT / "notebooks"
    published = Path(publishing.gather(plan)["results"])
    assert len(list(published.glob("records/*/*.json"))) == len(batch[1])
    assert list(published.glob("figures/*/*.png"))
    assert select_jobs(plan, notebooks, ["*/likelihood.MFRec-1.*"]) == []
    assert len(select_jobs(plan, notebooks, ["*/likelihood.MF-1.*"])) == 5


def test_a_timeout_interrupts_a_job_and_lists_the_remaining_jobs(tmp_path):
    init_study(tmp_path)
    cells = ["results = variations = dataset = seed = None", "import time; time.sleep(9999)"]
    notebook = {"cells": [{"cell_type": "code", "source": cell} for cell in cells]}
    (tmp_path / "notebooks" / "endless.ipynb").write_text(json.dumps(notebook))
    config = {"own_experiments": {"endless": {"notebook": "endless.ipynb", "about": "nothing"}}}
    checkpoint = tmp_path / "results/demo/checkpoints/small_tasks/endless/0/main.safetensors"
    checkpoint.parent.mkdir(parents=True)
    checkpoint.touch()
    status, output = run_batch(tmp_path, "--timeout", "1", "--only", "*/endless", config=config)
    assert status == 75 and "Not done: small_tasks/endless\n" in output, output
    assert checkpoint.exists()
