import os
import re

import fake_cupy
import pytest

import dbmlib.datasets.sources
from dbmlib.backend import Backend, _select_best_backend, get_backend, try_backend
from dbmlib.backend.gpu import CupyBackend

# Every test in these modules runs the workflow, a compiler, or training at a realistic size.
SLOW_MODULES = {"run", "other_runs", "batches", "cpu_environment", "gpu_report", "gpu_toolchain"}
SLOW_MODULES |= {"course", "defaults", "known_answers", "properties", "starts"}


def pytest_addoption(parser):
    parser.addoption(
        "--gpu",
        action="store_true",
        help="run only the tests of the cupy back end, and insist on a real GPU",
    )


def pytest_configure(config):
    if config.getoption("--gpu") and isinstance(reason := try_backend("cupy"), str):
        raise pytest.UsageError(f"--gpu needs a GPU that CuPy can use: {reason}")


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _skip_for_a_missing_package((yield), collector)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _skip_for_a_missing_package((yield), item)


def _skip_for_a_missing_package(report, node):
    """A rented GPU box has few packages, and --gpu runs what it can with them."""
    if node.config.getoption("--gpu") and report.failed:
        missing = re.search(r"ModuleNotFoundError: No module named '(\w+)", str(report.longrepr))
        if missing and missing[1] != "dbmlib":
            report.outcome, report.longrepr = "skipped", (str(node.path), 0, f"needs {missing[1]}")
    return report


@pytest.hookimpl(tryfirst=True)  # before -m selects by marker
def pytest_collection_modifyitems(config, items):
    for item in items:
        if item.path.stem.removeprefix("test_") in SLOW_MODULES or _uses_gpu(item):
            item.add_marker(pytest.mark.slow)
    if config.getoption("--gpu"):
        config.hook.pytest_deselected(items=[item for item in items if not _uses_gpu(item)])
        items[:] = filter(_uses_gpu, items)


def _uses_gpu(item):
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    return parameters.get("backend") == "cupy" or "gpu" in getattr(item, "fixturenames", ())


@pytest.fixture(autouse=True)
def no_real_mirrors(monkeypatch):
    monkeypatch.setattr(dbmlib.datasets.sources, "MIRRORS", {})


@pytest.fixture(scope="session")
def skip_or_fail():
    """Call it with what this machine lacks: a skip, except in CI, which must have everything."""
    return pytest.fail if os.environ.get("CI") == "true" else pytest.skip


@pytest.fixture(scope="session")
def stand_in(skip_or_fail):
    """The CuPy back end on the stand-in module, even where there is a GPU."""
    if fake_cupy.raw.compiler() is None:
        skip_or_fail("running the GPU kernels on the host needs g++, version 11 or later")
    return CupyBackend(fake_cupy)


@pytest.fixture(scope="session")
def gpu(request):
    """The CuPy back end on a real GPU where one works, or else on the stand-in."""
    real = try_backend("cupy")
    return real if isinstance(real, Backend) else request.getfixturevalue("stand_in")


@pytest.fixture(params=["numpy", "numba", "cupy"])
def backend(request):
    """Each back end in turn."""
    return request.getfixturevalue("gpu") if request.param == "cupy" else get_backend(request.param)


@pytest.fixture
def no_gpu(monkeypatch):
    """Hide any GPU, and choose the back end afresh, as a new process would."""
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.delenv("DBMLIB_BACKEND", raising=False)
    try_backend.cache_clear()
    _select_best_backend.cache_clear()
    yield
    try_backend.cache_clear()
    _select_best_backend.cache_clear()
