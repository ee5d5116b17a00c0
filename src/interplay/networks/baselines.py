"""The models that SPIN is compared with. Each learns from encoded features, and is tuned as SPIN is.

None of them learns an order of the nodes, so each ranks its active nodes by descending score.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import ridge_regression

from interplay.networks.feature_matrix import (
    FeatureMatrix,
    SparseRows,
    add_outer_product,
    compile_vectorized,
    multiply_row,
)
from interplay.networks.frank_wolfe import build_problem, choose_pass_count, predict_rows, solve_problem
from interplay.networks.graph import BACKWARD, FORWARD, Graph, compute_edge_labels, mark_relays
from interplay.networks.inference import MAX_PRODUCT, MAX_PRODUCT_SWEEPS, CompiledInference, pass_messages
from interplay.networks.metrics import compute_f1, find_best_threshold
from interplay.networks.tuning import C_GRID, Hyperparameters, Subset, Validation, search_grid

# Maps features to node scores of shape (n_actions, n_nodes), positive for an active node.
NodeScorer = Callable[[FeatureMatrix], np.ndarray]

RIDGE_ALPHA_GRID = (0.01, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 1e3, 1e4)
MAX_SPARSE_DENSITY = 0.02


class Baseline(NamedTuple):
    """A fitted baseline, with the hyperparameters that were chosen."""

    predict: Callable[[FeatureMatrix], tuple[np.ndarray, np.ndarray]]
    """Returns the nodes' ranks and the edges' labels."""
    settings: Hyperparameters


def fit_empty_baseline(graph: Graph, features: FeatureMatrix, times: np.ndarray, seed: int) -> Baseline:
    """Predict that no node responds, which shows the accuracy of doing nothing."""
    return _build_baseline(graph, lambda test: np.zeros((test.n_actions, graph.n_nodes)), {})


def fit_frequency_baseline(graph: Graph, features: FeatureMatrix, times: np.ndarray, seed: int) -> Baseline:
    """Predict the nodes that respond most often, whatever the action, with a threshold chosen for F1."""
    active = times > 0
    validation = Validation(features, active, seed)
    held_out_rates = validation.predict_validation_actions(
        lambda train, test: np.tile(active[train.indices].mean(axis=0), (len(test.indices), 1))
    )
    threshold, _ = find_best_threshold(validation.true_active, held_out_rates)
    scores = active.mean(axis=0) - threshold
    return _build_baseline(graph, lambda test: np.tile(scores, (test.n_actions, 1)), {"cut": threshold})


def fit_ridge_baseline(graph: Graph, features: FeatureMatrix, times: np.ndarray, seed: int) -> Baseline:
    """Fit a ridge regression per node, with the penalty and one threshold for all nodes chosen for F1."""
    active = times > 0
    validation = Validation(features, active, seed)
    is_dense = features.matrix.nnz > MAX_SPARSE_DENSITY * features.n_actions * features.n_features

    def fit_scorer(train: Subset, alpha: float) -> NodeScorer:
        matrix = train.features.matrix.astype(float)
        rates = active[train.indices].mean(axis=0)
        residuals = active[train.indices] - rates
        weights = ridge_regression(
            matrix.toarray() if is_dense else matrix, residuals, alpha, solver="cholesky"
        )
        return lambda test: test.matrix @ np.atleast_2d(weights).T + rates

    @cache
    def tune_threshold(alpha: float) -> tuple[float, float]:
        scores = validation.predict_validation_actions(
            lambda train, test: fit_scorer(train, alpha)(test.features)
        )
        return find_best_threshold(validation.true_active, scores)

    best = search_grid(lambda alpha: tune_threshold(alpha)[1], {"alpha": RIDGE_ALPHA_GRID}, {"alpha": 10.0})
    alpha = best["alpha"]
    threshold, _ = tune_threshold(alpha)
    score_nodes = fit_scorer(_select_all_actions(features), alpha)
    return _build_baseline(
        graph, lambda test: score_nodes(test) - threshold, {"alpha": alpha, "cut": threshold}
    )


def fit_svm_baseline(graph: Graph, features: FeatureMatrix, times: np.ndarray, seed: int) -> Baseline:
    """Fit the paper's independent linear SVMs, one per node and one per arc. C is chosen on the nodes."""
    active, n_passes = times > 0, choose_pass_count(len(times))

    def fit_scorer(train: Subset, C: float) -> NodeScorer:
        node_weights = fit_linear_svms(train.features, active[train.indices], C, n_passes, seed)
        return lambda test: test.matrix @ node_weights

    settings = _tune_regularization(fit_scorer, Validation(features, active, seed), initial_C=1e3)
    targets = np.hstack([active, mark_relays(graph, compute_edge_labels(graph, times))])
    weights = fit_linear_svms(features, targets, settings["C"], n_passes, seed)

    def predict_responses(test: FeatureMatrix) -> tuple[np.ndarray, np.ndarray]:
        node_scores, arc_scores = np.hsplit(test.matrix @ weights, [graph.n_nodes])
        ranks = _rank_by_score(node_scores)
        labels = compute_edge_labels(graph, ranks)
        forward, backward = (
            (arc_scores, np.zeros_like(arc_scores)) if graph.directed else np.hsplit(arc_scores, 2)
        )
        # An arc's own classifier overrules those of its nodes, unless both directions score the same.
        is_relay = (labels >= FORWARD) | (np.maximum(forward, backward) > 0)
        labels[is_relay & (forward > backward)] = FORWARD
        labels[is_relay & (forward < backward)] = BACKWARD
        return ranks, labels

    return Baseline(predict_responses, settings)


def fit_mmcrf_baseline(graph: Graph, features: FeatureMatrix, times: np.ndarray, seed: int) -> Baseline:
    """Fit the max-margin CRF: four unordered labels per edge, no root, and loopy max-product inference."""
    active, n_passes = times > 0, choose_pass_count(len(times))
    labels = np.minimum(compute_edge_labels(graph, times), np.uint8(FORWARD))
    output_kernel = np.r_[np.zeros(graph.n_nodes), np.tile([1, 1, 1, 1, 0], len(graph.edges))]

    def compute_beliefs(scores: np.ndarray, beliefs: np.ndarray) -> None:
        pass_messages(graph, scores, beliefs, MAX_PRODUCT_SWEEPS, False)

    def fit_scorer(train: Subset, C: float) -> NodeScorer:
        problem = build_problem(graph, active[train.indices], labels[train.indices], output_kernel, C)
        infer = CompiledInference(graph, MAX_PRODUCT)
        weights = solve_problem(problem, train.features, infer, n_passes, seed).weights
        return lambda test: predict_rows(test, weights, compute_beliefs, graph.n_nodes, float)

    settings = _tune_regularization(fit_scorer, Validation(features, active, seed), initial_C=10.0)
    return _build_baseline(graph, fit_scorer(_select_all_actions(features), settings["C"]), settings)


BASELINES = {
    "svm": fit_svm_baseline,
    "mmcrf": fit_mmcrf_baseline,
    "ridge": fit_ridge_baseline,
    "frequency": fit_frequency_baseline,
    "empty": fit_empty_baseline,
}


def fit_linear_svms(
    features: FeatureMatrix, targets: np.ndarray, C: float, n_passes: int, seed: int
) -> np.ndarray:
    """Minimise ½‖w‖² + C · mean hinge loss for each column of `targets`, by dual coordinate descent.

    Returns weights of shape (n_features, n_targets). All columns share each read of a row, which is far
    faster than a liblinear call per column.
    """
    signs = np.ascontiguousarray(np.where(targets, np.int8(1), np.int8(-1)))
    n_actions, n_targets = signs.shape
    rng, cost = np.random.default_rng(seed), np.float32(C / n_actions)
    weights = np.zeros((features.n_features, n_targets), np.float32)
    duals, weight_sum = np.zeros(signs.shape, np.float32), np.zeros_like(weights)
    for pass_index in range(n_passes):
        actions = rng.permutation(n_actions)
        _run_svm_pass(features.rows, features.squared_norms, signs, cost, actions, weights, duals)
        if pass_index >= n_passes // 2:
            weight_sum += weights
    return weight_sum / (n_passes - n_passes // 2)


@compile_vectorized
def _run_svm_pass(
    rows: SparseRows,
    squared_norms: np.ndarray,
    signs: np.ndarray,
    cost: np.float32,
    actions: np.ndarray,
    weights: np.ndarray,
    duals: np.ndarray,
) -> None:
    scores, update = np.empty(weights.shape[1], np.float32), np.empty(weights.shape[1], np.float32)
    for action in actions:
        multiply_row(rows, action, weights, scores)
        for target in range(len(scores)):
            sign, dual = signs[action, target], duals[action, target]
            unclipped_dual = dual + (1 - sign * scores[target]) / squared_norms[action]
            duals[action, target] = min(max(unclipped_dual, 0.0), cost)
            update[target] = (duals[action, target] - dual) * sign
        add_outer_product(rows, action, update, weights)


def _tune_regularization(
    fit_scorer: Callable[[Subset, float], NodeScorer], validation: Validation, initial_C: float
) -> Hyperparameters:
    @cache
    def compute_score(C: float) -> float:
        scores = validation.predict_validation_actions(
            lambda train, test: fit_scorer(train, C)(test.features)
        )
        return compute_f1(validation.true_active, scores > 0)

    return search_grid(compute_score, {"C": C_GRID}, {"C": initial_C})


def _select_all_actions(features: FeatureMatrix) -> Subset:
    return Subset(np.arange(features.n_actions), features)


def _build_baseline(graph: Graph, score_nodes: NodeScorer, settings: Hyperparameters) -> Baseline:
    def predict_responses(test: FeatureMatrix) -> tuple[np.ndarray, np.ndarray]:
        ranks = _rank_by_score(score_nodes(test))
        return ranks, compute_edge_labels(graph, ranks)

    return Baseline(predict_responses, settings)


def _rank_by_score(scores: np.ndarray) -> np.ndarray:
    """Rank the nodes of positive score, the highest first."""
    ranks = np.empty(scores.shape, np.int32)
    order = np.argsort(-scores, axis=1, kind="stable")
    np.put_along_axis(ranks, order, np.arange(1, scores.shape[1] + 1), axis=1)
    return ranks * (scores > 0)
