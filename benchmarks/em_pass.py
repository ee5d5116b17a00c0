"""One EM pass beside the mmsbm package, and at ten times the size: python benchmarks/em_pass.py

Needs INTERPLAY_DATA.
"""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product

import numba
import numpy as np
import shaped
from mmsbm import ExpectationMaximization
from threadpoolctl import threadpool_limits
from timing import load_spotify_split, measure_seconds

from interplay import Observations
from interplay.blockmodel.step import EMStep
from interplay.blockmodel.tree import Graphs, Tree
from interplay.runtime.resources import get_thread_count

N_ROWS, MAX_PEER_ROWS = 8_000_000, 500_000
MATRIX_SIZE = 1500


def list_spotify_triplets():
    train, _ = load_spotify_split()
    label_lists = train.inputs, train.outputs.drop_duplicates()
    records = zip(*(np.split(lists.codes, lists.offsets[1:-1]) for lists in label_lists), strict=True)
    return np.array([row for message, answer in records for row in product(message, message, answer)], int)


DATASETS = {
    "Released Spotify": (list_spotify_triplets, 15),
    "PubMed-shaped": (partial(shaped.generate_triplets, *shaped.PUBMED_SHAPE[:2], N_ROWS), 30),
    "Reddit-shaped": (partial(shaped.generate_triplets, *shaped.REDDIT_SHAPE[:2], N_ROWS), 30),
}


def time_pass(tree, n_clusters, map_chunks=map):
    """Time the E step, the M step and the likelihood, five passes after a random initialisation."""
    step = EMStep(tree, n_clusters, 0)
    parameters = step.draw_parameters(0)
    for _ in range(5):
        parameters, _, _ = step(parameters, map_chunks)
    return measure_seconds(partial(step, parameters, map_chunks))


def time_peer_pass(triplets, n_clusters):
    """Time mmsbm on at most MAX_PEER_ROWS, and scale only the part of its time that grows with the rows."""
    n_inputs, n_outputs, rng = triplets[:, :2].max() + 1, triplets[:, 2].max() + 1, np.random.default_rng(0)
    theta, eta = rng.random((2, n_inputs, n_clusters))
    p, degrees = rng.random((n_clusters, n_clusters, n_outputs)), np.ones((n_inputs, 1))
    em = ExpectationMaximization({}, norm_factors={"user": degrees, "item": degrees}, backend="numba")

    def run_pass(rows):
        new_theta, new_eta, new_p = em.update_coefficients(rows, theta, eta, p)
        em.normalize_with_d(new_theta, "user")
        em.normalize_with_d(new_eta, "item")
        em.normalize_with_self(new_p)

    overhead, seconds = (measure_seconds(partial(run_pass, triplets[:size])) for size in (10, MAX_PEER_ROWS))
    return overhead + (seconds - overhead) * max(len(triplets) / MAX_PEER_ROWS, 1)


def count_flops(layout, n_clusters):
    """Count the floating-point operations of an E step at order 2, without padding."""
    if isinstance(layout, Graphs):
        n_nodes = len(layout.input)
        return (3 * n_clusters + 6) * n_clusters * n_nodes + 10 * n_clusters * (len(layout.weight) - n_nodes)
    n_fibres = layout.first_child[layout.first_child[0]] - layout.first_child[0]
    return 6 * n_clusters * (n_clusters * n_fibres + len(layout.weight))


def compare_with_peer():
    matrix = np.ones((MATRIX_SIZE, MATRIX_SIZE), np.float32)
    matmul_rate = 2 * MATRIX_SIZE**3 / measure_seconds(partial(np.matmul, matrix, matrix))
    print(f"A float32 matrix product runs at {matmul_rate / 1e9:.0f} GFLOP/s.\n")
    print("| Data | T | Interplay | `mmsbm` | Ratio | Fraction of that rate | Two threads against one |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name, (load_triplets, n_clusters) in DATASETS.items():
        triplets = load_triplets()
        tree = Tree.from_observations(Observations.from_arrays(triplets[:, :2], triplets[:, 2]))
        seconds, peer_seconds = time_pass(tree, n_clusters), time_peer_pass(triplets, n_clusters)
        rate_fraction, speedup = count_flops(tree.layout, n_clusters) / seconds / matmul_rate, ""
        # A small corpus is one chunk, and its threads take whole restarts instead.
        if len(tree.chunks) > 1 and get_thread_count(None) > 1:
            with ThreadPoolExecutor(2) as pool:
                speedup = f"{seconds / time_pass(tree, n_clusters, pool.map):.2f}"
        times = f"{1e3 * seconds:.3g} ms | {peer_seconds:.3g} s | {peer_seconds / seconds:,.0f}"
        print(f"| {name} | {n_clusters} | {times} | {rate_fraction:.0%} | {speedup} |", flush=True)


def measure_growth(n_clusters=15):
    """Multiply the inputs, outputs and records by ten. The memory is the layout's plus a pass's peak."""
    print("\n| Order | Records | Distinct observations | ms a pass | MB |\n|--:|--:|--:|--:|--:|")
    for order, scale in product((2, 3), (1, 10)):
        corpus = shaped.generate_corpus(150 * scale, 400 * scale, 50_000 * scale, 3, 1.5)
        tree = Tree.from_observations(Observations.from_corpus(corpus, order))
        seconds, step = time_pass(tree, n_clusters), EMStep(tree, n_clusters, 0)
        tracemalloc.start()
        step(step.draw_parameters(0))
        byte_count = tracemalloc.get_traced_memory()[1] + sum(array.nbytes for array in tree.layout)
        tracemalloc.stop()
        sizes = f"{corpus.record_count:,} | {len(tree.layout.weight):,}"
        print(f"| {order} | {sizes} | {1e3 * seconds:.1f} | {byte_count / 1e6:.1f} |", flush=True)


if __name__ == "__main__":
    numba.set_num_threads(1)
    with threadpool_limits(1):
        compare_with_peer()
        measure_growth()
