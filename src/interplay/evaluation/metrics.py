"""Metrics by pair of inputs, as in the paper, and by message.

An entry (i, j, x) has α positives, its weight in the test set, and β negatives, the pair's weight less α.
The *paper* protocol takes the entries with α > 0, and the *full* protocol every output of every test pair.
A ranking metric is its expectation under uniformly random tie-breaking.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from interplay.corpus.observations import Observations, factorize_rows
from interplay.corpus.predictor import PROBABILITY_FLOOR, Predictor, evaluate_answer_cells, iterate_row_blocks
from interplay.corpus.records import Corpus
from interplay.runtime.jit import compile_kernel

#: Gives a slice of the rows of non-negative scores, which have a column for each output.
RowScorer = Callable[[slice], NDArray]

PRECISION_CUTOFF = 10


def compute_pair_metrics(
    score_rows: RowScorer, test: Observations, pair_rows: NDArray | None = None
) -> dict[str, float]:
    """Compute P@10, maximum F1 and ROC AUC under both protocols, and the pair perplexity.

    `pair_rows` gives each test pair's row of scores, if pairs share rows. The values are exact. One pass over
    blocks of rows finds the score thresholds, and a second counts every entry between them.
    """

    @lru_cache(maxsize=4)  # A small test set is predicted only once.
    def get_scores(start: int, stop: int) -> NDArray[np.float32]:
        return np.ascontiguousarray(score_rows(slice(start, stop)), np.float32)

    pair_rows = np.arange(len(test.tuples)) if pair_rows is None else pair_rows
    pair_order, row_weights = np.argsort(pair_rows, kind="stable"), np.bincount(pair_rows, test.tuple_weights)
    entries = test.counts[pair_order].tocoo()
    positive_weights, pair_weights = entries.data, test.tuple_weights[pair_order][entries.row]
    entry_rows = pair_rows[pair_order][entries.row]
    blocks, block_ranks = list(iterate_row_blocks(len(row_weights), len(test.outputs))), []
    for rows in blocks:
        in_block = slice(*np.searchsorted(entry_rows, [rows.start, rows.stop]))
        block_scores = get_scores(rows.start, rows.stop)
        block_ranks.append(
            _rank_entries(block_scores, entry_rows[in_block] - rows.start, entries.col[in_block])
        )
    scores, higher_counts, tie_counts = map(np.concatenate, zip(*block_ranks, strict=True))

    thresholds, levels = np.unique(scores.view(np.uint32), return_inverse=True)
    positives = np.bincount(2 * levels + 1, positive_weights, 2 * len(thresholds) + 1)
    paper_totals = np.bincount(2 * levels + 1, pair_weights, len(positives))
    full_totals = np.zeros_like(positives)
    for rows in blocks:
        # Non-negative floats sort as their bits do. The low half of a key carries the row through the sort.
        keys = np.left_shift(get_scores(rows.start, rows.stop).view(np.uint32), 32, dtype=np.int64)
        keys |= np.arange(len(keys))[:, None]
        keys.ravel().sort()
        _accumulate_histogram(keys.ravel(), row_weights[rows], thresholds, full_totals)

    cutoff = min(PRECISION_CUTOFF, len(test.outputs))
    expected_hits = ((cutoff - higher_counts) / tie_counts).clip(0, 1)
    log_probabilities = np.log(scores.clip(PROBABILITY_FLOOR), dtype=float)
    return {
        "p_at_10": float(expected_hits @ pair_weights / cutoff / test.tuple_weights.sum()),
        **_compute_curve_metrics(positives, paper_totals - positives, "paper"),
        **_compute_curve_metrics(positives, full_totals - positives, "full"),
        "pair_perplexity": float(np.exp(-np.average(log_probabilities, weights=positive_weights))),
    }


def _compute_curve_metrics(positives: NDArray, negatives: NDArray, protocol: str) -> dict[str, float]:
    """Maximum F1 and ROC AUC from the weights at each level of score, lowest first."""
    true_positives, false_positives = np.cumsum(positives[::-1]), np.cumsum(negatives[::-1])
    positive_total, negative_total = true_positives[-1], false_positives[-1]
    f1_scores = 2 * true_positives / (true_positives + false_positives + positive_total)
    concordant_weight = negatives[::-1] @ (true_positives - positives[::-1] / 2)
    auc = concordant_weight / positive_total / negative_total if negative_total > 0 else np.nan
    return {f"max_f1_{protocol}": float(f1_scores.max()), f"auc_{protocol}": float(auc)}


@compile_kernel
def _accumulate_histogram(
    keys: NDArray, row_weights: NDArray, thresholds: NDArray, histogram: NDArray
) -> None:
    """Merge sorted keys with sorted thresholds, which a binary search would visit out of cache.

    A score at threshold t adds its row's weight to histogram[2t + 1], and one just below to histogram[2t].
    """
    index = level = 0
    while index < len(keys) and level < len(thresholds):
        score, threshold = keys[index] >> 32, thresholds[level]
        is_counted = score <= threshold  # As a factor, since a branch would be unpredictable.
        histogram[2 * level + (score == threshold)] += is_counted * row_weights[keys[index] & 0xFFFFFFFF]
        index += is_counted
        level += not is_counted
    for key in keys[index:]:
        histogram[-1] += row_weights[key & 0xFFFFFFFF]


def compute_message_metrics(
    predictor: Predictor, test: Corpus, cutoffs: Sequence[int] = (1, 10)
) -> dict[str, float]:
    """Score `predictor` on the test records that have an output, each weighted by its count.

    Parameters
    ----------
    predictor : Predictor
    test : Corpus
        Records in the predictor's vocabularies.
    cutoffs : sequence of int
        The k of each `hit_at_k`.

    Returns
    -------
    dict
        `perplexity` over answer items; `hit_at_k` and `reciprocal_rank` of each record's best-ranked item.
        All are NaN if no record has an output.
    """
    names = ["perplexity", *(f"hit_at_{cutoff}" for cutoff in cutoffs), "reciprocal_rank"]
    answers = test.outputs.drop_duplicates()
    has_output = answers.lengths > 0
    if not has_output.any():
        return dict.fromkeys(names, np.nan)
    starts, lengths, weights = (a[has_output] for a in (answers.offsets[:-1], answers.lengths, test.weights))
    scores, higher_counts, tie_counts = evaluate_answer_cells(predictor, test, _rank_entries)
    log_probabilities = np.log(scores.clip(PROBABILITY_FLOOR))
    perplexity = np.exp(-np.average(log_probabilities, weights=weights.repeat(lengths)))

    min_higher_counts = np.minimum.reduceat(higher_counts, starts)
    is_best = higher_counts == min_higher_counts.repeat(lengths)
    best_tie_counts = np.maximum.reduceat(tie_counts * is_best, starts)
    correct_counts = np.add.reduceat(is_best, starts, dtype=np.int32)
    ties = np.column_stack([min_higher_counts, best_tie_counts, correct_counts]).astype(np.int32)
    distinct_ties, tie_indices = factorize_rows(ties, len(answers.labels) + 1)
    expectations = [_compute_expected_rank_metrics(tuple(cutoffs), *tie) for tie in distinct_ties.tolist()]
    means = np.average(expectations, axis=0, weights=np.bincount(tie_indices, weights))
    return dict(zip(names, [float(perplexity), *means.tolist()], strict=True))


@lru_cache(maxsize=4096)
def _compute_expected_rank_metrics(
    cutoffs: tuple[int, ...], higher_count: int, tie_count: int, correct_count: int
) -> NDArray[np.float64]:
    """The expected hits and reciprocal rank, if `correct_count` of the tied outputs are in the answer."""
    miss_counts = np.arange(tie_count - correct_count + 1)
    hazards = correct_count / (tie_count - miss_counts)
    probabilities = hazards * np.cumprod(np.append(1, 1 - hazards[:-1]))
    ranks = higher_count + miss_counts + 1
    return np.array([*(ranks <= cutoff for cutoff in cutoffs), 1 / ranks]) @ probabilities


def _rank_entries(scores: NDArray, rows: NDArray, columns: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """Return each `scores[rows[n], columns[n]]`, and the numbers of higher and of equal scores in its row."""
    scores = np.ascontiguousarray(scores, np.float32)
    higher_counts, tie_counts = np.empty((2, len(rows)), np.int32)
    _count_higher_and_equal_scores(
        scores, rows.astype(np.intp), columns.astype(np.intp), higher_counts, tie_counts
    )
    return scores[rows, columns], higher_counts, tie_counts


@compile_kernel
def _count_higher_and_equal_scores(
    scores: NDArray, rows: NDArray, columns: NDArray, higher_counts: NDArray, tie_counts: NDArray
) -> None:
    for entry in range(len(rows)):
        row = scores[rows[entry]]
        score = row[columns[entry]]
        higher_count = tie_count = np.int32(0)  # 32-bit sums fill twice the SIMD lanes.
        for column in range(len(row)):
            higher_count = np.int32(higher_count + (row[column] > score))
            tie_count = np.int32(tie_count + (row[column] == score))
        higher_counts[entry], tie_counts[entry] = higher_count, tie_count
