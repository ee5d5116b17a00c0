"""Settings of the Spotify source."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, StringConstraints, model_validator

from interplay.settings.base import Settings

Query = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class SpotifySearch(Settings):
    """The settings that decide the requests to the Web API. Changing any other fetches nothing."""

    queries: list[Query] = Field(default=["english rock", "rock english", "english", "rock"], min_length=1)
    """Playlist searches. Each returns at most 1,000 results."""
    playlists: PositiveInt = 2000
    """The number of playlists to fetch."""
    pick: Literal["random", "top"] = "random"
    """Which of the playlists found are read."""
    seed: NonNegativeInt = 0
    """The seed of the random pick."""
    api_url: str = Field(default="https://api.spotify.com/v1", pattern="^https?://")
    """The URL of the Web API."""
    token_url: str = Field(default="https://accounts.spotify.com/api/token", pattern="^https?://")
    """The URL of the token endpoint. The login page is /authorize on the same host."""


class SpotifySource(SpotifySearch):
    kind: Literal["spotify"] = "spotify"
    files: list[str] = Field(default_factory=list)
    """Playlist files, directories or patterns. With any, nothing is fetched."""
    encoding: str | None = None
    """The text encoding of the playlist files, if not UTF-8."""
    window: PositiveInt = 4
    """The number of tracks in a message."""
    short_windows: bool = False
    """Keep the records at the start of a playlist, which have fewer than window tracks before them."""
    wrap_around: bool = False
    """Put a playlist's last track before its first, as the authors' code does."""
    max_tracks: PositiveInt | None = None
    """Use only the first entries of each playlist."""
    artists: Literal["all", "first"] = "all"
    """Which artists of a track are used."""
    lower_case: bool = False
    """Convert artists' names to lower case."""
    min_count: PositiveInt = 51
    """Drop artists seen fewer times."""
    count_in: Literal["tracks", "records"] = "tracks"
    """Where min_count counts. With records, a track counts in each message and answer that holds it."""

    @model_validator(mode="after")
    def _check_wrap_around(self) -> Self:
        if self.wrap_around and not self.short_windows:
            raise ValueError("wrap_around needs short_windows")
        return self
