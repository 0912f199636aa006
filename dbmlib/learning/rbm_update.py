"""One update of a restricted Boltzmann machine: by CD-k, PCD, fast PCD or parallel tempering."""

import math
from dataclasses import dataclass, field

import numpy as np

from ..backend import Array, Backend, Number, Stream
from ..inference.gibbs import sample_collapsed_hidden
from ..model.dbm import DBM
from ..model.network import Clamp, Layers, Network
from ..running.replay import get_first_index
from .ascent import Schedule, ascend
from .averaging import Average
from .centering import ascend_centered, update_offsets
from .sparsity import compute_sparsity_gradients
from .tempering import ParallelTempering
from .training_data import IMPUTATION_SWEEPS, TrainingData

FAST_WEIGHT_RETENTION = 19 / 20
CENTERED_HIDDEN_BIAS = -2.0  # centered units stay about as active as they start; sparse is fast


@dataclass
class UpdateRule:
    """How one RBM learns. Each learner derives it from its validated settings record."""

    hidden: int
    schedule: Schedule
    initial_sd: float
    method: str = "CD"
    k: int = 1
    epochs_per_k: int | None = None  # if set, k grows by one this often and divides the rate
    chains: int = 100
    fast_rate: float = 0.0
    up: float = 1.0  # Algorithm 1 doubles the input to the hidden layer, the visible one, or both
    down: float = 1.0
    gaussian: bool = False  # real visible units, whose sds stay 1
    sample_noise: bool = False  # if false, a Gaussian unit's reconstruction is its mean
    sparsity_target: float = 0.1
    sparsity_cost: float = 0.0
    base_rate_biases: bool = False
    centered: bool = False
    temperatures: int = 1
    tempers_clusters: bool = False
    average_epochs: int = 0


@dataclass
class RbmState:
    network: Network
    fast: Network | None  # FPCD's quickly forgotten addition to the parameters
    chains: Array | None  # the hidden states of persistent chains
    stream: Stream
    offsets: list[Array] = field(default_factory=list)  # each layer's, if the gradient is centered
    history: list[dict[str, float]] = field(default_factory=list)  # of a monitor, or validation
    averages: list[Average] = field(default_factory=list)
    best: list[Average] = field(default_factory=list)
    activity: list[Array] = field(default_factory=list)  # the running mean, if sparsity has a cost
    # If the chains are tempered toward clusters: each cluster's activity, and the visible states.
    cluster_activity: list[Array] = field(default_factory=list)
    visible_chains: list[Array] = field(default_factory=list)

    @property
    def networks(self) -> list[Network]:
        return [self.network]


def create_initial_state(
    visible: int,
    rule: UpdateRule,
    seed: int,
    backend: Backend,
    depth: int = 0,
    cases: TrainingData | None = None,
) -> RbmState:
    """``cases`` are for the RBM whose visible units are the data's."""
    noise = np.random.default_rng([seed, depth]).standard_normal((visible, rule.hidden))
    biases = [np.zeros(visible), np.zeros(rule.hidden)]
    kinds = cases.columns if cases else None
    network = Network.from_model(DBM([rule.initial_sd * noise], biases, kinds=kinds), backend)
    network.log_sds = cases.create_log_sds() if cases else []
    fast = Network.from_model(DBM([0 * noise], biases), backend) if rule.method == "FPCD" else None
    stream = Stream(seed, f"rbm {depth}")
    chains = None
    if rule.method != "CD":
        halves = backend.zeros((rule.temperatures * rule.chains, rule.hidden)) + 0.5
        chains = backend.draw(halves, stream)
    state = RbmState(network, fast, chains, stream)
    if rule.sparsity_cost:
        state.activity = [backend.zeros(rule.hidden) + rule.sparsity_target]
    if rule.centered:
        state.offsets = [backend.zeros(len(bias)) for bias in network.biases]
    if rule.base_rate_biases or rule.centered:
        initialize_biases(network, rule, cases)
    return state


def initialize_biases(network: Network, rule: UpdateRule, cases: TrainingData | None) -> None:
    """Set the data's units to their base rates, and hidden units to their initial activity."""
    target = rule.sparsity_target
    log_odds = math.log(target / (1 - target)) if rule.base_rate_biases else CENTERED_HIDDEN_BIAS
    network.biases[0][...] = cases.compute_base_biases() if cases else log_odds / rule.down
    network.biases[1][...] = log_odds / rule.up


def compute_preactivation(
    network: Network, depth: int, other: Array, doubling: float, fast: Network | None = None
) -> tuple[Array, Array]:
    """A layer's input from the ``other`` layer, and its bias, which is doubled along with it."""
    total, bias = network.compute_layer_input(depth, [other, other]), network.biases[depth]
    if fast is not None:
        total, bias = (
            total + fast.compute_layer_input(depth, [other, other]),
            bias + fast.biases[depth],
        )
    return total, bias if doubling == 1 else doubling * bias


def sample_missing_values(state: RbmState, rule: UpdateRule, visible: Array, clamp: Clamp) -> Array:
    """Sample the missing values, given the rest of each case."""
    network, stream, kind, up = state.network, state.stream, state.network.kinds[0], rule.up
    for _ in range(IMPUTATION_SWEEPS):
        hidden = network.backend.sample_from_logits(
            *compute_preactivation(network, 1, visible, up), stream, up
        )
        if up == 1:
            hidden = sample_collapsed_hidden(network, [visible, hidden], stream, clamp)[1]
        visible = clamp.apply_to(
            kind.sample_from_logits(*compute_preactivation(network, 0, hidden, 1), stream)
        )
    return visible


def sample_negative_phase(
    state: RbmState, rule: UpdateRule, fixed: Network, hidden: Array, sweeps: int
) -> Layers:
    """Where Gibbs sweeps lead from these hidden states, with the hidden layer averaged out."""
    backend, kind, fast, stream = fixed.backend, fixed.kinds[0], state.fast, state.stream
    up, down = rule.up, rule.down
    for sweep in range(1, sweeps + 1):
        total, bias = compute_preactivation(fixed, 0, hidden, down, fast)
        if rule.gaussian and not rule.sample_noise:
            reconstruction = total + bias
        elif down == 1:
            reconstruction = kind.sample_from_logits(total, bias, stream)
        else:  # it is a hidden layer of the DBM, and so of bits
            reconstruction = backend.sample_from_logits(total, bias, stream, down)
        if sweep < sweeps:
            hidden = backend.sample_from_logits(
                *compute_preactivation(fixed, 1, reconstruction, up, fast), stream, up
            )
    return [
        reconstruction,
        backend.sigmoid(*compute_preactivation(fixed, 1, reconstruction, up, fast), up),
    ]


def update(
    state: RbmState,
    rule: UpdateRule,
    visible: Array,
    index: Number,
    steps_per_epoch: int,
    cases: TrainingData | None = None,
    parallel_tempering: ParallelTempering | None = None,
) -> None:
    """Compare a batch with where k Gibbs sweeps lead: from the batch (CD), or from last time."""
    network, fast, stream, backend = state.network, state.fast, state.stream, state.network.backend
    up, k = rule.up, rule.k
    rate, momentum = rule.schedule.get_rate_and_momentum(index, steps_per_epoch)
    if rule.epochs_per_k is not None:
        k = 1 + get_first_index(index) // (steps_per_epoch * rule.epochs_per_k)
        rate = rate / k

    fixed = network.get_sampling_view()
    data = [visible, backend.sigmoid(*compute_preactivation(fixed, 1, visible, up), up)]
    if parallel_tempering is not None:
        activity = state.offsets[1] if state.offsets else backend.zeros(rule.hidden) + 0.5
        parallel_tempering.track_activity(network, state.cluster_activity, data, index)
        states = [*(state.visible_chains or [None]), state.chains]
        states, chains = parallel_tempering.advance(
            network, states, k, stream, state.cluster_activity or [activity], index
        )
        state.visible_chains, state.chains = states[: len(state.visible_chains)], states[1]
    elif state.chains is None:
        chains = sample_negative_phase(state, rule, fixed, backend.draw(data[1], stream), k)
    else:
        chains = sample_negative_phase(state, rule, fixed, state.chains, k)
        state.chains = sample_collapsed_hidden(
            network, [chains[0], backend.draw(chains[1], stream)], stream
        )[1]

    if cases is not None:
        cases.learn_sds(network, data, rate)
    shrink = rate * rule.schedule.decay
    penalties = []
    if state.activity:
        penalties = compute_sparsity_gradients(
            backend, state.activity, data[1:], rule.sparsity_target, [rule.sparsity_cost]
        )
    if state.offsets:
        update_offsets(backend, state.offsets, data, index)
        ascend_centered(network, data, chains, state.offsets, rate, momentum, shrink, penalties)
    else:
        ascend(network, data, chains, rate, momentum, shrink, penalties)
    if fast is not None:
        for bias in fast.biases:
            bias *= FAST_WEIGHT_RETENTION
        ascend(fast, data, chains, rule.fast_rate, momentum=0.0, shrink=1 - FAST_WEIGHT_RETENTION)
