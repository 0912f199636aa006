"""Run a study's jobs as threads of this process, with no Snakemake or Jupyter.

Processes take turns on a GPU, but threads overlap, so this is how small jobs share a card. The
records and models are those that Snakemake would make; no executed notebooks are kept.
"""

import sys
import time
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import matplotlib

from ...backend import get_backend
from ..config.layout import Job
from ..config.plan import Plan
from ..figures import plots
from .freshness import Freshness
from .housekeeping import guard_record
from .runner import CODE_VARIABLE, CONCURRENCY_VARIABLE
from .source import check_parameters_declared, code_digest, read_code_cells

SWITCH_INTERVAL = 2e-4  # seconds; Python's 5 ms would leave the GPU idle while one thread computes


@dataclass(frozen=True)
class Snapshot:
    """A notebook as it was when the run started."""

    path: Path
    cells: list[str]
    digest: str


@dataclass
class Outcome:
    """The jobs that ``run_jobs`` did not finish."""

    remaining: list[Job]  # not started, or still running at the deadline
    failed: list[Job] = field(default_factory=list)
    timed_out: bool = False


def select_jobs(plan: Plan, notebooks: Path, patterns: Sequence[str]) -> list[Job]:
    """Return the due jobs that match ``patterns``, and the inputs that they lack, by priority."""
    planned = plan.jobs()
    matches = [[job for job in planned if fnmatchcase(job.name, pattern)] for pattern in patterns]
    for pattern, jobs in zip(patterns, matches, strict=True):
        if not jobs:
            raise ValueError(f"no job's name matches {pattern!r}; one is {planned[-1].name}")
    freshness = Freshness(plan, notebooks, requested={job for jobs in matches for job in jobs})

    def add_inputs(job: Job) -> list[Job]:
        inputs = freshness.get_pending_inputs(job)
        return [*(earlier for one in inputs for earlier in add_inputs(one)), job]

    def get_rank(job: Job) -> tuple[bool, bool]:
        """Evaluate a model before training the next, so that a lost machine costs little."""
        stage = plan.stages[job.stage]
        return stage.alone, stage.about not in ("model", "models")

    selected: list[Job] = []
    for jobs in matches:
        needed = [one for job in jobs if freshness.is_due(job) for one in add_inputs(job)]
        selected += sorted(needed, key=get_rank)
    return list(dict.fromkeys(selected))


def run_jobs(
    plan: Plan,
    notebooks: Path,
    jobs: Sequence[Job],
    concurrency: int,
    deadline: float | None,
    on_finished: Callable[[], None],
) -> Outcome:
    """Start each job, in order, once its inputs are finished. A failure stops only its dependents.

    At ``deadline``, a value of ``time.monotonic()``, return without stopping the running threads.
    """
    matplotlib.use("agg")
    sys.setswitchinterval(SWITCH_INTERVAL)
    get_backend()  # chosen and compiled once
    # Python imports a module once, so an edit during the run must not enter later jobs' digests.
    paths = {job.stage: notebooks / plan.stages[job.stage].notebook for job in jobs}
    snapshots = {
        stage: Snapshot(path, read_code_cells(path), code_digest(path))
        for stage, path in paths.items()
    }
    outcome, executor = Outcome(list(jobs)), ThreadPoolExecutor(concurrency)
    running: dict[Future[bool], Job] = {}
    while True:
        unfinished = {*outcome.remaining, *outcome.failed}
        waiting = [job for job in outcome.remaining if job not in running.values()]
        for job in (job for job in waiting if unfinished.isdisjoint(plan.inputs(job))):
            limit = 1 if plan.stages[job.stage].alone else concurrency
            if len(running) < limit:
                running[executor.submit(run_job, plan, job, snapshots[job.stage], limit)] = job
            if len(running) >= limit:
                break
        if not running:
            return outcome
        timeout = None if deadline is None else max(0.0, deadline - time.monotonic())
        for future in wait(running, timeout, FIRST_COMPLETED).done:
            job = running.pop(future)
            outcome.remaining.remove(job)
            if not future.result():
                outcome.failed.append(job)
        on_finished()
        if outcome.remaining and deadline is not None and time.monotonic() >= deadline:
            outcome.timed_out = True
            return outcome


def run_job(plan: Plan, job: Job, notebook: Snapshot, concurrency: int) -> bool:
    """Execute the cells, with the parameters after the first, and return whether all succeeded."""
    started, parameters = time.perf_counter(), plan.parameters(job)
    injected = "# Parameters\n" + "".join(f"{k} = {v!r}\n" for k, v in parameters.items())
    cells = [notebook.cells[0], injected, *notebook.cells[1:]]
    namespace: dict[str, Any] = {
        "In": ["", *cells],
        CODE_VARIABLE: notebook.digest,
        CONCURRENCY_VARIABLE: concurrency,
    }
    namespace["print"] = namespace["display"] = lambda *values, **options: None
    try:
        check_parameters_declared(notebook.path, parameters)
        with get_backend().use_thread_stream(), guard_record(job):
            for number, cell in enumerate(cells, 1):
                exec(compile(cell, f"{notebook.path.name}, cell {number}", "exec"), namespace)
    except Exception:
        print(f"[{job.name}] failed\n{traceback.format_exc()}", file=sys.stderr, flush=True)
        return False
    finally:
        namespace.clear()
        plots.close_all()
    print(f"[{job.name}] took {time.perf_counter() - started:.1f} s", file=sys.stderr, flush=True)
    return True
