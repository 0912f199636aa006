"""A learner's batches: sampled, with missing values imputed, and scaled by the current sds.

With Gaussian units of variance 1, a column's sd is only the scale on which its values enter. So Z
does not depend on it, and its gradient needs no chains: log P(x) = log P(x / sd) - log sd.
"""

from collections.abc import Callable

import numpy as np

from ..backend import Array, Backend, Number, Stream, Sum
from ..inference.clamping import CorrelatedClamp
from ..model.network import Clamp, Layers, Network
from ..tables.columns import (
    GAUSSIAN,
    Columns,
    build_visible_kind,
    compute_interval_variances,
    get_unit_mask,
    rescale_columns,
)
from ..tables.encoding import has_missing_values, impute_means
from ..units.correlation import build_basis
from .ascent import Batches
from .augmentation import Augmentation, get_augmentation_identity

IMPUTATION_SWEEPS = 3  # of Gibbs sampling, from the columns' means
MIN_SD = 0.05  # of the column's own: on repeated values the likelihood would rise without end
SD_RATE_FACTOR = 1.0  # times the rate
Imputer = Callable[[Array, Clamp], Array]  # from a guess at the visible units to a sample of them


class TrainingData:
    def __init__(
        self,
        backend: Backend,
        columns: Columns,
        x: np.ndarray,
        learn_sds: bool = True,
        augmentation: Augmentation | None = None,
    ) -> None:
        imputed, real = impute_means(columns, x), get_unit_mask(columns, GAUSSIAN)
        self._imputed, self.learns_sds = imputed, learn_sds and real.any()
        versions, encoder = augmentation or Augmentation(imputed[None])
        self.backend, self.columns, self.version_count = backend, columns, len(versions)
        self.values = backend.asarray(versions.reshape(-1, versions.shape[2]))
        self.identity = get_augmentation_identity(augmentation)
        self._encoder = None
        if encoder is not None:
            self._encoder = backend.weights(encoder.weights), backend.asarray(encoder.hidden_biases)
        self.free = self._ranks = self._interval_variances = None
        if has_missing_values(x):
            if columns.correlation:
                x, ranks, directions = columns.correlation.split(x)
                self._rank_count, self._directions = int(ranks.max()), backend.asarray(directions)
                self._ranks = backend.asarray(ranks) if self._rank_count else None
            self.free = backend.asarray(np.isnan(x))
        if self.learns_sds:
            squares = np.einsum("ij,ij->j", imputed, imputed) / len(x)
            if columns.warp is not None:
                variances = np.zeros(len(real))
                variances[real] = compute_interval_variances(columns, imputed).mean(axis=0)
                self._interval_variances, squares = backend.asarray(variances), squares + variances
            squares = np.maximum(squares, 1)
            self._sd_rates = backend.asarray(real * SD_RATE_FACTOR / squares)
            self._floor = backend.asarray(real * np.minimum(0, np.log(MIN_SD * squares**0.5)))

    def create_batches(self, batch_size: int, seed: int, purpose: str) -> Batches:
        case_count = len(self._imputed)
        return Batches(self.backend, case_count, batch_size, seed, purpose, self.version_count)

    def compute_base_biases(self) -> Array:
        """Return the biases of independent units that are fitted to the cases."""
        means = self._imputed.mean(axis=0, dtype=np.float64)
        return self.backend.asarray(
            build_visible_kind(self.columns).fit_biases(means, len(self._imputed))
        )

    def create_log_sds(self) -> list[Array]:
        """For a network that is to learn them: the logs of the factors on the columns' own sds."""
        return [self.backend.zeros(len(self.columns.sds))] if self.learns_sds else []

    def sample_batch(
        self, batches: Batches, index: Number, network: Network, stream: Stream, impute: Imputer
    ) -> Array:
        visible = batches.take(self.values, index)
        if self._encoder is not None:
            weights, biases = self._encoder
            visible = self.backend.sigmoid(weights.up(visible), biases)
        for log_sds in network.log_sds:
            visible = visible * self.backend.xp.exp(-log_sds)
        visible = network.kinds[0].sample_observed_states(visible, stream)
        if self.free is None:
            return visible
        free = batches.take(self.free, index)
        if self._ranks is None:
            return impute(visible, Clamp(visible * (1 - free), free))
        directions, xp = self._directions, self.backend.xp
        for log_sds in network.log_sds:
            directions = directions * xp.exp(-log_sds)
        ranks = batches.take(self._ranks, index)
        basis, _ = build_basis(ranks, directions, self._rank_count, self.backend)
        return impute(visible, CorrelatedClamp.from_basis(visible, free, basis))

    def learn_sds(self, network: Network, data: Layers, rate: Number) -> None:
        """The gradient is E[v (v - mean)] - 1. Over E[v²], its step suits an sd of any size."""
        backend, xp, visible = self.backend, self.backend.xp, data[0]
        for log_sds in network.log_sds:
            sd_gradient = (
                visible * (visible - network.compute_layer_input(0, data) - network.biases[0]) - 1
            )
            if self._interval_variances is not None:
                sd_gradient = sd_gradient + self._interval_variances * xp.exp(-2 * log_sds)
            (step,) = backend.accumulate_sums([Sum([(sd_gradient, rate / len(visible))])])
            step *= self._sd_rates * xp.exp(2 * log_sds)
            log_sds[...] = xp.maximum(log_sds + step, self._floor)

    def get_learned_columns(self, log_sds: list[Array]) -> Columns:
        return (
            rescale_columns(self.columns, self.backend.to_host(*log_sds))
            if log_sds
            else self.columns
        )
