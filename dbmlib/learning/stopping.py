"""Early stopping: keep the parameters that did best on validation cases."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..backend import Backend
from ..inference.variational import lower_bound
from ..likelihood.annealing import run_ais
from ..likelihood.exact import exact_log_z
from ..model.dbm import DBM
from ..model.network import Network
from ..support.storage import compute_fingerprint
from ..units.columns import Columns, unstandardize_values
from ..units.encoding import encode_cases
from .averaging import Average

EVALUATION_COUNT, PATIENCE = 12, 8  # in a whole run, and with no gain before it stops
SCORE = "valid_log_p"
MAX_CASES = 2000
MAX_EXACT_UNITS = 14
AIS_RUNS, MAX_AIS_STEPS = 100, 1000
# These keep scoring cheaper than training.
MIN_UPDATES_PER_AIS, UPDATES_PER_AIS_STEP, EXACT_STATES_PER_UPDATE = 400, 2, 2


class EarlyStopping:
    """``score`` gives a model's mean log-probability of the cases, which have this fingerprint."""

    def __init__(
        self, score: Callable[[DBM], float], cases: str, epochs: int, count: int = 25
    ) -> None:
        self.score, self.cases = score, cases
        self.due = set(np.ceil(np.linspace(0, epochs, count + 1)).astype(int).tolist())

    def evaluate_validation_score(
        self,
        model: DBM,
        parts: Sequence[Network | Average],
        best: list[Average],
        history: list[dict[str, float]],
    ) -> dict[str, float]:
        """Score the model, and keep its ``parts`` if no earlier one did better."""
        score = self.score(model)
        if score > max(_get_scores(history), default=-np.inf):
            for snapshot, part in zip(best, parts, strict=True):
                snapshot.copy_parameters_from(part)
        return {SCORE: score}


def should_stop_early(history: list[dict[str, float]]) -> bool:
    scores = _get_scores(history)
    return len(scores) > PATIENCE and max(scores[-PATIENCE:]) < max(scores)


def create_early_stopping(
    columns: Columns, x: np.ndarray, units: Sequence[int], settings: Any, backend: Backend
) -> EarlyStopping | None:
    """By the bound, which for an RBM is the likelihood. ``units`` are the hidden layers' sizes."""
    if settings.valid is None:
        return None
    held_out = encode_cases(columns, settings.valid, name="valid")
    rows = np.random.default_rng(settings.seed).permutation(len(held_out))[:MAX_CASES]
    cases, enumerated = unstandardize_values(columns, held_out[rows]), sum(units[::2])
    updates = settings.epochs * -(-len(x) // settings.batch_size)
    is_exact = enumerated <= min(MAX_EXACT_UNITS, np.log2(EXACT_STATES_PER_UPDATE * updates + 256))
    count = (
        EVALUATION_COUNT if is_exact else min(EVALUATION_COUNT, updates // MIN_UPDATES_PER_AIS + 1)
    )
    steps = int(np.clip(updates // (count * UPDATES_PER_AIS_STEP), 50, MAX_AIS_STEPS))

    def score(model: DBM) -> float:
        if is_exact:
            log_z = exact_log_z(model)
        else:
            estimate, _ = run_ais(model, steps, AIS_RUNS, settings.seed, None, None, backend)
            log_z = max(estimate.log_z, estimate.floor)
        start = model.recognition
        return float(lower_bound(model, cases, log_z, recognition=start, backend=backend).mean())

    return EarlyStopping(score, compute_fingerprint([held_out]), settings.epochs, count)


def _get_scores(history: list[dict[str, float]]) -> list[float]:
    return [row[SCORE] for row in history if SCORE in row]
