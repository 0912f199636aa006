"""Kernels that reduce a layer to one number a unit or one a case."""

import numpy as np
from numba import types

from .jit import IN_2D, OUT_1D, kernel
from .memory import load_masked, offset_pointer, store_masked
from .target import LANES, PANEL
from .vector import absolute, broadcast_float, fma, lane_max, lane_sum, select_if_less


@kernel(OUT_1D, types.float32, IN_2D, types.float32)
def add_column_sums(vector: np.ndarray, keep: float, layer: np.ndarray, factor: float) -> None:
    cases, units = layer.shape
    for unit in range(0, units, PANEL):
        left = units - unit
        total = broadcast_float(0.0, PANEL)
        for case in range(cases):
            total = total + load_masked(offset_pointer(layer, case * units + unit), PANEL, left)
        kept = load_masked(offset_pointer(vector, unit), PANEL, left) * keep
        store_masked(offset_pointer(vector, unit), fma(total, factor, kept), left)


@kernel(IN_2D, IN_2D, OUT_1D)
def compute_max_change(before: np.ndarray, after: np.ndarray, out: np.ndarray) -> None:
    cases, units = before.shape
    for case in range(cases):
        largest = total = broadcast_float(0.0, LANES)
        for unit in range(0, units, LANES):
            position, left = case * units + unit, units - unit
            old = load_masked(offset_pointer(before, position), LANES, left)
            change = absolute(load_masked(offset_pointer(after, position), LANES, left) - old)
            largest = select_if_less(largest, change, change, largest)
            total = total + change  # keeps a NaN, which comparisons lose
        out[case] = np.nan if np.isnan(lane_sum(total)) else lane_max(largest)
