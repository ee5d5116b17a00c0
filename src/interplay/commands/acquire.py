"""`interplay acquire`: one command for each source of the paper."""

from pathlib import Path
from typing import Annotated, Any

import typer

from interplay.commands.app import App, Fields
from interplay.settings.options import RunOptions
from interplay.settings.pubmed import PubMedSource
from interplay.settings.reddit import RedditSource
from interplay.settings.spotify import SpotifySearch, SpotifySource
from interplay.settings.table1 import Table1Source
from interplay.settings.twitter import FollowColumns, TweetColumns, TwitterSource

app = App("Build a corpus from PubMed, Spotify, Reddit or Twitter.")

OutputPath = Annotated[Path, typer.Option(dir_okay=False, help="The corpus to write, as Parquet.")]
Downloads = Annotated[
    Path, typer.Option(file_okay=False, help="The directory of downloads and cached steps.")
]
Cores = Annotated[RunOptions, Fields(include=["cores"])]
DEFAULT_DOWNLOADS = Path("downloads")


@app.register_command("pubmed", files=typer.Argument(None))
def acquire_pubmed(
    out: OutputPath,
    source: Annotated[PubMedSource, Fields(exclude=["kind"])],
    run: Cores,
    min_count: Annotated[int, typer.Option(min=1, help="Drop symptoms and diseases in fewer records.")] = 1,
    downloads: Downloads = DEFAULT_DOWNLOADS,
) -> None:
    """Symptoms -> diseases, from the MeSH headings of PubMed articles.

    E-utilities needs NCBI_EMAIL in the environment, and is faster with NCBI_API_KEY.
    """
    _write_corpus(source, out, downloads, run.cores, min_input_count=min_count, min_output_count=min_count)


@app.register_command("spotify", files=typer.Argument(None), queries=typer.Option(None, "--query"))
def acquire_spotify(
    out: OutputPath,
    source: Annotated[SpotifySource, Fields(exclude=["kind"])],
    downloads: Downloads = DEFAULT_DOWNLOADS,
) -> None:
    """The artists of the last tracks -> the next, from playlist files or the Web API.

    The Web API needs SPOTIPY_CLIENT_ID and SPOTIPY_CLIENT_SECRET in the environment, and spotify-login.
    Spotify's Developer Policy forbids training machine-learning models on its content:
    https://developer.spotify.com/policy
    """
    _write_corpus(source, out, downloads)


@app.register_command("spotify-login")
def log_in_to_spotify(
    search: Annotated[SpotifySearch, Fields(include=["token_url"])],
    browser: Annotated[bool, typer.Option(help="Open a browser, if this machine has a display.")] = True,
) -> None:
    """Log in to Spotify once, so that the command and the workflow can read playlists.

    The app must list the redirect URI http://127.0.0.1:8899/callback, or that in SPOTIPY_REDIRECT_URI.
    """
    from interplay.sources.spotify.auth import log_in

    print(f"Logged in. To log out, delete {log_in(search.token_url, browser)}")


@app.register_command(
    "reddit",
    files=typer.Argument(...),
    subreddits=typer.Option(None, "--subreddit", "--subreddits"),
    skip_kinds=typer.Option(None, "--skip-kind"),
)
def acquire_reddit(
    out: OutputPath,
    source: Annotated[RedditSource, Fields(exclude=["kind"])],
    run: Cores,
    downloads: Downloads = DEFAULT_DOWNLOADS,
) -> None:
    """The named entities of a comment -> those of its reply, from Pushshift dumps."""
    _write_corpus(source, out, downloads, run.cores)


@app.register_command("twitter", tweets=typer.Argument(...), follows=typer.Argument(...))
def acquire_twitter(
    out: OutputPath,
    source: Annotated[TwitterSource, Fields(exclude=["kind", "tweet_columns", "follow_columns"])],
    tweet_columns: TweetColumns,
    follow_columns: FollowColumns,
    downloads: Downloads = DEFAULT_DOWNLOADS,
) -> None:
    """The last URLs in a feed -> the URL tweeted, from tweets and follow links."""
    columns = {"tweet_columns": tweet_columns, "follow_columns": follow_columns}
    _write_corpus(source.model_copy(update=columns), out, downloads)


@app.register_command("table1", name=typer.Argument(..., metavar="spotify|twitter|reddit"))
def acquire_table1(
    out: OutputPath, source: Annotated[Table1Source, Fields(exclude=["kind", "synthetic_blob_ids"])]
) -> None:
    """A corpus of the paper's Table 1, as its authors published and filtered it. It needs no key."""
    _write_corpus(source, out, DEFAULT_DOWNLOADS)


def _write_corpus(
    source: Any, out: Path, downloads: Path, n_jobs: int | None = None, **thresholds: int
) -> None:
    from interplay.io.outputs import check_output_path
    from interplay.sources.acquisition import acquire_corpus, save_corpus
    from interplay.sources.requirements import list_input_files

    check_output_path(out, list_input_files(source, downloads))
    corpus = acquire_corpus(source, downloads, n_jobs)
    print(save_corpus(corpus.filter(**thresholds), source, out))
