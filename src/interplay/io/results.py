"""Result tables as TSV or CSV, in which a label never becomes a spreadsheet formula or a number."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from interplay.io.files import PathLike, write_atomically

# Labels that already start with apostrophes gain one too, so that reading can undo the escape exactly.
_FORMULA_START = r"'*[=+\-@\t\r]"
_SIGNED_NUMBER = r"[+-](?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][+-]?[0-9]+)?"


def escape_formulas(table: pd.DataFrame) -> pd.DataFrame:
    """Prefix an apostrophe to any text, headers included, that a spreadsheet would evaluate."""
    escaped = table.copy(deep=False)
    for index, dtype in enumerate(table.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            escaped.isetitem(index, _escape_text(table.iloc[:, index]))
    escaped.columns = pd.Index(_escape_text(table.columns.to_series())).rename(None)
    return escaped


def _escape_text(values: pd.Series) -> pd.Series:
    # The csv module leaves a carriage return unquoted, and it would then start a row.
    text = values.astype("str").str.replace(r"\r\n?", "\n", regex=True)
    is_formula = text.str.match(_FORMULA_START) & ~text.str.fullmatch(_SIGNED_NUMBER)
    return text.mask(is_formula, "'" + text) if is_formula.any() else text


def choose_separator(path: PathLike | None) -> str:
    """Return a comma if `path` ends in .csv, and otherwise a tab."""
    return "," if path and Path(path).suffix.lower() == ".csv" else "\t"


def format_rows(table: pd.DataFrame, separator: str) -> pa.Array:
    """Format each row as delimited text, escaped and quoted, many times faster than `to_csv`."""
    return _join_fields(format_columns(table, separator), separator)


def format_columns(table: pd.DataFrame, separator: str) -> list[pa.Array]:
    """Format each column as fields of delimited text."""
    return [_format_column(table.iloc[:, index], separator) for index in range(table.shape[1])]


def encode_lines(fields: list[pa.Array], separator: str) -> pa.Buffer:
    """Join formatted fields into UTF-8 lines."""
    last_field = _join_fields([fields[-1], pa.scalar("", pa.large_string())], "\n")
    lines = _join_fields([*fields[:-1], last_field], separator)
    return lines.buffers()[2][: pc.sum(pc.binary_length(lines), min_count=0).as_py()]


def _join_fields(fields: list[pa.Array], separator: str) -> pa.Array:
    return pc.binary_join_element_wise(*fields, pa.scalar(separator, pa.large_string()))


def _format_column(column: pd.Series, separator: str) -> pa.Array:
    if pd.api.types.is_numeric_dtype(column):
        return pa.array(column.to_numpy(), from_pandas=True).cast(pa.large_string()).fill_null("")
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    text = _escape_text(pd.Series(distinct)).fillna("")
    text = text.mask(text.str.contains(f'["\n{separator}]'), '"' + text.str.replace('"', '""') + '"')
    return pa.array(text.to_numpy(object), pa.large_string()).take(codes)


def write_result(path: PathLike, table: pd.DataFrame) -> None:
    """Write `table` atomically, with commas if `path` ends in .csv and otherwise with tabs."""
    with write_atomically(path) as temporary:
        separator = choose_separator(temporary)
        escape_formulas(table).to_csv(temporary, sep=separator, index=False, float_format="%.8g")


def read_result(path: PathLike, text: Iterable[str] = ()) -> pd.DataFrame:
    """Read a TSV file that `write_result` wrote; `text` names the columns that hold labels."""
    table = pd.read_csv(path, sep="\t", dtype=dict.fromkeys(text, str), keep_default_na=False, na_values=[""])
    for name, column in table.items():
        if isinstance(column.dtype, pd.StringDtype):
            table[name] = column.str.replace(f"^'({_FORMULA_START})", r"\1", regex=True)
    return table
