"""How the RBM notebooks score and time a learner."""

import itertools
import warnings
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...backend import get_backend
from ...inference.sampling import visible_probabilities
from ...inference.variational import lower_bound, mean_field
from ...learning.rbm import RbmLearner, RbmSettings
from ...likelihood.annealing import ais
from ...likelihood.exact import exact_log_z
from ...model.dbm import DBM
from ...model.network import Network
from ...running.stored_settings import restore_settings
from .timing import next_step, take_turns

MAX_EXACT_UNITS = 20
# Test log-likelihoods on binarized MNIST, by hidden units and learner.
PUBLISHED = {
    500: {"CD-1": -125.5, "CD-3": -105.5, "CD-25": -86.3},
    20: {"CD-1": -164.5, "PCD-1": -150.1},
}
SOURCES = (
    "Salakhutdinov and Murray (2008) at 500 units; Burda, Grosse and Salakhutdinov (2015) at 20"
)


def method_and_k(learner: str) -> tuple[str, int]:
    method, k = learner.split("-")
    return method, int(k)


def likelihood(
    rbm: DBM,
    bits: np.ndarray,
    x: np.ndarray,
    steps: int,
    runs: int = 100,
    checkpoint: Path | None = None,
) -> dict[str, Any]:
    """The mean log P of ``bits``: exact for few hidden units, else by AIS from ``x``'s rates."""
    if rbm.units[1] <= MAX_EXACT_UNITS:
        log_z, margin, reliable = exact_log_z(rbm), 0.0, True
    else:
        with warnings.catch_warnings(action="ignore"):  # the result says it
            z = ais(rbm, steps, runs, data=x, checkpoint=checkpoint)
        log_z, margin, reliable = z.log_z, z.high - z.log_z, z.reliable
    log_p = float(lower_bound(rbm, bits, log_z, steps=0).mean())
    return {"log_p": log_p, "margin": margin, "reliable": reliable}


def reconstruction_error(rbm: DBM, bits: np.ndarray) -> float:
    """The squared distance of a case from its mean after one pass up and one down."""
    (hidden,) = mean_field(rbm, bits, steps=0)
    return float(((bits - visible_probabilities(rbm, hidden)) ** 2).sum(axis=1).mean())


def update_seconds(rbms: Mapping[Any, DBM], x: np.ndarray, rounds: int = 50) -> dict[Any, float]:
    """The median time of one more update of each trained RBM. The learners take turns."""
    backend, works = get_backend(), {}
    for name, rbm in rbms.items():
        settings = RbmSettings(**restore_settings(RbmSettings, rbm.settings))
        learner = RbmLearner(x, replace(settings, average_epochs=0), backend)
        learner.state = replace(learner.state, network=Network.from_model(rbm, backend))
        end = learner.epochs * learner.steps_per_epoch
        works[name] = partial(next_step, learner, itertools.count(end))
    return {k: float(np.median(v)) for k, v in take_turns(works, rounds, backend).items()}


def log_spaced(epochs: int, points: int) -> set[int]:
    return set(np.geomspace(epochs, 1, points).round().astype(int).tolist())
