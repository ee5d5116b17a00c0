"""Read the formats whose cells have types: DataFrames, Parquet, JSON, workbooks, Stata and ARFF."""

import io
import re
import struct
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import orjson
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from interplay.io.arrow import open_arrow_stream
from interplay.io.cells import convert_arrow_column, convert_python_column, convert_rows
from interplay.io.compression import check_size
from interplay.io.table import Table, normalize_column_name
from interplay.io.text import normalize_newlines, quote_value
from interplay.runtime.errors import InputError, convert_errors, reject_surrogates

MAX_CELLS, MAX_COLUMNS = 250_000_000, 100_000
_JSON_SAMPLE_SIZE, _MAX_ARROW_JSON_COLUMNS = 100, 1000
_PARSER_ERRORS = (ValueError, LookupError, StopIteration)


def check_shape(name: str, row_count: int, column_count: int) -> None:
    """Raise an `InputError` if a table exceeds `MAX_COLUMNS` or `MAX_CELLS`."""
    if column_count > MAX_COLUMNS:
        raise InputError(f"{name}: {column_count:,} columns exceed the limit of {MAX_COLUMNS:,}")
    if row_count * column_count > MAX_CELLS:
        raise InputError(
            f"{name}: {row_count:,} rows of {column_count:,} columns exceed the limit of {MAX_CELLS:,} cells"
        )


def convert_frame(frame: pd.DataFrame, name: str = "the DataFrame") -> Table:
    """Convert a DataFrame. A named index becomes a column."""
    if any(level is not None and level not in frame.columns for level in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    with reject_surrogates(name):
        cells = [convert_python_column(column) for _, column in frame.items()]
    table = Table(name, list(map(str, frame.columns)), cells, partial(np.arange, 1, len(frame) + 1), "row")
    is_categorical = [isinstance(dtype, pd.CategoricalDtype) for dtype in frame.dtypes]
    return replace(table, categorical_columns=frozenset(np.flatnonzero(is_categorical).tolist()))


def parse_parquet(name: str, content: bytes) -> Table:
    """Parse a Parquet file, after checking its size against the limits."""
    with convert_errors((pa.ArrowException, OSError, UnicodeError), f"{name}: truncated or corrupt Parquet"):
        file = pq.ParquetFile(open_arrow_stream(content), page_checksum_verification=True)
        check_shape(name, file.metadata.num_rows, file.metadata.num_columns)
        row_groups = map(file.metadata.row_group, range(file.num_row_groups))
        check_size(name, sum(row_group.total_byte_size for row_group in row_groups))
        table = file.read()
        table.validate(full=True)
        cells = [convert_arrow_column(column) for column in table.columns]
    return Table(name, table.column_names, cells, partial(np.arange, 1, len(table) + 1), "row")


def parse_stata(name: str, content: bytes) -> Table:
    """Parse a Stata file; a value with a label is read as that label."""
    errors = (*_PARSER_ERRORS, TypeError, OverflowError, MemoryError, struct.error)
    with (
        convert_errors(errors, f"{name}: cannot read this Stata file", "export it as CSV"),
        warnings.catch_warnings(action="ignore"),
    ):
        return convert_frame(pd.read_stata(io.BytesIO(content)), name)


def parse_arff(name: str, text: str) -> Table:
    """Parse a dense ARFF file with nominal and numeric attributes; `?` is an empty cell."""
    from scipy.io import arff

    errors = (*_PARSER_ERRORS, arff.ArffError, NotImplementedError)
    with convert_errors(errors, f"{name}: cannot read this ARFF file", "export it as CSV"):
        frame = pd.DataFrame(arff.loadarff(io.StringIO(normalize_newlines(text)))[0])
    for column in frame.columns[frame.dtypes == "object"]:
        values = frame[column].str.decode("ascii")
        frame[column] = pd.Categorical(values.mask(values == "?"))
    return convert_frame(frame, name)


def parse_json(name: str, text: str) -> Table:
    """Parse JSON Lines, or one array of objects. Lines that hold lists give one column, named `1`."""
    try:
        if not re.match(r"\s*\[\s*\{", text):
            return _parse_json_lines(name, normalize_newlines(text))
        columns = _transpose_records(name, [_wrap_value_in_record(value) for value in orjson.loads(text)])
        cells = list(map(convert_python_column, columns.values()))
        return Table(name, list(columns), cells, partial(np.arange, 1, len(cells[0]) + 1), "record")
    except orjson.JSONDecodeError as error:
        raise InputError(f"{name}, line {error.lineno:,}: not JSON, or truncated ({error.msg})") from error
    except RecursionError:
        raise InputError(f"{name}: a value is nested hundreds of levels deep") from None


def iterate_sheets(name: str, content: bytes, sheet: str | None) -> Iterator[tuple[str, pa.LargeListArray]]:
    """Yield the title and the rows of each visible sheet of a workbook, or of the one named `sheet`."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    with convert_errors((CalamineError,), f"{name}: not a workbook, or truncated, encrypted or too large"):
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        titles = [entry.name for entry in book.sheets_metadata if entry.visible == SheetVisibleEnum.Visible]
        if sheet:
            key = normalize_column_name(sheet)
            titles = [title for title in book.sheet_names if normalize_column_name(title) == key]
        if not titles:
            cause = f"no sheet {quote_value(sheet) if sheet else 'is visible'}"
            raise InputError(
                f"{name}: {cause}; the sheets are {', '.join(map(quote_value, book.sheet_names))}"
            )
        for title in titles:
            cells = book.get_sheet_by_name(title, load_merged_cells=False)
            yield title, convert_rows(cells.to_python(skip_empty_area=False))


def _parse_json_lines(name: str, text: str) -> Table:
    import pyarrow.json

    def find_lines() -> NDArray[np.int64]:
        return np.flatnonzero([not line.isspace() for line in io.StringIO(text)]) + 1

    # Arrow is fast where every line has the types of the first ones. Inferring types, it would rewrite dates.
    with suppress(pa.ArrowException, OverflowError, TypeError):
        sample = _transpose_records(name, list(islice(_iterate_json_records(name, text), _JSON_SAMPLE_SIZE)))
        schema = pa.schema({key: pa.array(values).type for key, values in sample.items()})
        if len(set(map(normalize_column_name, sample))) == len(sample) < _MAX_ARROW_JSON_COLUMNS:
            options = pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error")
            table = pyarrow.json.read_json(open_arrow_stream(text.encode()), parse_options=options)
            table.validate(full=True)
            if len(table) == text.rstrip().count("\n") + 1:  # Arrow also accepts two objects on one line.
                return Table(
                    name, table.column_names, list(map(convert_arrow_column, table.columns)), find_lines
                )
    columns = _transpose_records(name, list(_iterate_json_records(name, text)))
    return Table(name, list(columns), list(map(convert_python_column, columns.values())), find_lines)


def _iterate_json_records(name: str, text: str) -> Iterator[dict[str, Any]]:
    for line_number, match in enumerate(re.finditer(r"[^\n]*\n?", text), 1):
        if not match[0].strip():
            continue
        try:
            yield _wrap_value_in_record(orjson.loads(match[0]))
        except orjson.JSONDecodeError as error:
            raise InputError(
                f"{name}, line {line_number:,}: not JSON Lines, which has an object per line ({error.msg})"
            ) from error


def _wrap_value_in_record(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {"1": value}


def _transpose_records(name: str, records: list[dict[str, Any]]) -> dict[str, list[Any]]:
    keys = dict.fromkeys(key for record in records for key in record)
    if not keys:
        raise InputError(f"{name}: the table is empty")
    check_shape(name, len(records), len(keys))
    return {key: [record.get(key) for record in records] for key in keys}
