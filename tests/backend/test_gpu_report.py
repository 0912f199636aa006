"""The one command for a rented GPU box, among its few packages, with the stand-in for its card."""

import os
import re
import subprocess
import sys
from importlib.metadata import distribution, packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]
ON_THE_BOX = "numpy", "safetensors", "filelock", "tqdm", "pytest"
START = """
import sys
sys.path[:0] = {paths!r}
import fake_cupy
sys.modules["cupy"] = fake_cupy
from dbmlib import backend
from dbmlib.cli import doctor
from benchmarks import gpu
backend.gpu_is_visible = lambda: True
doctor.TIMED_UNITS, gpu.SIZES, gpu.SHARING = (8, 5, 4), {{(8, 5, 4): 10}}, (1,)
"""


def list_with_dependencies(names):
    for name in names:
        yield canonicalize_name(name)
        needs = map(Requirement, distribution(name).requires or [])
        needed = [
            need.name for need in needs if not need.marker or need.marker.evaluate({"extra": ""})
        ]
        yield from list_with_dependencies(needed)


def test_the_report_needs_few_packages_and_says_what_it_skipped(stand_in, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "box"], check=True)
    (site,) = tmp_path.glob("box/lib/*/site-packages")
    kept = set(list_with_dependencies(ON_THE_BOX))
    for module, (owner, *_) in packages_distributions().items():
        if canonicalize_name(owner) in kept and module != "__pycache__":
            for source in Path(distribution(owner).locate_file("")).glob(f"{module}*"):
                if source.stem == module:
                    (site / source.name).symlink_to(source)
    (site / "box.py").write_text(START.format(paths=[str(ROOT), str(ROOT / "tests")]))
    (site / "box.pth").write_text("import box\n")
    # Every file is collected. Two are run, of which one needs SciPy.
    few = {"PYTEST_ADDOPTS": "-k 'gpu_runs or gpu_kernels' -p no:cacheprovider"}
    command = [tmp_path / "box/bin/python", "-m", "benchmarks.gpu_report", tmp_path / "report.md"]
    done = subprocess.run(command, cwd=ROOT, env=os.environ | few, capture_output=True, text=True)
    report = (tmp_path / "report.md").read_text("utf-8")
    assert done.returncode == 0, report
    assert re.findall(r"## (\w+): passed", report) == ["Doctor", "Tests", "Benchmark"]
    assert "needs scipy" in report and re.search(r"\d\d passed", report)
    assert "dbmlib, step by step" in report and "PyTorch" not in report
    assert "dbmlib, TF32" in report
