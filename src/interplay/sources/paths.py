"""Where the sources' files are: the user's inputs, and the downloads and cached steps below `downloads`."""

import glob
import hashlib
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from interplay.settings.pubmed import PubMedSearch, PubMedSource
from interplay.settings.reddit import CommentFilter
from interplay.settings.spotify import SpotifySearch
from interplay.settings.twitter import TwitterFiles

PUBMED_SUFFIXES = (".xml", ".xml.gz", ".nbib", ".nbib.gz", ".zip")
PLAYLIST_SUFFIXES = (".json", ".csv", ".tsv", ".json.gz", ".csv.gz", ".tsv.gz", ".zip")


def hash_text(text: str) -> str:
    """A short digest for a file name."""
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:12]


def is_url(location: str) -> bool:
    return location.lower().startswith(("http://", "https://"))


def is_data_file(name: str, suffixes: tuple[str, ...]) -> bool:
    """Whether to read a file found in a directory or an archive. macOS adds hidden metadata files."""
    return name.lower().endswith(suffixes) and not Path(name).name.startswith(".")


def find_files(patterns: Iterable[str], suffixes: tuple[str, ...]) -> list[Path]:
    """Expand files, directories and glob patterns into distinct files."""
    files: dict[Path, Path] = {}
    for pattern in patterns:
        path = Path(pattern).expanduser()
        matches = [path]
        if not path.is_file():
            candidates = path.rglob("*") if path.is_dir() else map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
            matches = sorted(
                file for file in candidates if is_data_file(file.name, suffixes) and file.is_file()
            )
        for file in matches:
            files.setdefault(file.resolve(), file)
    return list(files.values())


def get_mesh_paths(settings: PubMedSource) -> list[Path]:
    """The user's own term lists and MeSH tree."""
    return [Path(path).expanduser() for path in (settings.symptoms, settings.diseases, settings.tree) if path]


def get_pubmed_result_path(settings: PubMedSearch, downloads: Path) -> Path:
    """The cache of the articles that E-utilities finds for `settings`."""
    # Unset optional fields are left out, so that files of release 0.1.0 keep their names.
    unset = {name for name in ("encoding", "first_year", "last_year") if getattr(settings, name) is None}
    search = settings.model_dump_json(include=set(PubMedSearch.model_fields) - unset)
    return downloads / "pubmed" / f"harvest-{hash_text(search)}.npz"


def get_spotify_result_path(settings: SpotifySearch, downloads: Path) -> Path:
    """The cache of the playlists that the Web API gives for `settings`."""
    search = settings.model_dump_json(include=set(SpotifySearch.model_fields))
    return downloads / "spotify" / f"harvest-{hash_text(search)}.json"


def get_dump_path(location: str, downloads: Path) -> Path:
    """The path of a Reddit dump. That of a download shows no secret, and differs for each URL."""
    if not is_url(location):
        return Path(location).expanduser()
    url_path = re.split("[?#]", location)[0].split("/", 3)[3:]
    name = re.sub(r"[^\w.-]", "_", Path(*url_path).name)[-80:]
    return downloads / "reddit" / f"{hash_text(location)}-{name}"


def get_comments_path(location: str, settings: CommentFilter, downloads: Path) -> Path:
    """The cache of the comments that `settings` selects from a dump."""
    dump_path = get_dump_path(location, downloads).resolve()
    selection = settings.model_dump_json(include=set(CommentFilter.model_fields))
    return downloads / "reddit" / f"comments-{hash_text(f'{dump_path}{selection}')}.parquet"


def get_twitter_paths(settings: TwitterFiles) -> list[Path]:
    """The file of tweets and the file of follow links."""
    return [Path(settings.tweets).expanduser(), Path(settings.follows).expanduser()]


def get_activity_path(settings: TwitterFiles, downloads: Path) -> Path:
    """The cache of the parsed tweets and follow links."""
    paths = [path.resolve() for path in get_twitter_paths(settings)]
    columns = settings.model_dump_json(include={"encoding", "tweet_columns", "follow_columns"})
    return downloads / "twitter" / f"activity-{hash_text(f'{paths}{columns}')}.npz"


def update_cached_file(path: Path, input_paths: Iterable[Path], write: Callable[[Path], None]) -> Path:
    """Call `write(path)`, unless `path` was written from the same inputs by the same code. Return `path`.

    The code is that of the source that owns the directory of `path`, and of `interplay.io`. A cached file
    stays valid after an input is deleted, so that a dump of many gigabytes need not be kept.
    """
    from filelock import FileLock

    input_paths = list(input_paths)
    if path.exists() and not all(map(Path.exists, input_paths)):
        return path
    sources_directory = Path(__file__).parent
    modules = [*sources_directory.glob(f"{path.parent.name}/*.*"), *sources_directory.parent.glob("io/*.py")]
    code = [module.read_bytes() for module in sorted(modules)]
    # The change time moves with every write, even one that restores the size and the modification time.
    versions = [(stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for stat in map(os.stat, input_paths)]
    fingerprint = hashlib.sha256(b"".join([*code, repr(versions).encode()])).hexdigest()

    path.parent.mkdir(parents=True, exist_ok=True)
    fingerprint_path = path.with_name(f".{path.name}.fingerprint")
    with FileLock(path.with_name(f".{path.name}.lock")):
        if not (path.exists() and fingerprint_path.exists() and fingerprint_path.read_text() == fingerprint):
            fingerprint_path.unlink(missing_ok=True)
            write(path)
            fingerprint_path.write_text(fingerprint)
    return path
