"""The interface between the algorithms and the hardware, written out in plain NumPy.

This is the ``numpy`` back end and the definition of every primitive: the others override them
with faster ones that compute the same. A layer is a C-contiguous (cases, units) array of the back
end's ``dtype``. A primitive changes no argument unless it says so. A bias, slope or base is one
vector for all cases, or else has a row for each. An input with an ``add`` is for the units'
primitives to read, or to be added to.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from .stream import Stream, generate_uniforms

Array = Any  # a NumPy or a CuPy array, as the back end has it
Number = Any  # one number or, while steps are recorded, a NumPy array with one for each step
OuterTerm = tuple[Array, Array, Number]  # (below, above, factor): factor * below.T @ above
SumTerm = tuple[Array, Number]  # (layer, factor): factor * layer.sum(axis=0)
Sweep = Callable[[list[Array], Array], list[Array]]

ADAM_EPSILON = 1e-8
ADAM_FLOOR = 1e-15  # keeps the moments of a weight with no gradient from fading into slow denormals
ADAM_CHUNK_SIZE = 2**15  # parameters at a time, so that a dozen passes over them stay in the cache


class Sum(NamedTuple):
    """``vector = keep * vector + sum(terms)``, then ``onto += vector``. None is a new vector."""

    terms: Sequence[SumTerm]
    vector: Array = None
    keep: Number = 1.0
    onto: Array = None


def subtract_logistic_noise(totals: np.ndarray, stream: Stream) -> np.ndarray:
    """Each is above zero with the probability σ(total)."""
    numbers = generate_uniforms(stream.take(totals.shape), totals.shape)
    return totals - np.log(numbers / (1 - numbers))


class Weights:
    """A (below, above) matrix and its velocity, in whatever layout suits the back end."""

    def __init__(
        self, backend: "Backend", values: np.ndarray, velocity: np.ndarray | None = None
    ) -> None:
        self.backend = backend
        self.shape = values.shape
        self.values = backend.copy_to_device(values)
        self.velocity = None if velocity is None else backend.copy_to_device(velocity)

    def up(self, below: Array, add: Array | None = None) -> Array:
        """``below @ W + add``."""
        total = below @ self.values
        if add is not None:
            total += add
        return total

    def down(self, above: Array, add: Array | None = None) -> Array:
        """``above @ W.T + add``."""
        total = above @ self.values.T
        if add is not None:
            total += add
        return total

    def get_sampling_view(self) -> "Weights":
        """These weights for ``up`` and ``down`` alone, over a run of Gibbs sweeps.

        A back end may build each product on the last. So while the result is in use, nothing may
        change the weights, the layers given to it or the totals that it returns.
        """
        return self

    def ascend(self, terms: Sequence[OuterTerm], momentum: Number, shrink: Number) -> None:
        """``velocity = momentum * velocity + sum(terms) - shrink * W``, then ``W += velocity``."""
        if self.velocity is None:
            self.velocity = self.backend.zeros(self.shape)
        self.velocity *= momentum
        self.velocity -= shrink * self.values
        for below, above, factor in terms:
            self.velocity += (factor * below).T @ above
        self.values += self.velocity

    def ascend_and_probe(
        self,
        terms: Sequence[OuterTerm],
        momentum: Number,
        shrink: Number,
        below: Array,
        above: Array,
    ) -> tuple[Array, Array]:
        """As ``ascend``. Returns ``above @ S.T`` and ``below @ S``, for single rows.

        S is what the velocity gains: ``sum(terms) - shrink * W``.
        """
        down, up = -shrink * self.down(above), -shrink * self.up(below)
        for lower, upper, factor in terms:
            down += factor * ((upper @ above[0]) @ lower)
            up += factor * ((lower @ below[0]) @ upper)
        self.ascend(terms, momentum, shrink)
        return down, up

    def get_dense_array(self) -> Array:
        """W as an ordinary array on the device, to be read only."""
        return self.values

    def get_max_abs_parameter(self) -> float:
        """The largest magnitude of a weight, or NaN if there is one. Waits for the device."""
        return float(abs(self.values).max())

    def to_host(self) -> np.ndarray:
        return self.backend.to_host(self.values)

    def velocity_to_host(self) -> np.ndarray:
        if self.velocity is None:
            return np.zeros(self.shape, self.backend.dtype)
        return self.backend.to_host(self.velocity)


class Backend:
    name = "numpy"
    xp: Any = np  # the array module, for arithmetic too small to need a kernel
    chunk_size_factor = 1  # the cases that it takes at once, over those that a CPU's cache holds
    replays = False
    product_bits = 32  # of the weights that ``Weights.up`` and ``Weights.down`` read

    def __init__(self, dtype: DTypeLike = np.float32) -> None:
        self.dtype = np.dtype(dtype)

    def describe(self) -> str:
        """What runs the work, for a record or a report."""
        return f"NumPy {np.__version__}"

    def get_reduced_precision_backend(self) -> "Backend":
        """Return ``self`` or, if the user allows it, a back end with lower-precision products."""
        return self

    def with_16_bit_products(self) -> "Backend":
        """Return a back end whose ``product_bits`` are 16, or ``self`` if there is none."""
        return self

    def use_thread_stream(self) -> AbstractContextManager[Any]:
        """Within it, a thread's work does not queue behind other threads'."""
        return nullcontext()

    def replay(self, first: Callable[[], None], rest: Callable[[], None], steps: int) -> None:
        """If it ``replays``: run ``first``, then ``rest`` for each step of its ``Number``s."""
        raise NotImplementedError(f"the {self.name} back end takes one step at a time")

    # Moving arrays

    def asarray(self, host: np.ndarray, dtype: DTypeLike | None = None) -> Array:
        """``host`` on the device, to be read only: it may share the caller's memory."""
        return self.xp.asarray(np.ascontiguousarray(host, self.dtype if dtype is None else dtype))

    def copy_to_device(self, host: np.ndarray, dtype: DTypeLike | None = None) -> Array:
        """A copy of ``host`` on the device, free to be changed."""
        return self.asarray(host, dtype).copy()

    def to_host(self, array: Array) -> np.ndarray:
        """A NumPy copy. Waits for the device."""
        return np.array(array)

    def zeros(self, shape: int | tuple[int, ...], dtype: DTypeLike | None = None) -> Array:
        return self.xp.zeros(shape, self.dtype if dtype is None else dtype)

    def weights(self, values: np.ndarray, velocity: np.ndarray | None = None) -> Weights:
        return Weights(self, values, velocity)

    def wait(self) -> None:
        """Return when the device has finished, so that a clock can be read."""

    def take_rows(self, array: Array, order: Array, first: Number, count: int) -> Array:
        return array[order[first : first + count]]

    # Arithmetic

    def matmul(self, left: Array, right: Array, add: Array | None = None) -> Array:
        """``left @ right + add``, for plain matrices. Either may be a ``.T`` view."""
        total = left @ right
        if add is not None:
            total += add
        return total

    def compute_linear_combination(
        self, terms: Sequence[SumTerm], constant: Number = 0.0, out: Array | None = None
    ) -> Array:
        """``constant + Σ factor * array``, for up to four arrays. The first gives the shape."""
        (first, factor), *others = terms
        total = factor * first
        for array, factor in others:
            total += array if factor == 1 else factor * array
        if constant:
            total += constant
        if out is None:
            return total
        out[...] = total
        return out

    def adam(
        self,
        parameters: Array,
        gradient: Array,
        moments: Sequence[Array],
        moment_weights: Sequence[Number],
        rate: Number,
    ) -> None:
        """Update ``moments`` by ``moment_weights``, and then ``parameters``, all in place."""
        for first in range(0, len(parameters), ADAM_CHUNK_SIZE):
            chunk = slice(first, first + ADAM_CHUNK_SIZE)
            slope, (mean, square) = gradient[chunk] + ADAM_FLOOR, (part[chunk] for part in moments)
            for moment, weight, value in (
                (mean, moment_weights[0], slope),
                (square, moment_weights[1], slope * slope),
            ):
                moment *= 1 - weight
                moment += weight * value
            parameters[chunk] -= rate * mean / (square**0.5 + ADAM_EPSILON)

    # Units

    def sigmoid(self, total: Array, bias: Array, scale: float = 1.0) -> Array:
        """``σ(scale * total + bias)``."""
        with np.errstate(over="ignore"):
            return 1 / (1 + self.xp.exp(-scale * total - bias))

    def draw(self, probabilities: Array, stream: Stream) -> Array:
        """0/1 states that are on with the given probabilities."""
        shape = probabilities.shape
        return (generate_uniforms(stream.take(shape), shape) < probabilities).astype(self.dtype)

    def sample_from_logits(
        self, total: Array, bias: Array, stream: Stream, scale: float = 1.0
    ) -> Array:
        """0/1 states that are on with probability ``σ(scale * total + bias)``."""
        return self.draw(self.sigmoid(total, bias, scale), stream)

    def normal(self, shape: tuple[int, int], stream: Stream) -> Array:
        """Standard normal numbers, by Box and Muller's method."""
        radii, angles = (generate_uniforms(stream.take(shape), shape) for _ in range(2))
        noise = np.sqrt(-2 * np.log(radii)) * np.cos(2 * np.pi * angles)
        return noise.astype(self.dtype, copy=False)

    def scan(
        self,
        hidden: Array,
        fields: Array,
        means: Array,
        weights: Array,
        free: Array,
        stream: Stream,
    ) -> Array:
        """Resample the hidden units in turn, with the Gaussian inputs where ``free`` summed out.

        ``means`` are the inputs' given ``hidden``, and ``fields`` the units' other inputs.
        """
        hidden, means, margins = (
            hidden.copy(),
            means.copy(),
            subtract_logistic_noise(fields, stream),
        )
        for unit, unit_weights in enumerate(weights.T):
            old = hidden[:, unit, None]
            new = (
                margins[:, unit] + (free * (means + (0.5 - old) * unit_weights)) @ unit_weights > 0
            )
            means += (new[:, None] - old) * unit_weights
            hidden[:, unit] = new
        return hidden

    def backpropagate_sigmoid(self, gradient: Array, activity: Array) -> Array:
        """Carry a gradient from a sigmoid's output, ``activity``, back to its input."""
        return gradient * activity * (1 - activity)

    def converge(
        self, sweep: Sweep, start: list[Array], given: Array, tolerance: float, max_sweeps: int
    ) -> tuple[list[Array], Array]:
        """Repeat ``layers = sweep(layers, given)`` for each case, until none of its units moves by
        the tolerance. Returns the layers, and each case's number of sweeps.
        """
        result, sweeps = [layer.copy() for layer in start], self.zeros(len(given))
        rows, layers = np.arange(len(given)), start
        for done in range(1, max_sweeps + 1):
            before, layers = layers, sweep(layers, given)
            changes = [self.compute_max_change(*pair) for pair in zip(before, layers, strict=True)]
            moving = (np.max(changes, axis=0) >= tolerance) & (done < max_sweeps)
            if moving.all():
                continue
            sweeps[rows[~moving]] = done
            for whole, part in zip(result, layers, strict=True):
                whole[rows[~moving]] = part[~moving]
            if not moving.any():
                break
            rows, given, layers = rows[moving], given[moving], [part[moving] for part in layers]
        return result, sweeps

    # Reductions

    def accumulate_sums(self, sums: Sequence[Sum]) -> list[Array]:
        """Each ``Sum``'s vector. None of them may read what another writes."""
        vectors = []
        for terms, vector, keep, onto in sums:
            vectors.append(self.zeros(terms[0][0].shape[1]) if vector is None else vector)
            self.add_column_sums(vectors[-1], keep, terms)
            if onto is not None:
                onto += vectors[-1]
        return vectors

    def add_column_sums(self, vector: Array, keep: Number, terms: Sequence[SumTerm]) -> None:
        """``vector = keep * vector + sum(terms)``, in place."""
        vector *= keep
        for layer, factor in terms:
            vector += factor * layer.sum(axis=0)

    def compute_max_change(self, before: Array, after: Array) -> Array:
        """For each case, the most that any unit moved."""
        return abs(after - before).max(axis=1)

    # Annealing. All add to the float64 ``log_weights`` in place, one entry a run.

    def anneal_summed_out(
        self,
        total: Array,
        slope: Array,
        base: Array,
        betas: tuple[Number, Number],
        log_weights: Array,
        stream: Stream,
    ) -> Array:
        """Move a summed-out layer from one β to the next, and return its states at the new one.

        Its input is ``base + β * (total + slope)``. A run gains the rise in ``Σ softplus(input)``.
        """
        preactivation = total + slope
        before, after = (base + beta * preactivation for beta in betas)
        gain = self.xp.logaddexp(0, after) - self.xp.logaddexp(0, before)
        log_weights += gain.sum(axis=1, dtype=np.float64)
        return self.sample_from_logits(preactivation, base, stream, scale=betas[1])

    def anneal_resampled(
        self,
        states: Array,
        total: Array,
        slope: Array,
        base: Array,
        betas: tuple[Number, Number],
        log_weights: Array,
        stream: Stream,
    ) -> Array:
        """The same for a layer whose ``states`` are part of a run's."""
        old, new = betas
        self.anneal_sampled(states, slope, new - old, log_weights)
        return self.sample_from_logits(total, base + new * slope, stream, scale=new)

    def anneal_sampled(self, states: Array, slope: Array, step: float, log_weights: Array) -> None:
        """Raise β by ``step`` for a sampled layer: a run gains ``step * states @ slope``."""
        log_weights += step * (states * slope).sum(axis=1, dtype=np.float64)
