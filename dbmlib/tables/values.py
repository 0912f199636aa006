"""Parse columns of cells as numbers, dates or categories. Files and data frames share this step."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

import numpy as np
import pandas as pd

from .notation import (
    BOOLEANS,
    CURRENCY,
    DECORATION,
    NUMBER,
    NUMERIC_GAPS,
    TRUE_FALSE,
    Notation,
    normalize_text,
    parse_number,
)

Locator = Callable[[int], str]  # formats the location of a column's cell, given its row index
Choice = TypeVar("Choice")
STRING = "string[pyarrow]"
SAMPLE_SIZE = 100  # cells that decide whether a column holds numbers, dates or words
MAX_LEVELS = 12  # of a scale such as 0, 1, 2, 3+
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\\.?"
_YEAR_LAST = r"\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d"
DATE = re.compile(
    rf"(?i:\d{{4}}[-/.]\d\d?[-/.]\d\d?|{_YEAR_LAST}|\d\d?[- ]{_MONTH}[- ]\d{{2,4}}"
    rf"|{_MONTH} \d\d?,? \d{{4}})(?:[T ]\d\d?:\d\d.*)?"
)
QUANTITY = re.compile(r"[<>≤≥]=? ?\d*[.,]\d+|[-+]?\d*[.,]\d+ ?[^\d\s]{1,4}")  # <0.5 or 1.5 kg


class Cells:
    """A column of text or mixed objects, held as its distinct values and a code for each row.

    ``typed`` says that the source has number types, so that it stores text only on purpose.
    """

    def __init__(self, column: pd.Series, locate: Locator, typed: bool = True) -> None:
        self.locate, self.typed = locate, typed
        try:
            self.codes, distinct = pd.factorize(column)
        except (TypeError, NotImplementedError):
            raise ValueError(
                f"{locate(0)} holds a list or another compound value: split the column, or drop it"
            ) from None
        values = pd.Series(distinct)
        self.texts = values.astype(STRING)
        irregular = self.texts.str.contains("[^ -~]|^ | $|  ").to_numpy(bool)
        if irregular.any():
            self.texts[irregular] = self.texts[irregular].map(normalize_text)
        self.stated = np.full(len(values), np.nan)  # the cells that are numbers by their type
        if values.dtype == object:
            is_number = values.map(pd.api.types.is_number).to_numpy(bool)
            self.stated[is_number] = values[is_number]

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes + 1, minlength=len(self.texts) + 1)[1:]

    def infer_type(self, notation: Notation) -> str:
        """Return "number", "date" or "text": the type of most cells in an even sample."""
        is_gap = self._is_gap(notation)
        present = self.codes[np.append(~is_gap, False)[self.codes]]
        sample = self.texts.take(present[:: 1 + len(present) // SAMPLE_SIZE]).tolist()
        if not sample:
            return "text" if self.texts.isin(("None", "none", "-")).any() else "number"
        if 2 * sum(bool(DATE.fullmatch(text)) for text in sample) > len(sample):
            return "date"
        numbers = [
            text in TRUE_FALSE
            or bool(QUANTITY.fullmatch(text))
            or (parse_number(text) is not None and not text.isalpha())
            for text in map(str.lower, sample)
        ]
        if 2 * sum(numbers) < len(sample):
            return "text"
        digits = self._match(r"\d+") & np.isnan(self.stated)
        is_code = self._match(r"0\d+").any() or (self.typed and digits.all())
        if is_code and self.counts[digits].sum() > len(present) / 2:
            return "text"
        others = ~(self._match(r"-?\d+") | is_gap)
        is_scale = len(others) <= MAX_LEVELS and others.any() and not others.all()
        return "text" if is_scale and self._is_level(others) else "number"

    def find_decimal_marks(self) -> dict[str, str]:
        """Locate the first number that only a point, only a comma, or either mark can explain."""
        marked = np.isnan(self.stated) & self.texts.str.contains("[.,]").to_numpy(bool)
        if not marked.any():
            return {}
        point, comma = (marked & self._match(NUMBER[mark]) for mark in ".,")
        has_comma = self.texts.str.contains(",", regex=False).to_numpy(bool)
        masks = {".": point & ~comma, ",": comma & ~point}
        masks |= {"either,": point & comma & has_comma, "either.": point & comma & ~has_comma}
        return {key: self._describe(mask) for key, mask in masks.items() if mask.any()}

    def parse_numbers(self, notation: Notation) -> np.ndarray:
        """Return float64 values, with NaN where missing."""
        mark, values = notation.decimal or ".", self.stated.copy()
        is_gap, is_text = self._is_gap(notation), np.isnan(values)
        is_number = is_text & ~is_gap & self._match(NUMBER[mark])
        digits = texts = self.texts[is_number]
        if texts.str.contains("[^-0-9.]" if mark == "." else "[^-0-9]").any():
            digits = texts.str.replace(DECORATION[mark], "", regex=True).str.replace(",", ".")
            digits = digits.str.replace(r"[(−][-+−]*", "-", regex=True).str.lstrip("+")
        divisors = np.where(texts.str.contains("%", regex=False), 100, 1)
        values[is_number] = digits.astype("float64[pyarrow]").to_numpy(float) / divisors
        rest = is_text & ~is_gap & ~is_number
        values[rest] = self.texts[rest].str.lower().map(BOOLEANS).to_numpy(float, na_value=np.nan)
        if (invalid := np.isnan(values) & ~is_gap).any():
            raise ValueError(
                f"{self._describe(invalid)}, which is not a number with the decimal mark {mark!r}. "
                "If it marks a missing value, add it to load_file's gaps or replace it with NaN. "
                'Otherwise correct the cell, drop the column, or set it to "categorical" in kinds'
            )
        if (
            texts.str.contains(CURRENCY).any()
            and texts.str.extract(f"({CURRENCY})")[0].nunique() > 1
        ):
            raise ValueError(
                f"{self.locate(0)} starts a column of several currencies: convert them"
            )
        return notation.replace_markers(np.append(values, np.nan))[self.codes]

    def find_day_first(self) -> dict[bool | None, str]:
        """Locate the first date with the day first, the month first, or (None) either."""
        year_last = self.texts[self._match(f"(?:{_YEAR_LAST}).*")]
        parts = year_last.str.extract(r"(\d+)(\D)(\d+)").reindex(self.texts.index)
        first, second = (parts[n].astype("Float64").to_numpy(float, na_value=0) for n in (0, 2))
        masks: dict[bool | None, np.ndarray] = {
            True: (first > 12) | parts[1].isin(["."]).to_numpy(),
            False: second > 12,
        }
        return {
            k: self._describe(m) for k, m in {**masks, None: first != second}.items() if m.any()
        }

    def parse_dates(self, notation: Notation) -> pd.Series:
        texts = self.texts.mask(is_gap := self._is_gap(notation))
        dates = pd.to_datetime(texts, format="ISO8601", errors="coerce", utc=True)
        if (rest := dates.isna().to_numpy() & ~is_gap & self._match(DATE.pattern)).any():
            options = {"dayfirst": bool(notation.day_first), "errors": "coerce", "utc": True}
            dates = dates.dt.as_unit("us")
            dates[rest] = pd.to_datetime(texts[rest], format="mixed", **options)
        if (invalid := dates.isna().to_numpy() & ~is_gap).any():
            raise ValueError(
                f"{self._describe(invalid)}, which is not a date: correct it, or add it to gaps"
            )
        return pd.Series(dates.array.take(self.codes, allow_fill=True))

    def parse_categories(self, notation: Notation, na_is_gap: bool) -> pd.Series:
        """``na_is_gap`` says that the table writes NA for missing values elsewhere."""
        texts, is_na = self.texts, self.texts.isin(["NA"]).to_numpy()
        is_gap = texts.isin(notation.markers).to_numpy(copy=True)
        if notation.gaps is None and is_na.any():
            is_code = (is_gap | self._match("[A-Z]{2,5}")).all()  # such as EU, APAC and NA
            is_gap[is_na] = not (is_code or self.typed)
            if is_gap[is_na].any() and not na_is_gap:
                raise ValueError(
                    f"{self._describe(is_na)}, which could be a category or a missing value: set "
                    "gaps to [] or to ['NA']"
                )
        if len(texts) <= MAX_LEVELS and all(t.lower() in BOOLEANS for t in texts[~is_gap]):
            # "yes" and "Yes" are one category, with the commoner spelling.
            spellings = {t.lower(): t for t in texts.to_numpy()[np.argsort(self.counts)]}
            texts = texts.str.lower().map(spellings)
        merged, categories = pd.factorize(texts.mask(is_gap))
        codes = np.append(merged, -1)[self.codes]
        return pd.Series(pd.Categorical.from_codes(codes, categories, validate=False))

    def _is_level(self, selected: np.ndarray) -> bool:
        """Return whether the ``selected`` values are repeated words or ranges, and not typos."""
        is_range = self._match(r"[<>≤≥]=? ?\d+|\d+ ?(?:\+|- ?\d+)|[A-Za-z][A-Za-z ]*")
        is_range &= ~self.texts.str.lower().isin(BOOLEANS).to_numpy()
        return bool((is_range & (self.counts > 2))[selected].all())

    def _is_gap(self, notation: Notation) -> np.ndarray:
        is_gap = self.texts.isin(notation.markers) | self.texts.str.lower().isin(NUMERIC_GAPS)
        return is_gap.to_numpy(bool)

    def _match(self, pattern: str) -> np.ndarray:
        return self.texts.str.fullmatch(f"(?:{pattern})").to_numpy(bool)

    def _describe(self, mask: np.ndarray) -> str:
        row = int(np.append(mask, False)[self.codes].argmax())
        return f"{self.locate(row)} holds {self.texts[self.codes[row]][:40]!r}"


def parse_columns(
    columns: Iterable[tuple[pd.Series, str | None, Locator]],
    notation: Notation,
    typed: bool = True,
    doubt_points: bool = False,
) -> tuple[list[pd.Series], Notation]:
    """Parse each column as its type: "number", "date", "text", or None to infer it.

    Returns the columns, and ``notation`` completed from their values. ``doubt_points`` says that
    1.234 needs evidence, as 1,234 always does.
    """
    parsed, pending = [], {}
    for index, (column, value_type, locate) in enumerate(columns):
        parsed.append(column := column.infer_objects() if column.dtype == object else column)
        if column.dtype.kind in "iuf" and notation.numeric_markers:
            parsed[-1] = column.mask(column.isin(notation.numeric_markers))
        is_declared = column.dtype == "category" and value_type in (None, "text")
        if column.dtype.kind not in "biufmM" and not is_declared:
            cells = Cells(column, locate, typed)
            pending[index] = cells, value_type or cells.infer_type(notation)
    numeric = [cells for cells, value_type in pending.values() if value_type == "number"]
    dates = [cells for cells, value_type in pending.values() if value_type == "date"]
    if notation.decimal is None:
        marks = {k: v for cells in numeric[::-1] for k, v in cells.find_decimal_marks().items()}
        doubt = marks.get("either,") or (marks.get("either.") if doubt_points else None)
        mark = _resolve_option("decimal", (".", ","), marks, doubt, "decimals or thousands")
        notation = replace(notation, decimal=mark)
    if notation.day_first is None:
        orders = {k: v for cells in dates[::-1] for k, v in cells.find_day_first().items()}
        order = _resolve_option("day_first", (True, False), orders, orders.get(None), "either date")
        notation = replace(notation, day_first=order)
    na_is_gap = any(cells.texts.isin(["NA"]).any() for cells in numeric + dates)
    for index, (cells, value_type) in pending.items():
        if value_type == "text":
            parsed[index] = cells.parse_categories(notation, na_is_gap)
        elif value_type == "date":
            parsed[index] = cells.parse_dates(notation)
        else:
            parsed[index] = pd.Series(cells.parse_numbers(notation), copy=False)
    return parsed, notation


def _resolve_option(
    name: str, choices: tuple[Choice, Choice], evidence: dict, doubt: str | None, meanings: str
) -> Choice | None:
    """Return the choice that ``evidence`` locates. Raise if it has both, or there is only doubt."""
    supported = [choice for choice in choices if choice in evidence]
    advice = f"set {name} to {choices[0]!r} or {choices[1]!r} in load_file, or convert the column"
    if len(supported) == 2:
        raise ValueError(f"{evidence[choices[1]]}, but {evidence[choices[0]]}: {advice}")
    if doubt and not supported:
        raise ValueError(f"{doubt}, which could mean {meanings}: {advice}")
    return supported[0] if supported else None
