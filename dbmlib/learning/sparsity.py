"""The sparsity penalty of section 5.1, which moves each hidden unit's mean activity to a target."""

from collections.abc import Sequence

from ..backend import Array, Backend, Sum

DAMPING = 0.9  # the fraction of a unit's running mean activity that an update keeps


def compute_sparsity_gradients(
    backend: Backend,
    running_means: Sequence[Array],
    marginals: Sequence[Array],
    target: float,
    costs: Sequence[float],
    damping: float = DAMPING,
) -> list[Array]:
    """Update each layer's ``running_means`` in place, and return ``cost * (target - mean)``.

    A learner adds the result to the layer's marginals in the data's statistics.
    """
    weight = (1 - damping) / len(marginals[0])
    pairs = zip(marginals, running_means, strict=True)
    backend.accumulate_sums([Sum([(layer, weight)], mean, damping) for layer, mean in pairs])
    return [
        backend.compute_linear_combination([(mean, -cost)], cost * target)
        for mean, cost in zip(running_means, costs, strict=True)
    ]
