"""The result of an interaction test. Importing this module loads no compiled kernel."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from interplay.regression.scales import Scale
from interplay.report.display import InteractionResultDisplay

#: A row is shown as a finding if its q-value is below this.
FINDING_Q_VALUE = 0.1
MAX_PAIR_Q_VALUE = 0.5
#: `to_tables` keeps this many rows of each order.
MAX_TABLE_ROWS = 100_000
ORDER_TITLES = {1: "single inputs", 2: "pairs", 3: "triples", 4: "sets of four"}


class Verdict(StrEnum):
    FOUND = "interaction found"
    NOT_FOUND = "no interaction found"
    TOO_LITTLE = "too little data to tell"

    def __repr__(self) -> str:
        return repr(self.value)


class PredictionGain(NamedTuple):
    """The held-out log-likelihood that the combinations of one order add, in nats per record."""

    gain: float = np.nan
    low: float = np.nan
    high: float = np.nan
    perplexity_without: float = np.nan
    perplexity_with: float = np.nan
    test_answers: int = 0
    test_units: int = 0
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, repr=False, eq=False)
class InteractionResult(InteractionResultDisplay):
    """Whether combinations of `order` inputs add to those of fewer, and which do.

    Attributes
    ----------
    order : int
        2 asks whether pairs add to single inputs, 3 whether triples add to pairs, and so on.
    verdict : Verdict
        A string: "interaction found", "no interaction found" or "too little data to tell".
    p_value : float
        The global test, a weighted Bonferroni combination of `p_scan`, `p_columns` and `p_weak`.
    p_scan, p_columns, p_weak : float
        Simes' test over the combinations and over the sets of columns, and the cross-fitted test of many
        weak interactions. NaN where one does not apply.
    scale : Scale
        The null that was used.
    detectable_effect : float
        The odds factor (for a numeric outcome, the amount) that the scan would detect with 80% power in a
        typical combination.
    combinations : DataFrame
        The scan at `order`: see `scan_interactions`.
    columns : DataFrame
        For a categorical table: `column_1` to `column_k`, `output`, `statistic`, `df`, `p_value`, `q_value`.
    cells : DataFrame
        A row for each pattern of present and absent inputs of each row of `combinations`.
    unit : str
        The resampling unit: "record", "group" or "run".
    dispersion : float
        The factor by which copied records inflate variances.
    records, tests : int
        The numbers of records and of (combination, output) hypotheses.
    notes : list of str
        What was limited or adjusted.
    below : InteractionResult or None
        The test of the order below.
    """

    order: int
    verdict: Verdict
    p_value: float
    p_scan: float
    p_columns: float
    p_weak: float
    scale: Scale
    outcome_kind: str
    detectable_effect: float
    combinations: pd.DataFrame
    columns: pd.DataFrame
    cells: pd.DataFrame
    unit: str
    dispersion: float
    records: int
    tests: int
    notes: list[str]
    below: "InteractionResult | None"
    #: Returns the gain of an order. It fits a blend, so it is called only when the gain is asked for.
    measure_gain: Callable[[int], PredictionGain]

    def __repr__(self) -> str:
        question = f"Do {ORDER_TITLES[self.order]} add to {ORDER_TITLES[self.order - 1]}?"
        evidence = f"p = {self.p_value:.2g}" if self.p_value > 1e-300 else "p < 1e-300"
        details = f"{evidence}; {self.scale} scale; {self.records:,} records"
        text = f"{question} {self.verdict.capitalize()} ({details})."
        if self.verdict == Verdict.FOUND or not np.isfinite(self.detectable_effect):
            return text
        effect = "a difference" if self.outcome_kind == "numeric" else "an odds factor"
        return f"{text} In a typical combination, {effect} of {self.detectable_effect:.3g} could be detected."

    @property
    def gain(self) -> float:
        """The held-out log-likelihood that this order adds, in nats per record; computed on first use."""
        return self.measure_gain(self.order).gain

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% confidence interval of `gain`."""
        gain = self.measure_gain(self.order)
        return gain.low, gain.high

    @property
    def findings(self) -> pd.DataFrame:
        """The rows of `combinations` with a q-value below 0.1."""
        return self.combinations[self.combinations["q_value"] < FINDING_Q_VALUE]

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """The scan at order 2, up to a q-value of 0.5, with `lift`: observed over expected."""
        if self.below is not None:
            return self.below.pairs
        pairs = self.combinations[self.combinations["q_value"] < MAX_PAIR_Q_VALUE].copy()
        pairs.insert(pairs.columns.get_loc("estimate"), "lift", pairs["observed"] / pairs["expected"])
        return pairs

    def list_orders(self) -> "list[InteractionResult]":
        """List the results of every order, from 2 up to this one."""
        return [self] if self.below is None else [*self.below.list_orders(), self]

    def to_frame(self, include_gain: bool = True) -> pd.DataFrame:
        """Return a row for this order and for each below it."""
        return pd.DataFrame([result._to_row(include_gain) for result in self.list_orders()])

    def to_tables(self, include_gain: bool = True) -> dict[str, pd.DataFrame]:
        """Return the tables interaction_test, pairs, combinations, columns and cells, for every order.

        The column `combination` joins `cells` to `combinations`. Without `include_gain`, no blend is fitted
        and the columns of the gain are NaN.
        """
        results, combinations, cells, first_id = self.list_orders(), [], [], 0
        for result in results:
            rows = result.combinations.head(MAX_TABLE_ROWS)
            combinations.append(rows.assign(combination=first_id + np.arange(len(rows)), order=result.order))
            listed_cells = result.cells[result.cells["combination"] < len(rows)]
            cells.append(listed_cells.assign(combination=listed_cells["combination"] + first_id))
            first_id += len(rows)
        columns = [result.columns.assign(order=result.order) for result in results]
        return {
            "interaction_test": self.to_frame(include_gain),
            "pairs": self.pairs.head(MAX_TABLE_ROWS),
            "combinations": pd.concat(combinations, ignore_index=True)[
                ["combination", "order", *self.combinations]
            ],
            "columns": pd.concat(columns, ignore_index=True)[["order", *self.columns]],
            "cells": pd.concat(cells, ignore_index=True),
        }

    def _to_row(self, include_gain: bool) -> dict[str, object]:
        gain = (self.measure_gain(self.order) if include_gain else PredictionGain())._asdict()
        notes = [*self.notes, *gain.pop("notes")]
        if len(self.combinations) > MAX_TABLE_ROWS:
            notes.append(f"The tables keep the first {MAX_TABLE_ROWS:,} of {len(self.combinations):,} rows.")
        row = {
            "order": self.order,
            "verdict": str(self.verdict),
            "p_value": self.p_value,
            "scale": str(self.scale),
        }
        names = ["outcome_kind", "detectable_effect", "unit", "records", "tests"]
        names += ["p_scan", "p_columns", "p_weak", "dispersion"]
        row |= {name: getattr(self, name) for name in names}
        return row | gain | {"findings": len(self.findings), "notes": " ".join(notes)}
