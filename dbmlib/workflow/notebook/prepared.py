"""A data set prepared for the experiments: subsampled and, if real-valued, encoded as bits."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ...datasets import Dataset, Split
from ...datasets.loading import CATALOGUE
from ...datasets.toys import average_by_toy
from ...diagnosis.measuring import compute_independent_log_p
from ...learning.augmentation import Augmentation
from ...learning.gaussian import GaussianRBM
from ...support import storage
from ...support.atomic import PathLike
from .projection import Projection

SPLITS = ("train", "valid", "test")
METADATA_FIELDS = ("name", "classes", "image_shape", "checksum", "notes", "train_on_validation")
OPTIONAL_PARTS: dict[str, type] = {
    "decoder": GaussianRBM,
    "projection": Projection,
    "layer": GaussianRBM,
}
TEST_ON_VALIDATION_NOTE = "The validation cases stand in for the test cases, which were not used."


@dataclass(frozen=True, eq=False)
class Prepared:
    name: str
    train: Split
    valid: Split
    test: Split
    classes: tuple[str, ...]
    image_shape: tuple[int, ...]
    checksum: str
    notes: tuple[str, ...]
    train_on_validation: bool
    decoder: GaussianRBM | None = None  # maps the bits back to the real-valued inputs
    # Set if the Gaussian layer learned on principal components:
    projection: Projection | None = None
    layer: GaussianRBM | None = None  # from the projection's coordinates to the bits
    versions: np.ndarray | None = None  # the coordinates of the fitting cases, and of their copies

    @classmethod
    def cut(
        cls,
        full: Dataset,
        train_cases: int | None,
        test_cases: int | None,
        train_on_validation: bool,
        test_on_validation: bool = False,
    ) -> Self:
        """Keep a fixed random choice of cases; ``test_cases`` also limits the validation split."""
        if any(np.isnan(split.x.min()) for split in (full.train, full.valid, full.test)):
            raise ValueError(
                "the data has missing values, and the workflow requires complete rows: impute them "
                'or remove their rows, or use the library with kinds="auto"'
            )
        if test_on_validation:
            if train_on_validation:
                raise ValueError("train_on_validation and test_on_validation cannot both be true")
            full = replace(full, test=full.valid, notes=(*full.notes, TEST_ON_VALIDATION_NOTE))
        return cls(
            train=_subsample_split(full.train, train_cases),
            valid=_subsample_split(full.valid, test_cases),
            test=_subsample_split(full.test, test_cases),
            train_on_validation=train_on_validation,
            **{name: getattr(full, name) for name in METADATA_FIELDS[:-1]},
        )

    @cached_property
    def fitting(self) -> Split:
        """The cases that models learn from."""
        if not self.train_on_validation:
            return self.train
        names = "x", "y", *(() if self.train.groups is None else ("groups",))
        parts = vars(self.train), vars(self.valid)
        return Split(**{name: np.concatenate([part[name] for part in parts]) for name in names})

    @property
    def augmentation(self) -> Augmentation | None:
        """The learners' ``augmentation`` argument, or None if there are no shifted copies."""
        if self.versions is None or len(self.versions) == 1:
            return None
        return Augmentation(self.versions, self.layer)

    @cached_property
    def generative_cases(self) -> np.ndarray:
        """The inputs of one generative training epoch: a random version of each fitting case."""
        if self.versions is None or self.layer is None:
            return self.fitting.x
        version_count, case_count, _ = self.versions.shape
        version_indices = np.random.default_rng(0).integers(version_count, size=case_count)
        return self.layer.encode(self.versions[version_indices, np.arange(case_count)])

    def find_nearest(self, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the index and the picture of the fitting case nearest to each sample.

        Shifted copies count too. A projected layer's sparse bits are compared by their angle, since
        by distance the cases with the fewest bits on would be nearest to everything.
        """
        from sklearn.metrics import pairwise_distances_argmin, pairwise_distances_argmin_min

        if self.versions is None or self.layer is None or self.projection is None:
            indices = pairwise_distances_argmin(samples, self.fitting.x)
            return indices, self.pictures(self.fitting.x[indices])
        matches = [
            pairwise_distances_argmin_min(samples, self.layer.encode(version), metric="cosine")
            for version in self.versions
        ]
        by_version, distances = map(np.array, zip(*matches, strict=True))
        best = distances.argmin(axis=0)
        indices = by_version[best, np.arange(len(samples))]
        return indices, self._to_images(self.projection.reconstruct(self.versions[best, indices]))

    def average_by_toy(self, values: np.ndarray) -> dict[str, list[Any]] | None:
        """Summarize one value for each test case by its toy, or return None if there are none."""
        return None if self.test.groups is None else average_by_toy(values, self.test.groups)

    def independent_units(self, bits: np.ndarray) -> float:
        """Return the mean log-probability of ``bits`` under independent Bernoulli inputs."""
        return compute_independent_log_p(self.fitting.x, bits)

    def standardised(self, noise: float = 1.0) -> tuple[np.ndarray, np.ndarray, float]:
        """Return the standardised fitting cases, their means, and the scale: ``noise`` × sd."""
        means = self.fitting.x.mean(axis=0, dtype=np.float64).astype(np.float32)
        x = self.fitting.x - means
        scale = noise * float(np.sqrt(np.einsum("ij,ij->i", x, x).mean() / x.shape[1]))
        x /= scale
        return x, means, scale

    def encoded(self, layer: GaussianRBM, means: np.ndarray, scale: float) -> Self:
        """Encode each split as ``layer``'s probabilities; sample held-out splits' bits once."""
        encoder = _build_encoder(layer, layer.weights / scale, means)
        decoder = replace(layer, weights=scale * layer.weights, means=scale * layer.means + means)
        return replace(self._encode_splits(encoder.encode), decoder=decoder)

    def encode_projected(
        self, layer: GaussianRBM, projection: Projection, versions: np.ndarray
    ) -> Self:
        """As ``encoded``, for a layer that learned on ``versions`` from ``fit_projection``."""
        bits = self._encode_splits(lambda x: layer.encode(projection.project(x)))
        weights = projection.basis * projection.noise_sds @ layer.weights
        decoder = replace(layer, weights=weights, means=projection.reconstruct(layer.means))
        return replace(bits, decoder=decoder, projection=projection, layer=layer, versions=versions)

    def _encode_splits(self, encode: Callable[[np.ndarray], np.ndarray]) -> Self:
        random = np.random.default_rng(0)

        def encode_split(split: Split) -> Split:
            x = encode(split.x)
            if split is self.train:
                return Split(x, split.y, groups=split.groups)
            bits = (random.random(x.shape, np.float32) < x).view(np.uint8)
            return Split(x, split.y, bits, split.y, groups=split.groups)

        train, valid, test = map(encode_split, (self.train, self.valid, self.test))
        return replace(self, train=train, valid=valid, test=test)

    def build_encoder(self, real: "Prepared", noise: float) -> GaussianRBM:
        """Return the layer that maps the inputs of ``real`` to these bits."""
        if self.projection is not None and self.layer is not None:
            weights = self.projection.basis / self.projection.noise_sds @ self.layer.weights
            return _build_encoder(self.layer, weights, self.projection.means)
        if self.decoder is None:
            raise ValueError("tune_gaussian_layer and shifted_copies require real_valued data")
        _, means, scale = real.standardised(noise)
        return _build_encoder(self.decoder, self.decoder.weights / scale**2, means)

    def pictures(self, x: np.ndarray, filters: bool = False) -> np.ndarray:
        """Return cases, or weight vectors if ``filters``, as (n, height, width) images."""
        if self.decoder is not None:
            x = x @ self.decoder.weights.T if filters else self.decoder.decode(x)
        return self._to_images(x)

    def _to_images(self, x: np.ndarray) -> np.ndarray:
        to_images = CATALOGUE[self.name].convert_to_images if self.name in CATALOGUE else None
        return to_images(x) if to_images else x.reshape(-1, *self.image_shape)

    def save(self, path: PathLike) -> None:
        parts = {name: getattr(self, name) for name in (*SPLITS, *OPTIONAL_PARTS)}
        tensors = {
            f"{name}.{field}": array
            for name, part in parts.items()
            if part is not None
            for field, array in vars(part).items()
            if array is not None
        }
        tensors |= {} if self.versions is None else {"versions": self.versions}
        metadata = {name: getattr(self, name) for name in METADATA_FIELDS}
        storage.write(path, "data set", tensors, {"about": metadata})

    @classmethod
    def load(cls, path: PathLike) -> Self:
        tensors, values = storage.read(path, "data set")
        versions = tensors.pop("versions", None)
        parts: dict[str, dict[str, np.ndarray]] = {}
        for key, array in tensors.items():
            name, field = key.split(".")
            parts.setdefault(name, {})[field] = array
        values = {k: tuple(v) if isinstance(v, list) else v for k, v in values["about"].items()}
        values |= {name: OPTIONAL_PARTS.get(name, Split)(**part) for name, part in parts.items()}
        return cls(**values, versions=versions)


def some_rows(available: int, row_count: int | None) -> np.ndarray | slice:
    """Select ``row_count`` rows with a fixed seed, or all for None. Some splits are sorted."""
    if row_count is None or row_count >= available:
        return slice(None)
    return np.random.default_rng(0).permutation(available)[:row_count]


def _build_encoder(layer: GaussianRBM, weights: np.ndarray, means: np.ndarray) -> GaussianRBM:
    return GaussianRBM(weights, means, layer.hidden_biases - means @ weights)


def _subsample_split(split: Split, cases: int | None) -> Split:
    rows, split = some_rows(len(split.x), cases), replace(split, ids=None)
    return replace(split, **{k: v[rows] for k, v in vars(split).items() if v is not None})
