"""The scan: a score test of every combination against every output."""

import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special
from threadpoolctl import ThreadpoolController

from interplay.corpus.records import Corpus
from interplay.interactions.planning import SCREEN_MARGIN, create_plan
from interplay.interactions.score import create_tests
from interplay.interactions.stepwise import (
    MAX_TERMS,
    OutputScan,
    ScanPlan,
    scan_output,
)
from interplay.interactions.tables import rank_tests, tabulate_combinations
from interplay.regression.design import build_design
from interplay.regression.selection import CANDIDATE_SCALES, check_scale
from interplay.runtime.errors import InputError
from interplay.runtime.parameters import check_parameters
from interplay.runtime.progress import track_progress
from interplay.runtime.resources import get_thread_count

#: The budget in multiplications for refitting models with terms.
REFIT_BUDGET = 5e9
#: Where the budget allows fewer terms for every output, it goes to the outputs with the strongest findings.
MIN_TERMS = 20
#: In a scan that lists only small p-values, an output with fewer events is fitted only if the raw counts
#: put some combination among `RARE_OUTPUT_FALSE_POSITIVES` expected false positives.
MIN_EVENTS, RARE_OUTPUT_FALSE_POSITIVES = 30, 10


@dataclass(frozen=True, eq=False)
class Scan:
    """The results of every order, by output, with notes on what was limited."""

    plan: ScanPlan
    results: dict[int, dict[int, OutputScan]]
    notes: list[str]
    order_notes: dict[int, list[str]]

    def collect_tests(self, order: int) -> tuple[NDArray, NDArray[np.float64]]:
        """Return the listed tests of `order`, the most significant first, and their q-values."""
        tests = [create_tests(order, 0), *(result[order].tests for result in self.results.values())]
        screen_p_value = self.plan.screen_p_values[order]
        max_p_value = 1 if screen_p_value == 1 else screen_p_value / SCREEN_MARGIN
        return rank_tests(np.concatenate(tests), self.plan.count_tests(order), max_p_value)


def scan_interactions(
    corpus: Corpus, order: int = 2, scale: str = "auto", n_jobs: int | None = None
) -> pd.DataFrame:
    """Test every combination of `order` inputs against every output, on all the records.

    Each test is a score test against a generalised linear model with no interaction of that order, adjusted
    for covariates and robust to the corpus's resampling unit. A combination needs five records.

    Parameters
    ----------
    corpus : Corpus
    order : {2, 3, 4}
    scale : {"auto", "odds", "probit", "independent", "additive", "relative_risk", "average"}
        The scale on which inputs add under the null. "auto" chooses by fit.
    n_jobs : int, optional
        The number of threads, which changes no result. The default is every core.

    Returns
    -------
    DataFrame
        A row for each combination and output, the most significant first, with the columns `input_1` to
        `input_k`, `output`, `records`, `observed`, `expected`, `estimate`, `low`, `high`, `p_value` and
        `q_value` (Benjamini-Hochberg). `estimate` is the factor by which the combination multiplies the
        odds that the null gives it; for a numeric outcome, the amount that it adds. `attrs` holds the
        `scale`, the number of `tests`, and `notes` on any limit, each of which is also a warning.
    """
    with limit_blas_threads():
        scan = run_scan(prepare_corpus(corpus, order, scale, n_jobs), order, scale, n_jobs)
    table = tabulate_combinations(scan.plan, order, *scan.collect_tests(order))
    notes = scan.notes + scan.order_notes[order]
    table.attrs.update(scale=str(scan.plan.scale), tests=scan.plan.count_tests(order), notes=notes)
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return table


def prepare_corpus(corpus: Corpus, order: int, scale: str, n_jobs: int | None) -> Corpus:
    """Check the arguments of a scan, and filter the corpus."""
    if not isinstance(corpus, Corpus):
        raise InputError(f"corpus must be a Corpus, such as read_corpus returns; got {type(corpus).__name__}")
    if not isinstance(order, int | np.integer) or not 2 <= order <= 4:
        raise InputError(f"order must be 2, 3 or 4; got {order!r}")
    check_parameters(n_jobs=n_jobs)
    corpus = corpus.filter()
    if not len(corpus.outputs.labels):
        raise InputError(f"corpus must have a record with an output; got {corpus!r}")
    check_scale(scale, corpus.outcome_kind)
    return corpus


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Use one BLAS thread, so that sums do not depend on the machine and threads do not multiply."""
    with _get_threadpool_controller().limit(limits=1):
        yield


@cache
def _get_threadpool_controller() -> ThreadpoolController:
    return ThreadpoolController()  # Finding the loaded libraries takes longer than a small scan.


def run_scan(corpus: Corpus, max_order: int, scale: str, n_jobs: int | None) -> Scan:
    """Scan the orders from 2 to `max_order` of a prepared corpus."""
    plan = create_plan(build_design(corpus), max_order, scale, get_thread_count(n_jobs))
    design, notes = plan.design, plan.design.notes + plan.combinations.notes
    if plan.dispersion > 1:
        notes.append(
            "Records with the same message agree more than the null expects, which interactions or copied "
            f"rows can cause. To allow for copies, variances are multiplied by {plan.dispersion:.2f}."
        )
    if plan.separated_outputs:
        notes.append(
            f"{len(plan.separated_outputs):,} of the outputs never follow one input of a pair without the "
            "other. No multiplicative null has a finite fit to that, so their scale is additive."
        )
    if plan.scale_dependent_pairs:
        pair = plan.combinations.members[2][next(iter(plan.scale_dependent_pairs.values()))[0]]
        notes.append(
            f"Pairs such as {' and '.join(map(repr, design.messages.labels[pair]))} interact on the "
            f"{CANDIDATE_SCALES[design.outcome_kind][0]} scale, but another scale fits without them. "
            "Set scale to test the one that matters to you."
        )
    outputs = _select_outputs(plan)
    if skipped_count := len(design.outputs) - len(outputs):
        notes.append(
            f"{skipped_count:,} outputs with fewer than {MIN_EVENTS} events are enriched in no combination, "
            "so their tests count as p = 1."
        )

    refit_count = int(REFIT_BUDGET / _estimate_pass_cost(plan))
    max_terms = refit_count // max(len(outputs), 1)
    max_terms *= max_terms >= MIN_TERMS or len(outputs) == 1
    results = _scan_outputs(plan, outputs, max_terms, n_jobs)
    strengths = {
        output: max(scan.unadjusted_statistic for scan in results[output].values()) for output in outputs
    }
    strongest = [
        output for output in sorted(outputs, key=strengths.__getitem__, reverse=True) if strengths[output]
    ]
    strongest = strongest[: max(refit_count // MIN_TERMS, 1)]
    if strongest and min(refit_count // len(strongest), MAX_TERMS) > 2 * max_terms:
        results |= _scan_outputs(plan, strongest, refit_count // len(strongest), n_jobs)
    order_notes = {order: _describe_limits(plan, results, order) for order in plan.combinations.members}
    return Scan(plan, results, notes, order_notes)


def _estimate_pass_cost(plan: ScanPlan) -> float:
    """Count roughly the multiplications of one pass over the rows, with its factorisation."""
    matrix = plan.nulls[0].matrix.values
    return float(np.sum((np.diff(matrix.indptr) + 4.0) ** 2 / 2 + 20) + min(matrix.shape[1], 2000) ** 3 / 100)


def _select_outputs(plan: ScanPlan) -> list[int]:
    """List the outputs that can have a finding, the most frequent first."""
    design, combinations = plan.design, plan.combinations
    is_selected = design.event_counts >= MIN_EVENTS
    rare_outputs = np.flatnonzero(~is_selected)
    for order, subsets in combinations.subsets.items():
        if plan.screen_p_values[order] == 1 or not len(rare_outputs):
            return design.outputs_by_frequency.tolist()
        counts = (combinations.build_indicators(subsets[:, -1]) @ design.responses[:, rare_outputs]).tocoo()
        sets, outputs = subsets[counts.coords[0], -1], rare_outputs[counts.coords[1]]
        expected = combinations.trials[sets] * design.event_counts[outputs] / design.total_trials
        p_values = special.gammainc(counts.data, expected)
        is_enriched = (counts.data > 1) & (p_values < RARE_OUTPUT_FALSE_POSITIVES / plan.count_tests(order))
        is_selected[outputs[is_enriched]] = True
    return design.outputs_by_frequency[is_selected[design.outputs_by_frequency]].tolist()


def _scan_outputs(
    plan: ScanPlan, outputs: list[int], max_terms: int, n_jobs: int | None
) -> dict[int, dict[int, OutputScan]]:
    if len(outputs) == 1:
        return {outputs[0]: scan_output(plan, outputs[0], max_terms)}
    with ThreadPoolExecutor(get_thread_count(n_jobs)) as executor:
        scans = executor.map(lambda output: scan_output(plan, output, max_terms), outputs)
        return dict(zip(outputs, track_progress(scans, "scanning outputs", total=len(outputs)), strict=True))


def _describe_limits(plan: ScanPlan, results: dict[int, dict[int, OutputScan]], order: int) -> list[str]:
    notes, tests = [], [result[order].tests for result in results.values()]
    if any((part["robust_statistic"] < part["statistic"]).any() for part in tests):
        scales = ", ".join(null.scale for null in plan.nulls)
        notes.append(
            f"These scales fit equally well: {scales}. Estimates and p-values are those of the first; "
            "q-values and the verdict take each combination's weakest evidence on any of them."
        )
    if plan.screen_p_values[order] < 1:
        notes.append(
            f"Of {plan.count_tests(order):,} tests of order {order}, only the findings and those with "
            f"p < {plan.screen_p_values[order] / SCREEN_MARGIN:.2g} are listed."
        )
    if count := sum(result[order].unadjusted_statistic > 0 for result in results.values()):
        notes.append(
            f"For {count:,} of the outputs, some significant combinations of order {order} are not in the "
            "model, so others that share their inputs may be listed because of them."
        )
    return notes
