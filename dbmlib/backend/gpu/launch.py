"""Compile the kernels of ``kernels.cu``, and launch them with the types that they declare."""

import re
import struct
import threading
from collections.abc import Callable, Sequence
from functools import partial
from importlib.resources import files
from typing import Any

import numpy as np

from ..reference import Array, Number, Sum, SumTerm
from ..stream import GAMMA, MIX_1, MIX_2

MAX_THREADS = 256  # in a block
MAX_TERMS, MAX_SUMS = 4, 8  # in one launch
BAND, MAX_LANES = 32, 32  # the columns that a block sums, and the rows that it takes at a time
NAMES = "GAMMA", "MIX_1", "MIX_2", "MAX_THREADS", "MAX_TERMS", "MAX_SUMS", "BAND", "MAX_LANES"
VALUES = GAMMA, MIX_1, MIX_2, MAX_THREADS, MAX_TERMS, MAX_SUMS, BAND, MAX_LANES
SOURCE = "".join(f"#define {name} {value}ULL\n" for name, value in zip(NAMES, VALUES, strict=True))
SOURCE += files(__package__).joinpath("kernels.cu").read_text(encoding="utf-8")
SOURCE_WITH_LOOPS = "#define GRAPH_LOOPS\n" + SOURCE
PARAMETERS: dict[str, str] = dict(re.findall(r"__global__ void (\w+)\((.*?)\)", SOURCE, re.DOTALL))
C_TYPES: dict[str, Any] = {
    "float": np.float32,
    "double": np.float64,
    "unsigned short": np.uint16,  # the bits of a float16
    "long long": np.int64,
    "unsigned long long": np.uint64,
}
FLOAT = np.dtype(np.float32)
TERMS_BYTES = 8 + 32 * MAX_TERMS
SUM_BYTES = 40 + TERMS_BYTES


class Numbers(threading.local):
    """Packs a kernel's ``Varying`` arguments. While recording, an array has one value a step."""

    def __init__(self) -> None:
        self.passed = 0
        self.address = 0  # of the device's row of the current step's values
        self.varying: list[np.ndarray] = []

    def pack(self, code: str, value: Number) -> bytes:
        self.passed += 1
        if not isinstance(value, np.ndarray):
            return struct.pack(f"Q{code}", 0, value)
        self.varying.append(value.astype(code).view(np.uint64))
        return struct.pack("QQ", self.address + 8 * (len(self.varying) - 1), 0)


numbers = Numbers()


class Kernel:
    """CuPy hands a raw kernel bare bytes, so a wrong type or stride would pass in silence."""

    def __init__(self, module: Any, name: str) -> None:
        self.function = module.get_function(name)
        self.converters = [_make_converter(declared) for declared in PARAMETERS[name].split(",")]

    def launch_per_entry(self, size: int, *arguments: Any) -> None:
        """Run one thread for each of ``size`` entries. The kernel's first argument is ``size``."""
        self.launch(-(-size // MAX_THREADS), min(size, MAX_THREADS), size, *arguments)

    def launch_per_row(self, shape: tuple[int, int], *arguments: Any) -> None:
        """Run one block a row. The kernel's first argument is the number of columns."""
        rows, columns = shape
        self.launch(rows, min(columns, MAX_THREADS), columns, *arguments)

    def launch(self, blocks: int, threads: int, *arguments: Any) -> None:
        typed = [convert(given) for convert, given in zip(self.converters, arguments, strict=True)]
        if blocks and threads:
            self.function((blocks,), (threads,), tuple(typed))


def compile_kernels(xp: Any, source: str) -> dict[str, Kernel]:
    module = xp.RawModule(code=source)
    return {name: Kernel(module, name) for name in PARAMETERS}


def as_contiguous(array: Array, dtype: np.dtype = FLOAT, read_only: bool = True) -> Array:
    """``array`` or, if it is strided and will only be read, a copy in C order."""
    if array.dtype == dtype and array.flags.c_contiguous:
        return array
    if array.dtype == dtype and read_only:
        return array.copy()
    raise TypeError(f"a GPU kernel needs a C-contiguous {dtype} array, not this {array.dtype} one")


def _make_converter(declaration: str) -> Callable[[Any], Any]:
    words = declaration.split()[:-1]
    c_type = " ".join(word for word in words if word not in ("const", "GRID_CONSTANT"))
    if c_type.endswith("*"):
        dtype, read_only = np.dtype(C_TYPES[c_type[:-1]]), "const" in words
        return lambda array: None if array is None else as_contiguous(array, dtype, read_only)
    return C_TYPES.get(c_type) or partial(_pack_by_value, PACKERS[c_type])


def _pack_by_value(pack: Callable[[Any], bytes], given: Any) -> np.ndarray:
    """CuPy passes a NumPy array of one entry as it is."""
    packed = pack(given)
    return np.frombuffer(packed, f"V{len(packed)}")


def _get_address(array: Array | None) -> int:
    return 0 if array is None else as_contiguous(array, read_only=False).data.ptr


def _pack_terms(terms: Sequence[SumTerm]) -> bytes:
    packed = [
        struct.pack("Qq", _get_address(layer), layer.size) + numbers.pack("d", factor)
        for layer, factor in terms
    ]
    return b"".join([struct.pack("q", len(terms)), *packed]).ljust(TERMS_BYTES, b"\0")


def _pack_sums(sums: Sequence[Sum]) -> bytes:
    packed = [
        struct.pack("QQq", _get_address(vector), _get_address(onto), vector.size)
        + numbers.pack("d", keep)
        + _pack_terms(terms)
        for terms, vector, keep, onto in sums
    ]
    return b"".join(packed).ljust(MAX_SUMS * SUM_BYTES, b"\0")


PACKERS: dict[str, Callable[[Any], bytes]] = {
    "Number": partial(numbers.pack, "d"),
    "Word": partial(numbers.pack, "Q"),
    "Terms": _pack_terms,
    "Sums": _pack_sums,
}
