"""The files, keys and packages that each source needs. It imports little, because the Snakefile loads it."""

import os
import re
from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from pathlib import Path

from interplay.runtime.errors import InputError
from interplay.settings.base import Settings
from interplay.settings.pubmed import PubMedSource
from interplay.settings.reddit import RedditSource
from interplay.settings.spotify import SpotifySource
from interplay.settings.twitter import TwitterSource
from interplay.sources import paths

#: A reference to an environment variable in the URL of a Reddit dump.
URL_VARIABLE = re.compile(r"\$\{(\w+)\}")
MISSING_NCBI_EMAIL = (
    "NCBI_EMAIL is not set: E-utilities requires your email address. The optional NCBI_API_KEY, from "
    "https://account.ncbi.nlm.nih.gov, triples the rate limit"
)
MISSING_SPACY_MODEL = (
    "the spaCy model {model} is not installed: run `python -m spacy download {model}`, "
    "or install conda-forge's spacy-model-{model}"
)
MISSING_SPOTIFY_KEYS = (
    "SPOTIPY_CLIENT_ID and SPOTIPY_CLIENT_SECRET must be set: create an app at "
    "https://developer.spotify.com/dashboard and run `interplay acquire spotify-login`, or give "
    "playlist files"
)


def get_variable(name: str) -> str:
    """The stripped value of an environment variable, or "" if it is not set."""
    return os.environ.get(name, "").strip()


def list_input_files(settings: Settings, downloads: Path) -> list[Path]:
    """The user's existing files that this source reads."""
    files = []
    match settings:
        case PubMedSource():
            files = paths.get_mesh_paths(settings) + paths.find_files(settings.files, paths.PUBMED_SUFFIXES)
        case SpotifySource():
            files = paths.find_files(settings.files, paths.PLAYLIST_SUFFIXES)
        case RedditSource():
            files = [
                paths.get_dump_path(file, downloads) for file in settings.files if not paths.is_url(file)
            ]
        case TwitterSource():
            files = paths.get_twitter_paths(settings)
    return [file for file in files if file.is_file()]


def needs_download(settings: Settings) -> bool:
    """Whether the source may use the network."""
    match settings:
        case SpotifySource():
            return not settings.files
        case RedditSource():
            return any(map(paths.is_url, settings.files))
    return not isinstance(settings, TwitterSource)


def find_missing_requirements(settings: Settings, downloads: Path, check_packages: bool = True) -> list[str]:
    """Describe each missing file, key and package. What only a cached step needs is not required."""
    match settings:
        case PubMedSource():
            return list(_check_pubmed_requirements(settings, downloads))
        case SpotifySource():
            return list(_check_spotify_requirements(settings, downloads, check_packages))
        case RedditSource():
            return list(_check_reddit_requirements(settings, downloads, check_packages))
        case TwitterSource():
            return list(_check_twitter_requirements(settings, downloads))
    return []


def check_requirements(settings: Settings, downloads: Path) -> None:
    """Raise an `InputError` that lists everything that `find_missing_requirements` finds."""
    if missing := find_missing_requirements(settings, downloads):
        raise InputError("\n".join(missing))


def _check_pubmed_requirements(settings: PubMedSource, downloads: Path) -> Iterator[str]:
    for path in paths.get_mesh_paths(settings):
        if not path.is_file():
            yield f"{path}: no such file; omit the setting to use the pinned one"
    hint = "give PubMed XML or MEDLINE text, or give no files to fetch from NCBI"
    yield from _check_patterns(settings.files, paths.PUBMED_SUFFIXES, hint)
    needs_api = settings.uses_api and not paths.get_pubmed_result_path(settings, downloads).exists()
    if needs_api and not get_variable("NCBI_EMAIL"):
        yield MISSING_NCBI_EMAIL


def _check_spotify_requirements(
    settings: SpotifySource, downloads: Path, check_packages: bool
) -> Iterator[str]:
    hint = "give Million Playlist slices, an Exportify export or the data export of a Spotify account"
    yield from _check_patterns(settings.files, paths.PLAYLIST_SUFFIXES, hint)
    if settings.files or paths.get_spotify_result_path(settings, downloads).exists():
        return
    has_app_keys = get_variable("SPOTIPY_CLIENT_ID") and get_variable("SPOTIPY_CLIENT_SECRET")
    if not (has_app_keys or get_variable("SPOTIFY_ACCESS_TOKEN")):
        yield MISSING_SPOTIFY_KEYS
    if check_packages and not find_spec("spotipy"):
        yield "spotipy is not installed: run `pip install spotipy`"


def _check_reddit_requirements(
    settings: RedditSource, downloads: Path, check_packages: bool
) -> Iterator[str]:
    for location in settings.files:
        is_cached = paths.get_comments_path(location, settings, downloads).exists()
        if is_cached or paths.get_dump_path(location, downloads).is_file():
            continue
        if not paths.is_url(location):
            yield (
                f"{location}: no such file. The Reddit source needs a Pushshift dump of comments. They have "
                "no stable public URL: give the path or URL of a copy"
            )
        for name in URL_VARIABLE.findall(location):
            if not get_variable(name):
                yield f"{name} is not set: the URL of a Reddit dump needs this environment variable"
    if not check_packages:
        return
    model = settings.model
    if not find_spec("spacy"):
        yield "spacy is not installed: run `pip install spacy`"
    if not (Path(model).is_dir() or (model.isidentifier() and find_spec(model))):
        yield MISSING_SPACY_MODEL.format(model=model)


def _check_twitter_requirements(settings: TwitterSource, downloads: Path) -> Iterator[str]:
    if paths.get_activity_path(settings, downloads).exists():
        return
    for path, content in zip(paths.get_twitter_paths(settings), ("tweets", "follow links"), strict=True):
        if not path.is_file():
            yield (
                f"{path}: no such file. Give your own table of {content}, or that of the 2010 corpus from "
                "https://www.isi.edu/~lerman/downloads/twitter/twitter2010.html"
            )


def _check_patterns(patterns: Iterable[str], suffixes: tuple[str, ...], hint: str) -> Iterator[str]:
    for pattern in patterns:
        if not paths.find_files([pattern], suffixes):
            yield f"{pattern}: no such file, and no {', '.join(suffixes)} file there; {hint}"
