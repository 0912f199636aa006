"""The paper's three data sets, a bundled sample of MNIST, and loading of a user's files."""

from dbmlib.datasets.cache import data_folder
from dbmlib.datasets.dataset import Dataset, Split
from dbmlib.datasets.download import DownloadError
from dbmlib.datasets.file_loading import load_file
from dbmlib.datasets.foveate import unfoveate
from dbmlib.datasets.loading import DATASETS, fetch_dataset, load_dataset

__all__ = [
    "DATASETS",
    "Dataset",
    "DownloadError",
    "Split",
    "data_folder",
    "fetch_dataset",
    "load_dataset",
    "load_file",
    "unfoveate",
]
