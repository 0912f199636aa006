"""Time and memory of whole calls as the work grows, each in a fresh one-thread process."""

import multiprocessing
import re
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import dbmlib
from dbmlib.backend.cpu import NumbaBackend
from dbmlib.likelihood.annealing import Annealer
from dbmlib.likelihood.stored_runs import compute_proposal_biases

from .subjects import BATCH, PLAIN_JOINT, load_dbm, load_mnist
from .timing import print_table

MIB = 2**20
WIDE_CASES, MAX_WIDTH = 2000, 4000
PROC_SELF = Path("/proc/self")

Work = tuple[Callable[[NumbaBackend], object], np.ndarray]  # a call, and its data


def prepare_training(cases: int, epochs: int) -> Work:
    model, x = load_dbm(), np.resize(load_mnist()[0], (cases, 784)).copy()
    return lambda backend: dbmlib.train(model, x, epochs=epochs, backend=backend, **PLAIN_JOINT), x


def prepare_annealing(steps: int) -> Work:
    """From one start, with no search for others."""
    model, x = load_dbm(), load_mnist()[0][:1000].copy()

    def call(backend: NumbaBackend) -> object:
        return Annealer(
            model, compute_proposal_biases(model, x, backend), steps, 100, 0, backend
        ).run(None)

    return call, x


def prepare_wide_training(units: int) -> Work:
    """Three layers of ``units``, with random weights and cases, each about 12% on."""
    generator = np.random.default_rng(0)
    weights = [0.01 * generator.standard_normal((units, units), np.float32) for _ in range(2)]
    model = dbmlib.DBM(weights, [np.full(units, -2.0)] * 3)
    x = (generator.random((WIDE_CASES, units)) < 0.12).astype(np.float32)
    settings = PLAIN_JOINT | {"rate": 1e-4}
    return lambda backend: dbmlib.train(model, x, epochs=1, backend=backend, **settings), x


def _measure(prepare: Callable[..., Work], *sizes: int) -> tuple[float, int, int]:
    (call, x), backend = prepare(*sizes), NumbaBackend(threads=1)
    load_mnist.cache_clear()
    (PROC_SELF / "clear_refs").write_text("5")  # forget the peak that reading the data set left
    started = time.perf_counter()
    call(backend)
    seconds = time.perf_counter() - started
    peak = re.findall(r"VmHWM:\s*(\d+) kB", (PROC_SELF / "status").read_text())[0]
    return seconds, 1024 * int(peak), x.nbytes


def measure(prepare: Callable[..., Work], *sizes: int) -> tuple[float, int, int]:
    """The seconds of the call, the process's peak memory during it, and the size of its data."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        return fresh.submit(_measure, prepare, *sizes).result()


def run(rounds: int) -> None:
    if not (PROC_SELF / "clear_refs").exists():
        print("\nScaling: not measured, since it reads Linux's record of peak memory.")
        return
    load_dbm()
    rows = []
    for cases, epochs in [(6000, 1), (6000, 10), (60_000, 1), (600_000, 1)]:
        seconds, peak, data = measure(prepare_training, cases, epochs)
        each = f"{1000 * seconds / (epochs * cases / BATCH):.1f} ms an update"
        rows.append((f"train, {epochs} x {cases:,} cases", seconds, each, peak, data))
    for steps in (500, 5000):
        seconds, peak, data = measure(prepare_annealing, steps)
        each = f"{1000 * seconds / steps:.2f} ms a step"
        rows.append((f"AIS, {steps:,} steps", seconds, each, peak, data))
    for units in (MAX_WIDTH // 4, MAX_WIDTH // 2, MAX_WIDTH):
        seconds, peak, data = measure(prepare_wide_training, units)
        each = f"{1e9 * seconds / (WIDE_CASES / BATCH) / (2 * units**2):.1f} ns a weight an update"
        rows.append((f"train, {units}-{units}-{units}", seconds, each, peak, data))
    print_table(
        "Scaling: MFRec-1 and AIS, whole calls",
        ["call", "seconds", "rate", "peak MiB", "beyond the data"],
        [(call, f"{s:.1f}", each, top // MIB, (top - x) // MIB) for call, s, each, top, x in rows],
    )
