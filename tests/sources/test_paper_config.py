"""workflow/configs/paper.yaml, from synthetic raw input, with fake servers for PubMed and Spotify."""

import random
import re
from pathlib import Path

import pytest
import spacy
import yaml
from fake_servers import (
    CLIENT_SECRET,
    NCBI_KEY,
    TOKEN_PREFIX,
    FakeEUtilities,
    FakeSpotify,
    generate_articles,
    generate_playlists,
    set_keys,
    visit_login_page,
    write_terms,
)
from sources.reddit_dumps import MAY_1, compress_long_zstd, encode_lines, make_comment

from interplay.corpus.records import Corpus
from interplay.io.results import read_result
from interplay.sources.spotify.auth import log_in
from interplay.sources.twitter.synthetic import write_synthetic

CONFIGS = Path(__file__).parents[2] / "workflow/configs"
PAPER = CONFIGS / "paper.yaml"
# The paper's count of triplets, and the P@10 of IMMSBM in its Table 1.
PUBLISHED = {
    "pubmed": (52_833_690, 0.656),
    "spotify": (1_236_965, 0.502),
    "reddit": (35_364_725, 0.499),
    "twitter": (1_181_543, 0.610),
}


def write_dump(directory):
    rng, countries = random.Random(0), ["France", "Germany", "Canada", "Japan", "Brazil"]
    comments = [
        make_comment(
            f"c{number}",
            f"t1_c{rng.randrange(number)}" if number else "t3_z",
            "She flew from {} to {}.".format(*rng.sample(countries, 2)),
            created_utc=MAY_1 + number,
        )
        for number in range(600)
    ]
    outside = [
        make_comment("x", "t1_c0", subreddit="pics"),
        make_comment("y", "t1_c0", created_utc=MAY_1 - 1),
    ]
    (directory / "RC_2019-05.zst").write_bytes(compress_long_zstd(encode_lines(comments + outside)))


def check_report(results, name, corpus):
    """The corpus's tables hold its own figures beside the paper's, and its section of the page shows them."""
    page = (results / "report.html").read_text()
    [section] = re.findall(rf'(?s)<section [^>]*id="results-{name}">.*?</section>', page)
    sizes = read_result(results / name / "tables/data.tsv").set_index("What")
    scores = read_result(results / name / "tables/table1.tsv").set_index("Model")
    triplets, precision = PUBLISHED[name]

    counts = sizes["Count"].to_dict()
    assert counts.items() >= corpus.tally.items()
    assert counts["training records"] + counts["test records"] == counts["records"] == len(corpus)
    assert sizes.loc["ordered triplets", "Count, paper"] == triplets
    assert scores.loc["IMMSBM", "P@10, paper"] == precision
    measured_f1 = scores.loc["IMMSBM", "Max-F1"]
    assert 0 < measured_f1 <= scores.loc["Upper limit", "Max-F1"] <= 1
    for shown in (f">{len(corpus):,}<", f">{triplets:,}<", f">{precision:.3f}<", f">{measured_f1:.3f} ± "):
        assert shown in section
    assert "data:image/png" in section


def test_networks_match_released_config():
    paper, released = (yaml.safe_load(path.read_text()) for path in (PAPER, CONFIGS / "released.yaml"))
    for key in ("networks", "network_settings"):
        assert paper[key] == released[key]


@pytest.mark.slow
def test_dry_run_lists_missing_keys_and_files(tmp_path, snakemake, monkeypatch):
    for name in ("NCBI_EMAIL", "SPOTIPY_CLIENT_ID", "SPOTIFY_ACCESS_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "active_follower_real_sql.zip").touch()
    output = snakemake(tmp_path, {}, "--dry-run", configs=[PAPER]).stdout
    listing = output[output.index("this run lacks keys or files") :]
    assert "rule " not in listing  # The list comes last, where the user looks.
    for item in (
        "pubmed: NCBI_EMAIL",
        "spotify: SPOTIPY_CLIENT_ID",
        "reddit: RC_2019-05.zst",
        "real_csv.zip",
    ):
        assert item in listing
    assert "real_sql.zip" not in listing


@pytest.mark.slow
def test_config_runs_from_raw_input_to_report(tmp_path, snakemake, missing, monkeypatch):
    if not spacy.util.is_package("en_core_web_sm"):
        missing("the spaCy model en_core_web_sm is not installed")
    set_keys(monkeypatch, tmp_path)
    write_dump(tmp_path)
    write_synthetic(tmp_path)
    # One symptom has more articles than a query can give.
    articles = dict.fromkeys(range(1, 10_500), (("Fever", "qualifier"),)) | generate_articles(600)
    playlists = generate_playlists(24)
    keys = list(playlists)
    results = {"english rock": [None, *keys[:15]], "rock": keys[10:]}
    with FakeEUtilities(articles) as ncbi, FakeSpotify(playlists, results, denied={keys[0]: 403}) as spotify:
        monkeypatch.setattr("builtins.input", visit_login_page)
        token_path = log_in(spotify.settings["token_url"], open_browser=False)
        sources = {
            "pubmed": write_terms(tmp_path) | {"api_url": ncbi.url},
            "spotify": spotify.settings | {"playlists": 23},
        }
        overlay = {
            "networks": [],
            # Each further cluster count costs 24 jobs.
            "fit": {"clusters": [3], "restarts": 2, "max_iter": 50},
            "corpus_settings": {name: {"source": source} for name, source in sources.items()},
        }
        process = snakemake(tmp_path, overlay, configs=[PAPER])

    corpora = {name: Corpus.load(tmp_path / f"results/{name}/corpus.parquet") for name in PUBLISHED}
    pubmed, spotify, reddit, twitter = corpora.values()
    symptomatic = {"Pain", "Fever", "Hearing Loss, Sudden", "Obesity"}
    assert pubmed.tally["articles with a symptom"] == sum(
        any(star and name in symptomatic for name, star in headings) for headings in articles.values()
    )
    assert ncbi.throttled_count == 0
    assert spotify.tally["entries read"] == sum(len(playlists[key]) for key in keys[1:])
    assert list(reddit.inputs.labels) == ["brazil", "canada", "france", "germany", "japan"]
    assert len(reddit) == 599
    assert twitter.inputs.lengths.max() == 3
    for name, corpus in corpora.items():
        check_report(tmp_path / "results", name, corpus)

    token_path.unlink()
    written = process.stdout.encode() + b"".join(p.read_bytes() for p in tmp_path.rglob("*") if p.is_file())
    for secret in (NCBI_KEY, CLIENT_SECRET, TOKEN_PREFIX):
        assert secret.encode() not in written
