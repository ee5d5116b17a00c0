"""The metrics against scikit-learn and brute force, on scores with many ties."""

from dataclasses import replace
from itertools import permutations
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import precision_recall_curve, roc_auc_score

from interplay import IMMSBM, MMSBM, Corpus, Observations
from interplay.corpus import predictor
from interplay.evaluation.metrics import compute_message_metrics, compute_pair_metrics
from interplay.evaluation.metrics_table import EvaluationSet


def generate_corpus(rng, record_count, n_outputs, min_length=1):
    messages = [rng.integers(8, size=rng.integers(min_length, 4)) for _ in range(record_count)]
    answers = [rng.integers(n_outputs, size=rng.integers(min_length, 4)) for _ in range(record_count)]
    return Corpus.from_lists(messages, answers)


@pytest.mark.parametrize("shares_rows", [False, True])
@pytest.mark.parametrize("n_levels", [1, 5, 10**6])
@pytest.mark.parametrize("seed", range(3))
def test_pair_metrics_match_scikit_learn(seed, n_levels, shares_rows, monkeypatch):
    monkeypatch.setattr(predictor, "BLOCK_ROWS", 5)
    rng = np.random.default_rng(seed)
    test = Observations.from_corpus(generate_corpus(rng, 150, 25))
    scores = (rng.integers(n_levels, size=test.counts.shape) / n_levels).astype(np.float32)
    pair_rows = test.tuples[:, 1] if shares_rows else None
    metrics = compute_pair_metrics(scores.__getitem__, test, pair_rows)
    scores = scores[pair_rows] if shares_rows else scores

    alpha = test.counts.toarray()
    beta = test.tuple_weights[:, None] - alpha
    for protocol, mask in {"paper": alpha > 0, "full": alpha >= 0}.items():
        labels, predictions = np.repeat([1, 0], mask.sum()), np.tile(scores[mask], 2)
        weights = np.append(alpha[mask], beta[mask])
        precision, recall, _ = precision_recall_curve(labels, predictions, sample_weight=weights)
        f1_scores = 2 * precision * recall / (precision + recall).clip(1e-12)
        assert metrics[f"max_f1_{protocol}"] == pytest.approx(f1_scores.max())
        auc = roc_auc_score(labels, predictions, sample_weight=weights)
        assert metrics[f"auc_{protocol}"] == pytest.approx(auc)

    top_outputs = np.argsort(-scores + 1e-8 * rng.random((400, *scores.shape)), axis=2)[..., :10]
    precisions = np.take_along_axis(alpha[None] > 0, top_outputs, axis=2).mean(axis=(0, 2))
    assert metrics["p_at_10"] == pytest.approx(np.average(precisions, weights=test.tuple_weights), abs=0.005)


@pytest.mark.parametrize("seed", range(4))
def test_message_metrics_average_over_every_tie_break(seed, monkeypatch):
    monkeypatch.setattr(predictor, "BLOCK_ROWS", 3)
    rng = np.random.default_rng(seed)
    test = generate_corpus(rng, 20, 5)
    coefficients = rng.integers(1, 3, size=(len(test.inputs.labels), 5)).astype(np.float32) / 8
    model = SimpleNamespace(compute_probabilities=lambda messages: messages.to_count_matrix() @ coefficients)
    scores, metrics = model.compute_probabilities(test.inputs), compute_message_metrics(model, test, (1, 3))

    is_correct = test.outputs.to_count_matrix().toarray() > 0
    ranks = np.array(
        [
            is_correct[row, np.lexsort([tie_break, -scores[row]])].argmax() + 1
            for row in range(20)
            for tie_break in permutations(range(5))
        ]
    )
    assert metrics == pytest.approx(
        {
            "perplexity": np.exp(-np.log(scores[is_correct]).mean()),
            "hit_at_1": (ranks == 1).mean(),
            "hit_at_3": (ranks <= 3).mean(),
            "reciprocal_rank": (1 / ranks).mean(),
        }
    )


def test_coverage_counts_unseen_labels_and_empty_records():
    training = Observations.from_corpus(Corpus.from_lists([["a", "b"], ["c"]], ["x", "y"]))
    test = Corpus.from_lists([["a", "c"], ["b", "new"], []], [["x", "z"], ["y"], []])
    assert EvaluationSet(test, training.inputs, training.outputs).compute_coverage(training) == {
        "test_records": 3,
        "records_with_no_input": 1,
        "records_with_no_output": 1,
        "records_with_unseen_inputs": 1,
        "records_with_unseen_outputs": 1,
        "answer_items_left_out": 1,
        "share_of_pairs_unseen": 3 / 6,  # (a, c), (b, new) and (new, new)
        "share_of_pair_weight_unseen": 5 / 8,
    }


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_metrics_are_invariant_to_row_order_and_aggregation():
    rng = np.random.default_rng(0)
    train = generate_corpus(rng, 200, 12, min_length=0)
    training = Observations.from_corpus(train)
    models = [estimator(3, n_init=2, smoothing=1).fit(train).model_ for estimator in (MMSBM, IMMSBM)]
    counted = replace(generate_corpus(rng, 60, 14, min_length=0), counts=rng.integers(1, 9, 60))
    expanded = replace(counted, counts=None).take(rng.permutation(np.arange(60).repeat(counted.counts)))
    first, second = (EvaluationSet(test, training.inputs, training.outputs) for test in (counted, expanded))
    tables = [
        test.tabulate_metrics(training, block_model_tables=map(test.score_block_model, models))
        for test in (first, second)
    ]
    pd.testing.assert_frame_equal(*tables)
    assert tables[0]["value"].notna().all()
    assert first.compute_coverage(training) == second.compute_coverage(training)


def test_mean_row_uses_only_first_ten_restarts():
    train, test = generate_corpus(np.random.default_rng(0), 300, 12).split(0.3)
    evaluation_set = EvaluationSet(test, train.inputs.labels, train.outputs.labels)
    full, first_ten = (IMMSBM(3, n_init=n_init, smoothing=1).fit(train).model_ for n_init in (30, 10))
    row = evaluation_set.score_block_model(full).query("runs == 'mean' and metric == 'perplexity'").iloc[0]
    perplexities = [
        evaluation_set.compute_metrics(first_ten.select_restart(restart))["perplexity"]
        for restart in first_ten.history
    ]
    assert row["value"] == pytest.approx(np.mean(perplexities))
    assert row["deviation"] == pytest.approx(np.std(perplexities, ddof=1))
