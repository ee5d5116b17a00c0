"""A user's network from tables: edges, events, and optionally the actions' text or features."""

import hashlib
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from interplay.io.formats import TableLike, read_table
from interplay.io.table import Table
from interplay.io.text import normalize_label, quote_value
from interplay.networks.data import NetworkData, Origin
from interplay.networks.edge_list import (
    COLUMN_NAMES,
    check_table_rows,
    get_column_names,
    read_edges,
    require_column,
)
from interplay.networks.graph import build_graph, find_focal_nodes
from interplay.runtime.errors import InputError
from interplay.runtime.resources import require_memory
from interplay.settings.networks import NetworkReadOptions

MAX_TIME = 1e30
#: Maps the spellings of one label to one key.
LabelKey = Callable[[str], str]


def read_network(
    edges: TableLike,
    events: TableLike,
    features: TableLike | None = None,
    directed: bool = False,
    **options: Any,
) -> NetworkData:
    """Read a network and the responses observed on it.

    Parameters
    ----------
    edges : path or DataFrame
        A row per edge, with the columns `source` and `target`, or without a header.
    events : path or DataFrame
        A row per activation, with the columns `action`, `node` and `time`.
    features : path or DataFrame, optional
        A row per action, with the column `action` and either `text` or numeric columns.
    directed : bool, default=False
        Whether an edge relays only from its source to its target.
    **options
        `source_column`, `target_column`, `action_column`, `node_column`, `time_column` and `text_column`
        name other columns. `edge_format` is "auto", "edge_list" or "adjacency_list". `encoding` is that of
        text files. `merge_labels=False` keeps labels apart that differ in case or Unicode form.

    Returns
    -------
    data : NetworkData
        `data.origin.dropped` counts what was dropped or merged, which is also logged.
    """
    read_options = NetworkReadOptions.from_arguments({"directed": directed, **options})
    get_key = _select_label_key(read_options)
    drop_counts: Counter[str] = Counter()
    roles = ("action", "node", "time")
    expected_names = [name for role in roles for name in get_column_names(read_options, role)]
    event_table = read_table(events, expected_names, encoding=read_options.encoding)
    check_table_rows(event_table, drop_counts)
    action_column, node_column, time_column = (
        require_column(event_table, read_options, role) for role in roles
    )
    event_nodes = event_table.require_text(node_column)
    event_times = _parse_positive_times(event_table, time_column)
    action_indices, actions = _merge_labels(event_table.require_text(action_column), get_key, drop_counts)

    pairs, listed_nodes = read_edges(edges, event_nodes, read_options, drop_counts)
    endpoints, nodes = _merge_labels(pd.Series(np.r_[pairs.ravel(), listed_nodes]), get_key, drop_counts)
    index_pairs = endpoints[: pairs.size].reshape(-1, 2)
    graph = build_graph(index_pairs, len(nodes), directed)
    drop_counts["self-loops"] = int((index_pairs[:, 0] == index_pairs[:, 1]).sum())
    drop_counts["repeated edges"] = len(pairs) - len(graph.edges) - drop_counts["self-loops"]
    if not len(graph.edges):
        raise InputError("edges must join two different nodes at least once; got only self-loops")

    node_indices = _find_labels(event_nodes, nodes, get_key)
    is_known = node_indices >= 0
    if not is_known.any():
        cause = f"neither node {quote_value(event_nodes.iloc[0])} nor any other is in the edge list"
        raise event_table.build_row_error(0, cause)
    require_memory(
        40 * len(actions) * len(nodes),
        f"Reading {len(actions):,} actions on {len(nodes):,} nodes",
        "use fewer of either",
    )
    times = np.full((len(actions), len(nodes)), np.inf)
    np.minimum.at(times, (action_indices[is_known], node_indices[is_known]), event_times[is_known])
    times[np.isinf(times)] = 0
    drop_counts["events on nodes not in the edge list"] = int((~is_known).sum())
    drop_counts["later events of a node in the same action"] = int(is_known.sum() - np.count_nonzero(times))

    has_features, feature_rows = np.ones(len(actions), bool), None
    if features is not None:
        feature_table = read_features(features, read_options, drop_counts=drop_counts)
        row_indices = _find_labels(pd.Series(actions), feature_table.index.tolist(), get_key)
        has_features = row_indices >= 0
        if not has_features.any():
            cause = f"neither action {quote_value(actions[action_indices[0]])} nor any other has features"
            raise event_table.build_row_error(0, cause)
        drop_counts["actions without features"] = int((~has_features).sum())
        drop_counts["actions without events"] = int(len(feature_table) - has_features.sum())
        feature_rows = feature_table.iloc[row_indices].reset_index(drop=True)

    origin = Origin(dropped=dict(+drop_counts), checksums=_compute_checksums([edges, events, features]))
    focal = find_focal_nodes(graph, times)
    data = NetworkData(graph, nodes, actions, times, feature_rows, has_features, focal, origin=origin)
    data.log_summary()
    return data


def read_features(
    source: TableLike,
    options: NetworkReadOptions,
    numeric_columns: list[str] | None = None,
    drop_counts: Counter[str] | None = None,
) -> pd.DataFrame | pd.Series:
    """Read each action's text, or else its `numeric_columns` (by default all others), indexed by action."""
    drop_counts = Counter() if drop_counts is None else drop_counts
    action_names = get_column_names(options, "action") + COLUMN_NAMES["action"]
    text_names = get_column_names(options, "text")
    table = read_table(source, action_names + text_names, encoding=options.encoding)
    check_table_rows(table, drop_counts)
    # The option may be meant for the events alone.
    action_column = table.find_column(*action_names) or require_column(table, options, "action")
    actions = table.require_text(action_column)
    table.reject_cells(action_column, actions.map(_select_label_key(options)).duplicated(), "is a duplicate")
    if numeric_columns is None and (options.text_column or table.find_column(*text_names)):
        drop_counts["feature columns beside the text"] = len(table.columns) - 2
        return table.get_text(require_column(table, options, "text")).set_axis(actions)
    if numeric_columns is None:
        # pandas and R write row numbers in an unnamed first column.
        numeric_columns = [
            name
            for index, name in enumerate(table.columns)
            if name != action_column
            and (index or 0 not in table.unnamed_columns)
            and (table.get_text(index) != "").any()
        ]
        if not numeric_columns:
            raise table.build_column_error("no column 'text' and no column of numbers")
    try:
        return pd.DataFrame({name: table.parse_numbers(name) for name in numeric_columns}, index=actions)
    except InputError as error:
        raise InputError(f"{error}; features are numbers, or else the text in the --text-column") from None


def _parse_positive_times(table: Table, column: str) -> np.ndarray:
    """Shift the times above 0, which means inactive, and keep distinct times distinct despite rounding."""
    times = table.parse_times(column)
    table.reject_cells(column, abs(times) > MAX_TIME, "is too large for a time")
    _, first_rows, ranks = np.unique(table.rank_times(column), return_index=True, return_inverse=True)
    distinct_times = times[first_rows] - times.min() + (np.ptp(times) or 1)
    # Positive floats are ordered like their bit patterns, so this separates ties by one ulp.
    steps = np.arange(len(distinct_times))
    increasing_bits = np.maximum.accumulate(distinct_times.view(np.int64) - steps) + steps
    return increasing_bits.view(np.float64)[ranks]


def _select_label_key(options: NetworkReadOptions) -> LabelKey:
    return normalize_label if options.merge_labels else str


def _merge_labels(
    labels: pd.Series, get_key: LabelKey, drop_counts: Counter[str]
) -> tuple[np.ndarray, list[str]]:
    """Return each label's index among the distinct ones, which keep the spelling that sorts first."""
    codes, spellings = pd.factorize(labels, sort=True)
    keys = list(map(get_key, spellings))
    _, first_indices, indices = np.unique(keys, return_index=True, return_inverse=True)
    drop_counts["spellings merged with another of the same label"] += len(spellings) - len(first_indices)
    return indices[codes], spellings[first_indices].tolist()


def _find_labels(labels: pd.Series, vocabulary: list[str], get_key: LabelKey) -> np.ndarray:
    codes, spellings = pd.factorize(labels)
    keys = pd.Index(map(get_key, vocabulary))
    return keys.get_indexer(list(map(get_key, spellings)))[codes]


def _compute_checksums(sources: list[TableLike | None]) -> dict[str, str]:
    checksums = {}
    for source in sources:
        if not isinstance(source, pd.DataFrame | None) and Path(source).is_file():
            with Path(source).open("rb") as file:
                checksums[str(Path(source))] = hashlib.file_digest(file, "sha256").hexdigest()
    return checksums
