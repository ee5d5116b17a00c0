"""Find the lines worth parsing, by looking at two keys in the raw JSON.

This only excludes lines. Any line that it cannot classify goes to the JSON parser, which decides.
"""

import numpy as np
from numpy.typing import NDArray

from interplay.runtime.jit import compile_kernel

Bytes = NDArray[np.uint8]

_SUBREDDIT = np.frombuffer(b'"subreddit"', np.uint8)
_CREATED = np.frombuffer(b'"created_utc"', np.uint8)
NEWLINE, SPACE, QUOTE, COLON, BACKSLASH, OPEN, CLOSE, ZERO, NINE, DOT, COMMA = b'\n ":\\{}09.,'
_S, _T, _C, _UPPER_A, _UPPER_Z = b"stcAZ"


def encode_subreddits(subreddits: list[str]) -> Bytes:
    """One lower-case name a row, each closed by the quote that closes it in JSON."""
    names = np.array([f'{name}"'.encode() for name in subreddits])
    return names.view(np.uint8).reshape(len(names), -1)


@compile_kernel
def find_candidate_lines(
    text: Bytes, names: Bytes, start: int, stop: int
) -> tuple[list[tuple[int, int]], int, int]:
    """The span of each line to parse, and how many are of other subreddits or outside `start:stop`."""
    spans = []
    line_start = other_subreddit_count = other_day_count = 0
    name_count = name_match_count = time_count = time_match_count = has_nul = 0
    for index in _find_marked_positions(_mark_delimiters(text)):
        if index == len(text) or text[index] == NEWLINE:
            end = index
            while end > line_start and 0 < text[end - 1] <= SPACE:
                end -= 1
            if end > line_start:
                is_regular = (
                    not has_nul and index < len(text) and text[line_start] == OPEN and text[end - 1] == CLOSE
                )
                if is_regular and name_count and not name_match_count:
                    other_subreddit_count += 1
                elif (
                    is_regular and name_count == name_match_count == time_count == 1 and not time_match_count
                ):
                    other_day_count += 1
                else:
                    spans.append((line_start, end))
            line_start = index + 1
            name_count = name_match_count = time_count = time_match_count = has_nul = 0
        elif text[index] == 0:
            has_nul = 1
        else:
            name_start = _find_value(_SUBREDDIT, text, index)
            time_start = _find_value(_CREATED, text, index)
            if name_start:
                name_count += 1
                name_match_count += _may_match_subreddit(text, name_start, names)
            if time_start:
                seconds = _parse_timestamp(text, time_start)
                time_count += 1
                time_match_count += seconds < 0 or start <= seconds < stop
    return spans, other_subreddit_count, other_day_count


@compile_kernel
def _mark_delimiters(text: Bytes) -> Bytes:
    """Mark newlines, NULs, the end, and what looks like either key, in a loop that becomes SIMD code."""
    marks = np.empty(len(text) // 8 * 8 + 8, np.uint8)
    limit = max(0, len(text) - len(_CREATED))
    for i in range(limit):
        subreddit = (text[i + 1] == _S) & (text[i + 9] == _T) & (text[i + 10] == QUOTE)
        created = (text[i + 1] == _C) & (text[i + 11] == _C) & (text[i + 12] == QUOTE)
        marks[i] = ((text[i] == QUOTE) & (subreddit | created)) | (text[i] == NEWLINE) | (text[i] == 0)
    marks[limit : len(text) + 1] = 1
    marks[len(text) + 1 :] = 0
    return marks


@compile_kernel
def _find_marked_positions(marks: Bytes) -> NDArray[np.uint32]:
    """`np.flatnonzero`, eight bytes at a time and without the branches that a processor would mispredict."""
    words = marks.view(np.uint64)
    marked_words, marked_count = np.empty(len(words), np.uint32), 0
    for word in range(len(words)):
        marked_words[np.uint32(marked_count)] = word
        marked_count += words[word] != 0
    positions, count = np.empty(8 * marked_count, np.uint32), 0
    for first in 8 * marked_words[:marked_count]:
        for offset in range(8):
            positions[np.uint32(count)] = first + offset
            count += marks[np.uint32(first + offset)]
    return positions[:count]


@compile_kernel
def _find_value(key: Bytes, text: Bytes, index: int) -> int:
    """Where the value starts, after any opening quote, if `key` starts at `index`; else 0."""
    if index + len(key) >= len(text):
        return 0
    for i in range(len(key)):
        if text[index + i] != key[i]:
            return 0
    colons = 0
    for i in range(index + len(key), len(text)):
        if text[i] != COLON and text[i] != SPACE:
            return i + (text[i] == QUOTE) if colons == 1 else 0
        colons += text[i] == COLON
    return 0


@compile_kernel
def _may_match_subreddit(text: Bytes, index: int, names: Bytes) -> bool:
    if text[index - 1] != QUOTE:
        return True
    for row in range(len(names)):
        for i in range(min(names.shape[1], len(text) - index)):
            byte = text[index + i] + 32 * (_UPPER_A <= text[index + i] <= _UPPER_Z)
            if byte == BACKSLASH or byte == names[row, i] == QUOTE:
                return True
            if byte != names[row, i]:
                break
    return False


@compile_kernel
def _parse_timestamp(text: Bytes, index: int) -> int:
    """The whole part of a time of nine or ten digits; -1 for any other spelling."""
    seconds = 0
    for i in range(index, min(index + 11, len(text))):
        if not ZERO <= text[i] <= NINE:
            return seconds if i - index >= 9 and text[i] in (QUOTE, DOT, COMMA, CLOSE) else -1
        seconds = 10 * seconds + text[i] - ZERO
    return -1
