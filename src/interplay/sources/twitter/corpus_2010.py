"""The two files of the 2010 URL corpus (Hodas and Lerman, 2014), as they are distributed."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from interplay.runtime.errors import InputError
from interplay.runtime.jit import compile_kernel
from interplay.runtime.progress import track_progress

TWEETS_NAME = "link_status_search_with_ordering_real.csv"
FOLLOWS_NAME = "active_follower_real.sql"
HEADER = (
    "link,id,create_at,create_at_long,inreplyto_screen_name,inreplyto_user_id,source,"
    "bad_user_id,user_screen_name,order_of_users,user_id"
)

TWEETS_START = re.compile(rb'(?i)(?:\xef\xbb\xbf)?"?%s"?\r?\n' % HEADER.encode().replace(b",", b'"?,"?'))
# How the file quotes is undocumented, and links, dates and sources may all hold commas. So a row is read by
# what cannot be mistaken: the link is first, the user last, and the milliseconds follow an id and a date.
_ROW = re.compile(
    rb"""(?mx) ^
    (?> ("(?:[^"\n]|"")++" | [^,\n]++ (?:,[^,\n]*+)*?) , [^,\n]*+ ,
        (?: "[^"\n]*+" | (?:[A-Za-z]{3},\ )? [^,\n]*+ ) ,
        "? (\d{12,13}(?:\.0+)? | \d\.\d{1,15}[eE]\+?12) "? , )
    (?: [^,\n]*+ , ){6,}+ "? (\d{1,18}) "? \r? $
    """
)
_EMPTY_ROW = re.compile(rb"\n[\r ,]*+(?=\n|\Z)")
_BLOCK_BYTES = 1 << 24

SQL_START = re.compile(rb"(?im)^[ \t]*+(?:insert\s++(?:ignore\s++)?into|create\s++table)\s")
_INSERT = re.compile(
    rb"(?i)insert\s++(?:ignore\s++)?into\s++([\w`.\"]{1,200}+)\s*+(?:\(([^()]{0,999})\))?\s*+values"
)
_STRAY_PAIRS = re.compile(rb"\(\d++,\d++\)[,;]")
OPEN, CLOSE, COMMA, SPACE, ZERO, NINE, APOSTROPHE, QUOTE = b"(), 09'\""


def parse_tweets(name: str, content: bytes) -> tuple[pd.DataFrame, int]:
    """The `user`, `url` and `time` (in seconds) of each row, and the number of unreadable rows."""
    parts, line_count = [], 0
    start = content.index(b"\n")
    with track_progress(None, "tweets", total=len(content), unit="B", unit_scale=True) as bar:
        while start < len(content):
            stop = content.find(b"\n", start + _BLOCK_BYTES)
            block = content[start : len(content) if stop < 0 else stop]
            line_count += block.count(b"\n") - len(_EMPTY_ROW.findall(block))
            parts.append(pa.array(_ROW.findall(block), pa.list_(pa.large_binary())).flatten())
            start += len(block)
            bar.update(len(block))
    cells = pa.concat_arrays(parts)
    link, time, user = cells[0::3], cells[1::3], cells[2::3]
    if 2 * len(link) <= line_count:
        raise InputError(
            f"{name}: only {len(link):,} of {line_count:,} rows have a link, a time in milliseconds in "
            "create_at_long and a number in user_id"
        )
    links = link.dictionary_encode()
    urls = pa.array(map(_decode_link, links.dictionary.to_pylist()), pa.large_string()).take(links.indices)
    seconds = pc.divide(time.cast(pa.large_string()).cast(pa.float64()), 1000)
    table = pa.table({"user": user.cast(pa.large_string()), "url": urls, "time": seconds})
    return table.to_pandas(), line_count - len(table)


def _decode_link(link: bytes) -> str:
    if link.startswith(b'"') and link.endswith(b'"'):
        link = link[1:-1].replace(b'""', b'"')
    try:
        return link.decode()
    except UnicodeDecodeError:  # The corpus mixes the two.
        return link.decode("latin-1")


def parse_follows(name: str, content: bytes) -> tuple[NDArray[np.int64], NDArray[np.int64], int]:
    """The followers and followees in a MySQL dump, and the number of rows that are not two numbers."""

    def build_error(index: int, cause: str) -> InputError:
        line = content.count(b"\n", 0, index) + 1
        return InputError(f"{name}, line {line:,}: truncated or corrupt ({cause}); download it again")

    text = np.frombuffer(content, np.uint8)
    pairs = np.empty((2, len(content) // len(b"(0,0)") + 1), np.int64)  # Untouched pages cost nothing.
    index = pair_count = unreadable_count = 0
    while True:
        insert = _INSERT.search(content, index)
        if stray_pair := _STRAY_PAIRS.search(content, index, insert.start() if insert else len(content)):
            raise build_error(stray_pair.start(), "values outside an INSERT of user_id and follower_id")
        if not insert:
            break
        index = insert.end()
        default = b"user_id,follower_id" if b"active_follower" in insert[1] else b""
        columns = re.findall(rb"\w+", (insert[2] or default).lower())
        if sorted(columns) != [b"follower_id", b"user_id"]:
            continue
        index, pair_count, invalid_count = _read_pairs(
            text, index, pairs, pair_count, columns.index(b"follower_id")
        )
        unreadable_count += invalid_count
        if content[index : index + 1] != b";":
            raise build_error(index, "an INSERT does not end with a semicolon")
    if not pair_count:
        raise InputError(f"{name}: no INSERT gives numbers for the columns user_id and follower_id")
    return pairs[0, :pair_count], pairs[1, :pair_count], unreadable_count


@compile_kernel
def _read_pairs(
    text: NDArray, index: int, pairs: NDArray, pair_count: int, follower_column: int
) -> tuple[int, int, int]:
    """Add each `(a,b)` from `index` on to `pairs`. Return their end, the new total and the invalid count."""
    invalid_count = 0
    while True:
        while index < len(text) and (text[index] <= SPACE or text[index] == COMMA):
            index += 1
        if index == len(text) or text[index] != OPEN:
            return index, pair_count, invalid_count
        first = value = digits = commas = 0
        is_valid, has_ended = True, False
        for i in range(index + 1, len(text) + 1):
            if i == len(text) or text[i] == OPEN:
                return index, pair_count, invalid_count
            byte = text[i]
            if ZERO <= byte <= NINE:
                value, digits = 10 * value + byte - ZERO, digits + 1
                is_valid &= not has_ended
            elif byte in (COMMA, CLOSE):
                is_valid &= 0 < digits <= 18
                if byte == CLOSE:
                    break
                first, value, digits, commas, has_ended = value, 0, 0, commas + 1, False
            else:
                is_valid &= byte <= SPACE or byte in (APOSTROPHE, QUOTE)
                has_ended = digits > 0
        index = i + 1
        if is_valid and commas == 1:
            pairs[follower_column, pair_count], pairs[1 - follower_column, pair_count] = first, value
            pair_count += 1
        else:
            invalid_count += 1
