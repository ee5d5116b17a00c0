"""Lists of labels, held as integer arrays and a vocabulary."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from interplay.runtime.errors import InputError, reject_surrogates


def compute_offsets(lengths: ArrayLike) -> NDArray[np.int64]:
    """The start of each list of these `lengths`, followed by the end of the last."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def concatenate_ranges(starts: NDArray, lengths: NDArray) -> NDArray[np.int64]:
    """The concatenation of `arange(start, start + length)` for each start and length."""
    offsets = compute_offsets(lengths)
    return np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])


@dataclass(frozen=True, eq=False)
class LabelLists:
    """List `r` is `labels[codes[offsets[r]:offsets[r + 1]]]`."""

    codes: NDArray[np.int32]
    offsets: NDArray[np.int64]
    labels: pd.Index

    @classmethod
    def from_codes(cls, codes: ArrayLike, lengths: ArrayLike, labels: Sequence[str] | pd.Index) -> Self:
        """Lists from flat codes. The vocabulary is sorted and cut to the distinct labels in use."""
        codes = np.asarray(codes, np.int32)
        is_used = np.bincount(codes, minlength=len(labels)) > 0
        renumbered = np.zeros(len(labels), np.int32)
        renumbered[is_used], vocabulary = pd.factorize(pd.Index(labels, dtype="str")[is_used], sort=True)
        return cls(renumbered[codes], compute_offsets(lengths), vocabulary)

    @classmethod
    def from_lists(cls, lists: Iterable[Any]) -> Self:
        """Lists from Python values. A lone label is a list of one, and every label becomes text."""
        if isinstance(lists, str):
            raise InputError(f"messages and answers must be lists; got the str {lists!r}")
        rows = [
            list(row) if isinstance(row, Iterable) and not isinstance(row, str) else [row]
            for row in (lists.to_numpy() if isinstance(lists, pd.DataFrame) else lists)
        ]
        with reject_surrogates("the lists"):
            flat = pd.array([label for row in rows for label in row], dtype="str")
        codes, labels = pd.factorize(flat)
        # Missing values pad the short rows of a table; they are not labels.
        row_indices = np.repeat(np.arange(len(rows)), [len(row) for row in rows])[codes >= 0]
        return cls.from_codes(codes[codes >= 0], np.bincount(row_indices, minlength=len(rows)), labels)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def lengths(self) -> NDArray[np.int64]:
        return np.diff(self.offsets)

    @property
    def rows(self) -> NDArray[np.int64]:
        """The list to which each code belongs."""
        return np.repeat(np.arange(len(self)), self.lengths)

    def to_lists(self) -> list[list[str]]:
        flat = self.labels.to_numpy()[self.codes].tolist()
        return [flat[start:stop] for start, stop in zip(self.offsets[:-1], self.offsets[1:], strict=True)]

    def take(self, rows: NDArray | slice) -> Self:
        """The lists at `rows`, with the same vocabulary."""
        lengths = self.lengths[rows]
        return type(self)(
            self.codes[concatenate_ranges(self.offsets[:-1][rows], lengths)],
            compute_offsets(lengths),
            self.labels,
        )

    def select_codes(self, keep_mask: NDArray[np.bool_]) -> Self:
        """The same lists with only the codes that `keep_mask` marks. The vocabulary stays the same."""
        return type(self)(self.codes[keep_mask], compute_offsets(keep_mask)[self.offsets], self.labels)

    def join_rows(self, targets: NDArray, list_count: int) -> Self:
        """Build `list_count` lists: list k joins, in order, the lists whose entry in `targets` is k."""
        lengths = np.bincount(targets, self.lengths, list_count).astype(np.int64)
        return type(self)(
            self.take(np.argsort(targets, kind="stable")).codes, compute_offsets(lengths), self.labels
        )

    def rename_labels(self, labels: Sequence[str] | pd.Index) -> Self:
        """Replace each label with its entry in `labels`. Equal entries merge, and unused ones are dropped."""
        return self.from_codes(self.codes, self.lengths, labels)

    def recode(self, labels: pd.Index) -> Self:
        """The same lists in another vocabulary, without the labels that it lacks."""
        if labels.equals(self.labels):
            return self
        codes = labels.get_indexer(self.labels).astype(np.int32)[self.codes]
        return type(self)(codes, self.offsets, labels).select_codes(codes >= 0)

    def compact(self) -> Self:
        """The same lists, with a vocabulary of only the labels in use."""
        return self.rename_labels(self.labels)

    def to_count_matrix(self) -> sparse.csr_array:
        """How often each list holds each label: lists × vocabulary."""
        values = np.ones(len(self.codes), np.float32)
        matrix = sparse.csr_array(
            (values, self.codes, self.offsets), (len(self), len(self.labels)), copy=True
        )
        matrix.sum_duplicates()
        return matrix

    def to_fraction_matrix(self, weights: NDArray | None = None) -> sparse.csr_array:
        """The fraction of each list that each label takes, given each code's weight: lists × vocabulary."""
        rows, weights = self.rows, np.ones(len(self.codes)) if weights is None else weights
        values = (weights / np.bincount(rows, weights)[rows]).astype(np.float32)
        return sparse.csr_array((values, self.codes, self.offsets), (len(self), len(self.labels)), copy=True)

    def factorize_rows(self) -> tuple[Self, NDArray[np.int32]]:
        """The distinct lists in order of appearance, and the index among them of each list."""
        indices = self._encode_lists_as_bytes().indices.to_numpy()
        return self.take(np.unique(indices, return_index=True)[1]), indices

    def rank_lists(self) -> NDArray[np.int64]:
        """The dense lexicographic rank of each list, from 0."""
        encoded = self._encode_lists_as_bytes()
        return pc.rank(encoded.dictionary).to_numpy().astype(np.int64)[encoded.indices.to_numpy()] - 1

    def _encode_lists_as_bytes(self) -> pa.DictionaryArray:
        # Big-endian bytes sort like the codes.
        buffers = map(pa.py_buffer, (4 * self.offsets.astype(np.int64), self.codes.astype(">i4")))
        return pa.Array.from_buffers(pa.large_binary(), len(self), [None, *buffers]).dictionary_encode()

    def sort_within_lists(self) -> Self:
        """Sort each list, keeping its repeats."""
        matrix = sparse.csr_array(
            (np.ones(len(self.codes), bool), self.codes, self.offsets), (len(self), len(self.labels))
        )
        return type(self)(matrix.sorted_indices().indices.astype(np.int32), self.offsets, self.labels)

    def drop_duplicates(self) -> Self:
        """Each list sorted, with every label once."""
        counts = self.to_count_matrix()
        return type(self)(counts.indices.astype(np.int32), counts.indptr.astype(np.int64), self.labels)
