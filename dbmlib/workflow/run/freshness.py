"""Which jobs must run. Records and checksums decide, and file times never do."""

import hashlib
import json
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from ...support import storage
from ..config import own_data, records
from ..config.layout import Job
from ..config.plan import Plan
from ..config.records import Record
from ..config.stages import REPORT
from .source import CodeDigest, code_digest

REPORT_FILES = "README.md", "table1.csv", "table2.csv", "claims.csv"


class Freshness:
    """One run's decisions, for Snakemake and for ``python -m dbmlib.workflow run`` alike.

    ``forced`` names the stages to rerun regardless. A missing model is trained again if its job
    is in ``requested``, where None means every job, or if a due job needs it.
    """

    def __init__(
        self, plan: Plan, notebooks: Path, requested: Collection[Job] | None = None
    ) -> None:
        self.plan, self.requested = plan, requested
        self.forced: Collection[str] = ()
        stages = plan.stages | {"report": REPORT}
        self.get_code = cache(lambda stage: code_digest(notebooks / stages[stage].notebook))
        self.is_due = cache(self._is_due)

    def get_pending_inputs(self, job: Job) -> list[Job]:
        """Return the jobs that must run before ``job`` can."""
        if job.stage == "report":
            return list(filter(self.is_due, self.plan.jobs()))
        inputs = self.plan.inputs(job)
        return [one for one in inputs if self.is_due(one) or not one.product.exists()]

    def _is_due(self, job: Job) -> bool:
        inputs = self.plan.jobs() if job.stage == "report" else self.plan.inputs(job)
        if job.stage in self.forced or any(map(self.is_due, inputs)):
            return True
        require_model = self.requested is None or job in self.requested
        return is_stale(self.plan, job, self.get_code(job.stage), require_model)


def is_stale(plan: Plan, job: Job, code: CodeDigest, require_model: bool = True) -> bool:
    """Whether ``job`` must run again even if its inputs do not. ``code`` is its notebook's."""
    record = _read_record(job)
    if job.stage == "report":
        complete = all(Path(job.results, name).exists() for name in REPORT_FILES)
        return not complete or record.get("digest") != _hash_report(plan.parameters(job), code)
    # A missing data set is made again when it is needed, without rerunning its dependents.
    if require_model and job.stage in ("pretraining", "training") and not job.product.exists():
        return True
    return record.get("code", code) not in code.accepted or not is_current(plan, job)


def is_current(plan: Plan, job: Job) -> bool:
    """Whether ``job`` ran with the planned settings and the present inputs, and is intact."""
    record = _read_record(job)
    if not _matches_parameters(plan, job, record):
        return False
    if job.stage == "data" and record["settings"].get("own_data"):
        settings = plan.branches[job.variation].settings[str(job.dataset)]
        data = own_data.try_load_dataset(settings["data"])
        if data is None or data.checksum != record["data_checksum"]:
            return False
    checkable = "product" in record and job.product.exists()
    if checkable and storage.read_stored_checksum(job.product) != record["product"]:
        return False
    # A record that names no inputs is older than any that names its product.
    inputs = record.get("built_on", dict.fromkeys(other.name for other in plan.inputs(job)))
    return all(
        _read_record(Job.named(job.results, name)).get("product") == checksum
        for name, checksum in inputs.items()
    )


def fits(plan: Plan, job: Job, results: Path) -> bool:
    """Whether another ``results`` directory has a record of ``job`` with the planned settings."""
    return _matches_parameters(plan, job, _read_record(replace(job, results=str(results))))


def write_report_record(parameters: dict[str, Any], code: str) -> None:
    """Record which code and which records a report was made from."""
    path = Job(parameters["results"], "report").record
    records.write(path, {"digest": _hash_report(parameters, code)})


def _matches_parameters(plan: Plan, job: Job, record: Record) -> bool:
    if not record:
        return False
    expected = json.loads(json.dumps(plan.parameters(job)))
    given = record.get("given")
    if given is None:
        given = {key: expected[key] for key in plan.stages[job.stage].parameters.model_fields}
        given |= record["settings"]
    # A setting that only one side names has its default in the plan, and its value in the record.
    section = plan.stages[job.stage].settings
    defaults = {} if section is None else section.get_defaults()
    expected = {key: defaults[key] for key in given if key in defaults} | expected
    given = {key: value for key, value in record["settings"].items() if key in expected} | given
    return _normalize(expected) == _normalize(given)


def _normalize(parameters: dict[str, Any]) -> dict[str, Any]:
    """Drop the directories from the paths: the data's checksum identifies its files."""
    parameters = {"own_data": {}} | parameters
    files = {k: Path(v).name for k, v in parameters["own_data"].items() if k.endswith("file")}
    return parameters | {"results": None, "own_data": parameters["own_data"] | files}


def _hash_report(parameters: dict[str, Any], code: str) -> str:
    digest = hashlib.sha256(json.dumps([code, parameters["records"]]).encode())
    for name in parameters["records"]:
        with suppress(FileNotFoundError):
            digest.update(Job.named(parameters["results"], name).record.read_bytes())
    return digest.hexdigest()


def _read_record(job: Job) -> Record:
    return records.read(job.record) if job.record.exists() else {}
