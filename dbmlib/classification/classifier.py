"""A DBM unrolled into a classifier: what fine-tuning starts from, and what it returns."""

import copy
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..backend import Array, Backend, BackendChoice, get_backend
from ..inference.variational import iterate_marginal_batches
from ..model.dbm import DBM, deserialize_model, serialize_model
from ..model.strategies import DBN, STRATEGIES
from ..support import storage
from ..support.atomic import PathLike
from ..tables.encoding import encode_cases, has_missing_values
from .feedforward import Feedforward
from .labels import deserialize_classes, serialize_classes

KIND = "classifier"


@dataclass(frozen=True, eq=False)
class Classifier:
    """``history`` has a row an epoch: epoch, seconds, loss and any scores on ``valid``."""

    model: DBM  # unchanged by fine-tuning: it supplies the top marginals
    strategy: str
    classes: np.ndarray
    parameters: np.ndarray = field(repr=False)
    history: list[dict[str, float]] = field(default_factory=list, repr=False)

    def predict_proba(self, x: ArrayLike, *, backend: BackendChoice = None) -> np.ndarray:
        """(cases, classes) probabilities, in the order of ``classes``.

        Parameters
        ----------
        x : array (cases, inputs)
            Bits, or their probabilities; or a table, for a model with other kinds of column.
        backend : "cupy", "numba", "numpy" or None, default=None
            None takes ``DBMLIB_BACKEND``, or else the fastest that works.
        """
        return self._probabilities(encode_cases(self.model.columns, x), get_backend(backend))

    def _probabilities(self, x: np.ndarray, device: Backend) -> np.ndarray:
        inputs = self.inputs(x, device)
        log_p = self.network(device).compute_layer(-1, device.asarray(self.parameters), *inputs)
        return np.exp(device.to_host(log_p))

    def predict(self, x: ArrayLike, *, backend: BackendChoice = None) -> np.ndarray:
        """The likeliest label of each case.

        Parameters
        ----------
        x : array (cases, inputs)
            Bits, or their probabilities; or a table, for a model with other kinds of column.
        backend : "cupy", "numba", "numpy" or None, default=None
            None takes ``DBMLIB_BACKEND``, or else the fastest that works.
        """
        return self.classes[self.predict_proba(x, backend=backend).argmax(axis=1)]

    def save(self, path: PathLike) -> None:
        """Write the classifier, atomically, for ``dbmlib.load``.

        Parameters
        ----------
        path : path
            A safetensors file.
        """
        storage.write(path, KIND, *serialize_classifier(self))

    def network(self, backend: Backend) -> Feedforward:
        units = (*self.model.units, len(self.classes))
        return Feedforward(backend, units, _has_feedback(self.model, self.strategy))

    def inputs(self, x: np.ndarray, backend: Backend) -> tuple[Array, Array | None]:
        """Encoded cases on the device, and beside them the top layer's marginals."""
        if has_missing_values(x):
            x = self._impute_missing_values(x, backend)
        if not _has_feedback(self.model, self.strategy):
            return backend.asarray(x), None
        strategy = STRATEGIES[self.strategy]
        recognition = self.model.recognition if strategy.recognition else None
        marginals, first = backend.zeros((len(x), self.model.units[-1])), 0
        for _, layers, _ in iterate_marginal_batches(
            self.model, x, strategy.sweeps, recognition, backend
        ):
            marginals[first : first + len(layers[-1])] = layers[-1]
            first += len(layers[-1])
        return backend.asarray(x), marginals

    def _impute_missing_values(self, x: np.ndarray, backend: Backend) -> np.ndarray:
        """Fill missing values with their mean-field marginals; a DBN uses its bottom RBM."""
        model = self.model
        if self.strategy == DBN:
            model = DBM(model.weights[:1], model.biases[:2], kinds=model.columns)
        batches = iterate_marginal_batches(model, x, None, model.recognition, backend)
        return np.concatenate([backend.to_host(batch.marginals[0]) for batch in batches])


def serialize_classifier(classifier: Classifier) -> tuple[storage.Tensors, dict[str, Any]]:
    tensors, values = serialize_model(classifier.model)
    values |= {"strategy": classifier.strategy, "history": classifier.history}
    return tensors | {"tuned": classifier.parameters}, values | serialize_classes(
        classifier.classes
    )


def deserialize_classifier(tensors: storage.Tensors, values: dict[str, Any]) -> Classifier:
    tuned, classes = tensors.pop("tuned"), deserialize_classes(values)
    model = deserialize_model(tensors, values)
    return Classifier(model, values["strategy"], classes, tuned, values["history"])


def unroll(
    model: DBM, strategy: str, classes: np.ndarray, initial_sd: float, seed: int
) -> Classifier:
    """Untie the weights, so that the net starts out doing one more sweep of mean field."""
    if strategy != DBN and STRATEGIES[strategy].recognition and model.recognition is None:
        raise ValueError(f"{strategy} needs recognition weights, and this model has none")
    parts, weights = [], list(model.weights)
    if _has_feedback(model, strategy):
        parts.append(weights[-1].T)
        weights[:-2] = [2 * matrix for matrix in weights[:-2]]  # these get nothing from above
    for matrix, bias in zip(weights, model.biases[1:], strict=True):
        parts += [matrix, bias]
    softmax = np.random.default_rng(seed).normal(0, initial_sd, (model.units[-1], len(classes)))
    parts += [softmax, np.zeros(len(classes))]
    parameters = np.concatenate([part.ravel() for part in parts], dtype=np.float32)
    return Classifier(copy.deepcopy(model), strategy, classes, parameters)


def _has_feedback(model: DBM, strategy: str) -> bool:
    return strategy != DBN and len(model.weights) > 1
