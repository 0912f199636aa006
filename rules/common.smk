"""A job's name is its files' name, like mnist/training.MFRec-1.seed0. The plan knows the rest.

Snakemake deletes a rule's outputs before it runs, and compares file times. So each job declares
only an empty marker, in a directory that is new for each run, and is requested only if it is due.
"""

import json
import sys
from functools import cache
from pathlib import Path
from uuid import uuid4

from dbmlib.workflow.config.costs import Costs
from dbmlib.workflow.config.layout import Job
from dbmlib.workflow.config.plan import Plan
from dbmlib.workflow.config.stages import LEARNING, REPORT
from dbmlib.workflow.run import estimate, gpus, housekeeping, summary
from dbmlib.workflow.run.freshness import Freshness
from dbmlib.workflow.run.overrides import apply_overrides
from dbmlib.workflow.run.runner import run_notebook

STUDY = Path(workflow.basedir)
NOTEBOOKS = STUDY / "notebooks"
try:  # Snakemake parses the nested values of --config as strings, so parse them again
    plan = Plan(STUDY / "config", apply_overrides(config, workflow.config_settings.config_args))
    freshness = Freshness(plan, NOTEBOOKS)
    CODE = {stage: freshness.get_code(stage) for stage in {"report", *(j.stage for j in plan.jobs())}}
except (ValueError, FileNotFoundError) as error:
    sys.exit(f"Error in the configuration: {error}")
STAGES = plan.stages | {"report": REPORT}
RESULTS, THREADS, PYTHON = plan.study.results, plan.study.threads, sys.executable
MARKERS = Path(RESULTS, "locks", "markers")
MARKER = f"{MARKERS}/{{run,[0-9a-f]+}}/{{job}}"
RUN_NOTEBOOK = (
    "{PYTHON:q} -m dbmlib.workflow notebook {NOTEBOOKS:q} {params.call:q} {params.executed:q} {THREADS}"
)


def get_job_pattern(stage):
    return rf"\w+/{stage}([.@][\w.@-]+)?"


def get_job(wildcards):
    return Job.named(RESULTS, wildcards.job)


def get_forced_stages():
    """Return the stages that --forcerun or --forceall names."""
    settings = workflow.dag_settings
    names = set(STAGES if settings.forceall else settings.forcerun)
    return names | {"data"} if "fetch" in names else names


def request_report(wildcards):
    """Return the input of a target rule: the report's marker if it is due, or else the report."""
    freshness.forced = get_forced_stages()
    due = freshness.is_due(Job(RESULTS, "report"))
    return f"{MARKERS}/{uuid4().hex}/report" if due else str(Path(RESULTS, "README.md"))


def get_inputs(wildcards):
    job = get_job(wildcards)
    if not workflow.is_main_process:  # on a cluster's node, the inputs are finished
        return []
    if job.stage == "data" and job.dataset != "own":
        return str(Path(RESULTS, "data", job.dataset, "files.json"))
    return [f"{MARKERS}/{wildcards.run}/{one.name}" for one in freshness.get_pending_inputs(job)]


def format_toys_option(wildcards):
    """A cluster's nodes may have no network, so the fetch rule gets all that the jobs will read."""
    jobs = (job for job in plan.jobs() if (job.stage, job.dataset) == ("data", wildcards.dataset))
    return "--toys" if any(plan.parameters(job).get("valid_toys") for job in jobs) else ""


def format_call(wildcards):
    job = get_job(wildcards)
    call = {"job": job.name, "notebook": STAGES[job.stage].notebook, "code": CODE[job.stage]}
    return json.dumps(call | {"parameters": plan.parameters(job)})


def get_executed_path(wildcards):
    return str(get_job(wildcards).notebook)


@cache
def get_costs(dataset, variation):
    return Costs(dataset, plan.branches[variation].settings[dataset])


def estimate_megabytes(wildcards, attempt):
    """A job that failed asks a cluster for more memory."""
    job = get_job(wildcards)
    return attempt * get_costs(job.dataset, job.variation).megabytes(job.stage)


def estimate_minutes(wildcards):
    job = get_job(wildcards)
    return get_costs(job.dataset, job.variation).minutes(job.stage)


def count_gpus(wildcards):
    return int(STAGES[get_job(wildcards).stage].gpu and gpus.wanted())
