"""The long layout: a row for each label, with its record and its role."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from interplay.corpus.lists import LabelLists
from interplay.corpus.records import Corpus
from interplay.io.text import normalize_label, quote_value
from interplay.runtime.errors import InputError
from interplay.sources.tables.encoder import TableEncoder
from interplay.sources.tables.layouts.common import (
    attach_row_values,
    broadcast_record_values,
    build_message_corpus,
    drop_missing_outcomes,
    number_records,
)
from interplay.sources.tables.layouts.ordering import sort_rows_by_time

KEY_ROLES = ("record", "role", "label")
_CONVENTIONAL_ROLES = {
    "inputs": ["input", "inputs", "in", "message"],
    "outputs": ["output", "outputs", "out", "answer"],
}
_MAX_LISTED_ROLES = 30


def read_records(encoder: TableEncoder) -> Corpus:
    records, first_rows = _assign_roles(encoder)
    is_input, is_output = _select_rows(encoder, "inputs"), _select_rows(encoder, "outputs")
    table, (role_index,) = encoder.table, encoder.roles.indices["role"]
    table.reject_cells(role_index, is_input & is_output, "is named as the role of both inputs and outputs")
    is_other = ~is_input & ~is_output
    if not (encoder.options.inputs or encoder.options.outputs):
        cause = "is neither input nor output; name the roles in the options inputs and outputs to skip others"
        table.reject_cells(role_index, is_other, cause)
    (labels,) = encoder.encode_roles("label")
    encoder.log.add_change("rows skipped: another role", is_other.sum())
    encoder.log.add_change("rows skipped: no label", (~is_other & (labels.lengths == 0)).sum())
    inputs, outputs = _join_labels(encoder, labels, records, [is_input, is_output])
    return drop_missing_outcomes(attach_row_values(Corpus(inputs, outputs), encoder, first_rows), encoder)


def read_messages(encoder: TableEncoder) -> Corpus:
    records, first_rows = _assign_roles(encoder)
    (inputs,) = _join_labels(
        encoder, encoder.encode_roles("label")[0], records, [_select_rows(encoder, "inputs")]
    )
    return replace(attach_row_values(build_message_corpus(inputs), encoder, first_rows), ids=first_rows)


def _assign_roles(encoder: TableEncoder) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Assign the columns, and return the record of each row and the first row of each record."""
    roles = encoder.roles
    records, first_rows = number_records(encoder, roles.assign_columns("record", required=True))
    roles.assign_column("role", required=True)
    roles.assign_column("label", required=True)
    roles.assign_column("group")
    roles.assign_columns("covariates")
    if encoder.options.time:
        roles.assign_columns("time")
    broadcast_record_values(encoder, records, ["group", "covariates"])
    return records, first_rows


def _select_rows(encoder: TableEncoder, side: str) -> NDArray[np.bool_]:
    """Mark the rows whose role the option `side` names."""
    codes, roles = pd.factorize(encoder.table.require_text(encoder.roles.indices["role"][0]))
    keys = pd.Index([normalize_label(role) for role in roles])
    names = getattr(encoder.options, side)
    candidates = [[name, *name.split(",")] for name in names] if names else [_CONVENTIONAL_ROLES[side]]
    is_selected = np.zeros(len(roles), bool)
    for spellings in candidates:
        is_match = keys.isin([normalize_label(spelling) for spelling in spellings])
        if not is_match.any():
            listed_roles = ", ".join(map(quote_value, roles[:_MAX_LISTED_ROLES]))
            raise InputError(
                f"{encoder.table.name}: no row has the role {quote_value(spellings[0])}; name the roles with "
                f"the options inputs and outputs, from {listed_roles}"
            )
        is_selected |= is_match
    return is_selected[codes]


def _join_labels(
    encoder: TableEncoder, labels: LabelLists, records: NDArray[np.int64], masks: list[NDArray[np.bool_]]
) -> list[LabelLists]:
    """For each mask, join the labels of the marked rows by record, in time order."""
    order = sort_rows_by_time(encoder.table, encoder.roles.indices.get("time", []), records)
    selections = (order[mask[order]] for mask in masks)
    return [labels.take(rows).join_rows(records[rows], records.max() + 1) for rows in selections]
