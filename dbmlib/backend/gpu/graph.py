"""Record one step's launches as a CUDA graph, and replay it for the steps that follow.

A step's kernels take microseconds each, far less than Python needs to launch them. A replay
launches them all at once. It computes the same bits as the step itself.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from ctypes import POINTER, Structure, byref, c_char, c_int, c_size_t, c_uint64, c_void_p
from typing import Any

import numpy as np

from .launch import Kernel, numbers
from .libraries import Library

RELAXED = 2  # other threads may use the GPU meanwhile
CONDITIONAL, WHILE, RESET_AT_LAUNCH = 13, 1, 1
REPLAYS_PER_ROUND = 25  # two rounds are queued at most, so that Ctrl-C takes effect


class LoopNode(Structure):
    """The driver's ``CUgraphNodeParams``, for a conditional node."""

    _fields_ = (
        ("type", c_int),
        ("reserved", c_int * 3),
        ("handle", c_uint64),
        ("kind", c_int),
        ("bodies", c_int),
        ("body", POINTER(c_void_p)),
        ("context", c_void_p),
        ("rest", c_char * 208),
    )


class Recorder(threading.local):
    """Each thread records on a stream of its own, and replays on its current one."""

    def __init__(self, xp: Any, driver: Library, next_numbers: Kernel) -> None:
        self.xp, self.driver, self.next_numbers = xp, driver, next_numbers
        self.stream = xp.cuda.Stream(non_blocking=True)
        # For all the thread's jobs: CuPy keeps freed memory for the stream that took it.
        self.thread_stream = xp.cuda.Stream(non_blocking=True)
        self.pointer = c_void_p(self.stream.ptr)
        self.graph: c_void_p | None = None  # while recording
        self.is_capturing = self.graph_is_valid = False

    def replay(self, first: Callable[[], None], rest: Callable[[], None], steps: int) -> None:
        """Run ``first``. Then record ``rest``, which does the same, and run it ``steps`` times.

        The recording's temporary arrays go back to its stream's own pool, where nothing else
        takes them before the next recording.
        """
        xp, driver, before = self.xp, self.driver, numbers.passed
        first()
        value_count = max(1, numbers.passed - before)
        current_values, table = (
            xp.zeros(value_count, np.uint64),
            xp.zeros((value_count, steps), np.uint64),
        )
        step = xp.zeros(1, np.int64)
        numbers.address, numbers.varying = current_values.data.ptr, []
        graph, executable = c_void_p(), c_void_p()
        with ExitStack() as after:
            driver.cuGraphCreate(byref(graph), 0)
            self.graph_is_valid = True
            after.callback(lambda: self.graph_is_valid and driver.cuGraphDestroy(graph))
            with self._capture(graph):
                self.next_numbers.launch_per_row(
                    (1, value_count), current_values, table, steps, step
                )
                rest()
            if numbers.varying:
                table[: len(numbers.varying)] = xp.asarray(np.stack(numbers.varying))
            driver.cuGraphInstantiateWithFlags(byref(executable), graph, c_uint64(0))
            after.callback(driver.cuGraphExecDestroy, executable)
            self._launch(executable, steps)

    @contextmanager
    def loop(self) -> Iterator[int]:
        """What is recorded within repeats, until a kernel tells the yielded handle to stop."""
        driver, handle, node, context = self.driver, c_uint64(), c_void_p(), c_void_p()
        driver.cuCtxGetCurrent(byref(context))
        driver.cuGraphConditionalHandleCreate(
            byref(handle), self.graph, context, 1, RESET_AT_LAUNCH
        )
        last, count = POINTER(c_void_p)(), c_size_t()
        driver.cuStreamGetCaptureInfo_v2(
            self.pointer, byref(c_int()), None, None, byref(last), byref(count)
        )
        dependencies = (c_void_p * count.value)(*last[: count.value])
        self._end()
        loop = LoopNode(CONDITIONAL, handle=handle.value, kind=WHILE, bodies=1, context=context)
        driver.cuGraphAddNode(byref(node), self.graph, dependencies, count, byref(loop))
        self._begin(c_void_p(loop.body[0]))
        yield handle.value
        self._end()
        self._begin(self.graph, node)

    @contextmanager
    def _capture(self, graph: c_void_p) -> Iterator[None]:
        with self.stream:
            self._begin(graph)
            self.graph = graph
            try:
                yield
                self._end()
            finally:
                self.graph = None
                if self.is_capturing:
                    with suppress(RuntimeError):  # the error that interrupted it names the cause
                        self._end()

    def _begin(self, graph: c_void_p | None, *after: c_void_p) -> None:
        dependencies = (c_void_p * len(after))(*after) if after else None
        self.driver.cuStreamBeginCaptureToGraph(
            self.pointer, graph, dependencies, None, c_size_t(len(after)), RELAXED
        )
        self.is_capturing = True

    def _end(self) -> None:
        """Ending an invalidated capture fails, and the driver then destroys the graph itself."""
        self.is_capturing = self.graph_is_valid = False
        self.driver.cuStreamEndCapture(self.pointer, byref(c_void_p()))
        self.graph_is_valid = True

    def _launch(self, executable: c_void_p, replay_count: int) -> None:
        cuda = self.xp.cuda
        stream, rounds = c_void_p(cuda.get_current_stream().ptr), deque[Any]()
        for done in range(0, replay_count, REPLAYS_PER_ROUND):
            for _ in range(min(REPLAYS_PER_ROUND, replay_count - done)):
                self.driver.cuGraphLaunch(executable, stream)
            rounds.append(cuda.Event(block=True, disable_timing=True))
            rounds[-1].record()
            if len(rounds) > 1:
                rounds.popleft().synchronize()
        rounds[-1].synchronize()
