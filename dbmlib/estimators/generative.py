"""What every estimator does first: check the cases, and learn a model of them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from ..learning.pretraining import pretrain
from ..learning.rbm import train_rbm
from ..learning.training import train
from ..model.dbm import DBM
from ..model.strategies import get_strategy
from ..support import checks
from ..support.atomic import PathLike
from ..tables.type_inference import Kinds
from .files import save_estimator


class Generative(BaseEstimator):
    model_: DBM
    hidden: int | Sequence[int]
    kinds: Kinds
    strategy: str = "MFRec-1"
    epochs: int | None
    pretraining_epochs: int | None = None
    batch_size: int = 100
    rate: float | None = None
    settings: Mapping[str, Any] | None
    random_state: Any
    backend: str | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = tags.input_tags.string = self.kinds is not None
        return tags

    def save(self, path: PathLike) -> None:
        """Write the fitted estimator, atomically, for ``dbmlib.load``.

        Parameters
        ----------
        path : path
            A safetensors file.
        """
        check_is_fitted(self)
        save_estimator(self, path)

    def _check_binary_input(self, x: ArrayLike) -> np.ndarray:
        return checks.validate_bit_cases(x, name="X")

    def _validate_input(self, x: Any, reset: bool = False) -> Any:
        """A table stays as it is, and the model finds its columns by name."""
        if self.kinds is None:
            return self._check_binary_input(
                validate_data(self, x, reset=reset, accept_sparse="csr")
            )
        array = x if hasattr(x, "columns") or issparse(x) else checks.to_dense_array("X", x, np.nan)
        is_text = isinstance(array, np.ndarray) and array.dtype.kind in "OUSM"
        if hasattr(x, "columns") or is_text:
            return validate_data(self, x, skip_check_array=True) if reset else x
        options = {"accept_sparse": "csr", "ensure_all_finite": "allow-nan"}
        if not reset and np.shape(array)[1:] in [
            (len(self.model_.columns.kinds),),
            self.model_.units[:1],
        ]:
            return check_array(array, **options)
        return validate_data(self, array, reset=reset, **options)

    def _validate_prediction_input(self, x: ArrayLike) -> Any:
        check_is_fitted(self)
        return self._validate_input(x)

    def _draw_seed(self) -> int:
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _fit_model(self, x: Any, seed: int, **overrides: Any) -> DBM:
        """``overrides`` are keywords of the last learner."""
        get_strategy(self.strategy)
        hidden = np.atleast_1d(self.hidden).tolist()
        shared: dict[str, Any] = {"seed": seed, "batch_size": self.batch_size}
        shared["backend"] = self.backend
        keywords = {"epochs": self.epochs, **shared}
        if self.rate is not None:
            keywords |= {"rate": self.rate, "last_rate": self.rate / 50}
        keywords |= {**(self.settings or {}), **overrides}
        if len(hidden) > 1:
            start = pretrain(x, hidden, self.pretraining_epochs, kinds=self.kinds, **shared)
            return train(start, x, self.strategy, **keywords).model
        if "rate" in keywords:
            keywords = {"centered": True, "initial_sd": np.shape(x)[-1] ** -0.5} | keywords
        return train_rbm(x, hidden[0], kinds=self.kinds, **keywords)
