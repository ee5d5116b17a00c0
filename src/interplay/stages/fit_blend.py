"""Fit the model that users get, around the block model of the selected order."""

from pathlib import Path
from typing import Any

from interplay.blockmodel.storage import LabeledModel
from interplay.corpus.records import Corpus
from interplay.io.results import read_result
from interplay.prediction.blend import Blend


def fit_blend(
    train: Path,
    selection: Path,
    block_models: list[Path],
    options: dict[str, Any],
    seed: int,
    threads: int,
    model: Path,
) -> None:
    order = read_result(selection).query("final")["order"].item()
    candidates = (LabeledModel.load(path).model for path in block_models)
    block_model = next(candidate for candidate in candidates if candidate.order == order)
    blend = Blend(order, random_state=seed, n_jobs=threads, **options)
    blend.fit(Corpus.load(train), block_model=block_model).save(model)
