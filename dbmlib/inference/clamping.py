"""Hold the known inputs fixed, also where the Gaussian columns' noise is correlated."""

from typing import Self

import numpy as np

from ..backend import Array
from ..model.network import Clamp, Network
from ..units.correlation import build_basis, project


class CorrelatedClamp(Clamp):
    """The Gaussian units are not ``free``: they move along each case's ``basis`` instead.

    Their noise is isotropic, so projecting a sample gives a sample of the conditional distribution.
    """

    basis: Array

    @classmethod
    def from_basis(cls, visible: Array, free: Array, basis: Array) -> Self:
        clamp = cls(visible * (1 - free), free)
        clamp.basis = basis
        return clamp

    def apply_to(self, visible: Array) -> Array:
        return move_correlated(self, super().apply_to(visible), visible)


def build_clamp(network: Network, visible: np.ndarray) -> Clamp:
    """Build a clamp from encoded cases, in which NaN marks a missing value."""
    backend, correlation = network.backend, network.kinds[0].correlation
    if correlation is None or not np.isnan(visible[:, correlation.indices]).any():
        return Clamp.from_nan_array(backend, visible)
    completed, ranks, directions = correlation.split(visible)
    values, (basis, _) = np.nan_to_num(completed), build_basis(ranks, directions, int(ranks.max()))
    arrays = values - project(basis, values), np.isnan(completed), basis
    return CorrelatedClamp.from_basis(*map(backend.asarray, arrays))


def move_correlated(clamp: Clamp | None, visible: Array, target: Array) -> Array:
    """Return ``visible`` with its missing correlated columns, if any, taken from ``target``."""
    if isinstance(clamp, CorrelatedClamp):
        return visible + project(clamp.basis, target - visible)
    return visible
