"""The compiled primitives of an EM step: a small matrix product, a sum of logarithms and the M step."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from interplay.blockmodel.simd import (
    HAS_AVX512,
    LANES,
    add_scaled,
    load_vector,
    make_zeros,
    offset_pointer,
    store_vector,
)
from interplay.runtime.jit import compile_kernel

Pointer = Any
Floats = NDArray[np.float32]

#: For functions that only other compiled code calls.
compile_subroutine = partial(compile_kernel, no_cpython_wrapper=True)

FLOATS_PER_CACHE_LINE = 16
TERMS_PER_BLOCK = 256
#: The floats in one of the processor's registers.
REGISTER_WIDTH = 2 * LANES if HAS_AVX512 else LANES
#: The rows of a tile: the part of a matrix product that stays in registers.
TILE_ROWS = 4
# The argument of `make_zeros` for each number of registers.
_WIDTH_TUPLES = tuple((0,) * (n_registers * REGISTER_WIDTH // LANES) for n_registers in range(5))


class Sweep(NamedTuple):
    """The E step of one cluster count on one layout. Several threads may run it at once."""

    #: Takes (scratch, chunk, theta, p, gradient, counts). It adds the chunk's terms to θ's `gradient`, writes
    #: its outputs' rows of `counts`, and returns its log-likelihood.
    function: Callable[..., float]
    #: The number of floats in `scratch`, which must be zero.
    scratch_size: int


def pad_width(n_clusters: int) -> int:
    """Round the length of a row of θ up to whole registers, so that no load crosses two cache lines."""
    return LANES if n_clusters <= LANES else -(-n_clusters // REGISTER_WIDTH) * REGISTER_WIDTH


def build_width_tuple(width: int) -> tuple[int, ...]:
    """Encode `width` in the length of a tuple, which numba knows at compile time."""
    return (0,) * (width // LANES)


def allocate_aligned(n_rows: int, n_columns: int) -> Floats:
    """Allocate zeros at the start of a cache line. A load that crosses two lines takes twice as long."""
    buffer = np.zeros(n_rows * n_columns + FLOATS_PER_CACHE_LINE, np.float32)
    start = -buffer.__array_interface__["data"][0] // buffer.itemsize % FLOATS_PER_CACHE_LINE
    return buffer[start : start + n_rows * n_columns].reshape(n_rows, n_columns)


@partial(compile_subroutine, forceinline=True)
def _multiply_panel(
    zero: Any, a: Pointer, b: Pointer, c: Pointer, shape: tuple, strides: tuple, accumulate: Any
) -> None:
    (n_rows, depth, _), (a_row_stride, a_column_stride, row_stride) = shape, strides
    for row in range(0, n_rows, TILE_ROWS):
        c_row = offset_pointer(c, row * row_stride)
        c0 = c1 = c2 = c3 = zero
        if accumulate:
            c0, c1 = load_vector(c_row, 0, zero), load_vector(c_row, row_stride, zero)
            c2, c3 = load_vector(c_row, 2 * row_stride, zero), load_vector(c_row, 3 * row_stride, zero)
        a_column, b_row = offset_pointer(a, row * a_row_stride), b
        for _ in range(depth):
            vector = load_vector(b_row, 0, zero)
            c0 = add_scaled(a_column[0], vector, c0)
            c1 = add_scaled(a_column[a_row_stride], vector, c1)
            c2 = add_scaled(a_column[2 * a_row_stride], vector, c2)
            c3 = add_scaled(a_column[3 * a_row_stride], vector, c3)
            a_column, b_row = offset_pointer(a_column, a_column_stride), offset_pointer(b_row, row_stride)
        store_vector(c_row, 0, c0)
        store_vector(c_row, row_stride, c1)
        store_vector(c_row, 2 * row_stride, c2)
        store_vector(c_row, 3 * row_stride, c3)


@compile_subroutine
def multiply_matrices(
    a: Pointer, b: Pointer, c: Pointer, shape: tuple, strides: tuple, accumulate: Any
) -> None:
    """Compute c = a·b, or c += a·b. At these sizes the overhead of a BLAS call would equal the product.

    `shape` is (n_rows, depth, n_columns), and n_rows is rounded up to TILE_ROWS. `strides` gives those of
    a's rows, of a's columns, and of the rows of b and c.
    """
    column, n_columns = 0, shape[2]
    while column < n_columns:
        n_registers = min((n_columns - column) // REGISTER_WIDTH, 4)
        if n_registers == 4 and not HAS_AVX512:  # AVX2 has too few registers; 2 + 2 is faster than 3 + 1.
            n_registers = 2 if n_columns - column == 4 * REGISTER_WIDTH else 3
        panel = (a, offset_pointer(b, column), offset_pointer(c, column), shape, strides, accumulate)
        if HAS_AVX512 and n_registers == 4:
            _multiply_panel(make_zeros(_WIDTH_TUPLES[4]), *panel)
        elif n_registers == 3:
            _multiply_panel(make_zeros(_WIDTH_TUPLES[3]), *panel)
        elif n_registers == 2:
            _multiply_panel(make_zeros(_WIDTH_TUPLES[2]), *panel)
        elif n_registers == 1:
            _multiply_panel(make_zeros(_WIDTH_TUPLES[1]), *panel)
        else:
            _multiply_panel(make_zeros((0,)), *panel)
        column += max(n_registers * REGISTER_WIDTH, LANES)


@partial(compile_subroutine, forceinline=True)
def unpack_row(packed_p: Pointer, p_columns: NDArray, row: int, block: Pointer, width: int) -> None:
    """Expand a row of one output's packed p into `block`, whose rows have `width` floats."""
    for column in range(p_columns.shape[1]):
        block[row * width + column] = packed_p[p_columns[row, column]]


@partial(compile_subroutine, fastmath=True)
def _compute_log(value: np.float32) -> np.float32:
    """Compute log(value) by the artanh series, which vectorises, unlike a call to libm."""
    bits, one = np.float32(value).view(np.int32), np.float32(1)
    exponent = np.int32(bits - 0x3F3504F3) >> 23  # This leaves a mantissa between √½ and √2.
    mantissa = np.int32(bits - (exponent << 23)).view(np.float32)
    s = (mantissa - one) / (mantissa + one)
    z = s * s
    series = one + z * (np.float32(1 / 3) + z * (np.float32(1 / 5) + z * np.float32(1 / 7)))
    return np.float32(np.int32(exponent)) * np.float32(np.log(2)) + (s + s) * series


@partial(compile_subroutine, fastmath=True)
def sum_weighted_logs(weights: Pointer, values: Pointer, count: int) -> float:
    """Compute Σ weight·log(value), in float32 within short blocks and in float64 across them."""
    total = 0.0
    for start in range(0, count, TERMS_PER_BLOCK):
        block_total = np.float32(0)
        for index in range(start, min(start + TERMS_PER_BLOCK, count)):
            block_total += weights[index] * _compute_log(values[index])
        total += np.float64(block_total)
    return total


@compile_kernel
def apply_prior(pseudo_counts: NDArray, multiplicities: Floats, p: Floats, counts: Floats) -> float:
    """Add each output's pseudo-count to its row of `counts`, and return the log-prior of `p`."""
    log_prior, n_columns = 0.0, len(multiplicities)
    for output in range(len(pseudo_counts)):
        log_sum = sum_weighted_logs(
            offset_pointer(multiplicities, 0), offset_pointer(p, output * n_columns), n_columns
        )
        log_prior += pseudo_counts[output] * log_sum
        pseudo_count = np.float32(pseudo_counts[output])
        for column in range(n_columns):
            counts[output, column] += pseudo_count
    return log_prior


@partial(compile_kernel, fastmath=True)
def normalize_columns(matrix: Floats, floor: float, totals: NDArray, scales: Floats) -> None:
    """Make each column sum to one, then clip at `floor` so that no product is denormal, which is slow."""
    n_rows, n_columns = matrix.shape
    epsilon = np.float32(1e-30)  # A column of zeros becomes uniform.
    for column in range(n_columns):
        totals[column] = 0
    for row in range(n_rows):
        for column in range(n_columns):
            totals[column] += matrix[row, column] + epsilon
    for column in range(n_columns):
        scales[column] = 1 / totals[column]
    for row in range(n_rows):
        for column in range(n_columns):
            matrix[row, column] = max((matrix[row, column] + epsilon) * scales[column], np.float32(floor))


@partial(compile_kernel, fastmath=True)
def extrapolate_geometrically(new: Floats, old: Floats, momentum: float, out: Floats) -> None:
    """Compute a Padé approximant of new·(new/old)^momentum, which is positive and bounded."""
    plus, minus = np.float32(1 + momentum), np.float32(1 - momentum)
    for row in range(new.shape[0]):
        for column in range(new.shape[1]):
            u, v = new[row, column], old[row, column]
            out[row, column] = u * ((plus * u + minus * v) / (minus * u + plus * v))
