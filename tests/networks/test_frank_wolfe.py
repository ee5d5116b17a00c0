from dataclasses import replace

import numpy as np
import pytest
import scs
from hypothesis import given, strategies
from networks.reference import (
    LABEL_NAMES,
    SEEDS,
    compute_psi,
    enumerate_responses,
    generate_graph,
    generate_times,
)
from scipy import sparse
from scipy.linalg import expm
from sklearn.svm import LinearSVC

from interplay.networks.feature_matrix import FeatureMatrix
from interplay.networks.frank_wolfe import compute_objectives
from interplay.networks.graph import N_LABELS, build_graph
from interplay.networks.inference import GREEDY, CompiledInference
from interplay.networks.loss_scaling import compute_diffusion_scale, compute_exponential_scale
from interplay.networks.tuning import Trainer

C = 4.0
TRIANGLE = [(0, 1), (2, 1), (0, 2), (1, 0)]
# The last two rows have ties.
TIMES = np.array([[1, 2, 0], [0, 0, 1], [3, 1, 2], [0, 0, 0], [2, 1, 0], [1, 1, 0], [2, 1, 1.0]])


def build_trainer(directed=False, is_scaled=False, **options):
    rng = np.random.default_rng(1)
    features = np.c_[rng.random((len(TIMES), 5)).round(1) - 0.4, np.ones(len(TIMES))]
    loss_scale = rng.uniform(0.2, 2, TIMES.shape).astype(np.float32) if is_scaled else None
    graph = build_graph(TRIANGLE, 3, directed)
    return Trainer(graph, FeatureMatrix(sparse.csr_array(features)), TIMES, 1200, 0, loss_scale, **options)


def compute_loss(trainer, true, predicted, gamma, node_weights):
    """Sum the nodes, root arcs and arcs that are active in only one response. A tie is half of each arc."""
    loss = (node_weights * (gamma + trainer.arc_loss)) @ ((true > 0) != (predicted > 0))
    for source, target in trainer.graph.arcs:
        if true[source] == true[target] > 0:
            error = 0 if predicted[source] and predicted[target] else 0.5
        else:
            error = (0 < true[source] < true[target]) != (0 < predicted[source] < predicted[target])
        loss += node_weights[[source, target]].mean() * trainer.arc_loss * gamma[source] * error
    return loss


def solve_quadratic_programme(trainer, class_weight, edge_weight):
    """Solve the primal with a constraint for every response, by a conic solver."""
    graph, n_actions = trainer.graph, len(trainer.times)
    unused_labels = {"nn"} if trainer.activation_mode else set()
    unused_labels |= {"np", "pp←"} if graph.directed else set()
    kernel = [
        edge_weight * (label not in unused_labels) for _ in graph.edges for label in LABEL_NAMES[:N_LABELS]
    ]

    def compute_output_features(response, true, node_weights):
        edge_weights = np.repeat(node_weights[graph.edges].mean(axis=1), N_LABELS) * np.sqrt(kernel)
        edge_features = edge_weights * compute_psi(graph, response, true)[graph.n_nodes :]
        return np.r_[node_weights * (response > 0), node_weights * (response == 0), edge_features]

    constraints, losses = [], []
    for action, (phi, true) in enumerate(zip(trainer.features.matrix.toarray(), trainer.times, strict=True)):
        node_weights = np.where(true > 0, class_weight, 1)
        gamma = np.ones(3) if trainer.loss_scale is None else trainer.loss_scale[action]
        true_features = compute_output_features(true, true, node_weights)
        for predicted in enumerate_responses(3):
            margin = np.kron(phi, true_features - compute_output_features(predicted, true, node_weights))
            constraints.append(np.r_[margin, np.eye(n_actions)[action]])
            losses.append(compute_loss(trainer, true, predicted, gamma, node_weights))
    is_slack = np.arange(len(constraints[0])) >= len(margin)
    problem = {"P": sparse.diags(1.0 - is_slack).tocsc(), "c": is_slack * C / n_actions}
    problem |= {"A": -sparse.csc_matrix(constraints), "b": -np.array(losses)}
    return scs.solve(problem, {"l": len(losses)}, eps_abs=1e-7, eps_rel=1e-7, verbose=False)["info"]["pobj"]


def build_exhaustive_inference(graph):
    responses = np.array(list(enumerate_responses(graph.n_nodes)))
    psis = np.array([compute_psi(graph, response) for response in responses])

    def infer_ranks(scores, ranks):
        ranks[:] = responses[(psis @ scores).argmax()]

    return infer_ranks


@pytest.mark.parametrize(
    ("options", "class_weight", "edge_weight"),
    [
        ({}, 1, 1),
        ({}, 3, 0.1),
        ({"activation_mode": True, "arc_loss": 1}, 1, 1),
        ({"arc_loss": 0.5, "is_scaled": True}, 2, 0.5),
        ({"directed": True, "arc_loss": 1, "is_scaled": True}, 2, 0.5),
        ({"directed": True, "activation_mode": True}, 1, 1),
    ],
)
def test_frank_wolfe_reaches_the_optimum_and_the_gap_brackets_it(options, class_weight, edge_weight):
    trainer = build_trainer(**options)
    optimum = solve_quadratic_programme(trainer, class_weight, edge_weight)
    problem, solution = trainer.fit_weights(
        build_exhaustive_inference(trainer.graph), C, class_weight, edge_weight
    )
    primal, dual = compute_objectives(problem, trainer.features, solution)
    assert dual == pytest.approx(optimum, rel=0.003)
    assert primal >= optimum * (1 - 1e-4)

    greedy = CompiledInference(trainer.graph, GREEDY)
    problem, solution = replace(trainer, n_passes=3).fit_weights(greedy, C, class_weight, edge_weight)
    primal, dual = compute_objectives(problem, trainer.features, solution)
    assert dual < optimum < primal


def test_separated_order_is_a_linear_svm_on_each_edge():
    rng = np.random.default_rng(0)
    features = np.c_[rng.standard_normal((60, 3)), np.ones(60)]
    is_forward = features[:, 0] + rng.standard_normal(60) > 0.5
    times = np.where(is_forward[:, None], [1, 2], [2, 1]) * (rng.random((60, 2)) < 0.8)
    graph = build_graph([(0, 1)], 2)
    trainer = Trainer(graph, FeatureMatrix(sparse.csr_array(features)), times, 1500, 0, separates_order=True)
    problem, solution = trainer.fit_weights(CompiledInference(graph, GREEDY), C, 1, 0.1)

    is_ordered = times.all(axis=1)
    svm = LinearSVC(C=2 * C / 60, loss="hinge", fit_intercept=False, tol=1e-9, max_iter=10**5, random_state=0)
    expected = svm.fit(features[is_ordered], is_forward[is_ordered]).coef_[0]
    forward_weights, backward_weights = solution.weights[:, -2:].T
    np.testing.assert_allclose((forward_weights - backward_weights) / 0.1, expected, atol=0.02)
    primal, dual = compute_objectives(problem, trainer.features, solution)
    assert dual <= primal < 1.01 * dual


def test_compiled_loop_matches_python_loop():
    trainer = replace(build_trainer(arc_loss=1, is_scaled=True), n_passes=20)
    greedy = CompiledInference(trainer.graph, GREEDY)
    (_, compiled), (_, interpreted) = (
        trainer.fit_weights(infer, C, 2, 1) for infer in (greedy, greedy.__call__)
    )
    np.testing.assert_allclose(compiled.weights, interpreted.weights, atol=1e-5)


def test_transposed_product_matches_scipy_over_several_blocks():
    rng = np.random.default_rng(0)
    matrix = sparse.csr_array(rng.random((30, 20)) * (rng.random((30, 20)) < 0.2))
    dense = rng.random((30, 300), np.float32)
    np.testing.assert_allclose(FeatureMatrix(matrix).multiply_transposed(dense), matrix.T @ dense, rtol=1e-5)


def test_gram_form_matches_primal_form(monkeypatch):
    rng = np.random.default_rng(0)
    graph, times = generate_graph(rng, 6), generate_times(rng, 150, 6)
    features = FeatureMatrix(sparse.csr_array(rng.standard_normal((150, 20))))
    trainer, weights = Trainer(graph, features, times, 2, 0), []
    for prefers_gram in (True, False):
        monkeypatch.setattr(FeatureMatrix, "prefers_gram", prefers_gram)
        weights.append(trainer.fit_weights(CompiledInference(graph, GREEDY), C, 2, 0.5)[1].weights)
    assert abs(weights[1]).max() > 0.1
    np.testing.assert_allclose(*weights, atol=1e-4)


def test_exponential_scale_follows_hops_from_the_nearest_focal_node():
    path = [(0, 1), (1, 2), (2, 3), (3, 4)]
    focal = np.array([[1, 0, 0, 0, 0], [1, 0, 0, 0, 1], [0, 0, 0, 0, 0], [0, 0, 1, 0, 0]], bool)
    hops = np.array([[0, 1, 2, 3, 3], [0, 1, 2, 1, 0], [0, 0, 0, 0, 0], [2, 1, 0, 1, 2]])
    assert (compute_exponential_scale(build_graph(path, 5), focal, 0.5, 2) == 0.5**hops).all()
    directed_scale = compute_exponential_scale(build_graph(path, 5, directed=True), focal, 0.5, 2)
    assert (directed_scale[3] == 0.5 ** np.array([3, 3, 0, 1, 2])).all()


@given(SEEDS, strategies.booleans())
def test_diffusion_scale_matches_the_heat_kernel(seed, directed):
    graph = generate_graph(np.random.default_rng(seed), 6, directed)
    adjacency = np.zeros((6, 6))
    adjacency[tuple(graph.arcs.T)] = 1
    heat_kernel = expm(0.5 * (adjacency - np.diag(adjacency.sum(axis=1))))
    focal = np.array([[1, 0, 0, 0, 0, 0], [0, 1, 0, 1, 0, 0]], bool)
    expected = [heat_kernel[0], heat_kernel[[1, 3]].max(axis=0)]
    np.testing.assert_allclose(compute_diffusion_scale(graph, focal, 0.5), expected, atol=1e-6)
