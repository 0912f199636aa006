"""Confidence intervals and significance tests for differences between two methods."""

from typing import NamedTuple

import numpy as np
from scipy.special import bdtr, stdtr, stdtrit

from ..config.records import Record

SIGNIFICANCE_LEVEL = 0.05


class Difference(NamedTuple):
    size: float
    noise: float  # half the width of a 95% interval
    reliable: bool = True  # whether every underlying AIS estimate is reliable

    def __str__(self) -> str:
        return f"{self.size:+.2f} ± {self.noise:.2f}" + ("" if self.reliable else " †")


class ToyMeans(NamedTuple):
    """A mean over cases that are grouped by toy. A new test set would resample the toys."""

    means: np.ndarray
    counts: np.ndarray

    @property
    def mean(self) -> float:
        return float(np.average(self.means, weights=self.counts))

    @property
    def standard_error(self) -> float:
        """The cluster-robust estimate, which is what a bootstrap over toys converges to."""
        terms = self.counts / self.counts.sum() * (self.means - self.mean)
        return float(np.sqrt(np.sum(terms**2) * len(terms) / max(1, len(terms) - 1)))

    @property
    def noise(self) -> float:
        """Half the width of a 95% interval, by Student's t."""
        return float(stdtrit(len(self.means) - 1, 1 - SIGNIFICANCE_LEVEL / 2)) * self.standard_error

    @property
    def p_value(self) -> float:
        """The two-sided p-value of a zero mean, by Student's t."""
        if not self.standard_error:
            return float(self.mean == 0)
        return 2 * float(stdtr(len(self.means) - 1, -abs(self.mean) / self.standard_error))


def compute_bound_interval(record: Record) -> tuple[float, float, float]:
    """Return the mean test bound, and the low and high ends of its AIS interval."""
    results = record["found"]
    bound, log_z = float(np.mean(_get_test_bounds(results))), results["log_z"]
    return bound, bound - (results["high"] - log_z), bound + (log_z - results["low"])


def get_secondary_scores(record: Record) -> list[float]:
    """Return the bound at the strategy's sweep count, and log P(v); NaN where not recorded."""
    results, (bound, _, _) = record["found"], compute_bound_interval(record)
    return [results.get("own_sweeps_bound", np.nan), bound + results.get("slack", np.nan)]


def _get_test_bounds(results: Record) -> list[float]:
    """Return the test bounds, or only their mean if ``results`` is from a published variation."""
    return [results["test_bound"]] if "test_bound" in results else results["test_bounds"]


def widen_standard_error(record: Record, repeats: list[Record]) -> Record:
    """Raise the standard error to the sd of log Z over ``repeats``, to allow for missed modes."""
    if not repeats:
        return record
    sd = float(np.std([other["found"]["log_z"] for other in (record, *repeats)], ddof=1))
    error = max(record["found"]["standard_error"], sd)
    return record | {"found": record["found"] | {"standard_error": error}}


def select_reliable_estimate(record: Record, repeats: list[Record]) -> Record:
    """As ``widen_standard_error``, but replace an unreliable estimate with a reliable repeat."""
    reliable_repeats = [other for other in repeats if other["found"]["reliable"]]
    if record["found"]["reliable"] or not reliable_repeats:
        return widen_standard_error(record, repeats)
    best = min(reliable_repeats, key=lambda other: other["found"]["standard_error"])
    results = {key: value for key, value in best["found"].items() if key != "test_bound"}
    shift = record["found"]["log_z"] - results["log_z"]
    results["test_bounds"] = np.add(_get_test_bounds(record["found"]), shift)
    if by_toy := record["found"].get("by_toy"):
        results["by_toy"] = by_toy | {"means": np.add(by_toy["means"], shift)}
    return widen_standard_error(
        best | {"found": results}, [other for other in (record, *repeats) if other is not best]
    )


def compute_bound_difference(first: list[Record], second: list[Record]) -> Difference:
    """Return the test bound of ``first`` minus that of ``second``, over their common seeds."""
    pairs = _pair_results(first, second)
    deltas = np.array([np.subtract(_get_test_bounds(a), _get_test_bounds(b)) for a, b in pairs])
    ais_variance = np.mean([a["standard_error"] ** 2 + b["standard_error"] ** 2 for a, b in pairs])
    reliable = all(a["reliable"] and b["reliable"] for a, b in pairs)
    noise = _compute_noise(deltas, _get_toy_deltas(pairs), float(ais_variance))
    return Difference(float(deltas.mean()), noise, reliable)


def compute_error_difference(first: list[Record], second: list[Record]) -> Difference:
    """Return the test error of ``first`` minus that of ``second``, in percentage points."""

    def get_error_points(results: Record) -> np.ndarray:
        return 100.0 * np.isin(np.arange(results["test_cases"]), results["wrong"])

    pairs = _pair_results(first, second)
    deltas = np.array([get_error_points(a) - get_error_points(b) for a, b in pairs])
    return Difference(float(deltas.mean()), _compute_noise(deltas, _get_toy_deltas(pairs, 100.0)))


def pair_by_seed(first: list[Record], second: list[Record]) -> list[tuple[Record, Record]]:
    """Pair records of equal seed. A ``second`` record without a seed pairs with every seed."""
    return [(a, b) for a in first for b in second if b["seed"] in (a["seed"], None)]


def _pair_results(first: list[Record], second: list[Record]) -> list[tuple[Record, Record]]:
    return [(a["found"], b["found"]) for a, b in pair_by_seed(first, second)]


def _get_toy_deltas(pairs: list[tuple[Record, Record]], factor: float = 1.0) -> ToyMeans | None:
    """Return each toy's difference, averaged over the seeds, if every record has toys."""
    if not all(results.get("by_toy") for pair in pairs for results in pair):
        return None
    deltas = [np.subtract(a["by_toy"]["means"], b["by_toy"]["means"]) for a, b in pairs]
    return ToyMeans(factor * np.mean(deltas, axis=0), np.array(pairs[0][0]["by_toy"]["counts"]))


def compute_toy_noise(record: Record, factor: float = 1.0) -> float:
    """Return half the 95% interval of a record's own mean over toys, or NaN if it has none."""
    if not (by_toy := record["found"].get("by_toy")):
        return np.nan
    return ToyMeans(factor * np.array(by_toy["means"]), np.array(by_toy["counts"])).noise


def _compute_noise(
    deltas: np.ndarray, toy_deltas: ToyMeans | None, ais_variance: float = 0.0
) -> float:
    """Return half the 95% interval of the mean of the (seeds, cases) ``deltas``.

    ``ais_variance`` is the variance that AIS contributes to one seed's difference.
    """
    seeds, cases = deltas.shape
    case_term = 4 * deltas.mean(axis=0).var(ddof=1) / cases if cases > 1 else 0.0
    if toy_deltas is not None:
        case_term = toy_deltas.noise**2
    seed_term = 0.0
    if seeds > 1:  # Student's t, since the variance is estimated from few seeds
        quantile = stdtrit(seeds - 1, 1 - SIGNIFICANCE_LEVEL / 2)
        seed_term = quantile**2 * deltas.mean(axis=1).var(ddof=1)
    # The variance over seeds includes AIS's noise, but can be small by chance with few seeds.
    return float(np.sqrt(case_term + max(4 * ais_variance, seed_term) / seeds))


def compute_tightness(record: Record) -> Difference:
    """Return the mean of log P(v) minus its bound, in which log Z cancels."""
    results = record["found"]
    deltas = np.subtract(results["log_p_star"], results["unnormalised_bounds"])
    return Difference(float(deltas.mean()), 2 * float(deltas.std(ddof=1) / np.sqrt(len(deltas))))


def compute_p_value(first: Record, second: Record) -> float:
    """Test whether two classifiers err equally: over toys if they have any, or else over cases."""
    toy_deltas = _get_toy_deltas([(first["found"], second["found"])])
    return compute_mcnemar_p_value(first, second) if toy_deltas is None else toy_deltas.p_value


def compute_mcnemar_p_value(first: Record, second: Record) -> float:
    """Return the exact two-sided p-value, from the cases that just one of the two misclassifies."""
    wrong, other = set(first["found"]["wrong"]), set(second["found"]["wrong"])
    min_count = min(len(wrong - other), len(other - wrong))
    return min(1.0, 2 * float(bdtr(min_count, len(wrong ^ other), 0.5)))


def compute_error_percent(record: Record) -> float:
    return 100 * len(record["found"]["wrong"]) / record["found"]["test_cases"]
