"""How a table writes its numbers, dates and missing values."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

DEFAULT_GAPS = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "?")
# These are missing values among numbers and dates, and categories among words.
NUMERIC_GAPS = ("", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "?", "-", "–", "—", ".")
TRUE_FALSE = {"true": 1.0, "false": 0.0}
BOOLEANS = TRUE_FALSE | {"yes": 1.0, "no": 0.0, "y": 1.0, "n": 0.0}
CURRENCY = "[$€£¥]"
# Both dictionaries are keyed by the decimal mark.
NUMBER = {
    mark: rf"\(?[-+−]?(?:{CURRENCY} ?-?)?"
    rf"(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group} '’]\d{{3}})+)(?:\{mark}\d*)?|\{mark}\d+)"
    rf"(?:[eE][-+]?\d+)?(?: ?(?:{CURRENCY}|%))?\)?"
    for mark, group in (".,", ",.")
}
DECORATION = {mark: rf"{CURRENCY}|[{group} '’%)]" for mark, group in (".,", ",.")}
_NUMBER_PATTERNS = {mark: re.compile(pattern) for mark, pattern in NUMBER.items()}


@dataclass(frozen=True)
class Notation:
    """The ``load_file`` options of the same names. None leaves the choice to the values."""

    gaps: tuple[str, ...] | None = None
    decimal: str | None = None
    day_first: bool | None = None

    @property
    def markers(self) -> tuple[str, ...]:
        return ("", *(DEFAULT_GAPS if self.gaps is None else self.gaps))

    @property
    def numeric_markers(self) -> list[float]:
        return [value for value in map(parse_number, self.gaps or ()) if value is not None]

    def replace_markers(self, values: np.ndarray) -> np.ndarray:
        """Replace numeric missing-value markers, such as -999, with NaN."""
        markers = np.array(
            self.numeric_markers, values.dtype if values.dtype.kind == "f" else float
        )
        return np.where(np.isin(values, markers), np.nan, values) if len(markers) else values


def normalize_text(text: str) -> str:
    return " ".join(re.sub("[\u200b\ufeff]", "", unicodedata.normalize("NFC", text)).split())


@lru_cache(4096)
def parse_number(text: str) -> float | None:
    """Parse one normalised cell, such as a header's or a label's, with either decimal mark."""
    for mark, pattern in _NUMBER_PATTERNS.items():
        if pattern.fullmatch(text):
            digits = re.sub(r"\([-+−]?|−", "-", re.sub(DECORATION[mark], "", text))
            return float(digits.replace(",", ".").replace("--", "-")) / (100 if "%" in text else 1)
    return BOOLEANS.get(text.lower()) if len(text) > 1 else None


def is_word(text: str) -> bool:
    return text.lower() not in NUMERIC_GAPS and parse_number(text) is None
