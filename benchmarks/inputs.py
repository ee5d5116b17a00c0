"""The inputs of commands.py: synthetic tables, networks and raw files of each source."""

from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np
import pandas as pd
from pubmed_xml import repeat_sample
from reddit_filter import generate_lines, write_dump

from interplay.networks.synthetic import generate_network
from interplay.sources.example import example_corpus
from interplay.sources.twitter.synthetic import REAL_SIZE, write_synthetic


def generate_example(row_count):
    corpus = example_corpus(row_count, 1)
    return pd.DataFrame(
        {"inputs": map("; ".join, corpus.messages), "outputs": map("; ".join, corpus.answers)}
    )


def generate_lists(row_count, input_count, output_count, message_length):
    """Zipf-distributed inputs, of which the first two decide half of the answers."""
    rng = np.random.default_rng(0)
    weights = 1 / np.arange(1, input_count + 1)
    codes = rng.choice(input_count, (row_count, message_length), p=weights / weights.sum())
    is_decided = rng.random(row_count) < 0.5
    outputs = np.where(is_decided, codes[:, 0] + codes[:, 1], rng.integers(output_count, size=row_count))
    messages = ("; ".join(f"i{code}" for code in row) for row in codes)
    return pd.DataFrame({"inputs": messages, "outputs": [f"o{code}" for code in outputs % output_count]})


def generate_categorical(row_count, column_count):
    rng = np.random.default_rng(0)
    levels = rng.integers(4, size=(row_count, column_count))
    columns = {
        f"c{index}": [f"c{index}_{level}" for level in column] for index, column in enumerate(levels.T)
    }
    is_event = rng.random(row_count) < 0.2 + 0.4 * (levels[:, 0] == levels[:, 1])
    return pd.DataFrame(columns | {"outputs": np.where(is_event, "ill", "well")})


def generate_counted(row_count, factor):
    return generate_example(row_count).value_counts().mul(factor).rename("n").reset_index()


@dataclass(frozen=True)
class Table:
    generate: partial
    #: Two inputs that occur together.
    labels: str
    read_options: tuple = (("inputs", "inputs"), ("outputs", "outputs"))


TABLES = {
    "rows_1000": Table(partial(generate_example, 1000), "flour tomato"),
    "rows_13000": Table(partial(generate_example, 13_000), "flour tomato"),
    "rows_130000": Table(partial(generate_example, 130_000), "flour tomato"),
    "wide_vocabulary": Table(partial(generate_lists, 20_000, 5000, 1000, 4), "i0 i1"),
    "long_messages": Table(partial(generate_lists, 5000, 500, 20, 30), "i0 i1"),
    "categorical": Table(
        partial(generate_categorical, 20_000, 15),
        "c0=c0_0 c1=c1_0",
        (("inputs", "c*"), ("outputs", "outputs")),
    ),
    "counted": Table(partial(generate_counted, 1000, 1000), "flour tomato", (("count", "n"),)),
}


#: The nodes and actions of each synthetic network.
NETWORKS = {"network": (100, 1000), "many_actions": (100, 10_000), "many_nodes": (1000, 1000)}


def write_network(directory, node_count, action_count):
    data = generate_network(node_count, action_count)
    actions, nodes = data.times.nonzero()
    texts = [" ".join(f"w{word}" for word in words) for words in data.features.tolil().rows]
    tables = {
        "edges": pd.DataFrame(data.graph.edges, columns=["source", "target"]),
        "events": pd.DataFrame({"action": actions, "node": nodes, "time": data.times[actions, nodes]}),
        "actions": pd.DataFrame({"action": range(action_count), "text": texts}),
    }
    for name, table in tables.items():
        table.to_csv(directory / f"{name}.csv", index=False)


def write_pubmed(directory, factor):
    repeat_sample(directory / "articles.xml.gz", 5000 * factor)


def write_spotify(directory, factor):
    track_count = 200_000 * factor
    artists = np.random.default_rng(0).zipf(1.3, track_count) % 20_000
    table = pd.DataFrame({"playlist": np.arange(track_count) // 50, "artists": artists})
    table.map("name {}".format).to_csv(directory / "playlists.csv", index=False)


def write_reddit(directory, factor):
    comments = islice(generate_lines(news_fraction=1, days=31), 3000 * factor)
    write_dump("".join(comments).encode(), 1, directory / "dump.zst")


def write_twitter(directory, factor):
    write_synthetic(directory, **{name: count * factor // 10 for name, count in REAL_SIZE.items()})


#: For each source, the function that writes its files at a multiple of the small size, and the arguments.
SOURCES = {
    "pubmed": (write_pubmed, "articles.xml.gz --major-only neither"),
    "spotify": (write_spotify, "playlists.csv"),
    "reddit": (write_reddit, "dump.zst --terms nouns --min-count 5"),
    "twitter": (
        write_twitter,
        "link_status_search_with_ordering_real_csv.zip active_follower_real_sql.zip",
    ),
}
SOURCE_FACTORS = {"small": 1, "large": 10}
