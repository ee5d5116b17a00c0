"""Search for playlists through the Web API, and read all their pages."""

import logging
import random
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any
from urllib.parse import parse_qs, urlsplit

from interplay.io.files import PathLike
from interplay.io.retries import RESUME_HINT
from interplay.io.storage import FileFormat
from interplay.runtime.errors import InputError
from interplay.runtime.progress import log_progress
from interplay.settings.spotify import SpotifySearch
from interplay.sources.response_cache import ResponseCache, open_response_cache
from interplay.sources.spotify.auth import LOGIN_COMMAND
from interplay.sources.spotify.client import PermanentHTTPError, SpotifyClient
from interplay.sources.spotify.entries import Entry, Playlist, SchemaError, parse_items_page

logger = logging.getLogger(__name__)

FILE_FORMAT = FileFormat("spotify harvest")
SEARCH_PAGE_SIZE, MAX_SEARCH_RESULTS, ITEMS_PAGE_SIZE = 10, 1_000, 50
# Twice what Spotify allows in a playlist.
MAX_PLAYLIST_LENGTH = 20_000
# Any one playlist may be private, so the probe before the search tries up to this many.
MAX_PROBED_PLAYLISTS = 10
# After this many consecutive denials, the cause may be the credentials and not the playlists.
MAX_CONSECUTIVE_DENIALS = 200
_UNREADABLE = "playlists dropped: unreadable (HTTP {})"
_NO_ACCESS = (
    f"Spotify denies access to every playlist tried. Log in as a user with {LOGIN_COMMAND} (and unset any "
    "old SPOTIFY_ACCESS_TOKEN), or give playlist files instead"
)


def crawl_playlists(settings: SpotifySearch, cache_path: PathLike) -> tuple[list[Playlist], Counter[str]]:
    """Return the playlists, named by id, and a tally. Responses are cached, so no request is sent twice."""
    with open_response_cache(cache_path, settings.api_url) as cache:
        client = SpotifyClient(settings)
        if not cache.has_prefix("items "):
            _Crawler(client, cache).probe_access(settings.queries)
        crawler = _Crawler(client, cache)
        playlist_ids = crawler.find_playlist_ids(settings.queries)
        if settings.pick == "random":
            random.Random(settings.seed).shuffle(playlist_ids)
        count = min(settings.playlists, len(playlist_ids))
        playlists = list(
            log_progress(crawler.iterate_readable_playlists(playlist_ids, count), "playlists", count)
        )
    if shortfall := settings.playlists - len(playlists):
        logger.warning(
            "Only %d of %d playlists were readable; add queries", len(playlists), settings.playlists
        )
        crawler.tally["playlists requested and not found"] = shortfall
    return playlists, +crawler.tally


def save_playlists(path: PathLike, playlists: list[Playlist], tally: Counter[str]) -> None:
    """Write what `crawl_playlists` returned, as JSON."""
    FILE_FORMAT.save_json(path, {"tally": tally, "playlists": playlists})


def load_playlists(path: PathLike) -> tuple[list[Playlist], Counter[str]]:
    """Read the file that `save_playlists` wrote."""
    with FILE_FORMAT.open_json(path) as state:
        playlists = [Playlist(name, _decode_entries(entries)) for name, entries in state["playlists"]]
        return playlists, Counter(state["tally"])


@dataclass
class _Crawler:
    client: SpotifyClient
    cache: ResponseCache
    tally: Counter[str] = field(default_factory=Counter)
    #: The status of each playlist denied since the last success. Lost access looks the same as a private
    #: playlist, so these are cached only after another success.
    pending_denials: dict[str, int] = field(default_factory=dict)

    def probe_access(self, queries: list[str]) -> None:
        """Read one playlist, so that missing access shows before the search uses up the quota."""
        playlist_id = None
        for playlist_id in islice(filter(None, self.iterate_results(queries)), MAX_PROBED_PLAYLISTS):
            with suppress(PermanentHTTPError):
                self.get_items_page(playlist_id, 0)
                return
        if playlist_id:
            raise InputError(_NO_ACCESS)

    def find_playlist_ids(self, queries: list[str]) -> list[str]:
        max_count = MAX_SEARCH_RESULTS * len(queries)
        results = list(log_progress(self.iterate_results(queries), "search results", max_count))
        playlist_ids = list(dict.fromkeys(filter(None, results)))
        self.tally["search results"] = len(results)
        self.tally["search results dropped: null"] = results.count(None)
        self.tally["distinct playlists found"] = len(playlist_ids)
        if not playlist_ids:
            self.cache.delete_prefix("search ")
            raise InputError(f"Spotify finds no playlists for the queries {queries}; try others")
        return playlist_ids

    def iterate_results(self, queries: list[str]) -> Iterator[str | None]:
        for query in queries:
            # `next` points past the results that Spotify serves, and a page of nulls is not the end.
            offset: int | None = 0
            while offset is not None and offset < MAX_SEARCH_RESULTS:
                fetch = partial(self.fetch_search_page, query, offset)
                page = self.cache.fetch_cached_value(f"search {offset} {query}", fetch)
                self.tally["searches that Spotify ended early"] += page.get("refused", 0)
                yield from page["ids"]
                offset = page["next"]

    def fetch_search_page(self, query: str, offset: int) -> dict[str, Any]:
        limit = min(SEARCH_PAGE_SIZE, MAX_SEARCH_RESULTS - offset)
        try:
            return self.client.send_request(
                f"search {query!r}",
                lambda spotify: spotify.search(query, limit, offset, "playlist"),
                partial(_parse_search_response, offset),
            )
        except PermanentHTTPError as error:
            if offset and error.status in (400, 404):
                return {"ids": [], "next": None, "refused": 1}
            raise InputError(
                f"Spotify denies the search {query!r} (HTTP {error.status}); check the keys or the token, "
                f"and that the app's owner has Premium. {RESUME_HINT}"
            ) from None

    def iterate_readable_playlists(self, playlist_ids: list[str], count: int) -> Iterator[Playlist]:
        """Yield the first `count` playlists that can be read whole."""
        readable_ids: list[str] = []
        for playlist_id in playlist_ids:
            if status := self.cache.get_value(f"refusal {playlist_id}"):
                self.tally[_UNREADABLE.format(status)] += 1
                continue
            try:
                yield Playlist(playlist_id, self.get_entries(playlist_id))
                readable_ids.append(playlist_id)
            except PermanentHTTPError as error:
                self.pending_denials[playlist_id] = error.status
            if len(readable_ids) == count:
                break
            if len(self.pending_denials) == MAX_CONSECUTIVE_DENIALS:
                self.verify_access(readable_ids)
        if self.pending_denials or not readable_ids:
            self.verify_access(readable_ids)

    def verify_access(self, readable_ids: list[str]) -> None:
        """Refetch a playlist that was readable. One may have become private since, so try three."""
        if not readable_ids:
            raise InputError(_NO_ACCESS)
        for playlist_id in readable_ids[-3:]:
            with suppress(PermanentHTTPError):
                self.fetch_items_page(playlist_id, 0)
                return
        raise InputError(f"Spotify now denies playlists that it served; run {LOGIN_COMMAND}. {RESUME_HINT}")

    def get_entries(self, playlist_id: str) -> list[Entry]:
        """Every entry of a playlist. Raises `PermanentHTTPError` if any page is denied."""
        entries: list[Entry] = []
        offset: int | None = 0
        while offset is not None:
            if offset >= MAX_PLAYLIST_LENGTH:
                self.cache.delete_prefix(f"items {playlist_id} ")
                raise InputError(f"Spotify's playlist {playlist_id} exceeds {MAX_PLAYLIST_LENGTH:,} entries")
            page = self.get_items_page(playlist_id, offset)
            entries += _decode_entries(page["entries"])
            offset = page["next"]
        return entries

    def get_items_page(self, playlist_id: str, offset: int) -> dict[str, Any]:
        fetch = partial(self.fetch_items_page, playlist_id, offset)
        return self.cache.fetch_cached_value(f"items {playlist_id} {offset}", fetch)

    def fetch_items_page(self, playlist_id: str, offset: int) -> dict[str, Any]:
        try:
            page = self.client.send_request(
                f"playlist {playlist_id}",
                lambda spotify: spotify.playlist_items(playlist_id, limit=ITEMS_PAGE_SIZE, offset=offset),
                partial(_parse_items_response, offset),
            )
        except PermanentHTTPError as error:
            if error.status in (401, 403, 404):
                raise
            raise InputError(f"Spotify, playlist {playlist_id}: HTTP {error.status}. {RESUME_HINT}") from None
        for denied_id, status in self.pending_denials.items():
            self.cache.put_value(f"refusal {denied_id}", status)
            self.tally[_UNREADABLE.format(status)] += 1
        self.pending_denials.clear()
        return page


def _parse_search_response(offset: int, response: Any) -> dict[str, Any]:
    with suppress(KeyError, TypeError):
        ids = [item and item["id"] for item in response["playlists"]["items"]]
        if all(playlist_id is None or re.fullmatch("[0-9A-Za-z]+", playlist_id) for playlist_id in ids):
            return {"ids": ids, "next": _parse_next_offset(offset, response["playlists"])}
    raise SchemaError("no list of playlists")


def _parse_items_response(offset: int, response: Any) -> dict[str, Any]:
    entries = [(entry.kind, entry.artists) for entry in parse_items_page(response)]
    return {"entries": entries, "next": _parse_next_offset(offset, response)}


def _parse_next_offset(offset: int, page: dict[str, Any]) -> int | None:
    """Only the offset is taken from `next`, so that the token goes to no other host or path."""
    with suppress(KeyError, ValueError):
        if not page["next"]:
            return None
        query = parse_qs(urlsplit(str(page["next"])).query)
        if (next_offset := int(query["offset"][0])) > offset:
            return next_offset
    raise SchemaError("no valid link to the next page")


def _decode_entries(stored_entries: list[Any]) -> list[Entry]:
    return [Entry(kind, tuple(artists)) for kind, artists in stored_entries]
