"""A SIMD vector type for Numba, with arithmetic.

A vector may be wider than a register: LLVM splits it over as many as the target needs, so the
same kernel is right on every processor. A scalar beside a vector is repeated across its lanes.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from .target import HAS_AVX512, LANES

INT32 = ir.IntType(32)


class Vector(types.Type):
    def __init__(self, dtype: types.Type, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Vector({dtype}, {width})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.width))


def instruction(define: Callable) -> Any:
    """An intrinsic: ``define`` maps argument types to a signature and an emitter of LLVM IR."""
    return intrinsic(prefer_literal=True)(define)


def call_llvm(builder: Any, name: str, returns: ir.Type, arguments: Sequence[ir.Value]) -> ir.Value:
    signature = ir.FunctionType(returns, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def shuffle(builder: Any, first: ir.Value, second: ir.Value, lanes: Sequence[int]) -> ir.Value:
    return builder.shuffle_vector(first, second, ir.VectorType(INT32, len(lanes))(list(lanes)))


def repeat(builder: Any, scalar: ir.Value, width: int) -> ir.Value:
    single = builder.insert_element(ir.VectorType(scalar.type, 1)(None), scalar, INT32(0))
    return shuffle(builder, single, single, [0] * width)


def _first_vector(*kinds: types.Type) -> Any:
    return next((kind for kind in kinds if isinstance(kind, Vector)), None)


def _as_vectors(context: Any, builder: Any, signature: Any, values: Sequence[ir.Value]) -> list:
    vector = _first_vector(*signature.args)
    return [
        value
        if isinstance(kind, Vector)
        else repeat(builder, context.cast(builder, value, kind, vector.dtype), vector.width)
        for kind, value in zip(signature.args, values, strict=True)
    ]


def _define_operator(operation: Callable, on_floats: str | None, on_integers: str | None) -> None:
    type_callable(operation)(lambda context: lambda left, right: _first_vector(left, right))

    @lower_builtin(operation, Vector, Vector)
    @lower_builtin(operation, Vector, types.Number)
    @lower_builtin(operation, types.Number, Vector)
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        name = on_floats if isinstance(signature.return_type.dtype, types.Float) else on_integers
        return getattr(builder, str(name))(*_as_vectors(context, builder, signature, values))


_define_operator(operator.add, "fadd", "add")
_define_operator(operator.sub, "fsub", "sub")
_define_operator(operator.mul, "fmul", "mul")
_define_operator(operator.truediv, "fdiv", None)
_define_operator(operator.xor, None, "xor")
_define_operator(operator.lshift, None, "shl")
_define_operator(operator.rshift, None, "lshr")


@instruction
def broadcast_float(typer: Any, value: Any, width: Any) -> Any:
    """``width`` float32 copies of ``value``."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        return repeat(builder, values[0], width.literal_value)

    return Vector(types.float32, width.literal_value)(types.float32, width), emit


@instruction
def get_lane_indices(typer: Any, dtype: Any, width: Any) -> Any:
    """0, 1, 2 and so on."""
    vector = Vector(dtype.instance_type, width.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        return context.get_value_type(vector)(list(range(vector.width)))

    return vector(dtype, width), emit


@instruction
def fma(typer: Any, left: Any, right: Any, addend: Any) -> Any:
    """``left * right + addend``, rounded once where the processor can."""
    vector = _first_vector(left, right, addend)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        operands = _as_vectors(context, builder, signature, values)
        name = f"llvm.fmuladd.v{vector.width}f{vector.dtype.bitwidth}"
        return call_llvm(builder, name, operands[0].type, operands)

    return vector(left, right, addend), emit


@instruction
def absolute(typer: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        return call_llvm(builder, f"llvm.fabs.v{vector.width}f32", values[0].type, values)

    return vector(vector), emit


def _define_select(comparison: str) -> Any:
    """Define ``then if left <comparison> right else otherwise`` by lane. NaN compares false."""

    def select(typer: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
            first, second, *choices = _as_vectors(context, builder, signature, values)
            return builder.select(builder.fcmp_ordered(comparison, first, second), *choices)

        return _first_vector(left, right)(left, right, then, otherwise), emit

    return instruction(select)


select_if_less, select_if_equal = _define_select("<"), _define_select("==")


@instruction
def view(typer: Any, vector: Any, dtype: Any) -> Any:
    """The same bits as lanes of another type."""
    lane = dtype.instance_type
    viewed = Vector(lane, vector.width * vector.dtype.bitwidth // lane.bitwidth)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        return builder.bitcast(values[0], context.get_value_type(viewed))

    return viewed(vector, dtype), emit


@instruction
def as_float(typer: Any, vector: Any, dtype: Any) -> Any:
    """Signed integers as floats, or floats as wider ones."""
    converted = Vector(dtype.instance_type, vector.width)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        convert = builder.fpext if isinstance(vector.dtype, types.Float) else builder.sitofp
        return convert(values[0], context.get_value_type(converted))

    return converted(vector, dtype), emit


@instruction
def as_integer(typer: Any, vector: Any, dtype: Any) -> Any:
    """Signed integers of another width. Narrowing keeps the low bits."""
    converted = Vector(dtype.instance_type, vector.width)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        widens = dtype.instance_type.bitwidth > vector.dtype.bitwidth
        convert = builder.sext if widens else builder.trunc
        return convert(values[0], context.get_value_type(converted))

    return converted(vector, dtype), emit


@instruction
def interleave(typer: Any, even: Any, odd: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        lanes = [lane // 2 + even.width * (lane % 2) for lane in range(2 * even.width)]
        return shuffle(builder, values[0], values[1], lanes)

    return Vector(even.dtype, 2 * even.width)(even, odd), emit


@instruction
def multiply_pairs(typer: Any, left: Any, right: Any) -> Any:
    """``left[2i] * right[2i] + left[2i + 1] * right[2i + 1]``, from int16 to int32."""
    name = "llvm.x86.avx512.pmaddw.d.512" if HAS_AVX512 else "llvm.x86.avx2.pmadd.wd"

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        parts = []
        for first in range(0, left.width, 2 * LANES):
            registers = [shuffle(builder, v, v, range(first, first + 2 * LANES)) for v in values]
            parts.append(call_llvm(builder, name, ir.VectorType(INT32, LANES), registers))
        while len(parts) > 1:
            pairs, lanes = zip(parts[::2], parts[1::2], strict=True), range(2 * parts[0].type.count)
            parts = [shuffle(builder, low, high, lanes) for low, high in pairs]
        return parts[0]

    return Vector(types.int32, left.width // 2)(left, right), emit


def _reduction(combine: Callable[[Any, ir.Value, ir.Value], ir.Value]) -> Any:
    def across_lanes(typer: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
            rest = values[0]
            while (half := rest.type.count // 2) > 0:
                low = shuffle(builder, rest, rest, range(half))
                rest = combine(builder, low, shuffle(builder, rest, rest, range(half, 2 * half)))
            return builder.extract_element(rest, INT32(0))

        return vector.dtype(vector), emit

    return instruction(across_lanes)


lane_sum = _reduction(lambda builder, low, high: builder.fadd(low, high))
lane_product = _reduction(lambda builder, low, high: builder.fmul(low, high))
lane_max = _reduction(
    lambda builder, low, high: builder.select(builder.fcmp_ordered("<", low, high), high, low)
)
