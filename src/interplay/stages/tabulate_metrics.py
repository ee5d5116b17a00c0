"""Score the baselines and the saved model by the paper's metrics, beside the block models."""

from pathlib import Path

from interplay.corpus.observations import Observations
from interplay.corpus.records import Corpus
from interplay.evaluation.metrics_table import EvaluationSet
from interplay.io.results import read_result, write_result
from interplay.loading import load


def tabulate_metrics(model: Path, observations: Path, test: Path, scores: list[Path], metrics: Path) -> None:
    predictors, train = load(model).get_table_predictors(), Observations.load(observations)
    evaluation_set = EvaluationSet(Corpus.load(test), train.inputs, train.outputs)
    write_result(metrics, evaluation_set.tabulate_metrics(train, predictors, map(read_result, scores)))
