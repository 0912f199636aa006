"""Copies of NORB's pairs that are shifted by a few pixels, as in the 2009 DBM paper."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from ...datasets import norb
from ...datasets.foveate import PAIR_SHAPE, foveate
from ..notebook.stage import Stage

MAX_SHIFT = 6  # pixels, along each axis
PAIR_CHUNK_SIZE = 50
CALIBRATION_PAIR_COUNT = 1000


def shift_pairs(pairs: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Shift both images of each pair down and right by its two ``offsets``, repeating the edges."""
    side, margin = PAIR_SHAPE[-1], int(np.abs(offsets).max())
    padded = np.pad(pairs, [(0, 0), (0, 0), (margin, margin), (margin, margin)], "edge")
    windows = np.lib.stride_tricks.sliding_window_view(padded, (side, side), axis=(2, 3))
    tops, lefts = (margin - offsets).T
    return windows[np.arange(len(pairs)), :, tops, lefts]


def generate_copies(
    pixels: np.ndarray, inputs: np.ndarray, even_lighting: bool, copy_count: int, seed: int
) -> Iterator[np.ndarray]:
    """Yield randomly shifted copies, preprocessed as ``inputs`` were from ``pixels``."""
    random, pairs = np.random.default_rng(seed), pixels.reshape(-1, *PAIR_SHAPE)

    def preprocess(chunk: np.ndarray) -> np.ndarray:
        return norb.normalize_lighting(foveate(chunk)) if even_lighting else foveate(chunk)

    # What remains of the preprocessing is affine in each input, so a sample of pairs determines it.
    source, target = preprocess(pairs[:CALIBRATION_PAIR_COUNT]), inputs[:CALIBRATION_PAIR_COUNT]
    scale = target.std(axis=0) / source.std(axis=0)
    intercept = target.mean(axis=0) - scale * source.mean(axis=0)

    def write_chunk(start: int) -> None:
        rows = slice(start, start + PAIR_CHUNK_SIZE)
        copy[rows] = scale * preprocess(shift_pairs(pairs[rows], offsets[rows])) + intercept

    thread_count = int(os.environ.get("OMP_NUM_THREADS") or os.cpu_count() or 1)
    with ThreadPoolExecutor(thread_count) as pool:
        for _ in range(copy_count):
            offsets = random.integers(-MAX_SHIFT, MAX_SHIFT + 1, (len(pairs), 2))
            copy = np.empty_like(inputs)
            list(pool.map(write_chunk, range(0, len(pairs), PAIR_CHUNK_SIZE)))
            yield copy


def generate_fitting_copies(
    stage: Stage, inputs: np.ndarray, copy_count: int, seed: int = 0
) -> Iterator[np.ndarray]:
    """Yield shifted copies of the stage's fitting cases, on the scale of ``inputs``."""
    if not copy_count:
        return
    if stage.job.dataset != "norb":
        raise ValueError(f"shifted_copies requires the data set 'norb'; got {stage.job.dataset!r}")
    pixels = stage.load_same_cases(norb.load_pixel_bytes).fitting.x
    even_lighting = stage.earlier_settings("data").get("even_lighting", False)
    yield from generate_copies(pixels, inputs, even_lighting, copy_count, seed)
