"""EP-k: a Gaussian for each parameter of an RBM, by expectation propagation, after Li's sketch.

Her slides give no equations, so these are ours: notebook 14 derives them, docs/rbm.md has limits.
With a constant 1 after the inputs and after the hidden units, the parameters are one matrix,
[[W, b], [c, unused]]. All is NumPy in float64.
"""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Annotated, Self

import numpy as np
from numpy.typing import ArrayLike

from ..backend import Backend
from ..model.dbm import DBM
from ..support import checks, storage
from ..support.atomic import PathLike
from ..support.progress import progress_bar
from ..support.settings import Settings, count, nonnegative, positive
from . import adam, keywords
from .entry_point import EntryPoint

KIND = "posterior"
MOMENT_RATE = 0.05  # of the running means of the data's statistics


@dataclass(frozen=True, eq=False)
class WeightPosterior:
    """Independent Gaussians: (inputs + 1, hidden + 1) arrays, with the biases last.

    ``rates`` is each input's mean in training, where a missing one starts.
    """

    means: np.ndarray
    variances: np.ndarray
    rates: np.ndarray

    @property
    def model(self) -> DBM:
        """The RBM at the means: the one to use for P(x)."""
        return DBM([self.means[:-1, :-1]], [self.means[:-1, -1], self.means[-1, :-1]])

    def at_means(self) -> Self:
        """The means, held certain."""
        return replace(self, variances=np.zeros_like(self.means))

    def draw(self, seed: int = 0) -> Self:
        """The Bayesian point estimate (the slides' Eq. 9): one draw, which is then held certain.

        Parameters
        ----------
        seed : int, default=0
            The same seed and back end give the same bits.
        """
        noise = np.random.default_rng(checks.validate_integer("seed", seed, 0)).normal(
            size=self.means.shape
        )
        return replace(self.at_means(), means=self.means + np.sqrt(self.variances) * noise)

    def hidden(self, x: ArrayLike, known: ArrayLike | None = None, k: int = 10) -> np.ndarray:
        """P(h = 1 | the known inputs), by approximate model averaging (the slides' Eq. 10).

        Parameters
        ----------
        x : array (cases, inputs)
            Bits, or the probabilities of bits.
        known : bool array (cases, inputs) or (inputs,), or None, default=None
            False where an input is missing. It may be NaN there.
        k : int, default=10
            Steps toward each fixed point.
        """
        return self._predict(x, known, k)[1]

    def fill_in(self, x: ArrayLike, known: ArrayLike, k: int = 10) -> np.ndarray:
        """``x``, with P(input = 1 | the known ones) wherever ``known`` is false.

        Parameters
        ----------
        x : array (cases, inputs)
            Bits, or the probabilities of bits.
        known : bool array (cases, inputs) or (inputs,)
            False where an input is missing. It may be NaN there.
        k : int, default=10
            Steps toward each fixed point.
        """
        return self._predict(x, known, k)[0]

    def save(self, path: PathLike) -> None:
        """Write the posterior, atomically, for ``dbmlib.load``.

        Parameters
        ----------
        path : path
            A safetensors file.
        """
        storage.write(path, KIND, vars(self), {})

    def _predict(self, x: ArrayLike, known: ArrayLike | None, k: int) -> list[np.ndarray]:
        x, known = checks.validate_masked_cases(x, known, len(self.rates))
        start = np.where(known, x, self.rates)
        layers = infer(start, known, self.means, self.variances, checks.validate_integer("k", k))
        return [layer[:, :-1] for layer in layers]

    def __repr__(self) -> str:
        return f"WeightPosterior({len(self.rates)}-{self.means.shape[1] - 1})"


def match_moments(
    mean: ArrayLike, variance: ArrayLike, on: ArrayLike
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance of a Gaussian cavity times the sum over states of exp(θφ).

    ``on`` is E[φ] under the RBM whose parameters are ``mean + variance / 2``.
    """
    mean, variance, on = (np.asarray(part, np.float64) for part in (mean, variance, on))
    return mean + variance * on, variance + variance**2 * on * (1 - on)


def solve_layer_marginals(
    layer: np.ndarray, means: np.ndarray, variances: np.ndarray, k: int
) -> np.ndarray:
    """Solve q = σ(A + S1/2 − S2 q) for the other layer, by ``k`` of Newton's steps.

    They start from the sigmoid's inflection point, from where they converge monotonically.
    """
    preactivation = layer @ (means + variances / 2)[:, :-1]
    feedback = layer**2 @ variances[:, :-1]
    total, on = np.zeros_like(preactivation), np.full_like(preactivation, 0.5)
    for _ in range(k):
        total -= (total - preactivation + feedback * on) / (1 + feedback * on * (1 - on))
        on = _sigmoid(total)
    return _append_ones(on)


def infer(
    x: np.ndarray, known: np.ndarray, means: np.ndarray, variances: np.ndarray, k: int
) -> tuple[np.ndarray, np.ndarray]:
    """Q(H), which the missing inputs join. ``x`` holds their first guesses."""
    visible = _append_ones(x)
    hidden = solve_layer_marginals(visible, means, variances, k)
    for _ in range(0 if known.all() else k):
        guesses = solve_layer_marginals(hidden, means.T, variances.T, k)
        visible[:, :-1] = np.where(known, x, guesses[:, :-1])
        hidden = solve_layer_marginals(visible, means, variances, k)
    return visible, hidden


@dataclass(eq=False)
class EpSettings(Settings):
    hidden: keywords.Hidden
    k: Annotated[
        int, count("The Gibbs sweeps per update, and the steps toward each fixed point.")
    ] = 3
    updates: Annotated[int, count("The total number of updates.")] = 2000
    seed: keywords.Seed = 0
    _: KW_ONLY
    known: keywords.Known = None
    prior_variance: Annotated[
        float | None,
        positive(
            "Each parameter's prior variance. None is maximum likelihood, with zero variances.",
            nullable=True,
        ),
    ] = 1.0
    tempering: Annotated[
        float,
        nonnegative(
            "The scale of the variances' effect on the means: 1 is plain EP, 0 is MAP by PCD-k."
        ),
    ] = 0.1
    rate: Annotated[
        float,
        positive("Adam's learning rate, which falls to zero over the second half of the updates."),
    ] = 0.03
    batch_size: keywords.BatchSize = 100
    chains: Annotated[int, count("The number of persistent Gibbs chains.")] = 100


@EntryPoint(EpSettings)
def train_ep(x: ArrayLike, settings: EpSettings) -> WeightPosterior:
    """Fit a posterior over an RBM's parameters by EP-k.

    Parameters
    ----------
    x : array (cases, inputs)
        0s and 1s.

    Returns
    -------
    WeightPosterior
        ``means``, ``variances``, ``model``, ``hidden``, ``fill_in``, ``draw``, ``at_means`` and
        ``save``.

    Notes
    -----
    - Plain EP switches hidden units off. The default ``tempering`` was chosen on other seeds of
      notebook 14's two tasks. Its terms grow with the number of inputs that are on, so check it
      again on data wider than theirs.
    - The chains can mix badly, as in PCD, and nothing guarantees convergence.
    - It runs in NumPy, in float64, whatever the back end, and keeps no checkpoint.

    Examples
    --------
    >>> import dbmlib
    >>> x = [[1, 1, 0, 0], [0, 0, 1, 1]] * 50
    >>> dbmlib.train_ep(x, hidden=2, updates=50).model
    DBM(4-2)
    """
    x, known = checks.validate_masked_cases(x, settings.known)
    if not np.isin(x, (0, 1)).all():
        raise ValueError("x must hold only 0s and 1s: EP-k does not sample probabilities")
    hidden, k, updates, tempering = (
        settings.hidden,
        settings.k,
        settings.updates,
        settings.tempering,
    )
    checks.check_model_memory((x.shape[1], hidden))
    precision = 0.0 if settings.prior_variance is None else 1 / settings.prior_variance
    random, cases = np.random.default_rng(settings.seed), len(x)

    rates = (x.sum(axis=0, dtype=np.float64) + 1) / (known.sum(axis=0) + 2)
    means = np.zeros((len(rates) + 1, hidden + 1))
    means[:-1, :-1] = random.normal(0, 0.1, (len(rates), hidden))
    means[:-1, -1] = np.log(rates / (1 - rates))
    variances, first, second = np.zeros((3, *means.shape))
    moments = list(np.zeros((2, means.size)))
    states = _append_ones(random.random((settings.chains, len(rates))) < rates)

    with progress_bar(f"EP-{k}", updates) as bar:
        for t in range(1, updates + 1):
            rows = random.choice(cases, min(cases, settings.batch_size), replace=False)
            start = np.where(known[rows], x[rows], rates)
            below, above = infer(start, known[rows], means, tempering * variances, k)

            # The data's sites.
            on_data, fraction = below.T @ above / len(rows), max(MOMENT_RATE, 1 / t)
            first += fraction * (on_data - first)
            second += fraction * ((below**2).T @ above**2 / len(rows) - second)

            # The site of 1/Z. The fixed point implies the model's moments, free of chain noise.
            implied = np.clip(first - precision * means / cases, 0, 1)
            cavity = means + tempering * variances * (0.5 - implied)
            states, in_chains = _advance(states, cavity, k, random)

            if precision:
                gain = np.maximum(implied * (1 - implied) - (first - second), 0)
                variances = 1 / (precision + cases * gain)

            # Adam stands in for EP's damped step. The gradient is zero at EP's fixed point.
            gradient = on_data - in_chains - precision * means / cases
            step = settings.rate * min(1, 2 * (1 - (t - 1) / updates))
            Backend().adam(
                means.reshape(-1), -gradient.ravel(), moments, adam.compute_moment_weights(t), step
            )
            bar.update()
    return WeightPosterior(means, variances, rates)


def _advance(
    states: np.ndarray, parameters: np.ndarray, sweeps: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The chains' inputs after some Gibbs sweeps, and their statistics."""
    for matrix in (parameters, parameters.T) * sweeps:
        on = _sigmoid(states @ matrix[:, :-1])
        states = _append_ones(random.random(on.shape) < on)
    return states, states.T @ _append_ones(_sigmoid(states @ parameters[:, :-1])) / len(states)


def _sigmoid(total: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(np.minimum(-total, 700)))


def _append_ones(layer: np.ndarray) -> np.ndarray:
    return np.hstack([layer, np.ones((len(layer), 1))])
