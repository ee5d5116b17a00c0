"""Timers, the baseline release and the data that several benchmarks use."""

import subprocess
import tempfile
import time
import timeit
from pathlib import Path

from interplay.sources.released import read_released_spotify, read_released_test_ids

BASELINE_COMMIT = "921e7e9"


def get_baseline_source():
    """Unpack the first release once, and return the directory to put on PYTHONPATH in order to run it."""
    repository = Path(__file__).parents[1]
    directory = Path(tempfile.gettempdir(), f"interplay-{BASELINE_COMMIT}")
    if not (directory / "src").is_dir():
        directory.mkdir(exist_ok=True)
        archive = subprocess.check_output(["git", "archive", BASELINE_COMMIT], cwd=repository)
        subprocess.run(["tar", "-x", "-C", directory], input=archive, check=True)
    return directory / "src"


def measure_seconds(function, time_budget=1.0):
    """Return the best time of as many calls as fit in `time_budget` seconds, after a warm-up call."""
    start = time.perf_counter()
    function()
    call_count = int(time_budget / (time.perf_counter() - start))
    return min(timeit.repeat(function, number=1, repeat=max(call_count, 3)))


def load_spotify_split():
    return read_released_spotify().filter(min_output_count=21).split(test_ids=read_released_test_ids())
