"""Stored files: each kind has an explicit tag, a format version and migrations from earlier versions."""

import json
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from interplay.io.files import PathLike, read_json, write_atomically, write_json
from interplay.runtime.errors import InputError, convert_errors

State = dict[str, Any]
#: The archive member, or the Parquet metadata key, that holds the JSON header.
HEADER_KEY = "interplay"

_HEADER_ERRORS = (LookupError, TypeError, ValueError)
_ARCHIVE_ERRORS = (*_HEADER_ERRORS, zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError)


@dataclass(frozen=True)
class FileFormat:
    """One kind of stored file.

    A state is a tree of JSON values, numeric arrays, label indexes and CSR matrices. Its keys are the
    format, so owners write them as literals and never derive them from Python names.

    Parameters
    ----------
    tag : str
        The name of the kind in the file. It never changes.
    migrations : tuple of callable
        `migrations[n - 1]` converts a state of version n to version n + 1. To change a format, append one.
    """

    tag: str
    migrations: tuple[Callable[[State], State], ...] = ()

    @property
    def version(self) -> int:
        """The version that this release writes."""
        return len(self.migrations) + 1

    def migrate_state(self, path: PathLike, version: object, state: State) -> State:
        """Convert `state`, which `path` stored in `version`, to the current version."""
        if not isinstance(version, int) or not 1 <= version <= self.version:
            raise InputError(
                f"{path}: written in format version {version}, and this release reads {self.tag} files up to "
                f"version {self.version}; upgrade Interplay to open it"
            )
        for migration in self.migrations[version - 1 :]:
            state = migration(state)
        return state

    def save(self, path: PathLike, state: Mapping[str, Any]) -> None:
        """Write `state` atomically as an .npz file, without pickle."""
        arrays: State = {}

        def encode_value(value: Any) -> Any:
            if isinstance(value, np.generic):
                return value.item()
            if isinstance(value, pd.Index):
                return {"__labels__": value.tolist()}
            if isinstance(value, sparse.csr_array):
                return {"__csr__": [value.data, value.indices, value.indptr], "shape": value.shape}
            if not isinstance(value, np.ndarray):
                raise TypeError(f"a {self.tag} file cannot store a {type(value).__name__}")
            name = f"array_{len(arrays)}"
            arrays[name] = value
            return {"__array__": name}

        header = {"format_version": self.version, "kind": self.tag, "state": state}
        encoded = np.frombuffer(json.dumps(header, default=encode_value).encode(), np.uint8)
        with write_atomically(path) as temporary, temporary.open("wb") as file:
            np.savez(file, allow_pickle=False, **{HEADER_KEY: encoded} | arrays)

    def load(self, path: PathLike) -> State:
        """Read the state that `save` wrote, in this release or an earlier one."""
        with _open_archive(path) as archive:

            def decode_value(node: State) -> Any:
                if "__array__" in node:
                    return archive[node["__array__"]]
                if "__labels__" in node:
                    return pd.Index(node["__labels__"], dtype="str")
                if "__csr__" in node:
                    return sparse.csr_array(tuple(node["__csr__"]), tuple(node["shape"]))
                return node

            if corrupt_member := archive.zip.testzip():
                raise ValueError(f"wrong checksum of {corrupt_member}")
            header = json.loads(archive[HEADER_KEY].tobytes(), object_hook=decode_value)
            if header["kind"] != self.tag:
                raise InputError(f"{path}: expected a {self.tag} file; got {header['kind']}")
            return self.migrate_state(path, header["format_version"], header["state"])

    def save_json(self, path: PathLike, state: State) -> None:
        """Write a state of JSON values atomically, as text."""
        write_json(path, {"format_version": self.version, **state})

    @contextmanager
    def open_json(self, path: PathLike) -> Iterator[State]:
        """Yield the state that `save_json` wrote. A missing key in the block is reported as corruption."""
        with convert_errors(_HEADER_ERRORS, f"{path}: truncated or corrupt", "delete it to rebuild it"):
            state = read_json(path)
            yield self.migrate_state(path, state["format_version"], state)


def read_tag(path: PathLike) -> str:
    """Read the tag of a file that `FileFormat.save` wrote."""
    with _open_archive(path) as archive:
        return json.loads(archive[HEADER_KEY].tobytes())["kind"]


@contextmanager
def _open_archive(path: PathLike) -> Iterator[Any]:
    message = f"{path}: not an Interplay model, or truncated or corrupt"
    with Path(path).open("rb") as file, convert_errors(_ARCHIVE_ERRORS, message):
        yield np.lib.npyio.NpzFile(file)
