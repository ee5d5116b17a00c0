"""Packed storage of p, which is symmetric in its clusters: one column for each sorted tuple of clusters."""

from functools import cache
from math import comb

import numpy as np
from numpy.typing import NDArray

from interplay.corpus.observations import enumerate_multisets

enumerate_cluster_tuples = cache(enumerate_multisets)


def count_cluster_tuples(n_clusters: int, order: int) -> int:
    """Count the sorted tuples of `order` clusters, which are the columns of a packed p."""
    return comb(n_clusters + order - 1, order)


@cache
def index_cluster_tuples(n_clusters: int, order: int) -> NDArray[np.uint32]:
    """Map each ordered tuple of clusters to its column of a packed p; the shape is (n_clusters,) * order."""
    shape = (n_clusters,) * order
    sorted_tuples, _ = enumerate_cluster_tuples(n_clusters, order)
    column_keys = np.ravel_multi_index(tuple(sorted_tuples.T), shape)
    tuple_keys = np.ravel_multi_index(tuple(np.sort(np.indices(shape, np.int16), axis=0)), shape)
    return np.searchsorted(column_keys, tuple_keys).astype(np.uint32)
