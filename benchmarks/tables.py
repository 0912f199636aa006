"""Tables: the time to read and encode them against pandas, and the fit against simple models."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.stats import multivariate_normal
from sklearn.datasets import load_breast_cancer
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from sklearn.metrics import r2_score
from sklearn.model_selection import train_test_split

import dbmlib
from dbmlib.estimators import BoltzmannImputer

HIDDEN = 16
SEEDS = range(3)


def make_mixed_table(row_count: int) -> pd.DataFrame:
    random = np.random.default_rng(0)
    columns = {
        "height": random.normal(170, 10, row_count).round(1),
        "income": random.lognormal(10, 1, row_count).round(2),
        "balance": random.normal(0, 100, row_count).round(3),
        "weight": np.where(
            random.random(row_count) < 0.1, np.nan, random.normal(70, 9, row_count).round(1)
        ),
        "age": random.integers(18, 90, row_count),
        "children": random.poisson(1, row_count),
        "member": random.integers(0, 2, row_count),
        "town": random.choice(["Bath", "Ely", "Leeds", "Ripon", "Truro", "Wells"], row_count),
        "plan": random.choice(["basic", "plus", "family"], row_count),
        "smoker": random.choice(["yes", "no"], row_count),
    }
    return pd.DataFrame(columns)


def compare_times(title: str, ours, peer, rounds: int) -> None:
    """Print the median processor times of alternating calls, after one call each to warm up."""
    seconds = np.zeros((min(rounds, 9) + 1, 2))
    for row in seconds:
        for index, function in enumerate((ours, peer)):
            start = time.process_time()
            function()
            row[index] = time.process_time() - start
    own, other = np.median(seconds[1:], axis=0)
    print(f"{title}: {own:.3f} s against {other:.3f} s, {own / other:.2f} times")


def time_reading(rounds: int) -> None:
    bits = pd.DataFrame(np.random.default_rng(0).integers(0, 2, (30_000, 300))).add_prefix("b")
    tables = {"100,000 mixed rows": make_mixed_table(100_000), "30,000 x 300 bits": bits}
    with tempfile.TemporaryDirectory() as directory:
        for title, table in tables.items():
            table.to_csv(path := Path(directory, "table.csv"), index=False)
            compare_times(
                f"load_file against read_csv, {title}",
                lambda path=path: dbmlib.load_file(path, kinds="auto"),
                lambda path=path: pd.read_csv(path),
                rounds,
            )


def time_mean_field(rounds: int) -> None:
    table = make_mixed_table(200_000).fillna(70)
    model = dbmlib.train_rbm(table[:2000], 64, kinds="auto", epochs=1)
    sample = pd.get_dummies(table[:2000]).to_numpy(np.float32)
    means, sds = sample.mean(axis=0), sample.std(axis=0)
    weights = model.weights[0][: len(means)]

    def compute_with_pandas() -> np.ndarray:
        x = pd.get_dummies(table).to_numpy(np.float32)
        return expit((x - means) / sds @ weights + model.biases[1])

    title = "mean_field against get_dummies and NumPy, 200,000 rows"
    compare_times(title, lambda: dbmlib.mean_field(model, table), compute_with_pandas, rounds)


def impute_copied_column(seed: int) -> float:
    """The accuracy on a 30-way column that equals another in 95% of rows, and is 70% missing."""
    random = np.random.default_rng(seed)
    source, other = random.integers(0, 30, (2, 1200))
    copy, missing = np.where(random.random(1200) < 0.95, source, other), random.random(1200) < 0.7
    table = pd.DataFrame({"source": source, "copy": np.where(missing, np.nan, copy)})
    filled = BoltzmannImputer(HIDDEN, kinds="categorical", random_state=seed).fit_transform(table)
    return float(np.mean(filled["copy"][missing] == copy[missing]))


def score_breast_cancer(seed: int) -> list[float]:
    """Return the test log-likelihoods and mean imputation R² of the RBM and of its peers."""
    train, test = train_test_split(load_breast_cancer().data, test_size=0.2, random_state=seed)
    standard, standard_test = ((x - train.mean(axis=0)) / train.std(axis=0) for x in (train, test))
    model = dbmlib.train_rbm(standard, HIDDEN, seed=seed, kinds="auto")
    scores = [
        dbmlib.lower_bound(model, standard_test, dbmlib.exact_log_z(model)).mean(),
        multivariate_normal(cov=np.cov(standard.T)).logpdf(standard_test).mean(),
    ]
    for fitted, held_out in (standard, standard_test), (train, test):
        for imputer in BoltzmannImputer(HIDDEN, random_state=seed), IterativeImputer():
            imputer.fit(fitted)
            masked = (np.where(hidden, np.nan, held_out) for hidden in np.eye(30, dtype=bool))
            filled = [imputer.transform(x)[:, column] for column, x in enumerate(masked)]
            scores.append(r2_score(held_out, np.transpose(filled)))
    return scores


def run(rounds: int) -> None:
    time_reading(rounds)
    time_mean_field(rounds)
    accuracies = [impute_copied_column(seed) for seed in SEEDS]
    print(f"imputing a copied 30-way column: accuracy {np.round(accuracies, 3)}")
    scores = np.mean([score_breast_cancer(seed) for seed in SEEDS], axis=0)
    print(f"breast cancer, mean of {len(SEEDS)} splits")
    print("  standardised test log-likelihood: {:.1f}; full Gaussian {:.1f}".format(*scores[:2]))
    print("  imputation R², standardised: {:.3f}; IterativeImputer {:.3f}".format(*scores[2:4]))
    print("  imputation R², as measured: {:.3f}; IterativeImputer {:.3f}".format(*scores[4:]))
