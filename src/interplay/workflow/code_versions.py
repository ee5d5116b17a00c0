"""A job records the code that it imported, and the next run compares that with what is installed."""

import hashlib
import json
import os
import re
import sys
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

PACKAGE_DIRECTORY = Path(__file__).parents[1]
#: The environment variable that names the directory in which jobs record their imports.
IMPORTS_VARIABLE = "INTERPLAY_IMPORTS"

_PACKAGE_PREFIX = f"{PACKAGE_DIRECTORY}{os.sep}"
_IMPORT_NAMES = {"scikit_learn": "sklearn", "pyyaml": "yaml", "pillow": "PIL", "python_dateutil": "dateutil"}


class ImportRecorder:
    """Collects the modules that this process imports, and the package data that it opens."""

    def __init__(self) -> None:
        self._opened_paths: set[str] = set()
        sys.addaudithook(self._record_open)

    def _record_open(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and isinstance(arguments[0], str | Path):
            self._opened_paths.add(os.fspath(arguments[0]))

    def save(self, imports_directory: Path, stage_name: str) -> None:
        """Add this process's record to those of the stage. Equal records share one file."""
        modules = dict(sys.modules)
        paths = {
            vars(module).get("__file__") or "" for name, module in modules.items() if "interplay" in name
        }
        files = [
            path.removeprefix(_PACKAGE_PREFIX)
            for path in paths | self._opened_paths
            if path.startswith(_PACKAGE_PREFIX) and "__pycache__" not in path
        ]
        libraries = {name.partition(".")[0] for name in modules} - sys.stdlib_module_names - {"interplay"}
        record = json.dumps(sorted({*files, *libraries})).encode()
        path = imports_directory / stage_name / f"{hashlib.sha256(record).hexdigest()[:16]}.json"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            temporary = path.with_suffix(f".{os.urandom(6).hex()}.part")
            temporary.write_bytes(record)
            temporary.replace(path)


class CodeSnapshot:
    """The digest of each file of the package, and the version of each library, as a run found them.

    Parameters
    ----------
    include_libraries : bool
        False if jobs run in another environment, whose libraries this process cannot see.
    """

    def __init__(self, include_libraries: bool) -> None:
        self._include_libraries = include_libraries

    @cached_property
    def versions(self) -> dict[str, str]:
        """The digest by path below the package directory, and the version by import name."""
        versions = _list_library_versions() if self._include_libraries else {}
        for directory, subdirectories, file_names in os.walk(PACKAGE_DIRECTORY):
            subdirectories[:] = set(subdirectories) - {"__pycache__", "packaged"}
            for path in (Path(directory, name) for name in file_names):
                digest = hashlib.sha256(path.read_bytes()).hexdigest()[:16]
                versions[str(path).removeprefix(_PACKAGE_PREFIX)] = digest
        return versions

    def select_stage_versions(self, imports_directory: Path, stage_names: Iterable[str]) -> dict[str, str]:
        """The versions of what jobs of these stages have imported; of everything, if there is no record."""
        records = [path for name in stage_names for path in (imports_directory / name).glob("*.json")]
        names = {name for path in records for name in json.loads(path.read_bytes())} or self.versions.keys()
        return {name: self.versions[name] for name in sorted(names) if name in self.versions}

    def find_change(self, recorded_versions: dict[str, str]) -> str | None:
        """The first file or library whose version differs from the recorded one."""
        return next((name for name, old in recorded_versions.items() if self.versions.get(name) != old), None)


def _list_library_versions() -> dict[str, str]:
    # importlib.metadata would parse every distribution's metadata, which takes a hundred times as long.
    versions = {}
    for directory in filter(os.path.isdir, reversed(sys.path)):
        for path in Path(directory).glob("*.dist-info"):
            distribution, _, version = path.stem.partition("-")
            name = re.sub(r"\W", "_", distribution.lower())
            versions[_IMPORT_NAMES.get(name, name)] = version
    return versions
