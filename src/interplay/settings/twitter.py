"""Settings of the Twitter source."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field, PositiveInt

from interplay.settings.base import Settings


class _Columns(Settings):
    """A column is given by its name, or by its number from 1."""

    model_config = ConfigDict(coerce_numbers_to_str=True)


class TweetColumns(_Columns):
    """The columns of a plain table of tweets. Null finds a column by its usual names."""

    user: str | None = None
    """The column of users in a plain table of tweets, by name or number."""
    item: str | None = None
    """The column of the URLs or other items that are tweeted."""
    time: str | None = None
    """The column of times."""


class FollowColumns(_Columns):
    """The columns of a plain table in which each row says that `follower` sees what `followee` tweets."""

    follower: str | None = None
    """The column of followers in a plain table of follow links, by name or number."""
    followee: str | None = None
    """The column of the users who are followed."""


class FeedSettings(Settings):
    """How tweets and follow links become records. The defaults follow the paper's text."""

    min_chain: PositiveInt = 50
    """Keep the URLs that have a chain of at least this many users."""
    chain: Literal["cascade", "users"] = "cascade"
    """cascade: users linked by tweeting the URL after someone they follow. users: all who tweeted it."""
    max_repeats: PositiveInt | None = 5
    """Drop the users who tweeted one URL more often than this."""
    window: Annotated[int, Field(ge=1, le=100)] = 3
    """Feed items in a message."""
    answer: Literal["any", "seen", "anchored"] = "any"
    """any: whatever is tweeted. seen: only a URL in the message. anchored: the message ends at it."""
    merge_tweets: bool = False
    """Tweets with no feed item between them form one answer."""
    max_shown: PositiveInt | None = None
    """Drop from a feed the URLs that it shows more often than this."""
    max_feeds: PositiveInt | None = None
    """Read only this many users' feeds, in the order of their ids as text."""
    min_count: PositiveInt = 1
    """Occurrences, over messages and answers, that a URL needs."""


class TwitterFiles(Settings):
    """The settings that decide the parsing. Changing any other reads no file again."""

    tweets: str = "link_status_search_with_ordering_real_csv.zip"
    """The 2010 corpus's CSV, zipped or not, or a table of user, item and time."""
    follows: str = "active_follower_real_sql.zip"
    """The 2010 corpus's SQL dump, zipped or not, or a table of follower and followee."""
    encoding: str | None = None
    """The text encoding of plain tables, if not UTF-8."""
    tweet_columns: TweetColumns = TweetColumns()
    follow_columns: FollowColumns = FollowColumns()


class TwitterSource(FeedSettings, TwitterFiles):
    kind: Literal["twitter"] = "twitter"
