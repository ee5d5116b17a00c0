"""The scan against statsmodels, exact tests, brute force and planted truth."""

from collections import Counter
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from interplay import Corpus, InputError, scan_interactions
from interplay.corpus.lists import LabelLists
from interplay.interactions import planning
from interplay.interactions.combinations import MIN_RECORDS, enumerate_combinations
from interplay.regression.design import build_design
from interplay.sources.simulations import (
    build_corpus,
    build_numeric_corpus,
    draw_binary_corpus,
    simulate_null,
    simulate_planted_pairs,
)

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
PAIR = ["input_1", "input_2"]


def draw_cohort(log_factor, record_count=8000):
    """Return five exposures, and logits in which the first two interact."""
    rng = np.random.default_rng(0)
    presence = (rng.random((record_count, 5)) < 0.35).astype(float)
    logits = -2 + presence @ [0.5, 0.3, 1, -0.6, 0] + log_factor * presence[:, 0] * presence[:, 1]
    return presence, logits, rng


def build_columns(presence, *extra_columns):
    return np.column_stack(
        [np.ones(len(presence)), presence, *extra_columns, presence[:, 0] * presence[:, 1]]
    )


def get_first_pair(table):
    return table.query("input_1 == 'in00' and input_2 == 'in01'").iloc[0]


def assert_same_interval(row, reference, tolerance):
    expected = np.exp([reference.params[-1], *reference.conf_int()[-1]])
    np.testing.assert_allclose(row[["estimate", "low", "high"]].astype(float), expected, rtol=tolerance)


def build_two_by_two(events, trials):
    """Counts are in the order: neither input, a, b, both."""
    corpus = Corpus.from_lists([[], ["a"], ["b"], ["a", "b"]] * 2, ["yes"] * 4 + ["no"] * 4)
    return corpus.with_counts(np.concatenate([events, np.subtract(trials, events)]))


@pytest.mark.parametrize("log_factor", [0, 0.3, 1.2])
def test_estimate_interval_and_p_value_match_statsmodels(log_factor):
    presence, logits, rng = draw_cohort(log_factor)
    corpus = draw_binary_corpus(presence, special.expit(logits), rng)
    reference = sm.Logit(corpus.outputs.codes, build_columns(presence)).fit(disp=False)
    row = get_first_pair(scan_interactions(corpus, scale="odds"))
    assert_same_interval(row, reference, 0.02)
    assert stats.norm.isf(row["p_value"] / 2) == pytest.approx(abs(reference.tvalues[-1]), rel=0.03, abs=0.02)

    has_pair = build_columns(presence)[:, -1] > 0
    assert (row["records"], row["observed"]) == (has_pair.sum(), corpus.outputs.codes[has_pair].sum())
    expected = special.expit(build_columns(presence)[has_pair, :-1] @ reference.params[:-1]).sum()
    assert row["expected"] == pytest.approx(expected, rel=0.02)


def test_grouped_interval_matches_statsmodels_cluster_robust_interval():
    presence, logits, rng = draw_cohort(1.5, 1500)
    groups = np.arange(1500).repeat(6)
    risks = special.expit(logits + 1.5 * rng.normal(size=1500))[groups]
    corpus = draw_binary_corpus(presence[groups], risks, rng)
    model = sm.Logit(corpus.outputs.codes, build_columns(presence[groups]))
    reference = model.fit(disp=False, cov_type="cluster", cov_kwds={"groups": groups})
    table = scan_interactions(replace(corpus, groups=pd.Categorical(groups), unit="group"), scale="odds")
    assert_same_interval(get_first_pair(table), reference, 0.02)


@pytest.mark.parametrize("amount", [0, 1])
def test_numeric_interval_matches_statsmodels_heteroscedasticity_robust_interval(amount):
    presence, means, rng = draw_cohort(amount)
    values = 10 + means + rng.normal(size=len(means)) * (1 + 2 * presence[:, 0])
    reference = sm.OLS(values, build_columns(presence)).fit(cov_type="HC1")
    row = get_first_pair(scan_interactions(build_numeric_corpus(presence, values)))
    expected = [reference.params[-1], *reference.conf_int()[-1]]
    np.testing.assert_allclose(row[["estimate", "low", "high"]].astype(float), expected, atol=0.003)
    assert row["observed"] - row["expected"] == pytest.approx(row["estimate"])


@pytest.mark.parametrize(
    ("events", "trials"),
    [
        ([20, 6, 5, 9], [4000, 600, 500, 60]),
        ([50, 30, 30, 0], [500, 100, 100, 12]),
        ([9, 4, 4, 1], [9000, 900, 900, 5]),
    ],
)
def test_sparse_p_value_is_close_to_the_exact_conditional_mid_p_value(events, trials):
    shifts = np.arange(-60, 61)
    counts = np.array(events) + shifts[:, None] * [1, -1, -1, 1]
    probabilities = special.comb(trials, counts).prod(axis=1)
    probabilities /= probabilities.sum()
    tail = min(probabilities[shifts > 0].sum(), probabilities[shifts < 0].sum()) + probabilities[60] / 2
    p_value = scan_interactions(build_two_by_two(events, trials), scale="odds")["p_value"].item()
    assert 2 * tail / 1.5 < p_value < 2 * tail * 1.5


def test_empty_cell_gives_the_haldane_anscombe_estimate():
    events, trials = np.array([100, 200, 200, 0]), np.array([1000, 1000, 1000, 200])
    odds = (events + 0.5) / (trials - events + 0.5)
    row = scan_interactions(build_two_by_two(events, trials), scale="odds").iloc[0]
    assert row["estimate"] == pytest.approx(odds[0] * odds[3] / (odds[1] * odds[2]), rel=0.05)
    assert 0 < row["low"] < row["high"] < 1


def test_interaction_that_is_a_matter_of_scale_is_not_listed_under_auto():
    corpus = build_two_by_two([200, 2200, 2200, 4200], [10_000] * 4)
    assert scan_interactions(corpus, scale="odds")["q_value"].item() < 1e-50
    table = scan_interactions(corpus)
    assert table["q_value"].item() > 0.5
    assert table.attrs["scale"] == "additive"


def test_event_that_needs_both_inputs_is_found_despite_separation():
    table = scan_interactions(build_two_by_two([3, 0, 0, 40], [50_000, 900, 900, 44]))
    assert table["q_value"].item() < 1e-20


@pytest.mark.parametrize("scale", ["odds", "probit", "independent", "additive", "relative_risk"])
def test_two_by_two_statistic_is_close_to_the_likelihood_ratio_on_every_scale(scale):
    corpus = build_two_by_two([110, 130, 130, 280], [1000] * 4)
    table = scan_interactions(corpus, scale=scale)
    links = sm.families.links
    link = {
        "odds": links.Logit,
        "probit": links.Probit,
        "independent": links.LogC,
        "additive": links.Identity,
        "relative_risk": links.Log,
    }[scale]
    design = [[1, 0, 0], [1, 1, 0], [1, 0, 1], [1, 1, 1]]
    deviance = sm.GLM(corpus.counts.reshape(2, 4).T, design, sm.families.Binomial(link())).fit().deviance
    assert stats.norm.isf(table["p_value"].item() / 2) == pytest.approx(np.sqrt(deviance), rel=0.03)


@pytest.mark.parametrize("scale", ["odds", "probit"])
def test_inputs_that_nearly_always_come_together_give_no_finding(scale):
    rng = np.random.default_rng(0)
    presence = rng.random((8000, 12)) < 0.2
    presence[:, :2] = False
    presence[:188, 0], presence[3:203, 1] = True, True
    risks = special.ndtr(presence[:, 2:] @ np.linspace(-3, 1, 10) - 1.3) * (presence[:, 0] == presence[:, 1])
    assert scan_interactions(draw_binary_corpus(presence, risks, rng), scale=scale)["q_value"].min() > 0.05


@pytest.mark.slow
def test_single_event_is_no_finding_where_an_overfitted_null_expects_none():
    rng, weights = np.random.default_rng(2), 1 / np.arange(1, 401)
    messages = rng.choice(400, (3000, 30), p=weights / weights.sum())
    answers = rng.integers(20, size=(3000, 1))
    corpus = Corpus.from_lists(
        np.char.add("i", messages.astype(str)).tolist(), np.char.add("o", answers.astype(str)).tolist()
    )
    assert scan_interactions(corpus, scale="additive")["q_value"].min() > 0.1


def test_strong_pair_does_not_leak_into_pairs_that_share_its_inputs():
    rng = np.random.default_rng(0)
    presence = np.argsort(rng.random((30_000, 12)), axis=1) < 3
    logits = -1 + presence @ rng.normal(0, 0.3, 12) + 3 * (presence[:, 0] & presence[:, 1])
    table = scan_interactions(draw_binary_corpus(presence, special.expit(logits), rng))
    assert table.query("q_value < 0.05")[PAIR].to_numpy().tolist() == [["in00", "in01"]]


def test_triple_is_named_and_a_pair_alone_gives_no_triple():
    presence, logits, rng = draw_cohort(1.5, 20_000)
    assert (
        scan_interactions(draw_binary_corpus(presence, special.expit(logits), rng), 3)["q_value"].min() > 0.05
    )
    risks = special.expit(logits + 1.5 * presence[:, 2:].prod(axis=1))
    findings = scan_interactions(draw_binary_corpus(presence, risks, rng), 3).query("q_value < 0.05")
    assert findings.filter(like="input").to_numpy().tolist() == [["in02", "in03", "in04"]]
    assert findings["low"].item() < np.exp(1.5) < findings["high"].item()


@pytest.mark.parametrize("role", ["covariates", "input_values"])
def test_adjustment_for_a_number_removes_its_confounding(role):
    rng = np.random.default_rng(0)
    ages = rng.uniform(-1, 1, 20_000)
    presence = rng.random((20_000, 3)) < 0.5 + 0.45 * ages[:, None]
    corpus = draw_binary_corpus(presence, special.expit(4 * ages**2 - 2), rng)
    assert scan_interactions(corpus)["q_value"].min() < 1e-10
    assert scan_interactions(replace(corpus, **{role: pd.DataFrame({"age": ages})}))["q_value"].min() > 0.05


def test_complementary_inputs_and_outputs_are_one_hypothesis():
    presence, logits, rng = draw_cohort(1)
    both_levels = np.column_stack([presence[:, :2], 1 - presence[:, :2]])
    table = scan_interactions(draw_binary_corpus(both_levels, special.expit(logits), rng))
    assert table[[*PAIR, "output"]].to_numpy().tolist() == [["in00", "in01", "out01"]]


def test_q_values_are_benjamini_hochberg_and_independent_of_the_thread_count():
    corpus = simulate_null("softmax", 3000, 9000)
    table = scan_interactions(corpus, scale="odds", n_jobs=1)
    assert len(table) == table.attrs["tests"]
    assert table["p_value"].is_monotonic_increasing
    np.testing.assert_allclose(table["q_value"], stats.false_discovery_control(table["p_value"]))
    pd.testing.assert_frame_equal(table, scan_interactions(corpus, scale="odds", n_jobs=2))


def test_limit_on_listed_rows_is_announced_and_keeps_the_findings(monkeypatch):
    corpus = simulate_planted_pairs("odds", 10_000, 9000)[0]
    expected = scan_interactions(corpus).query("q_value < 0.1")
    monkeypatch.setattr(planning, "MAX_LISTED_TESTS", 10)
    with pytest.warns(UserWarning, match="only the findings and those with p < "):
        table = scan_interactions(corpus)
    assert 0 < len(expected) <= len(table) < 40
    pd.testing.assert_frame_equal(table.query("q_value < 0.1"), expected)


def test_one_pair_is_found_with_a_rare_outcome():
    rng = np.random.default_rng(0)
    presence = rng.random((200_000, 12)) < 0.07
    risks = np.where(presence[:, 0] & presence[:, 1], 70 * 0.0007, 0.0007)
    row = scan_interactions(draw_binary_corpus(presence, risks, rng)).iloc[0]
    assert (row["input_1"], row["input_2"]) == ("in00", "in01")
    assert row["q_value"] < 1e-10
    assert row["low"] < 70 < row["high"]


@pytest.mark.slow
def test_pairs_that_decide_a_few_records_are_found_among_thousands_of_outputs():
    rng = np.random.default_rng(0)
    inputs, outputs = np.argsort(rng.random((30_000, 100)), axis=1)[:, :2], rng.integers(4000, size=30_000)
    inputs[:400], outputs[:400] = np.arange(20).reshape(10, 2).repeat(40, axis=0), np.arange(10).repeat(40)
    table = scan_interactions(Corpus(LabelLists.from_lists(inputs), LabelLists.from_lists(outputs)))
    findings = table.query("q_value < 0.1")
    assert len(findings) >= 7
    assert (findings["observed"] >= 40).all()


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.floats(0.2, 0.7))
def test_enumeration_matches_brute_force(seed, density):
    presence = np.random.default_rng(seed).random((120, 6)) < density
    actual = enumerate_combinations(build_design(build_corpus(presence, np.ones((120, 1)))), 4)
    for order in (2, 3, 4):
        expected = {}
        for members in combinations(range(6), order):
            cells = Counter(map(tuple, presence[:, members]))
            if len(cells) == 2**order and cells[(True,) * order] >= MIN_RECORDS:
                expected[members] = cells[(True,) * order]
        counts = actual.trials[actual.subsets[order][:, -1]]
        assert dict(zip(map(tuple, actual.members[order]), counts, strict=True)) == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"order": 5}, "order must be 2, 3 or 4; got 5"), ({"scale": "odds"}, "numeric outcome; got 'odds'")],
)
def test_invalid_argument_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        scan_interactions(simulate_null("numbers", 100, 0), **arguments)
