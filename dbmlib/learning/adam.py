"""Adam (Kingma and Ba 2015): many small steps, which suit dropout better than line searches."""

BETA_1, BETA_2 = 0.9, 0.999


def compute_moment_weights(step: int) -> list[float]:
    """Return the gradient's bias-corrected weights in Adam's two moments. ``step`` is 1-based."""
    return [(1 - beta) / (1 - beta**step) for beta in (BETA_1, BETA_2)]
