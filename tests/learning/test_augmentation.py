"""Learning from several versions of each case."""

from functools import partial

import numpy as np
import plain_learners
import pytest
import resumable
from enumeration import flatten_parameters
from resumable import X

import dbmlib
from dbmlib.backend import get_backend
from dbmlib.learning.ascent import Batches

RANDOM = np.random.default_rng(0)
FEATURES = RANDOM.normal(size=(3, len(X), 2)).astype(np.float32)
ENCODER = dbmlib.GaussianRBM(RANDOM.normal(size=(2, 6)), np.zeros(2), RANDOM.normal(size=6))
VERSIONS = np.stack([ENCODER.encode(version, "numpy") for version in FEATURES])
RUNS = [resumable.pretrain, resumable.train, resumable.gaussian]


def test_each_epoch_has_each_case_once_in_a_uniformly_random_version():
    batches = Batches(get_backend("numpy"), 1000, 1000, 0, "test", version_count=4)
    epochs = [np.divmod(batches.get_rows(epoch), 1000) for epoch in range(2)]
    for versions, cases in epochs:
        assert sorted(cases) == list(range(1000))
        np.testing.assert_allclose(np.bincount(versions) / 1000, 0.25, atol=0.05)
    first, second = (versions[np.argsort(cases)] for versions, cases in epochs)
    assert np.mean(first == second) == pytest.approx(0.25, abs=0.05)


@pytest.mark.parametrize("run", RUNS)
def test_copies_of_x_change_nothing(run):
    np.testing.assert_array_equal(run(augmentation=[X, X]), run())


def test_model_learns_the_mean_of_the_versions(backend):
    x = np.zeros((400, 3))
    versions = np.stack([x, x + np.array([1, 0, 0]), x + np.array([1, 1, 0]), x])
    settings = {"batch_size": 20, "rate": 0.02, "centered": False, "backend": backend}
    model = plain_learners.pretrain(x, [2], 20, augmentation=versions, **settings)
    samples = dbmlib.sample(model, 2000, 20, backend="numpy")[0]
    np.testing.assert_allclose(samples.mean(axis=0), [0.5, 0.25, 0], atol=0.07)


def test_encoding_on_demand_equals_encoding_beforehand(backend):
    def train(augmentation):
        settings = {"batch_size": 1, "rate": 0.05, "augmentation": augmentation, "backend": backend}
        model = plain_learners.pretrain(X, (4, 3), 1, **settings)
        return flatten_parameters(
            plain_learners.train(model, X, epochs=1, temperatures=1, **settings).model
        )

    np.testing.assert_allclose(train((FEATURES, ENCODER)), train(VERSIONS), atol=1e-4)
    assert np.abs(train(VERSIONS) - train(None)).max() > 0.01


@pytest.mark.parametrize("run", RUNS)
def test_augmented_run_resumes_only_with_the_same_versions(tmp_path, run):
    run = partial(run, augmentation=VERSIONS)
    with resumable.record_steps(stop_in=5), pytest.raises(KeyboardInterrupt):
        run(checkpoint=tmp_path / "run")
    with pytest.raises(ValueError, match="augmentation was"):
        run(checkpoint=tmp_path / "run", augmentation=VERSIONS[::-1])
    assert run(checkpoint=tmp_path / "run").tobytes() == run().tobytes()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"augmentation": X}, "augmentation must be 3-dimensional"),
        ({"augmentation": VERSIONS[:, :4]}, r"must have shape \(versions, 10, inputs\)"),
        ({"augmentation": VERSIONS[..., :4]}, "augmentation has the wrong width"),
        ({"augmentation": VERSIONS + 1}, r"augmentation must lie in \[0, 1\]"),
        ({"augmentation": (VERSIONS, ENCODER)}, "encoder must map 6 inputs to x's 6 bits"),
        ({"augmentation": VERSIONS, "known": np.arange(60).reshape(10, 6) > 0}, "missing values"),
    ],
)
@pytest.mark.parametrize("run", RUNS[:2])
def test_invalid_augmentation_is_refused(run, settings, message):
    with pytest.raises(ValueError, match=message):
        run(**settings)
