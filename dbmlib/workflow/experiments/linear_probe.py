"""A linear classifier by ridge regression: what a layer's features are worth without a deep net."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from ...datasets import Split

PENALTIES = (0.01, 0.1, 0.3, 1.0, 3.0, 10.0)  # times the mean diagonal entry of the Gram matrix
FOLD_COUNT = 5


class LinearProbe(NamedTuple):
    weights: np.ndarray  # (features, classes)
    intercepts: np.ndarray
    penalty: float

    def predict(self, x: np.ndarray) -> np.ndarray:
        return (x @ self.weights + self.intercepts).argmax(axis=1)


def assign_folds(cases: Split) -> np.ndarray:
    """Return each case's fold. The groups of a class go to different folds, and none is split."""
    if cases.groups is None:
        return np.random.default_rng(0).permutation(len(cases.y)) % FOLD_COUNT
    folds = np.empty(len(cases.y), np.int64)
    for label in np.unique(cases.y):
        rows = cases.y == label
        folds[rows] = np.unique(cases.groups[rows], return_inverse=True)[1] % FOLD_COUNT
    return folds


def fit_linear_probe(cases: Split) -> LinearProbe:
    """Fit one-hot labels by least squares, with the penalty that cross-validation prefers."""
    means, targets = cases.x.mean(axis=0), np.eye(cases.y.max() + 1, dtype=np.float32)[cases.y]
    x, rates = cases.x - means, targets.mean(axis=0)
    gram, moments = x.T @ x, x.T @ (targets - rates)
    penalty_unit = float(np.trace(gram)) / len(gram) or 1.0

    def solve_ridge(gram: np.ndarray, moments: np.ndarray, penalty: float) -> np.ndarray:
        regularized = gram.copy()
        regularized[np.diag_indices(len(gram))] += penalty * penalty_unit
        return cho_solve(cho_factor(regularized.T, overwrite_a=True), moments)

    folds, error_counts = assign_folds(cases), np.zeros(len(PENALTIES))
    for fold in np.unique(folds):
        held_out, residuals = x[folds == fold], targets[folds == fold] - rates
        rest = gram - held_out.T @ held_out, moments - held_out.T @ residuals
        for index, penalty in enumerate(PENALTIES):
            scores = held_out @ solve_ridge(*rest, penalty) + rates
            error_counts[index] += np.sum(scores.argmax(axis=1) != cases.y[folds == fold])
    penalty = PENALTIES[int(error_counts.argmin())]
    weights = solve_ridge(gram, moments, penalty)
    return LinearProbe(weights, rates - means @ weights, penalty)
