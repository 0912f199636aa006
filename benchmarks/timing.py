"""Implementations are timed in short interleaved rounds, so that load affects all equally."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

Step = Callable[[int], object]  # takes the step's index
OURS, OURS_16_BITS = "dbmlib", "dbmlib, 16 bits"


def time_interleaved(
    implementations: Mapping[str, Step],
    rounds: int,
    steps: int,
    wait: Callable[[], None] = lambda: None,
) -> dict[str, np.ndarray]:
    """Each implementation's seconds a step in each round, after one round to warm up."""
    seconds: dict[str, list[float]] = {name: [] for name in implementations}
    for first in range(0, (rounds + 1) * steps, steps):
        for name, step in implementations.items():
            started = time.perf_counter()
            for index in range(first, first + steps):
                step(index)
            wait()
            seconds[name].append((time.perf_counter() - started) / steps)
    return {name: np.array(times[1:]) for name, times in seconds.items()}


def format_milliseconds(times: np.ndarray) -> str:
    return f"{1000 * np.median(times):.2f}"


def format_ratio(times: np.ndarray, baseline: np.ndarray) -> str:
    """The median of the rounds' ratios, and their quartiles."""
    low, middle, high = np.percentile(times / baseline, [25, 50, 75])
    return f"{middle:.2f}x ({low:.2f} to {high:.2f})"


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    cells = [[str(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    print(f"\n## {title}\n")
    for row in cells:
        print("|", " | ".join(map(str.ljust, row, widths)), "|", flush=True)


def print_comparison(title: str, times: Mapping[str, np.ndarray]) -> float:
    """Everyone's time, and our lead over each. Returns the fastest peer's seconds."""
    ours = [name for name in times if name in (OURS, OURS_16_BITS)]
    rows = [
        [name, format_milliseconds(each)]
        + ["" if name in ours else format_ratio(each, times[one]) for one in ours]
        for name, each in times.items()
    ]
    print_table(title, ["", "ms", *(f"times {name} (quartiles)" for name in ours)], rows)
    print()
    return min(float(np.median(each)) for name, each in times.items() if name not in ours)
