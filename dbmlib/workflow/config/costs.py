"""The memory and time that each stage's job requests from a cluster."""

import math

from .stages import STAGES
from .workload import Workload

MAX_MINUTES = 24 * 60  # a longer job resumes from its checkpoint in the next attempt


class Costs(Workload):
    def megabytes(self, stage: str) -> int:
        """Return an upper estimate: the interpreter, and copies of the data and parameters."""
        memory = STAGES[stage].memory if stage in STAGES else Workload.estimate_model_bytes
        return math.ceil(1500 + memory(self, self.settings[stage]) / 2**20)

    def minutes(self, stage: str) -> int:
        """Return the time limit for the slowest variant. A custom experiment gets six hours."""
        seconds = max(self.seconds(stage, variant) for variant in ("MF-Full", "SVM"))
        known = stage == "data" or seconds > 0
        return min(MAX_MINUTES, math.ceil(30 + seconds / 60)) if known else MAX_MINUTES // 4

    def seconds(self, stage: str, variant: str) -> float:
        return STAGES[stage].work(self, self.settings[stage], variant) if stage in STAGES else 0.0
