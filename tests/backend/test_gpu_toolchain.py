"""Checks against real CuPy and NVRTC, from the gpu-checks extra. They need no GPU or driver."""

import ast
import ctypes
import inspect
import re
from functools import reduce
from importlib.util import find_spec
from pathlib import Path

import fake_cupy
import pytest

import dbmlib
from dbmlib.backend.gpu import blas, graph
from dbmlib.backend.gpu.launch import PARAMETERS, SOURCE, SOURCE_WITH_LOOPS


@pytest.fixture(scope="module")
def cupy(skip_or_fail):
    if find_spec("cupy") is None:
        skip_or_fail("CuPy is not installed: pip install -e '.[gpu-checks]'")
    import cupy

    return cupy


@pytest.mark.parametrize("architecture", ["60", "75", "80", "90"])
@pytest.mark.parametrize("source", [SOURCE, SOURCE_WITH_LOOPS], ids=["plain", "loops"])
def test_nvrtc_compiles_every_kernel(cupy, source, architecture, monkeypatch):
    compiler = cupy.cuda.compiler
    # CuPy remembers these options for each device, and so would ask the driver for one.
    options = compiler._get_arch_for_options_for_nvrtc.__wrapped__
    monkeypatch.setattr(compiler, "_get_arch_for_options_for_nvrtc", options)
    as_for_a_raw_module = ("--std=c++17", "-ftz=true")
    cubin, _ = compiler.compile_using_nvrtc(source, as_for_a_raw_module, arch=architecture)
    assert cubin.startswith(b"\x7fELF")
    assert (b"cudaGraphSetConditional" in cubin) == (source is SOURCE_WITH_LOOPS)
    assert len(PARAMETERS) == SOURCE.count("__global__")
    assert [name for name in PARAMETERS if f".text.{name}\0".encode() not in cubin] == []


def get_stand_in_api():
    """Each name of the stand-in, which is all that the tested code can have used."""
    names = {name: getattr(fake_cupy, name) for name in fake_cupy.__all__ if name != "cuda"}
    runtime = fake_cupy.cuda.runtime
    names |= {f"cuda.runtime.{name}": getattr(runtime, name) for name in runtime.__all__}
    names |= {f"cuda.{name}": getattr(fake_cupy.cuda, name) for name in ("Stream", "Event")}
    names["cuda.get_current_stream"] = fake_cupy.cuda.get_current_stream
    for kind in (fake_cupy.cuda.Stream, fake_cupy.cuda.Event):
        methods = (name for name in vars(kind) if not name.startswith("__"))
        names |= {f"cuda.{kind.__name__}.{name}": getattr(kind, name) for name in methods}
    for kind in (fake_cupy.ndarray, fake_cupy.RawModule, fake_cupy.raw.RawKernel):
        for name, member in vars(kind).items():
            if isinstance(member, property) or (inspect.isfunction(member) and name != "__init__"):
                names[f"{kind.__name__}.{name}"] = member
    return names


def resolve_attribute(module, dotted):
    return reduce(getattr, dotted.split("."), module)


def get_parameters(function):
    """Names in order. CuPy's compiled functions give them only in their docstring's first line."""
    try:
        return list(inspect.signature(function).parameters)
    except ValueError:
        listed = re.match(r"[\w.]+\((.*)\)", function.__doc__)[1]
        return [part.split("=")[0].split()[-1].lstrip("*") for part in listed.split(",") if part]


def test_real_cupy_has_every_name_of_the_stand_in(cupy):
    for dotted in get_stand_in_api():
        *path, name = dotted.split(".")
        assert name in dir(reduce(getattr, path, cupy)), dotted
    assert hasattr(cupy._core.flags.Flags, "c_contiguous")


def test_real_cupy_takes_the_stand_ins_parameters(cupy):
    for dotted, ours in get_stand_in_api().items():
        if not callable(ours) or "__" in dotted or dotted == "ndarray":
            continue
        real = resolve_attribute(cupy, dotted)
        if isinstance(real, cupy.ufunc):
            assert real.nin == len(inspect.signature(ours).parameters), dotted
            continue
        reference_values = get_parameters(real)
        for position, parameter in enumerate(inspect.signature(ours).parameters.values()):
            allowed = (
                reference_values
                if parameter.kind is parameter.KEYWORD_ONLY
                else [reference_values[position]]
            )
            assert parameter.name in allowed, dotted


def test_real_cupy_has_every_name_that_the_source_takes_from_xp(cupy):
    """Including those on paths that no test runs."""
    used = set()
    for path in Path(dbmlib.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Attribute):
                used.update(re.findall(r"^(?:\w+\.)*xp\.([\w.]+)$", ast.unparse(node)))
    assert {"RawModule", "cuda.runtime.getDeviceCount", "concatenate"} <= used
    for dotted in used:
        assert resolve_attribute(cupy, dotted) is not None


def test_what_goes_to_the_driver_and_cublas_is_what_nvidias_bindings_would_send(cupy):
    from cuda.bindings import driver
    from nvmath.bindings import cublas

    assert graph.RELAXED == driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
    assert graph.RESET_AT_LAUNCH == driver.CU_GRAPH_COND_ASSIGN_DEFAULT
    assert blas.TF32 == cublas.Math.TF32_TENSOR_OP_MATH
    assert (blas.R_32F, blas.R_16F) == (cupy.cuda.runtime.CUDA_R_32F, cupy.cuda.runtime.CUDA_R_16F)
    assert blas.FULL_PRECISION == cublas.Math.DEFAULT_MATH
    reference_values = driver.CUgraphNodeParams()
    reference_values.type = driver.CUgraphNodeType.CU_GRAPH_NODE_TYPE_CONDITIONAL
    reference_values.conditional.type = driver.CUgraphConditionalNodeType.CU_GRAPH_COND_TYPE_WHILE
    (
        reference_values.conditional.handle,
        reference_values.conditional.size,
        reference_values.conditional.ctx,
    ) = 77, 1, 99
    ours = graph.LoopNode(graph.CONDITIONAL, handle=77, kind=graph.WHILE, bodies=1, context=99)
    assert bytes(ours) == ctypes.string_at(reference_values.getPtr(), ctypes.sizeof(ours))
