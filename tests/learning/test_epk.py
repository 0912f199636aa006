import enumeration
import numpy as np
import pytest
from enumeration import enumerate_states, sigmoid
from scipy.optimize import brentq

import dbmlib
from dbmlib.learning.epk import WeightPosterior, infer, match_moments, solve_layer_marginals
from dbmlib.support import checks
from dbmlib.workflow.experiments import small_tasks


def compute_moments(parameters):
    """E[φ] of the RBM with these parameters, laid out as they are."""
    model = WeightPosterior(parameters, 0 * parameters, np.zeros(len(parameters) - 1)).model
    below, above = (
        np.hstack([layer, np.ones((len(layer), 1))])
        for layer in enumeration.enumerate_joint_states(model)
    )
    return (enumeration.compute_joint(model).ravel() * below.T) @ above


def test_moment_matching_agrees_with_quadrature_of_the_cavity_times_z():
    means, variances = np.array([[0.4, -0.7], [0.2, 0]]), np.array([[0.8, 0.5], [1.2, 0]])
    nodes, quadrature_weights = np.polynomial.hermite_e.hermegauss(40)
    weight, below, above = np.meshgrid(
        *(means.flat[i] + variances.flat[i] ** 0.5 * nodes for i in range(3)), indexing="ij"
    )
    mass = np.einsum("i,j,k", quadrature_weights, quadrature_weights, quadrature_weights)
    mass *= 1 + np.exp(below) + np.exp(above) + np.exp(weight + below + above)
    mass /= mass.sum()
    actual = match_moments(means, variances, compute_moments(means + variances / 2))
    for index, value in enumerate((weight, below, above)):
        mean = (mass * value).sum()
        expected = mean, (mass * (value - mean) ** 2).sum()
        assert [part.flat[index] for part in actual] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("spread", [0, 0.5, 7, 50])
def test_newtons_steps_find_the_root(spread):
    pulls = np.linspace(-30, 30, 41)
    means = np.append(pulls, 0)[None]
    actual = solve_layer_marginals(np.ones((1, 1)), means, np.full_like(means, spread), k=10)[
        0, :-1
    ]
    roots = [
        brentq(lambda q, a=a: q - sigmoid(a + spread / 2 - spread * q), 0, 1, xtol=1e-14)
        for a in pulls
    ]
    np.testing.assert_allclose(actual, roots, atol=1e-9)


@pytest.mark.parametrize(("ones", "untempered"), [(0, -2.132), (4, -1.080)])
def test_one_pixels_posterior_is_close_to_the_exact_one(ones, untempered, monkeypatch):
    # Input validation requires a hidden unit, which the case with a known answer lacks.
    monkeypatch.setattr(checks, "validate_integer", lambda name, value, least=1: value)
    x, bias = (np.arange(20) < ones)[:, None], np.linspace(-10, 10, 4001)
    density = np.exp(ones * bias - 20 * np.logaddexp(0, bias) - bias**2 / 2)
    mean = np.average(bias, weights=density)
    ep, point = (dbmlib.train_ep(x, 0, 1, 600, chains=5000, tempering=t) for t in (1.0, 0.0))
    assert ep.means[0, 0] == pytest.approx(mean, abs=0.03)
    assert ep.variances[0, 0] == pytest.approx(np.cov(bias, aweights=density), rel=0.1)
    assert point.means[0, 0] == pytest.approx(untempered, abs=0.03)


@pytest.mark.parametrize("tempering", [0.0, 0.1, 1.0])
def test_a_fit_ends_at_the_fixed_point(tempering):
    x = small_tasks.known_rbm(100, seed=0).x
    fit = dbmlib.train_ep(x, 3, tempering=tempering)
    below, above = infer(x, np.ones(x.shape, bool), fit.means, tempering * fit.variances, 3)
    implied = below.T @ above / 100 - fit.means / 100
    cavity = fit.means + tempering * fit.variances * (0.5 - np.clip(implied, 0, 1))
    np.testing.assert_allclose(implied, compute_moments(cavity), atol=0.02)
    assert (fit.variances > 0).all() and (fit.variances <= 1).all()


def test_model_averaging_is_closer_than_the_plug_in_to_the_mean_over_draws():
    task = small_tasks.digits(50, seed=0)
    fit, x = dbmlib.train_ep(task.x, 12, updates=1000), task.test[:50]
    drawn = [fit.draw(seed) for seed in range(500)]
    over_draws = np.mean([dbmlib.mean_field(d.model, x, 0, backend="numpy")[0] for d in drawn], 0)
    plug_in = dbmlib.mean_field(fit.model, x, 0, backend="numpy")[0]
    assert abs(fit.hidden(x) - over_draws).mean() < abs(plug_in - over_draws).mean() / 2
    certain = drawn[0]
    expected = sigmoid(x @ certain.means[:-1, :-1] + certain.means[-1, :-1])
    np.testing.assert_allclose(certain.hidden(x), expected, atol=1e-12)


def test_missing_pixels_are_inferred_and_not_read_as_zeros():
    task, random = small_tasks.digits(300, seed=0), np.random.default_rng(0)
    known, seen = random.random(task.x.shape) > 0.3, random.random(task.test.shape) > 0.3
    fit = dbmlib.train_ep(np.where(known, task.x, np.nan), 12, updates=500, known=known)
    zeros = dbmlib.train_ep(task.x * known, 12, updates=500)
    assert task.loss(fit.model) < task.loss(zeros.model) - 2

    def surprise(guesses):
        return -np.log(np.where(task.test, guesses, 1 - guesses))[~seen].mean()

    filled = fit.fill_in(np.where(seen, task.test, np.nan), seen)
    assert np.array_equal(filled[seen], task.test[seen])
    assert surprise(filled) < surprise(fit.rates) - 0.05


def test_with_ten_cases_the_prior_is_worth_nats_and_ep_ties_with_map():
    tasks = [small_tasks.known_rbm(10, seed) for seed in range(3)]
    ml, point, ep = (
        np.mean([task.loss(dbmlib.train_ep(task.x, 3, **settings).model) for task in tasks])
        for settings in small_tasks.LEARNERS.values()
    )
    assert ml > ep + 1 and abs(ep - point) < 0.02 and ep < 0.6


def test_the_small_tasks_likelihood_is_the_enumerated_one():
    model, x = enumeration.make_random_model((5, 3)), enumerate_states(5)
    np.testing.assert_allclose(small_tasks.log_p(model, x), enumeration.log_p(model, x), atol=1e-6)


def test_probabilities_are_refused():
    with pytest.raises(ValueError, match="only 0s and 1s"):
        dbmlib.train_ep([[0.5]], 1)
