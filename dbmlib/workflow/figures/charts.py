"""The report's charts: one column of panels per data set, and one colour per strategy."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from ..config import paper
from ..config.records import Records
from .plots import COLOURS, panels

PAPER_MARK: dict[str, Any] = {"marker": "x", "color": "black", "linestyle": "none"}


def bounds(table1: pd.DataFrame) -> Figure:
    """Plot the bounds (top row) and their differences from the last strategy's (bottom row)."""
    groups = list(table1.groupby("dataset", sort=False))
    figure, axes = panels(len(groups), 2, (4.2, 2.6))
    for column, (dataset, rows) in enumerate(groups):
        absolute, relative = axes[column], axes[len(groups) + column]
        reference = rows.iloc[-1]
        for ax, zero in ((absolute, 0.0), (relative, reference.bound)):
            _plot_intervals(ax, rows.strategy, rows.bound - zero, rows.low - zero, rows.high - zero)
            unreliable = np.flatnonzero(~rows.reliable.astype(bool))
            ax.plot(rows.bound.iloc[unreliable] - zero, unreliable, "ow", markersize=4, zorder=3)
            ax.xaxis.set_major_locator(MaxNLocator(5))
        relative.plot(rows.paper - reference.paper, np.arange(len(rows)), **PAPER_MARK)
        absolute.set(title=paper.TITLES[str(dataset)], xlabel="test bound (nats a case)")
        relative.set(xlabel=f"bound minus {reference.strategy}'s (nats a case)")
    hollow_note = "" if table1.reliable.all() else " (hollow: AIS warns of it)"
    _add_comparison_legend(figure, f"ours, with its AIS interval{hollow_note}", table1.paper)
    return figure


def errors(table2: pd.DataFrame) -> Figure:
    groups = list(table2.groupby("dataset", sort=False))
    figure, axes = panels(len(groups), size=(4.2, 3.2))
    for ax, (dataset, rows) in zip(axes, groups, strict=True):
        error = rows.error_percent
        noise = 2 * np.sqrt(error * (100 - error) / rows.test_cases)
        noise = rows.toy_noise.fillna(noise) if "toy_noise" in rows else noise
        _plot_intervals(ax, rows.method, error, (error - noise).clip(lower=0), error + noise)
        ax.plot(rows.paper, np.arange(len(rows)), **PAPER_MARK)
        ax.set(title=paper.TITLES[str(dataset)], xlabel="test error (%)")
    unit = " (NORB: a 95% interval over toys)" if "toy_noise" in table2 else ""
    _add_comparison_legend(figure, f"ours, ± 2 standard errors{unit}", table2.paper)
    return figure


def learning_curves(records: Records) -> Figure:
    """Plot the validation bound against epochs and against training time."""
    trainings = records.find_all("training")
    monitored = {record["dataset"] for record in trainings if record["settings"]["curve_points"]}
    records = Records([record for record in records.all if record["dataset"] in monitored])
    columns = len(_find_datasets(records, "training"))
    figure, axes = panels(columns, 2, (4.2, 2.9))
    curves: dict[int, list[pd.Series]] = {column: [] for column in range(columns)}
    for column, dataset, strategy, history in _iterate_histories(records, "training"):
        curve = history.dropna(subset="bound")
        margins = curve.bound - curve.bound_low, curve.bound_high - curve.bound
        style = {"color": COLOURS[strategy], "label": strategy, "marker": ".", "elinewidth": 0.7}
        by_epoch, by_time = axes[column], axes[columns + column]
        by_epoch.errorbar(curve.epoch, curve.bound, margins, **style)
        seconds = records.seconds_at(records.find("training", dataset, strategy)[0], curve)
        by_time.errorbar(seconds, curve.bound, margins, **style)
        label = "validation bound (nats a case)"
        _set_epoch_axis(by_epoch, title=_format_validation_title(records, dataset), ylabel=label)
        by_time.set(xlabel="training time (s)", ylabel=label, xscale="log")
        plain_log_ticks(by_time)
        curves[column].append(curve.bound)
    for column, series in curves.items():
        if len(series := [curve for curve in series if len(curve)]) > 2:
            # The y limits may clip the worst curve, but always include its final value.
            low = min(sorted(map(min, series))[1], *(curve.iloc[-1] for curve in series))
            high = max(map(max, series))
            for ax in axes[column::columns]:
                ax.set_ylim(low - 0.1 * (high - low), high + 0.1 * (high - low))
    one_legend(figure, axes[0])
    return figure


def mean_field_work(records: Records) -> Figure:
    """Plot the mean |μ − ν| of the first hidden layer, and the top layer's activity, by epoch."""
    columns = len(_find_datasets(records, "training"))
    figure, axes = panels(columns, 2, (4.2, 2.7))
    for column, dataset, strategy, history in _iterate_histories(records, "training"):
        style = {"color": COLOURS[strategy], "label": strategy}
        axes[column].plot(history.epoch, history.moved_1, **style)
        top_activity = history.filter(like="data_activity").iloc[:, -1]
        axes[columns + column].plot(history.epoch, top_activity, **style)
        label = "mean |μ − ν|, first hidden layer"
        _set_epoch_axis(axes[column], title=paper.TITLES[dataset], ylabel=label)
        _set_epoch_axis(axes[columns + column], ylabel="top layer's activity on the data")
    one_legend(figure, axes[0])
    return figure


def fine_tuning(records: Records) -> Figure:
    figure, axes = panels(len(_find_datasets(records, "classification")), size=(4.2, 3.3))
    for column, dataset, method, history in _iterate_histories(records, "classification"):
        style = {"color": COLOURS[method], "label": method}
        axes[column].plot(history.epoch, history.valid_error_percent, **style)
        title = _format_validation_title(records, dataset)
        _set_epoch_axis(axes[column], title=title, ylabel="validation error (%)")
    one_legend(figure, axes[0])
    return figure


def inference_times(timing: pd.DataFrame) -> Figure:
    groups = list(timing.groupby(["dataset", "size", "units"], sort=False))
    columns = 2 if len(groups) == 4 else len(groups)
    figure, axes = panels(columns, len(groups) // columns, (4.2, 2.9))
    for ax, (key, rows) in zip(axes, groups, strict=True):
        spread = rows.inference_seconds, rows.inference_low, rows.inference_high
        _plot_intervals(ax, rows.method, *(1000 * seconds for seconds in spread))
        paper_ms = 1000 * rows.paper_inference_seconds.astype(float)
        ax.plot(paper_ms, np.arange(len(rows)), **PAPER_MARK)
        title = f"{paper.TITLES[rows.dataset.iloc[0]]}, {key[-1]}"
        ax.set(title=title, xlabel="inference on 100 cases (ms)", xscale="log")
        plain_log_ticks(ax)
    _add_comparison_legend(figure, "ours: median and quartiles", timing.paper_inference_seconds)
    return figure


def _find_datasets(records: Records, stage: str) -> list[str]:
    return [dataset for dataset in records.datasets if records.find(stage, dataset)]


def _iterate_histories(
    records: Records, stage: str
) -> Iterator[tuple[int, str, str, pd.DataFrame]]:
    for column, dataset in enumerate(_find_datasets(records, stage)):
        for method, seeds in records.by_variant(dataset, stage).items():
            history = pd.DataFrame(seeds[0]["found"]["history"])
            curve = [name for name in ("bound", "bound_low", "bound_high") if name not in history]
            yield column, dataset, method, history.assign(**dict.fromkeys(curve, np.nan))


def _format_validation_title(records: Records, dataset: str) -> str:
    is_trained_on = records.find("data", dataset)[0]["settings"]["train_on_validation"]
    return paper.TITLES[dataset] + (" (cases trained on)" if is_trained_on else "")


def _plot_intervals(
    ax: Axes, names: pd.Series, values: pd.Series, low: pd.Series, high: pd.Series
) -> None:
    for row, (name, value, left, right) in enumerate(zip(names, values, low, high, strict=True)):
        margins = [[value - left], [right - value]]
        ax.errorbar(value, row, xerr=margins, fmt="o", color=COLOURS[name], capsize=2)
    ax.set(yticks=range(len(names)), yticklabels=names, ylim=(len(names) - 0.5, -0.5))
    ax.grid(axis="x", alpha=0.3)


def _set_epoch_axis(ax: Axes, **labels: str) -> None:
    ax.set(xlabel="epoch", **labels)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))


def plain_log_ticks(ax: Axes, both: bool = False) -> None:
    for axis in (ax.xaxis, ax.yaxis) if both else (ax.xaxis,):
        low, high = axis.get_view_interval()
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 150 * low else (1,)))
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter(NullFormatter())


def one_legend(figure: Figure, ax: Axes) -> None:
    columns = 7 if figure.get_figwidth() > 8 else 3
    figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=columns)


def _add_comparison_legend(figure: Figure, label: str, paper_values: pd.Series) -> None:
    handles = [Line2D([], [], marker="o", color="grey", label=label)]
    if paper_values.any():
        handles.append(Line2D([], [], label="the paper's", **PAPER_MARK))
    figure.legend(handles=handles, loc="outside lower center", ncols=2)
