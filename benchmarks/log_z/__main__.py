"""Score AIS against the exact log Z of many small models: ``python -m benchmarks.log_z``."""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from tqdm import tqdm

import dbmlib
from dbmlib.backend import get_backend
from dbmlib.likelihood.annealing import Annealer, Estimate
from dbmlib.likelihood.stored_runs import compute_proposal_biases

from .learners import LEARNERS
from .sources import training_sets

RUNS = 100


def run_trials(density: Path | None, seed: int, steps: list[int]) -> Iterator[dict[str, object]]:
    for family, name, x in training_sets(density, seed):
        for learner, learn in tqdm(LEARNERS.items(), f"{family} {name}", leave=False):
            model = learn(x, seed)
            exact, base = dbmlib.exact_log_z(model), compute_proposal_biases(model, x, None)
            one = Annealer(model, base, min(steps), RUNS, seed, get_backend(None))
            estimates = {("one start, no floor", min(steps)): Estimate(one.run(None))}
            estimates |= {("ais", n): dbmlib.ais(model, n, RUNS, seed, data=x) for n in steps}
            for (method, n), z in estimates.items():
                about = {"data": f"{family} {name}", "learner": learner, "seed": seed}
                found = {"error": z.log_z - exact, "margin": z.high - z.log_z}
                yield about | {"method": method, "steps": n, "warned": not z.reliable} | found


def summarize(rows: pd.DataFrame) -> pd.Series:
    quiet = rows[~rows.warned]
    return pd.Series(
        {
            "models": len(rows),
            "warned": f"{rows.warned.mean():.1%}",
            "unwarned and over 1 nat off": (quiet.error.abs() > 1).sum(),
            "worst unwarned error": f"{quiet.error.abs().max():.2f}",
            "unwarned intervals that cover": f"{(quiet.error.abs() <= quiet.margin).mean():.1%}",
            "median ±": f"{quiet.margin.median():.2f}",
        }
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.log_z", description=__doc__)
    parser.add_argument("--density", type=Path, help="the directory of nltcs, mushrooms and nips")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
    parser.add_argument("--steps", type=int, nargs="+", default=[2000, 20_000])
    parser.add_argument("--csv", type=Path, help="where to write a row for each estimate")
    given = parser.parse_args()
    warnings.filterwarnings("ignore", "too few AIS runs|AIS has missed")  # they are counted
    rows = pd.DataFrame(
        r for seed in given.seeds for r in run_trials(given.density, seed, given.steps)
    )
    if given.csv:
        rows.to_csv(given.csv, index=False)
    table = rows.groupby(["method", "steps"], sort=False).apply(summarize, include_groups=False)
    print(table.reset_index().to_markdown(index=False, disable_numparse=True))


if __name__ == "__main__":
    main()
