"""The playlist types, and the parsers of the JSON formats."""

from collections.abc import Iterator
from functools import lru_cache
from operator import itemgetter
from typing import Any, NamedTuple
from urllib.parse import unquote_plus


class Entry(NamedTuple):
    """One position in a playlist. `kind` is "track", "local", "episode" or "unavailable"."""

    kind: str
    artists: tuple[str, ...] = ()


class Playlist(NamedTuple):
    name: str
    entries: list[Entry]


class SchemaError(Exception):
    """JSON that lacks a field of its format."""


EPISODE, UNAVAILABLE = Entry("episode"), Entry("unavailable")


def parse_items_page(page: Any) -> list[Entry]:
    """Parse one page of the Web API's playlist items."""
    return [_parse_api_entry(entry) for entry in _require_list(_require_object(page).get("items"))]


def parse_json_playlists(document: Any, default_name: str) -> Iterator[Playlist]:
    """Parse a Million Playlist slice, an account export or a saved response. Other JSON yields nothing."""
    if not isinstance(document, dict):
        return
    if isinstance(document.get("playlists"), list):
        for index, playlist in enumerate(document["playlists"]):
            try:
                is_slice = "pid" in _require_object(playlist)
                yield _parse_slice_playlist(playlist) if is_slice else _parse_account_playlist(playlist)
            except SchemaError as error:
                raise SchemaError(f"playlist {index + 1:,}: {error}") from None
        return
    for page in (document.get("items"), document.get("tracks"), document):
        if isinstance(page, dict) and "items" in page and "next" in page:
            if page["next"] or page.get("offset"):
                raise SchemaError("it holds only one page of a longer playlist")
            yield Playlist(str(document.get("name") or default_name), parse_items_page(page))
            return


def _parse_api_entry(entry: Any) -> Entry:
    if entry is None:
        return UNAVAILABLE
    # The field `track` became `item` in 2026, and a response may have either or both.
    item = _require_object(entry).get("item") or entry.get("track")
    if item is None:
        return UNAVAILABLE
    # An episode may have a track's fields, with its show as the artist.
    if _require_object(item).get("type") == "episode" or item.get("episode") is True:
        return EPISODE
    artists = filter(None, _require_list(item.get("artists") or []))
    names = _clean_names(*(_require_object(artist).get("name") for artist in artists))
    return Entry("local" if entry.get("is_local") or item.get("is_local") else "track", names)


def _parse_slice_playlist(playlist: dict[str, Any]) -> Playlist:
    try:
        tracks = sorted(_require_list(playlist.get("tracks")), key=itemgetter("pos"))
        entries = [_get_track_entry(track["artist_name"]) for track in tracks]
    except (KeyError, TypeError):
        raise SchemaError("a track lacks a valid pos or artist_name") from None
    return Playlist(f"pid {playlist['pid']}", entries)


@lru_cache(1 << 16)  # The slices repeat the same artists 66 million times.
def _get_track_entry(artist: Any) -> Entry:
    return Entry("track", _clean_names(artist))


def _parse_account_playlist(playlist: dict[str, Any]) -> Playlist:
    entries = []
    for item in map(_require_object, _require_list(playlist.get("items"))):
        if track := item.get("track") or item.get("localTrack"):
            artist = _require_object(track).get("artistName") or _parse_local_artist(track.get("uri"))
            entries.append(Entry("track" if item.get("track") else "local", _clean_names(artist)))
        else:
            entries.append(EPISODE if item.get("episode") or item.get("audiobook") else UNAVAILABLE)
    return Playlist(str(playlist.get("name") or "untitled"), entries)


def _parse_local_artist(uri: Any) -> str | None:
    """The artist in `spotify:local:artist:album:title:seconds`."""
    is_local = isinstance(uri, str) and uri.startswith("spotify:local:")
    return unquote_plus(uri.split(":")[2]) if is_local else None


def _clean_names(*names: Any) -> tuple[str, ...]:
    if not all(name is None or isinstance(name, str) for name in names):
        raise SchemaError("an artist's name is not text")
    # JSON can hold a lone surrogate, which UTF-8 cannot.
    return tuple(name.strip().encode(errors="replace").decode() for name in names if name and name.strip())


def _require_object(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise SchemaError(f"expected an object; got {type(value).__name__}")
    return value


def _require_list(value: Any) -> list[Any]:
    if not isinstance(value, list):
        raise SchemaError(f"expected a list of entries or artists; got {type(value).__name__}")
    return value
