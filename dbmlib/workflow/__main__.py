"""The commands behind the Snakefile's rules, and ``run``, which does without Snakemake."""

import argparse
import json
import os
import sys
import time
from contextlib import nullcontext
from pathlib import Path
from typing import Any

TIMEOUT_STATUS = 75  # EX_TEMPFAIL: the same command continues the run
NOTEBOOKS = Path("notebooks")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m dbmlib.workflow")
    commands = parser.add_subparsers(dest="command", required=True)
    notebook = commands.add_parser("notebook", help="run a notebook as a job")
    notebook.add_argument("notebooks", type=Path)
    notebook.add_argument("call", type=json.loads, help="its name and parameters, as JSON")
    notebook.add_argument("executed", type=Path)
    notebook.add_argument("threads", type=int)
    fetch = commands.add_parser("fetch", help="download a data set, and list its files' checksums")
    fetch.add_argument("dataset")
    fetch.add_argument("listing", type=Path)
    fetch.add_argument(
        "--toys", action="store_true", help="also fetch the toy of each NORB training pair"
    )
    commands.add_parser("estimate", help="time the jobs given as JSON on standard input")
    run = commands.add_parser("run", help="run this directory's study in one process")
    run.add_argument("config", nargs="*", help="overrides, like scale=record 'seeds=[0,1]'")
    run.add_argument("--jobs", type=int, default=1, help="how many share the GPU at a time")
    run.add_argument(
        "--only", action="append", help="job names, like 'mnist/*MF-1*'; earlier patterns run first"
    )
    run.add_argument(
        "--timeout",
        type=float,
        metavar="SECONDS",
        help=f"exit with status {TIMEOUT_STATUS} after this time, even in the middle of a job",
    )
    run.add_argument(
        "--archive",
        type=Path,
        metavar="FILE",
        help="keep the finished jobs' records and figures in this .tar.gz file",
    )
    arguments = parser.parse_args()

    if arguments.command == "run":
        patterns = arguments.only or ["*"]
        run_study(arguments.config, patterns, arguments.jobs, arguments.timeout, arguments.archive)
    elif arguments.command == "notebook":
        run_job(arguments.notebooks, arguments.call, arguments.executed, arguments.threads)
    elif arguments.command == "fetch":
        from ..datasets import fetch_dataset, norb
        from ..support.atomic import write_text

        try:
            if arguments.toys:
                norb.load_training_toys()
            write_text(arguments.listing, json.dumps(fetch_dataset(arguments.dataset), indent=1))
        except (OSError, ValueError) as error:
            sys.exit(str(error))
    else:
        from .run.estimate import format_estimate

        try:
            print(format_estimate(**json.load(sys.stdin)), flush=True)
        except ValueError as error:  # as when a cluster's GPUs are not on this node
            print(f"There is no estimate of the time, because {error}")


def run_job(notebooks: Path, call: dict[str, Any], executed: Path, thread_count: int) -> None:
    from .config.layout import Job
    from .config.stages import WITHOUT_GPU
    from .run import gpus
    from .run.freshness import write_report_record
    from .run.runner import run_notebook

    source, parameters = notebooks / call["notebook"], call["parameters"]
    is_report = "records" in parameters
    job = Job.named(parameters["results"], call["job"]) if "job" in call and not is_report else None
    on_gpu = source.stem.partition("_")[2] not in WITHOUT_GPU and gpus.wanted()
    if not on_gpu and gpus.wanted():
        os.environ["DBMLIB_BACKEND"] = "numba"
    if is_report:  # it writes many files, so one that is interrupted must run again
        Job(parameters["results"], "report").record.unlink(missing_ok=True)
    with gpus.acquire_exclusive_gpu() if on_gpu else nullcontext():
        run_notebook(source, executed, parameters, thread_count, job)
    if is_report:
        write_report_record(parameters, call["code"])


def run_study(
    config: list[str],
    patterns: list[str],
    concurrency: int,
    timeout: float | None,
    archive: Path | None,
) -> None:
    deadline = None if timeout is None else time.monotonic() + timeout
    import yaml

    from ..backend import get_backend
    from .config.plan import Plan
    from .run import direct, housekeeping
    from .run.archive import validate_archive, write_archive
    from .run.overrides import apply_overrides

    try:
        if not Path("config", "paper.yaml").exists():
            raise ValueError("this directory holds no study: run `dbmlib init .` first")
        if concurrency < 1 or (concurrency > 1 and not get_backend().replays):
            raise ValueError("--jobs must be 1, or more on a GPU. Snakemake uses a CPU's cores.")
        if timeout is not None and not 0 < timeout < 1e9:
            raise ValueError(f"--timeout must be a positive number of seconds; got {timeout}")
        plan = Plan(Path("config"), apply_overrides({}, config))
        jobs = direct.select_jobs(plan, NOTEBOOKS, patterns)
        results = Path(plan.study.results)
        if archive:
            validate_archive(results, archive)
    except (ValueError, FileNotFoundError, yaml.YAMLError) as error:
        sys.exit(f"Error in the configuration: {error}")

    def update_archive() -> None:
        if archive:
            try:
                write_archive(results, archive)
            except OSError as error:
                sys.exit(f"Cannot write --archive {archive}: {error}")

    with housekeeping.claim(plan.study.results):
        update_archive()  # an unwritable path fails before any job starts
        outcome = direct.run_jobs(plan, NOTEBOOKS, jobs, concurrency, deadline, update_archive)
        unfinished = [*outcome.failed, *outcome.remaining]
        housekeeping.drop_finished_checkpoints(job for job in jobs if job not in unfinished)
        done_count = len(jobs) - len(unfinished)
        print(f"{done_count} of {len(jobs)} due jobs are done, in {results}.", flush=True)
        message = f"Not done: {', '.join(job.name for job in unfinished)}"
        if outcome.timed_out:
            notice = f"Timeout after {timeout:g} s. Run the same command to continue."
            print(notice, message, sep="\n", file=sys.stderr, flush=True)
            os._exit(TIMEOUT_STATUS)  # sys.exit would wait for the running jobs' threads
    if unfinished:
        sys.exit(message)


if __name__ == "__main__":
    main()
