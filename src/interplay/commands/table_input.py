"""The table argument of the commands, and its reading."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from interplay.commands.app import Fields
from interplay.settings.options import CorpusOptions
from interplay.settings.tables import TableOptions

if TYPE_CHECKING:
    from interplay.corpus.records import Corpus

DataPath = Annotated[Path, Argument(help="A table of records, or a corpus file.", show_default=False)]
# The command's own --seed also seeds the reader.
ReadOptions = Annotated[TableOptions, Fields(exclude=["seed"])]


def list_input_paths(data: Path, read_options: TableOptions) -> list[Path]:
    """Return every file that reading `data` opens."""
    return [Path(path) for path in (data, read_options.answers_file, read_options.labels_file) if path]


def read_filtered_corpus(
    data: Path, read_options: TableOptions, options: CorpusOptions, seed: int = 0
) -> "Corpus":
    """Read a corpus, apply `options`, and print what they dropped."""
    from interplay.sources.tables import read_corpus

    corpus = read_corpus(data, seed=seed, **read_options.to_arguments()).with_unit(options.by)
    filtered = corpus.filter(options.min_count, options.min_count, options.max_message_length)
    for reason, count in filtered.tally.items():
        if count > corpus.tally.get(reason, 0):
            print(f"{reason}: {count - corpus.tally.get(reason, 0):,}", file=sys.stderr)
    return filtered
