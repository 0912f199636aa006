"""Algorithm 1: a greedy stack of RBMs, each learned on samples of the one below."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike

from ..backend import Number, get_backend
from ..model.clusters import find_clusters
from ..model.dbm import DBM
from ..running import loop
from ..running.replay import get_first_index
from ..running.stored_settings import flatten_identity
from ..support import checks
from ..support.settings import Auto, Setting, Settings, count, nonnegative, positive
from ..support.storage import compute_fingerprint
from ..units.columns import get_columns_identity
from ..units.type_inference import encode_training_data
from . import defaults, keywords
from . import rbm_update as rbm
from .ascent import Schedule, check_divergence
from .augmentation import validate_augmentation
from .belief_net import DeepBeliefNet
from .entry_point import EntryPoint
from .training_data import TrainingData


def _check_layer_sizes(name: str, sizes: Any) -> list[int]:
    if np.ndim(sizes) != 1 or len(sizes) == 0:
        raise ValueError(f"{name} must list the layers' sizes, like (500, 1000), not {sizes!r}")
    return [checks.validate_integer(name, size) for size in sizes]


@dataclass(eq=False)
class StackSettings(Settings):
    hidden: Annotated[
        Sequence[int],
        Setting(
            "sequence of int", "The size of each hidden layer, bottom first.", _check_layer_sizes
        ),
    ] = (500, 1000)
    epochs: Annotated[
        int | Auto, count("The number of epochs for each layer." + keywords.CHOSEN, 0)
    ] = None
    seed: keywords.Seed = 0
    _: KW_ONLY
    kinds: keywords.Kinds = None
    known: keywords.Known = None
    batch_size: keywords.BatchSize = 100
    rate: Annotated[
        float | Auto,
        positive("The constant learning rate, which CD-k divides by k." + keywords.CHOSEN),
    ] = None
    decay: keywords.Decay = None
    momentum: keywords.Momentum = None
    early_momentum: keywords.EarlyMomentum = 0.5
    early_epochs: keywords.EarlyEpochs = 5
    epochs_per_k: Annotated[
        int | Auto,
        count(
            "The epochs after which CD's k grows by one, above the bottom RBM, which learns"
            " by CD-1. None takes 20 if ``epochs`` is passed, else a fifth of the chosen epochs."
        ),
    ] = None
    bottom_initial_sd: Annotated[
        float | Auto,
        nonnegative(
            "The standard deviation of the bottom RBM's initial weights." + keywords.CHOSEN,
            absent=0.001,
        ),
    ] = None
    upper_initial_sd: Annotated[
        float | Auto,
        nonnegative(
            "The standard deviation of the upper RBMs' initial weights." + keywords.CHOSEN,
            absent=0.01,
        ),
    ] = None
    centered: keywords.Centered = None
    sparsity_target: keywords.SparsityTarget = 0.1
    sparsity_cost: keywords.SparsityCost = 0.0
    base_rate_biases: keywords.BaseRateBiases = False
    augmentation: keywords.Augmentation = None
    checkpoint: keywords.Checkpoint = None
    backend: keywords.Backend = None

    def create_rule(self, depth: int, doubled: bool) -> rbm.UpdateRule:
        """A DBM's middle layer has input from both sides, so alone one side's is ``doubled``."""
        return rbm.UpdateRule(
            self.hidden[depth],
            Schedule.from_settings(self, last_rate=self.rate),
            self.upper_initial_sd if depth else self.bottom_initial_sd,
            epochs_per_k=self.epochs_per_k if depth else None,
            up=2.0 if doubled and depth < len(self.hidden) - 1 else 1.0,
            down=2.0 if doubled and depth > 0 else 1.0,
            sparsity_target=self.sparsity_target,
            sparsity_cost=self.sparsity_cost,
            base_rate_biases=self.base_rate_biases,
            centered=self.centered,
        )


class StackLearner:
    """Runs through the epochs of the bottom RBM, then through those of the next, and so on."""

    def __init__(self, x: ArrayLike, settings: StackSettings, doubled: bool) -> None:
        columns, self.x = encode_training_data(x, settings.kinds, settings.known)
        units = [self.x.shape[1], *settings.hidden]
        checks.check_model_memory(units)
        settings = defaults.choose_for_stack(settings, defaults.measure_data(columns, self.x))
        if len(settings.hidden) == 1:  # there is no upper RBM, so its checkpoint holds no such sd
            settings = replace(settings, upper_initial_sd=0.01)
        self.settings, self.backend = (
            settings,
            get_backend(settings.backend).get_reduced_precision_backend(),
        )
        self.layers = [settings.create_rule(depth, doubled) for depth in range(len(units) - 1)]
        versions = validate_augmentation(settings.augmentation, columns, self.x)
        self.cases = TrainingData(self.backend, columns, self.x, augmentation=versions)
        self.batches = self.cases.create_batches(settings.batch_size, settings.seed, "pretrain")
        self.epochs, self.steps_per_epoch = (
            len(self.layers) * settings.epochs,
            self.batches.steps_per_epoch,
        )
        self.state = [
            rbm.create_initial_state(
                units[depth],
                layer,
                settings.seed,
                self.backend,
                depth,
                None if depth else self.cases,
            )
            for depth, layer in enumerate(self.layers)
        ]

    def get_identity(self) -> Mapping[str, Any]:
        inputs = {"data": compute_fingerprint([self.x]), **self.cases.identity}
        inputs |= get_columns_identity(self.cases.columns)
        return {"settings": self.settings, "doubled": self.layers[0].up != 1, **inputs}

    def count_replayable_steps(self, index: int) -> int:
        return self.batches.count_same_size_batches(index)

    def step(self, index: Number) -> None:
        steps_per_layer = self.settings.epochs * self.steps_per_epoch
        depth, layer_index = get_first_index(index) // steps_per_layer, index % steps_per_layer
        stream = self.state[depth].stream
        impute = partial(
            rbm.sample_missing_values, replace(self.state[0], stream=stream), self.layers[0]
        )
        states = self.cases.sample_batch(self.batches, index, self.state[0].network, stream, impute)
        for frozen, layer in zip(self.state[:depth], self.layers, strict=False):
            total, bias = rbm.compute_preactivation(frozen.network, 1, states, layer.up)
            states = self.backend.sample_from_logits(total, bias, stream, layer.up)
        current = self.state[depth], self.layers[depth]
        rbm.update(*current, states, layer_index, self.steps_per_epoch, self.cases)

    def end_epoch(self, epoch: int, seconds: float) -> None:
        depth, layer_epoch = divmod(epoch - 1, self.settings.epochs)
        check_divergence(self.state[depth].network, layer_epoch + 1)

    def build_stack(self) -> list[DBM]:
        bottom, *upper = (state.network for state in self.state)
        kinds = self.cases.get_learned_columns(bottom.log_sds)
        model, factors = DBM(*bottom.to_host(), kinds=kinds), self.cases.columns.sds / kinds.sds
        model.clusters = find_clusters(self.x, self.settings.seed).rescale(factors)
        return [model, *(DBM(*part.to_host()) for part in upper)]


@EntryPoint(StackSettings)
def pretrain(x: ArrayLike, settings: StackSettings) -> DBM:
    """Pretrain a DBM as a greedy stack of RBMs (Algorithm 1).

    A setting left at None is chosen from the data, as docs/defaults.md describes.

    Parameters
    ----------
    x : array (cases, inputs)
        Bits, or their probabilities; or a table, for a model with other kinds of column.

    Returns
    -------
    DBM

    Examples
    --------
    >>> import dbmlib
    >>> x = [[1, 1, 0, 0], [0, 0, 1, 1]] * 50
    >>> dbmlib.pretrain(x, hidden=(3, 2), epochs=5)
    DBM(4-3-2)
    """
    stack, stored = _learn_stack(x, settings, doubled=True)
    # A doubled layer keeps the undoubled input of each side, biases included.
    middle = [lower.biases[1] + upper.biases[0] for lower, upper in pairwise(stack)]
    biases = [stack[0].biases[0], *middle, stack[-1].biases[1]]
    weights = [machine.weights[0] for machine in stack]
    model = DBM(weights, biases, kinds=stack[0].columns, settings=stored)
    model.clusters = stack[0].clusters
    return model


@EntryPoint(StackSettings)
def train_dbn(x: ArrayLike, settings: StackSettings) -> DeepBeliefNet:
    """Learn a deep belief net: the stack of ``pretrain``, with no doubling.

    A setting left at None is chosen from the data, as docs/defaults.md describes.

    Parameters
    ----------
    x : array (cases, inputs)
        Bits, or their probabilities; or a table, for a model with other kinds of column.

    Returns
    -------
    DeepBeliefNet

    Examples
    --------
    >>> import dbmlib
    >>> x = [[1, 1, 0, 0], [0, 0, 1, 1]] * 50
    >>> dbmlib.train_dbn(x, hidden=(3, 2), epochs=5)
    DeepBeliefNet(4-3-2)
    """
    return DeepBeliefNet(*_learn_stack(x, settings, doubled=False))


def _learn_stack(
    x: ArrayLike, settings: StackSettings, doubled: bool
) -> tuple[list[DBM], dict[str, Any]]:
    learner = StackLearner(x, settings, doubled)
    loop.run(learner, "Pretraining", settings.checkpoint)
    return learner.build_stack(), flatten_identity(learner.get_identity())
