"""The AIS step against plain dense NumPy."""

from dbmlib.backend.cpu import NumbaBackend

from .agreement import require_close, share_random_draws
from .baselines import DenseAnnealer
from .subjects import make_ais_annealer
from .timing import OURS, print_comparison, time_interleaved
from .toolkits import NumpyKit

STEPS = 50  # a turn is a whole path from β = 0 to 1, since the layers' activity changes along it


def run(rounds: int) -> None:
    ours, kit = make_ais_annealer(NumbaBackend(threads=1), STEPS), NumpyKit()
    dense, start = DenseAnnealer(ours, kit), ours.state.log_weights.copy()
    with share_random_draws(ours.backend, ours.state.stream, kit):
        for index in range(STEPS):
            ours.step(index)
            dense.step(index)
    require_close("gain in log weight", dense.log_weights - start, ours.state.log_weights - start)

    implementations = {
        OURS: lambda index: ours.step(index % STEPS),
        kit.name: lambda index: dense.step(index % STEPS),
    }
    times = time_interleaved(implementations, rounds, STEPS)
    print_comparison("AIS step: 784-500-1000, 100 runs", times)
    print("Given our random numbers, the peer gets our samples and our weights.")
