"""The calls that wrote ``tests/data/format_1/saved``, and what each saved object computes.

``python tests/frozen.py DIRECTORY`` writes the files with the installed dbmlib.
"""

import json
import sys
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import enumeration
import numpy as np
import pandas as pd
from enumeration import flatten_arrays
from resumable import BITS, LABELS, MODEL, X, record_steps

import dbmlib
from dbmlib.datasets import Split
from dbmlib.estimators import BoltzmannClassifier, BoltzmannMachine
from dbmlib.workflow.notebook.prepared import Prepared

NAMES = np.array(["é", "b"])[LABELS]
TABLE = pd.DataFrame({"real": 1e6 + X[:, 0] + np.arange(10), "bit": BITS[:, 1]})
TABLE["category"] = [None, *["é", "a,b", "c"] * 3]
NUMPY = {"backend": "numpy"}
BATCHES = {"batch_size": 4}
RATES = {"with_rate": {"rate": 0.02}, "without_rate": {}}
RUNS = {  # each has 12 steps, and its checkpoint holds the first 7
    "train": lambda **k: dbmlib.train(MODEL, X, epochs=4, chains=5, **BATCHES, **k).model,
    "train_rbm": lambda **k: dbmlib.train_rbm(X, 4, epochs=4, **BATCHES, **k),
    "pretrain": lambda **k: dbmlib.pretrain(X, (4, 3), 2, **BATCHES, **k),
    "train_dbn": lambda **k: dbmlib.train_dbn(X, (4, 3), 2, **BATCHES, **k),
    "gaussian": lambda **k: dbmlib.train_gaussian_rbm(X, 4, 4, **BATCHES, **k),
    "class_rbm": lambda **k: dbmlib.train_class_rbm(X, LABELS, 4, epochs=4, **BATCHES, **k),
    "table_rbm": lambda **k: dbmlib.train_rbm(TABLE, 4, epochs=4, kinds="auto", **BATCHES, **k),
}


def flatten_parameters(model):
    if isinstance(model, dbmlib.GaussianRBM):
        return flatten_arrays([model.weights, model.means, model.hidden_biases])
    return enumeration.flatten_parameters(
        model.bottom_up() if isinstance(model, dbmlib.DeepBeliefNet) else model
    )


def build_objects():
    objects, quick = {}, {"epochs": 3, "pretraining_epochs": 3, "random_state": 0, **NUMPY}
    for suffix, x, kinds in ("", BITS, None), ("_columns", TABLE, "auto"):
        options = {"kinds": kinds, **NUMPY}
        model = dbmlib.train(dbmlib.pretrain(x, (3, 2), 3, **options), x, epochs=3, **NUMPY).model
        classifier = BoltzmannClassifier((3, 2), kinds=kinds, tuning_epochs=2, **quick)
        objects |= {
            f"model{suffix}": model,
            f"belief_net{suffix}": dbmlib.train_dbn(x, (3, 2), 3, **options),
            f"classifier{suffix}": dbmlib.fine_tune(model, x, NAMES, epochs=2, **NUMPY),
            f"class_rbm{suffix}": dbmlib.train_class_rbm(x, NAMES, 3, epochs=3, **options),
            f"machine_estimator{suffix}": BoltzmannMachine((3, 2), kinds=kinds, **quick).fit(x),
            f"classifier_estimator{suffix}": classifier.fit(x, NAMES),
        }
    layer = dbmlib.train_gaussian_rbm(X, 3, 2, initial_sd=0.5, **NUMPY)
    splits = (
        Split(X, LABELS),
        Split(X[:4], LABELS[:4], BITS[:4], LABELS[:4]),
        Split(X[4:], LABELS[4:]),
    )
    data = Prepared("own", *splits, ("é", "b"), (2, 3), "0123", ("A note.",), False)
    return objects | {
        "gaussian_rbm": layer,
        "posterior": dbmlib.train_ep(BITS, 2, updates=5),
        "data_set": data,
        "data_set_decoder": data.encoded(layer, X.mean(axis=0), 2.0),
    }


def compute_outputs(name, saved):
    """Return a vector that depends on the object's tensors, and its metadata as JSON values."""
    x, kind = TABLE if name.endswith("_columns") else BITS, name.removesuffix("_columns")
    if kind in ("model", "belief_net"):
        model = saved if kind == "model" else saved.bottom_up()
        samples = model.columns.table(dbmlib.sample(model, 3, 2, **NUMPY)[0])
        arrays = [dbmlib.lower_bound(model, x, 0, recognition=model.recognition, **NUMPY)]
        arrays += [] if kind == "model" else saved.sample(3, 2, method="gibbs", **NUMPY)[:1]
        metadata = [list(samples.columns), model.columns.kinds, saved.settings]
    elif kind == "machine_estimator":
        arrays = [saved.score_samples(x), saved.transform(x)]
        metadata = [saved.get_params(), list(saved.sample(2, 0).shape)]
    elif kind.startswith("class"):
        arrays, metadata = [saved.predict_proba(x)], [saved.predict(x).tolist()]
    elif kind == "gaussian_rbm":
        arrays, metadata = [saved.decode(saved.encode(X))], []
    elif kind == "posterior":
        arrays, metadata = [saved.means, saved.variances, saved.rates], []
    else:
        splits = [asdict(split) for split in (saved.train, saved.valid, saved.test)]
        arrays = [s[k] for s in splits for k in ("x", "y", "bits", "bits_y") if s[k] is not None]
        arrays.append(saved.pictures(saved.train.x))
        metadata = [saved.name, saved.classes, saved.checksum, saved.notes, saved.image_shape]
    return flatten_arrays(arrays).tolist(), json.loads(json.dumps(metadata))


def write_files(directory):
    expected = {}
    for name, saved in build_objects().items():
        saved.save(directory / f"{name}.safetensors")
        expected[name] = compute_outputs(name, saved)
    for name, run in RUNS.items():
        for suffix, rate in RATES.items():
            with suppress(KeyboardInterrupt), record_steps(stop_in=8):
                run(checkpoint=directory / f"{name}_{suffix}.checkpoint", **rate, **NUMPY)
            expected[f"{name}_{suffix}"] = flatten_parameters(run(**rate, **NUMPY)).tolist()
    lines = [f"{json.dumps(name)}: {json.dumps(value)}" for name, value in expected.items()]
    (directory / "expected.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    write_files(Path(sys.argv[1]))
