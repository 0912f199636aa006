"""Atomic writes: a reader, or a run that was killed, sees the whole of a file or none of it."""

import errno
import glob
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

PathLike = str | os.PathLike[str]
LOCK_TIMEOUT = 0.2  # seconds; a soft lock needs a second attempt to replace a dead owner


def resolve_path(path: PathLike) -> Path:
    """Expand ``~`` and follow symbolic links."""
    return Path(os.path.realpath(Path(path).expanduser()))


@contextmanager
def replace_atomically(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path, which on success replaces ``path`` and takes its attributes.

    It is in a directory of its own, which also holds any temporary files that the writer makes.
    """
    target = resolve_path(path)
    if target.exists() and not target.is_file():
        code = errno.EISDIR if target.is_dir() else errno.EINVAL
        raise OSError(code, "Not a regular file", str(path))
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    remove_stale_temporary_files(target)
    with (
        tempfile.TemporaryDirectory(".part", f".{target.name}.", target.parent) as directory,
        FileLock(Path(directory, f"{target.name}.lock")),
    ):
        temporary = Path(directory, target.name)
        yield temporary
        with temporary.open("r+b") as file:
            os.fsync(file.fileno())
        _copy_attributes(target, temporary)
        temporary.replace(target)


def remove_stale_temporary_files(path: Path) -> None:
    """Delete the temporary directories for ``path`` whose writers no longer hold their locks."""
    for directory in path.parent.glob(f".{glob.escape(path.name)}.????????.part"):
        lock_path = directory / f"{path.name}.lock"
        with suppress(OSError):  # which includes the lock's timeout
            if set(directory.iterdir()) - {lock_path}:  # a writer locks before it writes
                FileLock(lock_path).acquire(timeout=LOCK_TIMEOUT).lock.release()
                shutil.rmtree(directory)


def write_text(path: PathLike, text: str) -> None:
    with replace_atomically(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def copy_file(source: PathLike, target: PathLike) -> None:
    with replace_atomically(target) as temporary:
        shutil.copyfile(source, temporary)


def _copy_attributes(source: Path, target: Path) -> None:
    """Copy the group, owner, mode and extended attributes, as far as this user is permitted to."""
    with suppress(OSError, AttributeError):  # Windows has no chown
        os.chown(target, -1, source.stat().st_gid)
        os.chown(target, source.stat().st_uid, -1)
    with suppress(OSError):
        shutil.copystat(source, target)
        os.utime(target)
