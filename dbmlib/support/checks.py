"""Input validation for the public entry points. Internal functions assume validated input."""

import math
import os
import sys
from collections.abc import Collection, Sequence
from itertools import pairwise
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

KINDS_HINT = 'A model trained with kinds="auto" accepts real, categorical and missing values.'
BIT_TOLERANCE = 1e-5  # for the rounding errors of a scaler
MAX_SPARSE_CLASSES = 20  # above this count, classes must repeat
BYTES_PER_WEIGHT = 24  # lower bound in training: initial and final weights, velocity, temporaries


def to_float_array(name: str, values: ArrayLike, dtype: type = np.float32) -> np.ndarray:
    """Convert ``values`` to a C-contiguous array, with NaN where missing. Copy only if needed."""
    try:
        array = to_dense_array(name, values, np.nan)
        if array.dtype.kind not in "biufO":
            raise TypeError(f"its dtype is {array.dtype}")
        with np.errstate(over="ignore"):
            return np.asarray(array, dtype, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of real numbers: {error}") from error


def validate_finite_array(name: str, values: ArrayLike, dimension_count: int) -> np.ndarray:
    """Convert ``values`` to a non-empty, finite float32 array with ``dimension_count`` axes."""
    array = to_float_array(name, values)
    if array.ndim != dimension_count:
        raise ValueError(
            f"{name} must be {dimension_count}-dimensional, but has shape {array.shape}"
        )
    if array.size == 0:
        empty_axis = "rows" if dimension_count == 2 and len(array) == 0 else "entries"
        raise ValueError(f"{name} is empty: it has no {empty_axis} (shape {array.shape})")
    # min and max reveal any NaN or infinity without allocating a mask the size of the data.
    if not (np.isfinite(array.min()) and np.isfinite(array.max())):
        index = tuple(np.argwhere(~np.isfinite(array))[0].tolist())
        description = "NaN" if np.isnan(array[index]) else "an infinite value"
        raise ValueError(f"{name} must be finite, but holds {description} at index {index}")
    return array


def validate_real_cases(x: ArrayLike, width: int | None = None, name: str = "x") -> np.ndarray:
    """Validate ``x`` as a finite (cases, inputs) array, with ``width`` columns unless None."""
    array = validate_finite_array(name, x, 2)
    if width is not None and array.shape[1] != width:
        raise ValueError(
            f"{name} has the wrong width: {array.shape[1]} columns, "
            f"but the model has {width} visible units"
        )
    return array


def validate_bit_cases(x: ArrayLike, width: int | None = None, name: str = "x") -> np.ndarray:
    """Validate ``x`` as a (cases, inputs) array of bits or probabilities in [0, 1]."""
    try:
        array = validate_real_cases(x, width, name)
    except ValueError as error:
        if "NaN at" in str(error) or "real numbers" in str(error):
            raise ValueError(f"{error}. {KINDS_HINT}") from None
        raise
    low, high = array.min(), array.max()
    if low < -BIT_TOLERANCE or high > 1 + BIT_TOLERANCE:
        raise ValueError(
            f"{name} must lie in [0, 1], but its values range from {low:g} to {high:g}: "
            f"rescale it first (for example, divide 8-bit pixels by 255). {KINDS_HINT}"
        )
    return array.clip(0, 1) if low < 0 or high > 1 else array


def validate_mask(name: str, values: ArrayLike, shape: tuple[int, ...]) -> np.ndarray:
    """Validate ``values`` as a boolean mask of ``shape``. One row is broadcast to all cases."""
    array = to_dense_array(name, values, np.nan)
    if array.shape not in (shape, shape[1:], (1, *shape[1:])):
        raise ValueError(f"{name} must have shape {shape} or {shape[1:]}, not {array.shape}")
    if not np.isin(array, (0, 1)).all():
        raise ValueError(f"{name} must contain only True and False")
    return np.broadcast_to(array.astype(bool), shape)


def validate_masked_cases(
    x: ArrayLike, known: ArrayLike | None, width: int | None = None, name: str = "x"
) -> tuple[np.ndarray, np.ndarray]:
    """Return the validated ``x``, set to 0 wherever ``known`` is false, and the mask."""
    if known is None or (array := to_float_array(name, x)).ndim != 2:
        array = validate_bit_cases(x, width, name)
        return array, np.broadcast_to(True, array.shape)
    # Report a wrong width as an error in x, not in known.
    validate_real_cases(np.zeros_like(array[:1]), width, name)
    known = validate_mask("known", known, array.shape)
    return validate_bit_cases(np.where(known, array, 0), width, name), known


def validate_labels(y: ArrayLike, case_count: int, name: str = "y") -> np.ndarray:
    array = to_dense_array(name, y, None)
    if array.shape != (case_count,):
        raise ValueError(
            f"{name} must hold one label for each of {case_count} cases, not {array.shape}"
        )
    missing = [row for row, label in enumerate(array.tolist()) if label is None or label != label]
    if missing:
        raise ValueError(f"{name} holds NaN or None at index {missing[0]}")
    return array


def validate_classes(y: np.ndarray) -> np.ndarray:
    try:
        unique_labels = np.unique(y)
    except TypeError as error:
        raise ValueError(
            f"y must not mix label types, such as strings and numbers: {error}"
        ) from None
    numbers = np.array(unique_labels.tolist())
    is_fractional = numbers.dtype.kind == "f" and (numbers % 1 != 0).any()
    if len(unique_labels) > max(MAX_SPARSE_CLASSES, len(y) / (10 if is_fractional else 2)):
        raise ValueError(
            f"y has {len(unique_labels):,} distinct values in {len(y):,} cases, so it is a "
            "continuous target or an id: pass class labels, for example by binning it"
        )
    if len(unique_labels) < 2:
        raise ValueError(
            f"y must hold at least two classes, but holds only one class, {unique_labels[0]}"
        )
    return unique_labels


def check_model_memory(units: Sequence[int]) -> None:
    required_bytes = BYTES_PER_WEIGHT * sum(below * above for below, above in pairwise(units))
    _require_memory(f"a model of {'-'.join(map(str, units))} units", required_bytes)


def validate_integer(name: str, value: Any, minimum: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise ValueError(f"{name} must be a whole number, at least {minimum}, not {value!r}")
    return int(value)


def validate_positive(name: str, value: Any) -> float:
    if validate_range(name, value, -math.inf) <= 0:
        raise ValueError(f"{name} must be above 0, not {value!r}")
    return float(value)


def validate_range(name: str, value: Any, minimum: float = 0.0, below: float = math.inf) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise ValueError(f"{name} must be a finite number, not {value!r}")
    if not minimum <= float(value) < below:
        raise ValueError(f"{name} must lie in [{minimum:g}, {below:g}), not {value!r}")
    return float(value)


def validate_choice(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"unknown {name} {value!r}: choose from {', '.join(choices)}")
    return value


def get_memory_bytes() -> float:
    """Return the physical memory in bytes, or infinity if the system does not report it."""
    try:
        return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    except (AttributeError, ValueError):
        return math.inf


def _require_memory(description: str, required_bytes: float) -> None:
    if required_bytes > get_memory_bytes():
        raise ValueError(
            f"{description} needs at least {required_bytes / 2**30:,.1f} GiB of memory, "
            f"and this machine has {get_memory_bytes() / 2**30:,.1f}"
        )


def to_dense_array(
    name: str, values: Any, fill_value: float | None, as_objects: bool = False
) -> np.ndarray:
    """Convert ``values`` to a dense array, with ``fill_value`` for masked or missing entries."""
    if hasattr(values, "toarray"):  # SciPy's sparse matrices
        _require_memory(f"{name}, once dense,", 4 * math.prod(values.shape))
        return (values.astype(np.float32) if values.dtype.kind != "c" else values).toarray()
    if np.ma.is_masked(values):
        return np.where(values.mask, np.array(fill_value), values.data)
    array = np.asarray(values, object if as_objects else None)
    if array.dtype == object and (pandas := sys.modules.get("pandas")):
        return np.where(pandas.isna(array), np.array(fill_value), array)
    return array
