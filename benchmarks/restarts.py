"""Accelerated beside plain restarts: python benchmarks/restarts.py [N_SEEDS]. Needs INTERPLAY_DATA.

Passes are counted, not timed. Each method runs 100 restarts for several seeds, for the spread of its best
log-likelihood.
"""

import os
import sys
from pathlib import Path

import numpy as np
import shaped
from timing import load_spotify_split

from interplay import Observations, read_corpus
from interplay.blockmodel.em import EMOptions
from interplay.blockmodel.fitting import fit_block_model
from interplay.blockmodel.tree import Tree
from interplay.runtime.resources import get_thread_count

DATA_DIRECTORY = Path(os.environ["INTERPLAY_DATA"], "other")
CORPORA = {
    "Released Spotify (tuned on)": (lambda: load_spotify_split()[0], 15),
    "Groceries": (lambda: read_corpus(DATA_DIRECTORY / "groceries.csv.gz", baskets=True), 10),
    "Symptoms → diagnosis": (
        lambda: read_corpus(DATA_DIRECTORY / "muzhi-symptoms-diagnosis.jsonl", "symptoms", "diagnosis"),
        5,
    ),
    "Synthetic": (lambda: shaped.generate_corpus(150, 100, 20_000, 3, 1, skew=0.6, seed=5), 20),
}


def run_restarts(tree, n_clusters, accelerate, n_seeds):
    """Return the mean pass count, and each seed's best log-likelihood."""
    arguments = {
        "restarts": 100,
        "options": EMOptions(accelerate=accelerate),
        "n_threads": get_thread_count(None),
    }
    models = [fit_block_model(tree, n_clusters, random_state=seed, **arguments) for seed in range(n_seeds)]
    pass_count = np.mean([model.summarize_restarts()["passes"].sum() for model in models])
    return pass_count, [model.best_restart.log_likelihood for model in models]


def compare_restarts(n_seeds=3):
    print("| Data | T | Fraction of the passes | Best log-likelihood | That of plain restarts |")
    print("|---|---|---|---|---|")
    for name, (load_corpus, n_clusters) in CORPORA.items():
        tree = Tree.from_observations(Observations.from_corpus(load_corpus()))
        plain_passes, plain_scores = run_restarts(tree, n_clusters, False, n_seeds)
        passes, scores = run_restarts(tree, n_clusters, True, n_seeds)
        print(
            f"| {name} | {n_clusters} | {passes / plain_passes:.0%} | {np.mean(scores):,.0f} | "
            f"{np.mean(plain_scores):,.0f} ± {np.std(plain_scores, ddof=1):,.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    compare_restarts(*map(int, sys.argv[1:]))
