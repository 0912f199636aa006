"""The kernels against the NumPy reference: on a GPU if there is one, or else built for the host."""

import numpy as np
import pytest

from dbmlib.backend import Backend, Stream
from dbmlib.backend.stream import generate_uniforms
from dbmlib.cli.doctor import evaluate_primitives, find_mismatched_primitives

# One entry, odd widths, and sizes on either side of a block's 256 threads.
SHAPES = [(1, 1), (1, 7), (5, 1), (3, 2), (2, 255), (2, 256), (3, 257), (400, 3), (33, 501)]


@pytest.mark.parametrize("spread", [1.0, 200.0], ids=["moderate", "saturated"])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_every_primitive_matches_the_reference(gpu, shape, spread):
    assert find_mismatched_primitives(gpu, *shape, spread) == []


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_random_numbers_are_the_streams_bit_for_bit(gpu, shape):
    def stream():
        near_overflow = Stream(0, "test")
        near_overflow.state = 2**64 - 3
        return near_overflow

    numbers = generate_uniforms(stream().take(shape), shape)
    just_above = np.nextafter(numbers, np.float32(1))
    assert not gpu.to_host(gpu.draw(gpu.asarray(numbers), stream())).any()
    assert gpu.to_host(gpu.draw(gpu.asarray(just_above), stream())).all()


def test_saturated_units_are_certain(gpu):
    total = gpu.asarray(np.tile([-1e30, -200, 200, 1e30], (500, 1)))
    assert (gpu.to_host(gpu.sigmoid(total, gpu.zeros(4))) == [0, 0, 1, 1]).all()
    assert (
        gpu.to_host(gpu.sample_from_logits(total, gpu.zeros(4), Stream(0, "test"))) == [0, 0, 1, 1]
    ).all()


def test_log_weights_keep_gains_that_float32_would_lose(gpu):
    log_weights, ones = gpu.zeros(1, np.float64) + 1000, gpu.zeros((1, 1)) + 1
    zero, stream = gpu.zeros(1), Stream(0, "test")
    gpu.anneal_summed_out(ones, zero, zero, (0.0, 2e-5), log_weights, stream)
    assert gpu.to_host(log_weights)[0] - 1000 == pytest.approx(1e-5, rel=0.02)
    before = gpu.to_host(log_weights)[0]
    gpu.anneal_resampled(ones, ones, ones[0], zero, (0.0, 1e-9), log_weights, stream)
    assert gpu.to_host(log_weights)[0] - before == pytest.approx(1e-9, rel=1e-3)


@pytest.mark.parametrize("column", [0, 5, 199])
def test_largest_change_keeps_a_nan(gpu, column):
    after = np.ones((2, 200))
    after[1, column] = np.nan
    found = gpu.compute_max_change(gpu.zeros(after.shape), gpu.asarray(after))
    np.testing.assert_array_equal(gpu.to_host(found), [1, np.nan])


@pytest.mark.parametrize("count", [0, 1, 2, 4, 5])
def test_updates_take_any_number_of_terms(gpu, count):
    def updated(backend):
        rng = np.random.default_rng(0)
        matrix, sums = backend.weights(rng.random((4, 3))), backend.copy_to_device(rng.random(3))
        terms = [
            (*(backend.asarray(rng.random((rows, units))) for units in (4, 3)), rows - 2.5)
            for rows in range(1, count + 1)
        ]
        for _ in range(2):
            matrix.ascend(terms, momentum=0.5, shrink=0.1)
            backend.add_column_sums(sums, 0.5, [term[1:] for term in terms])
        return np.vstack([matrix.to_host(), backend.to_host(sums)])

    np.testing.assert_allclose(updated(gpu), updated(Backend()), atol=1e-5)


def test_strided_input_is_accepted_and_other_layouts_are_refused(gpu):
    host = np.arange(6.0).reshape(2, 3)
    sums = gpu.zeros(2)
    gpu.add_column_sums(sums, 1.0, [(gpu.asarray(host).T, 1.0)])
    assert gpu.to_host(sums).tolist() == [3, 12]
    with pytest.raises(TypeError, match="C-contiguous float32"):
        gpu.add_column_sums(gpu.zeros(6)[::2], 1.0, [(gpu.asarray(host), 1.0)])
    with pytest.raises(TypeError, match="not this float64"):
        gpu.sigmoid(gpu.asarray(host, np.float64), gpu.zeros(3))


def test_no_kernel_writes_past_its_array(gpu, monkeypatch):
    margins = []

    def with_margin(array):
        padded = gpu.xp.zeros(array.size + 200, array.dtype) - 7
        margins.append(padded[array.size :])
        view = padded[: array.size].reshape(array.shape)
        view[...] = array
        return view

    for maker in ("empty", "copy_to_device"):
        make = getattr(gpu, maker)
        monkeypatch.setattr(gpu, maker, lambda *given, make=make: with_margin(make(*given)))
    list(evaluate_primitives(gpu, 3, 131, 1.0))
    assert len(margins) >= len(gpu.kernels)
    assert all((gpu.to_host(margin) == -7).all() for margin in margins)
