"""Lifts: factors on single outputs, for the combinations that a stack predicts worst."""

from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from interplay.corpus.lists import LabelLists
from interplay.corpus.observations import factorize_rows
from interplay.corpus.predictor import PROBABILITY_FLOOR
from interplay.io.storage import State
from interplay.prediction.dataset import Dataset
from interplay.prediction.features import match_tuples
from interplay.prediction.optimization import Floats, build_softmax_loss, minimize_ridge

MIN_COMBINATION_ITEMS = 5
#: The most frequent combinations are kept, up to this many combinations × outputs.
MAX_CELLS = 6_000_000


@dataclass(frozen=True, eq=False)
class Lifts:
    """Factors for the messages that hold every input of a tuple.

    Attributes
    ----------
    tuples : ndarray of shape (n_tuples, order)
    log_factors : csr_array of shape (n_tuples, n_outputs)
    """

    tuples: NDArray[np.int32]
    log_factors: sparse.csr_array

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Build the lifts that `to_state` described."""
        return cls(state["tuples"], state["log_factors"])

    def to_state(self) -> State:
        """Describe the lifts for a stored file."""
        return {"tuples": self.tuples, "log_factors": self.log_factors}

    def apply_factors(self, messages: LabelLists, probabilities: Floats) -> Floats:
        """Multiply and renormalise `probabilities`, in place."""
        matches = match_tuples(messages.to_count_matrix().sign(), self.tuples)
        log_factors = (matches @ self.log_factors).tocoo()
        probabilities[log_factors.coords] *= np.exp(log_factors.data.clip(-20, 20))
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        return probabilities


def build_repeat_lifts(data: Dataset, factor: float) -> Lifts:
    """Multiply by `factor` the odds of each output that is also in the message."""
    singles = np.arange(len(data.messages.labels), dtype=np.int32)[:, None]
    return Lifts(singles, data.repeat_matrix * np.float32(np.log(factor)))


class LiftLearner:
    """Regression with the predictions `table` as its offset, for the cells with large residuals."""

    def __init__(self, data: Dataset, table: Floats, order: int) -> None:
        self.data, self.table = data, table
        self.tuples, self.matches = _find_frequent_combinations(data, order)
        self.observed = (self.matches.T @ data.answer_counts).toarray()
        self.expected = (self.matches.T * data.item_totals) @ table
        self.residuals = 2 * np.abs(np.sqrt(self.observed + 0.375) - np.sqrt(self.expected + 0.375))

    def fit_lifts(self, min_residual: float, penalty: float) -> Lifts:
        """Fit the cells with a large Anscombe residual jointly, so that none explains another's effect."""
        selected = np.flatnonzero((self.residuals > min_residual).any(axis=1))
        cells = np.nonzero(self.residuals[selected] > min_residual)
        design = self.matches[:, selected]
        rows = np.flatnonzero(np.diff(design.indptr))
        weights = np.zeros((len(selected), self.data.n_outputs), np.float32)
        if len(rows):
            offset = self.table[rows]
            np.log(np.maximum(offset, PROBABILITY_FLOOR, out=offset), out=offset)
            softmax_loss = build_softmax_loss(design[rows], self.data.answer_counts[rows], offset)

            def compute_loss(parameters: Floats) -> tuple[float, Floats]:
                weights[cells] = parameters
                value, gradient = softmax_loss(weights)
                return value, gradient[cells]

            curvature = (self.observed + self.expected)[selected][cells] / 2
            weights[cells] = minimize_ridge(compute_loss, np.zeros_like(curvature), curvature, penalty)
        return Lifts(self.tuples[selected], sparse.csr_array(weights))


def _find_frequent_combinations(data: Dataset, order: int) -> tuple[NDArray[np.int32], sparse.csr_array]:
    """Return tuples of distinct inputs, and 1 where a message holds one: (n_messages, n_tuples)."""
    messages = data.messages.drop_duplicates()
    members, rows = [np.empty((0, order), np.int32)], [np.empty(0, np.intp)]
    for length in np.unique(messages.lengths[messages.lengths >= order]):
        positions = np.array(list(combinations(range(length), order)))
        length_rows = np.flatnonzero(messages.lengths == length)
        entries = messages.offsets[length_rows, None, None] + positions
        members.append(messages.codes[entries].reshape(-1, order))
        rows.append(length_rows.repeat(len(positions)))
    tuples, columns = factorize_rows(np.concatenate(members), len(messages.labels))
    ones = np.ones(len(columns), np.float32)
    matches = sparse.csr_array((ones, (np.concatenate(rows), columns)), (len(messages), len(tuples)))
    item_counts = data.item_totals @ matches
    most_frequent = np.argsort(-item_counts, kind="stable")[: MAX_CELLS // data.n_outputs]
    selected = np.sort(most_frequent[item_counts[most_frequent] >= MIN_COMBINATION_ITEMS])
    return tuples[selected], matches[:, selected]
