"""What passes between host and device while the algorithms run, as the stand-in counts it."""

import fake_cupy
import numpy as np
import plain_learners
import pytest
from fake_cupy.counts import counting

import dbmlib
from dbmlib.learning.gaussian import train_gaussian_rbm
from dbmlib.model.strategies import STRATEGIES
from dbmlib.running import loop

X = (np.random.default_rng(0).random((50, 200)) < 0.3).astype(np.float32)
EPOCHS, BATCH, UPDATES_AN_EPOCH = 2, 20, 3
SMALL = {"epochs": EPOCHS, "batch_size": BATCH}


@pytest.fixture(scope="module")
def model():
    return plain_learners.pretrain(X, (5, 4), epochs=1, rate=0.05, backend="numpy")


@pytest.fixture
def steps(monkeypatch):
    """The counts of each step that any learner takes."""
    records, run = [], loop.run

    def run_counted(learner, *rest):
        step = learner.step

        def step_counted(index):
            with counting() as counts:
                step(index)
            records.append(counts)

        learner.step = step_counted
        return run(learner, *rest)

    monkeypatch.setattr(loop, "run", run_counted)
    return records


def assert_only_shuffles_are_sent(steps, epochs=EPOCHS):
    an_epoch = [np.dtype(np.int64).itemsize * len(X)] + [0] * (UPDATES_AN_EPOCH - 1)
    assert [step["uploaded_bytes"] for step in steps] == an_epoch * epochs
    assert not any(step["waits"] for step in steps)


@pytest.mark.parametrize("strategy", sorted(set(STRATEGIES) - {"MF-Full"}))
@pytest.mark.parametrize("more", [{}, {"centered": True, "average_epochs": 2, "data_sweeps": 1}])
def test_a_joint_update_never_waits(stand_in, steps, model, strategy, more):
    dbmlib.train(model, X, strategy, **SMALL, **more, backend=stand_in)
    assert_only_shuffles_are_sent(steps)


def test_a_step_of_adam_never_waits(stand_in, steps, model):
    settings = {"adam_rate": 0.01, "dropout": 0.5, "softmax_epochs": 1}
    dbmlib.fine_tune(model, X, X[:, 0], "MF-1", **SMALL, **settings, backend=stand_in)
    assert_only_shuffles_are_sent(steps)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_replayed_update_is_one_launch_and_no_wait(stand_in, model, strategy):
    found = []
    for cases in (20, 50):
        with counting() as counts:
            given = {"batch_size": 1, "chains": 2, "rate": 0.005, "backend": stand_in}
            plain_learners.train(model, X[:cases], strategy, 1, **given)
        found.append(counts)
    more = found[1] - found[0]
    assert (more["launches"], more["waits"], more["uploads"]) == (30, 0, 0)


@pytest.mark.parametrize("method", ["CD", "PCD", "FPCD"])
def test_an_rbm_update_never_waits(stand_in, steps, method):
    dbmlib.train_rbm(X, 4, method, k=2, **SMALL, backend=stand_in)
    assert_only_shuffles_are_sent(steps)


def test_a_gaussian_update_never_waits(stand_in, steps):
    train_gaussian_rbm(X, 4, **SMALL, backend=stand_in)
    assert_only_shuffles_are_sent(steps)


def test_a_pretraining_update_never_waits(stand_in, steps):
    dbmlib.pretrain(X, (5, 4, 3), **SMALL, backend=stand_in)
    assert_only_shuffles_are_sent(steps, 3 * EPOCHS)


@pytest.mark.filterwarnings("ignore:too few AIS runs")
def test_an_ais_step_is_a_few_launches_and_nothing_else(stand_in, steps, model):
    dbmlib.ais(model, steps=4, runs=3, data=X, backend=stand_in)
    assert steps[1:] == [{"launches": 7}] * 3  # the first step also computes the slopes


@pytest.mark.parametrize(("centered", "most"), [(False, 76), (True, 80)])
def test_an_mfrec_update_keeps_to_its_kernels(stand_in, steps, model, centered, most):
    plain_learners.train(model, X, **SMALL, rate=0.01, centered=centered, backend=stand_in)
    assert steps[-1]["launches"] == most


@pytest.mark.parametrize(
    "learn",
    [
        lambda model, **options: dbmlib.train(model, X, **options),
        lambda model, **options: dbmlib.pretrain(X, (5, 4), **options),
        lambda model, **options: dbmlib.train_rbm(X, 5, **options),
    ],
    ids=["train", "pretrain", "train_rbm"],
)
def test_the_data_is_uploaded_once(stand_in, model, learn):
    with counting() as counts:
        learn(model, **SMALL, backend=stand_in)
    assert X.nbytes < counts["uploaded_bytes"] < 1.8 * X.nbytes


@pytest.mark.parametrize(
    "mix",
    [
        lambda device, host: device + host,
        lambda device, host: host * device,
        lambda device, host: host.__iadd__(device),
        lambda device, host: device @ host,
        lambda device, host: device[host.astype(int)],
        lambda device, host: device.__setitem__(..., host),
        lambda device, host: np.asarray(device),
        lambda device, host: np.exp(device),
        lambda device, host: fake_cupy.exp(host),
    ],
)
def test_the_stand_in_refuses_to_mix_host_and_device(mix):
    with pytest.raises(TypeError):
        mix(fake_cupy.zeros(2, float), np.zeros(2))


@pytest.mark.parametrize("read", [float, bool, fake_cupy.ndarray.get, lambda one: one[one > 0]])
def test_the_stand_in_counts_each_kind_of_wait(read):
    total = fake_cupy.zeros(2, float).sum()
    with counting() as counts:
        read(total)
    assert counts["waits"] == 1


def test_outside_training_mean_field_stops_once_it_has_converged(stand_in, model):
    launches = []
    for max_sweeps in (100, 500):
        with counting() as counts:
            dbmlib.mean_field(model, X, max_sweeps=max_sweeps, backend=stand_in)
        launches.append(counts["launches"])
    assert launches[0] == launches[1]
