"""Enumerating the combinations of inputs that have enough records, level by level as Apriori does."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from interplay.corpus.lists import compute_offsets, concatenate_ranges
from interplay.regression.design import Design
from interplay.runtime.jit import compile_kernel
from interplay.runtime.resources import require_memory

MIN_RECORDS = 5


@dataclass(frozen=True, eq=False)
class Combinations:
    """The frequent sets of inputs, from the empty set up, and those of them that can be tested.

    A combination of order k splits the records into 2**k cells. In the index of a cell or a subset,
    bit j is set if member j is present.

    Attributes
    ----------
    indptr, rows : ndarray
        The rows of the design that hold each set, in CSR form.
    trials : ndarray of shape (n_sets,)
    members : dict of order to ndarray of shape (n_combinations, order)
        The inputs of each combination that has records in every cell.
    subsets : dict of order to ndarray of shape (n_combinations, 2**order)
        The set index of each subset of each combination. The last is the combination itself.
    notes : list of str
    """

    row_count: int
    indptr: NDArray[np.int64]
    rows: NDArray[np.uint32]
    trials: NDArray[np.float64]
    members: dict[int, NDArray[np.int64]]
    subsets: dict[int, NDArray[np.int64]]
    notes: list[str]

    def build_indicators(self, sets: NDArray) -> sparse.csr_array:
        """Mark the rows that hold each of `sets`: shape (len(sets), n_rows)."""
        lengths = self.indptr[sets + 1] - self.indptr[sets]
        rows = self.rows[concatenate_ranges(self.indptr[sets], lengths)].view(np.int32)
        return sparse.csr_array(
            (np.ones(len(rows)), rows, compute_offsets(lengths)), (len(sets), self.row_count)
        )


def enumerate_combinations(design: Design, max_order: int) -> Combinations:
    """Find every combination of 2 to `max_order` inputs that at least `MIN_RECORDS` records hold."""
    inputs, notes = _select_distinct_inputs(design)
    presence = design.presence[:, inputs].sorted_indices()
    arrays = (presence.indptr.astype(np.int64), presence.indices.astype(np.int32), len(inputs))
    level_members = np.empty((1, 0), np.int64)
    lengths, rows = [np.array([len(design)])], [np.arange(len(design), dtype=np.uint32)]
    trials, level_keys = [np.array([design.total_trials])], []
    members, subsets = {}, {}
    for order in range(1, max_order + 1):
        last_members = level_members[:, -1].copy() if order > 1 else np.array([-1])
        parents = (compute_offsets(lengths[-1]), rows[-1], last_members)
        keys, level_lengths, level_trials = _count_extensions(*parents, *arrays, design.trials)
        require_memory(
            12 * level_lengths.sum(), f"a scan of order {order}", "lower order, or raise min_count"
        )
        rows.append(_collect_extensions(*parents, *arrays, keys, compute_offsets(level_lengths)))
        lengths.append(level_lengths)
        trials.append(level_trials)
        level_keys.append(keys)
        parent_indices, new_members = np.divmod(keys, max(len(inputs), 1))
        level_members = np.column_stack([level_members[parent_indices], new_members])
        if order > 1:
            level_subsets = _index_subsets(level_members, level_keys, len(inputs))
            is_testable = (split_into_cells(np.concatenate(trials)[level_subsets]) > 0.5).all(axis=1)
            members[order], subsets[order] = inputs[level_members[is_testable]], level_subsets[is_testable]
    indptr = compute_offsets(np.concatenate(lengths))
    return Combinations(
        len(design), indptr, np.concatenate(rows), np.concatenate(trials), members, subsets, notes
    )


def split_into_cells(subset_totals: NDArray) -> NDArray[np.float64]:
    """Turn totals over each subset's records into totals over each cell, along axis 1 (Möbius inversion)."""
    cells, indices = subset_totals.copy(), np.arange(subset_totals.shape[1])
    for position in range(subset_totals.shape[1].bit_length() - 1):
        absent = indices[indices & (1 << position) == 0]
        cells[:, absent] -= cells[:, absent | (1 << position)]
    return cells


def list_interaction_masks(order: int) -> NDArray[np.int64]:
    """List the subsets with two or more members; the last is the whole combination."""
    return np.array([mask for mask in range(1 << order) if mask.bit_count() >= 2])


def _select_distinct_inputs(design: Design) -> tuple[NDArray[np.int64], list[str]]:
    """Keep one of the inputs that are identical or complementary, since they state the same hypotheses."""
    counts, total = design.input_counts, design.total_trials
    row_keys = np.random.default_rng(0).integers(2**64, size=len(design), dtype=np.uint64)
    keys = design.presence.astype(np.uint64).T @ row_keys
    keys = np.minimum(keys, row_keys.sum() - keys)
    by_count = np.argsort(counts, kind="stable")
    by_count = by_count[(counts[by_count] >= MIN_RECORDS) & (counts[by_count] < total)]
    inputs = np.sort(by_count[np.unique(keys[by_count], return_index=True)[1]])
    labels = design.messages.labels[np.setdiff1d(by_count, inputs)]
    omitted = [label for label in labels if label not in design.input_columns]
    if not omitted:
        return inputs, []
    examples = ", ".join(map(repr, omitted[:3]))
    return inputs, [
        f"Inputs left out as duplicates or complements of another: {len(omitted):,}, such as {examples}."
    ]


def _index_subsets(members: NDArray, level_keys: list[NDArray], input_count: int) -> NDArray[np.int64]:
    """Find the set index of each subset, by its key: the parent's index × `input_count` + the last input."""
    level_starts = compute_offsets([1] + [len(keys) for keys in level_keys])
    indices = np.zeros((len(members), 1 << members.shape[1]), np.int64)
    for mask in range(1, indices.shape[1]):
        last, size = mask.bit_length() - 1, mask.bit_count()
        parents = indices[:, mask ^ (1 << last)] - level_starts[size - 1]
        keys = parents * input_count + members[:, last]
        indices[:, mask] = level_starts[size] + np.searchsorted(level_keys[size - 1], keys)
    return indices


@compile_kernel
def _count_extensions(
    parent_indptr: NDArray,
    parent_rows: NDArray,
    last_members: NDArray,
    indptr: NDArray,
    inputs: NDArray,
    input_count: int,
    trials: NDArray,
) -> tuple[NDArray, NDArray, NDArray]:
    """Return the key, row count and trials of each frequent extension of a parent by a later input."""
    keys, lengths, totals = [0], [0], [0.0]  # The first entries give the lists their types.
    for parent in range(len(last_members)):
        row_counts, trial_counts = np.zeros(input_count, np.int64), np.zeros(input_count)
        for row in parent_rows[parent_indptr[parent] : parent_indptr[parent + 1]]:
            for entry in range(indptr[row], indptr[row + 1]):
                row_counts[inputs[entry]] += 1
                trial_counts[inputs[entry]] += trials[row]
        for member in range(last_members[parent] + 1, input_count):
            if trial_counts[member] >= MIN_RECORDS:
                keys.append(parent * input_count + member)
                lengths.append(row_counts[member])
                totals.append(trial_counts[member])
    return np.array(keys)[1:], np.array(lengths)[1:], np.array(totals)[1:]


@compile_kernel
def _collect_extensions(
    parent_indptr: NDArray,
    parent_rows: NDArray,
    last_members: NDArray,
    indptr: NDArray,
    inputs: NDArray,
    input_count: int,
    keys: NDArray,
    offsets: NDArray,
) -> NDArray:
    """Return the concatenated rows of the extensions with these sorted `keys`."""
    rows, cursors, extension = np.empty(offsets[-1], np.uint32), np.empty(input_count, np.int64), 0
    for parent in range(len(last_members)):
        cursors[:] = -1
        while extension < len(keys) and keys[extension] // input_count == parent:
            cursors[keys[extension] % input_count] = offsets[extension]
            extension += 1
        for row in parent_rows[parent_indptr[parent] : parent_indptr[parent + 1]]:
            for entry in range(indptr[row], indptr[row + 1]):
                if cursors[inputs[entry]] >= 0:
                    rows[cursors[inputs[entry]]] = row
                    cursors[inputs[entry]] += 1
    return rows
