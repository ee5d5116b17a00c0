"""One EM step against the paper's equations, written out in float64."""

import os
import subprocess
import sys
from itertools import permutations
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from interplay import Corpus, Observations
from interplay.blockmodel import tree
from interplay.blockmodel.cluster_tuples import index_cluster_tuples
from interplay.blockmodel.step import EMStep
from interplay.blockmodel.tree import Graphs, Nodes, Tree


def compute_reference_step(theta, p, tuples, outputs, weights, pseudo_counts):
    """Evaluate equations 4, 8 and 9. `p` has an axis for the output and one for each position."""
    order = tuples.shape[1]
    new_theta, new_p, log_likelihood = np.zeros_like(theta), np.zeros_like(p), 0.0
    for row, output, row_weight in zip(tuples, outputs, weights, strict=True):
        orderings = list(permutations(row))
        weight = row_weight / len(orderings)
        for inputs in orderings:
            omega = p[output].copy()
            for position, code in enumerate(inputs):
                omega *= theta[code].reshape([-1 if axis == position else 1 for axis in range(order)])
            log_likelihood += weight * np.log(omega.sum())
            omega *= weight / omega.sum()
            new_p[output] += omega
            for position, code in enumerate(inputs):
                new_theta[code] += omega.sum(axis=tuple(axis for axis in range(order) if axis != position))
    new_p += pseudo_counts.reshape(-1, *[1] * order)
    return new_theta / new_theta.sum(axis=1, keepdims=True), new_p / new_p.sum(axis=0), log_likelihood


def check_step(order, n_clusters, smoothing, layout=Nodes, shape=(7, 5, 120), seed=0):
    rng, (n_inputs, n_outputs, n_rows) = np.random.default_rng(seed), shape
    tuples, outputs = rng.integers(n_inputs, size=(n_rows, order)), rng.integers(n_outputs, size=n_rows)
    weights = rng.integers(1, 5, n_rows) / 2
    observations = Observations.from_arrays(tuples, outputs, weights)
    tuples = observations.inputs.get_indexer(tuples.ravel().astype(str)).reshape(tuples.shape)
    outputs = observations.outputs.get_indexer(outputs.astype(str))
    with patch.object(tree, "MIN_LOOP_FRACTION", 0 if layout is Graphs else np.inf):
        step = EMStep(Tree.from_observations(observations), n_clusters, smoothing)
    assert isinstance(step.tree.layout, layout)
    parameters = step.normalize_parameters(
        *(matrix + np.float32(0.01) for matrix in step.draw_parameters(seed))
    )

    actual, log_likelihood, log_prior = step(parameters)

    output_counts, p_columns = np.bincount(outputs, weights) + 0.5, index_cluster_tuples(n_clusters, order)
    pseudo_counts = smoothing * output_counts / output_counts.sum()
    theta, p = parameters.theta.T.astype(float), parameters.p[:, p_columns].astype(float)
    expected_theta, expected_p, expected_log_likelihood = compute_reference_step(
        theta, p, tuples, outputs, weights, pseudo_counts
    )
    np.testing.assert_allclose(actual.theta.T, expected_theta, rtol=1e-4, atol=1e-7)
    np.testing.assert_allclose(actual.p[:, p_columns], expected_p, rtol=1e-4, atol=1e-7)
    assert log_likelihood == pytest.approx(expected_log_likelihood, rel=1e-5, abs=1e-4)
    expected_log_prior = pseudo_counts @ np.log(p).reshape(len(p), -1).sum(axis=1)
    assert log_prior == pytest.approx(expected_log_prior, rel=1e-5, abs=1e-3)


@pytest.mark.parametrize("smoothing", [0, 3])
@pytest.mark.parametrize(
    ("order", "n_clusters"), [(1, 3), (1, 11), (2, 1), (2, 5), (2, 16), (3, 4), (3, 9), (4, 3)]
)
def test_tree_step_matches_reference_equations(order, n_clusters, smoothing):
    check_step(order, n_clusters, smoothing)


@pytest.mark.parametrize("smoothing", [0, 3])
@pytest.mark.parametrize("n_clusters", [1, 5, 9, 16, 21])
def test_graph_step_matches_reference_equations(n_clusters, smoothing):
    check_step(2, n_clusters, smoothing, Graphs)


@pytest.mark.slow
@pytest.mark.parametrize("layout", [Nodes, Graphs])
@pytest.mark.parametrize("n_clusters", [30, 40, 50, 70])
def test_step_matches_reference_equations_at_every_width(n_clusters, layout):
    check_step(2, n_clusters, 1, layout)


@pytest.mark.parametrize("layout", [Nodes, Graphs])
def test_step_handles_output_with_several_blocks_of_inputs(layout):
    check_step(2, 3, 1, layout, shape=(400, 2, 900))


@given(
    order_and_layout=st.sampled_from([(1, Nodes), (2, Nodes), (2, Graphs), (3, Nodes), (4, Nodes)]),
    n_clusters=st.integers(1, 6),
    shape=st.tuples(st.integers(1, 9), st.integers(1, 6), st.integers(1, 25)),
    seed=st.integers(0, 99),
)
def test_step_matches_reference_equations_on_any_shape(order_and_layout, n_clusters, shape, seed):
    order, layout = order_and_layout
    check_step(order, n_clusters, 0.5, layout, shape, seed)


@pytest.mark.parametrize(
    ("messages", "expected"),
    [([["a", "b"]], Graphs), ([range(100)], Nodes), ([[label] for label in range(3000)], Nodes)],
    ids=["sparse", "dense", "large"],
)
def test_layout_depends_on_graph_shape(messages, expected):
    observations = Observations.from_corpus(Corpus.from_lists(messages, ["x"] * len(messages)))
    assert isinstance(Tree.from_observations(observations).layout, expected)


def test_pairs_without_self_loops_use_prefix_tree():
    assert isinstance(Tree.from_observations(Observations.from_arrays([["a", "b"]], ["x"])).layout, Nodes)


@pytest.mark.slow
def test_step_matches_reference_equations_without_avx(tmp_path):
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    script = "from test_step import *; check_step(3, 9, 1); check_step(2, 37, 1, Graphs)"
    subprocess.run([sys.executable, "-c", script], env=environment, cwd=Path(__file__).parent, check=True)
