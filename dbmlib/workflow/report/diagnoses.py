"""``diagnose`` in the workflow: the summary that a record stores, and the report's table."""

from typing import Any

import pandas as pd

from ...diagnosis.findings import Diagnosis
from ...diagnosis.metrics import Score
from ..config.records import Record, Records
from .statistics import compute_bound_interval

COLUMNS = ["mean_error", "data_correlation", "sample_correlation", "misplaced", "disagreement"]
COLUMNS += ["dead", "duplicates", "top_pull", "problems"]


def kept(diagnosis: Diagnosis) -> dict[str, Any]:
    moments, clusters, layers = diagnosis.moments, diagnosis.clusters, diagnosis.layers
    values = [moments.mean_error, *moments.mean_correlations.tolist()]
    values += [clusters.misplaced, clusters.disagreement]
    values += [sum(layer.dead for layer in layers), sum(layer.duplicates for layer in layers)]
    return dict(zip(COLUMNS, [*values, layers[-1].pull, " ".join(diagnosis.problems)], strict=True))


def table(records: Records) -> pd.DataFrame:
    """Return one row for each strategy's first seed."""
    rows = [
        {"dataset": dataset, "strategy": strategy, **first["found"]["diagnosis"]}
        | {"notes": " ".join(first["data_notes"])}
        for dataset in records.datasets
        for strategy, (first, *_) in records.by_variant(dataset, "likelihood").items()
        if "diagnosis" in first["found"]
    ]
    return pd.DataFrame(rows, columns=["dataset", "strategy", *COLUMNS, "notes"])


def are_models_at_baseline(records: Records, dataset: str) -> bool:
    """Return whether likelihood records exist, and none is better than independent inputs."""
    likelihoods = records.find("likelihood", dataset)
    return bool(likelihoods) and not any(score(record).beats_independent for record in likelihoods)


def score(record: Record) -> Score:
    bound, _, high = compute_bound_interval(record)
    results = record["found"]
    return Score(bound + results.get("slack", 0.0), results["independent_units"], high - bound)
