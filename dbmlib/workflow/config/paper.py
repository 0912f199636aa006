"""What Salakhutdinov and Larochelle (2010) report. Nothing here is a result of ours."""

from math import nan

from ...datasets.file_loading import CUSTOM_DATASET_NAME
from ...datasets.loading import CATALOGUE
from .schema import SMALL_TASKS

TITLES = {name: spec.title for name, spec in CATALOGUE.items()}
TITLES |= {CUSTOM_DATASET_NAME: "Own data", SMALL_TASKS: "small tasks"}

STRATEGIES = "MF-0", "MF-1", "MFRec-1", "MF-5", "MFRec-5", "MF-Full"
_TABLE_1 = {
    "mnist": (-96.75, -89.97, -86.47, -86.21, -85.36, -84.97),
    "ocr_letters": (-43.40, -37.21, -35.29, -34.87, -34.73, -34.24),
    "norb": (-624.75, -612.08, -598.34, -596.92, -595.98, -593.58),
}
_TABLE_2 = {
    "mnist": (1.38, 1.15, 1.00, 1.01, 0.96, 0.95, 1.17, 1.40, 3.09),
    "ocr_letters": (8.68, 8.44, 8.40, 8.50, 8.48, 8.58, 9.68, 9.70, 18.92),
    "norb": (9.32, 7.96, 7.62, 7.67, 7.46, 7.23, 8.31, 11.60, 18.40),
}


class _Row(dict[str, float]):
    def __missing__(self, method: str) -> float:
        return nan  # the paper reports no value for this method


_COLUMNS = *STRATEGIES, "DBN", "SVM", "K-NN"
BOUNDS = {name: _Row(zip(_COLUMNS, _TABLE_1.get(name, ()), strict=False)) for name in TITLES}
ERRORS = {name: _Row(zip(_COLUMNS, _TABLE_2.get(name, ()), strict=False)) for name in TITLES}
HIDDEN = {"mnist": [500, 1000], "ocr_letters": [2000, 2000], "norb": [4000, 4000, 4000]}
TRAINING_CASES = {"mnist": 60_000, "ocr_letters": 32_152, "norb": 24_300}
TEST_CASES = {"mnist": 10_000, "ocr_letters": 10_000, "norb": 24_300}
# The paper has no results for mnist_sample, so it is compared with full MNIST's.
for _table in (BOUNDS, ERRORS, HIDDEN, TRAINING_CASES, TEST_CASES):
    _table["mnist_sample"] = _table["mnist"]  # type: ignore[assignment]

PRETRAINING_EPOCHS, JOINT_EPOCHS = 100, 200
AIS_STEPS, AIS_RUNS = 20_000, 100
TIGHT_BOUND, TIGHT_TRUTH = -84.76, -84.28  # on 100 MNIST test digits
SWEEPS_TO_CONVERGE = 25
NORB_UNITS = (8976, 4000, 4000, 4000)
NORB_INFERENCE_SECONDS = {"MFRec-1": 0.69, "MF-5": 3.2, "MF-Full": 16.5}
NORB_TRAINING_DAYS = {"MFRec-1": 1, "MF-5": 5, "MF-Full": 21}
