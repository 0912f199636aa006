"""A device array: NumPy inside, but no NumPy array may touch it and NumPy cannot read it."""

import operator
from functools import partial
from types import SimpleNamespace

import numpy as np

from .counts import counts, meet, recording, submit


def operand(value):
    if isinstance(value, ndarray):
        return value._host
    if isinstance(value, int | float | np.number | np.bool_):
        return value
    raise TypeError(f"Unsupported type {type(value)}: host and device arrays do not mix")


def launched(function, *arguments, **keywords):
    """As on a GPU, overflow is silent and even a single number stays on the device."""
    result = np.array(_quietly(function, *arguments, **keywords))
    if not recording:
        counts["launches"] += 1
    else:
        submit(lambda: np.copyto(result, _quietly(function, *arguments, **keywords)))
    return ndarray(result)


def _quietly(function, *arguments, **keywords):
    with np.errstate(all="ignore"):
        return function(*arguments, **keywords)


def _index(key):
    if isinstance(key, tuple):
        return tuple(map(_index, key))
    if isinstance(key, ndarray):
        # A mask's count decides the shape of the result, so the host has to read it.
        meet(launches=1, waits=int(key.dtype == bool))
        return key._host
    if key is None or key is ... or isinstance(key, int | np.integer | slice):
        return key
    raise TypeError(f"indexing with a {type(key)} would upload it")


class ndarray:
    __slots__ = ("_host",)
    __array_ufunc__ = None  # NumPy's operators give way to ours, which refuse its arrays

    def __init__(self, host):
        self._host = host

    def __array__(self, dtype=None, copy=None):
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Use `.get()`.")

    shape = property(lambda self: self._host.shape)
    size = property(lambda self: self._host.size)
    dtype = property(lambda self: self._host.dtype)
    flags = property(lambda self: self._host.flags)
    T = property(lambda self: ndarray(self._host.T))

    @property
    def data(self):
        if recording:
            recording[0].memory.append(self._host)  # as CuPy's pool keeps it mapped
        return SimpleNamespace(ptr=self._host.ctypes.data)

    def __len__(self):
        return len(self._host)

    def __getitem__(self, key):
        return ndarray(np.asarray(self._host[_index(key)]))

    def __setitem__(self, key, value):
        submit(partial(self._host.__setitem__, _index(key), operand(value)))

    def get(self):
        meet(waits=1)
        return self._host.copy()

    def __float__(self):
        return float(self.get())

    def __bool__(self):
        return bool(self.get())

    def reshape(self, *shape):
        return ndarray(self._host.reshape(*shape))

    def copy(self):
        return launched(self._host.copy)

    def take(self, indices, axis=None):
        return launched(self._host.take, operand(indices), axis)

    def astype(self, dtype):
        return launched(self._host.astype, dtype)

    def sum(self, axis=None, dtype=None, *, keepdims=False):
        return launched(self._host.sum, axis, dtype, keepdims=keepdims)

    def mean(self, axis=None, dtype=None):
        return launched(self._host.mean, axis, dtype)

    def max(self, axis=None, *, keepdims=False):
        return launched(self._host.max, axis, keepdims=keepdims)


def _forward(function):
    return lambda self, *others: launched(function, self._host, *map(operand, others))


def _reflected(function):
    return lambda self, other: launched(function, operand(other), self._host)


def _in_place(function):
    def method(self, other):
        submit(partial(_quietly, function, self._host, operand(other)))
        return self

    return method


def _matmul(self, other):
    if recording:
        raise NotImplementedError("CuPy calls no cuBLAS in a recording")
    return launched(operator.matmul, self._host, operand(other))


ndarray.__matmul__ = _matmul
for _name in ("abs", "neg", "invert", "eq", "ne", "lt", "le", "gt", "ge"):
    setattr(ndarray, f"__{_name}__", _forward(getattr(operator, f"__{_name}__")))
for _name in ("add", "sub", "mul", "truediv", "pow", "or"):
    setattr(ndarray, f"__{_name}__", _forward(getattr(operator, f"__{_name}__")))
    setattr(ndarray, f"__r{_name}__", _reflected(getattr(operator, f"__{_name}__")))
    setattr(ndarray, f"__i{_name}__", _in_place(getattr(operator, f"__i{_name}__")))
