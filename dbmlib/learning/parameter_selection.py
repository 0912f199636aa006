"""Which parameters a run returns: its last, their mean, or the best on validation cases."""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np

from ..backend import Number
from ..model.clusters import Clusters
from ..model.dbm import DBM, Recognition
from ..model.network import Network
from . import averaging
from .averaging import Average
from .history import Monitor, call_monitor
from .stopping import EarlyStopping, should_stop_early
from .training_data import TrainingData


class State(Protocol):
    averages: list[Average]  # of each of the ``networks``, if asked for
    best: list[Average]  # of each of the ``networks``, if there are validation cases
    history: list[dict[str, float]]

    @property
    def networks(self) -> list[Network]:
        """The model's, and then any recognition net's."""


class ParameterSelectionMixin:
    """The part of a learner that averages, validates and reports."""

    state: Any
    cases: TrainingData
    clusters: Clusters | None = None
    epochs: int
    steps_per_epoch: int

    def initialize_selection(
        self, average_epochs: int, monitor: Monitor | None, early_stopping: EarlyStopping | None
    ) -> None:
        self.average_epochs, self.monitor = average_epochs, monitor
        self.early_stopping = early_stopping
        state: State = self.state
        state.averages = [Average.empty(part) for part in state.networks if average_epochs]
        state.best = [Average.empty(part) for part in state.networks if early_stopping]

    def get_validation_fingerprint(self) -> dict[str, Any]:
        """Return the validation cases' entry in the learner's identity."""
        return {"valid": self.early_stopping.cases} if self.early_stopping else {}

    def update_averages(self, index: Number) -> None:
        left = self.epochs * self.steps_per_epoch - 1 - index
        due = averaging.is_sample_due(left, self.steps_per_epoch, self.average_epochs)
        if self.state.averages and np.any(due):
            for average, part in zip(self.state.averages, self.state.networks, strict=True):
                average.add(part, due)

    def record_epoch(self, row: dict[str, float], always: bool = False) -> None:
        """Append ``row`` and the epoch's metrics to the history. May raise StopIteration."""
        state, epoch = self.state, int(row["epoch"])
        metrics: dict[str, float] = {}
        evaluated = self.early_stopping is not None and epoch in self.early_stopping.due
        try:
            if self.early_stopping and evaluated:
                metrics |= self.early_stopping.evaluate_validation_score(
                    self.build_model(), self._get_current_parameters(), state.best, state.history
                )
            if self.monitor is not None:
                metrics |= call_monitor(self.monitor, epoch, self.build_model())
        finally:
            state.history += [row | metrics] if metrics or always else []
        if evaluated and should_stop_early(state.history):
            raise StopIteration

    def build_model(self, settings: Mapping[str, Any] | None = None, best: bool = False) -> DBM:
        """The parameters as they stand or, once averaging has begun, their mean so far."""
        snapshots = [snapshot for snapshot in self.state.best if best and snapshot.looks]
        parts = snapshots or self._get_current_parameters()
        parameters, *learned = (part.to_host() for part in parts)
        recognition = next((Recognition(weights, biases[1:]) for weights, biases in learned), None)
        kinds = self.cases.get_learned_columns(parts[0].log_sds)
        model = DBM(*parameters, kinds=kinds, recognition=recognition, settings=settings)
        model.clusters = self.clusters and self.clusters.rescale(self.cases.columns.sds / kinds.sds)
        return model

    def _get_current_parameters(self) -> list[Any]:
        return [average for average in self.state.averages if average.looks] or self.state.networks
