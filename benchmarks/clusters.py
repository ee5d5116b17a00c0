"""The cluster count that `select_n_clusters` chooses with its default grid. Needs INTERPLAY_DATA."""

import os
from functools import partial
from pathlib import Path

from interplay import read_corpus, select_n_clusters
from interplay.sources.example import example_corpus
from interplay.sources.released import read_released_spotify

DATA = Path(os.environ["INTERPLAY_DATA"])


def read_known(name, outputs="target"):
    return read_corpus(DATA / "known" / f"{name}.tsv.gz", "*", outputs)


CORPORA = {
    "The example, small": partial(example_corpus, 900, seed=0),
    "The example, large": partial(example_corpus, 18_000, seed=0),
    "Symptoms → diagnosis": partial(
        read_corpus, DATA / "other/muzhi-symptoms-diagnosis.jsonl", "symptoms", "diagnosis"
    ),
    "Tic-tac-toe": partial(read_known, "tic-tac-toe"),
    "GAMETES, two-way": partial(read_known, "gametes-2way"),
    "Titanic": partial(read_known, "titanic", "outcome"),
    "Chess endgames": partial(read_known, "kr-vs-kp"),
    "Groceries": partial(read_corpus, DATA / "other/groceries.csv.gz", baskets=True),
    "Mushroom": partial(read_known, "mushroom"),
    "Poker": partial(read_known, "poker", "outputs"),
    "Released Spotify": lambda: read_released_spotify().filter(min_output_count=21),
}

if __name__ == "__main__":
    print("| Data | Records | Largest count | Chosen |\n|---|---|---|---|")
    for title, load_corpus in CORPORA.items():
        corpus = load_corpus()
        n_clusters, table = select_n_clusters(corpus)
        print(f"| {title} | {corpus.record_count:,} | {table['clusters'].max()} | {n_clusters} |", flush=True)
