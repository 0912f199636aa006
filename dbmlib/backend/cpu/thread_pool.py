"""The worker threads that run a kernel's tasks.

Numba's own pools either die in a fork or abort when two Python threads call at once.
"""

import atexit
import contextlib
import ctypes
import os
import sys
import threading
import time
from typing import Any

import numpy as np

from .task_queue import create_queue, work_until_idle

MAX_DEFAULT_THREADS = 8  # a batch of 100 has no work for more
MIN_PARALLEL_WORK = 16_384  # in elements touched; below it a hand-over costs more than it saves

_LIBC: Any = ctypes.CDLL(None) if sys.platform == "linux" else None


class ThreadPool:
    """The caller and ``threads - 1`` workers, which start when first needed and sleep when idle."""

    def __init__(self, threads: int) -> None:
        self.threads = threads
        self._serial_queue = create_queue(1)
        self._reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)
        atexit.register(self._wait_until_idle)

    def get_queue(self, work: int) -> np.ndarray:
        """The queue for a kernel that touches about ``work`` elements."""
        if work < MIN_PARALLEL_WORK:
            return self._serial_queue
        if self._active_count < self.threads - 1:
            self._wake_workers()
        return self._queue

    def _reset(self) -> None:
        self._queue = create_queue(self.threads)
        self._condition = threading.Condition()
        self._workers: list[threading.Thread] = []
        self._active_count = 0

    def _wake_workers(self) -> None:
        with self._condition:
            for thread in range(len(self._workers) + 1, self.threads):
                worker = threading.Thread(target=self._run_worker, args=[thread], daemon=True)
                worker.start()
                self._workers.append(worker)
            self._set_worker_affinity()
            self._active_count = len(self._workers)
            self._condition.notify_all()

    def _set_worker_affinity(self) -> None:
        """Linux may wake a thread on its waker's core, and leave it there while another idles."""
        if sys.platform == "linux":
            others = os.sched_getaffinity(0) - {_LIBC.sched_getcpu()}
            with contextlib.suppress(OSError):  # there may be no other
                for worker in self._workers:
                    os.sched_setaffinity(worker.native_id or 0, others)

    def _run_worker(self, thread: int) -> None:
        while True:
            work_until_idle(self._queue, thread)
            with self._condition:
                self._active_count -= 1
                self._condition.wait()

    def _wait_until_idle(self) -> None:
        """Python frees the machine code as it exits, so no worker may still be running it."""
        deadline = time.monotonic() + 1
        while self._active_count > 0 and time.monotonic() < deadline:
            time.sleep(0.001)


def get_default_thread_count() -> int:
    """``NUMBA_NUM_THREADS``, or else ``OMP_NUM_THREADS``, or else the cores at hand."""
    for variable in ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS"):
        outermost = os.environ.get(variable, "").split(",")[0].strip()
        if outermost.isdecimal() and int(outermost) > 0:
            return int(outermost)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, MAX_DEFAULT_THREADS)
