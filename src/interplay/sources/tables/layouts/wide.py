"""The default layout: a row for each record, which a column of counts may weight."""

import re
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from interplay.corpus.records import Corpus
from interplay.io.cells import TEXT, is_filled
from interplay.io.text import quote_value
from interplay.runtime.errors import InputError
from interplay.sources.tables.column import Column
from interplay.sources.tables.encoder import TableEncoder
from interplay.sources.tables.layouts.common import attach_row_values, build_message_corpus, has_sets
from interplay.sources.tables.pooling import MAX_LEVELS
from interplay.sources.tables.read_log import NO_OUTPUT
from interplay.sources.tables.roles import CONVENTIONAL_NAMES

#: NumPy's hypergeometric sampler, which splits counted rows, takes fewer than 1e9 records.
MAX_RECORD_COUNT = 999_999_999
#: What pandas, R's table() and dplyr's count() call a column of counts.
COUNT_NAMES = ("count", "counts", "freq", "frequency", "n")
_VAGUE_COUNT_NAMES = ("weight", "weights", "total", "cases", "occurrences", "times", "num", "number", "size")
_TOTAL_TITLE = re.compile(r"(?i)\s*(?:(?:grand )?totals?|sum|all):?\s*")
_MIN_RECORDS_PER_ARM = 10
_MIN_MERGED_FRACTION = 0.25


def read_records(encoder: TableEncoder) -> Corpus:
    _drop_total_row(encoder)
    _assign_roles(encoder)
    if "count" in encoder.roles.indices:
        _apply_counts(encoder)
    _check_group_ambiguity(encoder)
    continuation_rows = _apply_fill_down(encoder)
    _normalize_flag_outcome(encoder)
    is_missing = _find_missing_outcomes(encoder)
    _report_missing_outcomes(encoder, is_missing)

    inputs, outputs = encoder.encode_roles("inputs", "outputs", weights=encoder.weights * ~is_missing)
    outcome_values = encoder.get_values("outputs")
    corpus = Corpus(
        inputs,
        outputs,
        encoder.encode_groups(),
        counts=encoder.counts,
        covariates=encoder.encode_covariates(),
        input_values=encoder.get_values("inputs"),
        outcome_values=None if outcome_values is None else outcome_values.iloc[:, 0].to_numpy(),
    )
    if continuation_rows is not None and _has_one_input_per_row(encoder):
        records = np.maximum(np.cumsum(~continuation_rows) - 1, 0)
        corpus, is_missing = corpus.take(~continuation_rows), is_missing[~continuation_rows]
        corpus = replace(corpus, inputs=inputs.join_rows(records, len(corpus)))
    return corpus.take(~is_missing) if is_missing.any() else corpus


def read_messages(encoder: TableEncoder) -> Corpus:
    for role in ("group", "count", "outputs"):  # `*` must not take their columns.
        if getattr(encoder.options, role):
            encoder.roles.assign_columns(role)
    encoder.roles.assign_columns("covariates")
    encoder.roles.assign_columns("inputs", required=True)
    corpus = build_message_corpus(encoder.encode_roles("inputs")[0])
    corpus = replace(corpus, input_values=encoder.get_values("inputs"))
    return attach_row_values(corpus, encoder, np.arange(len(corpus)))


def _drop_total_row(encoder: TableEncoder) -> None:
    """Drop a last row that is titled Total and holds the sum of a column."""
    table = encoder.table
    last_cells = table.take(np.array([len(table) - 1])).cells
    if len(table) < 3 or not any(_TOTAL_TITLE.fullmatch(str(cells[0].as_py())) for cells in last_cells[:2]):
        return
    for index in range(len(table.columns)):
        with suppress(InputError):
            numbers = table.parse_numbers(index)
            if numbers[-1] > numbers[:-1].max() and np.isclose(numbers[-1], numbers[:-1].sum()):
                encoder.log.add_change("rows skipped: totals", 1)
                encoder.set_table(table.take(np.arange(len(table) - 1)))
                return


def _assign_roles(encoder: TableEncoder) -> None:
    roles, options = encoder.roles, encoder.options
    roles.assign_column("group")
    if options.count:
        roles.assign_column("count")
    roles.assign_columns("covariates")
    # A lone `*` selects what the other roles leave.
    for role in ("inputs", "outputs") if options.outputs == ["*"] else ("outputs", "inputs"):
        roles.assign_columns(role, required=True)
    if options.count is None and (index := _infer_count_column(encoder)) is not None:
        roles.indices["count"] = [index]


def _infer_count_column(encoder: TableEncoder) -> int | None:
    """Return the column of counts if it is the only one left, and reject one that could count anything."""
    table, roles = encoder.table, encoder.roles
    candidates = {
        index: name for name in COUNT_NAMES + _VAGUE_COUNT_NAMES for index in table.match_columns(name)
    }
    unassigned = roles.list_unassigned_columns() if candidates else []
    for index, name in candidates.items():
        column = encoder.get_column(index)
        if name != "count" and not column.values.str.fullmatch(r"[0-9][0-9,.' ]*").all():
            continue
        is_last_column = unassigned == [index] and (name == "count" or _has_distinct_rows(encoder))
        if name in COUNT_NAMES and is_last_column:
            return index
        is_input = index in roles.wildcard_indices - roles.declared_kinds.keys() and not column.is_flag
        if is_last_column or (name in COUNT_NAMES and (index in unassigned or is_input)):
            quoted = quote_value(column.name)
            raise InputError(
                f"{table.name}: column {quoted} may say how often each row occurred; "
                f"set the option count to {quoted} if it does, or to '' if it does not"
            )
    return None


def _has_distinct_rows(encoder: TableEncoder) -> bool:
    indices = [index for role_indices in encoder.roles.indices.values() for index in role_indices]
    return not pd.DataFrame({index: encoder.get_column(index).codes for index in indices}).duplicated().any()


def _apply_counts(encoder: TableEncoder) -> None:
    table, (index,) = encoder.table, encoder.roles.indices["count"]
    counts = table.parse_numbers(index, integer=True)
    table.reject_cells(index, counts < 0, "is negative")
    is_past_limit = counts.clip(max=MAX_RECORD_COUNT + 1).cumsum() > MAX_RECORD_COUNT
    table.reject_cells(
        index, is_past_limit, f"raises the total above the limit of {MAX_RECORD_COUNT:,} records"
    )
    if not counts.any():
        raise InputError(f"{table.name}: every count in column {quote_value(table.columns[index])} is 0")
    encoder.log.tally["rows skipped: a count of 0"] += int((counts == 0).sum())
    encoder.set_table(table.take(counts > 0), counts[counts > 0].astype(np.int64))


def _check_group_ambiguity(encoder: TableEncoder) -> None:
    """Among "all other columns", one named group with few levels is as likely a treatment arm."""
    if encoder.options.group is None and "group" in encoder.roles.indices and encoder.roles.wildcard_indices:
        column = encoder.get_column(encoder.roles.indices["group"][0])
        if len(column.values) <= min(MAX_LEVELS, encoder.weights.sum() / _MIN_RECORDS_PER_ARM):
            name = quote_value(column.name)
            raise InputError(
                f"{encoder.table.name}: column {name} has {len(column.values)} values, and may be an input "
                f"or the resampling unit; set the option group to '' if it is an input, or else to {name}"
            )


def _has_one_input_per_row(encoder: TableEncoder) -> bool:
    (column, column_type), *others = encoder.get_types("inputs").items()
    return (
        not others and column_type.kind == "labels" and not has_sets(encoder.split_cells(column, column_type))
    )


def _apply_fill_down(encoder: TableEncoder) -> NDArray[np.bool_] | None:
    """Apply the option `fill_down`, and return the rows that continue the one above."""
    table, indices = encoder.table, encoder.roles.indices["outputs"]
    if encoder.options.fill_down is False or (encoder.expects_output_sets and not encoder.options.fill_down):
        return None
    is_blank = ~np.any([is_filled(table.cells[index]) for index in indices], axis=0)
    if not encoder.options.fill_down:
        if len(indices) == 1 and _has_merged_cells(encoder, encoder.get_column(indices[0]), is_blank):
            raise table.build_row_error(
                int(is_blank.argmax()),
                f"column {quote_value(table.columns[indices[0]])} is empty in {is_blank.sum():,} of "
                f"{len(table):,} rows; turn the option fill_down on if an empty cell continues the one above "
                "it, as under a merged cell, or off if it is missing",
            )
        return None
    is_blank[0] = False
    source_rows = np.flatnonzero(~is_blank)[np.cumsum(~is_blank) - 1]
    cells = [
        cells.take(source_rows) if index in indices else cells for index, cells in enumerate(table.cells)
    ]
    encoder.set_table(replace(table, cells=cells), encoder.counts)
    return is_blank


def _has_merged_cells(encoder: TableEncoder, column: Column, is_blank: NDArray[np.bool_]) -> bool:
    """Whether many outputs are empty, and the others are all distinct or each row holds a single input."""
    blank_count, filled_count = encoder.weights[is_blank].sum(), encoder.weights[~is_blank].sum()
    if min(blank_count, filled_count) < 2 or blank_count < _MIN_MERGED_FRACTION * encoder.weights.sum():
        return False
    if column.is_list or column.is_flag or encoder.get_types("outputs")[column].kind == "numeric":
        return False
    if has_sets(encoder.split_cells(column, encoder.get_types("outputs")[column])):
        return False
    is_distinct = len(column.values) - 1 == filled_count < blank_count
    return bool(is_distinct or _has_one_input_per_row(encoder))


def _normalize_flag_outcome(encoder: TableEncoder) -> None:
    """Give a single yes/no outcome one spelling for each. Beside cells that only say yes, empty means no."""
    index, *others = encoder.roles.indices["outputs"]
    column = encoder.get_column(index)
    if others or not column.is_flag or index in encoder.roles.declared_kinds:
        return
    flags = column.flags.copy()
    counts = pd.Series(column.counts, column.values.str.replace(r"^([01])[.,eE].*", r"\1", regex=True))
    yes, no = (counts[flags == flag].groupby(level=0).sum() for flag in (1, 0))
    if len(yes) == 1 and not len(no) and column.name.lower() not in CONVENTIONAL_NAMES["outputs"]:
        flags[(column.values == "").to_numpy()] = 0
        no = pd.Series({"0" if yes.index[0] == "1" else "no": 0})
    if len(yes) and len(no):
        spellings = pa.array([no.idxmax(), yes.idxmax(), ""], TEXT)
        cells = list(encoder.table.cells)
        cells[index] = spellings.take(np.nan_to_num(flags, nan=2).astype(int)[column.codes])
        encoder.set_table(replace(encoder.table, cells=cells), encoder.counts)


def _find_missing_outcomes(encoder: TableEncoder) -> NDArray[np.bool_]:
    """Mark the rows without a single outcome. Having none of several possible outputs is data."""
    types = encoder.get_types("outputs")
    kinds = {column_type.kind for column_type in types.values()}
    if "numeric" in kinds and len(types) > 1:
        name = next(column.name for column in types if types[column].kind == "numeric")
        raise InputError(
            f"{encoder.table.name}: the numeric column {quote_value(name)} must be the only output; got "
            f"{len(types)} columns. Name one in outputs, or name this one in categorical"
        )
    if kinds == {"numeric"} or (kinds == {"flag"} and any(0 in column.flags for column in types)):
        return np.all([np.isnan(encoder.parse_numbers(*item)) for item in types.items()], axis=0)
    (column, column_type), *others = types.items()
    if others or encoder.expects_output_sets or column_type.kind == "flag":
        return np.zeros(len(encoder.table), bool)
    outputs = encoder.split_cells(column, column_type)
    return (outputs.lengths == 0) & (not has_sets(outputs))


def _report_missing_outcomes(encoder: TableEncoder, is_missing: NDArray[np.bool_]) -> None:
    if not is_missing.any():
        return
    column, column_type = next(iter(encoder.get_types("outputs").items()))
    markers = sorted(set(column.values[np.unique(column.codes[is_missing])]) - {""})
    advice = ""
    if column_type.kind == "labels" and markers:
        advice = "set missing to '' to read such text as labels"
    elif column_type.kind == "labels" and not column.is_flag:
        advice = "set output_separator to ';' if an empty cell means no event"
    examples = [f"{marker!r} in {column.name!r}" for marker in markers]
    encoder.log.add_change(NO_OUTPUT, encoder.weights[is_missing].sum(), examples, advice)
