"""The random stream that every back end draws from: SplitMix64, addressed by a counter.

Word ``n`` after ``state`` is ``mix(state + n * GAMMA)``, so a kernel computes its own numbers in
any order, on any number of threads, and a checkpoint holds the whole generator in one integer.
"""

import zlib
from typing import Any

import numpy as np

GAMMA = 0x9E3779B97F4A7C15
MIX_1 = 0xBF58476D1CE4E5B9
MIX_2 = 0x94D049BB133111EB
WORD = 2**64 - 1


class Stream:
    """Streams with the same seed and different purposes are independent.

    While steps are recorded, ``state`` is an array with one entry for each.
    """

    def __init__(self, seed: int, purpose: str) -> None:
        entropy = np.random.SeedSequence([zlib.crc32(purpose.encode()), seed])
        self.state: Any = int(entropy.generate_state(1, np.uint64)[0])

    def take(self, shape: tuple[int, ...]) -> np.uint64:
        """Reserve the numbers for a (rows, columns) array, and return the state they follow."""
        rows, columns = shape
        start = self.state
        self.state = (start + (rows * ((columns + 1) // 2) * GAMMA & WORD)) & WORD
        return np.uint64(start)


def generate_uniforms(start: np.uint64, shape: tuple[int, ...]) -> np.ndarray:
    """The float32 numbers in (0, 1) that follow ``start``: the definition that kernels must match.

    Each row starts on a new word. A word's low half serves an even column, its high half the next.
    """
    rows, columns = shape
    words_per_row = (columns + 1) // 2
    words = np.arange(1, rows * words_per_row + 1, dtype=np.uint64)
    words *= np.uint64(GAMMA)
    words += start
    words ^= words >> np.uint64(30)
    words *= np.uint64(MIX_1)
    words ^= words >> np.uint64(27)
    words *= np.uint64(MIX_2)
    words ^= words >> np.uint64(31)
    halves = words.astype("<u8", copy=False).view("<u4").reshape(rows, 2 * words_per_row)
    return ((halves[:, :columns] >> 9).astype(np.float32) + 0.5) * 2.0**-23
