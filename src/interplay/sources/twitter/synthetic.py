"""Synthetic tweets and follow links in the layout of the 2010 corpus, for trials and benchmarks."""

import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from interplay.io.files import write_atomically
from interplay.sources.twitter.corpus_2010 import FOLLOWS_NAME, HEADER, TWEETS_NAME

#: The published size of the real corpus.
REAL_SIZE = {"users": 736_930, "urls": 66_059, "tweets": 2_859_764, "links": 36_743_448}

_START_MS, _SPAN_MS = 1_284_940_800_000, 11 * 86_400_000
_ROWS_PER_STATEMENT = 50_000


def write_synthetic(
    directory: Path, users: int = 400, urls: int = 20, tweets: int = 4000, links: int = 6000, seed: int = 0
) -> tuple[Path, Path]:
    """Write the zipped CSV and SQL dump under their real names. URLs spread along heavy-tailed links."""
    rng = np.random.default_rng(seed)
    follow_weights = rng.lognormal(0, 1.5, users)
    followee = np.repeat(np.arange(users), rng.multinomial(links, follow_weights / follow_weights.sum()))
    follower = _sample_indices(rng, follow_weights**0.8, links)
    user, url, time = _simulate_cascades(rng, followee, follower, users, urls, tweets)
    ids = rng.choice(200_000_000, users, replace=False) + 1
    paths = (
        directory / "link_status_search_with_ordering_real_csv.zip",
        directory / "active_follower_real_sql.zip",
    )
    _write_zip(paths[0], TWEETS_NAME, _format_csv(ids[user], url, time))
    _write_zip(paths[1], FOLLOWS_NAME, _format_sql(ids[followee], ids[follower]))
    return paths


def _sample_indices(rng: np.random.Generator, weights: NDArray, size: int) -> NDArray:
    return rng.permutation(np.repeat(np.arange(len(weights)), rng.multinomial(size, weights / weights.sum())))


def _simulate_cascades(
    rng: np.random.Generator, followee: NDArray, follower: NDArray, users: int, urls: int, tweets: int
) -> tuple[NDArray, NDArray, NDArray]:
    """Every user tweets once unprompted; then, in rounds, followers repeat earlier tweets."""
    offsets = followee.searchsorted(np.arange(users + 1))
    follower_counts = np.diff(offsets)
    url_weights = rng.lognormal(0, np.log(urls) / 7, urls)
    user = np.arange(min(users, tweets))
    url = np.concatenate([np.arange(urls), _sample_indices(rng, url_weights, len(user))])[: len(user)]
    time = _START_MS + rng.integers(_SPAN_MS, size=len(user)) // 1000 * 1000
    while batch_size := min(tweets - len(user), len(user) // 4 + 1):
        source_rows = _sample_indices(rng, follower_counts[user] * np.sqrt(url_weights[url]), batch_size)
        link = offsets[user[source_rows]] + rng.integers(follower_counts[user[source_rows]])
        delay = 1000 * rng.geometric(1 / 3600, batch_size)
        user, url = np.append(user, follower[link]), np.append(url, url[source_rows])
        # Few people repeat themselves: most second tweets of a URL go to someone else.
        is_repeat = pd.Index(user * urls + url).duplicated()[-batch_size:] & (rng.random(batch_size) < 0.9)
        user[-batch_size:][is_repeat] = rng.integers(users, size=is_repeat.sum())
        time = np.append(time, time[source_rows] + delay)
    return user, url, time


def _format_csv(user: NDArray, url: NDArray, time: NDArray) -> Iterator[str]:
    yield f"{HEADER}\n"
    source = '"<a href=""https://example.org/"" rel=""nofollow"">A client, synthetic</a>"'
    for start in range(0, len(user), _ROWS_PER_STATEMENT):
        part = slice(start, start + _ROWS_PER_STATEMENT)
        dates = time[part].astype("datetime64[ms]").astype("datetime64[s]").astype(str).tolist()
        rows = zip(user[part].tolist(), url[part].tolist(), time[part].tolist(), dates, strict=True)
        yield "".join(
            f"https://example.org/{link},{25_000_000_000 + row},{day},{ms},,-1,{source},"
            f"{user_id + 7},u{user_id},1,{user_id}\n"
            for row, (user_id, link, ms, day) in enumerate(rows, start)
        )


def _format_sql(followee: NDArray, follower: NDArray) -> Iterator[str]:
    yield "/* Synthetic */\nCREATE TABLE `active_follower_real` (`user_id` int(11), `follower_id` int(11));\n"
    for start in range(0, len(followee), _ROWS_PER_STATEMENT):
        ends = (pa.array(end[start:][:_ROWS_PER_STATEMENT]).cast(pa.string()) for end in (followee, follower))
        pairs = "),(".join(pc.binary_join_element_wise(*ends, ",").to_pylist())
        yield f"insert  into `active_follower_real`(`user_id`,`follower_id`) values ({pairs});\n"


def _write_zip(path: Path, name: str, chunks: Iterator[str]) -> None:
    with (
        write_atomically(path) as temporary,
        zipfile.ZipFile(temporary, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open(name, "w", force_zip64=True) as member,
    ):
        for chunk in chunks:
            member.write(chunk.encode())
