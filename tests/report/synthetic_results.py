"""Synthetic result tables of any shape, with labels that are hard to display."""

from itertools import product

import numpy as np
import pandas as pd

from interplay.blockmodel.fitted import get_model_name
from interplay.io.files import write_json
from interplay.io.results import write_result
from interplay.report.paper import NAIVE, UPPER_LIMIT
from interplay.report.results import METRIC_TITLES, NO_INTERACTION

LABELS = [
    "a$ap_rocky",
    "ty_dolla_$ign",
    "</script><b id=injected>&amp;",
    "周杰伦 と 방탄소년단",
    "Björk",
    "=1+1",
    "007",
    "NA",
    r"_$\frac{1}$ 5% #1 ~^ \input{x}",
    "{{ 7 * 7 }}",
    "فيروز",
    "Кино",
    "Acquired immunodeficiency syndrome with Widespread complications " * 4,
]
VOCABULARY = np.array(LABELS + [f"label {index}" for index in range(47)], dtype=object)


def build_scan_tables(
    row_count=30,
    finding_count=20,
    max_order=2,
    outcome_kind="multiclass",
    verdict="interaction found",
    column_count=0,
):
    """Row i holds labels i, i + 1, ... and alternately doubles and halves the odds; q rises with i."""
    rows, orders = np.arange(row_count), np.arange(2, max_order + 1)
    is_numeric = outcome_kind == "numeric"
    effects = (-1.0) ** rows * np.log(2) * (1 + rows / max(row_count, 1))
    transform_effects = np.array if is_numeric else np.exp
    q_values = np.where(rows < finding_count, 0.001 + 0.09 * rows / max(finding_count, 1), 0.5)
    combinations = pd.DataFrame({"combination": rows + 7, "order": np.resize(orders, row_count)})
    for position in range(max_order):
        labels = VOCABULARY[(rows + position * (1 + rows // len(VOCABULARY))) % len(VOCABULARY)]
        combinations[f"input_{position + 1}"] = pd.Series(labels).where(combinations["order"] > position)
    has_one_output = outcome_kind in ("binary", "numeric")
    combinations = combinations.assign(
        output="relapse" if has_one_output else VOCABULARY[(rows + max_order) % 10],
        records=100 + rows,
        observed=40.0,
        expected=25.0,
        estimate=transform_effects(effects),
        low=transform_effects(effects - 0.5),
        high=transform_effects(effects + 0.5),
        p_value=q_values / 10,
        q_value=q_values,
    )
    cells = [
        (row.combination, "".join(pattern), 100, 0.1 * (index + 1), 0.25)
        for row in combinations.head(10).itertuples()
        for index, pattern in enumerate(product("-+", repeat=row.order))
    ]
    cells = pd.DataFrame(cells, columns=["combination", "pattern", "records", "rate", "expected_rate"])
    columns = pd.DataFrame(
        VOCABULARY[np.column_stack(np.triu_indices(column_count, 1))], columns=["column_1", "column_2"]
    )
    column_q_values = np.geomspace(1e-12, 1, len(columns))
    gain = np.nan if verdict == "too little data to tell" else 0.05
    # fmt: off
    tests = {
        "order": orders, "verdict": verdict, "p_value": 0.001, "scale": "additive" if is_numeric else "odds",
        "outcome_kind": outcome_kind, "detectable_effect": 1.8, "gain": gain, "low": gain - 0.01,
        "high": gain + 0.01, "unit": "record", "records": 1234, "tests": row_count, "findings": finding_count,
        "p_scan": 0.001, "p_columns": np.nan, "p_weak": 0.5, "notes": "The gain used a sample."}
    return {
        "interaction_test": pd.DataFrame(tests),
        "combinations": combinations,
        "cells": cells.assign(low=cells["rate"] - 0.05, high=cells["rate"] + 0.05),
        "columns": columns.assign(
            order=2, output="relapse", statistic=66.7, df=3,
            p_value=column_q_values, q_value=column_q_values),
    }
    # fmt: on


def write_corpus_results(directory, n_clusters=3, synthetic=False, **scan_options):
    rng = np.random.default_rng(0)
    tables = build_scan_tables(**scan_options)
    orders = [1, *tables["interaction_test"]["order"]]
    grid = sorted({max(n_clusters // 2, 1), n_clusters})
    fits = pd.DataFrame(product(orders, grid), columns=["order", "clusters"])
    is_chosen = fits["clusters"] == n_clusters
    scores = [(NAIVE, None, None, None, 0.2, None)]
    scores += [(name, None, None, None, 0.7, None) for name in (NO_INTERACTION, UPPER_LIMIT)]
    for order, count in fits.to_numpy():
        scores.append(
            (get_model_name(order), order, count, "mean", 0.1 * order + 0.3 * count / n_clusters, 0.01)
        )
    theta = rng.dirichlet([1 / n_clusters] * n_clusters, len(VOCABULARY))
    cluster_names = [" / ".join(np.roll(VOCABULARY, -cluster)[:3]) for cluster in range(n_clusters)]
    first, second = np.indices((n_clusters, n_clusters)).reshape(2, -1)
    # fmt: off
    tables |= {
        "data": {"what": ["records dropped: no output", "records", "inputs", "outputs"],
            "count": [9, 1234, 60, 10], "paper": None},
        "prediction": {"model": ["Saved model", "No interaction", "Frequency"], "log_loss": [0.4, 0.5, 0.9],
            "hit_at_1": 0.8, "reciprocal_rank": 0.9, "roc_auc": 0.75, "brier_score": 0.125},
        "calibration": {"records": 10, "predicted": [0.1, 0.5], "observed": [0.2, 0.4]},
        "metrics": pd.DataFrame(scores, columns=["model", "order", "clusters", "runs", "value", "deviation"])
            .merge(pd.Series(list(METRIC_TITLES), name="metric"), how="cross"),
        "selection": fits.assign(
            log_likelihood=-1e6 / fits["clusters"], aic=2e6 / fits["clusters"], held_out=-3.0,
            converged=True, smoothing=1.0, final=is_chosen & (fits["order"] == max(orders)),
            **dict.fromkeys(["by_held_out", "by_aic", "by_elbow", "chosen", "at_edge"], is_chosen)),
        "restarts": fits.assign(converged=True),
        "traces": pd.DataFrame(
            [(order, restart, step, -1e4 / (1 + step) - restart)
             for order, restart, step in product(orders, range(2), range(9))],
            columns=["order", "restart", "pass", "objective"]),
        "clusters": {"cluster": range(n_clusters), "name": cluster_names, "typical_members": cluster_names,
            "share": 1 / n_clusters, "inputs": 1, "stability": np.nan},
        "inputs": {"input": VOCABULARY, "share": 1 / len(VOCABULARY), "cluster": theta.argmax(axis=1),
            "entropy": rng.random(len(VOCABULARY))},
        "memberships": pd.DataFrame(theta, pd.Index(VOCABULARY, name="input")).reset_index(),
        "cluster_interactions": {"cluster_1": first, "cluster_2": second,
            "v": np.where(first + second == 3, np.nan, rng.normal(0, 0.1, len(first)))},
    }
    write_json(directory / "evaluation.json", {
        "synthetic": synthetic, "blend_weights": {"IMMSBM": 1.0}, "test_records": 123,
        "records_with_unseen_inputs": 4, "records_with_unseen_outputs": 5, "answer_items_left_out": 6,
        "share_of_pairs_unseen": 0.25, "share_of_pair_weight_unseen": 0.125})
    write_json(directory / "interpretation.json", {
        "v_bar": 0.8, "entropy": 0.3, "mmsbm_distance": 0.1, "frequency_distance": 0.5,
        "pair_path": {"inputs": [LABELS[8], LABELS[-1]], "memberships": theta[:2].tolist(),
            "outputs": LABELS[-8:], "p": rng.random((8, n_clusters, n_clusters)).tolist(),
            "together": rng.random(8).tolist(), "virality": rng.random((2, 8)).tolist()}})
    # fmt: on
    for name, table in tables.items():
        write_result(directory / f"{name}.tsv", pd.DataFrame(table))
    return directory


def write_network_results(directory, ridge_f1=60.0, shuffled_f1=60.0, responds=True):
    edges = pd.DataFrame({"source": LABELS[:-2], "target": LABELS[1:-1]})
    scores = ["node_accuracy", "node_f1", "edge_accuracy", "relay_f1", "psc", "train_seconds"]
    rows = {"model": ["spin", "spin_shuffled", "ridge", "spin"], "origin": [*["measured"] * 3, "paper"]}
    metrics = pd.DataFrame(rows | {name: [60.5, shuffled_f1, ridge_f1, 47.1] for name in scores})
    metrics = metrics.assign(**{f"{name}_sd": [0.4, 0.4, 0.4, np.nan] for name in scores[:-1]})
    differences = metrics[1:3].melt("model", ["node_f1", "relay_f1"], "metric")
    mean_difference = 60.5 - differences.pop("value")
    differences = differences.assign(
        difference=mean_difference, low=mean_difference - 1, high=mean_difference + 1
    )
    response_rows = [("true", LABELS[n], n + 1, LABELS[n - 1] if n else None) for n in range(5)]
    response_rows += [("predicted", LABELS[0], 1, None), ("predicted", LABELS[-1], 2, None)]
    responses = pd.DataFrame(
        response_rows if responds else [], columns=["response", "node", "order", "parent"]
    )
    tables = {
        "metrics": metrics,
        "differences": differences,
        "inference": metrics.head(1),
        "edges": edges,
        "ranking": edges.assign(spin=np.linspace(1, 0, len(edges))),
        "precision": pd.DataFrame(columns=["method", "origin", "top_percent", "precision"]),
        "responses": responses.assign(example="median", action=LABELS[8], node_f1=28.6),
    }
    for name, table in tables.items():
        write_result(directory / f"{name}.tsv", table)
    sizes = dict.fromkeys(["nodes", "edges", "actions", "features", "active_percent", "folds"], 5)
    metadata = {
        "synthetic": False,
        "paper": "memeS",
        "realigned": False,
        "directed": False,
        "duality_gap": 0.1,
    }
    metadata["neighbour_correlation"] = {"observed": 0.3, "shuffled": 0.01, "p_value": 0.001}
    write_json(
        directory / "summary.json", sizes | metadata | {"settings": {"C": 1}, "dropped": {"self-loops": 2}}
    )
    return directory
