"""The Numba back end gives the same bits under threads and forks, and runs wherever it is put."""

import multiprocessing
import os
import platform
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import dbmlib
from dbmlib.backend.cpu import NumbaBackend
from dbmlib.backend.cpu.thread_pool import get_default_thread_count

KERNEL_TESTS = [Path(__file__).with_name(f"test_cpu_{name}.py") for name in ("kernels", "rounding")]
X86 = platform.machine() in ("x86_64", "AMD64")


def run_small_job(threads):
    """Work that is large enough to be shared out, through every threaded kernel."""
    rng, backend = np.random.default_rng(0), NumbaBackend(threads)
    x = (rng.random((300, 400)) < 0.15).astype(np.float32)
    weights = [0.1 * rng.standard_normal(shape) for shape in [(400, 250), (250, 300)]]
    start = dbmlib.DBM(weights, [np.full(units, -2.0) for units in (400, 250, 300)])
    start = dbmlib.train(start, x, epochs=1, backend=backend, product_bits=16).model
    model = dbmlib.train(start, x, epochs=1, backend=backend, product_bits=32).model
    log_weights = dbmlib.ais(model, steps=20, backend=backend).log_weights
    labels = rng.integers(3, size=len(x))
    tuned = dbmlib.fine_tune(model, x, labels, epochs=1, softmax_epochs=0, backend=backend)
    return np.hstack([tuned.parameters, log_weights, model.recognition.weights[0].ravel()])


pytestmark = pytest.mark.filterwarnings("ignore:too few AIS runs")


@pytest.fixture(scope="module")
def alone():
    return run_small_job(threads=1)


@pytest.mark.parametrize("threads", [2, 5])
def test_the_thread_count_changes_no_bit(alone, threads):
    assert_array_equal(run_small_job(threads), alone)


def test_several_python_threads_may_call_concurrently(alone):
    with ThreadPoolExecutor(4) as pool:
        for result in pool.map(run_small_job, [2] * 4):
            assert_array_equal(result, alone)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*multi-threaded.*:DeprecationWarning")
def test_a_forked_child_works_on_its_own_copy(alone):
    weights, ones = NumbaBackend(2).weights(np.zeros((600, 600))), np.ones((100, 600))
    weights.up(ones)

    def child():
        weights.ascend([(ones, ones, 1.0)], 0.0, 0.0)
        sys.exit(
            0
            if weights.get_max_abs_parameter() == 100 and np.array_equal(run_small_job(2), alone)
            else 1
        )

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(120)
    assert process.exitcode == 0
    assert weights.get_max_abs_parameter() == 0


def test_weights_restored_from_the_host_go_on_with_the_same_bits():
    rng, backend = np.random.default_rng(0), NumbaBackend(1)
    below, above = rng.random((50, 130)) < 0.2, rng.random((50, 70))
    weights = backend.weights(rng.standard_normal((130, 70)))
    weights.down(above)
    weights.ascend([(below, above, 0.01)], 0.9, 0.001)
    restored = backend.weights(weights.to_host(), weights.velocity_to_host())
    for each in (weights, restored):
        each.ascend([(below, above, -0.02)], 0.9, 0.001)
    assert_array_equal(restored.down(above), weights.down(above))
    assert_array_equal(restored.velocity_to_host(), weights.velocity_to_host())


@pytest.mark.skipif(not X86, reason="only x86 is slow on denormals")
def test_denormals_are_flushed_in_kernels_and_nowhere_else():
    smallest = np.finfo(np.float32).tiny
    weights = NumbaBackend(1).weights(np.ones((1, 1)), np.full((1, 1), smallest))
    weights.ascend([], momentum=0.5, shrink=0.0)
    assert weights.velocity_to_host().view(np.uint32) == 0
    assert (smallest * np.float32(0.5)).view(np.uint32) != 0


@pytest.mark.parametrize(
    ("numba", "omp", "expected"), [("3", "5", 3), ("", "5", 5), ("", "11,2", 11), ("0", "7", 7)]
)
def test_the_environment_sets_the_thread_count(monkeypatch, numba, omp, expected):
    monkeypatch.setenv("NUMBA_NUM_THREADS", numba)
    monkeypatch.setenv("OMP_NUM_THREADS", omp)
    assert get_default_thread_count() == expected


def run_python(*arguments, directory=None, **environment):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    done = subprocess.run(
        [sys.executable, *arguments],
        cwd=directory,
        env=inherited | environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def has_cpu_feature(feature):
    from llvmlite.binding import get_host_cpu_features

    return get_host_cpu_features().get(feature, False)


@pytest.mark.skipif(not X86, reason="names x86 processors")
@pytest.mark.parametrize(
    ("name", "features", "bits"), [("haswell", "+avx,+avx2,+fma", 256), ("x86-64", "+sse2", 128)]
)
def test_the_kernels_are_right_without_avx512(name, features, bits):
    if bits == 256 and not has_cpu_feature("avx2"):
        pytest.skip("this processor cannot run AVX2")
    script = (
        "import sys, pytest; from dbmlib.backend import get_backend;"
        "print(get_backend('numba').describe());"
        "sys.exit(pytest.main(['-q', '-p', 'no:cacheprovider', *sys.argv[1:]]))"
    )
    output = run_python(
        "-c", script, *KERNEL_TESTS, NUMBA_CPU_NAME=name, NUMBA_CPU_FEATURES=features
    )
    assert f"{name}, {bits}-bit" in output


# One kernel is enough to show how all are cached, and compiles in a tenth of the time.
ONE_KERNEL = """
import numpy as np
from backend.cpu.reductions import compute_max_change
out = np.empty(1, np.float32)
compute_max_change(np.float32([[1, 2]]), np.float32([[1, -3]]), out)
print(out[0], "cached" if compute_max_change.stats.cache_hits else "compiled")
"""


@pytest.fixture
def read_only_install(tmp_path):
    """A file stands where ``__pycache__`` would go: unlike permissions, that stops root too."""
    package = tmp_path / "install" / "backend"
    source = Path(dbmlib.__file__).parent / "backend"
    shutil.copytree(source, package, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("__init__.py", "cpu/__init__.py", "cpu/__pycache__"):
        (package / name).write_text("")
    return package


def run_one_kernel(package, home):
    environment = {"HOME": str(home), "XDG_CACHE_HOME": str(home / "cache")}
    return run_python("-c", ONE_KERNEL, directory=package.parent, **environment).split()


@pytest.mark.skipif(os.name != "posix", reason="moves the user's cache through HOME")
def test_a_read_only_install_is_cached_until_a_helper_changes(read_only_install, tmp_path):
    assert run_one_kernel(read_only_install, tmp_path) == ["5.0", "compiled"]
    assert run_one_kernel(read_only_install, tmp_path) == ["5.0", "cached"]
    with (read_only_install / "cpu" / "vector.py").open("a") as helper:
        helper.write("lane_max = _reduction(lambda builder, low, high: low)\n")
    assert run_one_kernel(read_only_install, tmp_path) == ["0.0", "compiled"]


@pytest.mark.skipif(os.name != "posix", reason="moves the user's cache through HOME")
@pytest.mark.parametrize("ending", ["nbc", "nbi"])
def test_a_damaged_cache_is_made_again(read_only_install, tmp_path, ending):
    run_one_kernel(read_only_install, tmp_path)
    for path in tmp_path.rglob(f"*.{ending}"):
        path.write_bytes(b"")
    assert run_one_kernel(read_only_install, tmp_path) == ["5.0", "compiled"]
    assert run_one_kernel(read_only_install, tmp_path) == ["5.0", "cached"]


@pytest.mark.skipif(os.name != "posix", reason="moves the user's cache through HOME")
def test_kernels_run_without_a_writable_cache_directory(read_only_install, tmp_path):
    (tmp_path / "a file").touch()
    assert run_one_kernel(read_only_install, tmp_path / "a file") == ["5.0", "compiled"]
