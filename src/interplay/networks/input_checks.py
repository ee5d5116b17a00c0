"""Validation of the edges and the responses that the estimator receives."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from interplay.runtime.errors import InputError


def check_times(times: Any, name: str = "times") -> np.ndarray:
    """Convert `times` to a non-negative float array of shape (n_actions, n_nodes)."""
    try:
        values = np.asarray(times.toarray() if sparse.issparse(times) else times, float)
    except (ValueError, TypeError) as error:
        raise InputError(f"{name} must be numbers of shape (n_actions, n_nodes); {error}") from error
    if values.ndim != 2 or not values.size:
        raise InputError(f"{name} must have the shape (n_actions, n_nodes); got {values.shape}")
    is_invalid = ~np.isfinite(values) | (values < 0)
    if is_invalid.any():
        row, column = np.argwhere(is_invalid)[0]
        raise InputError(
            f"{name} must be 0 for an inactive node and positive for an active one; "
            f"got {values[row, column]} in row {row}, column {column}"
        )
    return values


def check_edges(edges: Any, nodes: pd.Index) -> np.ndarray:
    """Convert pairs of labels in `nodes`, or else of their indices, to indices of shape (n_edges, 2)."""
    if not isinstance(edges, Collection):  # A second fit would find an iterator exhausted.
        raise InputError(f"edges must be a list of pairs of nodes; got a {type(edges).__name__}")
    try:
        pairs = np.asarray(edges if hasattr(edges, "shape") else list(edges))
    except (ValueError, TypeError) as error:
        raise InputError(f"edges must be pairs of nodes; {error}") from error
    if pairs.size and pairs.shape[1:] != (2,):
        raise InputError(f"edges must have the shape (n_edges, 2); got {pairs.shape}")
    if not nodes.is_unique:
        raise InputError(f"times must have unique column names; got {nodes[nodes.duplicated()][0]!r} twice")
    holds_indices = pairs.dtype.kind in "iuf" and not pd.api.types.is_numeric_dtype(nodes)
    endpoints = (pd.RangeIndex(len(nodes)) if holds_indices else nodes).get_indexer(pairs.ravel())
    if (endpoints < 0).any():
        index = int(endpoints.argmin())
        raise InputError(
            f"edges must name only the {len(nodes):,} columns of times; "
            f"got node {pairs.ravel().tolist()[index]!r} in pair {index // 2}"
        )
    return endpoints.reshape(-1, 2)


def align_nodes(values: Any, nodes: pd.Index, name: str) -> Any:
    """Put the columns of a DataFrame in the order of `nodes`. Where either has no labels, position counts."""
    if not isinstance(values, pd.DataFrame) or values.shape[1] != len(nodes):
        return values
    missing_nodes = nodes.difference(values.columns, sort=False)
    if not len(missing_nodes):
        return values[nodes]
    if nodes.equals(pd.RangeIndex(len(nodes))) or isinstance(values.columns, pd.RangeIndex):
        return values
    raise InputError(f"{name} must have a column for each node; {missing_nodes[0]!r} is missing")
