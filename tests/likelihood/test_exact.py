import enumeration
import numpy as np
import pytest
from enumeration import SHAPES, make_random_model

import dbmlib
from dbmlib.likelihood import exact


@pytest.mark.parametrize("units", [*SHAPES, (1, 1), (2, 7), (1, 6, 1, 3)], ids=str)
@pytest.mark.parametrize("sd", [1, 300])
def test_exact_log_z_is_the_sum_over_every_state(units, sd, backend):
    model = make_random_model(units, sd)
    actual = dbmlib.exact_log_z(model, backend=backend)
    assert actual == pytest.approx(enumeration.log_z(model), rel=1e-10)


def test_a_short_last_batch_of_states_is_counted_once(monkeypatch):
    model = make_random_model((5, 6))
    monkeypatch.setattr(exact, "ELEMENT_CHUNK_SIZE", 5 * 11)
    assert dbmlib.exact_log_z(model) == pytest.approx(enumeration.log_z(model), rel=1e-10)


@pytest.mark.parametrize("units", [(784, 3), (3, 784), (300, 2, 300)], ids=str)
def test_size_limit_applies_only_to_enumerated_layers(units):
    biases = make_random_model(units).biases
    uncoupled = dbmlib.DBM(make_random_model(units, sd=0).weights, biases)
    expected = np.logaddexp(0, enumeration.flatten_arrays(biases)).sum()
    assert dbmlib.exact_log_z(uncoupled) == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("units", [(26, 26), (13, 30, 13), (784, 500, 1000)], ids=str)
def test_large_model_is_rejected(units):
    with pytest.raises(ValueError, match=r"too large.*use ais"):
        dbmlib.exact_log_z(make_random_model(units))
