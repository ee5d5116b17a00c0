"""Compiled inference: greedy activation, ordering of the active nodes, and message passing."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from interplay.networks.feature_matrix import compile_vectorized
from interplay.networks.graph import BACKWARD, FORWARD, N_LABELS, NN, NP, PN, Graph
from interplay.runtime.jit import compile_kernel

compile_inlined = partial(compile_kernel, forceinline=True)

# Reads one action's scores, and writes each node's rank.
Inference = Callable[[np.ndarray, np.ndarray], None]

GREEDY, MAX_PRODUCT = range(2)
MAX_PRODUCT_SWEEPS = 6

# The heap position of a node that has not entered the heap, and of one that has left it.
_OUTSIDE, _REMOVED = -1, -2


@dataclass(frozen=True)
class CompiledInference:
    """An `Inference` that the training loop runs without returning to Python."""

    graph: Graph
    method: int

    def __call__(self, scores: np.ndarray, ranks: np.ndarray) -> None:
        infer_ranks(self.graph, self.method, scores, ranks)


@dataclass(frozen=True)
class ReorderingInference:
    """An `Inference` that selects the active nodes with `select_nodes`, and then orders them."""

    graph: Graph
    select_nodes: Inference
    averages_directions: bool
    """Whether the selection sees the mean of each edge's two directions."""

    def __call__(self, scores: np.ndarray, ranks: np.ndarray) -> None:
        selection_scores = scores.copy()
        if self.averages_directions:
            edge_scores = selection_scores[self.graph.n_nodes :].reshape(-1, N_LABELS)
            edge_scores[:, FORWARD] = edge_scores[:, BACKWARD] = (
                edge_scores[:, FORWARD] + edge_scores[:, BACKWARD]
            ) / 2
        self.select_nodes(selection_scores, ranks)
        reorder_nodes(self.graph, scores, ranks)


@compile_kernel
def infer_ranks(graph: Graph, method: int, scores: np.ndarray, ranks: np.ndarray) -> None:
    """Write the response to `ranks`. `MAX_PRODUCT` knows no order, so all its active nodes have rank 1."""
    if method == MAX_PRODUCT:
        beliefs = np.empty(len(ranks))
        pass_messages(graph, scores, beliefs, MAX_PRODUCT_SWEEPS, np.bool_(False))
        for node in range(len(ranks)):
            ranks[node] = beliefs[node] > 0
    else:
        run_greedy_activation(graph, scores, ranks)


@compile_kernel
def run_greedy_activation(graph: Graph, scores: np.ndarray, ranks: np.ndarray) -> None:
    """Activate the node of largest exact gain until no gain is positive, in O(n_edges log n_nodes)."""
    endpoints, indptr, incidence, _ = graph
    n_nodes = len(ranks)
    edge_scores = scores[n_nodes:].reshape(-1, N_LABELS)
    gains = np.empty(n_nodes)
    for node in range(n_nodes):
        gains[node] = scores[node]
    for edge in range(len(edge_scores)):
        gains[endpoints[2 * edge]] += edge_scores[edge, PN] - edge_scores[edge, NN]
        gains[endpoints[2 * edge + 1]] += edge_scores[edge, NP] - edge_scores[edge, NN]

    heap, positions = np.empty(n_nodes, np.uint32), np.empty(n_nodes, np.int64)
    heap_size = np.int64(0)
    for node in range(n_nodes):
        ranks[node], positions[node] = 0, _OUTSIDE
        if gains[node] > 0:
            heap_size += 1
            _sift_heap(heap, positions, gains, np.uint32(node), heap_size - 1, heap_size)

    n_active = 0
    while heap_size > 0 and gains[heap[0]] > 0:
        active_node = heap[0]
        n_active += 1
        heap_size -= 1
        _sift_heap(heap, positions, gains, heap[heap_size], np.int64(0), heap_size)
        ranks[active_node], positions[active_node] = n_active, _REMOVED
        for index in range(indptr[active_node], indptr[active_node + 1]):
            endpoint = incidence[index]
            neighbour, edge, side = endpoints[endpoint ^ 1], endpoint >> 1, endpoint & 1
            # The neighbour's activation now gives this edge two active nodes instead of one.
            gains[neighbour] += edge_scores[edge, FORWARD + side] - edge_scores[edge, PN - side]
            gains[neighbour] -= edge_scores[edge, NP + side] - edge_scores[edge, NN]
            if positions[neighbour] == _OUTSIDE and gains[neighbour] > 0:
                positions[neighbour] = heap_size
                heap_size += 1
            if positions[neighbour] >= 0:
                _sift_heap(heap, positions, gains, neighbour, positions[neighbour], heap_size)


@compile_kernel
def reorder_nodes(graph: Graph, scores: np.ndarray, ranks: np.ndarray) -> None:
    """Order the active nodes by the edges' direction scores, unless the order in `ranks` scores as much.

    A greedy heuristic for the minimum feedback arc set: the next node is the one that loses the least score
    by preceding its remaining neighbours. It is exact whenever the preferred directions form no cycle.
    """
    endpoints, indptr, incidence, _ = graph
    n_nodes = len(ranks)
    edge_scores = scores[n_nodes:].reshape(-1, N_LABELS)
    gains = np.empty(n_nodes)
    for node in range(n_nodes):
        gains[node] = -1e-14 * ranks[node]  # Nodes of equal gain keep their order.
    improvement = 0.0
    for edge in range(len(edge_scores)):
        source, target = endpoints[2 * edge], endpoints[2 * edge + 1]
        both_active = (ranks[source] > 0) & (ranks[target] > 0)
        margin = (edge_scores[edge, FORWARD] - edge_scores[edge, BACKWARD]) * both_active
        gains[source] += min(margin, 0)
        gains[target] -= max(margin, 0)
        improvement += max(-margin if ranks[source] < ranks[target] else margin, 0)
    if improvement == 0:
        return

    heap, positions = np.empty(n_nodes, np.uint32), np.empty(n_nodes, np.int64)
    heap_size = np.int64(0)
    for node in range(n_nodes):
        positions[node] = _OUTSIDE
        if ranks[node] > 0:
            heap_size += 1
            _sift_heap(heap, positions, gains, np.uint32(node), heap_size - 1, heap_size)
    order = np.empty(heap_size, np.uint32)
    for rank_index in range(len(order)):
        next_node = order[rank_index] = heap[0]
        heap_size -= 1
        _sift_heap(heap, positions, gains, heap[heap_size], np.int64(0), heap_size)
        positions[next_node] = _REMOVED
        for index in range(indptr[next_node], indptr[next_node + 1]):
            endpoint = incidence[index]
            neighbour, edge, side = endpoints[endpoint ^ 1], endpoint >> 1, endpoint & 1
            if positions[neighbour] >= 0:
                margin = edge_scores[edge, FORWARD + side] - edge_scores[edge, BACKWARD - side]
                improvement += min(margin, 0)
                gains[neighbour] += max(margin, 0)
                _sift_heap(heap, positions, gains, neighbour, positions[neighbour], heap_size)
    if improvement > 0:
        for rank_index in range(len(order)):
            ranks[order[rank_index]] = rank_index + 1


@compile_inlined
def _sift_heap(
    heap: np.ndarray, positions: np.ndarray, gains: np.ndarray, node: Any, position: Any, heap_size: Any
) -> None:
    """Insert `node` into the indexed max-heap, sifting up or down from the free slot `position`."""
    # Unsigned indices spare numba the test for a negative index.
    gain, slot, size = gains[node], np.uint64(position), np.uint64(heap_size)
    one = np.uint64(1)
    while slot > 0 and gains[heap[(slot - one) >> one]] < gain:
        parent = (slot - one) >> one
        heap[slot] = heap[parent]
        positions[heap[slot]] = slot
        slot = parent
    while slot + slot + one < size:
        child = slot + slot + one
        if child + one < size:
            child += np.uint64(gains[heap[child + one]] > gains[heap[child]])
        if gains[heap[child]] <= gain:
            break
        heap[slot] = heap[child]
        positions[heap[slot]] = slot
        slot = child
    # With all three arrays last used here, numba drops their atomic reference counting.
    heap[slot], positions[node], gains[node] = node, slot, gain


@compile_vectorized
def pass_messages(
    graph: Graph, scores: np.ndarray, beliefs: np.ndarray, n_sweeps: int, mplp: bool | np.bool_
) -> float:
    """Write each node's gain from being active to `beliefs`, by loopy max-product or by MPLP.

    Max-product takes FORWARD as the label of two active nodes, and returns 0. MPLP (Globerson and Jaakkola,
    2007) takes each edge's better direction, and returns an upper bound on the score of any response.
    """
    endpoints, n_nodes = graph.endpoints, len(beliefs)
    edge_scores = scores[n_nodes:].reshape(-1, N_LABELS)
    n_edges = len(edge_scores)
    for node in range(n_nodes):
        beliefs[node] = scores[node]
    # Each edge's scores of NP, PN and two active nodes relative to NN, then its messages to both nodes.
    factors = np.empty((n_edges, 5))
    bound = 0.0
    for edge in range(n_edges):
        neither, both = np.float64(edge_scores[edge, NN]), edge_scores[edge, FORWARD]
        if mplp:
            both = max(both, edge_scores[edge, BACKWARD])
        factors[edge, 0] = edge_scores[edge, NP] - neither
        factors[edge, 1] = edge_scores[edge, PN] - neither
        factors[edge, 2] = both - neither
        factors[edge, 3] = factors[edge, 4] = 0
        bound += neither

    for sweep in range(n_sweeps):
        change = 0.0
        for step in range(n_edges):
            edge = np.uint64(n_edges - 1 - step if sweep & 1 else step)  # type: ignore[assignment]
            source, target = endpoints[edge + edge], endpoints[edge + edge + np.uint64(1)]
            only_target, only_source, both = factors[edge, 0], factors[edge, 1], factors[edge, 2]
            from_source, from_target = beliefs[source] - factors[edge, 3], beliefs[target] - factors[edge, 4]
            to_source = max(only_source, both + from_target) - max(0.0, only_target + from_target)
            to_target = max(only_target, both + from_source) - max(0.0, only_source + from_source)
            if mplp:
                to_source, to_target = (to_source - from_source) / 2, (to_target - from_target) / 2
            change += abs(to_source - factors[edge, 3]) + abs(to_target - factors[edge, 4])
            factors[edge, 3], factors[edge, 4] = to_source, to_target
            beliefs[source], beliefs[target] = from_source + to_source, from_target + to_target
        if change < 1e-6 * n_edges:
            break
    if not mplp:
        return 0.0

    # Messages only move score between edges and nodes, so maximising each term alone bounds the total.
    for node in range(n_nodes):
        bound += max(beliefs[node], 0.0)
    for edge in range(n_edges):
        to_source, to_target = factors[edge, 3], factors[edge, 4]
        one_active = max(factors[edge, 0] - to_target, factors[edge, 1] - to_source)
        bound += max(one_active, max(0.0, factors[edge, 2] - to_source - to_target))
    return bound
