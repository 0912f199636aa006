"""The download cache, tested against a local server on 127.0.0.1."""

import errno
import gzip
import hashlib
import os
import subprocess
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pooch
import pytest

from dbmlib.datasets import DownloadError, data_folder, download, fetch_dataset, sources
from dbmlib.datasets.sources import SOURCES, Source

CONTENT = b"".join(b"%d\n" % number for number in range(5000))
COMPRESSED = gzip.compress(CONTENT)
SHA256 = hashlib.sha256(CONTENT).hexdigest()
EXPECTED_CHECKSUMS = {"toy.data": SHA256}
FIRST, SECOND = "/first/toy.data.gz", "/second/toy.data.gz"
BAD_FILES = {
    "empty": b"",
    "error page": b"<html>Sign in to continue</html>",
    "truncated": CONTENT[:-1],
    "truncated gzip": COMPRESSED[:-100],
    "damaged gzip": COMPRESSED[:20] + bytes(50) + COMPRESSED[70:],
    "other content": gzip.compress(b"something else"),
}


class Handler(BaseHTTPRequestHandler):
    """Serves each path's scripted replies (a status, a body or a callable) in order, then 404."""

    def do_GET(self):
        self.server.requested_paths.append(self.path)
        replies = self.server.replies.get(self.path)
        reply = replies.pop(0) if replies else 404
        if isinstance(reply, int):
            self.send_error(reply)
        elif isinstance(reply, bytes):
            self.send_body(reply)
        else:
            reply(self)

    def send_body(self, body, content_length=None):
        self.send_response(200)
        self.send_header("Content-Length", str(content_length or len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


def send_truncated_body(handler):
    handler.send_body(COMPRESSED[:100], content_length=len(COMPRESSED))


def close_without_reply(handler):
    handler.close_connection = True


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    """Replace the mirrors with two on this server, and the OCR letters with a small test file."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requested_paths, server.replies = [], {}
        address = f"http://127.0.0.1:{server.server_port}"
        server.mirrors = (f"{address}/first/", f"{address}/second/")
        monkeypatch.setattr(sources, "MIRRORS", {"toy": server.mirrors})
        monkeypatch.setitem(
            SOURCES, "ocr_letters", {"letters": Source("toy", "toy.data", SHA256, len(CONTENT))}
        )
        monkeypatch.setattr(download, "RETRY_DELAYS_S", (0, 0, 0))
        monkeypatch.setenv("DBMLIB_DATA", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def directory(tmp_path):
    (tmp_path / "toy").mkdir()
    return tmp_path / "toy"


def read_directory(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def test_a_file_is_downloaded_once_with_progress(server, tmp_path, capsys):
    server.replies[FIRST] = [COMPRESSED]
    assert fetch_dataset("ocr_letters") == fetch_dataset("ocr_letters") == EXPECTED_CHECKSUMS
    assert server.requested_paths == [FIRST]
    assert read_directory(tmp_path / "toy") == {"toy.data.gz": COMPRESSED}
    progress = capsys.readouterr().err
    assert FIRST in progress and "100%" in progress


@pytest.mark.parametrize("body", [gzip.compress(CONTENT, 1), CONTENT], ids=["repacked", "plain"])
def test_download_is_accepted_with_any_compression(server, body):
    server.replies[FIRST] = [body]
    assert fetch_dataset("ocr_letters") == fetch_dataset("ocr_letters") == EXPECTED_CHECKSUMS


@pytest.mark.parametrize(
    "failure",
    [
        404,
        500,
        send_truncated_body,
        close_without_reply,
        *(pytest.param(b, id=name) for name, b in BAD_FILES.items()),
    ],
)
def test_failed_download_is_discarded_and_the_next_mirror_is_tried(server, directory, failure):
    server.replies = {FIRST: [failure], SECOND: [COMPRESSED]}
    assert fetch_dataset("ocr_letters") == EXPECTED_CHECKSUMS
    assert server.requested_paths == [FIRST, SECOND]
    assert read_directory(directory) == {"toy.data.gz": COMPRESSED}


def test_unresponsive_mirror_times_out(server, monkeypatch):
    monkeypatch.setattr(download, "TIMEOUT_S", 0.5)
    monkeypatch.setattr(download, "RETRY_DELAYS_S", (0,))
    finished = threading.Event()
    server.replies[FIRST] = [lambda handler: finished.wait(60)]
    with pytest.raises(DownloadError, match="timed out"):
        fetch_dataset("ocr_letters")
    finished.set()


@pytest.mark.parametrize(
    "transient",
    [503, 429, send_truncated_body, close_without_reply, COMPRESSED[:-100], CONTENT[:-1]],
    ids=range(6),
)
@pytest.mark.parametrize("permanent", [404, CONTENT[::-1]], ids=["absent", "wrong"])
def test_only_transient_failures_are_retried(server, transient, permanent):
    server.replies = {FIRST: [permanent], SECOND: [transient, transient, COMPRESSED]}
    assert fetch_dataset("ocr_letters") == EXPECTED_CHECKSUMS
    assert server.requested_paths == [FIRST, SECOND, SECOND, SECOND]


def test_download_stops_at_the_expected_size(server, directory):
    sent = []

    def send_without_length(handler):
        handler.send_response(200)
        handler.end_headers()
        with suppress(OSError):
            for _ in range(1000):
                sent.append(handler.wfile.write(bytes(2**20)))

    server.replies[FIRST] = [send_without_length]
    with pytest.raises(DownloadError, match="larger than the expected 23,890 bytes"):
        fetch_dataset("ocr_letters")
    assert len(sent) < 100 and read_directory(directory) == {}


def test_error_lists_paths_and_urls_when_all_mirrors_fail(server, directory):
    SOURCES["ocr_letters"]["more"] = Source("toy", "more.data", SHA256, len(CONTENT))
    server.replies[FIRST] = [503] * 9
    with pytest.raises(DownloadError) as raised:
        fetch_dataset("ocr_letters")
    paths = [str(directory / name) for name in ("toy.data.gz", "more.data.gz")]
    for expected in (*paths, *server.mirrors, "503", "404", "DBMLIB_DATA"):
        assert expected in str(raised.value)
    assert server.requested_paths.count(FIRST) == 3
    assert read_directory(directory) == {}


@pytest.mark.parametrize("name", ["toy.data", "toy.data.gz"])
@pytest.mark.parametrize("body", [CONTENT, COMPRESSED], ids=["plain", "packed"])
def test_existing_file_needs_no_network_or_write_access(server, directory, name, body):
    (directory / name).write_bytes(body)
    # Root ignores permissions, but creating or removing a file here would change this mtime.
    os.utime(directory, (0, 0))
    directory.chmod(0o555)
    assert fetch_dataset("ocr_letters") == EXPECTED_CHECKSUMS
    assert server.requested_paths == []
    assert directory.stat().st_mtime == 0


@pytest.mark.parametrize("body", BAD_FILES.values(), ids=BAD_FILES)
def test_corrupt_existing_file_is_reported_and_not_deleted(server, directory, body):
    server.replies[FIRST] = [COMPRESSED]
    (directory / "toy.data.gz").write_bytes(body)
    with pytest.raises(ValueError, match="truncated") as raised:
        fetch_dataset("ocr_letters")
    assert str(directory / "toy.data.gz") in str(raised.value)
    assert read_directory(directory) == {"toy.data.gz": body}
    assert server.requested_paths == []


def test_full_disk_is_reported_as_a_write_error(server, directory, monkeypatch):
    def raise_no_space(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", raise_no_space)
    server.replies[FIRST] = [COMPRESSED]
    with pytest.raises(DownloadError, match=r"Cannot write .*toy\.data\.gz.*No space"):
        fetch_dataset("ocr_letters")
    assert server.requested_paths == [FIRST]
    assert read_directory(directory) == {}


def test_two_processes_can_fetch_concurrently(server, directory):
    request_barrier = threading.Barrier(2, timeout=60)

    def serve_after_barrier(handler):
        request_barrier.wait()
        handler.send_body(COMPRESSED)

    server.replies[FIRST] = [serve_after_barrier] * 2
    script = f"""
from dbmlib.datasets import fetch_dataset, sources
sources.MIRRORS = {sources.MIRRORS!r}
source = sources.Source("toy", "toy.data", {SHA256!r}, {len(CONTENT)})
sources.SOURCES["ocr_letters"] = dict(letters=source)
assert fetch_dataset("ocr_letters") == {EXPECTED_CHECKSUMS!r}
"""
    processes = [subprocess.Popen([sys.executable, "-c", script]) for _ in range(2)]
    assert [process.wait() for process in processes] == [0, 0]
    assert read_directory(directory) == {"toy.data.gz": COMPRESSED}


def test_default_directory_is_the_user_cache(monkeypatch):
    monkeypatch.delenv("DBMLIB_DATA")
    assert data_folder() == pooch.os_cache("dbmlib")


def test_data_directory_that_is_a_file_is_rejected(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("DBMLIB_DATA", str(tmp_path / "file"))
    with pytest.raises(ValueError, match="DBMLIB_DATA must name a directory"):
        fetch_dataset("ocr_letters")
