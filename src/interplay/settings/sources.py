"""The kinds of source that a corpus of the workflow can have."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt

from interplay.settings.base import Settings
from interplay.settings.pubmed import PubMedSource
from interplay.settings.reddit import RedditSource
from interplay.settings.spotify import SpotifySource
from interplay.settings.table1 import Table1Source
from interplay.settings.tables import TableSource
from interplay.settings.twitter import TwitterSource


class PlantedSource(Settings):
    kind: Literal["planted"] = "planted"
    records: Annotated[int, Field(ge=100)] = 20_000
    seed: NonNegativeInt = 0


class ReleasedSource(Settings):
    kind: Literal["released"] = "released"


class OmicronSource(Settings):
    """The ACE2 affinities of the combinations of Omicron BA.1's 15 receptor-binding mutations."""

    kind: Literal["omicron"] = "omicron"


Source = (
    PlantedSource
    | ReleasedSource
    | OmicronSource
    | Table1Source
    | TableSource
    | PubMedSource
    | SpotifySource
    | RedditSource
    | TwitterSource
)
