"""cuBLAS and the driver's graphs, as ctypes would reach them. A function returns 0 or nothing."""

import ctypes

import numpy as np

from .counts import counts, recording, submit
from .cuda import get_current_stream


def load():
    return Cublas(), Driver()


def _by_columns(pointer, rows, columns, leading, data_type):
    assert leading == rows
    dtype = np.dtype({0: np.float32, 2: np.float16}[data_type])
    entries = (ctypes.c_byte * (rows * columns * dtype.itemsize)).from_address(pointer.value)
    return np.frombuffer(entries, dtype).reshape(columns, rows).T


class Cublas:
    def __init__(self):
        self.streams, self.modes = {}, {}

    def cublasCreate_v2(self, handle):
        handle._obj.value = id(handle._obj)

    def cublasSetMathMode(self, handle, mode):
        self.modes[handle.value] = mode

    def cublasSetStream_v2(self, handle, stream):
        self.streams[handle.value] = stream.value

    def cublasSetWorkspace_v2(self, handle, address, size):
        pass

    def cublasSgemm_v2(self, *arguments):
        *head, a, lda, b, ldb, beta, c, ldc = arguments
        self.cublasSgemmEx(*head, a, 0, lda, b, 0, ldb, beta, c, 0, ldc)

    def cublasSgemmEx(self, handle, transpose_a, transpose_b, m, n, k, alpha, *matrices):
        a, a_type, lda, b, b_type, ldb, beta, c, c_type, ldc = matrices
        assert self.streams[handle.value] == get_current_stream().ptr
        assert (alpha._obj.value, beta._obj.value, a_type, c_type) == (1, 0, b_type, 0)
        left = _by_columns(a, *((k, m) if transpose_a else (m, k)), lda, a_type)
        right = _by_columns(b, *((n, k) if transpose_b else (k, n)), ldb, b_type)
        left, right = left.T if transpose_a else left, right.T if transpose_b else right
        out = _by_columns(c, m, n, ldc, c_type)
        rounded = _tf32 if self.modes[handle.value] and not a_type else np.asarray

        def multiply():
            with np.errstate(all="ignore"):
                out[...] = rounded(np.float32(left)) @ rounded(np.float32(right))

        submit(multiply)


def _tf32(matrix):
    return ((matrix.view(np.uint32) + 0x1000) & 0xFFFFE000).view(np.float32)


class Graph:
    def __init__(self):
        self.nodes, self.memory, self.flags = [], [], []

    def run(self):
        for node in self.nodes:
            node()


class Driver:
    """Its graphs are straight lines, with loops."""

    def __init__(self):
        self.graphs, self.is_invalidated = {}, False

    def cuGraphCreate(self, handle, flags):
        graph = Graph()
        handle._obj.value = id(graph)
        self.graphs[id(graph)] = graph

    def cuGraphDestroy(self, handle):
        del self.graphs[handle.value]

    def cuStreamBeginCaptureToGraph(self, stream, handle, earlier, edges, count, mode):
        graph = self.graphs[handle.value]
        assert not recording and stream.value == get_current_stream().ptr
        assert list(earlier or []) == [id(node) for node in graph.nodes[-1:]]
        recording.append(graph)

    def cuStreamEndCapture(self, stream, handle):
        graph = recording.pop()
        if self.is_invalidated:
            self.is_invalidated = False
            del self.graphs[id(graph)]
            return 901  # CUDA_ERROR_STREAM_CAPTURE_INVALIDATED

    def cuStreamGetCaptureInfo_v2(self, stream, status, number, handle, last, count):
        last._obj.contents, count._obj.value = ctypes.c_void_p(id(recording[0].nodes[-1])), 1

    def cuCtxGetCurrent(self, context):
        pass

    def cuGraphConditionalHandleCreate(self, loop, handle, context, default, flags):
        flag = ctypes.c_uint()
        self.graphs[handle.value].flags.append((flag, default))
        loop._obj.value = ctypes.addressof(flag)

    def cuGraphAddNode(self, node, handle, earlier, count, parameters):
        graph, loop, inner = self.graphs[handle.value], parameters._obj, ctypes.c_void_p()
        assert list(earlier) == [id(graph.nodes[-1])] and ctypes.sizeof(loop) == 256
        self.cuGraphCreate(ctypes.byref(inner), 0)
        body, flag = self.graphs[inner.value], ctypes.c_uint.from_address(loop.handle)

        def repeat():
            while flag.value:
                body.run()

        graph.nodes.append(repeat)
        node._obj.value, loop.body = id(repeat), ctypes.pointer(inner)

    def cuGraphInstantiateWithFlags(self, ready, handle, flags):
        ready._obj.value = handle.value

    def cuGraphExecDestroy(self, ready):
        pass

    def cuGraphLaunch(self, ready, stream):
        assert stream.value == get_current_stream().ptr
        graph = self.graphs[ready.value]
        for flag, default in graph.flags:
            flag.value = default
        counts["launches"] += 1
        graph.run()
