"""The processor that Numba compiles for, and the tile sizes that suit its registers."""

from numba.core.registry import cpu_target

TRIPLE, CPU_NAME, _features = cpu_target.target_context.codegen().magic_tuple()
FEATURES = frozenset(name[1:] for name in _features.split(",") if name.startswith("+"))

IS_X86 = TRIPLE.startswith("x86_64")
HAS_AVX512 = "avx512f" in FEATURES
HAS_PAIR_PRODUCTS = ("avx512bw" if HAS_AVX512 else "avx2") in FEATURES  # of int16, in a register

LANES = 16 if HAS_AVX512 else 8 if "avx" in FEATURES else 4  # floats in a register
REGISTERS = 16 if IS_X86 and not HAS_AVX512 else 32
LINE = 16  # floats in a cache line

PANEL = min(64, 8 * LANES)  # columns of weights stored together, and summed in registers
STRIP = LANES * REGISTERS // 8  # columns of a dense tile: its four rows fill half the registers
