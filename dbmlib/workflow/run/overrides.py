"""The ``key=value`` arguments of a command line, read as a config file would be."""

from collections.abc import Iterable
from typing import Any

import yaml


def apply_overrides(config: dict[str, Any], arguments: Iterable[str]) -> dict[str, Any]:
    """Return ``config`` with each argument's YAML value merged into it, recursively."""
    for argument in arguments:
        key, separator, text = argument.partition("=")
        if not separator:
            raise ValueError(f"{argument!r} must be a key and a value, like scale=record")
        try:
            config = _merge(config, {key: yaml.safe_load(text)})
        except yaml.YAMLError as error:
            raise ValueError(f"the value of {key} is not valid YAML: {error}") from None
    return config


def _merge(base: Any, update: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(update, dict)):
        return update
    return base | {key: _merge(base.get(key), value) for key, value in update.items()}
