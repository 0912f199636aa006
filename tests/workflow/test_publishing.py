"""Which records reach results/reference/, from simulated runs."""

import os
from pathlib import Path

import pytest

from dbmlib.support import storage
from dbmlib.workflow.config import records
from dbmlib.workflow.config.plan import Plan
from dbmlib.workflow.report import publishing

CONFIG = Path(__file__).parents[2] / "config"
ONE_MODEL = {"datasets": ["mnist"], "strategies": ["MFRec-1"], "experiments": ["likelihood"]}
WIDER = {"pretraining": {"hidden": [7, 7]}}


@pytest.fixture(autouse=True)
def in_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(stages, **overrides):
    """Pretend that the first ``stages`` jobs ended, then publish. Gives the published stages."""
    plan = Plan(CONFIG, ONE_MODEL | {"variations": {}} | overrides)
    for job in plan.jobs()[:stages]:
        settings = plan.branches[""].named["mnist"][job.stage]
        inputs = {one.name: records.read(one.record)["product"] for one in plan.inputs(job)}
        storage.write(job.product, job.stage, {}, {"settings": settings})
        fields = {"built_on": inputs, "product": storage.read_stored_checksum(job.product)}
        fields["stage"] = job.stage
        records.write(job.record, {"settings": settings, "figures": [], **fields})
    for age, job in enumerate(plan.jobs()[:stages]):  # times that say the opposite of the truth
        os.utime(job.record, (1000 - age, 1000 - age))
    published = Path(publishing.gather(plan)["results"])
    return {path.name.split(".")[0] for path in published.glob("records/*/*.json")}


def test_another_machines_records_stay_while_they_fit():
    all_stages = run(4)
    assert all_stages == {"data", "pretraining", "training", "likelihood"}
    assert run(2, results="elsewhere") == all_stages


@pytest.mark.parametrize("centered", [False, True])
def test_a_record_from_before_a_setting_fits_only_its_default(centered):
    run(4)
    (path,) = Path("results/reference").rglob("training.*.json")
    older = records.read(path)
    del older["settings"]["centered"]
    records.write(path, older)
    assert ("training" in run(2, results="elsewhere", training={"centered": centered})) != centered


@pytest.mark.parametrize("results", ["results/demo", "elsewhere"])
def test_a_changed_job_takes_those_built_on_it_out_of_the_record(results):
    run(4)
    assert run(2, results=results, **WIDER) == {"data", "pretraining"}


@pytest.mark.parametrize(("scale", "name"), publishing.MODELS.items())
def test_the_trained_model_goes_to_the_top_of_the_record(scale, name):
    run(3, scale=scale)
    assert storage.read(Path("results/reference", f"{name}.safetensors"), "training")


def test_a_changed_record_without_its_model_is_published_with_a_warning(recwarn):
    def publish_without_model(**overrides):
        plan = Plan(CONFIG, ONE_MODEL | {"variations": {}, "scale": "record"} | overrides)
        plan.job("training", "mnist", "MFRec-1", 0).product.unlink()
        publishing.gather(plan)

    shipped = Path("results/reference/mnist_mfrec1.safetensors")
    run(3, scale="record")
    original = shipped.read_bytes()
    publish_without_model()
    assert not recwarn
    run(3, scale="record", training={"epochs": 7})
    shipped.write_bytes(original)
    with pytest.warns(UserWarning, match="mnist_mfrec1.safetensors is not the model"):
        publish_without_model(training={"epochs": 7})
