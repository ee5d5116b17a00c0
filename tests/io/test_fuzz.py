"""Every parser meets randomly corrupted files, and must give a result or an error that names the file.

For a longer search: FUZZ_ROUNDS=5000 pytest tests/io/test_fuzz.py
"""

import gzip
import io
import json
import os
import random
import re
import resource
import signal
import sys
import zipfile
from pathlib import Path

import pandas as pd
import psutil
import pytest
from fake_servers import build_pubmed_xml, generate_articles
from sources.reddit_dumps import encode_lines, make_comment

from interplay import MMSBM, Corpus, load, read_corpus
from interplay.io.arrow import open_arrow_stream
from interplay.runtime.errors import InputError
from interplay.settings.reddit import CommentFilter
from interplay.settings.spotify import SpotifySource
from interplay.settings.twitter import TwitterFiles
from interplay.sources.pubmed.citations import read_citations
from interplay.sources.reddit.comments import filter_dump
from interplay.sources.spotify.pipeline import build_corpus
from interplay.sources.twitter.corpus_2010 import HEADER
from interplay.sources.twitter.reading import read_activity

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "30"))
pytestmark = pytest.mark.filterwarnings("ignore::interplay.sources.tables.TableWarning")

CPU_SECONDS, EXTRA_BYTES = 30, 4 << 30  # The first file may wait for the compiler.

FRAGMENTS = [bytes([byte]) for byte in b"\"'\\,;|\t\r\n []{}()<>&*-.\0\xff"]
FRAGMENTS += [b"\xef\xbb\xbf", b"\xff\xfe", b"\xed\xa0\x80", b"\\ud83d", b"\\u0000", b"[" * 2000, b"x" * 5000]
VALUES = b'|null|true|-1|0|0.5|NaN|inf|1e999|9e18|4294967296|[]|{}|[[1]]|[null]|{"a":[]}|""|"\\ud83d"'.split(
    b"|"
)
VALUES += [b"9" * 30, b"0000-00-00", "١٢".encode(), b'"1e999"', b'"[1]"']
WORD = re.compile(rb'"[^",:\n]*"|\[[^\[\]]*\]|[\w.-]+')


def corrupt_bytes(content, rng):
    """One to three edits, of bytes, of ranges or of whole values."""
    for _ in range(rng.choice([1, 1, 2, 3])):
        start = rng.randrange(len(content) + 1)
        stop, word = start + rng.randrange(1, 40), WORD.search(content, start)
        start, stop, replacement = rng.choice(
            [
                (start, start + 1, rng.randbytes(1)),
                (start, start + rng.randrange(2), rng.choice(FRAGMENTS)),
                (start, rng.choice([stop, stop, len(content)]), b""),
                (start, start, content[rng.randrange(start + 1) : stop]),
                *[(*(word.span() if word else (start, stop)), rng.choice(VALUES))] * 2,
            ]
        )
        content = content[:start] + replacement + content[stop:]
    return content


def corrupt_zip_member(content, rng):
    """The same inside a zip, whose checksums would otherwise stop everything."""
    source, buffer = zipfile.ZipFile(io.BytesIO(content)), io.BytesIO()
    target = rng.choice([name for name in source.namelist() if re.search("sheet|workbook|Strings", name)])
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in source.namelist():
            archive.writestr(
                name, corrupt_bytes(source.read(name), rng) if name == target else source.read(name)
            )
    return buffer.getvalue()


def make_text_writer(value):
    return lambda path: path.write_text(value if isinstance(value, str) else json.dumps(value))


def make_table_reader(**options):
    return lambda path: read_corpus(path, **options).save("out.parquet")


def read_playlist_file(path):
    corpus = build_corpus(SpotifySource(files=[str(path)], min_count=1, window=2), Path("downloads"))
    corpus.save("out.parquet")


def make_activity_reader(side):
    return lambda path: read_activity(
        TwitterFiles(**{"tweets": "tweets", "follows": "follows", side: str(path)})
    )


FRAME = pd.DataFrame({"inputs": ["fever; cough", "é", "NA"], "outputs": ["flu", "007", "a"], "n": [1, 2, 3]})
LISTS = FRAME.assign(inputs=FRAME["inputs"].str.split("; "))
CORPUS = Corpus.from_lists([["a", "b"], ["b"], ["c", "a"]], ["x", "y", "x"], groups=["g", "g", "h"])
EVENTS = "group,item,time\nu,a,2020-01-01\nu,b,2020-01-02 10:00\nv,a,2020-01-03\nv,c,2020-02-01\n"
ARFF = "@relation r\n@attribute a {t}\n@attribute b numeric\n@attribute y {p,q}\n@data\nt,0.5,p\n?,1.5,q\n"
MIXED = "sex,dose,smoker,site,y\nf,0.5,1,A,1.5\nm,1.5,0,B,2.5\nf,2.5,0,A,0.25\n"
IDS = "1\ta b\n2\tb c\n3\ta\n"
TWEETS = HEADER + "".join(f"\nhttp://a,{n},2010-09-21,128502720{n}000,,-1,web,9,u,1,{n}" for n in (1, 2, 3))
FOLLOWS = "insert into `active_follower_real`(`user_id`,`follower_id`) values (1,2),(1,3),(2,3);\n" * 2
TRACKS = [{"pos": index, "artist_name": name} for index, name in enumerate("abca")]
ITEMS = [{"track": {"artistName": name, "type": "track", "artists": [{"name": name}]}} for name in "abca"]
EXPORTIFY = "Track URI,Track Name,Album Name,Artist Name(s)\n" + 'spotify:track:1,t,"x, y",a;b\n' * 3

#: By the name of the file: what writes a valid one, and what reads it.
CASES = {
    "table.csv": (FRAME.to_csv, make_table_reader()),
    "table.tsv": (lambda path: FRAME.to_csv(path, sep="\t", encoding="utf-16"), make_table_reader()),
    "table.csv.gz": (
        lambda path: path.write_bytes(gzip.compress(FRAME.to_csv().encode(), mtime=0)),
        make_table_reader(),
    ),
    "table.jsonl": (lambda path: LISTS.to_json(path, orient="records", lines=True), make_table_reader()),
    "table.json": (lambda path: LISTS.to_json(path, orient="records"), make_table_reader()),
    "table.parquet": (LISTS.to_parquet, make_table_reader()),
    "table.xlsx": (FRAME.to_excel, make_table_reader()),
    "table.dta": (lambda path: FRAME.to_stata(path, write_index=False), make_table_reader()),
    "table.arff": (make_text_writer(ARFF), make_table_reader(inputs="*", outputs="y")),
    "mixed.csv": (make_text_writer(MIXED), make_table_reader(inputs="*", outputs="y", covariates="site")),
    "lists.csv": (
        make_text_writer("inputs,outputs\n" + '"[""a"", ""b""]",x\n"[\'c\', \'d\']",y\n' * 2),
        make_table_reader(),
    ),
    "counts.csv": (FRAME.to_csv, make_table_reader(count="n")),
    "one_hot.csv": (
        make_text_writer("a,b,c,y\n1,0,1,x\n0,1,1,y\n1,1,0,x\n"),
        make_table_reader(inputs="*", outputs="y"),
    ),
    "long.csv": (
        make_text_writer("record,role,label\n1,input,a\n1,output,x\n2,input,b\n2,output,y\n"),
        make_table_reader(),
    ),
    "sequences.csv": (make_text_writer(EVENTS), make_table_reader(window=2)),
    "baskets.csv": (make_text_writer("a,b,c\nb,c\nd,a,b,c\n"), make_table_reader(baskets=True)),
    "ids.txt": (make_text_writer(IDS), make_table_reader(answers_file="ids")),
    "graph.txt": (make_text_writer("1\t2\n2\t3\n1\t3\n"), make_table_reader(labels_file="ids")),
    "pubmed.xml": (
        lambda path: path.write_bytes(build_pubmed_xml(generate_articles(2), [1])),
        read_citations,
    ),
    "slice.json": (make_text_writer({"playlists": [{"pid": 1, "tracks": TRACKS}]}), read_playlist_file),
    "account.json": (make_text_writer({"playlists": [{"name": "p", "items": ITEMS}]}), read_playlist_file),
    "page.json": (make_text_writer({"name": "p", "items": ITEMS, "next": None}), read_playlist_file),
    "exportify.csv": (make_text_writer(EXPORTIFY), read_playlist_file),
    "playlists.tsv": (
        make_text_writer('playlist\tposition\tartists\np\t1\ta\np\t2\t["b", "c"]\np\t3\ta\n'),
        read_playlist_file,
    ),
    "reddit.ndjson": (
        lambda path: path.write_bytes(
            encode_lines(make_comment(comment_id, "t1_a") for comment_id in "abcd")
        ),
        lambda path: filter_dump(path, Path("out.parquet"), CommentFilter()),
    ),
    "tweets.csv": (make_text_writer(TWEETS), make_activity_reader("tweets")),
    "tweets.tsv": (
        make_text_writer("user\turl\ttime\n1\ta\t5\n2\ta\t6\n3\tb\t7\n"),
        make_activity_reader("tweets"),
    ),
    "follows.sql": (make_text_writer(FOLLOWS), make_activity_reader("follows")),
    "corpus.parquet": (CORPUS.save, Corpus.load),
    "model.npz": (lambda path: MMSBM(2, n_init=1, smoothing=1).fit(CORPUS).save(path), load),
}


@pytest.fixture(name="resource_limits")
def set_resource_limits():
    """Cap the memory, and fail when the timer of processor time runs out."""
    limits = resource.getrlimit(resource.RLIMIT_AS)
    handler = signal.signal(signal.SIGPROF, lambda *_: pytest.fail("the parser takes too long"))
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + EXTRA_BYTES, limits[1]))
    yield
    signal.setitimer(signal.ITIMER_PROF, 0)
    signal.signal(signal.SIGPROF, handler)
    resource.setrlimit(resource.RLIMIT_AS, limits)


@pytest.mark.parametrize("name", CASES)
def test_corrupted_file_gives_a_result_or_an_input_error(name, tmp_path, monkeypatch, resource_limits):
    monkeypatch.chdir(tmp_path)
    for other, content in {"ids": IDS, "tweets": TWEETS, "follows": FOLLOWS}.items():
        Path(other).write_text(content)
    (write, read), path, rng = CASES[name], Path(name), random.Random(name)
    write(path)
    read(path)
    original, failures = path.read_bytes(), {}
    for _ in range(ROUNDS):
        content = (corrupt_zip_member if path.suffix == ".xlsx" else corrupt_bytes)(original, rng)
        path.write_bytes(content)
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
        try:
            read(path)
        except Exception as error:
            if not (isinstance(error, InputError) and name in str(error)):
                failures.setdefault(repr(error)[:60], (str(error)[:300], content[:400]))
    assert not failures, "\n".join(map(repr, failures.items()))


@pytest.mark.parametrize("cell", ["a\ud83d", ["b", "a\ud83d"]], ids=["text", "list"])
def test_read_corpus_rejects_lone_surrogate(cell):
    with pytest.raises(InputError, match=r"the DataFrame: 'a\\ud83d' .*lone surrogate"):
        read_corpus(pd.DataFrame({"inputs": [cell], "outputs": ["x"]}, dtype=object))


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_playlist_file_name_may_be_invalid_utf8(tmp_path):
    (tmp_path / os.fsdecode(b"\xe9t\xe9.csv")).write_text(EXPORTIFY)
    corpus = build_corpus(SpotifySource(files=[str(tmp_path)], min_count=1, window=2), tmp_path / "downloads")
    assert set(corpus.groups) == {"?t?"}


def test_arrow_stream_copies_python_bytes():
    content = bytes(range(200))
    reference_count = sys.getrefcount(content)
    stream = open_arrow_stream(content)
    assert sys.getrefcount(content) == reference_count
    assert stream.read() == content
    assert open_arrow_stream(b"").read() == b""
