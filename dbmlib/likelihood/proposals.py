"""AIS's proposal distributions, and how runs from different proposals combine into one estimate.

Runs from one proposal can all miss a mode. So there are several proposals, each a distribution of
independent units, and a state belongs to the *region* of the proposal under which it is most
probable. For any proposal, a run's weight, counted only if the run ends in a region, is an unbiased
estimate of that region's contribution to Z. Each region is estimated mostly from the proposals
whose runs reach it.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..backend import Array, BackendChoice
from ..inference.variational import mean_field
from ..model.dbm import DBM
from ..model.network import Layers
from ..tables.columns import HOST_BACKEND, build_visible_kind, unstandardize_values
from ..units.bits import Bits
from ..units.kind import Kind
from .estimate import Estimate
from .modes import Modes, cluster_rows

ACTIVITY_CASE_COUNT = 1000
CLUSTER_COUNT = 8
MODE_COUNT = 14
PSEUDO_CASE_COUNT = 20  # smooths a mode's marginals as if they were means of this many cases

OVERALL, UNIFORM = 0, 1  # indices of the first two proposals
RESERVED_FRACTIONS = {OVERALL: 0.3, UNIFORM: 0.1}  # of the runs, whatever the pilot finds
PENALTY_SDS = 3.0  # penalty on other proposals' pilot log weights, in standard deviations
AGREEMENT_NATS, NEGLIGIBLE_NATS = 0.3, -6.0  # thresholds on pilot log Z minus OVERALL's


def get_host_kinds(model: DBM) -> list[Kind]:
    return [build_visible_kind(model.columns), *[Bits(HOST_BACKEND)] * len(model.weights)]


def compute_proposal_biases(
    model: DBM, x: np.ndarray | None, backend: BackendChoice
) -> list[np.ndarray]:
    """Return the biases at β = 0: fitted to the mean activity on ``x``, or zero if it is None."""
    if x is None:
        return [np.zeros_like(bias) for bias in model.biases]
    return _fit_biases(model, [x, *_compute_activity(model, x, backend)[1:]])


def build_proposals(
    model: DBM, x: np.ndarray, modes: Modes, seed: int, backend: BackendChoice
) -> list[np.ndarray]:
    """Return each layer's biases, one row per proposal: all data, uniform, clusters, modes."""
    layers = _compute_activity(model, x, backend)
    labels = cluster_rows(layers[1], CLUSTER_COUNT, seed)
    kinds, distinct_modes = get_host_kinds(model), modes.select_distinct(MODE_COUNT)
    proposals = [
        _fit_biases(model, [x, *layers[1:]]),
        compute_proposal_biases(model, None, backend),
        *(_fit_biases(model, [layer[labels == n] for layer in layers]) for n in np.unique(labels)),
        [
            kind.fit_biases(layer, PSEUDO_CASE_COUNT)
            for kind, layer in zip(kinds, distinct_modes, strict=True)
        ],
    ]
    return [np.vstack(rows, dtype=np.float32) for rows in zip(*proposals, strict=True)]


def _compute_activity(model: DBM, x: np.ndarray, backend: BackendChoice) -> list[np.ndarray]:
    subset = x[:: max(1, len(x) // ACTIVITY_CASE_COUNT)]
    return [
        subset,
        *mean_field(model, unstandardize_values(model.columns, subset), steps=5, backend=backend),
    ]


def _fit_biases(model: DBM, layers: list[np.ndarray]) -> list[np.ndarray]:
    return [
        kind.fit_biases(layer.mean(axis=0, dtype=np.float64), len(layer)).astype(np.float32)
        for kind, layer in zip(get_host_kinds(model), layers, strict=True)
    ]


def assign_regions(model: DBM, states: Layers, bases: Layers) -> np.ndarray:
    """Return, for each row of ``states``, the proposal under which it is most probable."""
    log_p = sum(
        layer @ base.T - kind.compute_log_partition(base)
        for kind, layer, base in zip(get_host_kinds(model), states, bases, strict=True)
    )
    return np.argmax(log_p, axis=1)


@dataclass
class ProposalAllocation:
    """The pilot's allocation of runs to proposals. The field names are checkpoint keys."""

    bases: Layers  # (proposals, units) for each layer
    origins: Array  # each run's proposal index, in ascending order
    log_masses: Array  # (proposals, regions): pilot estimates of each region's log mass

    @classmethod
    def from_pilot(
        cls,
        bases: Layers,
        origins: np.ndarray,
        regions: np.ndarray,
        log_weights: np.ndarray,
        runs: int,
    ) -> Self:
        """Allocate ``runs`` by region mass, to the proposal that reaches each most reliably."""
        count, run_counts = len(bases[0]), np.bincount(origins)
        if _is_one_proposal_sufficient(origins, regions, log_weights):
            return cls(bases, np.full(runs, OVERALL), np.zeros((count, count)))
        # Penalize proposals whose log weights vary widely: one large weight may be due to chance.
        sds = np.array([log_weights[origins == proposal].std() for proposal in range(count)])
        sds[list(RESERVED_FRACTIONS)] = 0
        log_weights = log_weights - PENALTY_SDS * sds[origins]
        log_masses = np.full((count, count), -np.inf)
        np.logaddexp.at(log_masses, (origins, regions), log_weights - np.log(run_counts[origins]))
        log_maxima = log_masses.max(axis=0)
        reliability = np.zeros_like(log_masses)
        coverage = _compute_coverage(log_weights, log_maxima[regions])
        np.add.at(reliability, (origins, regions), coverage / run_counts[origins])
        fractions = np.bincount(
            reliability.argmax(axis=0), np.exp(log_maxima - log_maxima.max()), count
        )
        fractions = fractions / fractions.sum() * (1 - sum(RESERVED_FRACTIONS.values()))
        fractions[list(RESERVED_FRACTIONS)] += list(RESERVED_FRACTIONS.values())
        return cls(bases, _allocate_runs(fractions, runs), log_masses)

    def combine_weights(self, regions: np.ndarray, log_weights: np.ndarray) -> np.ndarray:
        """Rescale the runs' weights so that their mean is an unbiased estimate of Z.

        A proposal's mixing weight in a region is its fraction of the runs that reached the region.
        Each run's mixing weight leaves out one run of every proposal, including that run itself,
        which would otherwise bias the estimate upward.
        """
        used, offsets, indices, counts = np.unique(
            self.origins, return_index=True, return_inverse=True, return_counts=True
        )
        runs, log_maxima = np.arange(len(regions)), self.log_masses.max(axis=0)
        coverage = np.zeros((len(runs), len(log_maxima)))
        coverage[runs, regions] = _compute_coverage(log_weights, log_maxima[regions])
        left_out = offsets + (runs - offsets[indices])[:, None] % counts
        totals = np.add.reduceat(coverage, offsets).T[regions]
        mixing = totals - coverage[left_out, regions[:, None]]
        # The pilot counts as one more run. In a region that no other run reached, runs mix equally.
        pilot = _compute_coverage(
            self.log_masses[used], np.where(np.isfinite(log_maxima), log_maxima, 0)
        )
        mixing = np.maximum(mixing, 0) + pilot.T[regions] + 1e-3 * counts / len(runs)
        factors = mixing[runs, indices] / mixing.sum(axis=1) * len(runs) / counts[indices]
        return log_weights + np.log(factors)


def _is_one_proposal_sufficient(
    origins: np.ndarray, regions: np.ndarray, log_weights: np.ndarray
) -> bool:
    """Return whether all non-negligible proposals match OVERALL's log Z and overlap its regions.

    Assigning the runs to regions would then only add variance.
    """
    overall = Estimate(log_weights[origins == OVERALL])
    for proposal in np.unique(origins):
        difference = Estimate(log_weights[origins == proposal]).log_z - overall.log_z
        overlaps = np.isin(regions[origins == proposal], regions[origins == OVERALL]).any()
        if difference > NEGLIGIBLE_NATS and not (overlaps and abs(difference) < AGREEMENT_NATS):
            return False
    return overall.effective_runs > len(overall.log_weights) / 2


def _compute_coverage(log_weights: np.ndarray, log_mass: np.ndarray) -> np.ndarray:
    """Return each run's weight as a fraction of its region's mass, capped at 1."""
    return np.exp(np.minimum(0, log_weights - log_mass))


def _allocate_runs(fractions: np.ndarray, runs: int) -> np.ndarray:
    """Return each run's proposal index, rounding the counts by the largest remainder method."""
    counts, remainders = np.divmod(fractions * runs, 1)
    counts[np.argsort(-remainders, kind="stable")[: runs - int(counts.sum())]] += 1
    return np.repeat(np.arange(len(fractions)), counts.astype(int))
