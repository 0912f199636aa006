"""Online learning: one epoch over each new chunk of cases."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..backend import Backend
from ..inference.gibbs import initialize_chains
from ..model.dbm import DBM
from ..running import loop
from ..units.encoding import impute_means
from . import defaults
from .training import JointLearner, TrainingSettings

HALF_LIFE = 2000  # updates, after which the rate is half of the first
MAX_RATE = 0.1  # there is no momentum, since a chunk may be a single update


@dataclass(frozen=True, eq=False)
class Progress:
    """What one pass leaves for the next, as NumPy arrays."""

    chains: list[np.ndarray]
    updates: int
    first_rate: float


def train_one_epoch(
    model: DBM,
    x: np.ndarray,
    previous: Progress | None,
    strategy: str,
    batch_size: int,
    rate: float | None,
    seed: int,
    backend: Backend,
) -> tuple[DBM, Progress]:
    """``x`` is encoded. Without a ``rate``, it is chosen from the first chunk."""
    if previous is None:
        chosen_rate = min(
            MAX_RATE, 5 * defaults.measure_data(model.columns, x).choose_rate(model.units[1])
        )
        previous = Progress([], 0, chosen_rate if rate is None else rate)
    current_rate = previous.first_rate / (1 + previous.updates / HALF_LIFE)
    ascent: dict[str, Any] = {
        "rate": current_rate,
        "last_rate": current_rate,
        "momentum": 0.0,
        "early_epochs": 0,
    }
    ascent |= {"batch_size": batch_size, "decay": 0.0001, "centered": True, "average_epochs": 0}
    settings = TrainingSettings(
        strategy, 1, seed + previous.updates, chains=100, gibbs_sweeps=5, temperatures=1, **ascent
    )
    learner = JointLearner(model, x, settings, backend)
    state = learner.state
    if previous.chains:
        state.chains = list(map(backend.copy_to_device, previous.chains))
    else:
        cases = impute_means(model.columns, x)[np.arange(settings.chains) % len(x)]
        state.chains = initialize_chains(state.network, backend.asarray(cases), state.stream)
    loop.run(learner, "Learning", None)
    chains, updates = map(backend.to_host, state.chains), previous.updates + learner.steps_per_epoch
    return learner.build_model(model.settings), Progress(list(chains), updates, previous.first_rate)
