"""The file of a block model, which workflow stages read and write without importing scikit-learn."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import pandas as pd

from interplay.blockmodel.fitted import BlockModel, migrate_model_state
from interplay.io.files import PathLike
from interplay.io.storage import FileFormat, State, read_tag


def _migrate_version_1(state: State) -> State:
    return {
        "model": migrate_model_state(state["model"]),
        "inputs": pd.Index(state["inputs"], dtype="str"),
        "outputs": pd.Index(state["outputs"], dtype="str"),
        "parameters": state["parameters"],
        "extras": {},
    }


IMMSBM_FORMAT = FileFormat("IMMSBM", (_migrate_version_1,))
MMSBM_FORMAT = FileFormat("MMSBM", (_migrate_version_1,))


@dataclass(frozen=True, eq=False)
class LabeledModel:
    """A block model with its vocabularies: the content of a model file.

    Attributes
    ----------
    model : BlockModel
    inputs, outputs : Index
        The label of each code.
    parameters : dict
        The parameters of the estimator that `load` returns: an IMMSBM if they include `order`, else an MMSBM.
    extras : dict
        The estimator's state beside the block model, such as the schema of its training table.
    """

    model: BlockModel
    inputs: pd.Index
    outputs: pd.Index
    parameters: dict[str, Any]
    extras: State = field(default_factory=dict)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a file that `save` wrote, in this release or an earlier one."""
        state = (MMSBM_FORMAT if read_tag(path) == MMSBM_FORMAT.tag else IMMSBM_FORMAT).load(path)
        model = BlockModel.from_state(state["model"])
        return cls(model, state["inputs"], state["outputs"], state["parameters"], state["extras"])

    def save(self, path: PathLike) -> None:
        """Write the model atomically as an .npz file."""
        state = {
            "model": self.model.to_state(),
            "inputs": self.inputs,
            "outputs": self.outputs,
            "parameters": self.parameters,
            "extras": self.extras,
        }
        (IMMSBM_FORMAT if "order" in self.parameters else MMSBM_FORMAT).save(path, state)


def load_batches(paths: Sequence[PathLike]) -> LabeledModel:
    """Join the files of several batches of restarts into one model."""
    batches = [LabeledModel.load(path) for path in paths]
    history = [restart for batch in batches for restart in batch.model.history]
    history.sort(key=lambda restart: restart.index)
    first_batch = batches[0]
    model = replace(first_batch.model, history=history)
    return replace(first_batch, model=model, parameters=first_batch.parameters | {"n_init": len(history)})
