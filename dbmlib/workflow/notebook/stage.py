"""A notebook's link to the workflow: its parameters, inputs, checkpoints and record.

With ``results`` empty the notebook runs alone: it gets small inputs made on the spot, and nothing
is written.
"""

import hashlib
import inspect
import json
import os
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ...backend import get_backend
from ...datasets import Dataset, load_dataset
from ...datasets.file_loading import CUSTOM_DATASET_NAME
from ...datasets.loading import CATALOGUE
from ...learning.belief_net import DeepBeliefNet
from ...model.dbm import DBM, load
from ...model.strategies import DBN
from ...support import storage
from ..config import records
from ..config.layout import MAIN, Job
from ..config.schema import SMALL_TASKS
from ..figures import plots
from ..report.display import Shown, plain
from ..run.runner import CODE_VARIABLE, CONCURRENCY_VARIABLE
from . import provenance, standalone
from .parameters import check_parameters, get_injected_names, get_sections
from .prepared import Prepared


class Stage:
    def __init__(self, name: str, notebook: dict[str, Any], question: str = "") -> None:
        """``question`` heads the report's section on an experiment of the user's own."""
        job, self.settings = check_parameters(notebook, *get_sections(name, notebook))
        given = set(get_injected_names(notebook)) - {"results"}
        self._code = notebook.get(CODE_VARIABLE, os.environ.get(CODE_VARIABLE))
        concurrency = notebook.get(CONCURRENCY_VARIABLE)
        fields = {"code": self._code, "jobs_at_once": concurrency, "question": question}
        self._record_fields: dict[str, Any] = {
            "given": {k: v for k, v in (job | self.settings).items() if k in given},
            **{key: value for key, value in fields.items() if value},
        }
        self._built_on: dict[str, str | None] = {}
        variant = job.get("strategy") or job.get("kind") or job.get("method")
        self._variations: dict[str, str] = job.get("variations", {})
        dataset = job.get("dataset", None if name == "report" else SMALL_TASKS)
        dataset = CUSTOM_DATASET_NAME if self.settings.get("own_data") else dataset
        if dataset == CUSTOM_DATASET_NAME and not (
            self.settings.get("own_data") or (job["results"] and name != "data")
        ):
            raise ValueError("own data needs the data notebook's own_data, and a results directory")
        parts_of_name = dataset, variant, job.get("seed")
        self.job = Job(job["results"], name, *parts_of_name, self._variations.get(name, MAIN))
        self.alone = not self.job.results
        self._data: Prepared | None = None
        self.notes: tuple[str, ...] = ()  # caveats about the data, shown with every result
        self._inputs: list[str] = []
        self.figures: list[str] = []
        self._tables: dict[str, Any] = {}
        self._started, self._resumed_seconds = time.perf_counter(), 0.0
        plots.use_style()

    # Inputs

    def keywords(self, function: Callable[..., Any]) -> dict[str, Any]:
        """Return the settings that ``function`` takes, from the first cell and the config."""
        accepted = inspect.signature(function).parameters
        return {name: value for name, value in self.settings.items() if name in accepted}

    def data(self, bits: bool = True) -> Prepared:
        """The DBM's input or, with ``bits=False``, what comes before any Gaussian layer."""
        if self.alone:
            self._data = standalone.prepare_data(str(self.job.dataset), bits)
        else:
            encoded = bits and self.earlier_settings("data")["real_valued"]
            stage = "gaussian_layer" if encoded else "data"
            self._data = Prepared.load(self._get_input_job(stage).product)
        self._inputs.append(storage.compute_fingerprint([self._data.fitting.x, self._data.valid.x]))
        self.notes = self._data.notes
        return self._data

    def raw_pixels(self) -> Prepared:
        """The same cases as ``data``, but as pixels: NORB's neither foveated nor standardised."""
        name = str(self.job.dataset)
        if name == CUSTOM_DATASET_NAME or not CATALOGUE[name].accepts_image_options:
            return self.data(bits=False)
        self._data = self.load_same_cases(partial(load_dataset, name, raw=True))
        return self._data

    def load_same_cases(self, load: Callable[..., Dataset]) -> Prepared:
        """Call ``load``, which takes ``valid_toys``, and keep the cases that the data job kept."""
        settings = self.earlier_settings("data")
        sizes = {k: v for k, v in settings.items() if "cases" in k or "validation" in k}
        return Prepared.cut(load(valid_toys=settings.get("valid_toys", ())), **sizes)

    def pretrained(self, kind: str = "DBM") -> DBM:
        return self._load_model("pretraining", kind)

    def trained(self, strategy: str) -> DBM:
        return self.pretrained(DBN) if strategy == DBN else self._load_model("training", strategy)

    def earlier_settings(self, stage: str) -> dict[str, Any]:
        """Return the settings of the earlier ``stage``, "data" or "gaussian_layer"."""
        if self.alone:
            return standalone.get_data_settings(str(self.job.dataset)) | {"noise": 1.0}
        return records.read(self._get_input_job(stage).record)["settings"]

    def _load_model(self, stage: str, variant: str) -> DBM:
        if self.alone:
            model = standalone.fit_model(str(self.job.dataset), stage, variant, self.job.seed or 0)
        else:
            path = self._get_input_job(stage, variant, self.job.seed).product
            model = DeepBeliefNet.load(path).bottom_up() if variant == DBN else load(path)
        self._inputs.append(storage.compute_fingerprint([*model.weights, *model.biases]))
        return model

    def _get_input_job(self, stage: str, variant: str | None = None, seed: Any = None) -> Job:
        variation = self._variations.get(stage, MAIN)
        job = Job(self.job.results, stage, self.job.dataset, variant, seed, variation)
        if not job.record.exists():
            raise ValueError(
                f"{job.record} is missing: run the {stage} notebook with the same results "
                "directory first, or leave results empty to run on small inputs made on the spot"
            )
        self._built_on[job.name] = records.read(job.record).get("product")
        return job

    # Outputs

    def checkpoint(self, part: str = "main") -> Path | None:
        """Return a path that depends on the settings, the code and the inputs read so far."""
        if self.alone:
            return None
        parts = [self.settings, self._inputs, self._code, get_backend().name]
        identity = json.dumps(parts, sort_keys=True)
        attempt = hashlib.sha256(identity.encode()).hexdigest()[:12]
        path = self.job.checkpoints / attempt / f"{part}.safetensors"
        if path.exists():
            self._resumed_seconds += storage.read(path, "checkpoint")[1]["seconds"]
        return path

    def show(self, figure: Figure, name: str) -> None:
        """Display a figure, and keep it for the report as PNG and PDF."""
        if self.notes:
            add_caption = figure.supxlabel if figure.get_suptitle() else figure.suptitle
            add_caption(" ".join(plots.plain(self.notes)), fontsize=6, wrap=True)
        stem = "/".join(filter(None, ("figures", self.job.dataset, name)))
        stem += f"@{self.job.variation}" if self.job.variation else ""  # beside the main run's
        if not self.alone:
            plots.save(figure, Path(self.job.results, stem))
        self.figures.append(stem)
        plots.show()

    def table(self, name: str, caption: str, rows: pd.DataFrame, cells: pd.DataFrame) -> None:
        """Display the text in ``cells``, and keep it for the report with its numbers, ``rows``."""
        caption = " ".join([caption, *map(plain, self.notes)])
        shown = Shown(caption, cells.rename(columns=str).astype(str))
        self._tables[name] = {"caption": caption} | {
            key: json.loads(frame.to_json(orient="split", index=False))
            for key, frame in (("rows", rows), ("cells", shown.cells))
        }
        say(shown.markdown())

    def finish(
        self,
        product: DBM | DeepBeliefNet | Prepared | None = None,
        checksum: str = "",
        **found: Any,
    ) -> None:
        """Save what later stages need, and then the record, which marks the job as done.

        A notebook that brings its own data gives that data's ``checksum``.
        """
        if self.alone:
            return
        data = product if isinstance(product, Prepared) else self._data
        checksum, notes = (checksum, ()) if data is None else (data.checksum, data.notes)
        origin = {"dataset": self.job.dataset, "data_checksum": checksum, "data_notes": notes}
        if isinstance(product, DBM | DeepBeliefNet):
            product.settings |= origin
        if product is not None:
            product.save(self.job.product)
            self._record_fields["product"] = storage.read_stored_checksum(self.job.product)
        record = {
            "stage": self.job.stage,
            "variant": self.job.variant,
            "seed": self.job.seed,
            "variations": self._variations,
            "settings": self.settings if self.job.variant != "K-NN" else {},
            **self._record_fields,
            "built_on": self._built_on,
            **origin,
            "seconds": round(time.perf_counter() - self._started + self._resumed_seconds, 1),
            "resumed": self._resumed_seconds > 0,
            **provenance.describe_environment(),
            "figures": self.figures,
            "tables": self._tables,
            "found": {k: v.tolist() if isinstance(v, np.ndarray) else v for k, v in found.items()},
        }
        records.write(self.job.record, record)


def say(text: str) -> None:
    """Show a computed sentence, or table, as prose."""
    if "IPython" in sys.modules and sys.modules["IPython"].get_ipython():
        from IPython.display import Markdown, display

        display(Markdown(text))
