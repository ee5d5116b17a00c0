import shlex
import zipfile

import pytest
from typer.testing import CliRunner

from interplay.commands.acquire import app
from interplay.corpus.records import Corpus
from interplay.runtime.errors import InputError
from interplay.settings.twitter import TwitterFiles, TwitterSource
from interplay.sources.acquisition import acquire_corpus
from interplay.sources.twitter import corpus_2010
from interplay.sources.twitter.corpus_2010 import HEADER
from interplay.sources.twitter.reading import read_activity
from interplay.sources.twitter.synthetic import write_synthetic

TWEETS = f"""{HEADER}
http://b,25000000002,2010-09-21 00:00:02,1285027202000,,-1,web,91,bob,1,2
http://a,25000000001,2010-09-21 00:00:01,1285027201000,,-1,web,92,ann,1,1
"""
INSERT = "insert  into `active_follower_real`(`user_id`,`follower_id`) values "
FOLLOWS = f"/* a dump */\nCREATE TABLE `active_follower_real` (`user_id` int(11));\n{INSERT}(1,2),(1,3);\n"
EXPECTED = [("1", "http://a", 1285027201), ("2", "http://b", 1285027202)], {"1": [], "2": ["1"]}


@pytest.fixture
def read_contents(tmp_path):
    def read_contents(tweets=TWEETS, follows=FOLLOWS, **columns):
        for name, content in {"tweets": tweets, "follows": follows}.items():
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_activity(
            TwitterFiles(tweets=str(tmp_path / "tweets"), follows=str(tmp_path / "follows"), **columns)
        )

    return read_contents


def describe_activity(activity):
    tweets = zip(activity.users[activity.user], activity.urls[activity.url], activity.time, strict=True)
    return list(tweets), dict(zip(activity.users, activity.follows.to_lists(), strict=True))


def test_sql_link_direction_is_parsed_and_tweets_are_sorted(read_contents):
    activity = read_contents()
    assert describe_activity(activity) == EXPECTED
    assert (activity.tally["links read"], activity.tally["links dropped: a user never tweets"]) == (2, 1)


@pytest.mark.parametrize(
    ("row", "url"),
    [
        (b'"http://c","3","2010-09-21","1285027203000","","-1","web","9","cy","1","3"', "http://c"),
        (
            b'"http://c/""x"",y",3,"Tue, 21 Sep 2010",1285027203000,,-1,"<a href=""x"">a, b</a>",9,cy,1,3',
            'http://c/"x",y',
        ),
        (
            b'http://c/x,y,z,25000000003,Tue, 21 Sep 2010,1285027203000,,-1,<a href="x>a, b,9,cy,1,3',
            "http://c/x,y,z",
        ),
        (b"http://caf\xe9,3,2010-09-21,1285027203000,,-1,\xff,9,cy,1,3\r", "http://café"),
        ("http://café,3,2010-09-21,1.285027203e+12,,-1,web,9,cy,1,3".encode(), "http://café"),
    ],
)
def test_parser_accepts_any_quoting_and_both_encodings(read_contents, row, url):
    assert describe_activity(read_contents(TWEETS.encode() + row))[0][-1] == ("3", url, 1285027203)


@pytest.mark.parametrize("block_bytes", [1, 100, 1 << 24])
def test_unreadable_rows_are_counted(read_contents, monkeypatch, block_bytes):
    monkeypatch.setattr(corpus_2010, "_BLOCK_BYTES", block_bytes)
    invalid_rows = "\n,,,\nhttp://c,3,2010-09-21,1285027203000,,-1,web,9,cy,1,NULL\nhalf a row\n"
    activity = read_contents(
        TWEETS + invalid_rows + TWEETS.partition("\n")[2], FOLLOWS + f"{INSERT}(NULL,2),(1,2,3),(2,2),(1,2);"
    )
    assert describe_activity(activity) == EXPECTED
    assert {key: count for key, count in activity.tally.items() if "dropped" in key} == {
        "tweets dropped: unreadable row": 2,
        "tweets dropped: repeated row": 2,
        "links dropped: unreadable row": 2,
        "links dropped: a user never tweets": 1,
        "links dropped: repeated, or to oneself": 2,
    }


@pytest.mark.parametrize(
    "follows",
    [
        "INSERT INTO `active_follower_real` VALUES\r\n(1, 2),\r\n('1','3');",
        "insert into links (follower_id, user_id) values (2,1);",
        "insert into other (a,b) values (2,'b');\n" + FOLLOWS,
        "user_id,follower_id\n1,2\n",
        "user_id\tfriend_id\n2\t1\n",
        "Who follows whom\n\nFollowee;Follower\n1;2\n;\n",
    ],
)
def test_follow_links_are_read_in_other_layouts(read_contents, follows):
    assert describe_activity(read_contents(follows=follows)) == EXPECTED


def test_plain_tables_accept_dates_names_and_column_numbers(read_contents):
    tweets = "Time;User;Link\n21.09.2010 00:00:02;Bob;http://x/aB\n21.09.2010 00:00:01;@ann;http://x/Ab\n"
    activity = read_contents(tweets, "bob Ann\n", follow_columns={"follower": 1, "followee": 2})
    tweets = [("ann", "http://x/Ab", 1285027201), ("bob", "http://x/aB", 1285027202)]
    assert describe_activity(activity) == (tweets, {"ann": [], "bob": ["ann"]})


@pytest.mark.parametrize(
    ("tweets", "follows", "message"),
    [
        (TWEETS, FOLLOWS[:-5], "follows, line 3: truncated or corrupt"),
        (TWEETS, FOLLOWS + "ins\0\0\0(2,1),(3,1);", "follows, line 4: truncated or corrupt"),
        (TWEETS, "CREATE TABLE t (a int);", "no INSERT gives numbers"),
        (TWEETS, "2 1\n", "cannot tell who follows whom"),
        (TWEETS, "source,target\n2,1\n", "cannot tell who follows whom"),
        (TWEETS, "follower,followee\nbob,ann\n", "must name users in the same way"),
        (TWEETS.replace("000,,", ",,"), FOLLOWS, "only 0 of 2 rows"),
        (HEADER + "\n", FOLLOWS, "only 0 of 0 rows"),
        ("user,url,time\n", FOLLOWS, "holds no tweet"),
        ("user,url,time\n1,a,5\n,b,6\n", FOLLOWS, "tweets, line 3: column 'user' is empty"),
        ("user,url,time\n1,a,5\n2,b,soon\n", FOLLOWS, "tweets, line 3: 'soon'"),
        (FOLLOWS, TWEETS, "tweets: .*give the tweets first"),
    ],
    ids=lambda value: value if "\n" not in value else "",
)
def test_invalid_input_error_names_cause(read_contents, tweets, follows, message):
    with pytest.raises(InputError, match=message):
        read_contents(tweets, follows)


def test_missing_file_error_gives_source_url(tmp_path):
    with pytest.raises(InputError, match=r"absent: no such file.*isi\.edu"):
        acquire_corpus(TwitterSource(tweets=str(tmp_path / "absent")))


@pytest.mark.parametrize("corrupted", [0, 1])
@pytest.mark.parametrize("fault", ["cut", "zeros"])
def test_corrupt_zip_raises(tmp_path, read_contents, corrupted, fault):
    files = [path.read_bytes() for path in write_synthetic(tmp_path)]
    files[corrupted] = files[corrupted][:5000] + (
        b"" if fault == "cut" else bytes(9) + files[corrupted][5009:]
    )
    with pytest.raises(InputError, match="truncated or corrupt"):
        read_contents(*files)


def test_command_reads_distributed_zips(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tweets, follows = write_synthetic(tmp_path)
    with zipfile.ZipFile(tweets, "a") as archive:
        archive.writestr("README.txt", "Not data")
    out = tmp_path / "corpus.parquet"
    result = CliRunner().invoke(
        app, ["twitter", str(tweets), str(follows), "--out", str(out), "--window", "2"]
    )
    corpus = Corpus.load(out)
    assert (corpus.tally["tweets read"], corpus.tally["links read"], corpus.inputs.lengths.max()) == (
        4000,
        6000,
        2,
    )
    assert ["records", f"{len(corpus):,}", "139,098"] in [line.split() for line in result.output.splitlines()]


def test_command_takes_columns_and_caches_parsed_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.csv").write_text("who,url,time\na,x,1\nb,y,2\n")
    (tmp_path / "f.txt").write_text("b a\n")
    command = shlex.split(
        "twitter t.csv f.txt --user who --follower 1 --followee 2 --min-chain 1 --out c.parquet"
    )
    assert CliRunner().invoke(app, command).exit_code == 0
    monkeypatch.setattr("interplay.sources.twitter.pipeline.read_activity", None)
    assert CliRunner().invoke(app, [*command, "--window=1"]).exit_code == 0
    assert Corpus.load("c.parquet").messages == [["x"]]
