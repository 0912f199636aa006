"""The paper's claims, each with a rule that turns our records into a verdict."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..config import paper
from ..config.records import Records, get_variation
from .diagnoses import are_models_at_baseline
from .statistics import (
    Difference,
    compute_bound_difference,
    compute_error_difference,
    compute_error_percent,
    compute_tightness,
    pair_by_seed,
    select_reliable_estimate,
)

FAILS, RULED_OUT, UNCLEAR, SMALLER, HOLDS = VERDICTS = (  # worst first
    "does not hold",
    "rules out the paper's gap",  # our interval includes zero, and excludes the paper's value
    "within noise",
    "holds, by less than in the paper",
    "holds",
)
NOT_RUN = "not run"
NO_VERDICT = "no verdict"  # no model is better than independent inputs
MARGIN_POINTS, MARGIN_FRACTION = 0.25, 0.1  # "as well as": within the larger of these, in error


class NotRunError(Exception):
    pass


class Runs(dict[str, Any]):
    """Results by strategy, method or data set. A missing key raises NotRunError."""

    def __missing__(self, name: str) -> Any:
        raise NotRunError


class Comparison(NamedTuple):
    """One comparison. A claim gets the worst verdict among its parts."""

    label: str
    paper: str
    ours: str
    verdict: str


class Evidence:
    """One data set's records."""

    def __init__(self, records: Records, dataset: str) -> None:
        self.dataset = dataset
        self.bounds = Runs(
            (name, [select_reliable_estimate(record, records.repeats(record)) for record in seeds])
            for name, seeds in records.by_variant(dataset, "likelihood").items()
        )
        self.tightness = Runs(records.by_variant(dataset, "tightness"))
        self.errors = Runs(records.by_variant(dataset, "classification", "baselines"))
        rows = [row for r in records.find("timing", dataset) for row in r["found"]["timings"]]
        self.times, self.full_size_times = (
            Runs((row["method"], row) for row in rows if row["size"] == size)
            for size in ("run", "full")
        )

    def get_paper_difference(self, first: str, second: str) -> float:
        return paper.BOUNDS[self.dataset][first] - paper.BOUNDS[self.dataset][second]

    def describe_bound_difference(self, first: str, second: str) -> tuple[Difference, str]:
        """Return the difference and its text, marked ‡ if a repeat replaces a Table 1 estimate."""
        both = self.bounds[first], self.bounds[second]
        repeated = any(get_variation(a) or get_variation(b) for a, b in pair_by_seed(*both))
        delta = compute_bound_difference(*both)
        return delta, str(delta) + (" ‡" if repeated else "")

    def compare_bounds(self, first: str, second: str) -> Comparison:
        delta, text = self.describe_bound_difference(first, second)
        reported = self.get_paper_difference(first, second)
        verdict = _judge_lead(delta.size, delta.noise, reported if delta.reliable else np.nan)
        return Comparison(f"{first} − {second}", f"{reported:+.2f}", text, verdict)

    def compute_mean_error(self, name: str) -> float:
        return float(np.mean([compute_error_percent(record) for record in self.errors[name]]))

    def compare_errors(self, first: str, second: str, must_win: bool) -> Comparison:
        delta = compute_error_difference(self.errors[first], self.errors[second])
        reported = paper.ERRORS[self.dataset][first] - paper.ERRORS[self.dataset][second]
        if must_win:
            verdict = _judge_lead(-delta.size, delta.noise, -reported)
        else:
            margin = max(MARGIN_POINTS, MARGIN_FRACTION * self.compute_mean_error(second))
            verdict = _judge_margin(margin - delta.size, delta.noise)
        return Comparison(f"{first} − {second}", f"{reported:+.2f}", str(delta), verdict)

    def get_time_ratio(self, first: str, second: str) -> float:
        return self.times[first]["inference_seconds"] / self.times[second]["inference_seconds"]


Evaluator = Callable[[Evidence], Iterator[Comparison]]


class Claim(NamedTuple):
    text: str
    rule: str
    datasets: tuple[str, ...]
    evaluate: Evaluator


CLAIMS: list[Claim] = []  # numbered in the order of their definitions


def register_claim(
    text: str, rule: str, datasets: tuple[str, ...] = tuple(paper.TITLES)
) -> Callable[[Evaluator], None]:
    return lambda evaluate: CLAIMS.append(Claim(text, rule, datasets, evaluate))


@register_claim(
    "MFRec-K has a better bound than MF-K", "the gap, in nats, is positive beyond noise"
)
def evaluate_recognition_gain(evidence: Evidence) -> Iterator[Comparison]:
    for sweeps in (1, 5):
        yield evidence.compare_bounds(f"MFRec-{sweeps}", f"MF-{sweeps}")


@register_claim("MF-0 is the worst generative model", "it trails every other beyond noise, in nats")
def evaluate_top_down_gain(evidence: Evidence) -> Iterator[Comparison]:
    for other in paper.STRATEGIES:
        if other != "MF-0":
            yield evidence.compare_bounds(other, "MF-0")


@register_claim(
    "MF-Full's bound is only slightly better than MFRec-1's", "the gap is under 3% of the bound"
)
def evaluate_convergence_gain(evidence: Evidence) -> Iterator[Comparison]:
    delta, text = evidence.describe_bound_difference("MF-Full", "MFRec-1")
    size = abs(np.mean(evidence.bounds["MFRec-1"][0]["found"]["test_bounds"]))
    reported = evidence.get_paper_difference("MF-Full", "MFRec-1")
    fraction = reported / abs(paper.BOUNDS[evidence.dataset]["MFRec-1"])
    paper_text = f"{reported:+.2f} ({fraction:.1%})"
    verdict = _judge_margin(0.03 * size - delta.size, delta.noise)
    yield Comparison("MF-Full − MFRec-1", paper_text, f"{text} ({delta.size / size:.1%})", verdict)


@register_claim("The bound is tight", "the gap is under 1 nat", datasets=("mnist_sample", "mnist"))
def evaluate_tightness(evidence: Evidence) -> Iterator[Comparison]:
    delta = compute_tightness(evidence.tightness["MF-Full"][0])
    reported = f"{paper.TIGHT_TRUTH - paper.TIGHT_BOUND:+.2f}"
    verdict = _judge_margin(1 - delta.size, delta.noise)
    yield Comparison("log P(v) − bound", reported, str(delta), verdict)


@register_claim(
    "MFRec-1 classifies as well as MF-5 and MF-Full; on OCR letters all six tie",
    f"any loss in points of error is, beyond noise, under {MARGIN_POINTS} or "
    f"{MARGIN_FRACTION:.0%} of the error, whichever is more",
)
def evaluate_error_parity(evidence: Evidence) -> Iterator[Comparison]:
    for other in ("MF-5", "MF-Full"):
        yield evidence.compare_errors("MFRec-1", other, must_win=False)
    if evidence.dataset == "ocr_letters":
        best, *others = sorted(paper.STRATEGIES, key=evidence.compute_mean_error)
        for other in others:
            if other != "MFRec-1" or best not in ("MF-5", "MF-Full"):
                yield evidence.compare_errors(other, best, must_win=False)


@register_claim(
    "MFRec-1 classifies better than the DBN, the SVM and K-NN",
    "the difference, in points of error, is negative beyond noise",
)
def evaluate_baseline_errors(evidence: Evidence) -> Iterator[Comparison]:
    for other in ("DBN", "SVM", "K-NN"):
        yield evidence.compare_errors("MFRec-1", other, must_win=True)


@register_claim(
    "MFRec-1 inference costs at most three times a DBN's, and about the same as MF-1's",
    "the ratios are at most 3 and 1.3",
)
def evaluate_one_sweep_cost(evidence: Evidence) -> Iterator[Comparison]:
    for other, reported, max_ratio in (("DBN", "at most 3", 3.0), ("MF-1", "about 1", 1.3)):
        ratio = evidence.get_time_ratio("MFRec-1", other)
        verdict = _get_verdict(ratio <= max_ratio)
        yield Comparison(f"MFRec-1 / {other}", reported, f"{ratio:.2f}", verdict)


@register_claim(
    "Mean field converges in about 25 sweeps, at 25 to 50 times a DBN's cost",
    "a case takes 10 to 50 sweeps, at 10 times the cost or more",
)
def evaluate_convergence_cost(evidence: Evidence) -> Iterator[Comparison]:
    sweeps, ratio = evidence.times["MF-Full"]["sweeps"], evidence.get_time_ratio("MF-Full", "DBN")
    reported = f"about {paper.SWEEPS_TO_CONVERGE}"
    yield Comparison("sweeps", reported, f"{sweeps:.1f}", _get_verdict(10 <= sweeps <= 50))
    yield Comparison("MF-Full / DBN", "25 to 50", f"{ratio:.1f}", _get_verdict(ratio >= 10))


@register_claim(
    "On NORB, MF-5 and MF-Full take about 5 and over 20 times as long as MFRec-1",
    "each ratio is within a factor of two of the paper's",
    datasets=("norb",),
)
def evaluate_norb_times(evidence: Evidence) -> Iterator[Comparison]:
    for work, ours, reported in (
        ("inference", evidence.full_size_times, paper.NORB_INFERENCE_SECONDS),
        ("training", evidence.times, paper.NORB_TRAINING_DAYS),
    ):
        for slow in ("MF-5", "MF-Full"):
            ratio = ours[slow][f"{work}_seconds"] / ours["MFRec-1"][f"{work}_seconds"]
            expected = reported[slow] / reported["MFRec-1"]
            verdict = _get_verdict(0.5 <= ratio / expected <= 2)
            yield Comparison(
                f"{work}, {slow} / MFRec-1", f"{expected:.1f}", f"{ratio:.1f}", verdict
            )


def build_claims_table(records: Records) -> pd.DataFrame:
    """Return one row for each claim and each data set to which it applies."""
    evidence = Runs((dataset, Evidence(records, dataset)) for dataset in records.datasets)
    rows = []
    for number, claim in enumerate(CLAIMS, 1):
        applicable = [name for name in evidence if name in claim.datasets]
        for dataset in applicable or [claim.datasets[-1]]:
            try:
                parts = list(claim.evaluate(evidence[dataset]))
            except NotRunError:
                parts = []
            verdict = min((part.verdict for part in parts), key=VERDICTS.index, default=NOT_RUN)
            if parts and are_models_at_baseline(records, dataset):
                verdict = NO_VERDICT
            reported = "; ".join(f"{part.label}: {part.paper}" for part in parts)
            reported = reported if paper.BOUNDS.get(dataset) else ""
            ours = "; ".join(
                f"{part.label}: {part.ours}"
                + ("" if part.verdict == HOLDS or verdict == NO_VERDICT else f", {part.verdict}")
                for part in parts
            )
            notes = " ".join(n for r in records.find("data", dataset) for n in r["data_notes"])
            rows.append([number, claim.text, dataset, reported, ours, verdict, claim.rule, notes])
    columns = ["number", "claim", "dataset", "paper", "ours", "verdict", "rule", "notes"]
    frame = pd.DataFrame(rows, columns=columns)
    with_toys = {record["dataset"] for record in records.all if record["found"].get("by_toy")}
    return frame.assign(by_toy=frame.dataset.isin(with_toys)) if with_toys else frame


def _judge_margin(margin: float, noise: float) -> str:
    return UNCLEAR if abs(margin) <= noise else _get_verdict(margin > 0)


def _judge_lead(ours: float, noise: float, reported: float) -> str:
    """Return the verdict on a lead of ``ours``. ``reported`` is the paper's, or NaN if unknown."""
    verdict = _judge_margin(ours, noise)
    smaller = {HOLDS: SMALLER, UNCLEAR: RULED_OUT, FAILS: FAILS}
    return smaller[verdict] if ours + noise < reported else verdict


def _get_verdict(condition: bool) -> str:
    return HOLDS if condition else FAILS
