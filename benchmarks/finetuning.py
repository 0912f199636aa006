"""One conjugate-gradient batch against the matrix products of as many whole gradients."""

from collections.abc import Callable
from unittest import mock

import numpy as np

from dbmlib import DBM
from dbmlib.backend.cpu import NumbaBackend
from dbmlib.classification.batch_loss import Trial
from dbmlib.classification.classifier import unroll
from dbmlib.classification.finetuning import Tuner, TuningSettings

from .subjects import load_dbm, load_letters, load_mnist, load_subject
from .timing import OURS, format_milliseconds, format_ratio, print_table, time_interleaved

CASES = 10_000


def make_bare_products(tuner: Tuner, chunk_size: int) -> Callable[[], None]:
    """The products of one loss and gradient, by BLAS, into arrays that already exist."""
    feedback, weights, _ = tuner.net.split(tuner.state.parameters.copy())
    generator, work = np.random.default_rng(0), []
    for matrix in (feedback, *weights):
        below, above = (generator.random((chunk_size, n), np.float32) for n in matrix.shape)
        work += [(below, matrix), (below.T, above)]
        if matrix is not feedback and matrix is not weights[0]:
            work.append((above, matrix.T))
    outputs = [left @ right for left, right in work]

    def multiply() -> None:
        for _ in range(CASES // chunk_size):
            for (left, right), out in zip(work, outputs, strict=True):
                np.matmul(left, right, out=out)

    return multiply


def run(rounds: int) -> None:
    rows = [
        measure(load_dbm(), *load_mnist(), rounds),
        measure(load_subject("letters")[0], *load_letters(), rounds),
    ]
    header = [
        "",
        "ms",
        "points tried",
        "a gradient at each by BLAS, ms",
        "ours over it (quartiles)",
    ]
    print_table(f"Fine-tuning: three line searches on {CASES:,} cases", header, rows)


def measure(model: DBM, x: np.ndarray, y: np.ndarray, rounds: int) -> list[str]:
    """After an epoch on the softmax alone, and against the faster way of calling BLAS."""
    x, y = x[: 3 * CASES], y[: 3 * CASES]
    start = unroll(model, "MFRec-1", np.unique(y), initial_sd=0.1, seed=0)
    settings = TuningSettings(100, 0, batch_size=CASES, softmax_epochs=1)
    tuner, counts = Tuner(start, x, y, settings, NumbaBackend(threads=1)), []
    for index in range(tuner.steps_an_epoch):
        tuner.step(index)

    def batch(index: int) -> None:
        with mock.patch.object(
            Trial, "__init__", autospec=True, side_effect=Trial.__init__
        ) as made:
            tuner.step(tuner.steps_an_epoch + index)
        counts.append(made.call_count)

    def repeat_products(products: Callable[[], None]) -> Callable[[int], object]:
        return lambda index: [products() for _ in range(counts[index])]

    peers = {str(size): repeat_products(make_bare_products(tuner, size)) for size in (CASES, 1000)}
    ours, *baseline_values = time_interleaved(
        {OURS: batch, **peers}, max(1, rounds // 10), steps=1
    ).values()
    best, size = min(baseline_values, key=np.median), "-".join(map(str, model.units))
    tried = f"{np.median(counts[1:]):g}"
    return [
        size,
        format_milliseconds(ours),
        tried,
        format_milliseconds(best),
        format_ratio(ours, best),
    ]
