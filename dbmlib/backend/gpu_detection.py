"""Is there an NVIDIA GPU that this process is meant to see? Asked without CuPy, so it is quick."""

import ctypes
import os
import sys
from pathlib import Path

DEVICES = Path("/dev")
DRIVER = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"


def gpu_is_visible() -> bool:
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return False
    # A device file shows a GPU whose driver is broken. Windows and WSL have only the driver to ask.
    return any(DEVICES.glob("nvidia[0-9]*")) or _query_driver()


def _query_driver() -> bool:
    try:
        return ctypes.CDLL(DRIVER).cuInit(0) == 0
    except (OSError, AttributeError):
        return False
