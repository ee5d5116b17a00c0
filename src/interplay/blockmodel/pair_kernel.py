"""The E step at order 2, on each output's graph of inputs, without forming the paper's ω.

With H the rows of θ of a graph's nodes, and p the output's T × T matrix:

1. A = H·p, so that an edge (i, j) has the probability P = ⟨A_i, H_j⟩ and the ratio r = weight / P.
2. With R the symmetric sparse matrix of the ratios, the gradient of H is R·A, and B = R·H.
3. The gradient of p is Hᵀ·B / 2. It is symmetric, so only its lower triangle is computed.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from interplay.blockmodel.cluster_tuples import index_cluster_tuples
from interplay.blockmodel.kernel import (
    REGISTER_WIDTH,
    TILE_ROWS,
    Floats,
    Pointer,
    Sweep,
    build_width_tuple,
    compile_subroutine,
    multiply_matrices,
    pad_width,
    sum_weighted_logs,
    unpack_row,
)
from interplay.blockmodel.simd import (
    HAS_AVX512,
    LANES,
    accumulate_vector,
    add_scaled,
    compute_dot,
    load_vector,
    make_zeros,
    offset_pointer,
    store_vector,
)
from interplay.blockmodel.tree import Graphs
from interplay.runtime.jit import compile_kernel

#: Matrix products take this many nodes at a time, which then stay in the first-level cache.
NODES_PER_BLOCK = 48
#: The stages of the edge loop, as bit flags.
COMPUTE_PROBABILITIES, UPDATE_GRADIENT, UPDATE_B = 1, 2, 4
#: One loop over all stages holds four rows in registers. Wider rows would spill, so they get three loops.
MAX_FUSED_WIDTH = 96 if HAS_AVX512 else 16


def build_graph_sweep(graphs: Graphs, n_clusters: int) -> Sweep:
    """Bind the E step to `graphs` and `n_clusters`."""
    width, p_columns = pad_width(n_clusters), index_cluster_tuples(n_clusters, 2)
    n_node_rows = int(np.diff(graphs.first_node).max()) + TILE_ROWS
    max_edge_count = int(np.diff(graphs.first_edge[graphs.first_node]).max())
    function = partial(_sweep_graphs, build_width_tuple(width), p_columns, n_node_rows, graphs)
    return Sweep(function, (2 * width + 3 * n_node_rows) * width + max_edge_count)


class _Graph(NamedTuple):
    """One output's slice of `Graphs`."""

    n_nodes: int
    inputs: Pointer
    first_edge: Pointer
    target: Pointer
    weight: Pointer


class _Workspace(NamedTuple):
    """The matrices of the module's docstring, in rows of `width` floats, and each edge's P."""

    p: Pointer
    p_gradient: Pointer
    h: Pointer
    a: Pointer
    b: Pointer
    probabilities: Pointer


@compile_kernel
def _sweep_graphs(
    width_tuple: tuple[int, ...],
    p_columns: NDArray[np.uint32],
    n_node_rows: int,
    graphs: Graphs,
    scratch: Floats,
    chunk: tuple[int, int],
    theta: Floats,
    p: Floats,
    gradient: Floats,
    counts: Floats,
) -> float:
    width, n_clusters = LANES * len(width_tuple), len(p_columns)
    work = _split_scratch(offset_pointer(scratch, 0), width * width, n_node_rows * width)
    log_likelihood = 0.0
    for index in range(chunk[0], chunk[1]):
        graph, offset = _get_graph(graphs, index), graphs.output[index] * p.shape[1]
        packed_p = offset_pointer(p, offset)
        for row in range(n_clusters):
            unpack_row(packed_p, p_columns, row, work.p, width)
        _multiply_by_p(width_tuple, n_clusters, graph, offset_pointer(theta, 0), work)
        log_likelihood += _sweep_edges(width_tuple, graph, work, offset_pointer(gradient, 0))
        _compute_p_gradient(width, n_clusters, graph.n_nodes, work)
        _pack_counts(width, n_clusters, packed_p, work, offset_pointer(counts, offset))
    return log_likelihood


@compile_subroutine
def _split_scratch(p: Pointer, p_size: int, matrix_size: int) -> _Workspace:
    h = offset_pointer(p, 2 * p_size)
    a, b = offset_pointer(h, matrix_size), offset_pointer(h, 2 * matrix_size)
    return _Workspace(p, offset_pointer(p, p_size), h, a, b, offset_pointer(b, matrix_size))


@compile_subroutine
def _get_graph(graphs: Graphs, index: int) -> _Graph:
    start, stop = graphs.first_node[index], graphs.first_node[index + 1]
    edge = graphs.first_edge[start]
    node_fields = (
        stop - start,
        offset_pointer(graphs.input, start),
        offset_pointer(graphs.first_edge, start),
    )
    edge_fields = (offset_pointer(graphs.target, edge), offset_pointer(graphs.weight, edge))
    return _Graph(*(node_fields + edge_fields))


@compile_subroutine
def _pack_counts(width: int, n_clusters: int, packed_p: Pointer, work: _Workspace, counts: Pointer) -> None:
    """Compute equation 9's numerator for one output, from the lower triangle of Hᵀ·B."""
    index = 0
    for column in range(n_clusters):
        for row in range(column, n_clusters):
            counts[index] = work.p_gradient[row * width + column] * packed_p[index] * np.float32(0.5)
            index += 1


@compile_subroutine
def _multiply_by_p(
    width_tuple: Any, n_clusters: int, graph: _Graph, theta: Pointer, work: _Workspace
) -> None:
    """Gather H, clear B, and compute A."""
    zero, width = make_zeros(width_tuple), LANES * len(width_tuple)
    for start in range(0, graph.n_nodes, NODES_PER_BLOCK):
        count = min(NODES_PER_BLOCK, graph.n_nodes - start)
        for node in range(start, start + count):
            store_vector(work.h, node * width, load_vector(theta, graph.inputs[node] * width, zero))
            store_vector(work.b, node * width, zero)
        h, a = offset_pointer(work.h, start * width), offset_pointer(work.a, start * width)
        multiply_matrices(h, work.p, a, (count, n_clusters, width), (width, 1, width), np.bool_(False))


@compile_subroutine
def _sweep_edges(width_tuple: Any, graph: _Graph, work: _Workspace, gradient: Pointer) -> float:
    """Compute B, add R·A to `gradient`, and return the log-likelihood."""
    arguments = (width_tuple, graph, work, gradient)
    if LANES * len(width_tuple) <= MAX_FUSED_WIDTH:
        _visit_edges(*arguments, np.int64(COMPUTE_PROBABILITIES | UPDATE_GRADIENT | UPDATE_B))
    else:
        _visit_edges(*arguments, np.int64(COMPUTE_PROBABILITIES))
        _visit_edges(*arguments, np.int64(UPDATE_GRADIENT))
        _visit_edges(*arguments, np.int64(UPDATE_B))
    n_edges = graph.first_edge[graph.n_nodes] - graph.first_edge[0]
    return sum_weighted_logs(graph.weight, work.probabilities, n_edges)


@partial(compile_subroutine, forceinline=True)
def _visit_edges(width_tuple: Any, graph: _Graph, work: _Workspace, gradient: Pointer, stages: Any) -> None:
    """Run `stages` on both endpoints of each edge. Once inlined, the other stages are dead code."""
    zero, width = make_zeros(width_tuple), LANES * len(width_tuple)
    edge_offset = graph.first_edge[0]
    for node in range(graph.n_nodes):
        self_loop, stop = graph.first_edge[node] - edge_offset, graph.first_edge[node + 1] - edge_offset
        offset, gradient_offset = node * width, graph.inputs[node] * width
        h, a = load_vector(work.h, offset, zero), load_vector(work.a, offset, zero)
        if stages & COMPUTE_PROBABILITIES:
            work.probabilities[self_loop] = compute_dot(h, a)
        ratio = np.float32(2) * graph.weight[self_loop] / work.probabilities[self_loop]
        gradient_sum = add_scaled(ratio, a, load_vector(gradient, gradient_offset, zero))
        b_sum = add_scaled(ratio, h, load_vector(work.b, offset, zero))
        for edge in range(self_loop + 1, stop):
            target = graph.target[edge]
            target_h = load_vector(work.h, target * width, zero)
            if stages & COMPUTE_PROBABILITIES:
                work.probabilities[edge] = compute_dot(a, target_h)
            ratio = graph.weight[edge] / work.probabilities[edge]
            if stages & UPDATE_GRADIENT:
                gradient_sum = add_scaled(ratio, load_vector(work.a, target * width, zero), gradient_sum)
                accumulate_vector(gradient, graph.inputs[target] * width, ratio, a)
            if stages & UPDATE_B:
                b_sum = add_scaled(ratio, target_h, b_sum)
                accumulate_vector(work.b, target * width, ratio, h)
        if stages & UPDATE_GRADIENT:
            store_vector(gradient, gradient_offset, gradient_sum)
        if stages & UPDATE_B:
            store_vector(work.b, offset, b_sum)


@compile_subroutine
def _compute_p_gradient(width: int, n_clusters: int, n_nodes: int, work: _Workspace) -> None:
    """Compute the tiles of Hᵀ·B that hold its lower triangle."""
    for start in range(0, n_nodes, NODES_PER_BLOCK):
        count = min(NODES_PER_BLOCK, n_nodes - start)
        for row in range(0, n_clusters, REGISTER_WIDTH):
            h, b = offset_pointer(work.h, start * width + row), offset_pointer(work.b, start * width)
            shape = (min(REGISTER_WIDTH, n_clusters - row), count, min(row + REGISTER_WIDTH, width))
            p_gradient = offset_pointer(work.p_gradient, row * width)
            multiply_matrices(h, b, p_gradient, shape, (1, width, width), start > 0)
