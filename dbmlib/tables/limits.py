"""Size limits for a user's file. Each limit is checked before the memory is allocated."""

import gzip
import math
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .compression import open_content

MAX_BYTES = 4 * 2**30  # after decompression
MAX_VALUES = 10**9


@contextmanager
def open_with_size_limit(path: Path) -> Iterator[Any]:
    """Open the decompressed content of ``path``. Raise ValueError if it exceeds ``MAX_BYTES``."""
    if not path.is_file():
        raise ValueError(f"{path} {'is not a file' if path.exists() else 'does not exist'}")
    check_bytes(path, path.stat().st_size)
    try:
        with open_content(path) as file:
            # Seeking in a gzip file decompresses and discards the data, and stops at the end.
            if isinstance(file, gzip.GzipFile):
                check_bytes(path, file.seek(MAX_BYTES + 1))
                file.seek(0)
            yield file
    except (EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"{path} is truncated or damaged: {error}") from None


def check_bytes(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(f"{path} holds more than the limit of {MAX_BYTES / 2**30:g} GiB")


def check_shape(path: Path, shape: Sequence[int]) -> None:
    if math.prod(shape) > MAX_VALUES:
        raise ValueError(
            f"{path} declares {' x '.join(map(str, shape))} values, "
            f"over the limit of {MAX_VALUES:,}"
        )
