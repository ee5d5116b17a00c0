"""Settings of the Reddit source. The defaults follow the paper's text, but take every day of a dump."""

import re
from datetime import date
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, PositiveInt, model_validator

from interplay.settings.base import Settings

# A password or token that is written out, before the host or in the query.
_SECRET = re.compile(
    r"(?i)https?://(?:[^/?#]*[^/?#}]@|[^?#]*\?(?:.*&)?[\w-]*(?:token|key|secret|sig|signature|password)=(?!\$\{))"
)


def _normalize_subreddit(name: str) -> str:
    if not (match := re.fullmatch(r"/?(?:r/)?([a-z0-9_.:-]+)/?", name.strip().lower())):
        raise ValueError("expected the name of a subreddit, such as news")
    return match[1]


class CommentFilter(Settings):
    """Which comments are taken from a dump."""

    subreddits: list[Annotated[str, AfterValidator(_normalize_subreddit)]] = Field(
        default=["news"], min_length=1
    )
    """The subreddits, in any letter case."""
    first_day: date | None = None
    """The first day, as YYYY-MM-DD in UTC."""
    last_day: date | None = None
    """The last day, inclusive."""

    @model_validator(mode="after")
    def _check_days(self) -> Self:
        if self.first_day and self.last_day and self.first_day > self.last_day:
            raise ValueError(f"first_day ({self.first_day}) must not be after last_day ({self.last_day})")
        return self


class ReplySettings(Settings):
    """How terms become records. Changing these reads no dump and runs no spaCy."""

    min_count: PositiveInt = 200
    """Occurrences in the selected comments that a term needs."""
    skip_kinds: list[Annotated[str, AfterValidator(str.upper)]] = Field(default_factory=list)
    """spaCy's labels of the terms to leave out, such as CARDINAL and DATE."""
    keep_quotes: bool = False
    """Let the lines that a reply quotes count towards its answer."""
    max_terms: PositiveInt | None = None
    """Drop comments with more terms than this."""


class RedditSource(ReplySettings, CommentFilter):
    kind: Literal["reddit"] = "reddit"
    files: Annotated[list[str], Field(min_length=1), AfterValidator(lambda files: [*dict.fromkeys(files)])]
    """Dumps of comments, as paths or http(s) URLs. ${NAME} in a URL comes from the environment."""
    model: str = "en_core_web_sm"
    """An installed spaCy model, or the directory of one."""
    terms: Literal["entities", "nouns", "nouns_adjectives"] = "entities"
    """The words that become labels."""

    @model_validator(mode="after")
    def _check_urls(self) -> Self:
        # Checked here, because the error for a single field would quote the password.
        if any(map(_SECRET.match, self.files)):
            raise ValueError(
                "a URL in files contains a password or token: export it, and write ${NAME} instead"
            )
        return self
