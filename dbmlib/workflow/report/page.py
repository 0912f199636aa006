"""The report: a results directory's tables in three formats, and the page that presents them."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import pandas as pd

from ...support.atomic import write_text
from ..config import paper
from ..config.records import Record, Records
from ..config.stages import STAGES
from ..run.estimate import format_duration
from . import claims, diagnoses, display, tables, toys
from .variations import build_variations_table

TABLES = {
    "table1": (tables.build_table1, display.format_table1),
    "table2": (tables.build_table2, display.format_table2),
    "errors_by_toy": (toys.build_table, toys.format_table),
    "claims": (claims.build_claims_table, display.format_claims),
    "tightness": (tables.build_tightness_table, display.format_tightness),
    "diagnosis": (diagnoses.table, display.format_diagnosis),
    "timing": (tables.build_timing_table, display.format_timing),
    "variations": (build_variations_table, display.variations),
}
SECTIONS = {  # each with its tables and figures
    "Likelihood": ("table1", "learning_curves", "mean_field_work", "tightness"),
    "Are the models any good?": ("diagnosis",),
    "Classification": ("table2", "errors", "errors_by_toy", "fine_tuning"),
    "Time": ("timing", "inference_times"),
    "Claims": ("claims",),
    "Variations": ("variations",),
    "The models": ("figure1", "figure2"),
}
FORMATS_NOTE = "Each table is also here as CSV and LaTeX, and each figure as PDF."
RECORDS_NOTE = "Each job's file in `records/` has its settings, seed, package versions and time."
QUESTIONS = {name: stage.question for name, stage in STAGES.items() if stage.question}
EXTENSIONS = {  # settings that the paper does not have
    "centered": "a centered gradient",
    "average_epochs": "averaged parameters",
    "data_sweeps": "a sampled data phase",
    "dropout": "dropout",
    "input_dropout": "dropout of inputs",
    "adam_rate": "Adam",
    "label_smoothing": "label smoothing",
    "shifted_copies": "shifted copies of the images",
}


class Report:
    def __init__(self, records: Records, beside: Mapping[str, pd.DataFrame] | None = None) -> None:
        """``beside`` holds the committed record's tables, whose values are added as a column."""
        self.records = records
        self.frames = {name: build(records) for name, (build, _) in TABLES.items()}
        custom = (record for record in records.all if record["stage"] not in STAGES)
        self.questions = QUESTIONS | {
            record["stage"]: display.plain(record.get("question") or record["stage"])
            for record in custom
        }
        auxiliary = "data", "gaussian_layer", *self.questions
        self.about_the_paper = any(record["stage"] not in auxiliary for record in records.all)
        for name, reference in (beside or {}).items():
            self.frames[name] = tables.add_reference_column(self.frames[name], reference)

    def markdown(self, name: str) -> str:
        """Return table ``name`` as Markdown, or an empty string if its experiment was not run."""
        if self.frames[name].empty:
            return ""
        preamble = display.format_rules(self.frames[name]) + "\n" if name == "claims" else ""
        return preamble + self._format_table(name).markdown()

    def verdicts(self) -> str:
        """Return the verdicts and their counts, or an empty string if no claim was tested."""
        frame = self.frames["claims"]
        tested = (frame.verdict != claims.NOT_RUN).any()
        return display.format_verdicts(frame).markdown() if tested else ""

    def failure_notice(self) -> str:
        lines = []
        for dataset in self.records.datasets:
            if diagnoses.are_models_at_baseline(self.records, dataset):
                scores = map(diagnoses.score, self.records.find("likelihood", dataset))
                best = max(scores, key=lambda score: score.log_p)
                lines.append(
                    f"> - {paper.TITLES[dataset]}: the best scores {best.log_p:.2f} nats a test "
                    f"case, and independent inputs {best.independent:.2f}."
                )
        head = (
            "> **These models are no better than independent inputs,** so no claim gets a verdict "
            "on them. They may need more epochs or more cases, or the inputs may not suit bits."
        )
        return "\n".join([head, ">", *lines]) + "\n" if lines else ""

    def scale_notice(self) -> str:
        lines = [
            f"> - {paper.TITLES[dataset]}: {'; '.join(reasons)}."
            for dataset in self.records.datasets
            if (reasons := list(describe_reductions(self.records, dataset)))
        ]
        if not (lines and self.about_the_paper):
            return ""
        reason = "is reduced" if paper.HIDDEN.keys() & self.records.datasets else "is on other data"
        applies_to_all = len(lines) == len(self.records.datasets)
        subject = f"This run {reason}, so these" if applies_to_all else "For these data sets, the"
        head = f"> **{subject} numbers are not comparable with the paper's.**"
        return "\n".join([head, ">", *lines]) + "\n"

    def write(self, directory: Path, figures: list[str]) -> None:
        """``figures`` are the paths, without an extension, of the charts that were drawn."""
        for name, frame in self.frames.items():
            if not frame.empty:
                _write_table(directory / name, frame, self._format_table(name))
                continue
            for extension in ("csv", "md", "tex"):
                (directory / f"{name}.{extension}").unlink(missing_ok=True)
            if name != "errors_by_toy":  # only NORB has toys; the other files always exist
                _write_csv(directory / name, frame)
        for record in self.records.all:
            for name, (rows, shown) in _load_job_tables(record).items():
                _write_table(directory / "tables" / record["dataset"] / name, rows, shown)
        write_text(directory / "README.md", "\n".join(filter(None, self._format_page(figures))))

    def _format_table(self, name: str) -> display.Shown:
        return TABLES[name][1](self.frames[name])

    def _format_page(self, figures: list[str]) -> Iterator[str]:
        if self.about_the_paper:
            yield "# Efficient Learning of Deep Boltzmann Machines: a replication\n"
        else:
            yield "# Learning restricted Boltzmann machines\n"
        yield self.failure_notice()
        if self.records.unfinished:
            remaining, done = self.records.unfinished, len(self.records.with_variations)
            yield f"> **Unfinished:** {remaining} of {remaining + done} jobs have yet to run.\n"
        yield self.scale_notice()
        yield self._format_additions() if self.about_the_paper else ""
        for note in self.records.notes:
            yield f"> {display.plain(note)}\n"
        if self.about_the_paper:
            yield from self._format_replication(figures)
        for stage, question in self.questions.items():
            stage_records = [record for record in self.records.all if record["stage"] == stage]
            yield f"## {question}\n" if stage_records else ""
            for record in stage_records:
                yield from (shown.markdown() for _, shown in _load_job_tables(record).values())
                yield from map(_format_image, record["figures"])
        yield "## Provenance\n"
        yield f"{FORMATS_NOTE}\n"
        yield self._format_provenance().markdown()

    def _format_additions(self) -> str:
        """Name the settings in use that the paper lacks, and the data sets that use them."""
        titles: dict[str, list[str]] = {}
        for dataset in self.records.datasets:
            settings = [r["settings"] for r in self.records.all if r["dataset"] == dataset]
            names = [name for key, name in EXTENSIONS.items() if any(s.get(key) for s in settings)]
            titles.setdefault(", ".join(names), []).append(paper.TITLES[dataset])
        clauses = [
            (f"on {' and '.join(datasets)} " if len(titles) > 1 else "") + f"with {names}"
            for names, datasets in titles.items()
            if names
        ]
        opening = "> **This run goes beyond the paper's method,**"
        return f"{opening} {'; '.join(clauses)}.\n" if clauses else ""

    def _format_replication(self, figures: list[str]) -> Iterator[str]:
        drawn = {Path(stem).name: _format_image(stem) for stem in figures}
        if verdicts := self.verdicts():
            yield from ("## Does the paper replicate?\n", verdicts)
        yield drawn.get("bounds", "")
        yield "What is marked as the paper's is from Salakhutdinov and Larochelle (AISTATS 2010).\n"
        for title, names in SECTIONS.items():
            parts = [self.markdown(n) if n in TABLES else drawn.get(n, "") for n in names]
            if any(parts):
                yield from (f"## {title}\n", *parts)
        pictured = [
            r for r in self.records.all if r["figures"] and r["stage"] not in self.questions
        ]
        for dataset in self.records.datasets:
            if records := [record for record in pictured if record["dataset"] == dataset]:
                yield f"## {paper.TITLES[dataset]} in pictures\n"
                yield from (_format_image(stem) for record in records for stem in record["figures"])
                for record in records:
                    yield from (shown.markdown() for _, shown in _load_job_tables(record).values())

    def _format_provenance(self) -> display.Shown:
        jobs = pd.DataFrame(self.records.with_variations).fillna({"commit": "unknown"})
        jobs["data"] = jobs.dataset.map(paper.TITLES)
        jobs["checksum"] = jobs.data_checksum.str[:12]
        on_gpu = jobs.backend == "cupy"
        jobs["hardware"] = jobs.hardware.mask(on_gpu, jobs.get("backend_detail"))
        keys = ["data", "checksum", "commit", "backend", "hardware"]
        rows = jobs.groupby(keys, sort=False).seconds.agg(jobs="count", time="sum").reset_index()
        caption = RECORDS_NOTE
        if on_gpu.any():
            caption += " Jobs that share a GPU count their waits too."
        cells = rows.assign(jobs=rows.jobs.map(str), time=rows.time.map(format_duration))
        return display.Shown(caption, cells)


def describe_reductions(records: Records, dataset: str) -> Iterator[str]:
    """Describe each setting in which the run is smaller than the paper's."""
    if dataset not in paper.HIDDEN:
        yield "the paper has no figures for it"
        return

    def get_first(stage: str, part: str) -> dict:
        return next((record[part] for record in records.find(stage, dataset)), {})

    data, pretraining = get_first("data", "found"), get_first("pretraining", "settings")
    hidden = pretraining.get("hidden", [])
    if hidden and get_first("data", "settings")["real_valued"]:
        hidden = [get_first("gaussian_layer", "settings").get("hidden"), *hidden]
    if hidden and hidden != paper.HIDDEN[dataset]:
        ours, reference = ("-".join(map(str, sizes)) for sizes in (hidden, paper.HIDDEN[dataset]))
        yield f"hidden layers of {ours} units, not {reference}"
    for quantity, used, stated in (
        ("training cases", data["fitting_cases"], paper.TRAINING_CASES[dataset]),
        ("test cases", data["test_cases"], paper.TEST_CASES[dataset]),
        ("pretraining epochs", pretraining.get("epochs"), paper.PRETRAINING_EPOCHS),
        ("joint epochs", get_first("training", "settings").get("epochs"), paper.JOINT_EPOCHS),
        ("AIS steps", get_first("likelihood", "settings").get("steps"), paper.AIS_STEPS),
        ("AIS runs", get_first("likelihood", "settings").get("runs"), paper.AIS_RUNS),
    ):
        if used is not None and used < stated:
            yield f"{used:,} {quantity}, not {stated:,}"


def _load_job_tables(record: Record) -> dict[str, tuple[pd.DataFrame, display.Shown]]:
    """Return the tables that the job stored in ``record``."""
    return {
        name: (
            pd.DataFrame(**stored["rows"]),
            display.Shown(stored["caption"], pd.DataFrame(**stored["cells"])),
        )
        for name, stored in record.get("tables", {}).items()
    }


def _write_table(stem: Path, rows: pd.DataFrame, shown: display.Shown) -> None:
    _write_csv(stem, rows)
    write_text(f"{stem}.md", shown.markdown())
    write_text(f"{stem}.tex", shown.latex())


def _write_csv(stem: Path, rows: pd.DataFrame) -> None:
    write_text(f"{stem}.csv", rows.to_csv(index=False, float_format="%.6g", lineterminator="\n"))


def _format_image(stem: str) -> str:
    return f"![{Path(stem).name.replace('_', ' ')}]({stem}.png)\n"
