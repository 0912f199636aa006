"""Parse the input columns of a user's files, infer their kinds and expand them to units."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..support.checks import BIT_TOLERANCE
from .columns import BIT, CATEGORICAL, GAUSSIAN, Columns, build_unscaled_columns
from .encoding import Expanded, expand_cells, expand_table, to_numbers, validate_ranges
from .name_matching import match_names
from .notation import BOOLEANS, Notation
from .roles import MIN_GROUP_COUNT, FileCases
from .type_inference import (
    AUTO,
    INFERRED_KINDS,
    Kinds,
    get_requested_type,
    infer_kind,
    list_kinds,
    share_alphabet,
)
from .values import Locator, parse_columns

MIN_SEQUENCE_LENGTH = 20  # a table with this many columns, all of single letters, holds sequences


class Inputs(NamedTuple):
    columns: Columns
    expanded: Expanded
    ids: np.ndarray
    groups: np.ndarray  # equal for the rows that must stay in one split


class Input(NamedTuple):
    name: str
    entry: Any  # of ``kinds``
    cells: Any
    locate: Locator


def parse_inputs(
    files: list[FileCases],
    kinds: Kinds,
    notation: Notation,
    value_range: Sequence[float] | None,
    real_valued: bool,
) -> Inputs:
    """Join ``files``, of which the first is the training file, and parse their columns as one."""
    table, (names, sources) = files[0].table, _match_files(files)
    is_list = not isinstance(kinds, str | Mapping | None)
    requested: Any = kinds.kinds if isinstance(kinds, Columns) else AUTO if kinds is None else kinds
    listed = list_kinds(requested, requested if is_list else names or range(len(sources)))
    entries = listed if len(listed) == len(sources) else [AUTO] * len(sources)
    entries = [table.kind or entry if entry in INFERRED_KINDS else entry for entry in entries]
    inputs = list(map(partial(_join_input, files), names or [""] * len(sources), entries, sources))
    is_coded = isinstance(table.kind, tuple)  # the format's categories are numbers
    requests = [
        (i.cells, "number" if is_coded else get_requested_type(i.entry), i.locate) for i in inputs
    ]
    parsed, notation = parse_columns(requests, notation, table.typed, table.doubt_points)
    inputs = [i._replace(cells=cells) for i, cells in zip(inputs, parsed, strict=True)]
    inputs = [i for i in inputs if is_list or table.kind or i.cells.notna().any()]

    ids = pd.concat([f.roles.get("ids", pd.Series(range(len(f.table.cells)))) for f in files])
    for index, (_, entry, cells, _) in enumerate(inputs):  # the first unique text names the cases
        is_text = entry == AUTO and cells.dtype == "category"
        if is_text and len(cells.cat.categories) == cells.count() > max(2, 0.9 * len(ids)):
            ids = ids if files[0].has_named_ids else cells
            del inputs[index]
            break
    if not inputs:
        raise ValueError(f"{table.path} has no column left for the inputs")
    for column in inputs:
        _check_finite(column)
    if kinds is None and not table.kind:
        inputs = _convert_plain_inputs(inputs, value_range, real_valued)

    names, entries, parsed, _ = map(list, zip(*inputs, strict=True))
    if is_list and len(listed) != len(inputs):  # the file has one column per unit
        columns = build_unscaled_columns(tuple(listed))
        expanded = expand_table(columns, np.column_stack([*map(to_numbers, parsed)]), strict=True)
    else:
        entries = listed if is_list else entries
        entries = share_alphabet(entries, parsed, "-") if table.kind == CATEGORICAL else entries
        labels = (re.sub(r"row \d+, (?=column)", "", column.locate(0)) for column in inputs)
        inferred = tuple(map(infer_kind, entries, parsed, labels))
        columns = build_unscaled_columns(inferred, tuple(filter(None, names)))
        expanded = expand_cells(columns, inferred, parsed, str(table.path))
        expanded = validate_ranges(columns, expanded, str(table.path), strict=True)
    if value_range is not None or real_valued:  # a marker such as 0 may be a rescaled value
        notation = replace(notation, gaps=None)
    id_array = ids.to_numpy(None if ids.dtype.kind in "iu" else object)
    groups = _find_groups(files, columns, expanded)
    return Inputs(replace(columns, notation=notation), expanded, id_array, groups)


def _join_input(files: list[FileCases], name: str, entry: Any, source: Sequence[Any]) -> Input:
    """``source`` has the input's column index in each file, or None if it is all 0 there."""
    starts = np.cumsum([0, *(len(cases.table.cells) for cases in files)])

    def locate(row: int) -> str:
        n = int(np.searchsorted(starts, row, "right")) - 1
        return files[n].table.format_location(row - starts[n], source[n] or 0)

    parts = [
        cases.table.cells[0] * 0
        if column is None
        else cases.get_cells(column, entry == CATEGORICAL)
        for cases, column in zip(files, source, strict=True)
    ]
    cells = pd.concat(parts, ignore_index=True) if len(parts) > 1 else parts[0]
    if entry == CATEGORICAL and cells.dtype.kind in "iu":
        cells = cells.astype(str)
    is_declared = entry == AUTO and parts[0].dtype == "category"
    return Input(name, CATEGORICAL if is_declared else entry, cells, locate)


def _match_files(files: list[FileCases]) -> tuple[list[str], list[tuple[Any, ...]]]:
    """Return the inputs' names if they are unique, and each input's column index in each file."""
    all_names = [[cases.table.names[n] for n in cases.inputs] for cases in files]
    is_sparse = "sparse" in files[0].table.roles  # such a file omits the columns that are all 0
    names = sorted({*chain(*all_names)}, key=lambda n: (len(n), n)) if is_sparse else all_names[0]
    names, sources = names if all(names) and len({*names}) == len(names) else [], []
    for cases, own_names in zip(files, all_names, strict=True):
        source: list[Any] = cases.inputs
        if names and all(own_names):
            indices = match_names(names, own_names)
            source = [cases.inputs[indices[name]] if name in indices else None for name in names]
        same_shape = (len(own_names), cases.table.shape) == (
            len(all_names[0]),
            files[0].table.shape,
        )
        if not is_sparse and (None in source or not same_shape):
            raise ValueError(
                f"{cases.table.path} must have the same input columns as {files[0].table.path}"
            )
        sources.append(source)
    return names, list(zip(*sources, strict=True))


def _convert_plain_inputs(
    inputs: list[Input], value_range: Sequence[float] | None, real_valued: bool
) -> list[Input]:
    """Without ``kinds``, yes and no are numbers, and numbers are bits unless ``real_valued``."""
    inputs, numbers, (low, high) = list(inputs), {}, value_range or (0, 1)
    for n, (_, _, cells, _) in enumerate(inputs):
        if cells.dtype.kind == "M" and not real_valued:
            inputs[n] = inputs[n]._replace(cells=cells.astype("string").astype("category"))
        elif cells.dtype != "category":
            numbers[n] = to_numbers(cells)
        elif all(str(word).lower() in BOOLEANS for word in cells.cat.categories):
            numbers[n] = to_numbers(cells.astype(str).str.lower().map(BOOLEANS))
    tolerance = BIT_TOLERANCE * (high - low)
    for n, values in numbers.items():
        outside = (values < low - tolerance) | (values > high + tolerance)
        if not real_valued and outside.any():
            minimum, maximum = (f([*map(f, numbers.values())]) for f in (np.nanmin, np.nanmax))
            raise ValueError(
                f"{inputs[n].locate(int(outside.argmax()))} holds {values[outside][0]:g}, outside "
                f"[{low:g}, {high:g}]. The inputs range from {minimum:g} to {maximum:g}: set "
                f"value_range to [{minimum:g}, {maximum:g}], or to the bounds of their scale, to "
                'rescale them. For real values set kinds="auto" (real_valued in the workflow). '
                "Pass any column that is not an input in label or ignore"
            )
        values = ((values - low) / (high - low)).clip(0, 1) if value_range else values
        inputs[n] = inputs[n]._replace(entry=GAUSSIAN if real_valued else BIT, cells=values)
    return inputs


def _check_finite(column: Input) -> None:
    values = to_numbers(column.cells) if column.cells.dtype.kind == "f" else np.zeros(0)
    if (overflows := abs(values) > np.finfo(np.float32).max).any():
        raise ValueError(
            f"{column.locate(int(overflows.argmax()))} holds {values[overflows][0]:g}, which "
            "overflows float32: correct it, or remove its row"
        )


def _find_groups(files: list[FileCases], columns: Columns, expanded: Expanded) -> np.ndarray:
    """Number the rows so that those with one id, or with one sequence, get one negative number."""
    groups = np.arange(len(expanded.units))
    is_letters = all(
        isinstance(k, tuple) and isinstance(k[0], str) and len(k[0]) == 1 for k in columns.kinds
    )
    if files[0].table.kind == CATEGORICAL or (
        is_letters and len(columns.kinds) >= MIN_SEQUENCE_LENGTH
    ):
        packed = np.packbits(expanded.units == 1, axis=1)
        return -1 - np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_inverse=True)[1]
    if "groups" in files[0].roles:  # only the training file's rows are split
        codes, distinct = pd.factorize(files[0].roles["groups"])
        if len(distinct) >= MIN_GROUP_COUNT or "groups" not in files[0].table.roles:
            groups[: len(codes)] = np.where(codes < 0, groups[: len(codes)], -1 - codes)
    return groups
