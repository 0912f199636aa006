"""The state of a results directory: its lock, its records' validity, and obsolete checkpoints."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from ..config.layout import Job


def claim(results: str) -> BaseFileLock:
    """Lock the directory ``results``. Unlike Snakemake's lock, this one ends with its process."""
    lock = FileLock(Path(results, "locks", "workflow.lock"), thread_local=False)
    try:
        lock.acquire(timeout=0.5)  # a soft lock needs a second attempt to replace a dead owner
    except Timeout:
        raise SystemExit(f"Another run is using {results}: wait for it, or stop it.") from None
    return lock


@contextmanager
def guard_record(job: Job) -> Iterator[None]:
    """Require a successful job to write its record, and discard one that a failed job wrote.

    The record of an earlier run stays if the job fails before it replaces anything.
    """

    def get_version() -> tuple[int, int] | None:
        status = job.record.stat() if job.record.exists() else None
        return status and (status.st_ino, status.st_mtime_ns)

    previous = get_version()
    try:
        yield
    except BaseException:
        if get_version() != previous:
            job.record.unlink(missing_ok=True)
        raise
    if get_version() == previous:
        raise ValueError(f"{job.name} did not write {job.record}: call stage.finish() last")


def drop_finished_checkpoints(jobs: Iterable[Job]) -> None:
    """Delete each job's checkpoints that are older than its record."""
    for job in jobs:
        if job.record.exists() and job.checkpoints.exists():
            for attempt in job.checkpoints.iterdir():
                if attempt.stat().st_mtime <= job.record.stat().st_mtime:
                    shutil.rmtree(attempt)
            if not any(job.checkpoints.iterdir()):
                job.checkpoints.rmdir()
