"""An anomaly score that is comparable between cases with different missing values."""

import numpy as np
from numpy.typing import ArrayLike

from ..backend import BackendChoice
from ..model.dbm import DBM, validate_model
from ..tables.columns import unstandardize_values
from ..tables.encoding import encode_scored_cases
from .sampling import sample
from .variational import CASE_CHUNK_SIZE, lower_bound

COMPLETION_COUNT, SWEEPS = 16, 30


def score_anomalies(
    model: DBM, x: ArrayLike, seed: int = 0, *, backend: BackendChoice = None
) -> np.ndarray:
    """Return each case's free energy, -log P(v) - log Z: the higher, the more unusual the case.

    A case with missing values gets the mean over 16 completions, drawn from the model. Its score is
    then comparable with a complete case's, which the probability of its known values is not.

    Parameters
    ----------
    model : DBM
        A model with any number of hidden layers. It is not modified.
    x : array (cases, inputs)
        The cases: binary values or probabilities, or a table if the model has non-binary columns.
    seed : int, default=0
        Random seed for the completions.
    backend : "cupy", "numba", "numpy" or None, default=None
        The back end. None selects ``DBMLIB_BACKEND`` if set, or else the fastest available.

    Returns
    -------
    array (cases,)
        In nats. Only differences between the scores of one model have a meaning.

    Examples
    --------
    >>> import dbmlib
    >>> model = dbmlib.DBM([[[2.0], [2.0]]], [[-1.0, -1.0], [-2.0]])
    >>> dbmlib.score_anomalies(model, [[1, 1], [1, 0]]).round(2).tolist()
    [-0.13, 0.31]
    """
    model = validate_model(model)
    visible, unseen_log_p = encode_scored_cases(model.columns, x)
    cases, log_p = unstandardize_values(model.columns, visible), np.empty(len(visible))

    def compute_log_p(complete: np.ndarray) -> np.ndarray:
        return lower_bound(model, complete, 0.0, recognition=model.recognition, backend=backend)

    if (is_complete := ~np.isnan(visible).any(axis=1)).any():
        log_p[is_complete] = compute_log_p(cases[is_complete])
    incomplete = np.flatnonzero(~is_complete)
    for offset in range(0, len(incomplete), CASE_CHUNK_SIZE):
        rows = incomplete[offset : offset + CASE_CHUNK_SIZE]
        chain_count = COMPLETION_COUNT * len(rows)
        drawn = sample(model, chain_count, SWEEPS, seed, start=cases[rows], backend=backend)[0]
        log_p[rows] = compute_log_p(drawn).reshape(COMPLETION_COUNT, -1).mean(axis=0)
    return -(log_p + unseen_log_p)
