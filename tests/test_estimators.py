import pickle

import enumeration
import numpy as np
import pandas as pd
import pytest
from enumeration import enumerate_states, make_two_patterns
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import BernoulliRBM
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import dbmlib
from dbmlib.estimators import (
    BoltzmannClassifier,
    BoltzmannImputer,
    BoltzmannMachine,
    BoltzmannOutlierDetector,
)

X, Y = make_two_patterns(200)
QUICK = {"epochs": 2, "pretraining_epochs": 2, "backend": "numba"}


class Scaled:
    """The checks' data is any real numbers. Each goes into [0, 1], in order, after validation."""

    def _check_binary_input(self, x):
        dense = x.toarray() if sparse.issparse(x) else x
        return super()._check_binary_input(0.5 + np.arctan(dense) / np.pi)


class ScaledMachine(Scaled, BoltzmannMachine):
    pass


class ScaledClassifier(Scaled, BoltzmannClassifier):
    pass


@parametrize_with_checks(
    [
        BoltzmannImputer(4, epochs=2),
        BoltzmannOutlierDetector(4, epochs=2),
        BoltzmannMachine(4, kinds="auto", **QUICK),
        ScaledMachine(4, **QUICK),
        ScaledMachine((4, 3), **QUICK),
        ScaledClassifier((30, 30), **QUICK),  # tuned in full: on the way, rounding sets the score
    ]
)
@pytest.mark.slow
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("hidden", [3, (3, 2)])
def test_the_score_is_the_likelihood_or_its_bound(hidden):
    machine = BoltzmannMachine(hidden, random_state=0, batch_size=10, epochs=50).fit(X)
    found, truth = (
        machine.score_samples(enumerate_states(6)),
        enumeration.log_p(machine.model_, enumerate_states(6)),
    )
    assert np.all(found <= truth + 1e-4) and np.all(found > truth - (1e-4 if hidden == 3 else 2))
    assert machine.score(X) > -3.5  # independent inputs get 6 log(1/2)


def test_for_grey_levels_it_bounds_the_mean_likelihood_of_their_bits():
    machine, grey = BoltzmannMachine(3, epochs=50, random_state=0).fit(X), 0.2 + 0.6 * X[:5]
    expected = enumeration.compute_factorial_probabilities(grey) @ enumeration.log_p(
        machine.model_, enumerate_states(6)
    )
    assert np.all(machine.score_samples(grey) <= expected)


def test_a_larger_model_is_scored_by_ais_unless_that_is_turned_off():
    x = make_two_patterns(100, width=18)[0]
    machine = BoltzmannMachine(17, epochs=20, ais_steps=1000, random_state=0).fit(x)
    assert machine.log_z_ == pytest.approx(dbmlib.exact_log_z(machine.model_), abs=0.2)
    with pytest.raises(ValueError, match="ais_steps"):
        machine.set_params(ais_steps=0).fit(x).score(x)


def test_a_search_prefers_the_model_that_has_learned():
    search = GridSearchCV(
        BoltzmannMachine(3, batch_size=10, random_state=0), {"epochs": [0, 20]}, cv=2
    )
    assert search.fit(X).best_params_ == {"epochs": 20}


@pytest.mark.parametrize(
    "steps",
    [
        [BoltzmannMachine(4, epochs=100, random_state=0), LogisticRegression()],
        [BoltzmannClassifier((20, 20), tuning_epochs=15, random_state=0, **QUICK)],
        [BoltzmannClassifier(4, tuning_epochs=8, random_state=0, **QUICK)],
    ],
)
def test_a_pipeline_survives_clone_and_pickle(steps):
    frame, names = pd.DataFrame(255 * X, columns=list("abcdef")), np.array(["é", "ü"])[Y]
    pipeline = make_pipeline(MinMaxScaler(clip=True), *steps).set_output(transform="pandas")
    first, second = pickle.loads(pickle.dumps(pipeline.fit(frame, names))), clone(pipeline)
    assert first.score(frame, names) > 0.95
    assert np.array_equal(first.predict_proba(frame), second.fit(frame, names).predict_proba(frame))


def test_unscaled_inputs_are_refused():
    with pytest.raises(ValueError, match=r"X must lie in \[0, 1\]"):
        BoltzmannMachine().fit(255 * X)


def test_a_bernoulli_rbm_becomes_the_same_model():
    reference_values = BernoulliRBM(3, n_iter=5, random_state=0).fit(X)
    ours = dbmlib.DBM.from_sklearn(reference_values)
    np.testing.assert_allclose(
        dbmlib.mean_field(ours, X)[0], reference_values.transform(X), atol=1e-5
    )
    log_z = np.logaddexp.reduce(-reference_values._free_energy(enumerate_states(6)))
    assert dbmlib.ais(ours, 500, data=X).log_z == pytest.approx(log_z, abs=0.05)
    with pytest.raises(ValueError, match="fitted BernoulliRBM"):
        dbmlib.DBM.from_sklearn(BernoulliRBM())


@pytest.mark.parametrize("hidden", [3, (3, 2)])
def test_partial_fits_learn_as_cases_arrive(hidden):
    machine = BoltzmannMachine(hidden, pretraining_epochs=20, batch_size=20, random_state=0)
    scores = [machine.partial_fit(X[40 * (n % 5) :][:40]).score(X) for n in range(200)]
    assert scores[0] < -3.8 and scores[-1] > -3.3  # the source gets -2.9
    assert machine.log_z_ == pytest.approx(enumeration.log_z(machine.model_), abs=1e-4)


def test_samples_give_each_mode_its_probability_though_no_chain_leaves_one():
    machine = BoltzmannMachine(1, epochs=0).fit(np.tri(2, 20, 19, bool) * [[0], [1]])
    machine.model_ = dbmlib.DBM([np.full((20, 1), 6.0)], [np.full(20, -3.0), [np.log(3) - 60]])
    assert (machine.sample(1000, 0).mean(axis=1) > 0.5).mean() == pytest.approx(0.75, abs=0.07)


MIXED_OPTIONS = {"kinds": "auto", "epochs": 1500, "random_state": 0}


@pytest.fixture(scope="module")
def mixed_frame():
    frame = pd.DataFrame({"size": 50 + 9 * Y + X[:, 0], "shade": np.array(["dark", "pale"])[Y]})
    frame.loc[::7, "size"], frame.loc[1::7, "shade"] = np.nan, None
    return frame


@pytest.fixture(scope="module")
def mixed_machine(mixed_frame):
    return BoltzmannMachine(4, **MIXED_OPTIONS).fit(mixed_frame)


def test_a_mixed_frame_with_missing_values_is_classified_and_scored(mixed_frame, mixed_machine):
    classifier = BoltzmannClassifier(4, **MIXED_OPTIONS).fit(mixed_frame, Y, X_val=mixed_frame[:50])
    assert classifier.score(mixed_frame.iloc[:, ::-1], Y) == 1
    odd = pd.DataFrame({"size": [50.5, 59.5], "shade": ["dark", "dark"]})
    assert -np.diff(mixed_machine.score_samples(odd))[0] > 3


@pytest.mark.xfail(reason="chains do not cross between well-separated clusters of measurements")
def test_samples_of_a_mixed_frame_cover_both_clusters(mixed_machine):
    drawn = mixed_machine.sample(200, 0)
    assert 0.3 < (drawn["size"] > 55).mean() < 0.7
    assert ((drawn["size"] > 55) == (drawn["shade"] == "pale")).mean() > 0.9


@pytest.mark.parametrize("weights", [(9, 1), (0.63, 0.07), (np.pi, 0.35)], ids=str)
def test_sample_weights_set_the_cases_probabilities(weights):
    x = np.repeat([[1, 1, 0, 0], [0, 0, 1, 1]], 100, axis=0)
    machine = BoltzmannMachine(3, epochs=300, batch_size=50, random_state=0)
    machine.fit(x, sample_weight=np.repeat(weights, 100))
    assert machine.sample(2000, 0)[:, 0].mean() == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize("hidden", [4, (6, 4)], ids=str)
def test_inverse_transform_recovers_the_inputs(hidden):
    x = np.repeat([[1, 1, 1, 0, 0, 0], [0, 0, 0, 1, 1, 1]], 50, axis=0)
    machine = BoltzmannMachine(hidden, epochs=2000, random_state=0).fit(x)
    assert abs(machine.inverse_transform(machine.transform(x)) - x).max() < 0.3


def test_minus_one_among_labels_requires_a_choice():
    y, options = np.where(np.arange(200) < 40, Y, -1), {"epochs": 50, "random_state": 0}
    with pytest.raises(ValueError, match="unlabelled=-1"):
        BoltzmannClassifier(4, **options).fit(X, y)
    classifier = BoltzmannClassifier(4, unlabelled=-1, **options).fit(X, y)
    assert classifier.classes_.tolist() == [0, 1] and classifier.score(X, Y) > 0.9
    assert len(BoltzmannClassifier(4, unlabelled=None, **options).fit(X, y).classes_) == 3


def make_shop_table(row_count=300):
    random, is_large = np.random.default_rng(0), np.arange(row_count) % 2 == 1
    columns = {
        "size": pd.Categorical(np.where(is_large, "large", "small")),
        "price": random.lognormal(1 + 3 * is_large, 0.2),
        "items": pd.array(random.poisson(5 + 60 * is_large), "Int64"),
        "boxed": pd.array(is_large, "boolean"),
        "day": pd.to_datetime(19000 + 300 * is_large + random.integers(0, 30, row_count), unit="D"),
    }
    return pd.DataFrame(columns, index=[f"s{n}" for n in range(row_count)])


def test_imputer_keeps_known_cells_and_types_and_survives_saving(tmp_path):
    table = make_shop_table()
    missing = np.arange(300)[:, None] % 7 == np.arange(5)
    imputer = BoltzmannImputer(3, epochs=500, random_state=0).fit(table.mask(missing))
    filled = imputer.transform(table.mask(missing))
    pd.testing.assert_frame_equal(filled.mask(missing), table.mask(missing))
    pd.testing.assert_frame_equal(filled[["size", "boxed"]], table[["size", "boxed"]])
    assert abs(np.log(filled.price / table.price)).max() < 1.5
    assert (
        abs(filled.day - table.day).max().days < 60
        and abs(filled["items"] - table["items"]).max() < 30
    )
    imputer.save(tmp_path / "imputer")
    assert dbmlib.load(tmp_path / "imputer").transform(table.mask(missing)).equals(filled)


def test_outlier_with_missing_values_scores_below_every_ordinary_case(tmp_path):
    x = np.random.default_rng(0).normal(0, 100, (300, 6))
    detector = BoltzmannOutlierDetector(2, epochs=100, random_state=0).fit(x)
    blanked, outlier = np.where(np.arange(6) < 2, x, np.nan), [[600, 0, *[np.nan] * 4]]
    assert detector.score_samples(blanked).mean() == pytest.approx(
        detector.score_samples(x).mean(), abs=0.3
    )
    assert detector.score_samples(outlier)[0] < detector.score_samples(x).min()
    detector.save(tmp_path / "detector")
    assert (dbmlib.load(tmp_path / "detector").predict(x) == -1).sum() == 15
