"""The few operations of the dense baselines, as a careful user of NumPy or PyTorch writes them."""

from typing import Any

import numpy as np
import torch


class NumpyKit:
    name = "NumPy"

    def __init__(self) -> None:
        self.generator = np.random.default_rng(0)
        self.scratch: dict[tuple[int, ...], np.ndarray] = {}

    def array(self, host: np.ndarray) -> Any:
        return np.array(host)

    def to_host(self, array: Any) -> np.ndarray:
        return array

    def sigmoid_(self, x: Any) -> Any:
        """In place, and by ``exp``, which is several times faster than SciPy's ``expit``."""
        with np.errstate(over="ignore"):
            np.exp(np.negative(x, out=x), out=x)
        x += 1
        return np.reciprocal(x, out=x)

    def bernoulli(self, probabilities: Any) -> Any:
        uniforms = self.generator.random(probabilities.shape, np.float32)
        return np.less(uniforms, probabilities, out=uniforms)

    def ascend(
        self, weights: Any, velocity: Any, terms: list, momentum: float, shrink: float
    ) -> None:
        """All the terms go through one product, and nothing of the weights' size is allocated."""
        if weights.shape not in self.scratch:
            self.scratch[weights.shape] = np.empty_like(weights)
        scratch = self.scratch[weights.shape]
        below = np.vstack([layer for layer, _, _ in terms])
        above = np.vstack([factor * layer for _, layer, factor in terms])
        velocity *= momentum
        velocity += np.matmul(below.T, above, out=scratch)
        if shrink:
            velocity -= np.multiply(weights, shrink, out=scratch)
        weights += velocity


class TorchKit:
    name = "PyTorch"

    def __init__(self, device: str = "cpu") -> None:
        self.device = device
        torch.set_num_threads(1)

    def array(self, host: np.ndarray) -> Any:
        return torch.tensor(host, device=self.device)

    def to_host(self, array: Any) -> np.ndarray:
        return array.cpu().numpy()

    def sigmoid_(self, x: Any) -> Any:
        return x.sigmoid_()

    def bernoulli(self, probabilities: Any) -> Any:
        return torch.rand_like(probabilities).lt_(probabilities)

    def ascend(
        self, weights: Any, velocity: Any, terms: list, momentum: float, shrink: float
    ) -> None:
        for index, (below, above, factor) in enumerate(terms):
            velocity.addmm_(below.T, above, beta=1 if index else momentum, alpha=factor)
        if shrink:
            velocity.sub_(weights, alpha=shrink)
        weights += velocity


Kit = NumpyKit | TorchKit
