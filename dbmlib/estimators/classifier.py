"""The estimator that classifies, with a model that it has fine-tuned."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, validate_data

from ..classification.finetuning import fine_tune
from ..model.dbm import DBM, copy_with_weights
from ..support import checks
from ..tables.type_inference import Kinds
from .generative import Generative
from .weighting import select_weighted_rows, take_rows

MIN_WEIGHT_RMS = 0.05  # root mean square


class BoltzmannClassifier(ClassifierMixin, Generative):
    """Learns as ``BoltzmannMachine`` does, and then fine-tunes.

    Parameters
    ----------
    hidden : int or sequence of int, default=(100, 100)
        The number of units in each hidden layer. One layer makes an RBM.
    kinds : str, sequence, mapping or None, default=None
        None takes bits. "auto" infers bits, categories, measurements, counts and dates from a
        table, in which NaN is missing. docs/own-data.md has the other forms.
    strategy : str, default="MFRec-1"
        The inference, for two layers or more: see ``train``.
    epochs : int or None, default=None
        The epochs of ``train`` or, for an RBM, of ``train_rbm``. None chooses them from the data.
    pretraining_epochs : int or None, default=None
        The pretraining epochs of each layer, if there are several. None chooses from the data.
    batch_size : int, default=100
        The number of cases in each update.
    rate : float or None, default=None
        The first learning rate, which falls to a fiftieth. None chooses it from the data.
    settings : mapping or None, default=None
        Further keywords for ``train`` or, for an RBM, ``train_rbm``. None passes none.
    tuning_epochs : int, default=50
        The number of epochs of ``fine_tune``.
    dropout : float, default=0.0
        The fraction of hidden units that fine-tuning drops in each update.
    unlabelled : label, "auto" or None, default="auto"
        The label of cases without a class, such as -1. They train only the generative model. None
        makes every label a class. "auto" does so too, but refuses -1 among the labels 0, 1, ...
    random_state : int, RandomState or None, default=None
        The source of the seed. None uses NumPy's global random state.
    backend : "cupy", "numba", "numpy" or None, default=None
        None takes ``DBMLIB_BACKEND``, or else the fastest that works.

    Examples
    --------
    >>> from dbmlib.estimators import BoltzmannClassifier
    >>> x = [[1, 1, 0, 0], [0, 0, 1, 1]] * 50
    >>> BoltzmannClassifier(4, random_state=0).fit(x, [0, 1] * 50).predict(x[:2]).tolist()
    [0, 1]
    """

    def __init__(
        self,
        hidden: int | Sequence[int] = (100, 100),
        *,
        kinds: Kinds = None,
        strategy: str = "MFRec-1",
        epochs: int | None = None,
        pretraining_epochs: int | None = None,
        batch_size: int = 100,
        rate: float | None = None,
        settings: Mapping[str, Any] | None = None,
        tuning_epochs: int = 50,
        dropout: float = 0.0,
        unlabelled: Any = "auto",
        random_state: Any = None,
        backend: str | None = None,
    ) -> None:
        self.hidden, self.kinds, self.strategy, self.settings = hidden, kinds, strategy, settings
        self.epochs, self.pretraining_epochs = epochs, pretraining_epochs
        self.batch_size, self.rate = batch_size, rate
        self.tuning_epochs, self.dropout, self.unlabelled = tuning_epochs, dropout, unlabelled
        self.random_state, self.backend = random_state, backend

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        X_val: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Learn the model, and fine-tune it.

        Parameters
        ----------
        X : array (cases, inputs)
            Bits, or their probabilities; or a table, with ``kinds``.
        y : array (cases,)
            The labels: numbers or text.
        X_val : array (cases, inputs) or None, default=None
            Validation cases, whose likelihood stops training early. None trains for all epochs.
        sample_weight : array (cases,) or None, default=None
            Each case's weight: 2 counts as two copies of it. None weights all cases equally.
        """
        labels, x = validate_data(self, y=y), self._validate_input(X, reset=True)
        check_consistent_length(x, labels)
        check_classification_targets(labels)
        rows = select_weighted_rows(x, sample_weight, seed := self._draw_seed(), labels)
        x, labels = take_rows(x, rows), labels[rows]
        labelled = np.flatnonzero(self._find_labelled(labels))
        self.classes_ = checks.validate_classes(labels[labelled])
        valid = None if X_val is None else self._validate_input(X_val)
        self.model_ = model = self._fit_model(x, seed, valid=valid)
        self.classifier_ = fine_tune(
            _perturb_small_weights(model, seed),
            take_rows(x, labelled),
            np.searchsorted(self.classes_, labels[labelled]),
            epochs=self.tuning_epochs,
            seed=seed,
            dropout=self.dropout,
            backend=self.backend,
        )
        return self

    def _find_labelled(self, labels: np.ndarray) -> np.ndarray:
        if self.unlabelled not in ("auto", None):
            return labels != self.unlabelled
        distinct = np.unique(labels).tolist()
        if self.unlabelled == "auto" and len(distinct) > 2 and distinct[0] == -1:
            raise ValueError(
                "y holds -1, which could be a class or mark unlabelled cases: set unlabelled=-1, "
                "or unlabelled=None if it is a class"
            )
        return np.ones(len(labels), bool)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """(cases, classes) probabilities, in the order of ``classes_``.

        Parameters
        ----------
        X : array (cases, inputs)
            Bits, or their probabilities; or a table, with ``kinds``.
        """
        x = self._validate_prediction_input(X)
        return self.classifier_.predict_proba(x, backend=self.backend)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The likeliest label of each case.

        Parameters
        ----------
        X : array (cases, inputs)
            Bits, or their probabilities; or a table, with ``kinds``.
        """
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]


def _perturb_small_weights(model: DBM, seed: int) -> DBM:
    """Add noise to weights below ``MIN_WEIGHT_RMS``, to break the symmetry between units."""
    random, weights = np.random.default_rng(seed), []
    for matrix in model.weights:
        variance_deficit = max(0.0, MIN_WEIGHT_RMS**2 - float(np.mean(matrix**2)))
        weights.append(matrix + random.normal(0, variance_deficit**0.5, matrix.shape))
    return copy_with_weights(model, weights)
