"""`interplay acquire`, and the rules of acquire.smk run by Snakemake itself."""

import json
import re

import pytest
import spacy
from fake_servers import (
    FakeEUtilities,
    FakeSpotify,
    FileServer,
    build_baseline_files,
    generate_articles,
    generate_playlists,
    set_keys,
    visit_login_page,
    write_terms,
)
from sources.reddit_dumps import compress_long_zstd, encode_lines, make_comment
from typer.testing import CliRunner

from interplay.commands.acquire import app
from interplay.corpus.records import Corpus
from interplay.sources.spotify.auth import log_in
from interplay.sources.twitter.synthetic import write_synthetic

ARTICLES, PLAYLISTS = generate_articles(100), generate_playlists(5)


@pytest.fixture(autouse=True)
def isolate_environment(monkeypatch, tmp_path):
    set_keys(monkeypatch, tmp_path)
    monkeypatch.chdir(tmp_path)


def build_overlay(**sources):
    settings = {name: {"source": {"kind": name.split("_")[0], **source}} for name, source in sources.items()}
    return {"corpora": list(sources), "networks": [], "corpus_settings": settings}


def list_executed_rules(process):
    return set(re.findall(r"(?m)^(?:local)?rule (\w+):", process.stdout)) - {"acquire"}


def load_corpus(name):
    return Corpus.load(f"results/{name}/corpus.parquet")


def write_input_files(directory):
    for name, content in build_baseline_files(ARTICLES).items():
        (directory / "my xml" / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / "my xml" / name).write_bytes(content)
    tracks = [{"pos": position, "artist_name": artist} for position, artist in enumerate("ABABABC")]
    (directory / "my slice.json").write_text(json.dumps({"playlists": [{"pid": 0, "tracks": tracks}]}))


def test_commands_write_corpus_and_print_paper_counts(tmp_path):
    write_input_files(tmp_path)
    lists = [f"--{side}={path}" for side, path in write_terms(tmp_path).items()]
    pubmed = CliRunner().invoke(app, ["pubmed", "my xml", *lists, "--out=pubmed.parquet"])
    assert re.search(rf"records +{len(Corpus.load('pubmed.parquet'))} +15,809,271", pubmed.output)
    assert re.search("dropped: deleted +10", pubmed.output)
    spotify = CliRunner().invoke(app, ["spotify", "my slice.json", "--min-count=2", "--out=spotify.parquet"])
    assert Corpus.load("spotify.parquet").answers == [["A"], ["B"]]
    assert re.search("tracks read +7 +135,100", spotify.output)


def test_command_rejects_input_file_as_output(tmp_path):
    write_input_files(tmp_path)
    result = CliRunner().invoke(app, ["spotify", "my slice.json", "--min-count=2", "--out=my slice.json"])
    assert "one of the files being read" in str(result.exception)


@pytest.mark.slow
def test_downloads_resume_and_new_threshold_sends_no_request(tmp_path, snakemake, monkeypatch):
    write_input_files(tmp_path)
    lists = write_terms(tmp_path)
    monkeypatch.setattr("builtins.input", visit_login_page)
    with (
        FakeEUtilities(ARTICLES) as ncbi,
        FileServer(build_baseline_files(ARTICLES)) as nlm,
        FakeSpotify(PLAYLISTS, {"rock": list(PLAYLISTS)}) as spotify,
    ):
        log_in(spotify.settings["token_url"], open_browser=False)

        def build_threshold_overlay(min_count):
            return build_overlay(
                pubmed_api=lists | {"api_url": ncbi.url, "min_symptom_articles": min_count},
                pubmed_baseline=lists | {"route": "baseline", "baseline_url": nlm.url},
                spotify_api=spotify.settings | {"min_count": min_count},
                spotify_files={"files": ["*.json"], "min_count": 1},
            )

        spotify.quota = 3
        stopped = snakemake(tmp_path, build_threshold_overlay(1), "acquire", "--keep-going", check=False)
        assert stopped.returncode and "quota is exhausted; wait 15 h" in stopped.stdout
        assert not list(tmp_path.glob("downloads/spotify/harvest*"))
        spotify.quota = 100
        snakemake(tmp_path, build_threshold_overlay(2), "acquire")

    for server in (ncbi, nlm, spotify):
        assert len(server.served) == len(set(server.served))
    assert len(load_corpus("pubmed_api")) > 0
    assert load_corpus("pubmed_api") == load_corpus("pubmed_baseline")
    assert load_corpus("spotify_api").tally["playlists read"] == 5
    assert len(load_corpus("spotify_files")) == 3


@pytest.mark.slow
def test_workflow_and_command_share_cached_steps(tmp_path, snakemake, missing, monkeypatch):
    if not spacy.util.is_package("en_core_web_sm"):
        missing("the spaCy model en_core_web_sm is not installed")
    monkeypatch.setenv("DUMP_KEY", "hush-hush")
    write_synthetic(tmp_path)
    (tmp_path / "my replies.jsonl").write_bytes(
        encode_lines([make_comment("b", "t1_a", "He went to France.")])
    )
    dump = compress_long_zstd(encode_lines([make_comment("a", body="Barack Obama flew to Germany.")]))
    with FileServer({"dump.zst": dump}) as server:
        files = [server.url + "/dump.zst?key=${DUMP_KEY}", "my replies.jsonl"]
        overlay = build_overlay(reddit={"files": files, "min_count": 1}, twitter={"window": 2})
        process = snakemake(tmp_path, overlay, "acquire")
    assert load_corpus("reddit").answers == [["france"]]
    assert load_corpus("twitter").inputs.lengths.max() == 2
    assert not list_executed_rules(snakemake(tmp_path, overlay, "acquire", "--dry-run"))
    assert "hush-hush" not in process.stdout
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and b"hush-hush" in path.read_bytes()]

    for step in ("filter_dump", "extract_terms"):
        monkeypatch.setattr(
            f"interplay.sources.reddit.pipeline.{step}", lambda *args, **kwargs: pytest.fail()
        )
    CliRunner().invoke(
        app, ["reddit", *files, "--min-count=1", "--out=reddit.parquet"], catch_exceptions=False
    )
    assert Corpus.load("reddit.parquet") == load_corpus("reddit")


@pytest.mark.slow
def test_missing_requirements_stop_run_before_any_job(tmp_path, snakemake, monkeypatch):
    monkeypatch.delenv("NCBI_EMAIL")
    monkeypatch.delenv("SPOTIPY_CLIENT_ID")
    with FakeEUtilities({}) as ncbi, FakeSpotify({}, {"rock": []}) as spotify:
        cases = {
            "pubmed_api": ({"api_url": ncbi.url}, "NCBI_EMAIL is not set"),
            "pubmed_files": ({"files": ["xml"]}, "xml: no such file"),
            "pubmed_list": ({"api_url": ncbi.url, "symptoms": "own.txt"}, "own.txt: no such file"),
            "spotify_api": (spotify.settings, "SPOTIPY_CLIENT_ID"),
            "spotify_files": ({"files": ["export.zip"]}, "export.zip: no such file"),
            "reddit_model": ({"files": ["dump.zst"], "model": "xx_absent"}, "the spaCy model xx_absent"),
        }
        overlay = build_overlay(**{name: source for name, (source, _) in cases.items()})
        process = snakemake(tmp_path, overlay, "acquire", check=False)
    assert (process.returncode, list_executed_rules(process)) == (1, set())
    assert "Traceback" not in process.stdout
    for name, (_, message) in cases.items():
        assert f"{name}: {message}" in process.stdout
