"""Split the cases from a user's files into a ``Dataset``."""

import hashlib
import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from dbmlib.datasets.dataset import Dataset, Split
from dbmlib.support import checks
from dbmlib.support.storage import compute_fingerprint
from dbmlib.tables.classes import encode_labels
from dbmlib.tables.columns import get_gaussian_indices
from dbmlib.tables.encoding import Expanded, merge_units
from dbmlib.tables.inputs import Inputs
from dbmlib.tables.roles import FileCases
from dbmlib.tables.type_inference import fit_column_scales

TRAIN, VALID, TEST = range(3)
SPLIT_INDICES = dict.fromkeys(["train", "training"], TRAIN)
SPLIT_INDICES |= dict.fromkeys(["valid", "validation", "val"], VALID)
SPLIT_INDICES |= dict.fromkeys(["test", "testing"], TEST)
HELD_OUT_FRACTION = 0.1  # of the training cases, for each split that is not specified
MIN_TRAINING_CASES = 10
MAX_UNLABELLED_FRACTION = 0.25  # above this fraction, a missing-value marker may be a class name


def assemble_dataset(
    name: str,
    files: Mapping[int, FileCases],
    inputs: Inputs,
    has_kinds: bool,
    real_valued: bool,
    image_shape: Sequence[int] | None,
    seed: int,
) -> Dataset:
    """Build a ``Dataset``. ``files`` is keyed by split index, with the training file first."""
    (columns, expanded, ids, groups), table = inputs, files[TRAIN].table
    notes = [f"The data is from the file {' '.join(table.path.name.split())}."]
    split_indices = np.concatenate([_get_split_indices(*item) for item in files.items()])
    y, classes = np.zeros(len(ids), np.int64), tuple[str, ...]()
    if "label" in files[TRAIN].roles:
        labels = pd.concat([cases.roles["label"] for cases in files.values()])
        if not (kept := _find_labelled_rows(table.path, labels, notes)).all():
            expanded, labels = Expanded(*(part[kept] for part in expanded)), labels[kept]
            ids, groups, split_indices = ids[kept], groups[kept], split_indices[kept]
        y, classes = encode_labels(labels)
        if not 2 <= len(classes) <= len(y) / 2:
            raise ValueError(
                f"the {len(y)} labels of {table.path} have {len(classes)} distinct values; "
                "expected at least 2 classes, and at least 2 cases per class on average"
            )
    values, rng = expanded.values, np.random.default_rng(seed)
    rows = _split_rows(split_indices, groups, rng)
    is_training = np.bincount(rows[TRAIN], minlength=len(y)) > 0
    columns = fit_column_scales(columns, values.T.compress(is_training, axis=1).T)
    x = merge_units(columns, expanded)
    parts = expanded.units, values.T, y, split_indices  # SHA-256 would outlast the parsing
    checksum = compute_fingerprint(parts) if has_kinds else _compute_checksum(x, values, *parts[2:])
    if real_valued:
        x = ((x - columns.centres) / columns.sds).astype(np.float32)
        columns = fit_column_scales(columns, x[np.ix_(rows[TRAIN], get_gaussian_indices(columns))])
    train, *held_out = (Split(x.take(n, axis=0), y[n], ids=ids[n]) for n in rows)
    if not (real_valued or values.size or np.isnan(x.min())):
        bits = [(rng.random(s.x.shape, np.float32) < s.x).view(np.uint8) for s in held_out]
        held_out = [replace(s, bits=b, bits_y=s.y) for s, b in zip(held_out, bits, strict=True)]
    is_stored = table.shape and math.prod(table.shape) == x.shape[1]
    shape = _choose_image_shape(table.shape if is_stored else x.shape[1:], image_shape)
    valid, test = held_out
    return Dataset(
        name, train, valid, test, classes, shape, checksum, tuple(notes), columns=columns
    )


def _find_labelled_rows(file: Path, labels: pd.Series, notes: list[str]) -> np.ndarray:
    missing = labels.isna().to_numpy()
    if missing.mean() > MAX_UNLABELLED_FRACTION:
        raise ValueError(
            f"{missing.sum()} of the {len(labels)} labels of {file} are empty or a "
            "missing-value marker such as NA. If that marker is a class, set gaps to []; "
            "otherwise remove those rows"
        )
    if missing.any():
        notes.append(f"{missing.sum()} of its {len(labels)} cases have no label, and are left out.")
        warnings.warn(f"{file}: {notes[-1]} If NA or ? is a class, set gaps to [].", stacklevel=4)
    return ~missing


def _compute_checksum(x: np.ndarray, values: np.ndarray, *integers: np.ndarray) -> str:
    """Hash ``x`` as float32, unless rounding would hide a change in the Gaussian ``values``."""
    errors = abs(values - values.astype(np.float32))
    is_lossy = (errors > 1e-6).any() and (errors > 1e-3 * np.nanstd(values, axis=0) + 1e-6).any()
    digest = hashlib.sha256(np.ascontiguousarray(x, x.dtype if is_lossy else np.float32).data)
    for array in integers:
        digest.update(array.data)
    return digest.hexdigest()


def _get_split_indices(split_index: int, cases: FileCases) -> np.ndarray:
    if (texts := cases.roles.get("split")) is None:
        return np.full(len(cases.table.cells), split_index, np.int64)
    indices = texts.str.lower().map(SPLIT_INDICES)
    if indices.hasnans:
        row = int(indices.isna().argmax())
        raise ValueError(
            f"{cases.table.path}: row {cases.table.cells.index[row] + 1} has the split "
            f"{texts.iloc[row]!r}, not train, valid or test"
        )
    return indices.to_numpy(np.int64)


def _split_rows(
    split_indices: np.ndarray, groups: np.ndarray, rng: np.random.Generator
) -> list[np.ndarray]:
    """Return each split's shuffled row indices. An empty split takes whole training ``groups``."""
    order = rng.permutation(len(split_indices))
    rows = [order[split_indices[order] == split_index] for split_index in (TRAIN, VALID, TEST)]
    if len(rows[TRAIN]) < MIN_TRAINING_CASES:
        raise ValueError(
            f"there are {len(rows[TRAIN])} training cases, but at least {MIN_TRAINING_CASES} are "
            "required"
        )
    held_out_count = max(2, round(HELD_OUT_FRACTION * len(rows[TRAIN])))
    for split_index in (n for n in (TEST, VALID) if not len(rows[n])):
        if groups.min() >= 0:  # every row is its own group
            rows[split_index], rows[TRAIN] = np.split(rows[TRAIN], [held_out_count])
            continue
        codes = pd.factorize(groups[rows[TRAIN]])[0]
        sizes = np.bincount(codes)
        # Shuffled rows meet large groups first, so the groups are shuffled too.
        candidates = rng.permutation(len(sizes)) if sizes.max() > 1 else np.arange(len(sizes))
        candidates = candidates[sizes[candidates] <= max(2 * held_out_count, sizes.min())]
        is_chosen = np.zeros(len(sizes), bool)
        is_chosen[candidates[: 1 + np.searchsorted(sizes[candidates].cumsum(), held_out_count)]] = (
            True
        )
        rows[split_index], rows[TRAIN] = (
            rows[TRAIN][is_chosen[codes]],
            rows[TRAIN][~is_chosen[codes]],
        )
        if not len(rows[TRAIN]):
            raise ValueError(
                "three splits need at least three distinct ids or sequences: pass split"
            )
    return rows


def _choose_image_shape(
    stored: tuple[int, ...], requested: Sequence[int] | None
) -> tuple[int, ...]:
    """Return ``requested``, else ``stored`` if it is 2-D, else the shape closest to a square."""
    input_count = math.prod(stored)
    if requested is not None:
        shape = tuple(checks.validate_integer("image_shape", side) for side in requested)
        if len(shape) != 2 or math.prod(shape) != input_count:
            raise ValueError(
                f"image_shape must be (height, width) with height * width = {input_count}, not "
                f"{requested}"
            )
        return shape
    if len(stored) == 2:
        return stored
    height = max(n for n in range(1, math.isqrt(input_count) + 1) if input_count % n == 0)
    return height, input_count // height
