"""The centered gradient (Montavon and Müller 2012), applied to an ordinary model.

A unit that is mostly off or mostly on makes its weights act like a bias, and plain ascent then
spends its steps on that one direction. Measured from each unit's mean, the other directions are
learned too. The optimum stays where it was.
"""

import numpy as np

from ..backend import Array, Backend, Number, Sum
from ..backend.reference import SumTerm
from ..model.network import Layers, Network

OFFSET_DAMPING = 0.99  # of the running means, at each update


def update_offsets(backend: Backend, offsets: list[Array], data: Layers, index: Number) -> None:
    """Move each layer's offsets toward its mean on the data."""
    damping = np.minimum(OFFSET_DAMPING, index / (index + 1))
    damping = damping if isinstance(damping, np.ndarray) else float(damping)
    pairs = zip(offsets, data, strict=True)
    backend.accumulate_sums(
        [Sum([(layer, (1 - damping) / len(layer))], mean, damping) for mean, layer in pairs]
    )


def ascend_centered(
    network: Network,
    data: Layers,
    chains: Layers,
    offsets: list[Array],
    rate: Number,
    momentum: Number,
    shrink: Number,
    penalties: list[Array] | None = None,
) -> None:
    """As ``ascent.ascend``, for the parameters of the units minus their ``offsets``.

    ``penalties`` add to the hidden biases' gradients. Centered, the weights are unaffected by them.
    """
    sides = (data, rate / len(data[0])), (chains, -rate / len(chains[0]))
    sums = [Sum([(layers[d], factor) for layers, factor in sides]) for d in range(len(data))]
    means, differences = (
        [row[None] for row in rows] for rows in (offsets, network.backend.accumulate_sums(sums))
    )
    steps: dict[int, list[SumTerm]] = {
        depth: [(difference, 1.0)] for depth, difference in enumerate(differences)
    }
    for depth, penalty in enumerate(penalties or [], 1):
        steps[depth].append((penalty[None], rate))
    for below, matrix in enumerate(network.weights):
        above = below + 1
        # The offsets enter as two more small terms, so that the layers stay sparse.
        terms = [(layers[below], layers[above], factor) for layers, factor in sides]
        terms += [
            (means[below], differences[above], -1.0),
            (differences[below], means[above], -1.0),
        ]
        down, up = matrix.ascend_and_probe(terms, momentum, shrink, means[below], means[above])
        # Each bias takes back what the weights' step adds to its input at the offsets.
        steps[below].append((down, -1.0))
        steps[above].append((up, -1.0))
    network.ascend_biases(steps, momentum)
