"""The catalogue of named data sets, and the functions that fetch and load them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from dbmlib.datasets import cache, mnist, mnist_sample, norb, ocr_letters
from dbmlib.datasets.content import Files
from dbmlib.datasets.dataset import Dataset
from dbmlib.datasets.foveate import unfoveate
from dbmlib.datasets.sources import SOURCES
from dbmlib.datasets.toys import TRAINING_TOYS


@dataclass(frozen=True)
class DatasetSpec:
    title: str
    load: Callable[..., Dataset]  # builds the data set from its verified files
    shape: tuple[int, ...]  # counts of training, validation and test cases, inputs and classes
    files: Callable[[], Files] | None = None  # returns the files; None downloads those in SOURCES
    real_valued: bool = False
    accepts_image_options: bool = (
        False  # if true, ``load`` also takes the options of ``load_dataset``
    )
    # converts cases to images; None reshapes them
    convert_to_images: Callable[[np.ndarray], np.ndarray] | None = None


CATALOGUE = {
    "mnist_sample": DatasetSpec(
        "MNIST sample",
        mnist_sample.load,
        (8000, 1000, 1000, 784, 10),
        mnist_sample.get_bundled_files,
    ),
    "mnist": DatasetSpec("MNIST", mnist.load, (50_000, 10_000, 10_000, 784, 10)),
    "ocr_letters": DatasetSpec("OCR letters", ocr_letters.load, (32_152, 10_000, 10_000, 128, 26)),
    "norb": DatasetSpec(
        "NORB",
        norb.load,
        (20_000, 4300, 24_300, 8976, 5),
        real_valued=True,
        accepts_image_options=True,
        convert_to_images=lambda x: unfoveate(x)[:, 0],  # the left image of each stereo pair
    ),
}
DATASETS = tuple(CATALOGUE)


def load_dataset(
    name: str,
    *,
    raw: bool = False,
    valid_toys: Sequence[int] = (),
    even_lighting: bool = False,
    one_scale: bool = False,
) -> Dataset:
    """Load a data set by name, downloading any files missing from the data directory.

    Parameters
    ----------
    name : str
        The data set: "mnist_sample" (bundled), "mnist", "ocr_letters" or "norb".
    raw : bool, default=False
        If true, NORB's inputs are pixels in [0, 1]. If false, they are foveated and standardised,
        as in the paper. The order of the cases is the same. Other data sets ignore this option.
    valid_toys : sequence of 4, 6, 7, 8 or 9, default=()
        The numbers of the NORB toys in each class to hold out for validation. If empty, the
        validation cases are random pairs whose toys, unlike the test set's, occur in training.
        Other data sets ignore this option.
    even_lighting : bool, default=False
        If true, give every NORB image the same brightness and contrast before standardising.
        Other data sets ignore this option.
    one_scale : bool, default=False
        If true, divide all NORB inputs by one pooled standard deviation instead of one per input.
        Other data sets ignore this option.

    Returns
    -------
    Dataset
        Its ``train``, ``valid`` and ``test`` each have ``x`` and ``y``; the last two have ``bits``.

    Examples
    --------
    >>> import dbmlib
    >>> dbmlib.load_dataset("mnist_sample").train.x.shape
    (8000, 784)
    """
    toys = np.ravel(valid_toys).tolist()
    if not set(toys) < set(TRAINING_TOYS):
        raise ValueError(f"valid_toys must be a proper subset of {TRAINING_TOYS}, not {toys}")
    files, spec = _get_files(name), CATALOGUE[name]
    options = (raw, toys, even_lighting, one_scale) if spec.accepts_image_options else ()
    return spec.load(files, *options)


def fetch_dataset(name: str) -> dict[str, str]:
    """Download a data set's missing files and verify all checksums, without parsing.

    Parameters
    ----------
    name : str
        The data set: "mnist_sample" (bundled), "mnist", "ocr_letters" or "norb".

    Returns
    -------
    dict
        The SHA-256 of each file's decompressed content, by its name without ``.gz``.

    Examples
    --------
    >>> import dbmlib
    >>> len(dbmlib.datasets.fetch_dataset("mnist_sample"))
    1
    """
    return {file.source.name: file.sha256 for file in _get_files(name).values()}


def _get_files(name: str) -> Files:
    if name not in DATASETS:
        raise ValueError(f"Unknown data set {name!r}: choose one of {', '.join(DATASETS)}.")
    get_files = CATALOGUE[name].files
    return get_files() if get_files else cache.fetch_files(SOURCES[name])
