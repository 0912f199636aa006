"""An estimate of log Z from importance weights, its interval, and its reliability checks."""

from dataclasses import dataclass, field

import numpy as np

INTERVAL_STANDARD_ERRORS = 3  # as in Salakhutdinov and Murray 2008
MAX_NOISE_NATS = 0.5  # cap on the shortfall below the floor that is attributed to noise
ROUNDING_TOLERANCE = 0.01


def describe_floor_violation(log_z: float, standard_error: float, floor: float) -> str:
    """Return a warning if ``log_z`` is significantly below ``floor``, or else an empty string."""
    noise = min(INTERVAL_STANDARD_ERRORS * standard_error, MAX_NOISE_NATS)
    if floor - log_z <= noise + ROUNDING_TOLERANCE:
        return ""
    return (
        f"AIS has missed a mode, or needs more steps: its log Z of {log_z:.2f} is at least "
        f"{floor - log_z:.2f} nats too low, since mean field proves that it is {floor:.2f} or more."
    )


@dataclass(frozen=True, eq=False)
class Estimate:
    """The mean of the runs' weights is an unbiased estimate of Z.

    To pool estimates, concatenate their ``log_weights`` and take the highest ``floor``, which is a
    lower bound on log Z.
    """

    log_weights: np.ndarray = field(repr=False)
    floor: float = -np.inf

    @property
    def log_z(self) -> float:
        return float(np.logaddexp.reduce(self.log_weights) - np.log(len(self.log_weights)))

    @property
    def standard_error(self) -> float:
        """The first-order standard error of ``log_z``. It ignores modes that no run reached."""
        if len(self.log_weights) == 1:
            return np.inf
        return float(self.normalized_weights.std(ddof=1) * np.sqrt(len(self.log_weights)))

    @property
    def low(self) -> float:
        return self.log_z - INTERVAL_STANDARD_ERRORS * self.standard_error

    @property
    def high(self) -> float:
        return self.log_z + INTERVAL_STANDARD_ERRORS * self.standard_error

    @property
    def effective_runs(self) -> float:
        """The effective sample size of the importance weights."""
        return float(1 / np.sum(self.normalized_weights**2))

    @property
    def reliable(self) -> bool:
        return not self.doubt

    @property
    def doubt(self) -> str:
        """The reason why the estimate is unreliable, or an empty string if it is reliable."""
        runs = len(self.log_weights)
        reasons = [describe_floor_violation(self.log_z, self.standard_error, self.floor)]
        if not self.effective_runs >= max(2, runs / 10) - 1e-9:
            reasons.insert(
                0,
                f"too few AIS runs carry the weight: in effect {self.effective_runs:.1f} of "
                f"{runs}, so log Z may be too low and its interval too narrow. Use more steps.",
            )
        return " ".join(filter(None, reasons))

    @property
    def normalized_weights(self) -> np.ndarray:
        """The importance weights, normalised to sum to 1."""
        return np.exp(self.log_weights - np.logaddexp.reduce(self.log_weights))

    def __repr__(self) -> str:
        return f"Estimate(log_z={self.log_z:.3f}, low={self.low:.3f}, high={self.high:.3f})"
