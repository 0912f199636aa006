"""Round packed weights to int16, in both orientations. A task is one square tile."""

from typing import Any, NamedTuple

import numpy as np
from numba import types

from .jit import OUT_1D, ROUNDED_PANELS, inlined, routine
from .memory import allocate_stack_floats, load, offset_pointer, store
from .packing import TILE, transpose_tile
from .target import LANES
from .vector import (
    absolute,
    as_integer,
    broadcast_float,
    fma,
    lane_max,
    lane_sum,
    select_if_less,
    view,
)

ROUNDER = 1.5 * 2**23  # adding it leaves the nearest integer in a float32's low bits
WIDTH = 2 * LANES  # floats that fill one register as int16


class RoundedCopies(NamedTuple):
    scale: np.float32  # an entry is the integer nearest to scale * weight
    upright: np.ndarray
    transposed: np.ndarray  # empty until a product needs it
    maxima: np.ndarray  # each tile's largest magnitude, or NaN if it has one


ROUNDED_COPIES = types.NamedTuple(
    [types.float32, ROUNDED_PANELS, ROUNDED_PANELS, OUT_1D], RoundedCopies
)
NO_PANELS = np.empty((0, 0, 0), np.int16)
NO_COPIES = RoundedCopies(np.float32(0), NO_PANELS, NO_PANELS, np.empty(0, np.float32))


@inlined
def round_to_int16(vector: Any, scale: float) -> Any:
    """The result wraps if it is out of range, so the caller must check the largest magnitude."""
    return as_integer(view(fma(vector, scale, ROUNDER), np.int32), np.int16)


@inlined
def get_max_magnitude(largest: Any, total: Any) -> np.float32:
    """Reduce lane-wise maxima. ``total``, the sum of the same values, keeps a NaN."""
    return np.float32(np.nan) if np.isnan(lane_sum(total)) else lane_max(largest)


@routine
def round_tile(index: int, weights: np.ndarray, copies: RoundedCopies) -> None:
    tile, target = (
        offset_pointer(weights, index * TILE),
        offset_pointer(copies.upright, index * TILE),
    )
    largest = total = broadcast_float(0.0, WIDTH)
    for position in range(0, TILE, WIDTH):
        entries = load(offset_pointer(tile, position), WIDTH)
        store(offset_pointer(target, position), round_to_int16(entries, copies.scale))
        size = absolute(entries)
        largest, total = select_if_less(largest, size, size, largest), total + size
    copies.maxima[index] = get_max_magnitude(largest, total)
    if len(copies.transposed):
        panel, block = divmod(index, len(copies.transposed))
        target = offset_pointer(copies.transposed[block], panel * TILE)
        transposed_tile = allocate_stack_floats(TILE)
        transpose_tile(tile, transposed_tile)
        for position in range(0, TILE, WIDTH):
            entries = load(offset_pointer(transposed_tile, position), WIDTH)
            store(offset_pointer(target, position), round_to_int16(entries, copies.scale))
