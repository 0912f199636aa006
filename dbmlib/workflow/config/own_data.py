"""Checksums and loading of the user's data files, for planning before any job runs."""

import hashlib
import json
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from ...datasets import Dataset, load_file
from ...tables.limits import check_bytes


def compute_file_checksums(own_data: Mapping[str, Any]) -> dict[str, str]:
    """Return the SHA-256 digest of each file that ``own_data`` names."""
    digests = {}
    for key in (key for key in own_data if key.endswith("file")):
        path = Path(own_data[key]).expanduser()
        if not path.is_file():
            raise ValueError(f"own_data's {key}, {path}, is not a file")
        check_bytes(path, path.stat().st_size)
        with path.open("rb") as file:
            digests[key] = hashlib.file_digest(file, "sha256").hexdigest()
    return digests


def try_load_dataset(data_settings: Mapping[str, Any]) -> Dataset | None:
    """Load ``own_data``. Return None if it is unset or invalid; the data job reports the error."""
    own_data = data_settings["own_data"]
    arguments = json.dumps(own_data | {"real_valued": data_settings["real_valued"]})
    try:
        return (
            _load_cached(arguments, *compute_file_checksums(own_data).values())
            if own_data
            else None
        )
    except (ValueError, OSError):
        return None


@lru_cache(1)
def _load_cached(arguments: str, *digests: str) -> Dataset:
    return load_file(**json.loads(arguments))
