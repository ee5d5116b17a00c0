"""Decompression, chosen by magic bytes."""

import bz2
import gzip
import io
import lzma
import os
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

from interplay.io.files import PathLike
from interplay.runtime.errors import InputError, convert_errors

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_BYTES = 2_000_000_000
ZIP_MAGIC = (b"PK\x03\x04", b"PK\x05\x06")
_READ_SIZE = 1 << 18
# Pushshift compressed with a 2 GiB window, which zstd rejects by default.
_create_zstd = partial(zstd.ZstdDecompressor, options={zstd.DecompressionParameter.window_log_max: 31})
_READ_ERRORS = (OSError, EOFError, ValueError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
# bz2.open and lzma.open, and so xopen, silently treat a corrupt second stream as trailing garbage.
_DECOMPRESSORS: dict[bytes, Callable[[], Any]] = {
    b"\x28\xb5\x2f\xfd": _create_zstd,
    b"\x50\x2a\x4d\x18": _create_zstd,  # pzstd starts with a skippable frame.
    b"\xfd7zXZ\x00": lzma.LZMADecompressor,
    **{b"BZh%d1AY&SY" % level: bz2.BZ2Decompressor for level in range(1, 10)},
}


@contextmanager
def open_decompressed_stream(
    source: PathLike | IO[bytes], name: str | None = None
) -> Iterator[io.BufferedReader]:
    """Open plain, gzip, bzip2, xz or zstd data as a binary stream, whatever the file's suffix.

    Parameters
    ----------
    source : path or binary stream
        A stream must have `peek`, and is left open.
    name : str, optional
        The name to use in errors. The default is the path.

    Raises
    ------
    InputError
        From `read`, if the data is truncated or corrupt.
    """
    with ExitStack() as stack:
        file: Any = source
        if isinstance(source, str | os.PathLike):
            file = stack.enter_context(Path(source).open("rb"))
        blocks = _iterate_blocks(file, name or str(getattr(file, "name", "the stream")))
        yield stack.enter_context(io.BufferedReader(_BlockStream(blocks)))


def iterate_members(
    path: PathLike, select_member: Callable[[str], bool] = bool
) -> Iterator[tuple[str, io.BufferedReader]]:
    """Yield the name and decompressed stream of a file or, if it is a zip archive, of each selected member.

    Members come in name order, and each stream closes when the next is requested.
    """
    with Path(path).open("rb") as file:
        if not file.peek(4).startswith(ZIP_MAGIC):
            with open_decompressed_stream(file, str(path)) as stream:
                yield str(path), stream
            return
        with _report_corruption(str(path)):
            archive = zipfile.ZipFile(file)
        for member in filter(select_member, _list_members(archive)):
            name = f"{path}/{member}"
            with _report_corruption(name):
                member_file = archive.open(member)
            with member_file, open_decompressed_stream(member_file, name) as stream:
                yield name, stream


def read_bytes(path: PathLike) -> bytes:
    """Read a whole file, which may be compressed or be the only member of a zip archive."""
    check_file(path)
    with open_decompressed_stream(path) as stream:
        content = io.BytesIO()
        while content.write(stream.read(1 << 22)):
            check_size(path, content.tell())
    if not content.getbuffer()[:4].tobytes().startswith(ZIP_MAGIC):
        return content.getvalue()
    with _report_corruption(str(path)):
        archive = zipfile.ZipFile(content)
        check_size(path, sum(member.file_size for member in archive.infolist()))
        names = _list_members(archive)
        if "[Content_Types].xml" in names or "mimetype" in names:  # A workbook is a zip archive too.
            return content.getvalue()
        if len(names) != 1:
            raise InputError(f"{path}: a zip archive must hold 1 table; it holds {len(names):,} files")
        return archive.read(names[0])


def check_file(path: PathLike) -> None:
    """Raise an `InputError` unless `path` names a file."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"a table must be a path or a DataFrame; got a {type(path).__name__}")
    if Path(path).is_dir():
        raise InputError(f"{path}: expected a file; got a directory")
    if not Path(path).exists():
        raise InputError(f"{path}: no such file")


def check_size(name: PathLike, size: int) -> None:
    """Raise an `InputError` if `size` bytes exceed `MAX_BYTES`."""
    if size > MAX_BYTES:
        raise InputError(f"{name}: exceeds {MAX_BYTES / 1e9:g} GB decompressed, the limit for a table")


class _BlockStream(io.RawIOBase):
    """A readable stream over an iterator of byte strings."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks, self._pending = filter(None, blocks), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        pending = self._pending or memoryview(next(self._blocks, b""))
        size = min(len(buffer), len(pending))
        buffer[:size], self._pending = pending[:size], pending[size:]
        return size


def _iterate_blocks(file: Any, name: str) -> Iterator[bytes]:
    with _report_corruption(name):
        start = file.peek(10)
        for magic, create_decompressor in _DECOMPRESSORS.items():
            if start.startswith(magic):
                yield from _decompress_streams(file, create_decompressor)
                return
        reader = gzip.GzipFile(fileobj=file, mode="rb") if start.startswith(b"\x1f\x8b") else file
        yield from iter(partial(reader.read, _READ_SIZE), b"")


def _decompress_streams(file: IO[bytes], create_decompressor: Callable[[], Any]) -> Iterator[bytes]:
    """Decompress every concatenated stream, and raise `EOFError` if the last is incomplete."""
    compressed = b""
    while compressed := compressed or file.read(_READ_SIZE):
        decompressor = create_decompressor()
        yield decompressor.decompress(compressed, _READ_SIZE)
        while not decompressor.eof:
            compressed = b""
            if decompressor.needs_input and not (compressed := file.read(_READ_SIZE)):
                raise EOFError("the file ends before its compressed data does")
            yield decompressor.decompress(compressed, _READ_SIZE)
        compressed = decompressor.unused_data


def _list_members(archive: zipfile.ZipFile) -> list[str]:
    return sorted(name for name in archive.namelist() if not name.endswith("/") and "__MACOSX/" not in name)


def _report_corruption(name: str) -> AbstractContextManager[None]:
    return convert_errors(
        (*_READ_ERRORS, zstd.ZstdError), f"{name}: truncated or corrupt", "download it again"
    )
