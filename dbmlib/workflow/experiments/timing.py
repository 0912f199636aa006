"""Section 5.4's timings. Methods are interleaved, so that load affects all of them equally."""

import itertools
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...backend import Array, Backend, get_backend
from ...inference.recognition import run_bottom_up_pass
from ...inference.variational import infer_marginals
from ...learning.training import JointLearner, TrainingSettings
from ...model.dbm import DBM
from ...model.network import Network
from ...model.strategies import DBN, STRATEGIES
from ...running.loop import Learner
from ...running.stored_settings import restore_settings
from ..config import paper

CASES = 100
Work = Callable[[], object]


def take_turns(works: Mapping[str, Work], rounds: int, backend: Backend) -> dict[str, np.ndarray]:
    """Each work's seconds in each round, after one round that warms the caches."""
    seconds = {name: np.zeros(rounds + 1) for name in works}
    for turn in range(rounds + 1):
        for name, work in works.items():
            started = time.perf_counter()
            work()
            backend.wait()
            seconds[name][turn] = time.perf_counter() - started
    return {name: times[1:] for name, times in seconds.items()}


def time_inference(
    model: DBM, strategies: Sequence[str], bits: np.ndarray, rounds: int
) -> list[dict[str, Any]]:
    """Each strategy, and a DBN's one bottom-up pass, on the same model and cases."""
    backend = get_backend()
    visible = backend.asarray(bits)
    works: dict[str, Work] = {}
    sweeps = {DBN: 0.0}
    for name in strategies:
        strategy, network = STRATEGIES[name], Network.from_model(model, backend)
        recognition = None
        if strategy.recognition:
            recognition = Network.from_model(model, backend, model.recognition)
        work = partial(infer_marginals, network, recognition, visible, strategy.sweeps)
        works[name], counts = work, work().sweeps
        sweeps[name] = float(counts if isinstance(counts, int) else counts.mean())
    works[DBN] = partial(run_bottom_up_pass, Network.from_model(model, backend), visible)
    return _summarize_timings("run", model.units, take_turns(works, rounds, backend), sweeps)


def time_full_size(rounds: int) -> list[dict[str, Any]]:
    """NORB's 68 million parameters, at random: a fixed number of dense sweeps costs the same."""
    backend, random = get_backend(), np.random.default_rng(0)
    shapes = itertools.pairwise(paper.NORB_UNITS)
    weights = [0.01 * random.standard_normal(shape, np.float32) for shape in shapes]
    biases = [np.zeros(units) for units in paper.NORB_UNITS]
    frozen = Network.from_model(DBM(weights[:1], biases[:2]), backend)
    model = DBM(weights[1:], biases[1:])
    network, recognition = Network.from_model(model, backend), Network.from_model(model, backend)
    pixels = backend.asarray(random.standard_normal((CASES, paper.NORB_UNITS[0])))
    sweeps = {name: strategy.sweeps for name, strategy in STRATEGIES.items()}
    sweeps |= {"MF-Full": paper.SWEEPS_TO_CONVERGE, DBN: 0}

    def run_inference(name: str) -> Array:
        initializer = recognition if name != DBN and STRATEGIES[name].recognition else None
        bits = run_bottom_up_pass(frozen, pixels)[1]
        return infer_marginals(network, initializer, bits, sweeps[name])

    seconds = take_turns({name: partial(run_inference, name) for name in sweeps}, rounds, backend)
    return _summarize_timings("full", paper.NORB_UNITS, seconds, sweeps)


def time_training(
    model: DBM, strategies: Sequence[str], x: np.ndarray, updates: int
) -> dict[str, dict[str, float]]:
    """Time further updates of the model under each strategy, and extrapolate to a full run."""
    backend, times = get_backend(), {}
    settings = TrainingSettings(**restore_settings(TrainingSettings, model.settings))
    learners = {
        name: JointLearner(model, x, replace(settings, strategy=name, seed=0), backend)
        for name in strategies
    }
    works = {
        name: partial(next_step, learner, itertools.count(learner.epochs * learner.steps_per_epoch))
        for name, learner in learners.items()
    }
    for name, seconds in take_turns(works, updates, backend).items():
        update = float(np.median(seconds))
        total = update * learners[name].epochs * learners[name].steps_per_epoch
        times[name] = {"update_seconds": update, "training_seconds": total}
    return times


def next_step(learner: Learner, indices: "itertools.count[int]") -> None:
    learner.step(next(indices))


def _summarize_timings(
    size: str, units: tuple[int, ...], seconds: Mapping[str, np.ndarray], sweeps: Mapping[str, Any]
) -> list[dict[str, Any]]:
    rows = []
    for method, times in seconds.items():
        low, median, high = np.percentile(times, [25, 50, 75]).tolist()
        row = {"size": size, "units": "-".join(map(str, units)), "method": method}
        spread = {"inference_seconds": median, "inference_low": low, "inference_high": high}
        rows.append({**row, **spread, "sweeps": sweeps[method]})
    return rows
