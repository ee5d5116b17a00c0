"""Recent artists → the next, from playlist files or from the Web API."""

from collections import Counter
from pathlib import Path

from interplay.corpus.records import Corpus
from interplay.settings.spotify import SpotifySource
from interplay.sources import paths
from interplay.sources.spotify.crawler import crawl_playlists, load_playlists, save_playlists
from interplay.sources.spotify.files import read_playlists
from interplay.sources.spotify.records import build_playlist_corpus


def fetch_files(settings: SpotifySource, downloads: Path) -> list[Path]:
    """Return the user's playlist files, or else the cached result of the Web API, after any download."""
    if settings.files:
        return paths.find_files(settings.files, paths.PLAYLIST_SUFFIXES)
    result_path = paths.get_spotify_result_path(settings, downloads)
    if not result_path.exists():
        playlists, tally = crawl_playlists(settings, result_path.with_name("answers.sqlite"))
        save_playlists(result_path, playlists, tally)
    return [result_path]


def build_corpus(settings: SpotifySource, downloads: Path, n_jobs: int | None = None) -> Corpus:
    files = fetch_files(settings, downloads)
    if not settings.files:
        playlists, tally = load_playlists(files[0])
        return build_playlist_corpus(playlists, settings, tally)
    tally = Counter()
    return build_playlist_corpus(read_playlists(files, tally, settings.encoding), settings, tally)
