"""SDP inference: relax each node's sign to a unit vector, then round with random hyperplanes.

The programme, max <Q, Y> over Y ⪰ 0 with diag(Y) = 1, is solved in the factored form Y = V Vᵀ by the
mixing method (Wang, Chang and Kolter, 2017), whose sweeps are linear in the number of edges.
"""

import numpy as np

from interplay.networks.feature_matrix import compile_vectorized
from interplay.networks.graph import BACKWARD, FORWARD, N_LABELS, NN, NP, PN, Graph
from interplay.networks.inference import reorder_nodes

N_ROUNDINGS = 32
MAX_RANK = 64
MAX_SWEEPS = 1000


class SDPInference:
    """An `Inference` on one graph. All actions share the random draws, so none depends on another."""

    def __init__(self, graph: Graph, seed: int, tol: float = 1e-4) -> None:
        self.graph, self.tol = graph, tol
        # Some optimum has a rank of at most √(2n).
        rank = min(MAX_RANK, int(np.sqrt(2 * (graph.n_nodes + 1))) + 2)
        rng = np.random.default_rng(seed)
        vectors = rng.standard_normal((graph.n_nodes, rank), np.float32)
        self.initial_vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        # The root's vector is the first axis. Every normal points to its side, and the first is that axis.
        self.normals = rng.standard_normal((rank, N_ROUNDINGS), np.float32)
        self.normals[0] = abs(self.normals[0])
        self.normals[1:, 0] = 0

    def build_ising_model(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the field and the coupling: signs x score field · x + Σ coupling x_u x_v, plus a constant.

        An edge with two active nodes takes its better direction.
        """
        n_nodes = self.graph.n_nodes
        edge_scores = scores[n_nodes:].reshape(-1, N_LABELS) / 4
        neither, only_target, only_source = edge_scores[:, NN], edge_scores[:, NP], edge_scores[:, PN]
        both = np.maximum(edge_scores[:, FORWARD], edge_scores[:, BACKWARD])
        source_field = both - neither + only_source - only_target
        target_field = both - neither - only_source + only_target
        endpoint_fields = np.column_stack([source_field, target_field]).ravel()
        edge_field = np.bincount(self.graph.endpoints, endpoint_fields, n_nodes).astype(np.float32)
        return scores[:n_nodes] / 2 + edge_field, both + neither - only_source - only_target

    def solve_relaxation(self, field: np.ndarray, coupling: np.ndarray) -> np.ndarray:
        """Return the nodes' unit vectors, of shape (n_nodes, rank)."""
        vectors = self.initial_vectors.copy()
        tolerance = self.tol * float(abs(field).sum() + abs(coupling).sum())
        _run_mixing_method(self.graph, field, coupling, vectors, tolerance)
        return vectors

    def __call__(self, scores: np.ndarray, ranks: np.ndarray) -> None:
        """Write the best rounding to `ranks`. It has no order of its own, so the edges supply one."""
        field, coupling = self.build_ising_model(scores)
        projections = self.solve_relaxation(field, coupling) @ self.normals
        signs = np.where(projections > 0, np.float32(1), np.float32(-1))
        sources, targets = self.graph.edges.T
        values = field @ signs + coupling @ (signs.take(sources, axis=0) * signs.take(targets, axis=0))
        active = signs[:, values.argmax()] > 0
        ranks[:] = active.cumsum() * active
        reorder_nodes(self.graph, scores, ranks)


@compile_vectorized
def _run_mixing_method(
    graph: Graph, field: np.ndarray, coupling: np.ndarray, vectors: np.ndarray, tolerance: float
) -> None:
    """Set each vector to its normalised gradient, until a sweep gains no more than `tolerance`."""
    endpoints, indptr, incidence, _ = graph
    n_nodes, rank = vectors.shape
    gradient = np.empty(rank, np.float32)
    for _sweep in range(MAX_SWEEPS):
        improvement = 0.0
        for node in range(n_nodes):
            for axis in range(rank):
                gradient[axis] = 0
            gradient[0] = field[node]
            for index in range(indptr[node], indptr[node + 1]):
                endpoint = incidence[index]
                weight, neighbour = coupling[endpoint >> 1], endpoints[endpoint ^ 1]
                for axis in range(rank):
                    gradient[axis] += weight * vectors[neighbour, axis]
            squared_norm = previous_value = np.float32(0)
            for axis in range(rank):
                squared_norm += gradient[axis] * gradient[axis]
                previous_value += gradient[axis] * vectors[node, axis]
            if squared_norm > 1e-30:
                norm = np.sqrt(squared_norm)
                improvement += norm - previous_value
                for axis in range(rank):
                    vectors[node, axis] = gradient[axis] / norm
        if improvement <= tolerance:
            break
