"""A Corpus as a Parquet file that pandas, R and DuckDB read too."""

import json
import zlib
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from interplay.corpus.lists import LabelLists
from interplay.corpus.schema import Schema
from interplay.io.arrow import open_arrow_stream, open_parquet, write_parquet
from interplay.io.files import PathLike
from interplay.io.storage import FileFormat, State

# Corpus field: its Parquet column, or the prefix of its columns.
_ARRAY_COLUMNS = {"ids": "id", "counts": "count", "outcome_values": "outcome_value"}
_FRAME_PREFIXES = {"covariates": "covariate:", "input_values": "value:"}


def _migrate_header_1(header: State) -> State:
    """Version 1 stored no resampling unit or schema, and its records had the paper's filter."""
    return header | {"unit": "auto", "drop_empty": True, "schema": {}}


CORPUS_FORMAT = FileFormat("corpus", (_migrate_header_1,))


def write_fields(path: PathLike, fields: dict[str, Any]) -> None:
    """Write the fields of a `Corpus` with no unused label atomically, with a checksum in the header."""
    columns = {side: _encode_lists(fields[side]) for side in ("inputs", "outputs")}
    if fields["groups"] is not None:
        columns["group"] = _encode_values(fields["groups"])
    for field, name in _ARRAY_COLUMNS.items():
        if (values := fields[field]) is not None:
            columns[name] = pa.array(values, pa.float64() if field == "outcome_values" else pa.int64())
    for field, prefix in _FRAME_PREFIXES.items():
        if (frame := fields[field]) is not None:
            columns |= {prefix + name: _encode_values(frame[name]) for name in frame}
    table = pa.table(columns)
    header = {key: fields[key] for key in ("ordered", "tally", "synthetic", "unit", "drop_empty")}
    header |= {"schema": asdict(fields["schema"]), "checksum": _compute_checksum(fields)}
    # Without Arrow's own schema, readers see plain lists of text and not dictionaries.
    write_parquet(path, CORPUS_FORMAT, table.schema, [table], header, store_schema=False)


def parse_fields(name: str, content: bytes) -> dict[str, Any]:
    """Parse the bytes of the corpus file `name` into the arguments of `Corpus`."""
    stream, label_columns = open_arrow_stream(content), ["inputs.list.element", "outputs.list.element"]
    with open_parquet(name, stream, CORPUS_FORMAT, read_dictionary=label_columns) as (file, header):
        row_groups = [file.read_row_group(index) for index in range(file.num_row_groups)]
        table = pa.concat_tables(row_groups or [file.read()]).unify_dictionaries()
        table.validate(full=True)
        fields = _parse_columns(table)
        if "checksum" in header and header["checksum"] != _compute_checksum(fields):
            raise ValueError("the records have changed since they were saved")
        return fields | {
            "ordered": bool(header["ordered"]),
            "tally": {key: int(count) for key, count in header["tally"].items()},
            "synthetic": bool(header["synthetic"]),
            "unit": header["unit"],
            "drop_empty": bool(header["drop_empty"]),
            "schema": Schema(**header["schema"]),
        }


def _parse_columns(table: pa.Table) -> dict[str, Any]:
    names = table.column_names
    fields: dict[str, Any] = {side: _decode_lists(table[side]) for side in ("inputs", "outputs")}
    fields["groups"] = _decode_values(table["group"].cast(pa.large_string())) if "group" in names else None
    for field, name in _ARRAY_COLUMNS.items():
        fields[field] = table[name].to_numpy() if name in names else None
    for field, prefix in _FRAME_PREFIXES.items():
        matches = [name for name in names if name.startswith(prefix)]
        columns = {name.removeprefix(prefix): _decode_values(table[name]) for name in matches}
        fields[field] = pd.DataFrame(columns) if columns else None
    return fields


def _compute_checksum(fields: dict[str, Any]) -> int:
    """A CRC of the records. Parquet's own cover neither the headers of its pages nor its footer."""
    inputs, outputs = fields["inputs"], fields["outputs"]
    labels = [inputs.labels.tolist(), outputs.labels.tolist()]
    arrays = [inputs.codes, inputs.offsets, outputs.codes, outputs.offsets]
    columns = [fields["groups"], *(fields[field] for field in _ARRAY_COLUMNS)]
    for frame in (fields[field] for field in _FRAME_PREFIXES if fields[field] is not None):
        columns += [frame[name].array for name in frame]
    for values in (column for column in columns if column is not None):
        if isinstance(values, pd.Categorical):
            values, categories = pd.factorize(values)
            labels.append(_encode_values(categories).to_pylist())
        elif values.dtype.kind == "f":  # NaN has several bit patterns.
            values = np.nan_to_num(np.asarray(values, "<f8"), nan=np.inf).view("<i8")
        arrays.append(values)
    checksum = zlib.crc32(json.dumps(labels).encode())
    for array in arrays:
        checksum = zlib.crc32(np.ascontiguousarray(array, "<i8").data, checksum)
    return checksum


def _encode_lists(lists: LabelLists) -> pa.Array:
    labels = pa.DictionaryArray.from_arrays(lists.codes, pa.array(lists.labels.to_numpy(), pa.string()))
    return pa.LargeListArray.from_arrays(lists.offsets, labels)


def _decode_lists(column: pa.ChunkedArray) -> LabelLists:
    lists = column.combine_chunks()
    labels = lists.flatten().dictionary_encode()
    if lists.null_count or labels.null_count:
        raise ValueError("a list or a label is missing")
    return LabelLists.from_codes(labels.indices, np.diff(lists.offsets), labels.dictionary.to_pylist())


def _encode_values(values: Any) -> pa.Array:
    is_categorical = isinstance(values.dtype, pd.CategoricalDtype)
    return pa.array(values).cast(pa.large_string() if is_categorical else pa.float64())


def _decode_values(column: pa.ChunkedArray) -> Any:
    return column.to_numpy() if pa.types.is_floating(column.type) else pd.Categorical(column.to_pandas())
