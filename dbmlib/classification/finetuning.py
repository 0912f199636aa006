"""Discriminative fine-tuning (section 4.2): unroll the model, add a softmax, and fit the labels."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from itertools import pairwise
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike

from ..backend import Array, Backend, Number, get_backend
from ..learning import adam, keywords
from ..learning.ascent import EvenBatches
from ..learning.belief_net import DeepBeliefNet
from ..learning.entry_point import EntryPoint
from ..learning.history import call_monitor
from ..model.dbm import DBM, compute_model_fingerprint, validate_model
from ..model.strategies import DBN, STRATEGIES
from ..running import loop
from ..running.replay import get_first_index, vectorize_over_steps
from ..support import checks
from ..support.settings import (
    Argument,
    Auto,
    Settings,
    choice,
    count,
    flag,
    fraction,
    nonnegative,
    positive,
)
from ..support.storage import compute_fingerprint
from ..tables.encoding import encode_cases
from .batch_loss import BatchLoss
from .classifier import Classifier, unroll
from .conjugate_gradient import Point, minimize
from .feedforward import Dropout, Feedforward

TuningMonitor = Callable[[int, Classifier], Mapping[str, float] | None]
FIRST_GAIN = 0.1  # nats a case; later searches start from what earlier ones found
FITTED = 5e-8  # nats a case: below float32's rounding, where a search spends all its trials in vain


@dataclass(eq=False)
class TuningSettings(Settings):
    strategy: Annotated[
        str | Auto,
        choice(
            "The strategy that infers the top layer's marginals, the net's second input;"
            ' under "DBN" it has none. None takes the model\'s training strategy, or else MF-Full.',
            [*STRATEGIES, DBN],
        ),
    ] = None
    epochs: Annotated[int, count("The number of passes over the cases.", 0)] = 100
    seed: keywords.Seed = 0
    _: KW_ONLY
    valid: Annotated[
        tuple[ArrayLike, ArrayLike] | None,
        Argument("pair (x, y)", "Cases whose error is recorded in the history. None records none."),
    ] = None
    keep_best: Annotated[
        bool,
        flag(
            "Whether to return the epoch with the lowest log loss on ``valid``, and not the last.",
            absent=False,
        ),
    ] = True
    batch_size: Annotated[
        int, count("The maximum size of the equal batches into which each epoch is split.")
    ] = 10_000
    line_searches: Annotated[int, count("The number of line searches on each batch.")] = 3
    softmax_epochs: Annotated[
        int, count("The number of initial epochs that fit only the softmax.", 0)
    ] = 5
    top_with_softmax: Annotated[
        bool,
        flag("Whether ``softmax_epochs`` also fit the top layer, as in the 2009 DBM paper's code."),
    ] = False
    dropout: Annotated[
        float,
        fraction(
            "The fraction of its hidden units and top marginals that a case drops in each batch."
            " Predictions use them all."
        ),
    ] = 0.0
    input_dropout: Annotated[
        float, fraction("The fraction of its inputs that a case drops in each batch.")
    ] = 0.0
    adam_rate: Annotated[
        float | None,
        positive(
            "Adam's initial learning rate, which falls linearly to zero. Adam takes one step per"
            " batch, and suits batches of a few hundred. None uses conjugate gradients.",
            nullable=True,
        ),
    ] = None
    label_smoothing: Annotated[
        float,
        fraction(
            "The fraction of each case's target that is spread evenly over the classes. Above 0,"
            " cases that are already classified correctly still count. The paper has none."
        ),
    ] = 0.0
    initial_sd: Annotated[
        float, nonnegative("The standard deviation of the softmax's initial weights.", absent=None)
    ] = 0.1
    monitor: Annotated[
        TuningMonitor | None, Argument("callable", keywords.MONITOR.replace("model", "classifier"))
    ] = None
    checkpoint: keywords.Checkpoint = None
    backend: keywords.Backend = None


@dataclass
class TuningState:
    parameters: Array
    gains: list[float]
    moments: list[Array]  # Adam's two, if it is used
    loss: Array  # summed over the epoch's cases so far
    history: list[dict[str, float]] = field(default_factory=list)
    best: list[Array] = field(default_factory=list)  # the parameters, if the best epoch is kept


class Tuner:
    def __init__(
        self,
        start: Classifier,
        x: np.ndarray,
        y: np.ndarray,
        settings: TuningSettings,
        backend: Backend,
        valid: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> None:
        self.backend, self.start, self.settings, self.x, self.y = backend, start, settings, x, y
        self.net = start.network(backend)
        self.inputs = start.inputs(x, backend)
        smoothing, one_hot = settings.label_smoothing, y[:, None] == start.classes
        self.targets = backend.asarray((1 - smoothing) * one_hot + smoothing / len(start.classes))
        self.valid, self.monitor = valid, settings.monitor
        self.valid_inputs = None if valid is None else start.inputs(valid[0], backend)
        self.batches = EvenBatches(backend, len(x), settings.batch_size, settings.seed, "fine-tune")
        self.epochs, self.steps_per_epoch = settings.epochs, self.batches.steps_per_epoch
        gains = [FIRST_GAIN] * settings.line_searches
        moments = [backend.zeros(len(start.parameters)) for _ in range(2) if settings.adam_rate]
        loss = backend.zeros(1, np.float64)
        self.state = TuningState(backend.copy_to_device(start.parameters), gains, moments, loss)
        if valid is not None and settings.keep_best:
            self.state.best = [self.state.parameters.copy()]

    def get_identity(self) -> Mapping[str, Any]:
        start = self.start

        def labelled(x: np.ndarray, y: np.ndarray) -> str:
            return compute_fingerprint([x, y[:, None] == start.classes])

        return {
            "settings": self.settings,
            "data": labelled(self.x, self.y),
            "valid": None if self.valid is None else labelled(*self.valid),
            "starting_model": compute_model_fingerprint(start.model)
            + compute_fingerprint([start.parameters]),
        }

    def count_replayable_steps(self, index: int) -> int:
        return 1 if self.settings.adam_rate is None else self.batches.count_same_size_batches(index)

    def step(self, index: Number) -> None:
        """A few line searches on one batch, or one step of Adam."""
        state, net, settings = self.state, self.net, self.settings
        x, marginals, targets = (
            None if part is None else self.batches.take(part, index)
            for part in (*self.inputs, self.targets)
        )
        free = state.parameters
        dropout = Dropout(settings.input_dropout, settings.dropout, settings.seed, index)
        if get_first_index(index) < settings.softmax_epochs * self.steps_per_epoch:
            fixed = -3 if settings.top_with_softmax else -2  # the highest layer that stays as it is
            x, marginals = net.compute_layer(fixed, free, x, marginals), None
            if -fixed < len(net.units):
                dropout = replace(dropout, inputs=dropout.hidden)
            net = Feedforward(self.backend, net.units[fixed:], feedback=False)
            free = free[-sum((below + 1) * above for below, above in pairwise(net.units)) :]
        start = BatchLoss(net, x, marginals, targets, dropout).at(free)
        if settings.adam_rate is None:
            point: Point = start
            if start.loss > FITTED:
                point, state.gains = minimize(start, state.gains)
            free[...], loss = point.parameters, point.loss * start.batch.cases
        else:
            loss, gradient = start.summed_loss, start.gradient
            rate, *moment_weights = self._compute_adam_coefficients(index)
            moments = [part[-len(free) :] for part in state.moments]
            self.backend.adam(free, gradient, moments, moment_weights, rate)
        state.loss += loss

    @vectorize_over_steps
    def _compute_adam_coefficients(self, index: int) -> list[float]:
        """Return the rate and moment weights. Adam restarts after the softmax epochs."""
        early = self.settings.softmax_epochs * self.steps_per_epoch
        rate = (self.settings.adam_rate or 0) * (1 - index / (self.epochs * self.steps_per_epoch))
        return [rate, *adam.compute_moment_weights(1 + (index if index < early else index - early))]

    def end_epoch(self, epoch: int, seconds: float) -> None:
        state, loss = self.state, float(self.state.loss[0])
        if not np.isfinite(loss):
            raise ValueError(f"fine-tuning diverged in epoch {epoch}: its loss is {loss}")
        row = {"epoch": epoch, "seconds": seconds, "loss": loss / len(self.x)}
        if self.valid is not None and self.valid_inputs is not None:
            log_p = self.backend.to_host(
                self.net.compute_layer(-1, state.parameters, *self.valid_inputs)
            )
            is_error = self.start.classes[log_p.argmax(axis=1)] != self.valid[1]
            row["valid_error_percent"] = 100 * float(is_error.mean())
            for best in state.best:
                row["valid_loss"] = -float(
                    log_p[self.valid[1][:, None] == self.start.classes].mean()
                )
                if all(row["valid_loss"] < earlier["valid_loss"] for earlier in state.history):
                    best[...] = state.parameters
        state.history.append(row)
        state.loss[...] = 0
        if self.monitor is not None:
            row |= call_monitor(self.monitor, epoch, self.build_classifier())

    def build_classifier(self, best: bool = False) -> Classifier:
        state = self.state
        parameters = self.backend.to_host(
            state.best[0] if best and state.best else state.parameters
        )
        return replace(self.start, parameters=parameters, history=list(self.state.history))


@EntryPoint(TuningSettings)
def fine_tune(
    model: DBM | DeepBeliefNet, x: ArrayLike, y: ArrayLike, settings: TuningSettings
) -> Classifier:
    """Unroll ``model`` into a classifier, and fit the labels by conjugate gradients (section 4.2).

    Parameters
    ----------
    model : DBM or DeepBeliefNet
        It is left unchanged.
    x : array (cases, inputs)
        Bits, or their probabilities; or a table, for a model with other kinds of column.
    y : array (cases,)
        The labels: numbers or text.

    Returns
    -------
    Classifier
        ``predict``, ``predict_proba``, ``save``, ``classes`` and ``history``.

    Examples
    --------
    >>> import dbmlib
    >>> x = [[1, 1, 0, 0], [0, 0, 1, 1]] * 50
    >>> model = dbmlib.train_rbm(x, hidden=4, initial_sd=1)
    >>> dbmlib.fine_tune(model, x, ["left", "right"] * 50, epochs=10).predict(x[:1]).tolist()
    ['left']
    """
    strategy, valid = settings.strategy, settings.valid
    if isinstance(model, DeepBeliefNet):
        model, strategy = (
            model.bottom_up(),
            checks.validate_choice("strategy", strategy or DBN, [DBN]),
        )
    model = validate_model(model)
    x, y = _validate_labelled_data(x, y, model, "")
    if valid is not None and not (isinstance(valid, tuple | list) and len(valid) == 2):
        raise ValueError("valid must be a pair, (x, y)")
    held_out = None if valid is None else _validate_labelled_data(*valid, model, "valid ")
    settings = settings.fill(strategy=strategy or model.settings.get("strategy", "MF-Full"))
    start = unroll(
        model, settings.strategy, checks.validate_classes(y), settings.initial_sd, settings.seed
    )
    if held_out is not None and not (held_out[1][:, None] == start.classes).any():
        raise ValueError(f"valid y holds none of y's classes, such as {start.classes[0]!r}")
    tuner = Tuner(
        start,
        x,
        y,
        settings,
        get_backend(settings.backend).get_reduced_precision_backend(),
        held_out,
    )
    loop.run(tuner, f"Fine-tuning {settings.strategy}", settings.checkpoint)
    return tuner.build_classifier(best=True)


def _validate_labelled_data(
    x: ArrayLike, y: ArrayLike, model: DBM, role: str
) -> tuple[np.ndarray, np.ndarray]:
    x = encode_cases(model.columns, x, name=f"{role}x")
    return x, checks.validate_labels(y, len(x), f"{role}y")
