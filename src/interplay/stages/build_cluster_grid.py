"""List the cluster counts that suit the size of the training data."""

from pathlib import Path

from interplay.blockmodel.selection import build_default_grid
from interplay.corpus.records import Corpus
from interplay.io.files import write_json


def build_cluster_grid(train: Path, order: int, grid: Path) -> None:
    write_json(grid, build_default_grid(Corpus.load(train).record_count, order))
