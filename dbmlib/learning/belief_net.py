"""The deep belief net: an RBM on top, and directed sigmoid layers that lead down from it."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, Self

import numpy as np

from ..backend import BackendChoice, Stream, get_backend
from ..inference.sampling import sample
from ..model.dbm import DBM, check_model
from ..model.network import Network
from ..model.strategies import DBN
from ..support import checks, storage
from ..support.atomic import PathLike
from ..units.columns import (
    deserialize_columns,
    has_only_bits,
    serialize_columns,
    unstandardize_values,
)

KIND = "deep belief net"


class DeepBeliefNet:
    """A stack of RBMs: one's hidden layer is the next one's visible layer.

    Parameters
    ----------
    rbms : sequence of DBM
        RBMs, bottom first.
    settings : mapping or None, default=None
        How it was trained, as JSON values.

    Examples
    --------
    >>> import dbmlib
    >>> rbm = dbmlib.DBM([[[1.0]]], [[0.0], [0.0]])
    >>> dbmlib.DeepBeliefNet([rbm, rbm]).units
    (1, 1, 1)
    """

    def __init__(self, rbms: Sequence[DBM], settings: Mapping[str, Any] | None = None) -> None:
        for rbm in rbms:
            check_model(rbm)
        self.rbms = [DBM(rbm.weights, rbm.biases, kinds=rbm.columns) for rbm in rbms]
        self.settings = dict(settings or {})
        shapes = [rbm.units for rbm in self.rbms]
        if not shapes or shapes != list(pairwise(self.units)):
            raise ValueError(f"rbms must be RBMs that stack, but their layers are {shapes}")
        if not all(has_only_bits(rbm.columns) for rbm in self.rbms[1:]):
            raise ValueError("only the bottom RBM's visible units can be other than bits")

    @property
    def units(self) -> tuple[int, ...]:
        return (*(rbm.units[0] for rbm in self.rbms), self.rbms[-1].units[-1])

    def __repr__(self) -> str:
        return f"DeepBeliefNet({'-'.join(map(str, self.units))})"

    def bottom_up(self) -> DBM:
        """The weights and biases of its one pass of inference, as fine-tuning takes them."""
        biases = [self.rbms[0].biases[0], *(rbm.biases[1] for rbm in self.rbms)]
        weights = [rbm.weights[0] for rbm in self.rbms]
        settings = self.settings | {"strategy": DBN}
        return DBM(weights, biases, kinds=self.rbms[0].columns, settings=settings)

    def sample(
        self,
        chains: int = 100,
        sweeps: int = 1000,
        seed: int = 0,
        *,
        method: str | None = None,
        backend: BackendChoice = None,
    ) -> list[np.ndarray]:
        """Samples of the top RBM, then one pass down: an array a layer, visible first.

        Parameters
        ----------
        chains : int, default=100
            Independent chains: the rows of the result.
        sweeps : int, default=1000
            Gibbs sweeps a chain.
        seed : int, default=0
            The same seed and back end give the same bits.
        method : "annealed", "gibbs" or None, default=None
            How the top RBM is sampled, as in ``dbmlib.sample``. None takes "annealed".
        backend : "cupy", "numba", "numpy" or None, default=None
            None takes ``DBMLIB_BACKEND``, or else the fastest that works.
        """
        device, stream = (
            get_backend(backend),
            Stream(checks.validate_integer("seed", seed, 0), "descend"),
        )
        layers = sample(self.rbms[-1], chains, sweeps, seed, method=method, backend=device)
        for rbm in reversed(self.rbms[:-1]):
            network = Network.from_model(rbm, device)
            total = network.weights[0].down(device.asarray(layers[0]))
            states = device.to_host(
                network.kinds[0].sample_from_logits(total, network.biases[0], stream)
            )
            layers.insert(0, unstandardize_values(rbm.columns, states))
        return layers

    def save(self, path: PathLike) -> None:
        """Write the net, atomically.

        Parameters
        ----------
        path : path
            A safetensors file.
        """
        tensors = {
            f"{letter}{layer}": array
            for layer, rbm in enumerate(self.rbms, 1)
            for letter, array in zip("Wdb", (*rbm.weights, *rbm.biases), strict=True)
        }
        scales, values = serialize_columns(self.rbms[0].columns)
        storage.write(path, KIND, tensors | scales, {"settings": self.settings, **values})

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """The net that ``save`` wrote.

        Parameters
        ----------
        path : path
            A safetensors file.
        """
        tensors, values = storage.read(path, KIND)
        kinds = {1: deserialize_columns(tensors, values)}
        rbms = [
            DBM([tensors[f"W{n}"]], [tensors[f"d{n}"], tensors[f"b{n}"]], kinds=kinds.get(n))
            for n in range(1, len(tensors) // 3 + 1)
        ]
        return cls(rbms, values["settings"])
