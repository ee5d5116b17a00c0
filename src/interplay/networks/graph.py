"""A network as arrays, and the labels that a response assigns to its edges.

A response holds one number per node: 0 if the node is inactive, else its time or rank. Scores are one flat
vector: a value per node (s_pp - s_pn of its root arc), then `N_LABELS` values per edge.
"""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

# Labels of an edge (u, v): neither node is active, only v, only u, both with u first, both with v first.
NN, NP, PN, FORWARD, BACKWARD = range(5)
N_LABELS = 5
# Both nodes are active at the same time. It has no score of its own: it is half FORWARD and half BACKWARD.
TIED = 5

_BATCH_ELEMENTS = 2**20


class Graph(NamedTuple):
    """Edges and their incidence lists, as a named tuple so that numba accepts it.

    Attributes
    ----------
    endpoints : ndarray of shape (2 * n_edges,)
        The source of edge e at index 2e, and its target at index 2e + 1.
    indptr : ndarray of shape (n_nodes + 1,)
    incidence : ndarray of shape (2 * n_edges,)
        `incidence[indptr[v]:indptr[v + 1]]` are the indices at which `endpoints` holds node v.
    directed : bool
    """

    endpoints: np.ndarray
    indptr: np.ndarray
    incidence: np.ndarray
    directed: bool

    @property
    def edges(self) -> np.ndarray:
        return self.endpoints.reshape(-1, 2)

    @property
    def n_nodes(self) -> int:
        return len(self.indptr) - 1

    @property
    def n_scores(self) -> int:
        return self.n_nodes + N_LABELS * len(self.edges)

    @property
    def arcs(self) -> np.ndarray:
        """Every (source, target) that can relay: the edges, then their reverses if undirected."""
        return self.edges if self.directed else np.vstack([self.edges, self.edges[:, ::-1]])


def build_graph(edges: Any, n_nodes: int, directed: bool = False) -> Graph:
    """Build the graph of these pairs of node indices, without self-loops and duplicates.

    Edges are sorted, and an undirected edge starts at its lower index, so that the graph does not depend on
    how the pairs are listed.
    """
    edges = np.asarray(edges, np.int64).reshape(-1, 2)
    edges = edges[edges[:, 0] != edges[:, 1]]
    if not directed:
        edges = np.sort(edges, axis=1)
    keys = np.unique(edges @ [n_nodes, 1])
    return index_edges(np.column_stack(np.divmod(keys, n_nodes)), n_nodes, directed)


def index_edges(edges: np.ndarray, n_nodes: int, directed: bool) -> Graph:
    """Build the incidence lists of `edges`, whose order and orientation are kept."""
    endpoints = edges.ravel().astype(np.uint32)
    indptr = np.r_[0, np.cumsum(np.bincount(endpoints, minlength=n_nodes))]
    incidence = np.argsort(endpoints, kind="stable")
    return Graph(endpoints, indptr.astype(np.uint32), incidence.astype(np.uint32), bool(directed))


def shuffle_nodes(graph: Graph, rng: np.random.Generator) -> Graph:
    """Build an isomorphic graph in which every node takes the position of a random one."""
    return build_graph(rng.permutation(graph.n_nodes)[graph.edges], graph.n_nodes, graph.directed)


def mark_arcs(graph: Graph, pairs: np.ndarray) -> np.ndarray:
    """Return, for each of `graph.arcs`, whether `pairs` lists it."""
    return np.isin(graph.arcs @ [graph.n_nodes, 1], pairs @ [graph.n_nodes, 1])


def compute_edge_labels(graph: Graph, times: np.ndarray) -> np.ndarray:
    """Label each edge in each response; the result has the shape (n_actions, n_edges)."""
    labels = np.empty((len(times), len(graph.edges)), np.uint8)
    for batch in split_batches(graph, len(times)):
        source_times, target_times = (times[batch].take(nodes, axis=1) for nodes in graph.edges.T)
        target_active = target_times > 0
        labels[batch] = np.uint8(PN) * (source_times > 0) + target_active
        labels[batch] += target_active & (target_times < source_times)
        labels[batch] += np.uint8(TIED - FORWARD) * (target_active & (target_times == source_times))
    return labels


def mark_relays(graph: Graph, labels: np.ndarray) -> np.ndarray:
    """Return whether each arc relays each action, with the shape (n_actions, n_arcs). A tie does not."""
    return labels == FORWARD if graph.directed else np.hstack([labels == FORWARD, labels == BACKWARD])


def compute_influence(graph: Graph, scores: np.ndarray) -> np.ndarray:
    """Return s_pp - s_nn of each of `graph.arcs`: the score of a relay less that of two inactive nodes."""
    edge_scores = scores[graph.n_nodes :].reshape(-1, N_LABELS)
    directions = [FORWARD] if graph.directed else [FORWARD, BACKWARD]
    return (edge_scores[:, directions] - edge_scores[:, [NN]]).T.ravel()


def build_response_table(
    graph: Graph, ranks: np.ndarray, actions: Collection[Any], nodes: Collection[Any]
) -> pd.DataFrame:
    """List a row for each relaying arc, and one without a parent for each active node that no arc reaches."""
    relay_actions, relay_arcs = np.nonzero(mark_relays(graph, compute_edge_labels(graph, ranks)))
    relay_parents, relay_nodes = graph.arcs[relay_arcs].astype(np.int64).T
    is_orphan = ranks > 0
    is_orphan[relay_actions, relay_nodes] = False
    orphan_actions, orphan_nodes = np.nonzero(is_orphan)

    action_indices = np.r_[relay_actions, orphan_actions]
    node_indices = np.r_[relay_nodes, orphan_nodes]
    parent_indices = np.r_[relay_parents, np.full(len(orphan_nodes), -1)]
    node_ranks = ranks[action_indices, node_indices]
    row_order = np.lexsort((parent_indices, node_indices, node_ranks, action_indices))
    node_labels = pd.array(list(nodes))
    return pd.DataFrame(
        {
            "action": pd.Index(list(actions))[action_indices[row_order]],
            "node": node_labels.take(node_indices[row_order]),
            "order": node_ranks[row_order],
            "parent": node_labels.take(parent_indices[row_order], allow_fill=True),
        }
    )


def label_components(graph: Graph, node_mask: np.ndarray) -> np.ndarray:
    """Number the weakly connected components that each row of `node_mask` induces, uniquely over all rows."""
    components = np.empty(node_mask.shape, np.int64)
    sources, targets = graph.edges.T
    for batch in split_batches(graph, len(node_mask)):
        mask = node_mask[batch]
        rows, edges = np.nonzero(mask[:, sources] & mask[:, targets])
        pairs = (rows * graph.n_nodes + sources[edges], rows * graph.n_nodes + targets[edges])
        adjacency = sparse.csr_array((np.ones(len(edges)), pairs), shape=(mask.size, mask.size))
        components[batch] = connected_components(adjacency, directed=False)[1].reshape(mask.shape)
        components[batch] += batch.start * graph.n_nodes
    return components


def find_focal_nodes(graph: Graph, times: np.ndarray) -> np.ndarray:
    """Mark the earliest nodes of each connected component of active nodes, in the shape of `times`."""
    components = label_components(graph, times > 0)
    earliest_times = np.full(times.size, np.inf)
    np.minimum.at(earliest_times, components.ravel(), times.ravel().astype(float))
    return (times > 0) & (times == earliest_times[components])


def split_batches(graph: Graph, n_actions: int) -> list[slice]:
    """Split the actions into batches whose scores take a few megabytes."""
    batch_size = max(1, _BATCH_ELEMENTS // graph.n_scores)
    return [slice(start, start + batch_size) for start in range(0, n_actions, batch_size)]
