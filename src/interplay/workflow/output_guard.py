"""Protection of the user's files in the results directory.

Snakemake deletes a job's outputs before it runs the job, and a directory output with all that is in it. So a
job that writes a variable set of files writes them to a *staged* path, from which they are published.
"""

import os
import shutil
import sys
from collections.abc import Callable, Collection
from functools import cache, partial
from pathlib import Path

from interplay.io.outputs import check_writable_directory
from interplay.runtime.errors import InputError
from interplay.workflow import legacy
from interplay.workflow.manifest import (
    BACKUP_DIRECTORY,
    STATE_DIRECTORY,
    FileStatus,
    Manifest,
    ManifestEntry,
    hash_text,
    list_files,
)

STAGED_DIRECTORY = f"{STATE_DIRECTORY}/staged"
_ROOT_SUBDIRECTORIES = ("logs", "benchmarks", BACKUP_DIRECTORY, STATE_DIRECTORY)


class OutputGuard:
    """Decides whether a path below `root` may be replaced, and backs up what must not be lost.

    A *section* is the directory of one corpus or network, or the root for the files outside those.
    """

    def __init__(self, root: str | Path) -> None:
        self.manifest = Manifest(root)
        #: The resolved paths of the files that the run reads and no job writes.
        self.input_paths: set[Path] = set()
        self._staged_directory = self.manifest.root / STAGED_DIRECTORY
        self._is_legacy = cache(partial(legacy.is_legacy_section, self.manifest))
        self._check_writable = cache(check_writable_directory)
        self._print_warning_once = cache(lambda message: print(f"warning: {message}", file=sys.stderr))

    def is_staged(self, path: Path) -> bool:
        return path.absolute().is_relative_to(self._staged_directory)

    def is_available_section(self, name: str) -> bool:
        """Whether the subdirectory `name` is absent, empty, or one in which Interplay has kept a corpus."""
        directory = self.manifest.root / name
        if name in _ROOT_SUBDIRECTORIES or directory.is_file():
            return False
        if not directory.exists() or not any(directory.iterdir()):
            return True
        return bool(self.manifest.read_entry(directory / "corpus.parquet")) or self._is_legacy(directory)

    def check_replaceable(self, path: Path) -> None:
        """Refuse an output path that is an input of the run, another program's file, or not writable."""
        self._check_writable(path.parent)
        if self.is_staged(path):
            public_path = self._get_public_path(path)
            self._check_writable(public_path if public_path.is_dir() else public_path.parent)
        elif path.resolve() in self.input_paths:
            raise InputError(f"{path} is both an input and an output of the run; move it out of the results")
        elif self._is_unmanaged(path):
            raise InputError(
                f"the run would replace {path}, which Interplay did not write; "
                "move it, or choose another output directory"
            )

    def warn_about_edit(self, path: Path) -> None:
        if self.manifest.get_status(path) is FileStatus.UNVERIFIED:
            self._print_warning_once(
                f"{path} has been edited, and is used as it is; delete it to compute it again"
            )

    def claim_path(self, path: Path, is_log: bool = False) -> None:
        """Take a path for a job that is about to run, after backing up content that may be the user's."""
        previous = self.manifest.read_entry(path)
        if self.is_staged(path):
            public_path = self._get_public_path(path)
            if previous is None and self._is_legacy(self._get_section(public_path)):
                self._back_up_unverified_files(*legacy.list_written_files(public_path))
        elif not is_log:
            self._back_up_unverified_files(path)
        self.manifest.write_entry(path, ManifestEntry(published=previous.published if previous else []))

    def write_text(self, path: Path, text: str) -> None:
        """Write a file that belongs to no job, under the same protection."""
        self.check_replaceable(path)
        self._replace_file(path, hash_text(text), lambda file: file.write_text(text, encoding="utf-8"))

    def publish_output(self, staged_path: Path) -> list[str]:
        """Copy a staged file or directory to its public path, and return the keys of the copies.

        The copies of an earlier run that this one lacks are deleted. Where the public path is taken by an
        input or by another program's file, the copy is named NAME.new.SUFFIX.
        """
        keys = []
        for source in list_files(staged_path) if staged_path.is_dir() else [staged_path]:
            destination = self._get_public_path(source)
            while self._is_reserved(destination):
                destination = destination.with_stem(f"{destination.stem}.new")
            self._replace_file(
                destination, self.manifest.compute_digest(source), partial(shutil.copyfile, source)
            )
            keys.append(self.manifest.get_key(destination))
        previous = self.manifest.read_entry(staged_path) or ManifestEntry()
        for key in set(previous.published) - set(keys):
            self._delete_unchanged_file(self.manifest.root / key)
        return keys

    def delete_stale_files(self, current_paths: Collection[Path]) -> None:
        """Delete the outputs of earlier runs that this one does not write, if their inputs have changed.

        Only the sections that hold one of `current_paths`, this run's outputs, are searched.
        """
        sections = {self._get_section(path) for path in current_paths if not self.is_staged(path)}
        for section in filter(self._is_legacy, sections - {self.manifest.root}):
            self._back_up_unverified_files(*legacy.pop_obsolete_files(self.manifest, section))
        current_keys = set(map(self.manifest.get_key, current_paths))
        unplanned_entries = {
            key: entry
            for key, entry in self.manifest.read_entries().items()
            if key not in current_keys and self._get_section(self.manifest.root / key) in sections
        }
        get_digest = cache(lambda key: self.manifest.get_current_digest(self.manifest.root / key))
        while stale_keys := [
            key
            for key, entry in unplanned_entries.items()
            if any(get_digest(input_key) != digest for input_key, digest in entry.inputs.items())
        ]:
            for key in stale_keys:
                del unplanned_entries[key]
                self._delete_unchanged_file(self.manifest.root / key)
            get_digest.cache_clear()

    def _get_public_path(self, staged_path: Path) -> Path:
        return self.manifest.root / staged_path.absolute().relative_to(self._staged_directory)

    def _get_section(self, path: Path) -> Path:
        first_part, *other_parts = Path(self.manifest.get_key(path)).parts
        is_in_section = other_parts and first_part not in _ROOT_SUBDIRECTORIES
        return self.manifest.root / first_part if is_in_section else self.manifest.root

    def _is_reserved(self, path: Path) -> bool:
        return path.resolve() in self.input_paths or self.manifest.get_status(path) is FileStatus.UNRECORDED

    def _is_unmanaged(self, path: Path) -> bool:
        is_unrecorded = os.path.lexists(path) and self.manifest.read_entry(path) is None
        return path.is_dir() or (is_unrecorded and not self._is_legacy(self._get_section(path)))

    def _replace_file(self, path: Path, digest: str | None, write: Callable[[Path], object]) -> None:
        self._back_up_unverified_files(path)
        self.manifest.write_entry(path, ManifestEntry(digest))
        temporary = self.manifest.state_directory / f"{os.getpid()}.part"
        write(temporary)
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(temporary, path)

    def _back_up_unverified_files(self, *paths: Path) -> None:
        for path in paths:
            status = self.manifest.get_status(path)
            if status in (FileStatus.MISSING, FileStatus.UNCHANGED) or path.resolve() in self.input_paths:
                continue
            backup_path = self.manifest.back_up_file(path)
            if (entry := self.manifest.read_entry(path)) is None:
                backup_directory = self.manifest.root / BACKUP_DIRECTORY
                self._print_warning_once(
                    f"earlier results without a record of their inputs are now in {backup_directory}"
                )
            elif entry.digest:
                self._print_warning_once(f"{path} had been edited; that version is now {backup_path}")

    def _delete_unchanged_file(self, path: Path) -> None:
        if self.manifest.get_status(path) is FileStatus.UNCHANGED and path.resolve() not in self.input_paths:
            path.unlink()
            self.manifest.delete_entry(path)
