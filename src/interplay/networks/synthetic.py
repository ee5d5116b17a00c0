"""A synthetic network whose edges carry signal: each topic flows along them in its own direction."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from interplay.networks.data import NetworkData, Origin
from interplay.networks.graph import build_graph, find_focal_nodes, mark_arcs

N_TOPICS = 4
WORDS_PER_TOPIC = 10
TOPIC_COVERAGE = 0.4
RELAY_PROBABILITY = 0.9
SPONTANEOUS_PROBABILITY = 0.03


def generate_network(n_nodes: int = 40, n_actions: int = 400, seed: int = 0) -> NetworkData:
    """Simulate independent cascades on a ring with chords.

    A topic covers a segment of the ring, starts at its own source there, and crosses the arcs that lead away
    from that source after a random delay. Segments overlap, so one edge can carry two topics in opposite
    directions. Any node may also act spontaneously.
    """
    rng = np.random.default_rng(seed)
    ring = np.arange(n_nodes)
    ring_edges = [np.column_stack([ring, (ring + step) % n_nodes]) for step in (1, 2)]
    chords = rng.integers(n_nodes, size=(n_nodes // 4, 2))
    # Shuffled, so that neither a node's index nor an edge's orientation reveals the order.
    ring_positions = rng.permutation(n_nodes)
    edges = rng.permuted(ring_positions.argsort()[np.vstack([*ring_edges, chords])], axis=1)
    _, first_indices = np.unique(np.sort(edges, axis=1), axis=0, return_index=True)
    edges = edges[np.sort(first_indices)]
    edges = edges[edges[:, 0] != edges[:, 1]]
    arcs = np.vstack([edges, edges[:, ::-1]])
    sources, targets = arcs.T
    n_arcs = len(sources)

    def compute_arrival_times(arc_mask: np.ndarray, delays: np.ndarray, start_node: int) -> np.ndarray:
        pairs = tuple(arcs[arc_mask].astype(np.int32).T)
        return dijkstra(
            sparse.csr_array((delays[arc_mask], pairs), shape=(n_nodes, n_nodes)), indices=start_node
        )

    topics = rng.integers(N_TOPICS, size=n_actions)
    times = np.zeros((n_actions, n_nodes))
    is_true_arc = np.zeros(n_arcs, bool)
    for topic in range(N_TOPICS):
        in_segment = (ring_positions - topic * n_nodes // N_TOPICS) % n_nodes < TOPIC_COVERAGE * n_nodes
        start_node = rng.choice(np.flatnonzero(in_segment))
        is_internal = in_segment[sources] & in_segment[targets]
        distances = compute_arrival_times(is_internal, rng.uniform(0.5, 1.5, n_arcs), start_node)
        is_outward = is_internal & (distances[sources] < distances[targets])
        is_true_arc |= is_outward
        mean_delays = np.zeros(n_arcs)
        mean_delays[is_outward] = distances[targets[is_outward]] - distances[sources[is_outward]]
        for action in np.flatnonzero(topics == topic):
            is_relaying = is_outward & (rng.random(n_arcs) < RELAY_PROBABILITY)
            delays = mean_delays * rng.uniform(0.8, 1.2, n_arcs)
            relay_times = compute_arrival_times(is_relaying, delays, start_node)
            is_spontaneous = rng.random(n_nodes) < SPONTANEOUS_PROBABILITY
            spontaneous_times = np.where(is_spontaneous, rng.uniform(0, 10, n_nodes), np.inf)
            times[action] = np.nan_to_num(1 + np.minimum(relay_times, spontaneous_times), posinf=0)

    is_topic_word = np.arange(N_TOPICS * WORDS_PER_TOPIC) // WORDS_PER_TOPIC == topics[:, None]
    words = rng.random(is_topic_word.shape) < np.where(is_topic_word, 0.5, 0.04)
    graph = build_graph(edges, n_nodes)
    return NetworkData(
        graph,
        [f"n{node + 1}" for node in ring],
        [f"a{action + 1}" for action in range(n_actions)],
        times,
        sparse.csr_array(words).astype(np.float32),
        np.ones(n_actions, bool),
        find_focal_nodes(graph, times),
        mark_arcs(graph, arcs[is_true_arc]),
        Origin(synthetic=True),
    )
