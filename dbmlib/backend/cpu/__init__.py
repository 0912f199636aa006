"""The ``numba`` back end: vector kernels for the CPU, compiled on first use and cached."""

from .backend import NumbaBackend

__all__ = ["NumbaBackend"]
