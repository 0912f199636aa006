"""Fine-tuning that reaches below the Gaussian layer's bits, to the real values that it reads."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ...backend import Array, Backend, BackendChoice, get_backend
from ...classification.classifier import Classifier, unroll
from ...classification.feedforward import Feedforward
from ...classification.finetuning import Tuner, TuningSettings, fine_tune
from ...datasets import Split
from ...learning.gaussian import GaussianRBM
from ...model.dbm import DBM
from ...running import loop
from ..notebook.prepared import Prepared
from ..notebook.stage import Stage
from . import shifts


@dataclass(frozen=True, eq=False, kw_only=True)
class OverGaussianLayer(Classifier):
    """Its net begins with a copy of ``layer``. The top marginals come through ``layer`` itself."""

    layer: GaussianRBM

    def network(self, backend: Backend) -> Feedforward:
        upper = super().network(backend)
        return Feedforward(backend, (len(self.layer.weights), *upper.units), upper.feedback)

    def inputs(self, x: np.ndarray, backend: Backend) -> tuple[Array, Array | None]:
        return backend.asarray(x), super().inputs(self.layer.encode(x), backend)[1]

    def predict_proba(self, x: Any, *, backend: BackendChoice = None) -> np.ndarray:
        return self._probabilities(x, get_backend(backend))


def fine_tune_through(
    layer: GaussianRBM,
    model: DBM,
    x: np.ndarray,
    y: np.ndarray,
    strategy: str,
    valid: tuple[np.ndarray, np.ndarray] | None = None,
    **keywords: Any,
) -> Classifier:
    """``fine_tune`` on what ``layer`` encodes, with its weights learning too."""
    settings = TuningSettings(strategy, **keywords)
    backend = get_backend().get_reduced_precision_backend()
    upper = unroll(model, strategy, np.unique(y), settings.initial_sd, settings.seed)
    feedback = upper.network(backend).split(upper.parameters)[0]
    before, after = np.split(upper.parameters, [0 if feedback is None else feedback.size])
    parameters = np.concatenate([before, layer.weights.ravel(), layer.hidden_biases, after])
    start = OverGaussianLayer(upper.model, strategy, upper.classes, parameters, layer=layer)
    tuner = Tuner(start, x, y, settings, backend, valid)
    loop.run(tuner, f"Fine-tuning {strategy}", settings.checkpoint)
    return tuner.build_classifier()


def prepare(
    stage: Stage, bits: Prepared, tune_layer: bool, shifted_copies: int, seed: int
) -> tuple[Callable[..., Classifier], Prepared, Split]:
    """Return the fine-tuning function, the data as its net reads them, and its training cases."""
    real = stage.data(bits=False)
    layer = bits.build_encoder(real, stage.earlier_settings("gaussian_layer")["noise"])
    data = real if tune_layer else bits
    copies = shifts.generate_fitting_copies(stage, real.fitting.x, shifted_copies, seed)
    parts = [data.fitting.x, *(copies if tune_layer else map(layer.encode, copies))]
    cases = Split(np.concatenate(parts), np.tile(data.fitting.y, len(parts)))
    return partial(fine_tune_through, layer) if tune_layer else fine_tune, data, cases
