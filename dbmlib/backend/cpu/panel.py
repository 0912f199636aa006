"""The inner loops of every product: some rows of an operand times one panel.

A panel is PANEL columns of the right operand, stored row after row. Each loop computes the first
``columns`` columns of ``target = source + operand @ panel``. Both add in the same order, so the
choice between them changes no bit. Meanwhile they fetch the memory that is needed next.
"""

from .atomics import disable_unrolling
from .jit import routine
from .memory import (
    Pointer,
    Strided,
    get_row_pointer,
    load,
    load_masked,
    offset_pointer,
    prefetch,
    store_masked,
)
from .operand import NonzeroLists
from .target import LINE, PANEL, STRIP
from .vector import fma

PrefetchRanges = tuple[
    tuple[Pointer, ...], int
]  # where some stretches of memory start, and their length
MAX_LINES_PER_ROW = 64  # a few rows use too little of a panel to be worth fetching all of it


@routine
def multiply_sparse_panel(
    lists: NonzeroLists,
    block: int,
    rows: int,
    panel: Pointer,
    source: Strided,
    target: Strided,
    columns: int,
    prefetch_ranges: PrefetchRanges,
) -> None:
    """Sum the panel's rows that the operand's non-zeros pick out."""
    binary, starts = lists.binary[block], offset_pointer(lists.starts[block], 0)
    offsets, values = (
        offset_pointer(lists.offsets[block], 0),
        offset_pointer(lists.values[block], 0),
    )
    lines_per_row = min((prefetch_ranges[1] // LINE + rows - 1) // rows, MAX_LINES_PER_ROW)
    for row in range(rows):
        for line in range(row * lines_per_row, (row + 1) * lines_per_row):
            disable_unrolling()
            for prefetch_range in prefetch_ranges[0]:
                prefetch(offset_pointer(prefetch_range, line * LINE))
        total = load_masked(get_row_pointer(source, row, 0), PANEL, columns)
        if binary:
            for entry in range(starts[row], starts[row + 1]):
                disable_unrolling()
                total = total + load(offset_pointer(panel, offsets[entry]), PANEL)
        else:
            for entry in range(starts[row], starts[row + 1]):
                disable_unrolling()
                total = fma(
                    values[entry], load(offset_pointer(panel, offsets[entry]), PANEL), total
                )
        store_masked(get_row_pointer(target, row, 0), total, columns)


@routine
def multiply_dense_panel(
    operand: Strided,
    rows: int,
    depth: int,
    panel: Pointer,
    source: Strided,
    target: Strided,
    columns: int,
    prefetch_ranges: PrefetchRanges,
) -> None:
    """Four rows at a time share each load of weights. A short last group repeats its last row."""
    strips = (min(columns, PANEL) + STRIP - 1) // STRIP
    fetched, pace = 0, min(prefetch_ranges[1] // (depth * ((rows + 3) // 4) * strips) + 1, LINE)
    for a in range(0, rows, 4):
        b, c, d = min(a + 1, rows - 1), min(a + 2, rows - 1), min(a + 3, rows - 1)
        for column in range(0, strips * STRIP, STRIP):
            left = columns - column
            total_a = load_masked(get_row_pointer(source, a, column), STRIP, left)
            total_b = load_masked(get_row_pointer(source, b, column), STRIP, left)
            total_c = load_masked(get_row_pointer(source, c, column), STRIP, left)
            total_d = load_masked(get_row_pointer(source, d, column), STRIP, left)
            for step in range(depth):
                for prefetch_range in prefetch_ranges[0]:
                    prefetch(offset_pointer(prefetch_range, fetched + step * pace))
                weights = load(offset_pointer(panel, step * PANEL + column), STRIP)
                total_a = fma(get_row_pointer(operand, a, step)[0], weights, total_a)
                total_b = fma(get_row_pointer(operand, b, step)[0], weights, total_b)
                total_c = fma(get_row_pointer(operand, c, step)[0], weights, total_c)
                total_d = fma(get_row_pointer(operand, d, step)[0], weights, total_d)
            fetched = min(fetched + depth * pace, prefetch_ranges[1])
            store_masked(get_row_pointer(target, a, column), total_a, left)
            store_masked(get_row_pointer(target, b, column), total_b, left)
            store_masked(get_row_pointer(target, c, column), total_c, left)
            store_masked(get_row_pointer(target, d, column), total_d, left)
