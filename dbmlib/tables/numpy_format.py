"""Read an ``.npy`` array after validating its header. Pickled objects are rejected."""

import math
from pathlib import Path
from typing import IO

import numpy as np

from .limits import check_bytes, check_shape


def read_npy(path: Path, file: IO[bytes]) -> np.ndarray:
    npy_format = np.lib.format
    try:
        is_version_1 = npy_format.read_magic(file) == (1, 0)
        shape, _, dtype = (
            npy_format.read_array_header_1_0 if is_version_1 else npy_format.read_array_header_2_0
        )(file)
    except ValueError as error:
        raise ValueError(f"{path} has a damaged header: {error}") from None
    if dtype.hasobject:
        raise ValueError(
            f"{path} holds pickled Python objects, which are never loaded: "
            "save numbers, or text with astype(str)"
        )
    check_shape(path, shape)
    check_bytes(path, math.prod(shape) * dtype.itemsize)
    file.seek(0)
    try:
        return npy_format.read_array(file, allow_pickle=False)
    except ValueError:
        raise ValueError(f"{path} is truncated: its header declares the shape {shape}") from None
