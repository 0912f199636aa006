"""What is timed: learners on real data that start from trained models, since sparsity matters."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import dbmlib
from dbmlib.backend import Backend
from dbmlib.learning.defaults import MNIST_PRETRAINING, MNIST_TRAINING
from dbmlib.learning.rbm import RbmLearner, RbmSettings
from dbmlib.learning.training import JointLearner, TrainingSettings
from dbmlib.likelihood.annealing import Annealer
from dbmlib.model.network import Network
from dbmlib.support.project import REFERENCE
from dbmlib.units.bits import compute_base_biases

CACHE_DIRECTORY = Path("results/benchmarks")
BATCH, RATE, MOMENTUM, DECAY = 100, 0.001, 0.9, 0.0002
STEADY: dict[str, Any] = {"epochs": 1000, "batch_size": BATCH, "rate": RATE, "last_rate": RATE}
STEADY |= {"decay": DECAY, "momentum": MOMENTUM, "early_epochs": 0}
# The paper's settings, whatever the data: plain chains, a plain gradient and no averaging.
PLAIN_RBM: dict[str, Any] = {"chains": 100, "centered": False, "average_epochs": 0}
PLAIN_RBM |= {"decay": DECAY, "momentum": MOMENTUM, "last_rate": 0.001, "initial_sd": 0.01}
PLAIN_STACK: dict[str, Any] = {k: v for k, v in MNIST_PRETRAINING.items() if k != "epochs"}
PLAIN_JOINT: dict[str, Any] = {k: v for k, v in MNIST_TRAINING.items() if k != "epochs"}
PLAIN_JOINT["last_rate"] = 0.00002


@functools.cache
def load_mnist() -> tuple[np.ndarray, np.ndarray]:
    """The 60,000 training images and their labels."""
    data = dbmlib.load_dataset("mnist")
    return np.vstack([data.train.x, data.valid.x]), np.hstack([data.train.y, data.valid.y])


@functools.cache
def load_letters() -> tuple[np.ndarray, np.ndarray]:
    train = dbmlib.load_dataset("ocr_letters").train
    return train.x, train.y


@functools.cache
def load_norb() -> np.ndarray:
    """NORB's training pairs, centred, in units of their standard deviation."""
    x = dbmlib.load_dataset("norb").train.x
    x = x - x.mean(axis=0)
    return x / x.std()


def _load_or_train(
    name: str, train: Callable[[], Any], load: Callable[[Path], Any] = dbmlib.load
) -> Any:
    path = CACHE_DIRECTORY / f"{name}.safetensors"
    if not path.exists():
        print(f"\nTraining {path}, once.", flush=True)
        CACHE_DIRECTORY.mkdir(parents=True, exist_ok=True)
        train().save(path)
    return load(path)


def load_dbm() -> dbmlib.DBM:
    return dbmlib.load(REFERENCE / "mnist_fading.safetensors")


def load_rbm() -> dbmlib.DBM:
    return _load_or_train(
        "rbm",
        lambda: dbmlib.train_rbm(load_mnist()[0], 500, "PCD", epochs=10, rate=0.05, **PLAIN_RBM),
    )


def load_gaussian_layer() -> dbmlib.GaussianRBM:
    train = functools.partial(dbmlib.train_gaussian_rbm, hidden=4000, epochs=3, rate=0.001)
    return _load_or_train("gaussian", lambda: train(load_norb()), dbmlib.GaussianRBM.load)


def _train_briefly(name: str, x: np.ndarray, width: int, epochs: int, rate: float) -> dbmlib.DBM:
    def train() -> dbmlib.DBM:
        start = dbmlib.pretrain(x, (width, width), epochs, **PLAIN_STACK | {"rate": rate})
        return dbmlib.train(
            start, x, epochs=-(-epochs // 4), **PLAIN_JOINT | {"rate": rate / 10}
        ).model

    return _load_or_train(name, train)


@functools.cache
def load_subject(name: str) -> tuple[dbmlib.DBM, np.ndarray]:
    """A model of the paper's size for "mnist", "letters" or "toys", and its cases."""
    if name == "mnist":
        return load_dbm(), load_mnist()[0]
    if name == "letters":
        return _train_briefly(name, load_letters()[0], 2000, 20, 0.05), load_letters()[0][:32_000]
    bits = load_gaussian_layer().encode(load_norb())
    # At the usual rate, these dense bits turn the whole first hidden layer off.
    return _train_briefly(name, bits, 4000, 2, 0.002), bits


def make_joint_learner(backend: Backend, name: str = "mnist") -> JointLearner:
    """As in the middle of training, when the chains have long since left their random start."""
    model, x = load_subject(name)
    learner = JointLearner(model, x, TrainingSettings(**PLAIN_JOINT | STEADY), backend)
    chains = dbmlib.sample(model, BATCH, sweeps=100, start=x[:BATCH], backend=backend)
    learner.state.chains = [backend.copy_to_device(layer) for layer in chains]
    return learner


def make_rbm_learner(backend: Backend, method: str) -> RbmLearner:
    settings = RbmSettings(500, method, fast_rate=0.0, **PLAIN_RBM | STEADY)
    learner = RbmLearner(load_mnist()[0], settings, backend)
    learner.state.network = Network.from_model(load_rbm(), backend)
    return learner


def make_ais_annealer(backend: Backend, steps: int) -> Annealer:
    """100 runs from the data's base rates, the first of the starts of ``dbmlib.ais``."""
    model, x = load_dbm(), load_mnist()[0][:1000]
    layers = [x, *dbmlib.mean_field(model, x, steps=5, backend=backend)]
    base = [compute_base_biases(layer.mean(axis=0), len(x)) for layer in layers]
    return Annealer(model, base, steps, BATCH, 0, backend)
