"""Public data whose interactions are known."""

import numpy as np
import pytest

from interplay import interaction_test, read_corpus, scan_interactions
from interplay.interactions.result import Verdict
from interplay.sources.omicron import load_omicron_corpus, load_published_coefficients

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]


@pytest.fixture
def read_known(data):
    return lambda name, **options: read_corpus(data / "known" / f"{name}.tsv.gz", **options)


def test_titanic_sex_interacts_with_class(read_known):
    result = interaction_test(read_known("titanic", inputs="*", outputs="outcome"))
    row = result.columns.iloc[0]
    assert (result.verdict, result.scale) == (Verdict.FOUND, "odds")
    assert (row["column_1"], row["column_2"], row["df"]) == ("class", "sex", 3)
    assert row["statistic"] == pytest.approx(66.7, rel=0.05)  # The likelihood-ratio statistic.
    assert result.findings.iloc[0][["input_1", "input_2"]].tolist() == ["class=third", "sex=female"]


def test_prisoners_dilemma_is_one_hypothesis_with_the_known_odds_ratio(read_known):
    result = interaction_test(read_known("prisoners-dilemma", group="group"))
    assert (result.verdict, result.unit) == (Verdict.FOUND, "group")
    assert abs(np.log(result.combinations["estimate"].item())) == pytest.approx(1.34, abs=0.01)


def test_chess_endgames_have_conjunctions(read_known):
    result = interaction_test(read_known("kr-vs-kp", inputs="*", outputs="target"))
    assert result.verdict == Verdict.FOUND
    assert len(result.findings) >= 3


def test_poker_pairs_of_equal_rank_are_found_and_alike(read_known):
    findings = scan_interactions(read_known("poker")).query("q_value < 0.1 and output == 'nothing'")
    same_rank = findings[findings["input_1"].str[0] == findings["input_2"].str[0]]
    assert same_rank.index.tolist() == findings.index[:78].tolist()
    assert np.log(same_rank["p_value"]).min() / np.log(same_rank["p_value"]).max() < 1.6


@pytest.mark.parametrize("order", [2, 3])
def test_gametes_loci_are_named_at_their_order(read_known, order):
    result = interaction_test(read_known(f"gametes-{order}way", inputs="*", outputs="target"), order)
    loci = [f"P{index + 1}" for index in range(order)]
    assert [item.verdict == Verdict.FOUND for item in result.list_orders()] == [False] * (order - 2) + [True]
    assert result.columns.iloc[0, :order].tolist() == loci
    assert [label[:2] for label in result.findings.iloc[0, :order]] == loci


@pytest.mark.parametrize(
    ("name", "options"), [("faers-myopathy", {}), ("mushroom", {"inputs": "*", "outputs": "target"})]
)
def test_few_events_or_separation_give_too_little_data(read_known, name, options):
    assert interaction_test(read_known(name, **options)).verdict == Verdict.TOO_LITTLE


def test_omicron_estimates_correlate_with_the_published_coefficients(data):
    table, published = scan_interactions(load_omicron_corpus()), load_published_coefficients()
    estimates = {
        frozenset(pair): estimate for *pair, estimate in table[["input_1", "input_2", "estimate"]].to_numpy()
    }
    ours = [estimates[frozenset(pair)] for pair in published[["input_1", "input_2"]].to_numpy()]
    assert len(ours) == 105
    assert np.corrcoef(ours, published["estimate"])[0, 1] > 0.97
