import json
import os
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest

from dbmlib.workflow.config.plan import Plan
from dbmlib.workflow.run import estimate, gpus


@pytest.fixture(autouse=True)
def two_gpus(tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 0, GPU-$FIRST; echo 1, GPU-b\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("FIRST", "a")
    monkeypatch.setenv(gpus.VISIBLE, "0,1")
    monkeypatch.setattr(gpus.tempfile, "tempdir", str(tmp_path))
    monkeypatch.setenv("DBMLIB_BACKEND", "cupy")


def test_jobs_do_not_queue_for_a_gpu_on_which_cupy_fails(tmp_path, monkeypatch):
    (tmp_path / "cupy.py").write_text("raise ImportError('libcuda is missing')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("DBMLIB_BACKEND", "auto")
    monkeypatch.setenv(gpus.VISIBLE, "0")
    monkeypatch.setattr(gpus, "sleep", lambda seconds: pytest.fail("it waited"))
    with gpus.acquire_exclusive_gpu(), gpus.acquire_exclusive_gpu():
        assert os.environ[gpus.VISIBLE] == "0"


def test_two_jobs_take_a_gpu_each_and_a_third_waits_for_one(monkeypatch):
    taken, asked_twice = [], threading.Semaphore(0)
    monkeypatch.setattr(gpus, "sleep", lambda seconds: asked_twice.release())

    def third_job():
        with gpus.acquire_exclusive_gpu():
            taken.append(os.environ[gpus.VISIBLE])

    with gpus.acquire_exclusive_gpu():
        taken.append(os.environ.pop(gpus.VISIBLE))
        with gpus.acquire_exclusive_gpu():
            taken.append(os.environ.pop(gpus.VISIBLE))
            asked_twice.acquire()  # by the second job, which found the first GPU taken
            (waiting := threading.Thread(target=third_job)).start()
            assert asked_twice.acquire(timeout=60) and asked_twice.acquire(timeout=60)
            assert taken == ["0", "1"]
        waiting.join()
    assert taken == ["0", "1", "1"]


def test_jobs_that_each_call_their_own_gpu_number_0_do_not_wait(monkeypatch):
    monkeypatch.setattr(gpus, "sleep", lambda seconds: pytest.fail("it waited"))
    monkeypatch.setenv(gpus.VISIBLE, "0")
    with gpus.acquire_exclusive_gpu():
        monkeypatch.setenv("FIRST", "another")
        with gpus.acquire_exclusive_gpu():
            assert os.environ[gpus.VISIBLE] == "0"


@pytest.mark.parametrize(("name", "expected"), [("cupy", True), ("numba", False), ("auto", False)])
def test_naming_cupy_requests_a_gpu_even_if_none_is_visible(name, expected, monkeypatch):
    monkeypatch.setenv(gpus.VISIBLE, "")
    monkeypatch.setenv("DBMLIB_BACKEND", name)
    assert gpus.wanted() == expected


@pytest.mark.parametrize("installed", [True, None])
def test_a_visible_gpu_is_requested_only_with_cupy(installed, monkeypatch):
    monkeypatch.delenv("DBMLIB_BACKEND", raising=False)
    monkeypatch.setattr(gpus, "gpu_is_visible", lambda: True)
    monkeypatch.setattr(gpus, "find_spec", lambda name: installed)
    assert gpus.wanted() == bool(installed)


@pytest.mark.parametrize(("name", "concurrency"), [("cupy", 2), ("numba", 16)])
def test_the_estimate_divides_the_time_among_gpus_and_not_cores(name, concurrency, monkeypatch):
    calls, plan = [], Plan(Path(__file__).parents[2] / "config", {})
    monkeypatch.setattr(os, "environ", os.environ | {"NUMBA_NUM_THREADS": "16"})
    monkeypatch.setattr(
        estimate, "subprocess", SimpleNamespace(run=lambda _, **on: calls.append(on))
    )
    estimate.announce(plan, plan.jobs(), cores=16)
    assert os.environ["NUMBA_NUM_THREADS"] == "1"
    costs = SimpleNamespace(seconds=lambda stage, variant: 1.0)
    monkeypatch.setattr(estimate, "measure_costs", lambda dataset, settings: costs)
    monkeypatch.setattr(estimate, "get_backend", lambda: SimpleNamespace(name=name))
    assert f" {concurrency} at a time" in estimate.format_estimate(**json.loads(calls[0]["input"]))
