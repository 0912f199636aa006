"""The real workflow, tiny, in a copy of the project's files."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest
import yaml
from PIL import Image

import dbmlib
from dbmlib.model.strategies import STRATEGIES
from dbmlib.support import storage
from dbmlib.workflow.notebook.prepared import Prepared
from dbmlib.workflow.run import housekeeping
from dbmlib.workflow.run.source import get_assigned_names

ROOT = Path(__file__).parents[2]
SNAKEMAKE = [sys.executable, "-m", "snakemake", "--cores", "2", "--configfile", "tiny.yaml"]
RESULTS = Path("results/tiny")
TRAINING = "mnist_sample/training.MFRec-1.seed0"

pytestmark = pytest.mark.xdist_group("workflow")


def run(command, directory):
    process = subprocess.run(command, cwd=directory, capture_output=True, text=True)
    return process.returncode, process.stdout + process.stderr


def count_due_jobs(directory, *config, options=()):
    """How many jobs of each rule."""
    options = [*options, *["--config", *config] * bool(config)]
    status, output = run([*SNAKEMAKE, "--dry-run", *options], directory)
    assert status == 0, output
    counts = re.findall(r"^(\w+) +(\d+)$", output, re.MULTILINE)
    assert counts or "Nothing to be done" in output
    return {rule: int(count) for rule, count in counts if rule not in ("all", "total")}


def edit_notebook(path, kind, addition):
    notebook = nbformat.read(path, as_version=4)
    [cell for cell in notebook.cells if cell.cell_type == kind][-1].source += addition
    nbformat.write(notebook, path)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    directory = tmp_path_factory.mktemp("a study")  # the space is on purpose
    for name in ("config", "notebooks", "profiles", "rules"):
        shutil.copytree(ROOT / name, directory / name)
    for path in (ROOT / "Snakefile", ROOT / "tests" / "tiny.yaml"):
        shutil.copy(path, directory)
    status, output = run(SNAKEMAKE, directory)
    assert status == 0, output
    return directory, output


@pytest.fixture
def study(finished, tmp_path):
    """The finished run, moved elsewhere and free to be changed."""
    return Path(shutil.copytree(finished[0], tmp_path / "study"))


def test_it_estimates_first_and_ends_with_the_tables(finished):
    output = finished[1]
    tables = [(finished[0] / RESULTS / f"table{n}.md").read_text("utf-8") for n in (1, 2)]
    assert re.search(r"\d+ jobs, 2 at a time", output) and str(RESULTS / "README.md") in output
    assert all(table in output for table in tables)


@pytest.mark.parametrize("prefix", ["", "# "], ids=["call", "comment"])
def test_an_undeclared_parameter_is_accepted_only_if_the_notebook_passes_it_on(tmp_path, prefix):
    cells = [
        "results = ''",
        f"{prefix}get_keywords = lambda stage: stage.keywords(print)\nassert sweeps == 2",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    notebook.cells[0].metadata.tags = ["parameters"]
    notebook.metadata.language_info = {"name": "python"}
    nbformat.write(notebook, tmp_path / "03_training.ipynb")
    call = {"notebook": "03_training.ipynb", "parameters": {"results": ".", "sweeps": 2}}
    job = [*DIRECT[:-1], "notebook", ".", json.dumps(call), "executed.ipynb", "1"]
    status, output = run(job, tmp_path)
    assert (status, "sweeps" in output) == ((1, True) if prefix else (0, False)), output


def test_with_nothing_left_to_run_it_still_prints_the_tables(study):
    before = (study / RESULTS / "table1.csv").stat().st_mtime_ns
    status, output = run([*SNAKEMAKE, "--", "tables"], study)
    assert status == 0 and (study / RESULTS / "table1.md").read_text("utf-8") in output
    assert (study / RESULTS / "table1.csv").stat().st_mtime_ns == before


def test_the_tables_have_one_row_a_cell(finished):
    table1, table2 = (pd.read_csv(finished[0] / RESULTS / f"table{n}.csv") for n in (1, 2))
    assert list(table1.strategy) == list(STRATEGIES)
    assert ((table1.low < table1.bound) & (table1.bound < table1.high)).all()
    assert (table1.bound > table1.independent_units).all()
    assert list(table2.method) == [*STRATEGIES, "DBN", "SVM", "K-NN"]
    assert (table2.error_percent < 70).all()
    assert (table1.paper[2], table2.paper[8]) == (-86.47, 3.09)
    assert table1.reference.equals(pd.read_csv(ROOT / "results/reference/table1.csv").bound[:6])


def test_the_report_is_complete_and_states_its_reduced_scale(finished):
    results = finished[0] / RESULTS
    page = (results / "README.md").read_text(encoding="utf-8")
    assert re.search(r"> .*MNIST sample.*\b500\b.*60,000", page[:600])
    figures = re.findall(r"\]\((figures/.*?)\.png\)", page)
    assert len(figures) == 14
    assert all((results / f"{stem}.{kind}").exists() for stem in figures for kind in ("png", "pdf"))
    for table in ("table1", "table2", "claims", "tightness", "timing", "diagnosis"):
        assert all((results / f"{table}.{kind}").stat().st_size for kind in ("csv", "md", "tex"))
    assert list(pd.read_csv(results / "claims.csv").verdict == "not run") == [False] * 8 + [True]


def test_each_job_leaves_its_record_and_notebook_and_no_checkpoint(finished):
    results = finished[0] / RESULTS
    records = list(results.glob("records/*/*.json"))
    assert len(records) == 28
    for path in records:
        record = json.loads(path.read_text())
        assert {"settings", "seed", "commit", "hardware", "backend"} <= record.keys()
        assert record["versions"]["numpy"] == np.__version__
        assert len(record["data_checksum"]) == 64 and record["seconds"] >= 0
        assert (results / "notebooks" / "mnist_sample" / f"{path.stem}.ipynb").exists()
    assert not list(results.glob("checkpoints/**/*.safetensors"))
    assert dbmlib.load(results / "models" / f"{TRAINING}.safetensors").recognition is not None


@pytest.mark.parametrize(
    ("config", "jobs"),
    [
        ([], {}),
        (["likelihood={steps: 301}"], {"likelihood": 6, "report": 1}),
        (["mnist_sample={baselines: {costs: [3]}}"], {"baselines": 1, "report": 1}),
        (["ocr_letters={training: {epochs: 1}}", "threads=2"], {}),
        (
            ["training={decay: 1e-3}"],
            {"training": 6, "likelihood": 6, "classification": 6}
            | dict.fromkeys(["inference", "tightness", "timing", "report"], 1),
        ),
        (
            ["seeds=[0,1]"],
            {"pretraining": 2, "training": 6, "likelihood": 6, "classification": 7, "report": 1},
        ),
    ],
)
def test_a_change_reruns_exactly_what_depends_on_it(study, config, jobs):
    assert count_due_jobs(study, *config) == jobs


@pytest.fixture
def clone(study):
    """As after git clone: Snakemake's metadata is missing, and inputs are newer than outputs."""
    shutil.rmtree(study / ".snakemake")
    for age, directory in enumerate(["records", "models", "data"]):
        for path in (study / RESULTS / directory).rglob("*.*"):
            os.utime(path, (time.time() - 9 + age,) * 2)
    return study


ONE_MODEL = dict.fromkeys(["training", "likelihood", "classification", "inference", "report"], 1)


def test_a_clone_is_judged_by_its_records_and_not_by_file_times(clone):
    assert count_due_jobs(clone) == {}
    assert count_due_jobs(clone, "likelihood={steps: 301}") == {"likelihood": 6, "report": 1}
    assert count_due_jobs(clone, "strategies=[MF-1,MF-5]") == {
        "timing": 1,
        "inference": 1,
        "report": 1,
    }
    edit_notebook(clone / "notebooks" / "09_tightness.ipynb", "code", "\nprint(gaps)")
    assert count_due_jobs(clone) == {"tightness": 1, "report": 1}


def test_a_model_that_is_deleted_or_replaced_is_made_again(clone):
    model = clone / RESULTS / "models" / f"{TRAINING}.safetensors"
    model.unlink()
    assert count_due_jobs(clone) == ONE_MODEL
    shutil.copy(model.with_name("training.MF-1.seed0.safetensors"), model)
    assert count_due_jobs(clone) == ONE_MODEL


def test_a_forced_rule_reruns_its_dependents(clone):
    after = {"training": 6, "likelihood": 6, "classification": 6}
    after |= dict.fromkeys(["inference", "tightness", "timing", "report"], 1)
    assert count_due_jobs(clone, options=["--forcerun", "training"]) == after
    assert count_due_jobs(clone, options=["--forcerun", "fetch"])["baselines"] == 2


def test_deleting_intermediate_data_reruns_nothing(clone):
    shutil.rmtree(clone / RESULTS / "data")
    assert count_due_jobs(clone) == {}


def test_what_was_built_on_a_model_that_has_since_changed_is_stale(clone):
    config = ["--config", "training={decay: 0.01}", "strategies=[MFRec-1]"]
    status, output = run([*SNAKEMAKE, *config, "--until", "training"], clone)
    assert status == 0, output
    due = count_due_jobs(clone, *config[1:])
    assert (
        "training" not in due and due["likelihood"] == due["classification"] == 1
    )  # not the DBN's


def test_editing_prose_reruns_nothing_and_editing_code_does(study):
    edit_notebook(study / "notebooks" / "04_training.ipynb", "markdown", "\n\nA new thought.")
    edit_notebook(study / "notebooks" / "04_training.ipynb", "code", "\n# and a comment")
    edit_notebook(study / "notebooks" / "05_likelihood.ipynb", "code", "\nprint(z)")
    assert count_due_jobs(study) == {"likelihood": 6, "report": 1}


def test_a_variation_gets_a_table_and_the_record_takes_what_is_finished(study):
    variation = "{strategies: [MF-1], experiments: [likelihood], training: {rate: 0.00001}}"
    config = ["--config", f"variations={{slow: {variation}}}"]
    published = study / "results" / "reference" / "demo"
    status, output = run([*SNAKEMAKE, *config, "--", "publish"], study)
    assert status == 0, output
    assert "2 of 30" in (published / "README.md").read_text("utf-8")
    expected, actual = (
        pd.read_csv(directory / "table2.csv") for directory in (published, study / RESULTS)
    )
    assert expected.equals(actual.drop(columns="reference"))

    before = (study / RESULTS / "table1.csv").read_bytes()
    status, output = run([*SNAKEMAKE, *config], study)
    assert status == 0, output
    assert (study / RESULTS / "table1.csv").read_bytes() == before
    table = pd.read_csv(study / RESULTS / "variations.csv", keep_default_na=False)
    assert list(table.changes) == ["", "training rate 0.00001"]
    assert table.bound[0] == pd.read_csv(study / RESULTS / "table1.csv").bound[1] != table.bound[1]
    with Image.open(published / "figures" / "bounds.png") as picture:
        assert picture.mode == "P"


def test_a_failed_job_shows_its_error_and_stops_no_other(study):
    config = ["training={rate: 1e9}", "baselines={costs: [3]}", "strategies=[MFRec-1]"]
    status, output = run([*SNAKEMAKE, "--cores", "1", "--config", *config], study)
    assert status != 0 and "training diverged" in output
    assert "training diverged" in (study / RESULTS / "notebooks" / f"{TRAINING}.ipynb").read_text()
    svm = json.loads((study / RESULTS / "records/mnist_sample/baselines.SVM.json").read_text())
    assert svm["found"]["chosen"]["cost"] == 3


def test_after_kill_9_the_same_command_ends_with_the_same_bits(study):
    results, epochs = study / RESULTS, 1200
    target = f"{RESULTS}/records/{TRAINING}.json"
    command = [
        *SNAKEMAKE,
        "--config",
        f"training={{epochs: {epochs}, curve_points: 0}}",
        "strategies=[MFRec-1]",
        "--until",
        "training",
    ]

    def count_saved_steps():
        paths = results.glob(f"checkpoints/{TRAINING}/*/main.safetensors")
        return sum(storage.read(path, "checkpoint")[1]["steps"] for path in paths)

    first = subprocess.Popen(command, cwd=study, start_new_session=True, stderr=subprocess.DEVNULL)
    while not count_saved_steps():
        assert first.poll() is None
        time.sleep(0.05)
    os.killpg(first.pid, signal.SIGKILL)
    first.wait()
    assert json.loads((study / target).read_text())["settings"]["epochs"] != epochs

    status, output = run(command, study)
    assert status == 0, output
    record = json.loads((study / target).read_text())
    assert record["resumed"]
    settings = {k: v for k, v in record["settings"].items() if not k.startswith("curve_")}
    start = dbmlib.load(results / "models/mnist_sample/pretraining.DBM.seed0.safetensors")
    x = Prepared.load(results / "data/mnist_sample/gaussian_layer.safetensors").fitting.x
    unbroken = dbmlib.train(start, x, **settings).model
    resumed = dbmlib.load(results / "models" / f"{TRAINING}.safetensors")
    for actual, expected in zip(resumed.weights, unbroken.weights, strict=True):
        np.testing.assert_array_equal(actual, expected)


def test_a_second_run_in_the_same_directory_is_refused(study):
    lock = housekeeping.claim(str(study / RESULTS))
    status, output = run([*SNAKEMAKE, "--config", "training={epochs: 2}"], study)
    lock.release()
    assert status != 0 and f"is using {RESULTS}" in output
    assert (study / RESULTS / "models" / f"{TRAINING}.safetensors").exists()


def test_a_misspelled_config_key_stops_snakemake(study):
    status, output = run([*SNAKEMAKE, "--config", "training={epoch: 2}"], study)
    assert status != 0 and "Did you mean 'epochs'?" in output


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        (["-p", "strategy", "MF-5", "-p", "epochs", "2"], "2 epochs of MF-5"),
        (["-p", "stratgy", "MF-5"], "unknown parameter 'stratgy'. Did you mean 'strategy'?"),
        (["-p", "strategy", "MF5"], "choose from MF-0, MF-1, MFRec-1, MF-5, MFRec-5, MF-Full"),
    ],
)
def test_a_notebook_runs_alone_and_checks_its_parameters(tmp_path, parameters, message):
    source = ROOT / "notebooks" / "04_training.ipynb"
    command = [sys.executable, "-m", "papermill", source, "out.ipynb", *parameters]
    status, _ = run(command, tmp_path)
    assert (status == 0) == ("epochs" in parameters)
    assert message in (tmp_path / "out.ipynb").read_text(encoding="utf-8")
    assert [path.name for path in tmp_path.iterdir()] == ["out.ipynb"]


DIRECT = [sys.executable, "-m", "dbmlib.workflow", "run"]


def format_tiny_overrides():
    settings = yaml.safe_load((ROOT / "tests" / "tiny.yaml").read_text())
    return [f"{key}={json.dumps(value)}" for key, value in settings.items()]


def test_one_process_makes_what_snakemake_makes_and_they_share_their_work(study, finished):
    names = [TRAINING, "mnist_sample/likelihood.MFRec-1.seed0"]
    for name in names:
        (study / RESULTS / "records" / f"{name}.json").unlink()
    status, output = run([*DIRECT, *format_tiny_overrides(), "--only", "*/likelihood.*"], study)
    assert status == 0 and "2 of 2 due jobs are done" in output, output
    for name in names:
        actual, expected = (
            json.loads((directory / RESULTS / "records" / f"{name}.json").read_text())
            for directory in (study, finished[0])
        )
        assert actual.keys() - expected.keys() == {"jobs_at_once"}
        for key in ("given", "settings", "code", "built_on", "product"):
            assert actual.get(key) == expected.get(key)
    assert actual["found"] == expected["found"]
    assert count_due_jobs(study) == {"report": 1}


def test_a_model_can_be_fine_tuned_again_under_another_seed(study):
    seeds = {f"seed_{n}": {"classification": {"tuning_seed": n}} for n in (0, 1)}
    only = "--only", "*/classification.MF-1.*"
    status, output = run([*DIRECT, *format_tiny_overrides(), f"variations={seeds}", *only], study)
    assert status == 0 and "2 of 2 due jobs are done" in output, output
    default, same, other = (
        json.loads(path.read_text())["found"]["history"][-1]["loss"]
        for path in sorted((study / RESULTS).glob("records/*/classification.MF-1.*"))
    )
    assert default == same != other


def test_in_one_process_a_failed_job_stops_only_what_depends_on_it(study):
    edit_notebook(study / "notebooks" / "04_training.ipynb", "code", "\nassert strategy != 'MF-0'")
    only = ["--only", "*/likelihood.MF-[01].*"]
    status, output = run([*DIRECT, *format_tiny_overrides(), *only], study)
    assert status == 1 and "2 of 4 due jobs are done" in output and "AssertionError" in output
    assert re.search(r"Not done: \S+training.MF-0.seed0, \S+likelihood.MF-0.seed0\n", output)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["record"], "must be a key and a value"),
        (["--only", "trainng*"], "no job's name matches"),
        (["--jobs", "2"], "more on a GPU"),
    ],
)
def test_one_process_names_what_is_wrong_with_its_command(study, arguments, cause, monkeypatch):
    monkeypatch.setenv("DBMLIB_BACKEND", "numpy")
    status, output = run([*DIRECT, *arguments], study)
    assert status == 1 and cause in output and "Traceback" not in output


def test_a_first_cell_may_hold_a_magic():
    assert get_assigned_names("%matplotlib inline\nseed = 0\n!ls\nepochs = 3") == ["seed", "epochs"]
