"""Stochastic gradient ascent with momentum, as RBMs and DBMs share it."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from ..backend import Array, Backend, Number
from ..model.network import Layers, Network
from ..running.replay import get_first_index, vectorize_over_steps
from ..support.settings import Settings

# A sigmoid is flat long before this, so no run that is learning gets here.
DIVERGED = 1000.0


@dataclass
class Schedule:
    epochs: int
    batch_size: int
    first_rate: float
    last_rate: float
    decay: float
    momentum: float
    early_momentum: float
    early_epochs: int
    constant_fraction: float = 0.0

    @classmethod
    def from_settings(cls, settings: Settings, **fixed: Any) -> Self:
        """``fixed`` supplies the fields that the record ``settings`` lacks."""
        values = settings.get_values() | fixed
        values["constant_fraction"] = values.get("constant_fraction") or 0.0
        return cls(*(values[field.name.removeprefix("first_")] for field in fields(cls)))

    @vectorize_over_steps
    def get_rate_and_momentum(self, index: int, steps_per_epoch: int) -> tuple[float, float]:
        """The rate, which is constant and then falls geometrically, and the momentum."""
        progress = min(1.0, index / max(1, self.epochs * steps_per_epoch - 1))
        progress = max(0.0, progress - self.constant_fraction) / (1 - self.constant_fraction)
        rate = self.first_rate * (self.last_rate / self.first_rate) ** progress
        early = index < self.early_epochs * steps_per_epoch
        return rate, self.early_momentum if early else self.momentum


class Batches:
    """Which cases each update sees. Each epoch has its own shuffle; its last batch may be short.

    With several versions of the cases, stored one after another, it also draws each case's version.
    """

    def __init__(
        self,
        backend: Backend,
        cases: int,
        size: int,
        seed: int,
        purpose: str,
        version_count: int = 1,
    ) -> None:
        self.backend, self.cases, self.size = backend, cases, size
        self.version_count = version_count
        self.entropy = [zlib.crc32(purpose.encode()), seed]
        self.steps_per_epoch = -(-cases // size)
        self._epoch, self._order = -1, backend.zeros(0)

    def get_rows(self, index: int) -> Array:
        epoch, batch = divmod(index, self.steps_per_epoch)
        return self._shuffle(epoch)[self._start(batch) : self._start(batch + 1)]

    def take(self, cases: Array, index: Number) -> Array:
        """``cases[self.get_rows(index)]``, in a way that can be recorded."""
        epoch, batch = divmod(get_first_index(index), self.steps_per_epoch)
        first, count = self._start(index % self.steps_per_epoch), self._count(batch)
        return self.backend.take_rows(cases, self._shuffle(epoch), first, count)

    def count_same_size_batches(self, index: int) -> int:
        """How many batches from this one on are of its size and its epoch."""
        batch = index % self.steps_per_epoch
        others = (
            n for n in range(batch, self.steps_per_epoch) if self._count(n) != self._count(batch)
        )
        return next(others, self.steps_per_epoch) - batch

    def _count(self, batch: int) -> int:
        return min(self._start(batch + 1), self.cases) - self._start(batch)

    def _shuffle(self, epoch: int) -> Array:
        if epoch != self._epoch:
            random = np.random.default_rng([*self.entropy, epoch])
            order = random.permutation(self.cases)
            order += self.cases * random.integers(self.version_count, size=self.cases)
            self._epoch, self._order = epoch, self.backend.asarray(order, np.int64)
        return self._order

    def _start(self, batch: Number) -> Number:
        return batch * self.size


class EvenBatches(Batches):
    """As many batches, but of one size: line searches would overfit a short one."""

    def _start(self, batch: Number) -> Number:
        return batch * self.cases // self.steps_per_epoch


def ascend(
    network: Network,
    data: Layers,
    chains: Layers,
    rate: Number,
    momentum: Number,
    shrink: Number,
    penalties: Sequence[Array] = (),
) -> None:
    """Follow the data's statistics minus the chains' (Eq. 1; Algorithm 2, lines 19-21).

    The weights also lose ``shrink`` of themselves. ``penalties``, if given, are added to the hidden
    layers of ``data`` in each one's bias and in the weights that come into it from below.
    """
    incoming = list(data)
    for depth, penalty in enumerate(penalties, 1):
        incoming[depth] = data[depth] + penalty
    up, down = rate / len(data[0]), -rate / len(chains[0])
    for below, matrix in enumerate(network.weights):
        terms = [(data[below], incoming[below + 1], up), (chains[below], chains[below + 1], down)]
        matrix.ascend(terms, momentum, shrink)
    sums = {depth: [(incoming[depth], up), (chains[depth], down)] for depth in range(len(data))}
    network.ascend_biases(sums, momentum)


def check_divergence(network: Network, epoch: int, largest_at_start: float = 0.0) -> None:
    largest = network.get_max_abs_parameter()
    if not largest < DIVERGED + 2 * largest_at_start:
        raise ValueError(
            f"training diverged in epoch {epoch}: a parameter reached {largest:g}. Lower the rate."
        )
