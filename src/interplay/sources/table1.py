"""The Spotify, Twitter and Reddit corpora of the IMMSBM paper's Table 1, as its authors published them."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from interplay.corpus.records import Corpus
from interplay.io.registry import load_registry, read_pinned_file
from interplay.settings.table1 import Table1Files, Table1Source
from interplay.sources.id_files import IdFile, take_padded_lists

FILE_NAMES = ("graph.txt", "nounsPost.txt")
#: The authors keep the labels that occur more than 20, 50 and 200 times.
AUTHORS_MIN_COUNTS = {"spotify": 21, "twitter": 51, "reddit": 201}


def fetch_files(settings: Table1Files, downloads: Path) -> None:
    """Download the corpus's two files to the registry's cache."""
    for file_name in FILE_NAMES:
        read_pinned_file(_get_registry_entry(settings, file_name))


def build_corpus(settings: Table1Source, downloads: Path, n_jobs: int | None = None) -> Corpus:
    """Read a corpus of Table 1, and filter it as the authors' code does.

    Returns
    -------
    Corpus
        Its resampling unit is the thread for Reddit. Spotify's and Twitter's files are in sequence order and
        mark no playlist or user, so their unit is a contiguous block of records.
    """
    graph_file, label_file = (
        IdFile.from_bytes(read_pinned_file(_get_registry_entry(settings, name)), name) for name in FILE_NAMES
    )
    message_ids, answer_ids = graph_file.parse_edges()
    # The authors' code concatenates the lines of a repeated id.
    id_codes, ids = pd.factorize(label_file.ids)
    lists = label_file.parse_labels().join_rows(id_codes, len(ids))

    # The threshold counts messages and answers together, before labels are lower-cased.
    min_count = settings.min_count or AUTHORS_MIN_COUNTS[settings.name]
    is_frequent = np.bincount(lists.codes, minlength=len(lists.labels)) >= min_count
    lists = lists.recode(lists.labels[is_frequent])
    lists = lists.rename_labels([label.lower() for label in lists.labels])

    is_threaded = settings.name == "reddit"
    corpus = Corpus(
        take_padded_lists(lists, ids.get_indexer(message_ids)),
        take_padded_lists(lists, ids.get_indexer(answer_ids)).drop_duplicates(),
        groups=_find_threads(message_ids, answer_ids) if is_threaded else None,
        unit="group" if is_threaded else "run",
        synthetic=bool(settings.synthetic_blob_ids),
        drop_empty=True,
        tally={
            "graph lines read": len(message_ids),
            "labels read": len(is_frequent),
            f"labels dropped: fewer than {min_count} occurrences": int((~is_frequent).sum()),
        },
    ).filter()
    # The authors count one vocabulary for inputs and outputs, before they skip long messages.
    label_count = len(corpus.inputs.labels.union(corpus.outputs.labels))
    corpus = replace(corpus, tally={**corpus.tally, "labels": label_count})
    return corpus.filter(max_message_length=settings.max_message_length)


def _get_registry_entry(settings: Table1Files, file_name: str) -> dict[str, str]:
    name = f"{settings.name.title()}/{file_name}"
    entry = dict(load_registry()[name])
    if settings.mirror_url:
        entry["url"] = f"{settings.mirror_url.rstrip('/')}/{name}"
    for synthetic_name, blob_id in settings.synthetic_blob_ids.items():
        if synthetic_name == file_name:  # Cached under another name, so that it never hides the real file.
            entry |= {"name": f"synthetic/{blob_id}", "git_blob_id": blob_id}
    return entry


def _find_threads(message_ids: pd.Index, answer_ids: pd.Index) -> pd.Categorical:
    """The connected component of each edge of the reply graph. Top-level comments reply to the submission."""
    nodes, distinct_ids = pd.factorize(message_ids.append(answer_ids))
    parents, children = np.split(nodes, 2)
    shape = len(distinct_ids), len(distinct_ids)
    adjacency = sparse.csr_array((np.ones(len(parents), bool), (parents, children)), shape)
    components = connected_components(adjacency, directed=False)[1]
    first_nodes = np.unique(components, return_index=True)[1]
    return pd.Categorical.from_codes(components[parents], distinct_ids[first_nodes])
