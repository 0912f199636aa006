"""Small NORB: 24,300 training stereo pairs of 25 toys, and 24,300 test pairs of 25 other toys."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dbmlib.datasets import cache, sources
from dbmlib.datasets.content import Files, combine_checksums
from dbmlib.datasets.dataset import Dataset, Split
from dbmlib.datasets.foveate import INPUTS, PAIR_SHAPE, foveate
from dbmlib.datasets.norb_format import read_norb, read_norb_chunks
from dbmlib.datasets.toys import CLASSES, TOYS_PER_CLASS, compute_test_groups

VALIDATION_CASES = 4_300
Transform = Callable[[np.ndarray], np.ndarray]  # from uint8 pairs to rows of inputs
JPEG_NOTE = (
    "The NORB images are a copy rebuilt from quality-75 JPEGs, about 3 grey levels RMS "
    "from the originals; the labels are exact."
)


def load(
    files: Files,
    raw: bool = False,
    valid_toys: Sequence[int] = (),
    even_lighting: bool = False,
    one_scale: bool = False,
) -> Dataset:
    if raw:
        return _read_splits(
            files, valid_toys, lambda pairs: _flatten_pairs(pairs) / np.float32(255)
        )
    data = _read_splits(files, valid_toys, foveate)
    inputs = [split.x for split in (data.train, data.valid, data.test)]
    for x in inputs if even_lighting else []:
        normalize_lighting(x)
    mean, sd = _compute_mean_and_sd(data.train.x)
    _standardize_in_place(inputs, mean, np.sqrt(np.mean(sd**2)) if one_scale else sd)
    return data


def load_pixel_bytes(valid_toys: Sequence[int] = ()) -> Dataset:
    """Load the same splits with ``x`` as uint8 pixels, in a quarter of float32's memory."""
    return _read_splits(cache.fetch_files(sources.SOURCES["norb"]), valid_toys, _flatten_pairs)


def _read_splits(files: Files, valid_toys: Sequence[int], transform: Transform) -> Dataset:
    y = read_norb(files["train_labels"].path).astype(np.int64)
    test_y = read_norb(files["test_labels"].path).astype(np.int64)
    # The paper does not say which pairs it held out. RandomState's numbers never change.
    order, train_count = np.random.RandomState(0).permutation(len(y)), len(y) - VALIDATION_CASES
    groups = None
    if valid_toys:
        toys = load_training_toys()
        held_out = np.isin(toys[order], valid_toys)
        order, train_count = order[np.argsort(held_out, kind="stable")], int((~held_out).sum())
        groups = (TOYS_PER_CLASS * y + toys)[order]
    x, y = _read_inputs(files["train_images"].path, np.argsort(order), transform), y[order]
    train, valid = (
        Split(x[rows], y[rows], groups=None if groups is None else groups[rows])
        for rows in (slice(train_count), slice(train_count, None))
    )
    test_rows = np.arange(len(test_y))
    test_x = _read_inputs(files["test_images"].path, test_rows, transform)
    return Dataset(
        name="norb",
        train=train,
        valid=valid,
        test=Split(test_x, test_y, groups=compute_test_groups(test_y)),
        classes=CLASSES,
        image_shape=PAIR_SHAPE,
        checksum=combine_checksums(files),
        notes=(JPEG_NOTE,) if any(file.is_lossy for file in files.values()) else (),
        credit="Small NORB, by LeCun, Huang and Bottou (2004); for research use only.",
    )


def normalize_lighting(x: np.ndarray) -> np.ndarray:
    """Give each foveated image a mean of 0 and an sd of 1, in place."""
    images = x.reshape(-1, INPUTS // 2).T  # a view with one column per image
    _standardize_in_place([images], *_compute_mean_and_sd(images))
    return x


def load_training_toys() -> np.ndarray:
    """Return the toy number of each training pair, read from the separate info file."""
    return read_norb(cache.fetch_files({"toys": sources.NORB_TOYS})["toys"].path)[:, 0]


def _standardize_in_place(parts: list[np.ndarray], mean: np.ndarray, sd: np.ndarray) -> None:
    for part in parts:
        part -= mean
        part /= sd


def _flatten_pairs(pairs: np.ndarray) -> np.ndarray:
    return pairs.reshape(len(pairs), -1)


def _read_inputs(path: Path, row_of_pair: np.ndarray, transform: Transform) -> np.ndarray:
    """Write each transformed pair directly to its final row, to avoid a second copy."""
    example = transform(np.zeros((1, *PAIR_SHAPE), np.uint8))
    x, offset = np.empty((len(row_of_pair), example.shape[1]), example.dtype), 0
    for pairs in read_norb_chunks(path):
        x[row_of_pair[offset : offset + len(pairs)]] = transform(pairs)
        offset += len(pairs)
    return x


def _compute_mean_and_sd(x: NDArray[np.float32]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Return each column's mean and sd, summed in float64 without the copy that ``x.std`` makes."""
    mean = x.mean(axis=0, dtype=np.float64)
    mean_square = np.einsum("ij,ij->j", x, x, dtype=np.float64) / len(x)
    return mean.astype(np.float32), np.sqrt(mean_square - mean**2).astype(np.float32)
