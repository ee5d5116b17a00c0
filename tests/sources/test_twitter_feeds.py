import gzip
import random
from collections import Counter, defaultdict
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from interplay.settings.twitter import FeedSettings, TwitterFiles
from interplay.sources.twitter.activity import Activity
from interplay.sources.twitter.feeds import build_feed_corpus
from interplay.sources.twitter.reading import read_activity

AUTHORS = {"chain": "users", "max_repeats": 4, "answer": "anchored", "merge_tweets": True, "max_shown": 29}


def measure_longest_chain(first_times, follows):
    joined = {user: {user} for user in first_times}
    for user, time in first_times.items():
        for other in follows[user] & first_times.keys():
            if first_times[other] < time and joined[user] is not joined[other]:
                both = joined[user] | joined[other]
                joined |= dict.fromkeys(both, both)
    return max(map(len, joined.values()))


def drop_spam(tweets, follows, options):
    first_times = defaultdict(dict)
    for time, user, url in tweets:
        first_times[url].setdefault(user, time)
    chain = {
        url: measure_longest_chain(times, follows) if options.chain == "cascade" else len(times)
        for url, times in first_times.items()
    }
    repeats = Counter((user, url) for _, user, url in tweets)
    bots = {
        user for (user, _), count in repeats.items() if options.max_repeats and count > options.max_repeats
    }
    return [tweet for tweet in tweets if chain[tweet[2]] >= options.min_chain and tweet[1] not in bots]


def split_intervals(user_tweets, feed, options):
    """What a user was shown before each time that they tweeted, and what they tweeted then."""
    intervals = []
    for start_time, time in pairwise([float("-inf"), *sorted({time for time, _, _ in user_tweets})]):
        shown = [url for at, _, url in feed if start_time <= at < time]
        tweeted = {url for at, _, url in user_tweets if at == time}
        if options.merge_tweets and intervals and not shown:
            intervals[-1][1].update(tweeted)
        else:
            intervals.append((shown, tweeted))
    return intervals


def build_naive_records(events, links, options):
    """The documented rules, with every feed written out."""
    follows, by_user = defaultdict(set), defaultdict(list)
    for follower, followee in links:
        follows[follower] |= {followee} - {follower}
    for tweet in drop_spam(sorted({(time, user, url) for user, url, time in events}), follows, options):
        by_user[tweet[1]].append(tweet)
    records = []
    for user in sorted(by_user)[: options.max_feeds]:
        feed = sorted(tweet for other in follows[user] for tweet in by_user.get(other, []))
        times_shown = Counter(url for _, _, url in feed)
        feed = [
            tweet for tweet in feed if not options.max_shown or times_shown[tweet[2]] <= options.max_shown
        ]
        for shown, tweeted in split_intervals(by_user[user], feed, options):
            while options.answer == "anchored" and shown and shown[-1] not in tweeted:
                shown.pop()
            message = shown[-options.window :]
            answer = sorted(url for url in tweeted if options.answer == "any" or url in message)
            if message and answer:
                records.append((message, answer, user))
    counts = Counter(url for message, answer, _ in records for url in message + answer)
    records = [
        (*([url for url in side if counts[url] >= options.min_count] for side in sides), user)
        for *sides, user in records
    ]
    return [record for record in records if all(record)]


@pytest.fixture(scope="module")
def make_activity(tmp_path_factory):
    directory = tmp_path_factory.mktemp("twitter")

    def make_activity(events, links):
        for name, rows in {
            "t.csv": [("user", "url", "time"), *events],
            "f.csv": [("follower", "followee"), *links],
        }.items():
            (directory / name).write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
        read_activity(TwitterFiles(tweets=str(directory / "t.csv"), follows=str(directory / "f.csv"))).save(
            directory / "a.npz"
        )
        return Activity.load(directory / "a.npz")

    return make_activity


def build_records(activity, options):
    corpus = build_feed_corpus(activity, options)
    assert corpus.ordered
    return list(zip(corpus.messages, corpus.answers, corpus.groups, strict=True))


def test_records_match_worked_example(make_activity):
    events = [("bob", "A", 1), ("cy", "B", 2), ("bob", "C", 3), ("cy", "D", 4), ("dee", "unseen", 4)]
    events += [("ann", "B", 5), ("bob", "E", 5), ("ann", "F", 6), ("ann", "G", 7)]
    activity = make_activity(events, [("ann", "bob"), ("ann", "cy")])

    def format_records(**options):
        return [
            ("".join(shown), "".join(tweeted))
            for shown, tweeted, _ in build_records(activity, FeedSettings(min_chain=1, **options))
        ]

    assert format_records() == [("BCD", "B"), ("E", "F")]
    assert format_records(merge_tweets=True) == [("BCD", "B"), ("E", "FG")]
    assert format_records(answer="seen") == [("BCD", "B")]
    assert format_records(answer="anchored") == [("AB", "B")]


@pytest.mark.parametrize(("chain_length", "repeats", "expected"), [(50, 5, 55), (49, 5, 0), (50, 6, 50)])
def test_spam_filters_switch_at_paper_thresholds(make_activity, chain_length, repeats, expected):
    events = [(f"u{n}", "story", n) for n in range(chain_length)] + [
        ("eager", "story", n) for n in range(repeats)
    ]
    events += [(f"u{n}", "advert", -n) for n in range(60)]  # Tweeted by many, but never after a followee.
    activity = make_activity(events, [(f"u{n + 1}", f"u{n}") for n in range(60)])
    assert build_feed_corpus(activity, FeedSettings()).tally["tweets kept"] == expected
    assert build_feed_corpus(activity, FeedSettings(chain="users")).tally["tweets kept"] >= expected + 60


OPTIONS = st.builds(
    FeedSettings,
    min_chain=st.integers(1, 6),
    chain=st.sampled_from(["cascade", "users"]),
    max_repeats=st.sampled_from([None, 2, 3]),
    window=st.integers(1, 4),
    answer=st.sampled_from(["any", "seen", "anchored"]),
    merge_tweets=st.booleans(),
    max_shown=st.sampled_from([None, 2, 4]),
    max_feeds=st.sampled_from([None, 5]),
    min_count=st.sampled_from([1, 6]),
)


@settings(max_examples=100)
@given(st.integers(0, 10**6), OPTIONS)
def test_every_setting_matches_naive_implementation(make_activity, seed, options):
    choose = random.Random(seed).choice
    events = [(choose("abcdefghij"), choose("PQRSTUVW"), choose(range(30))) for _ in range(70)]
    links = [(choose("abcdefghijk"), choose("abcdefghijk")) for _ in range(25)]
    assert build_records(make_activity(events, links), options) == build_naive_records(events, links, options)


def load_sample(data, name):
    """The events and links of a public set of cascades, whose line numbers stand for URLs."""

    def read_rows(file):
        text = gzip.decompress((data / "twitter" / f"{file}.txt.gz").read_bytes()).decode()
        return [line.replace(",", " ").split() for line in text.splitlines()]

    cascades = read_rows(
        {"topolstm": "topolstm-train", "android": "android-cascades"}.get(name, "forest-cascade")
    )
    for row in cascades:
        if len(row) % 2:  # The first user has no time.
            row.insert(1, 0)
    events = [
        (user, str(url), float(time))
        for url, row in enumerate(cascades)
        for user, time in zip(row[::2], row[1::2], strict=True)
    ]
    if name == "forest":  # Its graph is not public, so the links are synthetic.
        return events, [(a[0], b[0]) for a, b in zip(events[3::3], events[::3], strict=False)]
    return events, read_rows({"topolstm": "topolstm-graph", "android": "android-edges"}[name])


@pytest.mark.parametrize(
    ("name", "n_events", "min_chain"),
    [
        ("topolstm", 7692, 3),
        pytest.param("android", 29_022, 50, marks=pytest.mark.slow),
        pytest.param("forest", 109_009, 5, marks=pytest.mark.slow),
    ],
)
def test_real_cascades_match_naive_implementation(data, make_activity, name, n_events, min_chain):
    events, links = load_sample(data, name)
    activity = make_activity(events, links)
    assert activity.tally["tweets read"] == n_events
    for options in (FeedSettings(min_chain=min_chain), FeedSettings(min_chain=min_chain, **AUTHORS)):
        expected = build_naive_records(events, links, options)
        assert len(expected) > 100
        assert build_records(activity, options) == expected
