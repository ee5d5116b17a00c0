"""Merge the spellings of a label that differ only in case, surrounding spaces or Unicode form."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from interplay.corpus.lists import LabelLists
from interplay.io.text import normalize_label, quote_value
from interplay.sources.tables.read_log import MAX_EXAMPLES, ReadLog

# Case tells alleles (A, a), formulas (CO2, Co2) and genotypes (AaBb, aabb) apart.
_SYMBOL = re.compile(r"[^\w]*\d*[a-zα-ω][\W\d]*[a-z]?[\W\d]*|(?:([a-z])\1\W?)+")


def merge_spellings(
    parts: Sequence[LabelLists], weights: NDArray | None, log: ReadLog, merge_labels: bool | None = None
) -> list[LabelLists]:
    """Give each label its most frequent spelling over all `parts`, without surrounding spaces.

    `weights` has an entry for each row. `merge_labels` is the option: None keeps the case of symbols.
    """
    if merge_labels is False or not parts:
        return list(parts)
    codes, spellings = pd.factorize(parts[0].labels.append([part.labels for part in parts[1:]]), sort=True)
    trimmed_codes, trimmed = pd.factorize(spellings.str.strip(), sort=True)
    keys = _compute_keys(trimmed.tolist(), log, keep_symbols=merge_labels is None)
    key_codes, distinct_keys = pd.factorize(np.array(keys, object))
    if len(distinct_keys) == len(spellings) and trimmed.equals(spellings):
        return list(parts)

    frequencies = np.concatenate([_count_labels(part, weights) for part in parts])
    # A tie goes to the spelling that sorts last, which is the lower-case and the composed one.
    order = np.lexsort((np.bincount(trimmed_codes[codes], frequencies, len(trimmed)), key_codes))
    most_frequent = order[np.bincount(key_codes).cumsum() - 1]
    targets = most_frequent[key_codes][trimmed_codes]

    is_merged = (trimmed[targets] != spellings) & (np.bincount(targets)[targets] > 1)
    examples = [
        f"{quote_value(spellings[index])} into {quote_value(trimmed[targets[index]])}"
        for index in np.flatnonzero(is_merged)[: MAX_EXAMPLES + 1]
    ]
    advice = "turn merge_labels off to keep them apart"
    log.add_change("spellings merged", len(spellings) - len(distinct_keys), examples, advice)
    part_codes = np.split(codes, np.cumsum([len(part.labels) for part in parts[:-1]]))
    return [
        part.rename_labels(trimmed[targets[codes]]) for part, codes in zip(parts, part_codes, strict=True)
    ]


def _count_labels(lists: LabelLists, weights: NDArray | None) -> NDArray:
    code_weights = None if weights is None else np.repeat(weights, lists.lengths)
    return np.bincount(lists.codes, code_weights, len(lists.labels))


def _compute_keys(labels: list[str], log: ReadLog, keep_symbols: bool) -> list[str]:
    """Return a key for each label, equal for the labels to merge."""
    keys = [normalize_label(label) for label in labels]
    if not keep_symbols or len(set(keys)) == len(keys):
        return keys
    # These are answers and not symbols.
    words = {"no"} if "yes" in keys else {"f", "m"} if set(keys) == {"f", "m"} else set()
    symbols: dict[str, set[str]] = {}
    for index in np.flatnonzero(pd.Index(keys).duplicated(keep=False)):
        if _SYMBOL.fullmatch(keys[index]) and keys[index] not in words:
            spelling = unicodedata.normalize("NFKC", labels[index])
            symbols.setdefault(keys[index], set()).add(spelling)
            keys[index] = spelling
    examples = [" and ".join(map(quote_value, sorted(group))) for group in symbols.values() if len(group) > 1]
    advice = "turn merge_labels on to merge them"
    log.add_change("symbols kept apart by case", len(examples), examples, advice)
    return keys
