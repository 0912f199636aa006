"""The MFRec-1 update and the AIS step for two hidden layers, in plain dense float32.

Each starts as a copy of one of our learners. Work is in place wherever it can be.
"""

from typing import Any

import numpy as np

from dbmlib.learning.training import JointLearner
from dbmlib.likelihood.annealing import Annealer

from .subjects import BATCH, DECAY, MOMENTUM, RATE
from .toolkits import Kit, NumpyKit


class DenseUpdate:
    def __init__(self, like: JointLearner, kit: Kit) -> None:
        def copy(array: Any) -> Any:
            return kit.array(like.backend.to_host(array))

        self.kit, self.settings, self.x = kit, like.settings, kit.array(like.x)
        state = like.state
        self.order = kit.array(np.random.default_rng(0).permutation(len(like.x)).reshape(-1, BATCH))
        self.chains = [copy(layer) for layer in state.chains]
        self.activity = [copy(mean) for mean in state.activity]
        self.parameters, self.velocities = {}, {}
        for names, network in (("Wb", state.network), ("Rr", state.recognition)):
            for depth, matrix in enumerate(network.weights, 1):
                self.parameters[f"{names[0]}{depth}"] = kit.array(matrix.to_host())
                self.velocities[f"{names[0]}{depth}"] = kit.array(matrix.velocity_to_host())
            for depth, bias in enumerate(network.biases):
                self.parameters[f"{names[1]}{depth}"] = copy(bias)
                self.velocities[f"{names[1]}{depth}"] = copy(network.bias_velocities[depth])

    def step(self, index: int) -> None:
        self.update(self.x[self.order[index % len(self.order)]])

    def update(self, images: Any) -> None:
        p, draw, factor = self.parameters, self.kit.bernoulli, RATE / BATCH
        v = draw(images)
        guess1 = self._activate("r1", v @ p["R1"], doubled=True)
        guess2 = self._activate("r2", guess1 @ p["R2"])
        mean1 = self._activate("b1", v @ p["W1"], guess2 @ p["W2"].T)
        mean2 = self._activate("b2", mean1 @ p["W2"])

        error2 = mean2 - guess2
        error1 = error2 @ p["R2"].T
        error1 *= guess1
        error1 *= 1 - guess1
        error1 += mean1
        error1 -= guess1
        self._ascend("R2", [(guess1, error2, factor)])
        self._ascend("R1", [(v, error1, 2 * factor)])
        self._ascend_bias("r2", error2.sum(0))
        self._ascend_bias("r1", error1.sum(0))

        h1 = self.chains[1]
        for _ in range(self.settings.gibbs_sweeps):
            fantasy, h2 = (
                draw(self._activate("b0", h1 @ p["W1"].T)),
                draw(self._activate("b2", h1 @ p["W2"])),
            )
            averaged = self._activate("b1", fantasy @ p["W1"], h2 @ p["W2"].T)
            h1 = draw(averaged)
        self.chains = [fantasy, h1, h2]
        if self.settings.negative == "mean_field":
            h2 = self._activate("b2", averaged @ p["W2"])

        pushed1 = self._apply_sparsity(mean1, self.activity[0], self.settings.sparsity_cost)
        pushed2 = self._apply_sparsity(mean2, self.activity[1], self.settings.top_sparsity_cost)
        self._ascend("W1", [(v, pushed1, factor), (fantasy, averaged, -factor)], RATE * DECAY)
        self._ascend("W2", [(mean1, pushed2, factor), (averaged, h2, -factor)], RATE * DECAY)
        self._ascend_bias("b0", v.sum(0) - fantasy.sum(0))
        self._ascend_bias("b1", pushed1.sum(0) - averaged.sum(0))
        self._ascend_bias("b2", pushed2.sum(0) - h2.sum(0))

    def _activate(self, bias: str, total: Any, more: Any = None, doubled: bool = False) -> Any:
        if more is not None:
            total += more
        if doubled:
            total *= 2
        total += self.parameters[bias]
        return self.kit.sigmoid_(total)

    def _apply_sparsity(self, marginals: Any, activity: Any, cost: float) -> Any:
        activity += (1 - self.settings.sparsity_damping) * (marginals.mean(0) - activity)
        return marginals - cost * (activity - self.settings.sparsity_target)

    def _ascend(self, name: str, terms: list, shrink: float = 0.0) -> None:
        self.kit.ascend(self.parameters[name], self.velocities[name], terms, MOMENTUM, shrink)

    def _ascend_bias(self, name: str, sums: Any) -> None:
        self.velocities[name] = MOMENTUM * self.velocities[name] + RATE / BATCH * sums
        self.parameters[name] += self.velocities[name]


class DenseAnnealer:
    def __init__(self, like: Annealer, kit: NumpyKit) -> None:
        self.kit, self.steps, self.weights = kit, like.steps_per_epoch, like.network.to_host()[0]
        self.slope, self.base = zip(*like.get_lines(), strict=True)
        self.h1, self.log_weights = like.state.states[1].copy(), like.state.log_weights.copy()

    def step(self, index: int) -> None:
        (w1, w2), old, new = self.weights, index / self.steps, (index + 1) / self.steps
        v = self._summed_out(0, self.h1 @ w1.T, old, new)
        h2 = self._summed_out(2, self.h1 @ w2, old, new)
        self.log_weights += (new - old) * (self.h1 @ self.slope[1])
        total = v @ w1
        total += h2 @ w2.T
        total *= new
        total += self.base[1] + new * self.slope[1]
        self.h1 = self.kit.bernoulli(self.kit.sigmoid_(total))

    def _summed_out(
        self, depth: int, preactivation: np.ndarray, old: float, new: float
    ) -> np.ndarray:
        """One exponential serves the weight and the sample; ``logaddexp`` is far slower."""
        preactivation += self.slope[depth]
        before, after = preactivation * old, np.multiply(preactivation, new, out=preactivation)
        for x in (before, after):
            x += self.base[depth]
            np.exp(np.minimum(x, 80, out=x), out=x)
        before += 1
        normaliser = after + 1
        gain = np.log(np.divide(normaliser, before, out=before), out=before)
        self.log_weights += gain.sum(axis=1)
        return self.kit.bernoulli(np.divide(after, normaliser, out=after))
