"""How kernels are compiled and cached."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba import njit, types
from numba.core.caching import FunctionCache

from .target import CPU_NAME, FEATURES, TRIPLE

# A writable array passes as a read-only one, so one compiled kernel serves both.
IN_2D = types.Array(types.float32, 2, "C", readonly=True)
OUT_1D = types.float32[::1]
OUT_2D = types.float32[:, ::1]
PANELS = types.float32[:, :, ::1]
ROUNDED_PANELS = types.int16[:, :, ::1]
QUEUE = types.int64[::1]

# Kernels allocate nothing, so they need no reference counts, which threads would contend for.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_INNER_OPTIONS: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}


def _compute_fingerprint() -> str:
    """A digest of all that the machine code depends on."""
    digest = hashlib.sha256(repr((TRIPLE, CPU_NAME, sorted(FEATURES))).encode())
    package = Path(__file__).parent
    for source in [*sorted(package.glob("*.py")), package.parent / "stream.py"]:
        digest.update(source.read_bytes())
    return digest.hexdigest()[:12]


FINGERPRINT = _compute_fingerprint()


def kernel(*argument_types: types.Type) -> Callable[[Callable], Any]:
    """Compile a function that Python calls, or load it from the cache."""

    def build(function: Callable) -> Any:
        # Numba watches only the kernel's own file, but it names the cache after the function.
        function.__qualname__ += f"_{FINGERPRINT}"
        cached = njit(argument_types, cache=True, nogil=True, **_OPTIONS)
        with suppress(Exception):  # unpickling a damaged file can raise anything
            return cached(function)
        with suppress(RuntimeError, OSError):  # no directory can hold a cache
            FunctionCache(function).flush()
            return cached(function)
        return njit(argument_types, nogil=True, **_OPTIONS)(function)

    return build


def routine(function: Callable) -> Any:
    """A function that only kernels call."""
    return njit(**_INNER_OPTIONS)(function)


def inlined(function: Callable) -> Any:
    """A routine that is inlined into its callers, so that its vectors stay in registers."""
    return njit(forceinline=True, **_INNER_OPTIONS)(function)
