"""``load_file`` on the formats in which users save tables, compared with a clean CSV file."""

import gzip
import io
import pickle
import struct
import tracemalloc
import unicodedata
import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import savemat

from dbmlib import load_file
from dbmlib.tables import limits
from dbmlib.tables.encoding import expand_table, merge_units

X = np.random.default_rng(0).integers(0, 5, (30, 9)) / 4
X[:, 0] = X[:, 0] > 0.5
LABELS = np.array(["café", "crème brûlée", "thé"])[np.arange(30) % 3]
NAMES = [f"p{n}" for n in range(9)]
FRAME = pd.DataFrame(X, columns=NAMES).assign(kind=LABELS)
CLEAN = FRAME.to_csv(index=False, lineterminator="\n")
HEADER, BODY = CLEAN.split("\n", 1)


@pytest.fixture
def load(tmp_path):
    def load(content, *arguments, name="cases.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return load_file(tmp_path / name, *arguments, **options)

    return load


def encode_npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def encode_npz(**arrays):
    np.savez_compressed(file := io.BytesIO(), **arrays)
    return file.getvalue()


def encode_idx(array, code=0x08):
    return (
        bytes([0, 0, code, array.ndim])
        + struct.pack(f">{array.ndim}I", *array.shape)
        + array.tobytes()
    )


def encode_zip(**texts):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, text in texts.items():
            archive.writestr(name, text)
    return file.getvalue()


def encode_xlsx(frame, **options):
    frame.to_excel(file := io.BytesIO(), **options)
    return file.getvalue()


def encode_mat(**arrays):
    savemat(file := io.BytesIO(), arrays)
    return file.getvalue()


def replace_cell(text, row=4, column=2):
    rows = [line.split(",") for line in CLEAN.splitlines()]
    rows[row - 1][column - 1] = text
    return "\n".join(map(",".join, rows))


def assert_matches_source(data, labels=LABELS):
    order = np.random.default_rng(0).permutation(30)
    for split, rows in ((data.test, order[:3]), (data.valid, order[3:6]), (data.train, order[6:])):
        assert np.array_equal(split.x, X[rows])
        assert [data.classes[y] for y in split.y] == list(labels[rows])
    assert data.classes == tuple(sorted(set(labels)))


IDS = [f"s{n}" for n in range(30)]
SEMICOLONS = FRAME.to_csv(index=False, sep=";", decimal=",")
WITH_HEADER = {
    "clean": CLEAN,
    "capitals": CLEAN.replace("kind", "KIND"),
    "tabs": FRAME.to_csv(index=False, sep="\t"),
    "semicolons and decimal commas": SEMICOLONS,
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "all quoted": FRAME.to_csv(index=False, quoting=1),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": FRAME.to_csv(index=False, sep="\t").encode("utf-16"),
    "windows-1252": SEMICOLONS.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "title": "Scans, spring 2024\n\n" + CLEAN,
    "padded titles": "Scans;;;;;;;;;\nRows:;30;;;;;;;;\n;;;;;;;;;\n" + SEMICOLONS,
    "excel's hint": "sep=;\n" + SEMICOLONS,
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,,,,,,,,\n", 5) + "\n \n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "empty first column": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "row numbers": FRAME.to_csv(),
    "numbered columns": pd.DataFrame(X).assign(kind=LABELS).to_csv(),
    "true and false": FRAME.assign(p0=np.where(X[:, 0], "TRUE", "False")).to_csv(index=False),
    "percent": FRAME.assign(p1=[f"{v:.0%}" for v in X[:, 1]]).to_csv(index=False),
    "stray spaces": CLEAN.replace(",", " , ").replace("thé\n", "thé\xa0 \n", 3),
    "decomposed accents": CLEAN[:400] + unicodedata.normalize("NFD", CLEAN[400:]),
    "gzip": gzip.compress(CLEAN.encode()),
    "zip": encode_zip(**{"folder/": "", "folder/a.csv": CLEAN, "__MACOSX/._a.csv": "?"}),
    "xlsx": encode_xlsx(FRAME, startrow=2, startcol=1),
    "parquet": FRAME.to_parquet(),
    "parquet, typed": FRAME.astype({"p0": bool, "kind": "category"}).set_axis(IDS).to_parquet(),
    "y and n": FRAME.assign(p0=np.where(X[:, 0], "y", "N")).to_csv(index=False),
    "numpy's header": "# Made by a script\n# " + CLEAN,
    "many comments": "##\n" + '# 5" scans; by us; in spring\n' * 40 + "#\n\n" + CLEAN,
    "comments among the rows": CLEAN.replace("\n", "\n# checked, twice\n", 4),
    "joined files": FRAME[:9].to_csv(index=False) + "\ufeff" + FRAME[9:].to_csv(index=False),
    "joined with numpy's header": "".join(
        "# " + part.to_csv(index=False) for part in (FRAME[:9], FRAME[9:])
    ),
    "wavelengths": FRAME.set_axis([*range(400, 490, 10), "kind"], axis=1).to_csv(index=False),
    "uneven wavelengths": FRAME.set_axis([*2 ** np.arange(4, 13), "kind"], axis=1).to_csv(
        index=False
    ),
    "repeating row numbers": FRAME.set_axis(np.arange(30) % 15).to_csv(),
    "row numbers saved twice": pd.read_csv(io.StringIO(FRAME.to_csv())).to_csv(),
    "R's row names": FRAME.set_axis(IDS).to_csv(index_label=False),
    "an id": FRAME.set_axis(1000 + 7 * np.arange(30)).to_csv(index_label="Patient ID"),
    "consecutive numbers": FRAME.set_axis(range(1, 31)).to_csv(index_label="no."),
    "names": FRAME.set_axis(IDS).to_csv(index_label="sample"),
    "an empty column with a name": FRAME.assign(notes="")[["notes", *FRAME]].to_csv(index=False),
    "totals": CLEAN + "Total,30\n",
    "means, and a note": CLEAN + ",".join(map(str, X.mean(0))) + ",Mean\n\nSource: our lab\n",
    "stacked statistics": CLEAN
    + "".join(
        ",".join(map(str, f(X, 0))) + f",{f.__name__}\n" for f in (np.min, np.max, np.median)
    ),
    "sums in German": CLEAN + ",".join(map(str, X.sum(0))) + ",Summe\n",
    "currency": FRAME.assign(p1=[f"${v}" for v in X[:, 1]]).to_csv(index=False),
    "bare sums": CLEAN + ",".join(map(str, X.sum(0))) + ",\n",
}
WITHOUT_HEADER = {
    "plain": BODY,
    "title": "My scans\n" + BODY,
    "byte-order mark": BODY.encode("utf-8-sig"),
    "trailing separator": SEMICOLONS.split("\n", 1)[1].replace("\n", ";\r\n"),
}


@pytest.mark.parametrize("label", ["kind", -1])
@pytest.mark.parametrize("form", WITH_HEADER)
def test_table_with_a_header_matches_the_clean_file(load, form, label):
    data = load(WITH_HEADER[form], label)
    assert_matches_source(data)
    assert data.checksum == load(CLEAN, "kind").checksum


@pytest.mark.parametrize("form", WITHOUT_HEADER)
def test_table_without_a_header_matches_the_clean_file(load, form):
    assert_matches_source(load(WITHOUT_HEADER[form], 10))


@pytest.mark.parametrize("header", [True, False])
def test_the_label_may_come_first(load, header):
    assert_matches_source(load(FRAME[["kind", *NAMES]].to_csv(index=False, header=header), 1))


@pytest.mark.parametrize(
    "content",
    [
        pd.DataFrame(X).to_csv(index=False),
        pd.DataFrame(X).to_csv(index=False, header=False, sep=" "),
        pd.DataFrame(X, columns=NAMES).to_csv(index=False, sep=";", decimal=","),
        encode_npy(X),
        encode_npy(np.asfortranarray(X.reshape(30, 3, 3).astype(">f2"))),
        gzip.compress(encode_npz(anything=X)),
        encode_idx(X.astype(">f8"), 0x0E),
        encode_mat(x=X),
        encode_mat(x=sparse.csc_array(X), about="scans"),
        "# " + pd.DataFrame(X, columns=NAMES).to_csv(index=False, sep=" "),
    ],
    ids=range(10),
)
def test_without_labels_there_are_no_classes(load, content):
    data = load(content)
    assert data.classes == () and not data.train.y.any() and data.image_shape == (3, 3)
    assert np.array_equal(data.train.x, load(CLEAN, "kind").train.x)


def test_arrays_take_labels_from_an_array_a_column_or_a_file(load, tmp_path):
    digits = np.arange(30) % 3
    assert_matches_source(load(encode_npz(x=X, y=LABELS), "y"))
    assert_matches_source(load(encode_npz(x=X, other=X[:5], y=LABELS[:, None]), "y", array="x"))
    assert_matches_source(load(encode_npy(np.column_stack([digits, X])), 1), digits.astype(str))
    (tmp_path / "idx").write_bytes(gzip.compress(encode_idx(digits.astype("u1"))))
    (tmp_path / "text").write_text("\n".join(["kind", *LABELS]), encoding="utf-8")
    pixels = gzip.compress(encode_idx((200 * X).astype("u1").reshape(30, 3, 3)))
    for name, labels in (("idx", digits.astype(str)), ("text", LABELS)):
        assert_matches_source(
            load(pixels, label_file=tmp_path / name, value_range=(0, 200)), labels
        )


def test_integer_labels_are_merged_by_value_and_sorted_numerically(load):
    table = FRAME.assign(kind=["2", "10", "2.0", " 10", "-1"] * 6).to_csv(index=False)
    assert load(table, "kind").classes == ("-1", "2", "10")


@pytest.mark.parametrize(
    "classes",
    [
        ("no", "yes"),
        ("FALSE", "TRUE"),
        ("007", "010", "0100"),
        ("0%", "100%"),
        ("2E1", "1E3"),
        ("1", "1,000", "500"),
        ("1.000", "500"),
    ],
)
@pytest.mark.parametrize("form", ["csv", "excel", "parquet"])
def test_classes_are_named_as_they_were_written(load, classes, form):
    labels = np.resize(classes[::-1], 30)
    frame = FRAME.assign(kind=labels)
    save = {"csv": frame.to_csv, "excel": frame.to_excel, "parquet": frame.to_parquet}[form]
    save(file := io.BytesIO(), index=False)
    data = load(file.getvalue(), "kind")
    assert data.classes == classes
    assert [data.classes[y] for y in data.train.y] == list(labels[data.train.ids])


@pytest.mark.parametrize("form", ["{:.1f}", "{:.3f}", "{:.18e}", "{:+d}"])
def test_a_numbers_format_does_not_rename_its_class(load, form):
    table = FRAME.assign(kind=[form.format(n) for n in (10, -1, 0)] * 10).to_csv(index=False)
    assert load(table, "kind").classes == ("-1", "0", "10")


@pytest.mark.filterwarnings("error")
def test_boolean_labels_are_case_insensitive(load):
    table = FRAME.assign(kind=["Yes", "yes", "yes", "No", "No"] * 6).to_csv(index=False)
    assert load(table, "kind").classes == ("No", "yes")


def test_merging_numerically_equal_labels_warns(load):
    table = FRAME.assign(kind=["7", "007", "007", "010", "010"] * 6).to_csv(index=False)
    with pytest.warns(UserWarning, match="'007' and '7' are the same number"):
        assert load(table, "kind").classes == ("007", "010")


def build_categorical_frame(case_count):
    rng = np.random.default_rng(0)
    choices = {"colour": ["red", "blue"], "size": ["S", "M", "L"], "kind": ["cat", "dog"]}
    return pd.DataFrame({name: rng.choice(words, case_count) for name, words in choices.items()})


def concatenate_csv(frame, join_row, mark=""):
    return mark + frame[:join_row].to_csv(index=False) + mark + frame[join_row:].to_csv(index=False)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("join_row", "label", "options"), [(250, -1, {}), (20, -1, {"header": True}), (20, "kind", {})]
)
def test_concatenated_text_only_files_equal_a_single_file(load, join_row, label, options):
    frame = build_categorical_frame(300)
    data, single_file = (
        load(concatenate_csv(frame, join_row), label, **options),
        load(frame.to_csv(index=False), -1),
    )
    assert data.classes == ("cat", "dog")
    np.testing.assert_array_equal(data.train.x, single_file.train.x)


@pytest.mark.parametrize("mark", ["", "\N{BYTE ORDER MARK}"])
def test_repeated_first_row_that_could_be_a_header_warns(load, mark):
    with pytest.warns(UserWarning, match="row 1 is read as a case.*set header to true"):
        assert load(concatenate_csv(build_categorical_frame(60), 20, mark), -1).classes == (
            "cat",
            "dog",
            "kind",
        )


@pytest.mark.parametrize(("scaled", "bounds"), [(255 * X, (0, 255)), (2 * X - 1, (-1, 1))])
def test_values_outside_0_to_1_require_value_range(load, scaled, bounds):
    with pytest.raises(
        ValueError, match=rf"row \d, column \d.*value_range to \[{bounds[0]}, {bounds[1]}\]"
    ):
        load(encode_npz(x=scaled, y=LABELS), "y")
    assert_matches_source(load(encode_npz(x=scaled, y=LABELS), "y", value_range=bounds))


def test_real_values_are_standardised_by_the_training_cases(load):
    data = load(encode_npy(np.column_stack([1000 * X, np.ones(30)])), real_valued=True)
    np.testing.assert_allclose(data.train.x.mean(axis=0), 0, atol=1e-6)
    np.testing.assert_allclose(data.train.x.std(axis=0), [1] * 9 + [0], atol=1e-6)
    assert data.test.bits is None


def test_the_split_is_seeded_unless_it_is_given(load, tmp_path):
    assert not np.array_equal(load(CLEAN, -1).test.x, load(CLEAN, -1, seed=1).test.x)
    table = FRAME.assign(part=["Train"] * 20 + ["validation"] * 4 + ["test "] * 6, id=range(30))
    by_column = load(table.to_csv(index=False), "kind", split="part", ignore=["id"])
    FRAME[24:].to_csv(tmp_path / "test.csv", index=False)
    two_files = load(FRAME[:24].to_csv(index=False), "kind", test_file=tmp_path / "test.csv")
    assert sorted(by_column.valid.x.tolist()) == sorted(X[20:24].tolist())
    for data in (by_column, two_files):
        assert sorted(data.test.x.tolist()) == sorted(X[24:].tolist())
        assert len(data.train.x) + len(data.valid.x) == 24
    FRAME[24:].iloc[:, ::-1].to_csv(tmp_path / "test.csv", index=False)
    FRAME[20:24].to_csv(tmp_path / "valid.csv", index=False)
    files = {f"{part}_file": tmp_path / f"{part}.csv" for part in ("valid", "test")}
    three_files = load(FRAME[:20].to_csv(index=False), "kind", **files)
    assert three_files.checksum == by_column.checksum and len(three_files.train.x) == 20
    FRAME.rename(columns={"p0": "q"}).to_csv(tmp_path / "test.csv", index=False)
    with pytest.raises(ValueError, match="must have the same input columns as"):
        load(CLEAN, "kind", test_file=tmp_path / "test.csv")


@pytest.mark.parametrize(
    ("cell", "decimal", "value"),
    [("1,234", ",", 1.234), ("1,234", ".", 1234), ("1.234", ",", 1234)],
)
def test_ambiguous_decimal_mark_requires_decimal(load, cell, decimal, value):
    table = "a;b\n" + f"0;{cell}\n" * 12
    with pytest.raises(ValueError, match=r"row 2, column 2 \('b'\).*decimals or thousands"):
        load(table, value_range=(0, 2000))
    actual = load(table, value_range=(0, 2000), decimal=decimal).train.x[0, 1]
    assert 2000 * actual == pytest.approx(value)


@pytest.mark.parametrize("cell", ["1,234.5", "1.234,5", "1 234,5", "1\xa0234.5", "1'234.5"])
def test_unambiguous_thousands_separators_are_parsed(load, cell):
    assert load("a;b\n" + f"0;{cell}\n" * 12, kinds="auto").train.x[0, 1] == 1234.5


@pytest.mark.parametrize("separator", [",", "\t", "  "])
@pytest.mark.parametrize(
    "top", ["# by us, on Monday\n{}", "#us,v2\n# {}", "# {}\n\n", "# {}\n# end"]
)
def test_comments_above_a_narrow_table_are_skipped(load, top, separator):
    table = top.format(separator.join("abc")) + "\n" + f"{separator.join('010')}\n" * 20
    data = load(table)
    assert data.columns.units == [*"abc"] and data.train.x.tolist() == [[0, 1, 0]] * 16


@pytest.mark.parametrize("classes", [("# 1", "# 2"), ("#1", "#2"), ("# 1", "x # 2")])
def test_hash_in_a_label_is_not_a_comment(load, classes):
    data = load("Wards\nkind,a\n" + "".join(f"{name},1\n" for name in classes * 10), "kind")
    assert data.classes == classes and len(data.train.x) == 16


def test_hash_in_a_quoted_cell_is_not_a_comment(load):
    data = load("a,b,kind\n" + '0,1,"ward\n# 1"\n1,0,home\n' * 10, "kind")
    assert data.classes == ("home", "ward # 1") and len(data.train.x) == 16


def test_case_equal_to_the_header_is_kept(load):
    assert len(load("A,B\n" + "A,B\nB,A\n" * 10, header=True).train.x) == 16
    assert len(load("0,1\n" + "0,1\n1,1\n" * 10, header=True).train.x) == 16


def test_ambiguous_first_row_requires_header(load):
    table = "0,1,2\n" + "2,1,1\n" * 19
    with pytest.raises(ValueError, match=r"row 1 could be a case.*set header"):
        load(table, value_range=(0, 2))
    counts = [len(load(table, value_range=(0, 2), header=h).train.x) for h in (False, True)]
    assert counts == [16, 15]


def encode_npy_header(shape):
    np.lib.format.write_array_header_1_0(
        file := io.BytesIO(), {"descr": "<f4", "fortran_order": False, "shape": shape}
    )
    return file.getvalue()


INVALID_FILES = {
    r"row 4, column 2 .*'O.5', which is not a number": (replace_cell("O.5"), {}),
    r"row 4, column 2 .*'0_1', which is not a number": (replace_cell("0_1"), {}),
    r"row 1, column 2 holds 'x'": (replace_cell("x", row=2).split("\n", 1)[1], {"label": -1}),
    r"row 4, column 11 lies beyond": (replace_cell("0,1"), {}),
    r"row 4, column 2 .*'0,5', but .*set decimal": (replace_cell('"0,5"'), {}),
    r"row 4, column 2 \('p1'\) holds 17, outside \[0, 16\]": (
        replace_cell("17"),
        {"value_range": (0, 16)},
    ),
    r"'label'\) would be trained on": (
        CLEAN.replace("p0", "label"),
        {"label": None, "ignore": "kind"},
    ),
    r"no 'sort' for label.*'kind'": (CLEAN, {"label": "sort"}),
    r"no 0 for label.*from 1 to 10": (CLEAN, {"label": 0}),
    r"could mean the columns 1 and 10": (CLEAN.replace("p0", "kind"), {}),
    r"row 2 has the split 'café'": (CLEAN, {"label": None, "split": "kind"}),
    r"have 30 distinct values": (FRAME.assign(kind=range(30)).to_csv(index=False), {}),
    r"4 training cases": (FRAME[:4].assign(kind=[*"abab"]).to_csv(index=False), {}),
    r"row 6, column 1 \('p0'\) holds '# 1'": ("# a\n# b\n" + replace_cell("# 1", column=1), {}),
    r"is JSON, which is not supported": (FRAME.to_json(orient="records", indent=1), {}),
    r"is JSON, which": (FRAME.to_json(orient="records", lines=True), {}),
    r"is JSON,": (FRAME.to_json(orient="values"), {}),
    r"is XML or HTML": (FRAME.to_html(), {}),
    r"is ARFF": ("% Scans\n\n@RELATION scans\n@DATA\n" + BODY, {}),
    r"is Matrix Market": ("%%MatrixMarket matrix coordinate real general\n1 1 1\n", {}),
    r"is LIBSVM, which": ("+1 3:1 1:0.5\n" * 15, {"label": 1}),
    r"is empty$": ("\n", {}),
    r"no rows under it": (HEADER, {}),
    r"value_range must be": (CLEAN, {"value_range": (1, 1)}),
    r"row 3, column 1 holds inf": (
        encode_npy(np.where(np.arange(30)[:, None] == 2, np.inf, X)),
        {"label": None},
    ),
    r"set array to its name": (encode_npz(a=X, b=X), {"label": None}),
    r"one case per row$": (encode_npy(X[0]), {"label": None}),
    r"one label for each of 30": (encode_npz(x=X, kind=LABELS[1:]), {}),
    r"pickled": (encode_npy(X.astype(object)), {}),
    r"is not .npy": (pickle.dumps(X), {}),
    r"row 6, column 2 \('p1'\) holds 'x'": ("Title\n\n" + replace_cell("x"), {}),
    r"'p1'.* several currencies": (FRAME.assign(p1=["$0", "€1"] * 15).to_csv(index=False), {}),
    r"row 2, column 2 .*'0.5 kg', which": (FRAME.assign(p1="0.5 kg").to_csv(index=False), {}),
    r"row 32 is labelled as a total": (CLEAN + "Total,777\n", {}),
    r"row 4 opens a quote": (replace_cell('"0') + "\n1,1", {}),
    r"encoding='ascii'": (CLEAN, {"encoding": "ascii"}),
    r"save it as plain .xlsx": (b"\xd0\xcf\x11\xe0" + bytes(99), {}),
    r"option -v7": (b"MATLAB 7.3 MAT-file" + bytes(200), {}),
    r"'a', 'b': set array": (encode_zip(a=CLEAN, b=CLEAN), {}),
    r"not aligned: 'b' has 1 letters": (">a\nAC\n>b\nA\n", {}),
    r"is truncated or damaged: .*[Pp]arquet": (FRAME.to_parquet()[:-9], {}),
    r"10 of the 30 labels .* set gaps": (CLEAN.replace("thé", "NA"), {}),
    r"row 2 must be one-hot": (CLEAN, {"label": ["p1", "p2"]}),
    r"truncated or damaged": (gzip.compress(CLEAN.encode())[:-20], {}),
    r"truncated: its header declares": (encode_npy(X)[:-8], {}),
    r"declares 1000000 x 1000000 values, over the limit": (encode_npy_header((10**6, 10**6)), {}),
    r"declares 4294967295 x 28 values": (b"\0\0\x08\x02" + struct.pack(">2I", 2**32 - 1, 28), {}),
}


@pytest.mark.parametrize("message", INVALID_FILES)
def test_invalid_file_raises_with_the_cause_and_location(load, message):
    content, options = INVALID_FILES[message]
    with pytest.raises(ValueError, match=message):
        load(content, **{"label": "kind"} | options)


@pytest.mark.parametrize(
    "content",
    [CLEAN * 9, gzip.compress(CLEAN.encode() * 9), encode_npz(x=np.zeros((99, 99)))],
    ids=range(3),
)
def test_size_limit_applies_to_the_decompressed_size(load, content, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 5000)
    with pytest.raises(ValueError, match="more than the limit"):
        load(content)


def test_missing_file_error_names_the_path(tmp_path):
    with pytest.raises(ValueError, match=r"nowhere\.csv does not exist"):
        load_file(tmp_path / "nowhere.csv")


def concatenate_splits(data, field="x"):
    """Concatenate ``field`` over the splits, in file order."""
    splits = data.train, data.valid, data.test
    return np.concatenate([getattr(s, field) for s in splits])[
        np.argsort(np.concatenate([s.ids for s in splits]))
    ]


@pytest.mark.parametrize(
    ("form", "ids"),
    [
        ("clean", range(30)),
        ("names", IDS),
        ("parquet, typed", IDS),
        ("an id", 1000 + 7 * np.arange(30)),
    ],
    ids=range(4),
)
def test_cases_keep_their_ids_and_inputs_their_names(load, form, ids):
    data = load(WITH_HEADER[form], "kind")
    rows = [list(ids).index(name) for name in data.train.ids]
    assert np.array_equal(data.train.x, X[rows]) and data.columns.units == NAMES


@pytest.mark.parametrize("mark", ["", "NA", "#N/A", "?", "nan", "-999"])
def test_missing_input_becomes_nan_and_unlabelled_case_is_dropped(load, mark):
    options = {"gaps": [-999]} if mark == "-999" else {}
    missing = np.isnan(concatenate_splits(load(replace_cell(mark), "kind", **options)))
    assert np.argwhere(missing).tolist() == [[2, 1]]
    with pytest.warns(UserWarning, match="1 of its 30 cases have no label"):
        data = load(replace_cell(mark, column=10), "kind", **options)
    assert data.classes == tuple(LABELS[:3]) and np.array_equal(
        concatenate_splits(data), np.delete(X, 2, 0)
    )


def test_na_can_be_a_class(load):
    assert "NA" in load(CLEAN.replace("thé", "NA"), "kind", gaps=[]).classes


@pytest.mark.parametrize("header", [True, False])
def test_text_is_categorical(load, header):
    letters = np.array(list("abc"))[np.random.default_rng(0).integers(0, 3, (30, 4))]
    data = load(pd.DataFrame(letters, columns=list("wxyz")).to_csv(index=False, header=header))
    assert data.columns.table(concatenate_splits(data)).to_numpy().tolist() == letters.tolist()
    assert np.array_equal(data.test.bits, data.test.x)


def test_fasta_has_one_alphabet_and_keeps_its_names(load):
    data = load("".join(f">s{n:02} a note\r\nAc\r\n{'.NAC'[n % 4]}\r\n" for n in range(20)))
    assert data.columns.kinds == (("-", "A", "C", "N"),) * 3 and "s07" in concatenate_splits(
        data, "ids"
    )
    assert (
        data.columns.table(concatenate_splits(data)).sum(axis=1).tolist()
        == ["AC-", "ACN", "ACA", "ACC"] * 5
    )


def test_one_hot_columns_are_a_label(load):
    table = pd.get_dummies(FRAME, prefix="", prefix_sep="", dtype=int).to_csv(index=False)
    assert_matches_source(load(table, list(LABELS[:3])))
    digits = np.arange(30) % 3
    assert_matches_source(
        load(encode_npy(np.c_[X, np.eye(3)[digits]]), [10, 11, 12]), digits.astype(str)
    )
    assert_matches_source(load(encode_mat(x=X, y=np.eye(3)[digits]), "y"), digits.astype(str))


@pytest.mark.parametrize("labels", [LABELS, np.arange(30) % 3], ids=["text", "numbers"])
@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("index", [True, False])
def test_label_file_must_have_one_label_per_case(load, tmp_path, labels, header, index):
    def load_with_labels(count):
        column = pd.Series(np.resize(labels, count), name="kind")
        column.to_csv(tmp_path / "y", header=header, index=index)
        return load(FRAME[NAMES].to_csv(index=False), label_file=tmp_path / "y")

    assert_matches_source(load_with_labels(30), labels.astype(str))
    for count in 29, 31:
        with pytest.raises(ValueError, match=f"each of 30 cases, but has {count}"):
            load_with_labels(count)


def test_large_offset_loses_no_precision(load):
    table = FRAME.assign(p8=1.7e9 + np.arange(30)).to_csv(index=False)
    assert np.array_equal(
        concatenate_splits(load(table, "kind", kinds="auto"))[:, 8], 1.7e9 + np.arange(30)
    )
    steps = np.diff(concatenate_splits(data := load(table, "kind", real_valued=True))[:, 8])
    np.testing.assert_allclose(steps, steps.mean(), rtol=1e-4)
    assert (
        load(table.replace("1700000003", "1700000004"), "kind", real_valued=True).checksum
        != data.checksum
    )


def test_oversized_array_is_rejected_before_it_is_read(tmp_path):
    with (tmp_path / "large.npy").open("wb") as file:
        file.write(encode_npy_header((10**9 + 1, 1)))
        file.truncate(4 * 10**9 + 200)  # a sparse file, which uses no disk space
    tracemalloc.start()
    with pytest.raises(ValueError, match="over the limit"):
        load_file(tmp_path / "large.npy")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**8


@pytest.mark.parametrize(
    "column_names", [["smokes", "drinks"], ["smokes", "drinks", "ward", "town"]]
)
@pytest.mark.filterwarnings("error")
def test_file_columns_encode_the_frame_read_by_pandas(tmp_path, column_names):
    rows = {"smokes": ["Yes", "no", None], "drinks": ["y", "N", "n"], "ward": [1, None, 2]}
    table = pd.DataFrame(rows | {"town": ["Ely ", "Bath", "Ely"]})[column_names]
    pd.concat([table] * 10).to_csv(path := tmp_path / "cases.csv", index=False)
    kinds = dict.fromkeys({"ward"} & {*column_names}, "categorical")
    data = load_file(path, kinds=kinds)
    frame = pd.read_csv(path).loc[data.train.ids]
    np.testing.assert_array_equal(
        merge_units(data.columns, expand_table(data.columns, frame)), data.train.x
    )


@pytest.mark.filterwarnings("error")
def test_file_columns_match_names_and_codes_that_pandas_parses_differently(tmp_path):
    rows = {"kind": [1, 0, 1], "Age ": [30, 41, 52], "Ward\n(code)": ["01", "02", "02"]}
    table = pd.DataFrame(rows | {"ill": ["TRUE", "TRUE", "FALSE"], "town": ["Ely", "Ely", "Bath"]})
    pd.concat([table] * 10).to_csv(path := tmp_path / "cases.csv", index=False)
    data = load_file(path, "kind", kinds={"Ward\n(code)": "categorical", "ill": "categorical"})
    assert data.columns.units[:3] == ["Age", "Ward (code)=01", "Ward (code)=02"]
    frame = pd.read_csv(path).loc[data.train.ids]
    np.testing.assert_array_equal(
        merge_units(data.columns, expand_table(data.columns, frame)), data.train.x
    )
