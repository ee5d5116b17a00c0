"""Validation parts of the training data, and the search for a hyperparameter on them."""

from collections.abc import Callable
from math import ceil
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from interplay.corpus.records import Corpus
from interplay.corpus.splitting import draw_fold_counts, draw_holdout_counts

# Fewer make a noisy choice. More would not change it, and would cost a dense prediction for each.
MIN_VALIDATION_RECORDS, MAX_VALIDATION_ROWS = 2_000, 20_000
N_FOLDS, VALIDATION_SIZE = 5, 0.15


class Fold(NamedTuple):
    """Both parts keep the vocabularies of the whole corpus."""

    train: Corpus
    validation: Corpus


def split_validation(corpus: Corpus, validation_size: float, random_state: int) -> Fold:
    """Hold out `validation_size` of the records, and at most about `MAX_VALIDATION_ROWS` rows."""
    if corpus.record_count < 2:
        return Fold(corpus, corpus)
    validation_size = min(validation_size, MAX_VALIDATION_ROWS / len(corpus))
    # The seed differs from that of the test split, so that the two draws are independent.
    return _build_fold(
        corpus, draw_holdout_counts(_select_splittable_unit(corpus), validation_size, random_state + 1)
    )


def build_validation_folds(corpus: Corpus, random_state: int) -> list[Fold]:
    """One split of a large corpus; of a small one, as many of five folds as a stable choice needs."""
    fold_count = ceil(MIN_VALIDATION_RECORDS * N_FOLDS / corpus.record_count)
    if fold_count == 1 or corpus.record_count < N_FOLDS:
        return [split_validation(corpus, VALIDATION_SIZE, random_state)]
    fold_counts = draw_fold_counts(_select_splittable_unit(corpus), N_FOLDS, random_state + 1)
    return [_build_fold(corpus, counts) for counts in fold_counts[:fold_count]]


def _build_fold(corpus: Corpus, validation_counts: NDArray[np.int64]) -> Fold:
    return Fold(corpus.with_counts(corpus.weights - validation_counts), corpus.with_counts(validation_counts))


def _select_splittable_unit(corpus: Corpus) -> Corpus:
    """A single group or run cannot be split, so fall back to the next smaller unit."""
    if corpus.unit == "group" and not corpus.get_units().any():
        corpus = corpus.with_unit("run" if corpus.ordered else "record")
    return corpus if corpus.get_units().any() else corpus.with_unit("record")


def search_log_grid(
    score: Callable[[float], float], start: float, ratio: float = 4, max_steps: int = 5
) -> float:
    """Maximise `score` over `start * ratio**step` by hill climbing, then interpolate with a parabola."""
    scores = {0: score(start)}
    for direction in (1, -1):
        step = 0
        while abs(step) < max_steps and step == max(scores, key=scores.__getitem__):
            step += direction
            scores[step] = score(start * ratio**step)
    best_step = max(scores, key=scores.__getitem__)
    below, best, above = (scores.get(best_step + offset, np.nan) for offset in (-1, 0, 1))
    curvature = below - 2 * best + above
    vertex_offset = (below - above) / (2 * curvature) if curvature < 0 else 0
    return float(start * ratio ** (best_step + vertex_offset))
