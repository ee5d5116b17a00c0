"""The settings of a whole study, checked before any job starts."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
    StringConstraints,
    ValidationError,
    model_validator,
)

from interplay.runtime.errors import InputError
from interplay.settings.base import Settings, UserPath
from interplay.settings.networks import NetworkSettings
from interplay.settings.options import (
    BlendOptions,
    ClusterCount,
    CorpusOptions,
    EMSettings,
    InteractionOptions,
    Order,
    ResamplingUnit,
    RunOptions,
    StudyOptions,
    copy_field,
)
from interplay.settings.sources import Source

Name = Annotated[str, StringConstraints(pattern=r"^\w[\w.-]*$")]
Fraction = Annotated[float, Field(gt=0, lt=1)]
Ascending = AfterValidator(lambda values: sorted(set(values)))
ClusterGrid = Annotated[list[ClusterCount], Field(min_length=1), Ascending]
Orders = Annotated[list[Order], Field(min_length=1), Ascending]


class Thresholds(Settings):
    """The arguments of `Corpus.filter`."""

    min_input_count: PositiveInt = 1
    """Drop inputs that occur in fewer records."""
    min_output_count: PositiveInt = 1
    """Drop outputs that occur in fewer records."""
    max_message_length: PositiveInt | None = copy_field(CorpusOptions, "max_message_length")


class CorpusSettings(Thresholds):
    source: Annotated[Source, Field(discriminator="kind")]
    paper: Literal["pubmed", "twitter", "reddit", "spotify"] | None = None
    """The corpus of the paper whose figures are shown beside this one's."""
    test_ids: UserPath | None = None
    """A table with the `id` of each test record, or `released` for the authors' own."""
    default_grid: ClusterGrid | None = None
    """The cluster counts that `fit.clusters: auto` stands for in this corpus."""
    clusters: ClusterCount | None = None
    """Use this cluster count, whatever `selection` would choose."""
    cluster_names: str | None = copy_field(StudyOptions, "cluster_names")

    def dump_thresholds(self) -> str:
        return self.model_dump_json(include=set(Thresholds.model_fields))


class SplitSettings(Settings):
    by: ResamplingUnit = copy_field(CorpusOptions, "by")
    test_size: Fraction = 0.1
    """The fraction of the records that is held out to score the models."""
    validation_size: Fraction = 0.1
    """The fraction of the training records that chooses the smoothing and the cluster count."""


class FitSettings(EMSettings):
    clusters: ClusterGrid | Literal["auto"] = "auto"
    """The cluster counts to compare; auto is a grid that grows with the number of records."""
    orders: Orders = Field(default=[2])
    """The numbers of interacting inputs to compare, from 2 to 4. Validation records choose among them."""
    restarts: PositiveInt = 10
    """The number of EM restarts of each fit."""
    restarts_per_job: Annotated[int, Field(gt=0, multiple_of=10)] = 100
    """The size of a batch of restarts, which changes no result."""
    smoothing: Literal["auto"] | NonNegativeFloat = "auto"
    """Pseudo-counts for each output distribution; 0 is the paper's estimate."""

    def dump_em_options(self) -> str:
        """The fields of `EMOptions`, as JSON."""
        return self.model_dump_json(include=set(EMSettings.model_fields))

    def list_batches(self) -> list[str]:
        """The first and last restart of each job, as in "0-9"."""
        starts = range(0, self.restarts, self.restarts_per_job)
        return [f"{start}-{min(start + self.restarts_per_job, self.restarts) - 1}" for start in starts]


class InteractionSettings(InteractionOptions):
    by: ResamplingUnit | None = None
    """The resampling unit of the interaction test, if it differs from `split.by`."""

    def dump_options(self) -> str:
        """The keyword arguments of `interaction_test`, as JSON."""
        return self.model_dump_json(include=set(InteractionOptions.model_fields))


class WorkflowConfig(Settings):
    results: str = "results"
    """The directory of the tables, models, figures and report.html."""
    downloads: str = "downloads"
    """The directory of downloads, which a new window or threshold reuses."""
    seed: NonNegativeInt = copy_field(RunOptions, "seed")
    corpora: list[Name]
    """The keys of `corpus_settings` to run."""
    networks: list[Name]
    """The keys of `network_settings` to run."""
    split: SplitSettings = SplitSettings()
    fit: FitSettings = FitSettings()
    selection: Literal["held_out", "aic", "elbow"] = "held_out"
    """The criterion that selects the cluster count."""
    blend: BlendOptions = BlendOptions()
    interactions: InteractionSettings = InteractionSettings()
    full_analysis: bool = copy_field(StudyOptions, "full_analysis")
    preload_libraries: bool = True
    """Fork local jobs from one process that has imported the libraries (Linux only)."""
    corpus_settings: dict[Name, CorpusSettings]
    network_settings: dict[Name, NetworkSettings]

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        for list_key, settings_key in [("corpora", "corpus_settings"), ("networks", "network_settings")]:
            defined_names = getattr(self, settings_key)
            for name in getattr(self, list_key):
                if name not in defined_names:
                    choices = ", ".join(defined_names)
                    raise ValueError(f"{list_key} lists {name!r}, but {settings_key} defines only: {choices}")
        names = self.corpora + self.networks
        if not names or len(set(names)) < len(names):
            raise ValueError(f"corpora and networks must list at least one name, and none twice; got {names}")
        return self

    def get_source(self, corpus: str) -> Any:
        """The source settings of the corpus with this name."""
        return self.corpus_settings[corpus].source

    def get_corpora(self, *kinds: str) -> list[str]:
        """The names of the corpora to run whose source is of one of these kinds."""
        return [name for name in self.corpora if self.get_source(name).kind in kinds]


def check_config(config: Mapping[str, Any]) -> WorkflowConfig:
    """Validate the merged config, and raise a one-line `InputError` about its first error."""
    try:
        return WorkflowConfig.model_validate(config)
    except ValidationError as error:
        # A misspelt key also leaves the right one missing, and is the more helpful of the two errors.
        detail = min(error.errors(), key=lambda detail: detail["type"] != "extra_forbidden")
        raise InputError(f"config: {_describe_error(detail, config)}") from None


def _describe_error(detail: Mapping[str, Any], config: Any) -> str:
    # Pydantic's location also holds the names of union members, which the user never typed.
    keys = []
    for key in detail["loc"]:
        if isinstance(config, Mapping) and key in config:
            keys.append(str(key))
            config = config[key]
    location = ".".join(keys)
    if detail["type"] == "extra_forbidden":
        matches = get_close_matches(keys[-1], sorted(_list_config_keys() - {keys[-1]}), n=1)
        return f"unknown key {location}" + (f"; did you mean {matches[0]}?" if matches else "")
    if detail["type"] == "missing":
        return f"{location or 'the top level'} lacks the key {detail['loc'][-1]}"
    message = detail["msg"].removeprefix("Value error, ")
    received = "" if isinstance(detail["input"], Mapping) else f" (got {detail['input']!r})"
    return f"{location}: {message}{received}" if location else message


def _list_config_keys() -> set[str]:
    schema = WorkflowConfig.model_json_schema()
    return {key for model in [schema, *schema["$defs"].values()] for key in model.get("properties", ())}
