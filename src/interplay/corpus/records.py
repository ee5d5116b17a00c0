"""The Corpus: records of message → answer, which every source yields."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from interplay.corpus.lists import LabelLists
from interplay.corpus.schema import Schema
from interplay.corpus.splitting import SplitBy, draw_holdout_counts, number_units
from interplay.corpus.storage import parse_fields, write_fields
from interplay.io.files import PathLike
from interplay.runtime.errors import InputError

OutcomeKind = Literal["binary", "multiclass", "multilabel", "numeric"]

#: The fields that hold one entry for each row.
ROW_FIELDS = ("inputs", "outputs", "groups", "ids", "counts", "covariates", "input_values", "outcome_values")


@dataclass(frozen=True, eq=False, repr=False)
class Corpus:
    """Records of a message (input labels, possibly none) and its answer (output labels, possibly none).

    Rows keep the order of their source, and `len` counts rows. A row stands for `counts[row]` records.
    Two corpora are equal if they hold the same records; row order matters only if they are `ordered`.

    Attributes
    ----------
    inputs, outputs : LabelLists
        The messages and the answers, in order and with repeats.
    groups : Categorical of shape (n_rows,), optional
        The playlist, user or thread of each row.
    ordered : bool
        Whether position in a message is meaningful, as in windows and feeds.
    ids : ndarray of shape (n_rows,), optional
        The source's integer id of each row. The default is the row index.
    tally : mapping
        Counts of what was read, merged and dropped, in the order that it happened.
    synthetic : bool
        Whether the records were generated.
    counts : ndarray of shape (n_rows,), optional
        Positive integer frequency weights. The default is 1 for each row.
    covariates : DataFrame with n_rows rows, optional
        Float or categorical columns to adjust for. NaN is missing.
    input_values : DataFrame with n_rows rows, optional
        The raw values of numeric input columns, whose labels are quantile bins. NaN is missing.
    outcome_values : ndarray of shape (n_rows,), optional
        The raw values of a numeric outcome, whose labels are quantile bins.
    unit : {"record", "group", "run"}
        The resampling unit, which every split, validation and test keeps whole. "auto" resolves to
        "group" if there are groups, else "run" (a contiguous block of rows) if `ordered`, else "record".
    drop_empty : bool
        Whether `filter` drops records with no input or no output, as the IMMSBM paper does.
    schema : Schema
        How the labels relate to the columns of the source table.
    """

    inputs: LabelLists
    outputs: LabelLists
    groups: pd.Categorical | None = None
    ordered: bool = False
    ids: NDArray[np.int64] | None = None
    tally: Mapping[str, int] = field(default_factory=dict)
    synthetic: bool = False
    counts: NDArray[np.int64] | None = None
    covariates: pd.DataFrame | None = None
    input_values: pd.DataFrame | None = None
    outcome_values: NDArray[np.float64] | None = None
    unit: SplitBy = "auto"
    drop_empty: bool = False
    schema: Schema = field(default_factory=Schema)

    def __post_init__(self) -> None:
        for name in ROW_FIELDS:
            if (column := getattr(self, name)) is not None and len(column) != len(self):
                raise InputError(f"{name} must have {len(self):,} rows, like inputs; got {len(column):,}")
        if self.unit not in get_args(SplitBy):
            raise InputError(f"by must be one of {get_args(SplitBy)}; got {self.unit!r}")
        if self.unit == "group" and self.groups is None:
            raise InputError("by='group' needs the option group; the corpus has no groups")
        if self.unit == "auto":
            unit = "group" if self.groups is not None else "run" if self.ordered else "record"
            object.__setattr__(self, "unit", unit)

    @classmethod
    def from_lists(
        cls,
        messages: Iterable[Any],
        answers: Iterable[Any],
        groups: Iterable[Any] | None = None,
        ordered: bool = False,
    ) -> Self:
        """Build a corpus from one list of labels, or one label, per message and per answer.

        Parameters
        ----------
        messages, answers : iterable of length n_rows
        groups : iterable of length n_rows, optional
            The group of each row, which becomes the resampling unit.
        ordered : bool
            Whether position in a message is meaningful.
        """
        categories = None if groups is None else pd.Categorical(pd.array(list(groups), dtype="str"))
        return cls(LabelLists.from_lists(messages), LabelLists.from_lists(answers), categories, ordered)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a file that `save` wrote, in this release or an earlier one."""
        return cls(**parse_fields(str(path), Path(path).read_bytes()))

    def save(self, path: PathLike) -> None:
        """Write the corpus as Parquet, with a row for each row."""
        write_fields(path, vars(self.compact()))

    def __len__(self) -> int:
        return len(self.inputs)

    def __repr__(self) -> str:
        parts = [f"{self.record_count:,} records", f"{len(self.inputs.labels):,} inputs"]
        parts.append(f"{len(self.outputs.labels):,} outputs")
        if self.groups is not None:
            parts.append(f"{len(self.groups.unique()):,} groups")
        return f"Corpus({', '.join(parts + ['ordered'] * self.ordered + ['synthetic'] * self.synthetic)})"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Corpus):
            return NotImplemented
        return (
            (self.ordered, self.unit, self.record_count) == (other.ordered, other.unit, other.record_count)
            and self.schema.input_columns == other.schema.input_columns
            and self._to_canonical_frame().equals(other._to_canonical_frame())
        )

    def __hash__(self) -> int:
        return hash((self.record_count, int(self.weights @ self.inputs.lengths)))

    @property
    def messages(self) -> list[list[str]]:
        """The input labels of each row."""
        return self.inputs.to_lists()

    @property
    def answers(self) -> list[list[str]]:
        """The output labels of each row."""
        return self.outputs.to_lists()

    @property
    def record_ids(self) -> NDArray[np.int64]:
        """The id of each row."""
        return np.arange(len(self)) if self.ids is None else self.ids

    @property
    def weights(self) -> NDArray[np.int64]:
        """The number of records that each row stands for."""
        return np.ones(len(self), np.int64) if self.counts is None else self.counts

    @property
    def record_count(self) -> int:
        """The number of records, which is the sum of `weights`."""
        return len(self) if self.counts is None else int(self.counts.sum())

    @cached_property
    def outcome_kind(self) -> OutcomeKind:
        """The outcome's type: "numeric", "binary" or "multiclass" (one label per answer), or "multilabel"."""
        if self.outcome_values is not None:
            return "numeric"
        if (self.outputs.lengths == 1).all() or (self.outputs.drop_duplicates().lengths == 1).all():
            return "binary" if len(self.outputs.labels) <= 2 else "multiclass"
        return "multilabel"

    def take(self, rows: NDArray) -> Self:
        """Select rows by index or by boolean mask. The vocabularies stay the same."""
        columns: dict[str, Any] = {"ids": self.record_ids[rows]}
        for name in ROW_FIELDS:
            column = getattr(self, name)
            if isinstance(column, LabelLists):
                columns[name] = column.take(rows)
            elif isinstance(column, pd.DataFrame):
                columns[name] = column.iloc[rows].reset_index(drop=True)
            elif column is not None:
                columns[name] = column[rows]
        return replace(self, **columns)

    def with_counts(self, counts: NDArray[np.int64]) -> Self:
        """Give each row a new count, and drop the rows whose count is 0."""
        return replace(self, counts=counts if counts.max(initial=0) > 1 else None).take(counts > 0)

    def with_unit(self, by: SplitBy) -> Self:
        """Override the resampling unit; "auto" keeps it."""
        return self if by == "auto" else replace(self, unit=by)

    def compact(self) -> Self:
        """Remove the unused labels from both vocabularies."""
        return replace(self, inputs=self.inputs.compact(), outputs=self.outputs.compact())

    def recode(self, inputs: pd.Index, outputs: pd.Index) -> Self:
        """Map the records to other vocabularies, without the labels that those lack."""
        return replace(self, inputs=self.inputs.recode(inputs), outputs=self.outputs.recode(outputs))

    def filter(
        self, min_input_count: int = 1, min_output_count: int = 1, max_message_length: int | None = None
    ) -> Self:
        """Drop rare labels and overlong messages, and count them in `tally`.

        A record that loses its single outcome is dropped. Other records with an empty side are dropped only
        if `drop_empty` is set.

        Parameters
        ----------
        min_input_count, min_output_count : int
            The number of records in which a label must occur.
        max_message_length : int, optional
            The largest number of inputs in a record that is kept.
        """
        dropped: Counter[str] = Counter()

        def select_frequent_labels(lists: LabelLists, min_count: int, side: str) -> pd.Index:
            if min_count <= 1:
                return lists.labels
            is_frequent = self.weights @ lists.to_count_matrix().sign() >= min_count
            dropped[f"{side} labels dropped: in fewer than {min_count} records"] = int((~is_frequent).sum())
            return lists.labels[is_frequent]

        corpus = self.recode(
            select_frequent_labels(self.inputs, min_input_count, "input"),
            select_frequent_labels(self.outputs, min_output_count, "output"),
        )
        needs_output = self.drop_empty or self.outcome_kind != "multilabel"
        keep_mask = np.ones(len(self), bool)
        for reason, drop_mask in {
            "no input": (corpus.inputs.lengths == 0) & self.drop_empty,
            "no output": (corpus.outputs.lengths == 0) & needs_output,
            f"more than {max_message_length} inputs": corpus.inputs.lengths > (max_message_length or np.inf),
        }.items():
            dropped[f"records dropped: {reason}"] = int(self.weights[keep_mask & drop_mask].sum())
            keep_mask &= ~drop_mask
        tally = {**self.tally, **{key: self.tally.get(key, 0) + count for key, count in (+dropped).items()}}
        return replace((corpus if keep_mask.all() else corpus.take(keep_mask)).compact(), tally=tally)

    def rank_rows(self) -> NDArray[np.int64]:
        """Rank the rows by content, densely from 0: equal rows share a rank, whatever the row order."""
        inputs = self.inputs if self.ordered else self.inputs.sort_within_lists()
        keys = [inputs.rank_lists(), self.outputs.sort_within_lists().rank_lists()]
        keys += [_rank_values(values) for values in self._get_value_columns().values()]
        ranks = keys[0]
        for key in keys[1:]:  # Ranking after each key keeps the combined key from overflowing.
            ranks = np.unique(ranks * (key.max(initial=0) + 1) + key, return_inverse=True)[1]
        return ranks

    def aggregate(self) -> Self:
        """Merge equal rows into counts, in an order that depends on their content alone.

        Fits and tests start from this form, so their cost follows the distinct rows and their result does
        not depend on row order. A corpus whose row order matters (`ordered`, or split by run) is unchanged.
        """
        if self.ordered or self.unit == "run":
            return self
        _, first_rows, ranks = np.unique(self.rank_rows(), return_index=True, return_inverse=True)
        merged = self.take(first_rows)
        return replace(
            merged,
            inputs=merged.inputs.sort_within_lists(),
            outputs=merged.outputs.sort_within_lists(),
            ids=None,
            counts=np.bincount(ranks, self.weights).astype(np.int64),
        )

    def get_units(self) -> NDArray[np.int64]:
        """Number each row's resampling unit, from 0. Under "record", a row with a count is several units."""
        return number_units(self)

    def split(
        self,
        test_size: float = 0.1,
        random_state: int | None = 0,
        by: SplitBy = "auto",
        test_ids: Iterable[int] | None = None,
    ) -> tuple[Self, Self]:
        """Split into training and test records, keeping each resampling unit whole.

        Parameters
        ----------
        test_size : float in (0, 1)
            The fraction of records to hold out.
        random_state : int or None
            The seed of the draw.
        by : {"auto", "record", "group", "run"}
            The resampling unit; "auto" is the corpus's own.
        test_ids : iterable of int, optional
            The ids of the test rows, instead of a random draw.

        Returns
        -------
        train, test : Corpus
            Each with a vocabulary of only its own labels.
        """
        corpus = self.with_unit(by)
        if test_ids is None:
            test_counts = draw_holdout_counts(corpus, test_size, random_state)
        else:
            is_test = np.isin(self.record_ids, np.fromiter(test_ids, np.int64))
            if is_test.all() or not is_test.any():
                raise InputError(
                    f"test_ids must match some but not all of the {len(self):,} rows; got {is_test.sum():,}"
                )
            test_counts = self.weights * is_test
        train, test = corpus.with_counts(self.weights - test_counts), corpus.with_counts(test_counts)
        return train.compact(), test.compact()

    def _get_value_columns(self) -> dict[tuple[str, str], Any]:
        """Every column beside the labels that tells two records apart."""
        columns = {("groups", ""): self.groups, ("outcome_values", ""): self.outcome_values}
        for part in ("covariates", "input_values"):
            if (frame := getattr(self, part)) is not None:
                columns |= {(part, name): frame[name] for name in frame}
        return {key: values for key, values in columns.items() if values is not None}

    def _to_canonical_frame(self) -> pd.DataFrame:
        corpus = self.compact().aggregate()
        columns = {str(key): np.asarray(values) for key, values in corpus._get_value_columns().items()}
        return pd.DataFrame(
            {"inputs": corpus.messages, "outputs": corpus.answers, "count": corpus.weights, **columns}
        )


def _rank_values(values: Any) -> NDArray[np.int64]:
    """Dense ranks by value; 0 is missing. A categorical's own order may be that of the rows."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        values = pd.Categorical(values)
        values = values.reorder_categories(values.categories.sort_values())
    return pd.factorize(values, sort=True)[0] + 1
