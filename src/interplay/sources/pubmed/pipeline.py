"""Symptoms → diseases: from E-utilities, from NLM's baseline, or from the user's files."""

from pathlib import Path

from joblib import Parallel, delayed

from interplay.corpus.records import Corpus
from interplay.runtime.progress import log_progress
from interplay.runtime.resources import get_thread_count
from interplay.settings.pubmed import PubMedSource
from interplay.sources import paths
from interplay.sources.pubmed.articles import Articles
from interplay.sources.pubmed.baseline import fetch_baseline, sort_files
from interplay.sources.pubmed.citations import Citations, read_citations
from interplay.sources.pubmed.eutils import search_articles
from interplay.sources.pubmed.matching import match_citations, read_tree
from interplay.sources.pubmed.terms import load_term_lists

# Below this total file size, starting processes takes longer than parsing.
MIN_PARALLEL_BYTES = 20_000_000


def fetch_files(settings: PubMedSource, downloads: Path) -> list[Path]:
    """Return the cached result of E-utilities, or else the files of citations, after any download."""
    if settings.uses_api:
        result_path = paths.update_cached_file(
            paths.get_pubmed_result_path(settings, downloads),
            paths.get_mesh_paths(settings),
            lambda path: search_articles(settings, path.with_name("answers.sqlite")).save(path),
        )
        return [result_path]
    # Loading caches the pinned files, and reports a faulty list before the long download.
    load_term_lists(settings)
    if settings.explode != "neither":
        read_tree(settings)
    if settings.files:
        return paths.find_files(settings.files, paths.PUBMED_SUFFIXES)
    return fetch_baseline(settings.baseline_url, settings.updates, downloads)


def build_corpus(settings: PubMedSource, downloads: Path, n_jobs: int | None = None) -> Corpus:
    """Every heading of a file is cached, so that other terms or settings parse no file again."""
    files = fetch_files(settings, downloads)
    if settings.uses_api:
        return Articles.load(files[0]).to_corpus(settings)
    files, missing_file_count = sort_files(files)
    is_large = sum(file.stat().st_size for file in files) > MIN_PARALLEL_BYTES
    pool = Parallel(min(get_thread_count(n_jobs), len(files)) if is_large else 1, return_as="generator")
    cached_paths = pool(delayed(_cache_citations)(file.resolve(), downloads.resolve()) for file in files)
    citations = map(Citations.load, log_progress(cached_paths, "files read", len(files)))
    return match_citations(citations, settings, missing_file_count).to_corpus(settings)


def _cache_citations(file: Path, downloads: Path) -> Path:
    cached_path = downloads / "pubmed" / f"headings-{paths.hash_text(str(file))}.npz"
    return paths.update_cached_file(cached_path, [file], lambda path: read_citations(file).save(path))
