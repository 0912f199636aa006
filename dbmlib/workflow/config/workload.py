"""How large a data set's jobs are, and how long they take at given speeds."""

from itertools import pairwise
from typing import Any, NamedTuple

from ...datasets.loading import CATALOGUE
from ...model.strategies import STRATEGIES
from . import own_data, paper

SMALL_SHAPE = 500, 500, 500, 64, 10
MAX_FULL_KERNEL_CASES = 25_000  # 5 GB, in the SVM

# What is assumed, where only a trained model could tell.
EVALUATIONS_PER_SEARCH = 2
LIBSVM_SLOWDOWN = 6  # against BLAS on the whole kernel, though it needs only the support vectors'

Config = dict[str, Any]  # one stage's settings


class Speeds(NamedTuple):
    """Seconds for one case and one weight."""

    sweep: float  # of Gibbs sampling, whose states are sparse
    product: float  # of dense matrices


SLOW_CORE = Speeds(4e-10, 4e-10)  # well below any recent core's


class Workload:
    def __init__(
        self, dataset: str, settings: dict[str, Config], speeds: Speeds = SLOW_CORE
    ) -> None:
        self.settings, self.speeds, data = settings, speeds, settings["data"]
        shape = CATALOGUE[dataset].shape if dataset in CATALOGUE else SMALL_SHAPE
        if custom := own_data.try_load_dataset(data):
            cases = (len(split.x) for split in (custom.train, custom.valid, custom.test))
            shape = (*cases, custom.train.x.shape[1], max(1, len(custom.classes)))
        train, valid, test, self.inputs, self.classes = shape
        self.values = (train + valid + test) * self.inputs
        self.valid, self.test = (min(n, data["test_cases"] or n) for n in (valid, test))
        self.test = self.valid if data["test_on_validation"] else self.test
        self.cases = min(train, data["train_cases"] or train)
        self.cases += self.valid * data["train_on_validation"]
        visible = settings["gaussian_layer"]["hidden"] if data["real_valued"] else self.inputs
        self.units = (visible, *settings["pretraining"]["hidden"])
        self.layers = [below * above for below, above in pairwise(self.units)]
        self.weights = sum(self.layers)

    # The bytes that stages require

    def estimate_model_bytes(self, config: Config) -> float:
        return 12 * (self.cases + self.valid + self.test) * sum(self.units) + 100 * self.weights

    def estimate_input_bytes(self, config: Config) -> float:
        return 16 * self.values + 50 * self.inputs * config.get("hidden", 0)

    def estimate_baseline_bytes(self, config: Config) -> float:
        kernel = 8 * min(self.cases, MAX_FULL_KERNEL_CASES) ** 2
        return self.estimate_input_bytes(config) + 1e9 + kernel

    def estimate_fine_tuning_bytes(self, config: Config) -> float:
        needed = self.estimate_model_bytes(config)
        copies, through = config["shifted_copies"], config["tune_gaussian_layer"]
        if copies or through:
            # It also holds the real values, and for copies the pixels that they came from.
            needed += (16 + 12 * bool(copies)) * self.values
            needed += 12 * copies * self.cases * (sum(self.units) + through * self.inputs)
            needed += 100 * through * self.inputs * self.units[0]
        return needed

    def estimate_timing_bytes(self, config: Config) -> float:
        return self.estimate_model_bytes(config) + 3e9 * config["full_size"]

    # The seconds that pieces of work take

    def estimate_sweep_seconds(self, cases: float, weights: int | None = None) -> float:
        return cases * (weights or self.weights) * self.speeds.sweep

    def estimate_product_seconds(self, cases: float, weights: int | None = None) -> float:
        return cases * (weights or self.weights) * self.speeds.product

    def estimate_rbm_seconds(self, cases: float, weights: int, k: float = 1) -> float:
        sampling = self.estimate_sweep_seconds(cases * (k + 0.5), weights)
        return sampling + self.estimate_product_seconds(2 * cases, weights)

    def estimate_mean_field_seconds(self, cases: float, name: str = "MF-Full") -> float:
        sweeps = STRATEGIES[name].sweeps if name in STRATEGIES else 0
        sweep_count = paper.SWEEPS_TO_CONVERGE / 2 if sweeps is None else sweeps
        return self.estimate_product_seconds(cases * sweep_count)

    def estimate_update_seconds(self, count: float, name: str) -> float:
        config = self.settings["training"]
        cases = count * config["batch_size"]
        has_recognition = name in STRATEGIES and STRATEGIES[name].recognition
        sampling = self.estimate_sweep_seconds(count * config["chains"] * config["gibbs_sweeps"])
        gradient = self.estimate_product_seconds(cases * (5 if has_recognition else 3))
        return sampling + gradient + self.estimate_mean_field_seconds(cases, name)

    # The seconds that stages take

    def estimate_gaussian_layer_seconds(self, config: Config, variant: str) -> float:
        cases = config["epochs"] * self.cases
        return self.estimate_product_seconds(5 * cases, self.inputs * config["hidden"])

    def estimate_pretraining_seconds(self, config: Config, variant: str) -> float:
        cases, (bottom, *upper) = config["epochs"] * self.cases, self.layers
        mean_k = (1 + config["epochs"] / config["epochs_per_k"]) / 2
        upper_seconds = sum(self.estimate_rbm_seconds(cases, weights, mean_k) for weights in upper)
        return self.estimate_rbm_seconds(cases, bottom) + upper_seconds

    def estimate_training_seconds(self, config: Config, variant: str) -> float:
        update_count = config["epochs"] * self.cases / config["batch_size"]
        annealing = self.estimate_sweep_seconds(100 * config["curve_steps"])
        curve = config["curve_points"] * (annealing + self.estimate_mean_field_seconds(2000))
        return self.estimate_update_seconds(update_count, variant) + curve

    def estimate_likelihood_seconds(self, config: Config, variant: str) -> float:
        diagnosing = 50 * config["steps"] + 1000 * min(self.test, 1500)
        sampling = self.estimate_sweep_seconds(1.2 * config["steps"] * config["runs"] + diagnosing)
        return sampling + self.estimate_mean_field_seconds(self.valid + self.test)

    def estimate_fine_tuning_seconds(self, config: Config, variant: str) -> float:
        searches = 0 if config["adam_rate"] else config["line_searches"]
        cases = max(1, config["epochs"] - config["softmax_epochs"]) * self.cases
        cases *= (1 + EVALUATIONS_PER_SEARCH * searches) * (1 + config["shifted_copies"])
        weights = self.weights + config["tune_gaussian_layer"] * self.inputs * self.units[0]
        inference = self.estimate_mean_field_seconds(self.cases + self.test, variant)
        return self.estimate_product_seconds(4 * cases, weights) + inference

    def estimate_baseline_seconds(self, config: Config, variant: str) -> float:
        pairs = self.cases * self.test
        if variant == "SVM":
            tuning = 2 * len(config["costs"]) * len(config["widths"]) * config["tuning_cases"] ** 2
            pairs += self.cases**2 + min(tuning, 100 * self.cases**2)
            pairs *= LIBSVM_SLOWDOWN if self.cases > MAX_FULL_KERNEL_CASES else 1
        return self.estimate_product_seconds(2 * pairs, self.inputs)

    def estimate_inference_seconds(self, config: Config, variant: str) -> float:
        return self.estimate_sweep_seconds((100 + config["counted"]) * config["gibbs_sweeps"])

    def estimate_reverse_ais_seconds(self, config: Config, variant: str) -> float:
        run_count = config["runs"] + config["cases"] * config["runs_a_case"]
        return self.estimate_sweep_seconds(sum(config["steps"]) * run_count)

    def estimate_tightness_seconds(self, config: Config, variant: str) -> float:
        run_count = config["cases_a_class"] * self.classes * config["runs"]
        return self.estimate_sweep_seconds(config["steps"] * run_count / 2)

    def estimate_timing_seconds(self, config: Config, variant: str) -> float:
        cases = 100 * config["full_size"] * config["rounds"]
        updates = sum(self.estimate_update_seconds(config["updates"], name) for name in STRATEGIES)
        return self.estimate_product_seconds(cases, 2 * 10**9) + updates

    def estimate_rbm_study_seconds(self, config: Config, variant: str) -> float:
        ks = [int(name.split("-")[1]) for name in config.get("learners", ["CD-1", "PCD-1"])]
        epochs = config["epochs"] + len(config.get("rates", [])) * config.get("pilot_epochs", 0)
        steps = config["curve_points"] * config["curve_steps"] + config.get("steps", 0)
        weights = self.units[0] * sum(config["sizes"])
        training = sum(self.estimate_rbm_seconds(epochs * self.cases, weights, k) for k in ks)
        return training + len(ks) * self.estimate_sweep_seconds(100 * steps, weights)

    def estimate_scarce_labels_seconds(self, config: Config, variant: str) -> float:
        objective_count = 2 + len(config["generative_weights"])
        updates = len(config["labels"]) * len(config["rates"]) * objective_count * config["updates"]
        return self.estimate_rbm_seconds(200 * updates, self.units[0] * config["hidden"])

    def estimate_gated_seconds(self, config: Config, variant: str) -> float:
        cases = 3 * config["repeats"] * config["epochs"] * config["cases"]  # as of three RBMs
        return self.estimate_rbm_seconds(cases, 2 * config["side"] ** 2 * config["factors"])

    def estimate_defaults_seconds(self, config: Config, variant: str) -> float:
        fits = len(config["sets"]) * config["repeats"] * len(config["plain"] + config["stopped"])
        return 30.0 * fits  # so small a model's time is mostly overhead

    def estimate_bayesian_seconds(self, config: Config, variant: str) -> float:
        digits = config["digit_seeds"] * (len(config["digit_cases"]) + 2 * len(config["missing"]))
        fits = 4 * (config["rbm_seeds"] * len(config["rbm_cases"]) + digits)
        return 1e-3 * fits * config["updates"]  # so small an update's time is NumPy's overhead
