"""Join replies to their parents: the parent's terms are the message, and the reply's the answer."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from interplay.corpus.lists import LabelLists
from interplay.corpus.records import Corpus
from interplay.settings.reddit import ReplySettings
from interplay.sources.reddit.step_files import TERM_SCHEMA, read_step_files


def build_reply_corpus(terms_path: Path, settings: ReplySettings) -> Corpus:
    """Build a record for each reply, grouped by thread, from the file that `extract_terms` wrote."""
    table, tally = read_step_files([terms_path], TERM_SCHEMA)
    term_lists = table["terms"].combine_chunks()
    tally["comments kept"] = len(table)
    tally["comments deleted or removed"] = term_lists.null_count
    messages, answers = _filter_terms(term_lists, settings, tally)

    ids = table["id"].to_numpy()
    parent_rows = pd.Index(ids).get_indexer(pd.Index(table["parent"].fill_null(-1).to_numpy()))
    is_deleted = term_lists.is_null().to_numpy(zero_copy_only=False)
    is_long = messages.lengths > (settings.max_terms or np.inf)
    keep_mask = table["parent"].is_valid().to_numpy()
    tally["replies to a comment"] = int(keep_mask.sum())
    for reason, drop_mask in {
        "parent not among the comments": (parent_rows < 0) | (parent_rows == np.arange(len(ids))),
        "it or its parent deleted or removed": is_deleted | is_deleted[parent_rows],
        f"it or its parent has more than {settings.max_terms} terms": is_long | is_long[parent_rows],
        "no term in the parent": messages.lengths[parent_rows] == 0,
        "no term in the reply": answers.lengths == 0,
    }.items():
        tally[f"replies dropped: {reason}"] = int((keep_mask & drop_mask).sum())
        keep_mask = keep_mask & ~drop_mask

    thread_keys = _find_thread_keys(table["thread"].fill_null(-1).to_numpy(), ids, parent_rows)
    return Corpus(
        messages.take(parent_rows[keep_mask]),
        answers.take(keep_mask).drop_duplicates(),
        _name_threads(thread_keys[keep_mask]),
        ids=ids[keep_mask],
        tally={key: count for key, count in tally.items() if count or "dropped" not in key},
        drop_empty=True,
    ).compact()


def _filter_terms(
    term_lists: pa.ListArray, settings: ReplySettings, tally: dict[str, int]
) -> tuple[LabelLists, LabelLists]:
    """Return each comment's labels as a message, and as an answer."""
    texts, kinds, quoted = term_lists.flatten().flatten()
    rows = pc.list_parent_indices(term_lists).to_numpy()
    encoded = texts.dictionary_encode()
    codes, labels = encoded.indices.to_numpy(), encoded.dictionary.to_pylist()

    is_skipped = pc.is_in(kinds, pa.array(settings.skip_kinds, pa.string())).to_numpy(zero_copy_only=False)
    counts = np.bincount(codes[~is_skipped], minlength=len(labels))
    is_rare = (counts > 0) & (counts < settings.min_count)
    tally["terms found"] = len(labels)
    tally["terms dropped: of a skipped kind"] = int((counts == 0).sum())
    tally[f"terms dropped: fewer than {settings.min_count} occurrences"] = int(is_rare.sum())

    def select_terms(mask: NDArray[np.bool_]) -> LabelLists:
        return LabelLists.from_codes(codes[mask], np.bincount(rows[mask], minlength=len(term_lists)), labels)

    message_mask = ~is_skipped & ~is_rare[codes]
    answer_mask = message_mask & (settings.keep_quotes | ~quoted.to_numpy(zero_copy_only=False))
    return select_terms(message_mask), select_terms(answer_mask)


def _find_thread_keys(thread_ids: NDArray, ids: NDArray, parent_rows: NDArray) -> NDArray:
    """Each comment's submission id or, where that is unknown, the complement of its oldest ancestor's id."""
    root_rows = np.where((thread_ids < 0) & (parent_rows >= 0), parent_rows, np.arange(len(ids)))
    for _ in range(len(ids).bit_length()):  # Pointer doubling.
        root_rows = root_rows[root_rows]
    return np.where(thread_ids < 0, ~ids, thread_ids)[root_rows]


def _name_threads(thread_keys: NDArray) -> pd.Categorical:
    codes, keys = pd.factorize(thread_keys)
    names = [f"t1_{np.base_repr(~key, 36)}" if key < 0 else f"t3_{np.base_repr(key, 36)}" for key in keys]
    return pd.Categorical(pd.array(names, dtype="str")[codes]).rename_categories(str.lower)
