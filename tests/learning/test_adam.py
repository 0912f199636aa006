import numpy as np
import pytest
from enumeration import make_random_model, make_two_patterns

import dbmlib
from dbmlib.backend import reference
from dbmlib.learning import adam


def test_the_steps_are_those_of_kingma_and_bas_algorithm(backend, monkeypatch):
    monkeypatch.setattr(reference, "ADAM_CHUNK_SIZE", 3)
    gradients = np.random.default_rng(0).normal(size=(6, 4)) * [1, 10, 1e-3, 0]
    ours, moments = backend.zeros(4), [backend.zeros(4) + 7, backend.zeros(4) + 7]
    theirs = mean = square = np.zeros(4)
    for step, gradient in enumerate(gradients, 1):
        backend.adam(
            ours, backend.asarray(gradient), moments, adam.compute_moment_weights(step), 0.1
        )
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        spread = np.sqrt(square / (1 - 0.999**step))
        theirs = theirs - 0.1 * mean / (1 - 0.9**step) / (spread + 1e-8)
    np.testing.assert_allclose(backend.to_host(ours), theirs, atol=1e-5)


def test_each_phase_starts_afresh_at_the_falling_rate(backend):
    """A first step moves each free parameter by the rate, whatever its gradient."""
    model, (x, y) = make_random_model((6, 4, 3)), make_two_patterns(20)
    start, one, two = (
        dbmlib.fine_tune(model, x, y, "MF-1", n, softmax_epochs=1, adam_rate=0.1, backend=backend)
        for n in range(3)
    )
    first, second = abs(np.diff([tuned.parameters for tuned in (start, one, two)], axis=0))
    assert first[-8:] == pytest.approx(0.1, abs=1e-3) and not first[:-8].any()
    assert second == pytest.approx(0.05, abs=1e-3)


def test_adam_with_dropout_learns_the_labels(backend):
    model, (x, y) = make_random_model((6, 8, 8), sd=0.3), make_two_patterns(100, noise=0.05)
    settings = {"adam_rate": 0.05, "batch_size": 25, "dropout": 0.2, "backend": backend}
    assert (dbmlib.fine_tune(model, x, y, "MF-1", 30, **settings).predict(x) == y).mean() > 0.95


def test_a_rate_must_be_positive():
    with pytest.raises(ValueError, match="adam_rate"):
        dbmlib.fine_tune(make_random_model((6, 4, 3)), *make_two_patterns(4), adam_rate=0)
