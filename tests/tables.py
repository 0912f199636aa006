"""Small models with every kind of visible unit, solved in float64 by enumerating hidden states.

Given the hidden units the columns are independent, so each model is a finite mixture.
"""

from dataclasses import replace
from itertools import product

import numpy as np
from enumeration import enumerate_states, make_random_model
from scipy.special import expit, logsumexp, softmax
from scipy.stats import norm

from dbmlib import DBM

KINDS = {
    "gaussian": ["gaussian"] * 3,
    "categorical": [list("abc"), list("xyz")],
    "mixed": [list("abc"), "gaussian", "bit", [10, 20], "gaussian", list("xyz")],
}


def build_table_model(name, hidden=(3, 2), sd=0.7):
    """Build a model of ``KINDS[name]``. Each Gaussian column has a different scale and offset."""
    kinds = KINDS[name]
    is_gaussian = np.concatenate(
        [[k == "gaussian"] * (1 if isinstance(k, str) else len(k)) for k in kinds]
    )
    base_model = make_random_model((len(is_gaussian), *hidden), sd)
    columns = DBM(base_model.weights, base_model.biases, kinds=kinds).columns
    scales = is_gaussian * np.arange(1, len(is_gaussian) + 1)
    columns = replace(columns, centres=100.0 * scales, sds=np.where(is_gaussian, scales / 2.5, 1))
    return DBM(base_model.weights, base_model.biases, kinds=columns)


def build_clustered_model(name):
    """Build an RBM with well-separated clusters, whose two hidden units each have mean 0.5."""
    model = build_table_model(name, (2,), sd=2.0)
    means = np.zeros(model.units[0])
    for kind, units in iterate_columns(model):
        means[units] = 0 if kind == "gaussian" else 1 / (2 if kind == "bit" else len(kind))
    (weights,) = model.weights
    return DBM([weights], [-weights.sum(axis=1) / 2, -means @ weights], kinds=model.columns)


def iterate_columns(model):
    """Yield each column's kind and its slice of the visible units."""
    start = 0
    for kind in model.columns.kinds:
        size = 1 if isinstance(kind, str) else len(kind)
        yield kind, slice(start, start + size)
        start += size


def compute_mixture(model):
    """Return each hidden state's unnormalised log weight and visible means."""
    states = np.split(enumerate_states(sum(model.units[1:])), np.cumsum(model.units[1:-1]), axis=1)
    log_weights = sum(s @ bias for s, bias in zip(states, model.biases[1:], strict=True))
    for below, above, matrix in zip(states, states[1:], model.weights[1:], strict=False):
        log_weights += np.einsum("ni,ij,nj->n", below, matrix, above)
    inputs = states[0] @ model.weights[0].T + model.biases[0]
    means = model.columns.centres + model.columns.sds * inputs
    for kind, units in iterate_columns(model):
        column_values = inputs[:, units]
        if kind == "gaussian":
            log_weights += (column_values[:, 0] ** 2 + np.log(2 * np.pi)) / 2
        elif kind == "bit":
            log_weights, means[:, units] = (
                log_weights + np.logaddexp(0, column_values[:, 0]),
                expit(column_values),
            )
        else:
            log_weights, means[:, units] = (
                log_weights + logsumexp(column_values, 1),
                softmax(column_values, 1),
            )
    return log_weights, means


def compute_log_z(model):
    return logsumexp(compute_mixture(model)[0])


def compute_log_joint(model, x):
    """Return the joint log probabilities (cases, hidden states) of the non-NaN entries of ``x``."""
    log_weights, means = compute_mixture(model)
    total = np.tile(log_weights - logsumexp(log_weights), (len(x), 1))
    for (row, case), (kind, units) in product(enumerate(x), iterate_columns(model)):
        value, mean = case[units], means[:, units]
        if np.isnan(value).any():
            continue
        if kind == "gaussian":
            total[row] += norm.logpdf(value, mean, model.columns.sds[units])[:, 0]
        else:
            total[row] += np.log(abs(1 - value - mean)[:, 0] if kind == "bit" else mean @ value)
    return total


def compute_log_p(model, x):
    return logsumexp(compute_log_joint(model, x), axis=1)


def impute_expectations(model, x):
    """Return ``x`` with each missing value replaced by its exact conditional expectation."""
    return np.where(
        np.isnan(x), softmax(compute_log_joint(model, x), 1) @ compute_mixture(model)[1], x
    )


def sample_cases(model, case_count, seed=0):
    rng, (log_weights, means) = np.random.default_rng(seed), compute_mixture(model)
    x = means[rng.choice(len(means), case_count, p=softmax(log_weights))]
    for kind, units in iterate_columns(model):
        column_values = x[:, units]
        if kind == "gaussian":
            x[:, units] = rng.normal(column_values, model.columns.sds[units])
        else:
            x[:, units] = (
                rng.random(column_values.shape) < column_values
                if kind == "bit"
                else rng.multinomial(1, column_values)
            )
    return x


def add_missing_values(model, x, fraction=0.3):
    rng, x = np.random.default_rng(1), x.copy()
    for _, units in iterate_columns(model):
        x[rng.random(len(x)) < fraction, units] = np.nan
    return x
