"""The one file format: safetensors, with a version, a checksum and JSON values as metadata."""

import json
import zlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from .atomic import PathLike, replace_atomically, resolve_path

FORMAT_VERSION = 1
ESTIMATOR_KIND = "estimator"  # named here, since importing the estimators needs scikit-learn
Tensors = dict[str, np.ndarray]
Built = TypeVar("Built")


def compute_fingerprint(arrays: Iterable[np.ndarray]) -> str:
    """A checksum of the arrays' shapes and contents."""
    checksum = 0
    for array in arrays:
        checksum = zlib.crc32(repr(array.shape).encode(), checksum)
        checksum = zlib.crc32(np.ascontiguousarray(array).data, checksum)
    return f"{checksum:08x}"


def write(path: PathLike, kind: str, tensors: Tensors, values: Mapping[str, Any]) -> None:
    tensors = {name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}
    metadata = {name: json.dumps(value) for name, value in values.items()}
    metadata |= {"kind": kind, "format_version": str(FORMAT_VERSION)}
    metadata["checksum"] = _compute_checksum(tensors, metadata, values)
    metadata["json_keys"] = json.dumps(sorted(values))
    with replace_atomically(path) as temporary:
        temporary.touch()
        mode = temporary.stat().st_mode
        try:
            save_file(tensors, temporary, metadata)
        except SafetensorError as error:
            raise OSError(f"could not write {path}, which is left as it was: {error}") from error
        temporary.chmod(mode)  # safetensors makes its files private, whatever the umask


def read(path: PathLike, kind: str) -> tuple[Tensors, dict[str, Any]]:
    """A file that another program wrote has no kind and no checksum, and is taken as a model."""
    if resolve_path(path).is_dir():
        raise ValueError(f"{path} is a directory, not a {kind} file")
    try:
        with safe_open(resolve_path(path), framework="np") as file:
            metadata = file.metadata() or {}
            _check_header(path, kind, metadata)
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        keys = json.loads(metadata.get("json_keys", "[]"))
        values = {name: json.loads(metadata[name]) for name in keys}
    except (SafetensorError, json.JSONDecodeError, KeyError, TypeError) as error:
        raise ValueError(f"{path} is damaged, or is not a safetensors file: {error}") from error
    checksum = metadata.get("checksum")
    if checksum is not None and checksum != _compute_checksum(tensors, metadata, values):
        raise ValueError(f"{path} is damaged: its contents do not match its checksum")
    return tensors, values


def rebuild(path: PathLike, kind: str, build: Callable[[Tensors, dict[str, Any]], Built]) -> Built:
    """Return ``build(tensors, values)`` for the file, and name ``path`` in any error."""
    tensors, values = read(path, kind)
    try:
        return build(tensors, values)
    except KeyError as missing:
        raise ValueError(f"{path} is not a whole {kind}: it lacks the tensor {missing}") from None
    except ValueError as error:
        raise ValueError(f"{path} is not a valid {kind}: {error}") from None


def read_header(path: PathLike) -> dict[str, str]:
    """Return the metadata alone, or an empty dict if ``path`` is missing or not safetensors."""
    try:
        with safe_open(resolve_path(path), framework="np") as file:
            return file.metadata() or {}
    except (SafetensorError, OSError):
        return {}


def read_stored_checksum(path: PathLike) -> str | None:
    """Return the checksum in the metadata, or None if the file has none or is truncated."""
    return read_header(path).get("checksum")


def _check_header(path: PathLike, kind: str, metadata: dict[str, str]) -> None:
    version = metadata.get("format_version", "1")
    if not version.isdecimal():
        raise ValueError(f"{path} is damaged: its format_version is {version!r}")
    if int(version) > FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {version}, newer than the {FORMAT_VERSION} "
            "that this dbmlib reads: upgrade dbmlib"
        )
    actual_kind = metadata.get("kind", "model")
    if actual_kind != kind:
        raise ValueError(f"{path} holds a {actual_kind}, not a {kind}")


def _compute_checksum(tensors: Tensors, metadata: dict[str, str], keys: Iterable[str]) -> str:
    text = "".join(metadata[name] for name in sorted(keys)).encode()
    return compute_fingerprint(
        [np.frombuffer(text, np.uint8), *(tensors[n] for n in sorted(tensors))]
    )
