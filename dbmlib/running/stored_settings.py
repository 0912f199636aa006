"""Read and write the settings that checkpoints and models store."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ..support import storage
from ..support.atomic import PathLike
from ..support.settings import Settings


def flatten_identity(identity: Mapping[str, Any]) -> dict[str, Any]:
    """Return a learner's identity as it is stored: its ``settings`` record becomes its values."""
    inputs = dict(identity)
    return (inputs.pop("settings").get_values() if "settings" in inputs else {}) | inputs


def read_checkpoint_settings(record: type[Settings], path: PathLike) -> dict[str, Any]:
    """Return the settings in the checkpoint at ``path``. Resuming it reports any damage."""
    try:
        return restore_settings(record, json.loads(storage.read_header(path)["settings"]))
    except (KeyError, TypeError, ValueError):
        return {}


def restore_settings(record: type[Settings], stored: Mapping[str, Any]) -> dict[str, Any]:
    """Return the keywords of ``record`` that made a model or checkpoint with these settings."""
    stored, keywords = record.get_absent_values() | normalize_layout(stored), {}
    for name, (setting, _) in record.get_specs().items():
        with suppress(KeyError, ValueError):  # it may be another learner's file
            is_null = stored[name] is None and setting.nullable
            keywords[name] = None if is_null else setting.check(name, stored[name])
    return keywords


def normalize_layout(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Return stored settings by their keywords' names, whichever layout the file has."""
    flat, unused = dict(stored), []
    if "layers" in flat:  # of pretrain or train_dbn
        bottom, *upper = layers = flat.pop("layers")
        flat |= bottom | {"bottom_initial_sd": bottom["initial_sd"], "doubled": bottom["up"] != 1}
        flat["hidden"] = [layer["hidden"] for layer in layers]
        unused = ["initial_sd", "last_rate", "method", "k", "chains", "fast_rate"]
        if upper:
            flat["upper_initial_sd"] = upper[0]["initial_sd"]
            flat["epochs_per_k"] = upper[0]["epochs_per_k"]
    elif flat.get("gaussian"):
        unused = ["method", "k", "chains", "fast_rate", "centered", "temperatures"]
        unused += ["average_epochs", "momentum", "early_momentum", "early_epochs"]
    elif "shares" in flat:  # of train_class_rbm
        unused = ["early_momentum", "early_epochs"]
    elif "up" in flat and flat["method"] != "PT":
        unused = ["temperatures"]
    if "up" in flat:
        unused += ["up", "down", "gaussian", *["epochs_per_k"] * (flat["epochs_per_k"] is None)]
    flat |= flat.pop("schedule", {})
    if "first_rate" in flat:
        flat["rate"] = flat.pop("first_rate")
    return {name: value for name, value in flat.items() if name not in unused}
