"""The record of the files that Interplay wrote in a directory, and of what each was computed from."""

import hashlib
import json
import os
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path

STATE_DIRECTORY = ".interplay"
BACKUP_DIRECTORY = "backup"
#: Smaller files are hashed on every run. Larger ones are hashed again when their inode changes in any way.
MIN_CACHED_FILE_SIZE = 2**24
_START_TIME = time.strftime("%Y-%m-%dT%H-%M-%S")


@dataclass(frozen=True)
class ManifestEntry:
    """The provenance of one file that Interplay wrote.

    Attributes
    ----------
    digest : str or None
        The SHA-256 of the file. None while its job is unfinished, and for logs and benchmarks.
    settings : str
        A digest of the job's command and parameters.
    inputs : dict
        The digest of each input, by path.
    code : dict
        The version of each package file and library that the job imported.
    published : list of str
        For a staged output, the paths of its copies.
    """

    digest: str | None = None
    settings: str = ""
    inputs: dict[str, str | None] = field(default_factory=dict)
    code: dict[str, str] = field(default_factory=dict)
    published: list[str] = field(default_factory=list)


class FileStatus(Enum):
    MISSING = auto()
    UNCHANGED = auto()
    #: Interplay wrote the file, but it has been edited, or its job did not finish.
    UNVERIFIED = auto()
    UNRECORDED = auto()


class Manifest:
    """The entries of the files below `root`. They are stored in it, so they move and are copied with it."""

    def __init__(self, root: str | Path) -> None:
        self.root = Path(root).absolute()
        self.state_directory = self.root / STATE_DIRECTORY
        self._backup_directory = self.root / BACKUP_DIRECTORY / _START_TIME

    def contains_path(self, path: str | Path) -> bool:
        return Path(path).absolute().is_relative_to(self.root)

    def get_key(self, path: str | Path) -> str:
        """The path relative to the root, or absolute if it lies outside."""
        absolute_path = Path(path).absolute()
        return str(absolute_path.relative_to(self.root) if self.contains_path(path) else absolute_path)

    def read_entry(self, path: str | Path) -> ManifestEntry | None:
        try:
            return _load_entry(self._get_state_path("receipts", self.get_key(path)))[1]
        except (OSError, ValueError, TypeError):
            return None

    def read_entries(self) -> dict[str, ManifestEntry]:
        """Every entry, by key."""
        entries: dict[str, ManifestEntry] = {}
        for path in self.state_directory.glob("receipts/*"):
            with suppress(OSError, ValueError, TypeError):
                entries.update([_load_entry(path)])
        return entries

    def write_entry(self, path: str | Path, entry: ManifestEntry) -> None:
        key = self.get_key(path)
        _replace_text(self._get_state_path("receipts", key), json.dumps([key, vars(entry)]))

    def delete_entry(self, path: str | Path) -> None:
        self._get_state_path("receipts", self.get_key(path)).unlink(missing_ok=True)

    def get_status(self, path: str | Path) -> FileStatus:
        if not os.path.lexists(path):
            return FileStatus.MISSING
        if (entry := self.read_entry(path)) is None:
            return FileStatus.UNRECORDED
        is_unchanged = entry.digest is not None and entry.digest == self.compute_digest(path)
        return FileStatus.UNCHANGED if is_unchanged else FileStatus.UNVERIFIED

    def back_up_file(self, path: str | Path) -> Path:
        """Move a file into this run's backup directory, and return its new path."""
        destination = self._backup_directory / self.get_key(path)
        while os.path.lexists(destination):
            destination = destination.with_stem(f"{destination.stem}_")
        destination.parent.mkdir(parents=True, exist_ok=True)
        return Path(shutil.move(path, destination))

    def get_current_digest(self, path: str | Path) -> str | None:
        """The digest of a file; of an output that has been deleted since, the recorded one."""
        return self.compute_digest(path) or (self.read_entry(path) or ManifestEntry()).digest

    def compute_digest(self, path: str | Path) -> str | None:
        """The SHA-256 of a file, or of a directory's file names and contents. None if it is missing."""
        path = Path(path)
        if path.is_dir():
            digests = [(str(file.relative_to(path)), self.compute_digest(file)) for file in list_files(path)]
            return hash_text(json.dumps(digests))
        if not path.is_file():
            return None
        status = path.stat()
        if status.st_size < MIN_CACHED_FILE_SIZE:
            return _hash_file(path)
        # Unlike the modification time, the inode's change time cannot be set back.
        identity = f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        cache_path = self._get_state_path("digests", identity)
        if not cache_path.is_file():
            _replace_text(cache_path, _hash_file(path))
        return cache_path.read_text()

    def _get_state_path(self, section: str, key: str) -> Path:
        return self.state_directory / section / hash_text(key)[:32]


def hash_text(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()


def list_files(directory: Path) -> list[Path]:
    """The files below `directory`, sorted, without Snakemake's time stamps."""
    return sorted(
        path for path in directory.rglob("*") if path.is_file() and path.name != ".snakemake_timestamp"
    )


def _load_entry(path: Path) -> tuple[str, ManifestEntry]:
    key, fields = json.loads(path.read_bytes())
    return key, ManifestEntry(**fields)


def _hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _replace_text(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_suffix(f".{os.getpid()}.part")
    temporary.write_text(text, encoding="utf-8")
    temporary.replace(path)
