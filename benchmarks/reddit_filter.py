"""Filtering a synthetic Reddit dump, against decompressing it and doing nothing else.

python benchmarks/reddit_filter.py
"""

import json
import multiprocessing
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from datetime import date
from pathlib import Path

import numpy as np
import psutil
import zstandard

from interplay.settings.reddit import CommentFilter
from interplay.sources.reddit.comments import filter_dump

LINES = 150_000
COPIES = 16  # Enough to fill the window, after which decompression takes no more memory.
MAY_2019 = 1_556_668_800
# The keys that a comment of 2019 has besides those that vary below. They make up most of a line.
NULL_KEYS = """author_flair_background_color author_flair_css_class author_flair_template_id author_flair_text
    author_flair_text_color collapsed_reason distinguished removal_reason"""
FALSE_KEYS = """author_patreon_flair can_gild can_mod_post collapsed edited is_submitter locked no_follow
    quarantined send_replies stickied"""
CONSTANT = dict.fromkeys(NULL_KEYS.split()) | dict.fromkeys(FALSE_KEYS.split(), False)
CONSTANT |= {"all_awardings": [], "author_flair_richtext": [], "author_flair_type": "text", "gildings": {}}
CONSTANT |= {"controversiality": 0, "gilded": 0, "subreddit_type": "public", "total_awards_received": 0}


def generate_lines(news_fraction, days):
    rng = np.random.default_rng(0)
    letters = np.array(list("etaoinshrdlcumwfgypbvk"))
    words = np.array(["".join(rng.choice(letters, 2 + rank.bit_length() // 3)) for rank in range(20_000)])
    text = words[rng.zipf(1.25, 40 * LINES) % len(words)].tolist()
    ends = np.cumsum(rng.geometric(1 / 32, LINES)).tolist()
    draws = zip([0, *ends], ends, rng.integers(10**6, size=(LINES, 3)).tolist(), strict=False)
    for number, (start, end, (author, thread, draw)) in enumerate(draws):
        thread %= 20_000
        subreddit = "news" if draw < news_fraction * 10**6 else f"{words[thread % 3000]}Talk"
        comment_id, link, created = (
            f"em{number:05x}",
            f"bj{thread:04x}",
            MAY_2019 + number * days * 86_400 // LINES,
        )
        title = "_".join(text[thread : thread + 7])
        comment = CONSTANT | {
            "author": f"{words[author % len(words)]}{author % 997}",
            "author_created_utc": 1_300_000_000 + 251 * author,
            "author_fullname": f"t2_{author * 7919:x}",
            "body": " ".join(text[start:end]),
            "created_utc": created,
            "id": comment_id,
            "link_id": f"t3_{link}",
            "parent_id": f"t1_em{draw % (number + 1):05x}" if draw % 3 else f"t3_{link}",
            "permalink": f"/r/{subreddit}/comments/{link}/{title}/{comment_id}/",
            "retrieved_on": created + 5_000_000,
            "score": draw % 23,
            "subreddit": subreddit,
            "subreddit_id": f"t5_{thread % 3000:x}",
            "subreddit_name_prefixed": f"r/{subreddit}",
        }
        yield json.dumps(comment, sort_keys=True, separators=(",", ":")) + "\n"


def write_dump(text, copies, dump):
    """One frame with the real dumps' window of 2 GiB. The copies lie too far apart for zstd to match them."""
    parameters = zstandard.ZstdCompressionParameters.from_level(1, window_log=31, write_checksum=True)
    with zstandard.ZstdCompressor(compression_params=parameters).stream_writer(dump.open("wb")) as file:
        for _ in range(copies):
            file.write(text)


def decompress_dump(dump, *_):
    buffer = bytearray(1 << 18)
    with zstandard.ZstdDecompressor(max_window_size=2**31).stream_reader(dump.open("rb"), 1 << 18, True) as f:
        while f.readinto(buffer):
            pass


def time_call(function, *arguments):
    started = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - started


def measure_peak_mb(*arguments):
    """The most memory that a fresh process holds while it filters."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        worker = psutil.Process(pool.submit(os.getpid).result())
        running, peak = pool.submit(filter_dump, *arguments), 0
        while not running.done():
            peak = max(peak, worker.memory_info().rss)
            time.sleep(0.02)
        running.result()
    return peak / 1e6


def main():
    may = CommentFilter(first_day=date(2019, 5, 1), last_day=date(2019, 5, 31))
    cases = {"a month, 1% selected": (0.01, 31), "one subreddit, 1 month of 100": (1, 3100)}
    print(
        "| Synthetic dump | GB | Compression | zstd alone, MB/s | Filter, MB/s | Ratio |\n" + "|---" * 6 + "|"
    )
    with tempfile.TemporaryDirectory() as directory:
        dump, out = Path(directory, "dump.zst"), Path(directory, "comments.parquet")
        for name, shape in cases.items():
            text = "".join(generate_lines(*shape)).encode()
            write_dump(text, COPIES, dump)
            size = COPIES * len(text)
            runs = [
                [time_call(function, dump, out, may) for function in (decompress_dump, filter_dump)]
                for _ in range(3)
            ]
            zstd_rate, filter_rate = size / 1e6 / np.median(runs, axis=0)
            sizes = f"{size / 1e9:.1f} | {size / dump.stat().st_size:.1f}x"
            rates = f"{zstd_rate:,.0f} | {filter_rate:,.0f} | {filter_rate / zstd_rate:.0%}"
            print(f"| {name} | {sizes} | {rates} |")
        peak = measure_peak_mb(dump, out, may)
        dump.write_bytes(dump.read_bytes() * 4)
        print(
            f"\nPeak memory: {peak:,.0f} MB; with four such frames {measure_peak_mb(dump, out, may):,.0f} MB"
        )


if __name__ == "__main__":
    main()
