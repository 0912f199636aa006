"""MNIST: 50,000 training, 10,000 validation and 10,000 test digits."""

from string import digits

import numpy as np
from numpy.typing import NDArray

from dbmlib.datasets.amat_format import read_amat
from dbmlib.datasets.content import Files, combine_checksums
from dbmlib.datasets.dataset import Dataset, Split
from dbmlib.tables.idx_format import read_idx

TRAINING_CASES = 50_000
CLASSES = tuple(digits)
IMAGE_SHAPE = (28, 28)
CREDIT = "MNIST, by Yann LeCun, Corinna Cortes and Christopher Burges (CC BY-SA 3.0)."
_BITS_CREDIT = "Binarized test set: Salakhutdinov and Murray (2008), Larochelle and Murray (2011)."


def load(files: Files) -> Dataset:
    images = read_idx(files["train_images"].path)
    labels = read_idx(files["train_labels"].path)
    test = build_digit_split(
        read_idx(files["test_images"].path), read_idx(files["test_labels"].path)
    )
    return Dataset(
        name="mnist",
        train=build_digit_split(images[:TRAINING_CASES], labels[:TRAINING_CASES]),
        valid=add_sampled_bits(
            build_digit_split(images[TRAINING_CASES:], labels[TRAINING_CASES:]), seed=0
        ),
        # The standard binarized file has no labels, but it is the test set sorted by class.
        test=Split(test.x, test.y, read_amat(files["test_bits"].path), np.sort(test.y)),
        classes=CLASSES,
        image_shape=IMAGE_SHAPE,
        checksum=combine_checksums(files),
        credit=f"{CREDIT} {_BITS_CREDIT}",
    )


def build_digit_split(images: NDArray[np.uint8], labels: NDArray[np.uint8]) -> Split:
    intensities = np.divide(images.reshape(len(images), -1), 255, dtype=np.float32)
    return Split(intensities, labels.astype(np.int64))


def add_sampled_bits(split: Split, seed: int) -> Split:
    """Return ``split`` with ``bits`` sampled using each pixel's intensity as its probability."""
    # RandomState, unlike Generator, guarantees the same numbers in every version of NumPy.
    bits = np.random.RandomState(seed).random_sample(split.x.shape) < split.x
    return Split(split.x, split.y, bits.astype(np.uint8), split.y.copy())
