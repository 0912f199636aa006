"""The estimate of a run's time, extrapolated from two speeds measured at the model's size."""

import json
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterable
from functools import cache, partial
from itertools import pairwise
from typing import Any

import numpy as np

from ...backend import get_backend
from ...likelihood.annealing import Annealer
from ...model.dbm import DBM
from ...running.replay import run_steps
from ...support.checks import check_model_memory
from ..config.costs import Costs
from ..config.layout import Job
from ..config.plan import Plan
from ..config.stages import LEARNING
from ..config.workload import Speeds
from ..experiments.timing import Work, take_turns
from . import gpus
from .runner import limit_threads

BIAS = -1.4  # so that a fifth of the units are on, as in a trained model
NOTEBOOK_SECONDS = 5.0
CASES = 100


def announce(plan: Plan, jobs: Iterable[Job], cores: int) -> None:
    """Print the estimate. A new process measures with a job's threads, then frees the GPU."""
    limit_threads(plan.study.threads)
    concurrency = max(1, cores // plan.study.threads)
    request = {
        "settings": {name: branch.settings for name, branch in plan.branches.items()},
        "jobs": [(job.stage, job.dataset, job.variant, job.variation) for job in jobs],
        "concurrency": concurrency,
    }
    if request["jobs"]:
        command = [sys.executable, "-m", "dbmlib.workflow", "estimate"]
        subprocess.run(command, input=json.dumps(request), text=True, check=False)


def format_estimate(settings: dict[str, Any], jobs: list[list[str]], concurrency: int) -> str:
    if get_backend().name == "cupy":
        concurrency = min(concurrency, gpus.count_gpus())
    costs = cache(lambda dataset, variation: measure_costs(dataset, settings[variation][dataset]))
    by_dataset: dict[str, float] = defaultdict(float)
    longest: dict[str, float] = defaultdict(float)  # of the stages, which run one after another
    for stage, dataset, variant, variation in jobs:
        seconds = NOTEBOOK_SECONDS + costs(dataset, variation).seconds(stage, variant)
        by_dataset[dataset] += seconds
        step = stage if stage in LEARNING else "the rest"
        longest[step] = max(longest[step], seconds)
    wall = max(sum(by_dataset.values()) / concurrency, sum(longest.values()))
    parts = ", ".join(f"{name} {format_duration(cost)}" for name, cost in by_dataset.items())
    return (
        f"Estimated time: about {format_duration(wall)} for {len(jobs)} jobs, "
        f"{concurrency} at a time, on {get_backend().name} (job time: {parts}). "
        "Work already checkpointed shortens it."
    )


def measure_costs(dataset: str, settings: dict[str, Any]) -> Costs:
    """Time an AIS step and a dense upward pass in a model of the data set's size."""
    costs, backend = Costs(dataset, settings), get_backend()
    units = costs.units
    check_model_memory(units if units[0] == costs.inputs else (costs.inputs, *units))
    weights = [np.full(shape, 1e-6, np.float32) for shape in pairwise(units)]
    model = DBM(weights, [np.full(size, BIAS) for size in units])
    steps = backend.chunk_size_factor**2  # a GPU needs more work for an accurate measurement
    cases = CASES * steps
    pairs = [(backend.zeros((cases, len(each))) + 0.5, backend.asarray(each)) for each in weights]
    works: dict[str, Work] = {
        "sweep": partial(run_steps, Annealer(model, model.biases, steps, CASES, 0, backend), steps),
        "product": lambda: [backend.matmul(*pair) for pair in pairs],
    }
    seconds = take_turns(works, 3, backend)
    costs.speeds = Speeds(*(seconds[name].min() / cases / costs.weights for name in Speeds._fields))
    return costs


def format_duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.1f} {unit}"
    return "1 second" if round(seconds) == 1 else f"{seconds:.0f} seconds"
