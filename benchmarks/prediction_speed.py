"""Time and peak memory of the blend beside the first release, on synthetic data.

The jobs are `predict`, `long` and `optimizer`. The job `pubmed` takes minutes, and runs only if named.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import shaped
from scipy import optimize, special
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits
from timing import BASELINE_COMMIT, get_baseline_source

from interplay import load
from interplay.prediction.optimization import build_softmax_loss, minimize_ridge
from interplay.sources.example import example_corpus

CURRENT_SOURCE = Path(__file__).parents[1] / "src"
# A child's peak memory starts at its parent's, so a small intermediate process starts it.
LAUNCHER = """
import os, subprocess, sys, time
start = time.perf_counter()
process = subprocess.Popen([sys.executable, *sys.argv[1:]], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(process.pid, 0)
print(time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6)
sys.exit(bool(status))
"""
PUBMED_SCRIPT = """
import shaped
from interplay import fit_blend
fit_blend(shaped.generate_corpus(322, 4442, 15_800_000, 1.3, 1.75), n_jobs=1)
"""


def measure_python(source, directory, *arguments):
    """Run Python on the package in `source`; return its seconds and peak megabytes."""
    paths = os.pathsep.join([str(source), str(Path(__file__).parent)])
    environment = os.environ | {"PYTHONPATH": paths, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    output = subprocess.check_output(
        [sys.executable, "-c", LAUNCHER, *arguments], cwd=directory, env=environment
    )
    return tuple(map(float, output.split()))


def measure_command(source, directory, line):
    return measure_python(source, directory, "-m", "interplay", *line.split())


def print_row(job, program, seconds, megabytes=None, note=""):
    memory = "" if megabytes is None else f"{megabytes:,.0f}"
    print(f"| {job} | {program} | {seconds:.1f} | {memory} | {note} |", flush=True)


def write_example(path, row_count, seed):
    corpus = example_corpus(row_count, seed)
    columns = {"inputs": map("; ".join, corpus.messages), "outputs": map("; ".join, corpus.answers)}
    pd.DataFrame(columns).to_csv(path, index=False)


def benchmark_predict(directory):
    """Each release predicts ten outputs a row from its own model."""
    for name, row_count in {"train": 10_000, "small": 200_000, "large": 1_000_000}.items():
        write_example(directory / f"{name}.csv", row_count, seed=row_count)

    def measure_predict(source, release, name):
        return measure_command(source, directory, f"predict {release}.npz --file {name}.csv")

    for source, release in ((get_baseline_source(), "baseline"), (CURRENT_SOURCE, "current")):
        measure_command(source, directory, f"fit train.csv --out {release}.npz")
    baseline = measure_predict(get_baseline_source(), "baseline", "small")
    current = measure_predict(CURRENT_SOURCE, "current", "small")
    job = "`predict --file`, 200,000 rows"
    print_row(job, BASELINE_COMMIT, *baseline)
    print_row(job, "Interplay", *current, f"{baseline[0] / current[0]:.1f} times as fast")
    print_row(
        "`predict --file`, 1,000,000 rows", "Interplay", *measure_predict(CURRENT_SOURCE, "current", "large")
    )


def benchmark_long_messages(directory):
    """500 yes/no columns with 40% ones and an additive truth."""
    rng, train, test = np.random.default_rng(0), slice(20_000), slice(20_000, None)
    x = pd.DataFrame((rng.random((30_000, 500)) < 0.4).astype(int)).add_prefix("x")
    y = rng.random(len(x)) < special.expit((x - 0.4) @ rng.normal(0, 0.25, 500))
    x.assign(y=np.where(y, "yes", "no"))[train].to_csv(directory / "wide.csv", index=False)

    def describe_predictions(risks):
        log_loss = -np.log(np.where(y[test], risks, 1 - risks)).mean()
        return f"log loss {log_loss:.4f}, accuracy {((risks > 0.5) == y[test]).mean():.4f}"

    job, start = "Fit 20,000 × 500 columns", time.perf_counter()
    risks = LogisticRegression(max_iter=1000).fit(x[train], y[train]).predict_proba(x[test])[:, 1]
    seconds = time.perf_counter() - start
    print_row(job, "scikit-learn's logistic regression", seconds, None, describe_predictions(risks))
    usage = measure_command(CURRENT_SOURCE, directory, "fit wide.csv --inputs * --outputs y --out wide.npz")
    risks = load(directory / "wide.npz").predict_proba(x[test])["yes"].to_numpy()
    print_row(job, "Interplay", *usage, describe_predictions(risks))


def benchmark_optimizer(_):
    """Both optimisers get the same loss, preconditioner, memory and number of iterations."""
    corpus, penalty = shaped.generate_corpus(1000, 1000, 20_000, 4, 1), 3.0
    design, counts = corpus.inputs.to_count_matrix(), corpus.outputs.to_count_matrix()
    frequencies = counts.sum(axis=0) / counts.sum()
    loss = build_softmax_loss(design, counts, np.log(frequencies))
    curvature = ((design.T @ counts).toarray() + np.outer(design.sum(axis=0), frequencies)) / 2
    scales, zeros = (curvature + penalty) ** -0.5, np.zeros(curvature.shape, np.float32)

    def compute_objective(scaled):
        weights = (scaled.reshape(scales.shape) * scales).astype(np.float32)
        value, gradient = loss(weights)
        scaled_gradient = (gradient + penalty * weights) * scales
        return value + penalty * np.vdot(weights, weights) / 2, scaled_gradient.ravel()

    def run_scipy():
        options = {"maxiter": 30, "maxcor": 5, "ftol": 1e-5}
        return optimize.minimize(
            compute_objective, zeros.ravel(), jac=True, method="L-BFGS-B", options=options
        ).x

    compute_objective(zeros)  # Loads the kernel.
    optimizers = {
        "SciPy": run_scipy,
        "Interplay": lambda: minimize_ridge(loss, zeros, curvature, penalty) / scales,
    }
    for program, run in optimizers.items():
        start, solution = time.perf_counter(), run()
        seconds, note = time.perf_counter() - start, f"objective {compute_objective(solution)[0]:,.0f}"
        print_row(f"L-BFGS on {zeros.size:,} weights", program, seconds, None, note)


def benchmark_pubmed(directory):
    for source, program in ((CURRENT_SOURCE, "Interplay"), (get_baseline_source(), BASELINE_COMMIT)):
        print_row("Fit at PubMed's size", program, *measure_python(source, directory, "-c", PUBMED_SCRIPT))


JOBS = {
    "predict": benchmark_predict,
    "long": benchmark_long_messages,
    "optimizer": benchmark_optimizer,
    "pubmed": benchmark_pubmed,
}

if __name__ == "__main__":
    print("| Job | Program | Seconds | Peak MB | |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as path, threadpool_limits(1):
        for name in sys.argv[1:] or ["predict", "long", "optimizer"]:
            JOBS[name](Path(path))
