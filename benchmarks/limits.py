"""The least time that a step's products could take, from this core's measured rates."""

import timeit
from collections.abc import Callable
from typing import Any
from unittest import mock

import numba
import numpy as np

from dbmlib.backend.cpu.aligned import aligned_zeros
from dbmlib.backend.cpu.memory import load, offset_pointer
from dbmlib.backend.cpu.target import PANEL
from dbmlib.backend.cpu.vector import broadcast_float, lane_sum
from dbmlib.backend.cpu.weights import PackedWeights

from .timing import Step


@numba.njit
def _sum_repeatedly(values: np.ndarray, times: int) -> float:
    """As the inner loop of a product of states, but with no list to read."""
    total = broadcast_float(0.0, PANEL)
    for _ in range(times):
        for position in range(0, len(values), PANEL):
            total = total + load(offset_pointer(values, position), PANEL)
    return lane_sum(total)


def measure_rates() -> tuple[float, float]:
    """Multiply-adds a second by BLAS, and floats a second added up from the first-level cache."""

    def best(work: Callable[[], object]) -> float:
        return min(timeit.repeat(work, number=1, repeat=100))

    square, values = np.ones((1000, 1000), np.float32), aligned_zeros((4096,))
    return 1e9 / best(lambda: square @ square), 4096e4 / best(
        lambda: _sum_repeatedly(values, 10_000)
    )


def estimate_min_seconds(step: Step, steps: int, multiplies: float, loads: float) -> float:
    """Each product at the better rate: every entry multiplied, or a row loaded for each non-zero.

    Sampling, cache misses and the pass over the weights all count as free.
    """
    seconds = 0.0

    def cost(layer: np.ndarray, width: int) -> float:
        return width * min(layer.size / multiplies, np.count_nonzero(layer) / loads)

    def counted(name: str) -> Callable[..., Any]:
        method = getattr(PackedWeights, name)

        def count(self: PackedWeights, first: Any, *rest: Any, **named: Any) -> Any:
            nonlocal seconds
            below, above = self.shape
            if name == "ascend":
                seconds += sum(min(cost(a, above), cost(b, below)) for a, b, _ in first)
            else:
                seconds += cost(first, above if name == "up" else below)
            return method(self, first, *rest, **named)

        return count

    with mock.patch.multiple(PackedWeights, **{n: counted(n) for n in ("up", "down", "ascend")}):
        for index in range(steps):
            step(index)
    return seconds / steps


def print_limit(step: Step, steps: int, peer_seconds: float) -> None:
    multiplies, loads = measure_rates()
    least = estimate_min_seconds(step, steps, multiplies, loads)
    print(
        f"At {multiplies / 1e9:.0f} billion multiply-adds and {loads / 1e9:.0f} billion loads "
        f"a second, our products alone need {1000 * least:.2f} ms: {peer_seconds / least:.1f}x."
    )
