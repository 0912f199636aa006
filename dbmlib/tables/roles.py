"""Separate a user's file into input columns and label, split, id and ignored columns."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .formats import UNCALCULATED, Arrays, FileReader
from .layout import SAMPLE_ROW_COUNT, Table
from .name_matching import match_names
from .notation import Notation, is_word, normalize_text, parse_number
from .values import Cells

Column = str | int  # a name, or a number: 1 is the first, and -1 the last
LABEL_NAMES = {"label", "labels", "class", "target"}
SAVED_INDEX_NAME = re.compile(r"Unnamed: ?0(\.\d+)?|level_0|(?i:index)")
ID_NAME = re.compile(r"(?i:id|.*[ _.]id|id[ _.].*)|.*[a-z](Id|ID)")
MIN_GROUP_COUNT = 10  # an id with fewer distinct values is a category


@dataclass(frozen=True)
class FileCases:
    table: Table
    inputs: list[int]  # column indices
    roles: dict[str, pd.Series]  # "label", "split", "ids" and "groups", if the file has them
    has_named_ids: bool = False

    def get_cells(self, column: int, as_written: bool) -> pd.Series:
        cells, read_texts = self.table.cells[column], self.table.read_texts
        if as_written and read_texts and cells.dtype.kind in "bf":
            return read_texts(column).loc[cells.index]
        return cells


def read_cases(
    path: Path, reader: FileReader, notation: Notation, roles: Mapping[str, Any]
) -> FileCases:
    """``roles`` gives the columns of "label", "split", "ids" and "ignore"."""
    selections = {role: [c] if isinstance(c, Column) else list(c) for role, c in roles.items()}
    content = replace(reader, known_names=[*chain(*selections.values())]).read(path)
    arrays = {} if isinstance(content, Table) else content
    role_arrays = {r: c for r, c in roles.items() if isinstance(c, str) and c in arrays}
    table = (
        content
        if isinstance(content, Table)
        else _select_array(path, arrays, reader.member_name, role_arrays.values())
    )
    defaults = {role: [c] if isinstance(c, Column) else c for role, c in table.roles.items()}
    cells, names = table.cells, table.names
    filled = [n for n in cells if names[n] or table.shape or cells[n].notna().any()]
    indices = {
        role: [_find_column(table, role, column, filled, arrays) for column in selection]
        for role, selection in (defaults | selections).items()
        if role not in role_arrays
    }
    inputs = sorted(set(filled).difference(*indices.values()))
    ids = [n for n in inputs if any(names) and _is_id(names[n], cells[n], n == filled[0])]
    named_ids = [n for n in ids if names[n] and not SAVED_INDEX_NAME.fullmatch(names[n])]
    repeated = [n for n in named_ids if not cells[n].is_unique]
    indices.setdefault(
        "groups",
        [
            *(n for n in indices.get("ids", []) if "ids" in roles and not cells[n].is_unique),
            *repeated,
        ][:1],
    )
    indices.setdefault("ids", [*named_ids, *ids[::-1]][:1])
    inputs = [n for n in inputs if n not in ids or (n in repeated and n not in indices["groups"])]
    cases = FileCases(table, inputs, {}, bool(named_ids) or "ids" in roles)
    for n in [*inputs, *indices.get("label", [])]:
        if "label" not in indices and names[n].lower() in LABEL_NAMES:
            raise ValueError(
                f"{path}: column {n + 1} ({names[n]!r}) would be trained on as an input: pass it "
                "in label or ignore"
            )
        if cells[n].dtype == object and (is_formula := cells[n].isin([UNCALCULATED])).any():
            raise ValueError(
                f"{table.format_location(is_formula.argmax(), n)} holds a formula with no value: "
                "open and save the workbook in a spreadsheet program, or pass the column in ignore"
            )
    for role in {"label", "split"} & {*indices}:
        columns = {n: cases.get_cells(n, True) for n in indices[role]}
        cases.roles[role] = _parse_role(table, pd.DataFrame(columns), notation)
    for role in "ids", "groups":
        if indices[role]:
            cases.roles[role] = _parse_ids(cells[indices[role][0]])
    for role, name in role_arrays.items():
        cases.roles[role] = _parse_label_array(path, arrays[name], len(cells), notation)
    return cases


def read_labels(path: Path, reader: FileReader, notation: Notation, case_count: int) -> pd.Series:
    """Read the labels from a separate file, which may have a header and row numbers."""
    table = FileReader(None, False, reader.encoding, separators="\t;,").read(path)
    if not isinstance(table, Table):
        if len(table) != 1:
            raise ValueError(f"{path} must hold one array of labels, not {len(table)}")
        return _parse_label_array(path, next(iter(table.values())), case_count, notation)
    width, header = table.cells.shape[1], reader.header
    if width > 2 or (width == 2 and not table.cells[0].is_unique):
        raise ValueError(f"{path} must hold one column of labels, not {width}")
    labels = _parse_role(
        table, FileCases(table, [], {}).get_cells(width - 1, True).to_frame(), notation
    )
    first = labels.iloc[0]
    if header is None or (header and len(labels) == case_count):  # a header occurs only once
        header = (labels == first).sum() <= 1 and (is_word(str(first)) or len(labels) > case_count)
    if len(labels) - header != case_count:
        raise ValueError(
            f"{path} must hold one label for each of {case_count} cases, but has "
            f"{len(labels) - header}. Its first line, {first!r}, was read as "
            f"{'a header' if header else 'a label'}: if that is wrong, set header to "
            f"{str(not header).lower()}"
        )
    return labels[int(header) :]


def _select_array(path: Path, arrays: Arrays, name: str | None, used: Collection[str]) -> Table:
    matrix_names = [key for key, array in arrays.items() if array.ndim > 1 and key not in used]
    names = matrix_names if name is None or "" in arrays else [name]
    if len(names) != 1 or names[0] not in matrix_names:
        listing = ", ".join(f"{key or 'one'} of shape {a.shape}" for key, a in arrays.items())
        raise ValueError(
            f"{path} holds {listing or 'no array'}, but the inputs must be an array with one case "
            f"per row{': set array to its name' if matrix_names else ''}"
        )
    if (x := arrays[names[0]]).dtype.kind not in "biuf" or x.size == 0:
        raise ValueError(f"{path} must hold real numbers, but holds {x.shape} of {x.dtype}")
    flat = np.asfortranarray(x.reshape(len(x), -1), np.result_type(x.dtype, np.float32))
    return Table(path, pd.DataFrame(flat, copy=False), [""] * flat.shape[1], shape=x.shape[1:])


def _find_column(table: Table, role: str, column: Column, filled: list[int], arrays: Arrays) -> int:
    """Return the index of the column with this name or number."""
    names, named = table.names, match_names([column], table.names)
    requested = normalize_text(str(column)).casefold()
    matches = {*named.values()} or {
        n for n, name in enumerate(names) if name.casefold() == requested
    }
    if isinstance(column, int) and 0 < abs(column) <= len(names):
        matches.add(column - 1 if column > 0 else filled[max(column, -len(filled))])
    if len(matches) == 1:
        return matches.pop()
    if matches:
        numbers = " and ".join(str(n + 1) for n in sorted(matches))
        raise ValueError(f"{table.path}: {role} {column!r} could mean the columns {numbers}")
    valid = [repr(name) for name in (*names, *arrays) if name]
    listing = ", ".join(valid if len(valid) < 12 else [*valid[:5], "...", *valid[-5:]])
    raise ValueError(
        f"{table.path} has no {column!r} for {role}: pass a column number from 1 to "
        f"{len(names)}, or -1 for the last{', or one of ' if valid else ''}{listing}"
    )


def _is_id(name: str, cells: pd.Series, is_first: bool) -> bool:
    """Return whether the values are row numbers or identifiers. A name alone is not enough."""
    is_index, is_named_id = SAVED_INDEX_NAME.fullmatch(name), ID_NAME.fullmatch(name)
    if not (is_first or is_index or is_named_id):
        return False
    texts = cells.iloc[:SAMPLE_ROW_COUNT].dropna().astype(str).str.strip()
    numbers = np.array([value for value in map(parse_number, texts) if value is not None])
    are_whole = len(numbers) and (numbers % 1 == 0).all() and numbers.max() > 1
    if cells.dtype.kind == "M" or not (are_whole or 2 * len(numbers) < len(texts)):
        return False
    if is_named_id:
        return cells.nunique() >= min(MIN_GROUP_COUNT, len(cells))
    if not name or (is_index and name.lower() != "index"):
        return True
    is_numbering = len(numbers) > 2 and numbers[0] in (0, 1) and (np.diff(numbers) == 1).all()
    # A saved index is text, or row numbers that have perhaps been filtered or shuffled.
    is_saved = is_index and (
        not are_whole or (np.diff(numbers) > 0).all() or numbers.max() < 2 * len(cells)
    )
    return bool((is_numbering or is_saved) and cells.is_unique)


def _parse_ids(cells: pd.Series) -> pd.Series:
    """Return ``cells`` as integers if all are written as integers, and otherwise as strings."""
    if cells.dtype.kind in "iu":
        return cells
    texts = cells.astype("string[pyarrow]").str.strip()
    if texts.str.fullmatch(r"(?:0|-?[1-9]\d{0,17})(?:\.0)?").fillna(False).all():
        return texts.str.removesuffix(".0").astype(np.int64)
    return texts


def _parse_role(table: Table, cells: pd.DataFrame, notation: Notation) -> pd.Series:
    """Return one column's text or, for one-hot columns, the active column's name or number."""
    columns = [Cells(cells[n], partial(table.format_location, column=n), False) for n in cells]
    if len(columns) == 1:
        return columns[0].parse_categories(notation, na_is_gap=True)
    one_hot = np.nan_to_num(np.column_stack([column.parse_numbers(notation) for column in columns]))
    if (invalid := ~np.isin(one_hot, (0, 1)).all(axis=1) | (one_hot.sum(axis=1) > 1)).any():
        row = cells.index[invalid.argmax()] + 1
        raise ValueError(f"{table.path}: row {row} must be one-hot in its label columns")
    names = [table.names[n] for n in cells]
    classes = names if all(names) else list(map(str, range(len(names))))
    codes = np.where(one_hot.any(axis=1), one_hot.argmax(axis=1), -1)
    return pd.Series(pd.Categorical.from_codes(codes, classes))


def _parse_label_array(path: Path, values: np.ndarray, count: int, notation: Notation) -> pd.Series:
    if values.ndim not in (1, 2) or len(values) != count:
        raise ValueError(
            f"{path} must hold one label for each of {count} cases, not {values.shape}"
        )
    cells = pd.DataFrame(values.astype(values.dtype.newbyteorder("=")).reshape(count, -1))
    return _parse_role(Table(path, cells, [""] * cells.shape[1]), cells, notation)
