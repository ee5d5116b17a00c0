"""Public data files, pinned in registry.tsv by URL and by SHA-256 or git blob id."""

import csv
import hashlib
import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from interplay.runtime.errors import InputError

_SUFFIXES = ("", ".gz", ".bz2", ".xz", ".zst")


@cache
def load_registry() -> dict[str, dict[str, str]]:
    """The entry of each public file by name: its `name`, `url`, and `sha256` or `git_blob_id`."""
    with Path(__file__).with_name("registry.tsv").open(encoding="utf-8") as file:
        return {row["name"]: row for row in csv.DictReader(file, delimiter="\t")}


def compute_git_blob_id(content: bytes) -> str:
    """The id that `git hash-object` gives `content`, which GitHub lists for every file."""
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()


def read_public_file(name: str) -> bytes:
    """Read the registry's file `name`, as `read_pinned_file` does."""
    return read_pinned_file(load_registry()[name])


def read_pinned_file(entry: Mapping[str, str]) -> bytes:
    """Read a file from below INTERPLAY_DATA, the user's cache or its URL, and verify its checksum."""
    from platformdirs import user_cache_path

    from interplay.io.compression import read_bytes
    from interplay.io.download import download_file, redact_url

    cache_path = user_cache_path("interplay") / entry["name"]
    display_url = redact_url(entry["url"])
    errors = []
    for path in filter(Path.is_file, [*_find_local_copies(entry["name"]), cache_path]):
        content = read_bytes(path)
        if not (mismatch := _describe_mismatch(content, entry)):
            return content
        errors.append(f"{path}: {mismatch}; replace it with {display_url}")
    if errors:
        raise InputError(errors[0])
    try:
        download_file(entry["url"], cache_path)
    except InputError as error:
        raise InputError(
            f"{error}; or save it as {entry['name']} below a directory that INTERPLAY_DATA names"
        ) from None
    content = cache_path.read_bytes()
    if mismatch := _describe_mismatch(content, entry):
        cache_path.unlink()
        raise InputError(f"{display_url}: {mismatch}")
    return content


def _find_local_copies(name: str) -> list[Path]:
    if not (directory := os.environ.get("INTERPLAY_DATA")):
        return []
    if not Path(directory).is_dir():
        raise InputError(f"INTERPLAY_DATA must name a directory; got {directory}")
    file_names = {Path(name).name + suffix for suffix in _SUFFIXES}
    return sorted(path for path in Path(directory).rglob(f"{name}*") if path.name in file_names)


def _describe_mismatch(content: bytes, entry: Mapping[str, str]) -> str | None:
    if entry["sha256"]:
        algorithm, expected, actual = "sha256", entry["sha256"], hashlib.sha256(content).hexdigest()
    else:
        algorithm, expected, actual = "git blob id", entry["git_blob_id"], compute_git_blob_id(content)
    return None if actual == expected else f"expected the {algorithm} {expected}; got {actual}"
