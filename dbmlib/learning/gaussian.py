"""The Gaussian RBM: a first layer that turns real-valued inputs, such as NORB's, into bits."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Annotated, Self

import numpy as np
from numpy.typing import ArrayLike

from ..backend import Array, Backend, BackendChoice, Number, get_backend
from ..inference.sampling import sample
from ..inference.variational import mean_field
from ..model.dbm import DBM
from ..running import loop
from ..support import checks, storage
from ..support.atomic import PathLike
from ..support.settings import Settings, count, flag, nonnegative, positive
from ..tables.columns import GAUSSIAN, build_bit_columns
from ..tables.type_inference import build_declared_columns
from . import defaults, keywords
from .ascent import Schedule
from .augmentation import Augmentation, validate_augmentation
from .entry_point import EntryPoint
from .rbm import RbmLearner
from .rbm_update import RbmState, UpdateRule, create_initial_state, update
from .training_data import TrainingData

KIND = "Gaussian RBM"
MAX_INPUT_RMS = 10.0  # far beyond the units' own sd of 1


@dataclass(frozen=True)
class GaussianRBM:
    """An RBM with Gaussian visible units of mean ``h @ weights.T + means`` and variance 1.

    It serves wherever a ``DBM`` does. To learn the variances too, give ``train_rbm`` its ``kinds``.

    Parameters
    ----------
    weights : array (inputs, hidden)
        What each hidden unit adds to the inputs' means.
    means : array (inputs,)
        With every hidden unit off.
    hidden_biases : array (hidden,)
        Their log-odds at an input of zero.

    Examples
    --------
    >>> import dbmlib
    >>> import numpy as np
    >>> layer = dbmlib.GaussianRBM(np.ones((2, 1)), np.zeros(2), np.zeros(1))
    >>> layer.decode([[1]]).tolist()
    [[1.0, 1.0]]
    """

    weights: np.ndarray
    means: np.ndarray
    hidden_biases: np.ndarray

    def encode(self, x: ArrayLike, backend: BackendChoice = None) -> np.ndarray:
        """P(h = 1 | x), as (cases, hidden).

        Parameters
        ----------
        x : array (cases, inputs)
            Real values, standardised as in training.
        backend : "cupy", "numba", "numpy" or None, default=None
            None takes ``DBMLIB_BACKEND``, or else the fastest that works.
        """
        return mean_field(
            self._as_dbm(), checks.validate_real_cases(x, len(self.means)), 0, backend=backend
        )[0]

    def decode(self, bits: ArrayLike) -> np.ndarray:
        """E[x | h], as (cases, inputs).

        Parameters
        ----------
        bits : array (cases, hidden)
            Hidden states, or their probabilities.
        """
        return (
            checks.validate_bit_cases(bits, len(self.hidden_biases), "bits") @ self.weights.T
            + self.means
        )

    def sample(self, chains: int = 100, sweeps: int = 1000, seed: int = 0) -> list[np.ndarray]:
        """The inputs and the hidden bits of independent Gibbs chains.

        Parameters
        ----------
        chains : int, default=100
            Independent chains: the rows of the result.
        sweeps : int, default=1000
            Gibbs sweeps a chain.
        seed : int, default=0
            The same seed and back end give the same bits.
        """
        x, bits = sample(self._as_dbm(), chains, checks.validate_integer("sweeps", sweeps), seed)
        return [x.astype(np.float32), bits]

    def _as_dbm(self) -> DBM:
        return DBM([self.weights], [self.means, self.hidden_biases], kinds=GAUSSIAN)

    def save(self, path: PathLike) -> None:
        """Write the layer, atomically.

        Parameters
        ----------
        path : path
            A safetensors file.
        """
        storage.write(path, KIND, vars(self), {})

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """The layer that ``save`` wrote.

        Parameters
        ----------
        path : path
            A safetensors file.
        """
        return cls(**storage.read(path, KIND)[0])


@dataclass(eq=False)
class GaussianSettings(Settings):
    hidden: keywords.Hidden = 4000
    epochs: keywords.Epochs = None
    seed: keywords.Seed = 0
    _: KW_ONLY
    batch_size: keywords.BatchSize = 100
    rate: keywords.Rate = None
    last_rate: Annotated[
        float | None, positive(keywords.LAST_RATE + " None takes ``rate``.", nullable=True)
    ] = None
    decay: Annotated[float, nonnegative(keywords.DECAY)] = 0.001
    initial_sd: Annotated[float, nonnegative(keywords.INITIAL_SD)] = 0.01
    components: Annotated[
        int | None,
        count(
            "The number of leading principal components to learn within, which is far faster for"
            " images. None uses all the inputs.",
            nullable=True,
        ),
    ] = None
    sample_noise: Annotated[
        bool, flag("Whether CD-1 samples each reconstruction, instead of taking its mean.")
    ] = False
    sparsity_target: keywords.SparsityTarget = 0.1
    sparsity_cost: keywords.SparsityCost = 0.0
    base_rate_biases: keywords.BaseRateBiases = False
    augmentation: keywords.Augmentation = None
    checkpoint: keywords.Checkpoint = None
    backend: keywords.Backend = None

    def create_rule(self) -> UpdateRule:
        return UpdateRule(
            self.hidden,
            Schedule.from_settings(self, momentum=0.9, early_momentum=0.5, early_epochs=5),
            self.initial_sd,
            gaussian=True,
            sample_noise=self.sample_noise,
            sparsity_target=self.sparsity_target,
            sparsity_cost=self.sparsity_cost,
            base_rate_biases=self.base_rate_biases,
        )


@dataclass(kw_only=True)
class ProjectedState(RbmState):
    basis: Array  # (inputs, components). It is saved, since another machine's may differ.


class ProjectedLearner(RbmLearner):
    """Learns in the leading principal components. A unit's noise is the same in every direction,
    so that is the ordinary layer with its weights kept within them.
    """

    state: ProjectedState

    def __init__(
        self,
        x: np.ndarray,
        components: int,
        settings: GaussianSettings,
        backend: Backend,
        augmentation: Augmentation | None = None,
    ) -> None:
        from scipy.linalg import eigh

        inputs = x.shape[1]
        checks.check_model_memory((inputs, inputs))
        super().__init__(x, settings, backend, augmentation=augmentation)
        _, basis = eigh(x.T @ x, subset_by_index=(inputs - components, inputs - 1))
        projected_mean = x.mean(axis=0, keepdims=True) @ basis
        cases = TrainingData(
            backend, build_declared_columns(GAUSSIAN, components), projected_mean, learn_sds=False
        )
        start = create_initial_state(components, self.rule, settings.seed, backend, cases=cases)
        self.state = ProjectedState(**vars(start), basis=backend.asarray(basis))

    def step(self, index: Number) -> None:
        visible = self.backend.matmul(self.batches.take(self.cases.values, index), self.state.basis)
        update(self.state, self.rule, visible, index, self.steps_per_epoch)

    def build_layer(self) -> GaussianRBM:
        basis = self.backend.to_host(self.state.basis)
        (weights,), (means, hidden_biases) = self.state.network.to_host()
        return GaussianRBM(basis @ weights, basis @ means, hidden_biases)


@EntryPoint(GaussianSettings)
def train_gaussian_rbm(x: ArrayLike, settings: GaussianSettings) -> GaussianRBM:
    """Learn an RBM with Gaussian visible units by CD-1.

    A setting left at None is chosen from the data, as docs/defaults.md describes.
    Gaussian units are unbounded, so ``rate`` must be low.

    Parameters
    ----------
    x : array (cases, inputs)
        Real values, standardised.

    Returns
    -------
    GaussianRBM

    Examples
    --------
    >>> import dbmlib
    >>> x = [[-1.2, 0.4], [1.2, -0.4]] * 50
    >>> dbmlib.train_gaussian_rbm(x, hidden=3, epochs=5).encode(x).shape
    (100, 3)
    """
    x = checks.validate_real_cases(x)
    rms = np.sqrt(np.einsum("ij,ij->i", x, x).mean(dtype=np.float64) / x.shape[1])
    if rms > MAX_INPUT_RMS:
        raise ValueError(
            f"x must be standardised, but its root mean square is {rms:.3g}: "
            "subtract each column's mean, and divide by the standard deviation"
        )
    statistics = defaults.measure_data(build_bit_columns(x.shape[1]), x)
    settings = defaults.choose_for_gaussian(settings, statistics)
    versions = validate_augmentation(
        settings.augmentation, build_declared_columns(GAUSSIAN, x.shape[1]), x
    )
    device = get_backend(settings.backend).get_reduced_precision_backend()
    if settings.components is not None and settings.components < x.shape[1]:
        projected = ProjectedLearner(x, settings.components, settings, device, versions)
        loop.run(projected, "Gaussian RBM", settings.checkpoint)
        return projected.build_layer()
    learner = RbmLearner(x, replace(settings, components=None), device, augmentation=versions)
    loop.run(learner, "Gaussian RBM", settings.checkpoint)
    rbm = learner.build_model()
    return GaussianRBM(rbm.weights[0], *rbm.biases)
