"""Parse delimited text into cells.

Arrow parses regular tables. The csv module parses ragged ones, and finds line numbers for errors.
The sniffers of pandas and DuckDB cannot use the expected column names, which identify separator and header.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from interplay.io.arrow import open_arrow_stream
from interplay.io.cells import TEXT, TEXT_LIST
from interplay.io.text import normalize_newlines
from interplay.runtime.errors import InputError

MAX_CELL_LENGTH = 1_000_000
#: The header is among this many first rows.
HEADER_SEARCH_ROWS = 50
_SAMPLE_LENGTH, _SAMPLE_ROW_COUNT = 200_000, 200
# Small batches keep the garbage collector idle.
_BATCH_ROW_COUNT = 500
_EXCEL_SEPARATOR_LINE = re.compile(r'"?sep=([\t,;|])"?[\t,;|]*(?=\n)')
# R's write.table separates its quoted names with spaces.
_SPACED_HEADER = re.compile(r'"[^"\n]*"(?: "[^"\n]*")+\n')


@dataclass
class DelimitedText:
    """Text with LF line ends, and its dialect."""

    name: str
    text: str
    separator: str
    is_quoted: bool = True
    #: The line of the file on which `text` starts.
    first_line: int = 1

    def __post_init__(self) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_LENGTH))

    @cached_property
    def first_rows(self) -> list[list[str]]:
        """A sample of rows from the start, parsed leniently."""
        rows: list[list[str]] = []
        with suppress(csv.Error):
            rows.extend(islice(self._create_reader(self.text[:_SAMPLE_LENGTH]), _SAMPLE_ROW_COUNT))
        return rows

    def parse_rows(self) -> pa.LargeListArray:
        """Parse every row, including blank ones."""
        if not self.is_quoted:
            lines = pc.split_pattern(pa.array([self.text.removesuffix("\n")], TEXT), "\n").flatten()
            return pc.split_pattern(lines, self.separator).cast(TEXT_LIST)
        rows = (row for _, row in self._iterate_rows())
        batches = iter(lambda: list(islice(rows, _BATCH_ROW_COUNT)), [])
        return pa.concat_arrays([pa.array([], TEXT_LIST), *(pa.array(batch, TEXT_LIST) for batch in batches)])

    def parse_columns(self, skipped_row_count: int, width: int) -> list[pa.Array] | None:
        """Parse the rows after the skipped ones as columns, or return None unless each has `width` cells."""
        if self.is_quoted and not self.has_valid_quotes():
            return None
        names = [str(index) for index in range(width)]
        try:
            table = pyarrow.csv.read_csv(
                open_arrow_stream(self._skip_rows(skipped_row_count).encode()),
                pyarrow.csv.ReadOptions(column_names=names, block_size=1 << 24),
                pyarrow.csv.ParseOptions(
                    delimiter=self.separator,
                    quote_char=self.is_quoted and '"',
                    newlines_in_values=self.is_quoted,
                    ignore_empty_lines=False,
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, TEXT), check_utf8=False),
            )
        except pa.ArrowInvalid:
            return None
        return [column.combine_chunks() for column in table.columns]

    def find_lines(self) -> NDArray[np.int64]:
        """Return the line on which each row starts."""
        if not self.is_quoted:
            return self.first_line + np.arange(self.text.count("\n") + 1)
        return np.fromiter((line for line, _ in self._iterate_rows()), np.int64)

    def has_valid_quotes(self, allow_newlines: bool = True) -> bool:
        """Whether each quote that opens a cell closes at the cell's end. Arrow does not check this."""
        boundary = f"\\x{ord(self.separator):02x}\\n"
        excluded = "" if allow_newlines else "\\n"
        cell = f'(?:"(?:[^"{excluded}]|"")*"| *(?:[^" {boundary}][^{boundary}]*)?)'
        pattern = f"^{cell}(?:[{boundary}]{cell})*$"
        return pc.match_substring_regex(pa.scalar(self.text, TEXT), pattern).as_py()

    def _skip_rows(self, row_count: int) -> str:
        reader = self._create_reader(self.text[:_SAMPLE_LENGTH])
        line_count = reader.line_num if list(islice(reader, row_count)) else 0
        start = 0
        for _ in range(line_count):
            start = self.text.find("\n", start) + 1 or len(self.text)
        return self.text[start:]

    def _create_reader(self, text: str, strict: bool = False) -> Any:
        return csv.reader(
            io.StringIO(text),
            delimiter=self.separator,
            quoting=csv.QUOTE_MINIMAL if self.is_quoted else csv.QUOTE_NONE,
            skipinitialspace=self.is_quoted,
            strict=strict,
        )

    def _iterate_rows(self) -> Iterator[tuple[int, list[str]]]:
        reader, line = self._create_reader(self.text, strict=True), self.first_line
        try:
            for row in reader:
                yield line, row
                line = reader.line_num + self.first_line
        except csv.Error as error:
            raise InputError(
                f"{self.name}, line {line:,}: a quote opens a cell and does not close at its end ({error}); "
                'write a quote inside a cell as "" and put the whole cell in quotes'
            ) from error


def detect_dialect(
    name: str, text: str, separators: str, count_names: Callable[[list[str]], int]
) -> DelimitedText:
    """Choose the separator that reveals the most expected column names, and then the most regular rows."""
    text = normalize_newlines(text)
    if match := _EXCEL_SEPARATOR_LINE.match(text):
        text, separators = text[match.end() :], match[1]
    elif len(separators) > 1 and _SPACED_HEADER.match(text):
        separators = " "
    # The separators that do not occur all give one column, so the first stands for them.
    absent = [separator for separator in separators if text.find(separator, 0, _SAMPLE_LENGTH) < 0]
    candidates = [
        DelimitedText(name, text, separator, is_quoted=separator != "\t")
        for separator in separators
        if separator not in absent[1:]
    ]
    separator = max(candidates, key=lambda candidate: _score_dialect(candidate, count_names)).separator
    if separator == " ":
        single_spaced = pc.replace_substring_regex(pa.scalar(text, TEXT), r"[ \t]{2,}|\t", " ")
        text = pc.replace_substring_regex(single_spaced, r"(?m)^ | $", "").as_py()
    dialect = DelimitedText(name, text, separator, is_quoted='"' in text)
    if separator == "\t" and dialect.is_quoted and not dialect.has_valid_quotes(allow_newlines=False):
        # Programs write TSV with no quoting at all, and spreadsheets quote cells that hold newlines.
        unquoted = replace(dialect, is_quoted=False)
        if not dialect.has_valid_quotes() or unquoted.parse_columns(0, len(unquoted.first_rows[0])):
            return unquoted
    return dialect


def _score_dialect(dialect: DelimitedText, count_names: Callable[[list[str]], int]) -> tuple[int, float]:
    rows = dialect.first_rows
    widths = Counter(len(row) for row in rows if len(row) > 1)
    header = max(rows[:HEADER_SEARCH_ROWS], key=count_names, default=[])
    if name_count := count_names(header):
        regularity = sum(len(row) == len(header) for row in rows) + widths.total() * (len(header) > 1)
    else:
        regularity = widths.total() + max(widths.values(), default=0)
    # Spaces also occur inside cells, so they separate only where nothing else does.
    return name_count, regularity / (3 if dialect.separator == " " else 1)
