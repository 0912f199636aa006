"""Whole public calls, input checks included, beside a few lines of NumPy that check nothing.

The benchmark stops unless both give the same result. The samplers' random numbers differ, so only
their shapes are compared.
"""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

import dbmlib
from dbmlib.estimators import BoltzmannMachine

from .subjects import load_dbm, load_mnist, load_rbm
from .timing import print_table

CASE_COUNTS = 1, 100, 100_000
CONTAINERS = {"array": np.asarray, "frame": pd.DataFrame, "sparse": sparse.csr_matrix}
SECONDS = 0.3  # that each side gets for a small input
Call = Callable[[Any], np.ndarray]


def sigmoid(x: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-x))


def infer(model: dbmlib.DBM, sweeps: int | None, x: np.ndarray) -> np.ndarray:
    (w1, w2), (_, b1, b2) = model.weights, model.biases
    from_visible = x @ w1
    first = sigmoid(2 * from_visible + b1)
    top = sigmoid(first @ w2 + b2)
    from_visible += b1
    for _ in range(sweeps or 500):
        previous, first = first, sigmoid(from_visible + top @ w2.T)
        top = sigmoid(first @ w2 + b2)
        if sweeps is None and abs(first - previous).max() < 1e-4:
            break
    return top


def encode(rbm: dbmlib.DBM, x: np.ndarray) -> np.ndarray:
    return sigmoid(x @ rbm.weights[0] + rbm.biases[1])


def score(rbm: dbmlib.DBM, x: np.ndarray) -> np.ndarray:
    return x @ rbm.biases[0] + np.logaddexp(0, x @ rbm.weights[0] + rbm.biases[1]).sum(axis=1)


def run_gibbs(rbm: dbmlib.DBM, x: np.ndarray) -> np.ndarray:
    random = np.random.default_rng(0)

    def draw(probabilities: np.ndarray) -> np.ndarray:
        return np.float32(random.random(probabilities.shape, np.float32) < probabilities)

    for _ in range(3):
        x = draw(sigmoid(draw(encode(rbm, x)) @ rbm.weights[0].T + rbm.biases[0]))
    return x


def classify(classifier: Any, x: np.ndarray) -> np.ndarray:
    feedback, weights, biases = classifier.network(None).split(classifier.parameters)
    first = sigmoid(x @ weights[0] + infer(classifier.model, 1, x) @ feedback + biases[0])
    scores = sigmoid(first @ weights[1] + biases[1]) @ weights[2] + biases[2]
    scores = np.exp(scores - scores.max(axis=1, keepdims=True))
    return scores / scores.sum(axis=1, keepdims=True)


def create_calls(x: np.ndarray, y: np.ndarray) -> dict[str, tuple[Call, Call, float]]:
    """Return ours, NumPy's and the mean absolute difference that they may have, by name."""
    dbm, rbm = load_dbm(), load_rbm()
    classifier = dbmlib.fine_tune(dbm, x[:500], y[:500], "MF-1", epochs=1)
    machine = BoltzmannMachine((500,), epochs=1, ais_steps=0).fit(x[:500])
    return {
        "mean_field, 1 sweep": (
            lambda x: dbmlib.mean_field(dbm, x, 1)[-1],
            partial(infer, dbm, 1),
            1e-5,
        ),
        "mean_field, converged": (
            lambda x: dbmlib.mean_field(dbm, x)[-1],
            partial(infer, dbm, None),
            1e-3,
        ),
        "lower_bound of an RBM": (
            lambda x: dbmlib.lower_bound(rbm, x, 0),
            partial(score, rbm),
            1e-2,
        ),
        "sample, 3 sweeps": (
            lambda x: dbmlib.sample(rbm, x.shape[0], 3, start=x)[0],
            partial(run_gibbs, rbm),
            np.inf,
        ),
        "predict_proba": (classifier.predict_proba, partial(classify, classifier), 1e-5),
        "transform": (machine.transform, partial(encode, machine.model_), 1e-5),
    }


def run_on_dense(call: Call, cases: Any) -> np.ndarray:
    return call(cases.toarray() if sparse.issparse(cases) else np.asarray(cases))


def measure_speedup(name: str, ours: Call, plain: Call, tolerance: float, cases: Any) -> str:
    """Return NumPy's time over ours, as the median of alternating calls."""
    ratios, deadline = [], time.perf_counter() + 2 * SECONDS
    while not ratios or time.perf_counter() < deadline:
        start, found = time.perf_counter(), ours(cases)
        middle, expected = time.perf_counter(), run_on_dense(plain, cases)
        ratios.append((time.perf_counter() - middle) / (middle - start))
    if found.shape != expected.shape or not abs(found - expected).mean() <= tolerance:
        raise SystemExit(f"NumPy's {name} differs from ours.")
    return f"{np.median(ratios):.2f}"


def run(rounds: int) -> None:
    x, y = load_mnist()
    x = np.resize(np.float32(x > 0.5), (max(CASE_COUNTS), x.shape[1]))
    inputs = {
        f"{count:,}, {name}": convert(x[:count])
        for count in CASE_COUNTS
        for name, convert in CONTAINERS.items()
    }
    rows = []
    for name, call in create_calls(x, y).items():
        # NumPy would sweep every case until the slowest converges, which takes many minutes.
        limit = 100 if "converged" in name else len(x)
        speedups = [
            measure_speedup(name, *call, cases) if cases.shape[0] <= limit else ""
            for cases in inputs.values()
        ]
        rows.append([name, *speedups])
    print_table("NumPy's time over ours, by cases and container", ["call", *inputs], rows)
