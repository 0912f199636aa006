"""Time dbmlib against its peers on real data, and print the ratios."""

import argparse
import importlib
import platform
import re
from pathlib import Path

from threadpoolctl import threadpool_info, threadpool_limits

from dbmlib.backend.cpu import NumbaBackend

SECTIONS = (
    "update",
    "ais",
    "rbm",
    "calls",
    "finetuning",
    "gaussian",
    "tables",
    "shares",
    "threads",
    "scaling",
    "gpu",
)


def describe_machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    blas = {
        f"{pool['internal_api']} {pool['version']} on its {pool.get('architecture')} kernel"
        for pool in threadpool_info()
        if pool["user_api"] == "blas"
    }
    processor = named[1] if named else platform.machine()
    return "; ".join([processor, NumbaBackend(threads=1).describe(), *sorted(blas)])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; default: all")
    parser.add_argument(
        "--rounds", type=int, default=30, help="timed rounds for each implementation"
    )
    options = parser.parse_args()
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"unknown section {min(unknown)!r}: choose from {', '.join(SECTIONS)}")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")

    # Imported first, so that the limit reaches every library's threads.
    sections = [
        importlib.import_module(f"benchmarks.{name}") for name in options.sections or SECTIONS
    ]
    print(describe_machine())
    with threadpool_limits(1):
        for section in sections:
            section.run(options.rounds)


if __name__ == "__main__":
    main()
