"""Metrics of predicted responses. All are pooled over actions, and lie in [0, 1]."""

import numpy as np

from interplay.networks.graph import (
    BACKWARD,
    FORWARD,
    NP,
    TIED,
    Graph,
    compute_edge_labels,
    label_components,
    mark_relays,
)


def compute_f1(true: np.ndarray, predicted: np.ndarray) -> float:
    """Micro-averaged F1 of two boolean arrays; 1 if both are all false."""
    return divide_counts(*_count_f1(true, predicted))


def compute_accuracy(true: np.ndarray, predicted: np.ndarray) -> float:
    """The fraction of equal entries of two boolean arrays."""
    return divide_counts(*_count_fraction(true == predicted))


NODE_METRICS = {"f1": compute_f1, "accuracy": compute_accuracy}


def find_best_threshold(true: np.ndarray, scores: np.ndarray) -> tuple[float, float]:
    """Return the threshold that gives `scores > threshold` its highest F1, and that F1."""
    sorted_scores, positive_scores = np.sort(scores, axis=None), np.sort(scores[true])
    if not len(positive_scores):
        return float(sorted_scores[-1]), 1.0
    # An optimal threshold lies just below the score of some positive.
    rejected_counts = np.searchsorted(sorted_scores, positive_scores)
    true_positive_counts = len(positive_scores) - np.searchsorted(positive_scores, positive_scores)
    f1_scores = 2 * true_positive_counts / (len(positive_scores) + len(sorted_scores) - rejected_counts)
    index = rejected_counts[f1_scores.argmax()]
    threshold = (sorted_scores[index - 1] + sorted_scores[index]) / 2 if index else sorted_scores[0] - 1
    return float(threshold), float(f1_scores.max())


def count_outcomes(
    graph: Graph, times: np.ndarray, focal: np.ndarray, ranks: np.ndarray, edge_labels: np.ndarray
) -> dict[str, tuple[int, int]]:
    """Return the numerator and the denominator of each metric, so that folds can be pooled.

    `times`, `focal` and the predicted `ranks` have the shape (n_actions, n_nodes), and the predicted
    `edge_labels` (n_actions, n_edges).
    """
    true_active, predicted_active = times > 0, ranks > 0
    is_correct = true_active == predicted_active

    # The order of tied nodes is unknown, so either predicted direction matches it.
    true_labels = compute_edge_labels(graph, times)
    true_labels = np.where(true_labels == TIED, np.maximum(edge_labels, np.uint8(FORWARD)), true_labels)
    is_edge_correct = true_labels == edge_labels
    if graph.directed:  # An arc's two states without a feature are one label.
        is_edge_correct |= np.isin(true_labels, [NP, BACKWARD]) & np.isin(edge_labels, [NP, BACKWARD])

    # PSC counts the nodes that are joined to a focal node through correctly labelled nodes.
    components = label_components(graph, is_correct)
    is_reached = np.zeros(components.size, bool)
    is_reached[components[focal & is_correct]] = True
    return {
        "node_accuracy": _count_fraction(is_correct),
        "node_f1": _count_f1(true_active, predicted_active),
        "edge_accuracy": _count_fraction(is_edge_correct),
        "relay_f1": _count_f1(mark_relays(graph, true_labels), mark_relays(graph, edge_labels)),
        "psc": _count_fraction(is_reached[components]),
    }


def divide_counts(numerator: int, denominator: int) -> float:
    """A metric from its counts; 1 where there is nothing to get wrong."""
    return float(numerator / denominator) if denominator else 1.0


def compute_precision_at_k(scores: np.ndarray, true: np.ndarray, fractions: np.ndarray) -> np.ndarray:
    """Return the precision of the top `fractions` of a ranking, averaged over all orders of tied scores."""
    _, tie_groups, group_sizes = np.unique(-scores, return_inverse=True, return_counts=True)
    group_hits = np.bincount(tie_groups, true)
    top_counts = np.maximum(1, np.round(fractions * len(scores)))
    return np.interp(top_counts, np.r_[0, group_sizes.cumsum()], np.r_[0, group_hits.cumsum()]) / top_counts


def _count_fraction(mask: np.ndarray) -> tuple[int, int]:
    return int(np.count_nonzero(mask)), mask.size


def _count_f1(true: np.ndarray, predicted: np.ndarray) -> tuple[int, int]:
    positive_count = np.count_nonzero(true) + np.count_nonzero(predicted)
    return int(2 * np.count_nonzero(true & predicted)), int(positive_count)
