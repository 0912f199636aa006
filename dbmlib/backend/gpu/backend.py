"""Each primitive as one launch. None that a recorded step uses makes the host wait for the GPU."""

import copy
import functools
import os
import warnings
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from importlib import import_module
from typing import Any, Self

import numpy as np

from ..reference import (
    ADAM_EPSILON,
    ADAM_FLOOR,
    Array,
    Backend,
    Number,
    Sum,
    SumTerm,
    Sweep,
    Weights,
)
from ..stream import Stream
from . import libraries
from .blas import Blas
from .graph import Recorder
from .launch import (
    BAND,
    MAX_LANES,
    MAX_SUMS,
    MAX_TERMS,
    SOURCE,
    SOURCE_WITH_LOOPS,
    as_contiguous,
    compile_kernels,
)
from .weights import MAX_FLOAT16_WEIGHT, CupyWeights, Float16Weights, LazySum, as_lazy_sum

SWEEPS_BETWEEN_CHECKS = 3  # outside a recording, where each check is a wait
ROWS_PER_LANE = 12  # of a column sum


class CupyBackend(Backend):
    """Raises, with the cause, unless the GPU works. ``xp`` replaces the cupy module in tests."""

    name = "cupy"
    chunk_size_factor = 10
    replays = True

    def __init__(self, xp: Any = None) -> None:
        super().__init__(np.float32)
        self.xp = xp or import_module("cupy")
        if self.xp.cuda.runtime.getDeviceCount() == 0:
            raise RuntimeError("CUDA sees no GPU")
        try:
            self.kernels = compile_kernels(self.xp, SOURCE_WITH_LOOPS)
        except Exception as error:  # the compiler's and the driver's errors share no other base
            self.kernels = compile_kernels(self.xp, SOURCE)
            self._disable_replays(error)
        cublas, driver = map(libraries.Library, libraries.load(self.xp))
        self.blas = Blas(self.xp, cublas, tf32=False)
        self.recorder = Recorder(self.xp, driver, self.kernels["next_numbers"])
        self._run_self_test()
        self._uses_tf32 = os.environ.get("DBMLIB_TF32") == "1"
        self._tf32_blas = functools.cache(lambda: Blas(self.xp, cublas, tf32=True))

    def _run_self_test(self) -> None:
        """Find out now if cuBLAS, CuPy's headers or the driver's graphs are faulty."""
        ones, accumulator = self.zeros((2, 2)) + 1, self.zeros((2, 2))
        matrix, bias = self.weights(np.ones((2, 2))), self.asarray(np.full(2, -2.0))

        def sweep(layers: list[Array], given: Array) -> list[Array]:
            return [self.sigmoid(matrix.up(given), bias)]

        def add_one() -> None:
            (halves,), sweeps = self.converge(sweep, [ones], ones, 0.1, 5)
            self.compute_linear_combination(
                [(accumulator, 1.0), (halves, 1.0), (sweeps, 0.25)], out=accumulator
            )

        def check_result(expected: float) -> None:
            if not np.allclose(result := self.to_host(accumulator), expected):
                raise RuntimeError(f"the GPU computed {result.tolist()} instead of {expected}")

        add_one()
        check_result(1)
        try:
            if self.replays:
                self.replay(add_one, add_one, 2)
                check_result(4)
        except (AttributeError, RuntimeError) as error:  # an old driver lacks the functions
            self._disable_replays(error)

    def _disable_replays(self, error: Exception) -> None:
        self.replays = False
        warnings.warn(
            f"this GPU cannot replay steps ({error}), so dbmlib launches each kernel, which is "
            "slower. Replays need a driver and NVRTC for CUDA 12.4 or later.",
            RuntimeWarning,
            stacklevel=2,
        )

    def describe(self) -> str:
        runtime = self.xp.cuda.runtime
        device = runtime.getDeviceProperties(runtime.getDevice())["name"].decode()
        rounding = ", learning and annealing in TF32" if self._uses_tf32 else ""
        return f"CuPy {self.xp.__version__} on {device}{rounding}"

    def get_reduced_precision_backend(self) -> Backend:
        return self._copy_with_tf32() if self._uses_tf32 else self

    def with_16_bit_products(self) -> Backend:
        """The gradients' products take TF32, which has float16's precision and more range."""
        rounded = self._copy_with_tf32()
        rounded.product_bits = 16
        return rounded

    def _copy_with_tf32(self) -> Self:
        rounded = copy.copy(self)
        rounded.blas = self._tf32_blas()
        return rounded

    def use_thread_stream(self) -> AbstractContextManager[Any]:
        return self.recorder.thread_stream

    def replay(self, first: Callable[[], None], rest: Callable[[], None], steps: int) -> None:
        self.recorder.replay(first, rest, steps)

    def to_host(self, array: Array) -> np.ndarray:
        return (array + 0 if isinstance(array, LazySum) else array).get()

    def empty(self, shape: tuple[int, ...]) -> Array:
        return self.xp.empty(shape, self.dtype)

    def weights(self, values: np.ndarray, velocity: np.ndarray | None = None) -> Weights:
        is_rounded = self.product_bits == 16 and abs(values).max(initial=0) < MAX_FLOAT16_WEIGHT
        return (Float16Weights if is_rounded else CupyWeights)(self, values, velocity)

    def round_to_float16(self, array: Array) -> Array:
        """Return the bits of the nearest float16 values, as uint16."""
        out = self.xp.empty(array.shape, np.uint16)
        self.kernels["round_to_float16"].launch_per_entry(out.size, out, array)
        return out

    def wait(self) -> None:
        self.xp.cuda.get_current_stream().synchronize()

    def take_rows(self, array: Array, order: Array, first: Number, count: int) -> Array:
        out = self.empty((count, array.shape[1]))
        self.kernels["take_rows"].launch_per_entry(out.size, out.shape[1], out, array, order, first)
        return out

    def matmul(self, left: Array, right: Array, add: Array | None = None) -> Array:
        total = self.blas.product(left, right)
        if add is not None:
            total += add
        return total

    def compute_linear_combination(
        self, terms: Sequence[SumTerm], constant: Number = 0.0, out: Array | None = None
    ) -> Array:
        out = self.empty(terms[0][0].shape) if out is None else out
        self.kernels["compute_linear_combination"].launch_per_entry(
            out.size, out, _as_contiguous_terms(terms), constant
        )
        return out

    def sigmoid(self, total: Array, bias: Array, scale: float = 1.0) -> Array:
        parts = as_lazy_sum(total)
        out = self.empty(parts.total.shape)
        self.kernels["sigmoid"].launch_per_entry(out.size, out, *parts, bias, bias.size, scale)
        return out

    def draw(self, probabilities: Array, stream: Stream) -> Array:
        out, start = self.empty(probabilities.shape), stream.take(probabilities.shape)
        self.kernels["draw"].launch_per_entry(out.size, out.shape[1], out, probabilities, start)
        return out

    def sample_from_logits(
        self, total: Array, bias: Array, stream: Stream, scale: float = 1.0
    ) -> Array:
        parts = as_lazy_sum(total)
        out = self.empty(parts.total.shape)
        self.kernels["sample_from_logits"].launch_per_entry(
            out.size, out.shape[1], out, *parts, bias, bias.size, scale, stream.take(out.shape)
        )
        return out

    def normal(self, shape: tuple[int, int], stream: Stream) -> Array:
        out, starts = self.empty(shape), (stream.take(shape), stream.take(shape))
        self.kernels["normal"].launch_per_entry(out.size, shape[1], out, *starts)
        return out

    def scan(
        self,
        hidden: Array,
        fields: Array,
        means: Array,
        weights: Array,
        free: Array,
        stream: Stream,
    ) -> Array:
        out, given = self.empty(hidden.shape), (hidden, hidden.shape[1], fields, weights)
        self.kernels["scan"].launch_per_row(
            means.shape, out, means.copy(), *given, free, free.size, stream.take(out.shape)
        )
        return out

    def backpropagate_sigmoid(self, gradient: Array, activity: Array) -> Array:
        out = self.empty(gradient.shape)
        self.kernels["backpropagate_sigmoid"].launch_per_entry(out.size, out, gradient, activity)
        return out

    def converge(
        self, sweep: Sweep, start: list[Array], given: Array, tolerance: float, max_sweeps: int
    ) -> tuple[list[Array], Array]:
        """Every case is swept, but one that has converged keeps its values: no rows move."""
        layers, cases = [layer.copy() for layer in start], len(given)
        change, sweeps = self.zeros(cases), self.zeros(cases)
        moving = change + 1

        def run_sweep(loop: int) -> None:
            for old, new in zip(layers, sweep(layers, given), strict=True):
                self.kernels["compute_max_change"].launch_per_row(
                    old.shape, change, old, new, moving, old
                )
            state = moving, change, sweeps
            self.kernels["update_convergence"].launch_per_row(
                (1, cases), *state, tolerance, max_sweeps, loop
            )

        if self.recorder.graph is not None:
            with self.recorder.loop() as loop:
                run_sweep(loop)
            return layers, sweeps
        for done in range(1, max_sweeps + 1):
            run_sweep(0)
            if done % SWEEPS_BETWEEN_CHECKS == 0 and not self.to_host(moving).any():
                break
        return layers, sweeps

    def add_column_sums(self, vector: Array, keep: Number, terms: Sequence[SumTerm]) -> None:
        while len(terms) > MAX_TERMS:
            self.accumulate_sums([Sum(terms[:MAX_TERMS], vector, keep)])
            terms, keep = terms[MAX_TERMS:], 1.0
        self.accumulate_sums([Sum(terms, vector, keep)])

    def accumulate_sums(self, sums: Sequence[Sum]) -> list[Array]:
        if any(len(one.terms) > MAX_TERMS for one in sums):
            return super().accumulate_sums(sums)
        jobs = [
            Sum(_as_contiguous_terms(terms), self.empty(terms[0][0].shape[1:]), 0.0, onto)
            if vector is None
            else Sum(_as_contiguous_terms(terms), vector, keep, onto)
            for terms, vector, keep, onto in sums
        ]
        for first in range(0, len(jobs), MAX_SUMS):
            chunk = jobs[first : first + MAX_SUMS]
            rows = max((len(layer) for job in chunk for layer, _ in job.terms), default=0)
            blocks = sum(-(-job.vector.size // BAND) for job in chunk)
            lanes = min(1 + rows // ROWS_PER_LANE, MAX_LANES)
            self.kernels["accumulate_sums"].launch(blocks, BAND * lanes, chunk)
        return [job.vector for job in jobs]

    def compute_max_change(self, before: Array, after: Array) -> Array:
        out = self.empty((len(before),))
        self.kernels["compute_max_change"].launch_per_row(
            before.shape, out, before, after, None, None
        )
        return out

    def adam(
        self,
        parameters: Array,
        gradient: Array,
        moments: Sequence[Array],
        moment_weights: Sequence[Number],
        rate: Number,
    ) -> None:
        self.kernels["adam"].launch_per_entry(
            gradient.size,
            parameters,
            gradient,
            *moments,
            *moment_weights,
            rate,
            ADAM_FLOOR,
            ADAM_EPSILON,
        )

    def anneal_summed_out(
        self,
        total: Array,
        slope: Array,
        base: Array,
        betas: tuple[Number, Number],
        log_weights: Array,
        stream: Stream,
    ) -> Array:
        parts = as_lazy_sum(total)
        out, path = self.empty(parts.total.shape), (slope, slope.size, base, base.size, *betas)
        self.kernels["anneal_summed_out"].launch_per_row(
            out.shape, out, log_weights, *parts, *path, stream.take(out.shape)
        )
        return out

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
        out, path = self.empty(states.shape), (slope, slope.size, base, base.size, *betas)
        self.kernels["anneal_resampled"].launch_per_row(
            out.shape, out, log_weights, states, *as_lazy_sum(total), *path, stream.take(out.shape)
        )
        return out


def _as_contiguous_terms(terms: Sequence[SumTerm]) -> list[SumTerm]:
    return [(as_contiguous(layer), factor) for layer, factor in terms]
