"""Kernels that act on a layer elementwise. A task is a band of rows."""

import numpy as np
from numba import types

from .atomics import bind
from .functions import exp_negative_abs, logistic, uniform
from .jit import IN_2D, OUT_2D, QUEUE, inlined, kernel, routine
from .memory import load_masked, offset_pointer, store_masked
from .target import LANES
from .task_queue import run_parallel
from .vector import fma, select_if_less

BAND = 10


@inlined
def count_bands(layer: np.ndarray) -> int:
    return (len(layer) + BAND - 1) // BAND


@inlined
def get_row_range(band: int, layer: np.ndarray) -> range:
    return range(band * BAND, min(band * BAND + BAND, len(layer)))


@inlined
def get_bias_offset(bias: np.ndarray, row: int) -> int:
    """Return the offset of a case's biases in the flattened ``bias``."""
    return row * bias.shape[1] if len(bias) > 1 else 0


@inlined
def get_index_range(band: int, layer: np.ndarray) -> tuple[int, int]:
    """Return a band's start and stop indices in the flattened layer."""
    rows = get_row_range(band, layer)
    return rows.start * layer.shape[1], rows.stop * layer.shape[1]


@routine
def _activate(
    band: int,
    total: np.ndarray,
    bias: np.ndarray,
    scale: float,
    sample: bool,
    start: np.uint64,
    out: np.ndarray,
) -> None:
    units = out.shape[1]
    for row in get_row_range(band, out):
        bias_offset = get_bias_offset(bias, row)
        for unit in range(0, units, LANES):
            position, left = row * units + unit, units - unit
            biases = load_masked(offset_pointer(bias, bias_offset + unit), LANES, left)
            x = fma(load_masked(offset_pointer(total, position), LANES, left), scale, biases)
            activity = logistic(x, exp_negative_abs(x))
            if sample:
                activity = select_if_less(uniform(start, row, unit, units), activity, 1.0, 0.0)
            store_masked(offset_pointer(out, position), activity, left)


@kernel(QUEUE, IN_2D, IN_2D, types.float32, types.boolean, types.uint64, OUT_2D)
def activate(
    queue: np.ndarray,
    total: np.ndarray,
    bias: np.ndarray,
    scale: float,
    sample: bool,
    start: np.uint64,
    out: np.ndarray,
) -> None:
    """``σ(scale * total + bias)``, or if ``sample``, states drawn from it."""
    run_parallel(queue, bind(_activate, (total, bias, scale, sample, start, out)), count_bands(out))


@routine
def _draw(band: int, probabilities: np.ndarray, start: np.uint64, out: np.ndarray) -> None:
    units = out.shape[1]
    for row in get_row_range(band, out):
        for unit in range(0, units, LANES):
            position, left = row * units + unit, units - unit
            probability = load_masked(offset_pointer(probabilities, position), LANES, left)
            states = select_if_less(uniform(start, row, unit, units), probability, 1.0, 0.0)
            store_masked(offset_pointer(out, position), states, left)


@kernel(QUEUE, IN_2D, types.uint64, OUT_2D)
def draw(queue: np.ndarray, probabilities: np.ndarray, start: np.uint64, out: np.ndarray) -> None:
    run_parallel(queue, bind(_draw, (probabilities, start, out)), count_bands(out))


@routine
def _backpropagate_sigmoid(
    band: int, gradient: np.ndarray, activity: np.ndarray, out: np.ndarray
) -> None:
    first, end = get_index_range(band, out)
    for position in range(first, end, LANES):
        left = end - position
        output = load_masked(offset_pointer(activity, position), LANES, left)
        carried = (
            load_masked(offset_pointer(gradient, position), LANES, left) * output * (1.0 - output)
        )
        store_masked(offset_pointer(out, position), carried, left)


@kernel(QUEUE, IN_2D, IN_2D, OUT_2D)
def backpropagate_sigmoid(
    queue: np.ndarray, gradient: np.ndarray, activity: np.ndarray, out: np.ndarray
) -> None:
    run_parallel(queue, bind(_backpropagate_sigmoid, (gradient, activity, out)), count_bands(out))
