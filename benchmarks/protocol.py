"""The paper's protocol at PubMed's size, beside the first release: python benchmarks/protocol.py

Runs plain, unsmoothed restarts to convergence at each of the nine cluster counts, on synthetic data. One
restart at every count takes about five CPU minutes. The releases run equal seeds at the same time on one
core, so that a change in the machine's speed affects both.
"""

import argparse
import json
import os
import pickle
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

import pandas as pd
import shaped

from interplay import Observations
from interplay.blockmodel.tree import Tree

CLUSTER_COUNTS = (3, 5, 10, 15, 20, 25, 30, 40, 50)
PROTOCOL_RESTARTS = 100


def fit_restart(tree, n_clusters, index, max_iter):
    from interplay.blockmodel.em import EMOptions
    from interplay.blockmodel.fitting import fit_block_model

    options = EMOptions(max_iter, accelerate=False)
    return fit_block_model(tree, n_clusters, restarts=range(index, index + 1), options=options).history[0]


def fit_baseline_restart(tree, n_clusters, index, max_iter):
    from interplay.blockmodel.restarts import fit_restarts

    from interplay.blockmodel.em import Schedule
    from interplay.blockmodel.step import Step

    schedule = Schedule(max_iter, accelerate=False)
    return fit_restarts(Step(tree, n_clusters, 0), schedule, 0, range(index, index + 1)).history[0]


def serve_requests(release, path):
    """Run a restart for each line "N_CLUSTERS INDEX MAX_ITER" of standard input."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    fit_function = fit_baseline_restart if release == "baseline" else fit_restart
    tuples, counts, n_inputs = pickle.loads(Path(path).read_bytes())
    labels = (pd.RangeIndex(size).astype(str) for size in (n_inputs, counts.shape[1]))
    tree = Tree.from_observations(Observations(tuples, counts, counts.sum(axis=1), *labels))
    for n_clusters in CLUSTER_COUNTS:
        fit_function(tree, n_clusters, 0, 0)  # Compiles the kernel for this width.
    for line in sys.stdin:
        start = time.process_time()
        restart = fit_function(tree, *map(int, line.split()))
        result = {"seconds": time.process_time() - start, "passes": len(restart.trace) - 1}
        print(json.dumps(result | {"log_likelihood": restart.log_likelihood}), flush=True)


def start_worker(release, path, **environment):
    command, pipe = [sys.executable, __file__, "--worker", release, path], subprocess.PIPE
    environment = os.environ | environment | {"OMP_NUM_THREADS": "1"}
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=environment)


def run_restarts(workers, arguments):
    """Yield a record for each restart of each release, and log it to standard error."""
    for index, n_clusters in product(range(arguments.restarts), CLUSTER_COUNTS):
        releases = list(workers) if index < arguments.baseline_restarts else ["current"]
        for release in releases:
            print(n_clusters, index, arguments.max_iter, file=workers[release].stdin, flush=True)
        for release in releases:
            record = {"release": release, "T": n_clusters, "restart": index}
            record |= json.loads(workers[release].stdout.readline())
            print(json.dumps(record), file=sys.stderr, flush=True)
            yield record


def print_tables(results):
    current, baseline = (
        results[results["release"] == release].drop(columns="release").set_index(["T", "restart"])
        for release in ("current", "baseline")
    )
    paired_runs = current.loc[baseline.index]
    table = current.groupby("T").agg({"passes": "mean", "seconds": "mean", "log_likelihood": "max"})
    table["speed-up"] = baseline["seconds"].groupby("T").sum() / paired_runs["seconds"].groupby("T").sum()
    print("Mean passes, mean CPU seconds and best log-likelihood of a restart:")
    print(table.round(2).to_string(float_format="{:,.2f}".format))
    hours = PROTOCOL_RESTARTS * table["seconds"].sum() / 3600
    print(f"{PROTOCOL_RESTARTS} restarts at every count: {hours:.1f} CPU hours.")
    if len(baseline):
        speedup = baseline["seconds"].sum() / paired_runs["seconds"].sum()
        difference = (paired_runs["log_likelihood"] / baseline["log_likelihood"] - 1).abs().max()
        print(f"Equal seeds: {speedup:.2f} times as fast, with log-likelihoods within {difference:.0e}.")


def run_protocol(arguments):
    from timing import get_baseline_source  # It imports names that the first release lacks.

    n_inputs, n_outputs, record_count, *lengths = shaped.PUBMED_SHAPE
    corpus = shaped.generate_corpus(n_inputs, n_outputs, round(arguments.scale * record_count), *lengths)
    observations = Observations.from_corpus(corpus)
    del corpus
    print(f"{observations.total:,.0f} triplets, {observations.counts.nnz:,} distinct.", flush=True)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "observations.pickle")
        path.write_bytes(pickle.dumps((observations.tuples, observations.counts, len(observations.inputs))))
        with (
            start_worker("current", path) as current,
            start_worker("baseline", path, PYTHONPATH=str(get_baseline_source())) as baseline,
        ):
            print_tables(pd.DataFrame(run_restarts({"current": current, "baseline": baseline}, arguments)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--restarts", type=int, default=1, help="restarts at each cluster count")
    parser.add_argument(
        "--baseline-restarts", type=int, default=1, help="those that the first release repeats"
    )
    parser.add_argument(
        "--max-iter", type=int, default=1000, help="the maximum number of passes of a restart"
    )
    parser.add_argument("--scale", type=float, default=1, help="the fraction of PubMed's record count")
    parser.add_argument("--worker", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.worker:
        serve_requests(*arguments.worker)
    else:
        run_protocol(arguments)
