"""From the citations of many files to the articles that a PubMed search for each term would find."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from interplay.corpus.lists import compute_offsets
from interplay.io.formats import read_table
from interplay.io.registry import read_public_file
from interplay.io.text import normalize_label
from interplay.settings.pubmed import PINNED_FILES, PubMedSource
from interplay.sources.pubmed.articles import Articles, Mentions
from interplay.sources.pubmed.citations import Citations
from interplay.sources.pubmed.terms import TermList, load_term_lists

logger = logging.getLogger(__name__)

MAX_LOGGED_TERMS = 10


def match_citations(
    files: Iterable[Citations], settings: PubMedSource, missing_file_count: int = 0
) -> Articles:
    """Apply the files' revisions and deletions in order. Only headings that match a term stay in memory."""
    term_lists, list_tally = load_term_lists(settings)
    tree = read_tree(settings) if settings.explode != "neither" else {}
    matchers = [_TermMatcher(term_list, tree) for term_list in term_lists]
    tally = Counter(list_tally)
    if missing_file_count:
        logger.warning(
            "The numbering of the files lacks %d of them: this is part of PubMed", missing_file_count
        )
        tally["files missing from the numbering"] = missing_file_count

    columns, book_count = [], 0
    for citations in files:
        for matcher in matchers:
            matcher.add_citations(citations)
        is_in_years = _select_years(citations.years, settings.first_year, settings.last_year)
        columns.append((citations.pmids, citations.versions, citations.is_deletion, is_in_years))
        tally["files read"] += 1
        tally["citations read"] += int((~citations.is_deletion).sum())
        tally["citations with MeSH headings"] += int(np.count_nonzero(citations.heading_counts))
        book_count += citations.book_count
    pmids, versions, is_deletion, is_in_years = map(np.concatenate, zip(*columns, strict=True))
    is_current, deleted_count = _find_current_rows(pmids, versions, is_deletion)

    replaced_count = tally["citations read"] - deleted_count - int(is_current.sum())
    optional_tally = {
        "book records skipped": book_count,
        "deletions listed": int(is_deletion.sum()),
        "citations dropped: deleted": deleted_count,
        "citations dropped: replaced by a revision": replaced_count,
        "citations dropped: not published in the years": int((is_current & ~is_in_years).sum()),
        "descriptors not exploded: not in the tree": max(len(matcher.not_in_tree) for matcher in matchers),
    }
    mentions = []
    for matcher in matchers:
        side, labels = matcher.term_list.side, matcher.term_list.labels
        rows, codes = np.concatenate(matcher.rows), np.concatenate(matcher.codes)
        mentions.append(Mentions(labels, pmids[rows], codes).select_pairs((is_current & is_in_years)[rows]))
        if unmatched := [label for code, label in enumerate(labels) if code not in matcher.matched_codes]:
            optional_tally[f"{side} that match no heading in the files"] = len(unmatched)
            names = "; ".join(unmatched[:MAX_LOGGED_TERMS]) + "; ..." * (len(unmatched) > MAX_LOGGED_TERMS)
            logger.warning("%d %s match no heading in the files: %s", len(unmatched), side, names)
    nonzero_tally = {key: count for key, count in optional_tally.items() if count}
    return Articles(mentions[0], mentions[1], {**tally, **nonzero_tally})


def read_tree(settings: PubMedSource) -> dict[str, list[str]]:
    """Read the tree numbers of each MeSH ID and normalized name, from `settings.tree` or the registry."""
    columns = "mesh_id", "mesh_name", "mesh_tree_number"
    if settings.tree:
        table = read_table(Path(settings.tree).expanduser(), columns, encoding=settings.encoding)
    else:
        table = read_table(PINNED_FILES["tree"], columns, content=read_public_file(PINNED_FILES["tree"]))
    mesh_ids, names, tree_numbers = (table.require_text(column).tolist() for column in columns)
    tree = defaultdict(list)
    for mesh_id, name, tree_number in zip(mesh_ids, names, tree_numbers, strict=True):
        tree[mesh_id].append(tree_number)
        tree[normalize_label(name)].append(tree_number)
    return tree


class _TermMatcher:
    """Collects the (row, term code) pairs of one term list, with rows numbered across files."""

    def __init__(self, term_list: TermList, tree: dict[str, list[str]]) -> None:
        self.term_list, self.tree = term_list, tree if term_list.explode else {}
        self.code_by_key = {key: code for code, term in enumerate(term_list.terms) for key in term.keys}
        self.codes_by_tree_number = defaultdict(set)
        for key, code in self.code_by_key.items():
            for tree_number in self.tree.get(key, ()):
                self.codes_by_tree_number[tree_number].add(code)
        self.rows: list[NDArray[np.int32]] = []
        self.codes: list[NDArray[np.int32]] = []
        self.row_count = 0
        self.matched_codes: set[int] = set()
        self.not_in_tree: set[str] = set()
        # Every file repeats much the same 30,000 descriptors.
        self.find_codes = cache(self._find_codes)

    def add_citations(self, citations: Citations) -> None:
        code_lists = [self.find_codes(*descriptor) for descriptor in citations.descriptors]
        flat_codes = np.array([code for codes in code_lists for code in codes], np.int32)
        descriptor_terms = sparse.csr_array(
            (np.ones(len(flat_codes), bool), flat_codes, compute_offsets(list(map(len, code_lists)))),
            (len(code_lists), len(self.term_list.terms)),
        )
        is_counted = citations.is_major | (not self.term_list.major_only)
        row_descriptors = sparse.csr_array(
            (is_counted, citations.headings, compute_offsets(citations.heading_counts)),
            (len(citations.pmids), len(code_lists)),
        )
        rows, codes = (row_descriptors @ descriptor_terms).nonzero()
        self.rows.append(rows.astype(np.int32) + self.row_count)
        self.codes.append(codes.astype(np.int32))
        self.row_count += len(citations.pmids)

    def _find_codes(self, mesh_id: str, name: str) -> list[int]:
        """Match by ID first and by name second, because MeSH renames descriptors."""
        name_key = normalize_label(name)
        term_code = self.code_by_key.get(mesh_id, self.code_by_key.get(name_key))
        codes = set() if term_code is None else {term_code}
        if self.term_list.explode:
            keys = [
                mesh_id,
                name_key,
                *(() if term_code is None else sorted(self.term_list.terms[term_code].keys)),
            ]
            tree_numbers = next((self.tree[key] for key in keys if key in self.tree), [])
            if not tree_numbers:
                self.not_in_tree.add(mesh_id or name)
            for tree_number in tree_numbers:
                for level in range(tree_number.count(".") + 1):
                    codes |= self.codes_by_tree_number.get(tree_number.rsplit(".", level)[0], set())
        self.matched_codes |= codes
        return sorted(codes)


def _select_years(
    years: NDArray[np.int16], first_year: int | None, last_year: int | None
) -> NDArray[np.bool_]:
    """Like PubMed's [dp] field, accept a citation by either its print or its electronic year."""
    if not (first_year or last_year):
        return np.ones(len(years), bool)
    is_in_range = (years >= (first_year or 1)) & (years <= (last_year or np.inf))
    return is_in_range[:, 0] | is_in_range[:, 1]


def _find_current_rows(
    pmids: NDArray, versions: NDArray, is_deletion: NDArray
) -> tuple[NDArray[np.bool_], int]:
    """Mark the rows that a search would find, and count the citations that a deletion removed.

    The last row of a PMID and version decides that version, and the highest remaining version is the article.
    """

    def mark_last_occurrences(sorted_keys: NDArray) -> NDArray[np.bool_]:
        return np.diff(sorted_keys, append=-1) != 0

    keys = pmids.astype(np.int64) << 16 | versions
    order = np.argsort(keys, kind="stable")
    is_last, is_deletion = mark_last_occurrences(keys[order]), is_deletion[order]
    remaining_rows = order[is_last & ~is_deletion]
    is_current = np.zeros(len(pmids), bool)
    is_current[remaining_rows[mark_last_occurrences(pmids[remaining_rows])]] = True
    precedes_deletion = ~is_last[:-1] & ~is_deletion[:-1] & is_deletion[1:]
    return is_current, int(precedes_deletion.sum())
