"""The paper's main claim, MFRec-1 against MF-1, across a run's variations."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..config.records import Record, Records, get_variation
from .statistics import compute_bound_difference, compute_bound_interval, get_secondary_scores

PAIR = "MF-1", "MFRec-1"
SCORES = ["bound", "bound at one sweep", "log P(v)"]


def by_variation(records: Records, dataset: str) -> pd.DataFrame:
    """Return one row per variation that trains both strategies, with the means over its seeds."""
    grouped: defaultdict[str, dict[str, list[Record]]] = defaultdict(lambda: defaultdict(list))
    for record in records.with_variations:
        if (record["stage"], record["dataset"]) == ("likelihood", dataset):
            grouped[get_variation(record)][record["variant"]].append(record)
    rows = {
        name or "none": _build_row(*(grouped[name][strategy] for strategy in PAIR))
        for name in sorted(grouped)
        if len({len(grouped[name][strategy]) for strategy in PAIR}) == 1 and grouped[name][PAIR[0]]
    }
    if not rows:
        raise ValueError(f"these records have no likelihoods of both MF-1 and MFRec-1 on {dataset}")
    return pd.DataFrame(rows.values(), list(rows))


def _build_row(baseline: list[Record], recognition: list[Record]) -> dict[str, float]:
    without, with_net = (
        np.mean([_get_scores(r) for r in seeds], axis=0) for seeds in (baseline, recognition)
    )
    pulls = [record["found"].get("diagnosis", {}).get("top_pull", np.nan) for record in recognition]
    difference = compute_bound_difference(recognition, baseline)
    return {
        "seeds": len(baseline),
        "top pull": float(np.mean(pulls)),
        **dict(zip(SCORES, with_net - without, strict=True)),
        "noise": difference.noise,
        "AIS warns": not difference.reliable,
        "MF-1's sweep loses": without[0] - without[1],
        "MFRec-1's sweep loses": with_net[0] - with_net[1],
    }


def _get_scores(record: Record) -> list[float]:
    return [compute_bound_interval(record)[0], *get_secondary_scores(record)]


def seconds_to_reach(records: Records, dataset: str, bounds: Sequence[float]) -> pd.DataFrame:
    """Return each strategy's mean time over seeds to reach ``bounds``; NaN if a seed never does."""
    seconds = {
        strategy: np.mean([_interpolate_seconds(records, r, bounds) for r in seeds], axis=0)
        for strategy, seeds in records.by_variant(dataset, "training").items()
    }
    return pd.DataFrame(seconds, [f"{bound:g} nats" for bound in bounds])


def _interpolate_seconds(records: Records, training: Record, bounds: Sequence[float]) -> np.ndarray:
    history = pd.DataFrame(training["found"]["history"])
    if "bound" not in history:
        return np.full(len(bounds), np.nan)
    curve = history.dropna(subset="bound")
    seconds = records.seconds_at(training, curve)
    sustained = curve.bound[::-1].cummin()[::-1]  # an early estimate can be high by chance
    return np.interp(bounds, sustained, seconds, right=np.nan)
