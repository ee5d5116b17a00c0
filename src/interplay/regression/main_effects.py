"""The columns of a null: an intercept, the inputs with their positions and repeats, and the covariates."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from interplay.regression.covariates import build_indicator_matrix
from interplay.regression.design import Design
from interplay.regression.kernels import Columns

#: Positions are counted from the end of a message; earlier inputs share the last of them.
POSITION_COUNT = 4
#: A column with fewer observed and fewer expected events than these cannot be estimated, and is fixed at 0.
MIN_OBSERVED_EVENTS, MIN_EXPECTED_EVENTS = 2, 3


@dataclass(frozen=True, eq=False)
class InnerMatrix:
    """The columns that add on a scale: the intercept, one for each input, and then the others."""

    design: Design
    #: Shape (n_rows, n_columns), with sorted indices.
    values: sparse.csr_array

    @cached_property
    def columns(self) -> Columns:
        """The kernels' view of the matrix, with no coefficient assigned yet."""
        empty = np.empty(0, np.uint32)
        return Columns(
            indptr=self.values.indptr.astype(np.uint32),
            indices=self.values.indices.astype(np.uint32),
            values=self.values.data,
            coefficient_indices=np.empty(0, np.int32),
            inner_count=0,
            term_indptr=empty,
            term_indices=empty,
            term_count=0,
            link_term_count=0,
            log_lengths=self.design.log_lengths,
        )

    def select_estimable_columns(self, output: int, rate: float) -> NDArray[np.bool_]:
        """Mark the columns with enough of an output's events, or of its non-events if `rate` exceeds 0.5."""
        trials, events_by_output = self._counts
        entries = slice(*events_by_output.indptr[output : output + 2])
        events = np.zeros(len(trials))
        events[events_by_output.indices[entries]] = events_by_output.data[entries]
        if rate > 0.5:
            events, rate = trials - events, 1 - rate
        is_estimable = (events >= MIN_OBSERVED_EVENTS) | (rate * trials >= MIN_EXPECTED_EVENTS)
        is_estimable[0] = True
        return is_estimable

    @cached_property
    def _counts(self) -> tuple[NDArray[np.float64], sparse.csr_array]:
        """The records in which each column is not zero, and their events: (n_outputs, n_columns)."""
        pattern = abs(self.values.sign())
        return self.design.trials @ pattern, self.design.responses.T @ pattern


class MainEffects:
    """The main-effect columns of a design, built from its tokens: the occurrences of inputs in messages."""

    def __init__(self, design: Design) -> None:
        messages, input_count = design.messages, len(design.messages.labels)
        self.design, self.rows = design, messages.rows
        distances = messages.offsets[1:][self.rows] - 1 - np.arange(len(self.rows))
        self.positions = np.minimum(distances, POSITION_COUNT - 1) * design.ordered
        # A repeat has its own effect, so that presence is among the columns however effects accumulate.
        is_repeat = np.zeros(len(self.rows), bool)
        if design.presence.nnz < len(self.rows):
            keys = (self.rows * input_count + messages.codes)[::-1]
            is_repeat[:] = True
            is_repeat[::-1][np.unique(keys, return_index=True)[1]] = False
        blocks = [build_indicator_matrix(messages.codes, input_count)]
        for mask, keys in ((self.positions > 0, self.positions), (is_repeat, is_repeat * 0)):
            if mask.any():
                used_keys, columns = np.unique(
                    (keys * input_count + messages.codes)[mask], return_inverse=True
                )
                entries = (np.ones(len(columns)), (np.flatnonzero(mask), columns))
                blocks.append(sparse.csr_array(entries, (len(mask), len(used_keys))))
        self.token_columns = sparse.hstack(blocks, format="csr") if len(blocks) > 1 else blocks[0]
        self.sum_matrix = self.build_matrix(np.ones(len(self.rows)))

    def sum_tokens(self, token_values: NDArray) -> sparse.csr_array:
        """Return the operator of shape (n_rows, n_tokens) that sums `token_values` within each row."""
        arrays = (token_values, np.arange(len(self.rows)), self.design.messages.offsets)
        return sparse.csr_array(arrays, (len(self.design), len(self.rows)))

    def build_matrix(self, token_values: NDArray) -> InnerMatrix:
        """Build the inner matrix of a null: the intercept, the weighted tokens and the covariates."""
        intercept = build_indicator_matrix(np.zeros(len(self.design), np.int64), 1)
        inputs = self.sum_tokens(token_values) @ self.token_columns
        values = sparse.hstack([intercept, inputs, self.design.covariates], format="csr")
        return InnerMatrix(self.design, values.sorted_indices())

    def normalize_weights(self, token_weights: NDArray) -> NDArray[np.float64]:
        return token_weights / np.bincount(self.rows, token_weights)[self.rows]
