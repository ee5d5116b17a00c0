"""From playlists to records: the artists in a window of tracks → those of the next track."""

import unicodedata
from array import array
from collections import Counter
from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from interplay.corpus.lists import LabelLists
from interplay.corpus.records import Corpus
from interplay.settings.spotify import SpotifySource
from interplay.sources.spotify.entries import Entry, Playlist
from interplay.sources.windows import build_window_corpus

_DROP_REASONS = {"episode": "entries dropped: episodes", "unavailable": "entries dropped: unavailable"}


def build_playlist_corpus(
    playlists: Iterable[Playlist], settings: SpotifySource, tally: Counter[str]
) -> Corpus:
    """Slide a window over each playlist, which is its records' group. Reading may still add to `tally`."""
    entries, entry_codes, lengths = _encode_playlists(playlists, settings.max_tracks, tally)
    playlist_codes = np.repeat(np.arange(len(lengths), dtype=np.int32), list(lengths.values()))
    entry_counts = np.bincount(entry_codes, minlength=len(entries))
    is_track = _tally_entries(entries, entry_counts, tally)[entry_codes]
    entry_codes, playlist_codes = entry_codes[is_track], playlist_codes[is_track]

    artists = LabelLists.from_lists(_select_artists(entry, settings) for entry in entries)
    play_counts = np.bincount(artists.codes, entry_counts[artists.rows], len(artists.labels))
    tally["artists read"] = int(np.count_nonzero(play_counts))
    if settings.wrap_around and len(entry_codes):
        starts = np.flatnonzero(np.diff(playlist_codes, prepend=-1))
        ends = np.append(starts[1:], len(entry_codes)) - 1
        entry_codes = np.insert(entry_codes, starts, entry_codes[ends])
        playlist_codes = np.insert(playlist_codes, starts, playlist_codes[ends])
    groups = pd.Categorical.from_codes(playlist_codes, pd.Index(list(lengths), dtype="str"))

    def build_windows(entry_artists: LabelLists) -> Corpus:
        tracks = entry_artists.take(entry_codes)
        return build_window_corpus(tracks, groups, settings.window, settings.short_windows, tally)

    counts = play_counts
    if settings.count_in == "records":
        unfiltered = build_windows(artists)
        codes = [side.recode(artists.labels).codes for side in (unfiltered.inputs, unfiltered.outputs)]
        counts = np.bincount(np.concatenate(codes), minlength=len(play_counts))
    if rare_count := np.count_nonzero((play_counts > 0) & (counts < settings.min_count)):
        tally[f"artists dropped: seen fewer than {settings.min_count} times"] = int(rare_count)
    # A track whose artists are rare keeps its position, so a window always spans the same number of tracks.
    return build_windows(artists.recode(artists.labels[counts >= settings.min_count]))


def _select_artists(entry: Entry, settings: SpotifySource) -> Iterable[str]:
    names = entry.artists[:1] if settings.artists == "first" else entry.artists
    # The tags of a local file may store an accent as a combining character.
    composed = (unicodedata.normalize("NFC", name) for name in names)
    return dict.fromkeys(map(str.lower, composed) if settings.lower_case else composed)


def _encode_playlists(
    playlists: Iterable[Playlist], max_tracks: int | None, tally: Counter[str]
) -> tuple[list[Entry], NDArray[np.int32], dict[str, int]]:
    """Return the distinct entries, the code of every entry, and each playlist's length by a unique name."""
    code_by_entry: dict[Entry, int] = {}
    all_codes = array("i")
    lengths: dict[str, int] = {}
    seen_playlists: set[tuple[str, int]] = set()
    name_counts: Counter[str] = Counter()
    counts: Counter[str] = Counter()
    for name, entries in playlists:
        codes = [code_by_entry.setdefault(entry, len(code_by_entry)) for entry in entries]
        # An archive beside its own extracted files would put the same records in training and test data.
        if (identity := (name, hash(tuple(codes)))) in seen_playlists:
            counts["playlists dropped: given twice"] += 1
            continue
        seen_playlists.add(identity)
        unique_name = name
        while unique_name in lengths:
            name_counts[name] += 1
            unique_name = f"{name} ({name_counts[name] + 1})"
        kept_codes = codes[:max_tracks]
        all_codes.extend(kept_codes)
        lengths[unique_name] = len(kept_codes)
        counts["playlists without entries"] += not codes
        counts[f"entries dropped: after the first {max_tracks}"] += len(codes) - len(kept_codes)
        counts["entries read"] += len(codes)
    tally["playlists read"] = len(lengths)
    tally["entries read"] = counts.pop("entries read", 0)
    tally.update(+counts)
    return list(code_by_entry), np.array(all_codes, np.int32), lengths


def _tally_entries(entries: list[Entry], entry_counts: NDArray, tally: Counter[str]) -> NDArray[np.bool_]:
    """Tally the entries by kind, and mark the tracks with an artist. Windows skip the other entries."""
    is_track = np.array([bool(entry.artists) for entry in entries], bool)
    is_local = np.array([entry.kind == "local" for entry in entries], bool)
    for code in np.flatnonzero(~is_track & (entry_counts > 0)):
        tally[_DROP_REASONS.get(entries[code].kind, "entries dropped: no artist")] += int(entry_counts[code])
    tally["tracks read"] = int(entry_counts[is_track].sum())
    if local_count := entry_counts[is_track & is_local].sum():
        tally["local files among them"] = int(local_count)
    return is_track
