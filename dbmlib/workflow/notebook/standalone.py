"""Inputs that take seconds to make, for a notebook that runs outside the workflow."""

from functools import cache
from pathlib import Path
from typing import Any

from ...datasets import load_dataset
from ...datasets.loading import CATALOGUE
from ...learning.defaults import MNIST_PRETRAINING, MNIST_TRAINING
from ...learning.gaussian import train_gaussian_rbm
from ...learning.pretraining import pretrain, train_dbn
from ...learning.training import train
from ...model.dbm import DBM
from ...model.strategies import DBN
from ...support.project import REFERENCE
from .prepared import Prepared

HIDDEN = (100, 100)
EPOCHS = 10
PRETRAINING: dict[str, Any] = MNIST_PRETRAINING | {"epochs": EPOCHS}
TRAINING: dict[str, Any] = MNIST_TRAINING | {"epochs": EPOCHS, "last_rate": 0.00002}


def record() -> Path:
    """What the report shows: the committed record or, outside a checkout, the study's demo."""
    directories = REFERENCE, Path("results/demo"), Path("../results/demo")
    return next((path for path in directories if (path / "records").is_dir()), directories[1])


def get_data_settings(dataset: str) -> dict[str, Any]:
    sizes = {"train_cases": 8000, "test_cases": 1000}
    return sizes | {"train_on_validation": False, "real_valued": CATALOGUE[dataset].real_valued}


@cache
def prepare_data(dataset: str, bits: bool) -> Prepared:
    settings = get_data_settings(dataset)
    real_valued = settings.pop("real_valued")
    prepared = Prepared.cut(load_dataset(dataset), **settings)
    if not (bits and real_valued):
        return prepared
    x, means, scale = prepared.standardised()
    return prepared.encoded(train_gaussian_rbm(x, 200, EPOCHS, rate=0.001), means, scale)


@cache
def fit_model(dataset: str, stage: str, variant: str, seed: int) -> DBM:
    x = prepare_data(dataset, True).fitting.x
    if stage == "pretraining":
        if variant == DBN:
            return train_dbn(x, HIDDEN, seed=seed, **PRETRAINING).bottom_up()
        return pretrain(x, HIDDEN, seed=seed, **PRETRAINING)
    start = fit_model(dataset, "pretraining", "DBM", seed)
    return train(start, x, variant, seed=seed, **TRAINING).model
