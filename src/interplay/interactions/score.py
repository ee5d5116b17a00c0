"""Score tests of combinations against one fitted model."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special

from interplay.interactions.combinations import Combinations, list_interaction_masks, split_into_cells
from interplay.interactions.contingency import (
    EXPECTED,
    OBSERVED,
    TRIALS,
    VARIANCE,
    analyze_tables,
    screen_tables,
    sum_moments,
)
from interplay.regression.design import Design
from interplay.regression.kernels import LINK_TERM_COUNT, compute_cross_information
from interplay.regression.model import Model, compute_sandwich_variances

#: Link terms come in two groups: those of the message length, and those of the link's curvature.
LINK_GROUP_SIZE = 2
#: A group is left out of a test if it would take more than this fraction of its information.
MAX_LINK_OVERLAP = 0.5
#: A combination with less of its variance left after projection is aliased with the null.
MIN_VARIANCE_FRACTION = 1e-7
#: Separated main effects extrapolate to risks near 0 or 1, where one event would seem decisive. A
#: combination's variance is therefore at least this fraction of what the output's overall rate gives.
MIN_RELATIVE_RATE = 0.01
#: Evidence from at most this many unexpected events is bounded by their Poisson tail.
MAX_SPARSE_EXCESS = 2
MAX_BATCH_CELLS = 4_000_000


def create_tests(order: int, count: int) -> NDArray:
    """Allocate a structured array with an entry for each test of one combination and one output.

    `statistic` is the calibrated absolute z-statistic, `raw_statistic` is the same before any correction,
    and `robust_statistic` is the smallest on any plausible scale. The last three fields are by cell.
    """
    scalars = [
        "statistic",
        "robust_statistic",
        "raw_statistic",
        "information",
        "estimate",
        "standard_error",
        "df",
    ]
    cells = [(name, float, (1 << order,)) for name in ("observed", "expected", "squares")]
    fields = [("combination", np.int64), ("output", np.int64), ("has_link_terms", bool)]
    return np.zeros(count, [*fields, *((name, float) for name in scalars), *cells])


def compute_p_values(statistics: NDArray) -> NDArray[np.float64]:
    """Convert absolute normal quantiles to two-sided p-values."""
    return 2 * special.ndtr(-statistics)


def compute_critical_value(p_value: float) -> float:
    """Convert a two-sided p-value to an absolute normal quantile."""
    return float(-special.ndtri(min(p_value, 1) / 2))


def _bound_sparse_statistics(cells: NDArray, min_variances: NDArray, dispersions: NDArray) -> NDArray:
    """Return the z-statistic of a sparse cell's Poisson tail at its minimum variance, else infinity.

    An overfitted null gives some records a risk near 0, where one event would have any score.
    """
    variances, excesses = cells[:, VARIANCE], np.abs(cells[:, OBSERVED] - cells[:, EXPECTED]).clip(1e-9)
    is_sparse = (variances < min_variances) | ((variances < 1) & (excesses <= MAX_SPARSE_EXCESS))
    tails = special.gammainc(excesses / dispersions, min_variances / dispersions)
    return np.where(is_sparse, -special.ndtri(tails.clip(max=0.5)), np.inf)


class Projection(NamedTuple):
    """The efficient scores of some combinations: z̃ = Σ weights × indicators of `sets` − F · coefficients."""

    scores: NDArray[np.float64]
    variances: NDArray[np.float64]
    has_link_terms: NDArray[np.bool_]
    sets: NDArray[np.int64]
    weights: NDArray[np.float64]
    whitened_coefficients: NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Scorer:
    """Tests combinations that are not among the terms of `model`."""

    design: Design
    combinations: Combinations
    model: Model
    #: The variance inflation from copied records.
    dispersion: float

    def screen_combinations(self, order: int, threshold: float) -> NDArray[np.float64]:
        """Compute a conservative statistic for every combination, in time that is linear in the data."""
        subsets, dispersion = self.combinations.subsets[order], self.dispersion * self.residual_variance
        statistics = np.zeros(len(subsets))
        is_testable = self._has_estimable_members(self.combinations.members[order])
        subsets = subsets.compress(is_testable, axis=0)
        statistics[is_testable] = screen_tables(
            self.sum_subsets(subsets), subsets, dispersion, threshold, self.design.is_numeric
        )
        return statistics

    def test_combinations(self, order: int, indices: NDArray) -> NDArray:
        """Test the combinations at `indices`, and return the structured array of `create_tests`."""
        tests = create_tests(order, len(indices))
        tests["combination"] = indices
        batch_size = max(MAX_BATCH_CELLS // (len(self.model.score) << order), 1)
        for start in range(0, len(indices), batch_size):
            self._fill_tests(order, tests[start : start + batch_size])
        tests["statistic"] *= self._has_estimable_members(self.combinations.members[order][indices])
        tests["robust_statistic"] = tests["statistic"]
        return tests

    def test_jointly(self, order: int, tests: NDArray) -> tuple[float, int]:
        """Return Rao's score statistic for several combinations together, and its degrees of freedom.

        The statistic is scaled by the mean correction that the combinations' own `tests` needed, for
        sparse cells and for dependence (a first-order Rao-Scott correction).
        """
        subsets = self.combinations.subsets[order][tests["combination"]]
        lower_sets = np.unique(subsets[:, list_interaction_masks(order)[:-1]])
        sets, lower_count = np.concatenate([lower_sets, subsets[:, -1]]), len(lower_sets)
        indicators = self.combinations.build_indicators(sets)
        size = len(self.model.score) if tests["has_link_terms"].all() else len(self.model.coefficients)
        cross = self._whiten_sets(sets)[:, :size]
        information = (indicators.multiply(self.model.moments[:, VARIANCE]) @ indicators.T).toarray()
        information -= cross @ cross.T
        scores = indicators @ self.model.residuals - cross @ self._whitened_score[:size]

        ridge, lower, upper = self.model.regression.ridge, slice(lower_count), slice(lower_count, None)
        weights = np.linalg.solve(
            information[lower, lower] + ridge * np.eye(lower_count), information[lower, upper]
        )
        eigenvalues, vectors = np.linalg.eigh(information[upper, upper] - information[upper, lower] @ weights)
        components = (scores[upper] - scores[lower] @ weights) @ vectors
        # The ridge leaves an aliased direction with an eigenvalue of about its own size.
        is_informative = eigenvalues > 2 * ridge + MIN_VARIANCE_FRACTION * eigenvalues.max()
        statistic = (
            np.sum(components[is_informative] ** 2 / eigenvalues[is_informative]) / self.residual_variance
        )
        correction = np.sum(tests["statistic"] ** 2) / max(np.sum(tests["raw_statistic"] ** 2), 1e-300)
        return float(statistic * min(correction, 1 / self.dispersion)), int(is_informative.sum())

    def sum_subsets(self, subsets: NDArray) -> NDArray[np.float64]:
        """Return the moments summed by set, of shape (n_sets, 6), with at least those of `subsets` filled."""
        sets = self.combinations
        sum_moments(self.model.moments, sets.indptr, sets.rows, subsets.ravel(), sets.trials, self._sums)
        return self._sums

    @cached_property
    def squared_residuals(self) -> NDArray[np.float64]:
        moments = self.model.moments
        return self.design.compute_squared_residuals(moments[:, OBSERVED], moments[:, EXPECTED])

    @property
    def residual_df(self) -> float:
        return max(self.design.total_trials - len(self.model.coefficients), 1e-9)

    @cached_property
    def residual_variance(self) -> float:
        """The residual variance of a numeric outcome, else 1."""
        return max(self.squared_residuals.sum() / self.residual_df, 1e-10) if self.design.is_numeric else 1.0

    @cached_property
    def _sums(self) -> NDArray[np.float64]:
        return np.zeros((len(self.combinations.trials), TRIALS + 1))

    @cached_property
    def _whitened_score(self) -> NDArray[np.float64]:
        return self.model.whiten_vectors(self.model.score)

    def _has_estimable_members(self, members: NDArray) -> NDArray[np.bool_]:
        is_estimable = self.model.regression.columns.coefficient_indices[1:] >= 0
        return np.logical_and.reduce([is_estimable[codes] for codes in members.T])

    def _whiten_sets(self, sets: NDArray) -> NDArray[np.float64]:
        """Compute L⁻¹FᵀWz for the indicator z of each set: shape (len(sets), n_columns)."""
        columns, indptr, rows = (
            self.model.regression.columns,
            self.combinations.indptr,
            self.combinations.rows,
        )
        return self.model.whiten_vectors(
            compute_cross_information(columns, self.model.moments, indptr, rows, sets).T
        ).T

    def _project_combinations(self, order: int, subsets: NDArray) -> Projection:
        """Project each combination on the null's columns, the link terms and its own lower-order terms."""
        masks, sums = list_interaction_masks(order), self.sum_subsets(subsets)
        sets = subsets[:, masks]
        distinct_sets, inverse = np.unique(sets, return_inverse=True)
        cross = self._whiten_sets(distinct_sets)[inverse.reshape(sets.shape)]
        raw_information = sums[subsets[:, masks[:, None] | masks], VARIANCE]
        ridge = self.model.regression.ridge * np.eye(len(masks) - 1)

        raw_scores = sums[sets, OBSERVED] - sums[sets, EXPECTED]
        min_variances = MIN_VARIANCE_FRACTION * raw_information[:, -1, -1]

        def project_on_columns(column_count: int) -> Projection:
            leading = cross[:, :, :column_count]
            information = raw_information - leading @ leading.transpose(0, 2, 1)
            lower_weights = np.linalg.solve(information[:, :-1, :-1] + ridge, information[:, :-1, -1:])
            weights = np.column_stack([-lower_weights[..., 0], np.ones(len(sets))])
            coefficients = np.einsum("ms,msp->mp", weights, cross)
            coefficients[:, column_count:] = 0
            variances = (information[:, -1] * weights).sum(axis=1)
            scores = (weights * raw_scores).sum(axis=1) - coefficients @ self._whitened_score
            scores[variances < min_variances] = 0
            has_link_terms = np.full(len(sets), column_count == fitted_count + LINK_TERM_COUNT)
            return Projection(
                scores, variances.clip(min_variances), has_link_terms, sets, weights, coefficients
            )

        fitted_count = len(self.model.coefficients)
        result = project_on_columns(fitted_count)
        min_link_variances = (1 - MAX_LINK_OVERLAP) * result.variances
        for stop in range(fitted_count + LINK_GROUP_SIZE, cross.shape[2] + 1, LINK_GROUP_SIZE):
            projection = project_on_columns(stop)
            is_used = projection.variances > min_link_variances
            for target, source in zip(result, projection, strict=True):
                target[is_used] = source[is_used]
        return result

    def _fill_tests(self, order: int, tests: NDArray) -> None:
        subsets = self.combinations.subsets[order][tests["combination"]]
        projection = self._project_combinations(order, subsets)
        scores, variances = projection.scores, projection.variances
        tables = split_into_cells(self._sums[subsets])
        tests["has_link_terms"], tests["observed"] = projection.has_link_terms, tables[..., OBSERVED]
        tests["raw_statistic"] = np.abs(scores) / np.sqrt(variances * self.residual_variance)
        record_variances, dispersions = self._estimate_dependence(projection)
        if self.design.is_numeric:
            self._fill_numeric_tests(tests, subsets, tables, projection, record_variances, dispersions)
            return
        odds = self.model.regression.family.reference_odds
        min_variances = MIN_RELATIVE_RATE * odds / (1 + odds) ** 2 * tables[:, -1, TRIALS]
        tests["information"], tests["df"] = variances / dispersions, np.inf
        variances = variances + (min_variances - tables[:, -1, VARIANCE]).clip(0)
        results = analyze_tables(self._sums, subsets, scores, variances, dispersions)
        tests["statistic"], tests["estimate"], tests["standard_error"], tests["expected"] = results
        limits = _bound_sparse_statistics(tables[:, -1], min_variances, dispersions)
        tests["statistic"] = np.minimum(tests["statistic"], limits)

    def _estimate_dependence(self, projection: Projection) -> tuple[NDArray, NDArray]:
        """Return each score's sandwich variance over records, and its design effect, which is at least 1."""
        design, model = self.design, self.model
        variances = projection.variances * self.residual_variance
        dispersions = np.full(len(variances), self.dispersion)
        if design.units is None and not design.is_numeric:
            return variances, dispersions
        distinct_sets, inverse = np.unique(projection.sets, return_inverse=True)
        offsets = np.arange(len(variances) + 1) * projection.sets.shape[1]
        indicators = sparse.csr_array((projection.weights.ravel(), inverse.ravel(), offsets))
        indicators = indicators @ self.combinations.build_indicators(distinct_sets)
        columns = (model, indicators, model.unwhiten_vectors(projection.whitened_coefficients.T))
        record_variances = compute_sandwich_variances(*columns, np.sqrt(self.squared_residuals), None)
        if design.units is None:
            return record_variances, dispersions
        unit_variances = compute_sandwich_variances(*columns, model.residuals, design.units)
        dispersions = np.maximum(dispersions, unit_variances / np.maximum(record_variances, variances))
        # A cell with no event shows no clustering, so an exchangeable working correlation sets a floor.
        deviations = np.sqrt(model.moments[:, VARIANCE] * design.trials)
        excess = np.sum(np.bincount(design.units, model.residuals) ** 2) - self.squared_residuals.sum()
        capacity = np.sum(np.bincount(design.units, deviations) ** 2) - model.moments[:, VARIANCE].sum()
        if excess > 0 and capacity > 1e-6:
            correlation = min(excess / (capacity * self.residual_variance), 1)
            cluster_sizes = (
                compute_sandwich_variances(*columns, deviations, design.units) / projection.variances
            )
            dispersions = np.maximum(dispersions, 1 + correlation * (cluster_sizes - 1))
        return record_variances, dispersions

    def _fill_numeric_tests(
        self,
        tests: NDArray,
        subsets: NDArray,
        tables: NDArray,
        projection: Projection,
        record_variances: NDArray,
        dispersions: NDArray,
    ) -> None:
        """Take the larger p-value of the classical test and of a Welch test with the sandwich variance."""
        scores, variances, trials = projection.scores, projection.variances, tables[..., TRIALS]
        estimates = scores / variances
        shares = (1 / trials) / (1 / trials).sum(axis=1, keepdims=True)
        df = 1 / (shares**2 / np.maximum(trials - 1, 0.5)).sum(axis=1)
        # The squared residuals of the null include the effect itself, which is removed here.
        concentration = (shares**2 / trials).sum(axis=1)
        robust_variances = np.maximum(record_variances - scores**2 * concentration, 1e-3 * record_variances)
        robust_variances *= (1 + 1 / df) * self.design.total_trials / self.residual_df * dispersions
        robust_variances = np.maximum(robust_variances, 1e-10 * variances)
        welch = -special.ndtri(special.stdtr(df, -np.abs(scores) / np.sqrt(robust_variances)))
        tests["statistic"] = np.minimum(tests["raw_statistic"] / np.sqrt(dispersions), welch)
        tests["estimate"], tests["standard_error"] = estimates, np.sqrt(robust_variances) / variances
        tests["information"], tests["df"] = variances / (dispersions * self.residual_variance), df

        absent_counts = np.bitwise_count(np.arange(subsets.shape[1])[::-1])
        tests["expected"] = tables[..., EXPECTED] + (-1.0) ** absent_counts * shares * scores[:, None]
        tests["expected"][:, -1] = tables[:, -1, OBSERVED] - estimates * trials[:, -1]
        distinct_sets, inverse = np.unique(subsets, return_inverse=True)
        squares = self.combinations.build_indicators(distinct_sets) @ self.design.squares
        tests["squares"] = split_into_cells(squares[inverse.reshape(subsets.shape)])
