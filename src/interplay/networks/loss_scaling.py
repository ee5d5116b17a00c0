"""The paper's two ways to weight a node's loss by its proximity to an action's focal nodes."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.sparse.linalg import expm_multiply

from interplay.networks.graph import Graph

_BATCH_SIZE = 256


def compute_exponential_scale(graph: Graph, focal: np.ndarray, decay: float, radius: int) -> np.ndarray:
    """Return γ = decay^hops within `radius` hops of a focal node, and decay^(radius + 1) beyond."""
    adjacency = _build_adjacency(graph)

    def compute_rows(nodes: np.ndarray) -> np.ndarray:
        return decay ** np.minimum(dijkstra(adjacency, indices=nodes, limit=radius), radius + 1)

    return _compute_max_focal_scale(compute_rows, focal)


def compute_diffusion_scale(graph: Graph, focal: np.ndarray, beta: float) -> np.ndarray:
    """Return the heat kernel γ = exp(β(A - D))[k, u]: the probability of a random walk from k to u."""
    adjacency = _build_adjacency(graph)
    generator = beta * (adjacency - sparse.diags_array(adjacency.sum(axis=1)))

    def compute_rows(nodes: np.ndarray) -> np.ndarray:
        indicators = np.arange(graph.n_nodes)[:, None] == nodes
        return expm_multiply(generator.T, indicators.astype(float)).T

    return _compute_max_focal_scale(compute_rows, focal)


def _build_adjacency(graph: Graph) -> sparse.csr_array:
    arcs = graph.arcs.astype(np.int32)
    return sparse.csr_array((np.ones(len(arcs)), tuple(arcs.T)), shape=(graph.n_nodes, graph.n_nodes))


def _compute_max_focal_scale(
    compute_rows: Callable[[np.ndarray], np.ndarray], focal: np.ndarray
) -> np.ndarray:
    """Return the largest γ over each action's focal nodes, or 1 if it has none, in the shape of `focal`."""
    scale = np.zeros(focal.shape, np.float32)
    scale[~focal.any(axis=1)] = 1
    focal_nodes = np.flatnonzero(focal.any(axis=0))
    for start in range(0, len(focal_nodes), _BATCH_SIZE):
        batch = focal_nodes[start : start + _BATCH_SIZE]
        for node, node_scale in zip(batch, compute_rows(batch), strict=True):
            scale[focal[:, node]] = np.maximum(scale[focal[:, node]], node_scale)
    return scale
