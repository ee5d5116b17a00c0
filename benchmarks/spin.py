"""The workflow's `networks` target against the first release, and the growth of inference with the network.

python benchmarks/spin.py          the default network, and two folds of memeS
python benchmarks/spin.py --full   also every network of released.yaml; the first release takes half an hour
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from timing import get_baseline_source

from interplay.networks.graph import build_graph
from interplay.networks.inference import GREEDY, CompiledInference, ReorderingInference
from interplay.networks.sdp import SDPInference

REPOSITORY = Path(__file__).resolve().parents[1]
WARM_UP = {
    "network_settings": {
        "example_network": {"source": {"nodes": 10, "actions": 20}, "folds": 2, "spin": {"max_iter": 1}}
    }
}
CASES = {
    "Default network": ([], {}),
    "memeS, two folds": (["released"], {"networks": ["memeS"], "network_settings": {"memeS": {"folds": 2}}}),
}
FULL_CASES = {"released.yaml": (["released"], {})}


def run_workflow(checkout, config_names, overlay):
    """Return the seconds of the `networks` target on one core, and SPIN's mean scores over the networks."""
    environment = os.environ | {
        "PYTHONPATH": str(checkout / "src"),
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    }
    configs = [checkout / "workflow" / "configs" / f"{name}.yaml" for name in config_names]
    command = [
        sys.executable,
        "-m",
        "snakemake",
        "networks",
        "--cores",
        "1",
        "--snakefile",
        checkout / "Snakefile",
    ]
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "overlay.yaml").write_text(yaml.safe_dump(overlay))
        start_time = time.perf_counter()
        subprocess.run(
            [*command, "--configfile", *configs, "overlay.yaml"],
            cwd=directory,
            env=environment,
            check=True,
            capture_output=True,
        )
        seconds = time.perf_counter() - start_time
        metrics = pd.concat(
            pd.read_csv(path, sep="\t") for path in Path(directory).glob("results/*/metrics.tsv")
        )
    return seconds, metrics.query("model == 'spin' and origin == 'measured'")[["node_f1", "relay_f1"]].mean()


def print_workflow_table(cases):
    checkouts = [get_baseline_source().parent, REPOSITORY]
    for checkout in checkouts:
        run_workflow(checkout, [], WARM_UP)  # Compile the kernels.
    print("| `snakemake networks`, one core | First release (s) | Now (s) | Speed-up | Node F1 | Relay F1 |")
    print("|---|--:|--:|--:|--:|--:|")
    for title, case in cases.items():
        (old_seconds, old_scores), (seconds, scores) = (
            run_workflow(checkout, *case) for checkout in checkouts
        )
        changes = " | ".join(f"{old:.1f} → {new:.1f}" for old, new in zip(old_scores, scores, strict=True))
        print(f"| {title} | {old_seconds:.1f} | {seconds:.1f} | {old_seconds / seconds:.1f} | {changes} |")


def measure_inference(infer, score_rows):
    """Return the median seconds of one inference."""
    ranks, durations = np.empty(infer.graph.n_nodes, np.int32), []
    for scores in score_rows:
        start_time = time.perf_counter()
        infer(scores, ranks)
        durations.append(time.perf_counter() - start_time)
    return np.median(durations)


def print_inference_table():
    rng = np.random.default_rng(0)
    print("| Edges (mean degree 8) | Greedy (ns per edge) | Greedy and reordering | SDP |\n|--:|--:|--:|--:|")
    for n_edges in (1_000, 10_000, 100_000):
        graph = build_graph(rng.integers(n_edges // 4, size=(n_edges, 2)), n_edges // 4)
        # Fresh scores for each call, or the branch predictor would memorise a small graph.
        score_rows = rng.standard_normal((500_000 // n_edges, graph.n_scores), np.float32)
        greedy = CompiledInference(graph, GREEDY)
        durations = [
            measure_inference(greedy, score_rows),
            measure_inference(ReorderingInference(graph, greedy, averages_directions=True), score_rows),
            measure_inference(SDPInference(graph, seed=0), score_rows[:3]),
        ]
        print(f"| {n_edges:,} |", " | ".join(f"{1e9 * seconds / n_edges:,.0f}" for seconds in durations), "|")


if __name__ == "__main__":
    print_workflow_table(CASES | (FULL_CASES if "--full" in sys.argv else {}))
    print()
    print_inference_table()
