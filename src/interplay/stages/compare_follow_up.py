"""Repeat the follow-up paper's comparison of orders on the released corpus."""

from pathlib import Path

from interplay.corpus.records import Corpus
from interplay.evaluation.follow_up import compare_orders
from interplay.io.results import write_result
from interplay.sources.released import split_follow_up_corpus


def compare_follow_up(corpus: Path, threads: int, table: Path) -> None:
    train, test = split_follow_up_corpus(Corpus.load(corpus))
    write_result(table, compare_orders(train, test, threads))
