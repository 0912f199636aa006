"""A 784-500-1000 model of MNIST, scored beforehand by a separate implementation."""

from pathlib import Path

import pytest

import dbmlib

SHARED = Path(__file__).parents[3] / "shared"
MODEL_FILE = SHARED / "mnist_trial.safetensors"

pytestmark = pytest.mark.skipif(not MODEL_FILE.exists(), reason="needs the trial model")


@pytest.fixture(scope="module")
def mnist():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DBMLIB_DATA", str(SHARED / "data"))
        return dbmlib.load_dataset("mnist")


def test_the_trial_models_bound_on_numba(mnist):
    bounds = dbmlib.lower_bound(dbmlib.load(MODEL_FILE), mnist.test.bits, 0.0, backend="numba")
    assert bounds.mean() == pytest.approx(287.77, abs=0.1)


def test_the_trial_models_log_z_on_numba(mnist):
    # 100 runs pass too, but their noise would fail one machine's rounding in ten.
    z = dbmlib.ais(dbmlib.load(MODEL_FILE), runs=300, data=mnist.train.x, backend="numba")
    assert z.log_z == pytest.approx(376.8, abs=0.5)
