import subprocess
import sys
from types import SimpleNamespace

import fake_cupy
import numpy as np
import pytest

import dbmlib
from dbmlib.backend import Backend, get_backend, gpu_detection
from dbmlib.backend.gpu import CupyBackend

pytestmark = [pytest.mark.usefixtures("no_gpu"), pytest.mark.filterwarnings("error")]


@pytest.fixture
def visible_gpu(no_gpu, monkeypatch, tmp_path):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    monkeypatch.setattr(gpu_detection, "DEVICES", tmp_path)
    (tmp_path / "nvidia0").touch()


def test_an_argument_overrides_the_environment_which_overrides_auto(monkeypatch):
    assert get_backend().name == "numba"
    monkeypatch.setenv("DBMLIB_BACKEND", "numpy")
    assert get_backend().name == "numpy"
    assert get_backend("numba").name == get_backend("auto").name == "numba"
    own = Backend()
    assert get_backend(own) is own


def test_an_unknown_name_is_refused_with_the_valid_ones():
    with pytest.raises(ValueError, match="'cuda': choose from auto, cupy, numba, numpy"):
        get_backend("cuda")


def test_auto_falls_back_but_a_name_does_not(monkeypatch):
    monkeypatch.setitem(sys.modules, "dbmlib.backend.cpu", None)
    with pytest.warns(
        RuntimeWarning, match="Numba is installed but cannot run.*dbmlib.backend.cpu"
    ):
        assert get_backend().name == "numpy"
    for name in ("numba", "cupy"):
        with pytest.raises(ValueError, match=f"the {name} backend cannot run here"):
            get_backend(name)


def test_auto_takes_a_gpu_that_works(visible_gpu, stand_in, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", fake_cupy)
    assert get_backend().name == "cupy"


def test_an_unusable_gpu_warns_once_with_the_cause(visible_gpu, monkeypatch):
    def refuse():
        raise RuntimeError("the driver\nis too old")

    monkeypatch.setitem(sys.modules, "cupy", fake_cupy)
    monkeypatch.setattr(fake_cupy.cuda.runtime, "getDeviceCount", refuse)
    assert get_backend("numba").name == "numba"  # in silence
    with pytest.warns(RuntimeWarning, match="GPU is visible.*the driver is too old") as caught:
        assert get_backend().name == get_backend("auto").name == "numba"
    assert len(caught) == 1


def test_a_gpu_that_multiplies_wrongly_is_refused(stand_in, monkeypatch):
    monkeypatch.setattr(fake_cupy.libraries.Cublas, "cublasSgemm_v2", lambda *arguments: 0)
    with pytest.raises(RuntimeError, match="the GPU computed"):
        CupyBackend(fake_cupy)


def test_a_driver_without_graphs_still_runs_step_by_step(stand_in, monkeypatch):
    monkeypatch.delattr(fake_cupy.libraries.Driver, "cuGraphConditionalHandleCreate")
    with pytest.warns(RuntimeWarning, match="cannot replay steps.*cuGraphConditionalHandleCreate"):
        old = CupyBackend(fake_cupy)
    monkeypatch.undo()
    x = np.eye(20)
    found, expected = (
        dbmlib.train_rbm(x, 2, batch_size=1, epochs=1, backend=b) for b in (old, stand_in)
    )
    assert not old.replays and np.array_equal(found.weights[0], expected.weights[0])


def test_without_a_gpu_auto_is_silent_and_never_imports_cupy():
    script = "import sys, dbmlib.backend as b; print(b.get_backend().name, 'cupy' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("numba False\n", "")


@pytest.mark.parametrize(("devices", "expected"), [("0", True), ("", False), ("-1", False)])
def test_cuda_visible_devices_can_hide_a_gpu(devices, expected, visible_gpu, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", devices)
    assert gpu_detection.gpu_is_visible() is expected


def test_without_a_device_file_the_driver_is_asked(visible_gpu, monkeypatch, tmp_path):
    (tmp_path / "nvidia0").rename(tmp_path / "nvidiactl")
    monkeypatch.setattr(gpu_detection, "DRIVER", str(tmp_path / "absent.so"))
    assert not gpu_detection.gpu_is_visible()
    for status, expected in [(0, True), (100, False)]:
        driver = SimpleNamespace(cuInit=lambda flags, status=status: status)
        monkeypatch.setattr(gpu_detection.ctypes, "CDLL", lambda name, driver=driver: driver)
        assert gpu_detection.gpu_is_visible() is expected
