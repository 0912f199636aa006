"""The share of a step's time that each kernel takes."""

import time
from collections import Counter
from collections.abc import Callable
from typing import Any

from dbmlib.backend import Weights
from dbmlib.backend.cpu import NumbaBackend

from .subjects import make_ais_annealer, make_joint_learner, make_rbm_learner
from .timing import Step, print_table

SPARSE, DENSE, UPDATE = "products of states", "products of marginals", "gradient and update"
PRIMITIVES = {
    "sample_from_logits": "sampling",
    "draw": "sampling",
    "anneal_summed_out": "annealing",
    "anneal_sampled": "annealing",
    "sigmoid": "sigmoid and its gradient",
    "backpropagate_sigmoid": "sigmoid and its gradient",
    "add_column_sums": "column sums",
}
REST = "Python and NumPy"
STEPS = 10  # a round


class TimedBackend(NumbaBackend):
    """Adds the time of each outermost call to ``seconds``, and its own cost to ``overhead``."""

    def __init__(self) -> None:
        super().__init__(threads=1)
        self.seconds: Counter[str] = Counter()
        self.overhead, self._inside = 0.0, False
        for name, label in PRIMITIVES.items():
            self._time(self, name, lambda first, label=label: label)

    def weights(self, *arguments: Any) -> Weights:
        return self._timed(super().weights(*arguments))

    def _timed(self, weights: Weights) -> Weights:
        for name in ("up", "down"):
            self._time(weights, name, lambda layer: DENSE if layer[0].all() else SPARSE)
        self._time(weights, "ascend", lambda terms: UPDATE)
        get_sampling_view = weights.get_sampling_view
        weights.get_sampling_view = lambda: self._timed(get_sampling_view())
        return weights

    def _time(self, owner: object, name: str, get_label: Callable[[Any], str]) -> None:
        method = getattr(owner, name)

        def timed(*arguments: Any, **keywords: Any) -> Any:
            if self._inside:
                return method(*arguments, **keywords)
            self._inside, started = True, time.perf_counter()
            result = method(*arguments, **keywords)
            self._inside, ended = False, time.perf_counter()
            self.seconds[get_label(arguments[0])] += ended - started
            self.overhead += time.perf_counter() - ended
            return result

        setattr(owner, name, timed)


def measure_time_fractions(step: Step, backend: TimedBackend, steps: int) -> dict[str, str]:
    backend.seconds.clear()
    backend.overhead, started = 0.0, time.perf_counter()
    for index in range(steps):
        step(index)
    total = time.perf_counter() - started - backend.overhead
    backend.seconds[REST] = total - backend.seconds.total()
    return {label: f"{seconds / total:.0%}" for label, seconds in backend.seconds.items()}


def run(rounds: int) -> None:
    backend, steps = TimedBackend(), rounds * STEPS
    columns = {
        "MFRec-1 update": measure_time_fractions(make_joint_learner(backend).step, backend, steps),
        "AIS step": measure_time_fractions(make_ais_annealer(backend, steps).step, backend, steps),
        "PCD-1 update": measure_time_fractions(
            make_rbm_learner(backend, "PCD").step, backend, steps
        ),
    }
    labels = dict.fromkeys([SPARSE, DENSE, UPDATE, *PRIMITIVES.values(), REST])
    rows = [(label, *(shares.get(label, "") for shares in columns.values())) for label in labels]
    print_table("Where the time goes", ["kernel", *columns], rows)
