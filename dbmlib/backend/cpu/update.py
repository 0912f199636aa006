"""The parameter update: gradient, momentum, decay and the copies of the weights in one pass.

A task is one square tile of the weights, whose gradient never leaves the first-level cache.
"""

import numpy as np
from numba import types

from .atomics import bind
from .jit import PANELS, QUEUE, inlined, kernel, routine
from .memory import (
    Pointer,
    Strided,
    allocate_stack_floats,
    get_row_pointer,
    load,
    make_strided,
    offset_pointer,
    store,
)
from .packing import TILE, transpose_tile
from .panel import multiply_dense_panel, multiply_sparse_panel
from .rounding import ROUNDED_COPIES, RoundedCopies, round_tile
from .target import PANEL
from .task_queue import run_parallel
from .terms import CASES, TERMS, Slots, get_block_index
from .vector import broadcast_float, fma

SPACE = 2 * TILE + PANEL
Step = tuple[float, float, bool]  # momentum, shrink, and whether the weights move


@inlined
def _compute_gradient(
    block: int,
    panel: int,
    rows: int,
    slots: Slots,
    terms: int,
    prefetch_pointers: tuple[Pointer, ...],
    space: Pointer,
) -> Strided:
    """Sum the terms for one tile in ``space``, and prefetch the tiles at ``prefetch_pointers``."""
    upright, transposed_values, zeros = (
        space,
        offset_pointer(space, TILE),
        offset_pointer(space, 2 * TILE),
    )
    store(zeros, broadcast_float(0.0, PANEL))
    portion = TILE // max(terms, 1)
    total = make_strided(zeros, 0)
    for flipped in (True, False):
        left, right = (panel, block) if flipped else (block, panel)
        target = make_strided(transposed_values if flipped else upright, PANEL)
        for slot in range(terms):
            if slots.flipped[slot] != flipped:
                continue
            skip = slot * portion
            prefetch_ranges = (
                (
                    offset_pointer(prefetch_pointers[0], skip),
                    offset_pointer(prefetch_pointers[1], skip),
                    offset_pointer(prefetch_pointers[2], skip),
                ),
                portion,
            )
            position, other = (
                get_block_index(left, slot),
                offset_pointer(slots.panels[get_block_index(right, slot)], 0),
            )
            if slots.dense[slot]:
                part, cases = (
                    make_strided(offset_pointer(slots.lists.values[position], 0), CASES),
                    slots.cases[slot],
                )
                multiply_dense_panel(
                    part, rows, cases, other, total, target, PANEL, prefetch_ranges
                )
            else:
                multiply_sparse_panel(
                    slots.lists, position, PANEL, other, total, target, PANEL, prefetch_ranges
                )
            total = target
        if flipped and total[1]:
            transpose_tile(transposed_values, upright)
            total = make_strided(upright, PANEL)
    return total


@routine
def _update_tile(
    index: int,
    units_below: int,
    slots: Slots,
    terms: int,
    step: Step,
    weights: np.ndarray,
    velocity: np.ndarray,
    transposed: np.ndarray,
    rounded: RoundedCopies,
) -> None:
    momentum, shrink, move = step
    panel, block = divmod(index, weights.shape[1] // PANEL)
    rows = min(PANEL, units_below - block * PANEL)
    tile, tile_velocities = (
        offset_pointer(weights, index * TILE),
        offset_pointer(velocity, index * TILE),
    )
    mirror_offset = (block * len(weights) + panel) * TILE
    mirror = offset_pointer(transposed, mirror_offset) if len(transposed) else tile
    space = allocate_stack_floats(SPACE)
    gradient = _compute_gradient(
        block, panel, rows, slots, terms, (tile, tile_velocities, mirror), space
    )
    for row in range(rows):
        old = load(offset_pointer(tile, row * PANEL), PANEL)
        tile_velocity = load(get_row_pointer(gradient, row, 0), PANEL)
        tile_velocity = fma(
            old,
            -shrink,
            fma(load(offset_pointer(tile_velocities, row * PANEL), PANEL), momentum, tile_velocity),
        )
        store(offset_pointer(tile_velocities, row * PANEL), tile_velocity)
        if move:
            store(offset_pointer(tile, row * PANEL), old + tile_velocity)
    if move and len(transposed):
        transpose_tile(tile, mirror)
    if move and len(rounded.upright):
        round_tile(index, weights, rounded)


@kernel(
    QUEUE,
    types.int64,
    TERMS,
    types.int64,
    types.Tuple([types.float32, types.float32, types.boolean]),
    PANELS,
    PANELS,
    PANELS,
    ROUNDED_COPIES,
)
def update(
    queue: np.ndarray,
    units_below: int,
    slots: Slots,
    terms: int,
    step: Step,
    weights: np.ndarray,
    velocity: np.ndarray,
    transposed: np.ndarray,
    rounded: RoundedCopies,
) -> None:
    """Take a step with the first ``terms`` slots, and refresh the copies that are not empty."""
    arguments = units_below, slots, terms, step, weights, velocity, transposed, rounded
    run_parallel(queue, bind(_update_tile, arguments), weights.size // TILE)
