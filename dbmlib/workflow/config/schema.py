"""The schema of the config files and of the notebooks' parameters. They share their names."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import fields
from functools import partial
from typing import Annotated, Any, Literal, get_args

import yaml
from pydantic import AfterValidator, Field, create_model, field_validator
from pydantic import NonNegativeFloat as Size
from pydantic import NonNegativeInt as Count
from pydantic import PositiveFloat as Rate
from pydantic import PositiveInt as Positive

from ...classification.finetuning import TuningSettings
from ...datasets import DATASETS
from ...datasets.file_loading import CUSTOM_DATASET_NAME
from ...learning.gaussian import GaussianSettings
from ...learning.pretraining import StackSettings
from ...learning.training import TrainingSettings
from ...model.strategies import DBN, STRATEGIES
from ...support.checks import validate_choice
from ...support.settings import Settings
from .section import Section

SCORES = ("likelihood", "classification")  # the experiments that a variation can have
SMALL_TASKS = "small_tasks"  # stands for the data set of the Bayesian experiment, which has its own
NAMES = (*DATASETS, CUSTOM_DATASET_NAME)
BASELINES = ("SVM", "K-NN")
LINEAR = "Linear"  # the linear classifier on a Gaussian layer's bits
METHODS = (*STRATEGIES, DBN, *BASELINES, LINEAR)


def _require_pattern(pattern: str, message: str) -> AfterValidator:
    def check_text(text: str) -> str:
        if not re.fullmatch(pattern, text, re.ASCII):
            raise ValueError(message)
        return text

    return AfterValidator(check_text)


def _require_choice(name: str, choices: Collection[str]) -> AfterValidator:
    return AfterValidator(lambda value: validate_choice(name, value, choices))


DatasetName = Annotated[str, _require_choice("data set", NAMES)]
StrategyName = Annotated[str, _require_choice("strategy", STRATEGIES)]
Tunable = Annotated[str, _require_choice("strategy", [*STRATEGIES, DBN])]
Baseline = Annotated[str, _require_choice("method", BASELINES)]
Score = Annotated[str, _require_choice("experiment", SCORES)]
NAME_RULE = "a name starts with a letter, and has only letters, digits and _"
Name = Annotated[str, _require_pattern(r"[A-Za-z]\w*", NAME_RULE)]
LEARNER_RULE = "a learner is CD, PCD or FPCD with its sweeps, like CD-3"
LearnerName = Annotated[str, _require_pattern(r"(CD|PCD|FPCD)-[1-9]\d*", LEARNER_RULE)]
RESULTS_RULE = "results must not contain braces, which Snakemake parses as a wildcard"
ResultsPath = Annotated[str, _require_pattern(r"[^{}]*", RESULTS_RULE)]
NonEmpty = Field(min_length=1)
Distinct = AfterValidator(lambda values: list(dict.fromkeys(values)))
Sizes = Annotated[list[Positive], NonEmpty, Distinct]
Rates = Annotated[list[Rate], NonEmpty, Distinct]
Layers = Annotated[list[Positive], NonEmpty]
Strategies = Annotated[list[StrategyName], NonEmpty, Distinct]
SampleSize = Annotated[int, Field(ge=2)]  # a standard deviation needs two values


# The settings of each stage. config/paper.yaml says what they mean.


class OwnData(Section):
    """The arguments of ``load_file``."""

    file: Annotated[str, NonEmpty]
    label: int | str | list[int | str] | None = None
    gaps: list[str | float] | None = None
    ids: int | str | None = None
    value_range: Annotated[list[float], Field(min_length=2, max_length=2)] | None = None
    ignore: list[int | str] = Field(default=[])
    split: int | str | None = None
    seed: Count = 0
    label_file: str | None = None
    valid_file: str | None = None
    valid_label_file: str | None = None
    test_file: str | None = None
    test_label_file: str | None = None
    array: str | None = None
    image_shape: list[Positive] | None = None
    header: bool | None = None
    decimal: str | None = None
    encoding: str | None = None

    @field_validator("*", mode="before")
    @classmethod
    def _read_text(cls, value: Any, info: Any) -> Any:
        """Names stay as they are written: "yes" or "a: b" can be a column's."""
        name = info.field_name
        if isinstance(value, str) and name in ("value_range", "image_shape", "header"):
            return yaml.safe_load(value)
        if name in ("label", "ids", "split", "ignore"):
            columns = value if isinstance(value, list | tuple) else [value]
            columns = [int(c) if re.fullmatch(r"-?\d+", str(c)) else c for c in columns]
            return columns if name == "ignore" or len(columns) > 1 else columns[0]
        return value


def _validate_own_data(values: dict[str, Any]) -> dict[str, Any]:
    return values and OwnData.parse(values, "own_data setting").model_dump(exclude_defaults=True)


class Data(Section):
    own_data: Annotated[dict[str, Any], AfterValidator(_validate_own_data)] = Field(default={})
    train_cases: Positive | None
    test_cases: Positive | None
    train_on_validation: bool
    test_on_validation: bool
    real_valued: bool
    valid_toys: list[int] = Field(default=[])
    even_lighting: bool = False
    one_scale: bool = False


def _apply_check(name: str, check: Callable[[str, Any], Any], value: Any) -> Any:
    return None if value is None else check(name, value)


def create_section(name: str, record: type[Settings], **extra: Any) -> type[Section]:
    """Return the schema of a learner's settings. ``extra`` adds fields, or replaces them."""
    specs = record.get_specs()
    definitions: dict[str, Any] = {}
    for field in fields(record):
        if field.name in specs and field.name not in ("strategy", "seed"):
            setting, annotation = specs[field.name][0], get_args(field.type)[0]
            if field.name in record.get_automatic_names():
                annotation = get_args(annotation)[0]  # the cost estimates need a value
            annotation = list[int] if annotation == Sequence[int] else annotation
            check = AfterValidator(partial(_apply_check, field.name, setting.check))
            definitions[field.name] = Annotated[annotation, check], field.default
    section = create_model(name, __base__=Section, **definitions | extra)
    section.record = record
    return section


GaussianLayer = create_section(
    "train_gaussian_rbm",
    GaussianSettings,
    epochs=Positive,
    noise=Rate,
    noise_exponent=(Size, 0.0),
    shifted_copies=(Count, 0),
)
Pretraining = create_section("pretrain", StackSettings, transform_columns=(bool, False))
Training = create_section(
    "train", TrainingSettings, epochs=Positive, curve_points=Count, curve_steps=Positive
)
Classification = create_section(
    "fine_tune",
    TuningSettings,
    epochs=Positive,
    keep_best=(bool, False),
    tune_gaussian_layer=(bool, False),
    shifted_copies=(Count, 0),
    tuning_seed=(Count | None, None),
)


class Likelihood(Section):
    steps: Positive
    runs: SampleSize


class Baselines(Section):
    tuning_cases: Positive
    costs: Annotated[list[Rate], NonEmpty]
    widths: Annotated[list[Rate], NonEmpty]


class Inference(Section):
    gibbs_sweeps: Positive
    counted: Count = 0


class Tightness(Likelihood):
    cases_a_class: Count


class ReverseAis(Section):
    steps: Sizes
    runs: SampleSize
    cases: Count
    runs_a_case: Positive


class Timing(Section):
    rounds: Positive
    updates: Positive
    full_size: bool


class RbmLearners(Likelihood):
    learners: Annotated[list[LearnerName], NonEmpty, Distinct]
    sizes: Sizes
    epochs: Positive
    rates: Rates
    pilot_epochs: Positive
    fall: Rate
    decay: Size
    centered: bool
    curve_points: Positive
    curve_steps: Positive


class Reconstruction(Section):
    sizes: Sizes
    epochs: Positive
    rate: Rate
    last_rate: Rate
    decay: Size
    centered: bool
    curve_points: Positive
    curve_steps: Positive


class Bayesian(Section):
    rbm_cases: Sizes
    rbm_seeds: SampleSize
    digit_cases: Sizes
    digit_seeds: SampleSize
    missing: Annotated[list[Annotated[float, Field(gt=0, lt=1)]], NonEmpty, Distinct]
    updates: Positive
    draws: Positive


class ScarceLabels(Section):
    labels: Sizes
    hidden: Positive
    updates: Positive
    rates: Rates
    generative_weights: Rates


class Gated(Section):
    """A config may omit this section, and then gets the notebook's own values."""

    side: Annotated[int, Field(ge=5)] = 8
    density: Annotated[float, Field(gt=0, lt=1)] = 0.1
    cases: Annotated[int, Field(ge=100)] = 5000
    hidden: Positive = 30
    factors: Positive = 100
    epochs: Positive = 150
    repeats: Positive = 1


class Defaults(Section):
    sets: Annotated[list[str], NonEmpty, Distinct]
    repeats: Positive
    plain: Annotated[list[Layers], NonEmpty]
    stopped: list[Layers]
    components: Sizes
    steps: Annotated[int, Field(ge=10)]


# Which job a notebook runs as, and what the workflow runs as a whole.


class OnResults(Section):
    results: str


class OnData(OnResults):
    variations: dict[str, Name]
    dataset: DatasetName


OnSeed = create_model("OnSeed", __base__=OnData, seed=Count)
OnStack = create_model("OnStack", __base__=OnData, kind=Literal["DBM", "DBN"], seed=Count)
OnModel = create_model("OnModel", __base__=OnData, strategy=StrategyName, seed=Count)
OnClassifier = create_model("OnClassifier", __base__=OnData, strategy=Tunable, seed=Count)
OnModels = create_model("OnModels", __base__=OnData, strategies=Strategies, seed=Count)
OnBaseline = create_model("OnBaseline", __base__=OnData, method=Baseline)
OnRecords = create_model("OnRecords", __base__=OnResults, records=list[str])


class Variation(Section):
    datasets: Annotated[list[DatasetName], NonEmpty, Distinct]
    strategies: Annotated[list[Tunable], Distinct]
    seeds: Annotated[list[Count], NonEmpty, Distinct]
    experiments: Annotated[list[Score], Distinct]


class OwnExperiment(Section):
    notebook: Annotated[str, NonEmpty]
    about: Literal["nothing", "data", "model", "models"]


class Study(Variation):
    scale: str
    results: ResultsPath
    own_data: Annotated[dict[str, Any], AfterValidator(_validate_own_data)]
    experiments: Annotated[list[str], Distinct]
    own_experiments: dict[Name, dict[str, Any]] = Field(default={})
    threads: Positive
    variations: dict[Name, dict[str, Any]]


# The tutorials' parameters.


class Comparison(Section):
    file: str
    label: int | str | list[int | str] | None
    value_range: list[float] | None
    options: dict[str, Any]
    strategies: Strategies
    hidden: Layers
    epochs: Positive
    tuning_epochs: Positive
    ais_steps: Positive
    seed: Count


class TrainedModel(Section):
    file: str
    gibbs_sweeps: Positive
    cases: Positive
    seed: Count


class BetterModels(Section):
    hidden: Layers
    epochs: Positive
    ais_steps: Positive
    seed: Count


class Estimators(Section):
    hidden: Positive
    epochs: Positive
    ais_steps: Positive


class Primer(Section):
    chains: Positive
    seed: Count


class FadingTopLayer(Section):
    updates: Positive
    seed: Count


class RecognitionGap(Section):
    results: str
    dataset: str
    targets: list[float]


class Paint(Section):
    file: str
    digit: Annotated[int, Field(ge=0, lt=1000)]
    sweeps: Positive
