"""Test whether combinations matter, and estimate each."""

from pathlib import Path
from typing import Any

from interplay.corpus.records import Corpus
from interplay.corpus.splitting import SplitBy
from interplay.interactions.significance import interaction_test
from interplay.io.results import write_result


def test_interactions(
    corpus: Path,
    thresholds: dict[str, Any],
    order: int,
    options: dict[str, Any],
    by: SplitBy,
    seed: int,
    threads: int,
    tables: list[Path],
) -> None:
    records = Corpus.load(corpus).filter(**thresholds)
    result = interaction_test(records, order, by=by, n_jobs=threads, random_state=seed, **options)
    frames = result.to_tables()
    for path in tables:
        write_result(path, frames[path.stem])
