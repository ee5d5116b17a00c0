"""Streams for Arrow's readers, and Parquet files with a versioned JSON header."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from interplay.io.files import PathLike, write_atomically
from interplay.io.storage import HEADER_KEY, FileFormat, State
from interplay.runtime.errors import convert_errors

_METADATA_KEY = HEADER_KEY.encode()
_PARQUET_ERRORS = (pa.ArrowException, OSError, LookupError, ValueError, TypeError, AttributeError)


def open_arrow_stream(content: bytes) -> pa.NativeFile:
    """A stream over a copy that Arrow owns.

    Arrow's threads may release their input after a read has returned. To free Python's own bytes they
    need the GIL, and asking for it while the interpreter exits aborts the process.
    """
    copy = pa.allocate_buffer(len(content))
    pa.FixedSizeBufferWriter(copy).write(content)
    return pa.BufferReader(copy)  # noqa: TID251


def write_parquet(
    path: PathLike,
    file_format: FileFormat,
    schema: pa.Schema,
    tables: Iterable[pa.Table],
    header: State,
    **options: Any,
) -> None:
    """Stream `tables` to `path` atomically. `header` is written last, so producing them may update it."""
    with (
        write_atomically(path) as temporary,
        pq.ParquetWriter(
            temporary, schema, compression="zstd", write_page_checksum=True, **options
        ) as writer,
    ):
        for table in tables:
            writer.write_table(table)
        header = {"format_version": file_format.version, "kind": file_format.tag, **header}
        writer.add_key_value_metadata({_METADATA_KEY: json.dumps(header, default=lambda value: value.item())})


@contextmanager
def open_parquet(
    name: str, stream: pa.NativeFile, file_format: FileFormat, **options: Any
) -> Iterator[tuple[pq.ParquetFile, State]]:
    """Yield a file of `write_parquet` and its header. An error in the block is reported as corruption."""
    message = f"{name}: not an Interplay {file_format.tag} file, or truncated or corrupt"
    with stream, convert_errors(_PARQUET_ERRORS, message):
        file = pq.ParquetFile(stream, page_checksum_verification=True, **options)
        header = json.loads((file.metadata.metadata or {})[_METADATA_KEY])
        yield file, file_format.migrate_state(name, header["format_version"], header)


def has_parquet_header(source: PathLike | pa.NativeFile) -> bool:
    """Whether `source` is a file that `write_parquet` wrote."""
    try:
        return _METADATA_KEY in (pq.read_metadata(source).metadata or {})
    except _PARQUET_ERRORS:
        return False
