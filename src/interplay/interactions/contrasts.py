"""Interaction contrasts from generalised linear models with one coefficient for each cell.

A cell is a pattern of present and absent inputs, numbered in binary with the first input as the highest bit.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import linalg, sparse, special

CONFIDENCE = 0.95
# A normal prior with standard deviation 10 keeps aliased and separating adjustment terms finite.
RIDGE_PENALTY = 0.01
MAX_ITERATIONS, TOLERANCE = 100, 1e-10


class Family(NamedTuple):
    """An exponential family with its canonical link."""

    link: Callable
    mean: Callable
    variance: Callable
    log_partition: Callable


BINOMIAL = Family(
    special.logit, special.expit, lambda mean: mean * (1 - mean), lambda eta: np.logaddexp(0, eta)
)
POISSON = Family(np.log, np.exp, lambda mean: mean, np.exp)
GAUSSIAN = Family(lambda mean: mean, lambda eta: eta, np.ones_like, lambda eta: eta**2 / 2)


def _compute_linear_contrast(coefficients: NDArray, signs: NDArray) -> tuple[float, NDArray]:
    return signs @ coefficients, signs


def _compute_reri(coefficients: NDArray, signs: NDArray) -> tuple[float, NDArray]:
    terms = signs * np.exp(coefficients - coefficients[0])
    return terms.sum(), np.append(-terms[1:].sum(), terms[1:])


class Measure(NamedTuple):
    """A measure of interaction: one row of `InteractionEffect.effects`."""

    title: str
    family: Family
    #: Maps the cells' coefficients and inclusion-exclusion signs to the estimate and its gradient.
    compute_contrast: Callable[[NDArray, NDArray], tuple[float, NDArray]] = _compute_linear_contrast
    #: Whether the contrast is the logarithm of the measure.
    is_ratio: bool = False


RISK_MEASURES = {
    "odds_ratio": Measure("ratio of odds ratios", BINOMIAL, is_ratio=True),
    "risk_ratio": Measure("ratio of risk ratios", POISSON, is_ratio=True),
    "reri": Measure("relative excess risk (RERI)", POISSON, _compute_reri),
    "risk_difference": Measure("difference of risk differences", GAUSSIAN),
}
MEAN_MEASURES = {"difference": Measure("difference of differences", GAUSSIAN)}


@dataclass(frozen=True)
class Sample:
    """The rows of one regression."""

    #: The number of inputs in the combination.
    order: int
    #: (n_rows,) each: the cell, the outcome and the frequency weight.
    cells: NDArray[np.int64]
    outcomes: NDArray[np.float64]
    weights: NDArray[np.float64]
    #: (n_rows, n_terms): the terms to adjust for.
    adjustment: sparse.csr_array
    #: (n_rows,): the resampling unit of each row; None if the records are independent.
    units: NDArray[np.int64] | None

    @property
    def indicators(self) -> sparse.csr_array:
        """(n_rows, n_cells): 1 in the column of each row's cell."""
        return sparse.eye_array(2**self.order, format="csr")[self.cells]

    def sum_by_cell(self, values: NDArray | float = 1.0) -> NDArray:
        """The weighted sum of `values` in each cell; by default, its number of records."""
        return np.bincount(self.cells, self.weights * values, 2**self.order)

    def count_units_by_cell(self) -> NDArray:
        """The number of independent units that have a record in each cell."""
        if self.units is None:
            return self.sum_by_cell()
        return np.bincount(
            np.unique(self.units << self.order | self.cells) % 2**self.order, None, 2**self.order
        )

    def add_pseudo_records(self, events: NDArray, non_events: NDArray) -> Self:
        """Add fractional records to each cell, at the cell's mean adjustment terms."""
        cells = np.tile(np.arange(2**self.order), 2)
        means = (self.indicators.T * self.weights) @ self.adjustment / self.sum_by_cell().clip(1)[:, None]
        new_units = None if self.units is None else np.append(self.units, self.units.max() + 1 + cells)
        return replace(
            self,
            cells=np.append(self.cells, cells),
            outcomes=np.append(self.outcomes, np.repeat([1.0, 0.0], len(events))),
            weights=np.concatenate([self.weights, events, non_events]),
            adjustment=sparse.vstack([self.adjustment, means, means], format="csr"),
            units=new_units,
        )


def enumerate_patterns(order: int) -> NDArray[np.bool_]:
    """(n_cells, order): which inputs are present in each cell."""
    return np.arange(2**order)[:, None] >> np.arange(order)[::-1] & 1 == 1


def estimate_risk_contrasts(sample: Sample) -> pd.DataFrame:
    """Estimate each of `RISK_MEASURES`."""
    degrees_of_freedom = np.inf if sample.units is None else _get_degrees_of_freedom(sample)
    records, events = sample.sum_by_cell(), sample.sum_by_cell(sample.outcomes)
    if ((events > 0) & (events < records)).all():
        estimates, errors = _fit_measures(sample, RISK_MEASURES)
    else:
        # Haldane's correction alone would give a small cell of a rare outcome half an event, and with it a
        # huge effect. So the estimate adds at most half of the expected count, and the interval is widened
        # until it covers Haldane's too.
        halves, null_risks = np.full(len(records), 0.5), _fit_null_risks(sample.order, records, events)
        expected = np.array([null_risks, 1 - null_risks]) * records.clip(1)
        corrected = sample.add_pseudo_records(*np.minimum(expected / 2, 0.5))
        estimates, _ = _fit_measures(corrected, RISK_MEASURES)
        haldane_estimates, errors = _fit_measures(sample.add_pseudo_records(halves, halves), RISK_MEASURES)
        errors += abs(haldane_estimates - estimates) / get_critical_value(degrees_of_freedom)
    return _tabulate_wald_tests(RISK_MEASURES, estimates, errors, degrees_of_freedom)


def estimate_mean_contrasts(sample: Sample) -> pd.DataFrame:
    """Estimate each of `MEAN_MEASURES`, which must be in the units of the outcome."""
    # The ridge penalty and the tolerance assume an outcome of unit scale.
    mean = np.average(sample.outcomes, weights=sample.weights)
    scale = np.sqrt(np.average((sample.outcomes - mean) ** 2, weights=sample.weights)) or 1.0
    standardized = replace(sample, outcomes=(sample.outcomes - mean) / scale)
    estimates, errors = _fit_measures(standardized, MEAN_MEASURES)
    degrees_of_freedom = _get_degrees_of_freedom(sample)
    if sample.units is None:  # Bessel's correction for the smallest cell.
        errors *= np.sqrt(1 + 1 / degrees_of_freedom)
    return _tabulate_wald_tests(MEAN_MEASURES, scale * estimates, scale * errors, degrees_of_freedom)


def get_critical_value(degrees_of_freedom: NDArray | float) -> NDArray:
    """The two-sided critical value of Student's t at `CONFIDENCE`."""
    return special.stdtrit(degrees_of_freedom, (1 + CONFIDENCE) / 2)


class _Fit(NamedTuple):
    #: (n_cells,)
    coefficients: NDArray[np.float64]
    #: Estimates of their covariance under different assumptions.
    covariances: list[NDArray[np.float64]]

    def compute_standard_error(self, gradient: NDArray) -> float:
        """By the delta method. A robust variance is too small with few units, so the largest one counts."""
        return np.sqrt(max(0, *(gradient @ covariance @ gradient for covariance in self.covariances)))


def _fit_measures(sample: Sample, measures: dict[str, Measure]) -> tuple[NDArray, NDArray]:
    """Return the contrast of each measure and its standard error, with one fit for each family."""
    fits = {family: _fit_glm(sample, family) for family in {measure.family for measure in measures.values()}}
    estimates, errors = np.empty((2, len(measures)))
    for index, measure in enumerate(measures.values()):
        fit = fits[measure.family]
        estimates[index], gradient = measure.compute_contrast(fit.coefficients, _get_signs(sample.order))
        errors[index] = fit.compute_standard_error(gradient)
    return estimates, errors


def _fit_glm(sample: Sample, family: Family) -> _Fit:
    """Fit the cells and the adjustment terms, and estimate the covariance of the cells' coefficients."""
    n_cells, weights = 2**sample.order, sample.weights
    design = sparse.hstack([sample.indicators, sample.adjustment], format="csr")
    penalties = RIDGE_PENALTY * (np.arange(design.shape[1]) >= n_cells)
    start = np.zeros(design.shape[1])
    start[:n_cells] = family.link(sample.sum_by_cell(sample.outcomes) / sample.sum_by_cell())
    coefficients, information = _run_newton(family, design, sample.outcomes, weights, penalties, start)
    inverse = linalg.cho_solve(linalg.cho_factor(information), np.eye(len(start), n_cells))
    residuals = sample.outcomes - family.mean(design @ coefficients)
    influence = residuals[:, None] * (design @ inverse)
    small_sample_factor = weights.sum() / max(weights.sum() - len(start), 1)
    # Only the binomial variance is assumed to hold; the other families get the HC1 sandwich.
    covariances = [
        inverse[:n_cells] if family is BINOMIAL else small_sample_factor * (influence.T * weights) @ influence
    ]
    if sample.units is not None:
        scores = np.array([np.bincount(sample.units, weights * column) for column in influence.T])
        covariances.append(
            small_sample_factor * (1 + 1 / _get_degrees_of_freedom(sample)) * scores @ scores.T
        )
    return _Fit(coefficients[:n_cells], covariances)


def _run_newton(
    family: Family,
    design: sparse.csr_array,
    outcomes: NDArray,
    weights: NDArray,
    penalties: NDArray,
    coefficients: NDArray,
) -> tuple[NDArray, NDArray]:
    """Maximise the ridge-penalised likelihood with step halving; return the maximiser and the information."""

    def compute_objective(candidate: NDArray) -> float:
        eta = design @ candidate
        with np.errstate(over="ignore"):
            return weights @ (outcomes * eta - family.log_partition(eta)) - penalties @ candidate**2 / 2

    for _ in range(MAX_ITERATIONS):
        means = family.mean(design @ coefficients)
        gradient = design.T @ (weights * (outcomes - means)) - penalties * coefficients
        information = ((design.T * (weights * family.variance(means))) @ design).toarray() + np.diag(
            penalties
        )
        step = linalg.cho_solve(linalg.cho_factor(information), gradient)
        objective = compute_objective(coefficients)
        while compute_objective(coefficients + step) < objective:
            step /= 2
        coefficients = coefficients + step
        if gradient @ step < TOLERANCE:
            break
    return coefficients, information


def _fit_null_risks(order: int, records: NDArray, events: NDArray) -> NDArray:
    """The risk of each cell under the logistic model without the interaction."""
    cells = np.arange(2**order)
    terms = sparse.csr_array(cells[:, None] & cells[:-1] == cells[:-1], dtype=float)
    penalties, start = np.full(terms.shape[1], RIDGE_PENALTY), np.zeros(terms.shape[1])
    coefficients, _ = _run_newton(BINOMIAL, terms, events / records.clip(1), records, penalties, start)
    return special.expit(terms @ coefficients).clip(1e-9, 1 - 1e-9)


def _get_signs(order: int) -> NDArray[np.float64]:
    """The inclusion-exclusion sign of each cell: +, -, -, + for a pair."""
    return (-1.0) ** (order - enumerate_patterns(order).sum(axis=1))


def _get_degrees_of_freedom(sample: Sample) -> float:
    """A contrast is no better determined than its smallest cell."""
    return max(sample.count_units_by_cell().min() - 1, 1)


def _tabulate_wald_tests(
    measures: dict[str, Measure], estimates: NDArray, errors: NDArray, degrees_of_freedom: float
) -> pd.DataFrame:
    half_widths = errors * get_critical_value(degrees_of_freedom)
    statistics = abs(estimates) / errors.clip(1e-12 * abs(estimates).max(initial=1e-200))
    columns = {
        "estimate": estimates,
        "low": estimates - half_widths,
        "high": estimates + half_widths,
        "p_value": 2 * special.stdtr(degrees_of_freedom, -statistics),
    }
    table = pd.DataFrame(columns, index=pd.Index(measures, name="measure"))
    ratios = [name for name, measure in measures.items() if measure.is_ratio], ["estimate", "low", "high"]
    table.loc[ratios] = np.exp(table.loc[ratios].clip(-700, 700))
    return table
