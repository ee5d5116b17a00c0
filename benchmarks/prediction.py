"""Held-out perplexity of the blend beside four tuned baselines, on real data. Needs INTERPLAY_DATA.

Name data sets to run only those. `--blend-only` skips the baselines, which take most of the time.
"""

import argparse
import os
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold
from sklearn.naive_bayes import MultinomialNB
from sklearn.preprocessing import normalize

from interplay import fit_blend, read_corpus
from interplay.corpus.validation import split_validation
from interplay.evaluation.metrics import compute_message_metrics
from interplay.sources.released import read_released_spotify, read_released_test_ids

DATA = Path(os.environ["INTERPLAY_DATA"])


def split_folds(corpus, repeat_count):
    units = corpus.get_units()
    for seed in range(repeat_count):
        for train, test in GroupKFold(5, shuffle=True, random_state=seed).split(units, groups=units):
            yield corpus.take(train).compact(), corpus.take(test)


def split_spotify(ordered, in_blocks=False):
    corpus = replace(read_released_spotify().filter(min_output_count=21), ordered=ordered)
    if in_blocks:
        return [corpus.split(0.1, by="run")]
    # The authors' ids split single records, so validation does too.
    return [corpus.split(by="record", test_ids=read_released_test_ids())]


def read_playlists():
    """Only the records that keep an input and an output once the rare artists are dropped."""
    path = DATA / "spotify/archive-playlists-2021.tsv.gz"
    corpus = read_corpus(path, group="playlist", item="artists", time="position", window=4)
    return replace(corpus, drop_empty=True).filter(1, 11).filter(11)


SPLITS = {
    "Spotify, no position": lambda: split_spotify(ordered=False),
    "Spotify": lambda: split_spotify(ordered=True),
    "Spotify in blocks": lambda: split_spotify(ordered=True, in_blocks=True),
    "groceries": lambda: split_folds(read_corpus(DATA / "other/groceries.csv.gz", baskets=True), 1),
    "diagnoses": lambda: split_folds(
        read_corpus(DATA / "other/muzhi-symptoms-diagnosis.jsonl", "symptoms", "diagnosis"), 4
    ),
    "MeSH": lambda: split_folds(
        read_corpus(DATA / "pubmed/cohen2006-mesh.tsv.gz", "mesh", "topic", group="pmid"), 1
    ),
    "playlists": lambda: split_folds(read_playlists(), 2),
}


def predict_by_classifier(model, x, y, test_x, frequencies):
    scores = np.tile(frequencies * 1e-2, (test_x.shape[0], 1))  # For an output that `y` lacks.
    scores[:, np.unique(y)] = model.fit(x, y).predict_proba(test_x)
    return scores


def predict_by_neighbors(k, smoothing, x, y, test_x, frequencies):
    references, scores = normalize(x).T.tocsr(), np.tile(smoothing * frequencies, (test_x.shape[0], 1))
    for start in range(0, test_x.shape[0], 500):
        similarities = (normalize(test_x[start : start + 500]) @ references).toarray()
        nearest = np.argpartition(-similarities, min(k, len(y) - 1), axis=1)[:, :k]
        votes = np.take_along_axis(similarities, nearest, axis=1) ** 2
        np.add.at(scores, (start + np.arange(len(votes))[:, None], y[nearest]), votes)
    return scores


def predict_by_counts(smoothing, x, y, test_x, frequencies):
    counts = x.T @ np.eye(len(frequencies), dtype=np.float32)[y] + smoothing * frequencies
    return test_x @ normalize(counts, "l1") + 1e-9 * frequencies


BASELINES = {
    "Logistic regression": [
        partial(predict_by_classifier, LogisticRegression(C=c, max_iter=300, tol=1e-3))
        for c in (0.03, 0.1, 0.3, 1, 3)
    ],
    "Naive Bayes": [
        partial(predict_by_classifier, MultinomialNB(alpha=a)) for a in (0.03, 0.1, 0.3, 1, 3, 10)
    ],
    "Nearest neighbours": [partial(predict_by_neighbors, k, s) for k in (10, 50, 250) for s in (0.3, 3, 30)],
    "Smoothed counts": [partial(predict_by_counts, s) for s in (0.3, 1, 3, 10, 30, 100, 300)],
}


def expand_answer_items(corpus):
    """A row of input counts and an output code for each answer item."""
    answers = corpus.outputs.drop_duplicates()
    return corpus.inputs.to_count_matrix()[answers.rows], answers.codes


def compute_log_loss(train, test, predict):
    (x, y), (test_x, test_y) = expand_answer_items(train), expand_answer_items(test)
    frequencies = normalize([np.bincount(y, minlength=len(train.outputs.labels)) + 0.5], "l1")[0]
    probabilities = normalize(predict(x, y, test_x, frequencies), "l1")[np.arange(len(test_y)), test_y]
    return -np.log(probabilities.clip(1e-12)).mean()


def compare_log_losses(train, test, baselines):
    test, fold = test.recode(train.inputs.labels, train.outputs.labels), split_validation(train, 0.2, 0)
    losses = {
        name: compute_log_loss(train, test, min(candidates, key=partial(compute_log_loss, *fold)))
        for name, candidates in baselines.items()
    }
    return losses | {"Blend": np.log(compute_message_metrics(fit_blend(train), test)["perplexity"])}


def run_benchmark():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="*", default=list(SPLITS))
    parser.add_argument("--blend-only", action="store_true")
    arguments = parser.parse_args()
    baselines = {} if arguments.blend_only else BASELINES
    print("| Data |", " | ".join([*baselines, "Blend"]), "|\n" + "|---" * (len(baselines) + 2) + "|")
    for name in arguments.datasets:
        losses = pd.DataFrame([compare_log_losses(*split, baselines) for split in SPLITS[name]()])
        print(f"| {name} |", " | ".join(f"{value:.4g}" for value in np.exp(losses.mean())), "|", flush=True)


if __name__ == "__main__":
    run_benchmark()
