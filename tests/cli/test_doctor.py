import re
import subprocess
import sys

import pytest

from dbmlib.backend import Backend
from dbmlib.cli import doctor
from dbmlib.cli.commands import main


@pytest.fixture(autouse=True)
def short_timing(monkeypatch):
    monkeypatch.setattr(doctor, "TIMED_UPDATES", 1)
    monkeypatch.delenv("DBMLIB_BACKEND", raising=False)


def run_doctor(backend, monkeypatch, capsys):
    monkeypatch.setattr(doctor, "get_backend", lambda choice: backend)
    return main(["doctor"]), capsys.readouterr().out


def test_every_back_end_is_healthy_and_timed(backend, monkeypatch, capsys):
    status, report = run_doctor(backend, monkeypatch, capsys)
    assert status == 0, report
    assert f"Back end: {backend.name} ({backend.describe()})" in report
    assert report.count("  ok: ") == 4
    assert re.search(r"MFRec-1 update at 784-500-1000.*: [\d.]+ ms", report)


class Undoubled(Backend):
    def sigmoid(self, total, bias, scale=1.0):
        return super().sigmoid(total, bias)


class Biased(Backend):
    def draw(self, probabilities, stream):
        return super().draw(0.9 * probabilities, stream)


class Weightless(Backend):
    def anneal_sampled(self, states, slope, step, log_weights):
        pass


class NotANumber(Backend):
    def backpropagate_sigmoid(self, gradient, activity):
        return gradient * float("nan")


class Crashing(Backend):
    def compute_max_change(self, before, after):
        raise RuntimeError("illegal memory access")


@pytest.mark.parametrize(
    ("broken", "finding"),
    [
        (Undoubled, "FAILED: primitives against NumPy: they differ in sigmoid, sample_from_logits"),
        (Biased, "FAILED: Gibbs samples"),
        (Weightless, "FAILED: log Z by AIS"),
        (NotANumber, "they differ in backpropagate_sigmoid"),
        (Crashing, "RuntimeError: illegal memory access"),
    ],
)
def test_a_wrong_back_end_fails(broken, finding, monkeypatch, capsys):
    status, report = run_doctor(broken(), monkeypatch, capsys)
    assert status == 1
    assert finding in report


@pytest.mark.parametrize(
    ("options", "variable", "numba", "numpy"),
    [
        ([], "", "chosen, as the first", "can run, but comes later"),
        ([], "numpy", "can run, but DBMLIB_BACKEND names another", "chosen by DBMLIB_BACKEND"),
        (["--backend", "numba"], "numpy", "chosen by --backend", "can run, but --backend names"),
    ],
)
def test_the_choice_is_explained(options, variable, numba, numpy, no_gpu, monkeypatch, capsys):
    monkeypatch.setenv("DBMLIB_BACKEND", variable)
    monkeypatch.setattr(doctor, "CHECKS", {})
    assert main(["doctor", *options]) == 0
    report, complaints = capsys.readouterr()
    assert "cupy: cannot run: no NVIDIA GPU is visible" in report
    assert f"numba: {numba}" in report
    assert f"numpy: {numpy}" in report
    assert complaints == ""


@pytest.mark.filterwarnings("always")
def test_an_unusable_gpu_is_a_one_line_warning(no_gpu, monkeypatch, capsys):
    monkeypatch.setattr("dbmlib.backend.gpu_is_visible", lambda: True)
    monkeypatch.setitem(sys.modules, "cupy", None)
    monkeypatch.setattr(doctor, "CHECKS", {})
    assert main(["doctor"]) == 0
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("dbmlib: warning: a GPU is visible but CuPy cannot use it")


def test_a_missing_back_end_is_a_one_line_error(no_gpu):
    command = [sys.executable, "-m", "dbmlib", "doctor", "--backend", "cupy"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.splitlines() == [
        "dbmlib: error: the cupy backend cannot run here: no NVIDIA GPU is visible"
    ]


def test_no_command_shows_the_usage(capsys):
    with pytest.raises(SystemExit, match="2"):
        main([])
    assert "usage: dbmlib" in capsys.readouterr().err
