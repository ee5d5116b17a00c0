"""Each component and stacking step, against scikit-learn, literal equations and planted truth."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse, special
from sklearn.linear_model import LogisticRegression

from interplay import Corpus
from interplay.corpus.predictor import get_messages
from interplay.prediction.components import COMPONENTS
from interplay.prediction.dataset import ComponentSettings, Dataset
from interplay.prediction.features import FeatureEncoder, Indicators, match_tuples
from interplay.prediction.optimization import build_softmax_loss
from interplay.prediction.stacking import fit_exponents, fit_linear_weights
from interplay.prediction.tree_kernels import TreeOptions, add_tree, build_tree_features
from interplay.prediction.trees import BoostedTrees, build_trees_learner


def build_dataset(corpus):
    encoder = FeatureEncoder.from_messages(get_messages(corpus), corpus.weights, corpus.ordered, {})
    return Dataset.from_corpus(corpus, ComponentSettings(encoder, n_clusters=3, random_state=0, n_threads=1))


def fit_component(key, data, value):
    return COMPONENTS[key].build_learner(data)(value, None)


def draw_corpus(present, logits, rng):
    """Messages from a 0/1 matrix, with answers from the softmax of `logits`."""
    messages = [[f"i{column:02}" for column in np.flatnonzero(row)] for row in present]
    answers = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    return Corpus.from_lists(messages, [f"o{answer}" for answer in answers])


@pytest.fixture(name="corpus", scope="module")
def draw_additive_corpus():
    rng = np.random.default_rng(0)
    present = rng.random((3000, 15)) < 0.25
    return draw_corpus(present, present @ rng.normal(size=(15, 8)), rng)


def test_logistic_regression_matches_scikit_learn_with_counts(corpus):
    counted = corpus.with_counts(np.random.default_rng(0).integers(1, 4, len(corpus)))
    design = corpus.inputs.to_count_matrix().astype(float)
    reference = LogisticRegression(C=1 / 3, tol=1e-8, max_iter=1000)
    reference.fit(design, corpus.outputs.codes, sample_weight=counted.weights)
    probabilities = fit_component("logistic", build_dataset(counted), 3).compute_probabilities(corpus.inputs)
    assert np.abs(probabilities - reference.predict_proba(design)).mean() < 0.001


@pytest.mark.parametrize("n_outputs", [2, 37])
@pytest.mark.parametrize("scale", [0.1, 3, 100])
def test_softmax_loss_and_gradient_match_the_equations(corpus, scale, n_outputs):
    rng, design = np.random.default_rng(0), corpus.inputs.to_count_matrix()
    counts = rng.poisson(0.1, (len(corpus), n_outputs)).astype(np.float32)
    offset, weights = (
        rng.normal(0, scale, shape).astype(np.float32) for shape in [n_outputs, (15, n_outputs)]
    )
    value, gradient = build_softmax_loss(design, sparse.csr_array(counts), offset)(weights)
    log_probabilities = special.log_softmax(design @ weights.astype(float) + offset, axis=1)
    assert value == pytest.approx(-(counts * log_probabilities).sum(), rel=1e-5)
    expected = design.T @ (np.exp(log_probabilities) * counts.sum(axis=1, keepdims=True) - counts)
    assert_allclose(gradient, expected, rtol=1e-4, atol=0.01)


def test_smoothed_counts_average_and_naive_bayes_multiplies():
    corpus = Corpus.from_lists([["a"], ["a"], ["a", "b"], ["b"]], ["x", "x", "y", "y"])
    data, both = build_dataset(corpus), corpus.inputs.take(slice(2, 3))
    # With two pseudo-counts, a gives x three times in five, and b once in four.
    assert fit_component("counts", data, 2).compute_probabilities(both)[0, 0] == pytest.approx(
        (3 / 5 + 1 / 4) / 2
    )
    assert fit_component("naive_bayes", data, 2).compute_probabilities(both)[0, 0] == pytest.approx(
        3 / (3 + 2 * 3)
    )


def test_mixture_finds_the_position_that_determines_the_answer():
    rng = np.random.default_rng(0)
    windows = rng.integers(12, size=(2000, 3))
    answers = np.where(rng.random(2000) < 0.8, windows[:, -1] % 6, rng.integers(6, size=2000))
    data = build_dataset(Corpus.from_lists(windows, [f"o{answer}" for answer in answers], ordered=True))
    first, middle, last = fit_component("mixture", data, 1).input_weights.by_position
    assert last > 10 * max(first, middle)


def test_pair_screen_selects_a_pair_without_main_effects():
    rng = np.random.default_rng(0)
    present = rng.random((2000, 40)) < 0.45
    data = build_dataset(
        draw_corpus(present, np.outer(present[:, 3] ^ present[:, 17], [1, -1]) - [0.5, -0.5], rng)
    )
    data.fits["logistic"] = fit_component("logistic", data, 100)
    model = fit_component("significant_pairs", data, 1)
    assert model.indicators.plain[model.pairs].tolist() == [[3, 17]]


@pytest.mark.parametrize("n_outputs", [2, 5])
def test_leaf_masks_reproduce_the_training_logits(n_outputs):
    rng = np.random.default_rng(0)
    present, ages = rng.random((1500, 12)) < np.linspace(0.1, 0.9, 12), rng.normal(size=1500)
    corpus = draw_corpus(present, present @ rng.normal(size=(12, n_outputs)), rng)
    data = build_dataset(
        replace(corpus, covariates=pd.DataFrame({"age": np.where(ages > 1.5, np.nan, ages)}))
    )
    encoder = data.settings.encoder
    indicators = Indicators.from_features(encoder.encode_discrete_features(data.messages), 100)
    model = BoostedTrees(encoder, indicators, None, None, np.zeros(n_outputs, np.float32))
    group_sizes = np.array([1] * 12 + [len(encoder.numeric[0].thresholds), 1])
    features = build_tree_features(model.encode_features(data.messages), group_sizes)
    counts, logits = data.answer_counts.toarray(), np.zeros(data.answer_counts.shape, np.float32)
    options, n_logits = TreeOptions(64, 1.0, 1.0, 0.7, 0.1), n_outputs if n_outputs > 2 else 1
    masks, values = zip(
        *(add_tree(features, counts, logits, n_logits, options, seed) for seed in range(70)), strict=True
    )
    model = replace(model, leaf_masks=np.column_stack(masks), leaf_values=np.array(values))
    assert_allclose(model.compute_probabilities(data.messages), special.softmax(logits, axis=1), atol=1e-5)


def test_first_tree_takes_the_newton_step_of_the_best_split():
    messages = [["a", "b"]] * 20 + [["a"]] * 20 + [["b"]] * 30 + [[]] * 30
    corpus = Corpus.from_lists(messages, ["y"] * 35 + ["n"] * 50 + ["y"] * 15)
    options = {"max_leaves": 2, "min_leaf_count": 1, "penalty": 2, "feature_fraction": 1, "learning_rate": 1}
    model = build_trees_learner(build_dataset(corpus), **options)(1, None)
    logits = special.logit(model.compute_probabilities(corpus.inputs)[[0, -1], 1])
    assert_allclose(logits, [(35 - 20) / (40 / 4 + 2), (15 - 30) / (60 / 4 + 2)], rtol=1e-5)


@given(st.integers(0, 2**31), st.integers(1, 3))
def test_match_tuples_equals_a_direct_search(seed, order):
    present = np.random.default_rng(seed).random((9, 6)) < 0.5
    tuples = np.array(list(combinations(range(6), order)))
    matches = match_tuples(sparse.csr_array(present, dtype=np.float32), tuples)
    assert (matches.toarray() == present[:, tuples].all(axis=2)).all()


def test_indicators_drop_constant_and_complementary_columns():
    features = sparse.csr_array(
        np.array([[1, 0, 1, 1], [1, 0, 1, 0], [1, 0, 1, 0], [0, 1, 1, 0]], np.float32)
    )
    transformed = Indicators.from_features(features, 10).transform(features)
    assert transformed.toarray().T.tolist() == [[1, 0, 0, 0], [0, 0, 0, 1]]


def test_linear_weights_recover_a_planted_mixture():
    distributions = np.random.default_rng(0).dirichlet(np.ones(20), 3)
    counts = 1e5 * (0.7 * distributions[0] + 0.3 * distributions[1])
    weights = fit_linear_weights(dict(zip("abc", distributions, strict=True)), counts)
    assert weights == pytest.approx({"a": 0.7, "b": 0.3}, abs=0.001)


def test_exponents_recover_a_planted_product():
    log_tables = special.log_softmax(np.random.default_rng(0).normal(size=(3, 200, 4)), axis=2)
    counts = 100 * special.softmax(0.5 * log_tables[0] + 1.5 * log_tables[1], axis=1)
    exponents = fit_exponents(log_tables.astype(np.float32), counts.astype(np.float32))
    assert exponents == pytest.approx([0.5, 1.5, 0], abs=0.01)
