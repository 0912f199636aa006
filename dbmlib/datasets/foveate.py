"""NORB's foveated input: full resolution in the centre, and lower resolution towards the edge."""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

PAIR_SHAPE = (2, 96, 96)
INPUTS = 8976  # for each of two images: 64 * 64 pixels, and rings of 132, 140, 76 and 44 blocks
_SIDE = PAIR_SHAPE[-1]
_CENTRE_SIDE = 64
_RING_BLOCK_SIDES = (2, 2, 4, 8)


def foveate(pairs: ArrayLike) -> NDArray[np.float32]:
    """(cases, 2, 96, 96) -> (cases, 8976): for each image its centre, then its rings, outwards."""
    pairs = np.asarray(pairs)
    if pairs.shape[1:] != PAIR_SHAPE:
        raise ValueError(f"pairs must have shape (cases, 2, 96, 96), not {pairs.shape}.")
    images = pairs.reshape(-1, _SIDE * _SIDE)
    means = [
        images.take(pixels, axis=1).mean(axis=1, dtype=np.float32) for pixels in _compute_zones()
    ]
    return np.concatenate(means, axis=1).reshape(-1, INPUTS)


def unfoveate(x: ArrayLike) -> np.ndarray:
    """(cases, 8976) -> (cases, 2, 96, 96), for display: each block is filled with its value.

    Parameters
    ----------
    x : array (cases, 8976)
        NORB's foveated inputs, or one weight per input.

    Examples
    --------
    >>> import dbmlib
    >>> import numpy as np
    >>> dbmlib.datasets.unfoveate(np.zeros((1, 8976))).shape
    (1, 2, 96, 96)
    """
    x = np.asarray(x)
    if x.shape[1:] != (INPUTS,):
        raise ValueError(f"x must have shape (cases, {INPUTS}), not {x.shape}.")
    block_of_pixel = np.empty(_SIDE * _SIDE, np.intp)
    offset = 0
    for pixels in _compute_zones():
        block_of_pixel[pixels] = offset + np.arange(pixels.shape[1])
        offset += pixels.shape[1]
    return x.reshape(-1, INPUTS // 2).take(block_of_pixel, axis=1).reshape(-1, *PAIR_SHAPE)


@cache
def _compute_zones() -> list[NDArray[np.intp]]:
    """Return the pixel indices of the centre and of each ring, as (pixels per block, blocks)."""
    pixel = np.arange(_SIDE * _SIDE).reshape(_SIDE, _SIDE)
    margin = (_SIDE - _CENTRE_SIDE) // 2
    zones = [pixel[margin:-margin, margin:-margin].reshape(1, -1)]
    for side in _RING_BLOCK_SIDES:
        margin -= side
        square = pixel[margin : _SIDE - margin, margin : _SIDE - margin]
        blocks_per_side = len(square) // side
        blocks = square.reshape(blocks_per_side, side, blocks_per_side, side).transpose(1, 3, 0, 2)
        on_ring = np.ones((blocks_per_side, blocks_per_side), bool)
        on_ring[1:-1, 1:-1] = False
        zones.append(blocks[:, :, on_ring].reshape(side * side, -1))
    return zones
