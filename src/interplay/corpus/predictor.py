"""The protocol of every predictor, and its evaluation a block of messages at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from interplay.corpus.lists import LabelLists
from interplay.corpus.records import Corpus

PROBABILITY_FLOOR = 1e-12
BLOCK_CELLS, BLOCK_ROWS = 2_000_000, 4_096


class Predictor(Protocol):
    """Works on the codes of its own vocabularies."""

    def compute_probabilities(self, messages: LabelLists) -> NDArray[np.float32]:
        """Return the distribution of an answer item; the shape is (n_messages, n_outputs)."""


@dataclass(frozen=True, eq=False)
class ValuedMessages(LabelLists):
    """Messages with a row of `values` each: the covariates, and the raw values of numeric inputs.

    Only `take` and `factorize_rows` keep the values. A predictor that has no use for them sees plain lists.
    """

    values: pd.DataFrame = field(default_factory=pd.DataFrame)

    def take(self, rows: NDArray | slice) -> Self:
        """Select messages with their values."""
        lists = super().take(rows)
        return type(self)(lists.codes, lists.offsets, lists.labels, self.values.iloc[rows])

    def factorize_rows(self) -> tuple[Self, NDArray[np.int32]]:
        """Return the distinct (message, values) in order of appearance, and each row's index among them."""
        _, indices = split_values(self)[0].factorize_rows()
        for _, column in self.values.items():
            codes, distinct = pd.factorize(column, use_na_sentinel=False)
            indices = pd.factorize(indices * np.int64(len(distinct)) + codes)[0]
        return self.take(np.unique(indices, return_index=True)[1]), indices.astype(np.int32)


def attach_values(messages: LabelLists, *tables: pd.DataFrame | None) -> LabelLists:
    """Give `messages` the columns of `tables`, if there are any."""
    frames = [table.reset_index(drop=True) for table in tables if table is not None and table.shape[1]]
    if not frames:
        return messages
    return ValuedMessages(messages.codes, messages.offsets, messages.labels, pd.concat(frames, axis=1))


def split_values(messages: LabelLists) -> tuple[LabelLists, pd.DataFrame | None]:
    """Undo `attach_values`."""
    values = messages.values if isinstance(messages, ValuedMessages) else None
    return LabelLists(messages.codes, messages.offsets, messages.labels), values


def get_messages(corpus: Corpus) -> LabelLists:
    """Return the messages of `corpus` with their covariates and raw numeric values."""
    return attach_values(corpus.inputs, corpus.covariates, corpus.input_values)


def iterate_row_blocks(n_rows: int, n_outputs: int) -> Iterator[slice]:
    """Yield slices of rows whose predictions fit in the cache."""
    block_size = int(np.clip(BLOCK_CELLS // max(n_outputs, 1), 1, BLOCK_ROWS))
    return (slice(start, min(start + block_size, n_rows)) for start in range(0, n_rows, block_size))


def evaluate_answer_cells(
    predictor: Predictor, corpus: Corpus, read_cells: Callable[[NDArray, NDArray, NDArray], Any]
) -> NDArray:
    """Return `read_cells(predictions, rows, columns)` for each distinct answer item, along the last axis.

    `corpus` is in the predictor's vocabularies. A repeated message is predicted once.
    """
    answers, n_outputs = corpus.outputs.drop_duplicates(), len(corpus.outputs.labels)
    messages, message_indices = get_messages(corpus).factorize_rows()
    item_cells = message_indices[answers.rows] * np.int64(n_outputs) + answers.codes
    cells, cell_indices = np.unique(item_cells, return_inverse=True)
    rows, columns = np.divmod(cells, n_outputs)
    parts = []
    for block in iterate_row_blocks(len(messages), n_outputs):
        in_block = slice(*np.searchsorted(rows, [block.start, block.stop]))
        predictions = predictor.compute_probabilities(messages.take(block))
        parts.append(read_cells(predictions, rows[in_block] - block.start, columns[in_block]))
    return np.concatenate(parts, axis=-1, dtype=float)[..., cell_indices]


def compute_answer_probabilities(predictor: Predictor, corpus: Corpus) -> NDArray[np.float64]:
    """Return the probability of each distinct answer item, row after row."""
    return evaluate_answer_cells(predictor, corpus, lambda table, *cells: table[cells]).clip(
        PROBABILITY_FLOOR
    )


def compute_mean_log_probability(predictor: Predictor, corpus: Corpus) -> float:
    """Average over the answer items, each weighted by its row's count."""
    weights = corpus.weights[corpus.outputs.drop_duplicates().rows]
    return float(np.average(np.log(compute_answer_probabilities(predictor, corpus)), weights=weights))
