"""Kernels check no bounds, so every array is brought to its exact shape on the way in."""

import numpy as np


def as_float32(array: np.ndarray, shape: tuple[int, ...] | None = None) -> np.ndarray:
    """``array`` as contiguous float32, broadcast to ``shape``. Copies only if it must."""
    if shape is not None and np.shape(array) != shape:
        array = np.broadcast_to(array, shape)
    return np.ascontiguousarray(array, np.float32)


def as_bias_matrix(bias: np.ndarray, layer: np.ndarray) -> np.ndarray:
    """``bias`` as a matrix: of one row that all cases share, or of a row for each."""
    return (
        as_float32(bias, layer.shape)
        if np.ndim(bias) == 2
        else as_float32(bias, layer.shape[1:])[None]
    )


def require_shape(array: np.ndarray, shape: tuple[int, ...]) -> None:
    if array.shape != shape:
        raise ValueError(f"expected an array of shape {shape}, not {array.shape}")
