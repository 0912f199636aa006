"""The GPU's speed at the paper's sizes, beside PyTorch on the same card if it is installed.

Products on a GPU are dense, so random weights and cases cost what trained ones do.
"""

import copy
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib.util import find_spec
from itertools import pairwise
from typing import Any
from unittest import mock

import numpy as np

import dbmlib
from dbmlib.backend import Backend, get_backend
from dbmlib.learning.training import JointLearner, TrainingSettings
from dbmlib.likelihood.annealing import Annealer
from dbmlib.running.replay import take_steps

from .subjects import BATCH, PLAIN_JOINT, STEADY
from .timing import print_table

SIZES = {(784, 500, 1000): 600, (128, 2000, 2000): 320, (4000, 4000, 4000): 60}  # updates an epoch
SHARING = 1, 8
Work = Callable[[], int]  # returns how many steps it took


def run(rounds: int) -> None:
    backend = get_backend()
    if backend.name != "cupy":
        print(f"\nGPU: not measured, since the back end here is {backend.name}.")
        return
    measure(with_tf32(backend, "0"), with_tf32(backend, "1"), min(rounds, 5))


def with_tf32(like: Backend, setting: str) -> Backend:
    with mock.patch.dict("os.environ", DBMLIB_TF32=setting):
        return type(like)().get_reduced_precision_backend()


def measure(backend: Backend, tf32_backend: Backend, rounds: int) -> None:
    columns = []
    for units, updates in SIZES.items():
        works = {
            "dbmlib": make_replayed_work(make_learner(units, backend)),
            "dbmlib, TF32": make_replayed_work(make_learner(units, tf32_backend)),
            "dbmlib, 16 bits": make_replayed_work(
                make_learner(units, backend.with_16_bit_products())
            ),
            "dbmlib, step by step": make_stepwise_work(
                make_learner(units, backend).step, updates // 10
            ),
            **pytorch(make_learner(units, backend), updates // 10),
            "dbmlib's AIS step, 100 runs": make_replayed_work(make_annealer(units, backend)),
            "the same, TF32": make_replayed_work(make_annealer(units, tf32_backend)),
        }
        columns.append(
            {name: measure_median_ms(work, rounds, backend) for name, work in works.items()}
        )
    header = ["ms", *("-".join(map(str, units)) for units in SIZES)]
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    print_table(f"MFRec-1 update on {backend.describe()}", header, rows)

    units = next(iter(SIZES))
    rows = [
        [name, *(measure_sharing(make_learner(units, one), count, rounds) for count in SHARING)]
        for name, one in (("dbmlib", backend), ("dbmlib, TF32", tf32_backend))
    ]
    print_table(
        f"Runs at {header[1]} that share the card", ["ms an update", *map(str, SHARING)], rows
    )


def make_model(units: tuple[int, ...]) -> dbmlib.DBM:
    random = np.random.default_rng(0)
    weights = [0.01 * random.standard_normal(shape, np.float32) for shape in pairwise(units)]
    return dbmlib.DBM(weights, [np.full(size, -2.0) for size in units])


def make_learner(units: tuple[int, ...], backend: Backend) -> JointLearner:
    x = np.random.default_rng(0).random((BATCH * SIZES[units], units[0]), np.float32) / 4
    settings = TrainingSettings(**PLAIN_JOINT | STEADY)
    return JointLearner(make_model(units), x, settings, backend)


def make_annealer(units: tuple[int, ...], backend: Backend) -> Annealer:
    model = make_model(units)
    return Annealer(model, model.biases, 2 * SIZES[units], BATCH, 0, backend)


def make_replayed_work(learner: Any) -> Work:
    """An epoch, its recording included."""
    return lambda: take_steps(learner, 0, learner.steps_per_epoch)


def make_stepwise_work(step: Callable[[int], object], steps: int) -> Work:
    return lambda: len([step(index) for index in range(steps)])


def pytorch(learner: JointLearner, steps: int) -> dict[str, Work]:
    """The dense update, once it has taken our step. It shares our stream, so one wait serves."""
    if find_spec("torch") is None:
        return {}
    import torch

    from .toolkits import TorchKit
    from .update import make_verified_baseline

    if not torch.cuda.is_available():
        return {}
    dense = make_verified_baseline(learner, TorchKit("cuda"))
    return {
        "PyTorch": make_stepwise_work(dense.step, steps),
        "PyTorch, as a CUDA graph": make_graph_work(dense, steps, tf32=False),
        "PyTorch, as a CUDA graph, TF32": make_graph_work(dense, steps, tf32=True),
    }


def make_graph_work(dense: Any, steps: int, tf32: bool) -> Work:
    """It is spared the batch's choice, and handing on its chains."""
    import torch

    twin, batch, graph = copy.copy(dense), dense.x[:BATCH], torch.cuda.CUDAGraph()
    twin.velocities = dict(dense.velocities)
    kept = dense.chains, dict(dense.velocities)  # the graph reads them
    torch.backends.cuda.matmul.allow_tf32 = tf32
    with torch.cuda.graph(graph):
        twin.update(batch)
    torch.backends.cuda.matmul.allow_tf32 = False
    return make_stepwise_work(lambda _: (graph.replay(), twin, kept), steps)


def measure_median_ms(work: Work, rounds: int, backend: Backend) -> str:
    """A step's, after one round to warm up."""
    seconds = []
    for _ in range(rounds + 1):
        started = time.perf_counter()
        steps = work()
        backend.wait()
        seconds.append((time.perf_counter() - started) / steps)
    return f"{1000 * np.median(seconds[1:]):.3f}"


def measure_sharing(like: JointLearner, count: int, rounds: int) -> str:
    """The card's time for each update, with ``count`` runs as threads of this process."""
    backend = like.backend
    learners = [
        JointLearner(like.start, like.x, replace(like.settings, seed=n), backend)
        for n in range(count)
    ]
    backend.wait()

    def epochs(learner: JointLearner) -> int:
        with backend.use_thread_stream():
            return sum(make_replayed_work(learner)() for _ in range(-(-rounds // 2)))

    with ThreadPoolExecutor(count) as threads:
        return measure_median_ms(lambda: sum(threads.map(epochs, learners)), 1, backend)
