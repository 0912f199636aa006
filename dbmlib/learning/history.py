"""What joint training records of each epoch. ``train`` lists the keys."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..backend import Array, Backend, Sum
from ..inference.variational import MeanFieldResult
from ..model.dbm import DBM
from ..model.network import Layers

Monitor = Callable[[int, DBM], Mapping[str, float] | None]


def call_monitor(monitor: Callable[[int, Any], Any], epoch: int, model: Any) -> dict[str, float]:
    return {name: float(value) for name, value in (monitor(epoch, model) or {}).items()}


@dataclass
class EpochStatistics:
    """Sums over an epoch, one a unit. They stay on the device until the epoch ends."""

    backend: Backend
    data_activity: list[Array]
    chain_activity: list[Array]
    moved: list[Array]
    sweeps: Array

    @classmethod
    def empty(cls, backend: Backend, units: tuple[int, ...]) -> Self:
        data, chains, moved = ([backend.zeros(size) for size in units] for _ in range(3))
        return cls(backend, data, chains, moved[1:], backend.zeros(1, np.float64))

    def add(self, posterior: MeanFieldResult, chains: Layers) -> None:
        guess, marginals, sweeps = posterior
        moved = [abs(end - start) for start, end in zip(guess[1:], marginals[1:], strict=True)]
        sums = self.data_activity + self.chain_activity + self.moved
        pairs = zip(sums, marginals + chains + moved, strict=True)
        self.backend.accumulate_sums([Sum([(layer, 1.0)], total) for total, layer in pairs])
        self.sweeps += sweeps * len(guess[0]) if isinstance(sweeps, int) else sweeps.sum()

    def compute_means(self, cases: int, chain_states: int) -> dict[str, float]:
        row = {"sweeps": float(self.sweeps[0]) / cases}
        for name, sums, first, count in (
            ("data_activity", self.data_activity, 0, cases),
            ("chain_activity", self.chain_activity, 0, chain_states),
            ("moved", self.moved, 1, cases),
        ):
            for depth, total in enumerate(sums, first):
                row[f"{name}_{depth}"] = float(total.mean(dtype=np.float64)) / count
        return row
