"""From the config files and the user's overrides to the jobs of a run and their settings."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product, takewhile
from pathlib import Path
from typing import Any

import yaml

from ...datasets.file_loading import CUSTOM_DATASET_NAME
from ...datasets.loading import CATALOGUE
from ...model.strategies import DBN, slowest
from ...support.checks import validate_choice
from . import own_data
from .layout import MAIN, Job
from .schema import BASELINES, NAMES, SCORES, SMALL_TASKS, OwnExperiment, Study, Variation
from .section import check_names
from .stages import EXPERIMENTS, LEARNING, STAGES, StageRecord

Settings = dict[str, dict[str, Any]]  # by stage


@dataclass(frozen=True)
class Branch:
    """The main run, or a variation on it: what it covers, and its settings by data set."""

    covers: Variation
    settings: dict[str, Settings]
    named: dict[str, Settings]  # only those that the config names


class Plan:
    """Three layers, each over the last: ``paper.yaml``, the scale's file, and ``overrides``.

    Within a layer, a data set's own section wins over the settings for all data sets. A variation
    is one more layer.
    """

    def __init__(self, directory: Path, overrides: Mapping[str, Any]) -> None:
        paths = {p.stem: p for p in (*directory.glob("*/*.yaml"), *directory.glob("*.yaml"))}
        scale = validate_choice("scale", overrides.get("scale", "demo"), sorted(paths))
        files = [path.read_text("utf-8") for path in (directory / "paper.yaml", paths[scale])]
        layers = [*map(yaml.safe_load, files), overrides]
        study: dict[str, Any] = {"scale": scale, "results": f"results/{scale}"}
        for layer in layers:
            study |= {key: layer[key] for key in Study.model_fields if key in layer}
        if study["own_data"] and "datasets" not in overrides:
            study["datasets"] = [CUSTOM_DATASET_NAME]
        self.study = Study.parse(study, "config key")
        experiments = self.study.own_experiments.items()
        custom = {name: _create_custom_stage(name, values) for name, values in experiments}
        self.stages = STAGES | custom
        for layer in layers:
            check_names(layer, [*Study.model_fields, *self.stages, *NAMES], "config key")
        for name in self.study.experiments:
            validate_choice("experiment", name, [*EXPERIMENTS, *custom])
        self.study.experiments = list(dict.fromkeys([*self.study.experiments, *custom]))
        own_data.compute_file_checksums(self.study.own_data)  # raises if a file is missing
        if CUSTOM_DATASET_NAME in self.study.datasets and not self.study.own_data:
            raise ValueError(
                f"the data set {CUSTOM_DATASET_NAME!r} needs own_data, like {{file: cases.csv}}"
            )
        layers.append({CUSTOM_DATASET_NAME: {"data": {"own_data": self.study.own_data}}})
        self.branches = {
            name: self._create_branch(name, layers, changes)
            for name, changes in {MAIN: {}, **self.study.variations}.items()
        }
        self.settings = self.branches[MAIN].settings
        self.jobs()  # refuses an empty plan now

    def job(
        self,
        stage: str,
        dataset: str | None = None,
        variant: str | None = None,
        seed: int | None = None,
        variation: str = MAIN,
    ) -> Job:
        """A variation shares each job with the first branch whose settings so far are the same."""
        if variation != MAIN:
            lineage = self._get_lineage(stage, str(dataset), variant, variation)
            variation = next(
                name
                for name in self.branches
                if self._get_lineage(stage, str(dataset), variant, name) == lineage
            )
        return Job(self.study.results, stage, dataset, variant, seed, variation)

    def get_bits_job(self, dataset: str, variation: str = MAIN) -> Job:
        """Return the job whose product is the DBM's input."""
        real_valued = self.branches[variation].settings[dataset]["data"]["real_valued"]
        return self.job("gaussian_layer" if real_valued else "data", dataset, variation=variation)

    def get_model_job(self, dataset: str, strategy: str, seed: int, variation: str = MAIN) -> Job:
        """Return the job whose product is the model to evaluate."""
        stage = "pretraining" if strategy == DBN else "training"
        return self.job(stage, dataset, strategy, seed, variation)

    def inputs(self, job: Job) -> list[Job]:
        """Return the jobs whose products ``job`` reads. This defines the dependency graph."""
        dataset, variation, about = str(job.dataset), job.variation, self.stages[job.stage].about
        if about in ("nothing", "files"):
            return []
        if about == "inputs":
            return [self.job("data", dataset, variation=variation)]
        bits = self.get_bits_job(dataset, variation)
        if about == "data":
            return [bits]
        if about == "stack":
            return [bits, self.job("pretraining", dataset, "DBM", job.seed, variation)]
        strategy = job.variant or slowest(self.study.strategies)
        settings = self.branches[variation].settings[dataset][job.stage]
        below_bits = settings.get("tune_gaussian_layer") or settings.get("shifted_copies")
        real = [self.job("data", dataset, variation=variation)] if below_bits else []
        return [*real, bits, self.get_model_job(dataset, strategy, job.seed or 0, variation)]

    def jobs(self) -> list[Job]:
        """Return every job whose record the report reads."""
        jobs: list[Job] = []
        for dataset in self.study.datasets:
            for name, branch in self.branches.items():
                if dataset in branch.covers.datasets:
                    jobs += self._iterate_comparison_jobs(dataset, name)
                if name == MAIN:
                    jobs += self._iterate_extra_jobs(dataset)
        for name in self._select_experiments(SMALL_TASKS, "nothing"):
            jobs.append(self.job(name, SMALL_TASKS))
        if all(job.stage in ("data", "gaussian_layer") for job in jobs):
            raise ValueError("there is nothing to run: name some strategies, or an RBM experiment")
        return list(dict.fromkeys(jobs))

    def parameters(self, job: Job) -> dict[str, Any]:
        """Return the notebook's parameters. A change to any of them reruns the job."""
        if job.dataset is None:
            return {"results": job.results, "records": [other.name for other in self.jobs()]}
        owners = {
            stage: self.job(stage, job.dataset, job.variant, variation=job.variation).variation
            for stage in self._get_lineage(job.stage, job.dataset, job.variant, job.variation)
        }
        known = {
            "results": job.results,
            "variations": {stage: name for stage, name in owners.items() if name != MAIN},
            "dataset": job.dataset,
            "seed": job.seed,
            **dict.fromkeys(("strategy", "kind", "method"), job.variant),
            "strategies": self.study.strategies,
        }
        settings = self.branches[job.variation].named[job.dataset][job.stage]
        if job.variant == "K-NN":
            settings = {}  # they are all the SVM's
        job_keys = self.stages[job.stage].parameters.model_fields
        return {name: known[name] for name in job_keys} | settings

    def _create_branch(self, name: str, layers: list[Any], changes: Mapping[str, Any]) -> Branch:
        """A variation covers nothing that the main run leaves out, except seeds."""
        where, study = f"key of variation {name!r},", self.study
        check_names(changes, [*Variation.model_fields, *LEARNING, *SCORES, *NAMES], where)
        complete = {key: getattr(study, key) for key in Variation.model_fields}
        complete["experiments"] = [stage for stage in study.experiments if stage in SCORES]
        covers = Variation.parse({key: changes.get(key, complete[key]) for key in complete}, where)
        complete["strategies"] = [*study.strategies, *[DBN] * ("baselines" in study.experiments)]
        for key in ("datasets", "strategies", "experiments"):
            setattr(covers, key, [item for item in getattr(covers, key) if item in complete[key]])
        branch, layers = Branch(covers, {}, {}), [*layers, changes]
        for dataset in (*NAMES, SMALL_TASKS):
            branch.settings[dataset], branch.named[dataset] = self._merge_settings(dataset, layers)
            if dataset in covers.datasets:
                _check_real_inputs(dataset, branch.settings[dataset])
        return branch

    def _merge_settings(self, dataset: str, layers: list[Any]) -> tuple[Settings, Settings]:
        """Return each stage's settings with their defaults, and without them."""
        merged: Settings = {stage: {} for stage in self.stages} | {"data": {"own_data": {}}}
        for layer in layers:
            sections = _require_mapping(layer.get(dataset, {}), dataset)
            check_names(sections, self.stages, f"section of {dataset}")
            for stage, settings in merged.items():
                settings |= _require_mapping(layer.get(stage, {}), stage)
                settings |= _require_mapping(sections.get(stage, {}), f"{dataset}.{stage}")
        complete = dict(merged)
        for stage, values in merged.items():
            if section := self.stages[stage].settings:
                # A config fixes the recipe: what it omits is never chosen from the data.
                absent = section.get_absent_values()
                fixed = {k: absent[k] for k in section.record.get_automatic_names() if k in absent}
                checked = section.parse(fixed | values, f"{stage} setting")
                complete[stage] = checked.model_dump()
                merged[stage] = checked.model_dump(exclude_unset=True)
        return complete, merged

    def _get_lineage(
        self, stage: str, dataset: str, variant: str | None, variation: str
    ) -> Settings:
        """Return the settings of a job, and of every job that it builds on."""
        settings = self.branches[variation].settings[dataset]
        earlier = takewhile(lambda name: name != stage, LEARNING)
        unused = {"gaussian_layer": not settings["data"]["real_valued"], "training": variant == DBN}
        return {name: settings[name] for name in [*earlier, stage] if not unused.get(name)}

    def _iterate_comparison_jobs(self, dataset: str, variation: str) -> Iterator[Job]:
        covers = self.branches[variation].covers
        yield self.job("data", dataset, variation=variation)
        yield self.get_bits_job(dataset, variation)
        for seed in covers.seeds if covers.strategies else []:
            yield self.job("pretraining", dataset, "DBM", seed, variation)
            yield from (self.get_model_job(dataset, s, seed, variation) for s in covers.strategies)
            for stage, strategy in product(covers.experiments, covers.strategies):
                if self._is_applicable(stage, dataset) and (stage, strategy) != ("likelihood", DBN):
                    yield self.job(stage, dataset, strategy, seed, variation)

    def _iterate_extra_jobs(self, dataset: str) -> Iterator[Job]:
        """Yield the jobs of the experiments that only the main run has."""
        seeds, strategies = self.study.seeds, self.study.strategies
        if self._select_experiments(dataset, "inputs"):  # the baselines
            for seed in seeds:
                yield self.get_model_job(dataset, DBN, seed)
                yield self.job("classification", dataset, DBN, seed)
            yield from (self.job("baselines", dataset, method) for method in BASELINES)
        pictured = "MFRec-1" if "MFRec-1" in strategies else next(iter(strategies), "")
        for name in self._select_experiments(dataset, "model"):
            if (strategy := self.stages[name].strategy or pictured) in strategies:
                yield self.job(name, dataset, strategy, seeds[0])
        for name in self._select_experiments(dataset, "models"):
            yield from (self.job(name, dataset, *each) for each in product(strategies, seeds))
        for about in ("slowest model", "data") if strategies else ("data",):
            for name in self._select_experiments(dataset, about):
                yield self.job(name, dataset, None, seeds[0])

    def _select_experiments(self, dataset: str, about: str) -> list[str]:
        return [
            name
            for name, stage in self.stages.items()
            if name in self.study.experiments and stage.about == about
            if self._is_applicable(name, dataset) and stage.is_enabled(self.settings[dataset])
        ]

    def _is_applicable(self, stage: str, dataset: str) -> bool:
        if dataset == CUSTOM_DATASET_NAME and self.stages[stage].labelled:
            return "label" in self.study.own_data or "label_file" in self.study.own_data
        return True


def _check_real_inputs(dataset: str, settings: Settings) -> None:
    bits, spec = not settings["data"]["real_valued"], CATALOGUE.get(dataset)
    if bits and spec and spec.real_valued:
        raise ValueError(f"{spec.title}'s inputs are not bits: its real_valued must be true")
    layer, tuning = {} if bits else settings["gaussian_layer"], settings["classification"]
    if (layer.get("shifted_copies") or tuning.get("shifted_copies")) and dataset != "norb":
        raise ValueError(f"shifted_copies are of NORB's images, and not of {dataset}")
    for name in ("shifted_copies", "noise_exponent"):
        if layer.get(name) and not layer.get("components"):
            raise ValueError(f"gaussian_layer setting {name}={layer[name]} requires components")
    if tuning.get("tune_gaussian_layer") and bits:
        raise ValueError(f"tune_gaussian_layer needs real_valued data, and {dataset} is bits")


def _create_custom_stage(name: str, values: Mapping[str, Any]) -> StageRecord:
    if name in (*STAGES, *NAMES, *Study.model_fields, "report"):
        raise ValueError(f"own_experiments needs another name than {name!r}, which is taken")
    experiment = OwnExperiment.parse(values, f"key of own experiment {name!r},")
    return StageRecord(experiment.notebook, experiment.about, settings=None)


def _require_mapping(section: Any, name: str) -> Mapping[str, Any]:
    if not isinstance(section, Mapping):
        raise ValueError(f"config key {name!r} must hold settings, like {{epochs: 5}}: {section!r}")
    return section
