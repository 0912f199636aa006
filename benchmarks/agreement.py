"""Check that a baseline computes what we do, by giving it our random numbers."""

import contextlib
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import numpy as np

from dbmlib.backend import Backend, Stream
from dbmlib.backend.stream import generate_uniforms

from .toolkits import Kit

ROUNDING_MARGIN = 1e-4  # a probability this near its random number may round to either side of it
TOLERANCE = 1e-3


@contextlib.contextmanager
def share_random_draws(backend: Backend, stream: Stream, kit: Kit) -> Iterator[None]:
    """The kit's draws follow the back end's, in order, and must come out the same."""
    drawn: deque[tuple[np.ndarray, np.ndarray]] = deque()

    def recording(primitive: Callable[..., Any]) -> Callable[..., Any]:
        def record(*arguments: Any, **keywords: Any) -> Any:
            start = np.uint64(stream.state)
            states = primitive(*arguments, **keywords)
            drawn.append((generate_uniforms(start, states.shape), backend.to_host(states)))
            return states

        return record

    def replay(probabilities: Any) -> Any:
        numbers, states = drawn.popleft()
        margin = kit.to_host(probabilities) - numbers
        if not np.all(np.where(states == 1, margin, -margin) > -ROUNDING_MARGIN):
            raise SystemExit(f"The {kit.name} baseline samples another distribution than ours.")
        return kit.array(states)

    names = ("draw", "sample_from_logits", "anneal_summed_out")
    recorders = {name: recording(getattr(backend, name)) for name in names}
    with mock.patch.multiple(backend, **recorders), mock.patch.object(kit, "bernoulli", replay):
        yield


def require_close(what: str, baseline_values: np.ndarray, ours: np.ndarray) -> None:
    error = np.linalg.norm(baseline_values - ours)
    if not error <= TOLERANCE * np.linalg.norm(ours):
        raise SystemExit(f"The baseline's {what} differs from ours by {error:g}.")
