"""A user's edges as pairs of labels, from an edge list or an adjacency list."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd

from interplay.io.compression import read_bytes
from interplay.io.formats import TableLike, read_table
from interplay.io.headers import SEPARATORS
from interplay.io.table import Table
from interplay.io.text import normalize_label
from interplay.runtime.errors import InputError
from interplay.settings.networks import NetworkReadOptions

COLUMN_NAMES = {
    "source": ("source", "from", "src", "node1"),
    "target": ("target", "to", "dst", "node2"),
    "action": ("action", "action_id", "cascade", "cascade_id"),
    "node": ("node", "node_id", "node_name", "user", "user_id"),
    "time": ("time", "timestamp", "event_time", "datetime", "date", "year"),
    "text": ("text", "title", "description"),
}
UNSUPPORTED_FORMATS = {
    "Pajek": r"\*(?:vertices|network)\b",
    "GraphML or GEXF": r"<(?:\?xml|graphml|gexf)",
    "GML": r"(?:creator .*\s+)?(?:version .*\s+)?graph\s*\[",
    "Graphviz": r"(?:strict )?(?:di)?graph\b[^\n,;]*\{",
    "Matrix Market array": r"%+matrixmarket matrix array",
}


def get_column_names(options: NetworkReadOptions, role: str) -> tuple[str, ...]:
    """Return the name that `options` gives to the column of this role, or else the usual names."""
    name = getattr(options, f"{role}_column")
    return (name,) if name else COLUMN_NAMES[role]


def require_column(table: Table, options: NetworkReadOptions, role: str) -> str:
    """Find the column of this role, or raise an error that names the option to set."""
    names = get_column_names(options, role)
    try:
        return table.require_column(*names)
    except InputError as error:
        if len(names) == 1:
            raise
        raise InputError(
            f"{error}; name it with --{role}-column ({role}_column in Python or a config)"
        ) from None


def check_table_rows(table: Table, drop_counts: Counter[str]) -> None:
    """Reject a table without rows, and count the rows that its reader skipped."""
    if not len(table):
        raise InputError(f"{table.name}: the table has no rows")
    drop_counts.update(table.tally)


def read_edges(
    source: TableLike, event_nodes: pd.Series, options: NetworkReadOptions, drop_counts: Counter[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the labels of the edges, of shape (n_edges, 2), and those of nodes that are listed alone."""
    event_keys = set(map(normalize_label, event_nodes.unique()))
    table = _read_edge_table(source, event_keys, options)
    check_table_rows(table, drop_counts)
    no_nodes = np.empty(0, object)
    if options.edge_format == "adjacency_list":
        return _expand_adjacency_list(_get_cells(table), table.require_text(0).to_numpy(object))
    names = get_column_names(options, "source") + get_column_names(options, "target")
    if options.source_column or options.target_column or table.find_column(*names):
        columns = [require_column(table, options, role) for role in ("source", "target")]
        return np.column_stack([table.require_text(column) for column in columns]), no_nodes
    if len(table.columns) < 2:
        raise table.build_column_error("an edge list needs two columns")

    cells = _get_cells(table)
    has_unknown_header = not table.has_header and _is_header(cells, event_keys)
    if len(table.columns) > 2 and (has_unknown_header or table.has_header):
        header = cells[0] if has_unknown_header else table.columns
        raise InputError(
            f"{table.name}: no columns 'source' and 'target' among {', '.join(map(repr, header[:30]))}; "
            "name the two that hold nodes with --source-column and --target-column"
        )
    if options.edge_format == "auto" and len(table.columns) > 2:
        _check_extra_columns(table, cells, event_keys)
    drop_counts["first rows of the edge list taken for a header"] = int(has_unknown_header)
    pairs = np.column_stack([table.require_text(0), table.require_text(1)])
    return pairs[int(has_unknown_header) :], no_nodes


def _read_edge_table(source: TableLike, event_keys: set[str], options: NetworkReadOptions) -> Table:
    if isinstance(source, pd.DataFrame):
        return read_table(source)
    content = read_bytes(source)
    head = content[:1000].decode("ascii", "ignore").replace("\0", "").lstrip().lower()
    for name, signature in UNSUPPORTED_FORMATS.items():
        if re.match(signature, head):
            raise InputError(f"{source}: expected an edge list or an adjacency list; got the {name} format")
    # KONECT's comments start with %, and SNAP's and NetworkX's with #. So may a node, such as a hashtag.
    starts_with_comment = head[:1] in ("%", "#") and not any(key.startswith(head[0]) for key in event_keys)
    table = read_table(
        source,
        get_column_names(options, "source") + get_column_names(options, "target"),
        header=False if options.edge_format == "adjacency_list" else None,
        separators=f"{SEPARATORS} ",
        comment=head[0] if starts_with_comment else "# ",
        encoding=options.encoding,
        content=content,
    )
    if re.match("%+matrixmarket", head):  # Its first row is the size of the matrix.
        table = table.take(np.arange(1, len(table)))
        return replace(table, columns=list(COLUMN_NAMES)[:2], cells=table.cells[:2])
    return table


def _get_cells(table: Table) -> np.ndarray:
    return np.column_stack([table.get_text(index) for index in range(len(table.columns))])


def _expand_adjacency_list(cells: np.ndarray, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rows, columns = np.nonzero(cells[:, 1:] != "")
    return np.column_stack([nodes[rows], cells[rows, columns + 1]]), nodes


def _is_header(cells: np.ndarray, event_keys: set[str]) -> bool:
    """Whether the first two cells name no node that occurs elsewhere, and are no numbers."""
    other_keys = event_keys | set(map(normalize_label, pd.unique(cells[1:, :2].ravel())))
    return len(cells) > 1 and not any(
        normalize_label(cell) in other_keys or cell.isdigit() for cell in cells[0, :2]
    )


def _check_extra_columns(table: Table, cells: np.ndarray, event_keys: set[str]) -> None:
    """Reject rows whose cells after the second may be further neighbours, and not weights or times."""
    if cells.shape[0] == cells.shape[1] and np.isin(cells, ["0", "1", "0.0", "1.0"]).all():
        raise InputError(f"{table.name}: expected an edge list or an adjacency list; got an adjacency matrix")
    if not pd.Index(cells[:, 0]).is_unique:
        return
    node_keys = event_keys | set(map(normalize_label, pd.unique(cells[:, :2].ravel())))
    is_filled = cells[:, 2:] != ""
    is_node = [normalize_label(cell) in node_keys for cell in pd.unique(cells[:, 2:][is_filled])]
    if is_filled.all():
        is_ambiguous = all(is_node) and all(len(set(row)) == len(row) for row in cells)
    else:
        is_ambiguous = any(is_node) or (cells[:, 1] == "").any() or is_filled.shape[1] > 2
    if is_ambiguous:
        raise table.build_row_error(
            int(is_filled.any(axis=1).argmax()),
            "the cells after the second may be further neighbours; pass --edge-format adjacency_list "
            "if they are, or --edge-format edge_list to ignore them",
        )
