"""Level, power and coverage of the interaction test on synthetic corpora of known truth.

    python benchmarks/calibration.py level [KIND ...]    about 10 minutes for all kinds
    python benchmarks/calibration.py power               about 2 minutes
    python benchmarks/calibration.py playlists           about 5 minutes; real messages, synthetic answers

The method was developed on other seeds: below 2,000, and from 9,000.
"""

import sys

import numpy as np
import pandas as pd

from interplay import interaction_test
from interplay.interactions.result import Verdict
from interplay.sources.released import read_released_spotify
from interplay.sources.simulations import (
    NULL_KINDS,
    POOLING_RULES,
    redraw_answers,
    simulate_null,
    simulate_planted_pairs,
    simulate_weak_pairs,
)

#: The record count of each of the 100 corpora of a kind.
SIZES = np.repeat([1_000, 3_000, 10_000, 30_000, 200_000], [30, 30, 25, 11, 4]).tolist()
FIRST_SEED = 3000
POWER_RECORDS, POWER_CORPORA = 10_000, 100
PLAYLIST_MIN_OUTPUT_COUNT, PLAYLIST_CORPORA = 500, 8


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*titles):
    print_row(*titles)
    print("|---" * len(titles) + "|")


def measure_level(kinds):
    print_header("Null kind", "Rejected at 5%", "Of them with 200,000 records", "With a row at q < 0.1")
    totals = np.zeros(3, int)
    for kind in kinds:
        counts = np.zeros(3, int)
        for seed, size in enumerate(SIZES, start=FIRST_SEED):
            result = interaction_test(simulate_null(kind, size, seed), n_jobs=1, random_state=seed)
            is_rejected = result.verdict == Verdict.FOUND
            counts += [is_rejected, is_rejected and size == max(SIZES), len(result.findings) > 0]
        print_row(kind, *counts)
        totals += counts
    print_row(f"all {len(kinds) * len(SIZES):,}", *totals)


def measure_level_on_playlists():
    corpus = read_released_spotify().filter(min_output_count=PLAYLIST_MIN_OUTPUT_COUNT)
    print(corpus)
    print_header("Rule", f"Rejected at 5%, of {PLAYLIST_CORPORA}")
    for rule in POOLING_RULES:
        seeds = range(FIRST_SEED, FIRST_SEED + PLAYLIST_CORPORA)
        results = (
            interaction_test(redraw_answers(corpus, rule, seed), n_jobs=1, random_state=seed)
            for seed in seeds
        )
        print_row(rule, sum(result.verdict == Verdict.FOUND for result in results))


def measure_power():
    print_header("Truth", "Corpora found", "True pairs listed", "False pairs listed", "Intervals that cover")
    for scale in ("odds", "independent", "average"):
        found_count, tables = 0, []
        for seed in range(FIRST_SEED, FIRST_SEED + POWER_CORPORA):
            corpus, planted = simulate_planted_pairs(scale, POWER_RECORDS, seed)
            result = interaction_test(corpus, n_jobs=1, random_state=seed)
            found_count += result.verdict == Verdict.FOUND
            tables.append(result.combinations.merge(planted, how="left"))
        table = pd.concat(tables)
        planted, listed = table.dropna(subset="factor"), table.query("q_value < 0.1")
        true_pairs = f"{listed['factor'].notna().sum()} of {len(planted)}"
        coverage = planted["factor"].between(planted["low"], planted["high"]).mean()
        print_row(
            f"nine pairs, {scale}", found_count, true_pairs, listed["factor"].isna().sum(), f"{coverage:.1%}"
        )
    results = [
        interaction_test(simulate_weak_pairs(POWER_RECORDS, seed), n_jobs=1, random_state=seed)
        for seed in range(FIRST_SEED, FIRST_SEED + POWER_CORPORA)
    ]
    found_count = sum(result.verdict == Verdict.FOUND for result in results)
    scan_count = sum(result.p_scan < 0.05 for result in results)
    print_row("every pair weak, odds", f"{found_count} (the scan alone: {scan_count})", "", "", "")


if __name__ == "__main__":
    modes = sys.argv[1:2] or ["level", "power", "playlists"]
    if "level" in modes:
        measure_level(sys.argv[2:] or list(NULL_KINDS))
    if "power" in modes:
        measure_power()
    if "playlists" in modes:
        measure_level_on_playlists()
