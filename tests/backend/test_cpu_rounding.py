"""With 16-bit products, the Numba back end computes with the rounded weights and never wraps."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from test_cpu_kernels import KINDS, SHAPES, make_layer, sample_normal

import dbmlib
from dbmlib.backend.cpu import NumbaBackend

FLOAT32 = NumbaBackend(threads=2)
INT16 = FLOAT32.with_16_bit_products()

pytestmark = pytest.mark.skipif(INT16 is FLOAT32, reason="16-bit products need AVX2")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def round_weights(values):
    scale = 2.0 ** np.floor(np.log2(1023 / abs(values).max()))
    return np.round(values.astype(np.float64) * scale) / scale


def get_products(weights):
    """Return the matrices that ``up`` and ``down`` multiply by, both as (below, above)."""
    below, above = weights.shape
    return weights.up(np.eye(below)), weights.down(np.eye(above)).T


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_products_use_the_rounded_weights(rng, shape, kind):
    cases, below, above = shape
    values = sample_normal(rng, below, above)
    weights, rounded = INT16.weights(values), round_weights(values)
    for multiply, matrix in [(weights.up, rounded), (weights.down, rounded.T)]:
        layer, add = make_layer(rng, kind, cases, len(matrix)), sample_normal(rng, matrix.shape[1])
        if np.isin(layer, (0, 1)).all():
            assert_array_equal(multiply(layer), layer @ matrix)
        # Each input moves by at most half a step, and the errors add up like a random walk.
        step = abs(layer).max(axis=1, keepdims=True) / 8192
        tolerance = 2 * step * np.linalg.norm(matrix, axis=0) + 1e-4
        assert (abs(multiply(layer, add) - (layer @ matrix + add)) <= tolerance).all()


@pytest.mark.parametrize("value", [1.0, 0.3, -1e6, 1e-20])
@pytest.mark.parametrize("weight", [1023 / 128, -1023 / 1024])
def test_the_largest_sums_do_not_wrap(weight, value):
    weights = INT16.weights(np.full((5000, 70), weight))
    assert_allclose(weights.up(np.full((5, 5000), value)), 5000 * weight * value, rtol=1e-5)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_non_finite_input_reaches_only_its_own_case(rng, value):
    layer = rng.random((6, 300))
    layer[2, 280] = value
    is_finite = np.isfinite(INT16.weights(sample_normal(rng, 300, 70)).up(layer))
    assert_array_equal(is_finite, np.broadcast_to(np.arange(6)[:, None] != 2, (6, 70)))


@pytest.mark.parametrize("outlier", [8.0, -1e5, np.nan])
def test_a_weight_out_of_range_falls_back_to_float32(rng, outlier):
    values, layer = sample_normal(rng, 130, 70), make_layer(rng, "marginals", 9, 70)
    values[129, 69] = outlier
    assert_array_equal(INT16.weights(values).down(layer), FLOAT32.weights(values).down(layer))


def test_the_copies_follow_the_weights_out_of_range_and_back(rng):
    weights = INT16.weights(0.01 * sample_normal(rng, 130, 70))
    get_products(weights)
    for shrink in [0.0, -9.0, -9.0, -9.0, 0.0, 0.99, 0.0, 0.9]:
        term = make_layer(rng, "states", 20, 130), make_layer(rng, "deltas", 20, 70), 1e-3
        weights.ascend([term], 0.0, shrink)
        values = weights.to_host()
        expected = round_weights(values) if abs(values).max() < 7.99 else values
        for matrix in get_products(weights):
            assert_array_equal(matrix, expected)


def test_updates_smaller_than_the_rounding_step_accumulate():
    weights, ones = INT16.weights(np.ones((3, 2))), np.ones((1, 3))
    for _ in range(100):
        weights.up(ones)
        weights.ascend([(ones, ones[:, :2], 1e-4)], 0.0, 0.0)
    assert_allclose(weights.to_host(), 1.01, rtol=1e-5)


def test_learning_reaches_the_same_likelihood():
    x = dbmlib.load_dataset("mnist_sample").train.x[:1000] > 0.5
    models = [
        dbmlib.train_rbm(x, 12, "PCD", epochs=60, backend=FLOAT32, product_bits=bits)
        for bits in (16, 32)
    ]
    rounded, exact = (dbmlib.lower_bound(m, x, dbmlib.exact_log_z(m)).mean() for m in models)
    assert [model.settings["product_bits"] for model in models] == [16, 32]
    assert rounded != exact and rounded == pytest.approx(exact, rel=0.02)


def test_a_checkpoint_resumes_in_its_own_arithmetic(rng, tmp_path):
    x, path = rng.random((200, 70)) < 0.3, tmp_path / "run.checkpoint"
    start = dbmlib.pretrain(x, (20, 10), epochs=1)
    settings = {"epochs": 3, "temperatures": 1, "backend": FLOAT32}

    def interrupt(epoch, model):
        if epoch == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        dbmlib.train(start, x, checkpoint=path, monitor=interrupt, product_bits=16, **settings)
    with pytest.raises(ValueError, match="product_bits was 16 and is now 32"):
        dbmlib.train(start, x, checkpoint=path, product_bits=32, **settings)
    resumed = dbmlib.train(start, x, checkpoint=path, **settings).model
    expected = dbmlib.train(start, x, product_bits=16, **settings).model
    assert_array_equal(resumed.weights[1], expected.weights[1])


def test_a_back_end_without_16_bit_products_records_32():
    model = dbmlib.train_rbm([[0, 1]], 1, epochs=1, backend="numpy", product_bits=16)
    assert model.settings["product_bits"] == 32
    with pytest.raises(ValueError, match="product_bits must be 16 or 32; got 8"):
        dbmlib.train_rbm([[0, 1]], 1, product_bits=8)
