"""Choose the back end: CuPy on a GPU, Numba on a CPU, or plain NumPy."""

import functools
import os
import warnings
from importlib.util import find_spec

from .gpu_detection import gpu_is_visible
from .reference import Array, Backend, Number, Sum, Weights
from .stream import Stream

__all__ = ["Array", "Backend", "BackendChoice", "Number", "Stream", "Sum", "Weights", "get_backend"]

BackendChoice = str | Backend | None
PREFERENCE = ("cupy", "numba", "numpy")
NO_GPU = "no NVIDIA GPU is visible"


def get_backend(choice: BackendChoice = None) -> Backend:
    """The back end that ``choice`` names, or else ``DBMLIB_BACKEND``, or else the best one."""
    if isinstance(choice, Backend):
        return choice
    name = get_requested_name(choice)
    if name == "auto":
        return _select_best_backend()
    if name not in PREFERENCE:
        raise ValueError(f"unknown backend {name!r}: choose from auto, {', '.join(PREFERENCE)}")
    backend = try_backend(name)
    if isinstance(backend, str):
        raise ValueError(f"the {name} backend cannot run here: {backend}")
    return backend


def get_requested_name(choice: str | None) -> str:
    return choice or os.environ.get("DBMLIB_BACKEND") or "auto"


@functools.cache
def try_backend(name: str) -> Backend | str:
    """The named back end, or in one line the reason why it cannot run."""
    try:
        if name == "cupy":
            if not gpu_is_visible():  # asked first, because CuPy is slow to import
                return NO_GPU
            from .gpu import CupyBackend

            return CupyBackend()
        if name == "numba":
            from .cpu import NumbaBackend

            return NumbaBackend()
    except Exception as error:  # drivers and compilers raise arbitrary exception types
        return " ".join([f"{type(error).__name__}:", *str(error).split()])
    return Backend()


@functools.cache
def _select_best_backend() -> Backend:
    best = next(found for found in map(try_backend, PREFERENCE) if isinstance(found, Backend))
    if best.name != "cupy" and (reason := try_backend("cupy")) != NO_GPU:
        remedy = "Repair CuPy or the driver" if find_spec("cupy") else "Install the gpu extra"
        warnings.warn(
            f"a GPU is visible but CuPy cannot use it ({reason}), so dbmlib runs on {best.name}. "
            f"{remedy}, or set DBMLIB_BACKEND={best.name}.",
            RuntimeWarning,
            stacklevel=3,
        )
    if best.name == "numpy" and find_spec("numba"):
        warnings.warn(
            f"Numba is installed but cannot run ({try_backend('numba')}), so dbmlib runs on NumPy, "
            "which is several times slower. Repair it, or set DBMLIB_BACKEND=numpy.",
            RuntimeWarning,
            stacklevel=3,
        )
    return best
