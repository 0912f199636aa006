"""Parallel tempering for a learner's chains (Desjardins and others 2010).

A chain that never leaves its mode cannot tell the learner how much the other modes weigh. So each
has copies at higher temperatures along the annealing path, and neighbours swap states. The hottest
copy is drawn afresh at every sweep, from a mixture that is fitted to the data's clusters.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ..backend import Array, Backend, Stream
from ..inference.path import LabelSampler, Mixture, Path, compute_odds
from ..model.clusters import Clusters
from ..model.network import Layers, Network
from ..units.columns import build_visible_kind
from .training_data import TrainingData

FLOOR = 0.02  # on the probability that one of the hottest hidden units is on, or off
OVERALL_SHARE = 0.1  # of the component that is fitted to all the cases
REFIT_INTERVAL = 5  # updates
ACTIVITY_MEMORY = 10.0  # the weight of a cluster's running mean against a batch, in cases


class ParallelTempering:
    """States have a block of ``chains`` rows for each temperature, the model's own first.

    The first component has the visible biases ``visible_base``. ``add_clusters`` adds the others.
    """

    def __init__(
        self, backend: Backend, visible_base: Array, temperatures: int, chains: int
    ) -> None:
        self.backend, self.chains, self.visible_bases = backend, chains, visible_base[None]
        self.log_shares = backend.zeros((1, 1), np.float64)
        self.path: Path | None = None  # rebuilt whenever the activity changes
        self.betas = backend.asarray(np.repeat(np.linspace(1, 0, temperatures), chains)[:, None])
        self.rows, self.partners = backend.asarray(np.arange(len(self.betas)), np.int64), []
        for first in 0, 1:  # the even pairs and the odd ones alternate
            other = (((np.arange(temperatures) - first) ^ 1) + first).clip(0, temperatures - 1)
            rows = (chains * other[:, None] + np.arange(chains)).ravel()
            leaders = np.minimum(rows, np.arange(len(rows)))
            self.partners.append([backend.asarray(part, np.int64) for part in (rows, leaders)])

    def add_clusters(self, cases: TrainingData, clusters: Clusters, units: Sequence[int]) -> Layers:
        """Return the initial activity, for hidden layers of the sizes ``units``."""
        backend, kind = self.backend, build_visible_kind(cases.columns)
        bases = [kind.fit_biases(*cluster) for cluster in zip(*clusters, strict=True)]
        self.visible_bases = backend.xp.concatenate(
            [self.visible_bases, backend.asarray(np.array(bases))]
        )
        shares = [OVERALL_SHARE, *(1 - OVERALL_SHARE) * clusters.sizes / clusters.sizes.sum()]
        self.log_shares = backend.asarray(np.log([shares]), np.float64)
        self.label_sampler = LabelSampler(backend, 1, len(shares), len(self.betas))
        self.centres = backend.weights(clusters.means.T)
        self.half_squares = backend.asarray((clusters.means**2).sum(axis=1) / 2)
        return [backend.zeros((len(shares), size)) + 0.5 for size in units]

    def track_activity(self, network: Network, activity: Layers, data: Layers, index: int) -> None:
        """Move each component's hidden ``activity`` toward the mean of its cases in the batch."""
        if index % REFIT_INTERVAL or not activity:
            return
        backend, visible, self.path = self.backend, data[0], None
        for log_sds in network.log_sds:
            visible = visible * backend.xp.exp(log_sds)
        similarity = self.centres.up(visible) - self.half_squares
        nearest = (similarity >= similarity.max(axis=1, keepdims=True)).astype(backend.dtype)
        members = backend.xp.concatenate([0 * nearest[:, :1] + 1, nearest], axis=1)
        counts = members.sum(axis=0)[:, None]
        for means, layer in zip(activity, data[1:], strict=True):
            means += (backend.matmul(members.T, layer) - counts * means) / (
                counts + ACTIVITY_MEMORY
            )

    def advance(
        self,
        network: Network,
        states: Layers,
        sweeps: int,
        stream: Stream,
        activity: Layers,
        index: int,
    ) -> tuple[Layers, Layers]:
        """As ``advance_chains``, whose second result is here of the model's own chains alone.

        ``activity`` has each hidden layer's means at β = 0, with a row for each component.
        """
        xp, size = self.backend.xp, len(self.visible_bases)
        if self.path is None or size == 1:
            hidden = [xp.log((on + FLOOR) / (1 - on + FLOOR)).reshape(size, -1) for on in activity]
            self.path = Path(network, Mixture(self.log_shares, [self.visible_bases, *hidden]))
        path, labels = self.path, None
        for turn in range(sweeps * index, sweeps * (index + 1)):
            if size == 1:
                inputs = path.compute_even_inputs(states)
                rows = self._swap(
                    partial(path.compute_odd_log_density, states, inputs), turn, stream
                )
            else:
                point = path.evaluate(states)
                rows = self._swap(partial(path.compute_log_density, point), turn, stream)
                inputs = point.inputs
                odds = compute_odds(self.backend, point.log_odds.take(rows, axis=0), 1 - self.betas)
                odds[-self.chains :] = xp.exp(self.log_shares)
                labels = self.label_sampler.sample_labels(odds, stream)
            inputs = [layer.take(rows, axis=0) for layer in inputs]
            states, averaged = path.sweep(inputs, labels, self.betas, stream)
        return states, [layer[: self.chains] for layer in averaged]

    def _swap(self, compute_log_density: partial[Array], turn: int, stream: Stream) -> Array:
        """Return the row whose state each row takes, by Metropolis's rule."""
        backend, (rows, leaders) = self.backend, self.partners[turn % 2]
        gain = compute_log_density(self.betas.take(rows, axis=0)) - compute_log_density(self.betas)
        loss = backend.xp.maximum(-gain - gain.take(rows, axis=0), 0)
        probability = backend.xp.exp(-loss).astype(backend.dtype)[:, None]
        swap = backend.draw(probability, stream).take(leaders, axis=0)[:, 0] > 0
        return backend.xp.where(swap, rows, self.rows)
