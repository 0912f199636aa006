"""The model and its recognition weights as NumPy arrays, and their file format."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..support import checks, storage
from ..support.atomic import PathLike
from ..units.columns import (
    Columns,
    build_bit_columns,
    deserialize_columns,
    has_only_bits,
    serialize_columns,
)
from ..units.type_inference import Kinds, build_declared_columns
from .clusters import Clusters

KIND = "model"
CLUSTER_TENSORS = ("cluster_means", "cluster_sizes")


class Recognition:
    """The weights R and biases r of the bottom-up pass (Eqs. 8-10), one pair per hidden layer."""

    def __init__(self, weights: Sequence[ArrayLike], biases: Sequence[ArrayLike]) -> None:
        self.weights = _copy_arrays("recognition weights", weights, 2)
        self.biases = _copy_arrays("recognition biases", biases, 1)


class DBM:
    """A Boltzmann machine in layers, with energy ``-Σ s[l] W[l] s[l+1] - Σ b[l] s[l]``.

    One hidden layer makes it an RBM. The parameters are kept as float32 copies.

    Parameters
    ----------
    weights : sequence of arrays (units[l], units[l + 1])
        The weight matrices, from the bottom layer up.
    biases : sequence of arrays (units[l],)
        The bias vectors, starting with the visible layer's.
    kinds : str, sequence or None, default=None
        The types of the visible units: "gaussian"; a list that has for each column
        "bit", "gaussian" or its categories; or another model's ``columns``. None makes every
        visible unit binary.
    recognition : recognition weights or None, default=None
        Recognition weights to save with the model, e.g. another model's ``recognition``. None
        stores none.
    settings : mapping or None, default=None
        Training settings to save with the model, as JSON values. None stores an empty mapping.

    Examples
    --------
    >>> import dbmlib
    >>> model = dbmlib.DBM([[[2.0], [2.0]]], [[-1.0, -1.0], [-2.0]])
    >>> model.units
    (2, 1)
    """

    _columns: Columns | None = None
    clusters: Clusters | None = None  # of the training cases, if a learner made the model

    def __init__(
        self,
        weights: Sequence[ArrayLike],
        biases: Sequence[ArrayLike],
        *,
        kinds: Kinds = None,
        recognition: Recognition | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        self.weights = _copy_arrays("weights", weights, 2)
        self.biases = _copy_arrays("biases", biases, 1)
        self.recognition = copy.deepcopy(recognition)
        self.settings = dict(settings or {})
        if kinds is not None and self.biases:
            self._columns = build_declared_columns(kinds, self.units[0])
        check_model(self)

    @classmethod
    def from_sklearn(cls, rbm: Any) -> Self:
        """Build an RBM from a fitted ``sklearn.neural_network.BernoulliRBM``.

        Parameters
        ----------
        rbm : BernoulliRBM
            The fitted estimator whose parameters are copied.
        """
        if not hasattr(rbm, "intercept_visible_"):
            raise ValueError(f"rbm must be a fitted BernoulliRBM, not {rbm!r}")
        return cls([rbm.components_.T], [rbm.intercept_visible_, rbm.intercept_hidden_])

    @property
    def units(self) -> tuple[int, ...]:
        """The size of each layer, visible first."""
        return tuple(len(bias) for bias in self.biases)

    @property
    def columns(self) -> Columns:
        """The visible columns' metadata: ``names``, ``kinds``, ``units``, ``centres``, ``sds``.

        Its ``table(x)`` turns visible units into a data frame.
        """
        return self._columns or build_bit_columns(self.units[0])

    def __repr__(self) -> str:
        extra = "" if has_only_bits(self.columns) else f", on {self.columns}"
        extra += "" if self.recognition is None else ", with recognition weights"
        return f"DBM({'-'.join(map(str, self.units))}{extra})"

    def save(self, path: PathLike) -> None:
        """Write the model, atomically, for ``dbmlib.load``.

        Parameters
        ----------
        path : path
            The safetensors file to write.
        """
        storage.write(path, KIND, *serialize_model(self))


def serialize_model(model: DBM) -> tuple[storage.Tensors, dict[str, Any]]:
    check_model(model)
    tensors, values = serialize_columns(model.columns)
    tensors |= _name_tensors("W", model.weights, 1) | _name_tensors("b", model.biases, 0)
    if model.recognition is not None:
        tensors |= _name_tensors("R", model.recognition.weights, 1)
        tensors |= _name_tensors("r", model.recognition.biases, 1)
    if model.clusters is not None:
        tensors |= dict(zip(CLUSTER_TENSORS, model.clusters, strict=True))
    return tensors, {"settings": model.settings, **values}


def deserialize_model(tensors: storage.Tensors, values: dict[str, Any]) -> DBM:
    depth = max(1, sum(name.startswith("W") for name in tensors))

    def pop_tensors(prefix: str, first_index: int) -> list[np.ndarray]:
        return [tensors.pop(f"{prefix}{layer}") for layer in range(first_index, depth + 1)]

    weights, biases, kinds = (
        pop_tensors("W", 1),
        pop_tensors("b", 0),
        deserialize_columns(tensors, values),
    )
    recognition = Recognition(pop_tensors("R", 1), pop_tensors("r", 1)) if "R1" in tensors else None
    clusters = Clusters(*map(tensors.pop, CLUSTER_TENSORS)) if "cluster_means" in tensors else None
    if tensors:
        raise ValueError(f"it has unexpected tensors: {', '.join(tensors)}")
    settings = values.get("settings")
    model = DBM(weights, biases, kinds=kinds, recognition=recognition, settings=settings)
    model.clusters = clusters
    check_model(model)
    return model


def load(path: PathLike) -> DBM:
    return storage.rebuild(path, KIND, deserialize_model)


def copy_with_weights(model: DBM, weights: Sequence[ArrayLike]) -> DBM:
    """Return a deep copy of ``model`` with its weights replaced by ``weights``."""
    other = copy.deepcopy(model)
    other.weights = _copy_arrays("weights", weights, 2)
    return other


def validate_model(model: Any) -> DBM:
    """Validate ``model`` and return it as a DBM, converting a ``GaussianRBM``."""
    model = model._as_dbm() if hasattr(model, "_as_dbm") else model
    check_model(model)
    return model


def check_model(model: DBM) -> None:
    """Raise ValueError if ``model`` has non-finite parameters or inconsistent shapes.

    Every entry point calls this, because users can modify a model's arrays.
    """
    if not isinstance(model, DBM):
        hint = ": use DBM.from_sklearn" if hasattr(model, "intercept_visible_") else ""
        raise ValueError(f"the model must be a DBM, not a {type(model).__name__}{hint}")
    if not model.weights or len(model.biases) != len(model.weights) + 1:
        raise ValueError(
            "a model needs at least one weight matrix, and one more bias vector than matrices, "
            f"but has {len(model.weights)} weights and {len(model.biases)} biases"
        )
    for depth, bias in enumerate(model.biases):
        checks.validate_finite_array(f"biases[{depth}]", bias, 1)
    for depth, matrix in enumerate(model.weights):
        shape = checks.validate_finite_array(f"weights[{depth}]", matrix, 2).shape
        if shape != model.units[depth : depth + 2]:
            raise ValueError(
                f"weights[{depth}] has shape {shape}, but the biases of the layers that it joins "
                f"have sizes {model.units[depth : depth + 2]}"
            )
    if len(model.columns.sds) != model.units[0]:
        raise ValueError(
            f"the model's kinds define {len(model.columns.sds)} visible units, but its biases "
            f"have size {model.units[0]}"
        )
    if model.recognition is not None:
        validate_recognition(model.recognition, model)
    if model.clusters is not None:
        shape = checks.validate_finite_array("the clusters' means", model.clusters.means, 2).shape
        if shape != (expected := (len(model.clusters.sizes), model.units[0])):
            raise ValueError(
                f"the clusters' means have shape {shape}, but the model requires {expected}: "
                "set model.clusters to None"
            )


def validate_recognition(recognition: Recognition, model: DBM) -> None:
    if not isinstance(recognition, Recognition):
        raise ValueError(
            "recognition must be recognition weights, such as model.recognition, or have a guess "
            f"method, not a {type(recognition).__name__}"
        )
    weights = _validate_arrays("recognition weights", recognition.weights, 2)
    biases = _validate_arrays("recognition biases", recognition.biases, 1)
    actual = [array.shape for array in (*weights, *biases)]
    expected = [np.shape(array) for array in (*model.weights, *model.biases[1:])]
    if actual != expected:
        raise ValueError(f"recognition has shapes {actual}, but the model requires {expected}")


def compute_model_fingerprint(model: DBM) -> str:
    """Return a checksum of all parameters, including the recognition weights."""
    arrays = [*model.weights, *model.biases]
    if model.recognition is not None:
        arrays += [*model.recognition.weights, *model.recognition.biases]
    return storage.compute_fingerprint(arrays)


def _copy_arrays(name: str, arrays: Sequence[ArrayLike], dimensions: int) -> list[np.ndarray]:
    return [array.copy() for array in _validate_arrays(name, arrays, dimensions)]


def _validate_arrays(name: str, arrays: Sequence[ArrayLike], dimensions: int) -> list[np.ndarray]:
    if not isinstance(arrays, Iterable):
        raise ValueError(f"{name} must be a list of arrays, one per layer, not {arrays!r}")
    return [
        checks.validate_finite_array(f"{name}[{i}]", array, dimensions)
        for i, array in enumerate(arrays)
    ]


def _name_tensors(prefix: str, arrays: list[np.ndarray], first_index: int) -> storage.Tensors:
    return {f"{prefix}{layer}": array for layer, array in enumerate(arrays, first_index)}
