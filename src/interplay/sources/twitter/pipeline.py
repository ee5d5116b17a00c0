"""The last URLs in a feed → the URL tweeted, from tweets and follow links."""

from pathlib import Path

from interplay.corpus.records import Corpus
from interplay.settings.twitter import TwitterSource
from interplay.sources import paths
from interplay.sources.twitter.activity import Activity
from interplay.sources.twitter.feeds import build_feed_corpus
from interplay.sources.twitter.reading import read_activity


def fetch_files(settings: TwitterSource, downloads: Path) -> None:
    """Do nothing: the files have no stable public URL, so the user supplies them."""


def build_corpus(settings: TwitterSource, downloads: Path, n_jobs: int | None = None) -> Corpus:
    """The parsed files are cached, so that another window or threshold reads neither again."""
    activity_path = paths.update_cached_file(
        paths.get_activity_path(settings, downloads),
        paths.get_twitter_paths(settings),
        lambda path: read_activity(settings).save(path),
    )
    return build_feed_corpus(Activity.load(activity_path), settings)
