"""The paper's two spam filters. Both are computed on all the tweets, so neither depends on the other."""

import numpy as np
from numpy.typing import NDArray

from interplay.runtime.jit import compile_kernel
from interplay.settings.twitter import FeedSettings
from interplay.sources.twitter.activity import Activity, group_rows


def filter_spam_tweets(
    activity: Activity, settings: FeedSettings, tally: dict[str, int]
) -> NDArray[np.bool_]:
    """Mark the tweets of a URL with a long enough chain, by a user who repeats no URL too often."""
    n_users, n_urls = len(activity.users), len(activity.urls)
    adoption_keys = activity.url * np.int64(n_users) + activity.user
    _, first_rows, repeat_counts = np.unique(adoption_keys, return_index=True, return_counts=True)

    is_bot = np.zeros(n_users, bool)
    is_bot[activity.user[first_rows[repeat_counts > (settings.max_repeats or np.inf)]]] = True

    chain_lengths = np.bincount(activity.url[first_rows], minlength=n_urls)
    if settings.chain == "cascade" and settings.min_chain > 1:
        first_rows = first_rows[chain_lengths[activity.url[first_rows]] >= settings.min_chain]
        url_order, offsets = group_rows(activity.url[first_rows], n_urls)
        rows, follows = first_rows[url_order], activity.follows
        chain_lengths = _measure_largest_cascades(
            activity.user[rows], activity.time[rows], offsets, follows.codes, follows.offsets
        )
    is_short = chain_lengths < settings.min_chain

    has_short_chain, is_by_bot = is_short[activity.url], is_bot[activity.user]
    tally[f"URLs dropped: no chain of {settings.min_chain} users"] = int(is_short.sum())
    tally["tweets dropped: of those URLs"] = int(has_short_chain.sum())
    tally[f"users dropped: tweeted a URL more than {settings.max_repeats} times"] = int(is_bot.sum())
    tally["tweets dropped: by those users"] = int((is_by_bot & ~has_short_chain).sum())
    return ~has_short_chain & ~is_by_bot


@compile_kernel
def _measure_largest_cascades(
    user: NDArray, time: NDArray, url_offsets: NDArray, followees: NDArray, follow_offsets: NDArray
) -> NDArray:
    """For each URL, the most users joined by "first tweeted it after someone they follow" (union-find)."""
    largest = np.zeros(len(url_offsets) - 1, np.int64)
    row_by_user = np.full(len(follow_offsets) - 1, -1, np.int64)
    parents, size = np.arange(len(user)), np.ones(len(user), np.int64)
    for url in range(len(largest)):
        start, stop = url_offsets[url], url_offsets[url + 1]
        for row in range(start, stop):
            row_by_user[user[row]] = row
        for row in range(start, stop):
            for followee in followees[follow_offsets[user[row]] : follow_offsets[user[row] + 1]]:
                if row_by_user[followee] >= start and time[row_by_user[followee]] < time[row]:
                    root = _find_root(parents, row)
                    other_root = _find_root(parents, int(row_by_user[followee]))
                    if root != other_root:
                        parents[root] = other_root
                        size[other_root] += size[root]
        largest[url] = size[start:stop].max() if stop > start else 0
    return largest


@compile_kernel
def _find_root(parents: NDArray, row: int) -> int:
    while parents[row] != row:
        parents[row] = parents[parents[row]]
        row = parents[row]
    return row
