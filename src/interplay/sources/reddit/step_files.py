"""The Parquet files between the steps, which carry their format version and tally."""

from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

import pyarrow as pa

from interplay.io.arrow import open_parquet, write_parquet
from interplay.io.storage import FileFormat

FILE_FORMAT = FileFormat("reddit step")
# Ids are Reddit's base-36 ones as numbers. A comment on a submission has no parent.
_ID_FIELDS = [("id", pa.int64()), ("parent", pa.int64()), ("thread", pa.int64())]
_TERM_TYPE = pa.struct([("text", pa.string()), ("kind", pa.string()), ("quoted", pa.bool_())])
#: The body is null if the comment was deleted or removed, and then so are the terms.
COMMENT_SCHEMA = pa.schema([*_ID_FIELDS, ("body", pa.large_string())])
TERM_SCHEMA = pa.schema([*_ID_FIELDS, ("terms", pa.list_(_TERM_TYPE))])


def write_step_file(
    path: Path, schema: pa.Schema, batches: Iterable[pa.Table], tally: Mapping[str, int]
) -> None:
    """Stream the batches to `path`. `tally` is read last, so producing them may still add to it."""
    write_parquet(path, FILE_FORMAT, schema, batches, {"tally": tally})


def read_step_files(paths: Iterable[Path], schema: pa.Schema) -> tuple[pa.Table, Counter[str]]:
    """Return the rows of all the files, and the sum of their tallies."""
    tables = []
    tally: Counter[str] = Counter()
    for path in paths:
        with open_parquet(str(path), pa.OSFile(str(path)), FILE_FORMAT) as (file, header):
            tables.append(file.read().cast(schema))
            tally.update(header["tally"])
    return pa.concat_tables(tables), tally
