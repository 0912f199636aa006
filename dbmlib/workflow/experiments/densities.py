"""Small sets of bits on which to try the defaults, and the models to compare them with."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
from scipy.special import expit, logsumexp, softmax

from ...datasets import data_folder
from ...inference.sampling import sample
from ...likelihood.annealing import ais, run_ais
from ...likelihood.clamped import log_likelihood
from ...likelihood.exact import exact_log_z
from ...model.dbm import DBM
from ...support.checks import validate_choice
from ...support.storage import compute_fingerprint
from .rbm_scores import MAX_EXACT_UNITS

PUBLISHED = {"NLTCS": "nltcs", "Mushrooms": "mushrooms", "NIPS-0-12": "nips"}
HELD_OUT = 2000  # cases in each of a synthetic set's other parts
RUNS = 600  # of AIS, since the differences here can be a tenth of a nat
EM_STEPS, SMOOTHINGS = 60, (0.01, 0.1, 1.0)


@dataclass(frozen=True, eq=False)
class Bits:
    train: np.ndarray
    valid: np.ndarray
    test: np.ndarray
    source: float = np.nan  # the mean test log-probability under what made it, if that is known
    mixture: tuple[np.ndarray, np.ndarray] | None = None  # the shares and rates that made it

    @property
    def checksum(self) -> str:
        return compute_fingerprint([self.train, self.valid, self.test])


def load(name: str) -> Bits | None:
    """None for a published set that is not in the data directory."""
    if validate_choice("set", name, [*PUBLISHED, *SYNTHETIC]) in SYNTHETIC:
        return SYNTHETIC[name]()
    directory, stem = data_folder() / "density", PUBLISHED[name]
    paths = [sorted(directory.glob(f"{stem}.{part}.data*")) for part in ("train", "valid", "test")]
    if not all(paths):
        return None
    train, valid, test = (np.loadtxt(result[0], np.float32, delimiter=",") for result in paths)
    return Bits(train, valid, test)


def clusters(
    cases: int = 1000, shares: Sequence[float] = (0.1, 0.2, 0.3, 0.4), inputs: int = 64
) -> Bits:
    """One random pattern for each of ``shares``, with 5% of the bits flipped."""
    random, count = np.random.default_rng(0), len(shares)
    patterns = random.random((count, inputs)) < random.uniform(0.15, 0.6, (count, 1))
    rates, weights, total = np.where(patterns, 0.95, 0.05), np.array(shares), cases + 2 * HELD_OUT
    x = (random.random((total, inputs)) < rates[random.choice(count, total, p=weights)]).astype(
        np.float32
    )
    train, valid, test = np.split(x, [cases, cases + HELD_OUT])
    return Bits(train, valid, test, mixture_log_p(weights, rates, test), (weights, rates))


def ising(cases: int = 2000) -> Bits:
    """A 10 x 10 magnet on a torus, at a temperature of 2, where it points up or down as a whole."""
    random, squares = np.random.default_rng(0), np.indices((10, 10)).sum(axis=0) % 2
    spins = np.ones((cases + 2 * HELD_OUT, 10, 10), np.float32)
    for sweep in range(200):
        field = sum(np.roll(spins, step, axis) for step, axis in product((1, -1), (1, 2)))
        drawn = np.where(random.random(spins.shape) < expit(field), 1, -1)
        spins = np.where(squares == sweep % 2, drawn, spins)
    spins *= random.choice([-1, 1], (len(spins), 1, 1))
    x = (spins > 0).reshape(-1, 100).astype(np.float32)
    train, valid, test = np.split(x, [cases, cases + HELD_OUT])
    return Bits(train, valid, test)


SYNTHETIC: dict[str, Callable[[], Bits]] = {
    "clusters": clusters,
    "2 clusters": partial(clusters, 2000, (0.9, 0.1), 100),
    "8 clusters": partial(clusters, 2000, (0.35, 0.25, 0.15, 0.1, 0.06, 0.04, 0.03, 0.02), 100),
    "Ising": ising,
}


def mixture_log_p(weights: np.ndarray, rates: np.ndarray, x: np.ndarray) -> float:
    return float(logsumexp(_compute_log_joint(weights, rates, x), axis=1).mean())


def tuned_mixture(data: Bits, sizes: list[int], seed: int) -> tuple[np.ndarray, np.ndarray]:
    """A mixture of Bernoullis by EM. Validation chooses its size, its smoothing and its step."""
    random, x, best = np.random.default_rng(seed), data.train, -np.inf
    for size, smoothing in product(sizes, SMOOTHINGS):
        weights = np.full(size, 1 / size)
        rates = 0.05 + 0.6 * x.mean(axis=0) + 0.3 * x[random.choice(len(x), size)]
        for _ in range(EM_STEPS if size > 1 else 1):
            responsibilities = softmax(_compute_log_joint(weights, rates, x), axis=1).astype(
                np.float32
            )
            counts = responsibilities.sum(axis=0, dtype=np.float64)
            weights = (counts + 0.01) / (counts + 0.01).sum()
            rates = ((responsibilities.T @ x + smoothing) / (counts[:, None] + 2 * smoothing)).clip(
                1e-6, 1 - 1e-6
            )
            if (score := mixture_log_p(weights, rates, data.valid)) > best:
                best, best_mixture = score, (weights, rates)
    return best_mixture


def scores(model: DBM, data: Bits, steps: int) -> dict[str, float]:
    """The mean log P(v) of the validation and the test cases, and whether AIS is to be trusted."""
    with warnings.catch_warnings(action="ignore"):
        if len(model.units) == 2 and min(model.units) <= MAX_EXACT_UNITS:
            log_z, reliable = exact_log_z(model), True
        else:
            z = ais(model, steps, RUNS, data=data.train)
            log_z, reliable = z.log_z, z.reliable
        valid, test = (
            log_likelihood(model, x, log_z, 20, 2, recognition=model.recognition).log_p.mean()
            for x in (data.valid, data.test)
        )
    return {"valid": valid, "test": test, "reliable": reliable}


def share_up(model: DBM, x: np.ndarray, steps: int) -> float:
    """The probability that most inputs are on, from AIS's last states by their weights."""
    result, states = run_ais(model, steps, 1000, 0, x.astype(np.float32), None, None)
    return float(result.normalized_weights @ (states[0].mean(axis=1) > 0.5))


def compute_misplaced_share(model: DBM, weights: np.ndarray, rates: np.ndarray) -> float:
    """The fraction of default samples that would have to change cluster to match the mixture."""
    labels = _compute_log_joint(weights, rates, sample(model, 2000, 200)[0]).argmax(axis=1)
    return float(abs(np.bincount(labels, minlength=len(weights)) / len(labels) - weights).sum() / 2)


def _compute_log_joint(weights: np.ndarray, rates: np.ndarray, x: np.ndarray) -> np.ndarray:
    odds = np.log(rates / (1 - rates)).astype(np.float32)
    return x @ odds.T + (np.log(weights) + np.log1p(-rates).sum(axis=1)).astype(np.float32)
