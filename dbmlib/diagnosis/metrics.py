"""What ``diagnose`` measures, and the thresholds for a problem, which allow for sampling noise."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

MIN_GAIN = 0.01  # over independent inputs, as a fraction of their score
MAX_MEAN_ERROR = 0.05
MAX_CORRELATION_ERROR = 0.25
MAX_CLUSTER_RATIO = 2.0  # a cluster's fraction of the samples over its fraction of the data
MAX_MISPLACED = 0.1  # of the data, or of the chains
MAX_REDUNDANT = 0.5  # of a layer's units
MIN_PULL = 0.25  # a layer's pull


@dataclass(frozen=True)
class Score:
    """Means over the cases, in nats."""

    log_p: float
    independent: float
    margin: float  # three standard errors of log Z
    doubt: str = ""  # about log Z
    gaussian: float | None = None  # as ``independent``, but with a full covariance where it helps

    @property
    def tie(self) -> float:
        """The largest difference that means nothing."""
        return max(self.margin, MIN_GAIN * abs(self.independent))

    @property
    def beats_independent(self) -> bool:
        return self.log_p > self.independent + self.tie

    def problems(self) -> Iterator[str]:
        if self.doubt:
            yield f"The score is in doubt: {self.doubt}"
        if not self.beats_independent:
            comparison = "worse" if self.log_p < self.independent - self.tie else "no better"
            yield (
                f"The model is {comparison} than independent inputs: it scores {self.log_p:.2f} "
                f"nats a case, and they score {self.independent:.2f}."
            )
        if (
            self.gaussian is not None
            and self.gaussian > max(self.log_p, self.independent) + self.tie
        ):
            yield (
                "A Gaussian with a full covariance fits the measurements better: it scores "
                f"{self.gaussian:.2f} nats a case, and the model {self.log_p:.2f}."
            )


@dataclass(frozen=True, eq=False)
class Moments:
    means: np.ndarray  # (2, inputs): the data's, then the samples'
    correlations: np.ndarray  # (2, pairs of inputs)
    cases: int
    effective_sample_count: float  # how many independent samples would be as good

    @property
    def mean_error(self) -> float:
        """The root mean square over the inputs."""
        return float(np.sqrt(np.mean(np.diff(self.means, axis=0) ** 2)))

    @property
    def mean_correlations(self) -> np.ndarray:
        """The mean absolute correlation in the data, and in the samples."""
        return abs(self.correlations).sum(axis=1) / max(1, self.correlations.shape[1])

    def problems(self) -> Iterator[str]:
        sampling_noise = (
            1 / self.cases + 1 / self.effective_sample_count
        )  # the variance of a sample correlation
        if self.mean_error > MAX_MEAN_ERROR + np.sqrt(sampling_noise):
            yield f"The samples' means are off by {self.mean_error:.2f} for a typical input."
        if self.correlations.size:
            data, samples = self.correlations
            excess_error = np.mean((data - samples) ** 2) - 2 * sampling_noise
            if excess_error > MAX_CORRELATION_ERROR * np.mean(data**2):
                data_correlation, sample_correlation = self.mean_correlations
                yield (
                    "The samples' correlations are unlike the data's: their mean size is "
                    f"{sample_correlation:.2f}, against {data_correlation:.2f}."
                )


@dataclass(frozen=True, eq=False)
class Clusters:
    """The fraction of four sets of states in each of the data's clusters, largest first."""

    centres: np.ndarray  # (clusters, inputs)
    data: np.ndarray
    samples: np.ndarray
    from_data: np.ndarray  # Gibbs chains that started at cases
    from_noise: np.ndarray
    cases: int
    chains: int
    effective_sample_count: float

    @property
    def misplaced(self) -> float:
        """The fraction of the samples that would have to change cluster to match the data."""
        return float(abs(self.samples - self.data).sum() / 2)

    @property
    def disagreement(self) -> float:
        """The same between chains from the data and chains from noise."""
        return float(abs(self.from_data - self.from_noise).sum() / 2)

    def problems(self) -> Iterator[str]:
        sampling_noise = np.sqrt(1 / self.cases + 1 / self.effective_sample_count)
        for selected, verb in (
            (MAX_CLUSTER_RATIO * self.samples < self.data, "neglects"),
            (self.samples > MAX_CLUSTER_RATIO * self.data, "favours"),
        ):
            data, samples = self.data[selected].sum(), self.samples[selected].sum()
            if abs(data - samples) > max(MAX_MISPLACED, 2 * sampling_noise):
                yield (
                    f"The model {verb} {selected.sum()} of the data's {len(selected)} clusters, "
                    f"with {data:.0%} of the cases and {samples:.0%} of the samples."
                )
        if self.disagreement > MAX_MISPLACED + 2 / np.sqrt(self.chains):
            yield (
                f"Gibbs chains mix slowly: {self.disagreement:.0%} of those from noise end in "
                "other clusters than those from the data, so samples depend on where they start."
            )


@dataclass(frozen=True)
class Layer:
    """A hidden layer at the cases' mean-field marginals."""

    units: int
    dead: int  # the same for every case
    duplicates: int  # live units that repeat an earlier one, or its opposite
    information: float  # in nats a case: the sum of what each unit tells about the case
    pull: float  # how far it moves the log-odds of a unit below: a mean standard deviation

    def problems(self, depth: int) -> Iterator[str]:
        if depth > 1 and self.pull < MIN_PULL:
            yield (
                f"Hidden layer {depth} is nearly idle: it moves the log-odds of a unit below it by "
                f"only {self.pull:.2f}, so the model would be much the same without it."
            )
        if self.dead + self.duplicates > MAX_REDUNDANT * self.units:
            yield (
                f"Most of hidden layer {depth} is wasted: of its {self.units} units, {self.dead} "
                f"are dead and {self.duplicates} repeat another."
            )
