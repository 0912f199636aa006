"""Detect the format of a user's file from its content, and read it as a table or named arrays."""

import io
import re
import zipfile
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from .columns import CATEGORICAL
from .idx_format import check_idx, is_idx, read_idx
from .layout import SAMPLE_ROW_COUNT, Table, find_header, trim_table
from .limits import check_bytes, check_shape, open_with_size_limit
from .numpy_format import read_npy
from .text_format import SEPARATORS, decode_text, read_delimited

Arrays = dict[str, np.ndarray]  # the key is "" for a format that stores one unnamed array
HEAD_BYTES = 1024
# Patterns that start unsupported formats, whose syntax would be parsed as CSV categories.
UNSUPPORTED_FORMATS = {
    "JSON": r'[\[\s]*\{\s*"|\[\s*\[',
    "XML or HTML": r"(?i)<(\?xml|!doctype|html|table)",
    "ARFF": r"(?i)(%.*\n\s*)*@relation\s",
    "Matrix Market": "%%MatrixMarket",
}
LIBSVM = re.compile(r"(#.*\n|[-+.\d]+ *\n)*[-+.\d]+([ \t]+(qid|\d+):[-+.\deE]+)+[ \t]*(#.*)?\n")
PLINK_FIELDS = ["FID", "IID", "PAT", "MAT", "SEX", "PHENOTYPE"]
UNCALCULATED = "=formula without a value"


@dataclass(frozen=True)
class FileReader:
    member_name: str | None  # the name of an array, a sheet or an archive member
    header: bool | None
    encoding: str | None
    decimal: str | None = None
    known_names: Collection[object] = ()  # column names that the user passed
    separators: str = SEPARATORS

    def read(self, path: Path) -> Table | Arrays:
        with open_with_size_limit(path) as file:
            return self._read(path, file, path.name)

    def _read(self, path: Path, file: IO[bytes], name: str) -> Table | Arrays:
        head = file.read(HEAD_BYTES)
        file.seek(0)
        if head.startswith(np.lib.format.MAGIC_PREFIX):
            return {"": read_npy(path, file)}
        if is_idx(head):
            check_idx(path, head)
            return {"": read_idx(path, file.read())}
        if head.startswith(b"PK\x03\x04"):
            return self._read_archive(path, file)
        if head.startswith(b"PAR1"):
            return _read_parquet(path, file)
        if head.startswith(b"MATLAB"):
            return _read_matlab(path, file, head)
        if head.startswith(b"\xd0\xcf\x11\xe0"):
            raise ValueError(f"{path} is an .xls or encrypted workbook: save it as plain .xlsx")
        text = decode_text(path, file.read(), self.encoding)
        start = text[: 2**20].lstrip()
        for format_name, pattern in UNSUPPORTED_FORMATS.items():
            if re.match(pattern, start):
                raise ValueError(
                    f"{path} is {format_name}, which is not supported: save it as CSV or Parquet"
                )
        if start.startswith("# STOCKHOLM") or (re.match(r"(#.*\n)*>", start) and "\n>" in text):
            return _read_alignment(path, text.lstrip(), bool(re.search(r"(?i)\.a[23]m", name)))
        if LIBSVM.match(start):
            return _read_libsvm(path, text)
        locate = partial(find_header, path, header=self.header, known_names=self.known_names)
        table = read_delimited(path, text, locate, self.separators, self.decimal)
        if table.names[: len(PLINK_FIELDS)] == PLINK_FIELDS:
            table.cells[5] = table.cells[5].mask(table.cells[5] == -9)  # PLINK's missing phenotype
            roles = {"ids": "IID", "groups": "FID", "metadata": PLINK_FIELDS}
            return replace(table, roles=roles, read_texts=None, kind=(0, 1, 2))
        return table

    def _read_archive(self, path: Path, file: IO[bytes]) -> Table | Arrays:
        with zipfile.ZipFile(file) as archive:
            check_bytes(path, sum(member.file_size for member in archive.infolist()))
            names = [n for n in archive.namelist() if not (n.endswith("/") or "__MACOSX/" in n)]
            if "xl/workbook.xml" in names:
                return self._read_workbook(path, file)
            if all(name.endswith(".npy") for name in names):
                return {name[:-4]: read_npy(path, archive.open(name)) for name in names}
            return self._read(path, archive.open(name := self._select_member(path, names)), name)

    def _read_workbook(self, path: Path, file: IO[bytes]) -> Table:
        from openpyxl import load_workbook

        def open_sheets(data_only: bool) -> dict[str, Any]:
            sheets = load_workbook(file, read_only=True, data_only=data_only).worksheets
            for sheet in sheets:
                sheet.reset_dimensions()  # the stated ones may be wrong
            return {sheet.title: sheet for sheet in sheets if any(map(any, sheet.values))}

        sheets, rows, width, blanks = open_sheets(True), {}, 0, set()
        name = self._select_member(path, list(sheets))
        for index, row in enumerate(sheets[name].rows):
            blanks |= {
                (index, n)
                for n, c in enumerate(row)
                if c.value is None and c.data_type == "n" and hasattr(c, "row")
            }
            if any(cell.value is not None for cell in row):
                rows[index], width = [cell.value for cell in row], max(width, len(row))
                check_shape(path, (index + 1, width))
        for index, row in enumerate(open_sheets(False)[name].values if blanks else ()):
            for n, formula in enumerate(row):
                if formula is not None and (index, n) in blanks and index in rows:
                    rows[index][n] = UNCALCULATED
        top_rows = islice(rows.items(), SAMPLE_ROW_COUNT)
        texts = {n: ["" if cell is None else str(cell) for cell in row] for n, row in top_rows}
        start, names = find_header(path, texts, self.header, self.known_names)
        cells = pd.DataFrame(list(rows.values()), list(rows), dtype=object).loc[start:]
        return trim_table(Table(path, cells.mask(cells.isin(["", " "])), names))

    def _select_member(self, path: Path, names: list[str]) -> str:
        if self.member_name in names or (len(names) == 1 and self.member_name is None):
            return self.member_name or names[0]
        listing = ", ".join(map(repr, names[:12])) or "nothing"
        raise ValueError(
            f"{path} holds {listing}: set array to the name of the entry that contains the table"
        )


def _read_parquet(path: Path, file: IO[bytes]) -> Table:
    from pyarrow import ArrowException, parquet

    try:
        metadata = parquet.read_metadata(file)
        check_shape(path, (metadata.num_rows, metadata.num_columns))
        frame = pd.read_parquet(file)
        stated = parquet.read_schema(file).pandas_metadata or {"columns": []}
    except (ArrowException, OSError) as error:
        raise ValueError(f"{path} is truncated or damaged: {error}") from None
    # pandas restores only those categorical columns whose categories are text.
    categorical = {c["name"] for c in stated["columns"] if c["pandas_type"] == "categorical"}
    frame = frame.astype({name: "category" for name in frame if str(name) in categorical})
    has_index = not frame.index.equals(pd.RangeIndex(len(frame)))
    names = [""] * has_index + list(map(str, frame.columns))
    cells = frame.set_axis(range(has_index, len(names)), axis=1).reset_index(drop=True)
    if has_index:
        cells.insert(0, 0, frame.index.to_flat_index())
    roles = (
        dict.fromkeys(["ids", "groups"] if frame.index.name else ["ids"], 1) if has_index else {}
    )
    return Table(path, cells, names, roles=roles)


def _read_matlab(path: Path, file: IO[bytes], head: bytes) -> Arrays:
    """Return the numeric and text arrays, also those in a struct. Other objects are skipped."""
    from scipy import sparse
    from scipy.io import matlab

    if head.startswith(b"MATLAB 7.3"):
        raise ValueError(f"{path} is in MATLAB's format 7.3: save it again with the option -v7")
    variables: dict[str, Any] = {}
    try:
        for name, part in matlab.varmats_from_mat(file):
            if name not in ("", "None", "__function_workspace__"):  # these hold MATLAB's objects
                check_shape(path, matlab.whosmat(part)[0][1])
                value = matlab.loadmat(part, simplify_cells=True)[name]
                fields = value.items() if isinstance(value, dict) else ()
                variables |= {name: value} | {f"{name}.{key}": item for key, item in fields}
    except (matlab.MatReadError, OSError, TypeError) as error:
        raise ValueError(f"{path} is truncated or damaged: {error}") from None
    arrays = {n: a.toarray() if sparse.issparse(a) else a for n, a in variables.items()}
    arrays = {
        n: a for n, a in arrays.items() if type(a) is np.ndarray and a.size and a.dtype.kind != "V"
    }
    return {
        n: a for n, a in arrays.items() if a.dtype != object or (a.ndim == 1 and np.isscalar(a[0]))
    }


def _read_alignment(path: Path, text: str, has_inserts: bool) -> Table:
    """Read FASTA, A2M, A3M or Stockholm, with one column per aligned site."""
    from Bio import AlignIO
    from Bio.SeqIO.FastaIO import SimpleFastaParser

    is_stockholm = text.startswith("# STOCKHOLM")
    if is_stockholm:
        try:
            records = [(r.id, str(r.seq)) for r in AlignIO.read(io.StringIO(text), "stockholm")]
        except ValueError as error:
            raise ValueError(f"{path} is not one Stockholm alignment: {error}") from None
    else:
        records = list(SimpleFastaParser(io.StringIO(text)))
    titles, sequences = (pd.Series(part, dtype=str) for part in zip(*records, strict=True))
    is_case = ~titles.str.match(r"(ss|sa|aa)_(pred|conf|dssp)\b")  # HH-suite's annotations
    titles, sequences = titles[is_case], sequences[is_case].str.replace(r"[\s\x00]", "", regex=True)
    matches = sequences.str.replace("[a-z.]", "", regex=True)
    if not is_stockholm and matches.str.len().nunique() == 1 and len(matches.iloc[0]):
        has_inserts |= sequences.str.len().nunique() > 1
        sequences = matches if has_inserts else sequences
    lengths = sequences.str.len().to_numpy()
    if (differs := (lengths != lengths[0]) | (lengths == 0)).any():
        raise ValueError(
            f"{path} is FASTA, but not aligned: {titles.iloc[differs.argmax()]!r} has "
            f"{lengths[differs.argmax()]} letters, and the first sequence {lengths[0]}"
        )
    check_shape(path, (len(lengths), lengths[0]))
    letters = sequences.to_numpy(f"U{lengths[0]}").view("U1").reshape(len(lengths), -1)
    if is_stockholm and np.char.isupper(letters).any():  # an insert column has only lower case
        letters = letters[:, np.char.isupper(letters).any(0) | ~np.char.islower(letters).any(0)]
    cells = pd.DataFrame(np.where(letters == ".", "-", np.char.upper(letters)))
    cells.columns += 1
    cells.insert(0, 0, titles.str.replace(r"\s.*", "", regex=True).to_numpy())
    names = ["", *(f"site {n}" for n in cells.columns[1:])]
    return Table(path, cells, names, roles={"ids": 1}, kind=CATEGORICAL)


def _read_libsvm(path: Path, text: str) -> Table:
    try:
        from sklearn.datasets import load_svmlight_file

        x, y = load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)
    except (ImportError, ValueError) as error:
        raise ValueError(f"{path} is LIBSVM, which scikit-learn could not read: {error}") from None
    check_shape(path, x.shape)
    first = int(0 not in x.indices)  # the features are numbered from 1, unless 0 occurs
    cells = pd.DataFrame(np.column_stack([y, x[:, first:].toarray()]))
    names = ["label", *(f"feature {n}" for n in range(first, x.shape[1]))]
    return Table(path, cells, names, roles={"label": 1, "sparse": ()})
