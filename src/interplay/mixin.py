"""Labels in, labels out: the methods that `Blend` and the block models share."""

import warnings
from dataclasses import replace
from difflib import get_close_matches
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from interplay.corpus.lists import LabelLists
from interplay.corpus.predictor import (
    PROBABILITY_FLOOR,
    Predictor,
    ValuedMessages,
    attach_values,
    compute_answer_probabilities,
    compute_mean_log_probability,
    get_messages,
    iterate_row_blocks,
    split_values,
)
from interplay.corpus.records import Corpus
from interplay.corpus.schema import Schema
from interplay.io.text import normalize_label
from interplay.runtime.errors import InputError
from interplay.runtime.resources import require_memory
from interplay.sources.tables import build_corpus, encode_messages

#: A Corpus, LabelLists, lists of labels, a DataFrame, a Series, an array or a sparse matrix.
Messages = Any
MAX_UNKNOWN_LABELS_NAMED = 10


class UnknownLabelWarning(UserWarning):
    """A label that the model has never seen was left out. The rest of its record is used."""


def map_to_vocabulary(lists: LabelLists, vocabulary: pd.Index) -> LabelLists:
    """Give labels the spelling that `vocabulary` has for them, where only case, spaces or form differ."""
    if lists.labels.isin(vocabulary).all():
        return lists
    spellings = {normalize_label(label): label for label in vocabulary}
    labels = [
        label if label in vocabulary else spellings.get(normalize_label(label), label)
        for label in lists.labels
    ]
    return lists.rename_labels(labels)


def describe_unknown_labels(labels: pd.Index, vocabulary: pd.Index) -> str:
    """List the first of `labels`, each with its nearest spelling in `vocabulary`."""
    spellings = {normalize_label(label): label for label in vocabulary}
    descriptions = []
    for label in labels[:MAX_UNKNOWN_LABELS_NAMED]:
        # The cutoff only excludes labels that share no character with this one.
        nearest = get_close_matches(normalize_label(label)[:200], spellings, n=1, cutoff=1e-9)
        descriptions.append(
            f"{label!r} (nearest known: {spellings[nearest[0]]!r})" if nearest else repr(label)
        )
    omitted_count = len(labels) - len(descriptions)
    return ", ".join(descriptions) + (f" and {omitted_count:,} more" if omitted_count else "")


def warn_unknown_inputs(labels: pd.Index, vocabulary: pd.Index) -> None:
    """Name the `labels` that `vocabulary` lacks, if there are any."""
    unknown = labels.difference(vocabulary)
    if len(unknown):
        message = f"unknown labels left out: {describe_unknown_labels(unknown, vocabulary)}"
        warnings.warn(message, UnknownLabelWarning, stacklevel=2)


class LabelPredictorMixin:
    """A subclass provides its vocabularies and a `Predictor` that works on their codes."""

    inputs_: pd.Index
    outputs_: pd.Index
    schema_ = Schema()

    def _get_predictor(self) -> Predictor:
        """Return the fitted predictor, or raise if there is none."""
        raise NotImplementedError

    @property
    def predicts_sets(self) -> bool:
        """Whether `predict_proba` gives the probability of each output to be in a set, not a distribution."""
        return False

    def compute_probabilities(self, messages: LabelLists) -> NDArray[np.float32]:
        """Implement `Predictor`: the distribution of an answer item, for messages that `encode` gave."""
        return self._get_predictor().compute_probabilities(messages)

    def get_baselines(self) -> dict[str, Self]:
        """Return the simpler models that were fitted on the same records, by title."""
        return {}

    def _predict_block(self, messages: LabelLists) -> NDArray[np.float32]:
        """Return the values of `predict_proba`, for a block of encoded messages."""
        return self.compute_probabilities(messages)

    def encode(self, messages: Messages) -> LabelLists:
        """Map messages to the model's vocabulary. A warning names unknown labels; no row is dropped."""
        return self._recode_messages(self._parse_messages(messages))

    def encode_corpus(self, X: Messages, y: Any = None) -> Corpus:
        """Return records with the model's spellings. Unknown labels stay, for the caller to count."""
        self._get_predictor()
        corpus = encode_messages(build_corpus(X, y, schema=self.schema_), self.schema_, self.inputs_)
        inputs = map_to_vocabulary(corpus.inputs, self.inputs_)
        return replace(corpus, inputs=inputs, outputs=map_to_vocabulary(corpus.outputs, self.outputs_))

    def predict_proba(self, messages: Messages) -> pd.DataFrame:
        """Return the probability that each output is in the answer.

        Where each answer has one label, a row sums to 1. A bare block model always gives that distribution.

        Returns
        -------
        DataFrame of shape (n_messages, n_outputs)
        """
        encoded = self.encode(messages)
        shape = (len(encoded), len(self.outputs_))
        require_memory(8.0 * shape[0] * shape[1], f"a table of {shape[0]:,} × {shape[1]:,}", "use `top`")
        table = np.empty(shape)
        for rows in iterate_row_blocks(*shape):
            table[rows] = self._predict_block(encoded.take(rows))
        if not self.predicts_sets:
            table /= table.sum(axis=1, keepdims=True)  # Sums of float32 are slightly off.
        index = messages.index if isinstance(messages, pd.Series | pd.DataFrame) else None
        return pd.DataFrame(table, index=index, columns=self.outputs_.rename("output"), copy=False)

    def top(self, messages: Messages, n: int = 10, *, exclude_inputs: bool = False) -> pd.DataFrame:
        """List the most probable outputs of each message.

        Parameters
        ----------
        messages : Corpus, lists of labels, DataFrame, Series, array or sparse matrix
        n : int
            The number of outputs for each message.
        exclude_inputs : bool
            Leave out the outputs that are in the message already. The others keep their probabilities.

        Returns
        -------
        DataFrame
            The columns are row, rank, output and probability.
        """
        if n < 1:
            raise InputError(f"n must be at least 1; got {n}")
        return self.rank_outputs(self._parse_messages(messages), n, exclude_inputs)

    def predict(self, messages: Messages, *, exclude_inputs: bool = False) -> NDArray[np.object_]:
        """Return the most probable output label of each message; None if `exclude_inputs` leaves none."""
        parsed = self._parse_messages(messages)
        best = self.rank_outputs(parsed, 1, exclude_inputs)
        labels = np.full(len(parsed), None)
        labels[best["row"]] = best["output"]
        return labels

    def score(self, X: Messages, y: Any = None) -> float:
        """Return the mean log-probability of an answer item; `exp(-score)` is the perplexity.

        Outputs that the model has never seen are left out, and a warning counts them.
        """
        corpus = self.encode_corpus(X, y)
        known = corpus.recode(self.inputs_, self.outputs_)
        item_count, known_count = (
            part.weights @ part.outputs.drop_duplicates().lengths for part in (corpus, known)
        )
        if not known_count:
            raise InputError("cannot score: the model knows none of these outputs")
        if known_count < item_count:
            unknown_labels = corpus.outputs.compact().labels.difference(self.outputs_)
            unknown = describe_unknown_labels(unknown_labels, self.outputs_)
            message = f"{item_count - known_count:,} of {item_count:,} answer items left out as unknown"
            warnings.warn(f"{message}: {unknown}", UnknownLabelWarning, stacklevel=2)
        return compute_mean_log_probability(self, known)

    def score_samples(self, X: Messages, y: Any = None) -> NDArray[np.float64]:
        """Return the log-probability of each row's answer; NaN where the model lacks its only output.

        For sets of outputs it is the sum over the model's outputs of the Bernoulli log-likelihood.
        """
        corpus = self.encode_corpus(X, y).recode(self.inputs_, self.outputs_)
        answers = corpus.outputs.drop_duplicates()
        if not self.predicts_sets:
            probabilities = compute_answer_probabilities(self, corpus) if len(corpus) else np.empty(0)
            sums = np.bincount(answers.rows, np.log(probabilities), len(corpus))
            return np.where(answers.lengths > 0, sums, np.nan)
        messages, scores = get_messages(corpus), np.empty(len(corpus))
        for rows in iterate_row_blocks(len(corpus), len(self.outputs_)):
            # The bound keeps 1 - p above the rounding error of float32.
            table = self._predict_block(messages.take(rows)).clip(PROBABILITY_FLOOR, 1 - 1e-7)
            present = answers.take(rows).to_count_matrix().nonzero()
            log_probabilities = np.log1p(-table)
            log_probabilities[present] = np.log(table[present])
            scores[rows] = log_probabilities.sum(axis=1, dtype=float)
        return scores

    def sample(self, messages: Messages, random_state: int | None = 0) -> Corpus:
        """Return a synthetic corpus of these messages, each with one answer item drawn from the model."""
        encoded = self.encode(messages)
        uniforms = np.random.default_rng(random_state).random(len(encoded))
        codes = np.empty(len(encoded), int)
        for rows in iterate_row_blocks(len(encoded), len(self.outputs_)):
            cumulative = self.compute_probabilities(encoded.take(rows)).cumsum(axis=1, dtype=float)
            codes[rows] = (cumulative < uniforms[rows, None] * cumulative[:, -1:]).sum(axis=1)
        answers = LabelLists.from_codes(codes, np.ones(len(encoded), int), self.outputs_)
        return Corpus(split_values(encoded)[0].compact(), answers, synthetic=True)

    def _parse_messages(self, messages: Messages) -> LabelLists:
        """Return the messages with their values and the model's spellings, unknown labels included."""
        self._get_predictor()
        if not isinstance(messages, ValuedMessages):
            messages = get_messages(encode_messages(messages, self.schema_, self.inputs_))
        lists, values = split_values(messages)
        lists = map_to_vocabulary(lists, self.inputs_)
        warn_unknown_inputs(lists.compact().labels, self.inputs_)
        return attach_values(lists, values)

    def rank_outputs(self, messages: LabelLists, n: int, exclude_inputs: bool) -> pd.DataFrame:
        # `top` without the parsing and the warning, for messages that have the model's spellings.
        distinct, indices = messages.factorize_rows()
        encoded = self._recode_messages(distinct)
        excluded = None
        if exclude_inputs:
            excluded = map_to_vocabulary(distinct, self.outputs_).recode(self.outputs_)
        shape = (len(encoded), min(n, len(self.outputs_)))
        outputs, probabilities = np.empty(shape, int), np.empty(shape)
        for rows in iterate_row_blocks(len(encoded), len(self.outputs_)):
            table = self._predict_block(encoded.take(rows))
            if excluded is not None:
                table[excluded.take(rows).to_count_matrix().nonzero()] = -1
            outputs[rows], probabilities[rows] = _select_largest_entries(table, shape[1])
        outputs, probabilities = outputs[indices], probabilities[indices]
        is_listed = probabilities >= 0
        row_indices, ranks = is_listed.nonzero()
        labels = self.outputs_[outputs[is_listed]]
        return pd.DataFrame(
            {"row": row_indices, "rank": ranks + 1, "output": labels, "probability": probabilities[is_listed]}
        )

    def _recode_messages(self, messages: LabelLists) -> LabelLists:
        lists, values = split_values(messages)
        return attach_values(lists.recode(self.inputs_), values)


def _select_largest_entries(table: NDArray, count: int) -> tuple[NDArray[np.intp], NDArray]:
    """Return the columns and values of the `count` largest entries of each row, in decreasing order."""
    columns = np.sort(np.argpartition(-table, count - 1, axis=1)[:, :count], axis=1)
    ranking = np.argsort(-np.take_along_axis(table, columns, 1), axis=1, kind="stable")
    columns = np.take_along_axis(columns, ranking, 1)
    return columns, np.take_along_axis(table, columns, 1)
