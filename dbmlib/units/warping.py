"""Positive and whole-number columns, as invertible functions of Gaussian units.

A positive value is ``knee * softplus(y / knee)``. That is exponential in y far below the knee and
linear far above it, so one family covers skewed and nearly symmetric columns.

A whole number, or an exact zero, stands for an interval of y. Its probability is bounded by
spreading it evenly over the interval (Theis, van den Oord and Bethge, 2016), which needs only the
interval's midpoint and width.
"""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

KNEES = 4.0 ** np.arange(-2, 6)  # candidates, in medians of the column
ZERO_WIDTHS = 2.0 ** np.arange(-4, 5, 0.25)  # candidates, in standard deviations of y
MIN_ZERO_CLUSTER = 0.05  # the fraction of zeros, beyond twice that of the next value
MAX_FITTED_VALUES = 1000


class Warp(NamedTuple):
    """Each field has one entry per Gaussian unit."""

    steps: np.ndarray  # 1 for whole numbers, and otherwise 0
    knees: np.ndarray  # 0 if values may be negative
    floors: np.ndarray  # values below it are 0
    zero_widths: np.ndarray  # of the interval of y that stands for 0

    def compute_intervals(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the midpoint and width of each value's interval of y. A real value has width 0."""
        midpoints, widths = values.astype(np.float64), np.tile(self.steps, (len(values), 1))
        for index in np.flatnonzero(self.knees):
            step, knee, floor, zero_width = (field[index] for field in self)
            column = midpoints[:, index]
            high = low = _invert_softplus(np.maximum(column + step / 2, floor), knee)
            if step:
                low = _invert_softplus(np.maximum(column - step / 2, floor), knee)
            if floor:
                is_zero, edge = column < floor, _invert_softplus(floor, knee)
                low, high = np.where(is_zero, edge - zero_width, low), np.where(is_zero, edge, high)
            midpoints[:, index], widths[:, index] = (low + high) / 2, high - low
        return midpoints, widths

    def compute_values(self, y: np.ndarray) -> np.ndarray:
        knees = np.where(self.knees, self.knees, 1)
        with np.errstate(invalid="ignore"):
            positive = np.maximum(knees * np.logaddexp(0, y / knees), np.finfo(float).tiny)
        values = np.where(self.knees, np.where(positive < self.floors, 0, positive), y)
        return np.where(self.steps, values.round(), values)

    def compute_log_jacobians(self, values: np.ndarray, widths: np.ndarray) -> np.ndarray:
        """Return the log of each interval's width or, for a real value, of dy/dx."""
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            log_slopes = np.where(self.knees, -np.log(-np.expm1(-values / self.knees)), 0)
            return np.where(widths > 0, np.log(widths), log_slopes)

    def find_impossible(self, values: np.ndarray) -> np.ndarray:
        return (self.knees > 0) & ((values < 0) | ((values == 0) & (self.floors == 0)))


def fit_positive_warp(values: np.ndarray, step: float) -> tuple[float, ...]:
    """Return the fields after ``steps`` under which ``values`` are most nearly Gaussian."""
    lowest = values.min(initial=np.inf, where=values > 0)
    if np.isinf(lowest):
        return 1.0, 0.5, 1.0
    floor = 0.5 if step else lowest / 2 * (values == 0).any()
    sample = np.append(values[:: 1 + len(values) // MAX_FITTED_VALUES], lowest)[:, None]
    sample = sample[sample[:, 0] >= 0]

    def select_best(cases: np.ndarray, knees: np.ndarray, zero_widths: np.ndarray) -> int:
        warp = Warp(*np.broadcast_arrays(step, knees, floor, zero_widths))
        midpoints, widths = warp.compute_intervals(np.repeat(cases, len(warp.knees), axis=1))
        variances = midpoints.var(axis=0) + (widths**2).mean(axis=0) / 12 + 1e-300
        log_jacobians = warp.compute_log_jacobians(cases, widths).mean(axis=0)
        return int(np.argmax(log_jacobians - np.log(variances) / 2))

    positive = sample[sample[:, 0] > 0]
    knees = np.median(positive) * KNEES
    knee = knees[select_best(positive, knees, np.ones(1))]
    y, share = _invert_softplus(positive, knee), np.mean(sample == 0)
    widths = max(y.std(), lowest) * ZERO_WIDTHS
    if share <= MIN_ZERO_CLUSTER + 2 * np.mean(sample == lowest):
        return knee, floor, widths[select_best(sample, knee, widths)] if floor else 0.0
    # Zeros are a cluster of their own. One Gaussian should put their share below the floor.
    y = y - _invert_softplus(np.array(floor), knee)
    means = (1 - share) * y.mean() - share * widths / 2
    sds = np.sqrt((1 - share) * np.mean(y**2) + share * widths**2 / 3 - means**2)
    return knee, floor, widths[abs(means / sds + NormalDist().inv_cdf(share)).argmin()]


def _invert_softplus(values: np.ndarray, knee: float) -> np.ndarray:
    return values + knee * np.log(-np.expm1(-values / knee))
