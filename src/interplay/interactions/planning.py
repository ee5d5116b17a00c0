"""The decisions that precede a scan: the null of each output, and how much is tested in full."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from interplay.interactions.combinations import Combinations, enumerate_combinations
from interplay.interactions.stepwise import (
    FAMILYWISE_ALPHA,
    MAX_TERMS,
    ConditionalModel,
    ScanPlan,
    select_terms,
)
from interplay.interactions.tables import list_column_sets
from interplay.regression.design import Design
from interplay.regression.nulls import NullModel
from interplay.regression.scales import Scale
from interplay.regression.selection import NullSelection, select_null

#: With fewer pairs, link terms cannot be told from the pairs themselves.
MIN_PAIRS_FOR_LINK_TERMS = 20
#: With fewer pairs, one interaction can decide which scale fits best, so scales are compared given the terms.
MIN_PAIRS_FOR_MARGINAL_SCALE = 100
#: The budget in multiplications for projecting tests that are not significant.
PROJECTION_BUDGET = 1e9
#: Cluster-robust variances multiply the cost of a test by about this much.
ROBUST_COST_FACTOR = 4
#: With more tests, only those with small p-values are listed: about this many if there is no interaction.
MAX_LISTED_TESTS = 100_000
#: The screen is conservative, so its threshold is this many times that for listing.
SCREEN_MARGIN = 4


def create_plan(design: Design, max_order: int, scale: str, n_threads: int) -> ScanPlan:
    """Enumerate the combinations up to `max_order`, and fit and compare the nulls that `scale` allows."""
    combinations = enumerate_combinations(design, max_order)
    selection = select_null(design, scale, n_threads)
    pair_count = len(combinations.members[2])
    plan = ScanPlan(
        design=design,
        combinations=combinations,
        nulls=selection.plausible_nulls,
        dispersion=selection.dispersion,
        has_link_terms=scale == "auto" and pair_count >= MIN_PAIRS_FOR_LINK_TERMS,
        screen_p_values={
            order: _choose_screen_p_value(selection.best.null, combinations, order)
            for order in combinations.members
        },
        column_sets={
            order: list_column_sets(design, members) for order, members in combinations.members.items()
        },
    )
    if scale != "auto":
        return plan
    if pair_count < MIN_PAIRS_FOR_MARGINAL_SCALE:
        plan = _compare_scales_given_terms(plan, selection)
    if design.is_numeric:
        return plan
    nulls = {candidate.null.scale: candidate.null for candidate in selection.candidates}
    return replace(
        plan, separated_outputs=dict.fromkeys(_find_separated_outputs(plan), nulls[Scale.ADDITIVE])
    )


def _compare_scales_given_terms(plan: ScanPlan, selection: NullSelection) -> ScanPlan:
    """Where even the best scale needs terms, give every scale those of the best and of the preferred one."""

    def find_terms(null: NullModel, output: int) -> NDArray[np.int64]:
        return select_terms(ConditionalModel.fit(plan, null, output), 2, MAX_TERMS).terms

    best, preferred = selection.best.null, selection.candidates[0].null
    indicators, scale_dependent_pairs = {}, {}
    for output in selection.best.models:
        terms = find_terms(best, output)
        preferred_terms = terms if best is preferred else find_terms(preferred, output)
        if len(terms):
            indicators[output] = plan.combinations.build_indicators(np.union1d(terms, preferred_terms))
        elif len(preferred_terms):
            is_term = np.isin(plan.combinations.subsets[2][:, -1], preferred_terms)
            scale_dependent_pairs[output] = np.flatnonzero(is_term)
    nulls = selection.condition_on(indicators).plausible_nulls
    return replace(plan, nulls=nulls, scale_dependent_pairs=scale_dependent_pairs)


def _choose_screen_p_value(null: NullModel, combinations: Combinations, order: int) -> float:
    """Return 1 if every test can be projected fully and listed, else a threshold for the screen."""
    design, sets = null.design, combinations.subsets[order][:, -1]
    if not len(sets):
        return 1.0
    row_count = np.diff(combinations.indptr)[sets].mean()
    column_count = min(null.matrix.values.shape[1], 1000)
    cost = row_count * (design.presence.nnz / len(design) + 5) + column_count**2 / 100
    cost *= 1 if design.units is None else ROBUST_COST_FACTOR
    test_count = len(sets) * len(design.outputs)
    fraction = min(MAX_LISTED_TESTS, PROJECTION_BUDGET / cost) / test_count
    return 1.0 if fraction >= 1 else min(SCREEN_MARGIN * fraction, 0.5)


def _find_separated_outputs(plan: ScanPlan) -> list[int]:
    """List the outputs that mostly follow one pair, and significantly never follow just one of its inputs.

    A multiplicative null approaches such data as its coefficients diverge, and then no test has power.
    """
    design, combinations = plan.design, plan.combinations
    responses, event_counts = design.responses, design.event_counts
    if len(event_counts) == 1 and event_counts[0] > design.total_trials / 2:
        responses = sparse.csc_array((design.trials - design.get_response(0))[:, None])
        event_counts = design.total_trials - event_counts
    events_by_input = (responses.T @ design.presence).tocsr()
    is_major = events_by_input.data > event_counts.repeat(np.diff(events_by_input.indptr)) / 2
    major_counts = np.bincount(events_by_input.tocoo().coords[0][is_major], minlength=len(event_counts))
    members, sets, outputs = combinations.members[2], combinations.subsets[2][:, -1], []
    log_shares = np.log(combinations.trials[sets] / design.input_counts[members].min(axis=1))
    max_log_p_value = np.log(FAMILYWISE_ALPHA / max(plan.count_tests(2), 1))
    is_possible = (major_counts > 1) & (event_counts * log_shares.min(initial=0) < max_log_p_value)
    for output in np.flatnonzero(is_possible).tolist():
        first, second = events_by_input[[output]].toarray()[0][members.T]
        is_candidate = (first == second) & (first > event_counts[output] / 2)
        is_candidate &= first * log_shares < max_log_p_value
        together = combinations.build_indicators(sets[is_candidate]) @ responses[:, [output]].toarray()[:, 0]
        if (together == first[is_candidate]).any():
            outputs.append(output)
    return outputs
