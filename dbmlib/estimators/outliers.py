"""The estimator that finds unusual cases."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OutlierMixin

from ..inference.anomalies import score_anomalies
from ..support import checks
from ..tables.type_inference import Kinds
from .generative import Generative


class BoltzmannOutlierDetector(OutlierMixin, Generative):
    """Marks as outliers the cases that the model finds least probable.

    Parameters
    ----------
    hidden : int or sequence of int, default=16
        The number of units in each hidden layer. One layer makes an RBM.
    kinds : str, sequence, mapping or None, default="auto"
        The kind of each column: see docs/own-data.md. None takes bits.
    contamination : float, default=0.05
        The fraction of the training cases that ``offset_`` marks as outliers.
    epochs : int or None, default=None
        The epochs of ``train`` or, for an RBM, of ``train_rbm``. None chooses them from the data.
    settings : mapping or None, default=None
        Further keywords for ``train`` or, for an RBM, ``train_rbm``. None passes none.
    random_state : int, RandomState or None, default=None
        The source of the seed. None uses NumPy's global random state.
    backend : "cupy", "numba", "numpy" or None, default=None
        None takes ``DBMLIB_BACKEND``, or else the fastest that works.

    Examples
    --------
    >>> from dbmlib.estimators import BoltzmannOutlierDetector
    >>> x = [["red", "round"], ["green", "long"]] * 50
    >>> BoltzmannOutlierDetector(2, random_state=0).fit(x).predict([["red", "long"]]).tolist()
    [-1]
    """

    def __init__(
        self,
        hidden: int | Sequence[int] = 16,
        *,
        kinds: Kinds = "auto",
        contamination: float = 0.05,
        epochs: int | None = None,
        settings: Mapping[str, Any] | None = None,
        random_state: Any = None,
        backend: str | None = None,
    ) -> None:
        self.hidden, self.kinds, self.epochs, self.settings = hidden, kinds, epochs, settings
        self.random_state, self.backend = random_state, backend
        self.contamination = contamination

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Learn the model, and the threshold ``offset_``.

        Parameters
        ----------
        X : array or data frame (cases, columns)
            A table, with NaN or None where a value is missing.
        y : None, default=None
            Ignored.
        """
        fraction = checks.validate_range("contamination", self.contamination, below=1)
        x, self.seed_ = self._validate_input(X, reset=True), self._draw_seed()
        self.model_ = self._fit_model(x, self.seed_)
        self.offset_ = float(np.quantile(self.score_samples(X), fraction))
        return self

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """The negative of ``dbmlib.score_anomalies``: the lower, the more unusual the case.

        Parameters
        ----------
        X : array or data frame (cases, columns)
            A table, with NaN or None where a value is missing.
        """
        x = self._validate_prediction_input(X)
        return -score_anomalies(self.model_, x, self.seed_, backend=self.backend)

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """``score_samples`` less ``offset_``, which is negative for an outlier.

        Parameters
        ----------
        X : array or data frame (cases, columns)
            A table, with NaN or None where a value is missing.
        """
        return self.score_samples(X) - self.offset_

    def predict(self, X: ArrayLike) -> np.ndarray:
        """-1 for an outlier, and 1 for any other case.

        Parameters
        ----------
        X : array or data frame (cases, columns)
            A table, with NaN or None where a value is missing.
        """
        return np.where(self.decision_function(X) < 0, -1, 1)
