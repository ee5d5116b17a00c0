"""Run the paper's analysis of the model of pairs."""

from pathlib import Path

from interplay.blockmodel.storage import LabeledModel
from interplay.corpus.observations import Observations
from interplay.interactions.clusters import interpret_model
from interplay.io.files import write_json
from interplay.io.results import read_result, write_result


def measure_interactions(
    model: Path, mmsbm: Path, observations: Path, pairs: Path, tables: list[Path], summary: Path
) -> None:
    frames, values = interpret_model(
        LabeledModel.load(model).model,
        Observations.load(observations),
        mmsbm=LabeledModel.load(mmsbm).model,
        combinations=read_result(pairs, ["input_1", "input_2"]),
    )
    for path in tables:
        write_result(path, frames[path.stem])
    write_json(summary, values)
