"""NORB's Gaussian layer, on all its inputs and in their leading principal components."""

import time

from dbmlib.backend.cpu import NumbaBackend
from dbmlib.learning.gaussian import GaussianSettings, ProjectedLearner
from dbmlib.learning.rbm import RbmLearner
from dbmlib.model.dbm import DBM
from dbmlib.model.network import Network

from .subjects import DECAY, RATE, load_gaussian_layer, load_norb
from .timing import format_milliseconds, format_ratio, print_table, time_interleaved

COMPONENTS, EPOCHS = 400, 100


def run(rounds: int) -> None:
    backend, layer, x = NumbaBackend(threads=1), load_gaussian_layer(), load_norb()
    settings = GaussianSettings(
        len(layer.hidden_biases), 1000, rate=RATE, last_rate=RATE, decay=DECAY
    )
    whole, started = RbmLearner(x, settings, backend), time.perf_counter()
    reduced = ProjectedLearner(x, COMPONENTS, settings, backend)
    finding, basis = time.perf_counter() - started, reduced.state.basis
    for learner, weights, means in (
        (whole, layer.weights, layer.means),
        (reduced, basis.T @ layer.weights, layer.means @ basis),
    ):
        learner.state.network = Network.from_model(
            DBM([weights], [means, layer.hidden_biases]), backend
        )
    slow, fast = time_interleaved({"": whole.step, "in": reduced.step}, rounds, steps=1).values()
    shared = fast + finding / (EPOCHS * whole.steps_per_epoch)
    rows = [
        ("all inputs", format_milliseconds(slow), ""),
        (f"{COMPONENTS} components", format_milliseconds(fast), format_ratio(slow, fast)),
        (
            f"with finding them, over {EPOCHS} epochs",
            format_milliseconds(shared),
            format_ratio(slow, shared),
        ),
    ]
    title = f"Gaussian layer: {x.shape[1]} x {settings.hidden}, a batch of 100"
    print_table(title, ["", "ms", "speed-up (quartiles)"], rows)
