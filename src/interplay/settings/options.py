"""Options that several commands and the workflow share. Each is defined here once."""

from copy import copy
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from interplay.settings.base import Settings
from interplay.settings.signatures import derive_settings

ClusterCount = Annotated[int, Field(ge=1, le=256)]
Order = Annotated[int, Field(ge=2, le=4)]
ResamplingUnit = Literal["auto", "record", "group", "run"]

# Each of these has the parameters of its function or class, but for those that the models below set.
_SHARED = ("order", "n_clusters", "by", "n_jobs", "random_state")
InteractionOptions: Any = derive_settings(
    "InteractionOptions", "interactions/significance.py:interaction_test", _SHARED
)
EstimateOptions: Any = derive_settings(
    "EstimateOptions", "interactions/estimates.py:estimate_interaction", _SHARED
)
BlendOptions: Any = derive_settings("BlendOptions", "prediction/blend.py:Blend", _SHARED)
EMSettings: Any = derive_settings("EMSettings", "blockmodel/em.py:EMOptions")


def copy_field(model: type[Settings], name: str) -> Any:
    """Copy the default, constraints and description of a field, for a key that is the same option."""
    return copy(model.model_fields[name])


class CorpusOptions(Settings):
    min_count: PositiveInt = 1
    """Drop labels that occur in fewer records."""
    max_message_length: PositiveInt | None = None
    """Drop records with more inputs."""
    by: ResamplingUnit = "auto"
    """The resampling unit that splits and tests keep whole. A run is a contiguous block of rows; auto
    follows the layout."""


class ModelOptions(Settings):
    order: Order = 2
    """How many inputs may interact, from 2 to 4."""
    clusters: ClusterCount | None = None
    """The number of clusters of the block model. Default: by the size of the data."""


class StudyOptions(Settings):
    clusters: list[ClusterCount] | None = None
    """A cluster count to compare; repeat it. Default: a grid that grows with the number of records."""
    cluster_names: str | None = None
    """A table with the columns cluster and name. Editing it refits nothing."""
    full_analysis: bool = False
    """Also run the paper's analysis on a user's corpus: MMSBM, every cluster count's test scores, virality
    and the figure files."""


class RunOptions(Settings):
    cores: PositiveInt | None = None
    """The number of threads, which changes no result. Default: all cores."""
    seed: NonNegativeInt = 0
    """The seed of the splits and the restarts."""
