"""Score the saved model and its baselines on the test records."""

from pathlib import Path

from interplay.corpus.observations import Observations
from interplay.corpus.records import Corpus
from interplay.evaluation import scoring
from interplay.evaluation.metrics_table import EvaluationSet
from interplay.io.files import write_json
from interplay.io.results import write_result
from interplay.loading import load


def evaluate_model(
    model: Path, observations: Path, test: Path, prediction: Path, calibration: Path, summary: Path
) -> None:
    blend, train, test_records = load(model), Observations.load(observations), Corpus.load(test)
    write_result(prediction, scoring.evaluate_model(blend, test_records))
    write_result(calibration, scoring.compute_calibration(blend, test_records))
    description = {
        "synthetic": test_records.synthetic,
        "ordered": test_records.ordered,
        "blend_weights": blend.weights_.to_dict(),
    }
    coverage = EvaluationSet(test_records, train.inputs, train.outputs).compute_coverage(train)
    write_json(summary, description | coverage)
