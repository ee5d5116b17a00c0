"""Steps that several layouts share."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from interplay.corpus.lists import LabelLists
from interplay.corpus.records import Corpus
from interplay.sources.tables.encoder import TableEncoder
from interplay.sources.tables.read_log import NO_OUTPUT


def number_records(encoder: TableEncoder, indices: list[int]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return the record of each row, from the key columns at `indices`, and each record's first row."""
    records = np.zeros(len(encoder.table), np.int64)
    for index in indices:
        codes, keys = pd.factorize(encoder.table.require_text(index))
        encoder.report_ambiguous_ids(index, keys)
        records = pd.factorize(records * len(keys) + codes)[0]
    return records, np.unique(records, return_index=True)[1]


def broadcast_record_values(encoder: TableEncoder, records: NDArray[np.int64], roles: list[str]) -> None:
    """Copy a record's value in the columns of `roles`, which any of its rows may give, to all of its rows."""
    table, cells = encoder.table, list(encoder.table.cells)
    for role in roles:
        for index in encoder.roles.indices.get(role, []):
            column = encoder.get_column(index)
            is_filled = (column.values != "").to_numpy()[column.codes]
            filled_records, first_filled_rows = np.unique(records[is_filled], return_index=True)
            source_rows = np.unique(records, return_index=True)[1]
            source_rows[filled_records] = np.flatnonzero(is_filled)[first_filled_rows]
            is_conflict = is_filled & (column.codes != column.codes[source_rows[records]])
            noun = "group" if role == "group" else "value"
            table.reject_cells(index, is_conflict, f"is not the {noun} that an earlier row gave this record")
            cells[index] = cells[index].take(source_rows[records])
    encoder.set_table(replace(table, cells=cells))


def attach_row_values(corpus: Corpus, encoder: TableEncoder, rows: NDArray[np.int64]) -> Corpus:
    """Give each record the group and the covariates of its row in `rows`."""
    groups, covariates = encoder.encode_groups(), encoder.encode_covariates()
    return replace(
        corpus,
        groups=None if groups is None else groups[rows],
        covariates=None if covariates is None else covariates.iloc[rows].reset_index(drop=True),
        unit="auto",
    )


def drop_missing_outcomes(corpus: Corpus, encoder: TableEncoder) -> Corpus:
    """Drop the records with an empty answer, unless answers are sets of outputs."""
    is_empty = corpus.outputs.lengths == 0
    if encoder.expects_output_sets or has_sets(corpus.outputs) or not is_empty.any():
        return corpus
    encoder.log.add_change(NO_OUTPUT, corpus.weights[is_empty].sum())
    return corpus.take(~is_empty)


def has_sets(lists: LabelLists) -> bool:
    """Whether any list holds two different labels."""
    return bool((lists.lengths > 1).any() and (lists.drop_duplicates().lengths > 1).any())


def build_message_corpus(messages: LabelLists, rows: NDArray[np.int64] | None = None) -> Corpus:
    """Build a corpus of `messages` whose answers are empty, with `rows` as its ids."""
    return Corpus(messages, LabelLists.from_codes([], np.zeros(len(messages), np.int64), []), ids=rows)
