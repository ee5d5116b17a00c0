"""Columns of the null model for covariates: dummies for categories, cubic splines for numbers."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

SPLINE_DEGREE, MAX_INTERIOR_KNOTS = 3, 10


def build_covariate_matrix(frame: pd.DataFrame, weights: NDArray) -> sparse.csr_array:
    """Encode each column as a basis of flexible adjustments.

    Parameters
    ----------
    frame : DataFrame of shape (n_rows, n_covariates)
        Float or categorical columns. A missing value is a level of its own.
    weights : ndarray of shape (n_rows,)
        The number of records in each row, which weights the quantiles of the knots.

    Returns
    -------
    csr_array of shape (n_rows, n_columns)
        The columns of each covariate sum to one, so they are collinear with an intercept.
    """
    blocks = [_encode_column(frame.iloc[:, index], weights) for index in range(frame.shape[1])]
    return sparse.hstack(blocks, format="csr") if blocks else sparse.csr_array((len(frame), 0))


def build_indicator_matrix(codes: NDArray, column_count: int | None = None) -> sparse.csr_array:
    """One-hot encode non-negative integer `codes`: shape (len(codes), column_count)."""
    shape = (len(codes), codes.max(initial=-1) + 1 if column_count is None else column_count)
    return sparse.csr_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)), shape)


def _encode_column(column: pd.Series, weights: NDArray) -> sparse.csr_array:
    # Spline bias must shrink with the standard error, so the knot count grows with the sample size.
    knot_count = min(int(weights.sum() ** 0.2) - 1, MAX_INTERIOR_KNOTS)
    if pd.api.types.is_float_dtype(column) and column.nunique() > knot_count + SPLINE_DEGREE + 1:
        return _build_spline_basis(column.to_numpy(), weights, knot_count)
    return build_indicator_matrix(pd.factorize(column, use_na_sentinel=False)[0])


def _build_spline_basis(values: NDArray, weights: NDArray, knot_count: int) -> sparse.csr_array:
    """B-splines with knots at weighted quantiles, and an indicator of missing values."""
    from scipy.interpolate import BSpline

    is_known = np.isfinite(values)
    levels = np.linspace(0, 1, knot_count + 2)
    knots = np.quantile(values[is_known], levels, weights=weights[is_known], method="inverted_cdf")
    knots = np.pad(np.unique(knots), SPLINE_DEGREE, mode="edge")
    basis = BSpline.design_matrix(np.where(is_known, values, knots[0]), knots, SPLINE_DEGREE)
    if is_known.all():
        return basis
    return sparse.hstack([basis * is_known[:, None], sparse.csr_array(~is_known[:, None])], format="csr")
