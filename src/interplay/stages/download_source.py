"""Download what a source needs, so that building its corpus needs no network."""

from pathlib import Path

from interplay.settings.sources import Source
from interplay.sources.acquisition import fetch_source


def download_source(settings: Source, downloads: Path) -> None:
    fetch_source(settings, downloads)
