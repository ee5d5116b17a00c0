"""Random splits that keep each resampling unit whole, and do not depend on row order.

A split is a count for each row, so that a row with a count divides like the records that it stands for.
scikit-learn's splitters cannot divide a row, and depend on row order.
"""

from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from interplay.runtime.errors import InputError

if TYPE_CHECKING:
    from interplay.corpus.records import Corpus

SplitBy = Literal["auto", "record", "group", "run"]

# Runs are long beside a window, so few windows straddle a cut, and numerous enough to resample.
MIN_RUN_LENGTH, MAX_RUN_LENGTH, TARGET_RUN_COUNT = 10, 500, 200


def number_units(corpus: "Corpus") -> NDArray[np.int64]:
    """Number the resampling unit of each row, densely from 0."""
    rows = np.arange(len(corpus))
    if corpus.unit == "run":
        return rows // np.clip(len(corpus) // TARGET_RUN_COUNT, MIN_RUN_LENGTH, MAX_RUN_LENGTH)
    if corpus.unit == "record" or corpus.groups is None:
        return rows
    groups = corpus.groups.reorder_categories(corpus.groups.categories.sort_values())
    codes = groups.codes
    if (codes < 0).any():  # A record without a group is a unit of its own.
        codes = np.where(codes < 0, -1 - corpus.rank_rows(), codes)
    return pd.factorize(codes, sort=True)[0]


def draw_holdout_counts(corpus: "Corpus", test_size: float, random_state: int | None) -> NDArray[np.int64]:
    """Hold out about `test_size` of the records, and return how many come from each row."""
    if not 0 < test_size < 1:
        raise InputError(f"test_size must be in (0, 1); got {test_size}")
    units, record_count = corpus.get_units(), corpus.record_count
    unit_count = record_count if corpus.unit == "record" else units.max(initial=-1) + 1
    if unit_count < 2:
        raise InputError(
            f"a split needs at least 2 resampling units; got {unit_count} {corpus.unit} of "
            f"{record_count:,} records. Add data, or set by to 'record'"
        )
    rng = np.random.default_rng(random_state)
    if corpus.unit == "record":
        return _draw_records(corpus, [np.clip(round(test_size * record_count), 1, record_count - 1)], rng)[0]
    sizes, shuffled = np.bincount(units, corpus.weights), rng.permutation(unit_count)
    # A unit far larger than the test set would leave little to train on, so it is taken last.
    shuffled = shuffled[np.argsort(sizes[shuffled] > 2 * test_size * record_count, kind="stable")]
    test_unit_count = 1 + np.abs(np.cumsum(sizes[shuffled[:-1]]) - test_size * record_count).argmin()
    return corpus.weights * np.isin(units, shuffled[:test_unit_count])


def draw_fold_counts(corpus: "Corpus", n_folds: int, random_state: int | None) -> list[NDArray[np.int64]]:
    """Divide the records into `n_folds` folds, at most one per unit; return each one's row counts."""
    rng = np.random.default_rng(random_state)
    if corpus.unit == "record":
        n_folds = min(n_folds, corpus.record_count)
        return _draw_records(corpus, [(corpus.record_count + k) // n_folds for k in range(n_folds)], rng)
    units = corpus.get_units()
    folds = rng.permutation(units.max() + 1)[units] % n_folds
    return [corpus.weights * (folds == fold) for fold in range(folds.max() + 1)]


def _draw_records(corpus: "Corpus", sizes: list[int], rng: np.random.Generator) -> list[NDArray[np.int64]]:
    """Draw disjoint samples of records from the distinct rows, and distribute each over the equal rows."""
    ranks, weights = corpus.rank_rows(), corpus.weights
    totals = np.bincount(ranks, weights).astype(np.int64)
    order = np.argsort(ranks, kind="stable")
    preceding_counts = np.empty_like(weights)  # Records in the earlier rows that equal this one.
    preceding_counts[order] = np.cumsum(weights[order]) - weights[order]
    preceding_counts -= (np.cumsum(totals) - totals)[ranks]
    drawn_counts, cumulative_counts = np.zeros_like(totals), [np.zeros_like(weights)]
    for size in sizes:
        drawn_counts += rng.multivariate_hypergeometric(totals - drawn_counts, size)
        cumulative_counts.append(np.clip(drawn_counts[ranks] - preceding_counts, 0, weights))
    return list(np.diff(cumulative_counts, axis=0))
