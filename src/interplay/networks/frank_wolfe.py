"""Structured SVM training by block-coordinate Frank-Wolfe (Lacoste-Julien et al., 2013).

Minimises ½‖w‖² + (C / n_actions) Σ ξ_i, with ξ_i = max_y L(y_i, y) + F(a_i, y) - F(a_i, y_i). Where both
nodes of an edge have the same time in y_i, that action's F averages the edge's two directions in every y, so
a tie trains neither direction against the other.

With `separates_order`, the directions are averaged on every edge, and each edge with an observed order adds
a hinge loss on their difference. In the joint objective, every false activation also pulls the two directions
together, so that on noisy data the optimum leaves the order undecided.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from interplay.networks.dual_step import (
    DualState,
    Problem,
    StepBatch,
    allocate_workspace,
    bound_total_slack,
    run_steps,
)
from interplay.networks.feature_matrix import (
    FeatureMatrix,
    SparseRows,
    multiply_row,
)
from interplay.networks.graph import BACKWARD, FORWARD, N_LABELS, TIED, Graph
from interplay.networks.inference import Inference
from interplay.runtime.resources import require_memory

N_AVERAGED_ITERATES = 16
GRAM_BATCH_SIZE = 96


class Solution(NamedTuple):
    weights: np.ndarray
    """Of shape (n_features, n_scores), times the output kernel: an action's scores are φ @ weights."""
    loss: float
    """Σ ℓ_i, the linear term of the dual objective."""


def build_problem(
    graph: Graph,
    active: np.ndarray,
    labels: np.ndarray,
    output_kernel: np.ndarray,
    C: float,
    class_weight: float = 1,
    arc_loss: float = 0,
    loss_scale: np.ndarray | None = None,
    separates_order: bool = False,
) -> Problem:
    """Convert the arguments to the one set of types for which the kernels are compiled."""
    loss_scale = np.ones((1, graph.n_nodes)) if loss_scale is None else loss_scale
    return Problem(
        graph,
        np.ascontiguousarray(active),
        labels,
        np.ascontiguousarray(loss_scale, np.float32),
        output_kernel.astype(np.float32),
        C / len(active),
        float(class_weight),
        float(arc_loss),
        bool(separates_order),
    )


def choose_pass_count(n_actions: int) -> int:
    """Return the paper's six passes, or more where six would be only a few steps."""
    return int(np.clip(2400 // n_actions, 6, 100))


def solve_problem(
    problem: Problem, features: FeatureMatrix, infer: Inference, n_passes: int, seed: int
) -> Solution:
    """Run Frank-Wolfe, and return the mean of iterates from the second half of the run."""
    n_actions, n_scores = features.n_actions, problem.graph.n_scores
    _check_memory(problem.graph, features)
    rng = np.random.default_rng(seed)
    actions = np.concatenate([rng.permutation(n_actions) for _ in range(n_passes)])
    dual = DualState(np.zeros((n_actions, n_scores), np.float32), np.zeros(n_actions), features.squared_norms)
    workspace = allocate_workspace(problem.graph)

    # w = φᵀα, so the Gram form needs no weights until the end.
    uses_gram = features.prefers_gram
    iterate = dual.variables if uses_gram else np.zeros((features.n_features, n_scores), np.float32)
    iterate_sum, loss_sum = np.zeros_like(iterate), 0.0
    checkpoints = np.linspace(len(actions) / 2, len(actions), N_AVERAGED_ITERATES).astype(int)
    for segment in np.split(actions, checkpoints[:-1]):
        if uses_gram:
            for batch in _build_gram_batches(segment, features.gram, iterate, problem.output_kernel):
                run_steps(problem, batch, dual, workspace, infer)
        else:
            batch = StepBatch(segment, segment, features.rows, features.rows, iterate)
            run_steps(problem, batch, dual, workspace, infer)
        iterate_sum += iterate
        loss_sum += dual.losses.sum()
    iterate_sum /= N_AVERAGED_ITERATES
    weights = features.multiply_transposed(iterate_sum * problem.output_kernel) if uses_gram else iterate_sum
    if not problem.graph.directed:
        _symmetrize_unordered_edges(problem, weights)
    return Solution(weights, loss_sum / N_AVERAGED_ITERATES)


def compute_objectives(problem: Problem, features: FeatureMatrix, solution: Solution) -> tuple[float, float]:
    """Return an upper bound on the primal objective, and the dual objective. The optimum lies between them.

    The slacks come from the MPLP bound on inference, since those of greedy would understate the gap.
    """
    is_used = problem.output_kernel > 0
    squared_weights = np.einsum("fs,fs->s", solution.weights, solution.weights, dtype=float)
    penalty = (squared_weights[is_used] / problem.output_kernel[is_used]).sum() / 2
    slack = bound_total_slack(problem, features.rows, solution.weights, allocate_workspace(problem.graph))
    return float(penalty + problem.cost * slack), float(solution.loss - penalty)


def predict_rows(
    features: FeatureMatrix, weights: np.ndarray, infer: Inference, n_nodes: int, dtype: type = np.int32
) -> np.ndarray:
    """Return what `infer` writes for each action separately, with the shape (n_actions, n_nodes)."""
    scores = np.empty(weights.shape[1], np.float32)
    output: np.ndarray = np.empty((features.n_actions, n_nodes), dtype)
    for action, output_row in enumerate(output):
        multiply_row(features.rows, action, weights, scores)
        infer(scores, output_row)
    return output


def _symmetrize_unordered_edges(problem: Problem, weights: np.ndarray) -> None:
    """Average both directions of each edge that was tied but never ordered; they differ by noise alone."""
    is_tied = problem.labels == TIED
    is_ordered = (problem.labels >= FORWARD) & ~is_tied
    edges = np.flatnonzero(is_tied.any(axis=0) & ~is_ordered.any(axis=0))
    offsets = problem.graph.n_nodes + N_LABELS * edges
    forward, backward = offsets + FORWARD, offsets + BACKWARD
    weights[:, forward] = weights[:, backward] = (weights[:, forward] + weights[:, backward]) / 2


def _check_memory(graph: Graph, features: FeatureMatrix) -> None:
    n_actions, n_features = features.n_actions, features.n_features
    n_rows = 3 * n_actions + n_features if features.prefers_gram else n_actions + 2 * n_features
    require_memory(
        4 * graph.n_scores * n_rows,
        f"Training on {n_actions:,} actions with {n_features:,} features and {len(graph.edges):,} edges",
        "use fewer actions, features or edges",
    )


def _build_gram_batches(
    actions: np.ndarray, gram: np.ndarray, dual_variables: np.ndarray, output_kernel: np.ndarray
) -> Iterator[StepBatch]:
    """Score each batch of actions by one matrix product; a step then corrects the batch's later scores."""
    for start in range(0, len(actions), GRAM_BATCH_SIZE):
        batch_actions = actions[start : start + GRAM_BATCH_SIZE]
        size = len(batch_actions)
        gram_rows = gram[batch_actions]
        scores = gram_rows @ dual_variables
        scores *= output_kernel
        steps = np.arange(size)
        identity = SparseRows(np.arange(size + 1), steps, np.ones(size, np.float32))
        earlier_steps, later_steps = np.triu_indices(size, 1)
        indptr = np.searchsorted(earlier_steps, np.arange(size + 1))
        upper_triangle = SparseRows(
            indptr, later_steps.copy(), gram_rows[earlier_steps, batch_actions[later_steps]]
        )
        yield StepBatch(batch_actions, steps, identity, upper_triangle, scores)
