"""A table means the same as a file and as a data frame, and none of its data is guessed away."""

import io
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy.io import savemat

import dbmlib

ROW_COUNT = 60
BASE = pd.DataFrame(np.random.default_rng(0).normal(0, 9, (ROW_COUNT, 2)).round(2), columns=[*"ab"])


@pytest.fixture
def load(tmp_path):
    def load(content, name="cases.csv", **options):
        content = content.to_csv(index=False) if isinstance(content, pd.DataFrame) else content
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return dbmlib.load_file(tmp_path / name, **{"kinds": "auto"} | options)

    return load


def add_column(values, name="c"):
    return BASE.assign(**{name: np.resize(np.array(values, object), ROW_COUNT)})


def decode(data):
    splits = data.train, data.valid, data.test
    table = data.columns.table(np.vstack([split.x for split in splits]))
    return table.set_axis(np.concatenate([split.ids for split in splits])).sort_index()


DAYS = [pd.Timestamp("2024-02-01"), pd.Timestamp("2024-02-13")]
CASES = {  # the cells, their kind, and their values
    "postal codes": (["02139", "94110"], ("02139", "94110"), None),
    "regions": (["NA", "EU"], ("EU", "NA"), None),
    "mostly yes and no": (["No", "Yes", "No", "No line"], ("No", "No line", "Yes"), None),
    "yes and no": (["yes", "No", "yes", "Yes"], ("No", "yes"), ["yes", "No", "yes", "yes"]),
    "a scale": (["0", "1", "2", "3+"], ("0", "1", "2", "3+"), None),
    "signs": (["≤50K", ">50K"], (">50K", "≤50K"), None),
    "spins": ([-1, 1], (-1, 1), None),
    "amounts": (["$1,200.50", "($3.25)", "?"], "gaussian", [1200.5, -3.25, np.nan]),
    "ISO dates": (["2024-02-01", "2024-02-13"], "date", DAYS),
    "day first": (["01/02/2024", "13/02/2024"], "date", DAYS),
    "month first": (["2/1/2024", "2/13/2024"], "date", DAYS),
    "month names": (["1 Feb 2024", "February 13, 2024"], "date", DAYS),
}


@pytest.mark.parametrize("name", CASES)
def test_a_file_and_a_frame_give_the_same_column(load, name):
    cells, kind, values = CASES[name]
    data = load(frame := add_column(cells))
    model = dbmlib.train_rbm(frame, 2, epochs=0, kinds="auto")
    expected = add_column(values or cells).infer_objects()
    assert data.columns.kinds[2] == model.columns.kinds[2] == kind
    for table in decode(data), model.columns.table(dbmlib.fill_in(model, frame)):
        assert table.c[expected.c.notna()].tolist() == expected.c.dropna().tolist()


@pytest.mark.parametrize(
    ("cells", "options"),
    [(["01/02/2024", "03/02/2024"], {"day_first": True}), (["NA", "Europe"], {"gaps": []})],
)
def test_an_ambiguous_column_names_its_cell_and_option(load, cells, options):
    with pytest.raises(ValueError, match=rf"row 2, column 3 \('c'\).*set {next(iter(options))}"):
        load(add_column(cells))
    assert decode(load(add_column(cells), **options)).c[0] in (DAYS[0], "NA")


def test_na_among_words_is_missing_if_it_is_among_numbers(load):
    table = add_column(["NA", "red", "blue"]).assign(d=["NA", 1.5] * 30)
    assert load(table).columns.kinds[2] == ("blue", "red")


def test_a_leading_zero_far_down_makes_the_column_text(load):
    table = pd.DataFrame({"a": np.arange(400) % 7 / 8, "zip": ["94110"] * 399 + ["02139"]})
    assert load(table).columns.kinds[1] == ("02139", "94110")


@pytest.mark.parametrize("name", ["Max", "Min", "Mean", "Count"])
def test_a_last_row_is_not_dropped_for_its_name(load, name):
    data = load(BASE.assign(name=[*(f"n{n}" for n in range(ROW_COUNT - 1)), name]))
    assert decode(data).loc[name].tolist() == BASE.iloc[-1].tolist()


@pytest.mark.parametrize("name", ["Index", "id", "store_id"])
@pytest.mark.parametrize("values", [np.linspace(1, 9, ROW_COUNT), [3, 4, 5]], ids=["real", "few"])
def test_a_column_is_not_dropped_for_its_name(load, name, values):
    assert load(add_column(values, name)).columns.names == ("a", "b", name)


@pytest.mark.parametrize(("name", "ids"), [("id", None), ("patient_id", None), ("who", "who")])
@pytest.mark.parametrize("values", [range(20), [f"P{n}" for n in range(20)]], ids=["int", "text"])
def test_rows_with_one_id_stay_in_one_split(load, name, ids, values):
    data = load(add_column(values, name), ids=ids)
    assert [len({*split.ids}) for split in (data.train, data.valid, data.test)] == [16, 2, 2]
    assert data.columns.names == ("a", "b") and len(data.test.x) == 6


def test_stray_quotes_are_text(load):
    cells = ['"great', *["good", "bad"] * 29, '15" screen']
    lines = [f"{a}\t{b}\t{cell}" for a, b, cell in zip(BASE.a, BASE.b, cells, strict=True)]
    assert decode(load("\n".join(["a\tb\tc", *lines]))).c.tolist() == cells


def test_parquet_keeps_its_types_and_refuses_lists(load):
    table = BASE.assign(c=pd.Categorical([10, 500] * 30), d=["10001", "94110"] * 30)
    assert load(table.to_parquet()).columns.kinds[2:] == ((10, 500), ("10001", "94110"))
    with pytest.raises(ValueError, match=r"'c'.* holds a list"):
        load(BASE.assign(c=[[1, 2]] * ROW_COUNT).to_parquet())


def encode_workbook(table, **cells):
    workbook = openpyxl.Workbook()
    for row in [list(table), *table.to_numpy().tolist()]:
        workbook.active.append(row)
    for address, value in cells.items():
        workbook.active[address] = value
    workbook.save(file := io.BytesIO())
    return file.getvalue()


def test_a_workbook_keeps_its_types(load):
    table = add_column([1.001, "2,5"]).assign(d=DAYS * 30, e=["10001", "94110"] * 30)
    decoded = decode(load(encode_workbook(table), decimal=","))
    assert decoded.iloc[:2, 2:].to_numpy().tolist() == [
        [1.001, DAYS[0], "10001"],
        [2.5, DAYS[1], "94110"],
    ]


@pytest.mark.parametrize(
    ("cells", "message"),
    [({"B5": "=A5*2"}, r"row 5, column 2 \('b'\) holds a formula"), ({"XFD99999": 1}, "the limit")],
)
def test_an_unusable_workbook_is_refused(load, cells, message):
    with pytest.raises(ValueError, match=message):
        load(encode_workbook(BASE, **cells))


SEQUENCES = ["ACD-", "ACDE", "KCDE", "A-DE"] * 5
ALIGNMENTS = {
    "a.a3m": "".join(f">s{n:02}\n{s[:2]}{'gy'[: n % 3]}{s[2:]}\n" for n, s in enumerate(SEQUENCES)),
    "a.a2m": "".join(f">s{n:02}\n{s[:2]}{'g.'[n % 2]}{s[2:]}\n" for n, s in enumerate(SEQUENCES)),
    "a.sto": "# STOCKHOLM 1.0\n#=GF ID family\n"
    + "".join(f"s{n:02} {s[:2]}{'g.'[n % 2]}{s[2:]}\n" for n, s in enumerate(SEQUENCES))
    + "//\n",
}


@pytest.mark.parametrize("name", ALIGNMENTS)
def test_an_alignment_drops_its_inserts_and_keeps_duplicates_in_one_split(load, name):
    data = load(ALIGNMENTS[name], name)
    assert decode(data).sum(axis=1).tolist() == SEQUENCES
    assert (np.vstack([data.test.x, data.valid.x]) @ data.train.x.T).max() < 4
    assert decode(load(ALIGNMENTS[name], name, gaps=["K"])).isna().sum().tolist() == [5, 0, 0, 0]


def test_libsvm_files_may_differ_in_width(load, tmp_path):
    (tmp_path / "test").write_text("+1 2:0.5\n")
    data = load("+1 1:1 3:0.25\n-1 2:1\n" * 10, kinds=None, test_file=tmp_path / "test")
    assert data.classes == ("-1", "1") and data.test.x.tolist() == [[0, 0.5, 0]]
    assert data.train.x[data.train.y == 1][0].tolist() == [1, 0, 0.25]


def test_plink_raw_gives_genotypes_and_keeps_families_together(load):
    rows = [f"F{n // 3} I{n:02} 0 0 1 {1 + n % 2} {n % 3} {'NA' if n else 1}\n" for n in range(60)]
    data = load("FID IID PAT MAT SEX PHENOTYPE rs1_A rs2_C\n" + "".join(rows), label="PHENOTYPE")
    assert data.columns.kinds == ((0, 1, 2),) * 2 and data.classes == ("1", "2")
    assert decode(data).rs1_A.tolist() == [0, 1, 2] * 20 and decode(data).rs2_C.count() == 1
    assert len({int(name[1:]) // 3 for name in data.test.ids}) == len(data.test.ids) / 3


def test_a_mat_file_may_hold_other_objects(load):
    others = {"notes": np.array([["a", 1], [2, "b"]], object), "options": {"rate": 1, "by": "us"}}
    labels = np.array(["left", "up"] * 30, object)
    savemat(file := io.BytesIO(), {"data": {"x": BASE.to_numpy()}, "y": labels, **others})
    data = load(file.getvalue(), label="y")
    assert data.classes == ("left", "up") and np.array_equal(decode(data), BASE)


def compute_log_p(model, x):
    return dbmlib.lower_bound(model, x, dbmlib.exact_log_z(model))


def test_a_saved_model_remembers_the_files_markers(load, tmp_path):
    data = load(table := add_column([1.5, -999, -2.5]), gaps=[-999])
    dbmlib.train_rbm(data.train.x, 2, epochs=1, kinds=data.columns).save(tmp_path / "model")
    model = dbmlib.load(tmp_path / "model")
    assert np.array_equal(
        compute_log_p(model, table), compute_log_p(model, table.mask(table == -999))
    )


@pytest.mark.parametrize(
    ("seen", "unseen"), [(["red", "blue"], "pink"), ([0], 12.5), ([0.1, 9.5], -1), ([0, 1, 2], 7)]
)
def test_an_unseen_value_has_one_chance_in_a_million(seen, unseen):
    model = dbmlib.train_rbm(add_column(seen), 2, epochs=1, kinds="auto")
    with pytest.warns(RuntimeWarning, match="never saw"):
        score = compute_log_p(model, add_column([unseen])[:1])
    assert score == pytest.approx(compute_log_p(model, add_column([None])[:1]) + np.log(1e-6))


def test_known_goes_by_its_labels_and_fill_in_keeps_the_rest():
    table = BASE.set_axis([f"n{n}" for n in range(ROW_COUNT)])
    model, known = dbmlib.train_rbm(table, 2, epochs=1, kinds="auto"), table > 0
    filled = model.columns.table(dbmlib.fill_in(model, table, known.iloc[::-1, ::-1]))
    assert (filled == table).equals(known)


def test_an_array_needs_no_pandas():
    script = (
        "import sys, numpy, dbmlib; x = numpy.arange(60).reshape(20, 3) % [2, 4, 50];"
        "model = dbmlib.train_rbm(x, 2, epochs=1, kinds='auto', backend='numpy');"
        "dbmlib.fill_in(model, x, backend='numpy'); sys.exit('pandas' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
