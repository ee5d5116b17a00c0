"""Bring messages and corpora that were not encoded by a model's schema to its labels."""

import math
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from interplay.corpus.records import Corpus
from interplay.corpus.schema import Schema
from interplay.io.table import normalize_column_name
from interplay.io.text import normalize_label
from interplay.runtime.errors import InputError
from interplay.sources.tables.binning import assign_bins, format_bin_labels
from interplay.sources.tables.cell_lists import join_columns
from interplay.sources.tables.column import are_flags, parse_flag
from interplay.sources.tables.read_log import format_names


def resolve_messages(corpus: Corpus, schema: Schema, vocabulary: Collection[str] | None = None) -> Corpus:
    """Rewrite typed inputs as the labels of `schema`, and fill `input_values` and `covariates` from them.

    A bare value (`female`) becomes the one label that it names (`sex=female`), a number (`age=37`) its
    bin, `smoker=yes` becomes `smoker`, `smoker=no` nothing, and `site=A` a covariate's value.

    Parameters
    ----------
    corpus : Corpus
    schema : Schema
        The schema of the training corpus.
    vocabulary : collection of str, optional
        The model's input labels, which are left as they are. So is any label that cannot be resolved.

    Raises
    ------
    InputError
        If a bare value names several labels.
    """
    if not (schema.input_columns or schema.bin_edges or schema.column_types):
        return corpus
    lists, resolver = corpus.inputs, _LabelResolver(schema, vocabulary)
    resolutions = [resolver.resolve_label(label) for label in lists.labels.tolist()]
    frames = {
        "input_values": _fill_frame(corpus.input_values, resolver.numeric_inputs, len(corpus)),
        "covariates": _fill_frame(corpus.covariates, resolver.covariate_kinds, len(corpus)),
    }
    assignments = pd.DataFrame(resolutions, columns=list(_Resolution._fields))
    for column, assigned in assignments.dropna().groupby("column"):
        frame = frames["covariates" if column in resolver.covariate_kinds else "input_values"]
        if frame is not None and column in frame:
            is_assigned = np.isin(lists.codes, assigned.index)
            values = frame[column].to_numpy(object, copy=True)
            values[lists.rows[is_assigned]] = assignments["value"].to_numpy()[lists.codes[is_assigned]]
            frame[column] = values.astype(float) if frame[column].dtype == float else pd.Categorical(values)
    labels = [resolution.label for resolution in resolutions]
    if labels != lists.labels.tolist():
        keep_mask = np.array([bool(label) for label in labels])[lists.codes]
        lists = lists.select_codes(keep_mask).rename_labels(labels)
    return replace(corpus, inputs=lists, input_values=frames["input_values"], covariates=frames["covariates"])


def apply_schema(corpus: Corpus, schema: Schema) -> Corpus:
    """Give a corpus that was read on its own the bins and the yes/no labels of another schema.

    Parameters
    ----------
    corpus : Corpus
        For example, a test set.
    schema : Schema
        The schema of the training corpus.
    """
    return _relabel_outcome(_rebin_inputs(corpus, schema), schema)


def _rebin_inputs(corpus: Corpus, schema: Schema) -> Corpus:
    values, corpus_schema = corpus.input_values, corpus.schema
    if values is None:
        return corpus
    edges = {
        name: schema.bin_edges[name]
        for name in values
        if schema.bin_edges.get(name) not in (None, corpus_schema.bin_edges.get(name))
    }
    if not edges:
        return corpus
    old_labels = [label for label, name in corpus_schema.input_columns.items() if name in edges]
    other_inputs = corpus.inputs.recode(corpus.inputs.labels.difference(old_labels))
    bins = {name: assign_bins(name, values[name].to_numpy(), edges[name]) for name in edges}
    input_columns = {label: name for label, name in corpus_schema.input_columns.items() if name not in edges}
    input_columns |= {label: name for name, lists in bins.items() for label in lists.labels}
    return replace(
        corpus,
        inputs=join_columns([other_inputs, *bins.values()], len(corpus)),
        schema=replace(corpus_schema, input_columns=input_columns, bin_edges=corpus_schema.bin_edges | edges),
    )


def _relabel_outcome(corpus: Corpus, schema: Schema) -> Corpus:
    outputs, corpus_schema = corpus.outputs, corpus.schema
    column, edges = schema.outcome_column, schema.outcome_bin_edges
    yes, no = schema.positive_output, schema.negative_output
    if corpus.outcome_values is not None and column and edges is not None:
        outputs = assign_bins(column, corpus.outcome_values, edges)
        corpus_schema = replace(corpus_schema, outcome_column=column, outcome_bin_edges=edges)
    elif yes and no and are_flags(outputs.labels):
        labels = [yes if parse_flag(label) else no for label in outputs.labels]
        outputs = outputs.rename_labels(labels)
        corpus_schema = replace(corpus_schema, positive_output=yes, negative_output=no)
    return replace(corpus, outputs=outputs, schema=corpus_schema)


class _Resolution(NamedTuple):
    #: The label to use, or "" for none.
    label: str
    #: The numeric input or the covariate to which the typed input gives a value.
    column: str | None = None
    value: float | str | None = None


class _LabelResolver:
    """Looks up typed inputs in a schema."""

    def __init__(self, schema: Schema, vocabulary: Collection[str] | None) -> None:
        input_kinds = {state["name"]: state["kind"] for state in schema.column_types.get("inputs", [])}
        self.covariate_kinds = {
            state["name"]: state["kind"] for state in schema.column_types.get("covariates", [])
        }
        self.numeric_inputs = {name: kind for name, kind in input_kinds.items() if kind == "numeric"}
        self._schema = schema
        self._kinds = input_kinds | dict.fromkeys(schema.bin_edges, "numeric") | self.covariate_kinds
        self._names = {normalize_column_name(name): name for name in self._kinds}
        flags = [name for name, kind in input_kinds.items() if kind == "flag"]
        self._known = {*schema.input_columns, *flags, *(() if vocabulary is None else vocabulary)}
        # Without a vocabulary, a bare value may be a label of a pooled column.
        self._resolves_bare = vocabulary is not None or "labels" not in input_kinds.values()
        self._labels_by_value: dict[str, list[str]] = {}
        for label, column in schema.input_columns.items():
            value = label.removeprefix(f"{column}=")
            self._labels_by_value.setdefault(normalize_label(value), []).append(label)

    def resolve_label(self, label: str) -> _Resolution:
        if label in self._known:
            return _Resolution(label)
        name, separator, text = (part.strip() for part in label.partition("="))
        column = self._names.get(normalize_column_name(name)) if separator else None
        if column is None:
            return _Resolution(self._resolve_bare_value(label))
        kind = self._kinds[column]
        value = _parse_value(text, kind)
        if value is None:
            return _Resolution(label)
        if column in self.covariate_kinds:
            return _Resolution("", column, value)
        if kind == "numeric":
            return _Resolution(self._get_bin_label(column, float(value)), column, value)
        if kind == "flag":
            return _Resolution(column if value else "")
        return _Resolution(f"{column}={value}")

    def _get_bin_label(self, column: str, number: float) -> str:
        edges = self._schema.bin_edges[column]
        return format_bin_labels(column, edges)[np.searchsorted(edges, number, side="right")]

    def _resolve_bare_value(self, value: str) -> str:
        key = normalize_label(value)
        labels = self._labels_by_value.get(key, []) if self._resolves_bare else []
        if not labels or any(normalize_label(label) == key for label in self._known):
            return value
        labels = [label for label in labels if label.endswith(f"={value}")] or labels
        if len(labels) > 1:
            raise InputError(
                f"the input {value!r} names {len(labels)} labels; write one of {format_names(labels)}"
            )
        return labels[0]


def _parse_value(text: str, kind: str) -> float | str | None:
    """Parse a typed value for a column of this kind, or return None."""
    if kind == "flag" and (flag := parse_flag(text)) is not None:
        return float(flag)
    if kind == "numeric":
        with suppress(ValueError):
            return float(text) if math.isfinite(float(text)) else None
    return text if kind == "categorical" else None


def _fill_frame(frame: pd.DataFrame | None, kinds: dict[str, str], row_count: int) -> pd.DataFrame | None:
    """Return the columns named in `kinds`; those that `frame` lacks are missing in every row."""
    if not kinds:
        return frame
    missing = {name: np.full(row_count, np.nan) for name in kinds}
    missing |= {
        name: pd.Categorical.from_codes(np.full(row_count, -1), pd.Index([], dtype="str"))
        for name, kind in kinds.items()
        if kind == "categorical"
    }
    return pd.DataFrame(
        {name: frame[name] if frame is not None and name in frame else missing[name] for name in kinds}
    )
