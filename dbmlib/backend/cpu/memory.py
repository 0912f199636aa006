"""Moving vectors to and from memory. Nothing here checks a bound."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from .jit import inlined
from .target import FEATURES, HAS_AVX512, LANES
from .vector import INT32, Vector, call_llvm, instruction, repeat, shuffle

Pointer = Any  # a compiled kernel's address of an array element
Strided = tuple[Pointer, int]  # a matrix: its first element, and the step from row to row
FLOAT = ir.FloatType()


def _vector_at(builder: Any, pointer: ir.Value, lane: ir.Type, width: int) -> ir.Value:
    return builder.bitcast(pointer, ir.VectorType(lane, width).as_pointer())


def _first_lanes(builder: Any, count: ir.Value, width: int) -> ir.Value:
    counts = repeat(builder, builder.trunc(count, INT32), width)
    return builder.icmp_signed("<", counts.type(list(range(width))), counts)


@instruction
def offset_pointer(typer: Any, source: Any, offset: Any) -> Any:
    """The address ``offset`` elements into a contiguous array, or past another address."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        start = values[0]
        if isinstance(source, types.Array):
            start = context.make_array(source)(context, builder, start).data
        return builder.gep(start, [values[1]])

    return types.CPointer(source.dtype)(source, types.int64), emit


@instruction
def make_strided(typer: Any, start: Any, stride: Any) -> Any:
    matrix = types.Tuple([start, types.int64])

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        return context.make_tuple(builder, matrix, values)

    return matrix(start, types.int64), emit


@inlined
def get_row_pointer(matrix: Strided, row: int, column: int) -> Pointer:
    return offset_pointer(matrix[0], row * matrix[1] + column)


@instruction
def allocate_stack_floats(typer: Any, count: Any) -> Any:
    """Aligned scratch space that lasts until the caller returns."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        with builder.goto_entry_block():
            space = builder.alloca(FLOAT, count.literal_value)
        space.align = 64
        return space

    return types.CPointer(types.float32)(count), emit


@instruction
def load(typer: Any, pointer: Any, width: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        lane = context.get_value_type(pointer.dtype)
        return builder.load(_vector_at(builder, values[0], lane, width.literal_value), align=4)

    return Vector(pointer.dtype, width.literal_value)(pointer, width), emit


@instruction
def store(typer: Any, pointer: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[1], builder.bitcast(values[0], values[1].type.as_pointer()), align=4)

    return types.void(pointer, vector), emit


@instruction
def load_masked(typer: Any, pointer: Any, width: Any, count: Any) -> Any:
    """As ``load``, but lanes from ``count`` on are zero and their memory is not touched."""
    lanes = width.literal_value

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        kind = ir.VectorType(FLOAT, lanes)
        address = _vector_at(builder, values[0], FLOAT, lanes)
        loaded = cgutils.alloca_once(builder, kind)
        fits = builder.icmp_signed(">=", values[2], values[2].type(lanes))
        with builder.if_else(fits, likely=True) as (whole, part):
            with whole:
                builder.store(builder.load(address, align=4), loaded)
            with part:
                operands = [address, INT32(4), _first_lanes(builder, values[2], lanes), kind(None)]
                name = f"llvm.masked.load.v{lanes}f32.p0"
                builder.store(call_llvm(builder, name, kind, operands), loaded)
        return builder.load(loaded)

    return Vector(types.float32, lanes)(pointer, width, types.int64), emit


@instruction
def store_masked(typer: Any, pointer: Any, vector: Any, count: Any) -> Any:
    """Store no more than the first ``count`` lanes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _vector_at(builder, values[0], FLOAT, vector.width)
        fits = builder.icmp_signed(">=", values[2], values[2].type(vector.width))
        with builder.if_else(fits, likely=True) as (whole, part):
            with whole:
                builder.store(values[1], address, align=4)
            with part:
                mask = _first_lanes(builder, values[2], vector.width)
                name = f"llvm.masked.store.v{vector.width}f32.p0"
                call_llvm(builder, name, ir.VoidType(), [values[1], address, INT32(4), mask])

    return types.void(pointer, vector, types.int64), emit


@instruction
def prefetch(typer: Any, pointer: Any) -> Any:
    """Start bringing a line into the second-level cache. Any address is harmless."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        for_reading, second_level, data = INT32(0), INT32(2), INT32(1)
        address = builder.bitcast(values[0], cgutils.voidptr_t)
        operands = [address, for_reading, second_level, data]
        call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), operands)

    return types.void(pointer), emit


@instruction
def transpose_square(
    typer: Any, source: Any, source_stride: Any, target: Any, target_stride: Any
) -> Any:
    """Transpose LANES rows of LANES floats, in registers."""
    zipped = [lane // 2 + LANES * (lane % 2) for lane in range(2 * LANES)]

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def row_at(start: ir.Value, stride: ir.Value, row: int) -> ir.Value:
            first = builder.gep(start, [builder.mul(stride, stride.type(row))])
            return _vector_at(builder, first, FLOAT, LANES)

        rows = [builder.load(row_at(values[0], values[1], row), align=4) for row in range(LANES)]
        for _ in range(LANES.bit_length() - 1):
            rows = [
                shuffle(builder, rows[row], rows[row + LANES // 2], half)
                for row in range(LANES // 2)
                for half in (zipped[:LANES], zipped[LANES:])
            ]
        for row, vector in enumerate(rows):
            builder.store(vector, row_at(values[2], values[3], row), align=4)

    return types.void(source, types.int64, target, types.int64), emit


def _set_bits(builder: Any, mask: ir.Value) -> ir.Value:
    """Eight bytes that begin with the indices of the mask's set bits, from a table."""
    positions = ir.VectorType(ir.IntType(8), 8)
    rows = [positions(sorted(range(8), key=lambda bit: ~byte >> bit & 1)) for byte in range(256)]
    table = cgutils.global_constant(builder, "set_bits", ir.ArrayType(positions, 256)(rows))
    return builder.load(builder.gep(table, [INT32(0), mask]), align=8)


@instruction
def store_where_nonzero(typer: Any, pointer: Any, vector: Any, keys: Any) -> Any:
    """Store the lanes whose key is not zero side by side, and count them.

    What follows them, up to a whole vector, is overwritten.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        start, lanes, key_lanes = values
        chosen = builder.fcmp_unordered("!=", key_lanes, key_lanes.type(None))
        count = ir.IntType(64)(0)
        if HAS_AVX512:
            name = (
                f"llvm.x86.avx512.mask.compress.v16{'f' if lanes.type.element == FLOAT else 'i'}32"
            )
            packed = call_llvm(builder, name, lanes.type, [lanes, lanes, chosen])
            builder.store(packed, builder.bitcast(start, packed.type.as_pointer()), align=4)
            return builder.ctpop(builder.zext(builder.bitcast(chosen, ir.IntType(16)), count.type))
        if "avx2" in FEATURES:
            mask = builder.zext(builder.bitcast(chosen, ir.IntType(8)), count.type)
            integers = builder.bitcast(lanes, ir.VectorType(INT32, 8))
            operands = [integers, builder.zext(_set_bits(builder, mask), integers.type)]
            packed = call_llvm(builder, "llvm.x86.avx2.permd", integers.type, operands)
            builder.store(packed, builder.bitcast(start, packed.type.as_pointer()), align=4)
            return builder.ctpop(mask)
        for lane in map(INT32, range(vector.width)):
            builder.store(builder.extract_element(lanes, lane), builder.gep(start, [count]))
            taken = builder.zext(builder.extract_element(chosen, lane), count.type)
            count = builder.add(count, taken)
        return count

    return types.int64(pointer, vector, keys), emit
