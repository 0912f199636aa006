"""Open any file that a ``save`` method wrote."""

from typing import Any

from .classification import class_rbm, classifier
from .learning import belief_net, epk, gated, gaussian
from .model import dbm
from .support import checks, storage
from .support.atomic import PathLike


def _build_estimator(tensors: storage.Tensors, values: dict[str, Any]) -> Any:
    # Only this kind needs scikit-learn.
    from . import estimators
    from .estimators.files import restore_estimator

    untyped = "BoltzmannClassifier" if "classifier" in values else "BoltzmannMachine"
    name = checks.validate_choice("estimator", values.get("type", untyped), estimators.__all__)
    return restore_estimator(getattr(estimators, name), tensors, values)


BUILDERS = {
    storage.ESTIMATOR_KIND: _build_estimator,
    classifier.KIND: classifier.deserialize_classifier,
    class_rbm.KIND: class_rbm.deserialize_class_rbm,
    gated.KIND: gated.deserialize_gated_rbm,
    epk.KIND: lambda tensors, values: epk.WeightPosterior(**tensors),
}


def load(path: PathLike) -> Any:
    """What was saved: a model of any kind, a classifier, a posterior or an estimator.

    Parameters
    ----------
    path : path
        A safetensors file.

    Returns
    -------
    object
        Of the class whose ``save`` wrote the file.

    Examples
    --------
    >>> import dbmlib
    >>> model = dbmlib.DBM([[[2.0], [2.0]]], [[-1.0, -1.0], [-2.0]])
    >>> model.save("model.safetensors")
    >>> dbmlib.load("model.safetensors")
    DBM(2-1)
    """
    kind = storage.read_header(path).get("kind", dbm.KIND)
    if kind in BUILDERS:
        return storage.rebuild(path, kind, BUILDERS[kind])
    if kind == belief_net.KIND:
        return belief_net.DeepBeliefNet.load(path)
    if kind == gaussian.KIND:
        return gaussian.GaussianRBM.load(path)
    return dbm.load(path)
