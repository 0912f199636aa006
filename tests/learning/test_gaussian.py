from functools import partial

import enumeration
import numpy as np
import pytest
import resumable
from enumeration import (
    compute_factorial_probabilities,
    compute_statistics,
    enumerate_states,
    flatten_arrays,
    make_two_patterns,
    sigmoid,
)

import dbmlib
from dbmlib.learning.gaussian import GaussianRBM, train_gaussian_rbm


def test_encoding_is_the_posterior_of_a_mixture_of_unit_gaussians(backend):
    rbm, hidden = enumeration.make_random_model((4, 3)), enumerate_states(3)
    layer = GaussianRBM(rbm.weights[0], *rbm.biases)
    x = np.random.default_rng(0).normal(0, 2, (1001, 4))
    centres = hidden @ layer.weights.T + layer.means
    np.testing.assert_allclose(layer.decode(hidden), centres, atol=1e-6)
    log_prior = hidden @ layer.hidden_biases + (centres**2).sum(axis=1) / 2
    joint = np.exp(log_prior - ((x[:, None] - centres) ** 2).sum(axis=2) / 2)
    expected = joint @ hidden / joint.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(layer.encode(x, backend=backend), expected, atol=1e-5)


def test_updates_compare_real_inputs_with_their_mean_reconstruction(backend):
    case, hidden = np.array([[1.5, -2.0, 0.3]]), enumerate_states(2)
    settings = {"initial_sd": 1.0, "rate": 0.2, "decay": 0.1, "backend": backend}
    start = [train_gaussian_rbm(case, 2, epochs=0, **settings).weights, np.zeros(3), np.zeros(2)]
    expected, velocity = flatten_arrays(start), 0.0
    for _ in range(2):
        weights, means, biases = enumeration.unflatten_like(start, expected)
        on_data, fantasy = sigmoid(case @ weights + biases), hidden @ weights.T + means
        chains, probabilities = (
            [fantasy, sigmoid(fantasy @ weights + biases)],
            compute_factorial_probabilities(on_data)[0],
        )
        gradient = compute_statistics([case, on_data]) - compute_statistics(chains, probabilities)
        velocity = 0.5 * velocity + 0.2 * (gradient - 0.1 * flatten_arrays([weights, np.zeros(5)]))
        expected = expected + velocity
    x = np.tile(case, (40_000, 1))
    layer = train_gaussian_rbm(x, 2, epochs=2, batch_size=len(x), **settings)
    actual = flatten_arrays([layer.weights, layer.means, layer.hidden_biases])
    np.testing.assert_allclose(actual, expected, atol=0.01)


def test_a_trained_layers_bits_reconstruct_its_inputs(backend):
    x = 2 * make_two_patterns(100, width=12, noise=0)[0] - 1
    x += np.random.default_rng(0).normal(0, 0.2, x.shape)
    layer = train_gaussian_rbm(x, 6, epochs=30, batch_size=25, rate=0.02, backend=backend)
    assert np.mean((layer.decode(layer.encode(x, backend=backend)) - x) ** 2) < 0.1 * x.var()


def test_samples_follow_the_mixture():
    rbm, hidden = enumeration.make_random_model((4, 3), sd=0.6), enumerate_states(3)
    centres = hidden @ rbm.weights[0].T + rbm.biases[0]
    odds = np.exp(hidden @ rbm.biases[1] + (centres**2).sum(axis=1) / 2)
    x, bits = GaussianRBM(rbm.weights[0], *rbm.biases).sample(20_000, 30)
    np.testing.assert_allclose(enumeration.compute_frequencies(bits), odds / odds.sum(), atol=0.012)
    noise = x - centres[enumeration.encode_states(bits)]
    np.testing.assert_allclose(noise.T @ noise / len(x), np.eye(4), atol=0.04)


def test_it_is_saved_whole(tmp_path):
    layer = train_gaussian_rbm(np.eye(3), 2, epochs=1, backend="numpy")
    layer.save(tmp_path / "layer")
    loaded = GaussianRBM.load(tmp_path / "layer")
    assert np.array_equal(
        flatten_arrays(vars(loaded).values()), flatten_arrays(vars(layer).values())
    )


def test_raw_pixels_are_refused():
    with pytest.raises(ValueError, match="must be standardised"):
        train_gaussian_rbm(255 * np.eye(3), 2)


def test_leading_components_hold_the_weights_and_lose_nothing_that_lies_in_them(backend):
    random = np.random.default_rng(0)
    plane = np.linalg.qr(random.normal(size=(12, 2)))[0].T
    clouds = random.integers(2, size=400)
    x = np.outer(6 * clouds - 3, plane[0]) + np.outer(random.normal(size=400), plane[1])
    settings = {"hidden": 6, "epochs": 20, "batch_size": 10, "rate": 0.01, "backend": backend}
    whole, reduced = (dbmlib.train_gaussian_rbm(x, components=n, **settings) for n in (None, 2))
    np.testing.assert_allclose(plane.T @ plane @ reduced.weights, reduced.weights, atol=1e-4)
    missed = [np.mean((x - one.decode(one.encode(x, backend))) ** 2) for one in (whole, reduced)]
    assert missed[1] < 1.1 * missed[0] < x.var() / 4


def test_a_run_in_components_resumes_to_the_same_bits(tmp_path):
    run = partial(resumable.gaussian, components=3)
    with resumable.record_steps(stop_in=5), pytest.raises(KeyboardInterrupt):
        run(checkpoint=tmp_path / "run")
    with pytest.raises(ValueError, match="components was 3 and is now 2"):
        run(checkpoint=tmp_path / "run", components=2)
    assert run(checkpoint=tmp_path / "run").tobytes() == run().tobytes()
