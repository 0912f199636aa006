"""Every primitive of the Numba back end computes what the reference does in float64."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from dbmlib.backend import Backend, Stream
from dbmlib.backend.cpu import NumbaBackend
from dbmlib.backend.stream import generate_uniforms

EXACT = Backend(np.float64)
TUNED = NumbaBackend(threads=2)

# (cases, below, above): around the edges of registers, panels, bands of rows and blocks of units
SHAPES = [
    (1, 1, 1),
    (2, 3, 5),
    (1, 700, 130),
    (7, 15, 17),
    (16, 64, 64),
    (33, 65, 63),
    (100, 784, 500),
    (129, 31, 200),
    (5, 2100, 70),
    (601, 40, 1030),
]
LAYERS = [(cases, units) for cases, units, _ in SHAPES]
KINDS = ["zeros", "rare", "states", "half", "ones", "grey", "marginals", "deltas"]


def make_layer(rng, kind, *shape):
    uniform = rng.random(shape, np.float32)
    share_on = {"zeros": 0, "rare": 0.01, "states": 0.15, "half": 0.5, "ones": 1}
    if kind in share_on:
        return (uniform < share_on[kind]).astype(np.float32)
    if kind == "grey":
        return uniform * (rng.random(shape) < 0.2)
    return uniform**8 if kind == "marginals" else sample_normal(rng, *shape)


def sample_normal(rng, *shape):
    return rng.standard_normal(shape, np.float32)


def to_float64(*arrays):
    return [array.astype(np.float64) for array in arrays]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_products(rng, shape, kind):
    cases, below, above = shape
    values = sample_normal(rng, below, above)
    tuned, exact = TUNED.weights(values), EXACT.weights(values)
    for way, units, width in [("up", below, above), ("down", above, below)]:
        operand = make_layer(rng, kind, cases, units)
        for add in [None, sample_normal(rng, width), sample_normal(rng, cases, width)]:
            found, expected = (getattr(each, way)(operand, add) for each in (tuned, exact))
            assert found.dtype == np.float32
            assert_allclose(found, expected, rtol=0, atol=1e-6 * (units + 1))


@pytest.mark.parametrize("kind", ["grey", "deltas"])
@pytest.mark.parametrize("shape", [*SHAPES, (3, 0, 4), (0, 3, 4)], ids=str)
def test_products_of_plain_matrices_and_their_transposes(rng, shape, kind):
    cases, below, above = shape
    left, right = make_layer(rng, kind, cases, below), sample_normal(rng, below, above)
    add = sample_normal(rng, above)
    found = TUNED.matmul(left, right, add)
    assert_allclose(
        found, EXACT.matmul(*to_float64(left, right, add)), rtol=0, atol=1e-6 * (below + 1)
    )
    assert_array_equal(TUNED.matmul(left.T.copy().T, right.T.copy().T, add), found)


@pytest.mark.parametrize(
    "kinds",
    [
        [],
        [("states", "marginals")],
        [("marginals", "states")],
        [("marginals", "marginals"), ("marginals", "states")],
        [("grey", "deltas"), ("deltas", "grey"), ("zeros", "ones")],
        [("half", "rare"), ("rare", "half"), ("ones", "ones"), ("deltas", "rare")] * 2,
    ],
    ids=lambda kinds: "+".join(map("*".join, kinds[:3])) or "none",
)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_updates_move_weights_velocity_and_transpose(rng, shape, kinds):
    cases, below, above = shape
    values = sample_normal(rng, below, above)
    tuned, exact = TUNED.weights(values), EXACT.weights(values)
    probe = make_layer(rng, "states", 3, above)
    for _ in range(2):
        terms = [
            (
                make_layer(rng, lower, cases, below),
                make_layer(rng, upper, cases, above),
                rng.normal() / cases,
            )
            for lower, upper in kinds
        ]
        tuned.ascend(terms, 0.9, 0.01)
        exact.ascend(
            [(*to_float64(lower, upper), factor) for lower, upper, factor in terms], 0.9, 0.01
        )
        assert_allclose(tuned.velocity_to_host(), exact.velocity_to_host(), rtol=0, atol=2e-5)
        assert_allclose(tuned.to_host(), exact.to_host(), rtol=0, atol=4e-5)
        assert_array_equal(tuned.down(probe), TUNED.weights(tuned.to_host().T).up(probe))
        assert tuned.get_max_abs_parameter() == abs(tuned.to_host()).max()


def test_a_case_gets_the_same_bits_in_any_batch(rng):
    weights = TUNED.weights(sample_normal(rng, 300, 70))
    states, company = make_layer(rng, "states", 3, 300), make_layer(rng, "marginals", 50, 300)
    assert_array_equal(weights.up(np.vstack([states, company]))[:3], weights.up(states))


@pytest.mark.parametrize("stray", [0.5, -1.0, 1e-30, np.inf])
def test_one_entry_that_is_not_a_bit_keeps_its_value(rng, stray):
    values, states = sample_normal(rng, 300, 70), make_layer(rng, "states", 50, 300)
    states[37] = 0
    states[37, 211] = stray
    assert_array_equal(TUNED.weights(values).up(states)[37], np.float32(stray) * values[211])


@pytest.mark.parametrize("flipping", [0.0, 0.02, 0.5])
@pytest.mark.parametrize("shape", SHAPES[:8], ids=str)
def test_products_along_a_chain_do_not_drift(rng, shape, flipping):
    cases, below, above = shape
    values = sample_normal(rng, below, above)
    chain, exact = TUNED.weights(values).get_sampling_view(), EXACT.weights(values)
    for way, units, width in [("up", below, above), ("down", above, below)]:
        states = make_layer(rng, "half", cases, units)
        for sweep in range(20):
            states = abs(states - (rng.random(states.shape) < flipping))
            add = sample_normal(rng, cases, width) if sweep == 5 else None
            found, expected = (getattr(each, way)(states, add) for each in (chain, exact))
            assert_allclose(found, expected, rtol=0, atol=1e-6 * (units + 1))


def test_a_nan_reaches_the_product_and_the_largest_weight(rng):
    weights, states = TUNED.weights(sample_normal(rng, 40, 9)), make_layer(rng, "states", 6, 40)
    states[2, 7] = np.nan
    assert_array_equal(np.isnan(weights.up(states)).all(axis=1), np.arange(6) == 2)
    weights.ascend([(states, sample_normal(rng, 6, 9), 0.1)], 0.5, 0.0)
    assert np.isnan(weights.get_max_abs_parameter())


def test_sigmoid_is_good_to_float32_rounding():
    x = np.linspace(-87, 87, 400_001, dtype=np.float32)[None]
    assert_allclose(TUNED.sigmoid(x, np.zeros(x.size)), EXACT.sigmoid(*to_float64(x), 0), rtol=3e-7)


def test_sigmoid_saturates_and_keeps_nan():
    x = np.float32([[-np.inf, -3e38, -1e4, -104, 0, 104, 1e4, 3e38, np.inf, np.nan]])
    assert_array_equal(TUNED.sigmoid(x, np.zeros(10)), [[0, 0, 0, 0, 0.5, 1, 1, 1, 1, np.nan]])


@pytest.mark.parametrize("shape", LAYERS, ids=str)
def test_sigmoid_and_its_gradient(rng, shape):
    total, bias, gradient = (
        3 * sample_normal(rng, *shape),
        sample_normal(rng, shape[1]),
        sample_normal(rng, *shape),
    )
    activity = TUNED.sigmoid(total, bias, 2.0)
    assert_allclose(activity, EXACT.sigmoid(*to_float64(total, bias), 2.0), rtol=4e-6)
    expected = EXACT.backpropagate_sigmoid(*to_float64(gradient, activity))
    assert_allclose(TUNED.backpropagate_sigmoid(gradient, activity), expected, rtol=1e-6)


@pytest.mark.parametrize("shape", LAYERS, ids=str)
def test_draws_use_the_stream_bit_for_bit(shape):
    numbers = generate_uniforms(Stream(1, "test").take(shape), shape)
    assert not TUNED.draw(numbers, Stream(1, "test")).any()
    assert TUNED.draw(np.nextafter(numbers, np.float32(1)), Stream(1, "test")).all()


@pytest.mark.parametrize("shape", LAYERS, ids=str)
def test_firing_draws_from_the_sigmoid(rng, shape):
    total, bias = sample_normal(rng, *shape), sample_normal(rng, shape[1])
    ours, reference_values = Stream(2, "test"), Stream(2, "test")
    expected = EXACT.draw(TUNED.sigmoid(total, bias, 0.7), reference_values)
    assert_array_equal(TUNED.sample_from_logits(total, bias, ours, 0.7), expected)
    assert ours.state == reference_values.state


@pytest.mark.parametrize("shape", LAYERS, ids=str)
@pytest.mark.parametrize("count", [0, 1, 3])
def test_column_sums(rng, shape, count):
    found = sample_normal(rng, shape[1])
    (expected,) = to_float64(found)
    terms = [(sample_normal(rng, *shape), rng.normal() / shape[0]) for _ in range(count)]
    TUNED.add_column_sums(found, 0.9, terms)
    EXACT.add_column_sums(expected, 0.9, terms)
    assert_allclose(found, expected, rtol=0, atol=2e-6)


@pytest.mark.parametrize("shape", LAYERS, ids=str)
def test_largest_change(rng, shape):
    before, after = sample_normal(rng, *shape), sample_normal(rng, *shape)
    after[1:2, 0] = np.nan
    assert_array_equal(
        TUNED.compute_max_change(before, after), EXACT.compute_max_change(before, after)
    )


@pytest.mark.parametrize("betas", [(0.0, 1.0), (0.5, 0.501), (1 - 1e-6, 1.0), (0.0, 1e-6)], ids=str)
@pytest.mark.parametrize("size", [0.01, 3.0, 1e4])
@pytest.mark.parametrize("shape", [(1, 1), (7, 15), (33, 784), (5, 4001)], ids=str)
def test_annealing_a_summed_out_layer(rng, shape, size, betas):
    inputs = (
        size * sample_normal(rng, *shape),
        sample_normal(rng, shape[1]),
        sample_normal(rng, shape[1]),
    )
    found, expected = np.full((2, shape[0]), 1e6)  # float32 would lose a small gain beside this
    states = TUNED.anneal_summed_out(*inputs, betas, found, Stream(3, "test"))
    rounded = tuple(float(np.float32(beta)) for beta in betas)
    exact_states = EXACT.anneal_summed_out(
        *to_float64(*inputs), rounded, expected, Stream(3, "test")
    )
    rounding = 4e-7 * np.sqrt(shape[1]) * (1 + size * betas[1])
    assert_allclose(found - 1e6, expected - 1e6, rtol=1e-7, atol=rounding)
    assert np.count_nonzero(states != exact_states) <= states.size // 20_000


@pytest.mark.parametrize("shape", LAYERS, ids=str)
def test_annealing_a_sampled_layer(rng, shape):
    states, slope = make_layer(rng, "half", *shape), sample_normal(rng, shape[1])
    found, expected = np.ones((2, shape[0]))
    TUNED.anneal_sampled(states, slope, 1e-3, found)
    EXACT.anneal_sampled(states, slope, 1e-3, expected)
    assert_allclose(found, expected, rtol=1e-12)


def test_any_layout_is_accepted_and_left_untouched(rng):
    values, states = sample_normal(rng, 20, 30), make_layer(rng, "states", 9, 20)
    expected = TUNED.weights(values).up(states)
    frozen = np.frombuffer(states.tobytes(), np.float32).reshape(states.shape)
    weights = TUNED.weights(np.asfortranarray(values, np.float64))
    for same in [frozen, np.asfortranarray(states), states.astype(bool)]:
        assert_array_equal(weights.up(same), expected)
    assert weights.up(states[:0]).shape == (0, 30)


def test_a_wrong_shape_is_refused_before_a_kernel_reads_past_it(rng):
    weights, narrow = TUNED.weights(sample_normal(rng, 20, 30)), sample_normal(rng, 4, 19)
    for call in [
        lambda: weights.up(narrow),
        lambda: weights.down(narrow),
        lambda: weights.up(sample_normal(rng, 4, 20), narrow),
        lambda: weights.ascend(
            [(sample_normal(rng, 4, 20), sample_normal(rng, 3, 30), 1.0)], 0.9, 0.0
        ),
        lambda: TUNED.sigmoid(narrow, sample_normal(rng, 18)),
        lambda: TUNED.add_column_sums(sample_normal(rng, 18), 1.0, [(narrow, 1.0)]),
        lambda: TUNED.anneal_sampled(narrow, sample_normal(rng, 19), 0.1, np.zeros(3)),
    ]:
        with pytest.raises(ValueError, match="shape"):
            call()
