"""The few calls into cuBLAS and the driver that CuPy does not offer while a graph is recorded."""

import ctypes
from collections.abc import Callable
from typing import Any

from ..gpu_detection import DRIVER


class Library:
    """Its functions raise if they fail. An ``int`` goes as a C int, so wrap what is wider."""

    def __init__(self, library: Any) -> None:
        self._library = library

    def __getattr__(self, name: str) -> Callable[..., None]:
        function = getattr(self._library, name)

        def call_checked(*arguments: Any) -> None:
            if status := function(*arguments):
                raise RuntimeError(f"{name} failed with status {status}")

        setattr(self, name, call_checked)
        return call_checked


def load(xp: Any) -> tuple[Any, Any]:
    """The cuBLAS that CuPy itself finds, and the driver. A stand-in for CuPy brings its own."""
    if load_libraries := getattr(xp, "load_libraries", None):
        return load_libraries()
    from cuda.pathfinder import load_nvidia_dynamic_lib

    return ctypes.CDLL(str(load_nvidia_dynamic_lib("cublas").abs_path)), ctypes.CDLL(DRIVER)
