"""Recognise results that have no manifest: those of release 0.1.0, or a copy without the hidden files."""

from pathlib import Path

from interplay.workflow.manifest import Manifest, hash_text

_BENCHMARK_HEADER = b"s\th:m:s\t"
#: A run writes the benchmark of one of these rules in each section, before any other job there.
_FIRST_RULES = (
    *("generate_example", "read_table", "read_released", "read_omicron", "prepare_network"),
    *("build_source", "build_pubmed", "build_reddit", "build_spotify", "build_twitter", "record_provenance"),
)
#: Release 0.1.0 wrote these for every corpus. Now only the full analysis does.
_FULL_ANALYSIS_FILES = (
    *("metrics.tsv", "inputs.tsv", "memberships.tsv", "cluster_interactions.tsv", "interpretation.json"),
    *("chosen/order1.npz", "figures"),
)


def is_legacy_section(manifest: Manifest, section: Path) -> bool:
    """Whether a run that left no manifest wrote in the directory `section`."""
    marker = _get_marker_path(manifest, section)
    for path in (section / "benchmarks" / f"{name}.tsv" for name in _FIRST_RULES):
        is_benchmark = path.is_file() and path.read_bytes().startswith(_BENCHMARK_HEADER)
        if is_benchmark and manifest.read_entry(path) is None:
            marker.mkdir(parents=True, exist_ok=True)  # The next job replaces the evidence.
    return marker.is_dir()


def list_written_files(path: Path) -> list[Path]:
    """A file itself; of a directory, the pairs in which each table and figure was written."""
    files = [path] if path.is_file() else []
    for suffix, other_suffix in [(".tsv", ".tex"), (".png", ".pdf")]:
        for file in sorted(path.glob(f"*{suffix}")):
            if file.with_suffix(other_suffix).is_file():
                files += [file, file.with_suffix(other_suffix)]
    return files


def pop_obsolete_files(manifest: Manifest, section: Path) -> list[Path]:
    """The old results in a legacy section that no job has replaced. Only the first call returns any."""
    marker = _get_marker_path(manifest, section) / "leftovers_taken"
    if marker.exists():
        return []
    marker.touch()
    files = [file for name in _FULL_ANALYSIS_FILES for file in list_written_files(section / name)]
    return [file for file in files if manifest.read_entry(file) is None]


def _get_marker_path(manifest: Manifest, section: Path) -> Path:
    return manifest.state_directory / "legacy" / hash_text(manifest.get_key(section))[:32]
