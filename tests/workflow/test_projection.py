"""A Gaussian layer on principal components, and the shifted copies that it hands on."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dbmlib
from dbmlib.datasets import Split
from dbmlib.workflow.experiments.linear_probe import assign_folds, fit_linear_probe
from dbmlib.workflow.notebook.prepared import Prepared
from dbmlib.workflow.notebook.projection import fit_projection

RANDOM = np.random.default_rng(0)
SDS = np.array([16.0, 4.0, 1.0])
BASIS = np.linalg.qr(RANDOM.normal(size=(12, 3)))[0]
X, *COPIES = (3 + RANDOM.normal(size=(3, 2000, 3)) * SDS @ BASIS.T).astype(np.float32)
Y = (X @ BASIS[:, 1] > np.median(X @ BASIS[:, 1])).astype(np.int64)
GROUPS = 10 * Y + RANDOM.integers(3, size=len(Y))


@pytest.fixture(scope="module")
def real():
    splits = (Split(X[rows], Y[rows], groups=GROUPS[rows]) for rows in np.s_[:1500, 1500:, :300])
    return Prepared("own", *splits, ("a", "b"), (3, 4), "", (), train_on_validation=True)


@pytest.fixture(scope="module")
def bits(real):
    projection, versions = fit_projection(X, COPIES, 3, noise=1.0, noise_exponent=0.25)
    random = np.random.default_rng(1)
    layer = dbmlib.GaussianRBM(*(random.normal(size=n).astype("f") for n in ((3, 40), 3, 40)))
    return real.encode_projected(layer, projection, versions)


@pytest.mark.parametrize("exponent", [0, 0.25, 1])
def test_noise_follows_the_exponent_and_keeps_the_total_signal(exponent):
    projection, versions = fit_projection(X, COPIES, 3, noise=2.0, noise_exponent=exponent)
    assert_allclose(projection.noise_sds / projection.noise_sds[-1], SDS**exponent, rtol=0.05)
    assert versions.var(axis=(0, 1)).sum() == pytest.approx(12 / 2.0**2, rel=0.05)
    assert_allclose(projection.reconstruct(versions), [X, *COPIES], atol=1e-3)


def test_components_without_variance_stay_finite():
    _, versions = fit_projection(X, [], 12, noise=1.0, noise_exponent=1.0)
    assert abs(versions[..., 3:]).max() < 0.1


def test_encoder_decoder_and_versions_agree(real, bits):
    assert_allclose(bits.build_encoder(real, 1.0).encode(X), bits.fitting.x, atol=1e-4)
    assert_allclose(bits.layer.encode(bits.augmentation.versions[0]), bits.fitting.x, atol=1e-4)
    decoded = bits.projection.project(bits.decoder.decode(bits.test.bits))
    assert_allclose(decoded, bits.layer.decode(bits.test.bits), atol=1e-3)
    assert_array_equal(bits.fitting.groups, GROUPS)


def test_generative_cases_mix_the_versions(bits):
    encoded = np.stack([bits.layer.encode(version) for version in bits.versions])
    matches = abs(encoded - bits.generative_cases).max(axis=2) < 1e-5
    assert matches.any(axis=0).all()
    assert_allclose(matches.mean(axis=1), 1 / 3, atol=0.04)


def test_nearest_case_can_be_a_shifted_copy(bits):
    indices, pictures = bits.find_nearest(bits.layer.encode(bits.versions[[2, 0], [7, 1900]]))
    assert indices.tolist() == [7, 1900]
    assert_allclose(pictures.reshape(2, 12), [COPIES[1][7], X[1900]], atol=1e-3)


def test_projected_data_set_round_trips_through_its_file(bits, tmp_path):
    bits.save(tmp_path / "bits")
    loaded = Prepared.load(tmp_path / "bits")
    assert_array_equal(loaded.generative_cases, bits.generative_cases)
    assert_array_equal(loaded.projection.project(X), bits.projection.project(X))
    assert_array_equal(loaded.test.groups, GROUPS[:300])


def test_values_are_averaged_by_toy(bits):
    summary = bits.average_by_toy(GROUPS[:300] == 11)
    assert summary["names"] == [f"{name} {n}" for name in ("animal", "human") for n in range(3)]
    assert summary["means"] == [0, 0, 0, 0, 1, 0]
    assert summary["counts"] == np.unique(GROUPS[:300], return_counts=True)[1].tolist()


def test_no_toy_is_split_between_folds_and_each_fold_has_each_class():
    folds = assign_folds(Split(X, Y, groups=GROUPS))
    assert len(set(zip(GROUPS, folds, strict=True))) == len(set(GROUPS))
    assert set(zip(Y, folds, strict=True)) == {(y, fold) for y in range(2) for fold in range(3)}


def test_linear_probe_is_ridge_regression():
    from sklearn.linear_model import Ridge

    probe = fit_linear_probe(Split(X, Y))
    ridge = Ridge(probe.penalty * len(X) * X.var(axis=0).mean()).fit(X.astype(float), np.eye(2)[Y])
    assert_allclose(X @ probe.weights + probe.intercepts, ridge.predict(X), atol=2e-3)
    assert np.mean(probe.predict(X) == Y) > 0.97
