"""OCR letters: 32,152 training, 10,000 validation and 10,000 test letters."""

import random
from string import ascii_lowercase

import numpy as np

from dbmlib.datasets.content import Files, combine_checksums
from dbmlib.datasets.dataset import Dataset, Split
from dbmlib.datasets.letter_format import read_letters

_SPLIT_INDICES = (32_152, 42_152)


def load(files: Files) -> Dataset:
    bits, labels = read_letters(files["letters"].path)
    train, valid, test = np.split(compute_paper_permutation(len(bits)), _SPLIT_INDICES)

    def build_split_with_bits(rows: np.ndarray) -> Split:
        return Split(bits[rows].astype(np.float32), labels[rows], bits[rows], labels[rows])

    return Dataset(
        name="ocr_letters",
        train=Split(bits[train].astype(np.float32), labels[train]),
        valid=build_split_with_bits(valid),
        test=build_split_with_bits(test),
        classes=tuple(ascii_lowercase),
        image_shape=(16, 8),
        checksum=combine_checksums(files),
        credit="OCR letters, collected by Rob Kassel and prepared by Ben Taskar.",
    )


def compute_paper_permutation(case_count: int) -> np.ndarray:
    """Return the permutation of the paper's split, which Python 3's ``random.shuffle`` changed."""
    rng = random.Random(12345)
    rows = list(range(case_count))
    for i in range(case_count - 1, 0, -1):
        j = int(rng.random() * (i + 1))
        rows[i], rows[j] = rows[j], rows[i]
    return np.array(rows)
