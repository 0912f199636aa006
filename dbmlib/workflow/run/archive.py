"""The finished jobs' records and figures as one .tar.gz file, to publish on another machine."""

import tarfile
from pathlib import Path

from ...support.atomic import replace_atomically
from ..config import records


def write_archive(results: Path, archive: Path) -> None:
    """Replace ``archive`` atomically. Its member names are relative to ``results``."""
    with (
        replace_atomically(archive) as temporary,
        tarfile.open(temporary, "w:gz", compresslevel=1) as tar,
    ):
        for record in sorted(results.glob("records/*/*.json")):
            stems = records.read(record)["figures"]
            figures = [results / f"{stem}.{suffix}" for stem in stems for suffix in ("png", "pdf")]
            for path in filter(Path.exists, [*figures, record]):
                with path.open("rb") as file:  # a running job may replace the path meanwhile
                    name = path.relative_to(results).as_posix()
                    tar.addfile(tar.gettarinfo(arcname=name, fileobj=file), file)


def validate_archive(results: Path, archive: Path) -> None:
    """Raise ValueError if replacing an existing ``archive`` would lose a record or another file."""
    if not archive.exists():
        return
    if not (archive.is_file() and tarfile.is_tarfile(archive)):
        raise ValueError(f"--archive {archive} exists and is not a tar file")
    with tarfile.open(archive) as tar:
        missing = [name for name in tar.getnames() if not (results / name).exists()]
    if missing:
        raise ValueError(
            f"--archive {archive} contains {missing[0]}, which is not in {results}. "
            f"Unpack the archive into {results}, or pass another file name."
        )
