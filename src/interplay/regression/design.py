"""A corpus reduced to its sufficient statistics: distinct rows, with their trials and events."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from interplay.corpus.lists import LabelLists
from interplay.corpus.records import Corpus, OutcomeKind
from interplay.corpus.splitting import SplitBy
from interplay.regression.covariates import build_covariate_matrix, build_indicator_matrix

#: Cluster-robust variances are unreliable with fewer units, which become fixed effects instead.
MIN_UNITS = 10
#: A common divisor of this many counts is no coincidence: the records were copied or rescaled.
MIN_COUNTS_FOR_DIVISOR = 50
#: Sets of outputs that are never empty, and at most this long on average, behave as classes do.
MAX_COMPETING_LENGTH = 1.1


@dataclass(frozen=True, eq=False)
class Design:
    """The records of a corpus, merged where message, covariates and resampling unit are equal.

    Attributes
    ----------
    messages : LabelLists of length n_rows
    trials : ndarray of shape (n_rows,)
        The number of records in each row, divided by `copy_count`.
    responses : csc_array of shape (n_rows, n_outputs)
        Event counts; for a numeric outcome, sums of the standardised value.
    outputs : Index of length n_outputs
        A yes/no outcome has one output, and so has a numeric one.
    covariates : csr_array of shape (n_rows, n_columns)
    profiles : ndarray of shape (n_rows,)
        Equal for rows that differ only in their resampling unit.
    units : ndarray of shape (n_rows,), or None if records are independent
    squares : ndarray of shape (n_rows,), optional
        Sums of the squared standardised value of a numeric outcome.
    outcome_mean, outcome_sd : float
        The standardisation of a numeric outcome.
    copy_count : int
        The common divisor of all counts.
    notes : list of str
        Decisions that the user must be told of.
    """

    messages: LabelLists
    trials: NDArray[np.float64]
    responses: sparse.csc_array
    outputs: pd.Index
    outcome_kind: OutcomeKind
    ordered: bool
    input_columns: dict[str, str]
    covariates: sparse.csr_array
    profiles: NDArray[np.int64]
    unit: SplitBy
    units: NDArray[np.int64] | None
    squares: NDArray[np.float64] | None
    outcome_mean: float
    outcome_sd: float
    copy_count: int
    notes: list[str]

    def __len__(self) -> int:
        return len(self.trials)

    @property
    def is_numeric(self) -> bool:
        return self.outcome_kind == "numeric"

    @cached_property
    def has_competing_outputs(self) -> bool:
        """Whether a record has one of several outputs, or seldom more, so that one excludes the others."""
        if self.outcome_kind != "multilabel":
            return self.outcome_kind == "multiclass"
        is_answered = self.responses.sum(axis=1) > self.trials - 0.5
        return bool(is_answered.all() and self.event_counts.sum() <= MAX_COMPETING_LENGTH * self.total_trials)

    @cached_property
    def rows(self) -> NDArray[np.uint32]:
        return np.arange(len(self), dtype=np.uint32)

    @cached_property
    def total_trials(self) -> float:
        return float(self.trials.sum())

    @cached_property
    def presence(self) -> sparse.csr_array:
        """Whether each row holds each input: shape (n_rows, n_inputs)."""
        return self.messages.to_count_matrix().sign().astype(np.float64)

    @cached_property
    def input_counts(self) -> NDArray[np.float64]:
        return self.trials @ self.presence

    @cached_property
    def event_counts(self) -> NDArray[np.float64]:
        """The records with each output; for a numeric outcome, all records."""
        return np.array([self.total_trials]) if self.is_numeric else self.responses.sum(axis=0)

    @cached_property
    def outputs_by_frequency(self) -> NDArray[np.int64]:
        """Output indices, the most frequent first. Ties are broken by content, not by label."""
        tie_breaker = (self.presence @ self.input_counts**2) @ self.responses
        return np.lexsort([tie_breaker, -self.event_counts])

    @cached_property
    def log_lengths(self) -> NDArray[np.float64]:
        """The centred logarithm of each message's length."""
        logarithms = np.log(self.messages.lengths.clip(1))
        return logarithms - logarithms @ self.trials / self.total_trials

    def get_response(self, output: int) -> NDArray[np.float64]:
        """One column of `responses`, dense."""
        entries = slice(*self.responses.indptr[output : output + 2])
        response = np.zeros(len(self))
        response[self.responses.indices[entries]] = self.responses.data[entries]
        return response

    def merge_units(self) -> tuple["Design", NDArray[np.intp], NDArray[np.intp]]:
        """Merge the rows that differ only in their resampling unit, which no likelihood depends on.

        Returns the merged design, the first old row of each new row, and the new row of each old row.
        """
        rows = pd.factorize(self.profiles)[0]
        first_rows, totals = np.unique(rows, return_index=True)[1], build_indicator_matrix(rows).T
        merged = replace(
            self,
            messages=self.messages.take(first_rows),
            trials=totals @ self.trials,
            responses=(totals @ self.responses).tocsc(),
            covariates=self.covariates[first_rows],
            profiles=self.profiles[first_rows],
            units=None,
            squares=None if self.squares is None else totals @ self.squares,
        )
        return merged, first_rows, rows

    def compute_squared_residuals(self, response: NDArray, expected: NDArray) -> NDArray[np.float64]:
        """Sum the squared residuals of each row's records, given the row's `expected` total."""
        squares = response if self.squares is None else self.squares
        return (squares + expected * (expected - 2 * response) / self.trials).clip(0)


def select_event_output(corpus: Corpus) -> str:
    """Choose the output of a yes/no outcome to report: the schema's positive one, else the rarer."""
    labels = corpus.outputs.labels
    if corpus.schema.positive_output in labels:
        return str(corpus.schema.positive_output)
    counts = np.bincount(corpus.outputs.codes, corpus.weights[corpus.outputs.rows], len(labels))
    return str(labels[len(labels) - 1 - counts[::-1].argmin()])


def build_design(corpus: Corpus) -> Design:
    """Merge the records of a filtered corpus. The result does not depend on their order."""
    frames = [frame for frame in (corpus.covariates, corpus.input_values) if frame is not None]
    covariates = pd.concat([pd.DataFrame(index=range(len(corpus))), *frames], axis=1, ignore_index=True)
    corpus, units, fixed_effects, notes = _resolve_units(corpus)
    if fixed_effects is not None:
        covariates[covariates.shape[1]] = pd.Categorical(fixed_effects)

    messages = corpus.inputs if corpus.ordered else corpus.inputs.sort_within_lists()
    profiles = messages.rank_lists()
    for name in covariates:
        profiles = _refine_ranks(profiles, pd.factorize(covariates[name], sort=True)[0] + 1)
    ranks = profiles if units is None else _refine_ranks(profiles, units)
    source_rows = np.zeros(ranks.max(initial=-1) + 1, np.int64)
    source_rows[ranks] = np.arange(len(ranks))
    # Rows of equal length are adjacent, which makes the kernels' inner loops predictable.
    by_length = np.argsort(messages.lengths[source_rows], kind="stable")
    source_rows, rows = source_rows[by_length], np.argsort(by_length)[ranks]
    trials = np.bincount(rows, corpus.weights)

    squares, mean, sd = None, 0.0, 1.0
    if corpus.outcome_values is None:
        responses, outputs = _count_events(corpus, rows, len(trials))
        counts = np.concatenate([responses.data, (trials - responses.sum(axis=1)).clip(0), trials])
        copy_count = _find_copy_count(counts) if len(trials) + responses.nnz >= MIN_COUNTS_FOR_DIVISOR else 1
    else:
        mean = float(np.average(corpus.outcome_values, weights=corpus.weights))
        sd = float(np.sqrt(np.average((corpus.outcome_values - mean) ** 2, weights=corpus.weights))) or 1.0
        values = (corpus.outcome_values - mean) / sd
        counts = np.bincount(_refine_ranks(rows, pd.factorize(values)[0]), corpus.weights)
        copy_count = _find_copy_count(counts) if len(counts) >= MIN_COUNTS_FOR_DIVISOR else 1
        responses = sparse.csc_array(np.bincount(rows, corpus.weights * values)[:, None])
        squares = np.bincount(rows, corpus.weights * values**2) / copy_count
        outputs = pd.Index([corpus.schema.outcome_column or "outcome"], dtype="str")
    if copy_count > 1:
        notes.append(
            f"Every count is a multiple of {copy_count:,}, so records are taken to be copied that often."
        )

    return Design(
        messages=messages.take(source_rows),
        trials=trials / copy_count,
        responses=responses / copy_count,
        outputs=outputs,
        outcome_kind=corpus.outcome_kind,
        ordered=corpus.ordered,
        input_columns=corpus.schema.input_columns,
        covariates=build_covariate_matrix(covariates.iloc[source_rows], trials / copy_count),
        profiles=profiles[source_rows],
        unit=corpus.unit,
        units=None if units is None else units[source_rows],
        squares=squares,
        outcome_mean=mean,
        outcome_sd=sd,
        copy_count=copy_count,
        notes=notes,
    )


def _resolve_units(corpus: Corpus) -> tuple[Corpus, NDArray | None, NDArray | None, list[str]]:
    """Return the corpus with a usable unit, its units, groups to adjust for, and notes on the choice."""
    if corpus.unit == "record":
        return corpus, None, None, []
    units = corpus.get_units()
    unit_count = units.max(initial=-1) + 1
    if unit_count >= MIN_UNITS:
        return corpus, units if unit_count < corpus.record_count else None, None, []
    if corpus.unit == "run":
        return corpus.with_unit("record"), None, None, []
    corpus, inner_units, _, _ = _resolve_units(corpus.with_unit("run" if corpus.ordered else "record"))
    note = f"{unit_count} groups are too few to resample, so they are adjusted for as a covariate."
    return corpus, inner_units, units, [note]


def _refine_ranks(ranks: NDArray, key: NDArray) -> NDArray[np.int64]:
    """Rank densely by `ranks` and then by the non-negative `key`."""
    return np.unique(ranks * (key.max(initial=0) + 1) + key, return_inverse=True)[1]


def _count_events(corpus: Corpus, rows: NDArray, row_count: int) -> tuple[sparse.csc_array, pd.Index]:
    answers = corpus.outputs.drop_duplicates()
    owners, labels = answers.rows, answers.labels
    entries = (corpus.weights[owners].astype(np.float64), (rows.astype(np.int32)[owners], answers.codes))
    responses = sparse.csc_array(entries, (row_count, len(labels)))
    if corpus.outcome_kind == "binary" and len(labels) == 2:
        index = labels.get_loc(select_event_output(corpus))
        return responses[:, [index]], labels[[index]]
    return responses, labels


def _find_copy_count(counts: NDArray) -> int:
    return int(np.gcd.reduce(counts.astype(np.int64)))
