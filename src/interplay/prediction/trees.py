"""Gradient-boosted trees with a vector of logits in each leaf.

The macOS wheels of LightGBM and XGBoost need an OpenMP library that pip does not install, and
scikit-learn's histogram booster keeps its trees in private attributes, so the trees are grown here.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from interplay.corpus.lists import LabelLists
from interplay.io.storage import State
from interplay.prediction.dataset import Dataset, Learner
from interplay.prediction.features import FeatureEncoder, Indicators, stack_columns
from interplay.prediction.logistic import apply_softmax
from interplay.prediction.optimization import Floats

#: The indicators are limited so that a node's histogram has about this many features × outputs.
MAX_HISTOGRAM_CELLS = 8_000
#: Predicting this many messages and trees at a time keeps the leaf masks in the cache.
MESSAGES_PER_BLOCK, TREES_PER_BLOCK = 1024, 64


@dataclass(frozen=True, eq=False)
class BoostedTrees:
    """Trees stored as leaf masks (QuickScorer), which NumPy evaluates without following branches.

    A feature that is present rules out some leaves of each tree, and the first leaf left is the message's.

    Attributes
    ----------
    encoder : FeatureEncoder
    indicators : Indicators
    leaf_masks : ndarray of shape (n_features, n_trees)
        Bit b is set where the feature leaves leaf b possible.
    leaf_values : ndarray of shape (n_trees, max_leaves, n_logits)
        They add to the last `n_logits` outputs: one of two, or else all.
    bias : ndarray of shape (n_outputs,)
    """

    encoder: FeatureEncoder
    indicators: Indicators
    leaf_masks: NDArray[np.uint64]
    leaf_values: Floats
    bias: Floats

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Build the trees that `to_state` described."""
        encoder = FeatureEncoder.from_state(state["encoder"])
        indicators = Indicators.from_state(state["indicators"])
        return cls(encoder, indicators, state["leaf_masks"], state["leaf_values"], state["bias"])

    def to_state(self) -> State:
        """Describe the trees for a stored file."""
        return {
            "encoder": self.encoder.to_state(),
            "indicators": self.indicators.to_state(),
            "leaf_masks": self.leaf_masks,
            "leaf_values": self.leaf_values,
            "bias": self.bias,
        }

    def encode_features(self, messages: LabelLists) -> sparse.csr_array:
        """The indicators, then the bins of each numeric column."""
        present = self.indicators.transform(self.encoder.encode_discrete_features(messages))
        return stack_columns([present, *(column.build_bins(messages) for column in self.encoder.numeric)])

    def compute_probabilities(self, messages: LabelLists) -> Floats:
        """Predict each message; the shape is (n_messages, n_outputs)."""
        features = self.encode_features(messages)
        logits = np.tile(self.bias, (len(messages), 1))
        longest_first = np.argsort(-np.diff(features.indptr), kind="stable")
        for start in range(0, len(messages), MESSAGES_PER_BLOCK):
            rows = longest_first[start : start + MESSAGES_PER_BLOCK]
            logits[rows, -self.leaf_values.shape[2] :] += self._sum_leaves(features[rows])
        return apply_softmax(logits)

    def _sum_leaves(self, features: sparse.csr_array) -> Floats:
        """Sum over the trees, for rows that are sorted by decreasing length."""
        starts, lengths = features.indptr[:-1], np.diff(features.indptr)
        features_by_rank = [features.indices[starts[lengths > rank] + rank] for rank in range(lengths[0])]
        n_trees, max_leaves, n_logits = self.leaf_values.shape
        sums = np.zeros((len(lengths), n_logits), np.float32)
        for start in range(0, n_trees, TREES_PER_BLOCK):
            masks = np.ascontiguousarray(self.leaf_masks[:, start : start + TREES_PER_BLOCK])
            possible = np.full((len(lengths), masks.shape[1]), ~np.uint64(0))
            for columns in features_by_rank:
                possible[: len(columns)] &= masks.take(columns, axis=0)
            first_leaves = np.bitwise_count(~possible & (possible - np.uint64(1)))
            leaves = first_leaves + (start + np.arange(masks.shape[1], dtype=np.int32)) * max_leaves
            ones, offsets = np.ones(leaves.size, np.float32), np.arange(0, leaves.size + 1, masks.shape[1])
            selection = sparse.csr_array(
                (ones, leaves.ravel(), offsets), (len(lengths), n_trees * max_leaves)
            )
            sums += selection @ self.leaf_values.reshape(-1, n_logits)
        return sums


def build_trees_learner(
    data: Dataset,
    max_leaves: int,
    min_leaf_count: float,
    penalty: float,
    learning_rate: float,
    feature_fraction: float = 0.3,
) -> Learner:
    """Newton boosting; the hyperparameter is the number of trees. A longer fit extends the earlier ones."""
    from interplay.prediction.tree_kernels import TreeOptions, add_tree, build_tree_features

    encoder, n_logits = data.settings.encoder, data.n_outputs if data.n_outputs > 2 else 1
    indicators = Indicators.from_features(
        encoder.encode_discrete_features(data.messages), MAX_HISTOGRAM_CELLS // data.n_outputs
    )
    empty = BoostedTrees(
        encoder, indicators, np.empty(0, np.uint64), np.empty(0, np.float32), np.log(data.frequencies)
    )
    # The bins of one numeric column form a group. Every other feature is a group of its own.
    group_sizes = [1] * (len(indicators.plain) + len(indicators.complemented))
    group_sizes += [size for column in encoder.numeric for size in (len(column.thresholds), 1)]
    features = build_tree_features(empty.encode_features(data.messages), np.array(group_sizes, np.int64))
    options = TreeOptions(
        max_leaves, float(min_leaf_count), float(penalty), float(feature_fraction), float(learning_rate)
    )
    counts, logits = data.answer_counts.toarray(), np.tile(empty.bias, (len(data.messages), 1))
    rng = np.random.default_rng([data.settings.random_state, max_leaves])
    trees: list[tuple[NDArray, NDArray]] = []

    def fit_model(tree_count: float, _: BoostedTrees | None) -> BoostedTrees:
        n_trees = max(1, round(tree_count))
        while len(trees) < n_trees:
            trees.append(add_tree(features, counts, logits, n_logits, options, int(rng.integers(2**31))))
        masks, values = zip(*trees[:n_trees], strict=True)
        return replace(empty, leaf_masks=np.column_stack(masks), leaf_values=np.array(values))

    return fit_model
