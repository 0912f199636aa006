"""The paths of each job's files in a results directory."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

MAIN = ""  # the variation that changes nothing
NAME_PATTERN = re.compile(r"(?:(\w+)/)?(\w+)(?:\.(?!seed\d)([\w-]+))?(?:\.seed(\d+))?@?(\w*)")


@dataclass(frozen=True)
class Job:
    """One run of one notebook. ``variant`` is its strategy, method, or kind of stack."""

    results: str
    stage: str
    dataset: str | None = None
    variant: str | None = None
    seed: int | None = None
    variation: str = MAIN

    @classmethod
    def named(cls, results: str, name: str) -> Self:
        parts = NAME_PATTERN.fullmatch(name)
        if parts is None:
            raise ValueError(f"{name!r} is not the name of a job, like mnist/training.MF-1.seed0")
        dataset, stage, variant, seed, variation = parts.groups()
        return cls(results, stage, dataset, variant, int(seed) if seed else None, variation)

    @property
    def name(self) -> str:
        seed = None if self.seed is None else f"seed{self.seed}"
        stem = ".".join(filter(None, (self.stage, self.variant, seed)))
        name = f"{self.dataset}/{stem}" if self.dataset else stem
        return name if self.variation == MAIN else f"{name}@{self.variation}"

    @property
    def record(self) -> Path:
        """The path of its results and provenance."""
        return Path(self.results, "records", f"{self.name}.json")

    @property
    def product(self) -> Path:
        """The path of the data or the model that later jobs read."""
        directory = "data" if self.stage in ("data", "gaussian_layer") else "models"
        return Path(self.results, directory, f"{self.name}.safetensors")

    @property
    def notebook(self) -> Path:
        return Path(self.results, "notebooks", f"{self.name}.ipynb")

    @property
    def checkpoints(self) -> Path:
        return Path(self.results, "checkpoints", self.name)
