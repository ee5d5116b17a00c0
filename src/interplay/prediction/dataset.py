"""The training data of a component."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from interplay.corpus.lists import LabelLists
from interplay.corpus.predictor import PROBABILITY_FLOOR, Predictor, get_messages, iterate_row_blocks
from interplay.corpus.records import Corpus
from interplay.prediction.features import FeatureEncoder

#: Takes a hyperparameter and an earlier fit to start from, or None, and returns a predictor.
Learner = Callable[[float, Any], Any]


class ComponentSettings(NamedTuple):
    """What all the components of one blend share."""

    encoder: FeatureEncoder
    n_clusters: int
    random_state: int
    n_threads: int


@dataclass(frozen=True, eq=False)
class Dataset:
    """Records that have an answer, merged by message so that each message is predicted once.

    Attributes
    ----------
    corpus : Corpus
        The records before merging.
    messages : LabelLists
        The distinct messages.
    answer_counts : csr_array of shape (n_messages, n_outputs)
        How many of each message's answers hold each output.
    settings : ComponentSettings
    fits : dict
        By key, the components that are already fitted on these records.
    """

    corpus: Corpus
    messages: LabelLists
    answer_counts: sparse.csr_array
    settings: ComponentSettings
    fits: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def from_corpus(cls, corpus: Corpus, settings: ComponentSettings) -> Self:
        """Merge the rows of `corpus` by message."""
        messages, indices = get_messages(corpus).factorize_rows()
        answers = corpus.outputs.drop_duplicates()
        rows, shape = answers.rows, (len(messages), len(answers.labels))
        counts = sparse.csr_array(
            (corpus.weights[rows].astype(np.float32), (indices[rows], answers.codes)), shape
        )
        return cls(corpus, messages, counts, settings)

    @property
    def n_outputs(self) -> int:
        """The size of the output vocabulary."""
        return self.answer_counts.shape[1]

    @cached_property
    def item_totals(self) -> NDArray[np.float32]:
        """The number of answer items of each message."""
        return self.answer_counts.sum(axis=1)

    @cached_property
    def item_rows(self) -> NDArray[np.intp]:
        """The message of each stored entry of `answer_counts`."""
        return np.repeat(np.arange(len(self.messages)), np.diff(self.answer_counts.indptr))

    @cached_property
    def frequencies(self) -> NDArray[np.float32]:
        """The fraction of the answer items that each output has, with half a count added to each."""
        counts = self.answer_counts.astype(float).sum(axis=0) + 0.5
        return (counts / counts.sum()).astype(np.float32)

    @cached_property
    def repeat_matrix(self) -> sparse.csr_array:
        """1 where an input and an output are the same label; the shape is (n_inputs, n_outputs)."""
        outputs = self.corpus.outputs.labels.get_indexer(self.messages.labels)
        inputs = np.flatnonzero(outputs >= 0)
        values = np.ones(len(inputs), np.float32)
        return sparse.csr_array((values, (inputs, outputs[inputs])), (len(outputs), self.n_outputs))

    def predict_table(self, predictor: Predictor) -> NDArray[np.float32]:
        """Predict every message; the shape is (n_messages, n_outputs)."""
        table = np.empty(self.answer_counts.shape, np.float32)
        for rows in iterate_row_blocks(*table.shape):
            table[rows] = predictor.compute_probabilities(self.messages.take(rows))
        return table

    def predict_items(self, predictor: Predictor) -> NDArray[np.float64]:
        """Predict the probability of each stored entry of `answer_counts`."""
        counts, probabilities = self.answer_counts, np.empty(self.answer_counts.nnz)
        for rows in iterate_row_blocks(*counts.shape):
            table = predictor.compute_probabilities(self.messages.take(rows))
            entries = slice(counts.indptr[rows.start], counts.indptr[rows.stop])
            probabilities[entries] = table[self.item_rows[entries] - rows.start, counts.indices[entries]]
        return probabilities.clip(PROBABILITY_FLOOR)

    def compute_log_likelihood(self, table: NDArray) -> float:
        """Compute the log-likelihood of the answers under predictions of shape (n_messages, n_outputs)."""
        probabilities = table[self.item_rows, self.answer_counts.indices].clip(PROBABILITY_FLOOR)
        return float(np.log(probabilities, dtype=float) @ self.answer_counts.data)


class DatasetFold(NamedTuple):
    """One validation split."""

    train: Dataset
    validation: Dataset
