"""The instructions that threads need: atomics, waiting, and calls through an address."""

import os
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from .target import IS_X86
from .vector import INT32, call_llvm, instruction

INT64 = ir.IntType(64)
JOB = types.UniTuple(types.int64, 2)  # the addresses of an entry point and of its arguments
ENTRY_POINT = ir.FunctionType(ir.VoidType(), [INT64, INT64])
FLUSH_DENORMALS = 0x8040  # MXCSR's flush-to-zero and denormals-are-zero bits


@instruction
def atomic_read(typer: Any, pointer: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        return builder.load_atomic(values[0], "acquire", 8)

    return types.int64(pointer), emit


def _atomic(operation: str) -> Any:
    def fetch_and_modify(typer: Any, pointer: Any, operand: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
            return builder.atomic_rmw(operation, *values, "acq_rel")

        return types.int64(pointer, types.int64), emit

    return instruction(fetch_and_modify)


atomic_add = _atomic("add")
atomic_swap = _atomic("xchg")


@instruction
def pause(typer: Any) -> Any:
    """Tell the core that this loop only waits."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        if IS_X86:
            call_llvm(builder, "llvm.x86.sse2.pause", ir.VoidType(), [])

    return types.void(), emit


@instruction
def disable_unrolling(typer: Any) -> Any:
    """Keep LLVM from splitting this loop into an unrolled part and a remainder.

    When a loop is short and its length varies, each exit is a mispredicted branch.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        call_llvm(builder, "llvm.sideeffect", ir.VoidType(), []).attributes.add("convergent")

    return types.void(), emit


@instruction
def yield_core(typer: Any) -> Any:
    """Let another thread have this core, if one wants it."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        if os.name == "posix":
            call_llvm(builder, "sched_yield", INT32, [])

    return types.void(), emit


@instruction
def bind(typer: Any, task: Any, arguments: Any) -> Any:
    """The job ``task(index, *arguments)``, which any thread may run until the caller returns."""
    task_signature = typer.resolve_function_type(task, (types.int64, *arguments), {})
    compiled = task.dispatcher.overloads[task_signature.args]

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        saved = cgutils.alloca_once_value(builder, values[1])
        entry = ir.Function(builder.module, ENTRY_POINT, builder.module.get_unique_name("entry"))
        entry.linkage = "internal"
        inside = ir.IRBuilder(entry.append_basic_block())
        index, address = entry.args
        restored = cgutils.unpack_tuple(inside, inside.load(inside.inttoptr(address, saved.type)))
        context.add_linking_libs([compiled.library])
        context.call_internal_no_propagate(
            inside, compiled.fndesc, task_signature, [index, *restored]
        )
        inside.ret_void()
        return context.make_tuple(
            builder, JOB, [builder.ptrtoint(p, INT64) for p in (entry, saved)]
        )

    return JOB(task, arguments), emit


@instruction
def run_task(typer: Any, job: Any, index: Any) -> Any:
    """Run one task of a job. On x86, where denormals are slow, they count as zero meanwhile."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def access_mode(how: str, slot: ir.Value) -> None:
            address = builder.bitcast(slot, cgutils.voidptr_t)
            call_llvm(builder, f"llvm.x86.sse.{how}mxcsr", ir.VoidType(), [address])

        entry, arguments = cgutils.unpack_tuple(builder, values[0])
        if IS_X86:
            default_mode, flushing = (cgutils.alloca_once(builder, INT32) for _ in range(2))
            access_mode("st", default_mode)
            builder.store(builder.or_(builder.load(default_mode), INT32(FLUSH_DENORMALS)), flushing)
            access_mode("ld", flushing)
        builder.call(builder.inttoptr(entry, ENTRY_POINT.as_pointer()), [values[1], arguments])
        if IS_X86:
            access_mode("ld", default_mode)

    return types.void(JOB, types.int64), emit
