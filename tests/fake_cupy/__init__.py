"""A strict stand-in for the cupy module, which runs the real kernel source on the host.

It has only what dbmlib uses, and ``test_gpu_toolchain.py`` checks all of that against real CuPy.
It never mixes host and device arrays, and ``counts.py`` records each time the two sides meet.
"""

import numpy as _np

from . import cuda
from .array import launched as _launched
from .array import ndarray
from .array import operand as _operand
from .counts import meet as _meet
from .libraries import load as load_libraries  # noqa: F401
from .raw import RawModule

__version__ = "stand-in"
__all__ = [
    "RawModule",
    "asarray",
    "concatenate",
    "cuda",
    "empty",
    "exp",
    "log",
    "logaddexp",
    "maximum",
    "ndarray",
    "where",
    "zeros",
]


def asarray(a):
    if isinstance(a, ndarray):
        return a
    copy = _np.array(a)
    _meet(uploads=1, uploaded_bytes=copy.nbytes)
    return ndarray(copy)


def empty(shape, dtype):
    """Full of NaN, so that an entry which no thread writes is noticed."""
    return ndarray(_np.full(shape, _np.nan if _np.dtype(dtype).kind == "f" else 0x7E00, dtype))


def zeros(shape, dtype):
    return _launched(_np.zeros, shape, dtype)


def concatenate(tup, axis=0):
    return _launched(_np.concatenate, [_operand(part) for part in tup], axis)


def where(condition, x, y):
    return _launched(_np.where, *map(_operand, (condition, x, y)))


def _unary(function):
    return lambda x, /: _launched(function, _operand(x))


def _binary(function):
    return lambda x1, x2, /: _launched(function, _operand(x1), _operand(x2))


exp, log = map(_unary, (_np.exp, _np.log))
logaddexp, maximum = map(_binary, (_np.logaddexp, _np.maximum))
