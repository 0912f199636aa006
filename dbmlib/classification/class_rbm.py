"""The classification RBM (Larochelle and Bengio 2008): hidden units between inputs and a label.

Its parameters are laid out as a DBM's with three layers: the inputs, the hidden units, and the
label, of whose units exactly one is on.
"""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike

from ..backend import Array, Backend, BackendChoice, Stream, get_backend
from ..learning import defaults, keywords
from ..learning.ascent import Batches, Schedule, check_divergence
from ..learning.averaging import Average
from ..learning.entry_point import EntryPoint
from ..learning.parameter_selection import ParameterSelectionMixin
from ..learning.stopping import EarlyStopping
from ..learning.training_data import TrainingData
from ..model.dbm import DBM, deserialize_model, serialize_model
from ..model.network import Network
from ..running import loop
from ..support import checks, storage
from ..support.atomic import PathLike
from ..support.settings import Argument, Settings, choice, count, fraction, nonnegative, positive
from ..support.storage import compute_fingerprint
from ..tables.columns import Columns, get_columns_identity
from ..tables.encoding import encode_cases, has_missing_values, impute_means
from ..tables.type_inference import encode_training_data
from ..units.categorical import Categorical
from .labels import deserialize_classes, serialize_classes

KIND = "classification RBM"
OBJECTIVES = ("generative", "discriminative", "hybrid")
CASE_CHUNK_SIZE = 100
INPUTS, HIDDEN, LABEL = range(3)


@dataclass(frozen=True, eq=False)
class ClassRBM:
    """``weights`` are (inputs, hidden) and (hidden, classes); ``biases`` are the three layers'."""

    weights: list[np.ndarray] = field(repr=False)
    biases: list[np.ndarray] = field(repr=False)
    classes: np.ndarray
    columns: Columns | None = field(default=None, repr=False)
    means: np.ndarray | None = field(default=None, repr=False)  # of the inputs, for imputation

    def predict_proba(self, x: ArrayLike, *, backend: BackendChoice = None) -> np.ndarray:
        """The exact (cases, classes) probabilities, in the order of ``classes``.

        Parameters
        ----------
        x : array (cases, inputs)
            Bits, or their probabilities; or a table, for a model with other kinds of column.
        backend : "cupy", "numba", "numpy" or None, default=None
            None takes ``DBMLIB_BACKEND``, or else the fastest that works.
        """
        model, device = DBM(self.weights, self.biases, kinds=self.columns), get_backend(backend)
        x, network = encode_cases(model.columns, x), _create_network(model, device)
        if has_missing_values(x) and self.means is not None:
            x = np.where(np.isnan(x), self.means, x)
        each_label = device.asarray(np.eye(len(self.classes)))
        parts = [
            device.to_host(compute_label_posterior(network, device.asarray(part), each_label)[0])
            for part in np.split(x, range(CASE_CHUNK_SIZE, len(x), CASE_CHUNK_SIZE))
        ]
        return np.concatenate(parts)

    def predict(self, x: ArrayLike, *, backend: BackendChoice = None) -> np.ndarray:
        """The likeliest label of each case.

        Parameters
        ----------
        x : array (cases, inputs)
            Bits, or their probabilities; or a table, for a model with other kinds of column.
        backend : "cupy", "numba", "numpy" or None, default=None
            None takes ``DBMLIB_BACKEND``, or else the fastest that works.
        """
        return self.classes[self.predict_proba(x, backend=backend).argmax(axis=1)]

    def save(self, path: PathLike) -> None:
        """Write the classifier, atomically, for ``dbmlib.load``.

        Parameters
        ----------
        path : path
            A safetensors file.
        """
        tensors, values = serialize_model(DBM(self.weights, self.biases, kinds=self.columns))
        tensors |= {} if self.means is None else {"means": self.means}
        storage.write(path, KIND, tensors, values | serialize_classes(self.classes))


def deserialize_class_rbm(tensors: storage.Tensors, values: dict[str, Any]) -> ClassRBM:
    means = tensors.pop("means", None)
    model = deserialize_model(tensors, values)
    return ClassRBM(model.weights, model.biases, deserialize_classes(values), model.columns, means)


def _create_network(model: DBM, backend: Backend) -> Network:
    network = Network.from_model(model, backend)
    network.kinds[LABEL] = Categorical(backend, model.units[LABEL])
    return network


def compute_label_posterior(network: Network, x: Array, each_label: Array) -> tuple[Array, Array]:
    """P(label | x), with the hidden units summed out, and P(h | x, label) for every label."""
    backend, xp = network.backend, network.backend.xp
    from_labels = network.weights[1].down(each_label) + network.biases[HIDDEN]
    total = network.weights[0].up(x)[:, None] + from_labels
    flat = total.reshape(-1, total.shape[2])
    on = backend.sigmoid(flat, backend.zeros(total.shape[2])).reshape(total.shape)
    softplus = xp.maximum(total, 0) - xp.log(xp.maximum(on, 1 - on))
    return network.kinds[LABEL].mean(softplus.sum(axis=2), network.biases[LABEL]), on


@dataclass(eq=False)
class ClassRbmSettings(Settings):
    # Where ``absent`` is None, a checkpoint's "shares" and "data" identify the value.
    hidden: Annotated[int, count("The number of hidden units.", absent=None)] = 500
    objective: Annotated[
        str,
        choice(
            "The objective: log P(x, y), log P(y | x), or the second plus a multiple of the first.",
            OBJECTIVES,
            absent=None,
        ),
    ] = "hybrid"
    epochs: keywords.Epochs = None
    seed: keywords.Seed = 0
    _: KW_ONLY
    kinds: keywords.Kinds = None
    valid: Annotated[
        tuple[ArrayLike, ArrayLike] | None,
        Argument(
            "pair (x, y)",
            "Validation cases for early stopping: the run ends once their labels' probability has"
            " peaked, and returns the model that scored best. None runs every epoch.",
        ),
    ] = None
    generative_weight: Annotated[
        float, nonnegative("The weight of log P(x, y) in the hybrid objective.", absent=None)
    ] = 0.01
    batch_size: keywords.BatchSize = 100
    rate: Annotated[float, positive(keywords.RATE)] = 0.1
    last_rate: Annotated[float, positive(keywords.LAST_RATE)] = 0.01
    decay: Annotated[float, nonnegative(keywords.DECAY)] = 0.0
    momentum: Annotated[float, fraction(keywords.MOMENTUM)] = 0.9
    initial_sd: Annotated[float, nonnegative(keywords.INITIAL_SD, absent=None)] = 0.01
    checkpoint: keywords.Checkpoint = None
    backend: keywords.Backend = None


@dataclass
class ClassRbmState:
    network: Network
    stream: Stream
    history: list[dict[str, float]] = field(default_factory=list)
    averages: list[Average] = field(default_factory=list)
    best: list[Average] = field(default_factory=list)

    @property
    def networks(self) -> list[Network]:
        return [self.network]


class ClassRbmLearner(ParameterSelectionMixin):
    """Ascends log P(label | x) and log P(x, label), weighted by ``objective_weights``."""

    def __init__(
        self,
        start: DBM,
        x: np.ndarray,
        labels: np.ndarray,
        settings: ClassRbmSettings,
        backend: Backend,
        early_stopping: EarlyStopping | None = None,
    ) -> None:
        self.backend, self.settings, seed = backend, settings, settings.seed
        weights = (0.0, 1.0), (1.0, 0.0), (1.0, settings.generative_weight)
        self.objective_weights = weights[OBJECTIVES.index(settings.objective)]
        self.schedule = Schedule.from_settings(settings, early_momentum=0.0, early_epochs=0)
        self.inputs = [x, labels, *start.weights]
        self.cases = TrainingData(backend, start.columns, x, learn_sds=False)
        self.labels, self.each_label = map(backend.asarray, (labels, np.eye(labels.shape[1])))
        self.batches = Batches(backend, len(x), settings.batch_size, seed, "class rbm")
        self.epochs, self.steps_per_epoch = settings.epochs, self.batches.steps_per_epoch
        self.state = ClassRbmState(_create_network(start, backend), Stream(seed, "class rbm"))
        self.initialize_selection(0, None, early_stopping)

    def get_identity(self) -> Mapping[str, Any]:
        inputs = {"shares": self.objective_weights, "data": compute_fingerprint(self.inputs)}
        return (
            {"settings": self.settings, **inputs}
            | get_columns_identity(self.cases.columns)
            | self.get_validation_fingerprint()
        )

    def step(self, index: int) -> None:
        network, rows = self.state.network, self.batches.get_rows(index)
        rate, momentum = self.schedule.get_rate_and_momentum(index, self.steps_per_epoch)
        discriminative, generative = (
            rate * fraction / len(rows) for fraction in self.objective_weights
        )
        x = network.kinds[INPUTS].sample_observed_states(self.cases.values[rows], self.state.stream)
        labels = self.labels[rows]
        hidden, both = self._compute_hidden(x, labels), discriminative + generative

        # Each term is a pair of layers and a factor. The data's come first.
        below, above = [(x, hidden, both)], [(hidden, labels, both)]
        sums = [[(x, generative)], [(hidden, both)], [(labels, both)]]
        if discriminative:
            probabilities, on = compute_label_posterior(network, x, self.each_label)
            on *= probabilities[:, :, None]
            expected = on.sum(axis=1)
            below = [(x, both * hidden - discriminative * expected, 1.0)]
            above.append((on.sum(axis=0), self.each_label, -discriminative))
            sums[HIDDEN].append((expected, -discriminative))
            sums[LABEL].append((probabilities, -discriminative))
        if generative:
            chains = self._sample_negative_phase(hidden)
            below.append((chains[INPUTS], chains[HIDDEN], -generative))
            above.append((chains[HIDDEN], chains[LABEL], -generative))
            for terms, layer in zip(sums, chains, strict=True):
                terms.append((layer, -generative))

        for matrix, pairs in zip(network.weights, (below, above), strict=True):
            matrix.ascend(pairs, momentum, rate * self.schedule.decay)
        network.ascend_biases(dict(enumerate(sums)), momentum)

    def end_epoch(self, epoch: int, seconds: float) -> None:
        check_divergence(self.state.network, epoch)
        self.record_epoch({"epoch": epoch, "seconds": seconds})

    def _compute_hidden(self, x: Array, labels: Array) -> Array:
        network = self.state.network
        total = network.compute_layer_input(HIDDEN, [x, None, labels])
        return self.backend.sigmoid(total, network.biases[HIDDEN])

    def _sample_negative_phase(self, hidden: Array) -> list[Array]:
        """Return CD-1's approximate samples from the model."""
        backend, network, stream = self.backend, self.state.network, self.state.stream
        states = backend.draw(hidden, stream)
        x, labels = (
            network.kinds[depth].sample_from_logits(
                network.compute_layer_input(depth, [None, states, None]),
                network.biases[depth],
                stream,
            )
            for depth in (INPUTS, LABEL)
        )
        return [x, self._compute_hidden(x, labels), labels]


@EntryPoint(ClassRbmSettings)
def train_class_rbm(x: ArrayLike, y: ArrayLike, settings: ClassRbmSettings) -> ClassRBM:
    """Learn a classification RBM.

    Parameters
    ----------
    x : array (cases, inputs)
        Bits, or their probabilities; or a table, for a model with other kinds of column.
    y : array (cases,)
        The labels: numbers or text.

    Returns
    -------
    ClassRBM
        ``predict``, ``predict_proba``, ``save``, ``classes``, ``weights`` and ``biases``.

    Examples
    --------
    >>> import dbmlib
    >>> x = [[1, 1, 0, 0], [0, 0, 1, 1]] * 50
    >>> labeller = dbmlib.train_class_rbm(x, ["left", "right"] * 50, 4, batch_size=10)
    >>> labeller.predict([[0, 0, 1, 1]]).tolist()
    ['right']
    """
    columns, x = encode_training_data(x, settings.kinds, transform=False)
    y = checks.validate_labels(y, len(x))
    classes, statistics = checks.validate_classes(y), defaults.measure_data(columns, x)
    settings = settings.fill(
        epochs=statistics.choose_epochs(settings.batch_size, 100, 3000, 60_000)
    )
    units = x.shape[1], settings.hidden, len(classes)
    checks.check_model_memory(units)
    random, sd = np.random.default_rng(settings.seed), settings.initial_sd
    weights = [random.normal(0, sd, shape) for shape in (units[:2], units[1:])]
    start = DBM(weights, [np.zeros(size) for size in units], kinds=columns)
    device, imputed = get_backend(settings.backend), impute_means(columns, x)

    def build_classifier(model: DBM) -> ClassRBM:
        return ClassRBM(model.weights, model.biases, classes, columns, imputed.mean(axis=0))

    valid, labels = settings.valid, y[:, None] == classes
    early_stopping = (
        None
        if valid is None
        else _create_early_stopping(valid, build_classifier, start, settings.epochs, device)
    )
    learner = ClassRbmLearner(start, imputed, labels, settings, device, early_stopping)
    loop.run(learner, f"Classification RBM, {settings.objective}", settings.checkpoint)
    return build_classifier(learner.build_model(best=True))


def _create_early_stopping(
    valid: Any,
    build_classifier: Callable[[DBM], ClassRBM],
    start: DBM,
    epochs: int,
    backend: Backend,
) -> EarlyStopping:
    """By the mean log-probability of the right label."""
    if not (isinstance(valid, tuple | list) and len(valid) == 2):
        raise ValueError("valid must be a pair, (x, y)")
    x = encode_cases(start.columns, valid[0], name="valid x")
    right = (
        checks.validate_labels(valid[1], len(x), "valid y")[:, None]
        == build_classifier(start).classes
    )

    def score(model: DBM) -> float:
        probabilities = build_classifier(model).predict_proba(valid[0], backend=backend)
        return float(np.log(probabilities[right]).sum() / len(x))

    return EarlyStopping(score, compute_fingerprint([x, right]), epochs)
