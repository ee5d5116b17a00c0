"""A network study as tidy tables. Rows whose `origin` is `paper` are quoted, not measured."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from interplay.io.files import PathLike, write_json
from interplay.io.results import write_result
from interplay.networks import published_results
from interplay.networks.cross_validation import ModelScores, cross_validate_model
from interplay.networks.data import NetworkData
from interplay.networks.estimator import SPIN, fit_spin
from interplay.networks.graph import Graph
from interplay.networks.influence import rank_arcs
from interplay.networks.metrics import compute_precision_at_k
from interplay.runtime.parameters import check_parameters
from interplay.runtime.progress import track_progress
from interplay.runtime.resources import get_thread_count
from interplay.settings.networks import (
    CONTROL_MODEL,
    DEFAULT_MODELS,
    EVALUATION_CONSTRAINTS,
    list_compared_models,
)

SUMMARY_VERSION = 1
TOP_PERCENTS = np.arange(10, 101, 10)
INFERENCE_MODELS = ("spin", "spin_activation", "spin_sdp")
COMPARED_METRICS = ("node_f1", "relay_f1")
CONFIDENCE_LEVEL = 0.95
N_PERMUTATIONS = 999


@dataclass(frozen=True)
class NetworkStudy:
    """The results of `evaluate_network`.

    Attributes
    ----------
    tables : dict of str to pandas.DataFrame
        Each result table, by its file name without `.tsv`.
    summary : dict
        The content of summary.json.
    model : SPIN
        Fitted on all actions.
    """

    tables: dict[str, pd.DataFrame]
    summary: dict[str, Any]
    model: SPIN

    def save(self, directory: PathLike) -> None:
        """Write the tables, summary.json and model.npz to `directory`."""
        for name, table in self.tables.items():
            write_result(Path(directory, f"{name}.tsv"), table)
        write_json(Path(directory, "summary.json"), self.summary)
        self.model.save(Path(directory, "model.npz"))


def evaluate_network(
    data: NetworkData,
    models: Sequence[str] = tuple(DEFAULT_MODELS),
    *,
    folds: int = 5,
    random_state: int = 0,
    n_jobs: int | None = None,
    **spin_parameters: Any,
) -> NetworkStudy:
    """Cross-validate SPIN beside its shuffled-graph control and other models, and rank the arcs.

    Parameters
    ----------
    data : NetworkData
        What `read_network` returns.
    models : sequence of str
        The models to add to `spin` and `spin_shuffled`.
    folds : int, default=5
    random_state : int, default=0
    n_jobs : int, optional
        The number of threads; all cores by default. It changes no result.
    **spin_parameters
        Parameters of `SPIN`.

    Returns
    -------
    study : NetworkStudy
    """
    check_parameters(EVALUATION_CONSTRAINTS, folds=folds, random_state=random_state, n_jobs=n_jobs)
    for model in models:
        check_parameters(EVALUATION_CONSTRAINTS, model=model)
    model_scores = [
        cross_validate_model(data, model, spin_parameters, folds, random_state, get_thread_count(n_jobs))
        for model in track_progress(list_compared_models(models), "Cross-validating")
    ]
    return build_study(data, model_scores, spin_parameters, random_state)


def build_study(
    data: NetworkData, model_scores: list[ModelScores], spin_parameters: dict[str, Any], seed: int
) -> NetworkStudy:
    """Fit SPIN on all actions, rank the arcs, and tabulate `model_scores`, which must include `spin`."""
    model = fit_spin(data, random_state=seed, **spin_parameters)
    summary = {
        "format_version": SUMMARY_VERSION,
        **data.origin.to_state(),
        "directed": data.graph.directed,
        "nodes": data.graph.n_nodes,
        "edges": len(data.graph.edges),
        "actions": int(data.has_features.sum()),
        "features": model.n_features_in_,
        "active_percent": 100 * float((data.times > 0)[data.has_features].mean()),
        "neighbour_correlation": compute_neighbour_correlation(data.graph, data.times > 0, seed),
        "folds": len(model_scores[0].fold_settings),
        "seed": seed,
        "tune_for": model.tune_for,
        "settings": model.settings_,
        "passes": model.n_iter_,
        "duality_gap": model.duality_gap_,
    }
    return NetworkStudy(_tabulate_scores(data, model_scores) | tabulate_ranking(data, seed), summary, model)


def tabulate_ranking(data: NetworkData, seed: int) -> dict[str, pd.DataFrame]:
    """Return the `ranking` of the arcs by SPIN's score, and its `precision` where the true arcs are known."""
    arc_scores = rank_arcs(data.graph, data.times, seed)
    ranking = _label_pairs(data, data.graph.arcs).assign(**arc_scores)
    curves = {}
    if data.true_arcs is not None:
        ranking["true_arc"] = data.true_arcs
        for method, scores in arc_scores.items():
            curves[method, "measured"] = 100 * compute_precision_at_k(
                scores, data.true_arcs, TOP_PERCENTS / 100
            )
        for method, curve in _get_published_results(published_results.TABLE_2, data).items():
            curves[method, "paper"] = curve
    points = [
        (method, origin, top_percent, precision)
        for (method, origin), curve in curves.items()
        for top_percent, precision in zip(TOP_PERCENTS, curve, strict=True)
    ]
    return {
        "ranking": ranking.sort_values("spin", ascending=False, kind="stable"),
        "precision": pd.DataFrame(points, columns=["method", "origin", "top_percent", "precision"]),
    }


def compare_models(model_scores: list[ModelScores]) -> pd.DataFrame:
    """Estimate by how many points `spin` exceeds each other model, from the paired differences of the folds.

    Folds share training data, so the t interval has Nadeau and Bengio's (2003) correction. Against the
    control it is a prediction interval: the real graph is one draw, while each fold has its own shuffle.
    """
    fold_metrics = {scores.model: pd.DataFrame(scores.fold_metrics) for scores in model_scores}
    spin_metrics = fold_metrics.pop("spin")
    n_folds = len(spin_metrics)
    critical_value = stats.t.ppf((1 + CONFIDENCE_LEVEL) / 2, n_folds - 1)
    rows = []
    for model, metrics in fold_metrics.items():
        variance_factor = 1 / n_folds + (1 if model == CONTROL_MODEL else 1 / (n_folds - 1))
        for metric in COMPARED_METRICS:
            differences = spin_metrics[metric] - metrics[metric]
            mean = differences.mean()
            half_width = critical_value * np.sqrt(variance_factor * differences.var())
            rows.append((model, metric, mean, mean - half_width, mean + half_width))
    return pd.DataFrame(rows, columns=["model", "metric", "difference", "low", "high"])


def compute_neighbour_correlation(graph: Graph, active: np.ndarray, seed: int) -> dict[str, float]:
    """Test by node permutation (QAP) whether neighbours respond to the same actions more than other nodes do.

    Returns the mean phi coefficient over the edges (`observed`), its mean over the permutations (`shuffled`),
    and the one-sided `p_value`. `active` has the shape (n_actions, n_nodes).
    """
    rates = active.mean(axis=0)
    deviations = np.sqrt(rates * (1 - rates))
    deviations[deviations == 0] = np.inf  # A node that never varies correlates with no other.
    bitsets = np.packbits(np.pad(active.T, [(0, 0), (0, -len(active) % 64)]), axis=1)
    bitsets = np.ascontiguousarray(bitsets).view(np.uint64)

    def compute_mean_phi(edges: np.ndarray) -> float:
        sources, targets = edges.T
        joint_rates = np.bitwise_count(bitsets[sources] & bitsets[targets]).sum(axis=1) / len(active)
        covariances = joint_rates - rates[sources] * rates[targets]
        return float(np.mean(covariances / (deviations[sources] * deviations[targets])))

    rng = np.random.default_rng(seed)
    observed = compute_mean_phi(graph.edges)
    shuffled = np.array(
        [compute_mean_phi(rng.permutation(graph.n_nodes)[graph.edges]) for _ in range(N_PERMUTATIONS)]
    )
    extreme_count = int((shuffled >= observed - 1e-12).sum())  # The order of summation must not break a tie.
    p_value = (1 + extreme_count) / (1 + N_PERMUTATIONS)
    return {"observed": observed, "shuffled": float(shuffled.mean()), "p_value": p_value}


def _tabulate_scores(data: NetworkData, model_scores: list[ModelScores]) -> dict[str, pd.DataFrame]:
    metric_rows, fold_rows, setting_rows = [], [], []
    for scores in model_scores:
        deviations = pd.DataFrame(scores.fold_metrics).std().add_suffix("_sd")
        metric_rows.append({"model": scores.model, "origin": "measured", **scores.metrics, **deviations})
        for fold, metrics in enumerate(scores.fold_metrics, 1):
            fold_rows.append({"model": scores.model, "fold": fold, **metrics})
        for fold, settings in enumerate(scores.fold_settings, 1):
            setting_rows += [(scores.model, fold, name, value) for name, value in settings.items()]

    inference_columns = published_results.INFERENCE_METRICS
    inference_rows = [row for row in metric_rows if row["model"] in INFERENCE_MODELS]
    inference_rows += _list_published_rows(published_results.INFERENCE, inference_columns, data)
    metric_rows += _list_published_rows(published_results.TABLE_1, published_results.TABLE_1_METRICS, data)
    return {
        "metrics": pd.DataFrame(metric_rows),
        "fold_metrics": pd.DataFrame(fold_rows),
        "differences": compare_models(model_scores),
        "inference": pd.DataFrame(inference_rows, columns=["model", "origin", *inference_columns]),
        "selection": pd.DataFrame(setting_rows, columns=["model", "fold", "setting", "value"]),
        "responses": pd.DataFrame(
            next(scores.responses for scores in model_scores if scores.model == "spin")
        ),
        "edges": _label_pairs(data, data.graph.edges),
    }


def _get_published_results(table: dict[str, Any], data: NetworkData) -> dict[str, Any]:
    """The paper's figures hold for a set as released, and not once it is realigned."""
    return table.get(data.origin.paper, {}) if data.origin.paper and not data.origin.realigned else {}


def _list_published_rows(
    table: dict[str, Any], columns: tuple[str, ...], data: NetworkData
) -> list[dict[str, Any]]:
    return [
        {"model": model, "origin": "paper"} | dict(zip(columns, values, strict=True))
        for model, values in _get_published_results(table, data).items()
    ]


def _label_pairs(data: NetworkData, pairs: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(np.array(data.nodes, object)[pairs], columns=["source", "target"], dtype="str")
