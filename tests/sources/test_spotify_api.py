"""The Web API route, through spotipy, against a fake server."""

import gzip
import json
import logging
import socket
import threading
import time
from collections import Counter

import pytest
import requests
from fake_servers import (
    CLIENT_SECRET,
    TOKEN_PREFIX,
    FakeSpotify,
    Reply,
    generate_playlists,
    set_keys,
    visit_login_page,
)
from typer.testing import CliRunner

from interplay.commands.acquire import app
from interplay.io import retries
from interplay.runtime.errors import InputError
from interplay.settings.spotify import SpotifySearch, SpotifySource
from interplay.sources.acquisition import acquire_corpus
from interplay.sources.spotify import auth
from interplay.sources.spotify.crawler import crawl_playlists
from interplay.sources.spotify.entries import EPISODE, UNAVAILABLE, Entry

PLAYLISTS = generate_playlists(12)
KEYS = list(PLAYLISTS)
# The second page of the first query is all null, and the queries overlap.
RESULTS = {"english rock": [*KEYS[:3], *[None] * 17, *KEYS[3:8]], "rock": KEYS[5:]}


@pytest.fixture(autouse=True)
def isolate_environment(monkeypatch, tmp_path):
    set_keys(monkeypatch, tmp_path)
    monkeypatch.setattr(retries, "INITIAL_BACKOFF_S", 0)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(name="spotify")
def start_spotify_server(isolate_environment, monkeypatch):
    """A server at which the user has logged in, without a browser."""
    monkeypatch.setattr("builtins.input", visit_login_page)
    with FakeSpotify(dict(PLAYLISTS), dict(RESULTS)) as server:
        server.token_path = auth.log_in(server.settings["token_url"], open_browser=False)
        server.requests.clear()
        server.served.clear()
        yield server


@pytest.fixture
def run_crawl(spotify):
    def run_crawl(**changes):
        playlists, tally = crawl_playlists(
            SpotifySearch(**spotify.settings | {"pick": "top"} | changes), "answers"
        )
        return dict(playlists), tally

    return run_crawl


def build_expected_playlists(keys=KEYS):
    special = {"episode": EPISODE, "None": UNAVAILABLE, "local": Entry("local", ("Garage band",))}
    return {
        key: [special.get(str(entry)) or Entry("track", tuple(entry)) for entry in PLAYLISTS[key]]
        for key in keys
    }


def list_repeated_requests(spotify):
    return [request for request, count in Counter(spotify.served).items() if count > 1 and "v1" in request[0]]


@pytest.mark.parametrize("fields", [("item",), ("track",), ("item", "track")], ids=str)
def test_crawler_reads_all_queries_pages_and_entry_kinds(run_crawl, spotify, fields):
    spotify.fields = fields
    playlists, tally = run_crawl(playlists=12)
    assert playlists == build_expected_playlists()
    assert tally == {"search results": 32, "search results dropped: null": 17, "distinct playlists found": 12}


def test_crawler_reads_every_entry_from_short_pages(run_crawl, spotify):
    spotify.max_page_size = 35
    assert run_crawl()[0] == build_expected_playlists()


def test_lone_surrogate_in_name_is_replaced(run_crawl, spotify):
    spotify.playlists[KEYS[0]] = [["A\ud83c"]]
    assert run_crawl(playlists=1)[0] == {KEYS[0]: [Entry("track", ("A?",))]}


def test_search_stops_at_result_limit(run_crawl, spotify):
    spotify.results["rock"] = [*[None] * 999, *KEYS]
    playlists, tally = run_crawl(queries=["rock"])
    assert list(playlists) == KEYS[:1]
    assert tally["playlists requested and not found"] == 1999
    assert len(spotify.requests) == len(spotify.served)


def test_truncated_search_is_counted(run_crawl, spotify):
    spotify.fault = lambda request: (
        FakeSpotify.build_error(404) if request.params.get("offset") == "20" else None
    )
    assert run_crawl()[1]["searches that Spotify ended early"] == 1


def test_default_pick_is_random_and_seeded(run_crawl):
    picks = [list(run_crawl(pick=SpotifySearch().pick, playlists=4, seed=seed)[0]) for seed in (0, 0, 1)]
    assert picks[0] == picks[1] != picks[2]
    assert KEYS[:4] not in picks


def test_unreadable_playlists_are_counted_and_replaced(run_crawl, spotify):
    spotify.denied = {KEYS[0]: 401, KEYS[1]: 403, KEYS[2]: 404, KEYS[-1]: 404}
    assert run_crawl(playlists=2)[0] == build_expected_playlists(KEYS[3:5])
    playlists, tally = run_crawl()
    assert playlists == build_expected_playlists(KEYS[3:-1])
    assert [tally[f"playlists dropped: unreadable (HTTP {status})"] for status in (401, 403, 404)] == [
        1,
        1,
        2,
    ]
    request_count = len(spotify.requests)
    assert run_crawl() == (playlists, tally)
    assert len(spotify.requests) == request_count


def test_partly_denied_playlist_is_dropped(run_crawl, spotify):
    spotify.fault = lambda request: (
        FakeSpotify.build_error(403) if request.params.get("offset") == "50" else None
    )
    assert run_crawl()[0] == build_expected_playlists(key for key in KEYS if len(PLAYLISTS[key]) <= 50)


def test_probe_stops_before_long_search_without_login(run_crawl, spotify):
    spotify.token_path.unlink()
    spotify.results["rock"] = KEYS * 80
    with pytest.raises(InputError, match=r"denies access to every playlist tried.* spotify-login"):
        run_crawl(queries=["rock"])
    assert sum(request.path == "/v1/search" for request in spotify.requests) == 1
    auth.log_in(spotify.settings["token_url"], open_browser=False)
    assert run_crawl(queries=["rock"])[0] == build_expected_playlists()


def test_probe_precedes_second_search_page(run_crawl, spotify):
    run_crawl()
    assert [request.path.rpartition("/")[2] for request in spotify.requests[:3]] == [
        "search",
        "items",
        "search",
    ]


@pytest.mark.parametrize("max_denials", [3, 200])
def test_lost_access_raises_and_is_not_cached(run_crawl, spotify, monkeypatch, max_denials):
    monkeypatch.setattr("interplay.sources.spotify.crawler.MAX_CONSECUTIVE_DENIALS", max_denials)
    run_crawl(playlists=1)
    spotify.denied = dict.fromkeys(KEYS, 403)
    spotify.requests.clear()
    with pytest.raises(InputError, match="now denies playlists"):
        run_crawl()
    assert len(spotify.requests) == min(max_denials, 11) + 1
    spotify.denied = {}
    assert run_crawl()[0] == build_expected_playlists()


def test_expired_static_token_is_not_cached_as_denial(run_crawl, spotify, monkeypatch):
    monkeypatch.setenv("SPOTIFY_ACCESS_TOKEN", "users-own")
    spotify.user_tokens.add("users-own")
    run_crawl(playlists=6, pick="random")
    spotify.user_tokens.clear()
    for count in (4, 12):  # Stored playlists lie between the refused ones, and prove nothing.
        with pytest.raises(InputError, match="now denies playlists that it served"):
            run_crawl(playlists=count)
    spotify.user_tokens.add("users-own")
    assert run_crawl()[0] == build_expected_playlists()
    assert not list_repeated_requests(spotify)


@pytest.mark.parametrize("is_logged_in", [True, False])
def test_token_that_expires_early_is_renewed(run_crawl, spotify, is_logged_in):
    if not is_logged_in:
        spotify.token_path.unlink()
        spotify.requires_user = False
    tokens = spotify.user_tokens if is_logged_in else spotify.app_tokens
    spotify.fault = lambda request: tokens.clear() if len(spotify.requests) == 9 else None
    assert run_crawl()[0] == build_expected_playlists()
    grants = [request.params["grant_type"] for request in spotify.requests if request.path == "/token"]
    assert grants == (["refresh_token"] if is_logged_in else ["client_credentials"] * 2)


def test_token_is_refreshed_before_it_expires(run_crawl, spotify):
    spotify.token_lifetime_s = 30
    auth.log_in(spotify.settings["token_url"], open_browser=False)
    spotify.token_lifetime_s = 3600
    spotify.requests.clear()
    run_crawl(playlists=1)
    assert spotify.requests[0].params["grant_type"] == "refresh_token"


def test_revoked_login_asks_for_new_login(run_crawl, spotify):
    spotify.user_tokens.clear()
    spotify.refresh_tokens.clear()
    with pytest.raises(InputError, match=r"revoked; run `interplay acquire spotify-login`"):
        run_crawl()


def test_login_command_receives_redirect_from_browser(run_crawl, spotify, monkeypatch):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        monkeypatch.setenv("SPOTIPY_REDIRECT_URI", f"http://127.0.0.1:{probe.getsockname()[1]}/callback")
    monkeypatch.setenv("DISPLAY", ":0")
    monkeypatch.delenv("SSH_CONNECTION", raising=False)
    monkeypatch.setattr("builtins.input", None)
    monkeypatch.setattr(
        "webbrowser.open", lambda url: threading.Thread(target=requests.get, args=[url]).start()
    )
    spotify.token_path.unlink()
    result = CliRunner().invoke(app, ["spotify-login", "--token-url", spotify.settings["token_url"]])
    assert "Logged in" in result.output and TOKEN_PREFIX not in result.output
    assert run_crawl(playlists=1)[0] == build_expected_playlists(KEYS[:1])


def test_login_over_ssh_opens_no_browser(spotify, monkeypatch):
    monkeypatch.setenv("SSH_CONNECTION", "remote")
    monkeypatch.setattr("webbrowser.open", None)
    spotify.token_path.unlink()
    assert auth.log_in(spotify.settings["token_url"]).exists()


@pytest.mark.parametrize(
    ("pasted", "message"),
    [
        ("http://127.0.0.1/?code=a&state=b", "not from this login"),
        ("http://127.0.0.1/?error=denied", "denied"),
    ],
)
def test_login_rejects_wrong_state_or_denied_redirect(spotify, monkeypatch, pasted, message):
    monkeypatch.setattr("builtins.input", lambda prompt: pasted)
    with pytest.raises(InputError, match=message):
        auth.log_in(spotify.settings["token_url"], open_browser=False)


def test_exhausted_quota_shows_wait_and_next_run_resumes(run_crawl, spotify):
    for _ in range(3):
        spotify.quota = 3
        with pytest.raises(InputError, match=r"quota is exhausted; wait 15 h 0 min \(until .*run again"):
            run_crawl()
    assert len(spotify.requests) - len(spotify.served) == 3
    spotify.quota = 1000
    assert run_crawl()[0] == build_expected_playlists()
    assert not list_repeated_requests(spotify)


def test_retry_after_is_honored_unless_long(run_crawl, spotify, monkeypatch, caplog):
    waits = []
    monkeypatch.setattr(time, "sleep", waits.append)
    spotify.queue_replies(
        FakeSpotify.build_error(429, wait_s=25), FakeSpotify.build_error(429, wait_s=50_000), path="/items"
    )
    with pytest.raises(InputError, match="wait 13 h 54 min"):
        run_crawl()
    assert waits == [25]
    assert "HTTP 429; retrying in 25 s" in caplog.text


FAULTS = {
    "down": ("/items", Reply(503, "<html>"), "HTTP 503"),
    "not JSON": ("/items", Reply(200, "<html>"), "unexpected response"),
    "no next": ("/items", Reply(200, {"items": []}), "next page"),
    "next leads back": ("/items", Reply(200, {"items": [], "next": "/items?offset=0"}), "next page"),
    "odd search": (
        "/search",
        Reply(200, {"playlists": {"items": [{"id": "../me"}]}}),
        "no list of playlists",
    ),
    "hung up": ("/search", Reply(0), "ConnectionError"),
    "no tokens": ("/token", Reply(502, "<html>"), "HTTP 502"),
}


@pytest.mark.parametrize(("path", "reply", "message"), FAULTS.values(), ids=FAULTS)
def test_retries_are_bounded_and_name_cause(run_crawl, spotify, path, reply, message):
    spotify.user_tokens.clear()  # Forces a refresh.
    spotify.queue_replies(*[reply] * (retries.MAX_ATTEMPTS + 1), path=path)
    with pytest.raises(InputError, match=f"failed 6 times .*{message}"):
        run_crawl(playlists=2)
    assert run_crawl(playlists=2)[0] == build_expected_playlists(KEYS[:2])


def test_wrong_and_missing_keys_raise(run_crawl, spotify, monkeypatch):
    spotify.token_path.unlink()
    monkeypatch.setenv("SPOTIPY_CLIENT_SECRET", "wrong")
    with pytest.raises(InputError, match="rejects SPOTIPY_CLIENT_ID"):
        run_crawl()
    monkeypatch.delenv("SPOTIPY_CLIENT_SECRET")
    with pytest.raises(InputError, match=r"SPOTIPY_CLIENT_ID .* create an app"):
        run_crawl()
    assert len(spotify.requests) == 1


def test_policy_is_shown_and_no_secret_is_logged_or_stored(run_crawl, spotify, tmp_path, caplog, capsys):
    caplog.set_level(logging.DEBUG)
    auth.log_in(spotify.settings["token_url"], open_browser=False)
    spotify.user_tokens.clear()
    run_crawl()
    assert spotify.token_path.stat().st_mode & 0o077 == 0
    assert TOKEN_PREFIX not in "".join(capsys.readouterr())
    assert "Developer Policy" in caplog.text
    assert {path.name for path in tmp_path.iterdir()} == {"answers", "cache"}
    for secret in (CLIENT_SECRET, TOKEN_PREFIX):
        assert secret not in caplog.text + (tmp_path / "answers").read_text("latin-1")


def test_new_window_sends_no_request(spotify):
    short = acquire_corpus(SpotifySource(**spotify.settings, window=2, min_count=1))
    request_count = len(spotify.requests)
    assert len(acquire_corpus(SpotifySource(**spotify.settings, min_count=1))) < len(short)
    assert len(spotify.requests) == request_count


def test_crawler_reads_recorded_responses(data, run_crawl, spotify):
    search, page = (
        json.loads(gzip.decompress((data / f"spotify/api/{name}-old.json.gz").read_bytes()))
        for name in ("search-playlists", "tracks-page")
    )
    missing = Reply(404, (data / "spotify/api/error-not-found.json").read_bytes())
    replies = [Reply(200, search), missing, Reply(200, page), missing, missing, Reply(200, page)]
    spotify.queue_replies(*replies, path="/v1")
    playlists, tally = run_crawl(queries=["rock"], playlists=1)
    assert {key: len(entries) for key, entries in playlists.items()} == {
        search["playlists"]["items"][1]["id"]: 50
    }
    assert tally["distinct playlists found"] == 10


def test_format_1_playlist_cache_is_used_without_keys(monkeypatch, tmp_path):
    monkeypatch.delenv("SPOTIPY_CLIENT_ID")
    playlists = [["p", [["track", ["A"]], ["episode", []], ["track", ["B"]]]]]
    # The name that release 0.1.0 gave the defaults.
    path = tmp_path / "downloads/spotify/harvest-9aa9929c9c9d.json"
    path.parent.mkdir(parents=True)
    path.write_text(json.dumps({"format_version": 1, "tally": {}, "playlists": playlists}))
    corpus = acquire_corpus(SpotifySource(window=1, min_count=1))
    assert (corpus.messages, corpus.answers) == ([["A"]], [["B"]])
