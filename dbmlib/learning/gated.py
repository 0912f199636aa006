"""The factored gated RBM (Memisevic and Hinton, 2010), which models an output y given an input x.

With the factors a = Uᵀx, b = Vᵀy and c = Wᵀh, its energy is -Σ a b c - pᵀy - qᵀh. Here x and y
are measured from their training means, without which learning fails on dense images.
"""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..backend import Array, Backend, BackendChoice, Number, Stream, Sum, Weights, get_backend
from ..running import loop
from ..support import checks, storage
from ..support.atomic import PathLike
from ..support.settings import Auto, Settings, count, fraction, nonnegative
from ..units.bits import compute_base_biases
from . import keywords
from .ascent import Batches, Schedule, check_divergence
from .entry_point import EntryPoint

KIND = "gated RBM"
DEFAULT_UPDATES = 20_000


@dataclass(frozen=True, eq=False)
class GatedRBM:
    """A gated RBM, whose hidden units stand for the transformation from x to y.

    Its arrays are ``input_filters`` (U), ``output_filters`` (V) and ``hidden_filters`` (W), each of
    shape (units, factors), and ``output_biases`` (p), ``hidden_biases`` (q), ``input_means``
    and ``output_means``.
    """

    input_filters: np.ndarray
    output_filters: np.ndarray
    hidden_filters: np.ndarray
    output_biases: np.ndarray
    hidden_biases: np.ndarray
    input_means: np.ndarray
    output_means: np.ndarray

    def __repr__(self) -> str:
        (inputs, factors), outputs = self.input_filters.shape, len(self.output_biases)
        hidden = len(self.hidden_biases)
        return f"GatedRBM({inputs} inputs, {outputs} outputs, {hidden} hidden, {factors} factors)"

    def encode(self, x: ArrayLike, y: ArrayLike, backend: BackendChoice = None) -> np.ndarray:
        """Return P(h = 1 | x, y), as (cases, hidden).

        Parameters
        ----------
        x : array (cases, inputs)
            The inputs: bits, or their probabilities.
        y : array (cases, outputs)
            The output for each input: bits, or their probabilities.
        backend : "cupy", "numba", "numpy" or None, default=None
            The back end to use. None takes ``DBMLIB_BACKEND``, or else the fastest that works.
        """
        x, y = _validate_pairs(x, y, "y", len(self.input_filters), len(self.output_filters))
        network = GatedNetwork.from_model(self, device := get_backend(backend))
        a = network.inputs.up(device.asarray(x - self.input_means))
        b = network.outputs.up(device.asarray(y - self.output_means))
        return device.to_host(network.compute_hidden_means(a * b))

    def decode(self, x: ArrayLike, hidden: ArrayLike, backend: BackendChoice = None) -> np.ndarray:
        """Return P(y = 1 | x, h), as (cases, outputs): x under the transformation ``hidden``.

        Parameters
        ----------
        x : array (cases, inputs)
            The inputs: bits, or their probabilities.
        hidden : array (cases, hidden)
            The hidden states for each input, or their probabilities, as ``encode`` returns them.
        backend : "cupy", "numba", "numpy" or None, default=None
            The back end to use. None takes ``DBMLIB_BACKEND``, or else the fastest that works.
        """
        widths = len(self.input_filters), len(self.hidden_filters)
        x, hidden = _validate_pairs(x, hidden, "hidden", *widths)
        network = GatedNetwork.from_model(self, device := get_backend(backend))
        a = network.inputs.up(device.asarray(x - self.input_means))
        c = network.hidden.up(device.asarray(hidden))
        return device.to_host(network.compute_output_means(a * c))

    def save(self, path: PathLike) -> None:
        """Write the model, atomically, for ``dbmlib.load``.

        Parameters
        ----------
        path : path
            The safetensors file to write.
        """
        storage.write(path, KIND, vars(self), {})


def deserialize_gated_rbm(tensors: storage.Tensors, values: dict[str, Any]) -> GatedRBM:
    return GatedRBM(*(tensors[name] for name in GatedRBM.__dataclass_fields__))


@dataclass
class GatedNetwork:
    """The parameters on a back end. Each matrix leads up from its layer to the factors."""

    backend: Backend
    inputs: Weights
    outputs: Weights
    hidden: Weights
    biases: list[Array]  # of the outputs, and of the hidden units
    bias_velocities: list[Array]
    means: list[Array]  # of the inputs, and of the outputs

    @classmethod
    def from_model(cls, model: GatedRBM, backend: Backend) -> Self:
        u, v, w, *vectors = vars(model).values()
        matrices = backend.weights(u), backend.weights(v), backend.weights(w)
        p, q, *means = map(backend.copy_to_device, vectors)
        return cls(backend, *matrices, [p, q], [0 * p, 0 * q], means)

    def to_model(self) -> GatedRBM:
        filters = [matrix.to_host() for matrix in (self.inputs, self.outputs, self.hidden)]
        return GatedRBM(*filters, *map(self.backend.to_host, self.biases + self.means))

    def get_max_abs_parameter(self) -> float:
        return float(np.max([abs(array).max() for array in vars(self.to_model()).values()]))

    def compute_hidden_means(self, ab: Array) -> Array:
        return self.backend.sigmoid(self.hidden.down(ab), self.biases[1])

    def compute_output_means(self, ac: Array) -> Array:
        return self.backend.sigmoid(self.outputs.down(ac), self.biases[0])


def update_by_cd(
    network: GatedNetwork,
    x: Array,
    y: Array,
    k: int,
    stream: Stream,
    step: tuple[Number, Number, Number],
) -> None:
    """Take one CD-k step with x clamped. ``step`` is the rate, the momentum and the decay."""
    backend, (rate, momentum, decay) = network.backend, step
    x, y = x - network.means[0], y - network.means[1]
    a, b = network.inputs.up(x), network.outputs.up(y)
    model_h = h = network.compute_hidden_means(a * b)
    for _ in range(k):
        gates = network.hidden.up(backend.draw(model_h, stream))
        model_y = backend.draw(network.compute_output_means(a * gates), stream) - network.means[1]
        model_b = network.outputs.up(model_y)
        model_h = network.compute_hidden_means(a * model_b)
    c, model_c = network.hidden.up(h), network.hidden.up(model_h)
    up, down, shrink = rate / len(x), -rate / len(x), rate * decay
    network.inputs.ascend([(x, b * c - model_b * model_c, up)], momentum, shrink)
    network.outputs.ascend([(y, a * c, up), (model_y, a * model_c, down)], momentum, shrink)
    network.hidden.ascend([(h, a * b, up), (model_h, a * model_b, down)], momentum, shrink)
    sums = [(y, up), (model_y, down)], [(h, up), (model_h, down)]
    parts = zip(sums, network.bias_velocities, network.biases, strict=True)
    backend.accumulate_sums([Sum(terms, speed, momentum, bias) for terms, speed, bias in parts])


@dataclass(eq=False)
class GatedSettings(Settings):
    hidden: keywords.Hidden = 100
    factors: Annotated[int, count("The number of factors: pairs of filters on x and on y.")] = 200
    epochs: keywords.Epochs = None
    seed: keywords.Seed = 0
    _: KW_ONLY
    k: Annotated[int, count("The number of Gibbs sweeps per update.")] = 1
    batch_size: keywords.BatchSize = 100
    rate: keywords.Rate = None
    last_rate: keywords.LastRate = None
    decay: Annotated[float, nonnegative(keywords.DECAY)] = 0.0001
    momentum: Annotated[float, fraction(keywords.MOMENTUM)] = 0.9
    initial_sd: Annotated[float | Auto, nonnegative(keywords.INITIAL_SD + keywords.CHOSEN)] = None
    checkpoint: keywords.Checkpoint = None
    backend: keywords.Backend = None


@dataclass
class GatedState:
    network: GatedNetwork
    stream: Stream


class GatedLearner:
    def __init__(self, x: np.ndarray, y: np.ndarray, settings: GatedSettings) -> None:
        self.backend = backend = get_backend(settings.backend).get_reduced_precision_backend()
        self.settings, self.fingerprint = settings, storage.compute_fingerprint([x, y])
        self.cases = backend.asarray(x), backend.asarray(y)
        self.schedule = Schedule.from_settings(settings, early_momentum=0.0, early_epochs=0)
        self.batches = Batches(backend, len(x), settings.batch_size, settings.seed, KIND)
        self.epochs, self.steps_per_epoch = settings.epochs, self.batches.steps_per_epoch
        random, widths = np.random.default_rng(settings.seed), (x.shape[1], y.shape[1])
        u, v, w = (
            random.normal(0, settings.initial_sd, (units, settings.factors))
            for units in (*widths, settings.hidden)
        )
        biases = compute_base_biases(y.mean(axis=0), len(y)), np.zeros(settings.hidden)
        network = GatedNetwork.from_model(
            GatedRBM(u, v, w, *biases, x.mean(axis=0), y.mean(axis=0)), backend
        )
        self.state = GatedState(network, Stream(settings.seed, KIND))

    def get_identity(self) -> Mapping[str, Any]:
        return {"settings": self.settings, "data": self.fingerprint}

    def count_replayable_steps(self, index: int) -> int:
        return self.batches.count_same_size_batches(index)

    def step(self, index: Number) -> None:
        state, settings = self.state, self.settings
        rate, momentum = self.schedule.get_rate_and_momentum(index, self.steps_per_epoch)
        x, y = (self.batches.take(cases, index) for cases in self.cases)
        y = self.backend.draw(y, state.stream)
        update_by_cd(
            state.network, x, y, settings.k, state.stream, (rate, momentum, settings.decay)
        )

    def end_epoch(self, epoch: int, seconds: float) -> None:
        check_divergence(self.state.network, epoch)


@EntryPoint(GatedSettings)
def train_gated_rbm(x: ArrayLike, y: ArrayLike, settings: GatedSettings) -> GatedRBM:
    """Learn a factored gated RBM of y given x, by contrastive divergence.

    Parameters
    ----------
    x : array (cases, inputs)
        The inputs, such as the first frames of a video: bits, or their probabilities.
    y : array (cases, outputs)
        The output for each input, such as the next frame: bits, or their probabilities.

    Returns
    -------
    GatedRBM
        Its ``encode(x, y)`` infers a transformation, and ``decode(x, hidden)`` applies one.

    Examples
    --------
    >>> import dbmlib
    >>> x, y = [[1, 0, 0], [0, 1, 0]] * 50, [[0, 1, 0], [0, 0, 1]] * 50
    >>> dbmlib.train_gated_rbm(x, y, hidden=2, factors=4, epochs=5)
    GatedRBM(3 inputs, 3 outputs, 2 hidden, 4 factors)
    """
    x, y = _validate_pairs(x, y, "y")
    checks.check_model_memory((x.shape[1] + y.shape[1] + settings.hidden, settings.factors))
    learner = GatedLearner(x, y, _choose_settings(settings, x, y))
    loop.run(learner, "Gated RBM", settings.checkpoint)
    return learner.state.network.to_model()


def _choose_settings(settings: GatedSettings, x: np.ndarray, y: np.ndarray) -> GatedSettings:
    steps_per_epoch = -(-len(x) // settings.batch_size)
    variance = max(1.0, float(x.var(axis=0).sum()), float(y.var(axis=0).sum()))
    settings = settings.fill(
        epochs=-(-DEFAULT_UPDATES // steps_per_epoch),
        rate=float(f"{min(0.04, 0.75 / variance):.1e}"),
        initial_sd=float(f"{min(0.15, 0.6 / variance**0.5):.1e}"),
    )
    return settings.fill(last_rate=settings.rate / 10)


def _validate_pairs(
    x: ArrayLike,
    other: ArrayLike,
    name: str,
    width: int | None = None,
    other_width: int | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    x, other = (
        checks.validate_bit_cases(x, width),
        checks.validate_bit_cases(other, other_width, name),
    )
    if len(x) != len(other):
        raise ValueError(f"x and {name} must have as many rows; got {len(x)} and {len(other)}")
    return x, other
