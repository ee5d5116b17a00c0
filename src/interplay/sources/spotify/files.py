"""Read playlist files of any supported format."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import orjson
import pandas as pd

from interplay.io.compression import iterate_members
from interplay.io.formats import read_table
from interplay.io.table import Table
from interplay.io.text import decode_text
from interplay.runtime.errors import InputError
from interplay.runtime.progress import log_progress
from interplay.sources.paths import PLAYLIST_SUFFIXES, is_data_file
from interplay.sources.spotify.entries import Entry, Playlist, SchemaError, parse_json_playlists
from interplay.sources.spotify.exportify import parse_exportify_table

# A Million Playlist slice holds about 35 MB.
MAX_FILE_BYTES = 256 << 20
_HEADERS = ("playlist", "artist", "artists", "Artist Name(s)", "Artist Name")
_SPOTIFY_DATASET_HEADER = re.compile(rb"\W*user_id\W+artistname\W+trackname\W+playlistname")
_MEMBER_SUFFIXES = tuple(suffix for suffix in PLAYLIST_SUFFIXES if suffix != ".zip")


def read_playlists(
    paths: Sequence[Path], tally: Counter[str], encoding: str | None = None
) -> Iterator[Playlist]:
    """Yield the playlists of these files and zip archives, a file at a time. `tally` counts the files."""
    for path in log_progress(paths, "files", len(paths)):
        has_members = False
        for name, stream in iterate_members(path, partial(is_data_file, suffixes=_MEMBER_SUFFIXES)):
            has_members, playlists = True, _parse_file(name, stream.read(MAX_FILE_BYTES + 1), encoding)
            # An account export holds listening history, payments and more beside its playlists.
            tally["files skipped: JSON without playlists" if playlists is None else "files read"] += 1
            yield from playlists or ()
        if not has_members:
            raise InputError(f"{path}: the archive holds no {', '.join(_MEMBER_SUFFIXES)} file")
    if not tally["files read"]:
        raise InputError(
            f"{paths[0]}: holds no playlists; give Million Playlist slices, Exportify CSVs, "
            "or Playlist1.json of an account export"
        )


def _parse_file(name: str, content: bytes, encoding: str | None) -> list[Playlist] | None:
    if _SPOTIFY_DATASET_HEADER.match(content[:200]):
        raise InputError(f"{name}: spotify_dataset.csv does not record the order of tracks")
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"{name}: holds more than {MAX_FILE_BYTES >> 20} MB; split it into several files")
    plain_name = Path(name).name.removesuffix(".gz")
    stem = Path(plain_name).stem.encode(errors="replace").decode()  # A file's name need not be UTF-8.
    if plain_name.lower().endswith(".json") or content[:200].lstrip().startswith(b"{"):
        try:
            document = orjson.loads(decode_text(content, name, encoding))
            return list(parse_json_playlists(document, stem)) or None
        except orjson.JSONDecodeError as error:
            raise InputError(
                f"{name}: not JSON, or truncated or corrupt ({error}); download it again"
            ) from None
        except SchemaError as error:
            raise InputError(f"{name}: {error}") from None
    table = read_table(name, _HEADERS, content=content, encoding=encoding)
    if table.find_column("playlist") and table.find_column("artists", "artist"):
        return _parse_playlist_table(table)
    return [Playlist(stem, parse_exportify_table(table))]


def _parse_playlist_table(table: Table) -> list[Playlist]:
    """Parse a row for each track. An artist cell is one name, whatever it contains, or a JSON list."""
    names = table.require_text("playlist").tolist()
    cells = table.get_text(table.require_column("artists", "artist")).tolist()
    positions = table.parse_numbers("position") if table.find_column("position") else np.arange(len(names))
    is_repeated = pd.MultiIndex.from_arrays([names, positions]).duplicated()
    table.reject_cells(
        "position", is_repeated, "is a duplicate within its playlist; give each playlist its own name"
    )
    entries_by_name: dict[str, list[Entry]] = {name: [] for name in names}
    for row in np.argsort(positions).tolist():
        artists = [cells[row]]
        if re.match(r'\[\s*["\]]', cells[row]):
            try:
                artists = [artist.strip() for artist in orjson.loads(cells[row])]
            except (orjson.JSONDecodeError, AttributeError):
                raise table.build_row_error(row, "the artists are not a JSON list of names") from None
        entries_by_name[names[row]].append(Entry("track", tuple(filter(None, artists))))
    return [Playlist(name, entries) for name, entries in entries_by_name.items()]
