"""The logistic function and the random stream, a register at a time."""

from typing import Any

import numpy as np

from ..stream import GAMMA, MIX_1, MIX_2
from .jit import inlined
from .target import LANES
from .vector import absolute, as_float, fma, get_lane_indices, select_if_less, view

Lanes = Any  # a vector of LANES floats

LOG2_E = 1.4426950408889634
LN2_HIGH, LN2_LOW = 0.693359375, -2.12194440e-4  # the first times a small integer is exact
ROUNDER = 1.5 * 2**23 + 127  # adding it leaves an integer, with an exponent's bias, in the low bits
UNDERFLOW = 88.0  # exp(-88) is a denormal, and comes out as zero
WORDS = LANES // 2
_GAMMA, _MIX_1, _MIX_2 = map(np.uint64, (GAMMA, MIX_1, MIX_2))


@inlined
def exp_negative_abs(x: Lanes) -> Lanes:
    """``exp(-|x|)`` to float32 rounding, as ``2**power * exp(rest)`` with Cephes's polynomial."""
    size = absolute(x)
    size = select_if_less(UNDERFLOW, size, UNDERFLOW, size)
    rounded = fma(size, -LOG2_E, ROUNDER)
    power = rounded - ROUNDER
    rest = fma(power, -LN2_LOW, power * -LN2_HIGH - size)
    series = fma(rest, 1.9875691500e-4, 1.3981999507e-3)
    series = fma(series, rest, 8.3334519073e-3)
    series = fma(series, rest, 4.1665795894e-2)
    series = fma(series, rest, 1.6666665459e-1)
    series = fma(series, rest, 5.0000001201e-1)
    series = fma(fma(series, rest, 1.0), rest, 1.0)
    return series * view(view(rounded, np.uint32) << 23, np.float32)


@inlined
def logistic(x: Lanes, decayed: Lanes) -> Lanes:
    """``σ(x)``, given ``exp_negative_abs(x)``."""
    return select_if_less(x, 0.0, decayed, 1.0) / (decayed + 1.0)


@inlined
def uniform(start: np.uint64, row: int, column: int, columns: int) -> Lanes:
    """``stream.generate_uniforms`` from an even ``column`` on."""
    first_word = np.uint64(row * ((columns + 1) >> 1) + (column >> 1) + 1)
    words = get_lane_indices(np.uint64, WORDS) * _GAMMA + (start + first_word * _GAMMA)
    words = (words ^ (words >> 30)) * _MIX_1
    words = (words ^ (words >> 27)) * _MIX_2
    halves = view(words ^ (words >> 31), np.uint32)
    return fma(as_float(halves >> 9, np.float32), 2.0**-23, 2.0**-24)
