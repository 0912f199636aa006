"""Saving treats a path as other tools do, and concurrent or killed writers do no harm."""

import errno
import subprocess
import sys

import pytest
from resumable import MODEL, train

import dbmlib
from dbmlib.support.atomic import replace_atomically

KILLED_WRITER = """
import errno, fcntl, os, signal, sys
def flock(*arguments):
    raise OSError(errno.ENOSYS, "not implemented")
if sys.argv[2] == "soft":
    fcntl.flock = flock
from dbmlib.running.loop import _lock_checkpoint
from dbmlib.support.atomic import replace_atomically
from dbmlib.workflow.run.housekeeping import claim
lock = claim(os.path.dirname(sys.argv[1]))
with _lock_checkpoint(sys.argv[1]), replace_atomically(sys.argv[1]) as temporary:
    temporary.write_text("partial")
    if sys.argv[3] == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
"""


def test_a_tilde_means_the_home_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    MODEL.save("~/model")
    train(checkpoint="~/checkpoint", backend="numpy")
    assert dbmlib.load("~/model").units == MODEL.units
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["checkpoint", "home", "model"]


def test_saving_writes_through_a_link_and_keeps_the_mode(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.touch(0o640)
    link.symlink_to(target)
    MODEL.save(link)
    assert link.is_symlink() and dbmlib.load(target).units == MODEL.units
    assert target.stat().st_mode & 0o777 == 0o640


def test_saving_to_a_directory_names_it(tmp_path):
    with pytest.raises(OSError, match=tmp_path.name) as raised:
        MODEL.save(tmp_path)
    assert raised.value.errno == errno.EISDIR


def test_a_save_leaves_the_temporary_file_of_a_live_writer(tmp_path):
    with replace_atomically(tmp_path / "model") as temporary:
        temporary.write_text("last")
        MODEL.save(tmp_path / "model")
    assert (tmp_path / "model").read_text() == "last"


@pytest.mark.parametrize("lock_kind", ["flock", "soft"])
def test_the_locks_and_temporary_files_of_a_killed_process_are_cleared(tmp_path, lock_kind):
    command = [sys.executable, "-c", KILLED_WRITER, tmp_path / "model", lock_kind]
    assert subprocess.run([*command, "kill"]).returncode == -9
    assert list(tmp_path.glob(".model.*.part"))
    subprocess.run([*command, "finish"], check=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["locks", "model"]


def test_a_second_run_on_one_checkpoint_is_refused(tmp_path):
    options, refusals = {"checkpoint": tmp_path / "checkpoint", "backend": "numpy"}, []

    def start_second_run(epoch, model):
        with pytest.raises(ValueError, match="another run is using the checkpoint") as raised:
            train(epochs=1, **options)
        refusals.append(raised)

    train(epochs=1, monitor=start_second_run, **options)
    assert refusals
