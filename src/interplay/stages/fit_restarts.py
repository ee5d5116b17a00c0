"""Run a batch of restarts, at the cluster count that the validation scores select.

An interrupted batch resumes from the restarts that it had finished.
"""

import shutil
from dataclasses import asdict
from pathlib import Path

from interplay.blockmodel.em import EMOptions
from interplay.blockmodel.fitting import fit_block_model
from interplay.blockmodel.selection import tabulate_selection
from interplay.blockmodel.storage import LabeledModel
from interplay.corpus.observations import Observations
from interplay.io.files import read_json


def fit_restarts(
    observations: Path,
    validations: list[Path],
    batch: str,
    em_options: EMOptions,
    seed: int,
    threads: int,
    checkpoints: Path,
    model: Path,
) -> None:
    train = Observations.load(observations)
    selection = tabulate_selection(map(read_json, validations), "held_out", [train.order])
    [selected] = selection[selection["final"]].to_dict("records")
    first_restart, last_restart = map(int, batch.split("-"))
    parameters = {
        "n_clusters": selected["clusters"],
        "smoothing": selected["smoothing"],
        "random_state": seed,
    }
    block_model = fit_block_model(
        train,
        **parameters,
        restarts=range(first_restart, last_restart + 1),
        options=em_options,
        n_threads=threads,
        checkpoint_directory=checkpoints,
    )
    parameters |= asdict(em_options) | ({"order": train.order} if train.order > 1 else {})
    LabeledModel(block_model, train.inputs, train.outputs, parameters).save(model)
    shutil.rmtree(checkpoints)
