"""NORB's results toy by toy. Its test set has only 25 toys, so they are the sampling unit."""

import pandas as pd

from ..config import paper
from ..config.records import Records, extract_linear_probes
from ..config.schema import LINEAR
from .display import Shown, format_footnotes

KEYS = ["dataset", "toy", "cases", "notes"]


def build_table(records: Records) -> pd.DataFrame:
    """Return each toy's test error in percent, with a column for each method's first seed."""
    frames = []
    for dataset in records.datasets:
        methods = records.by_variant(dataset, "classification", "baselines")
        scored = [seeds[0] for seeds in methods.values()]
        scored += extract_linear_probes(records.find("gaussian_layer", dataset))
        summaries = {r["variant"]: by_toy for r in scored if (by_toy := r["found"].get("by_toy"))}
        if summaries:
            toys, notes = next(iter(summaries.values())), records.find("data", dataset)[0]
            keys = dataset, toys["names"], toys["counts"], " ".join(notes["data_notes"])
            errors = {name: 100 * pd.Series(by_toy["means"]) for name, by_toy in summaries.items()}
            frames.append(pd.DataFrame(dict(zip(KEYS, keys, strict=True)) | errors))
    return pd.concat(frames) if frames else pd.DataFrame(columns=KEYS)


def format_table(frame: pd.DataFrame) -> Shown:
    errors = frame.drop(columns=KEYS)
    cells = errors.map("{:.1f}".format).replace("nan", "")
    cells.insert(0, "toy", frame.toy)
    error_counts = (errors.mean(axis=1) * frame.cases).sort_values()
    titles = ", ".join(paper.TITLES[dataset] for dataset in frame.dataset.unique())
    caption = (
        f"**Test error on each toy of {titles},** in percent, for the first seed. Over all "
        "methods, the three hardest toys make "
        f"{error_counts.tail(3).sum() / max(error_counts.sum(), 1):.0%} of the errors."
    )
    if LINEAR in errors:
        caption += f" {LINEAR} is the linear classifier on the Gaussian layer's bits."
    return Shown(caption + format_footnotes(frame), cells)
