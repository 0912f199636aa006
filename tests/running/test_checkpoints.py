import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import resumable
from enumeration import flatten_parameters, make_random_model
from resumable import BITS, FORMER_TRAINING, LABELS, MODEL, RUNS, STEPS, X, record_steps

import dbmlib
from dbmlib.learning.rbm import RbmLearner
from dbmlib.running import checkpoint, loop
from dbmlib.support import storage

every_run = pytest.mark.parametrize("run", RUNS)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run[1].checkpoint"


def interrupt(run, path, step, save="step", backend="numpy", **settings):
    with record_steps(step, save), pytest.raises(KeyboardInterrupt):
        run(checkpoint=path, backend=backend, **settings)


def assert_resumes_from(done, run, path, backend="numpy", **settings):
    with record_steps(save="rarely") as taken:
        resumed = run(checkpoint=path, backend=backend, **settings)
    assert taken == list(range(done + 1, STEPS + 1))
    assert np.array_equal(resumed, run(backend=backend, **settings))
    assert list(path.parent.iterdir()) == [path]


@every_run
@pytest.mark.parametrize("done", [1, 6, 10], ids=["first epoch", "epoch's end", "last epoch"])
def test_a_stopped_run_resumes_to_the_same_bits(run, done, path, backend):
    interrupt(run, path, done + 1, backend=backend)
    assert_resumes_from(done, run, path, backend)


@pytest.mark.parametrize("method", ["CD", "PCD"])
def test_rbms_with_no_fast_weights_resume_too(method, path, backend):
    interrupt(resumable.train_rbm, path, 5, backend=backend, method=method)
    assert_resumes_from(4, resumable.train_rbm, path, backend, method=method)


def test_a_run_stopped_again_and_again_loses_only_its_unfinished_epochs(path, backend):
    for step in (2, 5, 9):
        interrupt(resumable.train, path, step, "epoch", backend)
    assert_resumes_from(6, resumable.train, path, backend)


@every_run
def test_a_finished_run_is_not_repeated(run, path, backend):
    with record_steps(save="rarely"):
        run(checkpoint=path, backend=backend)
    assert_resumes_from(STEPS, run, path, backend)


def test_the_clock_resumes_from_the_checkpoint(path):
    def run():
        return dbmlib.train(MODEL, X, epochs=30, checkpoint=path, backend="numpy")

    with record_steps(30), pytest.raises(KeyboardInterrupt):
        run()
    assert np.all(np.diff([row["seconds"] for row in run().history]) > 0)


def train_in_another_process(path, fault):
    script = f"""
import os, resource, signal, sys
import resumable
def monitor(epoch, model):
    if epoch == 3:
        {fault}
with resumable.record_steps(save="epoch"):
    resumable.train(checkpoint=sys.argv[1], backend="numpy", monitor=monitor)
"""
    here = Path(__file__).parents[1]
    search_path = f"import sys; sys.path[:0] = {[str(here), str(here.parent)]!r}"
    command = [sys.executable, "-B", "-c", search_path + script, path]
    return subprocess.run(command, capture_output=True, text=True)


FULL_DISK = "resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))"
DIE_WHEN_FULL = (
    "resource.setrlimit(resource.RLIMIT_CORE, (0, 0)); "
    "signal.signal(signal.SIGXFSZ, signal.SIG_DFL)"
)


@pytest.mark.parametrize(
    ("fault", "signal_number"),
    [
        ("os.fsync = lambda file: os.kill(os.getpid(), signal.SIGKILL)", signal.SIGKILL),
        (f"{DIE_WHEN_FULL}; {FULL_DISK}", signal.SIGXFSZ),
    ],
    ids=["kill -9 before the rename", "killed with half the file written"],
)
def test_a_process_killed_while_saving_resumes_and_cleans_up(fault, signal_number, path):
    assert train_in_another_process(path, fault).returncode == -signal_number
    assert_resumes_from(6, resumable.train, path)


def test_a_failed_write_is_reported_and_keeps_the_last_checkpoint(path):
    last_line = train_in_another_process(path, FULL_DISK).stderr.splitlines()[-1]
    assert last_line.startswith(f"OSError: could not write {path}")
    assert list(path.parent.iterdir()) == [path]
    assert_resumes_from(6, resumable.train, path)


def test_a_path_that_cannot_be_written_fails_before_any_work(path):
    path.touch()
    with record_steps() as taken, pytest.raises(OSError, match=r"run\[1\]"):
        resumable.train(checkpoint=path / "inside a file", backend="numpy")
    assert taken == []


OTHER_MODEL = make_random_model(MODEL.units, seed=5, recognition=True)
OTHER_RECOGNITION = dbmlib.DBM(MODEL.weights, MODEL.biases, recognition=OTHER_MODEL.recognition)
CHANGES = [
    *((run, {"seed": 1}, "seed was 0 and is now 1") for run in RUNS),
    *((run, {"x": np.vstack([X[:-1], 1 - X[-1]])}, "data was") for run in RUNS),
    (resumable.pretrain, {"rate": 0.01}, "rate was"),
    (resumable.pretrain, {"upper_initial_sd": 1}, "upper_initial_sd was"),
    (resumable.class_rbm, {"objective": "generative"}, "shares was"),
    (resumable.train, {"negative": "averaged"}, "negative was"),
    (resumable.fine_tune, {"dropout": 0.5}, "dropout was"),
    (resumable.train_rbm, {"method": "PCD"}, "method was 'FPCD' and is now 'PCD'"),
    (resumable.gaussian, {"decay": 0}, "decay was"),
    (resumable.train, {"epochs": 5}, "epochs was 4 and is now 5"),
    (resumable.train, {"strategy": "MFRec-5"}, "strategy was"),
    (resumable.train, {"top_sparsity_cost": 0}, "top_sparsity_cost was"),
    (resumable.train, {"model": OTHER_MODEL}, "model was"),
    (resumable.train, {"model": OTHER_RECOGNITION}, "model was"),
    (resumable.ais, {"steps": 13}, "steps was 12"),
    (resumable.ais, {"model": OTHER_MODEL}, "model was"),
    (resumable.ais, {"x": None}, "data was"),
    (resumable.fine_tune, {"y": 1 - LABELS}, "data was"),
    (resumable.fine_tune, {"strategy": "MF-1"}, "strategy was"),
    (resumable.fine_tune, {"initial_sd": 0.2}, "model was"),
    (resumable.fine_tune, {"model": OTHER_RECOGNITION}, "model was"),
    (resumable.fine_tune, {"valid": None}, "valid was"),
    (resumable.fine_tune, {"valid": (BITS, 1 - LABELS)}, "valid was"),
]


@pytest.mark.parametrize(("run", "change", "cause"), CHANGES)
def test_other_settings_or_data_are_refused_and_the_file_is_kept(run, change, cause, path):
    interrupt(run, path, 2)
    before = path.read_bytes()
    with pytest.raises(ValueError, match=f"from other settings or data: .*{cause}"):
        run(checkpoint=path, backend="numpy", **change)
    assert path.read_bytes() == before


@pytest.mark.parametrize("run", [resumable.ais, resumable.fine_tune])
def test_another_processors_rounding_is_not_taken_for_other_data(run, path, monkeypatch):
    interrupt(run, path, 5)
    sigmoid = dbmlib.backend.Backend.sigmoid
    monkeypatch.setattr(dbmlib.backend.Backend, "sigmoid", lambda *a: sigmoid(*a) * (1 - 1e-6))
    with record_steps(save="rarely") as taken:
        run(checkpoint=path, backend="numpy")
    assert taken[0] == 5


def test_another_back_ends_checkpoint_is_refused(path):
    interrupt(resumable.train, path, 2)
    other = type("Other", (dbmlib.backend.Backend,), {"name": "other"})()
    with pytest.raises(ValueError, match="backend was 'numpy' and is now 'other'"):
        resumable.train(checkpoint=path, backend=other)


def test_files_of_other_kinds_are_refused(path):
    interrupt(resumable.pretrain, path, 2)
    with pytest.raises(ValueError, match="from other settings"):
        resumable.train(checkpoint=path, backend="numpy")
    with pytest.raises(ValueError, match="holds a checkpoint, not a model"):
        dbmlib.load(path)
    MODEL.save(path)
    with pytest.raises(ValueError, match="holds a model, not a checkpoint"):
        resumable.train(checkpoint=path, backend="numpy")


@every_run
def test_a_checkpoint_cut_short_or_of_a_newer_format_is_refused(run, path, monkeypatch):
    with monkeypatch.context() as future:
        future.setattr(storage, "FORMAT_VERSION", storage.FORMAT_VERSION + 1)
        interrupt(run, path, 2)
    with pytest.raises(ValueError, match=r"newer.*upgrade"):
        run(checkpoint=path, backend="numpy")
    path.write_bytes(path.read_bytes()[:-4])
    with pytest.raises(ValueError, match="is damaged"):
        run(checkpoint=path, backend="numpy")


def test_a_flipped_bit_anywhere_is_reported_or_harmless(path):
    def run():
        return resumable.ais(x=None, steps=2, checkpoint=path, backend="numpy")

    unbroken, whole, harmless = run(), path.read_bytes(), 0
    for index, byte in enumerate(whole):
        path.write_bytes(whole[:index] + bytes([byte ^ 1]) + whole[index + 1 :])
        try:
            assert np.array_equal(run(), unbroken)
            harmless += 1
        except ValueError as error:
            assert str(path) in str(error)
    assert harmless < 30  # the letters of an optional key, such as "checksum"


@pytest.mark.parametrize("seconds_a_save", [0.5, 20.0])
def test_saving_takes_under_a_twentieth_of_a_run(seconds_a_save, path, monkeypatch):
    """By a made-up clock, on which an update takes two seconds."""
    clock, saves = [0.0], []

    def pass_time(seconds):
        clock[0] += seconds

    monkeypatch.setattr(loop, "time", SimpleNamespace(perf_counter=lambda: clock[0]))
    monkeypatch.setattr(
        checkpoint.Checkpoint, "save", lambda *_: saves.append(pass_time(seconds_a_save))
    )
    monkeypatch.setattr(RbmLearner, "step", lambda *_: pass_time(2))
    dbmlib.train_rbm(X, 2, epochs=3000, checkpoint=path, backend="numpy")
    assert 0.03 < len(saves) * seconds_a_save / clock[0] < 0.05


def test_omitted_settings_come_from_the_checkpoint_and_passed_ones_must_match_it(path):
    interrupt(resumable.train, path, 5, **FORMER_TRAINING)
    with pytest.raises(ValueError, match="negative was 'averaged' and is now 'mean_field'"):
        resumable.train(checkpoint=path, backend="numpy", negative="mean_field")
    resumed = resumable.train(checkpoint=path, backend="numpy")
    assert np.array_equal(resumed, resumable.train(backend="numpy", **FORMER_TRAINING))
    assert not np.array_equal(resumed, resumable.train(backend="numpy"))


@pytest.mark.parametrize("method", ["PCD", "PT"])
def test_a_run_on_a_table_with_missing_values_resumes_with_its_learned_variances(
    method, path, backend
):
    table = np.c_[BITS[:, 0], BITS[:, 1] + BITS[:, 3], 5 + np.arange(10) % 4 + X[:, 4]]
    table[[1, 4, 7], [0, 1, 2]] = np.nan

    def run(**settings):
        kinds = ["bit", "categorical", "gaussian"]
        rbm = dbmlib.train_rbm(table, 4, method, 2, 4, batch_size=4, kinds=kinds, **settings)
        return np.r_[flatten_parameters(rbm), rbm.columns.sds]

    interrupt(run, path, 5, backend=backend)
    assert_resumes_from(4, run, path, backend)
