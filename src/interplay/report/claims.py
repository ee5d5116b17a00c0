"""The claims of the IMMSBM paper, each evaluated on one corpus by a stated rule."""

from enum import StrEnum
from typing import NamedTuple

import numpy as np

from interplay.report.formatting import format_interval, format_number
from interplay.report.paper import NAIVE, PAPER_CORPORA, PAPER_METRICS
from interplay.report.results import METRIC_TITLES, CorpusResults
from interplay.report.scan_tables import Verdict

MIN_IMPACT = 0.1
#: A cluster's partners are the cells of V_kl above this fraction of the largest.
PARTNER_FRACTION = 0.25
MAX_PARTNERS = 2
SCORE_TOLERANCE = 1e-6


class Status(StrEnum):
    """The outcome of a claim on one corpus."""

    HOLDS = "holds"
    FAILS = "does not hold"
    UNCLEAR = "unclear"


class Claim(NamedTuple):
    """A statement of the paper, its status here, and the figures that decided it."""

    text: str
    status: Status
    evidence: str


def evaluate_claims(results: CorpusResults) -> list[Claim]:
    """Evaluate every claim. All are unclear if the interaction test has too little data."""
    evaluators = [
        _evaluate_scores,
        _evaluate_gain,
        _evaluate_impact,
        _evaluate_virality,
        _evaluate_partners,
        _evaluate_diagonal,
        _evaluate_entropy,
        _evaluate_elbow,
    ]
    claims = [evaluate_claim(results) for evaluate_claim in evaluators]
    if results.scan.verdict == Verdict.TOO_LITTLE:
        return [Claim(claim.text, Status.UNCLEAR, "There is too little data to tell.") for claim in claims]
    return claims


def _get_status(holds: bool, fails: bool) -> Status:
    if holds:
        return Status.HOLDS
    return Status.FAILS if fails else Status.UNCLEAR


def _evaluate_scores(results: CorpusResults) -> Claim:
    metrics = PAPER_METRICS[:2]
    immsbm, mmsbm, naive = (results.get_scores(model)[metrics] for model in ("IMMSBM", "MMSBM", NAIVE))
    deviations = [results.get_scores(model, "deviation")[metrics].fillna(0) for model in ("IMMSBM", "MMSBM")]
    margin = sum(deviations) + SCORE_TOLERANCE
    difference = immsbm - np.maximum(mmsbm, naive)
    differences = " and ".join(f"{difference[metric]:+.3f} in {METRIC_TITLES[metric]}" for metric in metrics)
    return Claim(
        "IMMSBM beats MMSBM and the naive baseline.",
        _get_status((difference > margin).all(), (difference < -margin).any()),
        f"Against the better of them: {differences}. A lead counts if it exceeds both deviations together. "
        "IMMSBM has more parameters, so a lead is no proof of interaction.",
    )


def _evaluate_gain(results: CorpusResults) -> Claim:
    test = results.scan.tests.iloc[0]
    return Claim(
        "Taking interactions into account improves prediction.",
        _get_status(
            test["verdict"] == Verdict.FOUND and test["low"] > 0, test["verdict"] == Verdict.NOT_FOUND
        ),
        f"The test of pairs: {test['verdict']}. They gain {format_number(test['gain'])} nats per record "
        f"(95% CI {format_interval(test['low'], test['high'])}) over predictors with no interaction.",
    )


def _evaluate_impact(results: CorpusResults) -> Claim:
    impact = results.interpretation["v_bar"]
    return Claim(
        "The mean impact V̄ is not negligible.",
        _get_status(impact > MIN_IMPACT, impact <= MIN_IMPACT),
        f"V̄ is {impact:,.2f}, against a threshold of {MIN_IMPACT}. Inputs that merely average also "
        "raise V̄, so it is no proof of interaction.",
    )


def _evaluate_virality(results: CorpusResults) -> Claim:
    distance, baseline = (results.interpretation[key] for key in ("mmsbm_distance", "frequency_distance"))
    return Claim(
        "MMSBM comes close to the virality P(x | i, i).",
        _get_status(distance < baseline / 2, distance > baseline / 2),
        f"Its total variation from the virality is {distance:.2f}, and that of plain frequency "
        f"{baseline:.2f}. Close means less than half of that.",
    )


def _evaluate_partners(results: CorpusResults) -> Claim:
    text = "A cluster typically interacts with only one or two others."
    magnitudes = np.abs(np.nan_to_num(results.cluster_matrix))
    n_clusters = len(magnitudes)
    if n_clusters <= MAX_PARTNERS + 1:
        return Claim(
            text, Status.UNCLEAR, f"With a cluster count of {n_clusters}, it could not be otherwise."
        )
    np.fill_diagonal(magnitudes, 0)
    is_partner = magnitudes > PARTNER_FRACTION * magnitudes.max()
    partner_count = np.median(is_partner.sum(axis=1))
    return Claim(
        text,
        _get_status(partner_count <= MAX_PARTNERS, partner_count > MAX_PARTNERS),
        f"The median cluster has {partner_count:g} of the other {n_clusters - 1} as partners, where a "
        f"partner's cell is over {PARTNER_FRACTION:.0%} of the largest in size.",
    )


def _evaluate_diagonal(results: CorpusResults) -> Claim:
    text = "A cluster that meets itself stays near its virality."
    magnitudes = np.abs(np.nan_to_num(results.cluster_matrix))
    if len(magnitudes) == 1:
        return Claim(text, Status.UNCLEAR, "There is only one cluster.")
    is_diagonal = np.eye(len(magnitudes), dtype=bool)
    diagonal, off_diagonal = magnitudes[is_diagonal].mean(), magnitudes[~is_diagonal].mean()
    return Claim(
        text,
        _get_status(diagonal < off_diagonal / 2, diagonal > off_diagonal),
        f"The mean size of a cell is {diagonal:.2g} on the diagonal, and {off_diagonal:.2g} off it. Near "
        "means less than half of that; more than all of it is a failure.",
    )


def _evaluate_entropy(results: CorpusResults) -> Claim:
    entropy, n_clusters = results.interpretation["entropy"], len(results["clusters"])
    max_entropy = max(corpus.entropy for corpus in PAPER_CORPORA.values())
    return Claim(
        "Membership entropy is low.",
        _get_status(n_clusters > 1 and entropy <= max_entropy, entropy > max_entropy),
        f"The mean is {entropy:.3f}, as if an input lay in {n_clusters**entropy:.1f} of {n_clusters} "
        f"clusters. Low means at most {max_entropy}, the paper's highest.",
    )


def _evaluate_elbow(results: CorpusResults) -> Claim:
    fits = results["selection"].query("order == 2").set_index("clusters")
    aic_choice, elbow_choice = fits["by_aic"].idxmax(), fits["by_elbow"].idxmax()
    has_elbow = elbow_choice < fits.index.max()
    elbow = f"the elbow is at {elbow_choice}" if has_elbow else "the grid shows no elbow"
    return Claim(
        "AIC chooses the cluster count at the elbow.",
        _get_status(has_elbow and aic_choice == elbow_choice, has_elbow and aic_choice != elbow_choice),
        f"AIC chooses {aic_choice}, and {elbow}.",
    )
