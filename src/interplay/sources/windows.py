"""Sequences as records: the previous steps predict the next one."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from interplay.corpus.lists import LabelLists, compute_offsets, concatenate_ranges
from interplay.corpus.records import Corpus
from interplay.runtime.errors import InputError
from interplay.runtime.resources import require_memory

# The indices that gather a label, the label itself, and the copies that filtering makes.
_BYTES_PER_LABEL = 32


def build_window_corpus(
    items: LabelLists,
    groups: pd.Categorical | ArrayLike | None,
    window: int,
    short_windows: bool = True,
    tally: Mapping[str, int] | None = None,
    drop_empty: bool = True,
) -> Corpus:
    """Build an ordered corpus in which the previous `window` steps, oldest first, predict the next.

    Parameters
    ----------
    items : LabelLists of length n_steps
        The labels of each step. An empty step still occupies its position in a window.
    groups : array-like of shape (n_steps,) or None
        The sequence of each step; None for a single sequence. Steps are in order within their group.
        Groups may interleave, and no window crosses them.
    window : int
        The number of steps in a message.
    short_windows : bool
        Whether to keep the records at the start of a sequence, which have fewer than `window` steps.
    tally : mapping, optional
        Counts to which those of the dropped steps and records are added.
    drop_empty : bool
        Whether to drop records with no input or no output, as the IMMSBM paper does.

    Returns
    -------
    Corpus
        Records group by group. A record's id is the index in `items` of its answer.
    """
    categories = None if groups is None else pd.Categorical(groups)
    order, positions = _order_steps(len(items), categories)
    steps = items.take(order)
    answers = np.flatnonzero(positions >= (1 if short_windows else window))
    messages = _gather_windows(steps, answers, positions[answers], window)

    counts = dict(tally or {})
    if len(answers) < len(steps):
        counts["steps that only start a sequence"] = len(steps) - len(answers)
    if categories is not None:
        categories = categories.rename_categories(categories.categories.astype("str"))[order[answers]]
    corpus = Corpus(
        messages,
        steps.take(answers),
        categories,
        ordered=True,
        ids=order[answers],
        tally=counts,
        drop_empty=drop_empty,
    )
    return corpus.filter() if drop_empty else corpus


def build_trailing_windows(items: LabelLists, groups: pd.Categorical | None, window: int) -> LabelLists:
    """Return, for each step, the `window` steps that end with it: the message that predicts what follows."""
    order, positions = _order_steps(len(items), groups)
    messages = _gather_windows(items.take(order), np.arange(len(items)) + 1, positions + 1, window)
    return messages.take(np.argsort(order))


def _order_steps(step_count: int, groups: pd.Categorical | None) -> tuple[NDArray, NDArray]:
    """Return the indices that make each group contiguous, and each sorted step's position in its group."""
    if groups is not None and len(groups) != step_count:
        raise InputError(f"groups must have {step_count:,} entries, like items; got {len(groups):,}")
    codes = np.zeros(step_count, np.int8) if groups is None else groups.codes
    if (codes < 0).any():
        raise InputError(f"groups must have no missing value; got one at step {np.argmin(codes) + 1:,}")
    sequences = pd.factorize(codes)[0]
    order = np.argsort(sequences, kind="stable")
    return order, np.arange(step_count) - compute_offsets(np.bincount(sequences))[sequences[order]]


def _gather_windows(steps: LabelLists, stops: NDArray, available: NDArray, window: int) -> LabelLists:
    """Concatenate the `min(available, window)` steps before each of `stops`."""
    if window < 1:
        raise InputError(f"window must be at least 1; got {window}")
    starts = steps.offsets[stops - available.clip(max=min(window, len(steps)))]
    lengths = steps.offsets[stops] - starts
    require_memory(_BYTES_PER_LABEL * lengths.sum(), f"a window of {window:,} steps", "use a shorter window")
    return LabelLists(
        steps.codes[concatenate_ranges(starts, lengths)], compute_offsets(lengths), steps.labels
    )
