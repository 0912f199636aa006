"""Run one notebook through papermill, as a job of the workflow."""

import logging
import os
import re
import sys
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from filelock import FileLock

from ..config.layout import Job
from .housekeeping import guard_record
from .source import check_parameters_declared, code_digest

THREAD_VARIABLES = [f"{name}_NUM_THREADS" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA")]
KERNEL_ATTEMPTS = 3
CODE_VARIABLE = "DBMLIB_NOTEBOOK_CODE"  # the digest of the job's notebook, for its record
CONCURRENCY_VARIABLE = "DBMLIB_JOBS_AT_ONCE"  # how many jobs share the process


def limit_threads(thread_count: int) -> None:
    """Set the thread count of this process's children."""
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, str(thread_count)))


class PrefixedLogWriter:
    """Writes a kernel's progress bars and warnings as whole lines, after the job's name."""

    def __init__(self, name: str) -> None:
        self.name = name

    def write(self, text: str) -> None:
        for line in filter(str.strip, re.split(r"[\r\n]", text)):
            print(f"[{self.name}] {line.rstrip()}", file=sys.stderr, flush=True)

    def flush(self) -> None:
        pass


def run_notebook(
    source: Path,
    executed: Path,
    parameters: dict[str, Any],
    thread_count: int,
    job: Job | None = None,
) -> None:
    """Execute ``source`` and save it as ``executed``. It must write ``job``'s record, if given."""
    limit_threads(thread_count)
    os.environ.setdefault("TQDM_MININTERVAL", "30")
    os.environ.setdefault("TQDM_MAXINTERVAL", "120")
    name = "/".join(filter(None, (parameters.get("dataset"), executed.stem)))
    executed.parent.mkdir(parents=True, exist_ok=True)
    try:
        check_parameters_declared(source, parameters)
        # A job that outlived a killed Snakemake finishes first; this one then finds its checkpoint.
        lock = FileLock(Path(parameters["results"], "locks", f"{name}.lock"))
        with lock, guard_record(job) if job else nullcontext(), TemporaryDirectory() as directory:
            os.environ[CODE_VARIABLE] = code_digest(source)
            _install_kernel_spec(Path(directory))
            _execute(source, executed, parameters, PrefixedLogWriter(name))
    except (ValueError, SyntaxError) as error:
        raise SystemExit(error) from None


def _install_kernel_spec(directory: Path) -> None:
    """Make "python3" mean this interpreter, whatever kernels the user has installed."""
    from ipykernel.kernelspec import write_kernel_spec

    write_kernel_spec(directory / "kernels" / "python3")
    paths = str(directory), os.environ.get("JUPYTER_PATH")
    os.environ["JUPYTER_PATH"] = os.pathsep.join(filter(None, paths))


def _execute(
    source: Path, executed: Path, parameters: dict[str, Any], log: PrefixedLogWriter
) -> None:
    # jsonschema would spend two seconds of every job on this optional grammar of web addresses.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    import papermill

    # papermill knows only the first cell's parameters, and not those that ``keywords`` passes on.
    logger = logging.getLogger("papermill")
    logger.addFilter(lambda entry: "unknown parameter" not in str(entry.msg))
    log.write("started")
    for attempts_left in reversed(range(KERNEL_ATTEMPTS)):
        try:
            papermill.execute_notebook(
                source,
                executed,
                parameters,
                kernel_name="python3",
                progress_bar=False,
                stderr_file=log,
                extra_arguments=["--IPKernelApp.log_level=ERROR"],
                shutdown_kernel="immediate",
            )
            return
        except papermill.PapermillExecutionError as error:
            raise SystemExit(f"{error.ename}: {error.evalue}\nSee {executed}") from None
        except RuntimeError as error:
            # Kernels that start together can race for a port.
            if not (attempts_left and re.search("kernel_info|didn't respond", str(error))):
                raise
