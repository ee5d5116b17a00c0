"""Select the cluster count of each order, and the order."""

import warnings
from itertools import groupby
from pathlib import Path

import pandas as pd

from interplay.blockmodel.selection import (
    Criterion,
    summarize_fit,
    tabulate_restarts,
    tabulate_selection,
    tabulate_traces,
)
from interplay.blockmodel.storage import load_batches
from interplay.io.files import read_json
from interplay.io.results import write_result


def select_model(
    validations: list[Path],
    batches: list[Path],
    criterion: Criterion | int,
    orders: list[int],
    selection: Path,
    restarts: Path,
    traces: Path,
) -> None:
    rows = {(scores["order"], scores["clusters"]): scores for scores in map(read_json, validations)}
    restart_tables, trace_tables = [], {}
    # One model is in memory at a time. Its batches share a directory.
    for _, paths in groupby(batches, lambda path: path.parent):
        model = load_batches(list(paths)).model
        key = model.order, model.n_clusters
        rows[key] = summarize_fit(model) | rows[key]
        restart_tables.append(tabulate_restarts([model]))
        trace_tables[key] = tabulate_traces([model])
    table = tabulate_selection(rows.values(), criterion, orders)
    chosen_keys = table.loc[table["chosen"], ["order", "clusters"]].itertuples(index=False)
    write_result(selection, table)
    write_result(restarts, pd.concat(restart_tables))
    write_result(traces, pd.concat(trace_tables[key] for key in chosen_keys))
    if len(rows) > table["order"].nunique():
        for n_clusters in table.loc[table["final"] & table["at_edge"], "clusters"]:
            warnings.warn(
                f"the selected cluster count, {n_clusters}, is at the edge of the grid", stacklevel=1
            )
