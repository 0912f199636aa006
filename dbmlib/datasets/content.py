"""Read and check a file's content, whether or not it is compressed."""

import gzip
import hashlib
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from dbmlib.datasets.sources import Source
from dbmlib.tables.compression import open_content

CHUNK_BYTES = 2**20


class TruncatedError(ValueError):
    """A file ends before its expected size."""


@dataclass(frozen=True)
class VerifiedFile:
    path: Path
    source: Source
    sha256: str

    @property
    def is_lossy(self) -> bool:
        return self.sha256 == self.source.lossy_sha256


Files = Mapping[str, VerifiedFile]


def verify_content(path: Path, source: Source) -> str:
    """Return the SHA-256 of ``path``'s content. Raise ValueError unless it matches ``source``."""
    digest, size = hashlib.sha256(), 0
    try:
        with open_content(path) as file:
            while size <= source.size and (chunk := file.read(CHUNK_BYTES)):
                digest.update(chunk)
                size += len(chunk)
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        error_type = TruncatedError if isinstance(error, EOFError) else ValueError
        raise error_type(f"it is truncated or damaged ({error})") from error
    checksum = digest.hexdigest()
    if checksum not in (source.sha256, source.lossy_sha256) and not _matches_served_checksum(
        path, source
    ):
        raise (TruncatedError if size < source.size else ValueError)(
            f"it is truncated or the wrong file (its content has SHA-256 {checksum}, "
            f"not {source.sha256})"
        )
    return checksum


def _matches_served_checksum(path: Path, source: Source) -> bool:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == source.served_sha256


def combine_checksums(files: Files) -> str:
    """Return one SHA-256 for a data set: the hash of its files' checksums, sorted by file name."""
    by_name = sorted(files.values(), key=lambda file: file.source.name)
    return hashlib.sha256("".join(file.sha256 for file in by_name).encode()).hexdigest()
