"""Encoding of a user's table as visible units, and decoding back to a table."""

import numpy as np
import pandas as pd
import pytest

import dbmlib
from dbmlib.tables.encoding import encode_cases

FRAME = pd.DataFrame(
    {
        "time": 1.7e9 + 0.5 + np.array([0, 1, 2, 3, np.nan, 4]),
        "colour": ["red", "blue", None, "red", "green", "red"],
        "smoker": [True, False, True, False, False, True],
        "ward": pd.Categorical([7, 7, 3, 3, 7, 7]),
    }
)
NAN = np.nan
UNITS = [
    [-(2**0.5), 0, 0, 1, 1, 0, 1],
    [-(0.5**0.5), 1, 0, 0, 0, 0, 1],
    [0, NAN, NAN, NAN, 1, 1, 0],
    [0.5**0.5, 0, 0, 1, 0, 1, 0],
    [NAN, 0, 1, 0, 0, 0, 1],
    [2**0.5, 0, 0, 1, 1, 0, 1],
]


def build_untrained_rbm(x, kinds="auto"):
    return dbmlib.train_rbm(x, 2, epochs=0, kinds=kinds, backend="numpy")


COLUMNS = build_untrained_rbm(FRAME).columns


def test_kinds_are_inferred_and_a_large_offset_loses_no_precision():
    assert COLUMNS.kinds == ("gaussian", ("blue", "green", "red"), "bit", (3, 7))
    assert COLUMNS.units[:3] == ["time", "colour=blue", "colour=green"]
    np.testing.assert_allclose(encode_cases(COLUMNS, FRAME), UNITS, atol=1e-6)


@pytest.mark.parametrize(
    "form",
    [
        FRAME.iloc[:, ::-1],
        FRAME.assign(id=list("uvwxyz"))[["id", *FRAME]],
        FRAME.convert_dtypes(),
        FRAME.to_numpy(),
        FRAME.to_numpy().tolist(),
        COLUMNS.centres + COLUMNS.sds * UNITS,
        pd.DataFrame(COLUMNS.centres + COLUMNS.sds * UNITS, columns=COLUMNS.units).iloc[:, ::-1],
    ],
    ids=range(7),
)
def test_every_table_container_encodes_to_the_same_units(form):
    np.testing.assert_allclose(encode_cases(COLUMNS, form), UNITS, atol=1e-6)


def test_table_inverts_the_encoding():
    table = COLUMNS.table(COLUMNS.centres + COLUMNS.sds * UNITS)
    assert (
        table.astype(object).fillna("").values.tolist()
        == FRAME.astype(object).fillna("").values.tolist()
    )


def test_a_frame_is_matched_by_name_and_an_array_by_index():
    frame = pd.DataFrame(np.eye(3)[[0, 1, 2, 2]], columns=list("abc"))
    model = dbmlib.train_rbm(frame, 2, epochs=0, initial_sd=1)
    classifier = dbmlib.fine_tune(model, frame, [0, 1, 1, 1], epochs=1)
    for other in frame[list("cab")], frame.to_numpy():
        assert np.array_equal(classifier.predict_proba(other), classifier.predict_proba(frame))
    with pytest.raises(ValueError, match="lacks 1 of the model's columns: 'c'"):
        classifier.predict(frame.set_axis(list("bax"), axis=1))


@pytest.mark.parametrize(
    "names", [["400", "Age", "b c"], [400, "Age ", "b\nc"], [400.0, "AGE", "\ufeffB  c"]]
)
def test_column_matching_ignores_case_whitespace_and_number_format(names):
    frame = pd.DataFrame(np.eye(3)[[0, 1, 2, 2]], columns=["400", "Age", "b c"])
    model = dbmlib.train_rbm(frame, 2, epochs=0, initial_sd=1)
    other = frame.set_axis(names, axis=1).iloc[:, ::-1]
    assert np.array_equal(dbmlib.lower_bound(model, other, 0), dbmlib.lower_bound(model, frame, 0))


def test_names_that_differ_only_in_case_are_distinct():
    frame = pd.DataFrame(np.eye(3)[[0, 1, 2, 2]], columns=[*"tTx"])
    model = dbmlib.train_rbm(frame, 2, epochs=0, initial_sd=1)
    scores = dbmlib.lower_bound(model, frame, 0)
    assert np.array_equal(dbmlib.lower_bound(model, frame[[*"xTt"]], 0), scores)
    with pytest.raises(ValueError, match="lacks 1 of the model's columns: 'T'"):
        dbmlib.lower_bound(model, frame[[*"tx"]], 0)
    with pytest.raises(ValueError, match="more than one column called 'x'"):
        dbmlib.lower_bound(model, frame[[*"tTxx"]], 0)


def test_kinds_accepts_a_partial_mapping_or_a_full_list():
    assert build_untrained_rbm(FRAME, {"smoker": "categorical"}).columns.kinds[2] == (False, True)
    model = build_untrained_rbm(
        FRAME, ["gaussian", ["red", "green", "blue", "pink"], "gaussian", "auto"]
    )
    assert model.units[0] == 8 and model.columns.sds[5] == 0.5
    assert build_untrained_rbm(np.eye(3)[[0, 1, 2]], [3]).columns.units == ["0=0", "0=1", "0=2"]
    assert build_untrained_rbm([["same"], ["same"]]).columns.kinds == (("same", None),)


def test_unseen_category_warns_and_leaves_its_units_free():
    with pytest.warns(RuntimeWarning, match="column 'colour' holds 'pink'"):
        visible = encode_cases(COLUMNS, FRAME.assign(colour="pink"))
    assert np.isnan(visible[:, 1:4]).all()


@pytest.mark.parametrize(
    ("x", "kinds", "message"),
    [
        (
            pd.DataFrame({"id": [f"n{n}" for n in range(30)]}),
            "auto",
            "'id' has 30 distinct values",
        ),
        (
            pd.DataFrame({"dose": [1.5, "<0.5", 2]}),
            "auto",
            r"'dose', at row 1, holds '<0.5', which is not a number",
        ),
        (FRAME.assign(time=NAN), "auto", "only missing values in column 'time'"),
        (FRAME.assign(time=np.inf), "auto", "infinite"),
        (FRAME, {"time": "bit"}, r"row 0 of 'time', but a bit must lie in \[0, 1\]"),
        (FRAME, {"colour": "gaussian"}, "'colour', at row 0, holds 'red', which is not a number"),
        (FRAME, {"tim": "bit"}, "'tim', which is not a column"),
        (FRAME, "real", "choose from bit, gaussian, positive"),
        (FRAME, None, 'kinds="auto"'),
        ([[1, 1, 0]], [3], "must be one-hot"),
        ([[1, 0]], [3], "wrong width"),
        (["ACG", "AC"], "auto", "must be aligned"),
    ],
    ids=range(12),
)
def test_invalid_table_raises_with_the_cause(x, kinds, message):
    with pytest.raises(ValueError, match=message):
        build_untrained_rbm(x, kinds)


def test_aligned_sequences_give_valid_samples_and_outscore_independent_sites():
    random = np.random.default_rng(0)
    families = random.integers(0, 4, (3, 12))[random.integers(0, 3, 700)]
    letters = np.where(
        random.random(families.shape) < 0.1, random.integers(0, 4, families.shape), families
    )
    sequences = ["".join(row) for row in np.array(list("ACGT"))[letters]]
    model = dbmlib.train_rbm(sequences[:500], 6, epochs=200, kinds="categorical")
    assert (dbmlib.sample(model, 500, 20)[0].reshape(500, 12, 4).sum(axis=2) == 1).all()
    # The source scores -5.3, and independent sites -11.
    assert dbmlib.lower_bound(model, sequences[500:], dbmlib.exact_log_z(model)).mean() > -5.8
