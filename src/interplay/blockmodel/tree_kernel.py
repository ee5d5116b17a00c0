"""The E step at any order, on a prefix tree of observations, without forming the paper's ω.

In the forward pass each node contracts its parent's block of p with its own row of θ, so that a leaf
has P(x | inputs) = ⟨block, θ⟩. The backward pass gives the gradient by the same products in reverse.

A block has T^r rows of `width` floats: T clusters, padded with zeros to whole vectors.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from interplay.blockmodel.cluster_tuples import enumerate_cluster_tuples, index_cluster_tuples
from interplay.blockmodel.kernel import (
    FLOATS_PER_CACHE_LINE,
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
    accumulate_vector,
    add_scaled,
    compute_dot,
    load_vector,
    make_zeros,
    offset_pointer,
    store_vector,
)
from interplay.blockmodel.tree import Nodes
from interplay.runtime.jit import compile_kernel


def build_tree_sweep(nodes: Nodes, n_clusters: int) -> Sweep:
    """Bind the E step to `nodes` and `n_clusters`."""
    order, width = len(nodes.max_counts) - 1, pad_width(n_clusters)
    p_columns = index_cluster_tuples(n_clusters, order).reshape(-1, n_clusters)
    multiplicities = enumerate_cluster_tuples(n_clusters, order)[1].astype(np.float32)
    _, first_rows, row_groups = np.unique(p_columns[:, 0], return_index=True, return_inverse=True)
    packing = _Packing(p_columns, first_rows[row_groups], multiplicities)
    # The scratch memory has a region for each level, and a last one for gathered rows of θ.
    block_sizes = [n_clusters**power * width for power in reversed(range(order))]
    sizes = np.array([*block_sizes, 1, width])
    counts = np.append(nodes.max_counts, nodes.max_counts[:order].max()) + TILE_ROWS
    capacities = -(-counts * sizes // FLOATS_PER_CACHE_LINE) * FLOATS_PER_CACHE_LINE
    value_starts = 2 * (np.cumsum(capacities) - capacities)
    regions = np.array([value_starts, value_starts + capacities, sizes])
    function = partial(_sweep_tree, build_width_tuple(width), packing, regions, nodes)
    return Sweep(function, 2 * int(capacities.sum()))


class _Packing(NamedTuple):
    """The map between an output's packed p and its block."""

    #: For each entry of the block, its column of the packed p.
    p_columns: NDArray[np.uint32]
    #: For each row of the block, the first row that equals it. Rows repeat only above order 2.
    first_rows: NDArray[np.intp]
    #: For each column of the packed p, the number of its entries in the block.
    multiplicities: Floats


class _Workspace(NamedTuple):
    """The nodes and the scratch memory as pointers, which subroutines take without reference counting."""

    order: int
    n_clusters: int
    width: int
    label: Pointer
    first_child: Pointer
    #: Indexed by node, and valid for leaves alone.
    weight: Pointer
    memory: Pointer
    #: For each level, where its values and their gradients start, and the floats in one value.
    value_start: Pointer
    gradient_start: Pointer
    size: Pointer


@compile_kernel
def _sweep_tree(
    width_tuple: tuple[int, ...],
    packing: _Packing,
    regions: NDArray[np.int64],
    nodes: Nodes,
    scratch: Floats,
    chunk: tuple[int, int],
    theta: Floats,
    p: Floats,
    gradient: Floats,
    counts: Floats,
) -> float:
    zero, order, width = make_zeros(width_tuple), len(nodes.max_counts) - 1, theta.shape[1]
    work = _Workspace(
        order,
        packing.p_columns.shape[1],
        width,
        offset_pointer(nodes.label, 0),
        offset_pointer(nodes.first_child, 0),
        offset_pointer(nodes.weight, len(nodes.weight) - len(nodes.label)),
        offset_pointer(scratch, 0),
        offset_pointer(regions, 0),
        offset_pointer(regions, regions.shape[1]),
        offset_pointer(regions, 2 * regions.shape[1]),
    )
    block = offset_pointer(scratch, work.value_start[0])
    block_gradient = offset_pointer(scratch, work.gradient_start[0])
    theta_rows, gradient_rows = offset_pointer(theta, 0), offset_pointer(gradient, 0)
    log_likelihood = 0.0
    for root in range(chunk[0], chunk[1]):
        output = nodes.label[root]
        packed_p = offset_pointer(p, output * p.shape[1])
        if root == chunk[0] or nodes.label[root - 1] != output:
            _unpack_block(zero, width, packing, packed_p, block)
        for level in range(order - 1):
            _run_forward(zero, work, root, level, theta_rows)
        log_likelihood += _visit_leaves(zero, work, root, theta_rows, gradient_rows)
        for level in range(order - 2, -1, -1):
            _run_backward(zero, work, root, level, theta_rows, gradient_rows)
        if root + 1 == chunk[1] or nodes.label[root + 1] != output:
            packed_counts = offset_pointer(counts, output * p.shape[1])
            _pack_counts(zero, width, packing, block_gradient, packed_p, packed_counts)
    return log_likelihood


@compile_subroutine
def _unpack_block(zero: Any, width: int, packing: _Packing, packed_p: Pointer, block: Pointer) -> None:
    p_columns, first_rows, _ = packing
    for row in range(len(first_rows)):
        if first_rows[row] < row:
            store_vector(block, row * width, load_vector(block, first_rows[row] * width, zero))
        else:
            unpack_row(packed_p, p_columns, row, block, width)


@compile_subroutine
def _pack_counts(
    zero: Any, width: int, packing: _Packing, gradient: Pointer, p: Pointer, counts: Pointer
) -> None:
    """Compute equation 9's numerator for one output, and clear `gradient`."""
    p_columns, first_rows, multiplicities = packing
    for column in range(len(multiplicities)):
        counts[column] = 0
    for row in range(len(first_rows) - 1, -1, -1):
        if first_rows[row] < row:
            accumulate_vector(gradient, first_rows[row] * width, 1, load_vector(gradient, row * width, zero))
        else:
            for column in range(p_columns.shape[1]):
                counts[p_columns[row, column]] += gradient[row * width + column]
        store_vector(gradient, row * width, zero)
    for column in range(len(multiplicities)):
        counts[column] = counts[column] * p[column] / multiplicities[column]


@partial(compile_subroutine, forceinline=True)
def _find_descendants(work: _Workspace, root: int, level: int) -> tuple[int, int]:
    start, stop = root, root + 1
    for _ in range(level):
        start, stop = work.first_child[start], work.first_child[stop]
    return start, stop


@partial(compile_subroutine, forceinline=True)
def _gather_rows(zero: Any, work: _Workspace, theta: Pointer, first_node: int, count: int) -> Pointer:
    rows, width = offset_pointer(work.memory, work.value_start[work.order + 1]), work.width
    for index in range(count):
        store_vector(rows, index * width, load_vector(theta, work.label[first_node + index] * width, zero))
    return rows


@compile_subroutine
def _run_forward(zero: Any, work: _Workspace, root: int, level: int, theta: Pointer) -> None:
    """Compute each child's block: its parent's, contracted with the child's row of θ."""
    start, stop = _find_descendants(work, root, level)
    size = work.size[level + 1]
    for parent in range(start, stop):
        first_child = work.first_child[parent]
        count = work.first_child[parent + 1] - first_child
        block = offset_pointer(work.memory, work.value_start[level] + (parent - start) * work.size[level])
        child_offset = (first_child - work.first_child[start]) * size
        child_blocks = offset_pointer(work.memory, work.value_start[level + 1] + child_offset)
        rows = _gather_rows(zero, work, theta, first_child, count)
        shape, strides = (count, work.n_clusters, size), (work.width, 1, size)
        multiply_matrices(rows, block, child_blocks, shape, strides, np.bool_(False))


@compile_subroutine
def _visit_leaves(zero: Any, work: _Workspace, root: int, theta: Pointer, gradient: Pointer) -> float:
    """Compute the gradients of each fibre's block and its leaves' rows of θ; return the log-likelihood."""
    level, width = work.order - 1, work.width
    start, stop = _find_descendants(work, root, level)
    first_leaf = work.first_child[start]
    probabilities = offset_pointer(work.memory, work.value_start[level + 1])
    blocks = offset_pointer(work.memory, work.value_start[level])
    block_gradients = offset_pointer(work.memory, work.gradient_start[level])
    for fibre in range(start, stop):
        block, block_gradient = load_vector(blocks, (fibre - start) * width, zero), zero
        for leaf in range(work.first_child[fibre], work.first_child[fibre + 1]):
            offset = work.label[leaf] * width
            row = load_vector(theta, offset, zero)
            probabilities[leaf - first_leaf] = probability = compute_dot(block, row)
            ratio = work.weight[leaf] / probability
            block_gradient = add_scaled(ratio, row, block_gradient)
            accumulate_vector(gradient, offset, ratio, block)
        store_vector(block_gradients, (fibre - start) * width, block_gradient)
    n_leaves = work.first_child[stop] - first_leaf
    return sum_weighted_logs(offset_pointer(work.weight, first_leaf), probabilities, n_leaves)


@compile_subroutine
def _run_backward(
    zero: Any, work: _Workspace, root: int, level: int, theta: Pointer, gradient: Pointer
) -> None:
    """From the gradients of the children's blocks, compute those of the parent's and of the children's θ."""
    start, stop = _find_descendants(work, root, level)
    size, n_clusters, width = work.size[level + 1], work.n_clusters, work.width
    row_gradients = offset_pointer(work.memory, work.gradient_start[work.order + 1])
    for parent in range(start, stop):
        first_child = work.first_child[parent]
        count = work.first_child[parent + 1] - first_child
        offset = (parent - start) * work.size[level]
        child_offset = (first_child - work.first_child[start]) * size
        child_gradients = offset_pointer(work.memory, work.gradient_start[level + 1] + child_offset)
        rows = _gather_rows(zero, work, theta, first_child, count)
        # The roots of one output share a block, so their gradients accumulate.
        block_gradient = offset_pointer(work.memory, work.gradient_start[level] + offset)
        shape, strides = (n_clusters, count, size), (1, width, size)
        multiply_matrices(rows, child_gradients, block_gradient, shape, strides, level == 0)
        # p is symmetric, so each n_clusters × width slice of a block is its own transpose.
        shape, strides = (count, n_clusters, width), (size, 1, width)
        for column in range(0, size, width):
            block = offset_pointer(work.memory, work.value_start[level] + offset + column * n_clusters)
            gradient_slice = offset_pointer(child_gradients, column)
            multiply_matrices(gradient_slice, block, row_gradients, shape, strides, column > 0)
        for index in range(count):
            row_gradient = load_vector(row_gradients, index * width, zero)
            accumulate_vector(gradient, work.label[first_child + index] * width, 1, row_gradient)
