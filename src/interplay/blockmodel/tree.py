"""Observations in the layouts that the kernels read, grouped by output so that they share products."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from interplay.corpus.lists import compute_offsets, concatenate_ranges
from interplay.corpus.observations import Observations
from interplay.runtime.errors import InputError

# An output is split into roots of at most this many children, so that a root's blocks fit in cache.
CHILDREN_PER_ROOT = 48
# Threads divide the chunks. Their number depends on the data alone, so sums are the same on any cores.
MAX_CHUNKS, OBSERVATIONS_PER_CHUNK = 32, 40_000
# Pairs counted from a corpus give every node a self-loop; those of `Observations.from_arrays` need not.
MIN_LOOP_FRACTION = 0.75
MAX_EDGES_PER_NODE, MAX_GRAPH_NODES = 8, 2048


class Graphs(NamedTuple):
    """Observations of order 2: for each output, a graph whose nodes are inputs and whose edges are pairs.

    Each edge is stored once, at its endpoint of lower degree, so most targets are hubs that stay in cache.
    A node's first edge is its self-loop, which has the weight 0 if it was not observed.
    """

    #: The output of each graph.
    output: NDArray[np.int64]
    #: The nodes of graph g are `first_node[g]:first_node[g + 1]`.
    first_node: NDArray[np.int64]
    #: The input of each node.
    input: NDArray[np.uint32]
    #: The edges from node v are `first_edge[v]:first_edge[v + 1]`.
    first_edge: NDArray[np.int64]
    #: The other endpoint of each edge, numbered from 0 in each graph.
    target: NDArray[np.uint32]
    weight: NDArray[np.float32]


class Nodes(NamedTuple):
    """Observations of any order as a prefix tree, in compressed sparse fibre format.

    A root is an output, each level below fixes one more input, and a leaf is an observation. The parent of
    a run of leaves is a fibre. Nodes are numbered level by level.
    """

    #: The output of a root; the input of any other node.
    label: NDArray[np.int32]
    #: The children of node v are `first_child[v]:first_child[v + 1]`.
    first_child: NDArray[np.int64]
    #: The weight of each leaf.
    weight: NDArray[np.float32]
    #: The maximum number of nodes that one root has at each level, from the root to the leaves.
    max_counts: NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Tree:
    """Training data in the form that EM reads.

    Attributes
    ----------
    order : int
        The number of inputs in an observation.
    layout : Graphs or Nodes
        The layout with the faster pass; Graphs only at order 2.
    chunks : list of (int, int)
        Ranges of graphs or roots, each of whole outputs.
    input_frequencies, output_frequencies : ndarray of shape (n_inputs,), (n_outputs,)
        The fraction of the observations that each label has.
    unobserved_outputs : ndarray
        The outputs that occur with no tuple.
    no_input_counts : ndarray of shape (n_outputs,) or None
        How often each output occurred in records with no input.
    pooling : csr_array of shape (n_messages, n_inputs), optional
        Set if the nodes represent messages: the fraction of each message that each input has.
    """

    order: int
    layout: Graphs | Nodes
    chunks: list[tuple[int, int]]
    input_frequencies: NDArray[np.float64]
    output_frequencies: NDArray[np.float64]
    unobserved_outputs: NDArray[np.intp]
    no_input_counts: NDArray[np.float64] | None
    pooling: sparse.csr_array | None = None

    @classmethod
    def from_messages(cls, answer_counts: sparse.csr_array, order: int, fractions: sparse.csr_array) -> Self:
        """Treat each message as one input, whose memberships are its row of `fractions @ theta`.

        `answer_counts` has the shape (n_messages, n_outputs), so equal messages can share a row.
        """
        has_inputs = np.diff(fractions.indptr) > 0
        answers = sparse.csr_array(answer_counts * has_inputs[:, None], dtype=float)
        answers.eliminate_zeros()
        no_input_counts = None if has_inputs.all() else answer_counts[~has_inputs].astype(float).sum(axis=0)
        tuples = np.arange(len(has_inputs), dtype=np.int32).repeat(order).reshape(-1, order)
        labels = pd.RangeIndex(answers.shape[0]), pd.RangeIndex(answers.shape[1])
        observations = Observations(tuples, answers, answers.sum(axis=1), *labels, no_input_counts)
        tree = cls.from_observations(observations)
        return replace(tree, input_frequencies=tree.input_frequencies @ fractions, pooling=fractions)

    @classmethod
    def from_observations(cls, observations: Observations) -> Self:
        """Lay out counted tuples."""
        if not observations.counts.nnz:
            raise InputError("nothing to fit: no record has both an input and an output")
        counts, n_inputs = observations.counts.tocsc(), len(observations.inputs)
        entries = _index_entries(observations.tuples, counts.tocoo(), n_inputs)
        build_layout = _build_graphs if _is_graph_layout_faster(entries) else _build_nodes
        layout, outputs, first_observations = build_layout(entries)
        return cls(
            observations.order,
            layout,
            _split_into_chunks(outputs, first_observations, n_inputs),
            observations.compute_input_frequencies(),
            observations.compute_output_frequencies(),
            np.flatnonzero(np.diff(counts.indptr) == 0),
            observations.no_input_counts,
        )


class _Entries(NamedTuple):
    """The non-zero counts, in terms of the distinct (output, input) keys."""

    #: Of shape (n_entries, order): the key of each input of each entry.
    keys: NDArray[np.intp]
    weights: NDArray[np.float64]
    #: The output and the input of each key.
    outputs: NDArray[np.int64]
    inputs: NDArray[np.int64]


def _index_entries(tuples: NDArray, counts: sparse.coo_array, n_inputs: int) -> _Entries:
    codes = counts.col[:, None] * np.int64(n_inputs) + tuples[counts.row]
    keys, distinct_codes = pd.factorize(codes.ravel())
    return _Entries(keys.reshape(codes.shape), counts.data, *np.divmod(distinct_codes, n_inputs))


def _is_graph_layout_faster(entries: _Entries) -> bool:
    """Decide whether a pass over graphs is faster than one over a prefix tree.

    A node costs less than a fibre, but most inputs without a self-loop need no fibre. An edge costs more
    than a leaf, and a graph must stay in cache as a whole.
    """
    (n_edges, order), n_nodes = entries.keys.shape, len(entries.inputs)
    return bool(
        order == 2
        and np.count_nonzero(entries.keys[:, 0] == entries.keys[:, 1]) >= MIN_LOOP_FRACTION * n_nodes
        and n_edges <= MAX_EDGES_PER_NODE * n_nodes
        and np.bincount(entries.outputs).max() <= MAX_GRAPH_NODES
    )


def _build_graphs(entries: _Entries) -> tuple[Graphs, NDArray, NDArray]:
    """Return the graphs, the output of each, and the offsets of their edges."""
    endpoints, weights, outputs, inputs = entries
    n_nodes, is_loop = len(inputs), endpoints[:, 0] == endpoints[:, 1]
    loop_weights = np.bincount(endpoints[is_loop, 0], weights[is_loop], n_nodes)
    first_ends, second_ends = endpoints[~is_loop].T
    degrees = np.bincount(first_ends, minlength=n_nodes) + np.bincount(second_ends, minlength=n_nodes)
    sources = np.where(degrees[first_ends] <= degrees[second_ends], first_ends, second_ends)
    targets = first_ends + second_ends - sources
    # Sorting nodes by edge count makes the branch at the end of the edge loop predictable.
    edge_counts = np.bincount(sources, minlength=n_nodes) + 1
    node_order = np.lexsort([edge_counts, outputs])
    node_ranks = np.empty(n_nodes, np.intp)
    node_ranks[node_order] = np.arange(n_nodes)
    graph_outputs, node_counts = np.unique(outputs, return_counts=True)
    first_node, first_edge = compute_offsets(node_counts), compute_offsets(edge_counts[node_order])
    local_indices = (node_ranks - first_node[:-1].repeat(node_counts)[node_ranks]).astype(np.uint32)

    sources, targets = np.append(node_order, sources), np.append(node_order, targets)
    edge_order = np.argsort(node_ranks[sources], kind="stable")
    graphs = Graphs(
        output=graph_outputs,
        first_node=first_node,
        input=inputs[node_order].astype(np.uint32),
        first_edge=first_edge,
        target=local_indices[targets[edge_order]],
        weight=np.append(loop_weights[node_order], weights[~is_loop]).astype(np.float32)[edge_order],
    )
    return graphs, graph_outputs, first_edge[first_node]


def _build_nodes(entries: _Entries) -> tuple[Nodes, NDArray, NDArray]:
    """Return the prefix tree, the output of each root, and the offsets of the roots' leaves."""
    paths, weights = _sort_paths(entries)
    starts, order = _find_node_starts(paths), entries.keys.shape[1]
    if order > 1:
        # Sorting fibres by length makes the branch at the end of the leaf loop predictable.
        lengths = np.diff(starts[-2], append=len(paths))
        fibre_order = np.lexsort([-lengths, np.searchsorted(starts[-3], starts[-2], "right")])
        leaves = concatenate_ranges(starts[-2][fibre_order], lengths[fibre_order])
        paths, weights = paths[leaves], weights[leaves]
        starts = _find_node_starts(paths)
        output_starts = starts[0][np.searchsorted(starts[0], starts[1], "right") - 1]
        sibling_indices = np.arange(len(starts[1])) - np.searchsorted(starts[1], output_starts)
        starts[0] = starts[1][sibling_indices % CHILDREN_PER_ROOT == 0]

    level_offsets = compute_offsets([len(level) for level in starts])
    first_children = [
        level_offsets[depth + 1] + np.searchsorted(starts[depth + 1], starts[depth]) for depth in range(order)
    ]
    counts_per_root = [np.diff(np.searchsorted(level, starts[0]), append=len(level)) for level in starts]
    nodes = Nodes(
        label=np.concatenate([paths[level, depth] for depth, level in enumerate(starts)]),
        first_child=np.concatenate([*first_children, level_offsets[-1:]]),
        weight=weights.astype(np.float32),
        max_counts=np.max(counts_per_root, axis=1),
    )
    return nodes, paths[starts[0], 0], np.append(starts[0], len(paths))


def _sort_paths(entries: _Entries) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
    """Sort rows of (output, inputs...), each with its most frequent input first to minimise the fibres."""
    key_order = np.lexsort([entries.inputs, -np.bincount(entries.keys.ravel()), entries.outputs])
    ranks = np.argsort(key_order).astype(np.int32)[entries.keys]
    ranks.sort(axis=1)
    rows = np.lexsort(ranks.T[::-1])
    keys = key_order[ranks[rows]]
    paths = np.column_stack([entries.outputs[keys[:, 0]], entries.inputs[keys]])
    return paths.astype(np.int32), entries.weights[rows]


def _find_node_starts(paths: NDArray) -> list[NDArray[np.intp]]:
    """Find the first leaf of each node, for each level."""
    is_start = np.arange(len(paths)) == 0
    starts = []
    for column in paths.T:
        is_start[1:] |= column[1:] != column[:-1]
        starts.append(np.flatnonzero(is_start))
    return starts


def _split_into_chunks(outputs: NDArray, offsets: NDArray, n_inputs: int) -> list[tuple[int, int]]:
    """Divide graphs or roots, whose observations start at `offsets`, into ranges of about equal work."""
    # Each chunk has its own gradient for every input, which must be small relative to its observations.
    n_chunks = np.clip(offsets[-1] // max(OBSERVATIONS_PER_CHUNK, 16 * n_inputs), 1, MAX_CHUNKS)
    cumulative_work = offsets[:-1] / offsets[-1] + np.arange(len(outputs)) / len(outputs)
    split_indices = np.searchsorted(cumulative_work, np.arange(n_chunks) * 2 / n_chunks).clip(
        max=len(outputs) - 1
    )
    boundaries = [*np.unique(np.searchsorted(outputs, outputs[split_indices])).tolist(), len(outputs)]
    return list(pairwise(boundaries))
