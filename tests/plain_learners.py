"""The learners with a plain gradient, untempered chains and no averaging, whatever the data."""

from functools import partial

import dbmlib

SHARED = {"momentum": 0.9, "centered": False}
CHAINS = SHARED | {"chains": 100, "decay": 0.0002, "average_epochs": 0}
RBM = CHAINS | {"last_rate": 0.001, "initial_sd": 0.01}
STACK = SHARED | {"decay": 0.001, "bottom_initial_sd": 0.001, "upper_initial_sd": 0.01}
JOINT = CHAINS | {"gibbs_sweeps": 5, "temperatures": 1, "last_rate": 0.00002}

train_rbm = partial(dbmlib.train_rbm, **RBM)
pretrain = partial(dbmlib.pretrain, **STACK)
train_dbn = partial(dbmlib.train_dbn, **STACK)
train = partial(dbmlib.train, **JOINT)
