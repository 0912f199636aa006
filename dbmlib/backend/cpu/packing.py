"""The layout of a right operand: (panels, rows, PANEL), padded with zeros to whole square tiles."""

import numpy as np

from .atomics import bind
from .jit import IN_2D, OUT_2D, PANELS, QUEUE, inlined, kernel, routine
from .memory import (
    Pointer,
    allocate_stack_floats,
    load,
    load_masked,
    offset_pointer,
    store,
    store_masked,
    transpose_square,
)
from .target import LANES, PANEL
from .task_queue import run_parallel

TILE = PANEL * PANEL


def get_packed_shape(rows: int, columns: int) -> tuple[int, int, int]:
    return -(-columns // PANEL), -(-rows // PANEL) * PANEL, PANEL


def unpack(packed: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    matrix = np.empty(shape, np.float32)
    for index, panel in enumerate(packed):
        part = matrix[:, index * PANEL : (index + 1) * PANEL]
        part[:] = panel[: len(part), : part.shape[1]]
    return matrix


@inlined
def _copy_tile(matrix: np.ndarray, first_row: int, column: int, tile: Pointer) -> None:
    rows, columns = matrix.shape
    for row in range(PANEL):
        count = columns - column if first_row + row < rows else 0
        entries = load_masked(
            offset_pointer(matrix, (first_row + row) * columns + column), PANEL, count
        )
        store(offset_pointer(tile, row * PANEL), entries)


@routine
def transpose_tile(source: Pointer, target: Pointer) -> None:
    for column in range(0, PANEL, LANES):
        for row in range(0, PANEL, LANES):
            square = offset_pointer(source, row * PANEL + column)
            transpose_square(square, PANEL, offset_pointer(target, column * PANEL + row), PANEL)


@routine
def _pack_block(block: int, matrix: np.ndarray, out: np.ndarray) -> None:
    for panel in range(len(out)):
        _copy_tile(matrix, block * PANEL, panel * PANEL, offset_pointer(out[panel], block * TILE))


@kernel(QUEUE, IN_2D, PANELS)
def pack(queue: np.ndarray, matrix: np.ndarray, out: np.ndarray) -> None:
    run_parallel(queue, bind(_pack_block, (matrix, out)), out.shape[1] // PANEL)


@kernel(PANELS, PANELS)
def transpose_packed(packed: np.ndarray, out: np.ndarray) -> None:
    for panel in range(len(packed)):
        for block in range(len(out)):
            transpose_tile(
                offset_pointer(packed[panel], block * TILE),
                offset_pointer(out[block], panel * TILE),
            )


@routine
def _transpose_columns(panel: int, matrix: np.ndarray, out: np.ndarray) -> None:
    tile, transposed_values = allocate_stack_floats(TILE), allocate_stack_floats(TILE)
    first, rows = panel * PANEL, len(matrix)
    for row in range(0, rows, PANEL):
        _copy_tile(matrix, row, first, tile)
        transpose_tile(tile, transposed_values)
        for column in range(min(PANEL, len(out) - first)):
            entries = load(offset_pointer(transposed_values, column * PANEL), PANEL)
            store_masked(offset_pointer(out[first + column], row), entries, rows - row)


@kernel(QUEUE, IN_2D, OUT_2D)
def transpose(queue: np.ndarray, matrix: np.ndarray, out: np.ndarray) -> None:
    """Of a plain matrix."""
    run_parallel(queue, bind(_transpose_columns, (matrix, out)), (len(out) + PANEL - 1) // PANEL)
