"""Read ``.amat``, the format of binarized MNIST."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dbmlib.tables.compression import open_content


def read_amat(path: Path) -> NDArray[np.uint8]:
    """Read a file with one case per line and its bits separated by spaces."""
    try:
        with open_content(path) as file:
            return np.loadtxt(file, dtype=np.uint8, ndmin=2)
    except ValueError as error:
        raise ValueError(f"{path} is not a table of bits: {error}") from error
