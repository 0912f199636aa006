"""One tiny run of each kind of work that keeps a checkpoint, and a way to stop it."""

import warnings
from contextlib import contextmanager
from unittest import mock

import numpy as np
import plain_learners
from enumeration import flatten_arrays, flatten_parameters, make_random_model, make_two_patterns

import dbmlib
from dbmlib.learning.gaussian import train_gaussian_rbm
from dbmlib.running import loop, replay

STEPS = 12  # in every run: four epochs of three batches, the last one short
BITS, LABELS = make_two_patterns(10)
X = 0.1 + 0.8 * BITS
MODEL = make_random_model((6, 4, 3), recognition=True)
FORMER_TRAINING = plain_learners.JOINT | {"chains": 5, "gibbs_sweeps": 1}
FORMER_TRAINING |= {"negative": "averaged", "top_sparsity_cost": 0.1}
FORMER_TRAINING |= {"rate": 0.005, "last_rate": 0.0001}
FORMER = {  # the keywords that give each run its defaults of format 1
    "pretrain": plain_learners.STACK | {"rate": 0.05},
    "train_rbm": plain_learners.RBM | {"rate": 0.05, "chains": 5},
    "gaussian": {"rate": 0.001},
    "fine_tune_by_adam": {"keep_best": False},
    "train": FORMER_TRAINING,
    "train_beyond": FORMER_TRAINING | {"centered": True, "average_epochs": 3},
}


def drop_timings(history):
    return [value for row in history for name, value in row.items() if name != "seconds"]


def pretrain(x=X, **settings):
    return flatten_parameters(
        dbmlib.pretrain(x, (4, 3), 2, batch_size=4, epochs_per_k=1, **settings)
    )


def train_rbm(x=X, method="FPCD", **settings):
    return flatten_parameters(
        dbmlib.train_rbm(x, 4, method, 2, 4, batch_size=4, **{"chains": 5} | settings)
    )


def gaussian(x=X, **settings):
    layer = train_gaussian_rbm(x, 4, 4, batch_size=4, initial_sd=0.5, **settings)
    return flatten_arrays([layer.weights, layer.means, layer.hidden_biases])


def train(x=X, model=MODEL, epochs=4, **settings):
    small = {"batch_size": 4, "chains": 5, "gibbs_sweeps": 1, "early_epochs": 2}
    fit = dbmlib.train(model, x, epochs=epochs, **small | settings)
    return flatten_arrays(
        [
            flatten_parameters(fit.model),
            flatten_parameters(fit.recognition),
            drop_timings(fit.history),
        ]
    )


def ais(x=X, model=MODEL, steps=STEPS, **settings):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "too few AIS runs|AIS has missed")
        return dbmlib.ais(model, steps, runs=5, data=x, **settings).log_weights


def reverse_ais(x=X, model=MODEL, cases=BITS[:2], **settings):
    found = dbmlib.reverse_ais(model, cases, STEPS - 1, runs=2, data=x, draws=2, **settings)
    return flatten_arrays([found.log_weights, found.log_p_star])


def train_beyond(x=X, **settings):
    return train(x, **{"centered": True, "average_epochs": 3} | settings)


def fine_tune(x=X, model=MODEL, y=LABELS, valid=(BITS, LABELS), **settings):
    small = {"strategy": "MFRec-1", "batch_size": 4, "line_searches": 2, "softmax_epochs": 2}
    classifier = dbmlib.fine_tune(model, x, y, epochs=4, valid=valid, **small | settings)
    return flatten_arrays([classifier.parameters, drop_timings(classifier.history)])


def fine_tune_by_adam(x=X, **settings):
    return fine_tune(x, adam_rate=0.1, dropout=0.3, **settings)


def class_rbm(x=X, objective="hybrid", **settings):
    small = {"batch_size": 4, "generative_weight": 0.5, "initial_sd": 0.5}
    return flatten_parameters(
        dbmlib.train_class_rbm(x, LABELS, 4, objective, 4, **small | settings)
    )


RUNS = [
    pretrain,
    train_rbm,
    gaussian,
    train,
    ais,
    fine_tune,
    class_rbm,
    reverse_ais,
    train_beyond,
    fine_tune_by_adam,
]


@contextmanager
def record_steps(stop_in=None, save="step"):
    """Yield a list of the steps taken. Ctrl-C comes as step ``stop_in``, counted from 1, ends.

    The checkpoint is saved after every "step", after every "epoch", or "rarely".
    """
    taken = []

    @contextmanager
    def bar(description, total, done):
        def update(steps):
            assert steps == 1
            taken.append(done + len(taken) + 1)
            if taken[-1] == stop_in:
                raise KeyboardInterrupt

        yield mock.Mock(update=update)

    one_by_one = mock.patch.object(replay, "MAX_REPLAY_STEPS", 1)
    with (
        one_by_one,
        mock.patch.multiple(
            loop,
            MAX_SAVE_TIME_FRACTION=np.inf,
            progress_bar=bar,
            MAX_SAVE_INTERVAL=-1 if save == "step" else np.inf,
            MIN_SAVE_INTERVAL=np.inf if save == "rarely" else -1,
        ),
    ):
        yield taken
