import json
from collections import Counter
from datetime import date

import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st
from sources.reddit_dumps import COMPRESSORS, MAY_1, compress_long_zstd, encode_lines, make_comment

from interplay.runtime.errors import InputError
from interplay.settings.reddit import CommentFilter, RedditSource
from interplay.sources.reddit import comments
from interplay.sources.reddit.comments import LINES_READ, OTHER_DAY, OTHER_SUBREDDIT, UNREADABLE, filter_dump
from interplay.sources.reddit.step_files import COMMENT_SCHEMA, read_step_files

COMMENTS = [make_comment(f"{n:x}", body=f"Größe {n**5} 東京") for n in range(300)]
MAY = {"first_day": date(2019, 5, 1), "last_day": date(2019, 5, 31)}


@pytest.fixture(scope="module")
def select_comments(tmp_path_factory):
    directory = tmp_path_factory.mktemp("reddit")

    def select_comments(content, name="dump", **selection):
        (directory / name).write_bytes(content)
        filter_dump(directory / name, directory / "out.parquet", CommentFilter(**selection))
        table, tally = read_step_files([directory / "out.parquet"], COMMENT_SCHEMA)
        return table.to_pydict(), tally

    return select_comments


@pytest.mark.parametrize("compress", [*COMPRESSORS.values(), bytes], ids=[*COMPRESSORS, "plain"])
def test_every_compression_is_read_across_streams_and_blocks(select_comments, monkeypatch, compress):
    monkeypatch.setattr(comments, "BLOCK_BYTES", 997)  # Blocks end inside characters.
    text = encode_lines(COMMENTS)
    columns, _ = select_comments(compress(text[:10_001]) + compress(text[10_001:]))
    assert columns["body"] == [comment["body"] for comment in COMMENTS]


def test_fixture_frames_use_long_window():
    assert zstandard.get_frame_parameters(compress_long_zstd(b"text")).window_size == 2**31


@pytest.mark.parametrize("compression", COMPRESSORS)
@pytest.mark.parametrize("fault", ["last byte", "half", "flipped", "second stream", "zeros"])
def test_corrupt_dump_raises_and_writes_nothing(tmp_path, compression, fault):
    complete = COMPRESSORS[compression](encode_lines(COMMENTS))
    half = len(complete) // 2
    corrupted = {
        "last byte": complete[:-1],
        "half": complete[:half],
        "flipped": complete[:half] + bytes([complete[half] ^ 4]) + complete[half + 1 :],
        "second stream": complete + b"junk" + complete[4:],
        "zeros": complete[:half] + bytes(len(complete) - half),
    }
    (tmp_path / "dump").write_bytes(corrupted[fault])
    with pytest.raises(InputError, match=r"dump: .*corrupt"):
        filter_dump(tmp_path / "dump", tmp_path / "out.parquet", CommentFilter())
    assert [path.name for path in tmp_path.iterdir()] == ["dump"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "it is empty"),
        (encode_lines(COMMENTS)[:-9], "last line is incomplete"),
        (encode_lines([*COMMENTS, make_comment("a", subreddit="pics")])[:-2], "last line is incomplete"),
        (encode_lines(COMMENTS)[:5000] + bytes(4096) + encode_lines(COMMENTS)[9096:], "run of zeros"),
        (b"<html>Please log in</html>\n", "not a dump of comments"),
        (encode_lines(COMMENTS) + b"junk\n" * 20, "20 of the first 320 lines are unreadable"),
        (
            encode_lines([{"subreddit": "news", "created_utc": 1, "id": "a", "body": ""}]),
            "lacks the key 'parent_id'",
        ),
        (encode_lines([{"subreddit": "news", "created_utc": 1, "title": "A post"}]), "holds submissions"),
        (compress_long_zstd(b"x" * 2**24), "a line of over 1 MiB"),
        (encode_lines(COMMENTS[:2]) + b"junk\n" * 3, "3 of the first 5 lines are unreadable"),
        (b"[" * 100_000 + b"\n", "not a dump of comments"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_dump_error_names_cause(select_comments, content, message):
    with pytest.raises(InputError, match=message):
        select_comments(content)


def test_zst_blocks_is_rejected(select_comments):
    with pytest.raises(InputError, match="another format"):
        select_comments(b"anything", "RC_2023-05.zst_blocks")


def test_unreadable_line_is_counted_and_control_characters_are_kept(select_comments):
    irregular_lines = encode_lines([make_comment("a", body="raw NUL"), make_comment("b", body="half EMOJI")])
    irregular_lines = irregular_lines.replace(b" NUL", b"\0nul").replace(b"EMOJI", rb"\ud83d")
    columns, tally = select_comments(
        b"\xef\xbb\xbf" + encode_lines(COMMENTS).replace(b"\n", b"\r\n\r\n") + b'{"id": \n' + irregular_lines
    )
    assert (tally[LINES_READ], tally[UNREADABLE], len(columns["id"])) == (303, 1, 302)
    assert columns["body"][-2:] == ["raw\0nul", "half ?"]


def test_day_limits_are_inclusive_for_every_time_type(select_comments):
    times = [MAY_1 - 1, MAY_1, MAY_1 + 31 * 86_400 - 1, MAY_1 + 31 * 86_400]
    values = [convert(time) for convert in (int, float, str) for time in times]
    columns, tally = select_comments(
        encode_lines(make_comment(f"{n:x}", created_utc=time) for n, time in enumerate(values)), **MAY
    )
    assert (columns["id"], tally[OTHER_DAY]) == ([1, 2, 5, 6, 9, 10], 6)


def test_parent_ids_are_parsed_in_every_format(select_comments):
    parents = ["t1_a", "t3_a", 10, None, "a", "z"]
    columns, _ = select_comments(encode_lines(make_comment("b", parent) for parent in parents))
    assert columns["parent"] == [10, None, 10, None, 10, None]


def test_excluded_lines_are_not_parsed(select_comments, monkeypatch):
    parsed = []
    monkeypatch.setattr(comments, "_parse_line", lambda _, line: parsed.append(line) or json.loads(line))
    others = [
        make_comment("a", subreddit="worldnews"),
        make_comment("b", subreddit="newsy"),
        make_comment("c", created_utc=10**9),
    ]
    select_comments(encode_lines([*others, make_comment("d")]), **MAY)
    assert [json.loads(line)["id"] for line in parsed] == ["d"]


DECOYS = ['"subreddit":"news"', '"subreddit": "pics"', '"created_utc":1000000000,', 'a "subreddit', "\\"]
RECORDS = st.fixed_dictionaries(
    {
        "subreddit": st.sampled_from(["news", "News", "new", "newsy", "pics", "reddit.com"]),
        "created_utc": st.sampled_from([5, MAY_1 - 1, MAY_1, str(MAY_1), MAY_1 + 0.5, 2e9, 10**12]),
        "body": st.sampled_from(DECOYS) | st.text(max_size=9),
        "id": st.just("a"),
        "parent_id": st.just("t3_z"),
    },
    optional={
        "crosspost": st.sampled_from([{"subreddit": "pics", "created_utc": 10**9}, {"subreddit": "news"}])
    },
).flatmap(lambda record: st.permutations(list(record.items())).map(dict))


@given(st.lists(RECORDS, min_size=1, max_size=20), st.sampled_from([":", ": ", " : ", ":\t"]))
def test_prefilter_agrees_with_full_parse(select_comments, records, colon):
    text = "\n".join(json.dumps(record, separators=(",", colon)) for record in records)
    _, tally = select_comments(text.encode(), subreddits=["r/NEWS", "reddit.com"], **MAY)
    listed = [comment for comment in records if comment["subreddit"].lower() in ("news", "reddit.com")]
    in_may = [comment for comment in listed if MAY_1 <= float(comment["created_utc"]) < MAY_1 + 31 * 86_400]
    expected = {
        LINES_READ: len(records),
        OTHER_SUBREDDIT: len(records) - len(listed),
        OTHER_DAY: len(listed) - len(in_may),
    }
    assert tally == Counter(expected)


@pytest.mark.parametrize(
    ("name", "total", "replies", "joined", "deleted"),
    [
        ("RC_2005-12.zst", 1075, 329, 314, 120),
        ("RC_2006-01.zst", 3666, 1362, 1304, 528),
        ("RC_2006-02.bz2", 9095, 4387, 4174, 1480),
    ],
)
def test_real_months_give_known_counts(data, select_comments, name, total, replies, joined, deleted):
    path = data / "reddit" / name
    names = {
        json.loads(line)["subreddit"]
        for block in comments.iterate_line_blocks(path)
        for line in block.splitlines()
    }
    columns, tally = select_comments(path.read_bytes(), subreddits=list(names))
    parents, ids = [parent for parent in columns["parent"] if parent is not None], set(columns["id"])
    assert (tally[LINES_READ], len(ids), len(parents)) == (total, total, replies)
    assert (sum(parent in ids for parent in parents), columns["body"].count(None)) == (joined, deleted)


@pytest.mark.parametrize(("subreddit", "count"), [("reddit.com", 8422), ("ja", 102)])
def test_real_subreddits_give_known_counts(data, select_comments, subreddit, count):
    columns, tally = select_comments(
        (data / "reddit" / "RC_2006-02.bz2").read_bytes(), subreddits=[subreddit]
    )
    assert (len(columns["id"]), tally[OTHER_SUBREDDIT]) == (count, 9095 - count)


def test_real_comments_of_all_years_are_read(data, select_comments):
    content = (data / "reddit" / "comments-mixed-years.jsonl").read_bytes()
    columns, _ = select_comments(
        content, subreddits=[json.loads(line)["subreddit"] for line in content.splitlines()]
    )
    assert len(columns["id"]) == 27
    assert not set(columns["parent"]) & set(columns["id"])


@pytest.mark.parametrize(
    "form", ["ann:X@example.org/d", "X@example.org/d", "example.org/d?a=1&access_token=X"]
)
def test_url_secret_must_come_from_environment(form):
    assert RedditSource(files=["https://" + form.replace("X", "${KEY}")])
    with pytest.raises(ValueError, match="password or token"):
        RedditSource(files=["https://" + form.replace("X", "hush")])
