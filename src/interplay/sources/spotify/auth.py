"""Spotify's OAuth flows, through spotipy. A user's token is stored in the user's cache directory alone."""

import logging
import os
import secrets
import sys
from pathlib import Path
from typing import Any
from urllib.parse import urljoin

import requests
from platformdirs import user_cache_path

from interplay.io.retries import TIMEOUT_S
from interplay.runtime.errors import InputError, import_extra
from interplay.sources.paths import hash_text
from interplay.sources.requirements import MISSING_SPOTIFY_KEYS, get_variable

SCOPE = "playlist-read-private"
DEFAULT_REDIRECT_URI = "http://127.0.0.1:8899/callback"
LOGIN_COMMAND = "`interplay acquire spotify-login`"


def log_in(token_url: str, open_browser: bool = True) -> Path:
    """Run the authorization code flow, and return the file that stores the refreshable token.

    With a browser, a loopback server receives the redirect. Without one, the login URL is printed and the
    URL of the redirect is read from standard input.
    """
    spotipy = import_spotipy()
    manager = _create_user_manager(token_url)
    manager.state, manager.open_browser = secrets.token_urlsafe(16), open_browser and _has_display()
    token_path = Path(manager.cache_handler.cache_path)
    token_path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    if manager.open_browser:
        print(f"Log in at {manager.get_authorize_url()}\nIf no browser opens, run this with --no-browser.")
    try:
        manager.get_access_token(as_dict=False, check_cache=False)
    except spotipy.SpotifyStateError:
        raise InputError("the URL is not from this login; paste the whole URL of the redirect") from None
    except spotipy.SpotifyOauthError as error:
        raise InputError(
            f"Spotify rejected the login ({error.error!r:.40}); check SPOTIPY_CLIENT_ID, "
            f"SPOTIPY_CLIENT_SECRET, and that the app lists the redirect URI {manager.redirect_uri}"
        ) from None
    except EOFError:
        raise InputError("expected the URL of the redirect on standard input; got nothing") from None
    except requests.RequestException as error:
        raise InputError(f"Spotify's token endpoint did not respond ({type(error).__name__})") from None
    if not token_path.exists():
        raise InputError(f"{token_path}: cannot store the token")
    return token_path


def create_auth_manager(token_url: str) -> Any:
    """Return spotipy's manager of the stored login or, if there is none, of the app's client credentials."""
    spotipy = import_spotipy()
    manager = _create_user_manager(token_url)
    token = manager.cache_handler.get_cached_token()
    # With any other content in its cache, this manager would wait for an interactive login.
    if isinstance(token, dict) and token.get("scope") == SCOPE and "refresh_token" in token:
        return manager
    manager = spotipy.SpotifyClientCredentials(
        **_get_app_keys(), requests_timeout=TIMEOUT_S, cache_handler=spotipy.MemoryCacheHandler()
    )
    manager.OAUTH_TOKEN_URL = token_url
    return manager


def expire_token(manager: Any) -> None:
    """Make the next request refresh the access token."""
    if token := manager.cache_handler.get_cached_token():
        manager.cache_handler.save_token_to_cache(token | {"expires_at": 0})


def _create_user_manager(token_url: str) -> Any:
    spotipy, keys = import_spotipy(), _get_app_keys()
    token_path = user_cache_path("interplay") / "spotify" / f"{hash_text(keys['client_id'] + token_url)}.json"
    manager = spotipy.SpotifyOAuth(
        **keys,
        redirect_uri=get_variable("SPOTIPY_REDIRECT_URI") or DEFAULT_REDIRECT_URI,
        scope=SCOPE,
        requests_timeout=TIMEOUT_S,
        cache_handler=spotipy.CacheFileHandler(str(token_path)),
    )
    manager.OAUTH_TOKEN_URL, manager.OAUTH_AUTHORIZE_URL = token_url, urljoin(token_url, "/authorize")
    return manager


def _get_app_keys() -> dict[str, str]:
    keys = {key: get_variable(f"SPOTIPY_{key.upper()}") for key in ("client_id", "client_secret")}
    if not all(keys.values()):
        raise InputError(MISSING_SPOTIFY_KEYS)
    return keys


def import_spotipy() -> Any:
    """Import spotipy with its logger off: its debug lines contain tokens, and its errors repeat ours."""
    logging.getLogger("spotipy").setLevel(logging.CRITICAL)
    return import_extra("spotipy", "spotify")


def _has_display() -> bool:
    """Whether a browser can open on this machine, where the redirect arrives."""
    if "SSH_CONNECTION" in os.environ:
        return False
    return sys.platform != "linux" or any(map(get_variable, ("DISPLAY", "WAYLAND_DISPLAY")))
