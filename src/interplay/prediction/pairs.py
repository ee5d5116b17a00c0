"""Logistic regression with pair terms, fitted on top of the additive regression."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from interplay.corpus.lists import LabelLists
from interplay.io.storage import State
from interplay.prediction.dataset import Dataset, Learner
from interplay.prediction.features import Indicators, match_tuples, stack_columns
from interplay.prediction.logistic import LogisticModel, append_intercept, apply_softmax
from interplay.prediction.optimization import Floats, build_softmax_loss, choose_max_iter, minimize_ridge

#: Limits of the screen: its table of pairs × outputs, and the additions that fill it.
MAX_SCREEN_CELLS, MAX_SCREEN_OPERATIONS = 4_000_000, 2e9
#: Limits of the regression: its weights, and the entries of its design matrix.
MAX_WEIGHTS, MAX_ENTRIES = 1_000_000, 5_000_000
MIN_PAIR_MESSAGES = 2


@dataclass(frozen=True, eq=False)
class PairwiseModel:
    """The logits of `base`, plus weights for pairs of indicators and for each member of a pair.

    Attributes
    ----------
    base : LogisticModel
    indicators : Indicators
    pairs : ndarray of shape (n_pairs, 2)
    weights : ndarray of shape (n_members + n_pairs + 1, n_outputs)
    """

    base: LogisticModel
    indicators: Indicators
    pairs: NDArray[np.intp]
    weights: Floats

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Build the model that `to_state` described."""
        base = LogisticModel.from_state(state["base"])
        indicators = Indicators.from_state(state["indicators"])
        return cls(base, indicators, state["pairs"], state["weights"])

    def to_state(self) -> State:
        """Describe the model for a stored file."""
        base, indicators = self.base.to_state(), self.indicators.to_state()
        return {"base": base, "indicators": indicators, "pairs": self.pairs, "weights": self.weights}

    def compute_probabilities(self, messages: LabelLists) -> Floats:
        """Predict each message; the shape is (n_messages, n_outputs)."""
        present = self.indicators.transform(self.base.encoder.encode_discrete_features(messages))
        design = _build_design(present, self.pairs)
        return apply_softmax(self.base.compute_logits(messages) + design @ self.weights)


def can_fit_all_pairs(data: Dataset) -> bool:
    """Whether the design matrix with every pair has at most `MAX_ENTRIES` entries."""
    _, present = _select_indicators(data)
    return 0 < _count_pair_entries(present) <= MAX_ENTRIES


def build_pairs_learner(data: Dataset, significant_only: bool) -> Learner:
    """Ridge regression on all pairs or on the significant ones; the hyperparameter is the penalty."""
    base: LogisticModel = data.fits["logistic"]
    offset = base.compute_logits(data.messages)
    expected = apply_softmax(offset.copy())
    variances = expected * (1 - expected) * data.item_totals[:, None]
    residuals = data.answer_counts.toarray() - expected * data.item_totals[:, None]
    indicators, present = _select_indicators(data)
    pairs, statistics, message_counts = _screen_pairs(present, residuals, variances)

    # The largest of n independent chi-squared statistics is about 2 log n.
    threshold = 2 * np.log(len(pairs) * data.n_outputs + 1) if significant_only else 0
    pair_count = min((statistics >= threshold).sum(), MAX_WEIGHTS // data.n_outputs)
    ranking = np.argsort(-statistics, kind="stable")[:pair_count]
    is_within_limit = message_counts[ranking].cumsum() <= MAX_ENTRIES
    pairs = pairs[np.sort(ranking[is_within_limit])]

    design = _build_design(present, pairs)
    loss, curvature = build_softmax_loss(design, data.answer_counts, offset), design.T @ variances

    def fit_model(penalty: float, start: PairwiseModel | None) -> PairwiseModel:
        initial = start.weights if start and start.pairs is pairs else np.zeros_like(curvature)
        weights = minimize_ridge(loss, initial, curvature, penalty, choose_max_iter(design, data.n_outputs))
        return PairwiseModel(base, indicators, pairs, weights)

    return fit_model


def _select_indicators(data: Dataset) -> tuple[Indicators, sparse.csr_array]:
    features = data.settings.encoder.encode_discrete_features(data.messages)
    indicators = Indicators.from_features(features, int((MAX_SCREEN_CELLS / data.n_outputs) ** 0.5))
    return indicators, indicators.transform(features)


def _count_pair_entries(present: sparse.csr_array) -> float:
    lengths = np.diff(present.indptr).astype(float)
    return lengths @ (lengths - 1) / 2


def _build_design(present: sparse.csr_array, pairs: NDArray) -> sparse.csr_array:
    return append_intercept(stack_columns([present[:, np.unique(pairs)], match_tuples(present, pairs)]))


def _screen_pairs(
    present: sparse.csr_array, residuals: Floats, variances: Floats
) -> tuple[NDArray[np.intp], NDArray, NDArray]:
    """Return the pairs that occur, each one's largest score statistic over the outputs, and its messages."""
    from interplay.prediction.kernels import accumulate_pair_sums, to_sparse_rows

    if residuals.shape[1] == 2:  # The second output mirrors the first.
        residuals, variances = residuals[:, :1], variances[:, :1]
    values = np.hstack([np.ones((len(residuals), 1), np.float32), residuals, variances])
    stride = 1 + int(_count_pair_entries(present) * values.shape[1] / MAX_SCREEN_OPERATIONS)
    values = np.ascontiguousarray(values[::stride])
    sums = np.zeros((values.shape[1], present.shape[1], present.shape[1]), np.float32)
    accumulate_pair_sums(to_sparse_rows(present[::stride]), values, sums)

    first, second = np.nonzero(np.triu(sums[0], 1) >= MIN_PAIR_MESSAGES)
    both = sums[:, first, second]
    first_only, second_only = sums[:, first, first] - both, sums[:, second, second] - both
    neither = values.sum(axis=0, dtype=float)[:, None] - both - first_only - second_only
    # Each cell of the 2 × 2 table has a one-step estimate of its log odds error; the contrast is tested.
    cell_sums = np.array([both, neither, first_only, second_only])
    cell_residuals, cell_variances = np.split(cell_sums[:, 1:], 2, axis=1)
    cell_variances = cell_variances.clip(0) + 0.5  # The constant keeps near-empty cells from dominating.
    contrasts = np.tensordot([1, 1, -1, -1], cell_residuals / cell_variances, 1)
    statistics = contrasts**2 / (1 / cell_variances).sum(axis=0)
    return np.column_stack([first, second]), statistics.max(axis=0), both[0] * stride
