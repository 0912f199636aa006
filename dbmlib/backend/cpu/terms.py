"""Lay out one outer product, ``factor * below.T @ above``, for the parameter update.

The sparser layer is transposed, and listed if that pays; the other is scaled and packed in panels.
Both are stored in the term's slot, a block of PANEL units at a time. A task is one block.
"""

from typing import NamedTuple, Self

import numpy as np
from numba import types

from .aligned import aligned_zeros
from .atomics import bind
from .jit import IN_2D, OUT_2D, QUEUE, inlined, kernel, routine
from .memory import (
    Pointer,
    allocate_stack_floats,
    load_masked,
    make_strided,
    offset_pointer,
    store,
    transpose_square,
)
from .operand import DENSE_THRESHOLD, LISTS, NonzeroLists, estimate_density, list_nonzeros
from .target import LANES, PANEL
from .task_queue import run_parallel

SLOTS = 4  # terms in one pass over the parameters
CASES = 128  # in a slot: a panel of this many stays in the first-level cache
BLOCK_SIZE, BAND_SIZE = PANEL * CASES, LANES * PANEL


class Slots(NamedTuple):
    cases: np.ndarray  # these three have an entry for each slot
    dense: np.ndarray  # if so, the transposed layer lies whole in ``lists.values``
    flipped: np.ndarray  # if so, the transposed layer is ``above``
    lists: NonzeroLists  # these two have an entry for each block of each slot
    panels: np.ndarray

    @classmethod
    def empty(cls, blocks: int) -> Self:
        cases, (dense, flipped) = np.zeros(SLOTS, np.int64), np.zeros((2, SLOTS), bool)
        lists = NonzeroLists.empty(blocks * SLOTS, PANEL, CASES)
        return cls(cases, dense, flipped, lists, aligned_zeros((blocks * SLOTS, BLOCK_SIZE)))


_FLAGS = types.boolean[::1]
TERMS = types.NamedTuple([types.int64[::1], _FLAGS, _FLAGS, LISTS, OUT_2D], Slots)


@inlined
def get_block_index(block: int, slot: int) -> int:
    return block * SLOTS + slot


@inlined
def _transpose_block(layer: np.ndarray, block: int, target: Pointer) -> None:
    cases, units = layer.shape
    band, first = allocate_stack_floats(BAND_SIZE), block * PANEL
    for start in range(0, cases, LANES):
        for case in range(min(LANES, cases - start)):
            row = load_masked(
                offset_pointer(layer, (start + case) * units + first), PANEL, units - first
            )
            store(offset_pointer(band, case * PANEL), row)
        for unit in range(0, PANEL, LANES):
            transpose_square(
                offset_pointer(band, unit),
                PANEL,
                offset_pointer(target, unit * CASES + start),
                CASES,
            )


@routine
def _lay_out_block(
    block: int, sparser: np.ndarray, other: np.ndarray, factor: float, slots: Slots, slot: int
) -> None:
    cases, units = other.shape
    first, position = block * PANEL, get_block_index(block, slot)
    if first < units:
        for case in range(cases):
            row = load_masked(offset_pointer(other, case * units + first), PANEL, units - first)
            store(offset_pointer(slots.panels[position], case * PANEL), row * factor)
    if first < sparser.shape[1]:
        dense = slots.dense[slot]
        transposed_values = (
            offset_pointer(slots.lists.values[position], 0)
            if dense
            else allocate_stack_floats(BLOCK_SIZE)
        )
        _transpose_block(sparser, block, transposed_values)
        if not dense:
            list_nonzeros(
                make_strided(transposed_values, CASES), PANEL, cases, slots.lists, position
            )


@kernel(QUEUE, IN_2D, IN_2D, types.float32, TERMS, types.int64)
def lay_out(
    queue: np.ndarray, below: np.ndarray, above: np.ndarray, factor: float, slots: Slots, slot: int
) -> None:
    in_below, in_above = (
        estimate_density(offset_pointer(below, 0), below.size),
        estimate_density(offset_pointer(above, 0), above.size),
    )
    flipped = in_above < min(0.8 * in_below, DENSE_THRESHOLD)  # flipping costs one more transpose
    slots.cases[slot], slots.flipped[slot] = len(below), flipped
    slots.dense[slot] = not flipped and in_below > DENSE_THRESHOLD
    sparser, other = (above, below) if flipped else (below, above)
    blocks = (max(below.shape[1], above.shape[1]) + PANEL - 1) // PANEL
    run_parallel(queue, bind(_lay_out_block, (sparser, other, factor, slots, slot)), blocks)
