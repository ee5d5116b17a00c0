"""The scan of one output, conditional on its strongest combinations.

The main effects of the null absorb part of a strong interaction, and then misfit the other combinations
of the same inputs. Each Bonferroni-significant combination therefore joins the model as a term. Every
combination is tested given all the terms but itself, so the order of entry affects no result.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special

from interplay.interactions.combinations import Combinations, list_interaction_masks, split_into_cells
from interplay.interactions.contingency import EXPECTED, VARIANCE
from interplay.interactions.result import FINDING_Q_VALUE
from interplay.interactions.score import Scorer, compute_critical_value
from interplay.regression.design import Design
from interplay.regression.model import Model, compute_sandwich_variances, fit_firth_model, fit_model
from interplay.regression.nulls import NullModel
from interplay.regression.scales import Scale

FAMILYWISE_ALPHA = 0.05
#: Rounds of forward selection. In the first ones, only combinations that share no input enter together.
MAX_ROUNDS, DISJOINT_ROUNDS = 8, 4
MAX_TERMS = 300
#: Forward selection projects fully the strongest combinations whose screening statistic exceeds this.
MIN_CANDIDATE_STATISTIC, MAX_CANDIDATES = 2.5, 300
#: A test is repeated on the other plausible scales if it is among this many expected false positives.
RETESTED_COUNT = 100
#: With fewer combinations, each one that could be a finding is estimated by a fit of its own.
MAX_EXACT_COMBINATIONS = 100
NO_TERMS = np.empty(0, np.int64)
COLUMN_TEST = np.dtype(
    [
        ("statistic", float),
        ("df", int),
        ("p_value", float),
        ("robust_p_value", float),
        ("has_link_terms", bool),
    ]
)


class ColumnSet(NamedTuple):
    """The combinations of the levels of some categorical columns."""

    combinations: NDArray[np.int64]
    #: Those without a reference level, which span the interaction of the columns.
    contrasts: NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class ScanPlan:
    """What the scans of all outputs share.

    Attributes
    ----------
    nulls : list of NullModel
        The chosen null, and then those that fit as well.
    screen_p_values : dict of order to float
        Combinations with a larger p-value in the screen are not tested further.
    column_sets : dict of order to list of ColumnSet
    separated_outputs : dict of output to NullModel
        The null that replaces `nulls` for outputs to which they have no finite fit.
    scale_dependent_pairs : dict of output to ndarray
        Pairs that are significant on the preferred scale, where the best scale needs none.
    """

    design: Design
    combinations: Combinations
    nulls: list[NullModel]
    dispersion: float
    has_link_terms: bool
    screen_p_values: dict[int, float]
    column_sets: dict[int, list[ColumnSet]]
    separated_outputs: dict[int, NullModel] = field(default_factory=dict)
    scale_dependent_pairs: dict[int, NDArray[np.int64]] = field(default_factory=dict)

    @property
    def scale(self) -> Scale:
        """The scale of the most frequent output."""
        return self.get_nulls(int(self.design.outputs_by_frequency[0]))[0].scale

    def get_nulls(self, output: int) -> list[NullModel]:
        return [self.separated_outputs[output]] if output in self.separated_outputs else self.nulls

    def count_tests(self, order: int) -> int:
        return len(self.combinations.members[order]) * len(self.design.outputs)

    def create_scorer(self, model: Model) -> Scorer:
        return Scorer(self.design, self.combinations, model, self.dispersion)


class OutputScan(NamedTuple):
    """The results of one order and one output."""

    tests: NDArray
    #: An entry of type `COLUMN_TEST` for each column set.
    column_tests: NDArray
    #: The largest statistic of the significant combinations that are not terms, or 0 if there is none.
    unadjusted_statistic: float


@dataclass
class ConditionalModel:
    """A null with terms, which tests any combination given the other terms."""

    plan: ScanPlan
    null: NullModel
    terms: NDArray[np.int64]
    scorer: Scorer

    @classmethod
    def fit(
        cls, plan: ScanPlan, null: NullModel, output: int, terms: NDArray = NO_TERMS
    ) -> "ConditionalModel":
        """Fit one output with the sets `terms`."""
        indicators = plan.combinations.build_indicators(terms) if len(terms) else None
        return cls(plan, null, terms, plan.create_scorer(null.fit(output, plan.has_link_terms, indicators)))

    def add_terms(self, sets: NDArray) -> "ConditionalModel":
        terms = np.concatenate([self.terms, np.setdiff1d(sets, self.terms)])
        start = np.pad(self.scorer.model.coefficients, (0, len(terms) - len(self.terms)))
        return ConditionalModel(self.plan, self.null, terms, self._refit_terms(terms, start))

    def remove_terms(self, sets: NDArray) -> Scorer:
        """Refit without those of `sets` that are terms, from the quadratic approximation of the result."""
        model, is_removed = self.scorer.model, np.isin(self.terms, sets)
        if not is_removed.any():
            return self.scorer
        positions = model.regression.columns.inner_count + np.flatnonzero(is_removed)
        selector = np.zeros((len(model.coefficients), len(positions)))
        selector[positions, np.arange(len(positions))] = 1
        covariance = model.apply_covariance(selector)
        start = model.coefficients - covariance @ np.linalg.solve(
            covariance[positions], model.coefficients[positions]
        )
        return self._refit_terms(self.terms[~is_removed], np.delete(start, positions))

    def test_combinations(self, order: int, indices: NDArray) -> NDArray:
        """Test each combination at `indices`, given every term but its own."""
        sets, tests = (
            self.plan.combinations.subsets[order][indices, -1],
            self.scorer.test_combinations(order, indices),
        )
        for position in np.flatnonzero(np.isin(sets, self.terms)):
            tests[position] = self.remove_terms(sets[[position]]).test_combinations(
                order, indices[[position]]
            )[0]
        return tests

    def test_columns(self, order: int, column_set: ColumnSet) -> tuple[float, int, float, float, bool]:
        """Test a set of columns jointly, and return the fields of `COLUMN_TEST`."""
        scorer = self.remove_terms(self.plan.combinations.subsets[order][column_set.combinations, -1])
        tests = scorer.test_combinations(order, column_set.contrasts)
        statistic, df = scorer.test_jointly(order, tests)
        p_value = special.chdtrc(df, statistic) if df else 1.0
        return statistic, df, p_value, p_value, bool(tests["has_link_terms"].all())

    def _refit_terms(self, terms: NDArray, start: NDArray) -> Scorer:
        regression = self.scorer.model.regression.with_terms(self.plan.combinations.build_indicators(terms))
        return self.plan.create_scorer(fit_model(regression, start, self.null.get_tolerance(regression)))


def scan_output(plan: ScanPlan, output: int, max_terms: int) -> dict[int, OutputScan]:
    """Scan every order of the plan for one output, with at most `max_terms` terms of each."""
    model, results = ConditionalModel.fit(plan, plan.get_nulls(output)[0], output), {}
    for order, subsets in plan.combinations.subsets.items():
        model = select_terms(model, order, max_terms)
        is_term = np.isin(subsets[:, -1], model.terms) if len(model.terms) else np.zeros(len(subsets), bool)
        is_tested = np.ones(len(subsets), bool)
        if threshold := compute_critical_value(plan.screen_p_values[order]):
            is_tested = is_term | (model.scorer.screen_combinations(order, threshold) > threshold)
        tests = model.test_combinations(order, np.flatnonzero(is_tested))
        tests["output"] = output
        is_term = is_term[is_tested]
        if is_term.any():
            tests[is_term] = _estimate_terms(model, order, tests[is_term])
        if len(subsets) < MAX_EXACT_COMBINATIONS:
            is_notable = ~is_term & (tests["statistic"] > compute_critical_value(FINDING_Q_VALUE))
            for position in np.flatnonzero(is_notable)[:max_terms, None]:
                sets = subsets[tests["combination"][position], list_interaction_masks(order)]
                tests[position] = _estimate_terms(model.add_terms(sets), order, tests[position])
        column_tests = np.array(
            [model.test_columns(order, columns) for columns in plan.column_sets[order]], COLUMN_TEST
        )
        _retest_on_other_scales(model, order, output, tests, column_tests)
        largest = tests["statistic"][~is_term].max(initial=0)
        is_unadjusted = largest > _compute_entry_threshold(plan, order)
        results[order] = OutputScan(tests, column_tests, largest * is_unadjusted)
    return results


def select_terms(model: ConditionalModel, order: int, max_terms: int) -> ConditionalModel:
    """Add the Bonferroni-significant combinations of `order` to the model, the strongest first."""
    plan, capacity = model.plan, min(max_terms, MAX_TERMS)
    subsets, members = plan.combinations.subsets[order], plan.combinations.members[order]
    for round_index in range(MAX_ROUNDS):
        if not capacity:
            break
        statistics = model.scorer.screen_combinations(order, MIN_CANDIDATE_STATISTIC) * ~np.isin(
            subsets[:, -1], model.terms
        )
        candidates = np.flatnonzero(statistics > MIN_CANDIDATE_STATISTIC)
        tests = model.scorer.test_combinations(
            order, candidates[np.argsort(-statistics[candidates])[:MAX_CANDIDATES]]
        )
        tests = tests[tests["statistic"] > _compute_entry_threshold(plan, order)]
        selected = tests["combination"][np.argsort(-tests["statistic"])]
        if not len(selected):
            break
        if round_index < DISJOINT_ROUNDS:
            selected = selected[_select_disjoint(members[selected])]
        # A term brings its lower-order terms, which keeps the model hierarchical.
        model = model.add_terms(subsets[selected[:capacity]][:, list_interaction_masks(order)].ravel())
        capacity -= len(selected[:capacity])
    return model


def _compute_entry_threshold(plan: ScanPlan, order: int) -> float:
    return compute_critical_value(FAMILYWISE_ALPHA / max(plan.count_tests(order), 1))


def _select_disjoint(members: NDArray) -> list[int]:
    """Greedily select the combinations that share no input with one selected before."""
    used_inputs: set[int] = set()
    positions = []
    for position, inputs in enumerate(members.tolist()):
        if used_inputs.isdisjoint(inputs):
            positions.append(position)
            used_inputs.update(inputs)
    return positions


def _retest_on_other_scales(
    model: ConditionalModel, order: int, output: int, tests: NDArray, column_tests: NDArray
) -> None:
    """Repeat the significant tests that had no link terms on each plausible scale, and keep the weakest."""
    plan = model.plan
    max_p_value = min(FINDING_Q_VALUE, RETESTED_COUNT / max(plan.count_tests(order), 1))
    is_retested = ~tests["has_link_terms"] & (tests["statistic"] > compute_critical_value(max_p_value))
    positions = np.flatnonzero(~column_tests["has_link_terms"] & (column_tests["p_value"] < FINDING_Q_VALUE))
    if not is_retested.any() and not len(positions):
        return
    for null in plan.get_nulls(output)[1:]:
        other = ConditionalModel.fit(plan, null, output, model.terms)
        statistics = other.test_combinations(order, tests["combination"][is_retested])["statistic"]
        tests["robust_statistic"][is_retested] = np.minimum(
            tests["robust_statistic"][is_retested], statistics
        )
        p_values = [other.test_columns(order, plan.column_sets[order][position])[2] for position in positions]
        column_tests["robust_p_value"][positions] = np.maximum(
            column_tests["robust_p_value"][positions], p_values
        )


def _estimate_terms(model: ConditionalModel, order: int, tests: NDArray) -> NDArray:
    """Replace the approximate estimates of combinations that are terms by those of the joint Firth fit."""
    plan, design = model.plan, model.plan.design
    subsets = plan.combinations.subsets[order][tests["combination"]]
    firth = fit_firth_model(model.scorer.model)
    term_positions = {term: position for position, term in enumerate(model.terms.tolist())}
    positions = firth.regression.columns.inner_count + np.array(
        [term_positions[term] for term in subsets[:, -1]]
    )
    covariance = firth.apply_covariance(np.eye(len(firth.coefficients))[:, positions])
    estimates, variances = firth.coefficients[positions], covariance[positions, np.arange(len(positions))]

    scorer = plan.create_scorer(
        model.scorer.model.regression.with_link_terms(False).evaluate_coefficients(firth.coefficients)
    )
    columns = (scorer.model, sparse.csr_array((len(tests), len(design))), covariance)
    if design.is_numeric:
        variances = compute_sandwich_variances(*columns, np.sqrt(scorer.squared_residuals), None)
        variances *= (1 + 1 / tests["df"]) * design.total_trials / scorer.residual_df
    variances = variances * plan.dispersion
    if design.units is not None:
        unit_count = design.units.max() + 1
        unit_variances = compute_sandwich_variances(*columns, scorer.model.residuals, design.units)
        variances = np.maximum(variances, unit_variances * unit_count / (unit_count - 1))
        tests["df"] = np.minimum(tests["df"], unit_count - 1)
    tests["estimate"], tests["standard_error"] = estimates, np.sqrt(variances)

    tests["expected"] = split_into_cells(scorer.sum_subsets(subsets)[subsets, EXPECTED]).clip(
        -np.inf if design.is_numeric else 0
    )
    indicators = plan.combinations.build_indicators(subsets[:, -1]).tocoo()
    owners, rows = indicators.coords
    expected, trials = scorer.model.moments[rows, EXPECTED], design.trials[rows]
    if design.is_numeric:
        expected = expected - trials * estimates[owners]
    else:
        odds = expected**2 / (trials * scorer.model.moments[rows, VARIANCE])
        expected = trials * special.expit(np.log(odds) - estimates[owners])
    tests["expected"][:, -1] = np.bincount(owners, expected)
    return tests
