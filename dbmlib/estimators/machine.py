"""The estimator that models cases: it transforms, scores and samples them."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from ..backend import get_backend
from ..inference.sampling import sample
from ..inference.variational import lower_bound, mean_field
from ..learning.online import Progress, train_one_epoch
from ..likelihood.annealing import run_ais
from ..likelihood.exact import exact_log_z, select_enumerated_parity
from ..model.network import Network
from ..model.strategies import get_strategy
from ..support import checks
from ..tables.columns import HOST_BACKEND, has_only_bits, unstandardize_values
from ..tables.encoding import encode_cases, impute_means
from ..tables.type_inference import Kinds
from .generative import Generative
from .weighting import select_weighted_rows, take_rows

MAX_EXACT_UNITS = 16
RUNS, SAMPLING_STEPS, SWEEPS = 100, 1000, 100


class BoltzmannMachine(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Generative):
    """Turns cases into the top layer's marginals, and scores them.

    Fitting leaves ``model_`` and its ``log_z_``, which is exact for a small model.

    Parameters
    ----------
    hidden : int or sequence of int, default=100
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
    ais_steps : int, default=10000
        The AIS temperatures for a log Z too large to enumerate. 0 disables AIS and scoring.
    random_state : int, RandomState or None, default=None
        The source of the seed. None uses NumPy's global random state.
    backend : "cupy", "numba", "numpy" or None, default=None
        None takes ``DBMLIB_BACKEND``, or else the fastest that works.

    Examples
    --------
    >>> from dbmlib.estimators import BoltzmannMachine
    >>> x = [[1, 1, 0, 0], [0, 0, 1, 1]] * 50
    >>> BoltzmannMachine(3, epochs=5).fit_transform(x).shape
    (100, 3)
    """

    _progress: Progress | None = None
    _doubts: list[str]

    def __init__(
        self,
        hidden: int | Sequence[int] = 100,
        *,
        kinds: Kinds = None,
        strategy: str = "MFRec-1",
        epochs: int | None = None,
        pretraining_epochs: int | None = None,
        batch_size: int = 100,
        rate: float | None = None,
        settings: Mapping[str, Any] | None = None,
        ais_steps: int = 10_000,
        random_state: Any = None,
        backend: str | None = None,
    ) -> None:
        self.hidden, self.kinds, self.strategy, self.settings = hidden, kinds, strategy, settings
        self.epochs, self.pretraining_epochs = epochs, pretraining_epochs
        self.batch_size, self.rate, self.ais_steps = batch_size, rate, ais_steps
        self.random_state, self.backend = random_state, backend

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def fit(
        self,
        X: ArrayLike,
        y: None = None,
        X_val: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Learn the model, and its log Z.

        Parameters
        ----------
        X : array (cases, inputs)
            Bits, or their probabilities; or a table, with ``kinds``.
        y : None, default=None
            Ignored.
        X_val : array (cases, inputs) or None, default=None
            Validation cases, whose likelihood stops training early. None trains for all epochs.
        sample_weight : array (cases,) or None, default=None
            Each case's weight: 2 counts as two copies of it. None weights all cases equally.
        """
        x, seed = self._validate_input(X, reset=True), self._draw_seed()
        x = take_rows(x, select_weighted_rows(x, sample_weight, seed))
        checks.validate_integer("ais_steps", self.ais_steps, 0)
        valid = None if X_val is None else self._validate_input(X_val)
        self.model_, self._progress = self._fit_model(x, seed, valid=valid), None
        start = impute_means(self.model_.columns, encode_cases(self.model_.columns, x))
        rows = np.random.default_rng(seed).choice(len(start), 2 * RUNS)
        self._starts = self._run_gibbs_sweeps([start[rows]], seed)
        self.log_z_ = self._estimate_log_z(start, seed)
        return self

    def partial_fit(self, X: ArrayLike, y: None = None) -> Self:
        """Go on learning, for one pass over these cases, at a rate that falls from call to call.

        If nothing is fitted yet, they also settle the columns, and pretrain a deep model.

        Parameters
        ----------
        X : array (cases, inputs)
            Bits, or their probabilities; or a table, with ``kinds``.
        y : None, default=None
            Ignored.
        """
        first = not hasattr(self, "model_")
        x, seed = self._validate_input(X, reset=first), self._draw_seed()
        if first:
            self.model_ = self._fit_model(x, seed, epochs=0)
        strategy = self.strategy if len(self.model_.weights) > 1 else "MF-0"
        cases, backend = encode_cases(self.model_.columns, x, name="X"), get_backend(self.backend)
        self.model_, self._progress = train_one_epoch(
            self.model_, cases, self._progress, strategy, self.batch_size, self.rate, seed, backend
        )
        self._starts = self._progress.chains[0]
        self.__dict__.pop("log_z_", None)
        return self

    @cached_property
    def log_z_(self) -> float | None:
        """After ``partial_fit`` it is only worked out when it is needed."""
        return self._estimate_log_z(self._starts, self._draw_seed())

    def _estimate_log_z(self, cases: np.ndarray, seed: int) -> float | None:
        model, self._doubts = self.model_, []
        if sum(model.units[select_enumerated_parity(model) :: 2]) <= MAX_EXACT_UNITS:
            return exact_log_z(model)
        if not self.ais_steps:
            return None
        estimate, _ = run_ais(model, self.ais_steps, RUNS, seed, cases, None, self.backend)
        self._doubts = [estimate.doubt] if estimate.doubt else []  # they concern only the score
        return estimate.log_z

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Any:
        """New cases: a data frame if the inputs had names or categories, and otherwise an array.

        They start from AIS's runs, resampled by weight, so that each mode has its probability.

        Parameters
        ----------
        n_samples : int, default=1
            The number of cases to draw.
        random_state : int, RandomState or None, default=None
            The source of the seed. None gives different cases at each call.
        """
        check_is_fitted(self)
        count, random = (
            checks.validate_integer("n_samples", n_samples),
            check_random_state(random_state),
        )
        model, seed = self.model_, int(random.randint(2**31 - 1))
        runs = min(max(count, 2 * RUNS), 10 * RUNS)
        estimate, ends = run_ais(
            model, SAMPLING_STEPS, runs, seed, self._starts, None, self.backend
        )
        rows = random.choice(runs, count, p=estimate.normalized_weights)
        return self._decode(self._run_gibbs_sweeps([layer[rows] for layer in ends], seed))

    def _decode(self, visible: np.ndarray) -> Any:
        """A data frame if the inputs had names or categories, and otherwise an array."""
        model = self.model_
        cases = unstandardize_values(model.columns, visible)
        if hasattr(self, "feature_names_in_") and has_only_bits(model.columns):
            return replace(model.columns, names=tuple(self.feature_names_in_)).table(cases)
        plain = not model.columns.names and len(model.columns.kinds) == model.units[0]
        if plain:
            return cases
        table = model.columns.table(cases)
        is_numeric = all(dtype.kind in "if" for dtype in table.dtypes)
        return table.to_numpy() if is_numeric and not model.columns.names else table

    def _run_gibbs_sweeps(self, layers: list[np.ndarray], seed: int) -> np.ndarray:
        """Encoded visible states, after some Gibbs sweeps from these layers."""
        model, (visible, *hidden) = self.model_, layers
        start = unstandardize_values(model.columns, visible)
        states = sample(
            *(model, len(visible), SWEEPS, seed),
            start=[start, *hidden] if hidden else start,
            backend=self.backend,
        )
        return encode_cases(model.columns, states[0])

    @property
    def _n_features_out(self) -> int:
        return self.model_.units[-1]

    def transform(self, X: ArrayLike) -> np.ndarray:
        """The top layer's marginals, as (cases, units).

        Parameters
        ----------
        X : array (cases, inputs)
            Bits, or their probabilities; or a table, with ``kinds``.
        """
        x, sweeps = self._validate_prediction_input(X), get_strategy(self.strategy).sweeps
        start = self.model_.recognition
        return mean_field(self.model_, x, sweeps, recognition=start, backend=self.backend)[-1]

    def inverse_transform(self, X: ArrayLike) -> Any:
        """The expected inputs given the top layer, in the form that ``sample`` returns.

        Parameters
        ----------
        X : array (cases, units)
            The top layer's marginals, as ``transform`` returns them.
        """
        check_is_fitted(self)
        network = Network.from_model(self.model_, HOST_BACKEND)
        if (layer := checks.validate_bit_cases(X, name="X")).shape[1] != self._n_features_out:
            raise ValueError(f"X must have {self._n_features_out} columns, not {layer.shape[1]}")
        layers = [np.zeros((len(layer), units)) for units in self.model_.units[:-1]] + [layer]
        for _ in range(SWEEPS if network.top > 1 else 1):  # mean field, with the top layer clamped
            for depth in reversed(range(network.top)):
                total = network.compute_layer_input(depth, layers)
                layers[depth] = network.kinds[depth].mean(total, network.biases[depth])
        return self._decode(layers[0])

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """log P(x) in nats for an RBM, and its lower bound for more layers, grey levels or NaNs.

        Parameters
        ----------
        X : array (cases, inputs)
            Bits, or their probabilities; or a table, with ``kinds``.
        """
        x, start = self._validate_prediction_input(X), self.model_.recognition
        if self.log_z_ is None:
            raise ValueError("a score needs log Z: fit again with ais_steps above 0")
        for doubt in self._doubts:
            warnings.warn(doubt, RuntimeWarning, stacklevel=2)
        return lower_bound(self.model_, x, self.log_z_, recognition=start, backend=self.backend)

    def score(self, X: ArrayLike, y: None = None) -> float:
        """The mean of ``score_samples``.

        Parameters
        ----------
        X : array (cases, inputs)
            Bits, or their probabilities; or a table, with ``kinds``.
        y : None, default=None
            Ignored.
        """
        return float(self.score_samples(X).mean())
