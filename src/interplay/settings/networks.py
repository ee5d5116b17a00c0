"""Settings of the network studies."""

from collections.abc import Iterable
from numbers import Integral, Real
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from interplay.runtime.parameters import Constraints, Interval, check_parameters
from interplay.settings.base import Settings, UserPath
from interplay.settings.signatures import derive_settings

ModelName = Literal[
    "spin",
    "spin_shuffled",
    "spin_accuracy",
    "spin_paper",
    "spin_activation",
    "spin_sdp",
    "spin_exponential",
    "spin_diffusion",
    "svm",
    "mmcrf",
    "ridge",
    "frequency",
    "empty",
]

CONTROL_MODEL = "spin_shuffled"
DEFAULT_MODELS: list[ModelName] = [
    "spin",
    "spin_accuracy",
    "spin_paper",
    "svm",
    "mmcrf",
    "ridge",
    "frequency",
    "empty",
]
STUDY_TABLES = (
    *("metrics", "fold_metrics", "differences", "inference", "selection"),
    *("responses", "edges", "ranking", "precision"),
)
STUDY_FILES = (*(f"{table}.tsv" for table in STUDY_TABLES), "summary.json", "model.npz")

SPIN_CONSTRAINTS: Constraints = {
    "directed": [bool],
    "tune_for": ["f1", "accuracy"],
    "C": [Interval(Real, 1e-6, 1e9), "auto"],
    "class_weight": [Interval(Real, 1e-3, 1e6), "auto"],
    "edge_weight": [Interval(Real, 0, 1e3), "auto"],
    "mode": ["negative_feed", "activation"],
    "inference": ["greedy", "sdp"],
    "reorder": [bool],
    "arc_loss": [Interval(Real, 0, 1e3)],
    "loss_scaling": ["exponential", "diffusion", None],
    "decay": [Interval(Real, 0.01, 10)],
    "radius": [Interval(Integral, 0, 10)],
    "beta": [Interval(Real, 0, 10)],
    "max_iter": [Interval(Integral, 1, 100_000), "auto"],
    "random_state": [],  # scikit-learn checks it, and also accepts a RandomState.
}
EVALUATION_CONSTRAINTS: Constraints = {
    "model": get_args(ModelName),
    "folds": [Interval(Integral, 2, 100)],
    **dict.fromkeys(["seed", "random_state"], (Interval(Integral, 0, 2**32 - 1),)),
}


def list_compared_models(models: Iterable[str]) -> list[str]:
    """SPIN and its control always come first."""
    return list(dict.fromkeys(["spin", CONTROL_MODEL, *models]))


class PlantedNetwork(Settings):
    kind: Literal["planted"] = "planted"
    nodes: Annotated[int, Field(ge=10)] = 40
    actions: Annotated[int, Field(ge=20)] = 400
    seed: NonNegativeInt = 0


class ReleasedNetwork(Settings):
    kind: Literal["released"] = "released"
    name: Literal["memeS", "memeM", "memeL", "L100", "L300", "L500"]
    realigned: bool = False
    """Undo the one-row offset between a meme set's features and its cascades."""

    @model_validator(mode="after")
    def _check_realigned(self) -> Self:
        if self.realigned and not self.name.startswith("meme"):
            raise ValueError(f"realigned needs a meme set; got name {self.name!r}")
        return self


class NetworkReadOptions(Settings):
    """How a user's tables are read."""

    directed: bool = False
    """Edges relay only from source to target."""
    edge_format: Literal["auto", "edge_list", "adjacency_list"] = "auto"
    """A row of the edges is a pair of nodes, or a node and all its neighbours."""
    source_column: str | None = None
    """The column of the edges' first nodes."""
    target_column: str | None = None
    """The column of the edges' second nodes."""
    action_column: str | None = None
    """The column of actions, in the events and in the features."""
    node_column: str | None = None
    """The column of the events' nodes."""
    time_column: str | None = None
    """The column of the events' times."""
    text_column: str | None = None
    """The column of the features that holds text."""
    merge_labels: bool = True
    """Merge nodes, and actions, that differ only in case or Unicode form. Turn it off for ids such as aB3."""
    encoding: str | None = None
    """The encoding of text files that are not UTF-8, such as cp1252."""


class NetworkTables(NetworkReadOptions):
    kind: Literal["tables"] = "tables"
    edges: UserPath
    events: UserPath
    features: UserPath | None = None


NetworkSource = Annotated[PlantedNetwork | ReleasedNetwork | NetworkTables, Field(discriminator="kind")]


SpinSettings: Any = derive_settings(
    "SpinSettings", "networks/estimator.py:SPIN", ["directed", "random_state"], SPIN_CONSTRAINTS
)


class FoldSettings(Settings):
    folds: int = 5
    """The number of cross-validation folds."""

    @model_validator(mode="after")
    def _check_folds(self) -> Self:
        check_parameters(EVALUATION_CONSTRAINTS, folds=self.folds)
        return self


class NetworkSettings(FoldSettings):
    source: NetworkSource
    models: list[ModelName] = DEFAULT_MODELS
    """The rows of the table, besides `spin` and `spin_shuffled`."""
    models_per_job: PositiveInt = 1
    """Changes no result. A larger value saves the start-up time of jobs; 1 reruns the least."""
    spin: SpinSettings = SpinSettings()

    @property
    def model_batches(self) -> list[list[str]]:
        models, batch_size = list_compared_models(self.models), self.models_per_job
        return [models[start : start + batch_size] for start in range(0, len(models), batch_size)]
