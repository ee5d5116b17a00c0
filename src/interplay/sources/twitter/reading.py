"""Read tweets and follow links, from the 2010 corpus's own files or from plain tables."""

import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from interplay.corpus.lists import LabelLists
from interplay.io.compression import MAX_BYTES, check_size, iterate_members, read_bytes
from interplay.io.formats import read_table
from interplay.io.headers import SEPARATORS
from interplay.io.table import Table
from interplay.io.text import normalize_label
from interplay.runtime.errors import InputError
from interplay.settings.twitter import TweetColumns, TwitterFiles
from interplay.sources.paths import get_twitter_paths, is_data_file
from interplay.sources.twitter import corpus_2010
from interplay.sources.twitter.activity import Activity

#: The names that identify a column, where the settings give none.
COLUMN_NAMES = {
    "user": ("user_id", "user", "author_id", "author", "screen_name", "username"),
    "item": ("url", "link", "item", "item_id", "hashtag", "cascade", "cascade_id"),
    "time": ("create_at_long", "time", "timestamp", "created_at", "datetime", "date"),
    "follower": ("follower", "follower_id"),
    "followee": ("followee", "followee_id", "followed", "followed_id", "follows", "friend", "friend_id"),
}


def read_activity(settings: TwitterFiles) -> Activity:
    """Read the tweets, and the links between users who tweeted: no other link can affect a record."""
    tweets_path, follows_path = get_twitter_paths(settings)
    tally: dict[str, int] = {}
    tweets = _read_tweets(tweets_path, settings, tally)
    user, users = pd.factorize(tweets["user"], sort=True)
    url, urls = pd.factorize(tweets["url"], sort=True)
    time = tweets["time"].to_numpy()
    order = np.lexsort((user * len(urls) + url, time))
    order = order[_mark_changes(time[order]) | _mark_changes(user[order]) | _mark_changes(url[order])]
    tally["tweets dropped: repeated row"] = len(tweets) - len(order)
    tally |= {"URLs read": len(urls), "users read": len(users)}

    follower, followee = _read_follows(follows_path, settings, users, tally)
    keep_mask = (follower >= 0) & (followee >= 0)
    if not (known_count := int(keep_mask.sum())):
        raise InputError(
            f"{follows_path}: no link joins two users of {tweets_path}, where one is {users[0]!r}; "
            "both files must name users in the same way"
        )
    keep_mask &= follower != followee
    links = follower[keep_mask] * np.int64(len(users)) + followee[keep_mask]
    links.sort()
    links = links[_mark_changes(links)]
    tally["links dropped: a user never tweets"] = len(keep_mask) - known_count
    tally["links dropped: repeated, or to oneself"] = known_count - len(links)
    offsets = links.searchsorted(np.arange(len(users) + 1) * len(users))
    follows = LabelLists((links % len(users)).astype(np.int32), offsets, users)
    return Activity(
        user[order].astype(np.int32), url[order].astype(np.int32), time[order], urls, follows, tally
    )


def _mark_changes(values: NDArray) -> NDArray[np.bool_]:
    return np.concatenate([[True], values[1:] != values[:-1]])[: len(values)]


def _read_content(path: Path, member_name: str) -> bytes:
    """Read a file or, from a zip archive that may hold other files too, the 2010 corpus's own member."""
    if zipfile.is_zipfile(path):
        for _, stream in iterate_members(path, lambda name: is_data_file(name, (member_name,))):
            content = stream.read(MAX_BYTES + 1)
            check_size(path, len(content))
            return content
    return read_bytes(path)


def _read_tweets(path: Path, settings: TwitterFiles, tally: dict[str, int]) -> pd.DataFrame:
    content = _read_content(path, corpus_2010.TWEETS_NAME)
    if corpus_2010.TWEETS_START.match(content) and settings.tweet_columns == TweetColumns():
        tweets, unreadable_count = corpus_2010.parse_tweets(str(path), content)
        tally["tweets read"] = len(tweets) + unreadable_count
        tally["tweets dropped: unreadable row"] = unreadable_count
        return tweets
    if corpus_2010.SQL_START.search(content, 0, 1 << 16):
        raise InputError(f"{path}: an SQL dump; give the tweets first, and the follow links second")
    candidates = [(name,) if name else COLUMN_NAMES[role] for role, name in settings.tweet_columns]
    table = _parse_table(path, content, candidates, settings.encoding)
    user, item, time = (table.require_column(*names) for names in candidates)
    if len({user, item, time}) < 3:
        raise table.build_column_error("the user, the item and the time need a column each")
    has_item = (table.get_text(item) != "").to_numpy()
    tally |= {f"tweet {key}": count for key, count in table.tally.items()}
    tally |= {"tweets read": len(table), "tweets dropped: no item": int((~has_item).sum())}
    table = table.take(has_item)
    if not len(table):
        raise InputError(f"{path}: holds no tweet")
    users = _parse_users(table, user).dictionary_decode().to_pandas()
    return pd.DataFrame({"user": users, "url": table.get_text(item), "time": table.parse_times(time)})


def _read_follows(
    path: Path, settings: TwitterFiles, users: pd.Index, tally: dict[str, int]
) -> list[NDArray[np.int32]]:
    """The follower and the followee of each link, as indices into `users`, or -1."""
    content = _read_content(path, corpus_2010.FOLLOWS_NAME)
    names = pa.array(users, pa.large_string())
    if corpus_2010.SQL_START.search(content, 0, 1 << 16):
        *endpoints, unreadable_count = corpus_2010.parse_follows(str(path), content)
        tally["links read"] = len(endpoints[0]) + unreadable_count
        tally["links dropped: unreadable row"] = unreadable_count
        names = pc.if_else(pc.match_substring_regex(names, r"^\d{1,18}$"), names, None).cast(pa.int64())
    else:
        candidates = [(name,) if name else COLUMN_NAMES[role] for role, name in settings.follow_columns]
        table = _parse_table(path, content, [*candidates, COLUMN_NAMES["user"]], settings.encoding)
        follower, followee = (_find_link_column(table, role, name) for role, name in settings.follow_columns)
        if not follower or not followee or follower == followee:
            raise table.build_column_error(
                "cannot tell who follows whom: name or number the follower and followee columns"
            )
        endpoints = [_parse_users(table, column) for column in (follower, followee)]
        tally |= {f"link {key}": count for key, count in table.tally.items()}
        tally["links read"] = len(table)
    del content
    return [_find_user_indices(endpoint, names) for endpoint in endpoints]


def _find_link_column(table: Table, role: str, name: str | None) -> str | None:
    """Beside a follower column, a user column is the followee; beside a followee, the follower."""
    if name:
        return table.require_column(name)
    return table.find_column(*COLUMN_NAMES[role], *COLUMN_NAMES["user"])


def _find_user_indices(users: pa.DictionaryArray | NDArray, names: pa.Array) -> NDArray[np.int32]:
    if isinstance(users, pa.DictionaryArray):
        return _find_user_indices(users.dictionary, names)[users.indices.to_numpy()]
    return pc.index_in(users, names).fill_null(-1).to_numpy()


def _parse_users(table: Table, column: str) -> pa.DictionaryArray:
    """User names ignore letter case and a leading @."""
    codes, spellings = pd.factorize(table.require_text(column))
    names = [normalize_label(name).removeprefix("@") for name in spellings.tolist()]
    return pa.DictionaryArray.from_arrays(codes, pa.array(names, pa.large_string()))


def _parse_table(
    path: Path, content: bytes, candidates: list[tuple[str, ...]], encoding: str | None
) -> Table:
    expected_names = [name for names in candidates for name in names]
    separators = f"{SEPARATORS} "
    return read_table(
        path, expected_names, header=None, separators=separators, content=content, encoding=encoding
    )
