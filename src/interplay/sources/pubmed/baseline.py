"""NLM's baseline and update files: their order, listing and download."""

import hashlib
import logging
import re
from collections.abc import Iterable
from pathlib import Path

import requests

from interplay.io.download import download_file, redact_url
from interplay.io.retries import TIMEOUT_S, call_with_retries, raise_for_transient_status
from interplay.io.storage import FileFormat
from interplay.runtime.errors import InputError
from interplay.runtime.progress import log_progress
from interplay.sources.paths import hash_text

logger = logging.getLogger(__name__)

LISTING_FORMAT = FileFormat("pubmed listing")
_FILE_NAME = re.compile(r"(?:pubmed|medline)(?P<year>\d\d)n(?P<number>\d{4,6})\.xml")


def sort_files(paths: Iterable[Path]) -> tuple[list[Path], int]:
    """Sort NLM's files by number, followed by any others as given. Also count the missing numbers."""
    matches = {path: _FILE_NAME.match(path.name) for path in paths}
    names_by_year = {match["year"]: path.name for path, match in matches.items() if match}
    if len(names_by_year) > 1:
        names = " and ".join(names_by_year.values())
        raise InputError(f"{names} belong to different baseline years; use the files of one year")
    numbers = {path: int(match["number"]) for path, match in matches.items() if match}
    missing_numbers = set(range(1, max(numbers.values(), default=0))) - set(numbers.values())
    other_paths = [path for path in matches if path not in numbers]
    return sorted(numbers, key=numbers.__getitem__) + other_paths, len(missing_numbers)


def fetch_baseline(base_url: str, updates: bool, downloads: Path) -> list[Path]:
    """Download the files that are not yet below `downloads`. The server's listing is read once and kept."""
    directory = downloads / "pubmed" / hash_text(base_url)
    listing_path = directory / ("listing.json" if updates else "listing-baseline.json")
    base_url = base_url.rstrip("/")
    if not listing_path.exists():
        LISTING_FORMAT.save_json(listing_path, {"files": _list_remote_files(base_url, updates)})
    with LISTING_FORMAT.open_json(listing_path) as listing:
        names = listing["files"]
    for name in log_progress(names, "files fetched", len(names)):
        if not (directory / name).exists():
            _download_verified_file(f"{base_url}/{name}", directory / name)
    return [directory / name for name in names]


def _list_remote_files(base_url: str, updates: bool) -> list[str]:
    paths = []
    for directory in ["baseline", "updatefiles"] if updates else ["baseline"]:
        page = _fetch_text(f"{base_url}/{directory}/")
        paths += [Path(directory, match[0]) for match in re.finditer(rf"{_FILE_NAME.pattern}\.gz", page)]
        if not paths:
            raise InputError(f"{redact_url(base_url)}: lists no baseline files")
    paths, missing_count = sort_files(paths)
    if missing_count:
        raise InputError(
            f"{redact_url(base_url)}: the numbering of the files lacks {missing_count:,} of them; "
            "NLM replaces the set around December, so try again later"
        )
    return [path.as_posix() for path in paths]


def _download_verified_file(url: str, path: Path) -> None:
    """The file appears at `path` only once it matches the MD5 published beside it."""
    unverified_path = path.with_name(f".{path.name}.unchecked")
    # The second attempt is for a file that NLM republished between the checksum and the download.
    for _ in range(2):
        checksum_words = _fetch_text(f"{url}.md5").lower().split()
        download_file(url, unverified_path)
        with unverified_path.open("rb") as file:
            digest = hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False))
        if [digest.hexdigest()] == checksum_words[-1:]:
            unverified_path.replace(path)
            return
        unverified_path.unlink()
        logger.warning("%s does not match its MD5", path.name)
    raise InputError(f"{redact_url(url)}: two downloads did not match the MD5 published beside it")


def _fetch_text(url: str) -> str:
    def send_request() -> str:
        response = requests.get(url, timeout=TIMEOUT_S)
        raise_for_transient_status(response.status_code, response.headers)
        if not response.ok:
            raise InputError(
                f"{redact_url(url)}: HTTP {response.status_code}. Check baseline_url. If NLM has replaced "
                "its files, as it does around December, delete listing*.json below the downloads directory"
            )
        return response.text

    return call_with_retries(send_request, redact_url(url))
