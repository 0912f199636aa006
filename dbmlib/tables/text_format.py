"""Parse delimited text, such as CSV and TSV."""

import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from .layout import SAMPLE_ROW_COUNT, Rows, Table, trim_table
from .limits import check_shape
from .notation import parse_number

SEPARATORS = "\t;,| "
SNIFFED_ROW_COUNT = 30
FIRST_ROW = re.compile(r"^(?!#).*\S", re.MULTILINE)
DECIMAL_COMMA = re.compile(r"[-\d.]+,\d+ ?\D?")
HeaderFinder = Callable[[Mapping[int, list[str]]], tuple[int, list[str]]]


def decode_text(path: Path, content: bytes, encoding: str | None) -> str:
    from bs4 import UnicodeDammit

    if not content:
        raise ValueError(f"{path} is empty")
    try:
        detect = partial(UnicodeDammit, user_encodings=["utf-8", "windows-1252"])
        text = (content.decode(encoding) if encoding else detect(content).unicode_markup) or ""
    except (LookupError, UnicodeError) as error:
        raise ValueError(f"{path} cannot be read with encoding={encoding!r}: {error}") from None
    if "\0" in text:
        raise ValueError(
            f"{path} is not .npy, .npz, .mat, .xlsx, Parquet or IDX, nor text in UTF-8, UTF-16 or "
            "Windows-1252. If it is text, set encoding"
        )
    text = text.lstrip("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def read_delimited(
    path: Path, text: str, find_header: HeaderFinder, separators: str, decimal: str | None
) -> Table:
    """Find the separator and the header from the first lines, and let pandas parse the rest."""
    first = text.count("\n", 0, start.start() if (start := FIRST_ROW.search(text)) else 0)
    sample = list(islice(_iterate_lines(text), first, first + SNIFFED_ROW_COUNT))
    separator = max(separators, key=partial(_score_separator, sample))
    if start and "#" in text:
        text = "\n".join(_remove_comments(text.split("\n"), first, separator))
    content = text.encode()
    line_count = int(np.count_nonzero(np.frombuffer(content, np.uint8)[:-1] == ord("\n"))) + 1

    def parse(quoting: int, width: int = 0) -> Table:
        dialect: dict = {"delimiter": separator, "skipinitialspace": True, "quoting": quoting}
        records = csv.reader(_iterate_lines(text), **dialect)
        sampled = [(row, records.line_num) for row in islice(records, first + SAMPLE_ROW_COUNT)]
        rows, line_counts = [row for row, _ in sampled], [0, *(count for _, count in sampled)]
        (skipped, names), width = find_header(dict(enumerate(rows))), max(width, *map(len, rows), 1)
        check_shape(path, (line_count, width))
        offset = len("".join(islice(_iterate_lines(text), line_counts[skipped])).encode())
        # pandas takes the number of columns from the first line, so it gets one that is full.
        source = b"".join([separator.join("0" * width).encode(), b"\n", content[offset:]])
        options = {"header": 0, "names": range(width), "skip_blank_lines": False, **dialect}
        options |= {"keep_default_na": False, "na_values": [""]}

        def read(texts: list[int] | None = None) -> pd.DataFrame:
            cells = pd.read_csv(io.BytesIO(source), usecols=texts, dtype=texts and str, **options)
            return cells.set_axis(cells.index + skipped)

        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            cells = read()
        if inexact := _find_inexact_columns(cells, rows[skipped:], content, separator, decimal):
            cells[inexact] = read(inexact)
        return Table(path, cells, names, False, separator == ";", lambda n: read([n])[n])

    table = None
    with suppress(pd.errors.ParserError, csv.Error):
        table = parse(csv.QUOTE_MINIMAL)
    if table is not None and len(table.cells) and table.cells.index[-1] + 1 >= line_count:
        return trim_table(table)
    # Some row is wider than the first ones, or some quoted cell spans several lines.
    lines = text.split("\n")
    counts = np.array([line.count(separator) if line.strip() else -1 for line in lines])
    try:
        table = table or parse(csv.QUOTE_MINIMAL, 1 + counts.max())
        row = _find_merged_row(table, separator)
    except (pd.errors.ParserError, csv.Error):
        row = next((n for n, line in enumerate(lines) if line.count('"') % 2), 0)
    if table is not None and row is None:
        return trim_table(table)
    # A quote is ordinary text if, without quoting, every row from there on is equally wide.
    if len({*counts[max(0, (row or 0) - 1) :]} - {-1}) > 1:
        raise ValueError(
            f"{path}: row {(row or 0) + 1} opens a quote that does not end with its cell: remove "
            "the quote, or double it inside a quoted cell"
        )
    return trim_table(parse(csv.QUOTE_NONE))


def _iterate_lines(text: str) -> Iterator[str]:
    return (match[0] for match in re.finditer(r".*\n|.+", text))


def _find_inexact_columns(
    cells: pd.DataFrame, sample: Rows, content: bytes, separator: str, decimal: str | None
) -> list[int]:
    """Return the numeric columns that may hold codes such as 007, or thousands such as 1.234."""
    numeric = [n for n, dtype in cells.dtypes.items() if dtype.kind in "iuf" or dtype == "O"]
    has_commas = any(DECIMAL_COMMA.fullmatch(cell) for cell in set().union(*sample))
    inexact = [n for n in numeric if cells[n].dtype == object]  # parsed differently in parts
    if has_commas or decimal == "," or separator == ";":
        inexact += [n for n in numeric if cells[n].dtype.kind == "f"]
    edge = f'[\n "{separator}]'
    codes = np.frombuffer(
        b"\n" + content, np.uint8
    )  # a quick search for a leading zero comes first
    may_be_padded = ((codes[1:-1] == 48) & (codes[2:] - 48 < 10) & (codes[:-2] - 45 > 12)).any()
    if (
        may_be_padded
        and pc.match_substring_regex(content, rf"(?:^|{edge})0\d+(?:{edge}|$)").as_py()
    ):
        inexact += [n for n in numeric if n not in inexact and not (cells[n] % 1).any()]
    return inexact


def _find_merged_row(table: Table, separator: str) -> int | None:
    """Return the index of a row with a quoted cell that spans what look like further rows."""
    separator_count = max(1, len(table.names) - 1)
    for _, column in table.cells.select_dtypes(exclude="number").astype(str).items():
        breaks = column.str.count("\n")
        is_merged = column.str.count(re.escape(separator)) >= breaks * separator_count
        if (is_merged := is_merged & (breaks > 0) & (breaks * separator_count > 2)).any():
            return int(is_merged.idxmax())
    return None


def _remove_comments(lines: list[str], first: int, separator: str) -> list[str]:
    """Replace comments with empty lines, which preserves the row numbers.

    ``first`` is the index of the first line without a #. A line as wide as the table is kept as a
    row: it may be NumPy's header, or a case such as "#1,0,1".
    """

    def get_widths(line: str) -> set[int]:  # with and without trailing empty cells
        unquoted = re.sub('"[^"]*"', "x", line.removeprefix("# "))
        cells = unquoted.split(separator.strip(" ") or None)
        filled = max((n for n, cell in enumerate(cells, 1) if cell.strip()), default=0)
        return {*range(filled, len(cells) + 1)}

    rows = [line for line in lines[first:][:SNIFFED_ROW_COUNT] if not line.startswith("# ")]
    table_widths, kept, quote_count = max(map(get_widths, rows), key=min), [], 0
    for n, line in enumerate(lines):
        is_comment = line.startswith("#" if n < first else "# ") and quote_count % 2 == 0
        kept.append("" if is_comment and not get_widths(line) & table_widths else line)
        quote_count += kept[-1].count('"')
    for header in [n for n in range(first) if kept[n].strip()][-1:]:
        kept[header] = kept[header].removeprefix("# ")
    return kept


def _score_separator(lines: list[str], separator: str) -> tuple[bool, float, float]:
    """Score ``separator``: whether it splits rows, the numbers it yields, and width uniformity."""
    try:
        rows = csv.reader(filter(str.strip, lines), delimiter=separator, skipinitialspace=True)
        sample_rows = list(islice(rows, SNIFFED_ROW_COUNT)) or [[""]]
    except csv.Error:
        return False, -1, 0
    sample_rows = sample_rows[len(sample_rows) // 2 :]  # below any title
    cells = [cell for row in sample_rows for cell in row if cell.strip()]
    number_count = sum(parse_number(cell.strip()) is not None for cell in cells)
    uniformity = Counter(map(len, sample_rows)).most_common(1)[0][1] / len(sample_rows)
    splits = all(len(row) > 1 for row in sample_rows[:-3] or sample_rows)
    return splits, splits * number_count**2 / max(1, len(cells)), splits * uniformity
