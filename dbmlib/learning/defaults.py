"""The settings that a learner chooses from the data, where a call leaves them at None.

Each is chosen separately, and one that is derived from another uses the value in force.
docs/defaults.md has the rules, and how well they do.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from ..units.columns import GAUSSIAN, Columns, get_unit_mask
from ..units.encoding import impute_means

MAX_CASES = 2000  # to measure
POWER_STEPS = 20
MAX_TEMPERED_WEIGHTS = 100_000  # unless the data is clustered
CLUSTERED_VARIANCE = 8  # along the first principal component
# The paper's settings, which are chosen for data like MNIST.
MNIST_PRETRAINING = {
    **{"epochs": 100, "rate": 0.05, "decay": 0.001, "momentum": 0.9, "epochs_per_k": 20},
    **{"bottom_initial_sd": 0.001, "upper_initial_sd": 0.01, "centered": False},
}
MNIST_TRAINING = {
    **{"epochs": 200, "chains": 100, "gibbs_sweeps": 5, "temperatures": 1, "rate": 0.005},
    **{"decay": 0.0002, "momentum": 0.9, "centered": False, "average_epochs": 0},
}


@dataclass(frozen=True)
class DataStatistics:
    case_count: int
    input_count: int
    total_variance: float
    principal_variance: float  # along the first principal component
    gaussian_fraction: float  # of the columns

    @property
    def resembles_mnist(self) -> bool:
        """Whether there are many cases of bits, in many loose clusters."""
        diffuse = self.total_variance > 40 and self.principal_variance < CLUSTERED_VARIANCE
        return not self.gaussian_fraction and self.case_count >= 5000 and diffuse

    def choose_epochs(
        self, batch_size: int, epochs: int, min_updates: int, max_updates: int
    ) -> int:
        """Return ``epochs``, clipped so that the number of updates is within the limits."""
        steps_per_epoch = -(-self.case_count // batch_size)
        return -(-min(max(epochs * steps_per_epoch, min_updates), max_updates) // steps_per_epoch)

    def choose_rate(self, hidden: int, tempered_rbm: bool = False) -> float:
        """A step along the first principal component moves many units, and unbalances the modes.

        Tempered chains rebalance an RBM's modes, so it can learn at a higher rate.
        """
        scale, power = (0.6, 0.25) if tempered_rbm else (0.15, 0.5)
        rate = min(0.04, scale / max(self.principal_variance, 1e-9))
        return _round(rate / max(1, hidden / 25) ** power)

    def choose_decay(self, minimum: float) -> float:
        """The decay is higher where there is much variance to fit with few cases."""
        return _round(np.clip(0.5 * (self.total_variance / self.case_count) ** 2, minimum, 0.1))

    def should_temper(self, hidden: Sequence[int]) -> bool:
        weight_count = sum(below * above for below, above in pairwise([self.input_count, *hidden]))
        small = weight_count <= MAX_TEMPERED_WEIGHTS
        clustered = self.principal_variance >= CLUSTERED_VARIANCE
        return (small or clustered) and not self.resembles_mnist


def measure_data(columns: Columns, x: np.ndarray) -> DataStatistics:
    rows = np.random.default_rng(0).permutation(len(x))[:MAX_CASES]
    sample = impute_means(columns, x[rows])
    sample = sample - sample.mean(axis=0)
    direction, variance = np.random.default_rng(0).standard_normal(x.shape[1], np.float32), 1.0
    for _ in range(POWER_STEPS):
        direction = (sample @ direction) @ sample / (len(sample) * max(variance, 1e-9))
        variance = float(np.linalg.norm(direction))
    gaussian = get_unit_mask(columns, GAUSSIAN).sum() / len(columns.kinds)
    return DataStatistics(len(x), x.shape[1], float(sample.var(axis=0).sum()), variance, gaussian)


def _choose_ascent(
    data: DataStatistics,
    hidden: int,
    rate: float | None,
    tempered: bool = False,
    is_rbm: bool = False,
) -> dict[str, Any]:
    """What RBMs and DBMs share. With Gaussian units the chains lag, and momentum overshoots.

    Tempered chains need a low last rate, since its noise moves probability between the modes.
    """
    gaussian = data.gaussian_fraction > 0
    rate = rate or data.choose_rate(hidden, tempered and is_rbm and not gaussian) * (
        3 if gaussian else 1
    )
    return {
        "rate": _round(rate),
        "last_rate": _round(rate / (200 if tempered else 10 if gaussian else 100)),
        "momentum": 0.5 if gaussian else 0.9,
        "decay": data.choose_decay(0.0001),
        "centered": True,
    }


def _choose_average_epochs(settings: Any) -> int:
    return int(settings.epochs * (1 - settings.constant_fraction)) // 4


def choose_for_rbm(settings: Any, data: DataStatistics) -> Any:
    settings = settings.fill(method="PT" if data.should_temper([settings.hidden]) else "PCD")
    tempered = settings.method == "PT"
    settings = settings.fill(
        **_choose_ascent(data, settings.hidden, settings.rate, tempered, is_rbm=True),
        constant_fraction=0.5 * tempered,
        chains=20 if tempered else 100,
        epochs=data.choose_epochs(settings.batch_size, 100, 10_000, 20_000 if tempered else 60_000),
        initial_sd=_round(0.5 / data.input_count**0.5),
    )
    return settings.fill(average_epochs=_choose_average_epochs(settings), fast_rate=settings.rate)


def choose_for_stack(settings: Any, data: DataStatistics) -> Any:
    if data.resembles_mnist:
        return settings.fill(**MNIST_PRETRAINING)
    chosen = _choose_ascent(data, settings.hidden[0], settings.rate)
    del chosen["last_rate"]
    epochs = data.choose_epochs(settings.batch_size, 100, 3000, 60_000)
    return settings.fill(
        **chosen | {"decay": data.choose_decay(0.003)},
        epochs=epochs,
        epochs_per_k=-(-epochs // 5) if settings.epochs is None else 20,
        bottom_initial_sd=_round(0.5 / data.input_count**0.5),
        upper_initial_sd=_round(1 / settings.hidden[0] ** 0.5),
    )


def choose_for_joint(settings: Any, data: DataStatistics, hidden: Sequence[int]) -> Any:
    if data.resembles_mnist:
        settings = settings.fill(**MNIST_TRAINING, constant_fraction=0.0)
        return settings.fill(last_rate=_round(settings.rate / 250))
    settings = settings.fill(temperatures=5 if data.should_temper(hidden) else 1)
    tempered = settings.temperatures > 1
    settings = settings.fill(
        **_choose_ascent(data, hidden[0], settings.rate, tempered),
        constant_fraction=0.5 * tempered,
        chains=20 if tempered else 100,
        gibbs_sweeps=2 if tempered else 5,
        epochs=data.choose_epochs(settings.batch_size, 200, 5000, 20_000),
    )
    return settings.fill(average_epochs=_choose_average_epochs(settings))


def choose_for_gaussian(settings: Any, data: DataStatistics) -> Any:
    settings = settings.fill(
        rate=_round(np.clip(data.choose_rate(settings.hidden), 0.001, 0.01)),
        epochs=data.choose_epochs(settings.batch_size, 100, 5000, 60_000),
    )
    return settings.fill(last_rate=settings.rate)


def _round(value: float) -> float:
    """Round to two significant digits, so that every machine chooses the same value."""
    return float(f"{value:.1e}")
