"""Read ``letter.data``, the format of the OCR letters."""

from pathlib import Path
from string import ascii_lowercase

import numpy as np
from numpy.typing import NDArray

from dbmlib.tables.compression import open_content

# The other columns are the id, the next id, the word's id, the position in it, and the fold.
_LETTER_COLUMN = 1
_PIXEL_COLUMNS = range(6, 6 + 128)


def read_letters(path: Path) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """Return the bits (cases, 128) and the labels (0 for "a"), in file order."""
    try:
        with open_content(path) as file:
            table = np.loadtxt(
                file,
                dtype=np.uint8,
                usecols=(_LETTER_COLUMN, *_PIXEL_COLUMNS),
                converters={_LETTER_COLUMN: ascii_lowercase.index},
                ndmin=2,
            )
    except ValueError as error:
        raise ValueError(f"{path} is not a table of OCR letters: {error}") from error
    return table[:, 1:], table[:, 0].astype(np.int64)
