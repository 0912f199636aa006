import ast
import inspect
import json
import re
from pathlib import Path

import pytest
import yaml

import dbmlib
from dbmlib.learning import defaults
from dbmlib.learning.pretraining import StackSettings
from dbmlib.learning.training import TrainingSettings
from dbmlib.support.project import REFERENCE
from dbmlib.tables.columns import build_bit_columns
from dbmlib.workflow.config.costs import Costs
from dbmlib.workflow.config.layout import Job
from dbmlib.workflow.config.plan import Plan
from dbmlib.workflow.config.stages import REPORT, STAGES
from dbmlib.workflow.run import estimate
from dbmlib.workflow.run.freshness import fits
from dbmlib.workflow.run.source import read_code_cells

ROOT = Path(__file__).parents[2]
NOTEBOOKS = sorted(ROOT.glob("notebooks/[0-9]*.ipynb"))[1:]  # the primer is no job


def build_plan(**overrides):
    return Plan(ROOT / "config", overrides)


def find_names(code, context):
    nodes = ast.walk(ast.parse(code))
    return {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, context)}


@pytest.mark.parametrize("scale", ["demo", "small", "paper"])
def test_every_scale_has_all_six_strategies_and_a_separate_directory(scale):
    study = build_plan(scale=scale).study
    assert len(study.strategies) == 6 and study.results == f"results/{scale}"


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"seed": [1]}, "unknown config key 'seed'. Did you mean 'seeds'"),
        ({"scale": "huge"}, "choose from .*demo, .*paper, "),
        ({"strategies": ["MFrec-1"]}, "choose from MF-0, MF-1, MFRec-1"),
        ({"datasets": ["cifar"]}, "choose from mnist_sample, mnist, ocr_letters, norb"),
        ({"experiments": ["speed"]}, "choose from likelihood"),
        ({"seeds": []}, "'seeds' is"),
        ({"training": {"epoch": 3}}, "unknown training setting 'epoch'.*Valid: epochs, batch_size"),
        ({"training": {"epochs": -1}}, "'epochs' is -1.*greater than 0"),
        ({"training": {"sparsity_damping": 1}}, r"sparsity_damping must lie in \[0, 1\)"),
        ({"training": {"rate": "fast"}}, "'rate' is 'fast'"),
        ({"training": {"rate": ".nan"}}, "'rate' is nan"),
        ({"training": 3}, "must hold settings"),
        ({"norb": {"trainig": {}}}, "unknown section of norb 'trainig'"),
        ({"own_data": {"file": "nowhere.csv"}}, "nowhere.csv, is not a file"),
        ({"own_data": {"file": "a.csv", "lable": 1}}, "Did you mean 'label'"),
        ({"own_data": {"label": 1}}, "'file' is missing"),
        ({"datasets": ["own"]}, "needs own_data"),
        ({"strategies": [], "experiments": ["likelihood"]}, "nothing to run"),
        ({"rbm_learners": {"learners": ["CD"]}}, "with its sweeps"),
        ({"own_experiments": {"a": {"notebook": "a.ipynb", "about": "all"}}}, "'data', 'model'"),
        ({"own_experiments": {"timing": {}}}, "another name than 'timing'"),
        ({"results": "a{b}"}, "braces"),
        ({"variations": {"a b": {}}}, "only letters, digits and _"),
        ({"variations": {"a": {"timing": {}}}}, "unknown key of variation 'a', 'timing'"),
        ({"variations": {"a": {"training": {"rat": 1}}}}, "Did you mean 'rate'"),
        ({"datasets": ["norb"], "data": {"real_valued": False}}, "not bits"),
        ({"classification": {"shifted_copies": 1}}, "NORB's images, and not of mnist_sample"),
        ({"classification": {"tune_gaussian_layer": True}}, "needs real_valued data"),
    ],
)
def test_an_invalid_config_error_lists_the_valid_values(overrides, message):
    with pytest.raises(ValueError, match=message):
        build_plan(**overrides)


def test_text_from_a_command_line_gets_its_type():
    text = {"train_on_validation": "false", "train_cases": "null", "test_cases": "50"}
    plan = build_plan(
        data=text, training={"rate": "1e-3"}, pretraining={"hidden": "[8, 4]"}, seeds="3"
    )
    settings = plan.settings["mnist"]
    assert list(settings["data"].values())[1:4] == [None, 50, False]
    assert settings["training"]["rate"] == 0.001 and settings["pretraining"]["hidden"] == [8, 4]
    assert plan.study.seeds == [3]


def test_a_later_layer_wins_and_within_it_the_data_set():
    plan = build_plan(
        scale="paper", pretraining={"hidden": [9]}, norb={"pretraining": {"hidden": [7]}}
    )
    hidden = {name: settings["pretraining"]["hidden"] for name, settings in plan.settings.items()}
    assert (hidden["mnist"], hidden["ocr_letters"], hidden["norb"]) == ([9], [9], [7])
    assert build_plan(scale="paper").settings["ocr_letters"]["pretraining"]["hidden"] == [
        2000,
        2000,
    ]


def test_a_setting_that_would_not_suit_norb_is_fine_without_it():
    assert build_plan(data={"real_valued": False}).study.datasets == ["mnist_sample"]


def test_six_strategies_share_one_pretraining():
    jobs = build_plan(experiments=[]).jobs()
    assert [job.stage for job in jobs] == ["data", "pretraining", *["training"] * 6]


def test_own_data_without_labels_skips_what_needs_them():
    stages = [
        {job.stage for job in build_plan(own_data={"file": __file__} | more).jobs()}
        for more in ({"label": "yes"}, {})
    ]
    assert stages[0] - stages[1] == {"classification", "baselines"}
    assert build_plan(own_data={"file": __file__, "label": "yes"}).study.own_data["label"] == "yes"


def test_cluster_requests_exceed_the_paper_scales_measured_usage():
    norb, demo = (
        Costs(name, build_plan(scale=scale).settings[name])
        for name, scale in (("norb", "paper"), ("mnist_sample", "demo"))
    )
    for stage, measured_gib in (("classification", 4.0), ("baselines", 7.2)):
        assert demo.megabytes(stage) < 1024 * measured_gib < norb.megabytes(stage) < 32_000
    assert 30 <= demo.minutes("training") < 60 < norb.minutes("training") <= 24 * 60


@pytest.mark.parametrize(("through", "width"), [(False, 4000), (True, 8976)])
def test_a_cluster_job_requests_memory_for_norbs_shifted_copies(through, width):
    plain, more = (
        Costs("norb", build_plan(scale="paper", norb={"classification": settings}).settings["norb"])
        for settings in ({}, {"shifted_copies": 40, "tune_gaussian_layer": through})
    )
    pixels, copies = 48_600 * 18_432, 2 * 40 * 24_300 * width  # apart, and then joined
    extra = more.megabytes("classification") - plain.megabytes("classification")
    assert extra > 4 * (pixels + copies) / 2**20


def test_a_variation_shares_what_it_does_not_change():
    wide = {"pretraining": {"hidden": [9, 9]}}
    variations = {
        "slow": {"training": {"rate": 1e-4}},
        "wide": wide | {"experiments": ["likelihood"]},
        "wide_and_long": wide | {"classification": {"epochs": 99}},
        "again": {"seeds": [1], "experiments": ["likelihood"]},
        "elsewhere": {"datasets": ["norb"], "training": {"rate": 1e-3}},
    }
    scores = ["likelihood", "classification"]
    plan = build_plan(strategies=["MF-1"], experiments=scores, variations=variations)
    jobs = {job.name.removeprefix("mnist_sample/"): job for job in plan.jobs()}
    assert list(jobs)[5:] == [
        *(f"{stage}.MF-1.seed0@slow" for stage in ("training", *scores)),
        "pretraining.DBM.seed0@wide",
        "training.MF-1.seed0@wide",
        "likelihood.MF-1.seed0@wide",
        "classification.MF-1.seed0@wide_and_long",
        "pretraining.DBM.seed1",
        "training.MF-1.seed1",
        "likelihood.MF-1.seed1",
    ]
    parameters = plan.parameters(jobs["classification.MF-1.seed0@wide_and_long"])
    assert parameters["epochs"] == 99
    assert list(parameters["variations"].values()) == ["wide", "wide", "wide_and_long"]


def test_on_digits_the_librarys_defaults_are_the_paper_scale():
    digits = defaults.measure_data(
        build_bit_columns(784), dbmlib.load_dataset("mnist_sample").train.x
    )
    chosen = {
        "pretraining": defaults.choose_for_stack(StackSettings(), digits),
        "training": defaults.choose_for_joint(TrainingSettings(), digits, [500, 1000]),
    }
    for stage, settings in chosen.items():
        paper = build_plan(scale="paper").settings["mnist"][stage]
        shared = paper.keys() & settings.get_values().keys() - {
            "transform_columns"
        }  # no effect on bits
        assert {k: getattr(settings, k) for k in shared} == {k: paper[k] for k in shared}


@pytest.mark.parametrize("stage", ["gaussian_layer", "pretraining", "training", "classification"])
def test_the_paper_scale_leaves_no_setting_to_be_chosen_from_the_data(stage):
    settings = build_plan(scale="paper").settings["norb"][stage]
    automatic = STAGES[stage].settings.record.get_automatic_names()
    assert [name for name in automatic if settings.get(name, "") is None] == []


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_takes_every_parameter_that_the_config_gives_it(path):
    name, (defaults, *rest) = path.stem.partition("_")[2], read_code_cells(path)
    stage, code, declared = (
        STAGES.get(name, REPORT),
        "\n".join(rest),
        find_names(defaults, ast.Store),
    )
    job_keys = set(stage.parameters.model_fields)
    assert stage.notebook == path.name and job_keys <= declared <= job_keys | set(
        stage.settings.model_fields
    )
    passed_on = set()
    if "stage.keywords(" in code:
        function = getattr(dbmlib, stage.settings.__name__, dbmlib.load_dataset)
        passed_on = set(inspect.signature(function).parameters)
    named = set(build_plan(scale="paper").branches[""].named["mnist"].get(name, ()))
    assert named <= passed_on | (declared & find_names(code, ast.Load))


def test_a_config_that_omits_settings_keeps_its_recipe_and_its_records(tmp_path):
    paper = yaml.safe_load((ROOT / "config" / "paper.yaml").read_text())
    del paper["pretraining"]["centered"], paper["pretraining"]["upper_initial_sd"]
    del paper["training"]["temperatures"], paper["training"]["early_epochs"]
    (tmp_path / "paper.yaml").write_text(yaml.safe_dump(paper))
    shorter, full = Plan(tmp_path, {"scale": "paper"}), build_plan(scale="paper")
    assert shorter.settings == full.settings
    job = full.job("training", "mnist", "MF-1", 0)
    assert shorter.parameters(job)["temperatures"] == 1
    assert fits(shorter, job, REFERENCE) and fits(full, job, REFERENCE)
    for change in {"temperatures": 2}, {"early_epochs": 4}:
        assert not fits(build_plan(scale="paper", training=change), job, REFERENCE)


@pytest.mark.parametrize("scale", ["record", "rbm", "settle"])
def test_job_names_round_trip_and_inputs_precede_their_jobs(scale):
    plan = build_plan(scale=scale)
    jobs = plan.jobs()
    for index, job in enumerate(jobs):
        assert Job.named(job.results, job.name) == job
        assert set(plan.inputs(job)) <= set(jobs[:index])


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_a_committed_notebook_shows_its_outputs_and_no_machine_path(path):
    cells = json.loads(path.read_text(encoding="utf-8"))["cells"]
    outputs = [output for cell in cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    text = json.dumps([output.get("text", output.get("traceback")) for output in outputs])
    assert not re.search(r"/(tmp|home|root|work|Users)/", text)


@pytest.mark.parametrize("stage", ["pretraining", "training", "classification"])
def test_the_estimate_grows_with_the_epochs(stage):
    few, many = (
        Costs("mnist_sample", build_plan(**{stage: {"epochs": n}}).settings["mnist_sample"])
        for n in (10, 1000)
    )
    assert many.seconds(stage, "MF-5") > 5 * few.seconds(stage, "MF-5") > 0


def test_the_estimate_builds_no_model_that_cannot_fit():
    settings = build_plan(pretraining={"hidden": [10**7, 10**7]}).settings["mnist_sample"]
    with pytest.raises(ValueError, match="GiB of memory"):
        estimate.measure_costs("mnist_sample", settings)


@pytest.mark.parametrize("baselines", [["baselines"], []])
def test_a_variation_can_give_the_dbn_more_seeds_if_it_is_run(baselines):
    more = {"more": {"strategies": ["DBN", "MF-1"], "seeds": [1]}}
    study = {"experiments": ["likelihood", "classification", *baselines], "variations": more}
    jobs = Plan(ROOT / "config", study).jobs()
    stages = {job.stage for job in jobs if (job.variant, job.seed) == ("DBN", 1)}
    assert stages == ({"pretraining", "classification"} if baselines else set())
