"""Held-out log loss and fitting time of the blend on data with interactions, beside three tuned peers.

Needs INTERPLAY_DATA. `--cache DIRECTORY` keeps the peers' results between runs.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from itertools import product
from pathlib import Path

import joblib
import lightgbm
import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import MultiLabelBinarizer, PolynomialFeatures
from threadpoolctl import threadpool_limits
from timing import BASELINE_COMMIT, get_baseline_source

DATASETS = ("kr-vs-kp", "tic-tac-toe", "poker", "connect-4", "titanic", "gametes-2way")
MIN_CLASS_ROWS, MAX_CONNECT_4_ROWS = 30, 15_000

# Both releases run this script, so they get the same lists and the same clock.
BLEND_SCRIPT = """
import json, sys, time
from interplay import Corpus, fit_blend
train, test = (Corpus.from_lists(*part) for part in json.load(sys.stdin))
fit_blend(train.take(slice(0, 40)), n_jobs=1)  # Loads the compiled kernels.
start = time.process_time()
blend = fit_blend(train, n_jobs=1)
seconds = time.process_time() - start
print(json.dumps([-blend.score(test), seconds]))
"""


def load_split(name, seed):
    """The messages and answers of the training rows, and of a random fifth for testing."""
    table = pd.read_csv(Path(os.environ["INTERPLAY_DATA"], "known", f"{name}.tsv.gz"), sep="\t", dtype=str)
    if name == "connect-4":
        table = table.sample(MAX_CONNECT_4_ROWS, random_state=seed)
    outcome = table.columns[-1]
    table = table[table.groupby(outcome)[outcome].transform("size") >= MIN_CLASS_ROWS]
    if "inputs" in table:
        messages = table["inputs"].str.split("; ").tolist()
    else:
        messages = [
            [f"{key}={value}" for key, value in row.items()] for row in table.iloc[:, :-1].to_dict("records")
        ]
    parts = train_test_split(messages, table[outcome].tolist(), test_size=0.2, random_state=seed)
    return parts[::2], parts[1::2]


def fit_lightgbm(x, y, train_rows, validation_rows):
    """Choose the tree size, the leaf size and the rounds on the validation rows, then refit on all."""
    x, models = x.toarray(), []
    for leaf_count, leaf_size in product((7, 31), (5, 20)):
        model = lightgbm.LGBMClassifier(
            n_estimators=2000, num_leaves=leaf_count, min_child_samples=leaf_size, n_jobs=1, verbose=-1
        )
        validation = {"eval_X": x[validation_rows], "eval_y": y[validation_rows]}
        stopping = lightgbm.early_stopping(30, verbose=False)
        models.append(model.fit(x[train_rows], y[train_rows], **validation, callbacks=[stopping]))
    best = min(models, key=lambda model: min(model.best_score_["valid_0"].values()))
    return best.set_params(n_estimators=best.best_iteration_).fit(x, y)


def fit_logistic(x, y, train_rows, validation_rows):
    """Raise C until the validation loss rises, then refit on all rows."""
    model, losses = LogisticRegression(max_iter=1000, tol=1e-5, warm_start=True), {}
    for c in np.logspace(-3, 4, 15):
        model.set_params(C=c).fit(x[train_rows], y[train_rows])
        losses[c] = log_loss(
            y[validation_rows], model.predict_proba(x[validation_rows]), labels=model.classes_
        )
        if losses[c] > min(losses.values()):
            break
    return model.set_params(C=min(losses, key=losses.get)).fit(x, y)


@threadpool_limits.wrap(1)
def score_peer(peer, name, seed):
    """The test log loss, and the CPU seconds of tuning and fitting."""
    (messages, answers), (test_messages, test_answers) = load_split(name, seed)
    encoder = MultiLabelBinarizer(sparse_output=True).fit(messages + test_messages)
    x, test_x = (encoder.transform(part).astype(float) for part in (messages, test_messages))
    if peer == "Logistic with pairs":
        x, test_x = map(PolynomialFeatures(interaction_only=True).fit(x).transform, (x, test_x))
    rows = train_test_split(np.arange(len(answers)), test_size=0.15, random_state=seed, stratify=answers)
    classes, y = np.unique(answers, return_inverse=True)
    start = time.process_time()
    model = (fit_lightgbm if peer == "LightGBM" else fit_logistic)(x, y, *rows)
    seconds = time.process_time() - start
    return log_loss(test_answers, model.predict_proba(test_x), labels=classes), seconds


def score_blend(source, name, seed):
    """The same for the blend of the package in `source`."""
    output = subprocess.check_output(
        [sys.executable, "-c", BLEND_SCRIPT],
        input=json.dumps(load_split(name, seed)).encode(),
        env=os.environ | {"PYTHONPATH": str(source)},
    )
    return json.loads(output)


def run_benchmark():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="*", default=DATASETS)
    parser.add_argument("--seed", type=int, default=0, help="the seed of the test split")
    parser.add_argument("--cache")
    arguments = parser.parse_args()
    cache, results = joblib.Memory(arguments.cache, verbose=0).cache, {}
    for name in arguments.datasets:
        split = name, arguments.seed
        results[name] = {
            "LightGBM": cache(score_peer)("LightGBM", *split),
            "Logistic with pairs": cache(score_peer)("Logistic with pairs", *split),
            BASELINE_COMMIT: cache(score_blend)(get_baseline_source(), *split),
            "Blend": score_blend(Path(__file__).parents[1] / "src", *split),
        }
    table = pd.DataFrame(results).T
    losses, seconds = (table.map(lambda result, index=index: result[index]) for index in (0, 1))
    losses.loc["Geometric mean"] = np.exp(np.log(losses).mean())
    print("| Data |", " | ".join(table.columns), "|\n" + "|---" * (table.shape[1] + 1) + "|")
    for name, row in losses.iterrows():
        print(f"| {name} |", " | ".join(f"{loss:.4f}" for loss in row), "|")
    print("| CPU seconds, in total |", " | ".join(f"{total:.1f}" for total in seconds.sum()), "|")


if __name__ == "__main__":
    run_benchmark()
