import numpy as np
import pytest
from hypothesis import given, strategies
from networks.reference import LABEL_NAMES, SEEDS, generate_graph, generate_times, get_label_name
from sklearn.metrics import accuracy_score, f1_score

from interplay.networks.graph import build_graph, compute_edge_labels, find_focal_nodes
from interplay.networks.metrics import (
    compute_accuracy,
    compute_f1,
    compute_precision_at_k,
    count_outcomes,
    divide_counts,
    find_best_threshold,
)


def find_reachable_nodes(graph, start_nodes, node_mask):
    reached = {node for node in start_nodes if node_mask[node]}
    arcs = [*graph.edges, *graph.edges[:, ::-1]]
    for _ in range(graph.n_nodes):
        reached |= {target for source, target in arcs if source in reached and node_mask[target]}
    return reached


def compute_metrics(graph, times, ranks):
    times, ranks = np.array(times), np.array(ranks)
    counts = count_outcomes(
        graph, times, find_focal_nodes(graph, times), ranks, compute_edge_labels(graph, ranks)
    )
    return {name: divide_counts(*pair) for name, pair in counts.items()}


@given(SEEDS)
def test_node_metrics_match_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    true, scores = rng.random((6, 5)) < 0.4, rng.random((6, 5)).round(1)
    predicted = scores > 0.5
    assert compute_f1(true, predicted) == pytest.approx(f1_score(true, predicted, average="micro"))
    assert compute_accuracy(true, predicted) == pytest.approx(accuracy_score(true.ravel(), predicted.ravel()))
    threshold, best_f1 = find_best_threshold(true, scores)
    assert best_f1 == pytest.approx(max(compute_f1(true, scores >= score) for score in scores.ravel()))
    assert best_f1 == pytest.approx(compute_f1(true, scores > threshold))


@given(SEEDS, strategies.booleans())
def test_labels_focal_nodes_and_psc_match_their_definitions(seed, directed):
    rng = np.random.default_rng(seed)
    graph = generate_graph(rng, 8, directed, density=0.25)
    times, ranks = generate_times(rng, 5, 8), generate_times(rng, 5, 8, n_distinct=10**9)
    focal, labels, covered_count = find_focal_nodes(graph, times), compute_edge_labels(graph, times), 0
    for action, row in enumerate(times):
        expected_labels = [get_label_name(row[source], row[target]) for source, target in graph.edges]
        assert [LABEL_NAMES[label] for label in labels[action]] == expected_labels
        components = {node: list(find_reachable_nodes(graph, [node], row)) for node in np.flatnonzero(row)}
        expected_focal = [node for node, component in components.items() if row[node] == row[component].min()]
        assert np.flatnonzero(focal[action]).tolist() == expected_focal
        covered_count += len(find_reachable_nodes(graph, expected_focal, (row > 0) == (ranks[action] > 0)))
    assert compute_metrics(graph, times, ranks)["psc"] == pytest.approx(covered_count / times.size)


@pytest.mark.parametrize(("directed", "expected"), [(False, (1 / 3, 2 / 5)), (True, (2 / 3, 2 / 3))])
def test_edge_metrics_match_a_worked_example(directed, expected):
    graph = build_graph([(0, 1), (1, 2), (3, 2)], 4, directed)
    # Directed, the arc (3, 2) has no feature in either response, which makes its two states one label.
    metrics = compute_metrics(graph, [[1, 2, 3, 4]], [[2, 3, 1, 0]])
    assert (metrics["edge_accuracy"], metrics["relay_f1"]) == pytest.approx(expected)


@pytest.mark.parametrize(("ranks", "expected"), [([1, 2], 1), ([2, 1], 1), ([1, 0], 0), ([0, 0], 0)])
def test_tie_matches_either_direction(ranks, expected):
    metrics = compute_metrics(build_graph([(0, 1)], 2), [[5, 5]], [ranks])
    assert metrics["edge_accuracy"] == metrics["relay_f1"] == expected


def test_precision_averages_over_tied_scores():
    scores, true = np.array([5, 3, 3, 3, 1.0]), np.array([1, 1, 0, 0, 1], bool)
    precisions = compute_precision_at_k(scores, true, np.array([0.2, 0.4, 0.8, 1]))
    assert precisions == pytest.approx([1, 2 / 3, 1 / 2, 3 / 5])
