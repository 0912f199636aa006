"""Gibbs sampling of one hidden unit after another, with Gaussian units summed out."""

import numpy as np

from .jit import IN_2D, OUT_2D, kernel
from .memory import load_masked, offset_pointer, store_masked
from .target import LANES
from .vector import broadcast_float, fma, lane_sum


@kernel(OUT_2D, IN_2D, OUT_2D, IN_2D, IN_2D)
def scan(
    hidden: np.ndarray,
    margins: np.ndarray,
    means: np.ndarray,
    transposed_values: np.ndarray,
    free: np.ndarray,
) -> None:
    """``margins`` are the fields less their thresholds. ``transposed_values`` is W.T."""
    inputs = means.shape[1]
    for row in range(len(hidden)):
        row_offset, mask = row * inputs, row * inputs if len(free) > 1 else 0
        for unit in range(len(transposed_values)):
            old, total = hidden[row, unit], broadcast_float(0.0, LANES)
            for first in range(0, inputs, LANES):
                left = inputs - first
                weights = load_masked(
                    offset_pointer(transposed_values, unit * inputs + first), LANES, left
                )
                halfway = fma(
                    weights,
                    0.5 - old,
                    load_masked(offset_pointer(means, row_offset + first), LANES, left),
                )
                total = fma(
                    weights * load_masked(offset_pointer(free, mask + first), LANES, left),
                    halfway,
                    total,
                )
            new = np.float32(margins[row, unit] + lane_sum(total) > 0)
            hidden[row, unit] = new
            for first in range(0, inputs if new != old else 0, LANES):
                left = inputs - first
                weights = load_masked(
                    offset_pointer(transposed_values, unit * inputs + first), LANES, left
                )
                moved = fma(
                    weights,
                    new - old,
                    load_masked(offset_pointer(means, row_offset + first), LANES, left),
                )
                store_masked(offset_pointer(means, row_offset + first), moved, left)
