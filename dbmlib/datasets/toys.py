"""NORB's toys. Each pair belongs to a group, which is ten times its label plus its toy's number."""

from typing import Any

import numpy as np

CLASSES = ("animal", "human", "plane", "truck", "car")
TRAINING_TOYS = (4, 6, 7, 8, 9)  # each class has one of each number
TEST_TOYS = (0, 1, 2, 3, 5)  # the test file holds them in this order, a fifth of its pairs each
TOYS_PER_CLASS = 10
TEST_CASE_COUNT = 24_300


def compute_test_groups(labels: np.ndarray | None = None) -> np.ndarray:
    """Return each test pair's group. None takes the published labels, which cycle in order."""
    labels = np.arange(TEST_CASE_COUNT) % len(CLASSES) if labels is None else labels
    return TOYS_PER_CLASS * labels + np.repeat(TEST_TOYS, len(labels) // len(TEST_TOYS))


def average_by_toy(values: np.ndarray, groups: np.ndarray) -> dict[str, list[Any]]:
    """Return each toy's name, its number of cases and its mean value, as a record stores them."""
    toys, indices, counts = np.unique(groups, return_inverse=True, return_counts=True)
    return {
        "names": [f"{CLASSES[toy // TOYS_PER_CLASS]} {toy % TOYS_PER_CLASS}" for toy in toys],
        "counts": counts.tolist(),
        "means": (np.bincount(indices, values) / counts).round(6).tolist(),
    }
