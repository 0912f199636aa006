"""The queue through which a kernel distributes its tasks to worker threads.

Each thread starts on its own run of consecutive tasks, so that the same data tends to stay in the
same core's cache, and then takes what the others have left. So nobody waits for a late thread.
Tasks write apart and never depend on the thread count, so neither do results.
"""

import numpy as np
from numba import types

from .atomics import atomic_add, atomic_read, atomic_swap, pause, run_task, yield_core
from .jit import QUEUE, inlined, kernel, routine
from .memory import offset_pointer

# Offsets into the queue. What different threads write lies in different cache lines.
FIELD_STRIDE = 16
THREADS, TAKEN, ENTRY, UNFINISHED, FIRST_RUN = range(0, 5 * FIELD_STRIDE, FIELD_STRIDE)
ARGUMENTS = ENTRY + 1
UNCLAIMED, END = 0, 1  # within a thread's run

SPINS_BEFORE_YIELD = 256
SPINS_BEFORE_SLEEP = 64 * SPINS_BEFORE_YIELD  # outlasts the Python between two kernels


def create_queue(threads: int) -> np.ndarray:
    queue = np.zeros(FIRST_RUN + threads * FIELD_STRIDE, np.int64)
    queue[THREADS] = threads
    return queue


@inlined
def _spin_or_yield(spins: int) -> None:
    pause()
    if spins % SPINS_BEFORE_YIELD == 0:
        yield_core()


@routine
def _claim_tasks(queue: np.ndarray, thread: int) -> None:
    finished = 0
    for offset in range(queue[THREADS]):
        run = FIRST_RUN + (thread + offset) % queue[THREADS] * FIELD_STRIDE
        while True:
            unclaimed = atomic_add(offset_pointer(queue, run + UNCLAIMED), -1)
            if unclaimed <= 0:
                break
            run_task((queue[ENTRY], queue[ARGUMENTS]), queue[run + END] - unclaimed)
            finished += 1
    atomic_add(offset_pointer(queue, UNFINISHED), -finished)


@routine
def run_parallel(queue: np.ndarray, job: tuple[int, int], tasks: int) -> None:
    """Run a job's tasks: with the workers, unless they are serving another caller."""
    threads = queue[THREADS]
    if min(tasks, threads) < 2 or atomic_swap(offset_pointer(queue, TAKEN), 1):
        for index in range(tasks):
            run_task(job, index)
        return
    queue[ENTRY], queue[ARGUMENTS] = job
    atomic_swap(offset_pointer(queue, UNFINISHED), tasks)
    for thread in range(threads):
        run, end = FIRST_RUN + thread * FIELD_STRIDE, (thread + 1) * tasks // threads
        queue[run + END] = end
        atomic_swap(offset_pointer(queue, run + UNCLAIMED), end - thread * tasks // threads)
    _claim_tasks(queue, np.int64(0))
    spins = 0
    while atomic_read(offset_pointer(queue, UNFINISHED)):
        spins += 1
        _spin_or_yield(spins)
    atomic_swap(offset_pointer(queue, TAKEN), 0)


@kernel(QUEUE, types.int64)
def work_until_idle(queue: np.ndarray, thread: int) -> None:
    spins = 0
    while spins < SPINS_BEFORE_SLEEP:
        if atomic_read(offset_pointer(queue, FIRST_RUN + thread * FIELD_STRIDE + UNCLAIMED)) > 0:
            _claim_tasks(queue, thread)
            spins = 0
        spins += 1
        _spin_or_yield(spins)
