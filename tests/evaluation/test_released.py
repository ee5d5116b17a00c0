"""The authors' released Spotify corpus, against values from independent code and from their follow-up."""

import numpy as np
import pytest

from interplay import IMMSBM, MMSBM, Observations, fit_blend
from interplay.evaluation.follow_up import compare_orders
from interplay.evaluation.metrics import compute_message_metrics
from interplay.evaluation.metrics_table import EvaluationSet
from interplay.sources.released import read_released_spotify, read_released_test_ids, split_follow_up_corpus

CURVE_METRICS = ["max_f1_paper", "auc_paper", "max_f1_full", "auc_full"]


@pytest.fixture(name="corpus", scope="module")
def load_corpus(data):
    return read_released_spotify()


@pytest.fixture(name="split", scope="module")
def split_corpus(corpus):
    """The authors split by record, so validation does too."""
    train, test = corpus.filter(min_output_count=21).split(by="record", test_ids=read_released_test_ids())
    return train, EvaluationSet(test, train.inputs.labels, train.outputs.labels)


def test_counts_match_reference(corpus, split):
    train, test = split
    observations = Observations.from_corpus(train)
    assert (len(corpus), len(train), len(test.records)) == (58_691, 44_337, 4_989)
    assert (len(observations.inputs), len(observations.outputs)) == (143, 417)
    assert (observations.total, observations.counts.nnz) == (478_938, 69_688)


def test_latest_artist_is_last_in_message(corpus):
    consecutive = list(zip(corpus.answers, corpus.messages[1:], strict=False))
    first_rate, last_rate = (
        np.mean([message[position] in previous_answer for previous_answer, message in consecutive])
        for position in (0, -1)
    )
    assert last_rate > first_rate + 0.1


def test_frequency_and_upper_limit_match_reference(split):
    train, test = split
    table = test.tabulate_metrics(Observations.from_corpus(train))
    values = table.pivot(index="model", columns="metric", values="value")
    frequency, upper_limit = values.loc["Training frequency"], values.loc["Upper limit"]
    columns = [*CURVE_METRICS, "p_at_10", "hit_at_1", "hit_at_10"]
    assert frequency[columns].round(3).tolist() == [0.097, 0.650, 0.056, 0.841, 0.482, 0.036, 0.238]
    assert frequency[["pair_perplexity", "perplexity"]].round(1).tolist() == [160.8, 210.4]
    assert upper_limit[columns[:5]].round(3).tolist() == [0.506, 0.921, 0.506, 0.993, 0.783]
    assert upper_limit["pair_perplexity"].round(1) == 7.1


@pytest.mark.parametrize(
    ("estimator_class", "scores", "perplexities"),
    [
        (MMSBM, [0.239, 0.758, 0.190, 0.916, 0.143, 0.458], [66.3, 78.5]),
        (IMMSBM, [0.338, 0.780, 0.304, 0.919, 0.250, 0.502], [52.3, 62.5]),
    ],
)
def test_unsmoothed_fit_matches_reference(split, estimator_class, scores, perplexities):
    train, test = split
    model = estimator_class(16, n_init=8, smoothing=0, accelerate=False).fit(train).best_restart()
    metrics = test.compute_metrics(model.model_)
    names = [*CURVE_METRICS, "hit_at_1", "hit_at_10"]
    assert [metrics[name] for name in names] == pytest.approx(scores, abs=0.02)
    assert [metrics["pair_perplexity"], metrics["perplexity"]] == pytest.approx(perplexities, rel=0.05)


@pytest.mark.slow
def test_default_immsbm_has_lower_perplexity_than_unsmoothed_fit(split):
    train, test = split
    assert compute_message_metrics(IMMSBM(30).fit(train), test.records)["perplexity"] <= 52


@pytest.mark.slow
def test_default_blend_has_lower_perplexity_than_immsbm(split):
    train, test = split
    metrics = compute_message_metrics(fit_blend(train), test.records)
    assert metrics["perplexity"] <= 43.5 and metrics["hit_at_1"] >= 0.33


@pytest.mark.slow
def test_default_precision_exceeds_published_follow_up(corpus):
    table = compare_orders(*split_follow_up_corpus(corpus)).set_index("order")
    assert table.loc[0, "rows"] == 11_785 and table.loc[0, "precision_at_1"].round(4) == 0.0532
    assert (table["precision_at_1"] > table["published"])[1:].all()
    assert table.loc[2, "precision_at_1"] >= 0.36 and table.loc[3, "precision_at_1"] >= 0.355
