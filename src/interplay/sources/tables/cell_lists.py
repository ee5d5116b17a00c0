"""Split cells into lists of labels, and join such lists across columns."""

import ast
import re
import warnings
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import orjson
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from interplay.corpus.lists import LabelLists, compute_offsets
from interplay.io.cells import TEXT, build_list_array, convert_python_column, get_list_lengths, is_filled
from interplay.sources.tables.column import Column

SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "newline": "\n", "\\n": "\n"}
#: The separator of a column whose cells are single labels.
NO_SEPARATOR = "none"
#: The separator of a column of unquoted sets, such as `{tea,jam}` from R's arules or PostgreSQL.
BRACKETS = "brackets"
#: Below this fraction of the distinct cells, a bar without other evidence is part of a name.
MAX_STRAY_BAR_FRACTION = 0.01

_PROBE_SIZE = 100
_QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_LITERAL_LIST = r"""(?s)[\[({]\s*["'].*["'],?\s*[\])}]|\[\s*["'].*["'].*,.*|\[[-0-9.,\s]*\]"""
_LITERAL = re.compile(rf"{_QUOTED}|-?[0-9]+(?:\.[0-9]+)?", re.DOTALL)
_LITERALS = re.compile(rf"(?:{_LITERAL.pattern}|[,\s])*+", re.DOTALL)
_SET_MEMBER = re.compile(rf"\s*({_QUOTED}|[^,;]+)", re.DOTALL)
# A separator is part of a name inside parentheses or brackets, as in t(9;22), and in an HTML entity.
_PROTECTED = r"\([^()]*\)|\[[^\[\]]*\]|&(?:amp|quot|apos|lt|gt|nbsp|#[0-9]+);"
_SET = r"\{[^{}]*\}|\[[^\[\]]*\]|c?\([^()]*\)|frozenset\(\{[^{}]*\}\)"
_SET_BRACKETS = re.compile(r"^frozenset\(\{|^c?[(\[{]|\}\)$|[)\]}]$")


def has_bracketed_sets(column: Column) -> bool:
    """Whether every cell is a set in brackets that `_is_literal_list` does not cover."""
    cells = _get_present_values(column)
    if not len(cells) or not cells.str.endswith(("}", "]", ")")).all() or not cells.str.fullmatch(_SET).all():
        return False
    is_name_in_parentheses = (
        cells.str.startswith("(").all() and not cells.str.contains(",", regex=False).any()
    )
    return not (is_name_in_parentheses or _is_literal_list(cells).all())


def infer_list_separator(column: Column) -> str:
    """Return ";" or "|", and reject bars that may be parts of names."""
    cells = _get_present_values(column)
    has_bar = cells.str.contains("|", regex=False)
    if not has_bar.any() or has_bar.sum() <= cells.str.contains(";", regex=False).sum():
        return ";"
    if has_bar.mean() > 0.5:
        return "|"
    # The members of lists recur in other cells, and the parts of names seldom do.
    lists = _split_text(cells, "|")
    is_recurring = np.bincount(lists.codes) > 1
    if is_recurring[lists.take(has_bar.to_numpy()).codes].mean() >= 0.5:
        return "|"
    if has_bar.mean() > MAX_STRAY_BAR_FRACTION:
        column.reject_values(
            column.values.str.contains("|", regex=False).to_numpy(),
            "may be one label or several; set the option list_separator (output_separator for outputs) to "
            "'|' if bars separate labels, or to 'none' if they belong to names",
        )
    return ";"


def has_lists(column: Column, separator: str) -> bool:
    """Whether any cell of a text column holds a list."""
    if separator in (NO_SEPARATOR, BRACKETS):
        return separator == BRACKETS
    separator = SEPARATOR_NAMES.get(separator, separator)
    if column.values[:_PROBE_SIZE].str.fullmatch(rf"[^(\[&]*{re.escape(separator)}.*").any():
        return True  # The usual case needs no pass over the whole column.
    cells = column.values[column.values.str.contains(separator, regex=False)]
    if not cells.str.contains(r"[(\[&]").all() or _is_literal_list(column.values).any():
        return True
    return bool(cells.str.replace(_PROTECTED, "", regex=True).str.contains(separator, regex=False).any())


def check_commas(column: Column, option: str, max_fraction: float = 1.0) -> None:
    """Reject commas that look like separators, or that more than `max_fraction` of the records hold."""
    has_comma = column.values.str.contains(",", regex=False).to_numpy()
    if not has_comma.any():
        return
    cells = _get_present_values(column)
    # The members of lists recur in other combinations, and the parts of names seldom do.
    parts_recur = len(_split_text(cells, ",").labels) <= len(cells)
    if parts_recur or np.average(has_comma, weights=column.counts) > max_fraction:
        column.reject_values(
            has_comma,
            f"may be one label or several; set the option {option} to ',' if commas separate labels, or to "
            "'none' if they belong to names",
        )


def split_cell_values(column: Column, values: pd.Series, separator: str) -> LabelLists:
    """Split each of `values`, which stand for the distinct cells of `column`, into its labels."""
    if separator == NO_SEPARATOR:
        return encode_lists(build_list_array(pa.array(values, TEXT), np.ones(len(values), np.int64)))
    is_literal = _is_literal_list(values)
    if separator == BRACKETS:
        is_literal = is_literal | values.str.fullmatch(_SET).to_numpy()
    plain_separator = ";" if separator == BRACKETS else SEPARATOR_NAMES.get(separator, separator)
    if not is_literal.any():
        return _split_text(values, plain_separator)
    lengths, labels = np.zeros(len(values), np.int64), []
    for index, text in zip(np.flatnonzero(is_literal), values[is_literal].tolist(), strict=True):
        members = _parse_literal_list(text)
        if members is None and separator == BRACKETS:
            members = _SET_MEMBER.findall(_SET_BRACKETS.sub("", text))
            members = [_strip_quotes(member.strip()) for member in members]
        if members is None:
            cause = "starts as a list and is not one of labels; set list_separator to 'none' if it is a label"
            column.reject_values(np.arange(len(values)) == index, cause)
        lengths[index] = len(members or [])
        labels += members or []
    parts = [encode_lists(build_list_array(convert_python_column(labels), lengths))]
    parts.append(_split_text(values.mask(is_literal, ""), plain_separator))
    return join_columns(parts, len(values))


def encode_lists(lists: pa.Array, trim: bool = False) -> LabelLists:
    """Convert Arrow lists of text, without their blank members."""
    encoded = lists.flatten().dictionary_encode()
    labels = pc.utf8_trim_whitespace(encoded.dictionary) if trim else encoded.dictionary
    offsets = compute_offsets(get_list_lengths(lists))
    label_lists = LabelLists(encoded.indices.to_numpy(), offsets, pd.Index(labels, dtype="str"))
    if not (is_label := is_filled(labels)).all():
        label_lists = label_lists.select_codes(is_label[label_lists.codes])
    return label_lists.compact()


def join_columns(parts: Iterable[LabelLists], row_count: int) -> LabelLists:
    """Concatenate the lists of each row across `parts`, from left to right."""
    rows, codes = [np.empty(0, np.int64)], [np.empty(0, np.int32)]
    vocabulary: list[str] = []
    for part in parts:
        rows.append(part.rows)
        codes.append(part.codes + len(vocabulary))
        vocabulary += part.labels.tolist()
    all_rows = np.concatenate(rows)
    return LabelLists.from_codes(
        np.concatenate(codes)[np.argsort(all_rows, kind="stable")],
        np.bincount(all_rows, minlength=row_count),
        vocabulary,
    )


def _get_present_values(column: Column) -> pd.Series:
    is_missing = column.find_missing_values()
    return column.values[~is_missing] if is_missing.any() else column.values


def _split_text(cells: pd.Series, separator: str) -> LabelLists:
    """Split at `separator`, except where `_PROTECTED` makes it part of a name."""
    lists = encode_lists(_split_cells(cells, separator), trim=True)
    # Only a cut inside a name leaves an opening bracket or an entity at the end of a label.
    if not lists.labels.str.contains(r"\([^)]*$|\[[^\]]*$|&#?\w+$").any():
        return lists
    pattern, cells = re.compile(_PROTECTED), cells.copy()
    has_names = cells.str.contains(_PROTECTED)
    # NUL, which no text table holds, stands for the protected separators while splitting.
    cells[has_names] = [
        pattern.sub(lambda match: match[0].replace(separator, "\0"), cell)
        for cell in cells[has_names].tolist()
    ]
    lists = encode_lists(_split_cells(cells, separator), trim=True)
    return lists.rename_labels(lists.labels.str.replace("\0", separator))


def _split_cells(cells: pd.Series, separator: str) -> pa.Array:
    return pc.split_pattern(pa.chunked_array(pa.array(cells, TEXT)).combine_chunks(), separator)


def _is_literal_list(cells: pd.Series) -> NDArray[np.bool_]:
    """Mark the cells that hold a list as JSON, Python or NumPy writes it."""
    is_literal = cells.str.startswith(("[", "(", "{")).to_numpy(copy=True)
    if is_literal.any():
        is_literal[is_literal] = cells[is_literal].str.fullmatch(f"(?:{_LITERAL_LIST})").to_numpy()
    return is_literal


def _parse_literal_list(text: str) -> list[Any] | None:
    with suppress(orjson.JSONDecodeError):
        if isinstance(members := orjson.loads(text), list):
            return None if {list, dict} & set(map(type, members)) else members
    if text[-1] not in "])}" or not _LITERALS.fullmatch(text[1:-1]):
        return None
    try:
        return [_parse_literal(literal) for literal in _LITERAL.findall(text[1:-1])]
    except (SyntaxError, ValueError):
        return None


def _parse_literal(literal: str) -> str:
    if "\\" not in literal:
        return _strip_quotes(literal)
    with warnings.catch_warnings(action="ignore"):
        return ast.literal_eval(literal).encode().decode()  # Encoding rejects a lone surrogate.


def _strip_quotes(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] in "'\"" else text
