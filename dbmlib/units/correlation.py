"""Gaussian columns whose noise is correlated.

Binary hidden units describe clusters well, and a strong linear correlation badly. So each Gaussian
unit can hold what remains of its column after a regression on the earlier Gaussian columns:
``columns = units @ mixing``, with a unit upper-triangular matrix. Its determinant is 1, and the
units stay conditionally independent, so Z and every algorithm are unchanged.

A missing column then leaves a direction in the units' space free, and not a single unit.
"""

import warnings
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..backend import Array, Backend

MAX_COLUMNS = 128
MAX_CASES = 2000
CLUSTER_COUNT = 6
IMPUTATION_ROUNDS = 12
CHUNK_SIZE = 500  # cases
MIN_GAIN = 0.1  # nats per column; hidden units can describe a weaker correlation
RIDGE = 1e-4  # of each column's variance, so that exactly dependent columns keep some noise


class Correlation(NamedTuple):
    """An encoded row that lacks a correlated column cannot be decorrelated. Its Gaussian entries
    hold the standardised columns themselves, and ``split`` converts them.
    """

    indices: np.ndarray  # of the Gaussian units
    directions: np.ndarray  # row i is the change in those units when column i grows by its sd

    def convert(self, values: np.ndarray, to_units: bool) -> np.ndarray:
        """Convert the complete rows of the Gaussian ``values`` from columns to units, or back."""
        matrix = self.directions if to_units else np.linalg.inv(self.directions)
        return np.where(np.isnan(values).any(axis=1, keepdims=True), values, values @ matrix)

    def split(self, visible: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Express missing correlated columns as free directions in the units' space.

        Returns ``visible`` with those columns at their centres, their ``rank_missing``, and the
        (Gaussian columns, all units) directions.
        """
        missing, completed = np.isnan(values := visible[:, self.indices]), visible.copy()
        rows = missing.any(axis=1)
        completed[np.ix_(rows, self.indices)] = np.nan_to_num(values[rows]) @ self.directions
        directions = np.zeros((len(self.indices), visible.shape[1]))
        directions[:, self.indices] = self.directions
        return completed, rank_missing(missing), directions

    def iterate_bases(self, missing: np.ndarray) -> Iterator[tuple[np.ndarray, Array, Array]]:
        """Yield chunks of the rows that have ``missing`` columns, and their ``build_basis``."""
        incomplete = np.flatnonzero(missing.any(axis=1))
        for offset in range(0, len(incomplete), CHUNK_SIZE):
            ranks = rank_missing(missing[rows := incomplete[offset : offset + CHUNK_SIZE]])
            yield rows, *build_basis(ranks, self.directions, int(ranks.max()))


def fit_mixing(standardized: np.ndarray, cluster_count: int = CLUSTER_COUNT) -> np.ndarray | None:
    """Return the mixing matrix of the covariance within clusters, or None if BIC prefers none."""
    from scipy.cluster.vq import kmeans2

    random, width = np.random.default_rng(0), standardized.shape[1]
    if not 2 <= width <= min(MAX_COLUMNS, len(standardized) / 3):
        return None
    x = standardized[random.permutation(len(standardized))[:MAX_CASES]]
    missing, x = np.isnan(x), np.nan_to_num(x)
    if (np.ptp(x, axis=0) == 0).all():
        return None
    for _ in range(IMPUTATION_ROUNDS if missing.any() else 0):  # stochastic EM
        root, rows = _factorize_covariance(x), missing.any(axis=1)
        directions = np.linalg.inv(root)
        basis, _ = build_basis(rank_missing(missing[rows]), directions, missing.sum(axis=1).max())
        white = x[rows] @ directions
        x[rows] = (white + project(basis, random.standard_normal(white.shape) - white)) @ root
    with warnings.catch_warnings(action="ignore"):  # an empty cluster does no harm
        centres, labels = kmeans2(x, min(cluster_count, len(x) // 3), minit="++", seed=0)
    root = _factorize_covariance(x - centres[labels])
    gain = np.log(np.linalg.norm(root, axis=0) / root.diagonal()).sum()  # nats per case
    penalty = width * (width - 1) / 4 * np.log(len(x)) / len(x)
    return (
        root / root.diagonal()[:, None]
        if gain > penalty + MIN_GAIN * width * (cluster_count > 1)
        else None
    )


def rank_missing(missing: np.ndarray) -> np.ndarray:
    """Number each row's missing entries from 1. Known entries get 0."""
    return (missing.cumsum(axis=1) * missing).astype(np.float32)


def build_basis(
    ranks: Array, directions: Array, count: int, backend: Backend | None = None
) -> tuple[Array, Array]:
    """Orthonormalize, for each case, the rows of ``directions`` that its missing columns free.

    Returns the (count, cases, units) basis, padded with zeros, and the log of the volume that each
    case's directions span.
    """
    backend = backend or Backend(np.float64)
    basis = backend.zeros((count, len(ranks), directions.shape[1]))
    xp, log_volumes = backend.xp, 0.0
    for index in range(count):
        selected = xp.maximum(1 - abs(ranks - (index + 1)), 0)
        vector = backend.matmul(selected, directions)
        if index:
            vector = vector - project(basis[:index], vector)
        squares = (vector * vector).sum(axis=1, keepdims=True)
        log_norms = 0.5 * xp.log(squares + (1 - selected.sum(axis=1, keepdims=True)))
        basis[index], log_volumes = vector * xp.exp(-log_norms), log_volumes + log_norms[:, 0]
    return basis, log_volumes


def project(basis: Array, vectors: Array) -> Array:
    """Project each case's vector on the span of that case's basis."""
    return (basis * (basis * vectors).sum(axis=2, keepdims=True)).sum(axis=0)


def _factorize_covariance(residuals: np.ndarray) -> np.ndarray:
    """Return the upper-triangular Cholesky factor of the covariance."""
    covariance = residuals.T @ residuals / len(residuals)
    return np.linalg.cholesky(covariance + RIDGE * np.eye(len(covariance))).T
