"""Run table1.yaml to its report at the real sizes, on synthetic labels from a loopback server.

    python benchmarks/table1_scale.py DIRECTORY [--fit JSON] [--cores N] [--corpora NAME ...]

Spotify's and Twitter's graphs are the authors' own, from the registry. Reddit's graph and all labels are
generated, with about as many labels and triplets as the paper reports. `--fit` overrides the config's `fit`.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np

from interplay.io.registry import compute_git_blob_id, read_public_file
from interplay.io.results import read_result

ROOT = Path(__file__).resolve().parents[1]
TOPIC_COUNT = 20


def sample_labels(rng, topics, vocabulary_size, exponent):
    """Draw a label for each topic index. Labels follow Zipf's law, and mostly keep to their own topic."""
    weights = np.arange(1, vocabulary_size // TOPIC_COUNT + 1) ** -exponent
    ranks = rng.choice(len(weights), len(topics), p=weights / weights.sum())
    topics = np.where(rng.random(len(topics)) < 0.8, topics, rng.integers(TOPIC_COUNT, size=len(topics)))
    return [f"label_{index}" for index in (ranks * TOPIC_COUNT + topics).tolist()]


def sample_run_topics(rng, count, mean_length):
    """Give each of `count` items the topic of its run: a playlist or a user."""
    runs = np.cumsum(rng.random(count) < 1 / mean_length)
    return rng.integers(TOPIC_COUNT, size=runs[-1] + 1)[runs]


def generate_spotify(rng):
    """The answer -i is track i, and the message i is the three tracks before it."""
    topics = np.repeat(sample_run_topics(rng, 135_104, 68), 2)
    artists = sample_labels(rng, topics, 2_040, 0.9)
    artist_counts = 1 + (rng.random(135_104) < 0.005)
    tracks = [" ".join(artists[2 * index : 2 * index + count]) for index, count in enumerate(artist_counts)]
    posts = {}
    for index in range(1, 135_102):
        posts[-index], posts[index] = tracks[index + 2], " ".join(tracks[index - 1 : index + 2])
    return posts, None


def generate_twitter(rng):
    """The message -i is a feed, which is empty half of the time, and the answer i is one of its URLs."""
    urls = sample_labels(rng, np.repeat(sample_run_topics(rng, 284_837, 10), 3), 2_120, 0.5)
    posts = {}
    for index, (uniform, position) in enumerate(
        zip(rng.random(284_837), rng.integers(3, size=284_837), strict=True)
    ):
        feed = urls[3 * index : 3 * index + (3 if uniform < 0.44 else 2)]
        posts[index + 1] = feed[position % len(feed)]
        posts[-index - 1] = " ".join(feed) if uniform < 0.488 else ""
    return posts, None


def generate_reddit(rng, comment_count=283_000):
    """Threads of comments. A fifth of them reply to the submission, which has no labels."""
    threads = np.cumsum(rng.random(comment_count) < 1 / 60)
    positions = np.arange(comment_count) - threads.searchsorted(threads)
    parents = np.arange(comment_count) - 1 - (rng.random(comment_count) * positions).astype(int)
    is_top_level = (positions == 0) | (rng.random(comment_count) < 0.19)
    parent_ids = np.where(is_top_level, np.char.add("s", threads.astype(str)), parents.astype(str))
    lengths = np.minimum(rng.geometric(0.205, comment_count), 15)
    topics = rng.integers(TOPIC_COUNT, size=threads[-1] + 1)[threads]
    words = iter(sample_labels(rng, np.repeat(topics, lengths), 1_660, 0.75))
    posts = {index: " ".join(next(words) for _ in range(length)) for index, length in enumerate(lengths)}
    return posts, "".join(f"{index}\t{parent}\n" for index, parent in enumerate(parent_ids))


GENERATORS = {"spotify": generate_spotify, "twitter": generate_twitter, "reddit": generate_reddit}


def write_mirror(directory, name):
    """Write a corpus's two files, and return the git blob ids of the generated ones."""
    posts, graph = GENERATORS[name](np.random.default_rng(0))
    files = {"nounsPost.txt": "".join(f"{key}\t{labels}\n" for key, labels in posts.items()).encode()}
    if graph:
        files["graph.txt"] = graph.encode()
    blob_ids = {file_name: compute_git_blob_id(content) for file_name, content in files.items()}
    if not graph:
        files["graph.txt"] = read_public_file(f"{name.title()}/graph.txt")
    (directory / name.title()).mkdir(parents=True, exist_ok=True)
    for file_name, content in files.items():
        (directory / name.title() / file_name).write_bytes(content)
    return blob_ids


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--fit", type=json.loads, default={})
    parser.add_argument("--cores", default="all")
    parser.add_argument("--corpora", nargs="+", choices=GENERATORS, default=list(GENERATORS))
    parser.add_argument("--dry-run", action="store_true", help="generate the files, and list the jobs")
    options = parser.parse_args()
    directory = options.directory.resolve()
    blob_ids = {name: write_mirror(directory / "mirror", name) for name in options.corpora}

    # With no local data and an empty cache, every file comes through the server and its checksum.
    environment = os.environ | {"XDG_CACHE_HOME": str(directory / "cache"), "no_proxy": "127.0.0.1"}
    environment.pop("INTERPLAY_DATA", None)
    handler = partial(SimpleHTTPRequestHandler, directory=directory / "mirror")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        settings = {
            name: {"source": {"mirror_url": url, "synthetic_blob_ids": blob_ids[name]}} for name in blob_ids
        }
        overlay = {"corpora": options.corpora, "fit": options.fit, "corpus_settings": settings}
        (directory / "overlay.json").write_text(json.dumps(overlay))
        command = [
            sys.executable,
            "-m",
            "snakemake",
            "--snakefile",
            ROOT / "Snakefile",
            "--cores",
            options.cores,
        ]
        command += ["--configfile", ROOT / "workflow/configs/table1.yaml", "overlay.json"]
        command += ["--dry-run"] if options.dry_run else []
        subprocess.run(command, cwd=directory, env=environment, check=True)
        server.shutdown()
    if options.dry_run:
        return

    print("| Corpus, synthetic labels | Count | Here | Paper |\n|---|---|---|---|")
    for name in options.corpora:
        counts = read_result(directory / "results" / name / "data.tsv").set_index("what")
        for key in ("labels", "ordered triplets"):
            print(f"| {name} | {key} | {counts.at[key, 'count']:,} | {counts.at[key, 'paper']:,.0f} |")
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"\nCPU time: {usage.ru_utime + usage.ru_stime:,.0f} s")


if __name__ == "__main__":
    main()
