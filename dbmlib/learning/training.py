"""Algorithm 2: joint training of all layers, under any of the six inference strategies."""

import copy
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike

from ..backend import Array, Backend, Number, Stream, get_backend
from ..inference.custom_recognition import RecognitionAdapter, RecognitionModel, check_trainable
from ..inference.gibbs import (
    advance_chains,
    initialize_chains,
    resample_hidden,
    run_gibbs_sweep,
    sample_random_states,
)
from ..inference.recognition import update_recognition_weights
from ..inference.variational import TOLERANCE, Convergence, infer_marginals, sweep_mean_field
from ..model.clusters import CLUSTER_COUNT, find_clusters
from ..model.dbm import DBM, Recognition, compute_model_fingerprint, validate_model
from ..model.network import Clamp, Layers, Network
from ..model.strategies import STRATEGIES, get_strategy
from ..running import loop
from ..running.stored_settings import flatten_identity
from ..support.settings import (
    Argument,
    Auto,
    Settings,
    choice,
    count,
    fraction,
    nonnegative,
    positive,
)
from ..support.storage import compute_fingerprint
from ..units.columns import get_columns_identity
from ..units.encoding import encode_cases
from . import defaults, keywords
from .ascent import Schedule, ascend, check_divergence
from .augmentation import Augmentation, validate_augmentation
from .averaging import Average
from .centering import ascend_centered, update_offsets
from .entry_point import EntryPoint
from .history import EpochStatistics
from .parameter_selection import ParameterSelectionMixin
from .sparsity import compute_sparsity_gradients
from .stopping import EarlyStopping, create_early_stopping
from .tempering import ParallelTempering
from .training_data import IMPUTATION_SWEEPS, TrainingData


@dataclass(frozen=True)
class Fit:
    """The trained model, and one row of ``history`` an epoch.

    ``recognition`` is the model's own, under the strategies that learn one, or the user's.
    """

    model: DBM
    history: list[dict[str, float]]
    recognition: Recognition | RecognitionModel | None


@dataclass(eq=False)
class TrainingSettings(Settings):
    strategy: Annotated[
        str,
        choice(
            "The inference strategy: that many sweeps of mean field, starting from the recognition"
            ' net\'s guess if the name has "Rec".',
            STRATEGIES,
        ),
    ] = "MFRec-1"
    epochs: keywords.Epochs = None
    seed: keywords.Seed = 0
    checkpoint: keywords.Checkpoint = None
    _: KW_ONLY
    known: keywords.Known = None
    valid: keywords.Valid = None
    batch_size: keywords.BatchSize = 100
    chains: keywords.Chains = None
    gibbs_sweeps: Annotated[
        int | Auto,
        count("The Gibbs sweeps of each chain per update. None takes 2 if tempered, else 5."),
    ] = None
    temperatures: Annotated[
        int | Auto,
        count(
            "The number of temperatures of each chain in parallel tempering. The paper has 1, which"
            " disables it. None takes 5 for a small model or clustered data, else 1.",
            absent=1,
        ),
    ] = None
    clusters: keywords.ClusterCount = CLUSTER_COUNT
    negative: Annotated[
        str,
        choice(
            "The chains' statistics: one sweep of mean field from their states, as in the 2009 DBM"
            " paper's code, or those states with the odd layers averaged out. The second is"
            " unbiased, but without ``data_sweeps`` it lets the top layer fade.",
            ("mean_field", "averaged"),
            absent="averaged",
        ),
    ] = "mean_field"
    rate: keywords.Rate = None
    last_rate: keywords.LastRate = None
    constant_fraction: keywords.ConstantFraction = None
    decay: keywords.Decay = None
    momentum: keywords.Momentum = None
    early_momentum: keywords.EarlyMomentum = 0.5
    early_epochs: keywords.EarlyEpochs = 5
    sparsity_target: Annotated[
        float,
        fraction("The mean activity toward which the sparsity penalty moves each hidden unit."),
    ] = 0.1
    sparsity_cost: Annotated[
        float, nonnegative("The weight of the sparsity penalty below the top layer.")
    ] = 0.001
    top_sparsity_cost: Annotated[
        float, nonnegative("The weight of the sparsity penalty in the top layer.")
    ] = 0.001
    sparsity_damping: Annotated[
        float, fraction("The fraction of a unit's running mean activity that an update keeps.")
    ] = 0.9
    tolerance: Annotated[
        float, positive("MF-Full stops for a case when no marginal changes by this much.")
    ] = TOLERANCE
    max_sweeps: Annotated[int, count("The maximum number of MF-Full's sweeps.")] = 50
    centered: keywords.Centered = None
    average_epochs: keywords.AverageEpochs = None
    data_sweeps: Annotated[
        int,
        count(
            "The Gibbs sweeps of the hidden units after mean field, for the data's statistics. One"
            ' gives them the covariance between layers; use it with ``negative="averaged"``. The'
            " paper has none.",
            0,
        ),
    ] = 0
    augmentation: keywords.Augmentation = None
    recognition: Annotated[
        RecognitionModel | None,
        Argument(
            "custom recognition model",
            "A model of which a copy is trained instead of the paper's net. It needs ``guess(x)``"
            " and ``learn(x, marginals, rate)``, and ``parameters`` for a checkpoint. None trains"
            " the paper's net.",
        ),
    ] = None
    monitor: keywords.Monitor = None
    backend: keywords.Backend = None


@dataclass
class TrainingState:
    network: Network
    recognition: Network | RecognitionAdapter | None
    chains: Layers
    activity: list[Array]  # each hidden unit's running mean on the data
    stream: Stream
    tally: EpochStatistics
    history: list[dict[str, float]]
    offsets: list[Array]  # each layer's, if the gradient is centered
    averages: list[Average]
    best: list[Average]
    cluster_activity: list[Array]  # each cluster's, if the chains are tempered toward clusters

    @property
    def networks(self) -> list[Network]:
        return [part for part in (self.network, self.recognition) if isinstance(part, Network)]


class JointLearner(ParameterSelectionMixin):
    state: TrainingState

    def __init__(
        self,
        model: DBM,
        x: np.ndarray,
        settings: TrainingSettings,
        backend: Backend,
        custom_recognition: RecognitionModel | None = None,
        early_stopping: EarlyStopping | None = None,
        augmentation: Augmentation | None = None,
    ) -> None:
        self.backend, self.settings, seed = backend, settings, settings.seed
        self.schedule = Schedule.from_settings(settings)
        self.start, self.x, self.clusters = model, x, model.clusters
        self.cases = TrainingData(backend, model.columns, x, augmentation=augmentation)
        self.strategy = get_strategy(settings.strategy)
        self.batches = self.cases.create_batches(settings.batch_size, seed, "train")
        self.epochs, self.steps_per_epoch = settings.epochs, self.batches.steps_per_epoch
        network, stream = Network.from_model(model, backend), Stream(seed, "train")
        self.largest_at_start, network.log_sds = (
            network.get_max_abs_parameter(),
            self.cases.create_log_sds(),
        )
        self.inputs = get_columns_identity(model.columns) | self.cases.identity
        recognition: Network | RecognitionAdapter | None = None
        if custom_recognition is not None:
            recognition = RecognitionAdapter(custom_recognition, model.units, backend)
            start = (
                compute_fingerprint(recognition.parameters)
                if hasattr(custom_recognition, "parameters")
                else ""
            )
            self.inputs["own_recognition"] = f"{type(custom_recognition).__name__} {start}".strip()
        elif self.strategy.recognition:
            recognition = Network.from_model(model, backend, model.recognition)
        self.state = TrainingState(
            network,
            recognition,
            sample_random_states(network, settings.chains * settings.temperatures, stream),
            [backend.zeros(units) + settings.sparsity_target for units in model.units[1:]],
            stream,
            EpochStatistics.empty(backend, model.units),
            history=[],
            offsets=[backend.zeros(units) for units in model.units if settings.centered],
            averages=[],
            best=[],
            cluster_activity=[],
        )
        self.parallel_tempering = None
        if settings.temperatures > 1:
            temperature_indices = settings.temperatures, settings.chains
            self.parallel_tempering = ParallelTempering(
                backend, self.cases.compute_base_biases(), *temperature_indices
            )
            if settings.clusters and model.clusters:
                self.state.cluster_activity = self.parallel_tempering.add_clusters(
                    self.cases, model.clusters, model.units[1:]
                )
        self.initialize_selection(settings.average_epochs, settings.monitor, early_stopping)
        self.inputs |= self.get_validation_fingerprint()

    def get_identity(self) -> Mapping[str, Any]:
        inputs = {
            "data": compute_fingerprint([self.x]),
            "starting_model": compute_model_fingerprint(self.start),
        }
        return {"settings": self.settings, **inputs, **self.inputs}

    def count_replayable_steps(self, index: int) -> int:
        one_by_one = self.parallel_tempering or isinstance(
            self.state.recognition, RecognitionAdapter
        )
        return 1 if one_by_one else self.batches.count_same_size_batches(index)

    def step(self, index: Number) -> None:
        """One update: the body of Algorithm 2."""
        state, settings = self.state, self.settings
        rate, momentum = self.schedule.get_rate_and_momentum(index, self.steps_per_epoch)
        visible = self.cases.sample_batch(
            self.batches, index, state.network, state.stream, self._sample_missing_values
        )

        network, until = state.network, Convergence(settings.tolerance, settings.max_sweeps)
        preactivations = network.weights[0].up(visible)
        posterior = infer_marginals(
            network, state.recognition, visible, self.strategy.sweeps, until, preactivations
        )
        data = posterior.marginals
        if isinstance(state.recognition, RecognitionAdapter):
            state.recognition.learn(data, rate)
        elif state.recognition is not None:
            update_recognition_weights(state.recognition, posterior.guess, data, rate, momentum)
        data = resample_hidden(network, data, preactivations, settings.data_sweeps, state.stream)

        chains = self._sample_negative_phase(data, index)
        self.cases.learn_sds(network, data, rate)
        self._ascend(data, chains, index, rate, momentum)
        state.tally.add(posterior, chains)
        self.update_averages(index)

    def _sample_missing_values(self, visible: Array, clamp: Clamp) -> Array:
        network, stream = self.state.network, self.state.stream
        states = initialize_chains(network, visible, stream)
        for _ in range(IMPUTATION_SWEEPS):
            states = run_gibbs_sweep(network, states, stream, clamp)
        return states[0]

    def _sample_negative_phase(self, data: Layers, index: Number) -> Layers:
        """Advance the chains, and give what stands for them in the gradient."""
        state, settings = self.state, self.settings
        advance = advance_chains
        if self.parallel_tempering:
            tempering, activity = self.parallel_tempering, state.cluster_activity
            tempering.track_activity(state.network, activity, data, index)
            advance = partial(tempering.advance, activity=activity or state.activity, index=index)
        state.chains, averaged = advance(
            state.network, state.chains, settings.gibbs_sweeps, state.stream
        )
        if settings.negative == "averaged":
            return averaged
        # Averaging out the first hidden layer was the first step of a sweep from the chains.
        upper = [layer[: settings.chains] for layer in state.chains[2:]]
        return sweep_mean_field(state.network, [*averaged[:2], *upper], None, lowest=2)

    def _ascend(
        self, data: Layers, chains: Layers, index: Number, rate: Number, momentum: Number
    ) -> None:
        state, settings = self.state, self.settings
        costs = [*[settings.sparsity_cost] * (len(data) - 2), settings.top_sparsity_cost]
        target, damping = settings.sparsity_target, settings.sparsity_damping
        penalties = compute_sparsity_gradients(
            self.backend, state.activity, data[1:], target, costs, damping
        )
        step = rate, momentum, rate * settings.decay
        if state.offsets:
            update_offsets(self.backend, state.offsets, data, index)
            ascend_centered(state.network, data, chains, state.offsets, *step, penalties)
        else:
            ascend(state.network, data, chains, *step, penalties)

    def end_epoch(self, epoch: int, seconds: float) -> None:
        state = self.state
        for network in state.networks:
            check_divergence(network, epoch, self.largest_at_start)
        row = {"epoch": epoch, "seconds": seconds}
        row |= state.tally.compute_means(len(self.x), self.settings.chains * self.steps_per_epoch)
        state.tally = EpochStatistics.empty(self.backend, self.start.units)
        self.record_epoch(row, always=True)


@EntryPoint(TrainingSettings)
def train(model: DBM, x: ArrayLike, settings: TrainingSettings) -> Fit:
    """Train all layers of a copy of ``model`` together (Algorithm 2).

    A setting left at None is chosen from the data, as docs/defaults.md describes.

    Parameters
    ----------
    model : DBM
        Usually a pretrained one. The recognition net starts as its own, or else as a copy of its
        weights.
    x : array (cases, inputs)
        Bits, or their probabilities; or a table, for a model with other kinds of column.

    Returns
    -------
    Fit
        Its ``model``, ``recognition`` and ``history``.

    Notes
    -----
    ``history`` has one dictionary an epoch, for ``pandas.DataFrame``. Layer 0 is the visible one.

    - ``epoch``, from 1, and ``seconds``, the training time up to its end.
    - ``data_activity_L`` and ``chain_activity_L``: layer L's mean, on the data and in the chains.
    - ``moved_L``: the mean distance of layer L's marginals from where mean field started.
    - ``sweeps``: mean-field sweeps a case.
    - ``valid_log_p``, in the epochs that scored ``valid``.

    Examples
    --------
    >>> import dbmlib
    >>> x = [[1, 1, 0, 0], [0, 0, 1, 1]] * 50
    >>> fit = dbmlib.train(dbmlib.pretrain(x, (3, 2), epochs=5), x, epochs=5)
    >>> fit.model
    DBM(4-3-2, with recognition weights)
    """
    model = validate_model(model)
    x = encode_cases(model.columns, x, settings.known)
    versions = validate_augmentation(settings.augmentation, model.columns, x)
    statistics = defaults.measure_data(model.columns, x)
    settings = defaults.choose_for_joint(settings, statistics, model.units[1:])
    strategy, checkpoint = settings.strategy, settings.checkpoint
    if settings.recognition is not None:
        if not get_strategy(strategy).recognition:
            raise ValueError(f"{strategy} uses no recognition model: choose MFRec-1 or MFRec-5")
        check_trainable(settings.recognition, checkpoint is not None)
    custom_recognition, device = copy.deepcopy(settings.recognition), get_backend(settings.backend)
    early_stopping = create_early_stopping(model.columns, x, model.units[1:], settings, device)
    model = copy.copy(model)
    model.clusters = find_clusters(x, settings.seed, settings.clusters or CLUSTER_COUNT)
    learner = JointLearner(
        model,
        x,
        settings,
        device.get_reduced_precision_backend(),
        custom_recognition,
        early_stopping,
        versions,
    )
    loop.run(learner, f"Training {strategy}", checkpoint)
    trained = learner.build_model(flatten_identity(learner.get_identity()), best=True)
    return Fit(
        trained,
        learner.state.history,
        trained.recognition if custom_recognition is None else custom_recognition,
    )
