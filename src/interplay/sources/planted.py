"""Building blocks of a synthetic corpus with one answer per message and planted pairs."""

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import sparse

from interplay.corpus.lists import LabelLists, compute_offsets
from interplay.corpus.records import Corpus

MIN_MESSAGE_LENGTH, MAX_MESSAGE_LENGTH = 2, 5


def compute_zipf_frequencies(size: int, exponent: float = 0.9) -> NDArray[np.float64]:
    """Compute `size` probabilities proportional to rank ** -exponent."""
    weights = np.arange(1, size + 1) ** -exponent
    return weights / weights.sum()


def draw_messages(record_count: int, weights: NDArray, labels: pd.Index, rng: Generator) -> LabelLists:
    """Draw two to five distinct `labels` for each record, in proportion to `weights`."""
    arrivals = rng.exponential(size=(record_count, len(weights))) / weights
    ranking = np.argsort(arrivals, axis=1)[:, :MAX_MESSAGE_LENGTH]
    lengths = rng.integers(MIN_MESSAGE_LENGTH, MAX_MESSAGE_LENGTH + 1, record_count)
    codes = ranking[np.arange(MAX_MESSAGE_LENGTH) < lengths[:, None]]
    return LabelLists(codes.astype(np.int32), compute_offsets(lengths), labels)


def draw_answers(messages: LabelLists, odds: NDArray, outputs: pd.Index, rng: Generator) -> Corpus:
    """Give each message one answer, drawn in proportion to `odds` of shape (n_messages, n_outputs)."""
    codes = (odds / rng.exponential(size=odds.shape)).argmax(axis=1)
    answers = LabelLists.from_codes(codes, np.ones_like(codes), outputs)
    return Corpus(messages.compact(), answers, synthetic=True)


def sum_pair_effects(messages: LabelLists, cells: NDArray, effects: NDArray, n_outputs: int) -> NDArray:
    """Sum the `effects` of the `cells` (input, input, output) that each message holds, by output."""
    presence = messages.to_count_matrix().toarray() > 0
    effect_matrix = sparse.csr_array((effects, (np.arange(len(cells)), cells[:, 2])), (len(cells), n_outputs))
    return (presence[:, cells[:, 0]] & presence[:, cells[:, 1]]) @ effect_matrix
