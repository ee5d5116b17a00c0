"""Quantile bins of a numeric column, labelled by range."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from interplay.corpus.lists import LabelLists

N_BINS = 4
#: An edge may miss its quantile by this fraction of the records, to be a rounder number.
QUANTILE_TOLERANCE = 0.01


def compute_bin_edges(values: NDArray[np.float64], weights: NDArray) -> list[float]:
    """Return the inner edges of at most `N_BINS` non-empty bins of about equal weight. NaN is ignored."""
    is_used = ~np.isnan(values) & (weights > 0)
    distinct, codes = np.unique(values[is_used], return_inverse=True)
    if len(distinct) <= N_BINS:
        return [_round_edge(low, high) for low, high in pairwise(distinct.tolist())]
    # Cut `index` lies between distinct[index] and distinct[index + 1].
    fractions = np.bincount(codes, weights[is_used]).cumsum()[:-1] / weights[is_used].sum()
    edges_by_cut = {}
    for quantile in np.arange(1, N_BINS) / N_BINS:
        errors = np.abs(fractions - quantile)
        cuts = np.flatnonzero(errors <= max(errors.min(), QUANTILE_TOLERANCE))
        edge = _round_edge(float(distinct[cuts[0]]), float(distinct[cuts[-1] + 1]))
        edges_by_cut[np.searchsorted(distinct, edge)] = edge
    return sorted(edges_by_cut.values())


def format_bin_labels(column: str, edges: Sequence[float]) -> list[str]:
    """Return each bin's label, in ascending order: `age=(-inf, 30)`, `age=[30, 45)`, `age=[45, inf)`."""
    bounds = ["-inf", *(repr(float(edge)).removesuffix(".0") for edge in edges), "inf"]
    return [f"{column}={'(' if low == '-inf' else '['}{low}, {high})" for low, high in pairwise(bounds)]


def assign_bins(column: str, values: NDArray[np.float64], edges: Sequence[float]) -> LabelLists:
    """Give each value its bin's label, and NaN no label."""
    is_present = ~np.isnan(values)
    codes = np.searchsorted(edges, values[is_present], side="right")
    return LabelLists.from_codes(codes, is_present, format_bin_labels(column, edges))


def _round_edge(low: float, high: float) -> float:
    """Return a number in (low, high] that has few digits."""
    if low < 0 <= high:
        return 0.0
    midpoint = low / 2 + high / 2
    candidates = (float(f"{value:.{digits}g}") for digits in range(1, 16) for value in (high, midpoint))
    return next((edge for edge in candidates if low < edge <= high and math.isfinite(edge)), high)
