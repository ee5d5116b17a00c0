"""The model with no interaction on one scale, for every output of a design."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special

from interplay.regression import kernels
from interplay.regression.design import Design
from interplay.regression.kernels import Family
from interplay.regression.main_effects import InnerMatrix
from interplay.regression.model import NEGLIGIBLE_RIDGE, RIDGE, TOLERANCE, Model, Regression, fit_model
from interplay.regression.scales import Scale

LINKS = {
    Scale.ODDS: kernels.LOGIT,
    Scale.PROBIT: kernels.PROBIT,
    Scale.INDEPENDENT: kernels.LOG_COMPLEMENT,
    Scale.ADDITIVE: kernels.IDENTITY,
    Scale.RELATIVE_RISK: kernels.LOG,
    Scale.AVERAGE: kernels.IDENTITY,
}
VALID_RANGES = {kernels.LOG_COMPLEMENT: (0, np.inf), kernels.IDENTITY: (0, 1), kernels.LOG: (-np.inf, 0)}
#: The width of the bend at probability 0 or 1, as a fraction of the rarer outcome's rate.
SMOOTHING_FRACTION = 0.01
MIN_INPUTS_FOR_DRIFT, MIN_EVENTS_FOR_RANGE = 10, 5
#: A large design is first fitted on about this many rows, which gives the start of the fit on all rows.
WARM_START_ROWS = 30_000
#: The tolerance for each coefficient in a large design. Noise alone moves the deviance by 1 for each.
LARGE_TOLERANCE = 0.05


@dataclass(frozen=True, eq=False)
class NullModel:
    """The parts of the null that all outputs share.

    Attributes
    ----------
    matrix : InnerMatrix
    normalizer : ndarray of shape (n_rows,), optional
        The softmax denominator, for one of several classes on the odds scale.
    classes : dict
        The coefficients of the outputs that `normalizer` sums over.
    starts : dict
        Coefficients of outputs that were fitted before, with an entry for each column of `matrix`.
    extended_matrices : dict
        For the outputs that the weights of an average were fitted to: `matrix`, and then the derivatives of
        the average by its log-weights. Tests and estimates thereby allow for the error of the weights.
    """

    design: Design
    scale: Scale
    matrix: InnerMatrix
    normalizer: NDArray[np.float64] | None = None
    classes: dict[int, NDArray[np.float64]] = field(default_factory=dict)
    starts: dict[int, NDArray[np.float64]] = field(default_factory=dict)
    extended_matrices: dict[int, InnerMatrix] = field(default_factory=dict)

    def fit(
        self,
        output: int,
        link_terms: bool = False,
        terms: sparse.csr_array | None = None,
        target: float = np.inf,
    ) -> Model:
        """Fit one output, with the interaction `terms` of shape (n_terms, n_rows) if given.

        The fit is abandoned if it cannot reach the deviance `target`.
        """
        regression = self.build_regression(output)
        is_estimable = regression.columns.coefficient_indices >= 0
        if output in self.starts:
            start = np.pad(self.starts[output], (0, len(is_estimable) - len(self.starts[output])))
            start = start[is_estimable]
        else:
            start = np.zeros(regression.coefficient_count)
            start[0] = self._compute_intercept(regression)
            if self.is_large:
                start = fit_model(
                    self._subsample_rows(regression), start, self.get_tolerance(regression)
                ).coefficients
        if terms is not None:
            regression, start = regression.with_terms(terms), np.pad(start, (0, terms.shape[0]))
        return fit_model(
            regression.with_link_terms(link_terms), start, self.get_tolerance(regression), target=target
        )

    def fit_outputs(self, targets: dict[int, float], n_threads: int) -> dict[int, Model]:
        """Fit each output of `targets`, unless it cannot reach its target deviance."""
        with ThreadPoolExecutor(n_threads) as executor:
            models = executor.map(lambda output: self.fit(output, target=targets[output]), targets)
            return dict(zip(targets, models, strict=True))

    @property
    def is_large(self) -> bool:
        return len(self.design) > 4 * WARM_START_ROWS

    def get_tolerance(self, regression: Regression) -> float:
        return LARGE_TOLERANCE * regression.coefficient_count if self.is_large else TOLERANCE

    def expand_coefficients(self, model: Model) -> NDArray[np.float64]:
        """Return the inner coefficients with an entry for each column of `matrix`."""
        indices = model.regression.columns.coefficient_indices
        return np.where(indices >= 0, model.coefficients[indices], 0)

    def measure_range_violation(self, model: Model) -> float:
        """Sum over records the distance by which the linear predictor implies a probability outside [0, 1].

        The link bends such a predictor back, which would let a linear scale fit as a threshold rule does.
        Among many inputs, a correct scale also drifts out of range where no event occurs: without bound for
        an event with no background risk, so that nothing is counted. For a class, it drifts without bound in
        the rows of columns with few events, and by up to its events in the others.
        """
        design, regression = self.design, model.regression
        family, matrix = regression.family, regression.columns.get_matrix()
        can_drift = len(design.input_counts) >= MIN_INPUTS_FOR_DRIFT
        if family.link not in VALID_RANGES or (can_drift and not design.has_competing_outputs):
            return 0.0
        predictors = matrix @ self.expand_coefficients(model)
        distances = np.abs(predictors - predictors.clip(*VALID_RANGES[family.link]))
        violations = design.trials * (distances - 2 * family.smoothing).clip(0)
        if not can_drift:
            return float(violations.sum())
        pattern, event_count = abs(matrix.sign()), float(regression.response.sum())
        is_sparse = regression.response @ pattern < MIN_EVENTS_FOR_RANGE
        violation = float(violations[pattern @ is_sparse == 0].sum())
        return max(violation - min(event_count, design.total_trials - event_count), 0.0)

    def build_regression(self, output: int) -> Regression:
        """Assemble the regression of one output, with no terms."""
        design, response = self.design, self.design.get_response(output)
        matrix = self.extended_matrices.get(output, self.matrix)
        if design.is_numeric:
            family, ridge = Family(kernels.GAUSSIAN, 0.0, 1.0, np.empty(0)), NEGLIGIBLE_RIDGE
            is_estimable = np.ones(matrix.values.shape[1], bool)
        else:
            rate = (design.event_counts[output] + 0.5) / (design.total_trials + 1)
            smoothing, ridge = SMOOTHING_FRACTION * min(rate, 1 - rate), RIDGE
            family = Family(LINKS[self.scale], smoothing, rate / (1 - rate), self._get_normalizer(output))
            is_estimable = matrix.select_estimable_columns(output, rate)
        indices = np.where(is_estimable, is_estimable.cumsum() - 1, -1).astype(np.int32)
        columns = matrix.columns._replace(coefficient_indices=indices, inner_count=int(is_estimable.sum()))
        return Regression(columns, family, design.rows, design.trials, response, ridge)

    def _get_normalizer(self, output: int) -> NDArray[np.float64]:
        if self.normalizer is None:
            return np.empty(0)
        if output not in self.classes:
            return self.normalizer
        return np.maximum(self.normalizer - self.compute_class_weights(output), 1e-12 * self.normalizer)

    def compute_class_weights(self, output: int) -> NDArray[np.float64]:
        """Compute the softmax numerator of one of `classes`."""
        return np.exp((self.matrix.values @ self.classes[output]).clip(-kernels.MAX_LOGIT, kernels.MAX_LOGIT))

    def _compute_intercept(self, regression: Regression) -> float:
        odds, normalizer = regression.family.reference_odds, regression.family.normalizer
        rate = odds / (1 + odds)
        return {
            kernels.LOGIT: np.log(odds * (np.median(normalizer[::16]) if len(normalizer) else 1)),
            kernels.PROBIT: special.ndtri(rate),
            kernels.LOG_COMPLEMENT: np.log1p(odds),
            kernels.IDENTITY: rate,
            kernels.LOG: np.log(rate),
            kernels.GAUSSIAN: 0.0,
        }[regression.family.link]

    @cached_property
    def _warm_start_sample(self) -> tuple[NDArray[np.intp], NDArray[np.float64], sparse.csr_array]:
        """A systematic sample proportional to size: its rows, inverse inclusion probabilities and matrix."""
        trials, threshold = self.design.trials, self.design.total_trials / WARM_START_ROWS
        for _ in range(20):
            threshold = np.minimum(trials, threshold).sum() / WARM_START_ROWS
        probabilities = np.minimum(trials / threshold, 1)
        rows = np.flatnonzero(np.diff(np.floor(probabilities.cumsum() + 0.5), prepend=0))
        return rows, 1 / probabilities[rows], self.matrix.values[rows]

    def _subsample_rows(self, regression: Regression) -> Regression:
        """Keep a weighted sample of the records without an event, and then every event."""
        if self.design.is_numeric:
            return regression
        (rows, weights, matrix), response = self._warm_start_sample, regression.response
        event_rows, normalizer = np.flatnonzero(response > 0), regression.family.normalizer
        non_events = (regression.trials[rows] - response[rows]) * weights
        if len(normalizer):
            normalizer = normalizer[np.append(rows, event_rows)]
        return Regression(
            columns=regression.columns.with_matrix(sparse.vstack([matrix, self.matrix.values[event_rows]])),
            family=regression.family._replace(normalizer=normalizer),
            rows=np.arange(len(rows) + len(event_rows), dtype=np.uint32),
            trials=np.append(non_events.clip(1e-9), response[event_rows]),  # The kernels divide by trials.
            response=np.pad(response[event_rows], (len(rows), 0)),
            ridge=regression.ridge,
        )
