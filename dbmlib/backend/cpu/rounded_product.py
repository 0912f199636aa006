"""A layer times int16 weights, which halves the memory that a product reads. A task is one panel.

Rows of weights are summed for 0/1 states. Any other layer is rounded to int16 too, with a scale
for each case in each block of units. The limits below keep every integer sum in range.
"""

import numpy as np
from numba import types

from .atomics import bind, disable_unrolling
from .jit import IN_2D, OUT_2D, QUEUE, ROUNDED_PANELS, inlined, kernel, routine
from .memory import (
    Pointer,
    Strided,
    allocate_stack_floats,
    get_row_pointer,
    load,
    load_masked,
    make_strided,
    offset_pointer,
    prefetch,
    store,
    store_masked,
)
from .operand import LISTS, NonzeroLists, try_list_nonzeros
from .product import ROWS, SUMS
from .rounding import WIDTH, get_max_magnitude, round_to_int16
from .target import LINE, PANEL, STRIP
from .task_queue import run_parallel
from .vector import (
    absolute,
    as_float,
    broadcast_float,
    fma,
    interleave,
    multiply_pairs,
    select_if_less,
    view,
)

MAX_WEIGHT, MAX_INPUT = 1023, 8192  # as integers
INT16_TERMS = (2**15 - 1) // MAX_WEIGHT  # weights that an int16 sum can hold
DEPTH = (2**31 - 1) // (MAX_WEIGHT * MAX_INPUT)  # products that an int32 sum can hold: 256
BLOCKS = 8  # of DEPTH units at a time
PAIRS = DEPTH // 2
ROW_STRIDE = PAIRS + LINE  # a case's pairs of int16 inputs, and then their float32 step
PAIRED_PANEL_SIZE = PAIRS * PANEL
MIN_INPUT_RANGE = 1e-30  # keeps the scale of a row of zeros finite


@routine
def _prepare_block(block: int, lists: NonzeroLists, layer: Strided, rows: int, units: int) -> None:
    """List the block's non-zeros if they are all 1, and otherwise round its entries."""
    operand, depth = (get_row_pointer(layer, 0, block * DEPTH), layer[1]), units - block * DEPTH
    depth = min(depth, DEPTH)
    lists.binary[block] = try_list_nonzeros(operand, rows, depth, lists, block, np.bool_(True))
    for row in range(0 if lists.binary[block] else rows):
        largest = total = broadcast_float(MIN_INPUT_RANGE, WIDTH)
        for unit in range(0, depth, WIDTH):
            size = absolute(load_masked(get_row_pointer(operand, row, unit), WIDTH, depth - unit))
            largest, total = select_if_less(largest, size, size, largest), total + size
        target = offset_pointer(lists.values[block], row * ROW_STRIDE)
        target[PAIRS] = get_max_magnitude(largest, total) / MAX_INPUT
        scale = 1 / target[PAIRS]
        for unit in range(0, depth, WIDTH):
            entries = load_masked(get_row_pointer(operand, row, unit), WIDTH, depth - unit)
            store(offset_pointer(target, unit // 2), round_to_int16(entries, scale))


@routine
def _sum_rows(
    lists: NonzeroLists,
    block: int,
    rows: int,
    panel: Pointer,
    step: float,
    source: Strided,
    target: Strided,
    columns: int,
    next_panel: Pointer,
) -> None:
    starts, offsets = (
        offset_pointer(lists.starts[block], 0),
        offset_pointer(lists.offsets[block], 0),
    )
    lines_per_row = min(DEPTH * PANEL // (2 * LINE * rows) + 1, LINE)
    for row in range(rows):
        for line in range(row * lines_per_row, (row + 1) * lines_per_row):
            disable_unrolling()
            prefetch(offset_pointer(next_panel, line * 2 * LINE))
        total = load_masked(get_row_pointer(source, row, 0), PANEL, columns)
        entry, end = np.int64(starts[row]), np.int64(starts[row + 1])
        while entry < end:
            partial = load(offset_pointer(panel, offsets[entry]), PANEL)
            for other in range(entry + 1, min(entry + INT16_TERMS, end)):
                disable_unrolling()
                partial = partial + load(offset_pointer(panel, offsets[other]), PANEL)
            total = fma(as_float(partial, np.float32), step, total)
            entry += INT16_TERMS
        store_masked(get_row_pointer(target, row, 0), total, columns)


@inlined
def _multiply_pair(inputs: Pointer, pair: int, weights: Pointer) -> Pointer:
    return multiply_pairs(view(broadcast_float(inputs[pair], STRIP), np.int16), weights)


@routine
def _multiply_rows(
    inputs: Strided,
    rows: int,
    depth: int,
    panel: Pointer,
    step: float,
    source: Strided,
    target: Strided,
    columns: int,
    next_panel: Pointer,
) -> None:
    """Four rows at a time share each load of weights. A short last group repeats its last row."""
    paired, pair_count = allocate_stack_floats(PAIRED_PANEL_SIZE), (depth + 1) // 2
    for pair in range(pair_count):
        even, odd = offset_pointer(panel, 2 * pair * PANEL), (2 * pair + 1) * PANEL
        weights = interleave(load(even, PANEL), load(offset_pointer(panel, odd), PANEL))
        store(offset_pointer(paired, pair * PANEL), weights)
    fetched, pace = 0, 2 * STRIP // ((rows + 3) // 4) + 1
    for a in range(0, rows, 4):
        group = a, min(a + 1, rows - 1), min(a + 2, rows - 1), min(a + 3, rows - 1)
        row_a, row_b = get_row_pointer(inputs, a, 0), get_row_pointer(inputs, group[1], 0)
        row_c, row_d = get_row_pointer(inputs, group[2], 0), get_row_pointer(inputs, group[3], 0)
        for column in range(0, min(columns, PANEL), STRIP):
            sum_a = sum_b = sum_c = sum_d = view(broadcast_float(0.0, STRIP), np.int32)
            for pair in range(pair_count):
                prefetch(offset_pointer(next_panel, fetched + pair * pace))
                weights = view(load(offset_pointer(paired, pair * PANEL + column), STRIP), np.int16)
                sum_a = sum_a + _multiply_pair(row_a, pair, weights)
                sum_b = sum_b + _multiply_pair(row_b, pair, weights)
                sum_c = sum_c + _multiply_pair(row_c, pair, weights)
                sum_d = sum_d + _multiply_pair(row_d, pair, weights)
            fetched += pair_count * pace
            left = columns - column
            _add_sums(sum_a, step * row_a[PAIRS], source, target, a, column, left)
            if a + 1 < rows:
                _add_sums(sum_b, step * row_b[PAIRS], source, target, a + 1, column, left)
            if a + 2 < rows:
                _add_sums(sum_c, step * row_c[PAIRS], source, target, a + 2, column, left)
            if a + 3 < rows:
                _add_sums(sum_d, step * row_d[PAIRS], source, target, a + 3, column, left)


@inlined
def _add_sums(
    sums: Pointer, step: float, source: Strided, target: Strided, row: int, column: int, count: int
) -> None:
    total = load_masked(get_row_pointer(source, row, column), STRIP, count)
    total = fma(as_float(sums, np.float32), step, total)
    store_masked(get_row_pointer(target, row, column), total, count)


@routine
def _multiply_panel(
    index: int,
    lists: NonzeroLists,
    rows: int,
    units: int,
    panels: Strided,
    step: float,
    add: Strided,
    out: Strided,
) -> None:
    columns = out[1] - index * PANEL
    source = (get_row_pointer(add, 0, index * PANEL), add[1])
    target = make_strided(allocate_stack_floats(SUMS), PANEL)
    for unit in range(0, units, DEPTH):
        block, depth = unit // DEPTH, min(DEPTH, units - unit)
        panel = get_row_pointer(panels, index, unit * PANEL)
        next_panel = offset_pointer(panel, DEPTH * PANEL)
        if unit + depth == units:
            target = (get_row_pointer(out, 0, index * PANEL), out[1])
            next_panel = get_row_pointer(panels, index + 1, 0)
        if lists.binary[block]:
            _sum_rows(lists, block, rows, panel, step, source, target, columns, next_panel)
        else:
            inputs = make_strided(offset_pointer(lists.values[block], 0), ROW_STRIDE)
            _multiply_rows(inputs, rows, depth, panel, step, source, target, columns, next_panel)
        source = target


@kernel(QUEUE, IN_2D, ROUNDED_PANELS, types.float32, IN_2D, LISTS, OUT_2D)
def multiply_rounded(
    queue: np.ndarray,
    layer: np.ndarray,
    packed: np.ndarray,
    step: float,
    add: np.ndarray,
    lists: NonzeroLists,
    out: np.ndarray,
) -> None:
    """``out = layer @ (step * packed) + add``, where ``add`` has a row a case or one for all."""
    (cases, units), width = layer.shape, out.shape[1]
    add_stride = width if len(add) > 1 else 0
    for case in range(0, cases, ROWS):
        rows = min(ROWS, cases - case)
        source = (offset_pointer(add, case * add_stride), add_stride)
        target = (offset_pointer(out, case * width), width)
        for unit in range(0, units, BLOCKS * DEPTH):
            depth = min(BLOCKS * DEPTH, units - unit)
            operand = (offset_pointer(layer, case * units + unit), units)
            preparation = bind(_prepare_block, (lists, operand, rows, depth))
            run_parallel(queue, preparation, (depth + DEPTH - 1) // DEPTH)
            panels = (offset_pointer(packed, unit * PANEL), packed.shape[1] * PANEL)
            job = bind(_multiply_panel, (lists, rows, depth, panels, step, source, target))
            run_parallel(queue, job, len(packed))
            source = target
