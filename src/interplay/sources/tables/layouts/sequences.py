"""Sequences: a row for each step, with its group and perhaps its time."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from interplay.corpus.lists import LabelLists
from interplay.corpus.records import Corpus
from interplay.sources.tables.encoder import TableEncoder
from interplay.sources.tables.layouts.common import (
    attach_row_values,
    build_message_corpus,
    drop_missing_outcomes,
)
from interplay.sources.tables.layouts.ordering import assign_time, sort_rows_by_time
from interplay.sources.windows import build_trailing_windows, build_window_corpus


def read_records(encoder: TableEncoder) -> Corpus:
    steps, groups, order = _read_steps(encoder)
    options = encoder.options
    corpus = build_window_corpus(steps, groups, options.window or 1, options.short_windows, drop_empty=False)
    encoder.log.tally.update(corpus.tally)
    rows = order[corpus.record_ids]
    corpus = drop_missing_outcomes(replace(attach_row_values(corpus, encoder, rows), ids=rows), encoder)
    # Neighbouring windows overlap, so a split by record would leak test data into training.
    return corpus.with_unit("run") if len(groups.categories) == 1 else corpus


def read_messages(encoder: TableEncoder) -> Corpus:
    steps, groups, order = _read_steps(encoder)
    messages = build_trailing_windows(steps, groups, encoder.options.window or 1).take(np.argsort(order))
    return attach_row_values(
        replace(build_message_corpus(messages), ordered=True), encoder, np.arange(len(order))
    )


def _read_steps(encoder: TableEncoder) -> tuple[LabelLists, pd.Categorical, NDArray[np.int64]]:
    """Return the labels and the sequence of each step in time order, and its row."""
    table, roles, options = encoder.table, encoder.roles, encoder.options
    group_index = roles.assign_column("group")
    groups = np.zeros(len(table), np.int64)
    if group_index is not None:
        groups = pd.factorize(table.require_text(group_index))[0]
    roles.assign_columns("covariates")
    selects_rest = (options.item or options.inputs) == ["*"]
    if not selects_rest:
        roles.assign_columns("item", required=True)
    order = sort_rows_by_time(table, assign_time(roles, groups), groups)
    if selects_rest:
        roles.assign_columns("item", required=True)
    if group_index is None and options.group is None and (selects_rest or roles.list_unassigned_columns()):
        raise table.build_column_error(
            "name the column of sequences with the option group, or '' if all is one"
        )
    return encoder.encode_roles("item")[0].take(order), pd.Categorical(groups[order]), order
