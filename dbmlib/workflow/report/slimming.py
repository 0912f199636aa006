"""Keep the committed record small enough to clone: drop the detail that nothing in it shows."""

import re
import shutil
from pathlib import Path

import numpy as np
from PIL import Image

from ...support.atomic import replace_atomically, write_text
from ..config import records
from .page import FORMATS_NOTE, RECORDS_NOTE
from .publishing import TUNING

DIAGRAMS = "figures/figure1.png", "figures/figure2.png"  # every scale shows the main report's
PUBLISHED_FORMATS_NOTE = (
    "Each table is also here as CSV. For LaTeX tables and PDF figures, run `11_report.ipynb` with "
    "a copy of this directory as its `results`."
)
SUMMARY_FILES = "README.md", "variations.csv"
SUMMARY_NOTE = "This directory keeps only this report and `variations.csv`."


def slim(directory: Path) -> None:
    """A second call changes nothing, so files that were not published again stay as they are."""
    if directory.parent.name == TUNING:
        return _keep_summary(directory)
    for path in directory.glob("records/*/likelihood.*@*.json"):
        _keep_mean_bound(path)
    for path in directory.glob("records/*/training.*@*.json"):
        _thin_history(path)
    _drop_derived_files(directory)
    for path in directory.glob("figures/**/*.png"):
        _use_palette(path)


def _keep_summary(directory: Path) -> None:
    """Reduce a trial of settings to its report, without figures, and its table of variations."""
    page = (directory / "README.md").read_text(encoding="utf-8")
    page = re.sub(r"^!\[.*\)\n\n?", "", page, flags=re.MULTILINE)
    page = re.sub(r"^## .*\n\n(?=## )", "", page, flags=re.MULTILINE)  # sections left empty
    page = page.replace(FORMATS_NOTE, SUMMARY_NOTE)
    write_text(directory / "README.md", page.replace(RECORDS_NOTE, "The jobs ran as follows."))
    for path in directory.iterdir():
        if path.is_dir():
            shutil.rmtree(path)
        elif path.name not in SUMMARY_FILES:
            path.unlink()


def _drop_derived_files(directory: Path) -> None:
    """Delete the LaTeX, Markdown and PDF copies, and any figure that the report does not show."""
    readme = directory / "README.md"
    if not readme.exists():
        return
    page = readme.read_text(encoding="utf-8").replace(FORMATS_NOTE, PUBLISHED_FORMATS_NOTE)
    for diagram in DIAGRAMS:
        if (directory.parent / diagram).exists():
            page = page.replace(f"]({diagram})", f"](../{diagram})")
    write_text(readme, page)
    for path in [*directory.glob("*.*"), *directory.glob("tables/*/*")]:
        if path.suffix in (".md", ".tex") and path != readme:
            path.unlink()
    for path in directory.glob("figures/**/*.*"):
        if f"]({path.relative_to(directory).as_posix()})" not in page:
            path.unlink()


def _keep_mean_bound(path: Path) -> None:
    """Only the main run's bounds are compared case by case."""
    record = records.read(path)
    results = record["found"]
    if "test_bounds" in results:
        results["test_bound"] = float(np.mean(results.pop("test_bounds")))
        records.write(path, record)


def _thin_history(path: Path) -> None:
    """Only the main run's is drawn. A variation keeps its learning curve's epochs, and its last."""
    record = records.read(path)
    *earlier, last = record["found"]["history"]
    record["found"]["history"] = [*(row for row in earlier if "bound" in row), last]
    records.write(path, record)


def _use_palette(path: Path) -> None:
    with Image.open(path) as image:
        if image.mode == "P":
            return
        quantized = image.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE)
    with replace_atomically(path) as temporary:
        quantized.save(temporary, optimize=True)
