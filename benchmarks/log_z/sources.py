"""Training sets with modes that are easy to miss."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.special import expit

CASES = 1000
DENSITY_SETS = ("nltcs", "mushrooms", "nips")


def clusters(groups: int, inputs: int, noise: float, random: np.random.Generator) -> np.ndarray:
    """Random patterns of unequal frequency, with a share ``noise`` of their bits flipped."""
    patterns = random.random((groups, inputs)) < 0.5
    chosen = random.choice(groups, CASES, p=random.dirichlet(np.full(groups, 3.0)))
    return patterns[chosen] ^ (random.random((CASES, inputs)) < noise)


def ising(side: int, temperature: float, random: np.random.Generator) -> np.ndarray:
    """A square lattice on a torus. Below a temperature of 2.27 it has two magnetisations."""
    spins = np.ones((CASES, side, side)) * random.choice([-1, 1], (CASES, 1, 1))
    black = np.indices((side, side)).sum(axis=0) % 2 == 0
    for squares in [black, ~black] * 100:
        field = sum(np.roll(spins, shift, axis) for shift in (-1, 1) for axis in (1, 2))
        up = random.random(spins.shape) < expit(2 * field / temperature)
        spins = np.where(squares, 2 * up - 1, spins)
    return spins.reshape(CASES, -1) > 0


def training_sets(density: Path | None, seed: int) -> Iterator[tuple[str, str, np.ndarray]]:
    """Each set's family, name and cases."""
    random = np.random.default_rng(seed)
    for groups, inputs, noise in (3, 60, 0.1), (5, 200, 0.1), (12, 100, 0.05), (4, 800, 0.25):
        yield "clusters", f"{groups} x {inputs}", clusters(groups, inputs, noise, random)
    for side, temperature in (8, 1.8), (12, 2.3), (16, 2.0):
        yield "Ising", f"{side} x {side}", ising(side, temperature, random)
    for name in DENSITY_SETS if density else ():
        (path,) = density.glob(f"{name}.train.data*")
        yield "density", name, np.loadtxt(path, delimiter=",")[: 2 * CASES]
