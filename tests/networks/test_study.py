from dataclasses import replace
from itertools import combinations
from typing import get_args

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies
from networks.reference import SEEDS, generate_graph, generate_times
from scipy import sparse, stats

from interplay import SPIN, InputError
from interplay.io.storage import FileFormat
from interplay.networks import evaluate_network, read_network
from interplay.networks.cross_validation import ModelScores, cross_validate_model, load_scores, score_fold
from interplay.networks.data import NetworkData
from interplay.networks.graph import build_graph, find_focal_nodes, shuffle_nodes
from interplay.networks.influence import fit_spin_influence
from interplay.networks.study import compare_models, compute_neighbour_correlation
from interplay.networks.synthetic import generate_network
from interplay.settings.networks import ModelName

FIXED_PARAMETERS = {"C": 10, "class_weight": 1.5, "edge_weight": 0.1, "max_iter": 3}


def permute_edge_list(rng, edges):
    """Reverse some pairs, repeat some, and shuffle the rows."""
    return rng.permutation(rng.permuted(np.vstack([edges, edges[: len(edges) // 2]]), axis=1))


@settings(max_examples=3)
@given(SEEDS)
def test_study_is_invariant_to_order_and_orientation_of_undirected_edges(seed):
    rng = np.random.default_rng(seed)
    edges = np.vstack([generate_graph(rng, 6).edges, [(0, 1)]])
    times = generate_times(rng, 12, 6, n_distinct=2)
    actions, nodes = np.nonzero(times)
    events = pd.DataFrame({"action": actions, "node": nodes, "time": times[actions, nodes]})
    features = pd.DataFrame({"action": range(12), "size": rng.random(12)})
    first, second = (
        evaluate_network(
            read_network(pd.DataFrame(pairs, columns=["source", "target"]), events, features),
            get_args(ModelName),
            folds=2,
            **FIXED_PARAMETERS,
        )
        for pairs in (edges, permute_edge_list(rng, edges))
    )
    for name in first.tables:
        tables = [
            study.tables[name].drop(columns="train_seconds", errors="ignore") for study in (first, second)
        ]
        pd.testing.assert_frame_equal(*tables, check_exact=True)
    assert (first.model.weights_ == second.model.weights_).all()


@given(SEEDS, strategies.sampled_from(["greedy", "sdp"]), strategies.booleans())
def test_estimator_is_invariant_to_order_and_orientation_of_undirected_edges(seed, inference, reorder):
    rng = np.random.default_rng(seed)
    edges, times = generate_graph(rng, 6).edges, generate_times(rng, 10, 6, n_distinct=2)
    features = rng.random((10, 3))
    first, second = (
        SPIN(pairs, inference=inference, reorder=reorder, random_state=0, **FIXED_PARAMETERS).fit(
            features, times
        )
        for pairs in (edges, permute_edge_list(rng, edges))
    )
    pd.testing.assert_frame_equal(first.predict_response(features), second.predict_response(features))
    assert (first.influence() == second.influence()).all()


@given(SEEDS)
def test_edges_that_are_only_tied_score_the_same_in_both_directions(seed):
    rng = np.random.default_rng(seed)
    graph = generate_graph(rng, 6)
    forward, backward = np.split(fit_spin_influence(graph, generate_times(rng, 60, 6, n_distinct=1)), 2)
    assert (forward == backward).all()


@pytest.mark.parametrize("first_node", [0, 1])
def test_direction_is_learned_from_ordered_responses_among_ties(first_node):
    ordered = [1, 2] if first_node == 0 else [2, 1]
    times = np.array([[1, 1]] * 80 + [ordered] * 10 + [[0, 0]] * 10, float)
    assert fit_spin_influence(build_graph([(0, 1)], 2), times).argmax() == first_node
    assert SPIN([(0, 1)], random_state=0).fit(None, times).predict(None).tolist() == [ordered]


@pytest.mark.parametrize("model", ["spin", "svm", "mmcrf", "ridge", "frequency"])
def test_predictions_are_independent_of_held_out_responses(model):
    data = generate_network(12, 60)
    train, test = data.select_actions(np.arange(40)), data.select_actions(np.arange(40, 60))
    inverted_test = replace(test, times=(test.times == 0) * 1.0)
    first, second = (
        score_fold(train, held_out, model, {"max_iter": 5}, 0) for held_out in (test, inverted_test)
    )
    assert first.ranks.any()
    assert (first.ranks == second.ranks).all()
    assert first.settings == second.settings


@pytest.mark.parametrize("model", ["spin", "spin_shuffled"])
def test_cross_validation_is_independent_of_thread_count(model):
    data = generate_network(12, 60)
    serial, parallel = (
        cross_validate_model(data, model, {"max_iter": 5}, 3, 0, n_threads) for n_threads in (1, 2)
    )
    assert replace(serial, metrics={}) == replace(parallel, metrics={})


def test_metrics_table_gives_the_standard_deviation_over_folds():
    tables = evaluate_network(generate_network(12, 60), ["empty"], folds=3, **FIXED_PARAMETERS).tables
    metrics, folds = tables["metrics"].set_index("model"), tables["fold_metrics"].groupby("model")
    assert metrics.index.tolist() == ["spin", "spin_shuffled", "empty"]
    assert metrics["node_accuracy_sd"].to_dict() == pytest.approx(folds["node_accuracy"].std().to_dict())
    # The folds have equal sizes, so pooled accuracy is their mean.
    assert metrics["node_accuracy"].to_dict() == pytest.approx(folds["node_accuracy"].mean().to_dict())
    assert (metrics["node_accuracy_sd"] > 0).all()


def test_intervals_match_their_formulas():
    fold_scores = {
        "spin": [61, 64, 62, 66, 60],
        "spin_shuffled": [60, 61, 60, 62, 60],
        "ridge": [60, 61, 60, 62, 60],
    }
    model_scores = [
        ModelScores(model, {}, [{"node_f1": score, "relay_f1": 0} for score in scores], [], None)
        for model, scores in fold_scores.items()
    ]
    table = compare_models(model_scores).query("metric == 'node_f1'").set_index("model")
    deviation = np.std([1, 3, 2, 4, 0], ddof=1)
    for model, variance_factor in {"ridge": 1 / 5 + 1 / 4, "spin_shuffled": 1 / 5 + 1}.items():
        expected = stats.t.interval(0.95, 4, 2, deviation * np.sqrt(variance_factor))
        assert table.loc[model, ["low", "high"]].tolist() == pytest.approx(expected)


@given(SEEDS, strategies.booleans())
def test_shuffling_keeps_the_degree_sequence(seed, directed):
    rng = np.random.default_rng(seed)
    graph = generate_graph(rng, 12, directed)
    shuffled = shuffle_nodes(graph, rng)
    assert sorted(np.diff(shuffled.indptr)) == sorted(np.diff(graph.indptr))
    assert (shuffled.edges != graph.edges).any()


def test_shuffled_control_detects_informative_graph():
    """The third node of each triangle is the XOR of two words, which only its edges can express."""
    words = np.random.default_rng(0).integers(2, size=(200, 12))
    times = np.c_[words, 2 * (words[:, ::2] ^ words[:, 1::2])].astype(float)
    graph = build_graph([pair for k in range(6) for pair in combinations([2 * k, 2 * k + 1, 12 + k], 2)], 18)
    labels, focal = list(map(str, range(200))), find_focal_nodes(graph, times)
    features = sparse.csr_array(words * 2.0)
    data = NetworkData(graph, labels[:18], labels, times, features, np.ones(200, bool), focal)
    study = evaluate_network(data, [], C=1000, class_weight=1, edge_weight=1, max_iter=20)
    assert study.tables["differences"].set_index("metric").loc["node_f1", "low"] > 0


@pytest.mark.slow
def test_shuffled_control_keeps_its_false_positive_rate():
    parameters, tables = FIXED_PARAMETERS | {"max_iter": 6}, []
    for seed in range(100):
        data = generate_network(20, 100, seed)
        graph = shuffle_nodes(data.graph, np.random.default_rng(10**6 + seed))
        data = replace(data, graph=graph, focal=find_focal_nodes(graph, data.times))
        model_scores = [
            cross_validate_model(data, model, parameters, 5, seed) for model in ("spin", "spin_shuffled")
        ]
        tables.append(compare_models(model_scores))
    assert pd.concat(tables).query("low > 0").groupby("metric").size().le(5).all()


def test_neighbour_correlation_is_significant_without_node_f1_gain():
    study = evaluate_network(generate_network(n_actions=200), [], **FIXED_PARAMETERS)
    difference = study.tables["differences"].set_index("metric").loc["node_f1"]
    assert difference["low"] < 0 < difference["high"]
    assert study.summary["neighbour_correlation"]["p_value"] == 0.001


def test_neighbour_correlation_matches_numpy_and_has_uniform_null_p_values(monkeypatch):
    monkeypatch.setattr("interplay.networks.study.N_PERMUTATIONS", 39)
    data, rng = generate_network(n_actions=100), np.random.default_rng(0)
    active = data.times > 0
    expected = np.corrcoef(active[:, active.any(axis=0)].T)
    graph = generate_graph(rng, len(expected))
    observed = compute_neighbour_correlation(graph, active[:, active.any(axis=0)], 0)["observed"]
    assert observed == pytest.approx(expected[tuple(graph.edges.T)].mean())
    p_values = [
        compute_neighbour_correlation(shuffle_nodes(data.graph, rng), active, seed)["p_value"]
        for seed in range(1, 101)
    ]
    assert stats.kstest(p_values, "uniform").pvalue > 0.01


def test_order_is_learned_despite_false_activations():
    """Both nodes respond to 45% of the actions, in the same order in two thirds of these."""
    times = np.array([[2, 1]] * 120 + [[1, 2]] * 60 + [[0, 0]] * 220)
    for seed in range(8):
        assert SPIN([(0, 1)], random_state=seed).fit(None, times).predict(None).tolist() == [[2, 1]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": ["rigde"]}, "model must be 'spin', .* got 'rigde'"),
        ({"folds": 1}, r"folds must be an int in \[2, 100\]; got 1"),
        ({"folds": 30}, "folds=30 needs at least 30 actions; got 20"),
    ],
)
def test_evaluate_network_rejects_invalid_options(options, message):
    with pytest.raises(InputError, match=message):
        evaluate_network(generate_network(10, 20), **options)


def test_format_1_fold_scores_load(tmp_path):
    outcome = {"model": "ridge", "metrics": {"node_f1": 50}, "folds": [{"alpha": 1}], "responses": None}
    FileFormat("network folds").save(tmp_path / "ridge.npz", {"outcomes": [outcome]})
    assert load_scores(tmp_path / "ridge.npz") == [
        ModelScores("ridge", {"node_f1": 50}, [], [{"alpha": 1}], None)
    ]
