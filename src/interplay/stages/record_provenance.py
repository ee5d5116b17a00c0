"""Record what the results came from: the settings, the software's versions, and the data's checksums."""

import platform
from importlib.metadata import version
from pathlib import Path
from typing import Any

from interplay.io.files import write_json
from interplay.workflow.manifest import Manifest

PACKAGES = ["interplay", "numba", "numpy", "pandas", "scikit-learn", "scipy", "snakemake"]


def record_provenance(config: dict[str, Any], results: Path, data: list[Path], provenance: Path) -> None:
    versions = {"python": platform.python_version(), **{name: version(name) for name in PACKAGES}}
    manifest = Manifest(results)
    checksums = {
        manifest.get_key(path) if manifest.contains_path(path) else path.name: manifest.compute_digest(path)
        for path in data
    }
    write_json(provenance, {"config": config, "versions": versions, "sha256": checksums})
