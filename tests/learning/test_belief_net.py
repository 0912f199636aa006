import inspect

import enumeration
import numpy as np
import pytest
from enumeration import (
    compute_factorial_probabilities,
    enumerate_states,
    flatten_parameters,
    make_random_model,
    sigmoid,
)

import dbmlib

RBMS = [
    make_random_model(units, sd=1.5, seed=seed)
    for seed, units in enumerate([(3, 2), (2, 3), (3, 2)])
]


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_samples_come_from_the_top_rbm_and_then_downward(depth, backend):
    probabilities = enumeration.compute_joint(RBMS[depth - 1]).sum(axis=1)
    for rbm in reversed(RBMS[: depth - 1]):
        above = enumerate_states(rbm.units[1])
        probabilities = probabilities @ compute_factorial_probabilities(
            sigmoid(above @ rbm.weights[0].T + rbm.biases[0])
        )
    net = dbmlib.DeepBeliefNet(RBMS[:depth])
    layers = net.sample(30_000, 30, backend=backend)
    assert tuple(layer.shape[1] for layer in layers) == net.units
    np.testing.assert_allclose(enumeration.compute_frequencies(layers[0]), probabilities, atol=0.01)


def test_it_is_saved_whole_and_is_not_mistaken_for_a_dbm(tmp_path):
    net = dbmlib.DeepBeliefNet(RBMS, {"seed": 3})
    net.save(tmp_path / "net")
    loaded = dbmlib.DeepBeliefNet.load(tmp_path / "net")
    assert loaded.settings == {"seed": 3}
    for ours, theirs in zip(loaded.rbms, RBMS, strict=True):
        assert np.array_equal(flatten_parameters(ours), flatten_parameters(theirs))
    with pytest.raises(ValueError, match="holds a deep belief net, not a model"):
        dbmlib.model.dbm.load(tmp_path / "net")
    with pytest.raises(ValueError, match="must be a DBM, not a DeepBeliefNet"):
        dbmlib.ais(net)


@pytest.mark.parametrize("rbms", [[], RBMS[::2], [make_random_model((3, 2, 2))]])
def test_rbms_that_do_not_stack_are_refused(rbms):
    with pytest.raises(ValueError, match="must be RBMs that stack"):
        dbmlib.DeepBeliefNet(rbms)


def test_train_dbn_takes_just_the_keywords_of_pretrain():
    ours, theirs = (inspect.signature(f).parameters for f in (dbmlib.train_dbn, dbmlib.pretrain))
    assert ours == theirs
