"""Matrix products by cuBLAS, on the current stream."""

import threading
from ctypes import byref, c_float, c_size_t, c_void_p
from typing import Any

import numpy as np

from ..reference import Array
from .launch import FLOAT, as_contiguous
from .libraries import Library

WORKSPACE = 32 * 2**20  # bytes. With none of ours, cuBLAS would allocate inside a recording.
FULL_PRECISION, TF32 = 0, 3
R_32F, R_16F = 0, 2  # the types of a matrix
ONE, ZERO = byref(c_float(1)), byref(c_float(0))


class Blas(threading.local):
    """Each thread has its own handle and workspace."""

    def __init__(self, xp: Any, cublas: Library, tf32: bool) -> None:
        self.xp, self.cublas, self.handle = xp, cublas, c_void_p()
        self.workspace = xp.empty(WORKSPACE // 4, np.float32)
        self.stream: int | None = None
        cublas.cublasCreate_v2(byref(self.handle))
        cublas.cublasSetMathMode(self.handle, TF32 if tf32 else FULL_PRECISION)

    def product(self, left: Array, right: Array) -> Array:
        """``left @ right``. cuBLAS reads by columns, so it is asked for the transpose.

        Both are float32, or both hold the bits of float16 values as uint16.
        """
        (rows, inner), (others, columns) = left.shape, right.shape
        if inner != others:
            raise ValueError(f"a {left.shape} matrix cannot multiply a {right.shape} one")
        if not rows * inner * columns:
            return self.xp.zeros((rows, columns), FLOAT)
        self._set_stream(self.xp.cuda.get_current_stream().ptr)
        out = self.xp.empty((rows, columns), FLOAT)
        (a, transpose_a), (b, transpose_b) = _get_storage(right), _get_storage(left)
        head = self.handle, transpose_a, transpose_b, columns, rows, inner, ONE
        a_address, b_address, out_address = (c_void_p(array.data.ptr) for array in (a, b, out))
        if right.dtype == np.uint16:
            self.cublas.cublasSgemmEx(
                *(*head, a_address, R_16F, a.shape[1], b_address, R_16F, b.shape[1]),
                *(ZERO, out_address, R_32F, columns),
            )
        else:
            self.cublas.cublasSgemm_v2(
                *head, a_address, a.shape[1], b_address, b.shape[1], ZERO, out_address, columns
            )
        return out

    def _set_stream(self, stream: int) -> None:
        if stream != self.stream:
            self.cublas.cublasSetStream_v2(self.handle, c_void_p(stream))  # drops the workspace
            workspace = c_void_p(self.workspace.data.ptr), c_size_t(WORKSPACE)
            self.cublas.cublasSetWorkspace_v2(self.handle, *workspace)
            self.stream = stream


def _get_storage(matrix: Array) -> tuple[Array, int]:
    """An array in C order, and 1 if ``matrix`` is its transpose."""
    dtype = matrix.dtype if matrix.dtype == np.uint16 else FLOAT
    if matrix.flags.f_contiguous and not matrix.flags.c_contiguous:
        return as_contiguous(matrix.T, dtype), 1
    return as_contiguous(matrix, dtype), 0
