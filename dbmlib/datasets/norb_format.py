"""Read NORB's ``.mat`` files, which are not MATLAB's."""

import io
import math
import struct
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from dbmlib.tables.compression import open_content

_DTYPE_OF_MAGIC: dict[int, np.dtype] = {0x1E3D4C55: np.dtype("u1"), 0x1E3D4C54: np.dtype("<i4")}


def read_norb(path: Path) -> np.ndarray:
    return np.concatenate(list(read_norb_chunks(path)))


def read_norb_chunks(path: Path, chunk_size: int = 64) -> Iterator[np.ndarray]:
    """Yield the file's array in chunks of ``chunk_size`` rows, to avoid holding all 448 MB."""
    with open_content(path) as file:
        magic, rank = struct.unpack("<2i", _read_exactly(file, 8, path))
        if magic not in _DTYPE_OF_MAGIC:
            raise ValueError(f"{path} is not a NORB file of bytes or integers.")
        dtype = _DTYPE_OF_MAGIC[magic]
        stored_rank = max(3, rank)
        row_count, *case_shape = struct.unpack(
            f"<{stored_rank}i", _read_exactly(file, 4 * stored_rank, path)
        )[:rank]
        for start in range(0, row_count, chunk_size):
            shape = (min(chunk_size, row_count - start), *case_shape)
            content = _read_exactly(file, math.prod(shape) * dtype.itemsize, path)
            yield np.frombuffer(content, dtype).reshape(shape)


def _read_exactly(file: io.BufferedIOBase, size: int, path: Path) -> bytes:
    content = file.read(size)
    if len(content) < size:
        raise ValueError(f"{path} is truncated: expected {size} more bytes, got {len(content)}.")
    return content
