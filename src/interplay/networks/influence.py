"""Context-free ranking: an influence score for each of `graph.arcs`, from the responses alone."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from interplay.networks.feature_matrix import FeatureMatrix
from interplay.networks.frank_wolfe import choose_pass_count
from interplay.networks.graph import Graph, compute_influence
from interplay.networks.inference import GREEDY, CompiledInference
from interplay.networks.tuning import Trainer

MAX_ITERATIONS = 1000
TOLERANCE = 1e-5


class Cascades:
    """The sufficient statistics of the cascade likelihoods.

    Attributes
    ----------
    parent_sets : csr_array of shape (n_sets, n_arcs)
        Each distinct set of arcs from the strictly earlier neighbours of an activated node.
    set_counts : ndarray of shape (n_sets,)
        The number of activations with each set.
    success_counts, failure_counts : ndarray of shape (n_arcs,)
        The number of responses in which the source precedes the target, and in which it is active alone.
    exposure : ndarray of shape (n_arcs,)
        The total time for which the source was active and the target not yet. Every cascade is observed for
        as long as the longest lasts.
    """

    def __init__(self, graph: Graph, times: np.ndarray) -> None:
        sources, targets = graph.arcs.T.astype(np.int64)
        n_arcs = len(sources)
        actions, arcs = sparse.csc_array(times > 0)[:, sources].nonzero()
        source_times, target_times = times[actions, sources[arcs]], times[actions, targets[arcs]]
        is_success, is_failure = target_times > source_times, target_times == 0
        self.success_counts = np.bincount(arcs[is_success], minlength=n_arcs)
        self.failure_counts = np.bincount(arcs[is_failure], minlength=n_arcs)

        activation_keys = actions * np.int64(graph.n_nodes) + targets[arcs]
        unique_keys, activations = np.unique(activation_keys[is_success], return_inverse=True)
        ones = np.ones(len(activations), np.uint64)
        parents = sparse.csr_array((ones, (activations, arcs[is_success])), shape=(len(unique_keys), n_arcs))
        # A sum of random 64-bit keys hashes each set of arcs.
        arc_keys = np.random.default_rng(0).integers(2**64, size=n_arcs, dtype=np.uint64)
        _, first_rows, self.set_counts = np.unique(parents @ arc_keys, return_index=True, return_counts=True)
        self.parent_sets = parents[first_rows].astype(float)

        start_times = times.min(axis=1, where=times > 0, initial=np.inf)
        horizons = start_times + (times.max(axis=1) - start_times).max(initial=0)
        end_times = np.where(is_failure, horizons[actions], np.maximum(target_times, source_times))
        self.exposure = np.bincount(arcs, end_times - source_times, n_arcs)


def rank_arcs(graph: Graph, times: np.ndarray, seed: int = 0) -> dict[str, np.ndarray]:
    """Score each of `graph.arcs` by SPIN, by counting, by ICM-EM and by NetRate."""
    cascades = Cascades(graph, times)
    return {
        "spin": fit_spin_influence(graph, times, seed),
        "count": cascades.success_counts,
        "icm_em": fit_icm_em(cascades),
        "netrate": fit_netrate(cascades),
    }


def fit_spin_influence(graph: Graph, times: np.ndarray, seed: int = 0) -> np.ndarray:
    """Return s_pp - s_nn of SPIN with φ = 1, at one fixed, strongly regularised setting."""
    constant = FeatureMatrix(sparse.csr_array(np.ones((len(times), 1))))
    trainer = Trainer(graph, constant, times, choose_pass_count(len(times)), seed)
    _, solution = trainer.fit_weights(CompiledInference(graph, GREEDY), C=0.01, class_weight=1, edge_weight=1)
    return compute_influence(graph, solution.weights[0])


def fit_icm_em(cascades: Cascades) -> np.ndarray:
    """Fit the independent cascade model's probabilities by EM (Saito, Nakano and Kimura, 2008)."""
    parent_sets, transposed_sets = cascades.parent_sets, cascades.parent_sets.T
    trial_counts = np.maximum(cascades.success_counts + cascades.failure_counts, 1)

    def update_probabilities(probabilities: np.ndarray) -> np.ndarray:
        log_failure_probabilities = np.log1p(-np.minimum(probabilities, 1 - 1e-12))
        activation_probabilities = -np.expm1(parent_sets @ log_failure_probabilities)
        successes = probabilities * (transposed_sets @ (cascades.set_counts / activation_probabilities))
        return successes / trial_counts

    return _find_fixed_point(update_probabilities, np.full(len(trial_counts), 0.5))


def fit_netrate(cascades: Cascades) -> np.ndarray:
    """Fit NetRate's exponential transmission rates (Gomez-Rodriguez, Balduzzi and Schölkopf, 2011)."""
    parent_sets, transposed_sets = cascades.parent_sets, cascades.parent_sets.T
    exposure = np.where(cascades.exposure > 0, cascades.exposure, 1)

    def update_rates(rates: np.ndarray) -> np.ndarray:
        """A minorise-maximise step, which raises the concave likelihood."""
        return rates * (transposed_sets @ (cascades.set_counts / (parent_sets @ rates))) / exposure

    return _find_fixed_point(update_rates, 1 / exposure)


def _find_fixed_point(update_values: Callable[[np.ndarray], np.ndarray], values: np.ndarray) -> np.ndarray:
    for _ in range(MAX_ITERATIONS):
        previous_values, values = values, update_values(values)
        mean_value = values.sum() / max(len(values), 1)
        if (abs(values - previous_values) <= TOLERANCE * (values + mean_value)).all():
            break
    return values
