"""One output's penalised regression: Fisher scoring, Firth's correction and sandwich variances."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.linalg import lapack

from interplay.regression import kernels
from interplay.regression.covariates import build_indicator_matrix
from interplay.regression.kernels import EXPECTED, OBSERVED, Columns, Family

#: A Gaussian prior of variance 10 on each coefficient keeps the null finite under separation.
RIDGE = 0.1
NEGLIGIBLE_RIDGE = 1e-4
#: The relative increase of the diagonal that keeps collinear columns factorisable.
JITTER = 1e-10
#: Fitting stops when a step would lower the deviance by less. Score tests correct the rest to first order.
TOLERANCE = 0.05
MAX_ITERATIONS, MAX_HALVINGS, MAX_STEP = 60, 12, 3.0
#: The remaining steps of a fit gain less than this many times what the next one predicts.
REACH_FACTOR = 4
MAX_FIRTH_ITERATIONS = 20
MAX_DENSE_SCORES = 8_000_000


@dataclass(frozen=True, eq=False)
class Regression:
    """The data and columns of one output's model."""

    columns: Columns
    family: Family
    #: The rows that enter the likelihood.
    rows: NDArray[np.uint32]
    trials: NDArray[np.float64]
    response: NDArray[np.float64]
    ridge: float

    @property
    def coefficient_count(self) -> int:
        """The number of fitted coefficients. Link terms are projected out, but never fitted."""
        return self.columns.inner_count + self.columns.term_count

    def with_terms(self, indicators: sparse.csr_array) -> "Regression":
        """Set the interaction terms, from their indicators of shape (n_terms, n_rows)."""
        by_row = indicators.tocsc()
        columns = self.columns._replace(
            term_indptr=by_row.indptr.astype(np.uint32),
            term_indices=by_row.indices.astype(np.uint32),
            term_count=indicators.shape[0],
        )
        return replace(self, columns=columns)

    def with_link_terms(self, enabled: bool) -> "Regression":
        return replace(self, columns=self.columns._replace(link_term_count=kernels.LINK_TERM_COUNT * enabled))

    def evaluate_coefficients(self, coefficients: NDArray) -> "Model":
        """Make one pass over the rows at `coefficients`."""
        size = self.coefficient_count + self.columns.link_term_count
        allocate = np.empty if len(self.rows) == len(self.trials) else np.zeros
        moments = allocate((len(self.trials), kernels.MOMENT_COUNT))
        score, information = np.zeros(size), np.zeros((size, size))
        damping = np.zeros((size, size) if self.family.link in kernels.BENT_LINKS else (0, 0))
        deviance = kernels.accumulate_information(
            *(self.columns, self.family, coefficients, self.rows, self.trials, self.response),
            *(moments, score, information, damping),
        )
        return Model(self, coefficients, moments, score, information, damping, deviance)


@dataclass(frozen=True, eq=False)
class Model:
    """A regression evaluated at its `coefficients`.

    Attributes
    ----------
    moments : ndarray of shape (n_rows, kernels.MOMENT_COUNT)
    score : ndarray of shape (n_columns,)
        Fᵀ(y − μ), without the penalty.
    information : ndarray of shape (n_columns, n_columns)
        The upper triangle of FᵀWF.
    damping : ndarray
        What the steps of a fit add to `information`; empty unless the link is bent.
    deviance : float
        −2 log-likelihood, up to a constant that is the same on every scale.
    """

    regression: Regression
    coefficients: NDArray[np.float64]
    moments: NDArray[np.float64]
    score: NDArray[np.float64]
    information: NDArray[np.float64]
    damping: NDArray[np.float64]
    deviance: float

    @property
    def objective(self) -> float:
        """The penalised deviance. The intercept, which is the first coefficient, has no penalty."""
        return self.deviance + self.regression.ridge * float(self.coefficients[1:] @ self.coefficients[1:])

    @property
    def residuals(self) -> NDArray[np.float64]:
        return self.moments[:, OBSERVED] - self.moments[:, EXPECTED]

    @cached_property
    def cholesky(self) -> NDArray[np.float64]:
        """The lower Cholesky factor of the penalised information."""
        return self._compute_cholesky(self.information)

    @cached_property
    def gradients(self) -> sparse.csr_array:
        """F, of shape (n_rows, n_columns)."""
        columns, rows = self.regression.columns, self.regression.rows
        values, indices, indptr = kernels.collect_gradients(
            columns, self.moments, rows, columns.link_term_count > 0
        )
        return sparse.csr_array(
            (values, indices.view(np.int32), indptr.astype(np.int32)), (len(self.moments), len(self.score))
        )

    def whiten_vectors(self, vectors: NDArray) -> NDArray[np.float64]:
        """Apply L⁻¹ to `vectors` of shape (n_columns, ...), where LLᵀ is the penalised information."""
        return lapack.dtrtrs(self.cholesky, vectors, lower=True)[0]

    def unwhiten_vectors(self, vectors: NDArray) -> NDArray[np.float64]:
        """Apply L⁻ᵀ, which turns whitened cross-products into regression coefficients."""
        return lapack.dtrtrs(self.cholesky, vectors, lower=True, trans=1)[0]

    def apply_covariance(self, vectors: NDArray) -> NDArray[np.float64]:
        """Apply the inverse penalised information of the fitted coefficients."""
        count = len(self.coefficients)
        return lapack.dpotrs(self.cholesky[:count, :count], vectors, lower=True)[0]

    def compute_step(self) -> tuple[NDArray[np.float64], float]:
        """Return the Fisher scoring step, and the decrease in deviance that it predicts."""
        gradient = self.score[: len(self.coefficients)].copy()
        gradient[1:] -= self.regression.ridge * self.coefficients[1:]
        factor = (
            self._compute_cholesky(self.information + self.damping) if self.damping.size else self.cholesky
        )
        step = lapack.dpotrs(factor[: len(gradient), : len(gradient)], gradient, lower=True)[0]
        return step, float(step @ gradient)

    def _compute_cholesky(self, upper_triangle: NDArray) -> NDArray[np.float64]:
        penalties = np.full(len(self.score), NEGLIGIBLE_RIDGE)
        penalties[1 : len(self.coefficients)] = self.regression.ridge
        matrix = upper_triangle.T.copy(order="F")
        np.fill_diagonal(matrix, matrix.diagonal() * (1 + JITTER) + penalties)
        factor, status = lapack.dpotrf(matrix, lower=True, overwrite_a=True)
        if status:
            raise np.linalg.LinAlgError(f"the information is not positive definite at column {status}")
        return factor


def fit_model(
    regression: Regression,
    start: NDArray,
    tolerance: float = TOLERANCE,
    max_iterations: int = MAX_ITERATIONS,
    target: float = np.inf,
) -> Model:
    """Minimise the penalised deviance by Fisher scoring with step halving, from the coefficients `start`.

    Fitting is abandoned once the deviance `target` is clearly out of reach.
    """
    model = regression.evaluate_coefficients(start)
    max_step = MAX_STEP
    if regression.family.link == kernels.GAUSSIAN:  # One step solves least squares exactly.
        max_step, tolerance, max_iterations = np.inf, 1e-12, 1
    for _ in range(max_iterations):
        step, predicted_decrease = model.compute_step()
        if predicted_decrease < tolerance or model.deviance - REACH_FACTOR * predicted_decrease > target:
            break
        # Clipping lets the other coefficients move while a rare input's step overshoots.
        candidate = regression.evaluate_coefficients(model.coefficients + step.clip(-max_step, max_step))
        step *= min(1.0, max_step / np.abs(step).max())
        for _ in range(MAX_HALVINGS):
            if candidate.objective < model.objective:
                break
            step /= 2
            candidate = regression.evaluate_coefficients(model.coefficients + step)
        else:
            break
        decrease, model = model.objective - candidate.objective, candidate
        if decrease < tolerance / 2:
            break
    return model


def fit_firth_model(model: Model) -> Model:
    """Refit with Firth's penalty in place of the ridge, which keeps estimates finite with little bias.

    The penalty is applied as data augmentation: each row gains its leverage in trials, half of them events.
    """
    regression = replace(model.regression.with_link_terms(False), ridge=NEGLIGIBLE_RIDGE)
    if regression.family.link == kernels.GAUSSIAN:
        return fit_model(regression, model.coefficients)
    model = regression.evaluate_coefficients(model.coefficients)
    for _ in range(MAX_FIRTH_ITERATIONS):
        covariance = model.apply_covariance(np.eye(len(model.coefficients)))
        leverages = kernels.compute_leverages(
            regression.columns, model.moments, regression.rows, covariance
        ).clip(0, 1)
        augmented = replace(
            regression, trials=regression.trials + leverages, response=regression.response + leverages / 2
        )
        previous, model = model, fit_model(augmented, model.coefficients, TOLERANCE / 50, max_iterations=1)
        if model.coefficients is previous.coefficients:
            break
    return model


def compute_sandwich_variances(
    model: Model,
    indicators: sparse.csr_array,
    projections: NDArray,
    residuals: NDArray,
    units: NDArray | None,
) -> NDArray[np.float64]:
    """Sum over units the squared totals of `residuals` × (z − Fb), for each column z and projection b.

    Parameters
    ----------
    indicators : csr_array of shape (n_tests, n_rows)
        The columns z.
    projections : ndarray of shape (n_columns, n_tests)
        The coefficients b.
    residuals : ndarray of shape (n_rows,)
    units : ndarray of shape (n_rows,), or None for a unit in each row
    """
    totals = build_indicator_matrix(np.arange(len(residuals)) if units is None else units)
    totals.data = residuals
    own_scores = indicators @ totals
    nuisance_scores = totals.T.tocsr() @ model.gradients
    if np.prod(own_scores.shape) <= MAX_DENSE_SCORES:
        scores = nuisance_scores @ np.ascontiguousarray(projections)
        own_scores = own_scores.tocoo()
        scores[own_scores.coords[::-1]] -= own_scores.data
        return np.einsum("ut,ut->t", scores, scores)
    # The square is expanded so that no array of shape (n_units, n_tests) is dense.
    cross_products = (own_scores @ nuisance_scores).toarray()
    adjustments = (nuisance_scores.T @ nuisance_scores) @ projections - 2 * cross_products.T
    return (own_scores.power(2).sum(axis=1) + (projections * adjustments).sum(axis=0)).clip(0)
