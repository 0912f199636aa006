"""Locate the table in a grid of cells: below any title and header rows, and above any footer."""

import re
import warnings
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .notation import is_word, normalize_text, parse_number

SAMPLE_ROW_COUNT = 200
MIN_HEADER_RUN_LENGTH = 8  # a first row with this many evenly spaced numbers is a header
MAX_FOOTER_COLUMNS = 8  # that are compared with their statistics
SUMMARY = re.compile(r"(?i)(grand )?(total|sum|mean|average|avg|median|sd|std|min|max|count)\w*\W*")
Rows = list[list[str]]


@dataclass(frozen=True)
class Table:
    path: Path
    cells: pd.DataFrame  # labelled by 0-based row and column index in the file; NaN if empty
    names: list[str]  # empty where a column has none
    typed: bool = True  # whether the format tells numbers from text
    doubt_points: bool = False  # whether 1.234 could be a thousand
    read_texts: Callable[[int], pd.Series] | None = None  # rereads a column as written
    roles: Mapping[str, Any] = field(default_factory=dict)  # defaults that the format implies
    kind: Any = None  # of every input, if the format states it; "categorical" for an alignment
    shape: tuple[int, ...] = ()  # of one case, if the format stores it

    def format_location(self, row_index: int, column: int) -> str:
        row, name = self.cells.index[row_index] + 1, self.names[column]
        return f"{self.path}: row {row}, column {column + 1}" + (f" ({name!r})" if name else "")


def find_header(
    path: Path, rows: Mapping[int, list[str]], header: bool | None, known_names: Collection[object]
) -> tuple[int, list[str]]:
    """Return the index of the first case among the top ``rows``, and a name for each column.

    ``known_names`` are column names that the user passed.
    """
    rows = {n: trimmed for n, row in rows.items() if (trimmed := _trim_row(row))}
    if not rows:
        raise ValueError(f"{path} is empty")
    width = int(np.quantile(list(map(len, rows.values())), 0.75, method="higher"))
    first = _count_title_rows(list(rows.values()), width)
    (index, *_), (head, *body) = list(rows)[first:], list(rows.values())[first:]
    if header is None:
        header = _is_header(head, body, known_names, f"{path}: row {index + 1}")
    if not header:
        lengths = np.array([len(row) for row in (head, *body)])
        # If many rows are longer, the shorter rows end in missing values.
        return index, [""] * (
            lengths.max() if np.mean(lengths > width) >= 0.1 else max(width, len(head))
        )
    if not body:
        raise ValueError(f"{path} has a header, and no rows under it")
    # R writes no header cell for its row names.
    has_row_names = len(head) == min(map(len, body)) - 1 and len({r[0] for r in body}) == len(body)
    return index + 1, [""] * has_row_names + list(map(normalize_text, head))


def trim_table(table: Table) -> Table:
    """Remove blank rows, repeated headers and footers. Refuse a row that is too long."""
    cells, width = table.cells, len(table.names)
    if (overflow := cells.iloc[:, width:].notna().to_numpy()).any():
        row, column = np.argwhere(overflow)[0]
        location = replace(table, names=[""] * cells.shape[1]).format_location(row, width + column)
        raise ValueError(f"{location} lies beyond the table's {width} columns")
    cells = cells.reindex(columns=range(width))
    if cells[0].hasnans and cells[width - 1].hasnans:
        cells = cells.dropna(how="all")
    cells = _drop_repeated_headers(cells, table.names)
    return replace(table, cells=cells[: len(cells) - _count_footer_rows(table.path, cells)])


def _trim_row(row: list[str]) -> list[str]:
    cells = list(map(str.strip, row))
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _count_title_rows(rows: Rows, width: int) -> int:
    """Count the title rows. A title starts with a word, and is short or precedes a header."""
    for index, cells in enumerate(rows[:-1]):
        filled, below = list(filter(None, cells)), rows[index + 1]
        number_count = sum(parse_number(cell) is not None for cell in filled)
        above_words = len(below) > len(filled) and all(parse_number(c) is None for c in below)
        is_short = 2 * len(filled) <= width or (above_words and len(cells) < width - 1)
        if not (is_word(filled[0]) and number_count <= 1 and is_short):
            return index
    return len(rows) - 1


def _normalize_header_cell(cell: Any) -> str:
    """Normalise ``cell``, removing the byte-order mark or "# " that starts a concatenated file."""
    return normalize_text(str(cell)).removeprefix("# ")


def _drop_repeated_headers(cells: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Drop the rows that repeat the header, unless that row could be a case."""
    same, named = cells, [n for n, name in enumerate(names) if is_word(name)]
    if not named or any(cells[n].dtype.kind != "O" for n in named):
        return cells
    for n in reversed(named):
        same = same[same[n].astype(str).str.contains(names[n][-20:], regex=False)]
    same = same[(same[named].map(_normalize_header_cell) == [names[n] for n in named]).all(axis=1)]
    cases = cells.drop(same.index)
    sample = cases[:SAMPLE_ROW_COUNT].fillna("").astype(str)
    over_numbers = any(not sample[n].map(is_word).any() for n in named)
    return cases if over_numbers or _has_unique_words(names, sample.to_numpy().tolist()) else cells


def _has_unique_words(row: list[str], others: Rows) -> bool:
    """Return whether ``row`` has several distinct words, none of which occurs in ``others``."""
    words = [normalize_text(cell) for cell in row if is_word(cell)]
    other_words = map(normalize_text, set().union(*others))
    return len(set(words)) == len(words) > 1 and set(words).isdisjoint(other_words)


def _is_header(head: list[str], body: Rows, known_names: Collection[object], location: str) -> bool:
    below = [(cell, [row[n] for row in body if n < len(row)]) for n, cell in enumerate(head)]
    words = [(cell, column) for cell, column in below if is_word(cell)]
    if any(cell in known_names and cell not in column for cell, column in words):
        return True
    over_numbers = any(2 * sum(map(is_word, column)) < len(column) for _, column in words)
    # In a categorical column, a data value occurs again and a column name does not.
    is_new = [cell not in column for cell, column in words if 2 * len({*column}) <= len(column)]
    has_names = over_numbers or 2 * sum(is_new) > len(is_new)
    if numbered := [(v, column) for cell, column in below if (v := parse_number(cell)) is not None]:
        return _is_numeric_header(numbered, body, has_names, location)
    if has_names or not (is_new or (body and len(head) == 1)):
        return True
    # A rare row whose words no other row has may be the header of concatenated files.
    head = list(map(_normalize_header_cell, head))
    others = [row for row in body if list(map(_normalize_header_cell, row)) != head]
    if 0 < len(body) - len(others) < len(body) / 5 and _has_unique_words(head, others):
        if any(cell in known_names for cell in head):
            return True
        warnings.warn(
            f"{location} is read as a case because it is repeated, but no other case has any "
            "of its words. If it is the header of concatenated files, set header to true.",
            stacklevel=2,
        )
    return False


def _is_numeric_header(
    numbered: list[tuple[float, list[str]]], body: Rows, has_names: bool, location: str
) -> bool:
    """Recognise wavelengths, years and pandas' column numbers."""
    values = [value for value, _ in numbered]
    steps, run = np.diff(values), _count_evenly_spaced(values)
    if len(steps) and steps.min() * steps.max() > 0 and all(_is_outlier(*n) for n in numbered):
        return True
    if run < max(2, min(len(values), MIN_HEADER_RUN_LENGTH)):
        return False
    if body and _count_evenly_spaced(_parse_numbers(body[0])) >= run > 2:
        return False
    is_numbering = values[0] in (0, 1) and steps[0] == 1
    if (has_names and is_numbering) or (run > 2 and (has_names or values[0] > 1000)):
        return True
    if is_numbering and 2 < run < MIN_HEADER_RUN_LENGTH:
        raise ValueError(
            f"{location} could be a case, or a header of numbers: set header to true or false"
        )
    return run >= MIN_HEADER_RUN_LENGTH


def _parse_numbers(cells: list[str]) -> list[float]:
    return [value for value in map(parse_number, cells) if value is not None]


def _count_evenly_spaced(values: list[float]) -> int:
    """Return the length of the evenly spaced prefix of ``values``."""
    steps = np.diff(values)
    if not len(steps) or not steps[0]:
        return 1
    return 1 + int(np.append(np.isclose(steps, steps[0]), False).argmin())


def _is_outlier(value: float, column: list[str]) -> bool:
    values = _parse_numbers(column)
    is_long = len(values) > MIN_HEADER_RUN_LENGTH
    return is_long and bool(abs(value - np.mean(values)) > 2 * np.ptp(values) > 0)


def _count_footer_rows(path: Path, cells: pd.DataFrame) -> int:
    """Count the last rows that are notes, or whose numbers are statistics of the rows above."""
    tail: list[tuple[bool, dict[int, float]]] = []  # whether it is labelled, and its numbers
    for index in range(len(cells) - 1, 1, -1):
        row = cells.iloc[index].dropna().map(str).str.strip()
        numbers = {n: v for n, cell in row.items() if (v := parse_number(cell)) is not None}
        words = [(n, cell) for n, cell in row.items() if is_word(cell)]
        is_note = len(row) == len(words) == 1 and (cells.shape[1] > 2 or " " in words[0][1])
        labels = [(n, cell) for n, cell in words if is_note or SUMMARY.fullmatch(cell)]
        tail.append((any((cells[n] == cell).sum() == 1 for n, cell in labels), numbers))
        if not tail[-1][0]:
            break
    for count in range(len(tail), 0, -1):
        if all(_is_summary(cells[:-count], *row) for row in tail[:count]):
            return count
    if tail and tail[0][0] and cells.iloc[-1].map(str).str.match("(?i)(grand )?total").any():
        raise ValueError(
            f"{path}: row {cells.index[-1] + 1} is labelled as a total, but its numbers are not "
            "the sums of the rows above: delete the row, or rename it if it is a case"
        )
    return 0


def _is_summary(body: pd.DataFrame, is_labelled: bool, numbers: dict[int, float]) -> bool:
    """A labelled row may hold any usual statistic. Otherwise it takes several sums or means."""
    matches = []
    for n, value in list(numbers.items())[:MAX_FOOTER_COLUMNS]:
        column = body[n].dropna()
        if column.dtype.kind not in "biuf":
            codes, distinct = pd.factorize(column)
            column = pd.Series(
                np.array([parse_number(str(c).strip()) for c in distinct], float)[codes]
            )
        values = column.dropna().to_numpy(float) if column.notna().any() else np.zeros(1)
        statistics, sd = np.array([values.sum(), values.mean()]), values.std()
        if is_labelled:
            others = [*np.quantile(values, [0, 0.5, 1]), sd, column.std(), len(values), len(body)]
            statistics = np.append(statistics, others)
        rounding = 0.5 * 10.0 ** -len(f"{value:.9f}".rstrip("0").partition(".")[2]) * is_labelled
        if is_labelled or (sd > 0 and value and len(column) > MIN_HEADER_RUN_LENGTH):
            matches.append(abs(statistics - value) <= np.fmax(0.02 * sd, rounding))
            if not matches[-1].any():
                return False
    if is_labelled or len(matches) < 2:
        return is_labelled
    is_sum, is_mean = np.all(matches, axis=0)
    values = np.array(list(numbers.values()))
    return bool(
        (is_sum and abs(values).max() > 1) or (is_mean and len(matches) > 2 and (values % 1).any())
    )
