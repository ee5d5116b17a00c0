"""The loss of a softmax regression, and its minimisation."""

import logging
from collections import deque
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

logger = logging.getLogger(__name__)

Floats = NDArray[np.float32]
Loss = Callable[[Floats], tuple[float, Floats]]
#: A step, the change of the gradient over it, and their inner product.
Correction = tuple[Floats, Floats, np.float32]

MAX_CORRECTIONS, MAX_BACKTRACKS = 5, 12
#: The relative decrease of the objective at which L-BFGS has converged.
TOLERANCE = 1e-5
#: A fit of a large problem stops early, and the next fit of the search continues from it.
MIN_ITERATIONS, MAX_ITERATIONS, OPERATION_BUDGET = 30, 100, 5e8


def build_softmax_loss(design: sparse.csr_array, answer_counts: sparse.csr_array, offset: Floats) -> Loss:
    """Return the negative log-likelihood of softmax(offset + design @ weights), with its gradient."""
    from interplay.prediction.kernels import accumulate_softmax_loss, to_sparse_rows

    rows, answers = to_sparse_rows(design), to_sparse_rows(answer_counts)
    offset, buffer = np.atleast_2d(offset), np.empty(answer_counts.shape[1], np.float32)

    def compute_loss(weights: Floats) -> tuple[float, Floats]:
        gradient = np.zeros(weights.shape, np.float32)
        return accumulate_softmax_loss(rows, answers, offset, weights, buffer, gradient), gradient

    return compute_loss


def choose_max_iter(design: sparse.csr_array, n_outputs: int) -> int:
    """Return the number of iterations that `OPERATION_BUDGET` allows."""
    operation_count = (design.nnz + 4 * sum(design.shape)) * n_outputs
    return int(np.clip(OPERATION_BUDGET / operation_count, MIN_ITERATIONS, MAX_ITERATIONS))


def minimize_ridge(
    loss: Loss, start: NDArray, curvature: NDArray, penalty: Floats | float, max_iter: int = MIN_ITERATIONS
) -> Floats:
    """Minimise `loss(w) + penalty * w**2 / 2` by L-BFGS, preconditioned by the diagonal `curvature`.

    It works in float32 and in place of SciPy's, whose own steps cost more than the loss when the weights
    number hundreds of thousands; benchmarks/prediction_speed.py compares the two.
    """

    def compute_objective(weights: Floats) -> tuple[float, Floats]:
        value, gradient = loss(weights)
        penalty_gradient = penalty * weights
        gradient += penalty_gradient
        return value + float(np.vdot(penalty_gradient, weights)) / 2, gradient

    weights, preconditioner = start.astype(np.float32), (1 / (curvature + penalty)).astype(np.float32)
    value, gradient = compute_objective(weights)
    corrections: deque[Correction] = deque(maxlen=MAX_CORRECTIONS)
    for _ in range(max_iter):
        step = _compute_direction(gradient, corrections, preconditioner)
        for _ in range(MAX_BACKTRACKS):
            new_weights = weights + step
            new_value, new_gradient = compute_objective(new_weights)
            if new_value < value:
                break
            step /= 3
        else:  # No decrease is left at float32 precision.
            return weights
        if value - new_value < TOLERANCE * new_value:
            return new_weights
        gradient_change = np.subtract(new_gradient, gradient, out=gradient)
        if (inner_product := np.vdot(step, gradient_change)) > 0:
            corrections.append((step, gradient_change, inner_product))
        weights, value, gradient = new_weights, new_value, new_gradient
    logger.debug("L-BFGS stopped at max_iter=%d with %d weights, before convergence", max_iter, weights.size)
    return weights


def _compute_direction(gradient: Floats, corrections: deque[Correction], preconditioner: Floats) -> Floats:
    """The two-loop recursion. `saxpy` adds in place, where NumPy would allocate a temporary."""
    from scipy.linalg.blas import saxpy

    direction, coefficients = -gradient.ravel(), []
    for step, gradient_change, inner_product in reversed(corrections):
        coefficients.append(np.vdot(step, direction) / inner_product)
        direction = saxpy(gradient_change.ravel(), direction, a=-coefficients[-1])
    direction *= preconditioner.ravel()
    if corrections:
        _, gradient_change, inner_product = corrections[-1]
        direction *= inner_product / np.vdot(gradient_change * preconditioner, gradient_change)
    for step, gradient_change, inner_product in corrections:
        coefficient = coefficients.pop() - np.vdot(gradient_change, direction) / inner_product
        direction = saxpy(step.ravel(), direction, a=coefficient)
    return direction.reshape(gradient.shape)
