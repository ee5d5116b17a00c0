"""Each stage at full size, on synthetic data: python benchmarks/full_scale.py [--workflow] [SIZE ...]

Every stage runs in a new process on one thread, so that its peak memory is its own. The sizes PubMed and
Reddit take minutes each, and run only if named. With --workflow, `interplay run` takes the corpus to its
report instead, and each job is listed.
"""

import multiprocessing
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pandas as pd
import shaped
from threadpoolctl import threadpool_limits

from interplay import IMMSBM, Corpus, Observations, interaction_test, load
from interplay.evaluation.metrics_table import EvaluationSet
from interplay.interactions.clusters import interpret_model

N_CLUSTERS = 30
SHAPES = {
    "thousand": (143, 417, 1000, 3, 1.05),
    "Spotify×10": (143, 417, 490_000, 3, 1.05),
    "PubMed": shaped.PUBMED_SHAPE,
    "Reddit": shaped.REDDIT_SHAPE,
}
DEFAULT_SIZES = ["thousand", "Spotify×10"]


def write_corpora(directory, size):
    corpus = shaped.generate_corpus(*SHAPES[size])
    for name, part in zip(("corpus", "train", "test"), (corpus, *corpus.split()), strict=True):
        part.save(directory / f"{name}.parquet")


def count_triplets(directory):
    Observations.from_corpus(Corpus.load(directory / "train.parquet")).save(directory / "observations.npz")


def fit_restart(directory):
    model = IMMSBM(N_CLUSTERS, n_init=1, smoothing=5, n_jobs=1)
    model.fit(Observations.load(directory / "observations.npz")).save(directory / "model.npz")


def evaluate_restart(directory):
    model, test = load(directory / "model.npz"), Corpus.load(directory / "test.parquet")
    EvaluationSet(test, model.inputs_, model.outputs_).compute_metrics(model.model_)


def interpret_restart(directory):
    interpret_model(load(directory / "model.npz").model_, Observations.load(directory / "observations.npz"))


def run_interaction_test(directory):
    interaction_test(Corpus.load(directory / "corpus.parquet"), n_jobs=1)


def measure_stage(stage, *arguments):
    """Return the CPU seconds and the peak memory in GB."""
    with threadpool_limits(1):
        start = time.process_time()
        stage(*arguments)
    return time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def measure_in_subprocess(stage, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure_stage, stage, *arguments).result()


def measure_library(directory):
    for stage in (count_triplets, fit_restart, evaluate_restart, interpret_restart, run_interaction_test):
        yield stage.__name__, *measure_in_subprocess(stage, directory)


def measure_workflow(directory):
    command = [sys.executable, "-m", "interplay", "run", "corpus.parquet", "--out", "study", "--cores", "1"]
    subprocess.run(
        [*command, "--clusters", str(N_CLUSTERS)], cwd=directory, check=True, stdout=subprocess.DEVNULL
    )
    for path in sorted(directory.glob("study/**/benchmarks/*.tsv"), key=lambda path: path.stat().st_mtime):
        job = pd.read_csv(path, sep="\t").iloc[0]
        yield path.stem, job["s"], job["max_rss"] / 1000


def run_benchmark(arguments):
    measure_stages = measure_workflow if "--workflow" in arguments else measure_library
    print("| Size | Stage | Seconds | GB |\n|---|---|---|---|")
    for size in [argument for argument in arguments if argument != "--workflow"] or DEFAULT_SIZES:
        with tempfile.TemporaryDirectory() as directory:
            measure_in_subprocess(write_corpora, Path(directory), size)
            for stage, seconds, gigabytes in measure_stages(Path(directory)):
                print(f"| {size} | {stage} | {seconds:.1f} | {gigabytes:.1f} |", flush=True)


if __name__ == "__main__":
    run_benchmark(sys.argv[1:])
