"""Playlist files, and the records that playlists give."""

import gzip
import json
import random
import zipfile
from collections import Counter
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from interplay.runtime.errors import InputError
from interplay.settings.spotify import SpotifySource
from interplay.sources.acquisition import acquire_corpus
from interplay.sources.spotify import files
from interplay.sources.spotify.entries import EPISODE, UNAVAILABLE, Entry, Playlist
from interplay.sources.spotify.records import build_playlist_corpus


def read_files(*paths):
    return list(files.read_playlists(paths, Counter()))


def make_track(*artists):
    return Entry("track", artists)


@pytest.mark.parametrize(
    ("name", "playlists", "entries", "expected_tally"),
    [
        # Another 50 local files, and 6 other tracks, name no artist.
        (
            "exportify-en.zip",
            306,
            21_770,
            {
                "playlists without entries": 47,
                "entries dropped: episodes": 24,
                "entries dropped: no artist": 56,
                "local files among them": 267,
                "artists read": 8_517,
            },
        ),
        ("exportify-de.zip", 25, 4_431, {"local files among them": 40, "artists read": 1_025}),
        # Of its 13,612 names, one is empty and one differs from another by a trailing space.
        ("archive-playlists-2021.tsv.gz", 250, 24_486, {"artists read": 13_610}),
        # Two of its 1,030 artist URIs have the same name.
        ("mpd.slice.head.json.gz", 37, 2_023, {"artists read": 1_029}),
        ("account-export-Playlist1.json.gz", 19, 560, {"tracks read": 560}),
        ("api/items-page-2026.json", 1, 1, {"artists read": 2}),
        ("api/playlist-2026.json", 1, 1, {"artists read": 2}),
        ("api/playlist-episode.json", 1, 3, {"entries dropped: episodes": 1}),
        ("api/playlist-local-track.json", 1, 2, {"local files among them": 1}),
        ("api/playlist-old.json.gz", 1, 50, {"tracks read": 50}),
    ],
)
def test_real_samples_give_known_counts(data, name, playlists, entries, expected_tally):
    tally = acquire_corpus(SpotifySource(files=[str(data / "spotify" / name)])).tally
    assert (tally["playlists read"], tally["entries read"]) == (playlists, entries)
    assert {key: tally[key] for key in expected_tally} == expected_tally


@pytest.mark.slow
def test_real_artist_cells_are_split_at_unescaped_commas(data):
    entries = [
        entry for playlist in read_files(data / "spotify/exportify-en.zip") for entry in playlist.entries
    ]
    assert sum(len(entry.artists) > 1 for entry in entries) == 3_315
    # One more row with an escaped comma is an episode.
    assert sum("," in "".join(entry.artists) for entry in entries) == 166


# 405 names are seen over 10 times as written, and one more once that trailing space is gone.
@pytest.mark.parametrize(("min_count", "artists"), [(51, 35), (11, 406)])
def test_real_thresholds_keep_known_artist_counts(data, min_count, artists):
    path = data / "spotify/archive-playlists-2021.tsv.gz"
    tally = acquire_corpus(SpotifySource(files=[str(path)], min_count=min_count)).tally
    assert tally["artists read"] - tally[f"artists dropped: seen fewer than {min_count} times"] == artists


def test_truncated_real_slice_raises(data):
    with pytest.raises(InputError, match=r"truncated.json.gz: .*truncated.*line 21320"):
        read_files(data / "spotify/mpd.slice.0-999.truncated.json.gz")


ENTRIES = [
    make_track("Crosby, Stills & Nash", "Björk"),
    EPISODE,
    Entry("local", ("AC/DC",)),
    make_track("10"),
]
WATSONBOX = (
    '"spotify:track:1","One","spotify:artist:1, spotify:artist:2","Crosby\\, Stills & Nash, Björk","x"\n'
    '"spotify:episode:2","Two","spotify:show:3","A show","x"\n'
    '"spotify:local:AC%2FDC::Three:1","Three","","AC/DC",""\n'
    '"spotify:track:4","Four","spotify:artist:4","10","x"\n'
)
PAVELKOMAROV = (
    'spotify:track:1,"One","An album","Crosby, Stills & Nash;Björk",1970\n'
    'spotify:episode:2,"Two","A show","A show",2020\n'
    'spotify:local:AC%2FDC::Three:1,"Three","","AC/DC",\n'
    'spotify:track:4,"Four","Another","10",1980\n'
)
ACCOUNT = [
    {"track": {"artistName": "10"}, "episode": None, "localTrack": None},
    {"track": None, "episode": {"showName": "A show"}, "localTrack": None},
    {"track": None, "episode": None, "localTrack": {"uri": "spotify:local:AC%2FDC::Three:1"}},
    {"track": None, "episode": None, "localTrack": None},
]
SLICE = [{"pos": 1, "artist_name": "B"}, {"pos": 0, "artist_name": "A, a"}]
FORMATS = {
    "watsonbox.csv": (f"Track URI,Track Name,Artist URI(s),Artist Name(s),Album URI\n{WATSONBOX}", ENTRIES),
    "german.csv": (f"\ufeffTrack-URI,Track-Name,Künstler-URI(s),Künstlername(n),Album\n{WATSONBOX}", ENTRIES),
    "arabic.csv": (f"رابط المقطع,اسم المقطع,رابط الفنان,اسم الفنان,رابط الألبوم\n{WATSONBOX}", ENTRIES),
    "pavelkomarov.csv": (f"Track URI,Track Name,Album Name,Artist Name(s),Year\n{PAVELKOMAROV}", ENTRIES),
    "translated.csv": (f"Piste,Titre,Disque,Artistes,Sortie\n{PAVELKOMAROV}", ENTRIES),
    "pavelkomarov-commas.csv": (
        "Track URI,Track Name,Album Name,Artist Name(s),Year\n" + PAVELKOMAROV.replace(";", ","),
        ENTRIES,
    ),
    "pavelkomarov-ids.csv": (
        'Track ID,Track Name,Album Name,Artist Name(s)\n1,a,b,"Tyler, The Creator,10,000 Maniacs,U2"\n'
        ",c,d,AC/DC\n,,,\n,e,,\n",
        [make_track("Tyler, The Creator", "10,000 Maniacs", "U2"), ENTRIES[2], UNAVAILABLE],
    ),
    "pavelkomarov-2019.csv": (
        'Spotify ID,Artist IDs,Track Name,Album Name,Artist Name(s)\n1,"2,3",a,b,"A;a,B"\n',
        [make_track("A;a", "B")],
    ),
    "semicolons.csv": (
        'Track URI,Track Name,Album Name,Artist Name(s)\nspotify:track:1,a,b,"no,space"\n'
        'spotify:track:1,a,b,"no,space"\nspotify:track:2,c,d,A;B\n',
        [make_track("no,space"), make_track("no,space"), make_track("A", "B")],
    ),
    "watsonbox-2019.csv": (
        'Spotify URI,Track Name,Artist Name,Album Name\nspotify:track:1,a,"A, B",c\n',
        [make_track("A", "B")],
    ),
    "watsonbox-unescaped.csv": (
        'Track URI,Track Name,Artist URI,Artist Name\nspotify:track:1,a,spotify:artist:1,"A, a"\n'
        'spotify:track:2,b,"spotify:artist:2, spotify:artist:3","B, C"\n',
        [make_track("A, a"), make_track("B", "C")],
    ),
    "moved.csv": ("Track URI,Track Name,Artist Name,Album Name\nspotify:track:1,a,B,C\n", [make_track("B")]),
    "header.csv": ("Track URI,Track Name,Artist URI(s),Artist Name(s)\n", []),
    "table.tsv": (
        'Position\tPlaylist\tArtists\n10\tp\tA, a\n9\tp\t["B", "|"]\n',
        [make_track("B", "|"), make_track("A, a")],
    ),
    "slice.json": (
        json.dumps({"playlists": [{"pid": 0, "tracks": SLICE}]}),
        [make_track("A, a"), make_track("B")],
    ),
    "account.json": (
        json.dumps({"playlists": [{"name": "p", "items": ACCOUNT}]}),
        [ENTRIES[3], EPISODE, ENTRIES[2], UNAVAILABLE],
    ),
}


@pytest.mark.parametrize("name", FORMATS)
def test_formats_are_read_plain_gzipped_and_zipped(tmp_path, name):
    text, entries = FORMATS[name]
    (tmp_path / name).write_text(text)
    (tmp_path / f"{name}.gz").write_bytes(gzip.compress(text.replace("\n", "\r\n").encode()))
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.writestr(f"export/{name}", text)
        archive.writestr(f"__MACOSX/export/._{name}", "\0")
        archive.writestr("export/Payments.json", "{}")
    assert [playlist.entries for playlist in read_files(*tmp_path.iterdir())] == [entries] * 3
    tally = acquire_corpus(SpotifySource(files=[str(tmp_path)])).tally
    assert (tally["playlists read"], tally["playlists dropped: given twice"]) == (1, 2)
    assert tally["files skipped: JSON without playlists"] == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('"user_id", "artistname", "trackname", "playlistname"\n', "does not record the order"),
        ("a,b,c,d\n1,2,3,4\n", "neither an Exportify file"),
        (f"a,b,c,d,e\n{WATSONBOX}Total,,,,\n", "line 6: the first column"),
        ('{"playlists": [{"pid": 0, "tracks": [{"pos": 0}]}]}', "playlist 1: a track lacks"),
        ('{"items": [], "next": "expected_tally"}', "only one page"),
        ("a,b,c,d\nspotify:track:1,,A,spotify:album:1\n", "line 2: .* is not a name"),
        ("playlist,position,artist\np,1,A\np,1,B\n", "line 3: .* is a duplicate"),
        (WATSONBOX, "has no header"),
        (
            "Track URI,Artist Name(s),Playlist name\nspotify:track:1,A,p\nspotify:track:2,B,q\n",
            "line 3: .* starts another playlist",
        ),
        ('{"error": 1}', "holds no playlists"),
        ("x" * (1 << 20 | 1), "more than 1 MB"),
    ],
    ids=lambda text: text[:20],
)
def test_malformed_file_error_names_file(tmp_path, monkeypatch, text, message):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 1 << 20)
    (tmp_path / "broken").write_text(text)
    with pytest.raises(InputError, match=f"broken.*{message}"):
        read_files(tmp_path / "broken")


def test_missing_file_error_lists_formats(tmp_path):
    with pytest.raises(InputError, match=r"no such file.*Exportify"):
        acquire_corpus(SpotifySource(files=[str(tmp_path / "mpd.slice.*.json")]))


@pytest.mark.parametrize("name", ["watsonbox.csv", "table.tsv", "slice.json", "account.json"])
def test_fuzzed_files_give_text_or_input_error(tmp_path, name):
    rng, text = random.Random(0), FORMATS[name][0]
    for _ in range(100):
        start = rng.randrange(len(text))
        piece = rng.choice(["", '"', ",", "\n", "[]", "{}", "null", "1", "\0"])
        (tmp_path / name).write_text(text[:start] + piece + text[start + rng.randrange(8) :])
        with suppress(InputError):
            entries = [entry for playlist in read_files(tmp_path / name) for entry in playlist.entries]
            assert all(isinstance(artist, str) and artist for entry in entries for artist in entry.artists)


ARTISTS = st.lists(st.sampled_from("ABCa"), max_size=2, unique=True)
ENTRY = st.sampled_from([EPISODE, UNAVAILABLE]) | ARTISTS.map(lambda names: make_track(*names))


@given(
    st.lists(st.lists(ENTRY, max_size=14), max_size=4), st.integers(1, 4), st.integers(1, 4), st.booleans()
)
def test_records_match_naive_window(playlists, window, min_count, short_windows):
    plays = Counter(artist for entries in playlists for entry in entries for artist in entry.artists)
    expected = []
    for number, entries in enumerate(playlists):
        tracks = [[a for a in entry.artists if plays[a] >= min_count] for entry in entries if entry.artists]
        for index in range(1 if short_windows else window, len(tracks)):
            message = [artist for artists in tracks[max(0, index - window) : index] for artist in artists]
            if message and tracks[index]:
                expected.append((str(number), message, tracks[index]))
    settings = SpotifySource(window=window, min_count=min_count, short_windows=short_windows)
    named = [Playlist(str(number), entries) for number, entries in enumerate(playlists)]
    corpus = build_playlist_corpus(named, settings, Counter())
    assert list(zip(corpus.groups, corpus.messages, corpus.answers, strict=True)) == expected
    assert corpus.ordered


@pytest.mark.parametrize(
    ("settings", "records"),
    [
        ({}, ["ABb>C", "BbC>A"]),
        ({"artists": "first"}, ["AB>C", "BC>A"]),
        ({"lower_case": True}, ["ab>c", "bc>a"]),
        ({"max_tracks": 3}, ["ABb>C"]),
        ({"short_windows": True}, ["A>Bb", "ABb>C", "BbC>A"]),
        ({"short_windows": True, "wrap_around": True}, ["A>A", "AA>Bb", "ABb>C", "BbC>A"]),
        ({"short_windows": True, "min_count": 3}, []),
        ({"short_windows": True, "min_count": 3, "count_in": "records"}, ["A>Bb", "Bb>A"]),
    ],
    ids=str,
)
def test_settings_change_records(settings, records):
    playlist = Playlist("p", [make_track("A"), make_track("B", "b"), make_track("C"), make_track("A")])
    corpus = build_playlist_corpus(
        [playlist], SpotifySource(**{"window": 2, "min_count": 1} | settings), Counter()
    )
    pairs = zip(corpus.messages, corpus.answers, strict=True)
    assert [f"{''.join(message)}>{''.join(answer)}" for message, answer in pairs] == records


def test_combining_accent_is_same_artist():
    playlist = Playlist("p", [make_track("Bj\xf6rk"), make_track("Bjo\u0308rk")])
    corpus = build_playlist_corpus([playlist], SpotifySource(window=1, min_count=2), Counter())
    assert corpus.messages == corpus.answers == [["Björk"]]


def test_playlists_with_same_name_stay_separate():
    playlists = [Playlist("Mix", [make_track(first), make_track("Z")]) for first in "AB"]
    corpus = build_playlist_corpus(playlists, SpotifySource(window=1, min_count=1), Counter())
    assert (list(corpus.groups), corpus.messages) == (["Mix", "Mix (2)"], [["A"], ["B"]])


def test_encoding_setting_reads_legacy_csv(tmp_path):
    (tmp_path / "a.csv").write_bytes("playlist,artist\np,Björk\np,Björk\n".encode("cp1252"))
    settings = {"files": [str(tmp_path)], "window": 1, "min_count": 1}
    with pytest.raises(InputError, match="--encoding"):
        acquire_corpus(SpotifySource(**settings))
    assert acquire_corpus(SpotifySource(**settings, encoding="cp1252")).answers == [["Björk"]]
