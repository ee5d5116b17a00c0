"""Protection of the file that `--out` names: Interplay replaces only what it wrote."""

import hashlib
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

from interplay.runtime.errors import InputError

InputPaths = Iterable[Path | str | None]
TABLE_SUFFIXES = (".tsv", ".csv", ".txt")


def check_output_path(path: Path | None, input_paths: InputPaths) -> None:
    """Reject, before any long work, a path that is an input, another program's file, or not writable."""
    if path is None:
        return
    if path.exists():
        if any(other and Path(other).exists() and path.samefile(other) for other in input_paths):
            raise InputError(f"--out names {path}, which is one of the files being read")
        if not path.is_file():
            raise InputError(f"--out must name a regular file; {path} is a directory or a device")
        if not _is_replaceable(path):
            raise InputError(
                f"--out names {path}, which Interplay did not write or which has been edited since; "
                "delete it, or choose another path"
            )
        if not path.stat().st_mode & 0o222:
            raise InputError(f"--out names {path}, which is read-only")
    check_writable_directory(path.parent)


def check_writable_directory(directory: Path) -> None:
    """Reject a directory in which no file can be created. It need not exist yet."""
    existing = next(
        parent for parent in (directory.absolute(), *directory.absolute().parents) if parent.exists()
    )
    try:
        tempfile.TemporaryFile(dir=existing).close()
    except OSError as error:
        raise InputError(f"--out: cannot create a file in {existing} ({error.strerror})") from error


@contextmanager
def guard_table_output(path: Path | None, input_paths: InputPaths) -> Iterator[None]:
    """Check `path` before the block writes a table to it, and afterwards record the table as Interplay's."""
    if path and path.suffix and path.suffix.lower() not in TABLE_SUFFIXES:
        raise InputError(f"--out must end in one of {', '.join(TABLE_SUFFIXES)}; got {path}")
    check_output_path(path, input_paths)
    yield
    if path:
        record_output(path)


def record_output(path: Path) -> None:
    """Allow a later command to replace this file, for as long as its content stays the same."""
    # A plain table has no room for a signature, so its digest is kept in the user's cache.
    with suppress(OSError):  # Without a cache, a later command refuses to replace the file, which is safe.
        marker = _get_marker_path(path)
        marker.parent.mkdir(parents=True, exist_ok=True)
        marker.touch()


def _get_marker_path(path: Path) -> Path:
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return platformdirs.user_cache_path("interplay") / "outputs" / digest


def _is_replaceable(path: Path) -> bool:
    """Whether the file is empty, an unchanged recorded output, or a model or corpus."""
    from interplay.io.arrow import has_parquet_header
    from interplay.io.storage import read_tag

    if not path.stat().st_size or _get_marker_path(path).exists():
        return True
    with suppress(InputError):
        return bool(read_tag(path))
    return has_parquet_header(path)
