"""The one reader of users' tables: it detects the format, and returns cells of text."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import IO, Any, TypeAlias

import pandas as pd

from interplay.io.compression import ZIP_MAGIC, check_file, open_decompressed_stream, read_bytes
from interplay.io.delimited import detect_dialect
from interplay.io.files import PathLike
from interplay.io.headers import SEPARATORS, TableBuilder
from interplay.io.structured import (
    convert_frame,
    iterate_sheets,
    parse_arff,
    parse_json,
    parse_parquet,
    parse_stata,
)
from interplay.io.table import Table
from interplay.io.text import decode_text, get_encoding, quote_value, report_decoding_errors
from interplay.runtime.errors import InputError

TableLike: TypeAlias = PathLike | pd.DataFrame

_WORKBOOK_MAGIC = (*ZIP_MAGIC, b"\xd0\xcf\x11\xe0")
_STATA_MAGIC = re.compile(rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01")
_UNSUPPORTED_FORMATS = {
    "an SPSS file": (b"$FL2", b"$FL3"),
    "a SAS file": (b"\0" * 12 + b"\xc2\xea\x81\x60", b"HEADER RECORD*******LIB"),
    "an R data file": (b"X\n\0\0\0", b"RDX2\n", b"RDX3\n"),
    "a Feather file": (b"ARROW1\0", b"FEA1\0"),
    "an SQLite database": (b"SQLite format 3\0",),
    "an HDF5 file": (b"\x89HDF",),
    "a NumPy file": (b"\x93NUMPY",),
    "a pickle": (b"\x80\x04\x95", b"\x80\x05\x95"),
    "a PDF document": (b"%PDF-",),
}
# An object with a key, an array of objects, or a line that is an array of strings.
_JSON_STRING = r'"(?:[^"\\]|\\.)*+"'
_JSON_START = re.compile(
    rf"\s*(?:\[\s*)?\{{\s*(?:{_JSON_STRING}\s*:|\}})|\[{_JSON_STRING}(?:, ?{_JSON_STRING})*\]\r?\n"
)
_JSON_SUFFIXES = {".jsonl", ".ndjson", ".json"}
_ARFF_START = re.compile(r"(?i)(?:\s|%[^\r\n]*+)*+@relation\s")
_SNIFF_BYTES = 4096
_MAX_BOUNDARY_SEARCH_LINES = 1000


def read_table(
    source: TableLike,
    expected_names: Iterable[str] = (),
    *,
    header: bool | None = True,
    separators: str = SEPARATORS,
    comment: str | None = None,
    whole_rows: bool = False,
    keep_gaps: bool = False,
    sheet: str | None = None,
    encoding: str | None = None,
    content: bytes | None = None,
) -> Table:
    """Read CSV, TSV, Excel, JSON, Parquet, Stata or ARFF, compressed or not, or a DataFrame.

    The content determines the format. Empty rows and title rows are skipped, and counted in `Table.tally`.

    Parameters
    ----------
    source : path or DataFrame
    expected_names : iterable of str
        Names or patterns of columns, none of them required. They identify the separator, the header row
        and the sheet, so pass every name that will be looked up.
    header : bool or None
        False if there is no header, so that the columns are "1", "2", ...; None for a header only if a row
        holds an expected name. Formats that name their columns always have one.
    separators : str
        The characters that may separate cells. A space stands for any run of spaces and tabs.
    comment : str, optional
        A regular expression. Lines of text that start with a match are skipped and counted.
    whole_rows : bool
        Without a header, return one column "1" whose cells list each row's cells, as for baskets.
    keep_gaps : bool
        In a table of one column, read an empty row between filled ones as an empty cell.
    sheet : str, optional
        The sheet of a workbook. The default is the first that holds the most expected names.
    encoding : str, optional
        The encoding of text that is not UTF-8 and has no byte-order mark.
    content : bytes, optional
        The file's decompressed content, if already read; `source` then only names it.

    Returns
    -------
    Table

    Raises
    ------
    InputError
        If the file is invalid. The message names the file and the line.
    """
    if isinstance(source, pd.DataFrame):
        return convert_frame(source)
    name = str(source)
    content = read_bytes(source) if content is None else content
    builder = TableBuilder(list(expected_names), header, whole_rows, keep_gaps)
    binary_format = _detect_binary_format(name, content, encoding)
    if binary_format == "parquet":
        return parse_parquet(name, content)
    if binary_format == "stata":
        return parse_stata(name, content)
    if binary_format == "workbook":
        title, rows = max(
            iterate_sheets(name, content, sheet), key=lambda entry: builder.score_sheet(entry[1])
        )
        return builder.build_from_sheet(f"{name}, sheet {quote_value(title)}", rows)
    text = decode_text(content, name, encoding)
    if _is_json(name, text):
        return parse_json(name, text)
    if _ARFF_START.match(text):
        return parse_arff(name, text)
    return _parse_delimited(name, text, builder, separators, comment)


def iterate_tables(
    source: TableLike,
    chunk_bytes: int | None,
    expected_names: Iterable[str] = (),
    **arguments: Any,
) -> Iterator[Table]:
    """Yield a table in chunks of rows, so that memory does not grow with the file.

    Only delimited text with a header is divided, about every `chunk_bytes`; None never divides.
    The other arguments are those of `read_table`.
    """
    expected_names = list(expected_names)
    if chunk_bytes is not None and not isinstance(source, pd.DataFrame):
        name = str(source)
        check_file(source)
        with open_decompressed_stream(source) as stream:
            texts = _iterate_delimited_text(name, stream, chunk_bytes, arguments.get("encoding"))
            if (text := next(texts, None)) is not None:
                decoded: dict[str, Any] = {"content": text.encode(), "encoding": None}
                table = read_table(name, expected_names, **arguments | decoded)
                if table.has_header:
                    yield table
                    builder = TableBuilder(expected_names, True, False, arguments.get("keep_gaps", False))
                    yield from _parse_later_chunks(table, builder, texts, text.count("\n"))
                    return
    yield read_table(source, expected_names, **arguments)


def _detect_binary_format(name: str, content: bytes, encoding: str | None) -> str | None:
    """Return the name of a binary format that can be read, or None for text."""
    if content.startswith(b"PAR1") and b"\0" in content:
        return "parquet"
    if content.startswith(_WORKBOOK_MAGIC):
        return "workbook"
    if _STATA_MAGIC.match(content):
        return "stata"
    for description, magic in _UNSUPPORTED_FORMATS.items():
        if content.startswith(magic):
            raise InputError(f"{name}: {description} cannot be read; export its table as CSV or Parquet")
    if b"\0" in content[:_SNIFF_BYTES] and get_encoding(content, encoding) == "utf-8":
        raise _build_binary_error(name)
    return None


def _build_binary_error(name: str) -> InputError:
    return InputError(
        f"{name}: expected CSV, TSV, Excel, JSON, Parquet, Stata or ARFF; got binary data (for UTF-16 text "
        "without a byte-order mark, set --encoding utf-16-le)"
    )


def _is_json(name: str, text: str) -> bool:
    return bool(_JSON_START.match(text) or _JSON_SUFFIXES.intersection(Path(name.lower()).suffixes[-2:]))


def _parse_delimited(
    name: str, text: str, builder: TableBuilder, separators: str, comment: str | None
) -> Table:
    if "\0" in text:
        raise _build_binary_error(name)
    if not re.fullmatch(r"[\t -!#-~]+", separators):
        raise InputError(
            f"separator must be a tab or an ASCII character other than a quote; got {separators!r}"
        )
    comment_count = 0
    if comment:
        text, comment_count = re.subn(rf"(?m)^(?:{comment})[^\r\n]*", "", text)
    # One item such as `item_7` matches a pattern under any separator, so for baskets only names count.
    names = [name for name in builder.expected_names if not builder.whole_rows or "*" not in name]
    dialect = detect_dialect(name, text, separators, replace(builder, expected_names=names).count_names)
    table = builder.build_from_text(dialect)
    if not comment_count:
        return table
    # The comments were blanked, to keep the line numbers, and so were counted among the other reasons.
    tally = Counter(table.tally)
    above_header = min(comment_count, tally["rows skipped: above the header"])
    tally["rows skipped: above the header"] -= above_header
    tally["rows skipped: empty"] -= comment_count - above_header
    return replace(table, tally={**+tally, "rows skipped: a comment": comment_count})


def _parse_later_chunks(
    first: Table, builder: TableBuilder, texts: Iterable[str], line_count: int
) -> Iterator[Table]:
    """Parse each of `texts` under the header of `first`, which took `line_count` lines."""
    separator, buffer = first.separator or ",", io.StringIO()
    csv.writer(buffer, delimiter=separator, lineterminator="\n").writerow(first.header)
    header = buffer.getvalue()
    for text in texts:
        dialect = detect_dialect(first.name, header + text, separator, builder.count_names)
        yield builder.build_from_text(replace(dialect, first_line=line_count + 1 - header.count("\n")))
        line_count += text.count("\n")


def _iterate_delimited_text(
    name: str, stream: IO[bytes], chunk_bytes: int, encoding: str | None
) -> Iterator[str]:
    """Yield the text in chunks of whole rows, or nothing if it is short or not delimited text."""
    start = stream.read(chunk_bytes)
    if len(start) < chunk_bytes or _detect_binary_format(name, start, encoding):
        return
    blocks = chain([start], iter(lambda: stream.read(chunk_bytes), b""))
    texts = _iterate_whole_rows(name, blocks, get_encoding(start, encoding))
    text = next(texts)
    if not (_is_json(name, text) or _ARFF_START.match(text)):
        yield from chain([text], texts)


def _iterate_whole_rows(name: str, blocks: Iterable[bytes], encoding: str) -> Iterator[str]:
    """Decode `blocks`, and yield texts that end at the end of a row."""
    with report_decoding_errors(name, encoding):
        decoder = codecs.getincrementaldecoder(encoding)()
    pending, line = "", 1
    for block in chain(blocks, [b""]):
        with report_decoding_errors(name, encoding, line):
            decoded = decoder.decode(block, final=not block)
        line += decoded.count("\n")
        pending += decoded
        boundary = _find_row_boundary(pending) if block else len(pending)
        if boundary:
            yield pending[:boundary]
            pending = pending[boundary:]


def _find_row_boundary(text: str) -> int:
    """Return the offset of a late row that is outside quotes and between filled lines, or else 0."""
    head, *lines, tail = text.rsplit("\n", _MAX_BOUNDARY_SEARCH_LINES) if "\n" in text else ("", "")
    offset = len(text) - len(tail)
    quote_count = text.count('"') - tail.count('"')
    for previous, line in zip(reversed([head, *lines[:-1]]), reversed(lines), strict=False):
        offset -= len(line) + 1
        quote_count -= line.count('"')
        if quote_count % 2 == 0 and previous.strip(' "\r') and line.strip(' "\r'):
            return offset
    return 0
