"""Mixture components: each input has a distribution of outputs, and a message takes their mean."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from interplay.corpus.lists import LabelLists, concatenate_ranges
from interplay.io.storage import State
from interplay.prediction.dataset import Dataset, Learner

EM_PASSES = 25
#: The pseudo-count of answer items that shrinks each input weight towards 1.
WEIGHT_PRIOR_COUNT = 20.0


@dataclass(frozen=True, eq=False)
class InputWeights:
    """An input's weight in a message: its own, times that of its position (first, middle or last)."""

    by_input: NDArray[np.float64]
    by_position: NDArray[np.float64]

    @classmethod
    def build_uniform_weights(cls, n_inputs: int) -> Self:
        """Give every input and position the weight 1."""
        return cls(np.ones(n_inputs), np.ones(3))

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Build the weights that `to_state` described."""
        return cls(state["by_input"], state["by_position"])

    def to_state(self) -> State:
        """Describe the weights for a stored file."""
        return {"by_input": self.by_input, "by_position": self.by_position}

    def to_fraction_matrix(self, messages: LabelLists) -> sparse.csr_array:
        """Return each input's fraction of its message's weight; the shape is (n_messages, n_inputs)."""
        weights = self.by_input[messages.codes] * self.by_position[_classify_positions(messages)]
        return messages.to_fraction_matrix(weights)


@dataclass(frozen=True, eq=False)
class Mixture:
    """The weighted mean of the inputs' output distributions.

    Attributes
    ----------
    table : csr_array of shape (n_inputs, n_outputs)
        What a row lacks of 1 is distributed by `frequencies`.
    frequencies, no_input_frequencies : ndarray of shape (n_outputs,)
        The output distribution of all records, and the prediction for an empty message.
    input_weights : InputWeights
    """

    table: sparse.csr_array
    frequencies: NDArray[np.float32]
    no_input_frequencies: NDArray[np.float32]
    input_weights: InputWeights

    @classmethod
    def from_frequencies(cls, n_inputs: int, frequencies: NDArray) -> Self:
        """Build the predictor that gives `frequencies` for every message."""
        frequencies = frequencies.astype(np.float32)
        table = sparse.csr_array((n_inputs, len(frequencies)), dtype=np.float32)
        return cls(table, frequencies, frequencies, InputWeights.build_uniform_weights(n_inputs))

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Build the mixture that `to_state` described."""
        input_weights = InputWeights.from_state(state["input_weights"])
        return cls(state["table"], state["frequencies"], state["no_input_frequencies"], input_weights)

    def to_state(self) -> State:
        """Describe the mixture for a stored file."""
        return {
            "table": self.table,
            "frequencies": self.frequencies,
            "no_input_frequencies": self.no_input_frequencies,
            "input_weights": self.input_weights.to_state(),
        }

    def compute_probabilities(self, messages: LabelLists) -> NDArray[np.float32]:
        """Predict each message; the shape is (n_messages, n_outputs)."""
        fractions = self.input_weights.to_fraction_matrix(messages)
        probabilities = (fractions @ self.table).toarray()
        probabilities += (1 - probabilities.sum(axis=1, keepdims=True)).clip(0) * self.frequencies
        probabilities[messages.lengths == 0] = self.no_input_frequencies
        return probabilities


def build_frequency_learner(data: Dataset) -> Learner:
    """The output frequencies, whatever the message."""
    return lambda *_: Mixture.from_frequencies(len(data.messages.labels), data.frequencies)


def build_counts_learner(data: Dataset) -> Learner:
    """Each input's outputs as counted. The hyperparameter is the number of pseudo-counts."""
    counts = data.messages.to_count_matrix().T.tocsr() @ data.answer_counts

    def fit_model(smoothing: float, _: Mixture | None) -> Mixture:
        table = sparse.csr_array(counts / (counts.sum(axis=1) + np.float32(smoothing))[:, None])
        return _build_mixture(data, table, smoothing, InputWeights.build_uniform_weights(table.shape[0]))

    return fit_model


def build_repeats_learner(data: Dataset) -> Learner:
    """The answer repeats one of the inputs, as the next artist of a playlist often does."""
    input_weights = data.fits["mixture"].input_weights
    return lambda *_: Mixture(data.repeat_matrix, data.frequencies, data.frequencies, input_weights)


def build_mixture_learner(data: Dataset) -> Learner:
    """Distributions and input weights by leave-one-out EM. The hyperparameter is the pseudo-counts."""
    from interplay.prediction.kernels import Links, update_responsibilities

    messages, answers = data.messages, data.answer_counts
    n_inputs = len(messages.labels)
    # A link joins an answer item to one input of its message; its cell is that input and that output.
    lengths = messages.lengths[data.item_rows]
    link_inputs = messages.codes[concatenate_ranges(messages.offsets[data.item_rows], lengths)]
    link_cells, keys = pd.factorize(link_inputs * np.int64(data.n_outputs) + answers.indices.repeat(lengths))
    cell_inputs, cell_outputs = np.divmod(keys, data.n_outputs)
    positions = _classify_positions(messages)
    links = Links(messages.offsets, messages.codes, positions, data.item_rows, answers.data, link_cells)

    def fit_model(smoothing: float, _: Mixture | None) -> Mixture:
        weights = InputWeights.build_uniform_weights(n_inputs)
        prior = smoothing * data.frequencies[cell_outputs]
        responsibilities = (1 / lengths.repeat(lengths)).astype(np.float32)
        counts = np.bincount(link_cells, responsibilities * answers.data.repeat(lengths)).astype(float)
        for _pass in range(EM_PASSES):
            totals = np.bincount(cell_inputs, counts, n_inputs) + smoothing
            weight_table = np.outer(weights.by_input, weights.by_position)
            counts, observed, expected = update_responsibilities(
                links, weight_table, counts + prior, totals, responsibilities
            )
            by_input = _update_weights(weights.by_input, observed.sum(axis=1), expected.sum(axis=1))
            by_position = _update_weights(weights.by_position, observed.sum(axis=0), expected.sum(axis=0))
            weights = InputWeights(by_input, by_position if data.corpus.ordered else weights.by_position)
        totals = np.bincount(cell_inputs, counts, n_inputs) + smoothing
        fractions = (counts / totals[cell_inputs]).astype(np.float32)
        table = sparse.csr_array((fractions, (cell_inputs, cell_outputs)), (n_inputs, data.n_outputs))
        return _build_mixture(data, table, smoothing, weights)

    return fit_model


def _build_mixture(
    data: Dataset, table: sparse.csr_array, smoothing: float, weights: InputWeights
) -> Mixture:
    counts = data.answer_counts[data.messages.lengths == 0].sum(axis=0) + smoothing * data.frequencies
    return Mixture(table, data.frequencies, (counts / counts.sum()).astype(np.float32), weights)


def _update_weights(weights: NDArray, observed: NDArray, expected: NDArray) -> NDArray[np.float64]:
    return (observed + WEIGHT_PRIOR_COUNT) / (expected / weights + WEIGHT_PRIOR_COUNT)


def _classify_positions(messages: LabelLists) -> NDArray[np.int8]:
    """0 for the first input of a message, 2 for the last or only one, and 1 for the others."""
    positions, is_filled = np.ones(len(messages.codes), np.int8), messages.lengths > 0
    positions[messages.offsets[:-1][is_filled]] = 0
    positions[messages.offsets[1:][is_filled] - 1] = 2
    return positions
