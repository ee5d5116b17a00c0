"""A job's CPU time and peak memory: the last line of its log, and two columns of its benchmark."""

import re
import resource
import sys
from pathlib import Path

_USAGE_PATTERN = r"(?m)^CPU time: (?P<cpu_time>[\d.]+) s; peak memory: (?P<max_rss>\d+) MB$"
_WALL_TIME_COLUMNS = ("s", "h:m:s")


def print_resource_usage() -> None:
    usage = resource.getrusage(resource.RUSAGE_SELF)
    peak_mb = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(
        f"CPU time: {usage.ru_utime + usage.ru_stime:.2f} s; peak memory: {peak_mb:.0f} MB", file=sys.stderr
    )


def correct_benchmark(benchmark: Path, log: Path) -> None:
    """Put a forked job's own usage into its benchmark, in which Snakemake measured only the idle client."""
    if match := re.search(_USAGE_PATTERN, log.read_text(encoding="utf-8", errors="replace")):
        columns, *rows = (line.split("\t") for line in benchmark.read_text().splitlines())
        wall_times = {
            column: value
            for column, value in zip(columns, rows[-1], strict=True)
            if column in _WALL_TIME_COLUMNS
        }
        values = wall_times | match.groupdict()
        row = [values.get(column, "NA") for column in columns]
        benchmark.write_text("\t".join(columns) + "\n" + "\t".join(row) + "\n")
