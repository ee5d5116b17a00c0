import numpy as np
import pytest
from networks.reference import generate_graph, generate_times
from scipy import sparse
from scipy.optimize import minimize
from sklearn.linear_model import Ridge
from sklearn.svm import LinearSVC

from interplay.networks.baselines import fit_frequency_baseline, fit_linear_svms, fit_ridge_baseline
from interplay.networks.encoding import FeatureEncoder
from interplay.networks.feature_matrix import FeatureMatrix
from interplay.networks.influence import Cascades, fit_icm_em, fit_netrate, fit_spin_influence
from interplay.networks.synthetic import generate_network


def test_joint_svms_match_liblinear():
    rng = np.random.default_rng(0)
    features = rng.standard_normal((80, 6))
    targets = features @ rng.standard_normal((6, 3)) + rng.standard_normal((80, 3)) > 0
    weights = fit_linear_svms(FeatureMatrix(sparse.csr_array(features)), targets, 8, 2000, 0)
    svm = LinearSVC(C=0.1, loss="hinge", fit_intercept=False, tol=1e-9, max_iter=10**5, random_state=0)
    np.testing.assert_allclose(
        weights.T, [svm.fit(features, target).coef_[0] for target in targets.T], atol=2e-3
    )


def test_ridge_and_frequency_apply_their_reported_thresholds():
    data = generate_network(20, 200)
    encoded = FeatureEncoder.fit(data.features).transform(data.features)
    features, active = FeatureMatrix(encoded), data.times > 0

    ridge = fit_ridge_baseline(data.graph, features, data.times, 0)
    scores = Ridge(ridge.settings["alpha"]).fit(encoded.toarray(), active).predict(encoded.toarray())
    ranks, _ = ridge.predict(features)
    assert ((ranks > 0) == (scores > ridge.settings["cut"])).mean() > 0.995

    frequency = fit_frequency_baseline(data.graph, features, data.times, 0)
    ranks, _ = frequency.predict(features)
    assert ((ranks > 0) == (active.mean(axis=0) > frequency.settings["cut"])).all()


@pytest.fixture(name="graph_and_times", params=[False, True], ids=["undirected", "directed"])
def generate_graph_and_times(request):
    rng = np.random.default_rng(2)
    return generate_graph(rng, 5, request.param), generate_times(rng, 40, 5)


def iterate_parent_arcs(graph, times):
    """Yield each active node that has earlier neighbours, with the mask of the arcs from them."""
    sources, targets = graph.arcs.T
    for node in np.flatnonzero(times):
        is_parent_arc = (targets == node) & (times[sources] > 0) & (times[sources] < times[node])
        if is_parent_arc.any():
            yield node, is_parent_arc


def test_icm_em_maximises_the_cascade_likelihood(graph_and_times):
    graph, times = graph_and_times
    sources, targets = graph.arcs.T

    def compute_loss(probabilities):
        log_likelihood = 0
        for row in times:
            log_likelihood += np.log1p(-probabilities[(row[sources] > 0) & (row[targets] == 0)]).sum()
            for _, is_parent_arc in iterate_parent_arcs(graph, row):
                log_likelihood += np.log(1 - np.prod(1 - probabilities[is_parent_arc]))
        return -log_likelihood

    expected = minimize(compute_loss, np.full(len(sources), 0.5), bounds=[(1e-9, 1 - 1e-9)] * len(sources)).x
    np.testing.assert_allclose(fit_icm_em(Cascades(graph, times)), expected, atol=2e-3)


def test_netrate_maximises_its_likelihood(graph_and_times):
    graph, times = graph_and_times
    sources, targets = graph.arcs.T
    times = times[times.any(axis=1)]
    duration = max(np.ptp(row[row > 0]) for row in times)

    def compute_loss(rates):
        log_likelihood = 0
        for row in times:
            is_failure = (row[sources] > 0) & (row[targets] == 0)
            log_likelihood -= rates[is_failure] @ (row[row > 0].min() + duration - row[sources[is_failure]])
            for node, is_parent_arc in iterate_parent_arcs(graph, row):
                delays = row[node] - row[sources[is_parent_arc]]
                log_likelihood += np.log(rates[is_parent_arc].sum()) - rates[is_parent_arc] @ delays
        return -log_likelihood

    expected = minimize(compute_loss, np.full(len(sources), 0.1), bounds=[(1e-9, None)] * len(sources)).x
    np.testing.assert_allclose(fit_netrate(Cascades(graph, times)), expected, atol=1e-3)


def test_precedence_counts_exclude_ties(graph_and_times):
    graph, times = graph_and_times
    expected = [sum(0 < row[source] < row[target] for row in times) for source, target in graph.arcs]
    assert Cascades(graph, times).success_counts.tolist() == expected


def test_spin_ranks_planted_arcs_first():
    data = generate_network()
    top_arcs = np.argsort(-fit_spin_influence(data.graph, data.times))[: len(data.true_arcs) // 4]
    assert data.true_arcs[top_arcs].mean() > 0.95 > 0.65 > data.true_arcs.mean()
