"""One EM step: the E step's threads, the prior and the M step."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from interplay.blockmodel import kernel
from interplay.blockmodel.cluster_tuples import enumerate_cluster_tuples
from interplay.blockmodel.fitted import Restart
from interplay.blockmodel.kernel import Floats, allocate_aligned
from interplay.blockmodel.pair_kernel import build_graph_sweep
from interplay.blockmodel.tree import Graphs, Tree
from interplay.blockmodel.tree_kernel import build_tree_sweep

PARAMETER_FLOOR = 1e-12

MapFunction = Callable[..., Any]


class Parameters(NamedTuple):
    """θ and p in the layout of the EM step. Every column of both is a distribution."""

    #: Of shape (n_clusters, n_inputs).
    theta: Floats
    #: Of shape (n_outputs, n_cluster_tuples).
    p: Floats

    @classmethod
    def from_restart(cls, restart: Restart) -> Self:
        """Convert the final parameters of `restart`."""
        return cls(restart.theta.T.copy(), restart.p)


class EMStep:
    """The EM map of one model on one tree. Several threads may call it at once."""

    def __init__(self, tree: Tree, n_clusters: int, smoothing: float) -> None:
        self.tree, self.n_clusters = tree, n_clusters
        if isinstance(tree.layout, Graphs):
            self.sweep = build_graph_sweep(tree.layout, n_clusters)
        else:
            self.sweep = build_tree_sweep(tree.layout, n_clusters)
        self.multiplicities = enumerate_cluster_tuples(n_clusters, tree.order)[1].astype(np.float32)
        self.pseudo_counts = smoothing * tree.output_frequencies if smoothing else None
        # A product of `order` memberships must stay a normal float32.
        self.floors = (max(PARAMETER_FLOOR, 1e-30 ** (1 / tree.order)), PARAMETER_FLOOR)

    def __call__(
        self, parameters: Parameters, map_chunks: MapFunction = map
    ) -> tuple[Parameters, float, float]:
        """Return the next parameters, and the log-likelihood and log-prior of `parameters`.

        The M step (equations 8 and 9) is each parameter times its gradient, normalised.
        """
        pooling = self.tree.pooling
        theta = allocate_aligned(parameters.theta.shape[1], kernel.pad_width(self.n_clusters))
        theta[:, : self.n_clusters] = parameters.theta.T
        if pooling is not None:
            theta = pooling @ theta
        counts = np.empty_like(parameters.p)
        counts[self.tree.unobserved_outputs] = 0

        def sweep_chunk(chunk: tuple[int, int]) -> tuple[Floats, float]:
            gradient, scratch = allocate_aligned(*theta.shape), allocate_aligned(1, self.sweep.scratch_size)
            return gradient, self.sweep.function(scratch, chunk, theta, parameters.p, gradient, counts)

        results = map_chunks(sweep_chunk, self.tree.chunks)
        gradient, log_likelihood = next(results)
        for chunk_gradient, chunk_log_likelihood in results:
            gradient += chunk_gradient
            log_likelihood += chunk_log_likelihood
        if pooling is not None:
            gradient = pooling.T @ gradient
        log_prior = 0.0
        if self.pseudo_counts is not None:
            log_prior = kernel.apply_prior(self.pseudo_counts, self.multiplicities, parameters.p, counts)
        memberships = np.multiply(parameters.theta, gradient[:, : self.n_clusters].T, order="C")
        return self.normalize_parameters(memberships, counts), log_likelihood, log_prior

    def draw_parameters(self, seed: Any) -> Parameters:
        """Draw a random initialisation."""
        rng = np.random.default_rng(seed)
        theta = rng.random((self.n_clusters, len(self.tree.input_frequencies)), np.float32)
        if self.tree.order > 2:
            # At near-uniform memberships, an interaction with no pairwise effect has almost no gradient.
            theta **= self.n_clusters
        p = rng.random((len(self.tree.output_frequencies), len(self.multiplicities)), np.float32)
        return self.normalize_parameters(theta, p)

    def normalize_parameters(self, theta: Floats, p: Floats) -> Parameters:
        """Make every column a distribution, in place."""
        for matrix, floor in zip((theta, p), self.floors, strict=True):
            n_columns = matrix.shape[1]
            kernel.normalize_columns(matrix, floor, np.empty(n_columns), np.empty(n_columns, np.float32))
        return Parameters(theta, p)

    def extrapolate_parameters(self, new: Parameters, old: Parameters, momentum: float) -> Parameters:
        """Move from `new` by `momentum` times the step from `old`, on the log scale."""
        theta, p = np.empty_like(new.theta), np.empty_like(new.p)
        kernel.extrapolate_geometrically(new.theta, old.theta, momentum, theta)
        kernel.extrapolate_geometrically(new.p, old.p, momentum, p)
        return self.normalize_parameters(theta, p)
