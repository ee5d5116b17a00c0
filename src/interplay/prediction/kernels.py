"""The compiled loops that fit the regressions and the mixture. Prediction never imports them."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from interplay.runtime.jit import compile_kernel

Floats = NDArray[np.float32]

#: Up to this many outputs, a loop over a row's features is faster than a vectorised one over the outputs.
MAX_NARROW_OUTPUTS = 4


class SparseRows(NamedTuple):
    """A CSR matrix with fixed types, so that each kernel compiles once. Unsigned indices cannot wrap."""

    offsets: NDArray[np.uint64]
    columns: NDArray[np.uint32]
    values: Floats


def to_sparse_rows(matrix: sparse.csr_array) -> SparseRows:
    """Convert a matrix to the kernels' types."""
    values = matrix.data.astype(np.float32, copy=False)
    return SparseRows(matrix.indptr.astype(np.uint64), matrix.indices.astype(np.uint32), values)


class Links(NamedTuple):
    """Each pair of an answer item and an input of its message, item after item."""

    message_offsets: NDArray[np.int64]
    inputs: NDArray[np.int32]
    positions: NDArray[np.int8]
    item_rows: NDArray[np.intp]
    item_counts: Floats
    cells: NDArray[np.intp]


@partial(compile_kernel, fastmath=True)
def exponentiate_logits(logits: Floats) -> tuple[np.float32, np.float32]:
    """Replace each logit by exp(logit - maximum), and return the maximum and the sum.

    Floats are compared as integers and exp is a Taylor series, because only then do the loops vectorise.
    """
    max_bits, one = np.int32(-(2**31)), np.float32(1)
    for output in range(len(logits)):
        bits = np.float32(logits[output]).view(np.int32)
        max_bits = max(max_bits, np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF)))
    maximum = np.int32(max_bits ^ ((max_bits >> 31) & 0x7FFFFFFF)).view(np.float32)
    total = np.float32(0)
    for output in range(len(logits)):
        remainder = max(logits[output] - maximum, np.float32(-60))
        power = np.int32(remainder * np.float32(1 / np.log(2)) - np.float32(0.5))
        remainder -= np.float32(power) * np.float32(np.log(2))
        series = one
        for term in (6, 5, 4, 3, 2, 1):
            series = one + series * (remainder * np.float32(1 / term))
        logits[output] = series * np.int32((power + 127) << 23).view(np.float32)
        total += logits[output]
    return maximum, total


@partial(compile_kernel, fastmath=True)
def accumulate_softmax_loss(
    design: SparseRows, answers: SparseRows, offset: Floats, weights: Floats, row: Floats, gradient: Floats
) -> float:
    """Return the negative log-likelihood of softmax(offset + design @ weights), and add its gradient.

    `offset` has one row or one per message. The logits of one message at a time stay in the buffer `row`.
    """
    loss, n_outputs = 0.0, len(row)
    for message in range(len(design.offsets) - 1):
        entries = range(design.offsets[message], design.offsets[message + 1])
        items = range(answers.offsets[message], answers.offsets[message + 1])
        offset_row = min(message, len(offset) - 1)
        for output in range(n_outputs):
            row[output] = offset[offset_row, output]
        if n_outputs <= MAX_NARROW_OUTPUTS:
            for output in range(n_outputs):
                logit = np.float32(0)
                for entry in entries:
                    logit += design.values[entry] * weights[design.columns[entry], output]
                row[output] += logit
        else:
            for entry in entries:
                feature, value = design.columns[entry], design.values[entry]
                for output in range(n_outputs):
                    row[output] += value * weights[feature, output]

        item_total = 0.0
        for item in items:
            loss -= np.float64(answers.values[item]) * row[answers.columns[item]]
            item_total += answers.values[item]
        maximum, total = exponentiate_logits(row)
        loss += item_total * (maximum + np.log(np.float64(total)))
        scale = np.float32(item_total / total)
        for output in range(n_outputs):
            row[output] *= scale
        for item in items:
            row[answers.columns[item]] -= answers.values[item]

        if n_outputs <= MAX_NARROW_OUTPUTS:
            for output in range(n_outputs):
                residual = row[output]
                for entry in entries:
                    gradient[design.columns[entry], output] += design.values[entry] * residual
        else:
            for entry in entries:
                feature, value = design.columns[entry], design.values[entry]
                for output in range(n_outputs):
                    gradient[feature, output] += value * row[output]
    return loss


@compile_kernel
def accumulate_pair_sums(present: SparseRows, values: Floats, sums: Floats) -> None:
    """Add each row of `values` to `sums[:, i, j]`, for every two columns i <= j that the row holds."""
    for statistic in range(len(sums)):
        for message in range(len(values)):
            value, stop = values[message, statistic], present.offsets[message + 1]
            for first in range(present.offsets[message], stop):
                column = present.columns[first]
                for second in range(first, stop):
                    sums[statistic, column, present.columns[second]] += value


@compile_kernel
def update_responsibilities(
    links: Links, weights: NDArray, cell_counts: NDArray, input_totals: NDArray, responsibilities: Floats
) -> tuple[NDArray, NDArray, NDArray]:
    """Make the mixture's E step, in place.

    Returns the new count of each cell, and the items that each (input, position) explains and that
    `weights` expect of it.
    """
    new_counts = np.zeros(len(cell_counts))
    observed, expected = np.zeros(weights.shape), np.zeros(weights.shape)
    first_link = 0
    for item, message in enumerate(links.item_rows):
        start, stop = links.message_offsets[message], links.message_offsets[message + 1]
        weight_total = joint_total = 0.0
        for entry in range(start, stop):
            link, code = first_link + entry - start, links.inputs[entry]
            weight, left_out_count = weights[code, links.positions[entry]], responsibilities[link]
            # Without leaving out its own count, a rare input would explain every output that it met.
            count = max(cell_counts[links.cells[link]] - left_out_count, 1e-12)
            responsibilities[link] = weight * count / max(input_totals[code] - left_out_count, 1e-12)
            weight_total += weight
            joint_total += responsibilities[link]
        for entry in range(start, stop):
            link, code, position = first_link + entry - start, links.inputs[entry], links.positions[entry]
            responsibilities[link] /= joint_total
            count = links.item_counts[item] * responsibilities[link]
            new_counts[links.cells[link]] += count
            observed[code, position] += count
            expected[code, position] += links.item_counts[item] * weights[code, position] / weight_total
        first_link += stop - start
    return new_counts, observed, expected
