"""A cache of a web API's responses, from which an interrupted download resumes.

The cache stores parsed results, after validation. requests-cache would also store the errors that PubMed
returns with status 200.
"""

import sqlite3
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import orjson

from interplay.io.files import PathLike
from interplay.io.storage import FileFormat
from interplay.runtime.errors import InputError

FILE_FORMAT = FileFormat("response cache")


class ResponseCache:
    """JSON values by key, in SQLite. Each is committed on arrival, so an interruption loses at most one."""

    def __init__(self, database: sqlite3.Connection, service: str) -> None:
        self._database, self._service = database, service

    def get_value(self, key: str) -> Any:
        """Return the value of `key`, or None."""
        query = "SELECT answer FROM answers WHERE (service, question) = (?, ?)"
        rows = self._database.execute(query, (self._service, key)).fetchall()
        return orjson.loads(zlib.decompress(rows[0][0])) if rows else None

    def put_value(self, key: str, value: Any) -> None:
        compressed = zlib.compress(orjson.dumps(value), 1)
        query = "INSERT OR REPLACE INTO answers VALUES (?, ?, ?)"
        self._database.execute(query, (self._service, key, compressed))

    def fetch_cached_value(self, key: str, fetch: Callable[[], Any]) -> Any:
        """Return the value of `key`; on a miss, store and return the result of `fetch`."""
        if (value := self.get_value(key)) is None:
            value = fetch()
            self.put_value(key, value)
        return value

    def has_prefix(self, prefix: str) -> bool:
        query = "SELECT 1 FROM answers WHERE service = ? AND instr(question, ?) = 1 LIMIT 1"
        return bool(self._database.execute(query, (self._service, prefix)).fetchall())

    def delete_prefix(self, prefix: str) -> None:
        query = "DELETE FROM answers WHERE service = ? AND instr(question, ?) = 1"
        self._database.execute(query, (self._service, prefix))


@contextmanager
def open_response_cache(path: PathLike, service: str) -> Iterator[ResponseCache]:
    """Open or create the cache at `path`. `service`, the API's URL, separates the keys of different APIs."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    database = sqlite3.connect(path, timeout=60, isolation_level=None)
    try:
        if version := database.execute("PRAGMA user_version").fetchone()[0]:
            FILE_FORMAT.migrate_state(path, version, {})
        else:
            database.executescript(
                "BEGIN IMMEDIATE;"
                "CREATE TABLE IF NOT EXISTS answers "
                "(service, question, answer, PRIMARY KEY (service, question));"
                f"PRAGMA user_version = {FILE_FORMAT.version}; COMMIT;"
            )
        yield ResponseCache(database, service)
    except (sqlite3.Error, zlib.error) as error:
        raise InputError(f"{path}: the response cache is unusable ({error}); delete it to refetch") from error
    finally:
        database.close()
