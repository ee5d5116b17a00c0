"""Count the tuples of one order, in all the training records and in those outside a validation part."""

from pathlib import Path

from interplay.corpus.observations import Observations
from interplay.corpus.records import Corpus
from interplay.corpus.validation import split_validation


def count_tuples(
    train: Path,
    order: int,
    validation_size: float,
    seed: int,
    observations: Path,
    fold_observations: Path,
    validation: Path,
) -> None:
    corpus = Corpus.load(train).aggregate()
    fold = split_validation(corpus, validation_size, seed)
    Observations.from_corpus(corpus, order).save(observations)
    Observations.from_corpus(fold.train, order).save(fold_observations)
    fold.validation.save(validation)
