import base64
import random

import pytest
import spacy
from fake_servers import FileServer, Reply
from sources.reddit_dumps import compress_long_zstd, encode_lines, make_comment
from typer.testing import CliRunner

from interplay.commands.acquire import app
from interplay.corpus.records import Corpus
from interplay.runtime.errors import InputError
from interplay.settings.reddit import RedditSource
from interplay.sources.acquisition import acquire_corpus
from interplay.sources.reddit import pipeline, terms
from interplay.sources.reddit.markdown import split_quotations

THREAD = [
    make_comment("a", "t3_z", "Paris and Rome, then Paris on Monday"),
    make_comment("b", "t1_a", "&gt; Paris and Rome\n\nOslo, surely. OSLO!"),
    make_comment("c", "t1_b", "Lima"),
    make_comment("d", "t3_a", "Rome", link_id="t3_a"),  # The submission's id is also a comment's.
    make_comment("e", "t1_gone", "Rome"),
    make_comment("f", "t1_a", "[removed]"),
    make_comment("g", "t1_f", "Oslo"),
    make_comment("h", "t1_a", ""),
    make_comment("i", "t1_h", "Oslo"),
]


@pytest.fixture(name="rule_based_model", scope="module")
def save_rule_based_model(tmp_path_factory):
    """A spaCy model whose every answer is known."""
    nlp = spacy.blank("en")
    kinds = dict.fromkeys(["paris", "rome", "oslo", "lima"], "GPE") | {"monday": "DATE"}
    patterns = [{"label": kind, "pattern": [{"LOWER": word}]} for word, kind in kinds.items()]
    nlp.add_pipe("entity_ruler").add_patterns(patterns)
    nlp.to_disk(directory := tmp_path_factory.mktemp("rule_based_model"))
    return str(directory)


@pytest.fixture(name="english_model", scope="module")
def require_english_model(missing):
    if not spacy.util.is_package("en_core_web_sm"):
        missing("the spaCy model en_core_web_sm is not installed")
    return "en_core_web_sm"


@pytest.fixture
def acquire_reddit(tmp_path, rule_based_model):
    def build_corpus(*dumps, n_jobs=1, **settings):
        files = [tmp_path / f"{hash(encode_lines(dump))}.jsonl" for dump in dumps]
        for file, dump in zip(files, dumps, strict=True):
            if not file.exists():
                file.write_bytes(encode_lines(dump))
        source = RedditSource(
            **{"files": list(map(str, files)), "model": rule_based_model, "min_count": 1} | settings
        )
        return acquire_corpus(source, tmp_path, n_jobs)

    return build_corpus


def get_records(corpus):
    return list(zip(corpus.messages, corpus.answers, corpus.groups, strict=True))


RECORDS = [
    (["paris", "rome", "paris", "monday"], ["oslo"], "t3_z"),
    (["oslo", "oslo", "paris", "rome"], ["lima"], "t3_z"),
]


def test_replies_are_joined_and_drops_counted(acquire_reddit):
    corpus = acquire_reddit(THREAD)
    assert get_records(corpus) == RECORDS
    assert {key: count for key, count in corpus.tally.items() if key.startswith("replies")} == {
        "replies to a comment": 7,
        "replies dropped: parent not among the comments": 1,
        "replies dropped: it or its parent deleted or removed": 2,
        "replies dropped: no term in the parent": 1,
        "replies dropped: no term in the reply": 1,
    }


def test_records_are_independent_of_file_order_and_overlap(acquire_reddit):
    shuffled = random.Random(0).sample(THREAD, len(THREAD))
    corpus = acquire_reddit([make_comment("a", body="[deleted]")], shuffled[:6], shuffled[4:])
    assert get_records(corpus) == RECORDS
    assert corpus.tally["comments dropped: repeated"] == 3


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        (
            {"keep_quotes": True},
            [("paris rome paris monday", "oslo paris rome"), ("oslo oslo paris rome", "lima")],
        ),
        ({"skip_kinds": ["date"]}, [("paris rome paris", "oslo"), ("oslo oslo paris rome", "lima")]),
        ({"min_count": 3}, [("paris rome paris", "oslo")]),
        ({"min_count": 4}, [("rome", "oslo")]),
        ({"max_terms": 3}, []),
        ({"subreddits": ["pics"]}, []),
    ],
)
def test_settings_change_records(acquire_reddit, settings, expected):
    records = get_records(acquire_reddit(THREAD, **settings))
    assert [(" ".join(message), " ".join(answer)) for message, answer, _ in records] == expected


def test_thread_is_found_without_link_ids(acquire_reddit):
    chain = [("a", "t3_x"), ("b", "t1_a"), ("c", "t1_b"), ("d", "t1_gone"), ("e", "t1_d")]
    corpus = acquire_reddit(
        [make_comment(comment_id, parent, "Rome", link_id=None) for comment_id, parent in chain]
    )
    assert list(corpus.groups) == ["t3_x", "t3_x", "t1_d"]


def test_comments_are_tagged_once_and_cached(acquire_reddit, monkeypatch):
    texts, labels = [], terms._extract_labels
    monkeypatch.setattr(
        terms, "_extract_labels", lambda doc, kind: texts.append(doc.text) or labels(doc, kind)
    )
    acquire_reddit(THREAD, THREAD[:3])
    monkeypatch.setattr(pipeline, "filter_dump", lambda *args, **kwargs: pytest.fail("not cached"))
    assert len(acquire_reddit(THREAD, THREAD[:3], min_count=3)) == 1
    assert texts.count(THREAD[0]["body"]) == 1


@pytest.mark.slow
def test_records_are_independent_of_process_count(acquire_reddit, monkeypatch):
    monkeypatch.setattr(terms, "COMMENTS_PER_TASK", 2)
    assert get_records(acquire_reddit(THREAD, n_jobs=2)) == RECORDS


@pytest.mark.parametrize(
    ("body", "own", "quoted"),
    [
        ("&gt; comment\n&gt;&gt;two\nthree &gt; four", "three > four", "comment\ntwo"),
        ("  > unescaped\r\n\r\nAT&amp;T &amp;amp; co", "AT&T & co", "unescaped"),
        ("&gt;!a spoiler!&lt;", "a spoiler", ""),
        ("**See** [the BBC](http://example.org/a_(b)) or http://example.org/Paris", "See the BBC or", ""),
        ("a\0b &amp;#x200B;", "a b", ""),
    ],
)
def test_markdown_is_stripped_and_quotes_split(body, own, quoted):
    assert split_quotations(body) == (own, quoted)


def test_real_model_runs_only_needed_components(acquire_reddit, english_model):
    dump = [
        make_comment("a", body="Barack Obama flew to Germany."),
        make_comment("b", "t1_a", "The dogs in France barked."),
    ]
    assert get_records(acquire_reddit(dump, model=english_model)) == [
        (["barack obama", "germany"], ["france"], "t3_z")
    ]
    assert acquire_reddit(dump, model=english_model, terms="nouns").answers == [["dog", "france"]]
    assert terms.load_spacy_model(english_model, "entities").pipe_names == ["ner"]
    assert not {"ner", "parser"} & {*terms.load_spacy_model(english_model, "nouns").pipe_names}


@pytest.mark.slow
def test_real_month_with_real_model_gives_records(data, english_model, acquire_reddit):
    corpus = acquire_reddit(
        files=[str(data / "reddit" / "RC_2005-12.zst")], subreddits=["reddit.com"], model=english_model
    )
    dropped = sum(count for key, count in corpus.tally.items() if key.startswith("replies dropped"))
    assert corpus.tally["replies dropped: parent not among the comments"] == 329 - 314
    assert len(corpus) == 329 - dropped > 30
    assert "google" in corpus.inputs.labels


@pytest.mark.parametrize(
    ("file", "settings", "message"),
    [
        ("absent.zst", {}, "absent.zst: no such file.*give the path or URL"),
        ("{}?k=${{UNSET_KEY}}", {}, "UNSET_KEY is not set"),
        ("{}?2", {"model": "xx_absent"}, "spacy download xx_absent.*spacy-model-xx_absent"),
        ("{}?2", {"terms": "nouns"}, "no component that finds nouns"),
    ],
)
def test_missing_requirement_stops_before_download(acquire_reddit, file, settings, message):
    with FileServer({}) as server, pytest.raises(InputError, match=message):
        acquire_reddit(files=[server.url, file.format(server.url)], **settings)
    assert not server.requests


def test_command_downloads_once_and_prints_paper_counts(tmp_path, monkeypatch, rule_based_model):
    monkeypatch.chdir(tmp_path)

    def run_command(*options):
        return CliRunner().invoke(
            app,
            ["reddit", f"{server.url}/dump.zst", "--model", rule_based_model, "--out", "c.parquet", *options],
        )

    with FileServer({"dump.zst": compress_long_zstd(encode_lines(THREAD))}) as server:
        assert "no record is left" in str(run_command().exception)
        assert str(run_command("--last-day", "May").exception).startswith("--last-day: ")
        printed = run_command("--min-count", "1").output
    assert ["records", "2", "225,485"] in [line.split() for line in printed.splitlines()]
    assert get_records(Corpus.load("c.parquet")) == RECORDS
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    "url", ["http://user:${KEY}@HOST/d", "http://HOST/${KEY}/d", "http://HOST/d?k=${KEY}"]
)
def test_url_secret_is_redacted_from_logs_and_errors(acquire_reddit, monkeypatch, caplog, url):
    monkeypatch.setenv("KEY", "hush/hush@1")
    monkeypatch.setattr("interplay.io.retries.INITIAL_BACKOFF_S", 0)
    with FileServer({}) as server, pytest.raises(InputError, match="HTTP 404") as caught:
        server.queue_replies(Reply(503))
        acquire_reddit(files=[url.replace("HOST", server.url.removeprefix("http://"))])
    assert "retrying" in caplog.text
    assert "hush" not in caplog.text + str(caught.getrepr(style="native"))
    if "user" in url:
        assert (
            server.requests[0].headers["Authorization"]
            == "Basic " + base64.b64encode(b"user:hush/hush@1").decode()
        )


def test_cached_comments_stay_valid_after_dump_is_deleted(acquire_reddit, tmp_path):
    files = [str(tmp_path / "dump.jsonl")]
    (tmp_path / "dump.jsonl").write_bytes(encode_lines(THREAD))
    acquire_reddit(files=files)
    (tmp_path / "dump.jsonl").unlink()
    assert len(acquire_reddit(files=files, min_count=3)) == 1
    with pytest.raises(InputError, match="no such file"):
        acquire_reddit(files=files, subreddits=["pics"])
