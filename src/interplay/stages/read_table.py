"""Read a user's table into a corpus file."""

from pathlib import Path

from interplay.settings.tables import TableSource
from interplay.sources.tables import read_corpus


def read_table(source: TableSource, corpus: Path) -> None:
    read_corpus(source.path, **source.to_arguments()).save(corpus)
