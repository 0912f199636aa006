"""Whatever has ``save`` comes back from ``dbmlib.load``, and answers as it did."""

import numpy as np
import pandas as pd
import pytest
from enumeration import make_two_patterns
from safetensors.numpy import load_file

import dbmlib
from dbmlib.estimators import BoltzmannClassifier, BoltzmannMachine

BITS, Y = make_two_patterns(40)
TABLE = pd.DataFrame({"t": 1.7e9 + BITS[:, 0] + np.arange(40) / 40, "b": BITS[:, 1]})
TABLE["c"] = [None, *np.array(["é", "a,b"])[Y[1:]]]
QUICK = {"epochs": 2, "pretraining_epochs": 2, "random_state": np.random.RandomState(0)}


@pytest.fixture
def save_and_load(tmp_path):
    def save_and_load(original):
        original.save(tmp_path / "saved")
        loaded = dbmlib.load(tmp_path / "saved")
        assert type(loaded) is type(original)
        return loaded

    return save_and_load


@pytest.fixture(params=[(BITS, None), (TABLE, "auto")], ids=["bits", "table"])
def cases(request):
    return request.param


def test_models(save_and_load, cases):
    x, kinds = cases
    model = dbmlib.train(dbmlib.pretrain(x, (3, 2), 2, kinds=kinds), x, epochs=2).model
    assert np.array_equal(
        dbmlib.lower_bound(save_and_load(model), x, 0), dbmlib.lower_bound(model, x, 0)
    )
    assert save_and_load(model).columns.units == model.columns.units
    net = dbmlib.train_dbn(x, (3, 2), 2, kinds=kinds)
    assert np.array_equal(save_and_load(net).sample(5, 2)[0], net.sample(5, 2)[0])
    layer = dbmlib.train_gaussian_rbm(BITS, 2, 1)
    assert np.array_equal(save_and_load(layer).encode(BITS), layer.encode(BITS))


def test_only_a_model_of_bits_has_the_tensors_of_one(cases, tmp_path):
    """So a release that knows only bits refuses the others."""
    dbmlib.train_rbm(cases[0], 2, epochs=0, kinds=cases[1]).save(tmp_path / "saved")
    names = load_file(tmp_path / "saved").keys() - {"cluster_means", "cluster_sizes"}
    assert (names == {"W1", "b0", "b1"}) == (cases[1] is None)


@pytest.mark.parametrize(
    "classes",
    [
        ["é", "=1"],
        [3, 10],
        [False, True],
        [b"a", "é".encode()],
        np.array(["2020", "2021"], "M8[Y]"),
    ],
    ids=str,
)
def test_classifiers(save_and_load, cases, classes):
    (x, kinds), y = cases, np.array(classes)[Y]
    for model in (
        dbmlib.pretrain(x, (3, 2), 2, kinds=kinds),
        dbmlib.train_dbn(x, (3, 2), 2, kinds=kinds),
    ):
        tuned = dbmlib.fine_tune(model, x, y, epochs=6)
        assert save_and_load(tuned).history == tuned.history
        assert np.array_equal(save_and_load(tuned).predict_proba(x), tuned.predict_proba(x))
    labeller = dbmlib.train_class_rbm(x, y, 3, epochs=2, kinds=kinds)
    assert np.array_equal(save_and_load(labeller).predict_proba(x), labeller.predict_proba(x))
    for classifier in tuned, labeller:
        assert save_and_load(classifier).predict(x).tolist() == classifier.predict(x).tolist()


def test_a_posterior(save_and_load):
    posterior = dbmlib.train_ep(BITS, 2, updates=5)
    assert np.array_equal(
        save_and_load(posterior).draw().hidden(BITS), posterior.draw().hidden(BITS)
    )


def test_estimators(save_and_load, cases):
    (x, kinds), y = cases, np.array(["é", "ü"])[Y]
    machine = BoltzmannMachine((3, 2), kinds=kinds, **QUICK).fit(x)
    loaded = save_and_load(machine)
    assert np.array_equal(loaded.score_samples(x), machine.score_samples(x))
    assert np.array_equal(loaded.sample(3, 0), machine.sample(3, 0))
    assert list(loaded.get_feature_names_out()) == list(machine.get_feature_names_out())
    assert loaded.fit(x).model_.units == machine.model_.units
    classifier = BoltzmannClassifier((3, 2), kinds=kinds, tuning_epochs=7, **QUICK).fit(x, y)
    assert np.array_equal(save_and_load(classifier).predict_proba(x), classifier.predict_proba(x))
    assert list(save_and_load(classifier).predict(x)) == list(classifier.predict(x))
