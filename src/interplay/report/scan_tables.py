"""The tables of an interaction test, and the rows that a reader is shown first."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from interplay.report.layout import to_effect_scale

SCAN_TABLES = ("interaction_test", "combinations", "columns", "cells")
FALSE_DISCOVERY_RATE = 0.1
#: A forest plot has up to MAX_FOREST_ROWS findings; rows that are not significant fill it to the minimum.
MIN_FOREST_ROWS, MAX_FOREST_ROWS = 5, 12
MAX_HEAT_MAP_COLUMNS = 42
MIN_Q_VALUE = 1e-300


class Verdict(StrEnum):
    """The values of the column `verdict` in interaction_test.tsv."""

    FOUND = "interaction found"
    NOT_FOUND = "no interaction found"
    TOO_LITTLE = "too little data to tell"


@dataclass(frozen=True)
class ScanTables:
    """The tables of `InteractionResult.to_tables`, in memory or read from a run's directory.

    Attributes
    ----------
    tests : DataFrame
        A row for each order, from 2 upward.
    combinations : DataFrame
        A row for each combination and output, at every order, the most significant first.
    columns : DataFrame
        A row for each set of columns of a categorical table, the most significant first.
    cells : DataFrame
        A row for each pattern of present and absent inputs of a combination.
    """

    tests: pd.DataFrame
    combinations: pd.DataFrame
    columns: pd.DataFrame
    cells: pd.DataFrame

    @classmethod
    def from_mapping(cls, tables: Mapping[str, pd.DataFrame]) -> Self:
        """Take the SCAN_TABLES of `tables`, and merge their orders into one ranking."""
        tests, combinations, columns, cells = (tables[name] for name in SCAN_TABLES)
        effects = to_effect_scale(combinations["estimate"], tests["outcome_kind"].iloc[0] != "numeric")
        combinations = _rank_rows(combinations, np.abs(effects))
        return cls(tests, combinations, _rank_rows(columns, columns["statistic"]), cells)

    @property
    def outcome_kind(self) -> str:
        """One of "binary", "multiclass", "multilabel" and "numeric"."""
        return self.tests["outcome_kind"].iloc[0]

    @property
    def notes(self) -> list[str]:
        """The test's statements of what it skipped or sampled."""
        return [note for note in self.tests["notes"].dropna().unique() if note]

    @property
    def is_ratio(self) -> bool:
        """Whether estimates are factors on the odds; for a numeric outcome they are differences."""
        return self.outcome_kind != "numeric"

    @property
    def estimate_title(self) -> str:
        """The heading of the estimates."""
        return "Odds factor" if self.is_ratio else "Difference"

    @property
    def verdict(self) -> Verdict:
        """FOUND if any order finds an interaction, and otherwise the verdict on pairs."""
        verdicts = list(self.tests["verdict"])
        return Verdict.FOUND if Verdict.FOUND in verdicts else Verdict(verdicts[0])

    @property
    def input_columns(self) -> list[str]:
        """The names input_1 to input_K."""
        return list(self.combinations.filter(regex=r"^input_\d$").columns)

    @cached_property
    def outputs(self) -> list[str]:
        """The outputs that were tested."""
        return list(self.combinations["output"].unique())

    @cached_property
    def findings(self) -> pd.DataFrame:
        """The rows of `combinations` that are significant at FALSE_DISCOVERY_RATE."""
        return self.combinations[self.combinations["q_value"] < FALSE_DISCOVERY_RATE]

    def get_strongest(self, count: int, min_count: int = 0) -> pd.DataFrame:
        """Return the `count` most significant findings, each combination with only its best output.

        Rows that are not significant fill the result up to `min_count`. The added columns are `inputs`
        (a tuple), `effect` (the estimate, as a logarithm if it is a ratio) and `effect_class`.
        """
        candidates = self.combinations.dropna(subset=["estimate", "q_value"])
        rows = candidates.drop_duplicates(self.input_columns).head(count)
        is_significant = rows["q_value"] < FALSE_DISCOVERY_RATE
        effects = to_effect_scale(rows["estimate"], self.is_ratio)
        directions = np.where(effects > 0, "raises", "lowers")
        rows = rows.assign(
            inputs=collect_labels(rows, "input"),
            effect=effects,
            effect_class=np.where(is_significant, directions, "nonsignificant"),
        )
        return rows.head(max(int(is_significant.sum()), min_count))

    def get_column_matrix(self) -> pd.DataFrame:
        """Return the q-values of pairs of columns, as a lower triangle in which NaN is not tested.

        At most MAX_HEAT_MAP_COLUMNS columns are kept, those of the most significant pairs.
        """
        pairs = self.columns[self.columns["order"] == 2]
        if pairs.empty:
            return pd.DataFrame()
        names = pd.unique(pairs[["column_1", "column_2"]].to_numpy().ravel())[:MAX_HEAT_MAP_COLUMNS]
        q_values = pairs.groupby(["column_1", "column_2"])["q_value"].min().unstack()
        q_values = q_values.reindex(index=names, columns=names).astype(float)
        symmetric = q_values.fillna(q_values.T)
        return symmetric.where(np.tri(len(names), k=-1, dtype=bool)).iloc[1:, :-1]


def collect_labels(rows: pd.DataFrame, prefix: str) -> pd.Series:
    """Collect the columns `prefix`_1 to `prefix`_K of each row into a tuple, without missing values."""
    labels = rows.filter(regex=rf"^{prefix}_\d$").to_numpy(object)
    return pd.Series([tuple(row[pd.notna(row)]) for row in labels], rows.index, dtype=object)


def compute_log_significance(q_values: pd.DataFrame) -> pd.DataFrame:
    """Transform `q_values` to -log10(q), which is finite where q underflows to 0."""
    return -q_values.clip(lower=MIN_Q_VALUE).map(np.log10)


def _rank_rows(table: pd.DataFrame, sizes: ArrayLike) -> pd.DataFrame:
    """Sort by significance, and by `sizes` among p-values that underflow to 0."""
    keys = [-np.asarray(sizes, float), table["p_value"].to_numpy(float), table["q_value"].to_numpy(float)]
    return table.iloc[np.lexsort(keys)].reset_index(drop=True)
