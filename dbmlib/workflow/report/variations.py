"""The table of variations: what each changed, and how it scored beside the main settings."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ..config.layout import MAIN
from ..config.records import Record, Records, extract_linear_probes, get_variation
from ..config.schema import METHODS, SCORES
from .statistics import (
    compute_bound_interval,
    compute_error_difference,
    compute_error_percent,
    get_secondary_scores,
)
from .tables import drop_empty_columns

KEYS = ["dataset", "variation", "strategy", "seed"]
COLUMNS = [*KEYS, "changes", "bound", "low", "high", "reliable", "error_percent", "notes"]
COLUMNS += ["own_sweeps_bound", "log_p", "top_pull", "softmax_error_percent", "epochs", "layers"]
TOY_COLUMNS = ["error_gap", "error_gap_noise"]


def build_variations_table(records: Records) -> pd.DataFrame:
    """Return one row for each model of a variation, and for its counterpart in the main run."""
    scored = [r for stage in SCORES for r in records.with_variations if r["stage"] == stage]
    by_model: dict[tuple[Any, ...], list[Record]] = {}
    for record in scored + extract_linear_probes(records.with_variations):
        key = record["dataset"], get_variation(record), record["variant"], record["seed"]
        by_model.setdefault(key, []).append(record)
    varied = {(dataset, *model) for dataset, name, *model in by_model if name != MAIN}
    keys = [key for key in by_model if (key[0], *key[2:]) in varied]
    keys.sort(key=lambda k: (records.datasets.index(k[0]), k[1], METHODS.index(k[2]), k[3]))
    rows = [
        _build_row(key, by_model[key], records)
        | _compare_with_main(by_model[key], by_model.get((key[0], MAIN, *key[2:]), []))
        for key in keys
    ]
    return drop_empty_columns(pd.DataFrame(rows, columns=COLUMNS + TOY_COLUMNS), TOY_COLUMNS)


def _compare_with_main(scores: list[Record], main_scores: list[Record]) -> dict[str, float]:
    """Return the error difference from the main settings, if both were scored on the same toys."""
    pair = [records[-1] for records in (scores, main_scores) if records]
    toys = [r["found"].get("by_toy") for r in pair if r["stage"] != "likelihood"]
    if scores is main_scores or len(toys) < 2 or not all(toys):
        return {}
    if any(toys[0][key] != toys[1][key] for key in ("names", "counts")):
        return {}
    return dict(zip(TOY_COLUMNS, compute_error_difference(pair[:1], pair[1:])[:2], strict=True))


def _build_row(key: tuple[Any, ...], scores: list[Record], records: Records) -> dict[str, Any]:
    changes = dict.fromkeys(one for record in scores for one in _list_changes(record, records))
    row = dict(zip(KEYS, key, strict=True))
    row |= {"changes": "; ".join(changes), "notes": " ".join(scores[-1]["data_notes"])}
    for record in scores:
        extract = _extract_bounds if record["stage"] == "likelihood" else _extract_errors
        row |= extract(record)
    varied = scores[0].get("variations", {})
    training, stack = (
        _get_settings(records, stage, row["dataset"], varied.get(stage, MAIN))
        for stage in ("training", "pretraining")
    )
    return row | {"epochs": training.get("epochs"), "layers": len(stack.get("hidden", [])) or None}


def _extract_bounds(record: Record) -> dict[str, Any]:
    top_pull = record["found"].get("diagnosis", {}).get("top_pull")
    row = {"reliable": record["found"]["reliable"], "top_pull": top_pull}
    row["bound"], row["low"], row["high"] = compute_bound_interval(record)
    row["own_sweeps_bound"], row["log_p"] = get_secondary_scores(record)
    return row


def _extract_errors(record: Record) -> dict[str, Any]:
    """Return the test error, and the validation error after the softmax-only epochs."""
    settings, row = record["settings"], {"error_percent": compute_error_percent(record)}
    early = record["found"].get("history", [])[: settings.get("softmax_epochs", 0)]
    if early and not settings.get("top_with_softmax"):
        row["softmax_error_percent"] = early[-1]["valid_error_percent"]
    return row


def _get_settings(records: Records, stage: str, dataset: str, variation: str) -> dict[str, Any]:
    for record in records.with_variations:
        is_same_stage = record["stage"] == stage and record["dataset"] == dataset
        if is_same_stage and get_variation(record) == variation:
            return record["settings"]
    return {}


def _list_changes(record: Record, records: Records) -> Iterator[str]:
    for stage, name in record.get("variations", {}).items():
        main = _get_settings(records, stage, record["dataset"], MAIN)
        for key, value in _get_settings(records, stage, record["dataset"], name).items():
            if main and value != main.get(key):
                if isinstance(value, float):
                    value = np.format_float_positional(value, trim="-")
                yield f"{stage} {key} {value}"
