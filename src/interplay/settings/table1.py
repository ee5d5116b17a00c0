"""Settings of the corpora that the IMMSBM paper's authors published for its Table 1."""

from typing import Annotated, Literal

from pydantic import Field, PositiveInt, StringConstraints

from interplay.settings.base import Settings

GitBlobId = Annotated[str, StringConstraints(pattern="^[0-9a-f]{40}$")]


class Table1Files(Settings):
    """The settings that decide which files are downloaded."""

    name: Literal["spotify", "twitter", "reddit"]
    """The corpus."""
    mirror_url: Annotated[str, Field(pattern="^https?://")] | None = None
    """A copy of the Data directory of the authors' repository."""
    synthetic_blob_ids: dict[Literal["graph.txt", "nounsPost.txt"], GitBlobId] = Field(default_factory=dict)
    """The git blob ids of generated files that the mirror serves instead. Marks the corpus as synthetic."""


class Table1Source(Table1Files):
    kind: Literal["table1"] = "table1"
    min_count: PositiveInt | None = None
    """Drop labels with fewer occurrences in nounsPost.txt. Default: the authors' threshold."""
    max_message_length: PositiveInt | None = 15
    """Drop records with more inputs, as the authors' code does."""
