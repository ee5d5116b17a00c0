"""Select the comments of some subreddits and days from a dump, in constant memory."""

import json
import re
from calendar import timegm
from collections import Counter
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import pyarrow as pa

from interplay.io.compression import open_decompressed_stream
from interplay.runtime.errors import InputError
from interplay.runtime.progress import track_progress
from interplay.settings.reddit import CommentFilter
from interplay.sources.reddit.prefilter import encode_subreddits, find_candidate_lines
from interplay.sources.reddit.step_files import COMMENT_SCHEMA, write_step_file

LINES_READ = "lines read"
UNREADABLE = "lines dropped: unreadable"
OTHER_SUBREDDIT = "comments dropped: other subreddit"
OTHER_DAY = "comments dropped: other day"

BLOCK_BYTES = 1 << 18  # Small enough to be scanned while it is still in the CPU cache.
MAX_LINE_BYTES = 1 << 20
MAX_BODY_LENGTH = 100_000  # Reddit allows 10,000 characters.
_BATCH_BYTES, _ROW_OVERHEAD_BYTES = 1 << 24, 250
_ZERO_RUN = bytes(512)
_ID = re.compile(r"(t[13]_)?([0-9a-z]{1,12})")

#: The id, the parent's id, the thread's id and the body.
Comment = tuple[int, int | None, int | None, str | None]


def filter_dump(dump_path: Path, output_path: Path, settings: CommentFilter) -> None:
    """Write the selected comments, with a tally of the others, to a Parquet file."""
    tally = Counter(dict.fromkeys([LINES_READ, UNREADABLE, OTHER_SUBREDDIT, OTHER_DAY], 0))
    batches = _batch_comments(_select_comments(dump_path, settings, tally))
    write_step_file(output_path, COMMENT_SCHEMA, batches, tally)


def _batch_comments(comments: Iterator[Comment]) -> Iterator[pa.Table]:
    rows: list[Comment] = []
    byte_count = 0
    for comment in comments:
        rows.append(comment)
        byte_count += _ROW_OVERHEAD_BYTES + len(comment[3] or "")
        if byte_count > _BATCH_BYTES:
            yield pa.table(list(zip(*rows, strict=True)), COMMENT_SCHEMA)
            rows, byte_count = [], 0
    if rows:
        yield pa.table(list(zip(*rows, strict=True)), COMMENT_SCHEMA)


def _select_comments(path: Path, settings: CommentFilter, tally: Counter[str]) -> Iterator[Comment]:
    start_time = timegm((settings.first_day or date.min).timetuple())
    stop_time = timegm((settings.last_day or date.max).timetuple()) + 86_400
    subreddits, encoded_subreddits = settings.subreddits, encode_subreddits(settings.subreddits)
    first_error = ""
    for block in iterate_line_blocks(path):
        spans, other_subreddit_count, other_day_count = find_candidate_lines(
            np.frombuffer(block, np.uint8), encoded_subreddits, start_time, stop_time
        )
        tally[LINES_READ] += len(spans) + other_subreddit_count + other_day_count
        tally[OTHER_SUBREDDIT] += other_subreddit_count
        tally[OTHER_DAY] += other_day_count
        for start, end in spans:
            try:
                record = _parse_line(path, block[start:end])
                if record["subreddit"].lower() not in subreddits:
                    tally[OTHER_SUBREDDIT] += 1
                elif not start_time <= float(record["created_utc"]) < stop_time:
                    tally[OTHER_DAY] += 1
                elif "title" in record and "body" not in record:
                    raise InputError(f"{path}: holds submissions; give a dump of comments (RC_...)")
                else:
                    yield _convert_record(record)
            except InputError:
                raise
            except (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError) as error:
                if not block.endswith(b"\n") and tally[LINES_READ] > 1:
                    raise _build_corruption_error(path, "its last line is incomplete") from error
                tally[UNREADABLE] += 1
                cause = f"lacks the key {error}" if isinstance(error, KeyError) else "is not a JSON comment"
                first_error = first_error or f"the first, {block[start:end][:40]!r}, {cause}"
        # Real dumps hold a few bad lines among millions. Many mean corruption that no checksum caught.
        if tally[UNREADABLE] > 5 + tally[LINES_READ] // 1000:
            raise _build_unreadable_error(path, tally, first_error)
    if not tally[LINES_READ]:
        raise _build_corruption_error(path, "it is empty")
    if 2 * tally[UNREADABLE] >= tally[LINES_READ]:
        raise _build_unreadable_error(path, tally, first_error)


def _build_unreadable_error(path: Path, tally: Counter[str], first_error: str) -> InputError:
    return InputError(
        f"{path}: corrupt, or not a dump of comments: {tally[UNREADABLE]:,} of the first "
        f"{tally[LINES_READ]:,} lines are unreadable; {first_error}"
    )


def _parse_line(path: Path, line: bytes) -> Any:
    try:
        return orjson.loads(line)
    except orjson.JSONDecodeError:
        line = line.lstrip(b"\0")
        if _ZERO_RUN in line:
            raise _build_corruption_error(
                path, "it has a run of zeros, like an unfinished download"
            ) from None
        # Slower, but it accepts the raw NULs and lone surrogates that some comments contain.
        record = json.loads(line.decode("utf-8-sig", "replace"), strict=False)
        if "body" in record:
            record["body"] = record["body"].encode(errors="replace").decode()
        return record


def _convert_record(record: dict[str, Any]) -> Comment:
    thread_id = _parse_id(record.get("link_id"))[1]
    parent_prefix, parent_id = _parse_id(record["parent_id"])
    # Submissions have their own id space. Without a prefix, only the thread's id identifies one.
    if parent_prefix == "t3_" or (parent_prefix is None and parent_id == thread_id):
        thread_id, parent_id = parent_id, None
    comment_id, body = _parse_id(record["id"])[1], record["body"].strip()
    if comment_id is None or len(body) > MAX_BODY_LENGTH:
        raise ValueError
    return comment_id, parent_id, thread_id, None if body in ("[deleted]", "[removed]") else body


def _parse_id(value: Any) -> tuple[str | None, int | None]:
    """The prefix, if any, and the number of a base-36 id."""
    if value is None or (type(value) is int and 0 <= value < 2**63):
        return None, value
    if not (match := _ID.fullmatch(value)):
        raise ValueError
    return match[1], int(match[2], 36)


def _build_corruption_error(path: Path, cause: str) -> InputError:
    return InputError(f"{path}: truncated or corrupt ({cause}); download it again")


def iterate_line_blocks(path: Path) -> Iterator[bytes]:
    """Yield blocks that end with a newline, except perhaps the last. No character is split."""
    if path.suffix == ".zst_blocks":
        raise InputError(f"{path}: .zst_blocks is another format than .zst; convert it to JSON lines first")
    remainder = b""
    with (
        path.open("rb") as file,
        open_decompressed_stream(file, str(path)) as stream,
        track_progress(None, path.name, total=path.stat().st_size, unit="B", unit_scale=True) as bar,
    ):
        while block := stream.read1(BLOCK_BYTES):
            bar.update(file.tell() - bar.n)
            if end := block.rfind(b"\n") + 1:
                yield remainder + memoryview(block)[:end]
                remainder = b""
            remainder += block[end:]
            if len(remainder) > MAX_LINE_BYTES:
                raise InputError(
                    f"{path}: has a line of over {MAX_LINE_BYTES >> 20} MiB; "
                    "it is corrupt, or does not hold one JSON comment a line"
                )
    if remainder:
        yield remainder
