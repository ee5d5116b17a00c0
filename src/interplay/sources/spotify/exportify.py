"""The CSV dialects of the two Exportify tools.

| Tool         | First column | Artist ids    | Artists are joined by                   |
|--------------|--------------|---------------|-----------------------------------------|
| watsonbox    | Spotify URI  | none          | ", "                                    |
| watsonbox    | Track URI    | Artist URI(s) | ", ", later with "\\," inside a name     |
| pavelkomarov | Spotify ID   | Artist IDs    | ","                                     |
| pavelkomarov | Track ID     | none          | ","                                     |
| pavelkomarov | Track URI    | none          | "," until July 2025, and since then ";" |
"""

import re

from interplay.io.table import Table
from interplay.runtime.errors import InputError
from interplay.sources.spotify.entries import EPISODE, UNAVAILABLE, Entry

_URI = re.compile("spotify:(track|local|episode):")
_UNESCAPED_COMMA = re.compile(r"(?<!\\),")
# A comma inside a name is followed by a space ("Tyler, The Creator") or groups digits ("10,000 Maniacs").
_BARE_COMMA = re.compile(r",(?! )(?!(?<=\d,)\d{3}\b)")
_SEMICOLON = re.compile(";")


def parse_exportify_table(table: Table) -> list[Entry]:
    """Parse one playlist. If the headers are not English, the artists must be the fourth column."""
    artist_column = table.find_column("Artist Name(s)", "Artist Name")
    has_bare_ids = bool(artist_column) and table.columns[0] == table.find_column("Spotify ID", "Track ID")
    track_ids = table.get_text(0).tolist()
    uri_matches = list(map(_URI.match, track_ids))
    lacks_uris = bool(track_ids) and not any(uri_matches)
    if (len(table.columns) < 4 and not artist_column) or (lacks_uris and not has_bare_ids):
        raise table.build_column_error(
            "neither an Exportify file nor a table with the columns playlist and artists"
        )
    if table.columns[0].startswith("spotify:"):
        raise InputError(f"{table.name}: has no header; keep the first line that Exportify wrote")
    if playlist_column := table.find_column("Playlist", "Playlist Name"):
        is_other = table.get_text(playlist_column).factorize()[0] > 0
        table.reject_cells(playlist_column, is_other, "starts another playlist; give each a file")
    artist_cells = table.get_text(artist_column or 3)
    is_uri = artist_cells.str.startswith("spotify:")
    table.reject_cells(artist_column or 3, is_uri, "is not a name; call the artists' column Artist Name(s)")

    artist_lists = _split_artists(table, artist_cells.tolist(), has_bare_ids)
    entries = []
    for row, (track_id, match, artists) in enumerate(zip(track_ids, uri_matches, artist_lists, strict=True)):
        if match:  # An episode has its show in the artist column.
            entries.append(EPISODE if match[1] == "episode" else Entry(match[1], artists))
        elif has_bare_ids and artists:  # A local file has no id.
            entries.append(Entry("track" if track_id else "local", artists))
        elif has_bare_ids or not track_id:
            entries.append(UNAVAILABLE)
        else:
            raise table.build_row_error(row, "the first column holds no Spotify track, episode or local file")
    return entries


def _split_artists(table: Table, cells: list[str], has_bare_ids: bool) -> list[tuple[str, ...]]:
    separator = _UNESCAPED_COMMA
    if has_bare_ids:
        separator = _BARE_COMMA
    elif _has_album_in_third_column(table):
        # The header did not change with the separator, so the separator that more distinct cells use wins.
        semicolon_count, comma_count = (
            sum(bool(pattern.search(cell)) for cell in set(cells)) for pattern in (_SEMICOLON, _BARE_COMMA)
        )
        separator = _SEMICOLON if semicolon_count >= comma_count else _BARE_COMMA
    # Before watsonbox escaped commas, only the number of URIs showed that a comma is part of a name.
    id_column = table.find_column("Artist URI(s)", "Artist URI")
    id_cells = table.get_text(id_column).tolist() if id_column else [""] * len(cells)
    artist_lists = []
    for cell, artist_ids in zip(cells, id_cells, strict=True):
        has_one_artist = artist_ids and "," not in artist_ids
        names = [cell] if has_one_artist else separator.split(cell)
        artist_lists.append(tuple(filter(None, (name.replace("\\,", ",").strip() for name in names))))
    return artist_lists


def _has_album_in_third_column(table: Table) -> bool:
    """Whether this is pavelkomarov's layout, which has the album where watsonbox's has the artists."""
    if table.find_column("Album Name"):
        return table.get_index("Album Name") == 2 and not table.find_column("Artist URI(s)")
    if len(table.columns) < 4 or table.columns[2] == table.find_column("Artist Name(s)", "Artist Name"):
        return False
    return any(cell.strip(", ") and not cell.startswith("spotify:") for cell in table.get_text(2))
