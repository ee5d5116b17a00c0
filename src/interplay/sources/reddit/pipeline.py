"""A comment's named entities → its reply's, from Pushshift dumps."""

import os
import re
from functools import partial
from pathlib import Path
from urllib.parse import quote

from interplay.corpus.records import Corpus
from interplay.io.download import download_file
from interplay.settings.reddit import RedditSource
from interplay.sources import paths
from interplay.sources.reddit.comments import filter_dump
from interplay.sources.reddit.replies import build_reply_corpus
from interplay.sources.reddit.terms import extract_terms, load_spacy_model
from interplay.sources.requirements import URL_VARIABLE

_USERINFO_VARIABLE = re.compile(URL_VARIABLE.pattern + "(?=[^/]*@)")


def fetch_files(settings: RedditSource, downloads: Path) -> None:
    """Download each dump that is a URL, unless it or its selected comments are cached."""
    load_spacy_model(settings.model, settings.terms)  # An unusable model must fail before the download.
    for url in filter(paths.is_url, settings.files):
        if not paths.get_comments_path(url, settings, downloads).exists():
            download_file(_expand_variables(url), paths.get_dump_path(url, downloads), display_url=url)


def build_corpus(settings: RedditSource, downloads: Path, n_jobs: int | None = None) -> Corpus:
    """The selected comments and their terms are cached, so another threshold reads no dump."""
    fetch_files(settings, downloads)
    comment_paths = []
    for location in settings.files:
        dump_path = paths.get_dump_path(location, downloads)
        comments_path = paths.get_comments_path(location, settings, downloads)
        paths.update_cached_file(
            comments_path, [dump_path], partial(filter_dump, dump_path, settings=settings)
        )
        comment_paths.append(comments_path)

    model_version = load_spacy_model(settings.model, settings.terms).meta["version"]
    key = [[path.name for path in comment_paths], settings.model, model_version, settings.terms]
    terms_path = downloads / "reddit" / f"terms-{paths.hash_text(repr(key))}.parquet"
    extract = partial(extract_terms, comment_paths, model=settings.model, terms=settings.terms, n_jobs=n_jobs)
    return build_reply_corpus(paths.update_cached_file(terms_path, comment_paths, extract), settings)


def _expand_variables(url: str) -> str:
    """Replace each ${NAME} with its environment variable."""
    # A password may contain a / or an @, which would otherwise change the host.
    url = _USERINFO_VARIABLE.sub(lambda match: quote(os.environ[match[1]], safe=":"), url)
    return URL_VARIABLE.sub(lambda match: os.environ[match[1]], url)
