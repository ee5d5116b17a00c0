"""Cut each user's feed at their tweets: the last exposures are the message, and the tweet the answer."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from interplay.corpus.lists import LabelLists
from interplay.corpus.records import Corpus
from interplay.runtime.jit import compile_kernel
from interplay.runtime.progress import track_progress
from interplay.runtime.resources import require_memory
from interplay.settings.twitter import FeedSettings
from interplay.sources.twitter.activity import Activity, group_rows
from interplay.sources.twitter.spam import filter_spam_tweets


def build_feed_corpus(activity: Activity, settings: FeedSettings) -> Corpus:
    """An ordered corpus grouped by user. Only one user's feed exists at a time."""
    tally = dict(activity.tally)
    keep_mask = filter_spam_tweets(activity, settings, tally)
    user, url, time = activity.user[keep_mask], activity.url[keep_mask], activity.time[keep_mask]
    tally["tweets kept"] = len(user)
    require_memory(13 * len(user) * settings.window, f"a window of {settings.window}", "use a shorter one")

    # A tweet is identified by its rank in time, so sorting a feed merges it. Each tweet could have been
    # prompted only by those ranked below its entry of `earlier_counts`, which are strictly earlier.
    earlier_counts = time.searchsorted(time)
    tweets, offsets = group_rows(user, len(activity.users))
    readers = np.flatnonzero(np.diff(offsets))
    readers, skipped_readers = np.split(readers, [settings.max_feeds or len(readers)])
    tally[f"feeds dropped: after the first {settings.max_feeds}"] = len(skipped_readers)
    tweets_read = tweets[: offsets[readers[-1] + 1] if len(readers) else 0]

    # A row for each tweet, user by user. An interval's message goes in the row of its first tweet.
    messages = np.full((len(tweets_read), settings.window), -1, np.int32)
    is_interval_start = np.zeros(len(tweets_read), bool)
    has_exposure = np.zeros(len(tweets_read), bool)
    buffer = np.empty(len(user), np.int32)
    scratch = np.zeros(len(activity.urls), np.int32)
    followees, follow_offsets = activity.follows.codes, activity.follows.offsets
    exposure_count = dropped_count = 0
    interval_options = settings.merge_tweets, settings.answer == "anchored"
    for reader in track_progress(readers.tolist(), "feeds"):
        user_rows = slice(offsets[reader], offsets[reader + 1])
        user_followees = followees[follow_offsets[reader] : follow_offsets[reader + 1]]
        feed = _collect_feed(user_followees, tweets, offsets, buffer)
        exposure_count += len(feed)
        if settings.max_shown:
            filtered_feed = _drop_frequent_urls(feed, url, settings.max_shown, scratch)
            dropped_count += len(feed) - len(filtered_feed)
            feed = filtered_feed
        feed.sort()  # NumPy's vectorised sort is many times as fast as numba's.
        outputs = messages[user_rows], is_interval_start[user_rows], has_exposure[user_rows]
        _split_intervals(feed, tweets[user_rows], url, earlier_counts, *interval_options, *outputs, scratch)

    interval = np.cumsum(is_interval_start) - 1
    messages, has_exposure = messages[is_interval_start], has_exposure[is_interval_start]
    answers = url[tweets_read]
    is_answer = (messages[interval] == answers[:, None]).any(axis=1) | (settings.answer == "any")
    lengths = np.bincount(interval[is_answer], minlength=len(messages))
    is_unanswered = has_exposure & (lengths == 0)
    tally |= {
        "feed items": exposure_count,
        f"feed items dropped: URL shown more than {settings.max_shown} times": dropped_count,
        "intervals": len(messages),
        "intervals dropped: no feed item": int((~has_exposure).sum()),
        "intervals dropped: the URL tweeted is not in the message": int(is_unanswered.sum()),
    }
    users = pd.Categorical.from_codes(user[tweets_read[is_interval_start]], activity.users)
    corpus = Corpus(
        LabelLists.from_codes(messages[messages >= 0], (messages >= 0).sum(axis=1), activity.urls),
        LabelLists.from_codes(answers[is_answer], lengths, activity.urls).drop_duplicates(),
        users,
        ordered=True,
        tally=tally,
    ).take(has_exposure & (lengths > 0))
    return _drop_rare_urls(corpus, settings.min_count)


def _drop_rare_urls(corpus: Corpus, min_count: int) -> Corpus:
    inputs, outputs = (
        pd.Series(np.bincount(side.codes, minlength=len(side.labels)), side.labels)
        for side in (corpus.inputs, corpus.outputs)
    )
    counts = inputs.add(outputs, fill_value=0)
    rare = {f"URLs dropped: fewer than {min_count} occurrences": int(counts.between(1, min_count - 1).sum())}
    tally = {key: count for key, count in {**corpus.tally, **rare}.items() if count or "dropped" not in key}
    frequent_urls = counts.index[counts >= min_count]
    return replace(corpus.recode(frequent_urls, frequent_urls), tally=tally, drop_empty=True).filter()


@compile_kernel
def _collect_feed(followees: NDArray, tweets: NDArray, offsets: NDArray, buffer: NDArray) -> NDArray:
    size = 0
    for followee in followees:
        for row in range(offsets[followee], offsets[followee + 1]):
            buffer[size] = tweets[row]
            size += 1
    return buffer[:size]


@compile_kernel
def _drop_frequent_urls(feed: NDArray, url: NDArray, max_shown: int, counts: NDArray) -> NDArray:
    urls = url[feed]
    for item in urls:
        counts[item] += 1
    filtered = feed[counts[urls] <= max_shown]
    for item in urls:
        counts[item] = 0
    return filtered


@compile_kernel
def _split_intervals(
    feed: NDArray,
    user_tweets: NDArray,
    url: NDArray,
    earlier_counts: NDArray,
    merge: bool,
    anchored: bool,
    messages: NDArray,
    is_interval_start: NDArray,
    has_exposure: NDArray,
    is_tweeted: NDArray,
) -> None:
    """For one user's tweets, mark those that start an interval, and fill in its exposure and message."""
    first = start = 0
    while first < len(user_tweets):
        stop = np.searchsorted(feed, earlier_counts[user_tweets[first]])
        last = first + 1
        while last < len(user_tweets) and (
            earlier_counts[user_tweets[last]] == earlier_counts[user_tweets[first]]
            or (merge and (stop == len(feed) or feed[stop] >= earlier_counts[user_tweets[last]]))
        ):
            last += 1
        is_interval_start[first], has_exposure[first] = True, stop > start
        end = stop
        if anchored:
            for tweet in user_tweets[first:last]:
                is_tweeted[url[tweet]] = 1
            while end > start and not is_tweeted[url[feed[end - 1]]]:
                end -= 1
            for tweet in user_tweets[first:last]:
                is_tweeted[url[tweet]] = 0
        for position, item in enumerate(feed[max(start, end - messages.shape[1]) : end]):
            messages[first, position] = url[item]
        first, start = last, stop
