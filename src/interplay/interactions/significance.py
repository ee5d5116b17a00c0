"""The global test of interaction, and its verdict."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import special

from interplay.corpus.records import Corpus
from interplay.corpus.splitting import SplitBy
from interplay.interactions.contingency import EXPECTED, VARIANCE
from interplay.interactions.gain import GainEstimator
from interplay.interactions.result import FINDING_Q_VALUE, MAX_TABLE_ROWS, InteractionResult, Verdict
from interplay.interactions.scan import Scan, limit_blas_threads, prepare_corpus, run_scan
from interplay.interactions.score import Scorer, compute_critical_value
from interplay.interactions.stepwise import ConditionalModel, ScanPlan
from interplay.interactions.tables import tabulate_cells, tabulate_columns, tabulate_combinations
from interplay.interactions.weak import compute_weak_p_value
from interplay.runtime.parameters import check_parameters

ALPHA, POWER = 0.05, 0.8
#: The shares of `ALPHA` that go to the column sets and to the weak interactions. The scan has the rest.
COLUMNS_WEIGHT, WEAK_WEIGHT = 0.2, 0.2
#: "No interaction found" needs the power to detect this odds factor, or this many standard deviations.
MAX_DETECTABLE_FACTOR, MAX_DETECTABLE_DIFFERENCE = 10.0, 2.0
#: The detectable effect is the median over this many combinations, drawn in proportion to their information.
PROBE_COUNT = 25


def interaction_test(
    corpus: Corpus,
    order: int = 2,
    *,
    scale: str = "auto",
    n_clusters: int | None = None,
    by: SplitBy = "auto",
    n_jobs: int | None = None,
    random_state: int | None = 0,
) -> InteractionResult:
    """Test whether combinations of `order` inputs matter, beyond those of fewer inputs.

    The global test joins the scan of `scan_interactions`, which sees one strong combination, with a
    cross-fitted test through the block model, which sees many weak ones. It reads every record.

    Parameters
    ----------
    corpus : Corpus
    order : {2, 3, 4}
        Every order from 2 up to this one is tested.
    scale : {"auto", "odds", "probit", "independent", "additive", "relative_risk", "average"}
        The scale on which inputs add under the null. "auto" chooses by fit.
    n_clusters : int, optional
        The number of clusters of the block models. The default follows the size of the data.
    by : {"auto", "record", "group", "run"}
        The resampling unit; "auto" is the corpus's own.
    n_jobs : int, optional
        The number of threads, which changes no result. The default is every core.
    random_state : int or None
        The seed of the folds and of the block models. The scan is not random.

    Returns
    -------
    InteractionResult
    """
    check_parameters(random_state=random_state, **({} if n_clusters is None else {"n_clusters": n_clusters}))
    corpus = prepare_corpus(corpus, order, scale, n_jobs).with_unit(by)
    with limit_blas_threads():
        scan, result = run_scan(corpus, order, scale, n_jobs), None
        gains = GainEstimator(
            replace(corpus, unit=scan.plan.design.unit), order, n_clusters, n_jobs, random_state
        )
        for tested_order in range(2, order + 1):
            result = _test_order(scan, tested_order, gains, result)
    assert result is not None
    return result


def _test_order(
    scan: Scan, order: int, gains: GainEstimator, below: InteractionResult | None
) -> InteractionResult:
    plan, design = scan.plan, scan.plan.design
    tests, q_values = scan.collect_tests(order)
    column_tests = {output: result[order].column_tests for output, result in scan.results.items()}
    columns = tabulate_columns(plan, order, column_tests)
    p_scan, p_columns = float(q_values.min(initial=1)), float(columns["q_value"].min())
    p_weak, weak_notes = compute_weak_p_value(plan, order, gains.n_clusters, gains.random_state)
    p_value = combine_p_values(p_scan, p_columns, p_weak)

    detectable_effect = _estimate_detectable_effect(plan, order)
    has_power = detectable_effect <= (
        MAX_DETECTABLE_DIFFERENCE * design.outcome_sd if design.is_numeric else MAX_DETECTABLE_FACTOR
    )
    has_findings = np.nanmin([p_scan, p_columns]) < FINDING_Q_VALUE
    if p_value < ALPHA:
        verdict = Verdict.FOUND
    else:
        verdict = Verdict.NOT_FOUND if has_power and not has_findings else Verdict.TOO_LITTLE
    return InteractionResult(
        order=order,
        verdict=verdict,
        p_value=p_value,
        p_scan=p_scan,
        p_columns=p_columns,
        p_weak=p_weak,
        scale=plan.scale,
        outcome_kind=design.outcome_kind,
        detectable_effect=detectable_effect,
        combinations=tabulate_combinations(plan, order, tests, q_values),
        columns=columns,
        cells=tabulate_cells(plan, order, tests[:MAX_TABLE_ROWS]),
        unit=design.unit,
        dispersion=plan.dispersion,
        records=gains.corpus.record_count,
        tests=plan.count_tests(order),
        notes=scan.notes + scan.order_notes[order] + weak_notes,
        below=below,
        measure_gain=gains,
    )


def combine_p_values(p_scan: float, p_columns: float, p_weak: float) -> float:
    """Apply the weighted Bonferroni correction. The weight of a test that is NaN goes to the scan."""
    p_values, weights = np.array([p_scan, p_columns, p_weak]), np.array([0, COLUMNS_WEIGHT, WEAK_WEIGHT])
    weights[0] = 1 - weights[np.isfinite(p_values)].sum()
    return min(float(np.nanmin(p_values / weights)), 1.0)


def _estimate_detectable_effect(plan: ScanPlan, order: int) -> float:
    """Estimate the effect that the scan detects in a typical combination, for the median event's output."""
    design, sets = plan.design, plan.combinations.subsets[order][:, -1]
    if not len(sets):
        return np.inf
    events = design.event_counts[design.outputs_by_frequency].cumsum()
    scorer = _fit_output(plan, int(design.outputs_by_frequency[np.searchsorted(events, events[-1] / 2)]))
    variances = scorer.sum_subsets(sets)[sets, VARIANCE]
    ranking, levels = np.argsort(variances), (np.arange(PROBE_COUNT) + 0.5) / PROBE_COUNT * variances.sum()
    probes = ranking[np.searchsorted(variances[ranking].cumsum(), levels)]
    effects = [np.median(_compute_detectable_effects(plan, order, scorer, probes))]
    if order == 2:  # To clear a pair that another scale finds, the chosen scale needs power for that pair.
        for output, pairs in plan.scale_dependent_pairs.items():
            effects.extend(_compute_detectable_effects(plan, order, _fit_output(plan, output), pairs))
    return float(max(effects))


def _fit_output(plan: ScanPlan, output: int) -> Scorer:
    return ConditionalModel.fit(plan, plan.get_nulls(output)[0], output).scorer


def _compute_detectable_effects(plan: ScanPlan, order: int, scorer: Scorer, indices: NDArray) -> NDArray:
    """Compute the effect that each combination's test detects with `POWER` at the Bonferroni threshold."""
    critical_value = compute_critical_value(ALPHA / plan.count_tests(order)) + special.ndtri(POWER)
    effects = critical_value / np.sqrt(scorer.test_combinations(order, indices)["information"])
    if plan.design.is_numeric:
        return effects * plan.design.outcome_sd
    # On the arcsine scale a binomial's variance does not depend on its rate, so rare events are handled too.
    sets = plan.combinations.subsets[order][indices, -1]
    rates = scorer.sum_subsets(sets)[sets, EXPECTED] / plan.combinations.trials[sets]
    rates = np.minimum(rates, 1 - rates).clip(1e-12)
    angles = np.arcsin(np.sqrt(rates)) + effects / 2 * np.sqrt(rates * (1 - rates))
    return np.where(angles < np.pi / 2, np.tan(angles) ** 2 * (1 - rates) / rates, np.inf)
