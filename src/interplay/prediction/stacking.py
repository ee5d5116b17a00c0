"""Choose a stack on validation data: linear weights, exponents on the log scale, and lifts."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, optimize

from interplay.corpus.validation import search_log_grid
from interplay.prediction.dataset import Dataset, DatasetFold
from interplay.prediction.ensemble import Ensemble, Stack, compute_logarithm
from interplay.prediction.lifts import LiftLearner, Lifts, build_repeat_lifts
from interplay.prediction.logistic import apply_softmax

#: Smaller weights and exponents are dropped, so that their components cost no time.
MIN_WEIGHT, MIN_EXPONENT = 0.003, 0.005
#: Chance alone gains a nat or two on the validation records, so a further step must gain this many.
MIN_GAIN = 3.0
#: The ridge penalty that shrinks the exponents towards the linear pool.
EXPONENT_PENALTY = 2.0
#: Their fit stops after this many steps, or at a gain below this many nats.
MAX_NEWTON_STEPS, NEWTON_TOLERANCE = 20, 0.2
#: The exponents are fitted on at most this many validation messages × outputs.
MAX_EXPONENT_CELLS = 3_000_000
#: (minimum residual, ridge penalty): from a few strong lifts to many weak ones.
LIFT_SETTINGS = ((4.0, 0.3), (3.0, 3.0), (2.0, 20.0))


@dataclass(frozen=True, eq=False)
class StackPlan:
    """A stack with its lift for repeats, and the (order, minimum residual, penalty) of its other lifts."""

    stack: Stack
    lift_settings: list[tuple[int, float, float]]
    #: Of the validation records.
    log_likelihood: float

    def fit_stack(self, components: dict[str, Any], data: Dataset) -> Stack:
        """Fit the lifts on top of `components`."""
        stack = self.stack
        for order, min_residual, penalty in self.lift_settings:
            learner = LiftLearner(data, data.predict_table(Ensemble(components, [stack])), order)
            stack = replace(stack, lifts=[*stack.lifts, learner.fit_lifts(min_residual, penalty)])
        return stack


def fit_pools(item_probabilities: dict[str, NDArray], folds: list[DatasetFold]) -> Stack:
    """Fit both pools, from each component's probabilities of the validation items, fold after fold."""
    item_counts = np.concatenate([fold.validation.answer_counts.data for fold in folds], dtype=float)
    weights = fit_linear_weights(item_probabilities, item_counts)
    stride = 1 + sum(np.prod(fold.validation.answer_counts.shape) for fold in folds) // MAX_EXPONENT_CELLS
    answer_counts = np.vstack([fold.validation.answer_counts[::stride].toarray() for fold in folds])
    samples = [(fold.train.fits, fold.validation.messages.take(slice(None, None, stride))) for fold in folds]
    tables = {
        key: np.vstack([fits[key].compute_probabilities(messages) for fits, messages in samples])
        for key in item_probabilities
    }
    pool: Any = sum(np.float32(weight) * tables[key] for key, weight in weights.items())
    log_tables = compute_logarithm(np.array([pool, *tables.values()]))
    pool_exponent, *exponents = fit_exponents(log_tables, answer_counts)
    nonzero = {key: exponent for key, exponent in zip(tables, exponents, strict=True) if exponent}
    return Stack(weights, pool_exponent, nonzero)


def fit_linear_weights(item_probabilities: dict[str, NDArray], item_counts: NDArray) -> dict[str, float]:
    """Return the maximum-likelihood mixture weights."""
    table, item_fractions = np.array(list(item_probabilities.values())), item_counts / item_counts.sum()

    def compute_loss(weights: NDArray) -> tuple[float, NDArray]:
        # Adding the sum of the weights makes it 1 at the optimum, with no constraint.
        pool = weights @ table
        return weights.sum() - np.log(pool) @ item_fractions, 1 - table @ (item_fractions / pool)

    uniform = np.full(len(table), 1 / len(table))
    weights = optimize.minimize(compute_loss, uniform, jac=True, bounds=optimize.Bounds(1e-6), tol=1e-12).x
    weights[weights < MIN_WEIGHT] = 0
    weights /= weights.sum()
    return {key: float(weight) for key, weight in zip(item_probabilities, weights, strict=True) if weight}


def fit_exponents(log_tables: NDArray, answer_counts: NDArray) -> list[float]:
    """Fit non-negative exponents of tables (n_tables, n_messages, n_outputs) by projected Newton steps.

    They are shrunk towards the first table alone, which is also the result if they gain too little.
    """
    # Centring each row changes no prediction, and keeps the sums of float32 accurate.
    log_tables = log_tables - log_tables.max(axis=2, keepdims=True)
    features, item_totals = log_tables.reshape(len(log_tables), -1), answer_counts.sum(axis=1)
    cells = np.flatnonzero(answer_counts)
    identity = np.eye(len(features))

    def compute_loss(exponents: NDArray) -> tuple[float, NDArray]:
        probabilities = apply_softmax((exponents.astype(np.float32) @ features).reshape(answer_counts.shape))
        log_likelihood = np.log(probabilities.flat[cells], dtype=float) @ answer_counts.flat[cells]
        return EXPONENT_PENALTY * np.sum((exponents - identity[0]) ** 2) / 2 - log_likelihood, probabilities

    exponents = identity[0]
    initial_loss, probabilities = compute_loss(exponents)
    loss = initial_loss
    for _ in range(MAX_NEWTON_STEPS):
        deviations = log_tables - np.einsum("tmo,mo->tm", log_tables, probabilities)[:, :, None]
        deviations = deviations.reshape(features.shape)
        gradient = (
            EXPONENT_PENALTY * (exponents - identity[0]) - deviations[:, cells] @ answer_counts.flat[cells]
        )
        deviations *= np.sqrt(probabilities * item_totals[:, None]).ravel()
        hessian = deviations @ deviations.T + EXPONENT_PENALTY * identity
        # The margin on the diagonal outweighs rounding, so that equal tables leave it positive definite.
        factor = linalg.cholesky(hessian * (1 + 1e-4 * identity))
        target, _ = optimize.nnls(factor, factor @ exponents - linalg.solve(factor.T, gradient))
        for step_size in 0.5 ** np.arange(8):
            candidate = exponents + step_size * (target - exponents)
            candidate[candidate < MIN_EXPONENT] = 0
            candidate_loss, probabilities = compute_loss(candidate)
            if candidate_loss < loss:
                break
        gain = loss - candidate_loss
        if gain > 0:
            exponents, loss = candidate, candidate_loss
        if gain < NEWTON_TOLERANCE:
            break
    is_improved = exponents.any() and initial_loss - loss > MIN_GAIN
    return (exponents if is_improved else identity[0]).tolist()


def tune_lifts(stack: Stack, folds: list[DatasetFold], orders: list[int]) -> StackPlan:
    """Add a lift for repeats, and lifts for combinations of each of `orders` where they help."""
    tables = [fold.validation.predict_table(Ensemble(fold.train.fits, [stack])) for fold in folds]

    def score_lifts(fold_lifts: list[Lifts]) -> float:
        return sum(
            fold.validation.compute_log_likelihood(
                lifts.apply_factors(fold.validation.messages, table.copy())
            )
            for fold, lifts, table in zip(folds, fold_lifts, tables, strict=True)
        )

    def build_fold_repeat_lifts(factor: float) -> list[Lifts]:
        return [build_repeat_lifts(folds[0].train, factor)] * len(folds)

    def accept_lifts(fold_lifts: list[Lifts]) -> None:
        for index, lifts in enumerate(fold_lifts):
            lifts.apply_factors(folds[index].validation.messages, tables[index])
            fold_stacks[index] = replace(fold_stacks[index], lifts=[*fold_stacks[index].lifts, lifts])

    fold_stacks = [stack] * len(folds)
    if folds[0].train.repeat_matrix.nnz:
        best_factor = search_log_grid(lambda factor: score_lifts(build_fold_repeat_lifts(factor)), 1.0)
        accept_lifts(build_fold_repeat_lifts(best_factor))
    base_stack, lift_settings = fold_stacks[0], []
    log_likelihood = score_lifts(build_fold_repeat_lifts(1))  # A factor of 1 changes no table.
    for order in orders:
        learners = [
            LiftLearner(fold.train, fold.train.predict_table(Ensemble(fold.train.fits, [fold_stack])), order)
            for fold, fold_stack in zip(folds, fold_stacks, strict=True)
        ]
        candidates = {
            setting: [learner.fit_lifts(*setting) for learner in learners] for setting in LIFT_SETTINGS
        }
        scores = {setting: score_lifts(fold_lifts) for setting, fold_lifts in candidates.items()}
        best_setting = max(scores, key=scores.__getitem__)
        if scores[best_setting] > log_likelihood + MIN_GAIN:
            accept_lifts(candidates[best_setting])
            lift_settings.append((order, *best_setting))
            log_likelihood = scores[best_setting]
    return StackPlan(base_stack, lift_settings, log_likelihood)
