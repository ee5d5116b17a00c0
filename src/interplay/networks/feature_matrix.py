"""Encoded features, and the products of one sparse row with a dense matrix of weights."""

from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from interplay.runtime.jit import compile_kernel

compile_vectorized = partial(compile_kernel, fastmath=True)

# A dense matrix product does about this many multiplications in the time of one sparse one.
DENSE_SPEEDUP = 16
#: A sparse product reads this many dense columns at a time, which then stay in the CPU cache.
COLUMNS_PER_BLOCK = 128


class SparseRows(NamedTuple):
    """A float32 CSR matrix, as numba accepts it."""

    indptr: np.ndarray
    indices: np.ndarray
    data: np.ndarray


class FeatureMatrix:
    """φ of some actions, with the derived arrays that all fits on them share.

    Parameters
    ----------
    matrix : csr_array of shape (n_actions, n_features)
    """

    def __init__(self, matrix: sparse.csr_array) -> None:
        self.matrix = matrix.astype(np.float32)
        self.n_actions, self.n_features = matrix.shape
        self.rows = SparseRows(
            matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), self.matrix.data
        )

    def select_rows(self, indices: np.ndarray | slice) -> "FeatureMatrix":
        return FeatureMatrix(self.matrix[indices])

    @cached_property
    def squared_norms(self) -> np.ndarray:
        return self.matrix.power(2).sum(axis=1)

    @property
    def prefers_gram(self) -> bool:
        """Whether rows are so long that training is faster on the Gram matrix."""
        return self.n_actions**2 < DENSE_SPEEDUP * self.matrix.nnz

    @cached_property
    def gram(self) -> np.ndarray:
        """φφᵀ, of shape (n_actions, n_actions)."""
        if self.n_actions * self.n_features > DENSE_SPEEDUP**2 * self.matrix.nnz:
            return (self.matrix @ self.matrix.T).toarray()
        dense = self.matrix.toarray()
        return dense @ dense.T

    def multiply_transposed(self, dense: np.ndarray) -> np.ndarray:
        """Compute φᵀ · `dense`, twice as fast as SciPy does."""
        rows = FeatureMatrix(self.matrix.T.tocsr()).rows
        product = np.empty((self.n_features, dense.shape[1]), np.float32)
        for start in range(0, dense.shape[1], COLUMNS_PER_BLOCK):
            columns = slice(start, start + COLUMNS_PER_BLOCK)
            product[:, columns] = _multiply_rows(rows, np.ascontiguousarray(dense[:, columns]))
        return product


@compile_vectorized
def multiply_row(rows: SparseRows, row_index: int, weights: np.ndarray, scores: np.ndarray) -> None:
    """Compute `scores = rows[row_index] @ weights`."""
    indptr, indices, data = rows
    for index in range(len(scores)):
        scores[index] = 0
    start, stop = indptr[row_index], indptr[row_index + 1]
    # Four rows at a time keep four memory streams busy, and store a quarter as often.
    while start + 4 <= stop:
        row_0, value_0 = weights[indices[start]], data[start]
        row_1, value_1 = weights[indices[start + 1]], data[start + 1]
        row_2, value_2 = weights[indices[start + 2]], data[start + 2]
        row_3, value_3 = weights[indices[start + 3]], data[start + 3]
        for index in range(len(scores)):
            scores[index] += (
                value_0 * row_0[index]
                + value_1 * row_1[index]
                + value_2 * row_2[index]
                + value_3 * row_3[index]
            )
        start += 4
    for entry in range(start, stop):
        row, value = weights[indices[entry]], data[entry]
        for index in range(len(scores)):
            scores[index] += value * row[index]


@compile_kernel
def _multiply_rows(rows: SparseRows, weights: np.ndarray) -> np.ndarray:
    product = np.empty((len(rows.indptr) - 1, weights.shape[1]), np.float32)
    for row_index in range(len(product)):
        multiply_row(rows, row_index, weights, product[row_index])
    return product


@compile_vectorized
def add_outer_product(rows: SparseRows, row_index: int, update: np.ndarray, weights: np.ndarray) -> None:
    """Compute `weights += rows[row_index] ⊗ update`, from the last row, which is still in the CPU cache."""
    indptr, indices, data = rows
    for entry in range(indptr[row_index + 1] - 1, indptr[row_index] - 1, -1):
        row, value = weights[indices[entry]], data[entry]
        for index in range(len(update)):
            row[index] += value * update[index]
