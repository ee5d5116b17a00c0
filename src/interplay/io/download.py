"""Atomic downloads that resume with HTTP range requests.

The dumps of many gigabytes need this and pooch cannot resume, so the registry's small files use it too.
"""

import os
import re
from functools import partial
from pathlib import Path

import requests
from filelock import FileLock

from interplay.io.files import PathLike
from interplay.io.retries import TIMEOUT_S, TransientError, call_with_retries, raise_for_transient_status
from interplay.runtime.errors import InputError
from interplay.runtime.progress import track_progress


def redact_url(url: str) -> str:
    """Remove the user, password, query and fragment."""
    without_user = re.sub("//[^/]*@", "//", url, count=1)
    return re.split("[?#]", without_user)[0]


def download_file(url: str, path: PathLike, display_url: str | None = None) -> None:
    """Download `url` to `path`, unless that exists. An interrupted download resumes from a hidden file.

    Messages show `display_url` instead of `url`, for a URL whose path contains a secret.
    """
    path, display_url = Path(path), redact_url(display_url or url)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial_path, validator_path, lock_path = (
        path.with_name(f".{path.name}.{suffix}") for suffix in ("part", "version", "lock")
    )
    with FileLock(lock_path):
        if path.exists():
            return
        call_with_retries(
            partial(_fetch_remainder, url, display_url, partial_path, validator_path), display_url
        )
        partial_path.replace(path)
        validator_path.unlink()


def _fetch_remainder(url: str, display_url: str, partial_path: Path, validator_path: Path) -> None:
    # If-Range makes the server restart if the file has changed, so two versions are never concatenated.
    validator = validator_path.read_text() if validator_path.exists() else ""
    offset = partial_path.stat().st_size if validator and partial_path.exists() else 0
    headers = {"Accept-Encoding": "identity"}
    if offset:
        headers |= {"Range": f"bytes={offset}-", "If-Range": validator}
    with requests.get(url, headers=headers, stream=True, timeout=TIMEOUT_S) as response:
        status, content_range = response.status_code, response.headers.get("Content-Range", "")
        raise_for_transient_status(status, response.headers)
        if status == 416 and content_range == f"bytes */{offset}":
            return
        if status == 416 or (status == 206 and not content_range.startswith(f"bytes {offset}-")):
            partial_path.unlink(missing_ok=True)
            raise TransientError(f"the server did not resume at byte {offset:,}")
        if status not in (200, 206):
            raise InputError(f"{display_url}: download failed (HTTP {status})")
        if status == 200:
            partial_path.write_bytes(b"")
            etag = response.headers.get("ETag", "")
            is_strong = etag.startswith('"')
            validator_path.write_text(etag if is_strong else response.headers.get("Last-Modified", ""))
        _append_body(response, partial_path, display_url.rpartition("/")[2])
        if status == 206 and not content_range.endswith((f"/{partial_path.stat().st_size}", "/*")):
            raise TransientError("the server sent an incomplete range")


def _append_body(response: requests.Response, path: Path, description: str) -> None:
    offset, remaining = path.stat().st_size, response.raw.length_remaining
    total = remaining and offset + remaining
    with (
        path.open("ab") as file,
        track_progress(None, description, initial=offset, total=total, unit="B", unit_scale=True) as bar,
    ):
        for chunk in response.raw.stream(1 << 16, decode_content=False):
            bar.update(file.write(chunk))
        file.flush()
        os.fsync(file.fileno())
