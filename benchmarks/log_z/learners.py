"""Ways to train a small model, good and bad. All leave one that can be scored exactly."""

from collections.abc import Callable

import numpy as np

import dbmlib

from ..subjects import PLAIN_JOINT, PLAIN_RBM, PLAIN_STACK

UPDATES = 3000
Learner = Callable[[np.ndarray, int], dbmlib.DBM]
UNBIASED = {"negative": "averaged", "top_sparsity_cost": 0.1, "rate": 0.005, "last_rate": 0.0001}


def rbm(hidden: int, method: str, k: int, updates: int = UPDATES, **settings: object) -> Learner:
    def learn(x: np.ndarray, seed: int) -> dbmlib.DBM:
        return dbmlib.train_rbm(
            x, hidden, method, k, 100 * updates // len(x), seed, **PLAIN_RBM | settings
        )

    return learn


def dbm(hidden: tuple[int, ...], strategy: str, updates: int = UPDATES, **settings) -> Learner:
    def learn(x: np.ndarray, seed: int) -> dbmlib.DBM:
        start = dbmlib.pretrain(x, hidden, 100_000 // len(x), seed, **PLAIN_STACK)
        epochs = 100 * updates // len(x)
        return dbmlib.train(
            start, x, strategy, epochs, seed, **PLAIN_JOINT | UNBIASED | settings
        ).model

    return learn


GENTLE = {"centered": True, "rate": 0.01, "last_rate": 0.0001}
LEARNERS = {
    "RBM, centered PCD": rbm(16, "PCD", 1, **GENTLE),
    "RBM, centered fast PCD": rbm(14, "FPCD", 1, **GENTLE),
    "RBM, centered CD-10": rbm(14, "CD", 10, **GENTLE),
    "RBM, plain PCD": rbm(16, "PCD", 1, 1000, centered=False, rate=0.05, last_rate=0.001),
    "RBM, CD-1 with no decay": rbm(16, "CD", 1, centered=False, rate=0.05, last_rate=0.05, decay=0),
    "RBM, PCD too fast": rbm(12, "PCD", 1, 1000, centered=False, rate=0.2, last_rate=0.2),
    "DBM, centered MFRec-1": dbm((16, 10), "MFRec-1", **GENTLE),
    "DBM, plain MFRec-1": dbm((16, 10), "MFRec-1", centered=False, rate=0.005, last_rate=0.0001),
    "DBM, only pretrained": dbm((16, 20), "MF-1", 0),
    "DBM, MF-1 too fast": dbm((14, 10), "MF-1", 1000, centered=False, rate=0.05, last_rate=0.05),
    "DBM, three layers": dbm((11, 8, 5), "MF-5", 1000, negative="mean_field", rate=0.005),
}
