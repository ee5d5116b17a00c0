"""Build the corpus of one of the paper's sources."""

from pathlib import Path

from interplay.settings.sources import Source
from interplay.sources.acquisition import acquire_corpus, save_corpus


def build_source(settings: Source, downloads: Path, out: Path, threads: int = 1) -> None:
    print(save_corpus(acquire_corpus(settings, downloads, threads), settings, out))
