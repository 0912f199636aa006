"""Principal components, scaled so that a Gaussian layer's unit noise differs between them."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

import numpy as np

OVERSAMPLING = 50  # extra directions in the randomized SVD
POWER_ITERATIONS = 3


@dataclass(frozen=True)
class Projection:
    means: np.ndarray  # (inputs,)
    basis: np.ndarray  # (inputs, components), orthonormal
    noise_sds: np.ndarray  # (components,)

    def project(self, x: np.ndarray) -> np.ndarray:
        return (x @ self.basis - self.means @ self.basis) / self.noise_sds

    def reconstruct(self, coordinates: np.ndarray) -> np.ndarray:
        return coordinates * self.noise_sds @ self.basis.T + self.means


def fit_projection(
    x: np.ndarray,
    copies: Iterable[np.ndarray],
    component_count: int,
    noise: float,
    noise_exponent: float,
) -> tuple[Projection, np.ndarray]:
    """Return the projection, and x and its copies under it as (versions, cases, components).

    A component's noise has an sd proportional to its own sd to the power ``noise_exponent``. The
    total ratio of signal to noise is that of a uniform noise of ``noise`` times the inputs' sd.
    The components come from x and the first copy; the other copies are read one at a time.
    """
    from sklearn.utils.extmath import randomized_svd

    copies = iter(copies)
    first = [x, *islice(copies, 1)]
    sample = np.concatenate([part[start :: len(first)] for start, part in enumerate(first)])
    means = sample.mean(axis=0, dtype=np.float64).astype(np.float32)
    sample -= means
    input_variance = np.einsum("ij,ij->i", sample, sample).mean(dtype=np.float64) / x.shape[1]
    _, _, directions = randomized_svd(
        sample, component_count, n_oversamples=OVERSAMPLING, n_iter=POWER_ITERATIONS, random_state=0
    )
    basis = np.ascontiguousarray(directions.T)
    project = Projection(means, basis, np.ones(len(directions), np.float32)).project
    first = list(map(project, first))
    del sample
    versions = np.stack([*first, *map(project, copies)])
    variances = np.einsum("vck,vck->k", versions, versions, dtype=np.float64)
    # The floor keeps a direction with no variance from amplifying rounding errors.
    noise_variances = np.maximum(variances, 1e-8 * variances.max()) ** noise_exponent
    noise_variances *= (variances / noise_variances).sum() / variances.sum()
    noise_sds = (noise * np.sqrt(input_variance * noise_variances)).astype(np.float32)
    versions /= noise_sds
    return Projection(means, basis, noise_sds), versions
