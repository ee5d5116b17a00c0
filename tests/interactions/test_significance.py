"""The global test and its verdict. benchmarks/calibration.py has the full measurement of level and power."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

from interplay import Corpus, interaction_test, read_corpus
from interplay.corpus.lists import LabelLists
from interplay.interactions.gain import compare_scores
from interplay.interactions.result import Verdict
from interplay.sources.released import read_released_spotify
from interplay.sources.simulations import (
    NULL_KINDS,
    build_corpus,
    build_numeric_corpus,
    draw_binary_corpus,
    draw_classes,
    draw_presence,
    pool_distributions,
    redraw_answers,
    simulate_null,
    simulate_planted_pairs,
    simulate_weak_pairs,
)

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "error::RuntimeWarning")


def rename_labels(lists, rng):
    names = [f"label{index}" for index in rng.permutation(len(lists.labels))]
    return LabelLists.from_codes(lists.codes, lists.lengths, names)


def count_rejections(sizes):
    return sum(
        interaction_test(simulate_null(kind, size, 500 + index), n_jobs=1).verdict == Verdict.FOUND
        for kind in NULL_KINDS
        for index, size in enumerate(sizes)
    )


def test_level_on_small_null_corpora():
    assert count_rejections([1000, 3000]) <= 4  # Of 34: the 97th percentile at a level of 5%.


@pytest.mark.slow
def test_level_on_larger_null_corpora():
    assert count_rejections([2000, 10_000, 40_000]) <= 6  # Of 51: the 99th percentile.


def test_independent_causes_with_no_background_risk_are_no_interaction():
    rng = np.random.default_rng(0)
    presence = np.argsort(rng.random((20_000, 20)), axis=1) < rng.integers(1, 5, (20_000, 1))
    hazards = presence @ (rng.random((20, 4)) * (rng.random((20, 4)) < 0.2))
    result = interaction_test(build_corpus(presence, rng.exponential(size=hazards.shape) < hazards))
    assert result.scale == "independent"
    assert result.verdict != Verdict.FOUND


@pytest.mark.slow
@pytest.mark.parametrize("rule", ["average", "geometric_mean"])
def test_pooling_without_interaction_on_real_playlists_is_not_found(data, rule):
    corpus = read_released_spotify().filter(min_output_count=500)
    result = interaction_test(redraw_answers(corpus, rule, 500))
    assert result.scale == "average"
    assert result.verdict != Verdict.FOUND


@pytest.mark.slow
def test_effects_that_shrink_with_message_length_are_no_interaction():
    rng = np.random.default_rng([2, 14])
    presence = draw_presence(200_000, rng)
    distributions = 0.9 * rng.dirichlet(np.full(20, 0.1), presence.shape[1]) + 0.005
    classes = draw_classes(pool_distributions("geometric_mean", presence, distributions), rng)
    assert interaction_test(build_corpus(presence, np.eye(20)[classes])).verdict == Verdict.NOT_FOUND


def test_power_false_discoveries_and_coverage_on_planted_pairs():
    tables = []
    for seed in range(500, 512):
        corpus, planted = simulate_planted_pairs(("odds", "independent", "average")[seed % 3], 10_000, seed)
        tables.append(interaction_test(corpus).combinations.merge(planted, how="left"))
    table = pd.concat(tables)
    planted, is_true = table.dropna(subset="factor"), table.query("q_value < 0.1")["factor"].notna()
    assert is_true.sum() >= 0.3 * len(planted)
    assert is_true.mean() >= 0.85
    assert planted["factor"].between(planted["low"], planted["high"]).mean() >= 0.9


def test_many_weak_pairs_are_found_by_cross_fitting():
    result = interaction_test(simulate_weak_pairs(30_000, 500))
    assert result.verdict == Verdict.FOUND
    assert result.p_weak < result.p_scan / 100


def test_parity_of_three_inputs_is_found_at_order_three_only():
    rng = np.random.default_rng(0)
    codes = rng.integers(24, size=(20_000, 3))
    answers = (codes.sum(axis=1) + (rng.random(20_000) < 0.1)) % 2
    result = interaction_test(Corpus.from_lists(codes, answers), order=3)
    assert [item.verdict for item in result.list_orders()] == [Verdict.NOT_FOUND, Verdict.FOUND]


@pytest.mark.parametrize("kind", ["odds", "softmax", "numbers", "groups"])
def test_result_does_not_depend_on_row_order_counts_or_label_names(kind):
    corpus, rng = simulate_null(kind, 3000, 500), np.random.default_rng(0)
    shuffled = corpus.take(rng.permutation(len(corpus)))
    renamed = replace(
        corpus, inputs=rename_labels(corpus.inputs, rng), outputs=rename_labels(corpus.outputs, rng)
    )
    expected, *results = map(interaction_test, (corpus, shuffled, corpus.aggregate(), renamed))
    for result in results:
        assert (result.p_scan, result.p_weak) == pytest.approx((expected.p_scan, expected.p_weak), rel=1e-3)


def test_copying_every_row_changes_no_p_value():
    corpus = simulate_null("softmax", 2500, 500)
    result = interaction_test(corpus.take(np.arange(2500).repeat(2)))
    assert result.p_scan == interaction_test(corpus).p_scan
    assert result.records == 5000
    assert "multiple of 2" in result.notes[0]


@pytest.mark.parametrize(
    ("kind", "record_count", "expected"),
    [
        ("odds", 20_000, Verdict.NOT_FOUND),
        ("odds", 150, Verdict.TOO_LITTLE),
        ("rare_outcome", 20_000, Verdict.TOO_LITTLE),
    ],
)
def test_no_interaction_found_requires_power(kind, record_count, expected):
    result = interaction_test(simulate_null(kind, record_count, 500))
    assert result.verdict == expected
    assert ("could be detected" in repr(result)) == np.isfinite(result.detectable_effect)


@pytest.mark.parametrize("record_count", [200, 400, 3000])
def test_and_gate_is_never_denied_although_it_is_nearly_a_product_of_risks(record_count):
    rng = np.random.default_rng(0)
    presence = rng.random((record_count, 4)) < 0.5
    result = interaction_test(
        draw_binary_corpus(presence, np.where(presence[:, :2].all(axis=1), 0.9, 0.1), rng)
    )
    assert result.verdict != Verdict.NOT_FOUND
    assert result.verdict == Verdict.FOUND or record_count < 1000


def test_detectable_effect_matches_the_power_formula():
    rng = np.random.default_rng(0)
    presence = rng.random((10_000, 2)) < 0.5
    result = interaction_test(build_numeric_corpus(presence, rng.normal(0, 3, 10_000)))
    assert result.detectable_effect == pytest.approx((1.96 + 0.84) * 3 * np.sqrt(4 / 2500), rel=0.03)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.lists(
        st.tuples(
            st.lists(st.sampled_from("abcde"), max_size=4),
            st.lists(st.sampled_from("xyz"), min_size=1, max_size=2),
            st.integers(1, 300),
        ),
        min_size=1,
        max_size=25,
    ),
    st.integers(2, 3),
)
def test_any_small_corpus_gives_a_consistent_result(records, order):
    messages, answers, counts = zip(*records, strict=True)
    result = interaction_test(Corpus.from_lists(messages, answers).with_counts(np.array(counts)), order)
    table = result.combinations
    assert 0 <= result.p_value <= 1
    assert not (result.verdict == Verdict.NOT_FOUND and len(result.findings))
    assert np.isfinite(table.select_dtypes("number")).all(axis=None)
    assert (table["expected"].between(0, table["records"] + 1e-6) & (table["low"] <= table["high"])).all()


def test_column_test_matches_statsmodels_score_test():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {name: rng.choice(list(levels), 6000) for name, levels in [("u", "abc"), ("v", "def"), ("w", "gh")]}
    )
    logits = (table["w"] == "g") - 1 + 0.4 * (table["u"].map(ord) % 3 == table["v"].map(ord) % 3)
    table["event"] = (rng.random(6000) < special.expit(logits)).astype(int)
    result = interaction_test(read_corpus(table, inputs=["u", "v", "w"], outputs="event"), scale="odds")
    null = sm.GLM.from_formula("event ~ u + v + w", table, family=sm.families.Binomial()).fit()
    products = sm.OLS.from_formula("event ~ u * v", table).exog[:, -4:]
    row = result.columns.iloc[0]
    assert (row["column_1"], row["column_2"], row["df"], len(result.columns)) == ("u", "v", 4, 3)
    assert row["statistic"] == pytest.approx(null.score_test(exog_extra=products)[0].item(), rel=0.02)


def test_tables_cover_every_order_and_gain_measures_the_planted_pairs():
    rng = np.random.default_rng(0)
    presence = rng.random((3000, 4)) < 0.5
    answers = (presence[:, 0] ^ presence[:, 1]) ^ (rng.random(3000) < 0.1)
    result = interaction_test(Corpus.from_lists(map(np.flatnonzero, presence), answers), order=3)
    tables = result.to_tables()
    assert tables["interaction_test"]["order"].tolist() == [2, 3]
    assert tables["combinations"]["order"].value_counts().to_dict() == {2: 6, 3: 4}
    assert tables["pairs"].iloc[0][["input_1", "input_2"]].tolist() == ["0", "1"]
    assert (tables["cells"].groupby("combination")["records"].sum() == 3000).all()
    all_present = tables["cells"].query("~pattern.str.contains('-')")
    np.testing.assert_allclose(
        all_present[["observed", "expected"]], tables["combinations"][["observed", "expected"]]
    )
    entropy_difference = np.log(2) - special.entr([0.1, 0.9]).sum()
    assert entropy_difference / 2 < result.below.gain < entropy_difference + 0.06  # The truth bounds it.
    assert result.interval[0] <= result.gain <= result.interval[1] < 0.02


def test_gain_interval_covers_the_truth_when_a_units_records_agree():
    rng, units = np.random.default_rng(0), np.arange(40).repeat(np.arange(1, 41))
    samples = (0.3 + rng.normal(size=40)[units] for _ in range(1000))
    gains = [compare_scores(0 * scores, scores, np.ones(len(units)), units) for scores in samples]
    assert np.mean([gain.low < 0.3 < gain.high for gain in gains]) == pytest.approx(0.95, abs=0.025)
