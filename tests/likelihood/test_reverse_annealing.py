import enumeration
import numpy as np
import pytest
from enumeration import enumerate_states, every_depth, make_random_bits, make_random_model

import dbmlib
from dbmlib.inference.path import Mixture
from dbmlib.likelihood import reverse_annealing
from dbmlib.likelihood.estimate import Estimate
from dbmlib.likelihood.reverse_annealing import ReverseEstimate
from dbmlib.likelihood.stored_runs import compute_proposal_biases


def compute_annealing_model(model, base, steps):
    """P(v) after AIS's sweeps and a last draw of the even layers, by transition matrices."""
    layers = enumeration.enumerate_joint_states(model)
    even, odd = (enumeration.encode_states(np.hstack(layers[parity::2])) for parity in (0, 1))
    start = sum(layer @ bias for layer, bias in zip(layers, base, strict=True))
    table = np.zeros((even.max() + 1, odd.max() + 1))
    for beta in np.linspace(0, 1, steps + 1):
        table[even, odd] = np.exp((1 - beta) * start + beta * enumeration.log_p_star(model).ravel())
        if beta == 0:
            p_odd = table.sum(axis=0) / table.sum()
        p_odd = (table / table.sum(axis=0)) @ p_odd @ (table / table.sum(axis=1)[:, None])
    p_even = (table / table.sum(axis=0)) @ p_odd
    return p_even.reshape(2 ** model.units[0], -1).sum(axis=1)


@pytest.fixture
def set_single_component(monkeypatch):
    def set_biases(biases):
        mixture = Mixture.from_biases(biases)
        monkeypatch.setattr(reverse_annealing, "fit_mixture", lambda *_, **__: mixture)

    return set_biases


@every_depth
@pytest.mark.parametrize(("steps", "base_rates"), [(1, False), (3, True)])
def test_the_weights_are_unbiased_for_the_annealing_model(
    units, steps, base_rates, backend, set_single_component
):
    model, x = make_random_model(units, sd=0.6), enumerate_states(units[0])[[1, 6]]
    data = make_random_bits(50, units[0]) if base_rates else None
    set_single_component(compute_proposal_biases(model, data, backend))
    actual = dbmlib.reverse_ais(model, x, steps, 30_000, data=data, draws=3, backend=backend)
    expected = compute_annealing_model(model, compute_proposal_biases(model, data, backend), steps)[
        [1, 6]
    ]
    for log_p, runs, exact in zip(actual.log_p, actual.log_weights, np.log(expected), strict=True):
        assert abs(log_p - exact) < 4 * Estimate(runs).standard_error < 0.08


def test_a_short_path_gives_the_annealing_model_and_not_the_real_one(backend, set_single_component):
    set_single_component([np.zeros(1), np.zeros(1)])
    model, x = dbmlib.DBM([[[6.0]]], [[-2.0], [-2.0]]), [[0]]
    with pytest.warns(RuntimeWarning, match="mean field proves"):
        (log_p,) = dbmlib.reverse_ais(model, x, 1, 40_000, backend=backend).log_p
    assert log_p == pytest.approx(
        np.log(compute_annealing_model(model, [[0], [0]], 1)[0]), abs=0.03
    )
    assert log_p > enumeration.log_p(model, np.array(x))[0] + 0.5


@every_depth
def test_a_long_path_finds_the_true_probabilities(units, backend):
    model, x = make_random_model(units, sd=1.5), enumerate_states(units[0])
    actual = dbmlib.reverse_ais(model, x, 300, 40, backend=backend)
    np.testing.assert_allclose(actual.log_p, enumeration.log_p(model, x), atol=0.2)
    np.testing.assert_allclose(actual.log_p_star - enumeration.log_z(model), actual.log_p, atol=0.2)
    assert actual.log_z == pytest.approx(enumeration.log_z(model), abs=0.05)


def test_an_rbms_unnormalised_probability_is_exact(backend):
    model, x = make_random_model((4, 3), sd=2), enumerate_states(4)
    actual = dbmlib.reverse_ais(model, x, 1, 1, draws=1, backend=backend)
    expected = enumeration.log_p(model, x) + enumeration.log_z(model)
    np.testing.assert_allclose(actual.log_p_star, expected, atol=1e-3)


@pytest.mark.filterwarnings("ignore:too few AIS runs")
def test_forward_and_reverse_estimates_bracket_log_z_and_converge():
    model = make_random_model((20, 12, 8))
    x, exact = dbmlib.sample(model, 300, 500)[0], dbmlib.exact_log_z(model)
    differences = []
    for steps in (3, 10, 100):
        forward = dbmlib.ais(model, steps, 300).log_weights.mean()
        reverse = dbmlib.reverse_ais(model, x, steps, runs=1).log_z
        assert forward < exact < reverse
        differences.append(reverse - forward)
    assert differences[0] > 2 * differences[1] > 10 * differences[2]


def test_log_p_averages_over_runs_and_log_z_over_cases():
    actual = ReverseEstimate(np.log([[1.0, 3.0], [4.0, 12.0]]), np.log([4.0, 64.0]))
    np.testing.assert_allclose(np.exp(actual.log_p), [2, 8])
    assert (actual.log_z, actual.standard_error) == pytest.approx((np.log(4), np.log(2)))
    assert ReverseEstimate(np.zeros((1, 2)), np.zeros(1)).standard_error == np.inf


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": [[0.5, 1, 0]]}, "only 0s and 1s"),
        ({"x": [[1, 0]]}, "wrong width"),
        ({"data": [[1, 0]]}, "data has the wrong width"),
        *(({name: 0}, name) for name in ("steps", "runs", "draws")),
    ],
)
def test_invalid_argument_is_rejected(change, message):
    with pytest.raises(ValueError, match=message):
        dbmlib.reverse_ais(make_random_model((3, 2, 2)), **{"x": [[1, 0, 1]], "steps": 2} | change)
