"""Fit a model's columns to a learner's ``kinds`` argument and the training data."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..support import checks
from ..units.correlation import CLUSTER_COUNT, MAX_CASES, fit_mixing
from ..units.warping import Warp, fit_positive_warp
from .columns import (
    BIT,
    CATEGORICAL,
    COUNT,
    DATE,
    DATETIME,
    GAUSSIAN,
    GAUSSIAN_KINDS,
    INTEGER,
    POSITIVE,
    SINGLE_UNIT_KINDS,
    WHOLE_KINDS,
    Columns,
    build_bit_columns,
    build_unscaled_columns,
    compute_interval_variances,
    get_gaussian_indices,
)
from .encoding import (
    align_mask,
    expand_table,
    factorize,
    get_value_type,
    has_missing_values,
    impute_means,
    mask_table,
    normalize_category,
    parse_table,
    standardize_units,
    to_numbers,
    to_table,
    validate_ranges,
)
from .name_matching import get_column_names, match_names
from .notation import Notation

AUTO = "auto"
INFERRED_KINDS = AUTO, CATEGORICAL  # the kinds that are inferred from the data
MAX_CATEGORIES = 1000
ID_COUNT_THRESHOLD = 20  # above this count, mostly unique values are ids and not categories
MAX_LEVEL_RANGE = 10  # whole numbers this close together are categories, if they repeat
MIN_SDS_FROM_ZERO = 5  # a Gaussian whose mean is this far from 0 never gives a negative sample
MAX_WARPED_VALUES = 10_000  # that set a positive column's initial scale
MIN_RESIDUAL_SD = 0.01  # of a column's sd, for a column that the others determine
Kinds = str | Sequence[Any] | Mapping[Any, Any] | Columns | None


def encode_training_data(
    x: ArrayLike, kinds: Kinds, known: ArrayLike | None = None, transform: bool = True
) -> tuple[Columns, np.ndarray]:
    """Validate training data. Return its columns, and ``x`` encoded as by ``encode_cases``.

    Unless ``transform``, inferred measurements are "gaussian", and no noise is correlated.
    """
    if kinds is None:
        array, known_mask = checks.validate_masked_cases(x, align_mask(x, known))
        columns = replace(build_bit_columns(array.shape[1]), names=get_column_names(x))
        visible = array if known is None else np.where(known_mask, array, np.float32(np.nan))
    else:
        columns = kinds if isinstance(kinds, Columns) else infer_columns(x, kinds, known, transform)
        columns, visible = fit_columns(columns, x, known, CLUSTER_COUNT * transform)
    if has_missing_values(visible) and (empty := np.isnan(visible).all(axis=0)).any():
        raise ValueError(
            f"x has only missing values in column {columns.units[empty.argmax()]!r}: drop it"
        )
    return columns, visible


def fit_columns(
    columns: Columns, x: ArrayLike, known: ArrayLike | None, cluster_count: int
) -> tuple[Columns, np.ndarray]:
    """Fit the scales, and the correlation within that many clusters. Also return ``x`` encoded."""
    expanded = expand_table(replace(columns, warp=None), x, known, strict=True)
    columns = fit_column_scales(columns, expanded.values)
    visible = standardize_units(columns, validate_ranges(columns, expanded, "x", strict=True))
    indices = get_gaussian_indices(columns)
    if cluster_count and (mixing := fit_mixing(visible[:, indices], cluster_count)) is not None:
        columns = _add_mixing(columns, mixing, visible)
        visible = standardize_units(columns, expanded)
    return columns, visible


def fit_column_scales(columns: Columns, values: np.ndarray) -> Columns:
    """Fit each Gaussian column by itself to its ``values``. A constant column has sd 1."""
    centres, sds = np.zeros(len(columns.sds)), np.ones(len(columns.sds))
    kinds = [kind for kind in columns.kinds if kind in GAUSSIAN_KINDS]
    fields = np.zeros((len(Warp._fields), len(kinds)))
    for index, (unit, kind) in enumerate(zip(get_gaussian_indices(columns), kinds, strict=True)):
        column, variance = values[:, index].astype(np.float64), 0.0
        column, fields[0, index] = column[np.isfinite(column)], kind in WHOLE_KINDS
        if kind in (POSITIVE, COUNT):
            fields[1:, index] = fit_positive_warp(column, fields[0, index])
            column = column[column >= 0][:: 1 + len(column) // MAX_WARPED_VALUES]
        if len(column) and fields[:, index].any():
            column, widths = Warp(*fields[:, index, None]).compute_intervals(column[:, None])
            variance = np.mean(widths**2) / 12
        if len(column):
            centres[unit] = column.mean()
            sds[unit] = np.sqrt(column.var() + variance) if np.ptp(column) else 1.0
    warp = Warp(*fields) if fields.any() else None
    return replace(columns, centres=centres, sds=sds, warp=warp, mixing=None)


def _add_mixing(columns: Columns, mixing: np.ndarray, visible: np.ndarray) -> Columns:
    """``mixing`` and ``visible`` are for the standardised columns. The units keep variance 1."""
    indices, sds = get_gaussian_indices(columns), columns.sds.copy()
    columns = replace(columns, mixing=mixing * sds[indices] / sds[indices, None])
    sample = visible[:: 1 + len(visible) // MAX_CASES].copy()
    complete = np.ix_(~np.isnan(sample[:, indices]).any(axis=1), indices)
    sample[complete] = sample[complete] @ np.linalg.inv(mixing)
    variances = impute_means(columns, sample)[:, indices].var(axis=0, dtype=np.float64)
    variances += compute_interval_variances(columns, sample).mean(axis=0)
    sds[indices] *= np.maximum(np.sqrt(variances), MIN_RESIDUAL_SD)
    return replace(columns, sds=sds)


def build_declared_columns(kinds: Kinds, width: int) -> Columns:
    """Build columns from ``kinds`` alone, for a model constructed from parameters without data."""
    if isinstance(kinds, Columns):
        return kinds
    if kinds is None:
        return build_bit_columns(width)
    entries = [kinds] * width if isinstance(kinds, str) else _to_kind_list(kinds)
    columns = build_unscaled_columns(tuple(map(_parse_kind, entries)))
    return fit_column_scales(columns, np.zeros((0, len(columns.sds))))


def infer_columns(x: Any, kinds: Kinds, known: ArrayLike | None, transform: bool) -> Columns:
    table, names = mask_table(to_table(x), known), get_column_names(x)
    keys = list(names or range(table.shape[1]))
    entries = list_kinds(kinds, keys)
    if len(entries) != len(keys):  # x has one column per visible unit
        return build_unscaled_columns(tuple(map(_parse_kind, entries)))
    cells, notation = parse_table(table, list(map(get_requested_type, entries)), Notation(), "x")
    for index, dtype in enumerate(getattr(table, "dtypes", ())):
        entries[index] = (
            CATEGORICAL if entries[index] == AUTO and dtype == "category" else entries[index]
        )
    if np.ndim(x) == 1:
        entries = share_alphabet(entries, cells)
    labels = [f"x's column {key!r}" for key in keys]
    inferred = (infer_kind(*item, transform) for item in zip(entries, cells, labels, strict=True))
    return replace(build_unscaled_columns(tuple(inferred), names), notation=notation)


def list_kinds(kinds: Kinds, keys: Sequence[Any]) -> list[Any]:
    """Return one entry of ``kinds`` per column, given the columns' names or indices."""
    if isinstance(kinds, Mapping):
        indices = match_names(list(kinds), keys)
        if unknown_keys := [key for key in kinds if key not in indices]:
            raise ValueError(
                f"kinds names {unknown_keys[0]!r}, which is not a column of the inputs"
            )
        by_index = {indices[key]: kind for key, kind in kinds.items()}
        kinds = [by_index.get(index, AUTO) for index in range(len(keys))]
    entries = [kinds] * len(keys) if isinstance(kinds, str) else _to_kind_list(kinds)
    entries = [e if isinstance(e, str) and e in INFERRED_KINDS else _parse_kind(e) for e in entries]
    if len(entries) != len(keys) and any(entry in INFERRED_KINDS for entry in entries):
        raise ValueError(f"kinds has {len(entries)} entries, but there are {len(keys)} columns")
    return entries


def get_requested_type(entry: Any) -> str | None:
    return None if entry == AUTO else get_value_type(entry)


def share_alphabet(entries: list[Any], cells: list[Any], extra: str = "") -> list[Any]:
    """Give all inferred sites of aligned sequences the same categories."""
    letters = {str(letter) for column in cells for letter in factorize(column)[1]} | {*extra}
    alphabet = (*sorted(letters), None)[: max(2, len(letters))]
    return [alphabet if entry in INFERRED_KINDS else entry for entry in entries]


def infer_kind(entry: Any, column: Any, label: str, transform: bool = True) -> Any:
    """Resolve an entry of ``list_kinds`` from its parsed ``column``, which ``label`` describes."""
    if entry not in INFERRED_KINDS:
        return entry
    if entry == AUTO and column.dtype.kind in "biufmM":
        return _infer_numeric_kind(to_numbers(column), column.dtype.kind == "M", transform)
    codes, distinct = factorize(column)
    counts = np.bincount(codes + np.intp(1), minlength=1)[1:]
    count, distinct = counts.sum(), [distinct[index] for index in np.flatnonzero(counts)]
    is_id_column = entry == AUTO and len(distinct) > max(ID_COUNT_THRESHOLD, count / 2)
    if is_id_column or len(distinct) > MAX_CATEGORIES:
        raise ValueError(
            f"{label} has {len(distinct):,} distinct values in {count:,} cases, too many for a "
            "categorical column: drop it (in load_file, by ignore), or convert it to numbers"
        )
    ordered = sorted(distinct, key=lambda value: (isinstance(value, str), value))
    return (*ordered, None, None)[: max(2, len(ordered))]  # a one-hot group needs two units


def _infer_numeric_kind(values: np.ndarray, is_date: bool, transform: bool) -> Any:
    values = values[np.isfinite(values)] if values.dtype.kind == "f" else values
    is_whole = values.dtype.kind != "f" or bool((values == values.round()).all())
    if is_date:
        return DATE if is_whole else DATETIME
    low, high = (float(values.min()), float(values.max())) if len(values) else (0, 0)
    if is_whole and low >= 0 and high <= 1:
        return BIT
    if not transform or low == high:
        return GAUSSIAN
    if is_whole and high - low <= MAX_LEVEL_RANGE:
        levels = np.flatnonzero(np.bincount((values - low).astype(int))) + int(low)
        if (len(values) >= 5 * len(levels) and 2 * len(levels) > high - low) or high - low <= 2:
            return tuple(levels.tolist())
    if low >= 0 and values.mean() < MIN_SDS_FROM_ZERO * values.std():
        return COUNT if is_whole else POSITIVE
    return INTEGER if is_whole else GAUSSIAN


def _to_kind_list(kinds: Any) -> list[Any]:
    if isinstance(kinds, Mapping) or not isinstance(kinds, Iterable):
        raise ValueError(
            f"kinds must be the name of a kind, or a list with one entry per column, not {kinds!r}"
        )
    return list(kinds)


def _parse_kind(entry: Any) -> Any:
    if isinstance(entry, str):
        if entry in INFERRED_KINDS:
            raise ValueError(f"kinds cannot be {entry!r} without data: list the categories")
        return checks.validate_choice(
            "entry of kinds", entry, [*SINGLE_UNIT_KINDS, *INFERRED_KINDS]
        )
    if not isinstance(entry, Iterable):
        return tuple(range(checks.validate_integer("a number of categories in kinds", entry, 2)))
    categories = tuple(cell if cell is None else normalize_category(cell) for cell in entry)
    if not 2 <= len(set(categories)) == len(categories) <= MAX_CATEGORIES:
        raise ValueError(
            f"a column in kinds needs from 2 to {MAX_CATEGORIES:,} distinct categories, "
            f"not {categories[:10]}"
        )
    return categories
