"""Data augmentation: several versions of each training case, of which each epoch draws one."""

from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from ..support import checks
from ..support.storage import compute_fingerprint
from ..tables.columns import Columns, has_only_bits
from ..tables.encoding import encode_cases, has_missing_values


class Encoder(Protocol):
    """A ``GaussianRBM``, whose hidden probabilities are the learner's inputs."""

    @property
    def weights(self) -> np.ndarray: ...

    @property
    def hidden_biases(self) -> np.ndarray: ...


class Augmentation(NamedTuple):
    """With an ``encoder``, the versions are its inputs, and each batch is encoded on demand."""

    versions: np.ndarray  # (versions, cases, features)
    encoder: Encoder | None = None


AugmentationArgument = ArrayLike | tuple[ArrayLike, Encoder | None] | None


def validate_augmentation(
    augmentation: Any, columns: Columns, x: np.ndarray
) -> Augmentation | None:
    """Check a learner's ``augmentation`` argument against its encoded cases ``x``."""
    if augmentation is None:
        return None
    versions, encoder = augmentation, None
    is_pair = isinstance(augmentation, tuple) and len(augmentation) == 2
    if is_pair and (augmentation[1] is None or hasattr(augmentation[1], "hidden_biases")):
        versions, encoder = augmentation
    versions = checks.validate_finite_array("augmentation", versions, 3)
    if versions.shape[1] != len(x):
        raise ValueError(
            f"augmentation must have shape (versions, {len(x)}, inputs), with a row for each case "
            f"of x; got {versions.shape}"
        )
    if has_missing_values(x):
        raise ValueError("augmentation requires complete cases, but x has missing values")
    if encoder is None:
        units = encode_cases(columns, versions.reshape(-1, versions.shape[2]), name="augmentation")
        return Augmentation(units.reshape(len(versions), *x.shape))
    expected_shape = versions.shape[2], x.shape[1]
    if not has_only_bits(columns) or np.shape(encoder.weights) != expected_shape:
        raise ValueError(
            f"augmentation's encoder must map {expected_shape[0]} inputs to x's "
            f"{expected_shape[1]} bits, but its weights have shape {np.shape(encoder.weights)}"
        )
    return Augmentation(versions, encoder)


def get_augmentation_identity(augmentation: Augmentation | None) -> dict[str, str]:
    """Return the fingerprint that a checkpoint stores, or nothing without augmentation."""
    if augmentation is None:
        return {}
    versions, encoder = augmentation
    parameters = [] if encoder is None else [encoder.weights, encoder.hidden_biases]
    return {"augmentation": compute_fingerprint([versions, *parameters])}
