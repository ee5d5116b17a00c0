"""The compiled step of Frank-Wolfe: loss-augmented inference, then a line search on one dual block."""

from typing import NamedTuple

import numpy as np

from interplay.networks.feature_matrix import (
    SparseRows,
    add_outer_product,
    compile_vectorized,
    multiply_row,
)
from interplay.networks.graph import BACKWARD, FORWARD, N_LABELS, PN, TIED, Graph
from interplay.networks.inference import CompiledInference, Inference, infer_ranks, pass_messages
from interplay.runtime.jit import compile_kernel

MPLP_SWEEPS = 8


class Problem(NamedTuple):
    """The responses to learn and the objective, as a named tuple so that numba accepts it."""

    graph: Graph
    active: np.ndarray
    """Boolean, of shape (n_actions, n_nodes)."""
    labels: np.ndarray
    """Of shape (n_actions, n_edges)."""
    loss_scale: np.ndarray
    """γ, of shape (n_actions, n_nodes), or one row for all actions."""
    output_kernel: np.ndarray
    """The squared norm of each score's output feature; 0 holds that score at 0."""
    cost: float
    """C / n_actions."""
    class_weight: float
    arc_loss: float
    separates_order: bool


class StepBatch(NamedTuple):
    """Consecutive steps. Step k reads `read_rows[r] @ weights` and updates `weights` by `write_rows[r]`."""

    actions: np.ndarray
    row_indices: np.ndarray
    """r of each step."""
    read_rows: SparseRows
    write_rows: SparseRows
    weights: np.ndarray


class Workspace(NamedTuple):
    """One action's vectors. The first four have the shape (n_scores,)."""

    scores: np.ndarray
    losses: np.ndarray
    """The loss of each label, up to a constant for each node and edge."""
    augmented_scores: np.ndarray
    direction: np.ndarray
    ranks: np.ndarray
    order_slacks: np.ndarray
    """By how much each edge's order violates its margin, with `separates_order`."""


class DualState(NamedTuple):
    """The dual variables, with a block for each action."""

    variables: np.ndarray
    """α, of shape (n_actions, n_scores)."""
    losses: np.ndarray
    """ℓ, of shape (n_actions,)."""
    squared_norms: np.ndarray
    """‖φ‖² of each action."""


def run_steps(
    problem: Problem, batch: StepBatch, dual: DualState, workspace: Workspace, infer: Inference
) -> None:
    """Take a Frank-Wolfe step for each action of `batch`, in compiled code unless `infer` is Python's."""
    if isinstance(infer, CompiledInference):
        _run_compiled_steps(problem, batch, dual, workspace, infer.method)
        return
    for action, row_index in zip(batch.actions, batch.row_indices, strict=True):
        multiply_row(batch.read_rows, row_index, batch.weights, workspace.scores)
        _augment_scores(problem, action, workspace)
        infer(workspace.augmented_scores, workspace.ranks)
        if _update_dual(problem, action, dual, workspace):
            add_outer_product(batch.write_rows, row_index, workspace.direction, batch.weights)


@compile_kernel
def _run_compiled_steps(
    problem: Problem, batch: StepBatch, dual: DualState, workspace: Workspace, method: int
) -> None:
    for step in range(len(batch.actions)):
        action, row_index = batch.actions[step], batch.row_indices[step]
        multiply_row(batch.read_rows, row_index, batch.weights, workspace.scores)
        _augment_scores(problem, action, workspace)
        if len(problem.graph.endpoints):
            infer_ranks(problem.graph, method, workspace.augmented_scores, workspace.ranks)
        else:  # Without edges, nodes are independent and their order has no effect.
            for node in range(len(workspace.ranks)):
                workspace.ranks[node] = workspace.augmented_scores[node] > 0
        if _update_dual(problem, action, dual, workspace):
            add_outer_product(batch.write_rows, row_index, workspace.direction, batch.weights)


@compile_vectorized
def _augment_scores(problem: Problem, action: int, workspace: Workspace) -> None:
    """Write the action's losses, and class weight · (score + loss), to the workspace."""
    scores, losses, augmented_scores, _, _, order_slacks = workspace
    endpoints, directed = problem.graph.endpoints, problem.graph.directed
    active, labels = problem.active[action], problem.labels[action]
    loss_scale = problem.loss_scale[action % len(problem.loss_scale)]
    n_nodes, arc_loss = len(active), np.float32(problem.arc_loss)
    class_weight, extra_weight = np.float32(problem.class_weight), np.float32((problem.class_weight - 1) / 2)
    for node in range(n_nodes):
        loss = loss_scale[node] + arc_loss  # The root arc is wrong whenever its node is, and has γ = 1.
        losses[node] = -loss if active[node] else loss
        node_weight = class_weight if active[node] else np.float32(1)
        augmented_scores[node] = node_weight * (scores[node] + losses[node])
    for edge in range(len(labels)):
        offset = np.uint64(n_nodes + N_LABELS * edge)  # Unsigned, so numba skips its negative-index test.
        forward, backward = offset + np.uint64(FORWARD), offset + np.uint64(BACKWARD)
        source, target, label = endpoints[2 * edge], endpoints[2 * edge + 1], labels[edge]
        weight = np.float32(1) + extra_weight * np.float32(active[source] + active[target])
        for index in range(FORWARD):
            augmented_scores[offset + np.uint64(index)] = weight * scores[offset + np.uint64(index)]

        # The margin of the order is the edge weight, which is the scale of the edge's scores.
        order_sign = np.float32(label == FORWARD) - np.float32(label == BACKWARD)
        backward_loss = order_sign * problem.output_kernel[forward] * np.float32(problem.separates_order / 2)
        forward_loss = -backward_loss
        if arc_loss:
            forward_loss += arc_loss * loss_scale[source] * np.float32(-1 if label in (FORWARD, TIED) else 1)
            if not directed:
                backward_loss += arc_loss * loss_scale[target] * np.float32(-1 if label >= BACKWARD else 1)
        losses[forward], losses[backward] = forward_loss, backward_loss
        forward_score = weight * (scores[forward] + forward_loss)
        backward_score = weight * (scores[backward] + backward_loss)
        if problem.separates_order or label == TIED:
            order_slacks[edge] = order_sign * (backward_score - forward_score)
            forward_score = backward_score = (forward_score + backward_score) / np.float32(2)
        augmented_scores[forward], augmented_scores[backward] = forward_score, backward_score


@compile_vectorized
def _update_dual(problem: Problem, action: int, dual: DualState, workspace: Workspace) -> bool:
    """Move the action's dual block towards the response in `workspace.ranks`, by exact line search.

    Returns whether the block moved. If so, `workspace.direction` holds its change times the output kernel.
    """
    scores, losses, _, direction, ranks, order_slacks = workspace
    endpoints, output_kernel = problem.graph.endpoints, problem.output_kernel
    active, labels, variables = problem.active[action], problem.labels[action], dual.variables[action]
    n_nodes, cost = len(active), np.float32(problem.cost)
    active_cost = np.float32(problem.cost * problem.class_weight)
    extra_cost = (active_cost - cost) / np.float32(2)

    # The vertex of the dual block: cost · class weight · (ψ(true) - ψ(predicted)).
    for node in range(n_nodes):
        error = np.float32(active[node]) - np.float32(ranks[node] > 0)
        direction[node] = (active_cost if active[node] else cost) * error
    for edge in range(len(labels)):
        offset = np.uint64(n_nodes + N_LABELS * edge)
        source, target, true_label = endpoints[2 * edge], endpoints[2 * edge + 1], labels[edge]
        weight = cost + extra_cost * np.float32(active[source] + active[target])
        source_active, target_active = ranks[source] > 0, ranks[target] > 0
        predicted_label = (
            PN * source_active + target_active + (target_active & (ranks[target] < ranks[source]))
        )
        for label in range(FORWARD):
            error = np.float32(true_label == label) - np.float32(predicted_label == label)
            direction[offset + np.uint64(label)] = weight * error
        forward_error = np.float32(true_label == FORWARD) - np.float32(predicted_label == FORWARD)
        backward_error = np.float32(true_label >= BACKWARD) - np.float32(predicted_label == BACKWARD)
        if problem.separates_order or true_label == TIED:
            mean_error = (forward_error + backward_error) / np.float32(2)
            order_sign = np.float32(true_label == FORWARD) - np.float32(true_label == BACKWARD)
            order_error = order_sign * np.float32(order_slacks[edge] > 0)
            forward_error, backward_error = mean_error + order_error, mean_error - order_error
        direction[offset + np.uint64(FORWARD)] = weight * forward_error
        direction[offset + np.uint64(BACKWARD)] = weight * backward_error

    vertex_loss = slope = squared_norm = np.float32(0)
    for index in range(len(direction)):
        vertex_loss -= direction[index] * losses[index]
        direction[index] -= variables[index]
        slope += direction[index] * scores[index]
        squared_norm += output_kernel[index] * direction[index] * direction[index]
    gap = vertex_loss - dual.losses[action] - slope
    if gap <= 0:
        return False
    curvature = squared_norm * dual.squared_norms[action]
    step_size = np.float32(1 if gap >= curvature else gap / curvature)
    dual.losses[action] += step_size * (vertex_loss - dual.losses[action])
    for index in range(len(direction)):
        variables[index] += step_size * direction[index]
        direction[index] *= step_size * output_kernel[index]
    return True


@compile_kernel
def bound_total_slack(problem: Problem, rows: SparseRows, weights: np.ndarray, workspace: Workspace) -> float:
    """Return an upper bound on Σ ξ_i, from the MPLP bound on loss-augmented inference."""
    n_actions, n_nodes = problem.active.shape
    augmented_scores, beliefs = workspace.augmented_scores, np.empty(n_nodes)
    total_slack = 0.0
    for action in range(n_actions):
        multiply_row(rows, action, weights, workspace.scores)
        _augment_scores(problem, action, workspace)
        slack = pass_messages(problem.graph, augmented_scores, beliefs, MPLP_SWEEPS, np.bool_(True))
        for node in range(n_nodes):
            slack -= augmented_scores[node] * problem.active[action, node]
        for edge, label in enumerate(problem.labels[action]):
            slack -= augmented_scores[n_nodes + N_LABELS * edge + min(label, BACKWARD)]
            slack += max(workspace.order_slacks[edge], 0.0)
        total_slack += max(slack, 0.0)
    return total_slack


def allocate_workspace(graph: Graph) -> Workspace:
    """Allocate the vectors that every step reuses."""
    scores, losses, augmented_scores, direction = np.zeros((4, graph.n_scores), np.float32)
    ranks = np.zeros(graph.n_nodes, np.int32)
    order_slacks = np.zeros(len(graph.edges), np.float32)
    return Workspace(scores, losses, augmented_scores, direction, ranks, order_slacks)
