"""Formatting of the tables in the paper's layout, as Markdown and as LaTeX."""

import re
from collections.abc import Callable
from itertools import cycle
from typing import Any, NamedTuple

import pandas as pd
from tabulate import tabulate

from ...datasets.loading import CATALOGUE
from ..config import paper
from ..config.schema import METHODS
from ..run.estimate import format_duration
from .claims import NO_VERDICT, NOT_RUN, VERDICTS

LATEX_SIGNS = {
    "±": r"$\pm$",
    "−": "$-$",
    "†": r"\dag{}",
    "‡": r"\ddag{}",
    "×": r"$\times$",
    "|": "$|$",
    "<": "$<$",
    ">": "$>$",
}
LATEX_SIGNS |= {sign: f"\\{sign}" for sign in "&%$#_{}"}
LATEX_SIGNS |= {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
SUMMARY_VERDICTS = *VERDICTS[::-1], NO_VERDICT
TOY_NOTE = "NORB's images of one toy are not independent, so its sampling unit is the toy."
COMPARISON_ROW_LABELS = {
    "own_sweeps_bound": "after its own sweeps",
    "log_p": "log P(v) itself",
    "toy_noise": "± over toys (95%)",
    "reference": "dbmlib's record for {title}",
    "paper": "the paper's {title}",
}


class Shown(NamedTuple):
    caption: str
    cells: pd.DataFrame  # text, with ** around what is bold

    def markdown(self) -> str:
        cells = self.cells.map(lambda text: text.replace("|", r"\|"))
        body = tabulate(cells, "keys", "github", showindex=False, disable_numparse=True)
        return f"{self.caption}\n\n{body}\n"

    def latex(self) -> str:
        is_long = [max(map(len, [name, *cells])) > 40 for name, cells in self.cells.items()]
        style = self.cells.style.format(_to_latex).format_index(_to_latex, axis="columns").hide()
        rules = [{"selector": f"{at}rule", "props": ":hline;"} for at in ("top", "mid", "bottom")]
        small = {"selector": "centering\\scriptsize", "props": ":;"}
        return style.set_table_styles([*rules, small]).to_latex(
            column_format="".join(r"p{0.22\linewidth}" if wraps else "l" for wraps in is_long),
            caption=_to_latex(self.caption),
        )


def plain(text: str) -> str:
    """Escape Markdown syntax in user-supplied ``text``, such as a file name."""
    return re.sub(r"([\\`*_\[\]<>&$~])", r"\\\1", text)


def format_table1(frame: pd.DataFrame) -> Shown:
    caption = (
        "**The variational bound on the test log-probability** (the paper's Table 1), in nats a "
        "case, ± three standard errors of AIS."
    )
    if not frame.reliable.all():
        caption += " † AIS warns that its estimate is unreliable, so the bound may flatter."
    for name, spec in CATALOGUE.items():
        if spec.real_valued and name in set(frame.dataset):
            caption += (
                f" {spec.title}'s bounds are of a learned layer's bits: compare only their gaps."
            )
    return Shown(caption + format_footnotes(frame), _build_cells(frame, "strategy", _format_bound))


def format_table2(frame: pd.DataFrame) -> Shown:
    caption = (
        "**Test error** (the paper's Table 2), in percent. Bold marks those of ours that "
        "McNemar's test cannot tell from our best, at the 5% level."
    )
    if "toy_noise" in frame:
        caption += f" {TOY_NOTE} Its bold is by a paired t-test over toys."
    if "linear_error_percent" in frame:
        probed = frame.dropna(subset="linear_error_percent").drop_duplicates("dataset")
        for _, row in probed.iterrows():
            noise = "" if pd.isna(row.get("linear_toy_noise")) else f" ± {row.linear_toy_noise:.2f}"
            caption += (
                f" The baseline to beat on {paper.TITLES[row.dataset]} is a linear classifier on "
                f"the Gaussian layer's bits, whose error is {row.linear_error_percent:.2f}%{noise}."
            )
    return Shown(caption + format_footnotes(frame), _build_cells(frame, "method", _format_error))


def format_verdicts(frame: pd.DataFrame) -> Shown:
    """Format the summary of verdicts, omitting the claims that were not run."""
    frame = frame[frame.verdict != NOT_RUN]
    cells = frame.pivot(index=["number", "claim"], columns="dataset", values="verdict")
    cells = cells[frame.dataset.unique()].rename(columns=paper.TITLES).fillna("")
    cells.insert(0, "the paper's claim", [f"{number}. {text}" for number, text in cells.index])
    counts = frame.verdict.value_counts()
    summary = ", ".join(
        f"**{counts[name]}** “{name}”" for name in SUMMARY_VERDICTS if name in counts
    )
    return Shown(f"The verdicts: {summary}.", cells.reset_index(drop=True))


def format_claims(frame: pd.DataFrame) -> Shown:
    """Format one line for each comparison that determines a verdict."""
    lines = []
    for row in frame.itertuples():
        reported, ours = (
            dict(part.split(": ") for part in parts.split("; ") if part)
            for parts in (row.paper, row.ours)
        )
        first = [str(row.number), paper.TITLES[row.dataset]]
        for label, result in (ours or {"": row.verdict}).items():
            lines.append([*first, label, reported.get(label, ""), result])
            first = ["", ""]
    columns = ["claim", "data", "comparison", "the paper's", "ours"]
    caption = (
        "**What each verdict rests on.** A claim gets the worst verdict among its comparisons, and "
        "one with none beside it holds. ± is the noise: a 95% interval from AIS, the paired test "
        "cases and, by Student's t, the seeds."
    )
    if "by_toy" in frame:
        caption += f" {TOY_NOTE}"
    if frame.ours.str.contains("†").any():
        caption += " † AIS warns of one of the bounds, so the true noise may be larger."
    if frame.ours.str.contains("‡").any():
        caption += " ‡ A longer AIS, with no warning, stands in for one of Table 1 that has one."
    return Shown(caption + format_footnotes(frame), pd.DataFrame(lines, columns=columns))


def format_rules(frame: pd.DataFrame) -> str:
    return "".join(
        f"{row.number}. **{row.claim}.** This holds if {row.rule}.\n"
        for row in frame.drop_duplicates("number").itertuples()
    )


def format_tightness(frame: pd.DataFrame) -> Shown:
    columns = {
        "data": frame.dataset.map(paper.TITLES),
        "cases": frame.cases.map(str),
        "bound": _format_values(frame.bound),
        "log P(v)": _format_values(frame.log_p),
        "gap": [f"{row.gap:.2f} ± {row.gap_noise:.2f}" for row in frame.itertuples()],
        "the paper's bound": _format_values(frame.paper_bound),
        "the paper's log P(v)": _format_values(frame.paper_log_p),
    }
    caption = "**Tightness of the bound** under the MF-Full model, in nats, ± two standard errors."
    return Shown(caption + format_footnotes(frame), pd.DataFrame(columns))


def format_diagnosis(frame: pd.DataFrame) -> Shown:
    columns = {
        "data": frame.dataset.map(paper.TITLES),
        "strategy": frame.strategy,
        "error of the means": _format_values(frame.mean_error, "{:.3f}".format),
        "correlation": [
            f"{row.sample_correlation:.3f} ({row.data_correlation:.3f})"
            for row in frame.itertuples()
        ],
        "misplaced": _format_values(frame.misplaced, "{:.0%}".format),
        "chains disagree": _format_values(frame.disagreement, "{:.0%}".format),
        "dead": frame.dead.map(str),
        "duplicate": frame.duplicates.map(str),
        "top layer's pull": _format_values(frame.top_pull),
        "what is wrong": frame.problems.replace("", "Nothing was found."),
    }
    caption = (
        "**Each model's diagnosis,** against the test cases. Correlation is the samples' mean "
        "absolute one, with the data's in brackets. Misplaced samples would have to change cluster "
        "to match the data; the next column compares chains from the data and from noise likewise. "
        "The pull is how far the top layer moves the log-odds of a unit below it."
    )
    if "norb" in set(frame.dataset):
        caption += " If a model learned from shifted copies, its training cases are used instead."
    return Shown(caption + format_footnotes(frame), pd.DataFrame(columns))


def format_timing(frame: pd.DataFrame) -> Shown:
    columns = {
        "data": frame.dataset.map(paper.TITLES),
        "units": frame.units,
        "method": frame.method,
        "sweeps": _format_values(frame.sweeps, "{:.3g}".format),
        "inference (ms)": _format_values(1000 * frame.inference_seconds),
        "the paper's (ms)": _format_values(1000 * frame.paper_inference_seconds, "{:.0f}".format),
        "an update (ms)": _format_values(1000 * frame.update_seconds),
        "training": _format_values(frame.training_seconds, format_duration),
    }
    caption = (
        "**Time**, with no other job running: medians for inference on 100 cases and for an "
        "update, and that update times the run's number of updates. Every method is timed on "
        "the model that the slowest strategy trained."
    )
    if (frame["size"] == "full").any():
        caption += (
            " NORB's full size has random weights, and its MF-Full takes the paper's "
            f"{paper.SWEEPS_TO_CONVERGE} sweeps."
        )
    return Shown(caption + format_footnotes(frame), pd.DataFrame(columns))


def variations(frame: pd.DataFrame) -> Shown:
    """Format one line per variation and strategy, aggregated over seeds."""
    frame = frame.assign(log_p=frame.get("log_p")).fillna({"variation": ""})
    lines = [
        {
            "data": paper.TITLES[str(dataset)],
            "variation": name or "none",
            "what it changes": seeds.changes.iloc[0],
            "strategy": strategy,
            "seeds": ", ".join(map(str, seeds.seed)),
            "bound": _format_mean_bound(seeds.dropna(subset="bound")),
            "log P(v)": _format_mean(seeds.log_p.dropna()),
            "error (%)": _format_mean(seeds.error_percent.dropna()),
            **_format_error_difference(seeds),
        }
        for (dataset, name, strategy), seeds in frame.groupby(
            ["dataset", "variation", "strategy"], sort=False
        )
    ]
    caption = (
        "**Variations on the settings.** Likelihoods are in nats a case. One seed's bound "
        "has ± three standard errors of AIS; several seeds have their mean and sd. † marks a bound "
        "that AIS warns of."
    )
    if "error_gap" in frame:
        caption += (
            " The last column is the error minus that of the same method under the main settings, "
            "± a 95% interval over the paired toys."
        )
    cells = pd.DataFrame(lines).drop(columns=["log P(v)"] if frame.log_p.isna().all() else [])
    return Shown(caption + format_footnotes(frame), cells)


def _format_error(row: Any) -> str:
    text = f"{row.error_percent:.2f}"
    return f"**{text}**" if row.ties_with_best else text


def _format_error_difference(seeds: pd.DataFrame) -> dict[str, str]:
    if "error_gap" not in seeds:
        return {}
    row = seeds.iloc[0]
    text = "" if pd.isna(row.error_gap) else f"{row.error_gap:+.2f} ± {row.error_gap_noise:.2f}"
    return {"change in error": text}


def _format_mean(values: pd.Series) -> str:
    spread = f", sd {values.std():.2f}" if len(values) > 1 else ""
    return f"{values.mean():.2f}{spread}" if len(values) else ""


def _format_mean_bound(seeds: pd.DataFrame) -> str:
    if len(seeds) == 1:
        return _format_bound(seeds.iloc[0])
    return _format_mean(seeds.bound) + ("" if seeds.reliable.all() else " †")


def _format_bound(row: Any) -> str:
    return f"{row.bound:.2f} ± {row.high - row.bound:.2f}" + ("" if row.reliable else " †")


def _build_cells(frame: pd.DataFrame, key: str, format_cell: Callable[[Any], str]) -> pd.DataFrame:
    """Lay out Table 1 or 2: each data set has a row of our scores, then rows for comparison."""
    lines = []
    for dataset, rows in frame.groupby("dataset", sort=False):
        ours = {row[key]: format_cell(row) + _format_seeds(row) for _, row in rows.iterrows()}
        lines.append({"data": paper.TITLES[str(dataset)], **ours})
        title = paper.TITLES[str(dataset).removesuffix("_sample")]
        for column, label in COMPARISON_ROW_LABELS.items():
            if column in rows and rows[column].notna().any():
                cells = dict(zip(rows[key], _format_values(rows[column]), strict=True))
                lines.append({"data": label.format(title=title), **cells})
    methods = sorted(set(frame[key]), key=METHODS.index)
    return pd.DataFrame(lines, columns=["data", *methods]).fillna("")


def _format_seeds(row: Any) -> str:
    return f" [{row.mean_over_seeds:.2f}, sd {row.sd_over_seeds:.2f}]" if row.seeds > 1 else ""


def format_footnotes(frame: pd.DataFrame) -> str:
    sentences = (sentence for note in frame.notes for sentence in re.split(r"(?<=\.) ", note))
    notes = [sentence for sentence in dict.fromkeys(sentences) if sentence]
    if "seeds" in frame and (frame.seeds > 1).any():
        notes.insert(0, "A cell is the first seed's, with the mean and sd over seeds in brackets.")
    return "".join(f" {plain(note)}" for note in notes)


def _format_values(
    values: pd.Series, formatter: Callable[[float], str] = "{:.2f}".format
) -> list[str]:
    return ["" if pd.isna(value) else formatter(value) for value in values]


def _to_latex(text: str) -> str:
    """Convert the Markdown that tables use, bold and escaped characters, to LaTeX."""
    bold = cycle([r"\textbf{", "}"])

    def convert(match: re.Match[str]) -> str:
        return next(bold) if match[0] == "**" else LATEX_SIGNS.get(match[0][-1], match[0][-1])

    return re.sub(r"\*\*|\\?.", convert, re.sub(r"(?<!\w)-(?=\d)", "−", text))
