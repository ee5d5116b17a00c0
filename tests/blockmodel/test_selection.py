from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from interplay import Corpus, InputError
from interplay.blockmodel.selection import (
    build_default_grid,
    compute_held_out_score,
    select_n_clusters,
    tabulate_selection,
)
from interplay.sources.example import example_corpus

FITS = pd.DataFrame(
    {
        "order": 2,
        "clusters": [2, 4, 6, 8, 10],
        "log_likelihood": [-100, -40, -36, -34, -33],
        "aic": [9, 7, 5, 6, 8],
        "held_out": [-5, -4, -3, -2.5, -2.4],
        "held_out_se": 0.05,
    }
)


def get_final_row(fits, criterion, orders=(2,)):
    [row] = tabulate_selection(fits.to_dict("records"), criterion, orders).query("final").itertuples()
    return row


@pytest.mark.parametrize(
    ("criterion", "n_clusters", "at_edge"),
    [("elbow", 4, False), ("aic", 6, False), ("held_out", 10, True), (2, 2, False)],
)
def test_each_criterion_selects_its_count(criterion, n_clusters, at_edge):
    row = get_final_row(FITS, criterion)
    assert (row.clusters, row.at_edge) == (n_clusters, at_edge)


def test_one_se_rule_uses_standard_error_of_best_count():
    fits = FITS.drop(columns=["log_likelihood", "aic"]).assign(held_out_se=[9, 9, 9, 0, 0.2])
    assert get_final_row(fits, "held_out").clusters == 8


def test_held_out_score_selects_order():
    fits = pd.concat([FITS, FITS.assign(order=3, held_out=[-3, -1, -2, -3, -4])])
    row = get_final_row(fits, "held_out", [2, 3])
    assert (row.order, row.clusters) == (3, 4)


def test_standard_error_follows_resampling_unit():
    probabilities = np.array([0.1, 0.3, 0.6], np.float32)
    predictor = SimpleNamespace(compute_probabilities=lambda rows: np.tile(probabilities, (len(rows), 1)))
    outputs, groups = np.sort(np.random.default_rng(0).integers(3, size=200)), np.arange(200) // 20
    scores = np.log(probabilities[outputs], dtype=float)
    corpus = Corpus.from_lists(["a"] * 200, outputs)
    expected_by_record = pytest.approx((scores.mean(), stats.sem(scores)))
    assert compute_held_out_score(predictor, corpus) == expected_by_record
    assert compute_held_out_score(predictor, corpus.aggregate()) == expected_by_record

    grouped_corpus = Corpus.from_lists(["a"] * 200, outputs, groups)
    expected_by_group = pytest.approx((scores.mean(), stats.sem(scores.reshape(10, 20).mean(axis=1))))
    assert compute_held_out_score(predictor, grouped_corpus) == expected_by_group
    assert compute_held_out_score(predictor, grouped_corpus.aggregate()) == expected_by_group


def test_select_n_clusters_recovers_planted_count():
    rng = np.random.default_rng(0)
    messages = rng.integers(30, size=(6000, 1))
    answers = np.where(rng.random(6000) < 0.8, messages[:, 0] % 4, rng.integers(4, size=6000))
    n_clusters, table = select_n_clusters(Corpus.from_lists(messages, answers), [8, 1, 2, 3, 4, 6], order=1)
    assert n_clusters == 4
    assert table["clusters"].tolist() == [1, 2, 3, 4, 6, 8] and not table["at_edge"].any()


def test_select_n_clusters_selects_one_cluster_for_noise():
    rng = np.random.default_rng(0)
    corpus = Corpus.from_lists(rng.integers(20, size=(1000, 2)), rng.binomial(4, 0.3, size=1000))
    assert select_n_clusters(corpus, [1, 2, 4]).n_clusters == 1


def test_select_n_clusters_is_independent_of_row_order_and_counting():
    corpus = replace(example_corpus(400, 0), counts=np.full(400, 2))
    expanded_corpus = replace(corpus, counts=None).take(np.random.default_rng(0).permutation(800) % 400)
    tables = [select_n_clusters(data, [2, 3], "aic", n_init=2).table for data in (corpus, expanded_corpus)]
    pd.testing.assert_frame_equal(*tables, check_exact=True)
    assert tables[0]["by_aic"].equals(tables[0]["final"])


def test_default_grid_grows_with_record_count():
    maxima = [max(build_default_grid(record_count)) for record_count in (10, 10**4, 10**7)]
    assert maxima[0] < maxima[1] < maxima[2]
    assert max(build_default_grid(10**7, order=4)) < maxima[2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"grid": []}, "grid"),
        ({"grid": 5}, "grid"),
        ({"grid": [0]}, "n_clusters"),
        ({"criterion": "bic"}, "criterion"),
    ],
)
def test_select_n_clusters_rejects_invalid_argument(arguments, message):
    with pytest.raises(InputError, match=f"{message} must be"):
        select_n_clusters(example_corpus(100, 0), **arguments)
