"""Each job leaves one JSON record. The tables, claims and report are made from records alone."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ...datasets import toys
from ...support.atomic import PathLike, write_text
from .layout import MAIN
from .schema import LINEAR, METHODS, NAMES
from .stages import STAGES

FORMAT_VERSION = 1
Record = dict[str, Any]


def write(path: Path, record: Mapping[str, Any]) -> None:
    """Write one line for each key, so that the settings precede the long lists of results."""
    versioned = {"format_version": FORMAT_VERSION, **record}
    lines = [f" {json.dumps(key)}: {json.dumps(value)}" for key, value in versioned.items()]
    write_text(path, "{\n" + ",\n".join(lines) + "\n}\n")


def read(path: Path) -> Record:
    try:
        record = json.loads(path.read_text(encoding="utf-8"))
        newer = record["format_version"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{path} is damaged: {error!r}") from None
    if newer:
        raise ValueError(
            f"{path} has format version {record['format_version']}, newer than the "
            f"{FORMAT_VERSION} that this dbmlib reads: upgrade dbmlib"
        )
    stage = STAGES.get(record.get("stage"))
    if stage and stage.settings and record.get("settings"):
        for name, value in stage.settings.get_absent_values().items():
            record["settings"].setdefault(name, value)
    return record


def get_variation(record: Record) -> str:
    return record.get("variations", {}).get(record["stage"], MAIN)


def extract_linear_probes(records: Iterable[Record]) -> list[Record]:
    """Return the Gaussian layers' records, with their linear classifiers' errors as the results."""
    return [
        record | {"variant": LINEAR, "seed": 0, "found": probe}
        for record in records
        if (probe := record["found"].get("linear_probe"))
    ]


def _add_toy_means(record: Record) -> Record:
    """Derive ``by_toy`` for a record of NORB's whole test set that has only each case's result."""
    results = record["found"]
    if record["dataset"] != "norb" or "by_toy" in results:
        return record
    values = results.get("test_bounds", [])
    if "wrong" in results:
        values = np.isin(np.arange(results["test_cases"]), results["wrong"])
    if len(values) != toys.TEST_CASE_COUNT:
        return record
    by_toy = toys.average_by_toy(values, toys.compute_test_groups())
    return record | {"found": results | {"by_toy": by_toy}}


class Records:
    """The records of a run, in the order given: of several seeds, the first makes the tables.

    Only ``with_variations`` holds those of the variations.
    """

    def __init__(self, records: Iterable[Record], unfinished: int = 0) -> None:
        self.unfinished = unfinished  # how many planned jobs have no record
        self.with_variations = list(map(_add_toy_means, records))
        self.all = [record for record in self.with_variations if not record.get("variations")]
        self.datasets = [name for name in NAMES if self.find("data", name)]
        self.notes = tuple(dict.fromkeys(n for record in self.all for n in record["data_notes"]))

    @classmethod
    def load(cls, results: PathLike, names: Iterable[str] = ()) -> "Records":
        """The named jobs' records, or every record in the directory, by seed."""
        directory = Path(results, "records")
        named = [directory / f"{name}.json" for name in names]
        matches = [
            read(path) for path in named or sorted(directory.glob("*/*.json")) if path.exists()
        ]
        if not matches:
            raise ValueError(f"there are no records in {directory}")
        if named:
            return cls(matches, unfinished=len(named) - len(matches))
        return cls(sorted(matches, key=lambda record: record["seed"] or 0))

    def find(self, stage: str, dataset: str, variant: str | None = None) -> list[Record]:
        return [
            record
            for record in self.all
            if (record["stage"], record["dataset"]) == (stage, dataset)
            and variant in (None, record["variant"])
        ]

    def find_all(self, stage: str) -> list[Record]:
        """Return the stage's records, ordered by data set."""
        return [record for dataset in self.datasets for record in self.find(stage, dataset)]

    def repeats(self, record: Record) -> list[Record]:
        """Return the variations that score the same model with no fewer AIS steps or runs."""
        same = "stage", "dataset", "variant", "seed"
        return [
            other
            for other in self.with_variations
            if list(other.get("variations", ())) == ["likelihood"]
            and all(other[key] == record[key] for key in same)
            and all(other["settings"][key] >= record["settings"][key] for key in ("steps", "runs"))
        ]

    def seconds_at(self, training: Record, history: Any) -> Any:
        """Return the training time at each row of ``history``, from the timing job if one ran."""
        for timing in self.find("timing", training["dataset"]):
            for row in timing["found"]["timings"]:
                if row["method"] == training["variant"] and "training_seconds" in row:
                    return history.epoch * row["training_seconds"] / training["settings"]["epochs"]
        return history.seconds

    def by_variant(self, dataset: str, *stages: str) -> dict[str, list[Record]]:
        """For each strategy or method, in the paper's order, its records: one a seed."""
        matches = {
            method: [record for stage in stages for record in self.find(stage, dataset, method)]
            for method in METHODS
        }
        return {method: seeds for method, seeds in matches.items() if seeds}
