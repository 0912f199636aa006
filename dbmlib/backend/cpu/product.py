"""A layer times packed weights, in pieces that fit the caches. A task is one panel."""

import numpy as np

from .atomics import bind
from .jit import IN_2D, OUT_2D, PANELS, QUEUE, kernel, routine
from .memory import Strided, allocate_stack_floats, get_row_pointer, make_strided, offset_pointer
from .operand import DENSE_THRESHOLD, LISTS, NonzeroLists, estimate_density, list_nonzeros
from .panel import multiply_dense_panel, multiply_sparse_panel
from .target import HAS_AVX512, PANEL
from .task_queue import run_parallel

ROWS = 128  # of the layer at a time
# Units in a block: the busy rows of this much panel stay in the first-level cache. Read in order,
# a dense one comes fast enough from the second. Processors with AVX-512 have more of both.
DEPTH, DENSE_DEPTH = (176, 528) if HAS_AVX512 else (112, 224)
BLOCKS = 6 if HAS_AVX512 else 8  # at a time: this much of the layer stays in the second too
SUMS = ROWS * PANEL


@routine
def _list_block(block: int, lists: NonzeroLists, operand: Strided, rows: int, units: int) -> None:
    part = (get_row_pointer(operand, 0, block * DEPTH), operand[1])
    list_nonzeros(part, rows, min(DEPTH, units - block * DEPTH), lists, block)


@routine
def _multiply_panel(
    index: int,
    dense: bool,
    lists: NonzeroLists,
    operand: Strided,
    rows: int,
    units: int,
    panels: Strided,
    add: Strided,
    out: Strided,
) -> None:
    columns = out[1] - index * PANEL
    source = (get_row_pointer(add, 0, index * PANEL), add[1])
    target = make_strided(allocate_stack_floats(SUMS), PANEL)
    deepest = DENSE_DEPTH if dense else DEPTH
    for unit in range(0, units, deepest):
        depth = min(deepest, units - unit)
        panel = get_row_pointer(panels, index, unit * PANEL)
        prefetch_ranges = (
            (offset_pointer(panel, depth * PANEL),),
            min(deepest, units - unit - depth) * PANEL,
        )
        if unit + depth == units:
            target = (get_row_pointer(out, 0, index * PANEL), out[1])
            prefetch_ranges = (
                (get_row_pointer(panels, index + 1, 0),),
                min(deepest, units) * PANEL,
            )
        if dense:
            part = (get_row_pointer(operand, 0, unit), operand[1])
            multiply_dense_panel(part, rows, depth, panel, source, target, columns, prefetch_ranges)
        else:
            multiply_sparse_panel(
                lists, unit // DEPTH, rows, panel, source, target, columns, prefetch_ranges
            )
        source = target


@kernel(QUEUE, IN_2D, PANELS, IN_2D, LISTS, OUT_2D)
def multiply(
    queue: np.ndarray,
    layer: np.ndarray,
    packed: np.ndarray,
    add: np.ndarray,
    lists: NonzeroLists,
    out: np.ndarray,
) -> None:
    """``out = layer @ W + add``, where ``add`` has a row for each case or one for all.

    Every sum runs in the order of the units, so a case's result does not depend on its batch.
    """
    cases, units = layer.shape
    width = out.shape[1]
    add_stride = width if len(add) > 1 else 0
    for case in range(0, cases, ROWS):
        rows = min(ROWS, cases - case)
        dense = (
            rows > 1
            and estimate_density(offset_pointer(layer, case * units), rows * units)
            > DENSE_THRESHOLD
        )
        source, target = (
            (offset_pointer(add, case * add_stride), add_stride),
            (offset_pointer(out, case * width), width),
        )
        for unit in range(0, units, BLOCKS * DEPTH):
            depth = min(BLOCKS * DEPTH, units - unit)
            operand = (offset_pointer(layer, case * units + unit), units)
            if not dense:
                listing = bind(_list_block, (lists, operand, rows, depth))
                run_parallel(queue, listing, (depth + DEPTH - 1) // DEPTH)
            panels = (offset_pointer(packed, unit * PANEL), packed.shape[1] * PANEL)
            job = bind(
                _multiply_panel, (dense, lists, operand, rows, depth, panels, source, target)
            )
            run_parallel(queue, job, len(packed))
            source = target
