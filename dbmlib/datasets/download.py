"""Get one file from the first mirror that serves the right content."""

import sys
import time
from http import HTTPStatus
from pathlib import Path

from dbmlib.datasets.content import TruncatedError, VerifiedFile, verify_content
from dbmlib.datasets.sources import Source
from dbmlib.support.atomic import replace_atomically

RETRY_DELAYS_S = (0.0, 1.0, 4.0)  # seconds to wait before each pass over the mirrors
TIMEOUT_S = 30.0  # maximum seconds without receiving data, not a limit on the whole transfer
CHUNK_BYTES = 2**16
GZIP_OVERHEAD_BYTES = 2**16  # at most, for content that does not compress


class DownloadError(OSError):
    """A file is missing, and could not be downloaded."""


def download_file(source: Source, directory: Path) -> VerifiedFile:
    """Download ``source`` into ``directory``. The file appears only when complete and verified."""
    from requests import RequestException

    target = directory / (source.name + source.served_suffix)
    failures: dict[str, Exception] = {}
    urls = list(source.urls)
    for delay in RETRY_DELAYS_S:
        if urls:
            time.sleep(delay)
        for url in urls:
            try:
                return _download_from(url, source, target)
            except (RequestException, ValueError) as error:
                failures[url] = error
            except OSError as error:
                raise DownloadError(f"Cannot write {target}: {error}") from error
        urls = [url for url in urls if _is_retryable(failures[url])]
    reasons = "".join(f"\n  {url}: {error}" for url, error in failures.items())
    raise DownloadError(f"Could not download {target.name} from any mirror.{reasons}")


def _download_from(url: str, source: Source, target: Path) -> VerifiedFile:
    import requests
    from tqdm import tqdm

    # Each caller writes a separate temporary file, so concurrent calls need no lock.
    with replace_atomically(target) as temporary_path:
        print(f"Downloading {url}", file=sys.stderr)
        with (
            requests.get(url, stream=True, timeout=TIMEOUT_S) as reply,
            temporary_path.open("wb") as file,
        ):
            reply.raise_for_status()
            total = int(reply.headers.get("Content-Length", 0)) or None
            with tqdm(total=total, unit="B", unit_scale=True) as bar:
                for chunk in reply.iter_content(CHUNK_BYTES):
                    bar.update(file.write(chunk))
                    if max(file.tell(), total or 0) > source.size + GZIP_OVERHEAD_BYTES:
                        raise ValueError(f"it is larger than the expected {source.size:,} bytes")
        sha256 = verify_content(temporary_path, source)
    return VerifiedFile(target, source, sha256)


def _is_retryable(error: Exception) -> bool:
    """Return whether a retry could succeed: false for permanent HTTP errors and wrong content."""
    from requests import HTTPError

    if isinstance(error, HTTPError) and error.response is not None:
        status = error.response.status_code
        transient_statuses = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)
        return status in transient_statuses or status >= HTTPStatus.INTERNAL_SERVER_ERROR
    return isinstance(error, TruncatedError) or not isinstance(error, ValueError)
