"""``RawModule``: CUDA source, built for the host by a C++ compiler and called through ctypes."""

import ctypes
import hashlib
import os
import platform
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np

from .array import ndarray
from .counts import submit

HERE = Path(__file__).parent
FLAGS = ["-std=c++20", "-O2", "-shared", "-fPIC"]


def compiler():
    return shutil.which("g++")


def _build(code):
    """The path of the compiled code, which is kept for as long as the code stays the same."""
    exports = [f"EXPORT({name})" for name in re.findall(r"__global__ void (\w+)", code)]
    code = code.replace('extern "C" __global__', "static")  # g++ cannot give a coroutine a C name
    source = "\n".join([(HERE / "cuda_on_host.h").read_text(), code, *exports])
    key = hashlib.sha256(repr((source, FLAGS, platform.platform())).encode()).hexdigest()[:16]
    library = HERE / "__pycache__" / f"kernels-{key}.so"
    if not library.exists():
        library.parent.mkdir(exist_ok=True)
        own = library.with_suffix(f".{os.getpid()}.part")  # test workers may build side by side
        command = [compiler(), *FLAGS, "-x", "c++", "-", "-o", own]
        subprocess.run(command, input=source, text=True, check=True)
        own.replace(library)
    return library


class RawModule:
    def __init__(self, *, code):
        self._library = ctypes.CDLL(str(_build(code)))

    def get_function(self, name):
        return RawKernel(self._library, name)


class RawKernel:
    """Stricter than CuPy's, which would pass a mistyped or strided argument on as it is."""

    def __init__(self, library, name):
        self._launch, types = library[f"launch_{name}"], library[f"types_of_{name}"]
        types.restype = ctypes.c_char_p
        self._parameters = [
            (word.startswith("*"), np.dtype(word.lstrip("*"))) for word in types().decode().split()
        ]

    def __call__(self, grid, block, args):
        (blocks,), (threads,) = grid, block
        if not (0 < blocks < 2**31 and 0 < threads <= 1024 and isinstance(args, tuple)):
            raise ValueError(f"CUDA would refuse a launch of {blocks} blocks of {threads} threads")
        slots = [
            _slot(*parameter, arg) for parameter, arg in zip(self._parameters, args, strict=True)
        ]
        submit(lambda: self._launch(blocks, threads, (ctypes.c_char_p * len(slots))(*slots)))


def _slot(is_pointer, dtype, value):
    if is_pointer and value is None:
        return bytes(8)
    kind = ndarray if is_pointer else np.ndarray if dtype.kind == "V" else np.generic
    if not isinstance(value, kind) or value.dtype != dtype:
        raise TypeError(f"the kernel takes a {dtype} {kind.__name__}, not this {type(value)}")
    if not is_pointer:
        assert value.size == 1
        return value.tobytes()
    if not value.flags.c_contiguous:
        raise TypeError("a raw kernel ignores strides")
    return value.data.ptr.to_bytes(8, "little")
