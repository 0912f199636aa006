import numpy as np
import pytest

from dbmlib.backend import Stream
from dbmlib.backend.stream import generate_uniforms


def draw(stream, shape):
    return generate_uniforms(stream.take(shape), shape)


def test_the_numbers_are_the_halves_of_splitmix64s_words():
    first_words_from_zero = [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F]
    halves = [half for word in first_words_from_zero for half in (word % 2**32, word >> 32)]
    assert generate_uniforms(np.uint64(0), (1, 6))[0].tolist() == [
        ((h >> 9) + 0.5) / 2**23 for h in halves
    ]


@pytest.mark.parametrize("columns", [1, 4, 7])
def test_rows_are_the_same_whether_taken_together_or_apart(columns):
    stream = Stream(3, "test")
    apart = np.vstack([draw(stream, (rows, columns)) for rows in (2, 1, 4)])
    assert np.array_equal(apart, draw(Stream(3, "test"), (7, columns)))


def test_the_numbers_are_uniform_and_never_0_or_1():
    numbers = draw(Stream(0, "test"), (1000, 201))
    assert 0 < numbers.min() < numbers.max() < 1
    fractions = np.histogram(numbers, 20, (0, 1))[0] / numbers.size
    np.testing.assert_allclose(fractions, 1 / 20, atol=0.002)


def test_columns_draws_seeds_and_purposes_are_uncorrelated():
    stream = Stream(0, "test")
    streams = [stream, stream, Stream(1, "test"), Stream(0, "other"), Stream(2**70, "test")]
    columns = np.hstack([draw(one, (20_000, 3)) for one in streams])
    np.testing.assert_allclose(np.corrcoef(columns.T), np.eye(15), atol=0.03)


def test_a_unit_is_on_with_its_probability(backend):
    expected = np.array([0, 0.01, 0.3, 0.5, 0.99, 1])
    probabilities = backend.asarray(np.tile(expected, (20_000, 1)))
    states = backend.to_host(backend.draw(probabilities, Stream(0, "test")))
    assert set(np.unique(states)) == {0, 1}
    assert np.all(
        abs(states.mean(axis=0) - expected) <= 4 * np.sqrt(expected * (1 - expected) / 20_000)
    )
