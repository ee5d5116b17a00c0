"""Tabulate the clusters of the model of pairs, with the user's names for them."""

from pathlib import Path

from interplay.blockmodel.storage import LabeledModel
from interplay.interactions import clusters
from interplay.io.results import write_result


def describe_clusters(model: Path, table: Path, names: Path | None = None) -> None:
    fit = LabeledModel.load(model)
    write_result(table, clusters.describe_clusters(fit.model, fit.inputs, names))
