"""A few Polak-Ribière steps. The vectors stay on the device; SciPy sees only the step length."""

import warnings
from collections.abc import Callable
from typing import Protocol

import numpy as np

from ..backend import Array

VISIBLE_GAIN = 1e-6  # of the loss: a smaller trial step is lost in rounding, and never grows again


class Point(Protocol):
    parameters: Array

    @property
    def loss(self) -> float: ...

    @property
    def gradient(self) -> Array:
        """Asked for only where a search starts."""

    def along(self, step: Array) -> "Line": ...


Line = Callable[[float], tuple[Point, float]]  # so many steps on -> the point, and the slope there


def minimize(point: Point, gains: list[float]) -> tuple[Point, list[float]]:
    """Take one line search for each of ``gains``, and return where they end.

    A gain is the first-order fall in the loss that its search tries first. The gains that come
    back suit the next batch, where they save most of the trial steps.
    """
    gains, old = list(gains), point.gradient
    direction = -old
    for search, gain in enumerate(gains):
        gradient = point.gradient
        if search:
            beta = float(gradient @ (gradient - old)) / float(old @ old)
            direction, old = max(beta, 0.0) * direction - gradient, gradient
        slope = float(gradient @ direction)
        if slope >= 0:
            direction, slope = -gradient, -float(gradient @ gradient)
        if not slope < -1e-20:
            break
        length, point = _line_search(point, direction * (gain / -slope), -gain)
        gains[search] = max(gain * (length or 0.01), VISIBLE_GAIN * abs(point.loss), 1e-12)
    return point, gains


def _line_search(start: Point, step: Array, slope: float) -> tuple[float, Point]:
    """The best point seen on the way to one that meets the strong Wolfe conditions."""
    from scipy.optimize import line_search

    line, seen, best = start.along(step), {0.0: (start.loss, slope)}, (0.0, start)

    def at(position: np.ndarray) -> tuple[float, float]:
        nonlocal best
        length = float(position[0])
        if length not in seen:
            point, slope = line(length)
            seen[length] = point.loss, slope
            if point.loss < best[1].loss:
                best = length, point
        return seen[length]

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*line search")  # the best point seen will do
        line_search(lambda t: at(t)[0], lambda t: [at(t)[1]], np.zeros(1), np.ones(1), c2=0.4)
    return best
