"""The tables, one row per cell. Values are the first seed's; other columns summarize all seeds."""

from typing import Any

import numpy as np
import pandas as pd

from ..config import paper
from ..config.records import Record, Records, extract_linear_probes
from .statistics import (
    SIGNIFICANCE_LEVEL,
    compute_bound_interval,
    compute_error_percent,
    compute_p_value,
    compute_tightness,
    compute_toy_noise,
    get_secondary_scores,
)

AIS_COLUMNS = ["log_z", "effective_runs", "reliable", "independent_units"]
SEED_COLUMNS = ["seed", "seeds", "mean_over_seeds", "sd_over_seeds", "notes"]


def build_table1(records: Records) -> pd.DataFrame:
    rows = []
    for dataset in records.datasets:
        for strategy, seeds in records.by_variant(dataset, "likelihood").items():
            first, results, reported = seeds[0], seeds[0]["found"], paper.BOUNDS[dataset][strategy]
            bounds = [np.mean(record["found"]["test_bounds"]) for record in seeds]
            row = [dataset, strategy, *compute_bound_interval(first), reported]
            row += [results[name] for name in AIS_COLUMNS] + _summarize_seeds(bounds, first)
            rows.append([*row, *get_secondary_scores(first), compute_toy_noise(first)])
    columns = ["dataset", "strategy", "bound", "low", "high", "paper", *AIS_COLUMNS]
    columns += [*SEED_COLUMNS, "own_sweeps_bound", "log_p", "toy_noise"]
    return drop_empty_columns(pd.DataFrame(rows, columns=columns), ["toy_noise"])


def build_table2(records: Records) -> pd.DataFrame:
    rows = []
    for dataset in records.datasets:
        methods = records.by_variant(dataset, "classification", "baselines")
        linear = [np.nan, np.nan]
        for probe in extract_linear_probes(records.find("gaussian_layer", dataset)):
            linear = [compute_error_percent(probe), compute_toy_noise(probe, 100)]
        for method, seeds in methods.items():
            best = min((other[0] for other in methods.values()), key=compute_error_percent)
            errors, p = list(map(compute_error_percent, seeds)), compute_p_value(seeds[0], best)
            cell = [dataset, method, errors[0], paper.ERRORS[dataset][method]]
            test = [seeds[0]["found"]["test_cases"], p, p >= SIGNIFICANCE_LEVEL]
            noise = compute_toy_noise(seeds[0], 100)
            rows.append([*cell, *test, *_summarize_seeds(errors, seeds[0]), noise, *linear])
    columns = ["dataset", "method", "error_percent", "paper"]
    columns += ["test_cases", "p_against_best", "ties_with_best"]
    optional = ["toy_noise", "linear_error_percent", "linear_toy_noise"]
    columns += SEED_COLUMNS + optional
    return drop_empty_columns(pd.DataFrame(rows, columns=columns), optional)


def drop_empty_columns(frame: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    return frame.drop(columns=[name for name in names if frame[name].isna().all()])


def build_tightness_table(records: Records) -> pd.DataFrame:
    rows = []
    for record in records.find_all("tightness"):
        dataset, strategy, results = record["dataset"], record["variant"], record["found"]
        likelihoods = records.find("likelihood", dataset, strategy)
        log_zs = (r["found"]["log_z"] for r in likelihoods if r["seed"] == record["seed"])
        log_z, delta = next(log_zs, np.nan), compute_tightness(record)
        ours = [np.mean(results[name]) - log_z for name in ("unnormalised_bounds", "log_p_star")]
        reported = [paper.TIGHT_BOUND, paper.TIGHT_TRUTH] if "mnist" in dataset else [np.nan] * 2
        cell = [dataset, strategy, len(results["log_p_star"]), *ours, delta.size, delta.noise]
        rows.append([*cell, *reported, _join_notes(record)])
    columns = ["dataset", "strategy", "cases", "bound", "log_p", "gap", "gap_noise"]
    return pd.DataFrame(rows, columns=[*columns, "paper_bound", "paper_log_p", "notes"])


def build_timing_table(records: Records) -> pd.DataFrame:
    rows = []
    for record in records.find_all("timing"):
        for row in record["found"]["timings"]:
            full_size = row["size"] == "full"
            seconds = paper.NORB_INFERENCE_SECONDS.get(row["method"]) if full_size else None
            notes = "" if full_size else _join_notes(record)
            extra = {"paper_inference_seconds": seconds, "notes": notes}
            rows.append({"dataset": record["dataset"], **row, **extra})
    columns = ["dataset", "size", "units", "method", "inference_seconds", "inference_low"]
    columns += ["inference_high", "sweeps", "update_seconds", "training_seconds"]
    return pd.DataFrame(rows, columns=[*columns, "paper_inference_seconds", "notes"])


def add_reference_column(ours: pd.DataFrame, reference: pd.DataFrame) -> pd.DataFrame:
    """Return Table 1 or 2 with a ``reference`` column of the committed record's values."""
    cells = {(dataset, method): value for dataset, method, value in reference.to_numpy()[:, :3]}
    keys = ((dataset.removesuffix("_sample"), method) for dataset, method in ours.to_numpy()[:, :2])
    return ours.assign(reference=[cells.get(key, np.nan) for key in keys])


def _summarize_seeds(values: list[Any], first: Record) -> list[Any]:
    sd = np.std(values, ddof=1) if len(values) > 1 else np.nan
    return [first["seed"], len(values), np.mean(values), sd, _join_notes(first)]


def _join_notes(record: Record) -> str:
    return " ".join(record["data_notes"])
