"""Design matrices of messages, with their covariates and the raw values of numeric inputs."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from interplay.corpus.lists import LabelLists, compute_offsets
from interplay.corpus.predictor import ValuedMessages
from interplay.io.storage import State

#: Trees split a numeric column at up to this many quantiles; a regression has a spline with these knots.
MAX_THRESHOLDS, SPLINE_KNOTS = 127, 6


@dataclass(frozen=True, eq=False)
class NumericColumn:
    """The encoding of a numeric covariate or input.

    Attributes
    ----------
    name : str
    thresholds, knots : ndarray
        The split points of the trees, and the knots of the regressions' linear spline; both increasing.
    median, scale : float
        The centre and the standard deviation.
    label_medians : ndarray of shape (n_inputs,)
        For each bin label of the column, the median of its values; NaN for every other input.
    """

    name: str
    thresholds: NDArray[np.float64]
    knots: NDArray[np.float64]
    median: float
    scale: float
    label_medians: NDArray[np.float64]

    @classmethod
    def from_values(cls, values: pd.Series, weights: NDArray, label_medians: NDArray) -> Self:
        """Derive the encoding from the finite training values and their record counts."""

        def compute_quantiles(count: int) -> NDArray[np.float64]:
            levels = np.linspace(0, 1, count)
            return np.quantile(values, levels, weights=weights, method="inverted_cdf")

        distinct = np.unique(values)
        lower = distinct if len(distinct) <= MAX_THRESHOLDS else np.unique(compute_quantiles(MAX_THRESHOLDS))
        thresholds = (lower[:-1] + distinct[np.searchsorted(distinct, lower[:-1], "right")]) / 2
        variance = np.average((values - np.average(values, weights=weights)) ** 2, weights=weights)
        knots, median = np.unique(compute_quantiles(SPLINE_KNOTS)), compute_quantiles(3)[1]
        return cls(str(values.name), thresholds, knots, median, float(variance**0.5), label_medians)

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Build the column that `to_state` described."""
        return cls(*(state[key] for key in ("name", "thresholds", "knots", "median", "scale", "labels")))

    def to_state(self) -> State:
        """Describe the column for a stored file."""
        return {
            "name": self.name,
            "thresholds": self.thresholds,
            "knots": self.knots,
            "median": self.median,
            "scale": self.scale,
            "labels": self.label_medians,
        }

    def impute_values(self, messages: LabelLists) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """Return each value, else the median of its bin label or its column; and where it is missing."""
        values = _get_column(messages, self.name).to_numpy(float, copy=True)
        is_missing = ~np.isfinite(values)
        if is_missing.any():
            fallbacks, medians = np.full(len(messages), np.nan), self.label_medians[messages.codes]
            fallbacks[messages.rows[~np.isnan(medians)]] = medians[~np.isnan(medians)]
            values[is_missing] = fallbacks[is_missing]
        is_missing = np.isnan(values)
        return np.where(is_missing, self.median, values), is_missing

    def build_spline_basis(self, messages: LabelLists) -> sparse.csr_array:
        """Columns: the standardised value, whether it is missing, and a hat function for each knot."""
        values, is_missing = self.impute_values(messages)
        # Values beyond the training range predict like its ends.
        standardized = (values.clip(self.knots[0], self.knots[-1]) - self.median) / self.scale
        hats = [np.interp(values, self.knots, heights) for heights in np.eye(len(self.knots))]
        return sparse.csr_array(np.column_stack([standardized, is_missing, *hats]), dtype=np.float32)

    def build_bins(self, messages: LabelLists) -> sparse.csr_array:
        """Columns: the highest threshold that the value exceeds, one-hot; and whether it is missing."""
        values, is_missing = self.impute_values(messages)
        bins = _encode_one_hot(np.searchsorted(self.thresholds, values) - 1, len(self.thresholds))
        return sparse.hstack([bins, _encode_one_hot(is_missing - 1, 1)], format="csr")


@dataclass(frozen=True, eq=False)
class FeatureEncoder:
    """Turns messages into the features of the regressions and the trees.

    Attributes
    ----------
    ordered : bool
        Whether the first and the last input of a message have features of their own.
    categorical : dict
        For each categorical covariate, the fraction of the training records at each level.
    numeric : list of NumericColumn
    """

    ordered: bool
    categorical: dict[str, dict[str, float]]
    numeric: list[NumericColumn]

    @classmethod
    def from_messages(
        cls, messages: LabelLists, weights: NDArray, ordered: bool, input_columns: dict[str, str]
    ) -> Self:
        """Derive the encoding from training rows; `input_columns` maps a label to its column."""
        encoder = cls(ordered, {}, [])
        label_columns = messages.labels.map(input_columns)
        for name, values in messages.values.items() if isinstance(messages, ValuedMessages) else ():
            if values.nunique() < 2:
                continue
            if not pd.api.types.is_numeric_dtype(values):
                counts = pd.Series(weights).groupby(values.astype("str").array).sum()
                encoder.categorical[name] = (counts / counts.sum()).to_dict()
            else:
                is_finite = np.isfinite(values).to_numpy()
                is_bin = (label_columns == name)[messages.codes]
                medians = values.iloc[messages.rows[is_bin]].groupby(messages.codes[is_bin]).median()
                label_medians = medians.reindex(range(len(messages.labels))).to_numpy(float)
                column = NumericColumn.from_values(values[is_finite], weights[is_finite], label_medians)
                encoder.numeric.append(column)
        return encoder

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Build the encoder that `to_state` described."""
        categorical = {name: dict(levels) for name, levels in state["categorical"]}
        return cls(state["ordered"], categorical, list(map(NumericColumn.from_state, state["numeric"])))

    def to_state(self) -> State:
        """Describe the encoder for a stored file. Users' names are values there, never keys."""
        return {
            "ordered": self.ordered,
            "categorical": [(name, list(levels.items())) for name, levels in self.categorical.items()],
            "numeric": [column.to_state() for column in self.numeric],
        }

    @property
    def label_block_count(self) -> int:
        """The features start with this many blocks of one column per input."""
        return 3 if self.ordered else 1

    def encode_discrete_features(self, messages: LabelLists) -> sparse.csr_array:
        """Columns: each input's count; if ordered, the first and the last input; each covariate level."""
        blocks = [messages.to_count_matrix()]
        if self.ordered:
            is_filled = messages.lengths > 0
            for entries in (messages.offsets[:-1], messages.offsets[1:] - 1):
                ends = LabelLists(
                    messages.codes[entries[is_filled]], compute_offsets(is_filled), messages.labels
                )
                blocks.append(ends.to_count_matrix())
        for name, levels in self.categorical.items():
            codes = pd.Index(levels, dtype="str").get_indexer(_get_column(messages, name).astype("str"))
            # The code -1 of a missing or new level selects the last row, which averages the known levels.
            fractions = sparse.csr_array(np.array([list(levels.values())], np.float32))
            encodings = sparse.vstack(
                [sparse.eye_array(len(levels), dtype=np.float32), fractions], format="csr"
            )
            blocks.append(encodings[codes])
        return stack_columns(blocks)

    def encode_linear_features(self, messages: LabelLists) -> sparse.csr_array:
        """The discrete features, then the spline basis of each numeric column."""
        splines = [column.build_spline_basis(messages) for column in self.numeric]
        return stack_columns([self.encode_discrete_features(messages), *splines])


@dataclass(frozen=True, eq=False)
class Indicators:
    """Distinct discrete features as 0/1 columns, complemented where that makes them sparser.

    Attributes
    ----------
    plain, complemented : ndarray of int
        Columns of `FeatureEncoder.encode_discrete_features`.
    """

    plain: NDArray[np.intp]
    complemented: NDArray[np.intp]

    @classmethod
    def from_features(cls, features: sparse.csr_array, max_count: int) -> Self:
        """Keep the most balanced columns. The two levels of a yes/no column give one indicator."""
        present, row_count = (features > 0.5).T.astype(np.int64), features.shape[0]
        row_keys = np.random.default_rng(0).integers(2**63 // row_count, size=row_count)
        counts, hashes = present.sum(axis=1), present @ row_keys
        is_dense = counts > row_count / 2
        distinct = np.unique(np.minimum(hashes, row_keys.sum() - hashes), return_index=True)[1]
        minority_counts = np.minimum(counts, row_count - counts)
        varying = np.sort(distinct[minority_counts[distinct] > 0])
        columns = np.sort(varying[np.argsort(-minority_counts[varying], kind="stable")[:max_count]])
        return cls(columns[~is_dense[columns]], columns[is_dense[columns]])

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Build the indicators that `to_state` described."""
        return cls(state["plain"], state["complemented"])

    def to_state(self) -> State:
        """Describe the indicators for a stored file."""
        return {"plain": self.plain, "complemented": self.complemented}

    def transform(self, features: sparse.csr_array) -> sparse.csr_array:
        """Return the 0/1 matrix, with sorted indices."""
        present = features > 0.5
        absent = sparse.csr_array(~present[:, self.complemented].toarray())
        return stack_columns([present[:, self.plain], absent]).astype(np.float32).sorted_indices()


def match_tuples(present: sparse.csr_array, tuples: NDArray) -> sparse.csr_array:
    """Mark the rows of the 0/1 matrix `present` that hold each tuple of distinct columns."""
    tuple_count, order = tuples.shape
    members = sparse.csr_array(
        (np.ones(tuples.size, np.float32), tuples.ravel(), np.arange(tuple_count + 1) * order),
        (tuple_count, present.shape[1]),
    ).T.tocsr()
    # Partial matches far outnumber full ones, so they exist for a block of rows at a time.
    block_size = max(1, 4_000_000 // max(tuple_count, 1))
    blocks = []
    for start in range(0, max(present.shape[0], 1), block_size):
        matches = present[start : start + block_size] @ members
        matches.data = (matches.data == order).astype(np.float32)
        matches.eliminate_zeros()
        blocks.append(matches.copy())
    return sparse.vstack(blocks, format="csr")


def stack_columns(blocks: list[sparse.csr_array]) -> sparse.csr_array:
    """Join matrices side by side."""
    return blocks[0] if len(blocks) == 1 else sparse.hstack(blocks, format="csr")


def _get_column(messages: LabelLists, name: str) -> pd.Series:
    if isinstance(messages, ValuedMessages) and name in messages.values:
        return messages.values[name]
    return pd.Series(np.full(len(messages), np.nan))


def _encode_one_hot(codes: NDArray, width: int) -> sparse.csr_array:
    """A negative code gives a row of zeros."""
    is_known = codes >= 0
    values = np.ones(is_known.sum(), np.float32)
    return sparse.csr_array((values, codes[is_known], compute_offsets(is_known)), (len(codes), width))
