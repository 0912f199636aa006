"""Take many steps at once, on a back end that can record one and replay it.

A step is recorded by calling it with an array of indices. What it works out from its index, such
as the rate, is then an array too, and the device reads each step's own entry.
"""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any

import numpy as np

from ..backend import Backend, Number, Stream
from ..backend.stream import WORD
from .checkpoint import collect_leaves

MIN_REPLAY_STEPS, MAX_REPLAY_STEPS = 8, 2000  # fewer do not repay the recording


def vectorize_over_steps(method: Callable[..., Any]) -> Callable[..., Any]:
    """Let a method of a step's index take an array of them, with the very same rounding."""

    @wraps(method)
    def for_each(self: Any, index: Number, *rest: Any) -> Any:
        if isinstance(index, np.ndarray):
            return np.transpose([method(self, one, *rest) for one in index.tolist()])
        return method(self, index, *rest)

    return for_each


def get_first_index(index: Number) -> int:
    """For what all the steps of a recording have in common, such as their epoch."""
    return int(index[0]) if isinstance(index, np.ndarray) else index


def take_steps(learner: Any, first: int, max_steps: int) -> int:
    """Take step ``first`` and perhaps more, up to ``max_steps`` in all. Returns how many.

    ``learner.count_replayable_steps(index)``, if defined, counts the steps that share one graph.
    """
    backend: Backend = learner.backend
    replayable = backend.replays and hasattr(learner, "count_replayable_steps")
    count = (
        min(max_steps, MAX_REPLAY_STEPS, learner.count_replayable_steps(first)) if replayable else 1
    )
    if count < MIN_REPLAY_STEPS:
        learner.step(first)
        return 1
    streams = [leaf for leaf in collect_leaves(learner.state) if isinstance(leaf, Stream)]
    starts = [stream.state for stream in streams]
    carried: list[Any] = []  # the replays write to these, so they must outlive the recording

    def rest() -> None:
        later = np.arange(1, count, dtype=np.uint64)
        for stream, start in zip(streams, starts, strict=True):
            stream.state = start + later * ((stream.state - start) & WORD)
        carried.extend(collect_leaves(learner.state))
        learner.step(np.arange(first + 1, first + count))
        for old, new in zip(carried, collect_leaves(learner.state), strict=True):
            if new is not old and isinstance(old, backend.xp.ndarray):
                old[...] = new  # where the next replay reads it
        for stream in streams:
            stream.state = int(stream.state[-1])

    backend.replay(partial(learner.step, first), rest, count - 1)
    return count


def run_steps(learner: Any, steps: int, progress: Callable[[int], object] = int) -> None:
    """For work that needs no clock or checkpoint."""
    done = 0
    while done < steps:
        step_count = take_steps(learner, done, steps - done)
        done += step_count
        progress(step_count)
