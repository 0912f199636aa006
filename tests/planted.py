"""Models built by hand to have far-apart modes of known probability, and cases from them."""

import numpy as np
from scipy.special import expit

import dbmlib


def build_multimodal_rbm(log_odds, inputs=200, seed=0):
    """An RBM with a mode for no unit on, and one for each unit alone, ``log_odds`` above it.

    Each unit moves its own block of inputs, so any set of units on is a mode too.
    """
    random, count = np.random.default_rng(seed), len(log_odds)
    visible = random.normal(0, 1, inputs * count)
    weights = random.normal(0, 2, (inputs * count, 1)) * np.repeat(np.eye(count), inputs, axis=0)
    gain = np.logaddexp(0, visible[:, None] + weights) - np.logaddexp(0, visible[:, None])
    return dbmlib.DBM([weights], [visible, np.array(log_odds) - gain.sum(axis=0)])


def sample_cases(model, rates, count=500, seed=1):
    """Drawn given hidden units that are on at ``rates``, whatever the model makes of those."""
    random = np.random.default_rng(seed)
    hidden = random.random((count, len(rates))) < rates
    on = expit(hidden @ model.weights[0].T + model.biases[0])
    return random.random(on.shape) < on


def add_top_layer(rbm, weight=1.0):
    """A DBM with the RBM's modes, and a top layer that ties its hidden units a little."""
    top = np.full((rbm.units[1], 2), weight)
    return dbmlib.DBM([*rbm.weights, top], [*rbm.biases, -top.sum(axis=0) / 2])


def build_ferromagnet(field, spins=64, coupling=4.0):
    """One hidden unit that all inputs follow. ``field`` is the log-odds of up against down."""
    weights = np.full((spins, 1), coupling)
    return dbmlib.DBM([weights], [np.full(spins, -coupling / 2), [field - spins * coupling / 2]])
