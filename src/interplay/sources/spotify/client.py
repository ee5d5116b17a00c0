"""The Web API through spotipy, with logged, bounded retries instead of its silent ones."""

import logging
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

import requests

from interplay.io import retries
from interplay.io.retries import TransientError
from interplay.runtime.errors import InputError
from interplay.settings.spotify import SpotifySearch
from interplay.sources.requirements import get_variable
from interplay.sources.spotify.auth import LOGIN_COMMAND, create_auth_manager, expire_token, import_spotipy
from interplay.sources.spotify.entries import SchemaError

logger = logging.getLogger(__name__)

Result = TypeVar("Result")

POLICY_NOTICE = (
    "Spotify's Developer Policy (https://developer.spotify.com/policy) forbids using its content to train "
    "a machine-learning model. Check that your use is allowed."
)


class PermanentHTTPError(Exception):
    """An HTTP status that a retry will not change."""

    def __init__(self, status: int) -> None:
        self.status = status


class SpotifyClient:
    """Authenticates on the first request, so that cached responses need no key."""

    def __init__(self, settings: SpotifySearch) -> None:
        self.settings = settings

    def send_request(
        self, description: str, call: Callable[[Any], Any], parse: Callable[[Any], Result]
    ) -> Result:
        """Return `parse(call(spotify))` for a spotipy client, retrying after transient errors."""

        def run_attempt() -> Result:
            try:
                return parse(self._call_api(call))
            except SchemaError as error:  # spotipy returns None for a response that is not JSON.
                raise TransientError(f"an unexpected response ({error})") from None

        return retries.call_with_retries(run_attempt, f"Spotify, {description}")

    @cached_property
    def _spotify(self) -> Any:
        spotipy, token = import_spotipy(), get_variable("SPOTIFY_ACCESS_TOKEN") or None
        manager = None if token else create_auth_manager(self.settings.token_url)
        logger.warning("warning: %s", POLICY_NOTICE)
        # With its own session, spotipy sleeps through any Retry-After and then reports every status as 429.
        spotify = spotipy.Spotify(
            token, requests.Session(), auth_manager=manager, requests_timeout=retries.TIMEOUT_S
        )
        spotify.prefix = f"{self.settings.api_url.rstrip('/')}/"
        return spotify

    def _call_api(self, call: Callable[[Any], Any], is_token_new: bool = False) -> Any:
        spotipy, spotify = import_spotipy(), self._spotify
        try:
            return call(spotify)
        except spotipy.SpotifyException as error:
            if error.reason == "QUOTA_EXCEEDED":
                wait_s = retries.parse_retry_after(error.headers)
                wait = f"wait {retries.format_wait(wait_s)}" if wait_s else "it gave no waiting time"
                raise InputError(f"Spotify's quota is exhausted; {wait}. {retries.RESUME_HINT}") from None
            retries.raise_for_transient_status(error.http_status, error.headers)
            if error.http_status == 401 and spotify.auth_manager and not is_token_new:
                # Either the token expired early, or the request needs a login. A new token shows which.
                expire_token(spotify.auth_manager)
                return self._call_api(call, is_token_new=True)
            raise PermanentHTTPError(error.http_status) from None
        except spotipy.SpotifyOauthError as error:
            if (response := getattr(error.__context__, "response", None)) is not None:
                retries.raise_for_transient_status(response.status_code, response.headers)
            if error.error == "invalid_grant":
                raise InputError(
                    f"the Spotify login has expired or was revoked; run {LOGIN_COMMAND}"
                ) from None
            raise InputError(
                "Spotify rejects SPOTIPY_CLIENT_ID and SPOTIPY_CLIENT_SECRET; "
                "copy them again from https://developer.spotify.com/dashboard"
            ) from None
        except (AttributeError, KeyError, TypeError) as error:  # A malformed token or error body.
            raise TransientError(type(error).__name__) from None
