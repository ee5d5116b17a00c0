"""Compiled passes over the rows of one output's regression.

The model has two linear predictors. Inputs and covariates add in the inner one, η, which the link maps to
a probability. Interaction terms then multiply the odds. All gradients are taken on the logit scale, so
the gradient columns F are [h(η) · inner columns, terms, link terms], with h = d logit(p) / dη.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from interplay.runtime.jit import compile_kernel

LOGIT, PROBIT, LOG_COMPLEMENT, IDENTITY, LOG, GAUSSIAN = range(6)
#: The links that are bent back where they would leave [0, 1].
BENT_LINKS = (LOG_COMPLEMENT, IDENTITY, LOG)
#: Columns of the moments of a row: totals over its records, and the argument of the link terms.
OBSERVED, EXPECTED, VARIANCE, SLOPE, LINK_ARGUMENT = range(5)
MOMENT_COUNT, LINK_TERM_COUNT = 5, 4
MAX_LOGIT, MAX_PROBIT = 30.0, 7.0
BEND_WIDTHS = 5
#: From this many widths on, the bend changes a value by less than a relative 1e-8.
FAR_FROM_BEND = 1e4
#: Rows are processed in chunks whose gradients stay in the cache.
CHUNK_ROWS = 128
#: Indices are unsigned, which spares numba's check for negative ones in every inner loop.
ONE = np.uint64(1)


class Columns(NamedTuple):
    """The columns of a regression. Coefficients are ordered: inner columns, terms, link terms."""

    indptr: NDArray[np.uint32]
    indices: NDArray[np.uint32]
    values: NDArray[np.float64]
    #: The coefficient index of each column of the inner matrix, or -1 if it is fixed at zero.
    coefficient_indices: NDArray[np.int32]
    inner_count: int
    #: The terms that each row holds, in CSR form.
    term_indptr: NDArray[np.uint32]
    term_indices: NDArray[np.uint32]
    term_count: int
    #: `LINK_TERM_COUNT`, or 0 to leave the link terms out.
    link_term_count: int
    log_lengths: NDArray[np.float64]

    def get_matrix(self) -> sparse.csr_array:
        shape = (len(self.indptr) - 1, len(self.coefficient_indices))
        return sparse.csr_array((self.values, self.indices.view(np.int32), self.indptr.view(np.int32)), shape)

    def with_matrix(self, matrix: sparse.csr_array) -> "Columns":
        """Replace the inner matrix by one with sorted indices."""
        indptr, indices = matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32)
        return self._replace(indptr=indptr, indices=indices, values=matrix.data)


class Family(NamedTuple):
    link: int
    #: The width over which a link that can leave [0, 1] is bent back into it.
    smoothing: float
    #: The odds at which the argument of the link terms is zero.
    reference_odds: float
    #: The softmax denominator without this output, for each row; empty if there is none.
    normalizer: NDArray[np.float64]


@compile_kernel
def accumulate_information(
    columns: Columns,
    family: Family,
    coefficients: NDArray,
    rows: NDArray,
    trials: NDArray,
    response: NDArray,
    moments: NDArray,
    score: NDArray,
    information: NDArray,
    damping: NDArray,
) -> float:
    """Fill `moments`, add to `score` and to the upper triangles of two matrices, and return the deviance.

    Near the bend of a link, an unlikely outcome curves the likelihood far more than the `information`
    expects. `damping`, unless it is empty, receives that curvature, which keeps steps from oscillating.
    """
    inner_coefficients = np.append(coefficients, 0.0)[columns.coefficient_indices]
    term_coefficients, deviance = coefficients[columns.inner_count :], 0.0
    link_start, has_link_terms = np.uint64(len(coefficients)), columns.link_term_count > 0
    log_lengths, link_information = columns.log_lengths, np.zeros((LINK_TERM_COUNT, LINK_TERM_COUNT + 1))
    for start in range(0, len(rows), CHUNK_ROWS):
        chunk = rows[start : start + CHUNK_ROWS]
        deviance += _fill_moments(
            columns, family, inner_coefficients, term_coefficients, chunk, trials, response, moments
        )
        # Every row holds all the link terms, so they are summed apart, in loops of fixed length.
        values, indices, indptr = collect_gradients(columns, moments, chunk, np.bool_(False))
        for position, row in enumerate(chunk):
            residual, stop = moments[row, OBSERVED] - moments[row, EXPECTED], indptr[position + 1]
            variance = moments[row, VARIANCE]
            link_terms = _compute_link_terms(moments[row, LINK_ARGUMENT], log_lengths[row])
            for first in range(indptr[position], stop):
                index, weight = indices[first], variance * values[first]
                score[index] += residual * values[first]
                for second in range(first, stop):
                    information[index, indices[second]] += weight * values[second]
                if has_link_terms:
                    for term in range(LINK_TERM_COUNT):
                        information[index, link_start + np.uint64(term)] += weight * link_terms[term]
            if has_link_terms:
                for term in range(LINK_TERM_COUNT):
                    link_information[term, -1] += residual * link_terms[term]
                    for other in range(term, LINK_TERM_COUNT):
                        link_information[term, other] += variance * link_terms[term] * link_terms[other]
            if len(damping) and abs(residual) > 0.5:
                proximity = min(BEND_WIDTHS * family.smoothing * moments[row, SLOPE] / variance, 1.0)
                for first in range(indptr[position], stop):
                    index, weight = indices[first], abs(residual) * proximity**2 * values[first]
                    for second in range(first, stop):
                        damping[index, indices[second]] += weight * values[second]
    for term in range(columns.link_term_count):
        score[len(coefficients) + term] = link_information[term, -1]
        for other in range(term, LINK_TERM_COUNT):
            information[len(coefficients) + term, len(coefficients) + other] = link_information[term, other]
    return deviance


@compile_kernel
def compute_cross_information(
    columns: Columns, moments: NDArray, set_indptr: NDArray, set_rows: NDArray, sets: NDArray
) -> NDArray:
    """Compute FᵀWz for the indicator z of each of `sets`, which index the CSR (`set_indptr`, `set_rows`)."""
    products = np.zeros((len(sets), columns.inner_count + columns.term_count + columns.link_term_count))
    has_link_terms = columns.link_term_count > 0
    for index, row_set in enumerate(sets):
        rows = set_rows[set_indptr[row_set] : set_indptr[row_set + 1]]
        values, indices, indptr = collect_gradients(columns, moments, rows, has_link_terms)
        for position, row in enumerate(rows):
            variance = moments[row, VARIANCE]
            for entry in range(indptr[position], indptr[position + 1]):
                products[index, indices[entry]] += variance * values[entry]
    return products


@compile_kernel
def compute_leverages(columns: Columns, moments: NDArray, rows: NDArray, covariance: NDArray) -> NDArray:
    """Compute the diagonal of the hat matrix at `rows`."""
    values, indices, indptr = collect_gradients(columns, moments, rows, columns.link_term_count > 0)
    leverages = np.empty(len(rows))
    for position, row in enumerate(rows):
        total = 0.0
        for first in range(indptr[position], indptr[position + 1]):
            for second in range(indptr[position], indptr[position + 1]):
                total += values[first] * covariance[indices[first], indices[second]] * values[second]
        leverages[position] = total * moments[row, VARIANCE]
    return leverages


@compile_kernel
def collect_gradients(
    columns: Columns, moments: NDArray, rows: NDArray, with_link_terms: bool | np.bool_
) -> tuple[NDArray, NDArray, NDArray]:
    """Return the data, indices and indptr of `rows` of F, in CSR form."""
    inner_indptr, inner_indices, inner_values = columns.indptr, columns.indices, columns.values
    term_indptr, term_indices = columns.term_indptr, columns.term_indices
    coefficient_indices, log_lengths = columns.coefficient_indices, columns.log_lengths
    capacity = np.int64(1 + len(rows) * columns.link_term_count)
    for row in rows:
        capacity += np.int64(inner_indptr[row + ONE]) - np.int64(inner_indptr[row])
        if columns.term_count:
            capacity += np.int64(term_indptr[row + ONE]) - np.int64(term_indptr[row])
    values, indices = np.empty(capacity), np.empty(capacity, np.uint32)
    indptr, size = np.zeros(len(rows) + 1, np.uint64), np.uint64(0)
    for position, row in enumerate(rows):
        slope = moments[row, SLOPE] / moments[row, VARIANCE]
        for entry in range(inner_indptr[row], inner_indptr[row + ONE]):
            index = coefficient_indices[inner_indices[entry]]
            indices[size], values[size] = index, slope * inner_values[entry]
            size += np.uint64(index >= 0)
        if columns.term_count:
            for entry in range(term_indptr[row], term_indptr[row + ONE]):
                indices[size], values[size] = columns.inner_count + term_indices[entry], 1.0
                size += ONE
        if with_link_terms:
            for term, value in enumerate(
                _compute_link_terms(moments[row, LINK_ARGUMENT], float(log_lengths[row]))
            ):
                indices[size], values[size] = columns.inner_count + columns.term_count + term, value
                size += ONE
        indptr[position + 1] = size
    return values[:size], indices[:size], indptr


@compile_kernel
def _compute_link_terms(argument: float, log_length: float) -> tuple[float, float, float, float]:
    return log_length, argument * log_length, argument**2, argument**3


@compile_kernel
def _fill_moments(
    columns: Columns,
    family: Family,
    inner_coefficients: NDArray,
    term_coefficients: NDArray,
    rows: NDArray,
    trials: NDArray,
    response: NDArray,
    moments: NDArray,
) -> float:
    """Fill the moments of `rows`, and return their deviance."""
    indptr, indices, values = columns.indptr, columns.indices, columns.values
    term_indptr, term_indices, normalizer = columns.term_indptr, columns.term_indices, family.normalizer
    deviance, inverse_reference_odds = 0.0, 1 / family.reference_odds
    for row in rows:
        inner = outer = argument = 0.0
        for entry in range(indptr[row], indptr[row + ONE]):
            inner += values[entry] * inner_coefficients[indices[entry]]
        if columns.term_count:
            for entry in range(term_indptr[row], term_indptr[row + ONE]):
                outer += term_coefficients[term_indices[entry]]
        observed, trial_count = response[row], trials[row]
        if family.link == GAUSSIAN:
            expected, variance, slope, argument = trial_count * (inner + outer), trial_count, 1.0, inner
            deviance += (expected - 2 * observed) * (inner + outer)
        else:
            odds, slope = _invert_link(family.link, inner, family.smoothing)
            if len(normalizer):
                odds /= float(normalizer[row])
            if columns.link_term_count:  # tanh(logit / 4) is bounded, so no extreme row dominates.
                argument = 1 - 2 / (1 + math.sqrt(odds * inverse_reference_odds))
            if outer != 0:
                odds *= math.exp(min(max(outer, -MAX_LOGIT), MAX_LOGIT))
            complement = 1 / (1 + odds)
            expected = trial_count * odds * complement
            variance = expected * complement
            deviance += 2 * trial_count * _compute_log1p(odds)
            if observed > 0:
                deviance -= 2 * observed * math.log(odds)
        moments[row, OBSERVED], moments[row, EXPECTED] = observed, expected
        moments[row, VARIANCE], moments[row, SLOPE] = variance, variance * slope
        moments[row, LINK_ARGUMENT] = argument
    return deviance


@compile_kernel
def _invert_link(link: int, eta: float, smoothing: float) -> tuple[float, float]:
    """Return the odds at `eta`, and the derivative of their logarithm."""
    if link == LOGIT:
        return math.exp(min(max(eta, -MAX_LOGIT), MAX_LOGIT)), 1.0
    if link == IDENTITY:
        risk, risk_slope = _make_positive(eta, smoothing)
        complement, complement_slope = _make_positive(1 - eta, smoothing)
        return risk / complement, risk_slope + complement_slope
    if link == PROBIT:
        distance = min(abs(eta), MAX_PROBIT)
        tail = 0.5 * math.erfc(distance / math.sqrt(2))
        slope = math.exp(-0.5 * distance**2) / (math.sqrt(2 * math.pi) * tail * (1 - tail))
        return (tail / (1 - tail) if eta < 0 else (1 - tail) / tail), slope
    hazard, hazard_slope = _make_positive(eta if link == LOG_COMPLEMENT else -eta, smoothing)
    odds = math.expm1(min(hazard, MAX_LOGIT))
    return (odds if link == LOG_COMPLEMENT else 1 / odds), hazard * hazard_slope * (1 + 1 / odds)


@compile_kernel
def _make_positive(value: float, smoothing: float) -> tuple[float, float]:
    """Return a smooth max(value, 0), and the derivative of its logarithm."""
    if value > FAR_FROM_BEND * smoothing:
        return value, 1 / value
    root = math.sqrt(value * value + 4 * smoothing * smoothing)
    positive = 0.5 * (root + value) if value >= 0 else 2 * smoothing * smoothing / (root - value)
    return positive, 1 / root


@compile_kernel
def _compute_log1p(value: float) -> float:
    """Compute log(1 + value), by its series for the small odds that most rows of a rare output have."""
    return value * (1 - value * (0.5 - value * (1 / 3 - value / 4))) if value < 0.005 else math.log(1 + value)
