"""What the host has asked of the device: launches, uploads, uploaded_bytes and waits.

A replay is one launch, however many kernels were recorded.
A download is a wait, and so is anything whose shape or truth depends on values on the device.
"""

from collections import Counter
from contextlib import contextmanager

counts = Counter()
recording = []  # the graph that takes the launches, if there is one


def submit(work):
    if recording:
        counts["recorded"] += 1
        recording[0].nodes.append(work)
    else:
        counts["launches"] += 1
        work()


def meet(**amounts):
    """The host and the device do, which CUDA forbids in a recording."""
    if recording:
        raise RuntimeError(f"{', '.join(amounts)} cannot be recorded")
    counts.update(amounts)


@contextmanager
def counting():
    """Yields a Counter that, after the block, holds what happened within it."""
    before, within = counts.copy(), Counter()
    yield within
    within.update(counts - before)
