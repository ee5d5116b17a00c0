import pytest
from report.synthetic_results import write_corpus_results

from interplay.report.claims import evaluate_claims
from interplay.report.results import CorpusResults


@pytest.mark.parametrize("holds", [True, False])
def test_each_claim_can_hold_and_fail(tmp_path, holds):
    verdict = "interaction found" if holds else "no interaction found"
    results = CorpusResults(write_corpus_results(tmp_path, n_clusters=8, verdict=verdict))
    metrics, cells, fits = results["metrics"], results["cluster_interactions"], results["selection"]
    metrics["value"] += (0.3 if holds else -0.3) * (metrics["model"] == "IMMSBM")
    if holds:
        cells["v"] = 1.0 * (cells["cluster_1"] + cells["cluster_2"] == 7)
    else:
        cells["v"] = 1.0 + (cells["cluster_1"] == cells["cluster_2"])
        results.interpretation.update(v_bar=0.01, entropy=0.9, mmsbm_distance=0.4)
    fits["by_elbow"] = fits["clusters"] == 4
    fits["by_aic"] = fits["clusters"] == (4 if holds else 8)
    assert [claim.status for claim in evaluate_claims(results)] == ["holds" if holds else "does not hold"] * 8


def test_difference_within_the_deviations_is_unclear(tmp_path):
    results = CorpusResults(write_corpus_results(tmp_path))
    results["metrics"]["deviation"] = 0.06
    assert evaluate_claims(results)[0].status == "unclear"


def test_interaction_without_a_gain_is_unclear(tmp_path):
    results = CorpusResults(write_corpus_results(tmp_path))
    results["interaction_test"]["low"] = -0.001
    assert evaluate_claims(results)[1].status == "unclear"


def test_too_few_records_leave_every_claim_unclear(tmp_path):
    results = CorpusResults(write_corpus_results(tmp_path, verdict="too little data to tell"))
    assert {claim.status for claim in evaluate_claims(results)} == {"unclear"}
