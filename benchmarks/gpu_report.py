"""The doctor, the GPU tests and the GPU benchmark, with one report to send us.

It needs no network, and of the packages only CuPy, NumPy, safetensors, filelock, tqdm and pytest.
"""

import argparse
import platform
import subprocess
import sys
import time
from importlib.metadata import distributions
from pathlib import Path

from dbmlib.support.atomic import write_text

STEPS = {  # each with its limit in seconds
    "Doctor": (["-m", "dbmlib", "doctor", "--backend", "cupy"], 120),
    "Tests": (["-m", "pytest", "--gpu", "-q", "-rfEs", "--tb=short"], 240),
    "Benchmark": (["-c", "from benchmarks import gpu; gpu.run(rounds=5)"], 120),
}
PACKAGES = "cupy", "numpy", "scipy", "numba", "torch"


def run_step(arguments: list[str], limit: float) -> tuple[str, str]:
    """Its verdict, and all that it printed."""
    try:
        done = subprocess.run(
            [sys.executable, "-u", *arguments],
            cwd=Path(__file__).parents[1],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=limit,
        )
        verdict, output = "FAILED" if done.returncode else "passed", done.stdout
    except subprocess.TimeoutExpired as late:
        verdict, output = "STOPPED", late.stdout or b""
    return verdict, output.decode(errors="replace").strip()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu_report", description=__doc__)
    parser.add_argument("report", nargs="?", type=Path, default=Path("gpu-report.md"))
    report = parser.parse_args().report
    found = {f"{one.name} {one.version}" for one in distributions()}
    versions = ", ".join(sorted(one for one in found if one.lower().startswith(PACKAGES)))
    parts = [f"# dbmlib on a GPU\n\nPython {platform.python_version()}, {versions}\n"]
    verdicts = set()
    for name, (arguments, limit) in STEPS.items():
        started = time.perf_counter()
        verdict, output = run_step(arguments, limit)
        verdicts.add(verdict)
        heading = f"{name}: {verdict} after {time.perf_counter() - started:.0f} s"
        print(heading, flush=True)
        parts.append(f"## {heading}\n\n```\n{output}\n```\n")
        write_text(report, "\n".join(parts))
    print(f"The report is {report}.")
    sys.exit(verdicts != {"passed"})


if __name__ == "__main__":
    main()
