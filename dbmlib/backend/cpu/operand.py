"""The left operand of a product: how sparse it is, and the lists of its non-zeros."""

from typing import NamedTuple, Self

import numpy as np
from numba import types

from .aligned import aligned_zeros
from .jit import inlined, routine
from .memory import (
    Pointer,
    Strided,
    get_row_pointer,
    load_masked,
    offset_pointer,
    store_where_nonzero,
)
from .target import LANES, LINE, PANEL
from .vector import absolute, broadcast_float, fma, get_lane_indices, lane_sum, select_if_equal

DENSE_THRESHOLD = 0.45  # the fraction of non-zeros at which multiplying every entry is faster
PROBES = 79  # a prime, so that probes seldom fall in the same columns of every row


class NonzeroLists(NamedTuple):
    """The non-zeros of some blocks of an operand. Each array has an entry for each block."""

    binary: np.ndarray  # whether they are all 1, in which case ``values`` is not filled in
    starts: np.ndarray  # where each row's entries start
    offsets: np.ndarray  # where, in a panel, lies the row that an entry multiplies
    values: np.ndarray

    @classmethod
    def empty(cls, blocks: int, rows: int, depth: int) -> Self:
        capacity = (blocks, rows * depth + LINE)  # listing overruns by up to a vector
        starts = np.zeros((blocks, rows + 1), np.uint32)
        return cls(
            np.zeros(blocks, bool),
            starts,
            aligned_zeros(capacity, np.uint32),
            aligned_zeros(capacity),
        )


LISTS = types.NamedTuple(
    [types.boolean[::1], types.uint32[:, ::1], types.uint32[:, ::1], types.float32[:, ::1]],
    NonzeroLists,
)


@inlined
def get_probe_positions(size: int) -> range:
    """Return the offsets at which to sample PANEL entries of an array of ``size`` entries."""
    return range(0, size, max(PANEL, size // PROBES))


@routine
def estimate_density(entries: Pointer, size: int) -> float:
    """Estimate the fraction of ``entries`` that is not zero."""
    nonzeros, probed_count = broadcast_float(0.0, PANEL), 0
    for position in get_probe_positions(size):
        entry_vector = load_masked(offset_pointer(entries, position), PANEL, size - position)
        nonzeros = nonzeros + select_if_equal(entry_vector, 0.0, 0.0, 1.0)
        probed_count += min(PANEL, size - position)
    return lane_sum(nonzeros) / probed_count


@inlined
def try_list_nonzeros(
    operand: Strided, rows: int, depth: int, lists: NonzeroLists, block: int, binary: bool
) -> bool:
    """False if the block was taken for ``binary`` and is not."""
    offsets, values = (
        offset_pointer(lists.offsets[block], 0),
        offset_pointer(lists.values[block], 0),
    )
    end, non_binary = 0, broadcast_float(0.0, LANES)
    for row in range(rows):
        for column in range(0, depth, LANES):
            entry_vector = load_masked(get_row_pointer(operand, row, column), LANES, depth - column)
            if binary:
                non_binary = non_binary + absolute(
                    fma(entry_vector, entry_vector, 0.0 - entry_vector)
                )
            else:
                store_where_nonzero(offset_pointer(values, end), entry_vector, entry_vector)
            positions = (get_lane_indices(np.uint32, LANES) + column) * PANEL
            end += store_where_nonzero(offset_pointer(offsets, end), positions, entry_vector)
        lists.starts[block, row + 1] = end
        if row == 0 and lane_sum(non_binary) != 0:
            return False
    return lane_sum(non_binary) == 0


@routine
def list_nonzeros(operand: Strided, rows: int, depth: int, lists: NonzeroLists, block: int) -> None:
    lists.binary[block] = try_list_nonzeros(operand, rows, depth, lists, block, np.bool_(True))
    if not lists.binary[block]:
        try_list_nonzeros(operand, rows, depth, lists, block, np.bool_(False))
