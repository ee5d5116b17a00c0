"""Build a Table from the untyped rows of delimited text or a sheet: find its header, and skip filler rows."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from interplay.io.cells import TEXT, build_list_array, get_list_lengths, is_filled
from interplay.io.delimited import HEADER_SEARCH_ROWS, DelimitedText
from interplay.io.structured import check_shape
from interplay.io.table import LineFinder, Table, matches_pattern, normalize_column_name
from interplay.io.text import quote_value
from interplay.io.value_parsing import Notation
from interplay.runtime.errors import InputError

SEPARATORS = "\t;,|"
_MAX_NAME_LENGTH = 200


@dataclass
class TableBuilder:
    """The caller's expectations of a table; see the arguments of `read_table`."""

    expected_names: list[str]
    header: bool | None
    whole_rows: bool
    keep_gaps: bool

    def count_names(self, row: list[str]) -> int:
        """Count the expected names that `row` holds."""
        return len(self._find_names(row))

    def score_sheet(self, rows: pa.LargeListArray) -> tuple[int, bool]:
        """Return a key that is highest for the sheet to read."""
        return max(map(self.count_names, rows[:HEADER_SEARCH_ROWS].to_pylist()), default=0), len(rows) > 0

    def build_from_text(self, dialect: DelimitedText) -> Table:
        name, rows = dialect.name, dialect.first_rows
        header, skipped_count = self._find_header(rows)
        if header is not None and _has_row_names(dialect, header, skipped_count):
            header = ["", *header]
        width = max(map(len, rows), default=0) if header is None else len(header)
        cells = None
        if width and len(rows) > skipped_count and not (self.whole_rows and header is None):
            check_shape(name, 1, width)
            cells = dialect.parse_columns(skipped_count, width)
        if cells is None:
            cells = self._split_ragged_rows(
                name, dialect.parse_rows(), header, skipped_count, dialect.find_lines
            )
        table = self._assemble_table(name, cells, header, skipped_count, dialect.find_lines)
        return replace(
            table, separator=dialect.separator, notation=Notation(has_semicolons=dialect.separator == ";")
        )

    def build_from_sheet(self, name: str, rows: pa.LargeListArray) -> Table:
        def find_lines() -> NDArray[np.int64]:
            return np.arange(len(rows)) + 1

        header, skipped_count = self._find_header(rows[:HEADER_SEARCH_ROWS].to_pylist())
        cells = self._split_ragged_rows(name, rows, header, skipped_count, find_lines)
        return replace(self._assemble_table(name, cells, header, skipped_count, find_lines), unit="row")

    def _find_names(self, row: list[str]) -> set[str]:
        # A number or a lone `*` selects a column and says nothing of the header.
        names = [name for name in self.expected_names if name.strip("*0123456789")]
        if self.header is False or not names:
            return set()
        cells = {cell for cell in row if 0 < len(cell) < _MAX_NAME_LENGTH}
        keys = set(map(normalize_column_name, cells))
        # A pattern would also match a whole line that was split at the wrong separator.
        unsplit_cells = [cell for cell in cells if set(cell).isdisjoint(SEPARATORS)]
        return {
            name
            for name in names
            if normalize_column_name(name) in keys
            or ("*" in name and any(matches_pattern(cell, name) for cell in unsplit_cells))
        }

    def _find_header(self, rows: list[list[str]]) -> tuple[list[str] | None, int]:
        """Return the header, if there is one, and the number of rows up to and including it."""
        rows = rows[:HEADER_SEARCH_ROWS]
        filled_counts = [sum(bool(cell.strip()) for cell in row) for row in rows]
        names_by_row = [self._find_names(row) for row in rows]
        # A name that recurs in different rows is a value, such as `item_7` or the role `input`.
        distinct_rows = {
            tuple(map(normalize_column_name, row)): names
            for row, names in zip(rows, names_by_row, strict=True)
            if names
        }
        frequencies = Counter(name for names in distinct_rows.values() for name in names)
        name_counts = [sum(frequencies[name] == 1 for name in names) for names in names_by_row]
        if not any(filled_counts) or not (self.header or any(name_counts)):
            return None, 0
        # A title fills one cell, or fewer than half as many as most rows do.
        ((typical_count, _),) = Counter(filter(None, reversed(filled_counts))).most_common(1)
        min_count = max(min(typical_count, 2), typical_count / 2)
        index = max(
            range(len(rows)), key=lambda index: (name_counts[index], filled_counts[index] >= min_count)
        )
        return rows[index], index + 1

    def _split_ragged_rows(
        self,
        name: str,
        rows: pa.LargeListArray,
        header: list[str] | None,
        skipped_count: int,
        find_lines: LineFinder,
    ) -> list[pa.Array]:
        """Return the columns below the header; short rows are padded with empty cells."""
        cells, lengths = rows[skipped_count:].flatten(), get_list_lengths(rows[skipped_count:])
        filled_mask = is_filled(cells)
        filled_rows = np.repeat(np.arange(len(lengths)), lengths)[filled_mask]
        if header is None and self.whole_rows:
            return [
                build_list_array(cells.filter(filled_mask), np.bincount(filled_rows, minlength=len(lengths)))
            ]

        starts = np.cumsum(lengths) - lengths
        filled_columns = np.flatnonzero(filled_mask) - starts[filled_rows]
        width = int(filled_columns.max(initial=0)) + 1 if header is None else len(header)
        if (filled_columns >= width).any():
            row = filled_rows[np.argmax(filled_columns >= width)]
            line = find_lines()[skipped_count + row]
            titles = ", ".join(map(quote_value, (header or [])[:10]))
            raise InputError(
                f"{name}, line {line:,}: {lengths[row]:,} cells under a header of {width:,} ({titles}); "
                "quote a cell that holds the separator, or give every column a name"
            )
        check_shape(name, len(lengths), width)
        return [
            cells.take(pa.array(starts + index, mask=lengths <= index)).fill_null("")
            for index in range(width)
        ]

    def _assemble_table(
        self,
        name: str,
        cells: list[pa.Array],
        header: list[str] | None,
        skipped_count: int,
        find_lines: LineFinder,
    ) -> Table:
        """Build the table without its empty rows, and without the later headers of concatenated files."""
        is_data = np.zeros(len(cells[0]), bool)
        for column in cells:
            if not is_data.all():
                is_data |= is_filled(column)
        if header is None and not is_data.any():
            raise InputError(f"{name}: the table is empty")
        if header is None and self.header:
            raise InputError(
                f"{name}: the first {HEADER_SEARCH_ROWS} rows are empty, and the header must be among them"
            )
        if self.keep_gaps and len(cells) == 1:
            is_data = np.logical_or.accumulate(is_data) & np.logical_or.accumulate(is_data[::-1])[::-1]
        is_header = self._find_repeated_headers(cells, header or [])
        counts = {
            "above the header": max(skipped_count - 1, 0),
            "empty": (~is_data).sum(),
            "a header": is_header.sum(),
        }
        titles = [title.strip() for title in header or [""] * len(cells)]
        table = Table(
            name,
            [title or str(number) for number, title in enumerate(titles, 1)],
            cells,
            lambda: find_lines()[skipped_count:],
            has_header=header is not None,
            tally={f"rows skipped: {reason}": int(count) for reason, count in counts.items() if count},
            unnamed_columns=frozenset(index for index, title in enumerate(titles) if header and not title),
        )
        keep_mask = is_data & ~is_header
        return table if keep_mask.all() else table.take(keep_mask)

    def _find_repeated_headers(self, cells: list[pa.Array], header: list[str]) -> NDArray[np.bool_]:
        is_header = np.full(len(cells[0]), len(header) > 1 and self.count_names(header) > 0)
        for title, column in zip(header, cells, strict=False):
            if is_header.any():
                is_header &= np.asarray(pc.is_in(column, pa.array([title, f"\ufeff{title}"], TEXT)))
        return is_header


def _has_row_names(dialect: DelimitedText, header: list[str], skipped_count: int) -> bool:
    """Whether every row starts with a name for which the header has no cell, as R's write.table writes."""
    rows = [row for row in dialect.first_rows[skipped_count:] if any(row)]
    rows = rows[:-1] or rows  # The sample may end inside its last row.
    if (
        not rows
        or any(len(row) != len(header) + 1 for row in rows)
        or not any(row[-1].strip() for row in rows)
    ):
        return False
    row_names = [row[0] for row in rows]
    if len(set(row_names)) < len(rows):
        return False
    # An unquoted comma inside a cell would also give one cell too many.
    are_quoted = all(f'\n"{row_name}"' in dialect.text for row_name in row_names[:2])
    are_numbers = row_names == [str(number) for number in range(1, len(rows) + 1)]
    return are_quoted or are_numbers or (dialect.separator == "\t" and len(rows) > 1)
