"""``load_file``, the entry point for loading a user's files."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from dbmlib.datasets.dataset import Dataset
from dbmlib.support import checks
from dbmlib.support.atomic import PathLike
from dbmlib.tables.notation import Notation, normalize_text
from dbmlib.tables.type_inference import Kinds

CUSTOM_DATASET_NAME = "own"
Column = str | int


def load_file(
    file: PathLike,
    label: Column | Sequence[Column] | None = None,
    *,
    kinds: Kinds = None,
    value_range: Sequence[float] | None = None,
    real_valued: bool = False,
    gaps: Sequence[object] | None = None,
    ids: Column | None = None,
    ignore: Sequence[Column] = (),
    split: Column | None = None,
    seed: int = 0,
    label_file: PathLike | None = None,
    valid_file: PathLike | None = None,
    valid_label_file: PathLike | None = None,
    test_file: PathLike | None = None,
    test_label_file: PathLike | None = None,
    array: str | None = None,
    image_shape: Sequence[int] | None = None,
    header: bool | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    day_first: bool | None = None,
) -> Dataset:
    """Load a data set from your files, and split it. See docs/own-data.md for details.

    Specify a column by its name or its 1-based number. In .npz and .mat files, a name refers to an
    array.

    Parameters
    ----------
    file : path
        The data file: CSV, TSV, .xlsx, Parquet, FASTA, A2M, A3M, Stockholm, LIBSVM, PLINK's .raw,
        .npy, .npz, .mat or IDX, with one case per row. It may be zipped or gzipped.
    label : column, sequence of one-hot columns, or None, default=None
        The column or one-hot columns that contain the labels. With None and no ``label_file``,
        ``classes`` is empty and every ``y`` is 0.
    kinds : str, sequence, mapping or None, default=None
        The kind of each input column, in the form that learners accept: "auto" infers them from
        the values. None treats numbers as bits or probabilities, and text as categorical.
    value_range : (low, high) or None, default=None
        The input values to rescale to 0 and 1, such as (0, 255). None applies no rescaling.
    real_valued : bool, default=False
        If true, standardise the numeric inputs with the training split's means and standard
        deviations. It cannot be combined with ``value_range`` or ``kinds``.
    gaps : sequence or None, default=None
        The values that mark a missing value in addition to an empty cell, such as [-999]. None
        uses NA, N/A, #N/A, NaN, NULL and ?.
    ids : column or None, default=None
        The column that identifies each case. Rows that share an id stay in one split. None uses an
        index or id column if one is detected, and otherwise numbers the cases from 0.
    ignore : sequence of columns, default=()
        The columns to exclude from the inputs.
    split : column or None, default=None
        The column that assigns each case to "train", "valid" or "test". None assigns every case
        in ``file`` to training, before any random split is drawn.
    seed : int, default=0
        The random seed for splitting. A validation or test split that is not specified is a random
        10% of the training cases.
    label_file : path or None, default=None
        A file with one label per case of ``file``. None reads the labels from ``label``, if set.
    valid_file : path or None, default=None
        A separate file of validation cases. None selects them from ``file``, by ``split`` or at
        random.
    valid_label_file : path or None, default=None
        A file with one label per case of ``valid_file``, required if ``label_file`` and
        ``valid_file`` are both set. None reads the labels from ``label``, if set.
    test_file : path or None, default=None
        A separate file of test cases. None selects them from ``file``, by ``split`` or at random.
    test_label_file : path or None, default=None
        A file with one label per case of ``test_file``, required if ``label_file`` and
        ``test_file`` are both set. None reads the labels from ``label``, if set.
    array : str or None, default=None
        The name of the array, sheet or archive member that contains the inputs. None selects the
        only candidate, and raises ValueError if there are several.
    image_shape : (height, width) or None, default=None
        The shape in which to display a case as an image. None uses the stored shape if it is
        two-dimensional, and otherwise the shape that is closest to a square.
    header : bool or None, default=None
        Whether the first row contains column names. None detects this, and raises ValueError or
        warns if the row is ambiguous.
    decimal : ",", "." or None, default=None
        The decimal mark. None detects it, and raises ValueError if it is ambiguous.
    encoding : str or None, default=None
        The name of the text codec. None detects UTF-8, UTF-16 or Windows-1252.
    day_first : bool or None, default=None
        Whether 01/02/2024 is in February. None detects this, or else raises ValueError.

    Returns
    -------
    Dataset
        The training, validation and test splits, each with its ``ids``. Pass its ``columns`` to a
        learner as ``kinds``.

    Notes
    -----
    A model stores the columns with ``gaps``, ``decimal`` and ``day_first``. It does not store the
    rescaling by ``value_range`` or ``real_valued``: apply it to any table that you pass later.

    Examples
    --------
    >>> import dbmlib
    >>> from pathlib import Path
    >>> _ = Path("cases.csv").write_text("a,b,kind\\n" + "0,1,left\\n1,0,right\\n" * 10)
    >>> dbmlib.load_file("cases.csv", label="kind").classes
    ('left', 'right')
    """
    # These modules import pandas, which is optional for the rest of the library.
    from dbmlib.datasets.splitting import assemble_dataset
    from dbmlib.tables.formats import FileReader
    from dbmlib.tables.inputs import parse_inputs
    from dbmlib.tables.roles import read_cases, read_labels

    if decimal not in (None, ",", "."):
        raise ValueError(f"decimal must be ',' or '.', not {decimal!r}")
    if label is not None and label_file is not None:
        raise ValueError("set label or label_file, not both")
    path_pairs = [(file, label_file), (valid_file, valid_label_file), (test_file, test_label_file)]
    for name, (path, label_path) in zip(("valid", "test"), path_pairs[1:], strict=True):
        if (label_path is not None) != (label_file is not None and path is not None):
            raise ValueError(
                f"{name}_label_file must be set if and only if both label_file and {name}_file "
                "are set"
            )
    if real_valued + (value_range is not None) + (kinds is not None) > 1:
        raise ValueError("set only one of value_range, real_valued and kinds")
    if value_range is not None:
        bounds = checks.to_float_array("value_range", value_range, np.float64)
        if bounds.shape != (2,) or not (np.isfinite(bounds).all() and bounds[0] < bounds[1]):
            raise ValueError(
                f"value_range must be (low, high), finite and with low < high, not {value_range!r}"
            )
        value_range = bounds.tolist()
    gaps = [gaps] if isinstance(gaps, str | int | float) else gaps
    markers = None if gaps is None else tuple(normalize_text(str(gap)) for gap in gaps)
    notation, reader = (
        Notation(markers, decimal, day_first),
        FileReader(array, header, encoding, decimal),
    )
    files = {}
    for split_index, (path, label_path) in enumerate(path_pairs):
        if path is not None:
            roles = {
                "label": label,
                "ids": ids,
                "ignore": ignore,
                "split": None if split_index else split,
            }
            roles = {role: columns for role, columns in roles.items() if columns is not None}
            files[split_index] = cases = read_cases(
                Path(path).expanduser(), reader, notation, roles
            )
            if label_path is not None:
                label_path, count = Path(label_path).expanduser(), len(cases.table.cells)
                cases.roles["label"] = read_labels(label_path, reader, notation, count)
    seed = checks.validate_integer("seed", seed, 0)
    inputs = parse_inputs(list(files.values()), kinds, notation, value_range, real_valued)
    return assemble_dataset(
        CUSTOM_DATASET_NAME, files, inputs, kinds is not None, real_valued, image_shape, seed
    )
