"""The data directory: verify the files that it contains, and download the missing ones."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from dbmlib.datasets.content import Files, VerifiedFile, verify_content
from dbmlib.datasets.download import DownloadError, download_file
from dbmlib.datasets.sources import Source


def data_folder() -> Path:
    """Return the data directory: ``DBMLIB_DATA`` if set, else the user's cache directory.

    Examples
    --------
    >>> import dbmlib
    >>> directory = dbmlib.datasets.data_folder()
    """
    if configured := os.environ.get("DBMLIB_DATA"):
        directory = Path(configured).expanduser().absolute()
        if directory.exists() and not directory.is_dir():
            raise ValueError(f"DBMLIB_DATA must name a directory, but {directory} is a file.")
        return directory
    import pooch

    return Path(pooch.os_cache("dbmlib"))


def fetch_files(sources: Mapping[str, Source]) -> Files:
    """Return a verified local file for each of ``sources``, under the same keys."""
    root = data_folder()
    # Verify existing files first, so that a corrupt one is reported before a long download.
    files = {
        role: _verify_file(path, source)
        for role, source in sources.items()
        if (path := find_file(source, root))
    }
    for role, source in sources.items():
        if role not in files:
            try:
                files[role] = download_file(source, root / source.directory)
            except DownloadError as error:
                missing = [other for key, other in sources.items() if key not in files]
                raise DownloadError(f"{error}\n{_format_instructions(missing, root)}") from None
    return files


def find_file(source: Source, root: Path) -> Path | None:
    """Return the path of ``source`` under ``root``, plain or gzipped, or None if it is absent."""
    candidates = (root / source.directory / (source.name + suffix) for suffix in ("", ".gz"))
    return next((path for path in candidates if path.is_file()), None)


def _verify_file(path: Path, source: Source) -> VerifiedFile:
    try:
        return VerifiedFile(path, source, verify_content(path, source))
    except ValueError as error:
        raise ValueError(
            f"Cannot use {path}: {error}. Replace it, or remove it to have it downloaded."
        ) from None


def _format_instructions(missing: Iterable[Source], root: Path) -> str:
    lines = ["Save these files (gzipped or not), or set DBMLIB_DATA to another directory:"]
    for source in missing:
        lines.append(f"  {root / source.directory / (source.name + source.served_suffix)}")
        lines.extend(f"    from {url}" for url in source.urls)
    return "\n".join(lines)
