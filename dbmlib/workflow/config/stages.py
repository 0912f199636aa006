"""One record for each stage of the experiment. The plan, the rules and the report follow it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from . import schema
from .section import Section
from .workload import Config, Workload

TimeEstimate = Callable[[Workload, Config, str], float]  # seconds, from settings and variant
MemoryEstimate = Callable[[Workload, Config], float]  # bytes, from settings

# What a stage is about decides its inputs, its jobs and the parameters that tell them apart.
ABOUT: dict[str, type[Section]] = {
    "nothing": schema.OnResults,
    "files": schema.OnData,
    "inputs": schema.OnData,  # as they are, before any Gaussian layer
    "data": schema.OnSeed,
    "stack": schema.OnModel,
    "model": schema.OnModel,  # one: MFRec-1's, if it is run, with the first seed
    "models": schema.OnModel,  # each strategy's, with each seed
    "slowest model": schema.OnModels,
    "records": schema.OnRecords,
}


@dataclass(frozen=True)
class StageRecord:
    notebook: str
    about: str
    settings: type[Section] | None  # None leaves the checking to the notebook
    work: TimeEstimate = lambda costs, config, variant: 0.0
    job: type[Section] | None = None  # if its parameters are not those that ``about`` implies
    memory: MemoryEstimate = Workload.estimate_model_bytes
    question: str = ""  # its heading in the report, if it is no part of the paper
    strategy: str = ""  # the one whose model it needs
    is_enabled: Callable[[dict[str, Any]], object] = lambda settings: True  # given every stage's
    labelled: bool = False
    gpu: bool = True
    alone: bool = False  # it times its work, so no other job may run beside it
    priority: int = 0

    @property
    def parameters(self) -> type[Section]:
        return self.job or ABOUT[self.about]


LEARNING = {  # each builds on the last, and outputs a product
    "data": StageRecord(
        "01_data.ipynb", "files", schema.Data, memory=Workload.estimate_input_bytes, gpu=False
    ),
    "gaussian_layer": StageRecord(
        "02_gaussian_layer.ipynb",
        "inputs",
        schema.GaussianLayer,
        Workload.estimate_gaussian_layer_seconds,
        memory=Workload.estimate_input_bytes,
    ),
    "pretraining": StageRecord(
        "03_pretraining.ipynb",
        "data",
        schema.Pretraining,
        Workload.estimate_pretraining_seconds,
        schema.OnStack,
    ),
    "training": StageRecord(
        "04_training.ipynb", "stack", schema.Training, Workload.estimate_training_seconds
    ),
}
EXPERIMENTS = {
    "likelihood": StageRecord(  # first, since it is short and finishes a cell
        "05_likelihood.ipynb",
        "models",
        schema.Likelihood,
        Workload.estimate_likelihood_seconds,
        priority=3,
    ),
    "classification": StageRecord(
        "06_classification.ipynb",
        "models",
        schema.Classification,
        Workload.estimate_fine_tuning_seconds,
        schema.OnClassifier,
        memory=Workload.estimate_fine_tuning_bytes,
        labelled=True,
        priority=1,
    ),
    "baselines": StageRecord(
        "07_baselines.ipynb",
        "inputs",
        schema.Baselines,
        Workload.estimate_baseline_seconds,
        schema.OnBaseline,
        memory=Workload.estimate_baseline_bytes,
        labelled=True,
        gpu=False,
        priority=2,
    ),
    "inference": StageRecord(
        "08_inference.ipynb",
        "model",
        schema.Inference,
        Workload.estimate_inference_seconds,
        priority=3,
    ),
    "reverse_ais": StageRecord(
        "16_reverse_ais.ipynb",
        "model",
        schema.ReverseAis,
        Workload.estimate_reverse_ais_seconds,
        question="Can the likelihood be trusted?",
        is_enabled=lambda settings: settings["reverse_ais"]["cases"],
    ),
    "tightness": StageRecord(
        "09_tightness.ipynb",
        "model",
        schema.Tightness,
        Workload.estimate_tightness_seconds,
        strategy="MF-Full",
        is_enabled=lambda settings: (  # an RBM's bound is exact
            settings["tightness"]["cases_a_class"] and len(settings["pretraining"]["hidden"]) > 1
        ),
        priority=2,
    ),
    "timing": StageRecord(
        "10_timing.ipynb",
        "slowest model",
        schema.Timing,
        Workload.estimate_timing_seconds,
        memory=Workload.estimate_timing_bytes,
        alone=True,
    ),
    "rbm_learners": StageRecord(
        "12_rbm_learners.ipynb",
        "data",
        schema.RbmLearners,
        Workload.estimate_rbm_study_seconds,
        question="Which learner gives the best RBM?",
        alone=True,
    ),
    "reconstruction": StageRecord(
        "13_reconstruction.ipynb",
        "data",
        schema.Reconstruction,
        Workload.estimate_rbm_study_seconds,
        question="Does a small reconstruction error mean a high likelihood?",
    ),
    "bayesian": StageRecord(
        "14_bayesian.ipynb",
        "nothing",
        schema.Bayesian,
        Workload.estimate_bayesian_seconds,
        question="What does being Bayesian buy?",
        gpu=False,
    ),
    "scarce_labels": StageRecord(
        "15_scarce_labels.ipynb",
        "data",
        schema.ScarceLabels,
        Workload.estimate_scarce_labels_seconds,
        question="Which objective classifies best as labels get scarce?",
        labelled=True,
    ),
    "gated": StageRecord(
        "18_gated.ipynb",
        "nothing",
        schema.Gated,
        Workload.estimate_gated_seconds,
        question="Can hidden units stand for a transformation?",
        gpu=False,
    ),
    "defaults": StageRecord(
        "17_defaults.ipynb",
        "nothing",
        schema.Defaults,
        Workload.estimate_defaults_seconds,
        question="How good are the defaults on small data?",
        gpu=False,
    ),
}
STAGES = LEARNING | EXPERIMENTS
REPORT = StageRecord("11_report.ipynb", "records", Section, gpu=False)
WITHOUT_GPU = (*(name for name, stage in STAGES.items() if not stage.gpu), "report")
