"""The sparsity penalty, base-rate biases and sampled noise, in the Gaussian layer and the stack."""

from functools import partial

import numpy as np
import plain_learners
import pytest
import resumable
from enumeration import make_two_patterns, sigmoid

import dbmlib

BITS = make_two_patterns(200, width=12)[0]
REAL = np.random.default_rng(0).normal(2 * BITS - 0.5, 0.5)


def compute_log_odds(probability):
    return np.log(probability / (1 - probability))


@pytest.mark.parametrize("target", [0.05, 0.3])
def test_gaussian_layer_reaches_target_activity(backend, target):
    settings = {"epochs": 20, "batch_size": 10, "rate": 0.01, "backend": backend}
    layer = dbmlib.train_gaussian_rbm(REAL, 8, sparsity_target=target, sparsity_cost=10, **settings)
    assert layer.encode(REAL).mean() == pytest.approx(target, abs=0.02)


@pytest.mark.parametrize("centered", [False, True])
def test_each_pretrained_layer_reaches_target_activity(backend, centered):
    settings = {"batch_size": 10, "rate": 0.02, "centered": centered, "backend": backend}
    net = plain_learners.train_dbn(
        BITS, (8, 6), 40, sparsity_target=0.25, sparsity_cost=1, **settings
    )
    layer = BITS
    for rbm in net.rbms:
        layer = sigmoid(layer @ rbm.weights[0] + rbm.biases[1])
        assert layer.mean() == pytest.approx(0.25, abs=0.04)


def test_penalty_adds_cost_times_distance_from_target_to_bias_gradient():
    settings = {"batch_size": len(BITS), "rate": 0.1, "bottom_initial_sd": 0, "centered": False}
    plain, sparse = (
        plain_learners.train_dbn(BITS, [3], 1, sparsity_cost=cost, **settings).rbms[0]
        for cost in (0, 2)
    )
    running_mean = 0.9 * 0.1 + 0.1 * 0.5  # zero weights give marginals of one half
    expected = 0.1 * 2 * (0.1 - running_mean)
    np.testing.assert_allclose(sparse.biases[1] - plain.biases[1], expected, atol=1e-6)


@pytest.mark.parametrize("centered", [False, True])
def test_every_layer_of_a_dbm_starts_at_its_base_rate(centered):
    settings = {"base_rate_biases": True, "sparsity_target": 0.2, "centered": centered}
    x = BITS * np.linspace(0.2, 1, 12)
    model = dbmlib.pretrain(x, (4, 3, 2), epochs=0, **settings)
    np.testing.assert_allclose(sigmoid(model.biases[0]), x.mean(axis=0), atol=0.01)
    np.testing.assert_allclose(np.concatenate(model.biases[1:]), compute_log_odds(0.2), atol=1e-6)


@pytest.mark.parametrize("components", [None, 3])
def test_gaussian_layer_starts_at_its_base_rates(components):
    settings = {"base_rate_biases": True, "sparsity_target": 0.03, "components": components}
    layer = dbmlib.train_gaussian_rbm(REAL, 4, epochs=0, **settings)
    np.testing.assert_allclose(layer.means, REAL.mean(axis=0), atol=0.15 if components else 1e-5)
    np.testing.assert_allclose(layer.hidden_biases, compute_log_odds(0.03), atol=1e-6)


def test_sampled_noise_enters_the_negative_statistics(backend):
    """By Stein's lemma, noise adds E[σ'] w to E[v h], which is w / 4 for small weights."""
    x = np.zeros((100_000, 2))
    train = partial(dbmlib.train_gaussian_rbm, x, 1, batch_size=len(x), rate=1.0, backend=backend)
    initial = train(epochs=0, initial_sd=0.3).weights
    plain, noisy = (train(epochs=1, initial_sd=0.3, sample_noise=flag) for flag in (False, True))
    assert np.abs(initial).max() > 0.03
    np.testing.assert_allclose(plain.weights - noisy.weights, initial / 4, atol=0.005)


@pytest.mark.parametrize("run", [resumable.pretrain, resumable.gaussian])
def test_sparse_run_resumes_to_the_same_bits(tmp_path, run):
    run = partial(run, sparsity_cost=3, base_rate_biases=True)
    with resumable.record_steps(stop_in=5), pytest.raises(KeyboardInterrupt):
        run(checkpoint=tmp_path / "run")
    with pytest.raises(ValueError, match="sparsity_cost"):
        run(checkpoint=tmp_path / "run", sparsity_cost=1)
    assert run(checkpoint=tmp_path / "run").tobytes() == run().tobytes()


@pytest.mark.parametrize(
    "setting", [{"sparsity_target": 0}, {"sparsity_target": 1}, {"sparsity_cost": -1}]
)
@pytest.mark.parametrize("run", [resumable.pretrain, resumable.gaussian])
def test_invalid_sparsity_setting_is_named(run, setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        run(**setting)
