"""The manual's `console` blocks, which need a key, a cluster or minutes.

`interplay acquire` runs against fake servers and synthetic files. Snakemake and pip make dry runs, conda is
a stub, and `make test` runs a suite of one test. Only the download of spaCy's model is skipped.
"""

import json
import os
import shlex
import subprocess
import sys
import zipfile
from itertools import groupby
from pathlib import Path

import fake_servers
import pytest
import spacy
from manual import ROOT, find_blocks, parametrize_pages
from sources.reddit_dumps import compress_long_zstd, encode_lines, make_comment
from typer.testing import CliRunner

from interplay.commands.main import app
from interplay.sources.twitter.synthetic import write_synthetic

pytestmark = pytest.mark.slow

PYTHON = shlex.quote(sys.executable)
WRAPPER_SCRIPTS = {
    "snakemake": f'exec {PYTHON} -m snakemake --dry-run "$@"',
    "pip": f'exec {PYTHON} -m uv pip "$@" --dry-run --python {PYTHON}',
    "pytest": f'exec {PYTHON} -m pytest "$@" --numprocesses 0',
    "conda": """
        case "$1" in
            --version) echo conda 25.1.0 ;;
            *) echo '{"conda_prefix": ".", "platform": "linux-64", "get": {"channel_priority": "strict"}}' ;;
        esac
    """,
    "python": f"""
        case "$*" in
            "-m spacy download "*) exit ;;
            "-m interplay.commands.workflow "* | benchmarks/*) set -- "$@" --dry-run ;;
        esac
        exec {PYTHON} "$@"
    """,
}
PROJECT_FILES = "Makefile Snakefile config.yaml pyproject.toml src workflow profiles envs benchmarks"


@pytest.fixture(autouse=True)
def enter_clone(tmp_path, monkeypatch):
    """Work in an installed clone whose programs are `WRAPPER_SCRIPTS`."""
    monkeypatch.chdir(tmp_path)
    for name in PROJECT_FILES.split():
        Path(name).symlink_to(ROOT / name)
    for directory in (".venv/bin", "tests"):
        Path(directory).mkdir(parents=True)
    for name, script in WRAPPER_SCRIPTS.items():
        Path(".venv/bin", name).write_text(f"#!/bin/sh\n{script}\n")
        Path(".venv/bin", name).chmod(0o755)
    for name in ("installed", "installed-dev"):
        Path(".venv", name).touch()
    Path("tests/test_import.py").write_text("def test_import():\n    assert __import__('interplay').load\n")
    Path("my.yaml").write_text("seed: 1")
    monkeypatch.setenv("PATH", str(tmp_path / ".venv/bin"), prepend=os.pathsep)
    monkeypatch.delenv("MAKEFLAGS", raising=False)  # It holds the ARGS of an enclosing `make test-slow`.
    monkeypatch.delenv("ARGS", raising=False)
    fake_servers.set_keys(monkeypatch, tmp_path)


# Each fixture below provides what `interplay acquire NAME` reads, and yields the options that point to it.


@pytest.fixture(name="pubmed")
def serve_pubmed(tmp_path):
    articles = fake_servers.generate_articles(100)
    Path("xml").mkdir()
    Path("xml/articles.xml").write_bytes(fake_servers.build_pubmed_xml(articles))
    Path("export.nbib").write_text("PMID- 1\nMH  - *Fever\nMH  - *Neoplasms\n")
    terms = [f"--{side}={path}" for side, path in fake_servers.write_terms(tmp_path).items()]
    with (
        fake_servers.FakeEUtilities(articles) as ncbi,
        fake_servers.FileServer(fake_servers.build_baseline_files(articles)) as nlm,
    ):
        yield [f"--api-url={ncbi.url}", f"--baseline-url={nlm.url}", *terms]


@pytest.fixture(name="spotify")
def serve_spotify(monkeypatch):
    tracks = [{"pos": position, "artist_name": artist} for position, artist in enumerate("AB" * 20)]
    with zipfile.ZipFile("spotify_playlists.zip", "w") as archive:
        archive.writestr("slice.json", json.dumps({"playlists": [{"pid": 0, "tracks": tracks}]}))
    playlists = fake_servers.generate_playlists(20)
    results = {query: list(playlists) for query in ("english rock", "rock")}
    with fake_servers.FakeSpotify(playlists, results) as server:
        server.user_tokens.add("fake-token")
        monkeypatch.setenv("SPOTIFY_ACCESS_TOKEN", "fake-token")
        yield [f"--api-url={server.url}/v1", f"--token-url={server.url}/token"]


@pytest.fixture(name="reddit")
def write_reddit_dump(missing):
    if not spacy.util.is_package("en_core_web_sm"):
        missing("the spaCy model en_core_web_sm is not installed")
    comments = [make_comment(f"c{index}", f"t1_c{index - 1}", "He went to France.") for index in range(250)]
    Path("RC_2019-05.zst").write_bytes(compress_long_zstd(encode_lines(comments)))
    return ["--cores=1"]


@pytest.fixture(name="twitter")
def write_twitter_files(tmp_path):
    write_synthetic(tmp_path)
    return []


@pytest.fixture(name="table1")
def replace_pinned_files(monkeypatch, data):
    """No server can supply synthetic files with the pinned checksums. The page's benchmark reads `data`."""
    files = {"graph.txt": b"-1\t1\n", "nounsPost.txt": b"1\ta\n-1\t" + b"a " * 30}
    monkeypatch.setattr(
        "interplay.sources.table1.read_pinned_file", lambda entry: files[Path(entry["name"]).name]
    )
    return []


@parametrize_pages("console", exclude="docs/report.md")  # It runs in tests/report/test_finished_run.py.
def test_console_blocks_run(page, request):
    source_options = request.getfixturevalue(Path(page).stem) if "/sources/" in page else None
    for _, code in find_blocks(page, "console"):
        for is_acquire, lines in groupby(
            code.splitlines(), lambda line: line.startswith("interplay acquire")
        ):
            if is_acquire:
                for line in lines:
                    arguments = [*shlex.split(line, comments=True)[1:], *source_options]
                    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
                    assert result.exit_code == 0, line + result.output
            else:
                command = ["bash", "-euxo", "pipefail", "-c", "\n".join(lines)]
                process = subprocess.run(command, capture_output=True, text=True)
                assert process.returncode == 0, process.stdout[-3000:] + process.stderr[-3000:]
