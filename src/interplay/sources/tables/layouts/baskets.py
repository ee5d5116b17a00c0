"""Baskets: a row for each basket, or for each item of one. A random item is the answer to the others."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from interplay.corpus.lists import LabelLists, compute_offsets
from interplay.corpus.records import Corpus
from interplay.io.cells import TEXT, get_list_lengths, is_list
from interplay.io.table import Table
from interplay.io.text import quote_value
from interplay.runtime.errors import InputError
from interplay.sources.tables.cell_lists import check_commas
from interplay.sources.tables.column import MISSING_MARKERS, are_flags
from interplay.sources.tables.encoder import TableEncoder
from interplay.sources.tables.layouts.common import (
    attach_row_values,
    broadcast_record_values,
    build_message_corpus,
    number_records,
)
from interplay.sources.tables.read_log import CELLS_MISSING, MISSING_ADVICE, ROW_IDS_SKIPPED, format_names

#: With fewer baskets, any first row or first column may be unique by chance.
MIN_BASKETS_FOR_INFERENCE = 10


def read_records(encoder: TableEncoder) -> Corpus:
    corpus = read_messages(encoder)
    baskets = corpus.inputs.drop_duplicates()
    encoder.log.add_change("items dropped: twice in a basket", len(corpus.inputs.codes) - len(baskets.codes))
    keep_mask = baskets.lengths > 1
    if not keep_mask.any():
        raise InputError(
            f"{encoder.table.name}: no basket holds two items; if cells such as "
            f"{format_names(baskets.labels[:2])} are lists, set the option list_separator (to 'space' or ',' "
            "for example); if a basket spans several rows, name its column with the option record"
        )
    encoder.log.add_change("baskets dropped: fewer than two items", (~keep_mask).sum())
    corpus = replace(corpus, inputs=baskets, ids=None).take(keep_mask)

    # Drawing in the order of the baskets' content makes the result independent of the row order.
    baskets, order = corpus.inputs, np.argsort(corpus.rank_rows(), kind="stable")
    held_out = baskets.offsets[:-1].copy()
    held_out[order] += np.random.default_rng(encoder.options.seed).integers(baskets.lengths[order])
    inputs = LabelLists(
        np.delete(baskets.codes, held_out), compute_offsets(baskets.lengths - 1), baskets.labels
    )
    outputs = LabelLists(baskets.codes[held_out], np.arange(len(baskets) + 1), baskets.labels)
    return replace(corpus, inputs=inputs, outputs=outputs)


def read_messages(encoder: TableEncoder) -> Corpus:
    """Return each whole basket as a message."""
    roles = encoder.roles
    roles.assign_column("group")
    roles.assign_columns("record")
    roles.assign_columns("covariates")
    items = _read_items(encoder)
    if "record" not in roles.indices and "group" in roles.indices and items.lengths.max(initial=0) <= 1:
        roles.indices["record"] = roles.indices.pop("group")
    rows = np.arange(len(items))
    if "record" in roles.indices:
        records, rows = number_records(encoder, roles.indices["record"])
        broadcast_record_values(encoder, records, ["group", "covariates"])
        items = items.join_rows(records, len(rows))
    return attach_row_values(build_message_corpus(items, rows), encoder, rows)


def _read_items(encoder: TableEncoder) -> LabelLists:
    table, roles, options = encoder.table, encoder.roles, encoder.options
    is_headerless = not table.has_header and not (options.item or options.inputs)
    if is_headerless:
        encoder.set_table(_restore_list_cells(table))
    if not roles.assign_columns("item"):
        columns = [encoder.get_column(index) for index in roles.list_unassigned_columns()]
        is_one_list = len(columns) == 1 and columns[0].is_list
        if columns and (is_headerless or is_one_list or all(column.is_flag for column in columns)):
            roles.indices["item"] = [column.index for column in columns]
        else:
            roles.assign_columns("item", required=True)
    (items,) = encoder.encode_roles("item")
    column, *others = encoder.get_types("item")
    is_one_cell_per_basket = not others and roles.indices.keys().isdisjoint(["group", "record"])
    if (
        is_one_cell_per_basket
        and items.lengths.max(initial=0) <= 1
        and not (options.list_separator or column.is_list)
    ):
        check_commas(column, "list_separator", max_fraction=0.5)
    if not is_headerless:
        return items
    if not others:
        del roles.indices["item"]  # The whole row is no column that a later file could name.
    if options.header is None:
        _check_first_row(table, items)
    return _drop_padding(_drop_row_ids(items, encoder), encoder)


def _restore_list_cells(table: Table) -> Table:
    """Read lines such as `[2, 3]`, `a;b` or `2 3`, of a file without a header, as one list each."""
    if len(table.cells) > 1 or not is_list(rows := table.cells[0]):
        return table
    first_row = rows[0].as_py()
    if len(first_row) > 1 and not first_row[0].lstrip().startswith(("[", "{")):
        return table
    lines = pc.utf8_trim_whitespace(pc.binary_join(rows, pa.scalar(table.separator or ",", TEXT)))
    if pc.all(pc.match_substring_regex(lines, r"^[0-9]+( +[0-9]+)*$")).as_py():
        return replace(table, cells=[pc.split_pattern(lines, " ").cast(rows.type)])
    is_bracketed = pc.all(pc.match_substring_regex(lines, r"^(\[[^\]]*\]|\{[^}]*\})$")).as_py()
    return replace(table, cells=[lines]) if is_bracketed or get_list_lengths(rows).max() <= 1 else table


def _check_first_row(table: Table, items: LabelLists) -> None:
    """Reject a first row that is as wide as any and whose cells never recur, which suggests a header."""
    first_row = items.codes[: items.offsets[1]]
    is_unique = np.bincount(items.codes) == 1
    is_widest = len(first_row) == items.lengths.max() > 1
    is_one_hot = len(items) > 1 and are_flags(items.labels.delete(first_row))
    if (len(items) >= MIN_BASKETS_FOR_INFERENCE or is_one_hot) and is_widest and is_unique[first_row].all():
        raise table.build_row_error(
            0,
            f"{', '.join(map(quote_value, items.labels[first_row[:10]]))} looks like a header; name the "
            "columns of items with the option item ('*' for all), or turn header off",
        )


def _drop_row_ids(items: LabelLists, encoder: TableEncoder) -> LabelLists:
    """Drop the first cell of each row if it numbers the rows, or is unique while other items recur."""
    starts = items.offsets[:-1]
    if not items.lengths.all() or len(np.unique(first_codes := items.codes[starts])) < max(len(items), 3):
        return items
    first_labels, frequencies = items.labels[first_codes], np.bincount(items.codes)
    is_unique = (frequencies[first_codes] == 1).all()
    has_enough_rows = len(items) >= MIN_BASKETS_FOR_INFERENCE
    numbers = first_labels.str.replace(r"^[A-Za-z]*[ _-]?", "", regex=True)  # Ids such as T1 have a prefix.
    if numbers.str.fullmatch("[0-9]{1,18}").all() and np.ptp(numbers.astype(int)) == len(items) - 1:
        is_id = is_unique or has_enough_rows
    else:
        other_frequencies = frequencies[np.delete(items.codes, starts)]
        is_id = is_unique and has_enough_rows and 2 * (other_frequencies > 1).sum() > len(other_frequencies)
    if not is_id:
        return items
    encoder.log.add_change(ROW_IDS_SKIPPED, 1, ["the first"], "set item to '*' and header off to keep it")
    return items.select_codes(np.bincount(starts, minlength=len(items.codes)) == 0).compact()


def _drop_padding(items: LabelLists, encoder: TableEncoder) -> LabelLists:
    """Drop the values of the option `missing`, and the NA with which R makes all rows equally long."""
    markers = list(encoder.options.missing or [])
    if "" not in markers and np.ptp(items.lengths) == 0:
        markers += MISSING_MARKERS
    is_marker = items.labels.isin(markers)[items.codes]
    examples = [format_names(items.labels.intersection(markers))]
    encoder.log.add_change(CELLS_MISSING, is_marker.sum(), examples, MISSING_ADVICE)
    return items.select_codes(~is_marker).compact() if is_marker.any() else items
