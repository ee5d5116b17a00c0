"""Bounded retries with exponential backoff for every HTTP request, and a rate limit across processes.

`urllib3.Retry` cannot replace this: it misses errors inside an HTTP 200 body, and logs URLs with their keys.
"""

import logging
import time
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, TypeVar

import requests
import tenacity
import urllib3
from filelock import FileLock

from interplay.runtime.errors import InputError

logger = logging.getLogger(__name__)

Result = TypeVar("Result")

MAX_ATTEMPTS = 6
INITIAL_BACKOFF_S = 1.0
MAX_RETRY_AFTER_S = 300
TIMEOUT_S = 60.0
RESUME_HINT = "Progress is stored: run again to resume"


class TransientError(Exception):
    """A failure that a retry may fix. Its message is logged, so it must contain no secret."""

    def __init__(self, message: str, retry_after_s: int = 0) -> None:
        super().__init__(message)
        self.retry_after_s = retry_after_s


def parse_retry_after(headers: Mapping[str, str]) -> int:
    """The seconds in a Retry-After header, or 0 if it is absent or invalid."""
    value = headers.get("Retry-After", "")
    return int(value) if value.isdecimal() else 0


def format_wait(seconds: int) -> str:
    """A long wait and its end in local time, such as "15 h 0 min (until 2027-01-08 03:00)"."""
    hours, minutes = divmod(-(-seconds // 60), 60)
    end = datetime.now() + timedelta(minutes=min(hours, 10**6) * 60 + minutes)
    return f"{hours} h {minutes} min (until {end:%Y-%m-%d %H:%M})"


def raise_for_transient_status(status: int, headers: Mapping[str, str]) -> None:
    """Raise `TransientError` for HTTP 408, 429 and 5xx."""
    if status in (408, 429) or status >= 500:
        raise TransientError(f"HTTP {status}", parse_retry_after(headers)) from None


def call_with_retries(function: Callable[[], Result], description: str) -> Result:
    """Call `function` until it raises no `TransientError` or connection error, logging each wait.

    Raises
    ------
    InputError
        After `MAX_ATTEMPTS` failures, or if Retry-After exceeds `MAX_RETRY_AFTER_S`. The message starts
        with `description`.
    """

    def run_attempt() -> Result:
        try:
            return function()
        except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
            # The libraries' messages quote the URL, which may contain a key.
            if isinstance(error, ValueError) and not isinstance(error, requests.JSONDecodeError):
                raise InputError(f"{description}: not a valid http or https URL") from None
            raise TransientError(type(error).__name__) from None

    def compute_backoff(state: Any) -> float:
        error = state.outcome.exception()
        if error.retry_after_s > MAX_RETRY_AFTER_S:
            wait = format_wait(error.retry_after_s)
            raise InputError(f"{description}: {error}; the server asks to wait {wait}. {RESUME_HINT}")
        return max(error.retry_after_s, INITIAL_BACKOFF_S * 2 ** (state.attempt_number - 1))

    def log_retry(state: Any) -> None:
        error = state.outcome.exception()
        logger.warning("%s: %s; retrying in %.0f s", description, error, state.upcoming_sleep)

    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(TransientError),
        stop=tenacity.stop_after_attempt(MAX_ATTEMPTS),
        wait=compute_backoff,
        before_sleep=log_retry,
        reraise=True,
    )
    try:
        return retrying(run_attempt)
    except TransientError as error:
        raise InputError(f"{description}: failed {MAX_ATTEMPTS} times ({error}). {RESUME_HINT}") from None


def wait_for_rate_limit(lock_path: Path, interval_s: float) -> None:
    """Return at least `interval_s` after the previous call with this `lock_path`, in any process."""
    lock_path.parent.mkdir(parents=True, exist_ok=True)
    timestamp_path = lock_path.with_name(f"{lock_path.name}.last")
    with FileLock(lock_path, poll_interval=0.01):
        try:
            elapsed_s = time.time() - float(timestamp_path.read_text())
        except (FileNotFoundError, ValueError):
            elapsed_s = interval_s
        time.sleep(min(interval_s, max(0.0, interval_s - elapsed_s)))
        timestamp_path.write_text(repr(time.time()))
