"""The loop around every long computation: its progress, its clock and its checkpoints."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from typing import Any, Protocol

from filelock import FileLock, Timeout

from ..backend import Backend
from ..support.atomic import LOCK_TIMEOUT, PathLike, resolve_path
from ..support.progress import progress_bar
from .checkpoint import Checkpoint
from .replay import take_steps

MIN_SAVE_INTERVAL = 1.0  # when epochs are short
MAX_SAVE_INTERVAL = 60.0  # when they are long
MAX_SAVE_TIME_FRACTION = 0.04  # at most, however large the state


class Learner(Protocol):
    backend: Backend
    state: Any  # all that changes
    epochs: int
    steps_an_epoch: int

    def identity(self) -> Mapping[str, Any]:
        """The settings, and fingerprints of the inputs, that decide the result."""

    def step(self, index: int) -> None: ...

    def end_epoch(self, epoch: int, seconds: float) -> None:
        """``epoch`` counts from 1; ``seconds`` is the time that all steps so far have taken.

        It raises ``StopIteration`` to end the run, which then counts as finished.
        """


def run(learner: Learner, description: str, path: PathLike | None) -> float:
    """Take every step that is not yet in the checkpoint at ``path``. Returns the steps' seconds."""
    with nullcontext() if path is None else _lock_checkpoint(path):
        return _run_steps(learner, description, path)


@contextmanager
def _lock_checkpoint(path: PathLike) -> Iterator[None]:
    """Raise ValueError if another process or thread is using the checkpoint at ``path``."""
    target = resolve_path(path)
    lock_path = target.with_name(f".{target.name}.lock")
    lock = FileLock(lock_path)
    try:
        lock.acquire(timeout=LOCK_TIMEOUT)
    except Timeout:
        raise ValueError(
            f"another run is using the checkpoint {path}: wait for it, or pass another path"
        ) from None
    except OSError:  # a finished checkpoint still resumes from a read-only directory
        if not target.is_file():
            raise
    try:
        yield
    finally:
        if lock.is_locked:
            with suppress(OSError):
                lock_path.unlink()
            lock.release()


def _run_steps(learner: Learner, description: str, path: PathLike | None) -> float:
    checkpoint, done, seconds, min_interval = None, 0, 0.0, 0.0
    if path is not None:
        checkpoint = Checkpoint(path, learner.identity(), learner.backend)
        learner.state, done, seconds = checkpoint.resume(learner.state)
        if done == 0:  # so that a path that cannot be written fails now, and not hours later
            min_interval = _save_checkpoint(checkpoint, learner, done, seconds)
    total = learner.epochs * learner.steps_an_epoch
    with progress_bar(description, total, done) as bar:
        started = saved = time.perf_counter()
        while done < total:
            step_count = take_steps(
                learner, done, learner.steps_an_epoch - done % learner.steps_an_epoch
            )
            done += step_count
            bar.update(step_count)
            epoch, step_in_epoch = divmod(done, learner.steps_an_epoch)
            affordable = time.perf_counter() - saved >= min_interval
            overdue = affordable and time.perf_counter() - saved > MAX_SAVE_INTERVAL
            if step_in_epoch and not (checkpoint and overdue):
                continue
            learner.backend.wait()
            seconds += time.perf_counter() - started
            if not step_in_epoch:
                try:
                    learner.end_epoch(epoch, seconds)
                except StopIteration:
                    done = total
            due = affordable and time.perf_counter() - saved > MIN_SAVE_INTERVAL
            if checkpoint and (due or overdue or done == total):
                min_interval = _save_checkpoint(checkpoint, learner, done, seconds)
                saved = time.perf_counter()
            started = time.perf_counter()
    return seconds


def _save_checkpoint(checkpoint: Checkpoint, learner: Learner, done: int, seconds: float) -> float:
    """Returns the seconds of work that must pass before saving is worth its cost again."""
    started = time.perf_counter()
    checkpoint.save(learner.state, done, seconds)
    return (time.perf_counter() - started) / MAX_SAVE_TIME_FRACTION
