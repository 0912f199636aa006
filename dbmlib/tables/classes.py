"""Encode a file's labels as class indices, keeping the class names as written."""

import re
import warnings

import numpy as np
import pandas as pd

from .notation import parse_number

_NUMERAL = re.compile(r"[-+−]?(0|[1-9]\d*)([.,]\d*)?([eE][-+]\d+)?")  # standard numeric formatting
_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]000")


def encode_labels(labels: pd.Series) -> tuple[np.ndarray, tuple[str, ...]]:
    """Return indices into the sorted classes, and their names. Equal integers are one class."""
    codes, distinct = pd.factorize(labels)
    texts = [distinct[n] for n in np.argsort(-np.bincount(codes), kind="stable")]
    integers = _parse_integers(texts)
    keys, y = np.unique(
        np.array([integers.get(t, t) for t in distinct], object), return_inverse=True
    )
    if not integers or all(map(_NUMERAL.fullmatch, texts)):
        return y.astype(np.int64)[codes], tuple(map(str, keys))
    names: dict[int, str] = {}  # labels such as "yes" or "007" keep their commonest spelling
    for text in texts:
        if (first := names.setdefault(integers[text], text)).lower() != text.lower():
            message = (
                f"The labels {first!r} and {text!r} are the same number, so they form one class."
            )
            warnings.warn(message, stacklevel=4)
    return y.astype(np.int64)[codes], tuple(names[key] for key in keys)


def _parse_integers(unique_texts: list[str]) -> dict[str, int]:
    """Map each label to its integer, or return {} unless all labels are integers.

    If a label such as 500 occurs, 1,000 is not parsed as 1.
    """
    if any(map(_THOUSANDS.fullmatch, unique_texts)) and any(map(str.isdigit, unique_texts)):
        return {}
    values = {text: parse_number(text) for text in unique_texts}
    integers = {
        t: int(v) for t, v in values.items() if v is not None and v % 1 == 0 and abs(v) < 1e15
    }
    return integers if len(integers) == len(values) else {}
