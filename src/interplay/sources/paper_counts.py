"""The sizes of the paper's four corpora, and a corpus's own beside them."""

import pandas as pd

from interplay.corpus.records import Corpus

# From section 4.1 and the supplement of the IMMSBM paper. A key names a row of the tally table.
PAPER_COUNTS: dict[str, dict[str, int]] = {
    "pubmed": {"records": 15_809_271, "inputs": 322, "outputs": 4_442, "ordered triplets": 52_833_690},
    "spotify": {
        "playlists read": 2_000,
        "groups": 2_000,
        **dict.fromkeys(["tracks read", "graph lines read"], 135_100),
        **dict.fromkeys(["labels", "inputs", "outputs"], 2_028),
        "ordered triplets": 1_236_965,
    },
    "reddit": {
        "records": 225_485,
        **dict.fromkeys(["labels", "inputs", "outputs"], 1_656),
        "ordered triplets": 35_364_725,
    },
    "twitter": {
        "records": 139_098,
        **dict.fromkeys(["intervals", "graph lines read"], 284_837),
        **dict.fromkeys(["labels", "inputs", "outputs"], 2_110),
        "ordered triplets": 1_181_543,
    },
}


def count_triplets(corpus: Corpus) -> int:
    """Count (input, input, output) as the paper does: ordered pairs with repeats, times distinct outputs."""
    return int(corpus.weights @ (corpus.inputs.lengths**2 * corpus.outputs.drop_duplicates().lengths))


def build_tally_table(corpus: Corpus, paper: str | None) -> pd.DataFrame:
    """Tabulate the corpus's tally and size, in the columns `what`, `count` and `paper`."""
    counts = {
        **corpus.tally,
        "records": corpus.record_count,
        "inputs": len(corpus.inputs.labels),
        "outputs": len(corpus.outputs.labels),
        "groups": 0 if corpus.groups is None else len(corpus.groups.unique()),
        "ordered triplets": count_triplets(corpus),
    }
    paper_counts = dict(PAPER_COUNTS[paper]) if paper else {}
    if corpus.groups is None:  # The authors' files mark no playlists.
        paper_counts.pop("groups", None)
    paper_column = pd.array([paper_counts.get(key) for key in counts], "Int64")
    return pd.DataFrame({"what": list(counts), "count": list(counts.values()), "paper": paper_column})


def format_tally(corpus: Corpus, paper: str | None) -> str:
    """Format the tally table for a terminal."""
    rows = [("", "here", "paper" if paper else "")]
    for key, count, paper_count in build_tally_table(corpus, paper).itertuples(index=False):
        rows.append((key, f"{count:,}", "" if pd.isna(paper_count) else f"{paper_count:,}"))
    width = max(len(row[0]) for row in rows)
    return "\n".join(
        f"{key:{width}} {count:>14} {paper_count:>14}".rstrip() for key, count, paper_count in rows
    )
