"""One job on two threads, and two jobs of one thread each."""

import itertools
import multiprocessing
import os
from typing import Any

from dbmlib.backend.cpu import NumbaBackend

from .subjects import make_ais_annealer, make_joint_learner, make_rbm_learner
from .timing import Step, format_milliseconds, format_ratio, print_table, time_interleaved

AIS_STEPS = 100


def make_jobs(threads: int) -> dict[str, tuple[Step, int]]:
    """Each job's step, and how many make a turn."""
    backend = NumbaBackend(threads)
    anneal = make_ais_annealer(backend, AIS_STEPS).step
    return {
        "MFRec-1 update": (make_joint_learner(backend).step, 10),
        "AIS step": (lambda index: anneal(index % AIS_STEPS), AIS_STEPS),
        "PCD-1 update": (make_rbm_learner(backend, "PCD").step, 100),
    }


def set_affinity(cores: set[int]) -> None:
    """Turns are too short for the scheduler to part two jobs, as it does long ones."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, cores)


def train_on_signal(core: int, ready: Any, go: Any, done: Any) -> None:
    set_affinity({core})
    learner = make_joint_learner(NumbaBackend(threads=1))
    ready.set()
    for index in itertools.count():
        if go.wait() and done.is_set():
            return
        learner.step(index)


def add_concurrent_job(step: Step, steps: int, go: Any, cores: list[int]) -> Step:
    """``step``, with the second job running on the last core for the length of each turn."""

    def step_concurrently(index: int) -> None:
        if index % steps == 0:
            set_affinity(set(cores[:-1]))
            go.set()
        step(index)
        if index % steps == steps - 1:
            go.clear()
            set_affinity(set(cores))

    return step_concurrently


def run(rounds: int) -> None:
    has_affinity = hasattr(os, "sched_getaffinity")
    cores = sorted(os.sched_getaffinity(0) if has_affinity else range(os.cpu_count() or 1))
    if len(cores) < 2:
        print("\nThreads: not measured, since there is one core.")
        return
    one, two, rows = make_jobs(threads=1), make_jobs(threads=2), []
    context = multiprocessing.get_context("spawn")
    ready, go, done = (context.Event() for _ in range(3))
    second = context.Process(target=train_on_signal, args=(cores[-1], ready, go, done), daemon=True)
    second.start()
    while not ready.wait(1):
        if not second.is_alive():
            raise SystemExit("The second job did not start.")
    for name, (step, steps) in one.items():
        # The second job's last update runs on into the next turn, so that one needs only one core.
        turns = {
            "company": add_concurrent_job(step, steps, go, cores),
            "one": step,
            "two": two[name][0],
        }
        times = time_interleaved(turns, rounds, steps)
        gain, loss = (
            format_ratio(times["one"], times["two"]),
            format_ratio(times["company"], times["one"]),
        )
        rows.append(
            (name, format_milliseconds(times["one"]), format_milliseconds(times["two"]), gain, loss)
        )
    done.set()
    go.set()
    second.join()
    header = ["", "ms, one thread", "ms, two", "speed-up", "slowed by a second job"]
    print_table("Threads", header, rows)
