"""Diagrams that correspond to the paper's Figures 1 and 2."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle, FancyBboxPatch

from .plots import COLOURS, panels

NAMES = ("$v$", "$h^1$", "$h^2$", "$h^3$")
MODEL, RECOGNITION = "#333333", COLOURS["MFRec-1"]


def dbn_against_dbm() -> Figure:
    figure, axes = panels(2, size=(3.75, 3.8))
    titles = ("Deep belief net:\ndirected below its top RBM", "Deep Boltzmann machine:\nundirected")
    for ax, title, directed_layers in zip(axes, titles, (2, 0), strict=True):
        units = [[(x - (n - 1) / 2, 1.3 * y) for x in range(n)] for y, n in enumerate((4, 3, 4, 3))]
        for depth, layer in enumerate(units):
            ax.text(-2.5, 1.3 * depth, NAMES[depth], ha="center", va="center", fontsize=12)
            for centre in layer:
                fill = "#BBBBBB" if depth == 0 else "white"
                ax.add_patch(Circle(centre, 0.19, fc=fill, ec=MODEL, zorder=3))
            if depth > 0:
                ax.text(2.1, 1.3 * depth - 0.65, f"$W^{depth}$", va="center", fontsize=12)
                style = "-|>" if depth <= directed_layers else "-"
                line = {"arrowstyle": style, "color": MODEL, "lw": 0.7, "shrinkA": 9, "shrinkB": 9}
                for upper in layer:
                    for lower in units[depth - 1]:
                        ax.annotate("", lower, upper, arrowprops=line)
        ax.set(title=title, xlim=(-3, 3), ylim=(-0.4, 4.3), aspect="equal")
        ax.axis("off")
    return figure


def pretraining_and_recognition() -> Figure:
    figure, (stack, composed) = panels(2, size=(4.5, 3.8), width_ratios=(2, 1))
    for depth, name in enumerate(("bottom", "middle", "top")):
        x, up, down = 3.0 * depth, "2" * (depth < 2), "2" * (depth > 0)
        _draw_layers(stack, x, [depth, depth + 1])
        _draw_arrow(stack, x - 0.3, depth, "-|>", f"${up}W^{depth + 1}$", "right")
        _draw_arrow(stack, x + 0.3, depth, "<|-", f"${down}W^{depth + 1}$", "left")
        stack.text(x, depth - 0.45, f"{name} RBM", ha="center", va="center")
    stack.set(title="Pretraining: one RBM at a time, with doubled inputs", xlim=(-1.5, 7.5))
    _draw_layers(composed, 0, range(4))
    for depth in range(3):
        _draw_arrow(composed, -0.3, depth, "<|-|>", f"$W^{depth + 1}$", "right")
        label = f"${'2' * (depth < 2)}R^{depth + 1}$"
        _draw_arrow(composed, 0.3, depth, "-|>", label, "left", RECOGNITION)
    composed.set(title="The composed DBM, and its\nrecognition weights (blue)", xlim=(-2.2, 2.2))
    for ax in (stack, composed):
        ax.set_ylim(-0.7, 3.3)
        ax.axis("off")
    return figure


def _draw_layers(ax: Axes, x: float, depths: Sequence[int]) -> None:
    for depth in depths:
        fill = "#DDDDDD" if depth == 0 else "white"
        corner = x - 0.9, depth - 0.13
        ax.add_patch(FancyBboxPatch(corner, 1.8, 0.26, "round,pad=0.04", fc=fill, ec=MODEL))
        ax.text(x, depth, NAMES[depth], ha="center", va="center", fontsize=12)


def _draw_arrow(
    ax: Axes, x: float, depth: int, style: str, label: str, align: str, colour: str = MODEL
) -> None:
    line = {"arrowstyle": style, "color": colour, "lw": 1.3}
    ax.annotate("", (x, depth + 0.83), (x, depth + 0.17), arrowprops=line)
    label_x = x + (0.12 if align == "left" else -0.12)
    ax.text(label_x, depth + 0.5, label, ha=align, va="center", color=colour, fontsize=12)
