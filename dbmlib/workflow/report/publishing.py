"""The committed record: writing it from a run's finished jobs, and reading its tables."""

import warnings
from pathlib import Path

import pandas as pd

from ...support import storage
from ...support.atomic import PathLike, copy_file
from ...support.project import REFERENCE
from ..config import records
from ..config.layout import Job
from ..config.plan import Plan
from ..run.freshness import fits, is_current

FULL_SIZE = "record"  # the scale whose results are at the top; the others have subdirectories
TUNING = "tuning"  # the subdirectory, of config/ and of the record, for trials of settings
# Each scale's MFRec-1 model of MNIST.
MODELS = {FULL_SIZE: "mnist_mfrec1", "fading": "mnist_fading", "best": "mnist_best"}


def folder(scale: str) -> Path:
    group = TUNING if Path("config", TUNING, f"{scale}.yaml").exists() else ""
    return Path("results", "reference", group, "" if scale == FULL_SIZE else scale)


def gather(plan: Plan) -> dict[str, object]:
    """Copy in the jobs that are finished, keep those that still fit the plan, and drop the rest.

    Returns the report's parameters. A run that is still at work is only read.
    """
    source, target = Path(plan.study.results), folder(plan.study.scale)
    if source.resolve() == target.resolve():
        raise ValueError(f"{target} is the publish destination: set results to another directory")
    planned = {job.name: job for job in plan.jobs()}
    current = {job for job in planned.values() if is_current(plan, job)}
    fresh = [job for job in planned.values() if current.issuperset(_get_lineage(plan, job))]
    if not fresh:
        raise ValueError(f"{source} holds no finished job with these settings")
    # Judged first: once a job is replaced, nothing shows that others were built on the old one.
    fitting = {job for job in planned.values() if fits(plan, job, target)}
    kept = {job.name for job in fitting if fitting.issuperset(_get_lineage(plan, job))}
    for path in target.glob("records/*/*.json"):
        if f"{path.parent.name}/{path.stem}" not in kept:
            path.unlink()
    for job in fresh:
        for stem in records.read(job.record)["figures"]:
            copy_file(source / f"{stem}.png", target / f"{stem}.png")
        copy_file(job.record, target / job.record.relative_to(source))
    trained = plan.job("training", "mnist", "MFRec-1", 0)
    if plan.study.scale in MODELS and trained in fresh:
        _publish_model(trained, folder(FULL_SIZE) / f"{MODELS[plan.study.scale]}.safetensors")
    return {"results": str(target), "records": list(planned)}


def tables(results: PathLike) -> dict[str, pd.DataFrame]:
    """The record's Tables 1 and 2, for comparison. A run inside the record gets none."""
    if not results or Path(results).resolve().is_relative_to(folder(FULL_SIZE).resolve()):
        return {}
    paths = (REFERENCE / f"{name}.csv" for name in ("table1", "table2"))
    return {path.stem: pd.read_csv(path) for path in paths if path.exists()}


def _publish_model(job: Job, target: Path) -> None:
    checksum = records.read(job.record).get("product")
    if job.product.exists():
        copy_file(job.product, target)
    elif checksum and checksum != storage.read_stored_checksum(target):
        warnings.warn(
            f"{target} is not the model of the published record {job.name}, because "
            f"{job.product} is missing. Copy that file from the run, and publish again.",
            stacklevel=2,
        )


def _get_lineage(plan: Plan, job: Job) -> list[Job]:
    return [job, *(one for earlier in plan.inputs(job) for one in _get_lineage(plan, earlier))]
