"""The notebooks as a course: its reading order, and the answers to its exercises."""

import re
from pathlib import Path

import nbformat
import numpy as np
import pytest

import dbmlib

FOLDER = Path(__file__).parents[1] / "notebooks"
LAST_CELLS = {
    path.name: nbformat.read(path, 4).cells[-1].source for path in sorted(FOLDER.glob("*.ipynb"))
}
ANSWERS = {
    f"{name} {number}": code
    for name, cell in LAST_CELLS.items()
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", cell, re.DOTALL), 1)
}


@pytest.mark.parametrize("exercise", ANSWERS)
@pytest.mark.filterwarnings("ignore:too few AIS runs|AIS has missed")
def test_an_answer_is_right(exercise):
    assert "assert " in ANSWERS[exercise]
    exec(ANSWERS[exercise], {"np": np, "dbmlib": dbmlib})


def test_the_reading_order_has_every_notebook_and_every_lesson_has_exercises():
    lessons, others = (
        re.findall(r"\]\((\w+\.ipynb)\)", part)
        for part in (FOLDER / "README.md").read_text("utf-8").split("## Tours")
    )
    assert sorted(lessons + others) == list(LAST_CELLS)
    assert [name for name in lessons if f"{name} 2" not in ANSWERS] == []
