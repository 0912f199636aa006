"""Every algorithm on every kind of visible unit and every back end, against enumeration."""

import numpy as np
import pytest
import tables
from enumeration import compute_finite_differences
from tables import build_table_model

import dbmlib
from dbmlib.backend import Backend, Stream
from dbmlib.inference.variational import infer_marginals
from dbmlib.learning import training_data
from dbmlib.learning.tempering import ParallelTempering
from dbmlib.model.network import Network
from dbmlib.tables.columns import rescale_columns, unstandardize_values
from dbmlib.tables.encoding import encode_cases

parametrize_kinds = pytest.mark.parametrize("name", tables.KINDS)


def assert_drawn_from(model, x, case_count=20_000):
    """Compare the means and second moments of ``x`` with exact samples', after standardising."""
    actual, expected = (
        encode_cases(model.columns, rows) for rows in (x, tables.sample_cases(model, case_count))
    )
    for moment in lambda v: v, lambda v: (v[:, :, None] * v[:, None]).reshape(len(v), -1):
        standard_error = moment(expected).std(axis=0) * np.sqrt(1 / len(actual) + 1 / case_count)
        assert (
            abs(moment(actual).mean(axis=0) - moment(expected).mean(axis=0)) <= 4.5 * standard_error
        ).all()


@parametrize_kinds
@pytest.mark.parametrize("hidden", [(3,), (3, 2), (2, 2, 2)], ids=str)
def test_exact_log_z_matches_enumeration(name, hidden):
    model = build_table_model(name, hidden)
    assert dbmlib.exact_log_z(model) == pytest.approx(tables.compute_log_z(model), abs=1e-5)


@parametrize_kinds
def test_bound_is_exact_for_an_rbm_and_close_for_a_dbm(name, backend):
    for hidden, tolerance in ((3,), 1e-4), ((3, 2), 0.2):
        model = build_table_model(name, hidden)
        x = tables.sample_cases(model, 20)
        difference = tables.compute_log_p(model, x) - dbmlib.lower_bound(
            model, x, tables.compute_log_z(model), backend=backend
        )
        assert difference.min() > -1e-4 and difference.max() < tolerance


@parametrize_kinds
def test_bound_with_missing_values_bounds_the_observed_marginal(name, backend):
    model = build_table_model(name, sd=0.3)
    x = tables.add_missing_values(model, tables.sample_cases(model, 30))
    difference = tables.compute_log_p(model, x) - dbmlib.lower_bound(
        model, x, tables.compute_log_z(model), backend=backend
    )
    assert difference.min() > -1e-4 and difference.max() < 0.3


@parametrize_kinds
def test_ais_reverse_ais_and_log_likelihood_match_enumeration(name, backend):
    model = build_table_model(name)
    x, log_z = tables.sample_cases(model, 60), tables.compute_log_z(model)
    for data in None, tables.add_missing_values(model, x):
        estimate = dbmlib.ais(model, 100, 60, data=data, backend=backend)
        assert estimate.log_z == pytest.approx(log_z, abs=0.1) and estimate.reliable
        assert log_z - 1 < estimate.floor <= log_z
    reverse = dbmlib.reverse_ais(model, x[:5], 100, 12, data=x, draws=10, backend=backend)
    forward = dbmlib.log_likelihood(model, x[:5], log_z, 30, backend=backend)
    np.testing.assert_allclose(reverse.log_p, tables.compute_log_p(model, x[:5]), atol=0.25)
    np.testing.assert_allclose(forward.log_p, tables.compute_log_p(model, x[:5]), atol=0.05)


@parametrize_kinds
def test_samples_match_the_model_distribution(name, backend):
    model = build_table_model(name)
    assert_drawn_from(model, dbmlib.sample(model, 1500, 20, 1, backend=backend)[0])


@parametrize_kinds
@pytest.mark.parametrize("hidden", [(3,), (3, 2, 2)], ids=str)
def test_tempered_chains_match_the_model_distribution(name, hidden, backend):
    model, stream = build_table_model(name, hidden), Stream(0, "test")
    network, ladder = (
        Network.from_model(model, backend),
        ParallelTempering(backend, backend.zeros(model.units[0]), 3, 1000),
    )
    states = [backend.zeros((3000, units)) for units in model.units]
    activity = [backend.zeros(units) + 0.3 for units in hidden]
    _, cold = ladder.advance(network, states, 15, stream, activity, 0)
    assert_drawn_from(model, unstandardize_values(model.columns, backend.to_host(cold[0])))


def test_chains_mix_between_separated_gaussian_modes(backend):
    """Plain Gibbs sampling would need e^25 sweeps to move between the two modes."""
    model = dbmlib.DBM([[[10.0], [10.0]]], [[-5.0, -5.0], [np.log(3)]], kinds="gaussian")
    x = dbmlib.sample(model, 1000, 3, 0, start=[[-5, -5]], backend=backend)[0]
    assert (x[:, 0] > 0).mean() == pytest.approx(0.75, abs=0.05)
    filled = dbmlib.fill_in(model, [[4.0, np.nan], [-4.0, np.nan]], sweeps=10, backend=backend)
    np.testing.assert_allclose(filled[:, 1], [5, -5], atol=0.01)


@parametrize_kinds
@pytest.mark.parametrize("method", ["gibbs", "mean_field"])
def test_fill_in_returns_the_conditional_expectations(name, method, backend):
    model = build_table_model(name, sd=0.7 if method == "gibbs" else 0.3)
    x = tables.add_missing_values(model, tables.sample_cases(model, 4), 0.5)
    filled = dbmlib.fill_in(model, np.tile(x, (100, 1)), sweeps=40, method=method, backend=backend)
    error = filled.reshape(100, *x.shape).mean(axis=0) - tables.impute_expectations(model, x)
    assert np.isnan(x).any() and abs(error / model.columns.sds).max() < 0.07


def test_sd_update_follows_the_likelihood_gradient():
    model, backend = build_table_model("mixed", (3,)), Backend(np.float64)
    x = tables.sample_cases(build_table_model("mixed", (2,)), 50)

    def compute_score(log_factors):
        is_gaussian = model.columns.centres > 0
        other = dbmlib.DBM(
            model.weights,
            model.biases,
            kinds=rescale_columns(model.columns, is_gaussian * log_factors),
        )
        return tables.compute_log_p(other, x).mean()

    visible, network = encode_cases(model.columns, x), Network.from_model(model, backend)
    cases = training_data.TrainingData(backend, model.columns, visible)
    network.log_sds = cases.create_log_sds()
    cases.learn_sds(network, infer_marginals(network, None, cases.values, 0).marginals, 0.01)
    step = (
        0.01
        * compute_finite_differences(compute_score, np.zeros(11))
        / np.maximum((visible**2).mean(axis=0), 1)
    )
    np.testing.assert_allclose(network.log_sds[0], step, atol=1e-6)


@pytest.mark.parametrize("missing_fraction", [0, 0.25])
@pytest.mark.parametrize("hidden", [(4,), (4, 3)], ids=str)
def test_training_approaches_the_source_likelihood(hidden, missing_fraction):
    source = tables.build_clustered_model("mixed")
    x, test = (
        tables.add_missing_values(source, tables.sample_cases(source, 1000), missing_fraction),
        tables.sample_cases(source, 500, 1),
    )
    if len(hidden) == 1:
        model = dbmlib.train_rbm(x, 4, epochs=100, kinds=tables.KINDS["mixed"])
    else:
        model = dbmlib.train(
            dbmlib.pretrain(x, hidden, 30, kinds=source.columns), x, epochs=60
        ).model
    start = dbmlib.train_rbm(x, 1, epochs=0, kinds=source.columns, initial_sd=0)
    best, learned, independent = (
        tables.compute_log_p(one, test).mean() for one in (source, model, start)
    )
    assert best - learned < 0.25 * (best - independent)


@pytest.mark.parametrize("method", ["CD", "PCD", "FPCD", "PT"])
def test_every_backend_trains_the_same_parameters(method, backend):
    source = build_table_model("mixed")
    x = tables.add_missing_values(source, tables.sample_cases(source, 40))

    def train_models(backend_choice):
        settings = {"epochs": 2, "batch_size": 4, "backend": backend_choice}
        rbm = dbmlib.train_rbm(x, 3, method, kinds=source.columns, chains=3, **settings)
        stack = dbmlib.pretrain(x, (3, 2), kinds=source.columns, **settings)
        temperatures = 3 if method == "PT" else 1
        deep = dbmlib.train(stack, x, chains=3, temperatures=temperatures, **settings).model
        return np.concatenate([np.append(m.weights[0], m.columns.sds) for m in (rbm, deep)])

    np.testing.assert_allclose(train_models(backend), train_models("numpy"), atol=2e-3)


def test_gaussian_rbm_is_accepted_as_a_model():
    base_model = build_table_model("gaussian", (3,))
    layer = dbmlib.GaussianRBM(base_model.weights[0], *base_model.biases)
    model = dbmlib.DBM(base_model.weights, base_model.biases, kinds="gaussian")
    x = tables.sample_cases(model, 40)
    log_z = dbmlib.ais(layer, 200, data=x).log_z
    np.testing.assert_allclose(
        dbmlib.lower_bound(layer, x, log_z), tables.compute_log_p(model, x), atol=0.05
    )
    assert np.isfinite(dbmlib.fill_in(layer, x, [True, True, False], 5)).all()
    assert (dbmlib.fine_tune(layer, x, x[:, 0] > 0, epochs=20).predict(x) == (x[:, 0] > 0)).all()


@pytest.mark.parametrize("name", ["gaussian", "mixed"])
def test_diagnose_reports_problems_only_for_a_mismatched_model(name):
    model = tables.build_clustered_model(name)
    x = tables.add_missing_values(model, tables.sample_cases(model, 600), 0.05)
    assert dbmlib.diagnose(model, x, 100).problems == []
    other = dbmlib.DBM([model.weights[0][::-1]], model.biases, kinds=model.columns)
    assert "worse than independent" in dbmlib.diagnose(other, x, 100).problems[0]
