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
from dbmlib.inference import variational


@every_depth
@pytest.mark.parametrize("steps", [0, 1, 5])
@pytest.mark.parametrize("learned_start", [False, True])
def test_mean_field_follows_the_papers_equations(units, steps, learned_start, backend):
    model = make_random_model(units, recognition=True)
    x = np.vstack([enumerate_states(units[0]), np.linspace(0.1, 0.9, units[0])])
    start = model.recognition if learned_start else None
    actual = dbmlib.mean_field(model, x, steps, recognition=start, backend=backend)
    expected = enumeration.mean_field(model, x, steps, start)
    np.testing.assert_allclose(np.hstack(actual), np.hstack(expected), atol=1e-5)


@every_depth
def test_each_case_converges_to_its_fixed_point(units, backend):
    model, x = make_random_model(units, sd=2), enumerate_states(units[0])
    actual = dbmlib.mean_field(model, x, tolerance=1e-6, max_sweeps=100, backend=backend)
    expected = enumeration.mean_field(model, x, 500)
    np.testing.assert_allclose(np.hstack(actual), np.hstack(expected), atol=2e-5)


def test_convergence_check_includes_upper_layers(backend):
    model, x = make_random_model((3, 2, 3, 4), sd=2), enumerate_states(3)
    model.weights[1][:] = 0  # the first layer then converges in one sweep
    actual = dbmlib.mean_field(model, x, tolerance=1e-6, max_sweeps=100, backend=backend)
    np.testing.assert_allclose(actual[-1], enumeration.mean_field(model, x, 500)[-1], atol=2e-5)


def test_mean_field_stops_at_max_sweeps(backend):
    model, x = make_random_model((3, 4, 2), sd=2), enumerate_states(3)
    actual = dbmlib.mean_field(model, x, tolerance=1e-9, max_sweeps=2, backend=backend)
    expected = enumeration.mean_field(model, x, 2)
    np.testing.assert_allclose(np.hstack(actual), np.hstack(expected), atol=1e-5)


@every_depth
@pytest.mark.parametrize("steps", [0, 2])
def test_the_bound_is_the_expected_log_probability_plus_the_entropy(units, steps, backend):
    model, x = make_random_model(units, recognition=True), enumerate_states(units[0])
    log_z, start = enumeration.log_z(model), model.recognition
    actual = dbmlib.lower_bound(model, x, log_z, steps=steps, recognition=start, backend=backend)
    assert actual.dtype == np.float64
    expected = enumeration.compute_bound(model, x, enumeration.mean_field(model, x, steps, start))
    np.testing.assert_allclose(actual, expected, atol=2e-5)


@every_deep_shape
def test_bound_increases_with_sweep_count_and_stays_below_log_p(units, backend):
    model, x = make_random_model(units, sd=1.5), enumerate_states(units[0])
    log_z = enumeration.log_z(model)
    bounds = [
        dbmlib.lower_bound(model, x, log_z, steps=steps, backend=backend)
        for steps in (0, 1, 2, 3, 4, None)
    ]
    increments = np.diff(bounds, axis=0)
    assert increments.min() > -1e-5
    assert increments[:2].max(axis=1).min() > 1e-4
    assert np.all(bounds[-1] < enumeration.log_p(model, x))


@pytest.mark.parametrize("sd", [1, 100])
def test_the_bound_of_an_rbm_is_exact(sd, backend):
    model, x = make_random_model((5, 4), sd), enumerate_states(5)
    actual = dbmlib.lower_bound(model, x, enumeration.log_z(model), backend=backend)
    np.testing.assert_allclose(actual, enumeration.log_p(model, x), atol=1e-5 * sd)


def test_cases_keep_their_order_across_batches(backend):
    model, x = (
        make_random_model((3, 4, 2)),
        make_random_bits(2 * variational.CASE_CHUNK_SIZE + 1, 3),
    )
    expected = enumeration.mean_field(model, x, 3)
    actual = dbmlib.mean_field(model, x, 3, backend=backend)
    np.testing.assert_allclose(np.hstack(actual), np.hstack(expected), atol=1e-5)
    bounds = dbmlib.lower_bound(model, x, enumeration.log_z(model), steps=3, backend=backend)
    np.testing.assert_allclose(bounds, enumeration.compute_bound(model, x, expected), atol=2e-5)
