"""Read IDX, the format of MNIST's images and labels."""

import math
import struct
from pathlib import Path

import numpy as np

from .compression import read_content
from .limits import check_shape

_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def is_idx(content: bytes) -> bool:
    return len(content) >= 4 and content.startswith(b"\0\0") and content[2] in _TYPES


def check_idx(path: Path, head: bytes) -> tuple[int, ...]:
    """Validate an IDX header and return the shape.

    The header has three bytes for the type, one for the rank, and a big-endian size per axis.
    """
    if not is_idx(head):
        raise ValueError(f"{path} is not an IDX file.")
    if len(head) < 4 + 4 * head[3]:
        raise ValueError(f"{path} ends inside its header.")
    check_shape(path, shape := struct.unpack_from(f">{head[3]}I", head, 4))
    return shape


def read_idx(path: Path, content: bytes | None = None) -> np.ndarray:
    content = read_content(path) if content is None else content
    shape = check_idx(path, content)
    dtype, start = np.dtype(_TYPES[content[2]]), 4 + 4 * len(shape)
    if len(content) - start != math.prod(shape) * dtype.itemsize:
        value_count = (len(content) - start) // dtype.itemsize
        raise ValueError(f"{path} holds {value_count} values, but its shape is {shape}.")
    return np.frombuffer(content, dtype, offset=start).reshape(shape)
