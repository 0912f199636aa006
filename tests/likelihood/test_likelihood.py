import enumeration
import numpy as np
import pytest
from enumeration import enumerate_states, every_deep_shape, make_random_bits, make_random_model

import dbmlib
from dbmlib.likelihood import clamped


@every_deep_shape
def test_log_likelihood_is_more_accurate_than_lower_bound(units, backend):
    model, x = make_random_model(units, sd=2), enumerate_states(units[0])
    expected, log_z = enumeration.log_p(model, x), enumeration.log_z(model)
    actual = dbmlib.log_likelihood(model, x, log_z, steps=50, runs=400, backend=backend)
    assert (abs(actual.log_p - expected) < 4 * actual.standard_error + 0.005).all()
    bound_error = expected - dbmlib.lower_bound(model, x, log_z)
    assert abs(actual.log_p - expected).mean() < bound_error.mean() / 3


def test_an_rbms_likelihood_is_exact(backend):
    model, x = make_random_model((4, 3)), enumerate_states(4)
    actual = dbmlib.log_likelihood(model, x, enumeration.log_z(model), backend=backend)
    np.testing.assert_allclose(actual.log_p, enumeration.log_p(model, x), atol=1e-4)
    assert not actual.standard_error.any()


def test_standard_error_matches_sd_over_repeats_of_a_case():
    model, repeats = make_random_model((4, 12, 10), sd=0.7), 3 * clamped.RUN_CHUNK_SIZE // 10 + 7
    actual = dbmlib.log_likelihood(model, np.tile([1, 0, 1, 1], (repeats, 1)), 0, steps=10)
    assert len(np.unique(actual.log_p)) == repeats  # no batch repeats another's random numbers
    assert np.sqrt(np.mean(actual.standard_error**2)) == pytest.approx(actual.log_p.std(), rel=0.25)


def test_too_few_steps_emit_warning():
    model = make_random_model((10, 300, 300), sd=0.3)
    with pytest.warns(RuntimeWarning, match="probably too low. Use more steps"):
        dbmlib.log_likelihood(model, make_random_bits(20, 10), 0, steps=1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": [[0.5, 1, 0]]}, "only 0s and 1s"),
        ({"x": [[0, 1]]}, "wrong width"),
        ({"log_z": np.nan}, "log_z must be a finite number"),
        ({"runs": 1}, "runs must be a whole number, at least 2"),
    ],
)
def test_invalid_argument_is_rejected(change, message):
    with pytest.raises(ValueError, match=message):
        dbmlib.log_likelihood(
            make_random_model((3, 2, 2)), **{"x": [[0, 1, 0]], "log_z": 0} | change
        )
