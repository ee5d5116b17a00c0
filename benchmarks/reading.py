"""Time `read_corpus` on synthetic tables beside plain pandas: python benchmarks/reading.py [ROWS ...]

The baseline reads the same file with pandas, and splits and numbers its labels. It validates nothing and
merges no spellings. Both sides use one thread, and each time is the least CPU time of three runs.
"""

import sys
import tempfile
import time
import timeit
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from interplay import Corpus, read_corpus

DEFAULT_ROW_COUNTS = [1000, 200_000]
MAX_WORKBOOK_ROWS = 20_000

read_text = partial(pd.read_csv, dtype=str, keep_default_na=False)


def encode_lists(read_frame, path):
    frame = read_frame(path)
    for side in ("inputs", "outputs"):
        cells = frame[side].str.split(";") if frame[side].dtype == "str" else frame[side]
        pd.factorize(cells.explode().str.strip())


def encode_indicators(path):
    return pd.read_csv(path).drop(columns="outputs").to_numpy().nonzero()


def encode_mixed_columns(path):
    frame = pd.read_csv(path).drop(columns="outputs")
    for name in frame.select_dtypes(float):
        frame[name] = pd.qcut(frame[name], 4)
    return pd.get_dummies(frame).to_numpy(bool).nonzero()


def encode_windows(path):
    frame = read_text(path)
    frame = frame.assign(time=pd.to_datetime(frame["time"])).sort_values(["group", "time"])
    items = pd.Series(pd.factorize(frame["item"])[0]).groupby(frame["group"].to_numpy())
    return [items.shift(step) for step in range(4)]


def encode_baskets(path):
    lines = pd.Series(path.read_text().splitlines())
    return pd.factorize(lines.str.split(",").explode())


def iterate_cases(row_count):
    """Yield each file's name, its writer, the baseline's reader and the options of `read_corpus`."""
    rng = np.random.default_rng(0)
    labels = np.array([f"label {number}" for number in range(5000)], object)
    lengths = rng.integers(2, 9, row_count)
    messages = np.split(labels[rng.zipf(1.3, lengths.sum()) % len(labels)], lengths.cumsum()[:-1])
    answers = labels[rng.zipf(1.3, row_count) % 500]

    def write_csv(frame):
        return partial(frame.to_csv, index=False)

    lists = pd.DataFrame({"inputs": messages, "outputs": answers})
    cells = lists.assign(inputs=list(map("; ".join, messages)))
    for name in ("lists.csv", "lists.csv.gz"):
        yield name, write_csv(cells), partial(encode_lists, read_text), {}
    write_json, read_json = (
        partial(lists.to_json, orient="records", lines=True),
        partial(pd.read_json, lines=True),
    )
    yield "lists.jsonl", write_json, partial(encode_lists, read_json), {}
    yield "lists.parquet", lists.to_parquet, partial(encode_lists, pd.read_parquet), {}
    yield (
        "corpus.parquet",
        Corpus.from_lists(messages, answers).save,
        partial(encode_lists, pd.read_parquet),
        {},
    )
    if row_count <= MAX_WORKBOOK_ROWS:
        read_workbook = partial(pd.read_excel, engine="calamine")
        yield "lists.xlsx", partial(cells.to_excel, index=False), partial(encode_lists, read_workbook), {}

    indicators = pd.DataFrame(rng.random((row_count // 10, 130)) < 0.05, columns=labels[:130]).astype(int)
    indicators = indicators.assign(outputs=answers[: len(indicators)])
    yield "one-hot-tenth.csv", write_csv(indicators), encode_indicators, {"inputs": "*"}

    mixed = {f"factor_{index}": rng.choice(["low", "medium", "high"], row_count) for index in range(6)}
    mixed |= {f"measure_{index}": rng.normal(size=row_count).round(3) for index in range(3)}
    yield (
        "mixed.csv",
        write_csv(pd.DataFrame(mixed).assign(outputs=answers)),
        encode_mixed_columns,
        {"inputs": "*"},
    )

    groups = rng.integers(1 + row_count // 50, size=row_count)
    times = pd.to_datetime(rng.integers(10**9, size=row_count), unit="s")
    steps = pd.DataFrame({"group": groups, "item": answers, "time": times})
    yield "sequences.csv", write_csv(steps), encode_windows, {"window": 3}

    baskets = "\n".join(map(",".join, messages))
    yield "baskets.csv", partial(Path.write_text, data=baskets), encode_baskets, {"baskets": True}


def measure_seconds(function):
    return min(timeit.repeat(function, timer=time.process_time, number=1, repeat=3))


def print_table(row_counts):
    pa.set_cpu_count(1)
    warnings.simplefilter("ignore")
    print("| File | Rows | Interplay, s | pandas, s | Speed-up |\n|---|--:|--:|--:|--:|")
    for row_count in row_counts:
        with tempfile.TemporaryDirectory() as directory:
            for name, write, read_with_pandas, options in iterate_cases(row_count):
                path = Path(directory, name)
                write(path)
                seconds = measure_seconds(partial(read_corpus, path, **options))
                baseline = measure_seconds(partial(read_with_pandas, path))
                print(
                    f"| {name} | {row_count:,} | {seconds:.3f} | {baseline:.3f} | {baseline / seconds:.1f} |"
                )


if __name__ == "__main__":
    print_table([int(argument) for argument in sys.argv[1:]] or DEFAULT_ROW_COUNTS)
