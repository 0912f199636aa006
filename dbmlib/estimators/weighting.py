"""Apply ``sample_weight`` by repeating rows."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..support import checks
from ..tables.encoding import to_table

MIN_RESAMPLED_COUNT = 5000  # rows; few cases are repeated, so that rounding barely changes a weight
MAX_GROWTH = 10  # the factor by which whole weights may multiply a large table


def select_weighted_rows(
    x: Any, sample_weight: ArrayLike | None, seed: int, labels: np.ndarray | None = None
) -> np.ndarray:
    """Return row indices in which each row occurs in proportion to its weight.

    They are sorted by the rows' values, so a whole weight equals that many copies of the row,
    wherever in ``x`` the copies are.
    """
    table, random = to_table(x, "X"), np.random.default_rng(seed)
    if hasattr(table, "iloc"):
        from pandas.util import hash_pandas_object

        keys = hash_pandas_object(table.astype(str), index=False).to_numpy()
    else:
        keys = np.nan_to_num(
            np.einsum("ij,j->i", table, random.random(table.shape[1]), dtype=float)
        )
    order = np.lexsort(
        [keys] if labels is None else [np.unique(labels, return_inverse=True)[1], keys]
    )
    if sample_weight is None:
        return order
    weights = checks.to_float_array("sample_weight", sample_weight, np.float64)
    weights = np.full(len(order), weights) if weights.ndim == 0 else weights
    if weights.shape != order.shape:
        raise ValueError(f"sample_weight must have shape {order.shape}, not {weights.shape}")
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise ValueError("sample_weight must be finite and not negative, and not all zero weights")
    weights, count = weights[order], max(len(order), MIN_RESAMPLED_COUNT)
    for counts in weights, weights / weights[weights > 0].min():
        if np.allclose(counts, counts.round(), atol=0) and counts.sum() <= MAX_GROWTH * count:
            return np.repeat(order, counts.round().astype(int))
    edges = np.floor(weights.cumsum() * count / weights.sum() + random.random())  # systematic
    return np.repeat(order, np.diff(edges, prepend=0).astype(int))


def take_rows(x: Any, rows: np.ndarray) -> Any:
    if not (hasattr(x, "iloc") or isinstance(x, np.ndarray)):
        x = np.asarray(x) if np.ndim(x) == 1 else to_table(x, "X")
    return x.iloc[rows] if hasattr(x, "iloc") else x[rows]
