"""10,000 MNIST digits that ship with the package, so that the demo needs no download."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dbmlib.datasets import mnist
from dbmlib.datasets.content import Files, VerifiedFile, combine_checksums, verify_content
from dbmlib.datasets.dataset import Dataset
from dbmlib.datasets.sources import Source
from dbmlib.tables.idx_format import read_idx

PATH = Path(__file__).with_name("mnist_sample.npz")
_SHA256 = "66f76f6e487d82786215419792d0726017a863bb3911cfdb8384b7d25cac4c16"


def get_bundled_files() -> Files:
    source = Source(PATH.parent.name, PATH.name, _SHA256, size=1_654_592)
    try:
        return {"sample": VerifiedFile(PATH, source, verify_content(PATH, source))}
    except ValueError as error:
        raise ValueError(f"Cannot use {PATH}: {error}. Install dbmlib again.") from None


def load(files: Files) -> Dataset:
    with np.load(files["sample"].path, allow_pickle=False) as arrays:
        train, valid, test = (
            mnist.build_digit_split(arrays[f"{split}_images"], arrays[f"{split}_labels"])
            for split in ("train", "valid", "test")
        )
    return Dataset(
        name="mnist_sample",
        train=train,
        valid=mnist.add_sampled_bits(valid, seed=0),
        test=mnist.add_sampled_bits(test, seed=1),
        classes=mnist.CLASSES,
        image_shape=mnist.IMAGE_SHAPE,
        checksum=combine_checksums(files),
        credit=f"A sample of {mnist.CREDIT}",
    )


def build_sample_arrays(mnist_files: Files) -> dict[str, NDArray[np.uint8]]:
    """Build the arrays of ``mnist_sample.npz``: balanced, shuffled subsets of MNIST's splits."""
    rng = np.random.RandomState(0)
    arrays = {}
    for split, origin, source_rows, per_class in (
        ("train", "train", slice(mnist.TRAINING_CASES), 800),
        ("valid", "train", slice(mnist.TRAINING_CASES, None), 100),
        ("test", "test", slice(None), 100),
    ):
        images = read_idx(mnist_files[f"{origin}_images"].path)[source_rows]
        labels = read_idx(mnist_files[f"{origin}_labels"].path)[source_rows]
        by_class = [rng.permutation(np.flatnonzero(labels == digit)) for digit in range(10)]
        selected_rows = rng.permutation(np.concatenate([rows[:per_class] for rows in by_class]))
        arrays[f"{split}_images"], arrays[f"{split}_labels"] = (
            images[selected_rows],
            labels[selected_rows],
        )
    return arrays
