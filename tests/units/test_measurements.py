"""Positive, whole and correlated columns, against sums, integrals and closed forms."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import tables
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal

import dbmlib

RANDOM = np.random.default_rng(0)
COLUMNS = {
    "positive": RANDOM.lognormal(0, 1, 600),
    "with zeros": RANDOM.lognormal(0, 0.5, 600) * (RANDOM.random(600) < 0.6),
    "count": RANDOM.negative_binomial(2, 0.2, 600),
    "integer": RANDOM.normal(0, 4, 600).round(),
}


def compute_log_p(model, x, **options):
    return dbmlib.lower_bound(model, x, dbmlib.exact_log_z(model), **options)


@pytest.mark.parametrize("name", COLUMNS)
def test_scores_are_normalised_and_samples_are_possible(name):
    x = COLUMNS[name][:, None]
    model = dbmlib.train_rbm(x, 3, epochs=200, kinds="auto")
    assert model.columns.kinds == ("positive" if name == "with zeros" else name,)
    samples = dbmlib.sample(model, 2000, 30)[0]
    if name in ("count", "integer"):
        grid = np.arange(0 if name == "count" else -99, 500)
        total = np.exp(compute_log_p(model, grid[:, None])).sum()
        assert (samples % 1 == 0).all()
    else:
        grid = np.geomspace(x[x > 0].min() / 2 if 0 in x else 1e-4, 500, 3000)
        total = np.trapezoid(np.exp(compute_log_p(model, grid[:, None])), grid)
        total += np.exp(compute_log_p(model, [[0]])[0]) if 0 in x else 0
    assert (0.8 if name == "with zeros" else 0.97) < total < 1.001
    assert samples.min() >= 0 or name == "integer"
    assert np.mean(samples == 0) == pytest.approx(np.mean(x == 0), abs=0.06)
    if name != "with zeros":  # one Gaussian fits the share of zeros, and not also the median
        assert np.median(samples) == pytest.approx(np.median(x), abs=0.25 * x.std())


def test_dates_come_back_as_dates(tmp_path):
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(100) % 37, "D")
    table = pd.DataFrame({"day": days, "time": days + pd.to_timedelta(np.arange(100) * 61, "s")})
    dbmlib.train_rbm(table, 2, epochs=5, kinds="auto").save(tmp_path / "model")
    model = dbmlib.load(tmp_path / "model")
    assert model.columns.kinds == ("date", "datetime")
    assert (model.columns.table(dbmlib.fill_in(model, table.astype(str))) == table).all().all()
    drawn = model.columns.table(dbmlib.sample(model, 50, 5)[0]).day
    assert (drawn == drawn.dt.normalize()).all() and drawn.dt.year.isin([2023, 2024]).all()


def build_correlated_model():
    """Return an RBM, and the log weights, means and covariance of its mixture of Gaussians."""
    plain = tables.build_table_model("gaussian", (3,))
    mixing, columns = np.array([[1, 2, -1], [0, 1, 0.7], [0, 0, 1]]), plain.columns
    model = dbmlib.DBM(plain.weights, plain.biases, kinds=replace(columns, mixing=mixing))
    log_weights, means = tables.compute_mixture(plain)
    means = columns.centres + (means - columns.centres) @ mixing
    return model, log_weights - logsumexp(log_weights), means, mixing.T * columns.sds**2 @ mixing


@pytest.mark.parametrize("known", [(1, 1, 1), (0, 1, 1), (1, 0, 0), (0, 1, 0)], ids=str)
def test_correlated_columns_match_their_mixture_of_gaussians(known, backend):
    (model, log_weights, means, covariance), known = build_correlated_model(), np.array(known, bool)
    case, observed = means[2] + [0.3, -0.5, 0.8], covariance[np.ix_(known, known)]
    joint = log_weights + multivariate_normal(case[known], observed).logpdf(means[:, known])
    conditional = means + (case - means)[:, known] @ np.linalg.solve(observed, covariance[known])
    x = np.tile(np.where(known, case, np.nan), (400, 1))
    gap = logsumexp(joint) - compute_log_p(model, x[:1], backend=backend)[0]
    assert -1e-4 < gap < (1e-4 if known.all() else 0.6)
    filled = dbmlib.fill_in(model, x, sweeps=60, backend=backend).mean(axis=0)
    np.testing.assert_allclose(filled, softmax(joint) @ conditional, atol=0.06)
    if not known.all():
        drawn = dbmlib.sample(model, 2000, 30, 0, start=x[:1], backend=backend)[0]
        np.testing.assert_allclose(drawn[:, known], np.tile(case[known], (2000, 1)), atol=1e-4)
        np.testing.assert_allclose(drawn.mean(axis=0), softmax(joint) @ conditional, atol=0.2)


def make_correlated_cases(case_count):
    random = np.random.default_rng(0)
    root = random.normal(size=(8, 8)) * np.geomspace(1, 0.05, 8)[:, None]
    return random.normal(size=(case_count, 8)) @ root, multivariate_normal(cov=root.T @ root)


@pytest.mark.parametrize("missing_fraction", [0, 0.1])
def test_training_recovers_a_full_covariance(missing_fraction, tmp_path):
    x, source = make_correlated_cases(1500)
    train = np.where(RANDOM.random((1000, 8)) < missing_fraction, np.nan, x[:1000])
    dbmlib.train_rbm(train, 4, epochs=100, kinds="auto").save(tmp_path / "model")
    score = compute_log_p(dbmlib.load(tmp_path / "model"), x[1000:]).mean()
    assert score == pytest.approx(source.logpdf(x[1000:]).mean(), abs=0.5)


def test_every_backend_trains_the_same_parameters_on_incomplete_correlated_columns(backend):
    x = np.where(np.arange(480).reshape(60, 8) % 5 == 0, np.nan, make_correlated_cases(60)[0])
    options = {"epochs": 2, "batch_size": 10, "kinds": "auto"}
    models = [dbmlib.train_rbm(x, 3, backend=choice, **options) for choice in (backend, "numpy")]
    assert models[0].columns.mixing is not None
    np.testing.assert_allclose(*(model.weights[0] for model in models), atol=2e-3)
