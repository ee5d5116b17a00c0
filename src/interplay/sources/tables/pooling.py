"""Decide which columns are interchangeable slots for one vocabulary, such as Symptom_1 to Symptom_17.

Pooling discards which column held a label, and reading slots as categorical columns discards nothing. So
columns are pooled only on evidence. No statistic here depends on the order of the rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from interplay.sources.tables.column import Column
from interplay.sources.tables.column_names import is_item_name, is_position_name

#: The most levels of a rating scale or of a set of integer codes.
MAX_LEVELS = 12
# The most levels of a verbal scale (none, mild, severe), and of an alphabet of residues.
_MAX_WORD_LEVELS, _MAX_ALPHABET_SIZE = 5, 26
_MIN_PADDED_FRACTION, _MIN_EXPECTED_REPEATS = 0.05, 3


@dataclass(frozen=True)
class SlotStatistics:
    """How a set of columns shares its values."""

    column_count: int
    vocabulary_size: int
    #: The fraction of the vocabulary that occurs in several columns.
    shared_fraction: float
    #: The fraction of records that hold a value twice, and what independent columns would give.
    repeat_fraction: float
    expected_repeat_fraction: float
    record_count: int
    #: Whether rows of several lengths are filled from the left.
    is_padded: bool

    @classmethod
    def from_columns(cls, columns: Sequence[Column]) -> Self:
        weights = columns[0].weights
        record_count = int(weights.sum())
        value_codes, counts = _encode_shared_vocabulary(columns)
        cells = np.column_stack(
            [codes[column.codes] for codes, column in zip(value_codes, columns, strict=True)]
        )
        is_empty = cells < 0
        has_gaps = (is_empty[:, :-1] & ~is_empty[:, 1:]).any()
        padded_fraction = np.average(is_empty[:, -1] & ~is_empty[:, 0], weights=weights)
        cells.sort(axis=1)
        has_repeat = ((cells[:, 1:] == cells[:, :-1]) & (cells[:, 1:] >= 0)).any(axis=1)
        frequencies = counts / record_count
        expected_pairs = (np.sum(frequencies.sum(axis=0) ** 2) - frequencies.power(2).sum()) / 2
        return cls(
            column_count=len(columns),
            vocabulary_size=counts.shape[1],
            shared_fraction=np.count_nonzero(counts.sign().sum(axis=0) > 1) / max(counts.shape[1], 1),
            repeat_fraction=float(np.average(has_repeat, weights=weights)),
            expected_repeat_fraction=float(-np.expm1(-expected_pairs)),
            record_count=record_count,
            is_padded=bool(not has_gaps and padded_fraction >= _MIN_PADDED_FRACTION),
        )

    @property
    def avoids_repeats(self) -> bool:
        """Whether the rows look like samples without replacement."""
        has_evidence = self.expected_repeat_fraction * self.record_count >= _MIN_EXPECTED_REPEATS
        return has_evidence and self.repeat_fraction <= self.expected_repeat_fraction / 4

    @property
    def is_positional(self) -> bool:
        """Whether position carries the information, as in rating scales, genotypes and rankings."""
        is_scale = self.repeat_fraction > 0.5 and self.vocabulary_size <= _MAX_ALPHABET_SIZE
        return is_scale or (self.vocabulary_size <= self.column_count and not self.is_padded)


def are_numbered_slots(columns: Sequence[Column], are_integers: bool) -> bool:
    """Whether to pool columns whose names share a stem."""
    statistics = SlotStatistics.from_columns(columns)
    if statistics.is_positional:
        return False
    never_repeats, is_shared = statistics.repeat_fraction == 0, statistics.shared_fraction >= 0.5
    # Few values that repeat within rows, such as low and high, are the levels of separate factors.
    if not never_repeats and statistics.vocabulary_size <= (MAX_LEVELS if are_integers else _MAX_WORD_LEVELS):
        return False
    has_header = columns[0].table.has_header
    if is_item_name(columns[0].name) or (is_shared and not has_header):
        return True
    if are_integers:
        return is_shared and never_repeats and statistics.avoids_repeats
    if statistics.shared_fraction > 0 and (statistics.is_padded or (never_repeats and not has_header)):
        return True
    return statistics.avoids_repeats or (is_shared and statistics.vocabulary_size > _MAX_ALPHABET_SIZE)


def find_unnumbered_slots(columns: Sequence[Column]) -> list[Column]:
    """Return the text columns to pool although their names differ."""
    columns = [column for column in columns if not is_position_name(column.name)]
    if len(columns) < 2:
        return []
    presence = _encode_shared_vocabulary(columns)[1].sign()
    overlaps = (presence @ presence.T).tocoo()
    sizes = presence.sum(axis=1)
    overlaps.data[2 * overlaps.data < np.minimum(sizes[overlaps.row], sizes[overlaps.col])] = 0
    overlaps.eliminate_zeros()
    components = connected_components(overlaps, directed=False)[1]
    slots = []
    for component in np.flatnonzero(np.bincount(components) > 1):
        members = [columns[index] for index in np.flatnonzero(components == component)]
        statistics = SlotStatistics.from_columns(members)
        is_scale = statistics.is_positional or statistics.vocabulary_size <= _MAX_WORD_LEVELS
        if statistics.avoids_repeats and not is_scale:
            slots += members
    return slots


def _encode_shared_vocabulary(columns: Sequence[Column]) -> tuple[list[np.ndarray], sparse.csr_array]:
    """Number the values of all columns (-1 if missing), and count their records: columns × vocabulary."""
    values = pd.concat([column.values for column in columns]).str.lower().str.removesuffix(".0")
    is_missing = np.concatenate([column.find_missing_values() for column in columns])
    codes, vocabulary = pd.factorize(values.mask(is_missing), sort=True)
    sizes = [len(column.values) for column in columns]
    column_indices = np.repeat(np.arange(len(columns)), sizes)
    counts = np.concatenate([column.counts for column in columns])
    entries = counts[~is_missing], (column_indices[~is_missing], codes[~is_missing])
    matrix = sparse.csr_array(entries, (len(columns), len(vocabulary)))
    return np.split(codes.astype(np.int32), np.cumsum(sizes[:-1])), matrix
