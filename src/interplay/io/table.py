"""A user's table as columns of text, with the source line of each row for errors."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache, partial
from typing import Self

import numpy as np
import orjson
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from interplay.io.cells import TEXT, is_list
from interplay.io.text import normalize_label, quote_value
from interplay.io.value_parsing import Notation, parse_numbers, parse_times, rank_times
from interplay.runtime.errors import InputError

LineFinder = Callable[[], NDArray[np.int64]]
MAX_LISTED_COLUMNS = 30


@lru_cache(4096)
def normalize_column_name(name: str) -> str:
    """Return the key under which `User ID`, `user_id` and `userId` are one name."""
    return re.sub(r"[\s_\-\ufeff]+", "", normalize_label(name))


def matches_pattern(name: str, pattern: str) -> bool:
    """Whether `name` matches a pattern that holds `*`, as `symptom 12` matches `Symptom_*`."""
    return "*" in pattern and fnmatchcase(_normalize_pattern(name), _normalize_pattern(pattern))


@lru_cache(4096)
def _normalize_pattern(text: str) -> str:
    return re.sub(r"[\s_]+", "_", normalize_label(text))


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """Columns of text, or of lists of text where the format has lists. An empty cell is `""`.

    Methods take a column by its index from 0, by its name in any case and spacing, or by its number from 1
    as text, such as `"2"`.

    Attributes
    ----------
    name : str
        The file's name, for messages.
    columns : list of str
        The header. An unnamed column has its number from 1.
    cells : list of pyarrow.Array
        One array for each column.
    find_lines : callable
        Returns each row's line, from 1. Only errors need it, and it may parse the file again.
    unit : str
        What `lines` counts: "line", "row" or "record".
    has_header : bool
    tally : dict
        The number of skipped rows, by reason.
    separator : str or None
        The cell separator of delimited text.
    notation : Notation
        How numbers and dates are written.
    unnamed_columns : frozenset of int
        The indices of the columns whose header cell is empty.
    categorical_columns : frozenset of int
        The indices of the columns that the source declares categorical.
    """

    name: str
    columns: list[str]
    cells: list[pa.Array]
    find_lines: LineFinder
    unit: str = "line"
    has_header: bool = True
    tally: dict[str, int] = field(default_factory=dict)
    separator: str | None = None
    notation: Notation = field(default_factory=Notation)
    unnamed_columns: frozenset[int] = frozenset()
    categorical_columns: frozenset[int] = frozenset()

    def __len__(self) -> int:
        return len(self.cells[0]) if self.cells else 0

    @cached_property
    def lines(self) -> NDArray[np.int64]:
        """The line of each row, from 1."""
        return self.find_lines()

    @property
    def header(self) -> list[str]:
        """The header as written: an unnamed column's name is empty."""
        return ["" if index in self.unnamed_columns else name for index, name in enumerate(self.columns)]

    def find_column(self, *names: str) -> str | None:
        """Return the column that has the first of `names` to occur, or None."""
        for name in names:
            indices = self._find_indices(name)
            if len(indices) > 1:
                raise InputError(
                    f"{self.name}: {len(indices)} columns are named {quote_value(name)}; rename all but one"
                )
            if indices:
                return self.columns[indices[0]]
        return None

    def require_column(self, *names: str) -> str:
        """Like `find_column`, but accept a column's number, and raise an `InputError` if none matches."""
        column = self.find_column(*names)
        if column is not None:
            return column
        if re.fullmatch("[1-9][0-9]{0,6}", names[0]) and int(names[0]) <= len(self.columns):
            return self.columns[int(names[0]) - 1]
        raise self.build_column_error(f"no column {' or '.join(map(quote_value, names))}")

    def match_columns(self, pattern: str) -> list[int]:
        """Return the indices of the columns that have this name or, failing that, match it as a pattern."""
        if (indices := self._find_indices(pattern)) or "*" not in pattern:
            return indices
        indices = [index for index, column in enumerate(self.columns) if matches_pattern(column, pattern)]
        # Numbered columns are sorted by number, since a sorted header puts `step_10` before `step_2`.
        matches = [re.fullmatch(r"(\D+)([0-9]{1,9})", self.columns[index]) for index in indices]
        keys = [(normalize_column_name(match[1]), int(match[2])) for match in matches if match]
        if len(keys) == len(indices) and len({stem for stem, _ in keys}) == 1:
            return [index for _, index in sorted(zip(keys, indices, strict=True))]
        return indices

    def get_index(self, column: str | int) -> int:
        """Return a column's index from 0."""
        return column if isinstance(column, int) else self._find_indices(self.require_column(column))[0]

    def get_text(self, column: str | int) -> pd.Series:
        """Return a column as text without surrounding spaces. A list is written as JSON."""
        cells = _convert_to_text(self.cells[self.get_index(column)])
        return pd.Series(pc.utf8_trim_whitespace(cells), dtype="str")

    def require_text(self, column: str | int) -> pd.Series:
        """Like `get_text`, but raise an `InputError` for an empty cell."""
        text = self.get_text(column)
        if (is_empty := text == "").any():
            name = quote_value(self.columns[self.get_index(column)])
            raise self.build_row_error(int(is_empty.argmax()), f"column {name} is empty")
        return text

    def parse_numbers(self, column: str | int, integer: bool = False) -> NDArray[np.float64]:
        """Parse a column without empty cells as finite numbers."""
        reject = partial(self.reject_cells, column)
        return parse_numbers(self.require_text(column), reject, self.notation, integer)

    def parse_times(self, column: str | int) -> NDArray[np.float64]:
        """Parse a column of numbers as they are, or of dates as seconds since 1970 (UTC by default)."""
        return parse_times(self.require_text(column), partial(self.reject_cells, column), self.notation)

    def rank_times(self, column: str | int) -> NDArray[np.int64]:
        """Rank a column of numbers, dates or times of day exactly; equal times share a rank."""
        return rank_times(self.require_text(column), partial(self.reject_cells, column), self.notation)

    def to_frame(self) -> pd.DataFrame:
        """Return every cell as the text that was written."""
        columns = [pd.Series(_convert_to_text(cells), dtype="str") for cells in self.cells]
        return pd.DataFrame(dict(enumerate(columns))).set_axis(self.header, axis="columns")

    def take(self, rows: NDArray) -> Self:
        """Select rows by index or by boolean mask."""
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        find_lines = self.find_lines
        cells = [column.take(rows) for column in self.cells]
        return replace(self, cells=cells, find_lines=lambda: find_lines()[rows])

    def reject_cells(self, column: str | int, mask: NDArray[np.bool_] | pd.Series, cause: str) -> None:
        """Raise an `InputError` about the first cell of `column` where `mask` is true, if there is one."""
        if mask.any():
            row = int(mask.argmax())
            name = self.columns[self.get_index(column)]
            value = self.get_text(column).iloc[row]
            raise self.build_row_error(row, f"{quote_value(value)} in column {quote_value(name)} {cause}")

    def build_row_error(self, row: int, cause: str) -> InputError:
        """Build an error that names the file and the line of the row with index `row`."""
        return InputError(f"{self.name}, {self.unit} {self.lines[row]:,}: {cause}")

    def build_column_error(self, cause: str) -> InputError:
        """Build an error that names the file and lists its columns."""
        column_list = ", ".join(map(quote_value, self.columns[:MAX_LISTED_COLUMNS]))
        if len(self.columns) > MAX_LISTED_COLUMNS:
            column_list += f" and {len(self.columns) - MAX_LISTED_COLUMNS:,} more"
        return InputError(f"{self.name}: {cause}; the columns are {column_list}")

    def _find_indices(self, name: str) -> list[int]:
        """Return the columns with exactly this name, else those with the same normalized name."""
        indices = self._indices_by_key.get(normalize_column_name(name), [])
        return [index for index in indices if self.columns[index] == name] or list(indices)

    @cached_property
    def _indices_by_key(self) -> dict[str, list[int]]:
        indices: dict[str, list[int]] = {}
        for index, column in enumerate(self.columns):
            indices.setdefault(normalize_column_name(column), []).append(index)
        return indices


def _convert_to_text(cells: pa.Array) -> pa.Array:
    return pa.array(map(orjson.dumps, cells.to_pylist()), TEXT) if is_list(cells) else cells
