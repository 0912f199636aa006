"""What ``load_dataset`` and ``load_file`` return."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dbmlib.tables.columns import Columns


@dataclass(frozen=True, eq=False)
class Split:
    """The training, validation or test cases of a data set.

    ``x`` is (cases, inputs) and ``y`` its labels. ``bits`` holds the 0/1 cases on which
    likelihoods are scored, if any, and ``bits_y`` their labels: the rows of ``bits`` need not
    be in the order of ``x``. ``ids`` gives each case's row id in a user's file. ``groups`` numbers
    the object that each case shows, where cases are not independent: for NORB, the toy.
    """

    x: NDArray[np.float32]
    y: NDArray[np.int64]
    bits: NDArray[np.uint8] | None = None
    bits_y: NDArray[np.int64] | None = None
    ids: np.ndarray | None = None
    groups: NDArray[np.int64] | None = None

    def __repr__(self) -> str:
        return f"Split({len(self.x)} cases of {self.x.shape[1]} inputs)"


@dataclass(frozen=True, eq=False)
class Dataset:
    """Three disjoint splits, and their provenance.

    ``checksum`` identifies the content of the files read. ``notes`` are sentences that every
    result computed from this data must report.
    """

    name: str
    train: Split
    valid: Split
    test: Split
    classes: tuple[str, ...]
    image_shape: tuple[int, ...]
    checksum: str
    notes: tuple[str, ...] = ()
    credit: str = ""
    columns: Columns | None = None  # for a user's file: the value to pass to a learner as ``kinds``
