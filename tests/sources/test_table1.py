"""The corpora of Table 1, with synthetic label files from a loopback server."""

import random
import re
from collections import Counter, defaultdict
from pathlib import Path

import pytest
import yaml
from fake_servers import FileServer
from typer.testing import CliRunner

from interplay.commands.acquire import app
from interplay.corpus.records import Corpus
from interplay.io.registry import compute_git_blob_id, read_public_file
from interplay.io.results import read_result
from interplay.runtime.errors import InputError
from interplay.settings.table1 import Table1Source
from interplay.sources.acquisition import acquire_corpus
from interplay.sources.paper_counts import build_tally_table
from interplay.sources.table1 import AUTHORS_MIN_COUNTS

CONFIGS = Path(__file__).parents[2] / "workflow/configs"


@pytest.fixture(name="server")
def start_server(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "cache" / name)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with FileServer({}) as server:
        yield server


def publish_files(server, name, labels, graph=None):
    """Serve synthetic files, and return the settings that accept them."""
    files = {"nounsPost.txt": labels.encode()} | ({"graph.txt": graph.encode()} if graph else {})
    server.files |= {f"{name.title()}/{file_name}": content for file_name, content in files.items()}
    blob_ids = {file_name: compute_git_blob_id(content) for file_name, content in files.items()}
    return {"name": name, "mirror_url": server.url, "synthetic_blob_ids": blob_ids}


def generate_labels(post_ids, seed=0, max_length=4):
    """A line for most ids, in which some labels are rare and some differ only in letter case."""
    rng = random.Random(seed)
    vocabulary = ["a", "A", "b", "c\xa0d", "Straße", *(f"w{index}" for index in range(40))]
    weights = [1 / rank**1.5 for rank in range(1, len(vocabulary) + 1)]
    lists = {post_id: rng.choices(vocabulary, weights, k=rng.randint(0, max_length)) for post_id in post_ids}
    return "".join(
        f"{post_id}\t{' '.join(labels)}\n" for post_id, labels in lists.items() if rng.random() < 0.9
    )


def generate_threads(comment_count, thread_count):
    """Return a reply graph, and each comment's thread. Submissions have no labels."""
    rng, threads, lines = random.Random(0), {f"s{index}": f"s{index}" for index in range(thread_count)}, []
    for index in range(comment_count):
        parent = rng.choice(list(threads))
        threads[f"c{index}"] = threads[parent]
        lines.append(f"c{index}\t{parent}\n")
    return "".join(lines), {post_id: thread for post_id, thread in threads.items() if post_id != thread}


def build_naive_records(graph, labels, threshold):
    """The authors' procedure: return (answer id, message, answer) records and the size of the vocabulary."""
    lines = [line.split("\t") for line in labels.split("\n") if line]
    counts = Counter(word for _, text in lines for word in text.split(" ") if word)
    posts = defaultdict(list)
    for post_id, text in lines:
        posts[post_id] += [word.lower() for word in text.split(" ") if counts[word] > threshold]
    edges = [line.split("\t") for line in graph.splitlines()]
    records = [(child, posts[parent], sorted({*posts[child]})) for child, parent in edges]
    records = [record for record in records if all(record)]
    vocabulary = {label for _, message, answer in records for label in message + answer}
    return [record for record in records if len(record[1]) <= 15], len(vocabulary)


def test_reddit_matches_authors_procedure_and_groups_threads(server):
    graph, threads = generate_threads(2000, 30)
    labels = generate_labels(threads, max_length=20) + "c5\tb b\n"
    corpus = acquire_corpus(Table1Source(**publish_files(server, "reddit", labels, graph)))
    records, label_count = build_naive_records(graph, labels, 200)
    assert list(zip(corpus.messages, corpus.answers, strict=True)) == [record[1:] for record in records]
    assert corpus.tally["records dropped: more than 15 inputs"] > 0
    assert (corpus.unit, corpus.synthetic) == ("group", True)
    true_threads = [threads[answer_id] for answer_id, _, _ in records]
    assert (
        len({*zip(corpus.groups, true_threads, strict=True)}) == len({*corpus.groups}) == len({*true_threads})
    )

    counts = build_tally_table(corpus, "reddit").set_index("what")
    triplet_count = sum(len(message) ** 2 * len(answer) for _, message, answer in records)
    assert counts.loc["labels"].tolist() == [label_count, 1_656]
    assert counts.loc["ordered triplets"].tolist() == [triplet_count, 35_364_725]


def test_threshold_is_strict_and_precedes_lower_casing(server):
    labels = f"1\t{'x ' * 10}{'y ' * 4}\n-1\t{'x ' * 11}{'y ' * 16}{'Y ' * 20}\n"
    corpus = acquire_corpus(Table1Source(**publish_files(server, "spotify", labels, "-1\t1\n")))
    assert (corpus.messages, corpus.answers) == ([["x"] * 10], [["x"]])


@pytest.mark.parametrize(("name", "message_id", "answer_id"), [("spotify", 7, -7), ("twitter", -7, 7)])
def test_real_graphs_give_records_with_run_as_unit(data, server, name, message_id, answer_id):
    settings = publish_files(server, name, f"{message_id}\tearlier\n{answer_id}\tlater\n")
    corpus = acquire_corpus(Table1Source(**settings, min_count=1))
    assert (corpus.messages, corpus.answers, corpus.unit) == ([["earlier"]], [["later"]], "run")
    assert corpus.tally["graph lines read"] == read_public_file(f"{name.title()}/graph.txt").count(b"\n")


def test_command_rejects_file_with_wrong_blob_id(server, tmp_path, monkeypatch):
    monkeypatch.delenv("INTERPLAY_DATA", raising=False)
    settings = publish_files(server, "reddit", "1\ta\n2\tb\n", "1\t2\n")
    acquire_corpus(Table1Source(**settings))  # Its cached files must not pass for the real ones.
    arguments = ["table1", "reddit", "--mirror-url", server.url, "--out", str(tmp_path / "corpus.parquet")]
    error = CliRunner().invoke(app, arguments).exception
    assert isinstance(error, InputError)
    assert "Reddit/graph.txt: expected the git blob id 2e7910225840dd0612b977de333fe5e0439f07c7" in str(error)


def test_config_has_paper_protocol_and_authors_thresholds():
    table1, paper = (yaml.safe_load((CONFIGS / name).read_text()) for name in ("table1.yaml", "paper.yaml"))
    assert [table1[key] for key in ("split", "fit")] == [paper[key] for key in ("split", "fit")]
    corpora = table1["corpus_settings"]
    assert {name: corpora[name]["source"]["min_count"] for name in corpora} == AUTHORS_MIN_COUNTS
    assert {name: corpora[name]["clusters"] for name in corpora} == {
        "spotify": 15,
        "twitter": 15,
        "reddit": 30,
    }


@pytest.mark.slow
def test_config_runs_to_report_and_tests_in_blocks_or_threads(server, tmp_path, snakemake):
    graph, threads = generate_threads(3000, 200)
    sequence = "".join(f"{-index}\t{index}\n" for index in range(1, 3000))
    sources = {
        "spotify": publish_files(server, "spotify", generate_labels(range(-3000, 3000)), sequence),
        "reddit": publish_files(server, "reddit", generate_labels(threads), graph),
    }
    overlay = {
        "corpora": list(sources),
        "fit": {"clusters": [3], "restarts": 2, "max_iter": 30},
        "corpus_settings": {name: {"source": source, "clusters": 3} for name, source in sources.items()},
    }
    snakemake(tmp_path, overlay, configs=[CONFIGS / "table1.yaml"])

    page = (tmp_path / "results/report.html").read_text()
    for name, unit, paper_figures in [
        ("spotify", "run", ["2,028", "1,236,965", "0.502", "0.364"]),
        ("reddit", "group", ["1,656", "35,364,725", "0.499", "0.561"]),
    ]:
        directory = tmp_path / "results" / name
        assert read_result(directory / "interaction_test.tsv")["unit"].tolist() == [unit]
        assert f">{len(Corpus.load(directory / 'corpus.parquet')):,}<" in page
        assert all(figure in page for figure in paper_figures)
    assert re.search("(?i)synthetic", page)
