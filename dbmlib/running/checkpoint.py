"""A learner's whole state in one file, so that an interrupted run resumes to the same bits.

A state is a dataclass. Its field names are the names in the file, so they are part of the format.
"""

import json
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..backend import Backend, Stream, Weights
from ..inference.custom_recognition import RecognitionAdapter
from ..support import storage
from ..support.atomic import PathLike, remove_stale_temporary_files
from ..units.kind import Kind
from .stored_settings import flatten_identity, normalize_layout


class Checkpoint:
    """``identity`` is everything that the result depends on: a file with another one is refused.

    A learner's identity holds its settings record under the key "settings".
    """

    def __init__(self, path: PathLike, identity: Mapping[str, Any], backend: Backend) -> None:
        self.path = Path(path).expanduser()
        self.backend = backend
        self.settings = identity.get("settings")
        self.identity = json.loads(
            json.dumps(flatten_identity(identity) | {"backend": backend.name})
        )

    def save(self, state: Any, steps: int, seconds: float) -> None:
        tensors: storage.Tensors = {}
        plain: dict[str, Any] = {}

        def store_leaf(name: str, leaf: Any) -> Any:
            if isinstance(leaf, Weights):
                tensors[name], tensors[f"{name}.velocity"] = leaf.to_host(), leaf.velocity_to_host()
            elif isinstance(leaf, self.backend.xp.ndarray):
                tensors[name] = self.backend.to_host(leaf)
            elif isinstance(leaf, RecognitionAdapter):
                arrays = leaf.parameters
                tensors.update({f"{name}.{i}": array for i, array in enumerate(arrays)})
                plain[name] = len(arrays)
            else:
                plain[name] = leaf.state if isinstance(leaf, Stream) else leaf
            return leaf

        _map_leaves(store_leaf, "state", state)
        values = {"settings": self.identity, "steps": steps, "seconds": seconds, "plain": plain}
        storage.write(self.path, "checkpoint", tensors, values)

    def arrays(self) -> storage.Tensors:
        """The saved arrays by their names, or none if there is no file."""
        if not self.path.exists():
            return {}
        tensors, values = storage.read(self.path, "checkpoint")
        self._check_identity(values.get("settings", {}))
        return tensors

    def resume(self, fresh: Any) -> tuple[Any, int, float]:
        """The saved state, the steps done and their seconds; or ``fresh`` if there is no file."""
        remove_stale_temporary_files(self.path)
        if not self.path.exists():
            return fresh, 0, 0.0
        tensors, values = storage.read(self.path, "checkpoint")

        def load_leaf(name: str, template: Any) -> Any:
            if isinstance(template, Weights):
                return self.backend.weights(tensors.pop(name), tensors.pop(f"{name}.velocity"))
            if isinstance(template, self.backend.xp.ndarray):
                number = name in values["plain"]  # format 1 may hold a single one that way
                saved = [values["plain"][name]] if number else tensors.pop(name)
                return self.backend.copy_to_device(np.asarray(saved), template.dtype)
            if isinstance(template, Stream):
                template.state = values["plain"][name]
                return template
            if isinstance(template, RecognitionAdapter):
                arrays = [tensors.pop(f"{name}.{i}") for i in range(values["plain"][name])]
                template.wrapped_model.parameters = [array.copy() for array in arrays]
                return template
            if name.endswith(".history"):  # a file without one has recorded none
                return values["plain"].get(name, [])
            return values["plain"][name]

        try:
            self._check_identity(values["settings"])
            return _map_leaves(load_leaf, "state", fresh), values["steps"], values["seconds"]
        except KeyError as missing:
            raise ValueError(f"{self.path} is damaged: it lacks {missing}") from None

    def _check_identity(self, saved: dict[str, Any]) -> None:
        if self.settings is not None:
            omitted = self.settings.get_values() | self.settings.get_absent_values()
            saved = json.loads(json.dumps(omitted | normalize_layout(saved)))
        differences = [
            f"{name} was {saved.get(name)!r} and is now {self.identity.get(name)!r}"
            for name in sorted(saved.keys() | self.identity.keys())
            if saved.get(name) != self.identity.get(name)
        ]
        if differences:
            raise ValueError(
                f"the checkpoint {self.path} is from other settings or data: "
                f"{'; '.join(differences)}. Pass another path, or delete it to start again."
            )


def collect_leaves(state: Any) -> list[Any]:
    collected: list[Any] = []

    def collect(name: str, leaf: Any) -> Any:
        collected.append(leaf)
        return leaf

    _map_leaves(collect, "state", state)
    return collected


def _map_leaves(transform: Callable[[str, Any], Any], name: str, node: Any) -> Any:
    """Rebuild nested dataclasses and lists with ``transform(dotted name, leaf)`` for each leaf."""
    if is_dataclass(node) and not isinstance(node, type):
        parts = {field.name: getattr(node, field.name) for field in fields(node)}
        return replace(node, **{k: _map_leaves(transform, f"{name}.{k}", parts[k]) for k in parts})
    if isinstance(node, list) and not name.endswith(".history"):  # a history grows: it is one leaf
        return [_map_leaves(transform, f"{name}.{i}", part) for i, part in enumerate(node)]
    return node if isinstance(node, Backend | Kind) else transform(name, node)
