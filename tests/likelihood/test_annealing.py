import enumeration
import numpy as np
import pytest
from enumeration import (
    enumerate_states,
    every_deep_shape,
    every_depth,
    make_random_bits,
    make_random_model,
)

import dbmlib
from dbmlib.likelihood.annealing import Estimate, clamped_ais

pytestmark = pytest.mark.filterwarnings("error:too few AIS runs")
with_and_without_data = pytest.mark.parametrize("base_rates", [False, True])


def make_sparse_cases(width):
    return make_random_bits(50, width) * make_random_bits(50, width, seed=1)


@every_depth
@with_and_without_data
def test_ais_finds_log_z_within_a_narrow_interval(units, base_rates, backend):
    model, data = (
        make_random_model(units, sd=2),
        make_sparse_cases(units[0]) if base_rates else None,
    )
    z = dbmlib.ais(model, steps=200, runs=200, data=data, backend=backend)
    assert z.log_weights.dtype == np.float64
    assert z.low < enumeration.log_z(model) < z.high < z.low + 0.3


@every_depth
@with_and_without_data
@pytest.mark.parametrize("steps", [1, 3])
def test_weights_are_unbiased_for_any_step_count(units, base_rates, steps, backend):
    model, data = make_random_model(units), make_random_bits(50, units[0]) if base_rates else None
    z = dbmlib.ais(model, steps, runs=20_000, data=data, backend=backend)
    assert abs(z.log_z - enumeration.log_z(model)) < 4 * z.standard_error < 0.08


def test_constant_inputs_give_finite_proposal_biases(backend):
    model = make_random_model((3, 4, 2))
    z = dbmlib.ais(model, steps=200, data=np.tile([0, 1, 0], (9, 1)), backend=backend)
    assert z.low < enumeration.log_z(model) < z.high


def test_standard_error_matches_sd_of_repeated_estimates(backend):
    model = make_random_model((3, 4, 2))
    pooled = dbmlib.ais(model, steps=5, runs=100 * 200, backend=backend)
    estimates = [Estimate(part) for part in pooled.log_weights.reshape(200, 100)]
    sd = np.std([z.log_z for z in estimates])
    assert np.mean([z.standard_error for z in estimates]) == pytest.approx(sd, rel=0.2)
    assert np.mean([z.low < enumeration.log_z(model) < z.high for z in estimates]) > 0.97


def test_an_estimate_averages_weights_and_not_their_logarithms():
    z = Estimate(5000 + np.log([1.0, 2.0, 6.0]))
    error = np.std([1, 2, 6], ddof=1) / np.sqrt(3) / 3
    assert z.log_z == pytest.approx(5000 + np.log(3), abs=1e-9)
    assert (z.low - z.log_z, z.high - z.log_z) == pytest.approx((-3 * error, 3 * error))
    assert z.effective_runs == pytest.approx(9**2 / (1 + 4 + 36))


@pytest.mark.parametrize(
    ("weighted_runs", "runs", "reliable"),
    [(10, 100, True), (9, 100, False), (2, 2, True), (1, 5, False)],
)
def test_estimate_is_reliable_if_effective_runs_reach_ten_percent(weighted_runs, runs, reliable):
    assert Estimate(np.where(np.arange(runs) < weighted_runs, 0.0, -50.0)).reliable == reliable


def test_one_run_gives_no_interval():
    with pytest.warns(RuntimeWarning, match="too few"):
        z = dbmlib.ais(make_random_model((3, 2)), steps=5, runs=1, backend="numpy")
    assert (z.low, z.high) == (-np.inf, np.inf)


@every_deep_shape
def test_clamped_ais_finds_a_cases_unnormalised_probability(units, backend):
    model, cases = make_random_model(units, sd=1.5), enumerate_states(units[0])[[2, 7]]
    exact_values = enumeration.log_p(model, cases) + enumeration.log_z(model)
    for case, expected in zip(cases, exact_values, strict=True):
        estimate = clamped_ais(model, case, steps=20, runs=2000, seed=0, backend=backend)
        assert abs(estimate.log_z - expected) < 4 * estimate.standard_error < 0.05
