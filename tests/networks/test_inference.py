from itertools import product

import numpy as np
import pytest
import scs
from hypothesis import given, strategies
from networks.reference import (
    SEEDS,
    compute_psi,
    find_max_score,
    generate_graph,
    generate_scores,
    run_inference,
)
from scipy import sparse

from interplay.networks.graph import BACKWARD, FORWARD, N_LABELS, NP, PN, build_graph
from interplay.networks.inference import (
    GREEDY,
    CompiledInference,
    ReorderingInference,
    pass_messages,
    reorder_nodes,
)
from interplay.networks.sdp import SDPInference


def view_edge_scores(graph, scores):
    return scores[graph.n_nodes :].reshape(-1, N_LABELS)


def generate_unordered_scores(rng, graph):
    scores = generate_scores(rng, graph)
    view_edge_scores(graph, scores)[:, BACKWARD] = view_edge_scores(graph, scores)[:, FORWARD]
    return scores


def find_max_unordered_score(graph, scores):
    return max(compute_psi(graph, active) @ scores for active in product([0, 1], repeat=graph.n_nodes))


def score_inference(infer, scores):
    return compute_psi(infer.graph, run_inference(infer, scores)) @ scores


def run_naive_greedy(graph, scores):
    ranks = np.zeros(graph.n_nodes, int)
    while True:
        indicators = np.eye(len(ranks), dtype=int)[ranks == 0]
        candidates = [ranks + (ranks.max() + 1) * indicator for indicator in indicators]
        best = max([ranks, *candidates], key=lambda candidate: compute_psi(graph, candidate) @ scores)
        if best is ranks:
            return ranks
        ranks = best


@given(SEEDS, strategies.integers(1, 14), strategies.booleans())
def test_greedy_activates_the_node_of_largest_exact_gain(seed, n_nodes, directed):
    rng = np.random.default_rng(seed)
    graph = generate_graph(rng, n_nodes, directed, density=0.4)
    scores = generate_scores(rng, graph)
    assert (
        run_inference(CompiledInference(graph, GREEDY), scores).tolist()
        == run_naive_greedy(graph, scores).tolist()
    )


@pytest.mark.parametrize("directed", [False, True])
def test_greedy_and_sdp_approach_exhaustive_search(directed):
    rng = np.random.default_rng(0)
    gains = []
    for _ in range(40):
        graph = generate_graph(rng, 5, directed)
        scores = generate_scores(rng, graph)
        methods = [
            CompiledInference(graph, GREEDY),
            ReorderingInference(graph, CompiledInference(graph, GREEDY), averages_directions=False),
            SDPInference(graph, 0),
        ]
        values = [*(score_inference(infer, scores) for infer in methods), find_max_score(graph, scores)]
        gains.append(np.array(values) - compute_psi(graph, np.zeros(5)) @ scores)
    greedy, reordered, sdp, optimum = np.transpose(gains)
    assert (greedy <= reordered + 1e-5).all()
    assert (np.maximum(reordered, sdp) <= optimum + 1e-5).all()
    assert 0.65 * optimum.sum() < greedy.sum() < reordered.sum()
    assert sdp.sum() > 0.9 * optimum.sum()


@given(SEEDS)
def test_reordering_satisfies_acyclic_preferences(seed):
    rng = np.random.default_rng(seed)
    graph = generate_graph(rng, 12)
    true_ranks, ranks = rng.permutation(12), rng.permutation(12).astype(np.int32) + 1
    sources, targets = graph.edges.T
    is_forward = true_ranks[sources] < true_ranks[targets]
    scores = np.zeros(graph.n_scores, np.float32)
    preferred_labels = np.where(is_forward, FORWARD, BACKWARD)
    view_edge_scores(graph, scores)[np.arange(len(sources)), preferred_labels] = rng.uniform(
        0.1, 1, len(sources)
    )
    reorder_nodes(graph, scores, ranks)
    assert ((ranks[sources] < ranks[targets]) == is_forward).all()


def compute_mixing_optimum(graph, scores, seed):
    sdp = SDPInference(graph, seed, tol=1e-8)
    field, coupling = sdp.build_ising_model(scores)
    vectors = sdp.solve_relaxation(field, coupling)
    sources, targets = graph.edges.T
    constant = scores[: graph.n_nodes].sum() / 2 + view_edge_scores(graph, scores)[:, :BACKWARD].sum() / 4
    return constant + field @ vectors[:, 0] + coupling @ (vectors[sources] * vectors[targets]).sum(axis=1)


def compute_scs_optimum(graph, scores):
    """The paper's programme, with the root as node n and diag(Y) = 1, solved through its dual."""
    root = graph.n_nodes
    matrix = np.zeros((root + 1, root + 1))
    for node in range(root):
        matrix[root, [root, node]] += scores[node] / 2
    for (source, target), edge_scores in zip(graph.edges, view_edge_scores(graph, scores), strict=True):
        for (source_sign, target_sign), score in zip(
            product([-1, 1], repeat=2), edge_scores[:4], strict=True
        ):
            signs = np.array([1, source_sign, target_sign, source_sign * target_sign])
            matrix[[root, root, root, source], [root, source, target, target]] += score / 4 * signs
    rows, columns = np.triu_indices(root + 1)
    packed_matrix = (matrix + matrix.T)[rows, columns] / 2 * np.where(rows == columns, 1, np.sqrt(2))
    diagonal = sparse.csc_matrix(np.eye(len(rows))[:, rows == columns])
    problem = {"A": -diagonal, "b": -packed_matrix, "c": np.ones(root + 1)}
    return scs.solve(problem, {"s": [root + 1]}, eps_abs=1e-7, eps_rel=1e-7, verbose=False)["info"]["pobj"]


@given(SEEDS)
def test_mixing_method_matches_scs_and_bounds_every_response(seed):
    rng = np.random.default_rng(seed)
    graph = generate_graph(rng, 7)
    scores = generate_unordered_scores(rng, graph)
    value = compute_mixing_optimum(graph, scores, seed)
    assert value == pytest.approx(compute_scs_optimum(graph, scores), abs=2e-3)
    assert value >= find_max_unordered_score(graph, scores) - 2e-3


@given(SEEDS)
def test_rounding_meets_approximation_ratio_on_non_negative_scores(seed):
    rng = np.random.default_rng(seed)
    graph = generate_graph(rng, 12)
    scores = generate_unordered_scores(rng, graph) ** 4  # Skewed, so that a random response fails the bound.
    assert score_inference(SDPInference(graph, seed), scores) >= 0.796 * compute_scs_optimum(graph, scores)


def test_sdp_finds_the_maximum_cut_of_the_petersen_graph():
    edges = [pair for k in range(5) for pair in [(k, (k + 1) % 5), (k, k + 5), (k + 5, (k + 2) % 5 + 5)]]
    graph = build_graph(edges, 10)
    scores = np.zeros(graph.n_scores, np.float32)
    view_edge_scores(graph, scores)[:, [NP, PN]] = 1
    assert compute_mixing_optimum(graph, scores, 0) == pytest.approx(12.5, abs=1e-3)
    assert score_inference(SDPInference(graph, 0), scores) == 12


@given(SEEDS, strategies.booleans())
def test_mplp_bounds_the_best_response(seed, directed):
    rng = np.random.default_rng(seed)
    graph = generate_graph(rng, 4, directed)
    scores = generate_scores(rng, graph)
    assert pass_messages(graph, scores, np.empty(4), 8, True) >= find_max_score(graph, scores) - 1e-5


@given(SEEDS)
def test_max_product_is_exact_on_a_tree(seed):
    rng = np.random.default_rng(seed)
    graph = build_graph([(rng.integers(node), node) for node in range(1, 7)], 7)
    scores, beliefs = generate_unordered_scores(rng, graph), np.empty(7)
    pass_messages(graph, scores, beliefs, 10, False)
    assert compute_psi(graph, beliefs > 0) @ scores == pytest.approx(find_max_unordered_score(graph, scores))
