"""A classifier's classes in a file, which holds them as JSON."""

from typing import Any

import numpy as np

from ..tables.encoding import normalize_category

BYTES = "latin-1"  # a letter for each byte, whatever their encoding is


def serialize_classes(classes: np.ndarray) -> dict[str, Any]:
    plain = np.char.decode(classes, BYTES) if classes.dtype.kind == "S" else classes
    plain = plain.astype(str) if plain.dtype.kind == "M" else plain
    return {"classes": list(map(normalize_category, plain)), "classes_dtype": classes.dtype.str}


def deserialize_classes(values: dict[str, Any]) -> np.ndarray:
    classes, dtype = values["classes"], np.dtype(values["classes_dtype"])
    return np.array(np.char.encode(classes, BYTES) if dtype.kind == "S" else classes, dtype)
