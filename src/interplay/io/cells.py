"""Convert values of any type to Arrow text, or to lists of text."""

import datetime
import json
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray

TEXT = pa.large_string()
TEXT_LIST = pa.large_list(TEXT)
_COLLECTION_TYPES = (list, tuple, set, frozenset, np.ndarray)
_MAX_INTEGER_FLOAT = 2.0**63


def is_list(column: pa.Array) -> bool:
    return column.type == TEXT_LIST


def build_list_array(values: pa.Array, lengths: ArrayLike) -> pa.LargeListArray:
    """Cut the flat `values` into lists of the given lengths."""
    return pa.LargeListArray.from_arrays(np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)]), values)


def get_list_lengths(lists: pa.Array) -> NDArray[np.int64]:
    return pc.list_value_length(lists).fill_null(0).to_numpy().astype(np.int64)


def is_filled(column: pa.Array) -> NDArray[np.bool_]:
    """Return which cells hold more than white space."""
    if is_list(column):
        return get_list_lengths(column) > 0
    return np.asarray(pc.and_not(pc.not_equal(column, ""), pc.utf8_is_space(column)))


def convert_arrow_column(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Convert to text or lists of text. A null is empty, and 7.0 is `7`, as a spreadsheet shows it."""
    if isinstance(column, pa.ChunkedArray):
        return pa.concat_arrays(
            [convert_arrow_column(chunk) for chunk in column.chunks] or [pa.array([], TEXT)]
        )
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    data_type = column.type
    if (
        pa.types.is_list(data_type)
        or pa.types.is_large_list(data_type)
        or pa.types.is_fixed_size_list(data_type)
    ):
        convert_members = _format_values if pa.types.is_nested(data_type.value_type) else convert_arrow_column
        return build_list_array(convert_members(column.flatten()), get_list_lengths(column))
    if pa.types.is_floating(data_type):
        return _format_floats(column)
    if (
        pa.types.is_nested(data_type)
        or pa.types.is_binary(data_type)
        or isinstance(data_type, pa.BaseExtensionType)
    ):
        return _format_values(column)
    return column.cast(TEXT).fill_null("")


def convert_python_column(values: pd.Series | list[Any]) -> pa.Array:
    """Convert Python values, which may mix types. Among lists, a single value is a list of one."""
    try:
        return convert_arrow_column(pa.array(values, from_pandas=True))
    except (pa.ArrowException, OverflowError, TypeError):
        if not any(isinstance(value, _COLLECTION_TYPES) for value in values):
            return pa.array(map(_format_value, values), TEXT)
        return convert_rows(value if isinstance(value, _COLLECTION_TYPES) else [value] for value in values)


def convert_rows(rows: Iterable[Iterable[Any]]) -> pa.LargeListArray:
    """Convert rows of Python values to lists of text."""
    return pa.array([[_format_value(value) for value in row] for row in rows], TEXT_LIST)


def _format_floats(column: pa.Array) -> pa.Array:
    values = column.to_numpy(zero_copy_only=False)
    values = values.astype(np.promote_types(values.dtype, np.float32))
    # Arrow would write a long id as 1.2e+11.
    is_integer = (values == np.trunc(values)) & (np.abs(values) < _MAX_INTEGER_FLOAT)
    integers = pa.array(np.where(is_integer, values, 0).astype(np.int64), mask=~is_integer)
    others = pa.array(values, mask=is_integer | np.isnan(values))
    return pc.coalesce(integers.cast(TEXT), others.cast(TEXT)).fill_null("")


def _format_values(column: pa.Array) -> pa.Array:
    return pa.array(map(_format_value, column.to_pylist()), TEXT)


def _format_value(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer() and abs(value) < _MAX_INTEGER_FLOAT:
        return str(int(value))
    if pd.isna(value) is True:
        return ""
    return value.isoformat() if isinstance(value, datetime.date) else str(value)
