"""scikit-learn's RBF SVM, with its kernel computed by matrix products where that fits in memory.

libsvm computes kernel values one at a time, which is far slower on inputs as wide as NORB's.
"""

from functools import partial

import numpy as np

from ..config.workload import MAX_FULL_KERNEL_CASES

CASE_CHUNK_SIZE = 2000


def predictions(
    x: np.ndarray, y: np.ndarray, unseen: np.ndarray, cost: float, gamma: float
) -> np.ndarray:
    """The labels that an SVM fitted to ``x`` and ``y`` gives to ``unseen``."""
    from sklearn.svm import SVC  # here, since every notebook imports this module

    kernel = partial(_compute_kernel, gamma=gamma) if len(x) <= MAX_FULL_KERNEL_CASES else "rbf"
    machine = SVC(C=cost, kernel=kernel, gamma=gamma, cache_size=1000).fit(x, y)
    firsts = range(0, len(unseen), CASE_CHUNK_SIZE)
    return np.concatenate([machine.predict(unseen[i : i + CASE_CHUNK_SIZE]) for i in firsts])


def _compute_kernel(left: np.ndarray, right: np.ndarray, gamma: float) -> np.ndarray:
    from sklearn.metrics.pairwise import rbf_kernel

    values = np.empty((len(left), len(right)))
    for first in range(0, len(left), CASE_CHUNK_SIZE):
        rows = slice(first, first + CASE_CHUNK_SIZE)
        values[rows] = rbf_kernel(left[rows], right, gamma)
    return values
