"""Open a file whether or not it is gzipped."""

import gzip
import io
from pathlib import Path


def is_gzip(path: Path) -> bool:
    # The suffix is unreliable: browsers and servers may decompress a file and keep its name.
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def open_content(path: Path) -> io.BufferedReader | gzip.GzipFile:
    return gzip.GzipFile(path) if is_gzip(path) else path.open("rb")


def read_content(path: Path) -> bytes:
    with open_content(path) as file:
        return file.read()
