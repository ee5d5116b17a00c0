"""The compiled loops that grow one boosted tree, best leaf first, from histograms of sparse 0/1 features.

A row of statistics holds a record count, then `n_logits` gradients, then `n_logits` Hessian diagonals.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from interplay.prediction.kernels import exponentiate_logits
from interplay.runtime.jit import compile_kernel

#: Limits a leaf's Newton step, which is unbounded for a rare output whose Hessian is near zero.
MAX_NEWTON_STEP = 5.0
#: Up to this many statistics, a loop over a row's features is faster than a vectorised one over them.
MAX_NARROW_WIDTH = 5


class TreeOptions(NamedTuple):
    """The regularisation of a tree. `max_leaves` is at most 64, the bits of a leaf mask."""

    max_leaves: int
    min_leaf_count: float
    penalty: float
    feature_fraction: float
    learning_rate: float


class TreeFeatures(NamedTuple):
    """A split on feature f asks whether a row holds one of the features from f to `group_ends[f] - 1`."""

    offsets: NDArray[np.uint64]
    columns: NDArray[np.uint32]
    group_ends: NDArray[np.int64]
    #: The answer of each split for each row, as packed bits: (n_features, ceil(n_rows / 8)).
    split_bits: NDArray[np.uint8]


def build_tree_features(matrix: sparse.csr_array, group_sizes: NDArray[np.int64]) -> TreeFeatures:
    """Index a 0/1 matrix whose columns form consecutive groups, each with at most one 1 in a row."""
    group_ends = group_sizes.cumsum().repeat(group_sizes)
    rows, columns = matrix.nonzero()
    bits = np.zeros((matrix.shape[1], matrix.shape[0] // 8 + 1), np.uint8)
    np.add.at(bits, (columns, rows // 8), (1 << (rows % 8)).astype(np.uint8))
    for feature in np.flatnonzero(group_ends > np.arange(len(bits)) + 1)[::-1]:
        bits[feature] |= bits[feature + 1]
    return TreeFeatures(matrix.indptr.astype(np.uint64), matrix.indices.astype(np.uint32), group_ends, bits)


@compile_kernel
def add_tree(
    features: TreeFeatures, counts: NDArray, logits: NDArray, n_logits: int, options: TreeOptions, seed: int
) -> tuple[NDArray[np.uint64], NDArray[np.float32]]:
    """Grow a tree for the answer `counts`, add it to `logits`, and return its leaf masks and values."""
    n_features, max_leaves = len(features.group_ends), options.max_leaves
    statistics = _compute_statistics(counts, logits, n_logits)
    # Leaf i owns rows[starts[i]:stops[i]]. The last row of its histogram holds its totals.
    rows, buffer = np.arange(len(counts)).astype(np.uint32), np.empty(len(counts), np.uint32)
    starts, stops = np.zeros(max_leaves, np.int64), np.zeros(max_leaves, np.int64)
    histograms = np.empty((max_leaves, n_features + 1, statistics.shape[1]))
    gains, best_features = np.zeros(max_leaves), np.zeros(max_leaves, np.int64)
    splits = np.zeros((max_leaves, 3), np.int64)

    stops[0] = len(rows)
    _fill_histogram(features, statistics, rows, histograms[0])
    gains[0], best_features[0] = _find_split(histograms[0], options, seed)
    leaf_count = 1
    while leaf_count < max_leaves:
        parent, child = 0, leaf_count
        for leaf in range(leaf_count):
            parent = leaf if gains[leaf] > gains[parent] else parent
        if gains[parent] <= 0:
            break
        feature, start, stop = best_features[parent], starts[parent], stops[parent]
        middle = start + _partition_rows(rows[start:stop], features.split_bits[feature], buffer)
        splits[child, 0], splits[child, 1], splits[child, 2] = feature, start, middle
        # The smaller side is counted, and the larger one keeps the rest of the parent's histogram.
        if middle - start < stop - middle:
            starts[child], stops[child], starts[parent] = start, middle, middle
        else:
            starts[child], stops[child], stops[parent] = middle, stop, middle
        _fill_histogram(features, statistics, rows[starts[child] : stops[child]], histograms[child])
        _subtract_histogram(histograms[parent].ravel(), histograms[child].ravel())
        for leaf in (parent, child):
            gains[leaf], best_features[leaf] = _find_split(
                histograms[leaf], options, seed + 64 * child + leaf
            )
        leaf_count += 1

    masks, values = np.empty(n_features, np.uint64), np.zeros((max_leaves, n_logits), np.float32)
    masks[:] = ~np.uint64(0)
    for leaf in range(leaf_count):
        rank = 0  # Leaves are numbered by their rows, so a split's absent side precedes its present side.
        for other in range(leaf_count):
            rank += starts[other] < starts[leaf]
        for split in range(1, leaf_count):
            if splits[split, 1] <= starts[leaf] < splits[split, 2]:
                for feature in range(splits[split, 0], features.group_ends[splits[split, 0]]):
                    masks[feature] &= ~(np.uint64(1) << np.uint64(rank))
        totals = histograms[leaf, n_features]
        for logit in range(n_logits):
            step = totals[1 + logit] / (totals[1 + n_logits + logit] + options.penalty)
            values[rank, logit] = options.learning_rate * min(max(step, -MAX_NEWTON_STEP), MAX_NEWTON_STEP)
        for row in rows[starts[leaf] : stops[leaf]]:
            for logit in range(n_logits):
                logits[row, np.uint64(logits.shape[1] - n_logits + logit)] += values[rank, logit]
    return masks, values


@partial(compile_kernel, fastmath=True)
def _compute_statistics(counts: NDArray, logits: NDArray, n_logits: int) -> NDArray[np.float64]:
    n_rows, n_outputs = counts.shape
    statistics, exponentials = np.empty((n_rows, 1 + 2 * n_logits)), np.empty(n_outputs, np.float32)
    for row in range(n_rows):
        for output in range(n_outputs):
            exponentials[output] = logits[row, output]
        exponentiate_logits(exponentials)
        record_count = total = 0.0  # A total in float64 keeps 1 - p accurate near p = 1.
        for output in range(n_outputs):
            record_count += counts[row, output]
            total += exponentials[output]
        statistics[row, 0], scale = record_count, 1 / total
        for logit in range(n_logits):
            column = np.uint64(n_outputs - n_logits + logit)
            probability = exponentials[column] * scale
            statistics[row, 1 + logit] = counts[row, column] - record_count * probability
            statistics[row, np.uint64(1 + n_logits + logit)] = record_count * probability * (1 - probability)
    return statistics


@compile_kernel
def _fill_histogram(features: TreeFeatures, statistics: NDArray, rows: NDArray, histogram: NDArray) -> None:
    """Sum the statistics of `rows` on the present side of each split."""
    n_features, width = len(features.group_ends), statistics.shape[1]
    histogram[:] = 0
    for row in rows:
        entries = range(features.offsets[row], features.offsets[row + np.uint32(1)])
        for column in range(width):
            histogram[n_features, column] += statistics[row, column]
        if width <= MAX_NARROW_WIDTH:
            for column in range(width):
                value = statistics[row, column]
                for entry in entries:
                    histogram[features.columns[entry], column] += value
        else:
            for entry in entries:
                feature = features.columns[entry]
                for column in range(width):
                    histogram[feature, column] += statistics[row, column]
    for feature in range(n_features - 2, -1, -1):
        if feature + 1 < features.group_ends[feature]:
            for column in range(width):
                histogram[feature, column] += histogram[feature + 1, column]


@compile_kernel
def _subtract_histogram(minuend: NDArray, subtrahend: NDArray) -> None:
    for index in range(len(minuend)):
        minuend[index] -= subtrahend[index]


@partial(compile_kernel, fastmath=True)
def _find_split(histogram: NDArray, options: TreeOptions, seed: int) -> tuple[float, int]:
    """Return the largest decrease of the second-order loss among a random subset of the features."""
    totals, n_logits = histogram[-1], histogram.shape[1] // 2
    unsplit_score = 0.0
    for logit in range(1, 1 + n_logits):
        unsplit_score += totals[logit] ** 2 / (totals[logit + n_logits] + options.penalty)
    best_gain, best_feature = 0.0, 0
    for feature in range(len(histogram) - 1):
        count = histogram[feature, 0]
        if min(count, totals[0] - count) < options.min_leaf_count:
            continue
        if _hash_to_unit(seed, feature) >= options.feature_fraction:
            continue
        score = 0.0
        for logit in range(1, 1 + n_logits):
            gradient, hessian = histogram[feature, logit], histogram[feature, np.uint64(logit + n_logits)]
            score += gradient**2 / (hessian + options.penalty)
            score += (totals[logit] - gradient) ** 2 / (
                totals[np.uint64(logit + n_logits)] - hessian + options.penalty
            )
        if score - unsplit_score > best_gain:
            best_gain, best_feature = score - unsplit_score, feature
    return best_gain, best_feature


@compile_kernel
def _hash_to_unit(seed: int, index: int) -> float:
    """A uniform number in [0, 1) that depends on its arguments alone, and so on no thread's state."""
    bits = (np.uint64(seed) << np.uint64(24)) + np.uint64(index)
    for _ in range(2):
        bits *= np.uint64(0x9E3779B97F4A7C15)
        bits ^= bits >> np.uint64(29)
    return (bits >> np.uint64(11)) / 2.0**53


@compile_kernel
def _partition_rows(rows: NDArray, split_bits: NDArray, buffer: NDArray) -> np.int64:
    """Move the rows of the absent side to the front, keeping their order, and return their number."""
    absent_count = present_count = np.uint64(0)
    for index in range(len(rows)):
        row = np.uint64(rows[index])
        is_present = np.uint64(split_bits[row >> np.uint64(3)] >> (row & np.uint64(7))) & np.uint64(1)
        rows[absent_count] = buffer[present_count] = row  # Writing both avoids an unpredictable branch.
        present_count += is_present
        absent_count += np.uint64(1) - is_present
    for index in range(present_count):
        rows[absent_count + np.uint64(index)] = buffer[index]
    return np.int64(absent_count)
