"""The estimator that fills in missing values."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OneToOneFeatureMixin, TransformerMixin

from ..inference.missing import fill_in
from ..tables.columns import BIT
from ..tables.encoding import to_table
from ..tables.name_matching import match_column_order
from ..tables.type_inference import Kinds
from .generative import Generative


class BoltzmannImputer(OneToOneFeatureMixin, TransformerMixin, Generative):
    """Replaces each missing value with the model's prediction from the rest of its row.

    Parameters
    ----------
    hidden : int or sequence of int, default=16
        The number of units in each hidden layer. One layer makes an RBM.
    kinds : str, sequence, mapping or None, default="auto"
        The kind of each column: see docs/own-data.md. None takes bits.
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
    >>> from dbmlib.estimators import BoltzmannImputer
    >>> x = [["red", "round"], ["green", "long"]] * 50
    >>> BoltzmannImputer(2, random_state=0).fit(x).transform([["green", None]]).tolist()
    [['green', 'long']]
    """

    def __init__(
        self,
        hidden: int | Sequence[int] = 16,
        *,
        kinds: Kinds = "auto",
        epochs: int | None = None,
        settings: Mapping[str, Any] | None = None,
        random_state: Any = None,
        backend: str | None = None,
    ) -> None:
        self.hidden, self.kinds, self.epochs, self.settings = hidden, kinds, epochs, settings
        self.random_state, self.backend = random_state, backend

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Learn the model.

        Parameters
        ----------
        X : array or data frame (cases, columns)
            A table, with NaN or None where a value is missing.
        y : None, default=None
            Ignored.
        """
        x, self.seed_ = self._validate_input(X, reset=True), self._draw_seed()
        self.model_ = self._fit_model(x, self.seed_)
        return self

    def transform(self, X: ArrayLike) -> Any:
        """``X`` with its missing values filled in: a data frame for a data frame, else an array.

        A category or a bit gets its most probable value. Known values stay as they are.

        Parameters
        ----------
        X : array or data frame (cases, columns)
            A table, with NaN or None where a value is missing.
        """
        import pandas as pd

        x, columns = self._validate_prediction_input(X), self.model_.columns
        predicted = columns.table(fill_in(self.model_, x, seed=self.seed_, backend=self.backend))
        table = pd.DataFrame(to_table(x, "X")).copy()
        if table.shape[1] == len(columns.sds) > len(columns.kinds) and not hasattr(x, "iloc"):
            return predicted.to_numpy()  # x has one column per unit
        order = match_column_order(columns, x, "X") or range(len(columns.kinds))
        markers = [*columns.notation.markers, *columns.notation.numeric_markers]
        for index, kind, (_, values) in zip(order, columns.kinds, predicted.items(), strict=True):
            given, values = table.iloc[:, index], values.set_axis(table.index)
            is_missing = given.isna() | (given.isin(markers) & (given != values).fillna(True))
            if not is_missing.any():
                continue
            values = values.mask(is_missing, values.round()) if kind == BIT else values
            if is_boolean := pd.api.types.infer_dtype(given) == "boolean":
                values = values.astype(bool)
            # A column of numbers or dates that were written as text is returned parsed.
            if is_boolean or given.dtype.kind != "O" or isinstance(kind, tuple):
                if isinstance(given.dtype, pd.DatetimeTZDtype):
                    values = values.dt.tz_localize("UTC")
                values = values.astype(object).where(is_missing, given.astype(object))
                values = _restore_dtype(values, given)
            table.isetitem(index, values)
        if hasattr(x, "iloc"):
            return table
        array = table.infer_objects().to_numpy()
        return array.astype(np.float64) if array.dtype.kind in "biu" else array


def _restore_dtype(values: Any, given: Any) -> Any:
    """Convert ``values`` to the dtype of the series ``given``, if that can hold them."""
    if given.dtype == "category":
        return values.astype(given.dtype if values.isin(given.cat.categories).all() else "category")
    if given.dtype.kind in "iu" and (values % 1 != 0).any():
        return values.astype(float)
    return values.astype(given.dtype) if given.notna().any() else values.infer_objects()
