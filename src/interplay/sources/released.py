"""The Spotify corpus that the paper's authors released with their follow-up (arXiv 2209.07813)."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from interplay.corpus.records import Corpus
from interplay.io.registry import read_public_file
from interplay.settings.base import Settings
from interplay.sources.id_files import read_id_pair

MESSAGES, ANSWERS, TEST_IDS = "feature_0.txt", "outcome.txt", "0-0-0_IDTe.txt"
FOLLOW_UP_OUTPUTS = "0-0-0_outToInt.txt"


def fetch_files(settings: Settings, downloads: Path) -> None:
    """Download the corpus and the follow-up's split to the registry's cache."""
    for name in (MESSAGES, ANSWERS, TEST_IDS, FOLLOW_UP_OUTPUTS):
        read_public_file(name)


def build_corpus(settings: Settings, downloads: Path, n_jobs: int | None = None) -> Corpus:
    return read_released_spotify()


def read_released_spotify() -> Corpus:
    """Overlapping windows in playlist order, with no playlists marked."""
    corpus = read_id_pair(read_public_file(MESSAGES), read_public_file(ANSWERS), (MESSAGES, ANSWERS))
    # The files list the latest artist first, and ordered messages have it last.
    messages = corpus.inputs
    ends = messages.offsets[:-1] + messages.offsets[1:] - 1
    mirrored = ends[messages.rows] - np.arange(len(messages.codes))
    return replace(corpus, inputs=replace(messages, codes=messages.codes[mirrored]), ordered=True, unit="run")


def read_released_test_ids() -> list[int]:
    return json.loads(read_public_file(TEST_IDS))


def split_follow_up_corpus(corpus: Corpus) -> tuple[Corpus, Corpus]:
    """The follow-up's training and test records, with the outputs that it kept.

    A test record that is left with no answer stays, and counts as a miss. The authors split by record, so a
    fit to the training part validates by record too.
    """
    lines = read_public_file(FOLLOW_UP_OUTPUTS).decode().split("\n")
    outputs = pd.Index([line.split("\t")[0] for line in lines if line])
    corpus = corpus.recode(corpus.inputs.labels, outputs).with_unit("record")
    return corpus.split(test_ids=read_released_test_ids())
