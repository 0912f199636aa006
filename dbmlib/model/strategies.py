"""The paper's six inference strategies (section 5.2): an initialization and a sweep count."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import inf

from ..support import checks


@dataclass(frozen=True)
class Strategy:
    recognition: bool  # initialize from the recognition weights, not the model's weights
    sweeps: int | None  # None: to convergence


STRATEGIES = {
    "MF-0": Strategy(recognition=False, sweeps=0),
    "MF-1": Strategy(recognition=False, sweeps=1),
    "MFRec-1": Strategy(recognition=True, sweeps=1),
    "MF-5": Strategy(recognition=False, sweeps=5),
    "MFRec-5": Strategy(recognition=True, sweeps=5),
    "MF-Full": Strategy(recognition=False, sweeps=None),
}
DBN = "DBN"  # the baseline: a bottom-up network without top-down input


def get_strategy(name: str) -> Strategy:
    return STRATEGIES[checks.validate_choice("strategy", name, STRATEGIES)]


def slowest(names: Iterable[str]) -> str:
    def get_cost(name: str) -> tuple[float, bool]:
        strategy = STRATEGIES[name]
        return inf if strategy.sweeps is None else strategy.sweeps, strategy.recognition

    return max(names, key=get_cost)
