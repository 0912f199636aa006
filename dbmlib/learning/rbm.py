"""Learn one restricted Boltzmann machine."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, asdict, dataclass
from functools import partial
from typing import Annotated, Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from ..backend import Backend, Number, get_backend
from ..inference.gibbs import sample_random_states
from ..model.clusters import CLUSTER_COUNT, Clusters, find_clusters
from ..model.dbm import DBM
from ..running import loop
from ..running.stored_settings import flatten_identity
from ..support import checks
from ..support.settings import Auto, Settings, choice, count, nonnegative
from ..support.storage import compute_fingerprint
from ..units.columns import GAUSSIAN, Columns, get_columns_identity
from ..units.type_inference import build_declared_columns, encode_training_data
from . import defaults, keywords
from .ascent import Schedule, check_divergence
from .augmentation import Augmentation
from .entry_point import EntryPoint
from .history import Monitor
from .parameter_selection import ParameterSelectionMixin
from .rbm_update import RbmState, UpdateRule, create_initial_state, sample_missing_values, update
from .stopping import EarlyStopping, create_early_stopping
from .tempering import ParallelTempering
from .training_data import TrainingData


@dataclass(eq=False)
class RbmSettings(Settings):
    hidden: keywords.Hidden = 500
    method: Annotated[
        str | Auto,
        choice(
            "Contrastive divergence: plain, with persistent chains, with fast weights too, or with"
            " parallel tempering. None takes PT for a small model or clustered data, else PCD.",
            ("CD", "PCD", "FPCD", "PT"),
        ),
    ] = None
    k: Annotated[int, count("The number of Gibbs sweeps per update.")] = 1
    epochs: keywords.Epochs = None
    seed: keywords.Seed = 0
    _: KW_ONLY
    kinds: keywords.Kinds = None
    known: keywords.Known = None
    valid: keywords.Valid = None
    batch_size: keywords.BatchSize = 100
    chains: keywords.Chains = None
    temperatures: Annotated[
        int, count("The number of temperatures of each chain; only PT uses it.", 2, absent=None)
    ] = 5
    clusters: keywords.ClusterCount = CLUSTER_COUNT
    rate: keywords.Rate = None
    last_rate: keywords.LastRate = None
    constant_fraction: keywords.ConstantFraction = None
    fast_rate: Annotated[
        float | Auto, nonnegative("The learning rate of FPCD's fast weights. None takes ``rate``.")
    ] = None
    decay: keywords.Decay = None
    momentum: keywords.Momentum = None
    early_momentum: keywords.EarlyMomentum = 0.5
    early_epochs: keywords.EarlyEpochs = 5
    initial_sd: Annotated[float | Auto, nonnegative(keywords.INITIAL_SD + keywords.CHOSEN)] = None
    centered: keywords.Centered = None
    average_epochs: keywords.AverageEpochs = None
    monitor: keywords.Monitor = None
    checkpoint: keywords.Checkpoint = None
    backend: keywords.Backend = None

    def create_rule(self) -> UpdateRule:
        return UpdateRule(
            *(self.hidden, Schedule.from_settings(self), self.initial_sd, self.method, self.k),
            chains=self.chains,
            fast_rate=self.fast_rate,
            centered=self.centered,
            temperatures=self.temperatures if self.method == "PT" else 1,
            tempers_clusters=self.clusters > 0,
            average_epochs=self.average_epochs,
        )


class RbmRecord(Protocol):
    """The settings of ``train_rbm`` or of ``train_gaussian_rbm``."""

    seed: int

    def create_rule(self) -> UpdateRule: ...


class RbmLearner(ParameterSelectionMixin):
    state: RbmState

    def __init__(
        self,
        x: np.ndarray,
        settings: RbmRecord,
        backend: Backend,
        monitor: Monitor | None = None,
        columns: Columns | None = None,
        early_stopping: EarlyStopping | None = None,
        augmentation: Augmentation | None = None,
        clusters: Clusters | None = None,
    ) -> None:
        self.backend, self.settings, self.x, self.clusters = backend, settings, x, clusters
        self.rule = rule = settings.create_rule()
        checks.check_model_memory((x.shape[1], rule.hidden))
        self.kinds = get_columns_identity(columns) if columns else {}
        columns = columns or build_declared_columns(GAUSSIAN if rule.gaussian else None, x.shape[1])
        self.cases = TrainingData(backend, columns, x, not rule.gaussian, augmentation)
        self.batches = self.cases.create_batches(rule.schedule.batch_size, settings.seed, "rbm")
        self.epochs, self.steps_per_epoch = rule.schedule.epochs, self.batches.steps_per_epoch
        self.state = create_initial_state(x.shape[1], rule, settings.seed, backend, 0, self.cases)
        self.parallel_tempering = None
        if rule.temperatures > 1:
            self.parallel_tempering = ParallelTempering(
                backend, self.cases.compute_base_biases(), rule.temperatures, rule.chains
            )
            if clusters and rule.tempers_clusters:
                state, add_clusters = self.state, self.parallel_tempering.add_clusters
                state.cluster_activity = add_clusters(self.cases, clusters, [rule.hidden])
                state.visible_chains = sample_random_states(
                    state.network, rule.temperatures * rule.chains, state.stream
                )[:1]
        self.initialize_selection(rule.average_epochs, monitor, early_stopping)

    def get_identity(self) -> Mapping[str, Any]:
        inputs = {"data": compute_fingerprint([self.x]), **self.kinds, **self.cases.identity}
        return {"settings": self.settings, **inputs, **self.get_validation_fingerprint()}

    def count_replayable_steps(self, index: int) -> int:
        return 1 if self.parallel_tempering else self.batches.count_same_size_batches(index)

    def step(self, index: Number) -> None:
        state, rule = self.state, self.rule
        fill = partial(sample_missing_values, state, rule)
        visible = self.cases.sample_batch(self.batches, index, state.network, state.stream, fill)
        update(
            state, rule, visible, index, self.steps_per_epoch, self.cases, self.parallel_tempering
        )
        self.update_averages(index)

    def end_epoch(self, epoch: int, seconds: float) -> None:
        check_divergence(self.state.network, epoch)
        self.record_epoch({"epoch": epoch, "seconds": seconds})


@EntryPoint(RbmSettings)
def train_rbm(x: ArrayLike, settings: RbmSettings) -> DBM:
    """Learn an RBM, which is a DBM with one hidden layer.

    A setting left at None is chosen from the data, as docs/defaults.md describes.

    Parameters
    ----------
    x : array (cases, inputs)
        Bits, or their probabilities; or a table, for a model with other kinds of column.

    Returns
    -------
    DBM
        Its ``settings["history"]`` has what the monitor returned, and the validation scores.

    Examples
    --------
    >>> import dbmlib
    >>> x = [[1, 1, 0, 0], [0, 0, 1, 1]] * 50
    >>> dbmlib.train_rbm(x, hidden=2, epochs=5)
    DBM(4-2)
    """
    (columns, x), device = (
        encode_training_data(x, settings.kinds, settings.known),
        get_backend(settings.backend),
    )
    settings = defaults.choose_for_rbm(settings, defaults.measure_data(columns, x))
    early_stopping = create_early_stopping(columns, x, [settings.hidden], settings, device)
    learner = RbmLearner(
        x,
        settings,
        device.get_reduced_precision_backend(),
        settings.monitor,
        columns,
        early_stopping,
        clusters=find_clusters(x, settings.seed, settings.clusters or CLUSTER_COUNT),
    )
    loop.run(learner, f"RBM by {settings.method}-{settings.k}", settings.checkpoint)
    progress = {"schedule": asdict(learner.rule.schedule), "history": learner.state.history}
    return learner.build_model(flatten_identity(learner.get_identity()) | progress, best=True)
