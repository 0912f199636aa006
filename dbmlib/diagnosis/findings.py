"""The result of ``diagnose``, as a list of problems, a table and a figure."""

import textwrap
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING

import numpy as np

from .metrics import Clusters, Layer, Moments, Score

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MIN_EFFECTIVE_SAMPLES = 50  # with fewer, the allowance for noise hides a 28% error in the shares


@dataclass(frozen=True, eq=False)
class Diagnosis:
    score: Score
    moments: Moments
    clusters: Clusters
    layers: list[Layer]

    @property
    def problems(self) -> list[str]:
        """A sentence for each thing that is wrong. Empty if nothing was found."""
        parts = self.score, self.moments, self.clusters
        layers = (layer.problems(depth) for depth, layer in enumerate(self.layers, 1))
        found = [text for texts in (*(p.problems() for p in parts), *layers) for text in texts]
        count, chains = self.clusters.effective_sample_count, self.clusters.chains
        if count < MIN_EFFECTIVE_SAMPLES:
            found.append(
                f"The samples could not be checked: the {chains} chains are worth only {count:.0f} "
                "independent samples, so wrong means, correlations and cluster shares may go "
                "unnoticed. Use more steps or chains."
            )
        return found

    def plot(self) -> "Figure":
        """The samples beside the data. Needs matplotlib."""
        from .drawing import draw_diagnosis

        return draw_diagnosis(self.moments, self.clusters)

    def __repr__(self) -> str:
        score, moments, clusters = self.score, self.moments, self.clusters
        log_p = f"{score.log_p:.2f}" + (f" ± {score.margin:.2f}" if score.margin else "")
        rows = {
            "log P(v), nats": f"{log_p}; independent inputs {score.independent:.2f}",
            "error of the means": f"{moments.mean_error:.3f}",
            "mean |correlation|": "data {:.3f}, samples {:.3f}".format(*moments.mean_correlations),
            "clusters, % of data": _format_percentages(clusters.data),
            "  of samples": _format_percentages(clusters.samples),
            "  of chains from data": _format_percentages(clusters.from_data),
            "  of chains from noise": _format_percentages(clusters.from_noise),
        }
        for depth, layer in enumerate(self.layers, 1):
            rows[f"hidden layer {depth}"] = (
                f"{layer.units} units, {layer.dead} dead, {layer.duplicates} duplicate; "
                f"{layer.information:.1f} nats, pull {layer.pull:.2f}"
            )
        table = [f"{name:<24}{value}" for name, value in rows.items()]
        problem_lines = [
            textwrap.fill(f"- {text}", 88, subsequent_indent="  ") for text in self.problems
        ]
        return "\n".join([*table, "", *(problem_lines or ["No problem was found."])])

    def _ipython_display_(self) -> None:
        print(self)
        if find_spec("matplotlib"):
            from .drawing import display_figure

            display_figure(self.plot())


def _format_percentages(fractions: np.ndarray) -> str:
    return " ".join(f"{100 * fraction:3.0f}" for fraction in fractions)
