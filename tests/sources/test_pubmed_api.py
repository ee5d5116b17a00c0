"""The E-utilities route, through requests, against a fake server."""

import re
import subprocess
import sys
import threading
import time

import pytest
from fake_servers import (
    DISEASES,
    NCBI_KEY,
    SYMPTOMS,
    FakeEUtilities,
    FileServer,
    Reply,
    build_baseline_files,
    build_pubmed_xml,
    generate_articles,
    set_keys,
    write_terms,
    write_tree,
)

from interplay.corpus.records import Corpus
from interplay.io import retries
from interplay.runtime import progress
from interplay.runtime.errors import InputError
from interplay.settings.pubmed import PubMedSource
from interplay.sources.acquisition import acquire_corpus
from interplay.sources.pubmed import eutils

ARTICLES = generate_articles(300)
BOTH = [("Fever", "descriptor"), ("Neoplasms", "qualifier")]


@pytest.fixture(autouse=True)
def isolate_environment(monkeypatch, tmp_path):
    set_keys(monkeypatch, tmp_path)
    monkeypatch.setattr(retries, "INITIAL_BACKOFF_S", 0)
    monkeypatch.setattr(eutils, "INTERVAL_WITH_KEY_S", 0)


@pytest.fixture(name="ncbi")
def start_ncbi_server():
    with FakeEUtilities(dict(ARTICLES), rate_limited=False) as server:
        yield server


@pytest.fixture
def acquire_pubmed(ncbi, tmp_path):
    settings = write_terms(tmp_path) | {"api_url": ncbi.url}
    return lambda **changes: acquire_corpus(PubMedSource(**settings | changes), tmp_path / "downloads")


def get_records(corpus):
    return dict(zip(corpus.ids.tolist(), zip(corpus.messages, corpus.answers, strict=True), strict=True))


def compute_expected_records(articles):
    """The paper's procedure, literally."""
    records = {}
    for pmid, headings in articles.items():
        major = {name for name, star in headings if star}
        sides = sorted(major & {*SYMPTOMS}), sorted(major & {*DISEASES} - {*SYMPTOMS})
        if all(sides):
            records[pmid] = sides
    return records


def test_defaults_match_paper_procedure(acquire_pubmed, ncbi):
    corpus = acquire_pubmed()
    assert get_records(corpus) == compute_expected_records(ARTICLES)
    assert list(corpus.groups) == [str(pmid) for pmid in corpus.ids]
    assert corpus.tally["diseases dropped: on both lists"] == 1
    assert {(r.params["tool"], r.params["email"]) for r in ncbi.requests} == {
        ("interplay", "tests@example.org")
    }


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"major_only": "neither"},
        {"explode": "both"},
        {"on_both_lists": "disease"},
        {"major_only": "diseases", "explode": "diseases", "cut_at_comma": True},
    ],
    ids=str,
)
def test_api_and_baseline_routes_give_same_corpus(acquire_pubmed, tmp_path, changes):
    with FileServer(build_baseline_files(ARTICLES)) as nlm:
        from_xml = acquire_pubmed(
            route="baseline", baseline_url=nlm.url, tree=write_tree(tmp_path), **changes
        )
    assert get_records(from_xml) == get_records(acquire_pubmed(**changes))
    assert (get_records(from_xml) == compute_expected_records(ARTICLES)) == (not changes)


@pytest.mark.parametrize(
    "pmids",
    [range(1, 10_000), range(1, 10_001), [*range(1, 15_000), *range(39_000_000, 39_030_000, 3)]],
    ids=["at the cap", "one more", "bunched"],
)
def test_slicing_returns_every_pmid_above_cap(acquire_pubmed, ncbi, pmids):
    ncbi.articles = dict.fromkeys(pmids, BOTH)
    assert acquire_pubmed().ids.tolist() == list(pmids)
    assert not any(re.search(r"\d{9}", request.params["term"]) for request in ncbi.requests)
    assert any("[UID]" in request.params["term"] for request in ncbi.requests) == (len(pmids) > 9_999)


@pytest.mark.parametrize("missing_count", [5, 500])
def test_slices_are_verified_against_count(acquire_pubmed, ncbi, monkeypatch, missing_count):
    ncbi.articles = dict.fromkeys(range(1, 11_000), BOTH[:1]) | {11_000: BOTH}
    search = ncbi.find_pmids

    def find_partial_pmids(term):
        return search(term)[missing_count:] if " AND 1:" in term else search(term)

    monkeypatch.setattr(ncbi, "find_pmids", find_partial_pmids)
    if missing_count == 5:
        assert acquire_pubmed().tally["PMIDs gained or lost while a term was fetched"] == 5
        return
    with pytest.raises(InputError, match=r"counts 11,000 articles .* hold 10,500"):
        acquire_pubmed()
    monkeypatch.setattr(ncbi, "find_pmids", search)
    assert acquire_pubmed().tally["articles with a symptom"] == 11_000


def test_ignored_pmid_range_raises(acquire_pubmed, ncbi, monkeypatch):
    ncbi.articles = dict.fromkeys(range(1, 11_000), BOTH)
    search = ncbi.find_pmids
    monkeypatch.setattr(ncbi, "find_pmids", lambda term: search(term.split(" AND ")[0]))
    with pytest.raises(InputError, match="ignored a range"):
        acquire_pubmed()


FAULTS = {
    "error inside 200": (
        FakeEUtilities.build_error(f"Search Backend failed:\n{NCBI_KEY}"),
        "Search Backend failed",
    ),
    "JSON inside 200": (Reply(200, f'{{"esearchresult":{{"ERROR":"a\n{NCBI_KEY}"}}}}'), "not XML"),
    "rate": (Reply(429, {"error": "API rate limit exceeded", "api-key": NCBI_KEY}), "HTTP 429"),
    "backend": (Reply(400, "Search Backend failed"), "HTTP 400"),
    "page": (Reply(500, "<html>Down</html>"), "HTTP 500"),
    "no count": (Reply(200, "<eSearchResult/>"), "no count"),
    "HTML inside 200": (Reply(200, "<html>Down</html>"), "unexpected root"),
    "short list": (
        Reply(200, "<eSearchResult><Count>2</Count><IdList><Id>1</Id></IdList></eSearchResult>"),
        "counts 2 PMIDs",
    ),
    "hung up": (Reply(0), "ConnectionError"),
}


@pytest.mark.parametrize(("reply", "message"), FAULTS.values(), ids=FAULTS)
def test_retries_are_bounded_logged_and_redacted(acquire_pubmed, ncbi, caplog, reply, message):
    ncbi.queue_replies(*[reply] * (retries.MAX_ATTEMPTS + 1))
    with pytest.raises(InputError, match=f"failed 6 times .*{message}") as stop:
        acquire_pubmed()
    assert len(ncbi.requests) == retries.MAX_ATTEMPTS
    assert get_records(acquire_pubmed()) == compute_expected_records(ARTICLES)
    assert caplog.text.count("retrying in") == retries.MAX_ATTEMPTS
    assert NCBI_KEY not in caplog.text + str(stop.getrepr(style="native"))


def test_permanent_errors_are_not_retried(acquire_pubmed, ncbi, monkeypatch):
    with pytest.raises(InputError, match="HTTP 404"):
        acquire_pubmed(api_url=f"{ncbi.url}/elsewhere")
    monkeypatch.setenv("NCBI_API_KEY", "wrong")
    with pytest.raises(InputError, match="rejects the key in NCBI_API_KEY"):
        acquire_pubmed()
    monkeypatch.delenv("NCBI_EMAIL")
    with pytest.raises(InputError, match="NCBI_EMAIL is not set"):
        acquire_pubmed()
    assert len(ncbi.requests) == 2


def test_new_threshold_sends_no_request_and_needs_no_key(acquire_pubmed, ncbi, monkeypatch, tmp_path):
    complete, request_count = acquire_pubmed(), len(ncbi.requests)
    monkeypatch.delenv("NCBI_EMAIL")
    assert 0 < len(acquire_pubmed(sample=0.5)) < len(complete)
    assert len(ncbi.requests) == request_count
    assert NCBI_KEY.encode() not in (tmp_path / "downloads/pubmed/answers.sqlite").read_bytes()


def test_renamed_heading_is_found_by_bundled_name_without_lookup(acquire_pubmed, ncbi, tmp_path):
    ncbi.articles = {1: [("Hypoxia", "descriptor"), ("Neoplasms", "descriptor")]}
    (tmp_path / "own.txt").write_text("Anoxia\n")
    corpus = acquire_pubmed(symptoms=str(tmp_path / "own.txt"))
    assert corpus.messages == [["Anoxia"]]
    assert corpus.tally["symptoms found under another name"] == 1
    assert {request.params["db"] for request in ncbi.requests} == {"pubmed"}


def test_renamed_heading_is_looked_up_by_id_and_unmatched_ones_are_reported(
    acquire_pubmed, ncbi, tmp_path, caplog
):
    ncbi.renamed = {"Fever": "Pyrexia"}
    (tmp_path / "own.tsv").write_text("name\tid\nFever\tD005334\nUnknown\t\nDeleted\tD999999\n")
    corpus = acquire_pubmed(symptoms=str(tmp_path / "own.tsv"))
    assert list(corpus.inputs.labels) == ["Fever"]
    assert corpus.tally["symptoms for which PubMed finds nothing"] == 2
    assert {"PubMed finds nothing under 'Unknown'", "PubMed finds nothing under 'Deleted'"} <= {
        *caplog.messages
    }


@pytest.mark.parametrize(
    ("limits", "expected"),
    [
        ({}, [1, 2, 3, 4, 5]),
        ({"last_year": 2021}, [1, 2, 3]),
        ({"first_year": 2021}, [2, 3, 4]),
        ({"first_year": 2022, "last_year": 2022}, [3]),
    ],
    ids=str,
)
def test_year_limits_use_print_or_electronic_year_on_both_routes(
    acquire_pubmed, ncbi, tmp_path, limits, expected
):
    ncbi.articles = dict.fromkeys(range(1, 6), BOTH)
    ncbi.years = {1: (1999,), 2: (2021,), 3: (2022, 2021), 4: (2023,)}
    (tmp_path / "a.xml").write_bytes(build_pubmed_xml(ncbi.articles, years=ncbi.years))
    from_file = acquire_pubmed(files=[str(tmp_path / "a.xml")], **limits)
    assert acquire_pubmed(**limits).ids.tolist() == from_file.ids.tolist() == expected
    assert from_file.tally.get("citations dropped: not published in the years", 0) == 5 - len(expected)


def test_edited_term_list_invalidates_cached_result(acquire_pubmed, tmp_path):
    acquire_pubmed()
    (tmp_path / "symptoms.txt").write_text("Fever\nObesity")
    assert list(acquire_pubmed().inputs.labels) == ["Fever", "Obesity"]


def test_parser_reads_recorded_responses(data):
    def parse_file(name):
        return eutils.parse_search_response((data / "pubmed/eutils" / name).read_bytes())

    pages = [parse_file(f"esearch{number}.xml") for number in (1, 2, 8)]
    assert [(page["count"], len(page["pmids"])) for page in pages] == [(63, 20), (42_249, 100), (0, 0)]
    assert [page["found"] for page in pages] == [False] * 3  # They are searches for free text.
    later = parse_file("esearch3.xml")
    assert (later["count"], len(later["pmids"]), later["found"]) == (2_651, 6, True)
    with pytest.raises(retries.TransientError, match="PubMed says"):
        parse_file("epost2.xml")


def test_free_text_hits_are_discarded(acquire_pubmed, ncbi):
    listed = "<Count>1</Count><IdList><Id>5</Id></IdList>"
    ncbi.queue_replies(
        Reply(
            200,
            f"<eSearchResult>{listed}<QueryTranslation>pain[All Fields]</QueryTranslation></eSearchResult>",
        )
    )
    assert acquire_pubmed().tally["symptoms for which PubMed finds nothing"] == 1


def test_progress_is_logged(acquire_pubmed, monkeypatch, caplog):
    monkeypatch.setattr(progress, "LOG_INTERVAL_S", 0)
    with caplog.at_level("INFO"):
        acquire_pubmed()
    assert "diseases: 3 of 4" in caplog.text


def test_corrupt_response_cache_raises(acquire_pubmed, tmp_path):
    acquire_pubmed()
    (tmp_path / "downloads/pubmed/answers.sqlite").write_text("Something else")
    with pytest.raises(InputError, match=r"answers.sqlite: .* delete it"):
        acquire_pubmed(major_only="neither")


def start_command(ncbi, directory):
    directory.mkdir(exist_ok=True)
    options = [f"--{name}={value}" for name, value in write_terms(directory).items()]
    command = [sys.executable, "-m", "interplay", "acquire", "pubmed", *options, f"--api-url={ncbi.url}"]
    return subprocess.Popen([*command, "--out=corpus.parquet"], cwd=directory)


def test_killed_download_writes_no_output_and_resumes(acquire_pubmed, ncbi, tmp_path):
    reached_fifth = threading.Event()
    ncbi.fault = lambda request: reached_fifth.set() or Reply(503) if len(ncbi.requests) == 5 else None
    process = start_command(ncbi, tmp_path)
    assert reached_fifth.wait(120)
    process.kill()
    process.wait()
    assert not [*tmp_path.rglob("*.npz"), *tmp_path.rglob("*.parquet")]
    assert get_records(acquire_pubmed()) == compute_expected_records(ARTICLES)
    assert len(ncbi.served) == len(set(ncbi.served)) == 8


@pytest.mark.slow
@pytest.mark.parametrize("keyed", [True, False])
def test_processes_share_rate_limit(tmp_path, monkeypatch, keyed):
    if not keyed:
        monkeypatch.delenv("NCBI_API_KEY")
    with FakeEUtilities(ARTICLES) as ncbi:
        jobs = [start_command(ncbi, tmp_path / name) for name in "ab"]
        assert [job.wait() for job in jobs] == [0, 0]
    assert (len(ncbi.served), ncbi.throttled_count) == (16, 0)
    assert get_records(Corpus.load(tmp_path / "a/corpus.parquet")) == compute_expected_records(ARTICLES)


def test_retry_after_is_honored_unless_long(acquire_pubmed, ncbi, monkeypatch):
    waits = []
    monkeypatch.setattr(time, "sleep", waits.append)
    ncbi.queue_replies(Reply(429, "", [("Retry-After", 40)]), Reply(429, "", [("Retry-After", 7200)]))
    with pytest.raises(InputError, match="wait 2 h 0 min"):
        acquire_pubmed()
    assert max(waits) == 40
