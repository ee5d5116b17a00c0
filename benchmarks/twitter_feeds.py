"""`interplay acquire twitter` on a synthetic corpus of the real size, against unzipping its files.

python benchmarks/twitter_feeds.py [FRACTION OF THE REAL SIZE]
"""

import multiprocessing
import os
import sys
import tempfile
import time
import zipfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from interplay.sources.twitter.synthetic import REAL_SIZE, write_synthetic

MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024


def time_command(files, out):
    """The seconds and the peak memory in GB of the command, which prints its own counts."""
    command = [sys.executable, "-m", "interplay", "acquire", "twitter", *files, "--out", out]
    command += ["--downloads", out.parent]
    started = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(sys.executable, command, os.environ), 0)
    if status:
        sys.exit("the command failed")
    return time.perf_counter() - started, usage.ru_maxrss * MAXRSS_BYTES / 1e9


def time_unzip(files):
    started = time.perf_counter()
    for file in files:
        with zipfile.ZipFile(file) as archive:
            archive.testzip()
    return time.perf_counter() - started


def main(fraction=1.0):
    size = {name: round(fraction * count) for name, count in REAL_SIZE.items()}
    with tempfile.TemporaryDirectory() as directory:
        # Written by another process, because a child's peak memory starts from its parent's.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            files = pool.submit(write_synthetic, Path(directory), **size).result()
        seconds, peak = time_command(files, Path(directory, "corpus.parquet"))
        unzip_s = time_unzip(files)
    print(
        "\n| Synthetic tweets | Links | Seconds | Peak GB | Unzipping alone, s | Ratio |\n" + "|---" * 6 + "|"
    )
    counts = f"{size['tweets']:,} | {size['links']:,}"
    print(f"| {counts} | {seconds:.1f} | {peak:.1f} | {unzip_s:.1f} | {seconds / unzip_s:.1f} |")


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
