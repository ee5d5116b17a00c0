"""The tuples of inputs, and the outputs seen with them, that a block model is fitted on."""

from dataclasses import dataclass, replace
from itertools import combinations_with_replacement, pairwise
from math import comb
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse, special

from interplay.corpus.lists import LabelLists, compute_offsets, concatenate_ranges
from interplay.corpus.records import Corpus
from interplay.io.files import PathLike
from interplay.io.storage import FileFormat, State
from interplay.runtime.errors import InputError
from interplay.runtime.resources import require_memory

MAX_MESSAGE_LENGTH = 2_000
PEAK_BYTES_PER_COUNT = 60
#: Outputs are counted in batches of about this many tuple prefixes, which bounds the temporary arrays.
PREFIXES_PER_BATCH = 500_000
_STORED_KEYS = ("tuples", "counts", "tuple_weights", "inputs", "outputs", "no_input_counts")


def _migrate_version_1(state: State) -> State:
    shape = (len(state["tuples"]), len(state["outputs"]))
    return state | {
        "counts": sparse.csr_array(tuple(state["counts"]), shape),
        "inputs": pd.Index(state["inputs"], dtype="str"),
        "outputs": pd.Index(state["outputs"], dtype="str"),
        "no_input_counts": None,
    }


OBSERVATIONS_FORMAT = FileFormat("Observations", (_migrate_version_1,))


@dataclass(frozen=True, eq=False)
class Observations:
    """Each unordered tuple of inputs once, with its summed weight for each output.

    Attributes
    ----------
    tuples : ndarray of shape (n_tuples, order)
        Sorted input codes.
    counts : csr_array of shape (n_tuples, n_outputs)
        The weight of each tuple with each output, summed over the orderings of the tuple.
    tuple_weights : ndarray of shape (n_tuples,)
        The weight of each tuple in the messages, however many outputs their answers had.
    inputs, outputs : Index
        The label of each code.
    no_input_counts : ndarray of shape (n_outputs,), optional
        How often each output occurred in records with no input, which give no tuple.
    """

    tuples: NDArray[np.int32]
    counts: sparse.csr_array
    tuple_weights: NDArray[np.float64]
    inputs: pd.Index
    outputs: pd.Index
    no_input_counts: NDArray[np.float64] | None = None

    @classmethod
    def from_corpus(cls, corpus: Corpus, order: int = 2) -> Self:
        """Count the tuples of a corpus.

        A record gives every ordered tuple of its inputs, (i, i) included, the product of their counts, once
        for each distinct output.

        Parameters
        ----------
        corpus : Corpus
        order : int
            The number of inputs in a tuple.
        """
        check_message_lengths(corpus.inputs)
        messages, answers = _merge_equal_messages(corpus)
        tuples, counts = _count_tuples(messages, answers, order)
        labels = corpus.inputs.labels, corpus.outputs.labels
        return cls(tuples, counts[:, :-1], counts.sum(axis=1), *labels, _count_outputs_without_input(corpus))

    @classmethod
    def from_arrays(cls, inputs: ArrayLike, outputs: ArrayLike, counts: ArrayLike | None = None) -> Self:
        """Take tuples exactly as given: no (i, i) is added.

        Parameters
        ----------
        inputs : array-like of shape (n_rows, order)
            Input labels.
        outputs : array-like of shape (n_rows,)
            Output labels.
        counts : array-like of shape (n_rows,), optional
            Non-negative weights. The default is 1 for each row.
        """
        inputs, outputs = np.asarray(inputs), np.asarray(outputs)
        inputs = inputs[:, None] if inputs.ndim == 1 else inputs
        weights = np.ones(len(inputs)) if counts is None else np.asarray(counts, float)
        if inputs.ndim != 2 or not outputs.shape == weights.shape == (len(inputs),):
            raise InputError(
                "inputs, outputs and counts must have the shapes (n_rows, order), (n_rows,) and (n_rows,); "
                f"got {inputs.shape}, {outputs.shape} and {weights.shape}"
            )
        is_valid = np.isfinite(weights) & (weights >= 0)
        if not is_valid.all():
            row = is_valid.argmin()
            raise InputError(f"counts must be finite and not negative; got {weights[row]} in row {row}")
        input_codes, input_labels = _encode_labels(inputs[weights > 0], "inputs")
        output_codes, output_labels = _encode_labels(outputs[weights > 0], "outputs")
        tuples, tuple_indices = factorize_rows(np.sort(input_codes, axis=1), len(input_labels))
        shape = (len(tuples), len(output_labels))
        table = sparse.csr_array((weights[weights > 0], (tuple_indices, output_codes)), shape)
        return cls(tuples, table, table.sum(axis=1), input_labels, output_labels)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a file that `save` wrote, in this release or an earlier one."""
        state = OBSERVATIONS_FORMAT.load(path)
        return cls(*(state[key] for key in _STORED_KEYS))

    def save(self, path: PathLike) -> None:
        """Write the observations atomically as an .npz file."""
        OBSERVATIONS_FORMAT.save(path, {key: getattr(self, key) for key in _STORED_KEYS})

    @property
    def order(self) -> int:
        """The number of inputs in a tuple."""
        return self.tuples.shape[1]

    @property
    def total(self) -> float:
        """The number of ordered observations: the paper's count of triplets, at order 2."""
        return float(self.counts.data.sum())

    def compute_input_frequencies(self) -> NDArray[np.float64]:
        """Compute the fraction of the observations' input positions that each input has."""
        return self.counts.sum(axis=1) @ self._build_fraction_matrix() / self.total

    def compute_output_frequencies(self) -> NDArray[np.float64]:
        """Compute the fraction of the observations that each output has, with half a count added to each."""
        counts = self.counts.sum(axis=0) + 0.5
        return counts / counts.sum()

    def to_first_order(self) -> Self:
        """Convert to order 1, dividing each observation equally among the positions of its tuple."""
        fractions = self._build_fraction_matrix().T
        return replace(
            self,
            tuples=np.arange(len(self.inputs), dtype=np.int32)[:, None],
            counts=sparse.csr_array(fractions @ self.counts),
            tuple_weights=fractions @ self.tuple_weights,
        )

    def _build_fraction_matrix(self) -> sparse.csr_array:
        """The fraction of each tuple's positions that each input has; the shape is (n_tuples, n_inputs)."""
        fractions = np.full(self.tuples.size, 1 / self.order)
        offsets = np.arange(0, self.tuples.size + 1, self.order)
        shape = (len(self.tuples), len(self.inputs))
        return sparse.csr_array((fractions, self.tuples.ravel(), offsets), shape)


def check_message_lengths(messages: LabelLists) -> None:
    """Raise `InputError` if a message has more than `MAX_MESSAGE_LENGTH` inputs."""
    max_length = messages.lengths.max(initial=0)
    if max_length > MAX_MESSAGE_LENGTH:
        raise InputError(
            f"record {messages.lengths.argmax() + 1:,} has {max_length:,} inputs, and the limit is "
            f"{MAX_MESSAGE_LENGTH:,}; check the separator, or set max_message_length"
        )


def _count_outputs_without_input(corpus: Corpus) -> NDArray[np.float64] | None:
    """Count each output in the records with no input; None if there is no such record."""
    rows = np.flatnonzero(corpus.inputs.lengths == 0)
    if not len(rows):
        return None
    return corpus.weights[rows].astype(float) @ corpus.outputs.take(rows).to_count_matrix().sign()


def enumerate_multisets(size: int, order: int) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """List every sorted `order`-tuple of `range(size)`, and the number of orderings of each."""
    row_dtype = np.dtype((np.intp, (order,)))
    tuples: NDArray = np.fromiter(combinations_with_replacement(range(size), order), row_dtype)
    return tuples, count_orderings(tuples)


def count_orderings(tuples: NDArray) -> NDArray[np.float64]:
    """Count the distinct orderings of each sorted row, which is a multinomial coefficient."""
    orderings, run_lengths = np.ones(len(tuples)), np.ones(len(tuples))
    for position in range(1, tuples.shape[1]):
        run_lengths = np.where(tuples[:, position] == tuples[:, position - 1], run_lengths + 1, 1)
        orderings = orderings * (position + 1) / run_lengths
    return orderings


def factorize_rows(rows: NDArray, size: int) -> tuple[NDArray[np.int32], NDArray[np.intp]]:
    """Find the sorted distinct rows of a matrix of integers below `size`, and each row's index among them."""
    indices = np.zeros(len(rows), np.intp)
    for column in rows.T:  # Renumbering column by column keeps the keys from overflowing.
        indices, _ = pd.factorize(indices * size + column, sort=True)
    distinct_rows = np.empty((indices.max(initial=-1) + 1, rows.shape[1]), np.int32)
    distinct_rows[indices] = rows
    return distinct_rows, indices


def _merge_equal_messages(corpus: Corpus) -> tuple[sparse.csr_array, sparse.csc_array]:
    """Return the input counts and the summed answers of each distinct message.

    The answers have one extra column, which makes each row sum to the number of its records.
    """
    messages, message_indices = corpus.inputs.factorize_rows()
    row_offsets = np.arange(len(corpus) + 1)
    shape = (len(messages), len(corpus))
    record_counts = sparse.csc_array((corpus.weights.astype(float), message_indices, row_offsets), shape)
    answers = record_counts.tocsr() @ corpus.outputs.to_count_matrix().sign()
    remainders = sparse.csc_array((record_counts.sum(axis=1) - answers.sum(axis=1))[:, None])
    return messages.to_count_matrix(), sparse.hstack([answers.tocsc(), remainders], format="csc")


def _count_tuples(
    messages: sparse.csr_array, answers: sparse.csc_array, order: int
) -> tuple[NDArray[np.int32], sparse.csr_array]:
    """Return the distinct sorted tuples of `messages`, and their weight with each column of `answers`."""
    n_inputs, n_outputs = messages.shape[1], answers.shape[1]
    lengths = np.diff(messages.indptr)[answers.indices]
    possible_lengths = np.arange(lengths.max(initial=0) + 1)
    prefix_sizes = special.comb(possible_lengths + order - 2, order - 1)[lengths]
    prefix_offsets = compute_offsets(prefix_sizes)[answers.indptr]
    max_entry_count = min(
        special.comb(possible_lengths + order - 1, order)[lengths].sum(),
        comb(n_inputs + order - 1, order) * n_outputs,
    )
    require_memory(
        PEAK_BYTES_PER_COUNT * (float(max_entry_count) + np.diff(prefix_offsets).max()),
        f"counting tuples of {order} inputs",
        "set max_message_length, raise min_input_count or lower the order",
    )
    batch_starts = np.unique(prefix_offsets[:-1] // PREFIXES_PER_BATCH, return_index=True)[1]
    batches = [
        _count_batch(messages, answers[:, start:stop], order)
        for start, stop in pairwise([*batch_starts, n_outputs])
    ]
    tuples, indices = factorize_rows(np.concatenate([tuples for tuples, _ in batches]), n_inputs)
    # Each batch numbers its own tuples.
    index_maps = np.split(indices, np.cumsum([len(tuples) for tuples, _ in batches[:-1]], dtype=int))
    blocks = [
        sparse.csc_array((block.data, index_map[block.indices], block.indptr), (len(tuples), block.shape[1]))
        for (_, block), index_map in zip(batches, index_maps, strict=True)
    ]
    return tuples, sparse.hstack(blocks, format="csc").tocsr()


def _count_batch(
    messages: sparse.csr_array, answers: sparse.csc_array, order: int
) -> tuple[NDArray[np.int32], sparse.csc_array]:
    """Enumerate only the first `order - 1` inputs of each tuple; a sparse product sums over the last."""
    entries = answers.tocoo()
    rows, weights, prefixes = entries.row, entries.data, entries.col[:, None]
    positions = messages.indptr[rows]
    for _ in range(order - 1):  # Extend each (output, inputs...) by every input from its last one on.
        sizes = messages.indptr[rows + 1] - positions
        positions = concatenate_ranges(positions, sizes)
        rows, weights = rows.repeat(sizes), weights.repeat(sizes) * messages.data[positions]
        prefixes = np.column_stack([prefixes.repeat(sizes, axis=0), messages.indices[positions]])
    n_inputs = messages.shape[1]
    prefixes, prefix_indices = factorize_rows(prefixes, max(n_inputs, answers.shape[1]))
    prefix_weights = sparse.csr_array((weights, (prefix_indices, rows)), (len(prefixes), messages.shape[0]))
    sums = (prefix_weights @ messages).tocoo()
    is_sorted = sums.col >= prefixes[sums.row, -1] if order > 1 else slice(None)
    paths = np.column_stack([prefixes[sums.row[is_sorted]], sums.col[is_sorted]])
    tuples, tuple_indices = factorize_rows(paths[:, 1:], n_inputs)
    counts = sums.data[is_sorted] * count_orderings(tuples)[tuple_indices]
    offsets = np.searchsorted(paths[:, 0], np.arange(answers.shape[1] + 1))
    return tuples, sparse.csc_array((counts, tuple_indices, offsets), (len(tuples), answers.shape[1]))


def _encode_labels(values: NDArray, name: str) -> tuple[NDArray[np.int32], pd.Index]:
    codes, labels = pd.factorize(values.ravel())
    if (codes < 0).any():
        raise InputError(f"{name} must have no missing value; got {(codes < 0).sum():,}")
    lists = LabelLists.from_codes(codes, [len(codes)], [str(label) for label in labels])
    return lists.codes.reshape(values.shape), lists.labels
