"""Slow, literal implementations and random inputs, against which the fast code is checked."""

from itertools import combinations, permutations

import numpy as np
from hypothesis import strategies

from interplay.networks.graph import build_graph

LABEL_NAMES = ["nn", "np", "pn", "pp→", "pp←", "tied"]

SEEDS = strategies.integers(0, 2**31)


def get_label_name(source_time, target_time):
    if source_time and target_time:
        return "tied" if source_time == target_time else "pp→" if source_time < target_time else "pp←"
    return "np"[bool(source_time)] + "np"[bool(target_time)]


def compute_psi(graph, response, true_response=None):
    """An indicator per node, then five per edge. An edge tied in either response has half of each order."""
    true_response = response if true_response is None else true_response
    psi = [rank > 0 for rank in response]
    for source, target in graph.edges:
        label = get_label_name(response[source], response[target])
        true_label = get_label_name(true_response[source], true_response[target])
        if label == "tied" or (true_label == "tied" and label.startswith("pp")):
            psi += [0, 0, 0, 0.5, 0.5]
        else:
            psi += [label == name for name in LABEL_NAMES[:5]]
    return np.array(psi, float)


def enumerate_responses(n_nodes):
    """Yield every order of every set of nodes."""
    for n_active in range(n_nodes + 1):
        for order in permutations(range(n_nodes), n_active):
            response = np.zeros(n_nodes, int)
            response[list(order)] = np.arange(1, n_active + 1)
            yield response


def find_max_score(graph, scores):
    return max(compute_psi(graph, response) @ scores for response in enumerate_responses(graph.n_nodes))


def generate_graph(rng, n_nodes, directed=False, density=0.6):
    pairs = (permutations if directed else combinations)(range(n_nodes), 2)
    return build_graph([pair for pair in pairs if rng.random() < density], n_nodes, directed)


def generate_scores(rng, graph):
    return rng.standard_normal(graph.n_scores).astype(np.float32)


def generate_times(rng, n_actions, n_nodes, n_distinct=5):
    shape = (n_actions, n_nodes)
    return rng.integers(1, n_distinct + 1, shape) * (rng.random(shape) < 0.55) * 1.0


def run_inference(infer, scores):
    ranks = np.empty(infer.graph.n_nodes, np.int32)
    infer(scores, ranks)
    return ranks
