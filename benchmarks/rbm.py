"""The RBM update against scikit-learn, learnergy and rbms.

Each peer runs the body of its own training loop, without its input checks and monitoring, from
our trained weights. It is handed batches that are already shuffled and binary; we make our own.
"""

import logging

import numpy as np
import torch
from sklearn.neural_network import BernoulliRBM

from dbmlib import DBM
from dbmlib.backend.cpu import NumbaBackend

from .limits import print_limit
from .subjects import BATCH, DECAY, MOMENTUM, RATE, load_mnist, load_rbm, make_rbm_learner
from .timing import OURS, OURS_16_BITS, Step, print_comparison, time_interleaved


def scikit_learn_pcd(model: DBM, batches: np.ndarray) -> Step:
    machine, generator = (
        BernoulliRBM(500, learning_rate=RATE, batch_size=BATCH),
        np.random.RandomState(0),
    )
    machine.components_ = np.array(model.weights[0].T, order="F")
    machine.intercept_visible_, machine.intercept_hidden_ = map(np.array, model.biases)
    machine.h_samples_ = np.zeros((BATCH, 500), np.float32)
    return lambda index: machine._fit(batches[index % len(batches)], generator)


def learnergy_cd(model: DBM, batches: np.ndarray) -> Step:
    logging.disable(logging.INFO)  # or it writes a log file into the working directory
    from learnergy.models.bernoulli import RBM

    machine = RBM(784, 500, steps=1, learning_rate=RATE, momentum=MOMENTUM, decay=DECAY)
    for own, given in zip(
        (machine.W, machine.a, machine.b), model.weights + model.biases, strict=True
    ):
        own.data = torch.tensor(given)

    def step(index: int) -> None:
        batch = torch.from_numpy(batches[index % len(batches)])
        with torch.no_grad():
            fantasy = machine.gibbs_sampling(batch)[-1]
        machine.optimizer.zero_grad()
        (machine.energy(batch).mean() - machine.energy(fantasy).mean()).backward()
        machine.optimizer.step()

    return step


def rbms_update(model: DBM, batches: np.ndarray, method: str) -> Step:
    from rbms.bernoulli_bernoulli.classes import BBRBM
    from rbms.training.pcd import fit_batch_pcd

    machine = BBRBM(*map(torch.tensor, model.weights + model.biases))
    machine.init_grad()
    optimizer = torch.optim.SGD(machine.parameters(), lr=RATE, maximize=True)
    chains, equal = machine.init_chains(BATCH), torch.ones(BATCH)

    @torch.no_grad()
    def step(index: int) -> None:
        nonlocal chains
        batch = torch.from_numpy(batches[index % len(batches)])
        if method == "CD":
            chains = {"visible": batch, "weights": equal}
        chains, _ = fit_batch_pcd((batch, equal), chains, machine, 1, beta=1.0, centered=False)
        optimizer.step()

    return step


def run(rounds: int) -> None:
    torch.set_num_threads(1)
    model, x = load_rbm(), load_mnist()[0][:10_000]
    bits = (np.random.default_rng(0).random(x.shape) < x).astype(np.float32)
    batches = bits.reshape(-1, BATCH, x.shape[1])
    for method in ("PCD", "CD"):
        backend = NumbaBackend(threads=1)
        implementations = {
            OURS: make_rbm_learner(backend, method).step,
            OURS_16_BITS: make_rbm_learner(backend.with_16_bit_products(), method).step,
            "scikit-learn (PCD only)": scikit_learn_pcd(model, batches),
            "learnergy (CD only)": learnergy_cd(model, batches),
            "rbms": rbms_update(model, batches, method),
        }
        times = time_interleaved(implementations, rounds, steps=10)
        peer = print_comparison(f"RBM update by {method}-1: 784x500, a batch of 100", times)
        print_limit(implementations[OURS], 10, peer)
