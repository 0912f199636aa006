"""Each format's reader, on a minimal file."""

import gzip
import struct

import pytest

from dbmlib.datasets.amat_format import read_amat
from dbmlib.datasets.letter_format import read_letters
from dbmlib.datasets.norb_format import read_norb
from dbmlib.tables.idx_format import read_idx

IDX = struct.pack(">4I", 2051, 2, 1, 2) + bytes([1, 2, 3, 255])
NORB_BYTES = struct.pack("<6i", 0x1E3D4C55, 4, 1, 2, 1, 2) + bytes([1, 2, 3, 255])
NORB_INTEGERS = struct.pack("<7i", 0x1E3D4C54, 1, 2, 1, 1, 4, 300)
LETTER = b"300\tc\t-1\t7\t1\t9\t" + b"1\t" + b"0\t" * 127 + b"\n"


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    ("read", "content", "expected"),
    [
        (read_idx, IDX, [[[1, 2]], [[3, 255]]]),
        (read_amat, b"0 1 1\n1 0 0\n", [[0, 1, 1], [1, 0, 0]]),
        (read_norb, NORB_BYTES, [[[[1, 2]], [[3, 255]]]]),
        (read_norb, NORB_INTEGERS, [4, 300]),
        (lambda path: read_letters(path)[0], LETTER, [[1] + [0] * 127]),
        (lambda path: read_letters(path)[1], LETTER, [2]),
    ],
    ids=["idx", "amat", "norb images", "norb labels", "letter bits", "letter labels"],
)
def test_reader_returns_the_values_written(tmp_path, pack, read, content, expected):
    (tmp_path / "file").write_bytes(pack(content))
    assert read(tmp_path / "file").tolist() == expected


@pytest.mark.parametrize(
    ("read", "content"),
    [
        (read_idx, NORB_BYTES),
        (read_idx, IDX[:6]),
        (read_idx, IDX[:-1]),
        (read_amat, b"0 1 1\n1 0\n"),
        (read_norb, IDX),
        (read_norb, NORB_BYTES[:-1]),
        (read_letters, LETTER[:50]),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_reader_error_names_the_malformed_file(tmp_path, read, content):
    (tmp_path / "malformed.bin").write_bytes(content)
    with pytest.raises(ValueError, match=r"malformed\.bin"):
        read(tmp_path / "malformed.bin")
