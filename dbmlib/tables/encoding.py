"""Validate a user's table or array of visible units, and encode it for a model.

The result is float32, with one-hot categories, standardised Gaussian values and NaN where missing.
An array of numbers is encoded without pandas.
"""

import warnings
from collections.abc import Sequence
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..support import checks
from ..units.correlation import project
from .columns import (
    BIT,
    DATE,
    DATETIME,
    GAUSSIAN,
    SINGLE_UNIT_KINDS,
    Columns,
    IndexedUnits,
    get_gaussian_indices,
    get_unit_mask,
    get_unit_spans,
    has_only_bits,
    standardize_values,
    unstandardize_values,
)
from .name_matching import match_category_codes, match_column_order, match_names
from .notation import Notation

CHUNK_SIZE = 2**16  # values
SUM_TOLERANCE = 1e-3  # allowed deviation from 1 of the sum of a group's probabilities
UNSEEN_LOG_P = np.log(1e-6)  # small enough to leave the other values' probabilities normalised
MAX_UNSEEN_BITS = 0.05  # a larger fraction of bits outside [0, 1] means unscaled input


class Expanded(NamedTuple):
    """A table with one column per unit, on the original scale."""

    units: np.ndarray  # float32; the entries of Gaussian units are placeholders
    values: np.ndarray  # of the Gaussian units, in full precision
    unseen: np.ndarray  # per case, the number of values that the columns cannot hold


def to_table(x: Any, name: str = "x") -> Any:
    """Return a 2-D array of numbers, or else a data frame. Sequences get a column per letter."""
    if not hasattr(x, "iloc") or x.ndim == 1:
        names = getattr(x, "columns", None)  # of another library's data frame
        array = checks.to_dense_array(name, x, np.nan)
        is_mixed_list = isinstance(x, list | tuple) and array.dtype.kind == "U"
        x = checks.to_dense_array(name, x, np.nan, as_objects=True) if is_mixed_list else array
        if x.ndim == 1 and len(x) and x.dtype.kind in "OU" and isinstance(x[0], str):
            if np.ptp(lengths := np.char.str_len(x := x.astype(str))):
                raise ValueError(
                    f"{name}'s sequences must be aligned, but have from {lengths.min()} to "
                    f"{lengths.max()} letters"
                )
            x = x.astype(f"U{lengths[0]}").view("U1").reshape(len(x), -1)
        if x.ndim == 2 and (x.dtype.kind in "OUSM" or names is not None):
            import pandas as pd

            x = pd.DataFrame(x, columns=names).infer_objects()
    if x.ndim != 2 or not x.size:
        checks.validate_finite_array(name, np.zeros(x.shape), 2)
    if any(dtype.kind == "c" for dtype in (x.dtypes if hasattr(x, "iloc") else [x.dtype])):
        raise ValueError(f"{name} must be an array of real numbers, but is complex")
    return x


def mask_table(table: Any, known: ArrayLike | None) -> Any:
    """Set ``table`` to NaN wherever ``known`` is false. A labelled ``known`` goes by its labels."""
    if known is None:
        return table
    if not hasattr(table, "iloc"):
        return np.where(checks.validate_mask("known", known, table.shape), table, np.nan)
    return table.where(checks.validate_mask("known", align_mask(table, known), table.shape))


def align_mask(x: Any, known: Any) -> Any:
    """Reorder a data frame or series ``known`` as the columns and rows of the data frame ``x``."""
    if not (hasattr(known, "iloc") and hasattr(x, "iloc")):
        return known
    labels = tuple(known.axes[-1])
    if labels not in (tuple(x.columns), tuple(range(len(labels)))):
        indices = match_names(x.columns, labels)
        if absent := [label for label in x.columns if label not in indices]:
            raise ValueError(f"known lacks the column {absent[0]!r} of x")
        known = known.take([indices[label] for label in x.columns], axis=known.ndim - 1)
    if known.ndim == 2 and known.index.is_unique and x.index.isin(known.index).all():
        known = known.loc[x.index]
    return known.to_numpy()


def parse_table(
    table: Any, value_types: Sequence[str | None], notation: Notation, name: str
) -> tuple[list[Any], Notation]:
    """Return each column as an array of numbers, or as a series of dates or categories."""
    if not hasattr(table, "iloc"):
        return list(notation.replace_markers(table).T), notation
    from .values import parse_columns

    def locate(key: Any, row: int) -> str:
        return f"{name}'s column {key!r}, at row {row},"

    columns = zip(table.items(), value_types, strict=True)
    return parse_columns([(c, t, partial(locate, key)) for (key, c), t in columns], notation)


def get_value_type(kind: Any) -> str:
    return "date" if kind in (DATE, DATETIME) else "number" if kind in SINGLE_UNIT_KINDS else "text"


def encode_cases(
    columns: Columns, x: ArrayLike, known: ArrayLike | None = None, name: str = "x"
) -> np.ndarray:
    """Encode ``x`` as visible units. An entry is missing wherever ``known`` is false."""
    return encode_scored_cases(columns, x, known, name)[0]


def encode_scored_cases(
    columns: Columns, x: ArrayLike, known: ArrayLike | None = None, name: str = "x"
) -> tuple[np.ndarray, Any]:
    """As ``encode_cases``, and also return the log-probability of each case's unseen values."""
    if has_only_bits(columns) and not columns.gaps and match_column_order(columns, x, name) is None:
        known = align_mask(x, known)
        array, known_mask = checks.validate_masked_cases(x, known, len(columns.sds), name)
        return array if known is None else np.where(known_mask, array, np.float32(np.nan)), 0.0
    expanded = expand_table(columns, x, known, name, strict=not columns.gaps)
    visible = standardize_units(columns, expanded, name)
    if not columns.gaps and known is None:
        checks.validate_finite_array(name, visible, 2)
    return visible, UNSEEN_LOG_P * expanded.unseen


def expand_table(
    columns: Columns,
    x: ArrayLike,
    known: ArrayLike | None = None,
    name: str = "x",
    strict: bool = False,
) -> Expanded:
    """First step of ``encode_cases``. A value that its column cannot hold becomes NaN.

    If ``strict``, a number outside its column's range raises ValueError instead.
    """
    table, order = to_table(x, name), match_column_order(columns, x, name)
    if order is not None and hasattr(known, "iloc"):  # it need not cover the unused columns
        table, order = table.iloc[:, order], None
    table = mask_table(table, known)
    table = table if order is None else table.iloc[:, order]
    if table.shape[1] not in (len(columns.sds), len(columns.kinds)):
        raise ValueError(
            f"{name} has the wrong width: {table.shape[1]} columns, but the model has "
            f"{len(columns.kinds)} columns, in {len(columns.sds)} visible units"
        )
    is_expanded = table.shape[1] == len(columns.sds)
    if is_expanded and not hasattr(table, "iloc"):
        indices, units = get_gaussian_indices(columns), checks.to_float_array(name, table).copy()
        values = table if len(indices) == table.shape[1] else table[:, indices]
        unseen = np.zeros(len(table), int)
        expanded = Expanded(units, columns.notation.replace_markers(values), unseen)
    else:
        kinds = columns.kinds
        if is_expanded:
            sizes = get_unit_spans(columns)[1]
            kinds = tuple(np.repeat([k if isinstance(k, str) else BIT for k in kinds], sizes))
        cells, _ = parse_table(table, list(map(get_value_type, kinds)), columns.notation, name)
        expanded = expand_cells(columns, kinds, cells, name)
    if is_expanded:
        _validate_groups(columns, expanded.units, name)
    return validate_ranges(columns, expanded, name, strict)


def expand_cells(columns: Columns, kinds: Sequence[Any], cells: list[Any], name: str) -> Expanded:
    """Fill the units from the parsed ``cells``, which have one entry per entry of ``kinds``."""
    count, indices = len(cells[0]), get_gaussian_indices(columns)
    units, unseen = np.zeros((count, len(columns.sds)), np.float32), np.zeros(count, int)
    values, start, bits = np.empty((count, len(indices)), order="F"), 0, {}
    for index, (kind, column) in enumerate(zip(kinds, cells, strict=True)):
        if kind == BIT:
            bits[start] = to_numbers(column)
        elif kind in SINGLE_UNIT_KINDS:
            values[:, np.searchsorted(indices, start)] = to_numbers(column)
        else:
            codes, distinct = factorize(column)
            matches = match_category_codes(kind, distinct)
            absent = [v not in matches and v not in columns.notation.markers for v in distinct]
            if any(absent) and (is_unseen := np.append(absent, False)[codes]).any():
                key = columns.names[index] if columns.names else index
                _warn_unseen(
                    f"{name}'s column {key!r} holds {distinct[codes[is_unseen.argmax()]]!r}"
                )
                unseen += is_unseen
            codes = np.array([*(matches.get(value, -1) for value in distinct), -1])[codes]
            units.reshape(-1)[np.arange(start, units.size, units.shape[1]) + codes.clip(0)] = 1
            units[np.flatnonzero(codes < 0), start : start + len(kind)] = np.nan
        start += 1 if kind in SINGLE_UNIT_KINDS else len(kind)
    if bits:
        targets = slice(None) if len(bits) == units.shape[1] else list(bits)
        units[:, targets] = np.array(list(bits.values()), np.float32).T
    return Expanded(units, values, unseen)


def validate_ranges(columns: Columns, expanded: Expanded, name: str, strict: bool) -> Expanded:
    """Count the numbers that their columns cannot hold as unseen, or refuse them."""
    (units, values, unseen), indices = expanded, get_gaussian_indices(columns)

    def count_unseen(part: np.ndarray, targets: np.ndarray, invalid: np.ndarray, rule: str) -> None:
        row, index = np.argwhere(invalid)[0]
        where = (
            f"{name} holds {part[row, index]:g} at row {row} of {columns.units[targets[index]]!r}"
        )
        is_unscaled = part is not values and invalid.sum() > max(10, MAX_UNSEEN_BITS * invalid.size)
        if np.isinf(part[row, index]):
            raise ValueError(f"{where}, but no value may be infinite")
        if strict or is_unscaled:
            raise ValueError(f"{where}, but {rule}")
        _warn_unseen(where)
        unseen[:] += invalid.sum(axis=1)

    if np.isinf(values).any():
        count_unseen(values, indices, np.isinf(values), "")
    if columns.warp is not None and (invalid := columns.warp.find_impossible(values)).any():
        count_unseen(values, indices, invalid, 'it must be positive: set its kind to "gaussian"')
        values = np.where(invalid, np.nan, values)
    if len(bit_indices := np.flatnonzero(get_unit_mask(columns, BIT))):
        bits = units if has_only_bits(columns) else units[:, bit_indices]
        if np.fmin.reduce(bits, None) < 0 or np.fmax.reduce(bits, None) > 1:
            if (invalid := abs(bits - 0.5) > 0.5 + checks.BIT_TOLERANCE).any():
                rule = 'a bit must lie in [0, 1]: rescale it, or set its kind to "gaussian"'
                count_unseen(bits, bit_indices, invalid, rule)
            units[:, bit_indices] = np.where(invalid, np.nan, bits.clip(0, 1))
    return Expanded(units, values, unseen)


def standardize_units(columns: Columns, expanded: Expanded, name: str = "x") -> np.ndarray:
    """Second step of ``encode_cases``: write the Gaussian units into ``expanded.units``."""
    (visible, values, _), indices = expanded, get_gaussian_indices(columns)
    size = max(1, CHUNK_SIZE // max(1, len(indices)))
    for rows in (slice(n, n + size) for n in range(0, len(values) if len(indices) else 0, size)):
        standardized = standardize_values(columns, values[rows])
        if (abs(standardized) > np.finfo(np.float32).max).any():
            raise ValueError(f"{name} holds a value that is infinite in float32, once standardised")
        visible[rows, indices] = standardized
    return visible


def merge_units(columns: Columns, expanded: Expanded) -> np.ndarray:
    """Return one array on the original scale. It is float64 if any unit is Gaussian."""
    if not expanded.values.size:
        return expanded.units
    units = expanded.units.astype(np.float64)
    units[:, get_gaussian_indices(columns)] = expanded.values
    return units


def merge_filled(
    columns: Columns, x: Any, known: ArrayLike | None, filled: np.ndarray
) -> np.ndarray:
    """Decode ``filled``, keeping the known values of ``x`` exactly, and a data frame's index."""
    with warnings.catch_warnings(action="ignore"):  # encoding x has warned already
        given = merge_units(columns, expand_table(columns, x, known))
    units = np.where(np.isnan(given), unstandardize_values(columns, filled), given)
    if not hasattr(x, "iloc"):
        return units
    indexed = units.view(IndexedUnits)
    indexed.index = x.index
    return indexed


def encode_complete_states(columns: Columns, x: ArrayLike, name: str = "x") -> np.ndarray:
    """Encode ``x`` with ``encode_cases``, and require each case to be a complete visible state."""
    visible = encode_cases(columns, x, name=name)
    if has_missing_values(visible):
        raise ValueError(
            f"{name} has missing values in {np.isnan(visible).any(axis=1).sum()} rows, or unseen "
            "ones. log_likelihood and reverse_ais require complete rows; use lower_bound."
        )
    if not np.isin(visible[:, ~get_unit_mask(columns, GAUSSIAN)], (0, 1)).all():
        raise ValueError(
            f"{name} must hold only 0s and 1s: the probability of a case with fractional values "
            "is undefined"
        )
    return visible


def has_missing_values(visible: np.ndarray) -> bool:
    return bool(np.isnan(visible.min()))


def impute_means(columns: Columns, visible: np.ndarray) -> np.ndarray:
    """Replace each missing value with its unit's mean or, if it is correlated, its regression."""
    if not has_missing_values(visible):
        return visible
    if correlation := columns.correlation:
        (visible, ranks, _), indices = correlation.split(visible), correlation.indices
        for rows, basis, _ in correlation.iterate_bases(ranks > 0):
            visible[np.ix_(rows, indices)] -= project(basis, visible[np.ix_(rows, indices)])
    missing, sizes = np.isnan(visible), get_unit_spans(columns)[1]
    means = np.nansum(visible, axis=0, dtype=np.float64) / np.maximum((~missing).sum(axis=0), 1)
    default_means = ~get_unit_mask(columns, GAUSSIAN) / np.maximum(np.repeat(sizes, sizes), 2)
    return np.where(
        missing, np.where(missing.all(axis=0), default_means, means).astype(np.float32), visible
    )


def normalize_category(cell: Any) -> Any:
    """Convert ``cell`` to a str, int or float, so that it can be stored as JSON."""
    cell = float(cell) if isinstance(cell, Decimal) else cell
    cell = cell.item() if isinstance(cell, np.number | np.bool_ | np.str_) else cell
    return cell if isinstance(cell, str | int | float) else str(cell)


def factorize(column: Any) -> tuple[np.ndarray, list[Any]]:
    """Return a parsed column's index into its distinct values, -1 where missing, and the values."""
    if isinstance(column, np.ndarray):
        distinct = np.unique(column[is_present := column == column])
        codes = np.where(is_present, np.searchsorted(distinct, column), -1)
    elif column.dtype == "category":
        codes, distinct = column.array.codes, column.array.categories
    else:
        codes, distinct = column.factorize()
    return codes, list(map(normalize_category, distinct))


def to_numbers(column: Any) -> np.ndarray:
    """Return a parsed column as an array. Dates are days since 1970, and durations are days."""
    if isinstance(column, np.ndarray):
        return column
    if column.dtype.kind == "M":
        column = column.dt.tz_convert(None) if column.dt.tz else column
        column = column - np.datetime64(0, "s")
    if column.dtype.kind == "m":
        column = column / np.timedelta64(1, "D")
    is_plain = isinstance(column.dtype, np.dtype)
    return column.to_numpy() if is_plain else column.to_numpy(np.float64, na_value=np.nan)


def _warn_unseen(description: str) -> None:
    message = f"{description}, which training never saw. It is scored as very unlikely."
    warnings.warn(message, RuntimeWarning, stacklevel=6)


def _validate_groups(columns: Columns, units: np.ndarray, name: str) -> None:
    """Validate the one-hot groups. If any unit of a group is NaN, set the whole group to NaN."""
    for start, size in zip(*get_unit_spans(columns), strict=True):
        if size > 1:
            sums = (group := units[:, start : start + size]).sum(axis=1)
            if (invalid := (abs(sums - 1) > SUM_TOLERANCE) | (group < 0).any(axis=1)).any():
                raise ValueError(
                    f"{name} holds {group[invalid.argmax()]} at row {invalid.argmax()}, from "
                    f"{columns.units[start]!r} on, but a categorical column's units must be "
                    "one-hot, or probabilities that sum to 1"
                )
            group[np.isnan(sums)] = np.nan
