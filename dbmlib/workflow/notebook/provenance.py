"""The commit, package versions and hardware that a record stores."""

import json
import os
import platform
import subprocess
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from ...backend import get_backend

PACKAGES = ("dbmlib", "numpy", "scipy", "numba", "scikit-learn", "papermill", "snakemake")


def describe_environment() -> dict[str, Any]:
    backend = get_backend()
    return {
        "commit": get_commit(),
        "versions": {"python": platform.python_version()} | {p: _get_version(p) for p in PACKAGES},
        "backend": backend.name,
        "backend_detail": backend.describe(),
        "hardware": f"{get_processor_name()}, {os.cpu_count()} cores, {platform.system()}",
        "threads": os.environ.get("OMP_NUM_THREADS", "all"),
    }


def _get_version(package: str) -> str | None:
    """Return the version of ``package``, or None if it is not installed."""
    return next((entry.version for entry in distributions(name=package)), None)


def get_commit() -> str | None:
    """The checkout's commit, with "-dirty" if tracked files outside results/ differ from it."""
    root = Path(__file__).parents[3]
    if not (root / ".git").exists():  # pip notes the commit of a package that it took from git
        notes = (entry.read_text("direct_url.json") for entry in distributions(name="dbmlib"))
        origin = json.loads(next(notes, None) or "{}")
        return origin.get("vcs_info", {}).get("commit_id", "")[:12] or None

    def run_git(*arguments: str) -> str:
        command = ["git", "--no-optional-locks", *arguments]
        return subprocess.run(command, cwd=root, capture_output=True, text=True, check=True).stdout

    try:
        changes = run_git("status", "--porcelain", "--untracked-files=no", "--", ".", ":!results")
        return run_git("rev-parse", "--short=12", "HEAD").strip() + ("-dirty" if changes else "")
    except (OSError, subprocess.CalledProcessError):
        return None


def get_processor_name() -> str:
    listing = Path("/proc/cpuinfo")
    lines = listing.read_text().splitlines() if listing.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return names[0] if names else platform.processor() or platform.machine()
