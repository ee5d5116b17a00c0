"""The interaction scan beside its peers, on synthetic corpora with planted pairs.

    python benchmarks/scan.py            time, against statsmodels and InterpretML
    python benchmarks/scan.py power      true and false pairs, against those, vigipy and the first release
    python benchmarks/scan.py PubMed     the scan at full size, against the first release's test (or: Reddit)

Times are processor seconds on one thread, unless a column says otherwise.
"""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import shaped
from scipy import stats
from threadpoolctl import threadpool_limits
from timing import get_baseline_source

from interplay import scan_interactions
from interplay.sources.simulations import PLANTED_COUNT, simulate_planted_pairs

RECORD_COUNT, FALSE_DISCOVERY_RATE = 10_000, 0.1
KEY = ["input_1", "input_2", "output"]
FULL_SIZES = {"PubMed": shaped.PUBMED_SHAPE, "Reddit": shaped.REDDIT_SHAPE}
#: The peers of each scale and number of outputs.
POWER_KINDS = {
    ("odds", 1): ["statsmodels", "InterpretML"],
    ("independent", 1): ["statsmodels", "InterpretML"],
    ("independent", 12): ["vigipy"],
    ("softmax", 5): [],
    ("average", 1): [],
}
FIRST_POWER_SEED, POWER_CORPORA = 2000, 12
# Runs under either release. Its arguments are files of arrays; it writes the pairs beside each.
TEST_SCRIPT = """
import resource, sys, time
import numpy as np, pandas as pd
import interplay
from interplay import Corpus
from interplay.corpus.lists import LabelLists
for path in sys.argv[1:]:
    arrays = list(np.load(path).values())
    sides = [LabelLists(*arrays[start : start + 2], pd.Index(arrays[start + 2])) for start in (0, 3)]
    wall, cpu = time.perf_counter(), time.process_time()
    corpus = Corpus(*sides)
    if hasattr(interplay, "scan_interactions"):
        pairs, record_count = interplay.scan_interactions(corpus), len(corpus)
    else:
        result = interplay.interaction_test(corpus)
        pairs, record_count = result.pairs, result.records
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    pairs.to_csv(path + ".csv")
print(record_count, wall, cpu, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6)
"""


def print_table(rows):
    table = pd.DataFrame(rows).fillna("")
    for cells in (table.columns, ["---"] * table.shape[1], *table.to_numpy()):
        print("|", " | ".join(map(str, cells)), "|")
    print(flush=True)


def convert_to_arrays(corpus):
    return corpus.inputs.to_count_matrix().toarray().astype(float), corpus.outputs.codes.astype(float)


def tabulate_pairs(corpus, pairs):
    labels = corpus.inputs.labels
    return pd.DataFrame([(labels[i], labels[j], "out01") for i, j in pairs], columns=KEY)


def run_interplay(corpus):
    return scan_interactions(corpus, n_jobs=1).query("q_value < @FALSE_DISCOVERY_RATE")


def run_statsmodels(corpus, max_score_p_value=1.0):
    """Run a likelihood-ratio test for each pair whose score test has a p-value below the given one."""
    from statsmodels.discrete.discrete_model import Logit

    presence, events = convert_to_arrays(corpus)
    design = np.column_stack([np.ones(len(events)), presence])
    null = Logit(events, design).fit(disp=False)
    pairs = np.argwhere(np.triu(presence.T @ presence, 1) >= 5)
    products = presence[:, pairs[:, 0]] * presence[:, pairs[:, 1]]
    p_values, candidates = np.ones(len(pairs)), np.arange(len(pairs))
    if max_score_p_value < 1:
        weights = null.predict() * (1 - null.predict())
        cross = (design.T * weights) @ products
        variances = weights @ products - (cross * (null.cov_params() @ cross)).sum(axis=0)
        score_p_values = stats.chi2.sf((null.resid_response @ products) ** 2 / variances, 1)
        candidates = np.flatnonzero(score_p_values < max_score_p_value)
    for index in candidates:
        model = Logit(events, np.column_stack([design, products[:, index]])).fit(
            disp=False, warn_convergence=False
        )
        p_values[index] = stats.chi2.sf(2 * (model.llf - null.llf), 1)
    return tabulate_pairs(corpus, pairs[stats.false_discovery_control(p_values) < FALSE_DISCOVERY_RATE])


def run_interpretml(corpus):
    """Rank pairs by FAST after a main-effects fit. With no error control, it is told how many are true."""
    from interpret.glassbox import ExplainableBoostingClassifier
    from interpret.utils import measure_interactions

    presence, events = convert_to_arrays(corpus)
    main_effects = ExplainableBoostingClassifier(interactions=0, outer_bags=1, n_jobs=1).fit(presence, events)
    ranking = measure_interactions(presence, events, init_score=main_effects)
    return tabulate_pairs(corpus, [pair for pair, _ in ranking[:PLANTED_COUNT]])


def run_vigipy(corpus):
    from vigipy import convert_ddi, score_ddi

    answers = [answer or ["no event"] for answer in corpus.answers]
    reports = pd.DataFrame({"name": corpus.messages, "AE": answers}).explode("name").explode("AE")
    result = score_ddi(convert_ddi(reports.reset_index(names="report_id")), interaction_model="additive")
    signals = result.all_signals.query("fdr < @FALSE_DISCOVERY_RATE and `Adverse Event` != 'no event'")
    return signals[["Drug_1", "Drug_2", "Adverse Event"]].set_axis(KEY, axis=1)


PEERS = {
    "statsmodels": partial(run_statsmodels, max_score_p_value=0.05),
    "InterpretML": run_interpretml,
    "vigipy": run_vigipy,
}


def run_in_subprocess(corpora, source=None):
    """Run the scan, or the test in `source`; return each corpus's findings, and the last one's costs."""
    with tempfile.TemporaryDirectory() as directory:
        paths = [Path(directory, f"{index}.npz") for index in range(len(corpora))]
        for path, corpus in zip(paths, corpora, strict=True):
            sides = [
                (side.codes, side.offsets, np.array(side.labels, str))
                for side in (corpus.inputs, corpus.outputs)
            ]
            np.savez(path, *sides[0], *sides[1])
        environment = os.environ | ({"PYTHONPATH": str(source)} if source else {})
        output = subprocess.check_output(
            [sys.executable, "-W", "ignore", "-c", TEST_SCRIPT, *paths], env=environment, text=True
        )
        tables = [pd.read_csv(f"{path}.csv").query("q_value < @FALSE_DISCOVERY_RATE") for path in paths]
    return tables, [float(value) for value in output.split()]


def measure_seconds(function, corpus, repeats):
    times = []
    for _ in range(repeats):
        start = time.process_time()
        function(corpus)
        times.append(time.process_time() - start)
    return min(times)


def compare_speed():
    corpus = simulate_planted_pairs("odds", RECORD_COUNT, 0)[0]
    seconds = {
        "scan_interactions": measure_seconds(run_interplay, corpus, 10),
        "statsmodels, a likelihood-ratio test for each pair": measure_seconds(run_statsmodels, corpus, 1),
        "InterpretML, main effects and FAST": measure_seconds(run_interpretml, corpus, 2),
    }
    print_table(
        {
            "10,000 records, 40 inputs": name,
            "Seconds": f"{value:.3g}",
            "Ratio": f"{value / min(seconds.values()):.0f}",
        }
        for name, value in seconds.items()
    )


def compare_power():
    """Count each method's true and false findings, on the kinds of corpus that it supports."""
    rows = []
    for (scale, event_count), peers in POWER_KINDS.items():
        seeds = range(FIRST_POWER_SEED, FIRST_POWER_SEED + POWER_CORPORA)
        corpora, truths = zip(
            *(simulate_planted_pairs(scale, RECORD_COUNT, seed, event_count) for seed in seeds), strict=True
        )
        findings = {"Interplay": [*map(run_interplay, corpora)]}
        findings["First release"] = run_in_subprocess(corpora, get_baseline_source())[0]
        findings |= {name: [*map(PEERS[name], corpora)] for name in peers}
        # A pair that raises one class lowers the others, so classes do not tell true pairs from false ones.
        key = KEY if event_count > 1 and scale != "softmax" else KEY[:2]
        row = {"Scale": scale, "Outputs": event_count, "Planted": PLANTED_COUNT * len(corpora)}
        for name, tables in findings.items():
            tables = [table[key].drop_duplicates() for table in tables]
            true_count = sum(len(table.merge(truth)) for table, truth in zip(tables, truths, strict=True))
            row[name] = f"{true_count} true, {sum(map(len, tables)) - true_count} false"
        rows.append(row)
    print_table(rows)


def compare_full_size(name):
    small, corpus = shaped.generate_corpus(20, 20, 1000, 3, 2), shaped.generate_corpus(*FULL_SIZES[name])
    rows = []
    for title, source in (("First release", get_baseline_source()), ("This release", None)):
        records, wall, cpu, memory = run_in_subprocess([small, corpus], source)[1]  # The small one compiles.
        costs = {
            "Seconds, all cores": f"{wall:.0f}",
            "Processor seconds": f"{cpu:.0f}",
            "GB": f"{memory:.1f}",
        }
        rows.append({name: title, "Records tested": f"{records:,.0f}", **costs})
    print_table(rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    mode = sys.argv[1] if len(sys.argv) > 1 else "speed"
    with threadpool_limits(1):
        if mode == "speed":
            compare_speed()
        elif mode == "power":
            compare_power()
        else:
            compare_full_size(mode)
