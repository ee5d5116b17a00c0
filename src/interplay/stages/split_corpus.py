"""Apply the thresholds, hold out the test records, and tabulate what was read, kept and dropped."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

from interplay.corpus.observations import check_message_lengths
from interplay.corpus.records import Corpus
from interplay.corpus.splitting import SplitBy
from interplay.io.results import write_result
from interplay.runtime.errors import InputError
from interplay.sources.paper_counts import build_tally_table, count_triplets

MIN_RECORDS = 10


def split_corpus(
    corpus: Path,
    thresholds: dict[str, Any],
    by: SplitBy,
    test_size: float,
    seed: int,
    train: Path,
    test: Path,
    tally: Path,
    test_ids: str | None = None,
    paper: str | None = None,
) -> None:
    records = _load_filtered(corpus, thresholds).with_unit(by)
    train_records, test_records = records.split(test_size, seed, test_ids=_read_ids(test_ids))
    train_records.save(train)
    test_records.save(test)
    part_sizes = {
        "training records": train_records.record_count,
        "test records": test_records.record_count,
        "training triplets": count_triplets(train_records),
    }
    write_result(tally, build_tally_table(replace(records, tally={**records.tally, **part_sizes}), paper))


def _load_filtered(path: Path, thresholds: dict[str, Any]) -> Corpus:
    unfiltered = Corpus.load(path)
    corpus = unfiltered.filter(**thresholds)
    for reason, count in corpus.tally.items():
        if dropped_count := count - unfiltered.tally.get(reason, 0):
            warnings.warn(f"{reason}: {dropped_count:,}", stacklevel=1)
    if corpus.record_count < MIN_RECORDS:
        reasons = "".join(f"\n  {reason}: {count:,}" for reason, count in corpus.tally.items())
        raise InputError(f"a study needs at least {MIN_RECORDS} records; got {corpus.record_count}{reasons}")
    check_message_lengths(corpus.inputs)
    return corpus


def _read_ids(source: str | None) -> list[int] | None:
    if source is None:
        return None
    if source == "released":
        from interplay.sources.released import read_released_test_ids

        return read_released_test_ids()

    from interplay.io.formats import read_table

    table = read_table(Path(source), ["id"], header=None)
    return table.parse_numbers("id" if table.has_header else "1", integer=True).astype(int).tolist()
