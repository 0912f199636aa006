"""Small models solved by brute force, in float64, with none of the library's arithmetic."""

from itertools import pairwise, product

import numpy as np
import pytest

from dbmlib import DBM
from dbmlib.model.dbm import Recognition

SHAPES = [(4, 3), (3, 4, 2), (3, 2, 3, 2), (3, 2, 2, 3, 2)]
every_depth = pytest.mark.parametrize("units", SHAPES, ids=str)
every_deep_shape = pytest.mark.parametrize("units", SHAPES[1:], ids=str)

# Each strategy as the paper defines it: whether it has recognition weights, and its sweeps.
STRATEGIES = {
    "MF-0": (False, 0),
    "MF-1": (False, 1),
    "MFRec-1": (True, 1),
    "MF-5": (False, 5),
    "MFRec-5": (True, 5),
    "MF-Full": (False, 500),
}


def make_random_model(units, sd=1.0, seed=0, recognition=False):
    # RandomState gives the same numbers in every NumPy, which the stored files rely on.
    random = np.random.RandomState(seed)
    weights = [sd * random.standard_normal(shape) for shape in pairwise(units)]
    biases = [sd * random.standard_normal(size) / 2 for size in units]
    if not recognition:
        return DBM(weights, biases)
    other = make_random_model(units, sd, seed + 1)
    return DBM(weights, biases, recognition=Recognition(other.weights, other.biases[1:]))


def make_random_bits(cases, width, seed=0):
    return (np.random.RandomState(seed).random_sample((cases, width)) < 0.4).astype(np.float32)


def make_two_patterns(cases, width=6, noise=0.12, seed=0):
    """Noisy copies of a pattern and of its complement, and which of the two each case is.

    The noise lets Gibbs chains pass between the two. The true log-probability is about -2.9.
    """
    labels = np.arange(cases) % 2
    clean = (np.arange(width) < width // 2) ^ labels[:, None].astype(bool)
    flips = np.random.RandomState(seed).random_sample(clean.shape) < noise
    return (clean ^ flips).astype(np.float32), labels


def flatten_parameters(net):
    """Every weight and bias of a model or a recognition net, in one vector."""
    return flatten_arrays([*net.weights, *net.biases])


def flatten_arrays(arrays):
    return np.concatenate([np.ravel(array) for array in arrays], dtype=np.float64)


def sigmoid(total):
    return np.exp(-np.logaddexp(0, -np.asarray(total, np.float64)))


def enumerate_states(bits):
    return np.array(list(product((0.0, 1.0), repeat=bits)))


def encode_states(states):
    """Which row of ``enumerate_states`` each state is."""
    return (np.asarray(states) @ 2.0 ** np.arange(states.shape[1])[::-1]).astype(int)


def compute_frequencies(states):
    return np.bincount(encode_states(states), minlength=2 ** states.shape[1]) / len(states)


def compute_factorial_probabilities(probabilities):
    """For each row of independent units, the probability of each of their joint states."""
    on, states = probabilities[:, None, :], enumerate_states(probabilities.shape[1])
    return np.where(states == 1, on, 1 - on).prod(axis=2)


def enumerate_joint_states(model):
    return np.split(enumerate_states(sum(model.units)), np.cumsum(model.units)[:-1], axis=1)


def log_p_star(model):
    """Minus the energy of every joint state: a row a visible state, a column a hidden one."""
    layers = enumerate_joint_states(model)
    total = sum(layer @ bias for layer, bias in zip(layers, model.biases, strict=True))
    for (below, above), matrix in zip(pairwise(layers), model.weights, strict=True):
        total += np.einsum("ni,ij,nj->n", below, matrix, above)
    return total.reshape(2 ** model.units[0], -1)


def log_z(model):
    return np.logaddexp.reduce(log_p_star(model).ravel())


def compute_joint(model):
    return np.exp(log_p_star(model) - log_z(model))


def log_p(model, x):
    return np.logaddexp.reduce(log_p_star(model), axis=1)[encode_states(x)] - log_z(model)


def compute_statistics(layers, probabilities=None):
    """The mean of each pair and of each unit, laid out as ``flatten_parameters`` is."""
    probabilities = (
        np.full(len(layers[0]), 1 / len(layers[0])) if probabilities is None else probabilities
    )
    pairs = [(probabilities * below.T) @ above for below, above in pairwise(layers)]
    return flatten_arrays([*pairs, *(probabilities @ layer for layer in layers)])


def compute_model_statistics(model):
    return compute_statistics(enumerate_joint_states(model), compute_joint(model).ravel())


def compute_bound(model, x, marginals):
    """The sum of Q log(P / Q) over every hidden state."""
    q = compute_factorial_probabilities(np.hstack(marginals).astype(np.float64))
    gaps = log_p_star(model)[encode_states(x)] - log_z(model) - np.log(np.maximum(q, 1e-300))
    return (q * gaps).sum(axis=1)


def run_bottom_up_pass(weights, hidden_biases, x):
    """Eqs. 8-10."""
    layers = [np.asarray(x, np.float64)]
    for matrix, bias in zip(weights[:-1], hidden_biases, strict=False):
        layers.append(sigmoid(2 * layers[-1] @ matrix + bias))
    return [*layers[1:], sigmoid(layers[-1] @ weights[-1] + hidden_biases[-1])]


def mean_field(model, x, sweeps, recognition=None):
    """Eqs. 4-6, from the bottom-up guess."""
    if recognition is None:
        layers = [
            np.asarray(x, np.float64),
            *run_bottom_up_pass(model.weights, model.biases[1:], x),
        ]
    else:
        layers = [
            np.asarray(x, np.float64),
            *run_bottom_up_pass(recognition.weights, recognition.biases, x),
        ]
    for _, depth in product(range(sweeps), range(1, len(layers))):
        total = layers[depth - 1] @ model.weights[depth - 1] + model.biases[depth]
        if depth + 1 < len(layers):
            total += layers[depth + 1] @ model.weights[depth].T
        layers[depth] = sigmoid(total)
    return layers[1:]


def compute_marginals(strategy, model, x):
    learned, sweeps = STRATEGIES[strategy]
    return mean_field(model, x, sweeps, model.recognition if learned else None)


def compute_finite_differences(function, point, step=1e-6):
    nudges = step * np.eye(len(point))
    return np.array([function(point + d) - function(point - d) for d in nudges]) / (2 * step)


def unflatten_like(arrays, vector):
    parts = np.split(vector, np.cumsum([array.size for array in arrays])[:-1])
    return [part.reshape(array.shape) for part, array in zip(parts, arrays, strict=True)]


def compute_expected_rbm(
    data, weights, updates, method="CD", up=1, down=1, decay=0.0, fast_rate=0.0
):
    """Where an RBM's learning leads with infinite batches: its weights and its two biases.

    ``data`` has the probability of each visible state, and ``updates`` a (rate, momentum, k) each.
    """
    visible, hidden = (enumerate_states(size) for size in weights.shape)
    start = [weights, np.zeros(weights.shape[0]), np.zeros(weights.shape[1])]
    is_weight = np.arange(len(flatten_arrays(start))) < weights.size
    slow, fast, velocity = flatten_arrays(start), 0 * flatten_arrays(start), 0.0
    chains = np.full(len(hidden), 1 / len(hidden))

    def conditionals(vector):
        matrix, below, above = unflatten_like(start, vector)
        return sigmoid(up * (visible @ matrix + above)), sigmoid(down * (hidden @ matrix.T + below))

    for rate, momentum, k in updates:
        on_data, (upward, downward) = conditionals(slow)[0], conditionals(slow + fast)
        if method == "CD":
            chains = data @ compute_factorial_probabilities(on_data)
        for _ in range(k):
            fantasy = chains @ compute_factorial_probabilities(downward)
            chains = fantasy @ compute_factorial_probabilities(upward)
        gradient = compute_statistics([visible, on_data], data) - compute_statistics(
            [visible, upward], fantasy
        )
        velocity = momentum * velocity + rate * (gradient - decay * is_weight * slow)
        slow, fast = slow + velocity, 19 / 20 * fast + fast_rate * gradient
    return unflatten_like(start, slow)
