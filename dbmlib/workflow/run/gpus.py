"""One job to a GPU: a job waits until one of the visible ones is free, and then sees only that."""

import getpass
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from itertools import cycle
from pathlib import Path
from time import sleep

from filelock import FileLock, Timeout

from ...backend import get_requested_name
from ...backend.gpu_detection import gpu_is_visible

VISIBLE = "CUDA_VISIBLE_DEVICES"


def wanted() -> bool:
    """Whether jobs request a GPU. Naming cupy requests one even on a login node without any."""
    name = get_requested_name(None)
    return name == "cupy" or (name == "auto" and gpu_is_visible() and find_spec("cupy") is not None)


@contextmanager
def acquire_exclusive_gpu() -> Iterator[None]:
    """Lock one GPU for this process's children. The lock ends with this process.

    If CuPy fails on that GPU, the lock is released at once.
    """
    lock_directory = Path(tempfile.gettempdir(), f"dbmlib-gpus-{getpass.getuser()}")
    lock_directory.mkdir(exist_ok=True)
    for device, identity in cycle(_list_visible_gpus().items()):
        lock = FileLock(lock_directory / re.sub(r"\W", "-", identity))
        with suppress(Timeout):
            lock.acquire(timeout=0)
            os.environ[VISIBLE] = device
            break
        sleep(0.2)
    try:
        if get_requested_name(None) == "auto" and not _probe_cupy():
            lock.release()  # the job will fall back to the CPU, and warn of it
        yield
    finally:
        lock.release()


def _probe_cupy() -> bool:
    """Return whether CuPy works. A child process tries it, so that this one holds no GPU memory."""
    command = [sys.executable, "-c", "from dbmlib.backend import get_backend; get_backend('cupy')"]
    return subprocess.run(command, capture_output=True).returncode == 0


def count_gpus() -> int:
    return len(_list_visible_gpus())


def _list_visible_gpus() -> dict[str, str]:
    """Each GPU's identity, by its name here: a cluster may call every job's own GPU number 0."""
    uuids = {}
    with suppress(OSError, subprocess.SubprocessError):
        command = ["nvidia-smi", "--query-gpu=index,uuid", "--format=csv,noheader"]
        listing = subprocess.run(command, capture_output=True, text=True, timeout=60).stdout
        uuids = dict(re.findall(r"^(\d+), *(\S+)$", listing, re.MULTILINE))
    requested = re.findall(r"[^,\s]+", os.environ.get(VISIBLE, ""))
    return {device: uuids.get(device, device) for device in requested or uuids or ["0"]}
