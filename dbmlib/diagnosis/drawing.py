"""A diagnosis as a picture. Imported only when one is asked for, since it needs matplotlib."""

from io import BytesIO

import numpy as np
from matplotlib.figure import Figure

from .metrics import Clusters, Moments

COLOURS = {
    "data": "#444444",
    "samples": "#0072B2",
    "chains from data": "#009E73",
    "chains from noise": "#E69F00",
}


def draw_diagnosis(moments: Moments, clusters: Clusters) -> Figure:
    figure = Figure(figsize=(10, 3), layout="constrained")
    means, correlations, bars = figure.subplots(1, 3, width_ratios=(1, 1, 2))
    for ax, values, title in (
        (means, moments.means, "each input's mean"),
        (correlations, moments.correlations, "each pair's correlation"),
    ):
        size = 2 if values.shape[1] > 500 else 12
        ax.scatter(*values, s=size, color=COLOURS["samples"], alpha=0.5, lw=0, rasterized=True)
        ax.axline((0, 0), slope=1, color="black", lw=0.7)
        ax.set(xlabel="in the data", ylabel="in the samples", title=title)
    positions = np.arange(1, len(clusters.data) + 1)
    fractions = clusters.data, clusters.samples, clusters.from_data, clusters.from_noise
    for offset, (label, fraction) in enumerate(zip(COLOURS, fractions, strict=True)):
        bars.bar(
            positions + 0.2 * offset - 0.3, 100 * fraction, 0.2, color=COLOURS[label], label=label
        )
    bars.set(xticks=positions, xlabel="cluster of the data", ylabel="share (%)", title="clusters")
    figure.legend(loc="outside right center", frameon=False)
    return figure


def display_figure(figure: Figure) -> None:
    """In a notebook, whether or not pyplot has been set up."""
    from IPython.display import Image, display

    picture = BytesIO()
    figure.savefig(picture, format="png", dpi=90)
    display(Image(picture.getvalue()))
