"""The shared figure style, and grids of images."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

from ...support.atomic import replace_atomically

# Okabe and Ito's colour-blind-safe palette; the baselines are grey.
COLOURS: dict[str, str] = defaultdict(lambda: "#000000")  # for a strategy that is not the paper's
COLOURS |= {
    "MF-0": "#CC79A7",
    "MF-1": "#E69F00",
    "MFRec-1": "#0072B2",
    "MF-5": "#D55E00",
    "MFRec-5": "#56B4E9",
    "MF-Full": "#009E73",
    "DBN": "#444444",
    "SVM": "#777777",
    "K-NN": "#AAAAAA",
}
PALETTE = ["#E69F00", "#D55E00", "#CC79A7", "#56B4E9", "#0072B2", "#009E73", "#444444"]
DRAWING = threading.Lock()  # Matplotlib is not thread-safe, and jobs may run as threads


def show(*figures: Any, **options: Any) -> None:
    if plt.get_backend().lower() != "agg":  # Agg is non-interactive
        plt.show(*figures, **options)


def close_all() -> None:
    """Close all pyplot figures. A figure that is still referenced can be drawn and saved."""
    with DRAWING:
        plt.close("all")


def use_style() -> None:
    plt.style.use(
        {
            "figure.dpi": 90,
            "figure.constrained_layout.use": True,
            "savefig.dpi": 130,
            "font.size": 9,
            "axes.titlesize": 10,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "legend.frameon": False,
            "pdf.fonttype": 42,
        }
    )


def plain(texts: Iterable[str]) -> list[str]:
    """Escape ``$`` in user-supplied labels, so that Matplotlib does not parse them as mathtext."""
    return [text.replace("$", r"\$") for text in texts]


def panels(
    columns: int, rows: int = 1, size: tuple[float, float] = (4.0, 3.0), **options: Any
) -> tuple[Figure, Any]:
    """Create a figure and a flat array of its axes, each of ``size`` inches on average."""
    figsize = columns * size[0], rows * size[1]
    with DRAWING:
        figure, axes = plt.subplots(rows, columns, figsize=figsize, squeeze=False, **options)
    return figure, axes.ravel()


def save(figure: Figure, stem: Path) -> None:
    for extension, metadata in (("png", {}), ("pdf", {"CreationDate": None})):
        with DRAWING, replace_atomically(f"{stem}.{extension}") as temporary_path:
            figure.savefig(temporary_path, format=extension, metadata=metadata)


def image_rows(rows: Mapping[str, np.ndarray], title: str, columns: int = 16) -> Figure:
    """Labelled blocks of (n, height, width) images on one grey scale; NaN shows as blue."""
    blocks = {label: _tile_images(images, columns) for label, images in rows.items()}
    figure, axes = _create_stacked_axes(list(blocks.values()), title)
    values = np.concatenate([images.ravel() for images in rows.values()])
    low, high = np.nanpercentile(values, [0.1, 99.9])
    # Binary images map 1 to black; real-valued images map high values to white.
    colours = plt.get_cmap("gray" if low < 0 else "gray_r").with_extremes(bad="#CFE3F3")
    for ax, (label, block) in zip(axes, blocks.items(), strict=True):
        ax.imshow(block, cmap=colours, vmin=low, vmax=high, interpolation="nearest")
        ax.set_ylabel(label, rotation=0, ha="right", va="center")
    return figure


def filters(images: np.ndarray, title: str, columns: int = 16) -> Figure:
    """Weight vectors as images, each scaled to its own largest weight: red is positive."""
    largest = np.abs(images).max(axis=(1, 2), keepdims=True)
    block = _tile_images(images / np.maximum(largest, 1e-12), columns)
    figure, (ax,) = _create_stacked_axes([block], title)
    colours = plt.get_cmap("RdBu_r").with_extremes(bad="#BBBBBB")
    ax.imshow(block, cmap=colours, vmin=-1, vmax=1, interpolation="nearest")
    return figure


def _create_stacked_axes(blocks: list[np.ndarray], title: str) -> tuple[Figure, Any]:
    heights = [len(block) / block.shape[1] for block in blocks]
    size = 8, 7 * sum(heights) + 0.35 + 0.1 * len(blocks)
    with DRAWING:
        figure, axes = plt.subplots(len(blocks), figsize=size, height_ratios=heights, squeeze=False)
    figure.suptitle(title)
    for ax in axes.ravel():
        ax.set(xticks=[], yticks=[], frame_on=False)
    return figure, axes.ravel()


def _tile_images(images: np.ndarray, columns: int) -> np.ndarray:
    count, height, width = images.shape
    rows = -(-count // columns)
    padding = (0, rows * columns - count), (0, 1), (0, 1)
    padded = np.pad(images.astype(np.float32), padding, constant_values=np.nan)
    grid = padded.reshape(rows, columns, height + 1, width + 1).swapaxes(1, 2)
    return grid.reshape(rows * (height + 1), -1)[:-1, :-1]
