"""Log-linear components: each feature scales the odds of every output, whatever else is present."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from interplay.corpus.lists import LabelLists
from interplay.io.storage import State
from interplay.prediction.dataset import Dataset, Learner
from interplay.prediction.features import FeatureEncoder, stack_columns
from interplay.prediction.optimization import Floats, build_softmax_loss, choose_max_iter, minimize_ridge

#: Beyond this many weights the rarest inputs get none; the averaging components still use them.
MAX_WEIGHTS = 3_000_000
RANK = 48
BIAS_PENALTY = 0.5


@dataclass(frozen=True, eq=False)
class LogisticModel:
    """Multinomial logistic regression.

    Attributes
    ----------
    encoder : FeatureEncoder
    columns : ndarray of shape (n_features,)
        The columns of `encoder.encode_linear_features` that have weights.
    weights : ndarray of shape (n_features, n_outputs)
    bias : ndarray of shape (n_outputs,)
    """

    encoder: FeatureEncoder
    columns: NDArray[np.intp]
    weights: Floats
    bias: Floats

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Build the model that `to_state` described."""
        return cls(
            FeatureEncoder.from_state(state["encoder"]), state["columns"], state["weights"], state["bias"]
        )

    def to_state(self) -> State:
        """Describe the model for a stored file."""
        encoder = self.encoder.to_state()
        return {"encoder": encoder, "columns": self.columns, "weights": self.weights, "bias": self.bias}

    def compute_logits(self, messages: LabelLists) -> Floats:
        """Return the unnormalised log-probabilities; the shape is (n_messages, n_outputs)."""
        logits = self.encoder.encode_linear_features(messages)[:, self.columns] @ self.weights
        logits += self.bias
        return logits

    def compute_probabilities(self, messages: LabelLists) -> Floats:
        """Predict each message; the shape is (n_messages, n_outputs)."""
        return apply_softmax(self.compute_logits(messages))


def apply_softmax(logits: Floats) -> Floats:
    """Turn each row into probabilities, in place."""
    logits -= logits.max(axis=1, keepdims=True)
    np.maximum(logits, -60, out=logits)  # Denormal numbers would slow every later step.
    np.exp(logits, out=logits)
    logits /= logits.sum(axis=1, keepdims=True)
    return logits


def append_intercept(design: sparse.csr_array) -> sparse.csr_array:
    """Add a last column of ones."""
    return stack_columns([design, sparse.csr_array(np.ones((design.shape[0], 1), np.float32))])


def build_logistic_learner(data: Dataset) -> Learner:
    """Ridge regression; the hyperparameter is the penalty.

    Where a label is both an input and an output, the weights of such repeats share a mean.
    """
    encoder, log_frequencies = data.settings.encoder, np.log(data.frequencies)
    features = encoder.encode_linear_features(data.messages)
    columns = _select_columns(features, data)
    design = append_intercept(features[:, columns])
    shape, max_iter = (design.shape[1], data.n_outputs), choose_max_iter(design, data.n_outputs)
    softmax_loss = build_softmax_loss(design, data.answer_counts, log_frequencies)
    repeat_rows, repeat_outputs = _locate_repeats(columns, data)
    repeat_cells = np.ravel_multi_index((repeat_rows, repeat_outputs), shape)
    # The parameters are a mean for each block of label features, then the weights, the bias last.
    block_count = encoder.label_block_count
    repeat_blocks = columns[repeat_rows] // max(len(data.messages.labels), 1)

    def unpack_weights(parameters: Floats) -> Floats:
        weights = parameters[block_count:].copy()
        weights[repeat_cells] += parameters[repeat_blocks]
        return weights.reshape(shape)

    def prepend_block_sums(values: NDArray) -> Floats:
        sums = np.bincount(repeat_blocks, values.flat[repeat_cells], block_count)
        return np.concatenate([sums, values.ravel()], dtype=np.float32)

    def compute_loss(parameters: Floats) -> tuple[float, Floats]:
        value, gradient = softmax_loss(unpack_weights(parameters))
        return value, prepend_block_sums(gradient)

    squares = design.power(2).T
    observed = squares @ data.answer_counts
    expected = np.outer(squares @ data.item_totals, data.frequencies)
    curvature = prepend_block_sums((observed.toarray() + expected) / 2)

    def fit_model(penalty: float, start: LogisticModel | None) -> LogisticModel:
        weights = np.zeros(shape, np.float32)
        if start is not None:
            rows = pd.Index(start.columns).get_indexer(columns)
            weights[:-1][rows >= 0] = start.weights[rows[rows >= 0]]
            weights[-1] = start.bias - log_frequencies
        initial = prepend_block_sums(weights)
        initial[:block_count] /= np.bincount(repeat_blocks, minlength=block_count).clip(1)
        initial[block_count + repeat_cells] -= initial[repeat_blocks]
        penalties = np.full(len(initial), penalty, np.float32)
        penalties[:block_count] = penalties[-data.n_outputs :] = BIAS_PENALTY
        weights = unpack_weights(minimize_ridge(compute_loss, initial, curvature, penalties, max_iter))
        return LogisticModel(encoder, columns, weights[:-1], weights[-1] + log_frequencies)

    return fit_model


def build_low_rank_learner(data: Dataset) -> Learner:
    """The weights as a product of two thin matrices, so that similar inputs share evidence.

    The hyperparameter is the ridge penalty of both factors. Every fit starts from the full regression,
    because a factor that a stronger penalty has shrunk to zero cannot recover.
    """
    full: LogisticModel = data.fits["logistic"]
    features, n_outputs = full.encoder.encode_linear_features(data.messages)[:, full.columns], data.n_outputs
    softmax_loss = build_softmax_loss(append_intercept(features), data.answer_counts, full.bias)
    # The weights of repeats have no low-rank pattern, so they stay fixed.
    repeats, fixed = _locate_repeats(full.columns, data), np.zeros_like(full.weights)
    fixed[repeats] = full.weights[repeats]
    factors = _factorize_matrix(full.weights - fixed)

    def split_factors(parameters: NDArray) -> list[NDArray]:
        return np.split(parameters[n_outputs:].reshape(factors.shape), [len(fixed)])

    def unpack_weights(parameters: Floats) -> Floats:
        left, right = split_factors(parameters)
        return np.vstack([fixed + left @ right.T, parameters[:n_outputs]])

    def compute_loss(parameters: Floats) -> tuple[float, Floats]:
        left, right = split_factors(parameters)
        value, gradient = softmax_loss(unpack_weights(parameters))
        parts = [gradient[-1], gradient[:-1] @ right, gradient[:-1].T @ left]
        return value, np.concatenate(parts, axis=None)

    initial = np.append(np.zeros_like(full.bias), factors)
    left_squares, right_squares = split_factors(initial**2)
    feature_totals = features.power(2).T @ data.item_totals
    curvature_blocks = [
        data.frequencies * data.item_totals.sum(),
        np.outer(feature_totals, data.frequencies @ right_squares),
        np.outer(data.frequencies, feature_totals @ left_squares),
    ]
    curvature = np.concatenate(curvature_blocks, axis=None)

    def fit_model(penalty: float, _: LogisticModel | None) -> LogisticModel:
        penalties = np.full(len(initial), penalty, np.float32)
        penalties[:n_outputs] = BIAS_PENALTY
        weights = unpack_weights(minimize_ridge(compute_loss, initial, curvature, penalties))
        return LogisticModel(full.encoder, full.columns, weights[:-1], full.bias + weights[-1])

    return fit_model


def build_naive_bayes_learner(data: Dataset) -> Learner:
    """Each input multiplies the odds by its lift. The hyperparameter is the number of pseudo-counts."""
    encoder = FeatureEncoder(ordered=False, categorical={}, numeric=[])
    features = encoder.encode_linear_features(data.messages)
    columns = _select_columns(features, data)
    counts = (features[:, columns].T @ data.answer_counts).toarray(order="C")

    def fit_model(smoothing: float, _: LogisticModel | None) -> LogisticModel:
        lifts = (counts / data.frequencies + smoothing) / (counts.sum(axis=1, keepdims=True) + smoothing)
        return LogisticModel(encoder, columns, np.log(lifts, dtype=np.float32), np.log(data.frequencies))

    return fit_model


def _select_columns(features: sparse.csr_array, data: Dataset) -> NDArray[np.intp]:
    frequencies = data.item_totals @ abs(features)
    column_count = min(np.count_nonzero(frequencies), MAX_WEIGHTS // data.n_outputs)
    return np.sort(np.argsort(-frequencies, kind="stable")[:column_count])


def _locate_repeats(columns: NDArray, data: Dataset) -> tuple[NDArray, NDArray]:
    """The (row, output) of each weight whose feature and output are the same label."""
    repeats = sparse.vstack([data.repeat_matrix] * data.settings.encoder.label_block_count, format="csr")
    return repeats[columns[columns < repeats.shape[0]]].nonzero()


def _factorize_matrix(matrix: Floats) -> Floats:
    """Stack the two balanced factors of the truncated SVD; the shape is (n_rows + n_columns, rank)."""
    from sklearn.utils.extmath import randomized_svd

    # Unlike ARPACK, this cannot fail on repeated singular values.
    left, singular_values, right = randomized_svd(matrix, min(RANK, *matrix.shape), random_state=0)
    return np.vstack([left, right.T]) * singular_values**0.5
