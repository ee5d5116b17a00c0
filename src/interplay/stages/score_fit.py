"""Score the restarts of one cluster count on the test records."""

from pathlib import Path

from interplay.blockmodel.storage import load_batches
from interplay.corpus.records import Corpus
from interplay.evaluation.metrics_table import EvaluationSet
from interplay.io.results import write_result


def score_fit(test: Path, batches: list[Path], metrics: Path) -> None:
    fit = load_batches(batches)
    evaluation_set = EvaluationSet(Corpus.load(test), fit.inputs, fit.outputs)
    write_result(metrics, evaluation_set.score_block_model(fit.model))
