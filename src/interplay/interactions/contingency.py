"""Compiled arithmetic on the 2**k contingency table of a combination and one output.

A cell is summarised by its observed and expected events, their variance, and its trials. Its count is
approximated by the shifted binomial with that mean and variance whose tail is the heaviest in the
direction of interest, so no observation falls outside the support.
"""

import math

import numpy as np
from numpy.typing import NDArray

from interplay.runtime.jit import compile_kernel

#: Columns of a table. The first four are the sums of the regression's moments.
#: WEIGHTED_COMPLEMENT is Σ variance × (1 − probability), which gives the third cumulant.
OBSERVED, EXPECTED, VARIANCE, SLOPE, WEIGHTED_COMPLEMENT, TRIALS = range(6)
MIN_MOMENT = 1e-12
#: Below this z-statistic the normal approximation serves.
MIN_SADDLEPOINT_STATISTIC = 1.0
#: At the edge of the support, this standardised tilt gives half the probability of the observed table.
EDGE_TILT = math.sqrt(2 / math.pi)
MAX_TILT_ITERATIONS = 60
#: Pseudo-counts of Haldane and Anscombe, which shrink a cell toward the null.
PSEUDO_COUNT = 0.5


@compile_kernel
def sum_moments(
    moments: NDArray, indptr: NDArray, rows: NDArray, sets: NDArray, trials: NDArray, sums: NDArray
) -> None:
    """Fill the rows of `sums` for those of `sets` whose trials are still 0."""
    for index in sets:
        if sums[index, TRIALS] == 0:
            observed = expected = variance = slope = complement = 0.0
            for row in rows[indptr[index] : indptr[index + 1]]:
                observed += moments[row, OBSERVED]
                expected += moments[row, EXPECTED]
                variance += moments[row, VARIANCE]
                slope += moments[row, SLOPE]
                complement += moments[row, VARIANCE] ** 2 / moments[row, EXPECTED]
            sums[index, OBSERVED], sums[index, EXPECTED] = observed, expected
            sums[index, VARIANCE], sums[index, SLOPE], sums[index, TRIALS] = variance, slope, trials[index]
            sums[index, WEIGHTED_COMPLEMENT] = complement


@compile_kernel
def screen_tables(
    sums: NDArray, subsets: NDArray, dispersion: float, threshold: float, numeric: bool
) -> NDArray:
    """Compute each combination's absolute z-statistic, projected on its own lower-order terms alone.

    Statistics above `threshold` are calibrated by the saddlepoint approximation, unless `numeric`.
    """
    table, contrast = np.empty((subsets.shape[1], sums.shape[1])), np.empty(subsets.shape[1])
    statistics, components = np.zeros(len(subsets)), np.empty((subsets.shape[1], 3))
    is_skippable = not numeric and len(table) == 4 and threshold > 2
    for index in range(len(subsets)):
        # Most pairs have no event of a rare output, where none is expected: their z-statistic is about 1.
        if (
            is_skippable
            and sums[subsets[index, -1], OBSERVED] == 0
            and sums[subsets[index, -1], EXPECTED] < 1
        ):
            continue
        _fill_table(sums, subsets, index, table)
        variance, score = _fill_contrast(table, contrast), 0.0
        for cell in range(len(table)):
            score += contrast[cell] * (table[cell, OBSERVED] - table[cell, EXPECTED])
        statistic = score / math.sqrt(variance * dispersion)
        # A deficit of rare events is more surprising than its z-statistic says, by up to √2.
        if not numeric and abs(statistic) * math.sqrt(2) > threshold:
            _fill_components(table, contrast, score, 1.0, dispersion, components)
            statistic = _calibrate_score(components, abs(score) / dispersion, variance / dispersion)
        statistics[index] = abs(statistic)
    return statistics


@compile_kernel
def analyze_tables(
    sums: NDArray, subsets: NDArray, scores: NDArray, variances: NDArray, dispersions: NDArray
) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    """Calibrate fully projected scores, and estimate each combination's log odds factor.

    Returns
    -------
    statistics, estimates, standard_errors : ndarray of shape (n_combinations,)
        A statistic is the normal quantile of the mid-p tail probability, without its sign.
    expected : ndarray of shape (n_combinations, 2**k)
        Each cell's events under the model that has the combination's term, with that term set to zero.
    """
    count, cell_count = subsets.shape
    table, contrast = np.empty((cell_count, sums.shape[1])), np.empty(cell_count)
    components, expected = np.empty((cell_count, 3)), np.empty((count, cell_count))
    statistics, estimates, errors = np.empty(count), np.zeros(count), np.empty(count)
    for index in range(count):
        _fill_table(sums, subsets, index, table)
        score, variance, dispersion = scores[index], variances[index], dispersions[index]
        own_variance = _fill_contrast(table, contrast)
        _fill_components(table, contrast, score, variance / own_variance, dispersion, components)
        # Skewness can raise a z-statistic by √2 at most. Where the table holds little of the variance, as
        # under separation, its shape says little, and the bound tends to the z-statistic itself.
        bound = 1 + (math.sqrt(2) - 1) * min(own_variance / variance, 1.0)
        bound *= abs(score) / math.sqrt(variance * dispersion)
        statistics[index] = min(
            _calibrate_score(components, abs(score) / dispersion, variance / dispersion), bound
        )

        estimate_variance = 0.0
        for cell in range(cell_count):
            loading = contrast[cell] * table[cell, VARIANCE] / own_variance
            excess = loading * score
            shift, shift_variance = _estimate_shift(table, cell, variance / own_variance, excess)
            estimates[index] += loading * shift
            estimate_variance += loading**2 * shift_variance
            expected[index, cell] = min(max(table[cell, EXPECTED] + excess, 0.0), table[cell, TRIALS])
        errors[index] = math.sqrt(estimate_variance * dispersion)
        expected[index, -1] = _remove_effect(table, estimates[index])
    return statistics, estimates, errors, expected


@compile_kernel
def _fill_table(sums: NDArray, subsets: NDArray, index: int, table: NDArray) -> None:
    for cell in range(len(table)):
        for column in range(TRIALS + 1):
            table[cell, column] = sums[subsets[index, cell], column]
    bit = 1
    while bit < len(table):
        for cell in range(len(table)):
            if not cell & bit:
                for column in range(TRIALS + 1):
                    table[cell, column] -= table[cell | bit, column]
        bit *= 2
    for cell in range(len(table)):
        table[cell, VARIANCE] = max(table[cell, VARIANCE], MIN_MOMENT)
        # Above order 2, the lower-order terms multiply the odds, whatever the scale.
        table[cell, SLOPE] = max(table[cell, SLOPE], MIN_MOMENT) if len(table) == 4 else table[cell, VARIANCE]


@compile_kernel
def _fill_contrast(table: NDArray, contrast: NDArray) -> float:
    """Write the residual of the last cell's indicator on the lower-order terms; return its variance."""
    total, last = 0.0, len(table) - 1
    for cell in range(len(table)):
        absent = cell ^ last
        parity = (absent ^ (absent >> 1) ^ (absent >> 2) ^ (absent >> 3)) & 1
        contrast[cell] = (1 - 2 * parity) / table[cell, SLOPE]
        total += contrast[cell] ** 2 * table[cell, VARIANCE]
    factor = contrast[last] * table[last, VARIANCE] / total
    for cell in range(len(table)):
        contrast[cell] *= factor
    return factor**2 * total


@compile_kernel
def _fill_components(
    table: NDArray, contrast: NDArray, score: float, ratio: float, dispersion: float, components: NDArray
) -> None:
    """Write each cell's loading, probability and trials as a binomial that the score pushes upward.

    `ratio` is the fraction of the table's variance that is left after the full projection.
    """
    for cell in range(len(table)):
        expected, variance = table[cell, EXPECTED], table[cell, VARIANCE] * ratio
        headroom = table[cell, TRIALS] - expected if contrast[cell] * score > 0 else expected
        probability = min(variance / (max(headroom, MIN_MOMENT) * max(ratio, 1.0)), 1 - 1e-9)
        components[cell, 0], components[cell, 1] = abs(contrast[cell]), probability
        components[cell, 2] = variance / (dispersion * probability * (1 - probability))


@compile_kernel
def _calibrate_score(components: NDArray, score: float, variance: float) -> float:
    """Return Barndorff-Nielsen's r* for a positive `score`, with the lattice correction for a mid-p value."""
    if score <= MIN_SADDLEPOINT_STATISTIC * math.sqrt(variance):
        return score / math.sqrt(variance)
    support = lattice_step = 0.0
    for cell in range(len(components)):
        lattice_step += components[cell, 0]  # With its margins fixed, every cell of a table changes together.
        support += components[cell, 0] * components[cell, 2] * (1 - components[cell, 1])
    score = min(score, support * (1 - 1e-6))
    low, high, tilt = 0.0, np.inf, math.log1p(lattice_step * score / variance) / lattice_step
    mean, curvature = _compute_tilted_moments(components, tilt)
    for _ in range(MAX_TILT_ITERATIONS):
        if abs(mean - score) < 1e-7 * score:
            break
        low, high = (tilt, high) if mean < score else (low, tilt)
        proposal = tilt + math.log(score / mean) * mean / curvature
        limit = min(high, 4 * tilt)
        tilt = proposal if low < proposal < limit else (low + limit) / 2
        mean, curvature = _compute_tilted_moments(components, tilt)
    half_deviance = tilt * score
    for cell in range(len(components)):
        exponent, probability = components[cell, 0] * tilt, components[cell, 1]
        if exponent < 30:
            cumulant = math.log1p(probability * math.expm1(exponent))
        else:
            cumulant = exponent + math.log(probability + math.exp(-exponent))
        half_deviance -= components[cell, 2] * (cumulant - probability * exponent)
    root = math.sqrt(2 * max(half_deviance, MIN_MOMENT))
    lattice_tilt = 2 * math.tanh(tilt * lattice_step / 2) / lattice_step
    standardized_tilt = max(lattice_tilt * math.sqrt(curvature), min(root, EDGE_TILT))
    return max(root + math.log(standardized_tilt / root) / max(root, 1.0), 0.0)


@compile_kernel
def _compute_tilted_moments(components: NDArray, tilt: float) -> tuple[float, float]:
    """Return the first two derivatives of the score's cumulant generating function."""
    mean = curvature = 0.0
    for cell in range(len(components)):
        loading, probability, trials = components[cell, 0], components[cell, 1], components[cell, 2]
        tilted = probability / (probability + (1 - probability) * math.exp(-loading * tilt))
        mean += loading * trials * (tilted - probability)
        curvature += loading**2 * trials * tilted * (1 - tilted)
    return max(mean, MIN_MOMENT), max(curvature, MIN_MOMENT)


@compile_kernel
def _estimate_shift(table: NDArray, cell: int, ratio: float, excess: float) -> tuple[float, float]:
    """Estimate the change in a cell's log odds, and its variance, from an `excess` of events of either sign.

    The cell is approximated by the binomial with its skewness and with `ratio` times its variance.
    """
    variance = table[cell, VARIANCE]
    complement = min(max(table[cell, WEIGHTED_COMPLEMENT] / variance, 1e-9), 1 - 1e-9)
    events = ratio * variance / complement + PSEUDO_COUNT
    non_events = ratio * variance / (1 - complement) + PSEUDO_COUNT
    new_events, new_non_events = max(events + excess, PSEUDO_COUNT), max(non_events - excess, PSEUDO_COUNT)
    return math.log(new_events / events * non_events / new_non_events), 1 / new_events + 1 / new_non_events


@compile_kernel
def _remove_effect(table: NDArray, estimate: float) -> float:
    """Return the last cell's expected events once its observed log odds are lowered by `estimate`."""
    observed, expected, trials = table[-1, OBSERVED], table[-1, EXPECTED], table[-1, TRIALS]
    expected = min(max(expected, MIN_MOMENT), trials * (1 - MIN_MOMENT))
    shift = _estimate_shift(table, len(table) - 1, 1.0, observed - expected)[0]
    # Records of unequal risk respond less to a common factor than a binomial does.
    responsiveness = min(table[-1, VARIANCE] / (expected * (1 - expected / trials)), 1.0)
    odds = expected / (trials - expected) * math.exp(min((shift - estimate) * responsiveness, 100.0))
    return trials * odds / (1 + odds)
