"""A fitted estimator in a file: its model, beside its parameters and its findings."""

import json
from numbers import Integral
from typing import Any

import numpy as np

from ..classification.classifier import deserialize_classifier, serialize_classifier
from ..classification.labels import deserialize_classes, serialize_classes
from ..model.dbm import deserialize_model, serialize_model
from ..support import storage
from ..support.atomic import PathLike
from ..tables.columns import Columns

TUNED, CHAINS = "classifier.", "starts"
FITTED_NUMBERS = "seed_", "offset_"


def save_estimator(estimator: Any, path: PathLike) -> None:
    tensors, values = serialize_model(estimator.model_)
    names = getattr(estimator, "feature_names_in_", np.array([])).tolist()
    values |= {"inputs": getattr(estimator, "n_features_in_", None), "names": names}
    if hasattr(estimator, "classifier_"):
        tuned, values["classifier"] = serialize_classifier(estimator.classifier_)
        tensors |= {TUNED + name: tensor for name, tensor in tuned.items()}
        values |= serialize_classes(estimator.classes_)
    elif hasattr(estimator, "seed_"):
        name = "BoltzmannOutlierDetector" if hasattr(estimator, "offset_") else "BoltzmannImputer"
        fitted = {key: value for key, value in vars(estimator).items() if key in FITTED_NUMBERS}
        values |= {"type": name, "fitted": fitted}
    else:
        values |= {"log_z": estimator.log_z_, "doubts": estimator._doubts}
        tensors[CHAINS] = estimator._starts
    storage.write(
        path,
        storage.ESTIMATOR_KIND,
        tensors,
        values | {"parameters": _serialize_parameters(estimator)},
    )


def restore_estimator(
    estimator_type: type, tensors: storage.Tensors, values: dict[str, Any]
) -> Any:
    estimator = estimator_type(**values["parameters"])
    if "classifier" in values:
        tuned = {n.removeprefix(TUNED): tensors.pop(n) for n in [*tensors] if n.startswith(TUNED)}
        estimator.classifier_ = deserialize_classifier(tuned, values["classifier"])
        estimator.classes_ = deserialize_classes(values)
    elif "fitted" in values:
        vars(estimator).update({k: v for k, v in values["fitted"].items() if k in FITTED_NUMBERS})
    else:
        estimator.log_z_, estimator._doubts = values["log_z"], values["doubts"]
        estimator._starts = tensors.pop(CHAINS)
    estimator.model_ = deserialize_model(tensors, values)
    if values["inputs"] is not None:
        estimator.n_features_in_ = values["inputs"]
    if values["names"]:
        estimator.feature_names_in_ = np.array(values["names"], object)
    return estimator


def _serialize_parameters(estimator: Any) -> dict[str, Any]:
    """As JSON. They serve only to fit again, so a generator or a monitor is left out."""
    keywords = estimator.get_params(deep=False)
    if not isinstance(keywords["random_state"], Integral):
        keywords["random_state"] = None
    if isinstance(keywords["kinds"], Columns | dict):
        keywords["kinds"] = estimator.model_.columns.kinds

    def to_json_value(value: Any) -> Any:
        return (
            np.asarray(value).tolist()
            if isinstance(value, np.generic | np.ndarray | range)
            else None
        )

    return json.loads(json.dumps(keywords, default=to_json_value))
