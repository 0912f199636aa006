import re

import numpy as np
import pandas as pd
import pytest
from enumeration import make_random_model, make_two_patterns

import dbmlib
from dbmlib import fill_in
from dbmlib.learning.gaussian import GaussianRBM, train_gaussian_rbm
from dbmlib.likelihood.annealing import clamped_ais

MODEL, (X, Y) = make_random_model((6, 4, 3), recognition=True), make_two_patterns(8)
LAYER = GaussianRBM(MODEL.weights[0], *MODEL.biases[:2])


def predict(x, **settings):
    return dbmlib.fine_tune(MODEL, X, Y, epochs=0).predict(x, **settings)


# Each public entry point, with valid arguments.
ENTRY_POINTS = {
    dbmlib.pretrain: {"x": X, "hidden": (3, 2), "epochs": 1},
    dbmlib.train_rbm: {"x": X, "hidden": 3, "epochs": 1},
    train_gaussian_rbm: {"x": X, "hidden": 3, "epochs": 1},
    LAYER.encode: {"x": X},
    dbmlib.train: {"model": MODEL, "x": X, "epochs": 1},
    dbmlib.mean_field: {"model": MODEL, "x": X},
    dbmlib.lower_bound: {"model": MODEL, "x": X, "log_z": 0.0},
    dbmlib.sample: {"model": MODEL, "start": X, "sweeps": 1},
    fill_in: {"model": MODEL, "x": X, "known": np.arange(6) < 3, "sweeps": 1},
    dbmlib.ais: {"model": MODEL, "data": X, "steps": 20},
    clamped_ais: {"model": MODEL, "case": X[0], "steps": 5, "runs": 20, "seed": 0},
    dbmlib.exact_log_z: {"model": MODEL},
    dbmlib.fine_tune: {"model": MODEL, "x": X, "y": Y, "epochs": 1},
    predict: {"x": X},
    dbmlib.train_dbn: {"x": X, "hidden": (3, 2), "epochs": 1},
    dbmlib.train_class_rbm: {"x": X, "y": Y, "hidden": 3, "epochs": 1},
    dbmlib.train_ep: {"x": X, "hidden": 3, "updates": 1},
}
DATA_PARAMETERS = [
    (function, name)
    for function in ENTRY_POINTS
    for name in ("x", "start", "data")
    if name in ENTRY_POINTS[function]
]
REAL_VALUED = (train_gaussian_rbm, LAYER.encode)
MOMENTUM_LEARNERS = (
    dbmlib.pretrain,
    dbmlib.train_dbn,
    dbmlib.train_rbm,
    train_gaussian_rbm,
    dbmlib.train_class_rbm,
)
ANY_WIDTH_LEARNERS = (*MOMENTUM_LEARNERS, dbmlib.train_ep)


@pytest.fixture(autouse=True)
def use_numpy_backend(monkeypatch):
    monkeypatch.setenv("DBMLIB_BACKEND", "numpy")


def assert_rejected(function, message, **changes):
    with pytest.raises(ValueError, match=message):
        function(**ENTRY_POINTS[function] | changes)


def build_data_with(value):
    x = X.astype(np.float64)
    x[2, 1] = value
    return x


@pytest.mark.parametrize(("function", "name"), DATA_PARAMETERS)
def test_invalid_data_raises_with_the_cause(function, name):
    invalid_inputs = [
        (build_data_with(np.nan), r"NaN at index \(2, 1\)"),
        (build_data_with(-np.inf), "infinite"),
        (build_data_with(1e300), "infinite"),
        (X[:0], "no rows"),
        (X[0], "2-dimensional"),
        (X.reshape(8, 2, 3), "2-dimensional"),
        (X + 0j, "real numbers"),
        (X.astype(str), "real numbers"),
        ([[0, 1], [1]], "real numbers"),
    ]
    if function not in REAL_VALUED:
        invalid_inputs += [
            (build_data_with(255), r"\[0, 1\].*255"),
            (build_data_with(-0.01), r"\[0, 1\].*-0.01"),
        ]
    if function not in ANY_WIDTH_LEARNERS:
        invalid_inputs += [(X[:, :5], "width: 5 columns.* 6 "), (X.T, "width: 8 columns")]
    for cases, message in invalid_inputs:
        assert_rejected(function, f"^{name} .*{message}", **{name: cases})


def test_invalid_single_case_raises_with_the_cause():
    invalid_inputs = [
        (build_data_with(np.nan)[2], "NaN"),
        (2 * X[0], r"\[0, 1\]"),
        (X[0, :5], "width"),
        (X, "1-dim"),
    ]
    for case, message in invalid_inputs:
        assert_rejected(clamped_ais, f"^case .*{message}", case=case)
    assert_rejected(clamped_ais, "RBM.*lower_bound", model=make_random_model((6, 4)))


@pytest.mark.parametrize(
    "function", [function for function in ENTRY_POINTS if "model" in ENTRY_POINTS[function]]
)
def test_every_entry_point_validates_the_model(function):
    nan_weights, wrong_shape, nan_recognition = (
        make_random_model(MODEL.units, recognition=True) for _ in range(3)
    )
    nan_weights.weights[1][0, 0] = nan_recognition.recognition.weights[1][0, 0] = np.nan
    wrong_shape.biases[2] = np.zeros(5)
    assert_rejected(function, r"^weights\[1\].*NaN", model=nan_weights)
    assert_rejected(function, r"^recognition weights\[1\].*NaN", model=nan_recognition)
    assert_rejected(function, r"weights\[1\] has shape \(4, 3\)", model=wrong_shape)
    assert_rejected(function, "must be a DBM, not a Fit", model=dbmlib.train(MODEL, X, epochs=0))


@pytest.mark.parametrize(
    ("weights", "biases", "message"),
    [
        ([], [[0]], "at least one weight matrix"),
        ([np.ones((2, 3))], [np.ones(3)], "one more bias vector"),
        ([np.ones((2, 3))], [np.ones(3), np.ones(2)], r"has shape \(2, 3\)"),
        (np.ones((2, 3)), [np.ones(2), np.ones(3)], "2-dimensional"),
        ([np.ones((2, 0))], [np.ones(2), np.ones(0)], "empty"),
        ([[[np.inf]]], [[0], [0]], "infinite"),
        ([[[1]]], None, "biases must be a list"),
    ],
)
def test_dbm_rejects_invalid_parameter_arrays(weights, biases, message):
    with pytest.raises(ValueError, match=message):
        dbmlib.DBM(weights, biases)


BAD_POSITIVE_COUNTS, BAD_COUNTS = [0, 2.5, "3", True], [-1, 2.5, "3", True]
BAD_POSITIVES, BAD_NONNEGATIVES, BAD_FRACTIONS = (
    [0, -1, np.nan, np.inf, "1e-3"],
    [-0.1, np.nan, "1e-3"],
    [-0.1, 1, np.nan],
)
LEARNING = {"epochs": BAD_COUNTS, "seed": BAD_COUNTS, "batch_size": BAD_POSITIVE_COUNTS}
ASCENT = {**LEARNING, "rate": BAD_POSITIVES, "decay": BAD_NONNEGATIVES}
MOMENTUM = {
    **ASCENT,
    "momentum": BAD_FRACTIONS,
    "early_momentum": BAD_FRACTIONS,
    "early_epochs": BAD_COUNTS,
}
CONVERGENCE = {"tolerance": BAD_POSITIVES, "max_sweeps": BAD_POSITIVE_COUNTS}
INFERENCE = {**CONVERGENCE, "steps": BAD_COUNTS, "recognition": [True, make_random_model((6, 3))]}
ANNEALING = {"steps": BAD_POSITIVE_COUNTS, "runs": BAD_POSITIVE_COUNTS, "seed": BAD_COUNTS}
BAD_SETTINGS = {
    dbmlib.pretrain: {
        **MOMENTUM,
        "hidden": [500, (), (3, 0), (2.5,), "500"],
        "epochs_per_k": BAD_POSITIVE_COUNTS,
    },
    dbmlib.train_rbm: {
        **MOMENTUM,
        **dict.fromkeys(["hidden", "k", "chains"], BAD_POSITIVE_COUNTS),
        **dict.fromkeys(["fast_rate", "initial_sd"], BAD_NONNEGATIVES),
        "last_rate": BAD_POSITIVES,
        "method": ["pcd", 3],
        "temperatures": [1, 2.5],
        "average_epochs": BAD_COUNTS,
        "kinds": [3, ["bit"] * 5 + ["auto"] * 2, "real", {"nowhere": "bit"}],
        "valid": [X[:, :5], 2 * X],
    },
    train_gaussian_rbm: {**ASCENT, "hidden": BAD_POSITIVE_COUNTS, "initial_sd": BAD_NONNEGATIVES},
    dbmlib.train: {
        **MOMENTUM,
        **CONVERGENCE,
        **dict.fromkeys(["chains", "gibbs_sweeps"], BAD_POSITIVE_COUNTS),
        **dict.fromkeys(["sparsity_target", "sparsity_damping"], BAD_FRACTIONS),
        **dict.fromkeys(["sparsity_cost", "top_sparsity_cost"], BAD_NONNEGATIVES),
        "last_rate": BAD_POSITIVES,
        "strategy": ["MF-2", "DBN", None],
        "negative": ["states"],
    },
    dbmlib.mean_field: INFERENCE,
    dbmlib.lower_bound: {**INFERENCE, "log_z": [np.nan, np.inf, None]},
    dbmlib.sample: {"chains": BAD_POSITIVE_COUNTS, "sweeps": BAD_COUNTS, "seed": BAD_COUNTS},
    fill_in: {
        "sweeps": BAD_POSITIVE_COUNTS,
        "seed": BAD_COUNTS,
        "method": ["exact"],
        "known": [np.ones(5, bool), np.arange(6), np.full(6, np.nan)],
    },
    dbmlib.train_class_rbm: {
        **ASCENT,
        "hidden": BAD_POSITIVE_COUNTS,
        "objective": ["both"],
        "generative_weight": BAD_NONNEGATIVES,
        "y": [Y[:-1], 0 * Y, np.array([1, *"abababa"], object)],
    },
    dbmlib.train_ep: {
        **dict.fromkeys(["hidden", "k", "updates", "batch_size", "chains"], BAD_POSITIVE_COUNTS),
        **dict.fromkeys(["rate", "prior_variance"], BAD_POSITIVES),
        "tempering": BAD_NONNEGATIVES,
        "known": [np.ones(5, bool)],
    },
    dbmlib.ais: ANNEALING,
    clamped_ais: ANNEALING,
    dbmlib.fine_tune: {
        **LEARNING,
        "line_searches": BAD_POSITIVE_COUNTS,
        "softmax_epochs": BAD_COUNTS,
        **dict.fromkeys(["dropout", "input_dropout"], BAD_FRACTIONS),
        "initial_sd": BAD_NONNEGATIVES,
        "strategy": ["MF-2"],
        "y": [Y[:-1], np.eye(2)[Y], 0 * Y, np.where(Y, 1, np.nan), [None, *Y[1:]]],
        "valid": [
            X,
            (X[:, :5], Y),
            (build_data_with(np.nan), Y),
            (2 * X, Y),
            (X[:0], Y[:0]),
            (X, Y[1:]),
        ],
    },
}


@pytest.mark.parametrize("function", ENTRY_POINTS)
def test_each_invalid_setting_raises_with_its_name(function):
    backend = {} if function is dbmlib.train_ep else {"backend": ["cuda"]}
    for name, values in (BAD_SETTINGS.get(function, {}) | backend).items():
        for value in values:
            assert_rejected(function, rf"\b{name}\b", **{name: value})


def test_model_larger_than_memory_is_rejected_before_allocation():
    for function in ANY_WIDTH_LEARNERS:
        huge = 10**13 if np.ndim(ENTRY_POINTS[function]["hidden"]) == 0 else (10**7, 10**7)
        assert_rejected(function, "needs at least .* GiB of memory", hidden=huge)


def test_missing_value_in_a_masked_array_or_data_frame_is_rejected():
    frame = pd.DataFrame(X).astype("Int8")
    frame.iloc[2, 1] = pd.NA
    for x in (frame, np.ma.masked_array(X, np.isnan(build_data_with(np.nan)))):
        assert_rejected(dbmlib.train, r"NaN at index \(2, 1\)", x=x)
    assert_rejected(dbmlib.fine_tune, "NaN or None at index 7", y=pd.array([*"abababa", None]))


def test_unknown_choice_error_lists_the_valid_choices():
    assert_rejected(dbmlib.train, "MF-0, MF-1, MFRec-1, MF-5, MFRec-5, MF-Full", strategy="mfrec1")
    assert_rejected(dbmlib.train_rbm, "CD, PCD, FPCD", method="SML")


def test_recognition_strategy_requires_recognition_weights_to_fine_tune():
    model = make_random_model(MODEL.units)
    assert_rejected(dbmlib.fine_tune, "needs recognition weights", model=model, strategy="MFRec-1")


@pytest.mark.filterwarnings("ignore:.*encountered in:RuntimeWarning")
@pytest.mark.parametrize("function", [*MOMENTUM_LEARNERS, dbmlib.train])
@pytest.mark.parametrize("rate", [1e6, 1e38], ids=["huge", "overflowing"])
def test_diverging_run_raises_in_its_first_epoch(function, rate, backend):
    message = re.escape("diverged in epoch 1: ") + ".*Lower the rate"
    assert_rejected(function, message, rate=rate, epochs=50, batch_size=2, backend=backend)


@pytest.mark.filterwarnings("ignore:.*encountered in:RuntimeWarning")
def test_fine_tuning_stops_when_its_loss_is_not_finite(backend):
    assert_rejected(dbmlib.fine_tune, "diverged in epoch 1", initial_sd=1e39, backend=backend)
