"""Join the batches of restarts of one order's selected cluster count into one model file."""

from itertools import groupby
from pathlib import Path

from interplay.blockmodel.storage import load_batches
from interplay.io.results import read_result


def save_chosen_model(selection: Path, batches: list[Path], order: int, model: Path) -> None:
    n_clusters = read_result(selection).query("chosen").set_index("order").loc[order, "clusters"]
    fits = (load_batches(list(paths)) for _, paths in groupby(batches, lambda path: path.parent))
    next(fit for fit in fits if fit.model.n_clusters == n_clusters).save(model)
