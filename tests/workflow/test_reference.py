"""The committed tables are what the committed records give."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import dbmlib
from dbmlib.workflow.config.plan import Plan
from dbmlib.workflow.config.records import Records
from dbmlib.workflow.figures import charts
from dbmlib.workflow.report import publishing
from dbmlib.workflow.report.page import Report
from dbmlib.workflow.run.freshness import fits

ROOT = Path(__file__).parents[2]
REFERENCE = ROOT / "results" / "reference"
DIRECTORIES = sorted(path.parent for path in REFERENCE.rglob("records"))


@pytest.mark.parametrize("directory", DIRECTORIES, ids=lambda directory: directory.name)
def test_the_tables_rebuild_from_the_records(directory, tmp_path):
    Report(Records.load(directory)).write(tmp_path, figures=[])

    def tables(where):
        paths = [*where.glob("*.csv"), *where.glob("tables/*/*.csv")]
        return {path.name: path.read_text("utf-8") for path in paths}

    assert tables(tmp_path) == tables(directory)
    page = (directory / "README.md").read_text("utf-8")
    rebuilt = (tmp_path / "README.md").read_text("utf-8")
    assert re.findall(r"^\|.*", rebuilt, re.MULTILINE) != []
    assert set(re.findall(r"^\|.*", rebuilt, re.MULTILINE)) <= set(page.splitlines())


@pytest.mark.parametrize(
    "chart", [charts.learning_curves, charts.mean_field_work, charts.fine_tuning]
)
def test_a_data_set_with_only_baselines_gets_no_empty_panel(chart):
    found = Records.load(REFERENCE).all
    kept = [r for r in found if r["dataset"] == "mnist" or r["stage"] in ("data", "baselines")]
    assert len(Records(kept).datasets) > 1
    figure = chart(Records(kept))
    pyplot.close(figure)
    assert all(ax.has_data() for ax in figure.axes)


def test_a_data_set_without_learning_curves_gets_no_panel_for_them():
    figure = charts.learning_curves(Records.load(REFERENCE))
    pyplot.close(figure)
    titles = [ax.get_title() for ax in figure.axes if ax.get_title()]
    assert titles == ["MNIST (cases trained on)", "OCR letters"]


def test_the_provenance_of_a_gpus_jobs_names_the_card_and_its_rounding(tmp_path):
    Report(Records.load(REFERENCE)).write(tmp_path, figures=[])
    rows = (tmp_path / "README.md").read_text("utf-8").split("## Provenance")[1].splitlines()
    assert {("cupy" in row, "H100" in row, "TF32" in row) for row in rows} == {
        (True, True, True),
        (False, False, False),
    }


def test_a_reduced_data_set_casts_no_doubt_on_a_full_size_one():
    found = Records.load(REFERENCE).all

    def notice(*datasets):
        return Report(Records([r for r in found if r["dataset"] in datasets])).scale_notice()

    assert notice("mnist", "ocr_letters") == ""
    assert "This run is reduced" in notice("norb")
    mixed = notice("mnist", "norb")
    assert "For these data sets" in mixed and "NORB" in mixed and "MNIST" not in mixed


@pytest.mark.parametrize("directory", DIRECTORIES, ids=lambda directory: directory.name)
def test_every_record_is_of_a_job_that_its_scale_plans_today(directory):
    """Or else the stated command would not repeat it, and publishing would drop it."""
    plan = Plan(ROOT / "config", {"scale": "record" if directory == REFERENCE else directory.name})
    fitting = {job.name for job in plan.jobs() if fits(plan, job, directory)}
    assert {
        f"{path.parent.name}/{path.stem}" for path in directory.glob("records/*/*.json")
    } == fitting


def test_the_record_stays_under_40_megabytes_and_450_files():
    sizes = [path.stat().st_size for path in REFERENCE.rglob("*.*")]
    assert sum(sizes) < 40e6 and len(sizes) <= 450


@pytest.mark.parametrize("path", sorted(REFERENCE.glob("tuning/*")), ids=lambda path: path.stem)
def test_every_row_of_a_trial_is_one_that_its_scale_plans_today(path):
    rows = pd.read_csv(REFERENCE / "tuning" / path.stem / "variations.csv", keep_default_na=False)
    planned = {
        (job.dataset, job.variation) for job in Plan(ROOT / "config", {"scale": path.stem}).jobs()
    }
    assert len(rows) and set(zip(rows.dataset, rows.variation, strict=True)) <= planned


def test_the_readme_repeats_the_committed_tables():
    readme = (ROOT / "README.md").read_text("utf-8")
    report = Report(Records.load(REFERENCE))
    rows = (line.split("|")[1:-1] for line in readme.splitlines() if re.match(r"\| \d\. ", line))
    verdicts = [cell.strip() for _, *cells in rows for cell in cells if cell.strip()]
    assert verdicts == report.frames["claims"].verdict.tolist()
    rbms = pd.read_csv(REFERENCE / "rbm" / "tables" / "mnist" / "rbm_learners.csv")
    assert f"{rbms.log_p.max():.2f}" in readme


def test_the_readme_and_the_manual_repeat_the_best_recipes_figures():
    best = REFERENCE / "best"
    rows = pd.read_csv(best / "variations.csv").fillna({"variation": "main"})
    log_p = rows.set_index(["dataset", "variation"]).log_p
    errors = rows[rows.dataset == "mnist"].set_index("variation").error_percent

    def both_sides(dataset):
        sides = pd.read_csv(best / "tables" / dataset / "reverse_ais.csv", index_col="steps")
        forward = pd.read_csv(best / "table1.csv", index_col="dataset").loc[dataset]
        return forward.log_p, forward.log_p - forward.bound + sides.reverse_bound[100_000]

    shipped = errors[["main", "second_tuning", "third_tuning"]].mean()
    headline = *both_sides("mnist"), log_p["mnist", "rbm"], shipped
    others = *both_sides("ocr_letters"), errors.filter(like="wide").mean()
    for page, figures in ("README.md", headline), ("docs/replication.md", headline + others):
        text = (ROOT / page).read_text("utf-8")
        for figure in figures:
            assert f"{figure:.2f}" in text, page


def test_the_manual_repeats_the_norb_trials_errors():
    rows = pd.read_csv(REFERENCE / "tuning" / "toys" / "variations.csv")
    text = (ROOT / "docs" / "choices.md").read_text("utf-8")
    for row in rows.itertuples():
        assert f"{row.error_percent:.2f}" in text
        assert pd.isna(row.error_gap) or f"{row.error_gap:+.2f} ± {row.error_gap_noise:.2f}" in text


def test_the_readme_repeats_the_main_claims_figures_on_mnist():
    readme = (ROOT / "README.md").read_text("utf-8")
    bounds = pd.read_csv(REFERENCE / "table1.csv", index_col=["dataset", "strategy"]).bound
    errors = pd.read_csv(REFERENCE / "table2.csv", index_col=["dataset", "method"]).error_percent
    for cell in ("mnist", "MF-1"), ("mnist", "MFRec-1"):
        assert f"{bounds[cell]:.2f}" in readme and f"{errors[cell]:.2f}%" in readme


@pytest.mark.parametrize(("scale", "name"), publishing.MODELS.items())
def test_a_shipped_model_is_the_one_that_the_record_scored(scale, name):
    model = dbmlib.load(REFERENCE / f"{name}.safetensors")
    seeds = Records.load(ROOT / publishing.folder(scale)).find("likelihood", "mnist", "MFRec-1")
    (record,) = [r for r in seeds if not r["seed"]]
    assert model.settings.get("centered", False) == (scale == "best")
    found, sample = record["found"], dbmlib.load_dataset("mnist_sample").test.bits
    bounds = dbmlib.lower_bound(model, sample, found["log_z"], recognition=model.recognition)
    # These are a tenth of the test digits, binarized afresh; a digit's bound has an sd near 25.
    assert model.units == (784, 500, 1000)
    assert model.settings["epochs"] == (600 if scale == "best" else 200)
    assert bounds.mean() == pytest.approx(np.mean(found["test_bounds"]), abs=2.5)


def test_the_report_opens_with_a_tally_of_every_verdict_that_was_given():
    report = Report(Records.load(REFERENCE))
    tally = re.findall(r"\*\*(\d+)\*\* “(.*?)”", report.verdicts())
    counts = report.frames["claims"].verdict.value_counts()
    assert {verdict: int(count) for count, verdict in tally} == counts.to_dict()
    page = (REFERENCE / "README.md").read_text("utf-8")
    assert page.split("\n## ")[1].startswith("Does the paper replicate?\n\n" + report.verdicts())


def test_one_bad_curve_does_not_set_the_axes_but_its_end_is_shown():
    found = Records.load(REFERENCE / "fading")
    figure = charts.learning_curves(found)
    pyplot.close(figure)
    history = found.find("training", "mnist", "MF-0")[0]["found"]["history"]
    worst = [row["bound"] for row in history if "bound" in row]
    assert min(worst) < figure.axes[0].get_ylim()[0] < worst[-1]
