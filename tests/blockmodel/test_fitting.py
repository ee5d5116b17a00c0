from dataclasses import replace

import numpy as np
import pytest

from interplay import Corpus, Observations
from interplay.blockmodel import tree
from interplay.blockmodel.em import EMOptions
from interplay.blockmodel.fitting import fit_block_model
from interplay.blockmodel.tree import Tree
from interplay.sources.example import example_corpus


@pytest.fixture(scope="module", name="pair_observations")
def count_pair_observations():
    return Observations.from_corpus(example_corpus(1500, 0))


def assert_histories_equal(actual, expected):
    assert [restart.index for restart in actual] == [restart.index for restart in expected]
    for actual_restart, expected_restart in zip(actual, expected, strict=True):
        for name in ("theta", "p", "trace"):
            np.testing.assert_array_equal(getattr(actual_restart, name), getattr(expected_restart, name))


@pytest.mark.parametrize("accelerate", [False, True])
@pytest.mark.parametrize("smoothing", [0, 5])
@pytest.mark.parametrize("order", [1, 2, 3])
def test_objective_is_monotone(order, smoothing, accelerate):
    observations = Observations.from_corpus(example_corpus(500, 0), order)
    options = EMOptions(60, 0, accelerate)
    for restart in fit_block_model(observations, 4, smoothing=smoothing, restarts=2, options=options).history:
        assert np.diff(restart.trace).min() > 1e-6 * restart.objective  # float32 rounding
        assert restart.objective > restart.trace[0]


def test_result_is_independent_of_threads_and_batches(pair_observations, monkeypatch):
    monkeypatch.setattr(tree, "OBSERVATIONS_PER_CHUNK", 100)
    chunked_tree = Tree.from_observations(pair_observations)
    assert len(chunked_tree.chunks) > 2

    def fit_history(restarts, n_threads):
        arguments = {"smoothing": 1, "options": EMOptions(60), "random_state": 7, "n_threads": n_threads}
        return fit_block_model(chunked_tree, 4, restarts=restarts, **arguments).history

    expected = fit_history(30, n_threads=1)
    assert len({restart.trace[0] for restart in expected}) == 30
    assert_histories_equal(fit_history(30, n_threads=3), expected)
    assert_histories_equal(fit_history(1, n_threads=3), expected[:1])
    batches = [fit_history(range(first, first + 10), n_threads=2) for first in (0, 10, 20)]
    assert_histories_equal([restart for batch in batches for restart in batch], expected)


def test_successive_halving_applies_only_after_first_block(pair_observations):
    summary = fit_block_model(pair_observations, 4, smoothing=1, restarts=20).summarize_restarts()
    assert summary["kept"][:10].all() and summary["converged"][:10].all()
    assert summary["kept"][10:].sum() == 1 and not summary["converged"][10:].all()


def test_plain_em_runs_every_restart_to_convergence(pair_observations):
    model = fit_block_model(
        pair_observations, 4, smoothing=1, restarts=20, options=EMOptions(accelerate=False)
    )
    assert model.summarize_restarts()["converged"].all()


def test_restart_at_max_iter_is_not_converged(pair_observations):
    restart = fit_block_model(pair_observations, 4, restarts=1, options=EMOptions(max_iter=3)).best_restart
    assert (restart.n_iter, restart.converged) == (3, False)


def test_fit_resumes_from_checkpoints(pair_observations, tmp_path):
    fit_block_model(pair_observations, 4, restarts=3, checkpoint_directory=tmp_path)
    inodes = {path: path.stat().st_ino for path in tmp_path.iterdir()}
    resumed = fit_block_model(pair_observations, 4, restarts=5, checkpoint_directory=tmp_path)
    assert_histories_equal(resumed.history, fit_block_model(pair_observations, 4, restarts=5).history)
    assert len(inodes) == 3 and len(list(tmp_path.iterdir())) == 5
    assert {path: path.stat().st_ino for path in inodes} == inodes  # A rewrite would replace the inode.


@pytest.mark.parametrize(
    ("count_factor", "arguments"),
    [(2, {}), (1, {"smoothing": 1}), (1, {"random_state": 1}), (1, {"options": EMOptions(max_iter=5)})],
)
def test_checkpoints_of_another_fit_are_ignored(pair_observations, tmp_path, count_factor, arguments):
    fit_block_model(pair_observations, 4, restarts=1, checkpoint_directory=tmp_path)
    changed_observations = replace(pair_observations, counts=pair_observations.counts * count_factor)
    actual = fit_block_model(changed_observations, 4, restarts=1, checkpoint_directory=tmp_path, **arguments)
    assert_histories_equal(
        actual.history, fit_block_model(changed_observations, 4, restarts=1, **arguments).history
    )


@pytest.mark.filterwarnings("error")
def test_pooled_fit_accepts_counts_and_empty_records():
    corpus = Corpus.from_lists([["a"], ["a"], ["b"], [], ["b"]], [["x"], ["y"], ["y"], ["x"], []])
    corpus = corpus.with_counts(np.array([300, 100, 50, 999, 5]))
    answer_counts = corpus.outputs.to_count_matrix().sign() * corpus.weights[:, None]
    model = fit_block_model(
        Tree.from_messages(answer_counts.tocsr(), 2, corpus.inputs.to_fraction_matrix()), 2
    )
    probabilities = model.compute_probabilities(corpus.inputs)
    np.testing.assert_allclose(probabilities[[0, 2, 3], 0], [0.75, 0, 1], atol=0.002)
