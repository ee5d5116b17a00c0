"""One entry point to the paper's sources, for Python, `interplay acquire` and the workflow alike."""

from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from interplay.corpus.records import Corpus
from interplay.io.files import PathLike
from interplay.runtime.errors import InputError
from interplay.sources.paper_counts import format_tally
from interplay.sources.requirements import check_requirements


def fetch_source(settings: Any, downloads: PathLike = "downloads") -> None:
    """Download what is not yet cached, so that `acquire_corpus` needs no network."""
    check_requirements(settings, Path(downloads))
    _import_pipeline(settings.kind).fetch_files(settings, Path(downloads))


def acquire_corpus(settings: Any, downloads: PathLike = "downloads", n_jobs: int | None = None) -> Corpus:
    """Fetch a source's data and build its corpus.

    Parameters
    ----------
    settings : PubMedSource, SpotifySource, RedditSource, TwitterSource, Table1Source or ReleasedSource
        The source and its options, from `interplay.settings`.
    downloads : path
        The directory of downloads and of the results of slow steps. A call with another threshold or window
        reuses them.
    n_jobs : int, optional
        The number of processes that parse PubMed files or run spaCy. The default is all cores.

    Returns
    -------
    Corpus
        Its `tally` counts what was read and dropped.
    """
    check_requirements(settings, Path(downloads))
    return _import_pipeline(settings.kind).build_corpus(settings, Path(downloads), n_jobs)


def save_corpus(corpus: Corpus, settings: Any, path: PathLike) -> str:
    """Save a corpus that has records, and return its counts beside the paper's, as text."""
    paper = {"table1": getattr(settings, "name", None), "released": None}.get(settings.kind, settings.kind)
    counts = format_tally(corpus, paper)
    if not len(corpus):
        raise InputError(f"no record is left, so {path} was not written\n{counts}")
    corpus.save(path)
    return f"{counts}\nWrote {path}"


def _import_pipeline(kind: str) -> ModuleType:
    """Import the module with the source's `fetch_files` and `build_corpus`. Some load numba or spaCy."""
    is_single_module = kind in ("released", "table1")
    return import_module(f"interplay.sources.{kind}" + ("" if is_single_module else ".pipeline"))
