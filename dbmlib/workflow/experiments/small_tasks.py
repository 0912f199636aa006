"""Two tasks so small that every likelihood is exact, on which the Bayesian learners are scored."""

import hashlib
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from ...learning.epk import WeightPosterior
from ...model.dbm import DBM
from ...tables.columns import HOST_BACKEND
from ...units.bits import Bits

LEARNERS: dict[str, dict[str, Any]] = {  # keywords of train_ep
    "ML": {"tempering": 0.0, "prior_variance": None},
    "MAP": {"tempering": 0.0},
    "EP-k": {},
}
TEST_DIGIT_COUNT = 500


@dataclass(frozen=True)
class Task:
    """The loss is ``floor`` minus the log-probability of ``test``, weighted by ``test_weights``."""

    x: np.ndarray
    hidden: int
    test: np.ndarray
    test_weights: np.ndarray
    floor: float = 0.0

    def loss(self, *models: DBM) -> float:
        """In nats. Several models predict by their mean probability."""
        each = [log_p(model, self.test) for model in models]
        return self.floor - float(
            self.test_weights @ (np.logaddexp.reduce(each) - np.log(len(each)))
        )


def known_rbm(cases: int, seed: int) -> Task:
    """Samples of a random 8 x 3 RBM. The loss is the KL divergence from it."""
    random, states = np.random.default_rng(1000 + seed), _enumerate_states(8)
    truth = random.normal(size=(9, 4))
    exact = log_p(WeightPosterior(truth, 0 * truth, np.zeros(8)).model, states)
    test_weights = np.exp(exact)
    return Task(
        states[random.choice(256, cases, p=test_weights)],
        3,
        states,
        test_weights,
        test_weights @ exact,
    )


def digits(cases: int, seed: int) -> Task:
    """scikit-learn's 8 x 8 digits, thresholded. The loss is the test negative log-likelihood."""
    bits = (_load_pixels() >= 8).astype(np.float64)
    if cases > len(bits) - TEST_DIGIT_COUNT:
        raise ValueError(f"only {len(bits) - TEST_DIGIT_COUNT} digits are there to train on")
    bits = bits[np.random.default_rng(seed).permutation(len(bits))]
    test_weights = np.full(TEST_DIGIT_COUNT, 1 / TEST_DIGIT_COUNT)
    return Task(bits[:cases], 12, bits[-TEST_DIGIT_COUNT:], test_weights)


def _load_pixels() -> np.ndarray:
    from sklearn.datasets import load_digits  # here, since every notebook imports this module

    return load_digits().data


def checksum() -> str:
    return hashlib.sha256(_load_pixels().astype(np.uint8).tobytes()).hexdigest()


def log_p(rbm: DBM, x: np.ndarray) -> np.ndarray:
    """Exact, in float64 throughout."""
    weights, below, above = (array.astype(np.float64) for array in (*rbm.weights, *rbm.biases))
    states = _enumerate_states(len(above))
    log_z = np.logaddexp.reduce(
        states @ above + Bits(HOST_BACKEND).compute_log_partition(states @ weights.T + below)
    )
    return x @ below + Bits(HOST_BACKEND).compute_log_partition(x @ weights + above) - log_z


def _enumerate_states(bits: int) -> np.ndarray:
    return np.array(list(product((0.0, 1.0), repeat=bits)))
