"""Cross-validation of SPIN, its variants and the baselines, each tuned inside the training folds."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple, dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import rankdata
from sklearn.model_selection import KFold
from threadpoolctl import threadpool_limits

from interplay.io.files import PathLike
from interplay.io.storage import FileFormat, State
from interplay.networks.baselines import BASELINES
from interplay.networks.data import NetworkData
from interplay.networks.encoding import FeatureEncoder
from interplay.networks.estimator import fit_spin
from interplay.networks.feature_matrix import FeatureMatrix
from interplay.networks.graph import (
    build_response_table,
    compute_edge_labels,
    find_focal_nodes,
    shuffle_nodes,
)
from interplay.networks.metrics import compute_f1, count_outcomes, divide_counts
from interplay.runtime.errors import InputError
from interplay.settings.networks import CONTROL_MODEL

SPIN_VARIANTS: dict[str, dict[str, Any]] = {
    "spin": {},
    CONTROL_MODEL: {},
    "spin_accuracy": {"tune_for": "accuracy"},
    "spin_activation": {"mode": "activation"},
    "spin_sdp": {"inference": "sdp"},
    "spin_exponential": {"loss_scaling": "exponential"},
    "spin_diffusion": {"loss_scaling": "diffusion"},
}
PAPER_PARAMETERS = {
    "class_weight": 1,
    "edge_weight": 1,
    "arc_loss": 1,
    "loss_scaling": "exponential",
    "reorder": False,
}
PAPER_C_PER_ACTION = 100
MIN_ACTIONS = 4
EXAMPLE_QUANTILES = {"median": 0.5, "upper quartile": 0.75, "lower quartile": 0.25}
# In the order of the fields of `ModelScores`.
_STORED_KEYS = ("model", "metrics", "fold_metrics", "folds", "responses")


@dataclass(frozen=True)
class ModelScores:
    """The cross-validation of one model.

    Attributes
    ----------
    model : str
    metrics : dict
        Percentages pooled over all held-out actions, and `train_seconds`.
    fold_metrics : list of dict
        The percentages of each fold.
    fold_settings : list of dict
        The hyperparameters chosen in each fold.
    responses : dict or None
        For `spin`, the columns of a table of example responses.
    """

    model: str
    metrics: dict[str, float]
    fold_metrics: list[dict[str, float]]
    fold_settings: list[dict[str, float]]
    responses: dict[Any, list[Any]] | None


class FoldResult(NamedTuple):
    ranks: np.ndarray
    counts: dict[str, tuple[int, int]]
    settings: dict[str, float]
    train_seconds: float


def cross_validate_model(
    data: NetworkData,
    model: str,
    spin_parameters: dict[str, Any] | None = None,
    n_folds: int = 5,
    seed: int = 0,
    n_threads: int = 1,
) -> ModelScores:
    """Score one model on random folds of the actions that have features. The folds depend on `seed` alone."""
    actions = np.flatnonzero(data.has_features)
    min_actions = max(n_folds, MIN_ACTIONS)
    if len(actions) < min_actions:
        raise InputError(f"folds={n_folds} needs at least {min_actions} actions; got {len(actions)}")
    splits = list(KFold(n_folds, shuffle=True, random_state=seed).split(actions))

    def score_split(fold_index: int) -> FoldResult:
        fold_data = data
        if model == CONTROL_MODEL:
            graph = shuffle_nodes(data.graph, np.random.default_rng([seed, fold_index]))
            fold_data = replace(data, graph=graph, focal=find_focal_nodes(graph, data.times))
        train, test = (fold_data.select_actions(actions[indices]) for indices in splits[fold_index])
        return score_fold(train, test, model, spin_parameters or {}, seed)

    with threadpool_limits(1), ThreadPoolExecutor(n_threads) as executor:
        folds = list(executor.map(score_split, range(n_folds)))

    pooled_counts = {name: np.sum([fold.counts[name] for fold in folds], axis=0) for name in folds[0].counts}
    # The median leaves out the fold that waited for compilation.
    train_seconds = float(np.median([fold.train_seconds for fold in folds]))
    responses = None
    if model == "spin":
        held_out = data.select_actions(actions[np.concatenate([test for _, test in splits])])
        ranks = np.concatenate([fold.ranks for fold in folds])
        responses = _tabulate_examples(held_out, ranks).to_dict("list")
    return ModelScores(
        model,
        _compute_percentages(pooled_counts) | {"train_seconds": train_seconds},
        [_compute_percentages(fold.counts) for fold in folds],
        [fold.settings for fold in folds],
        responses,
    )


def score_fold(
    train: NetworkData, test: NetworkData, model: str, spin_parameters: dict[str, Any], seed: int
) -> FoldResult:
    """Tune and fit `model` on `train`, and score it on `test`."""
    start_time = time.thread_time()
    if model in BASELINES:
        encoder = FeatureEncoder.fit(train.features)
        features = FeatureMatrix(encoder.transform(train.features))
        baseline = BASELINES[model](train.graph, features, train.times, seed)
        train_seconds, settings = time.thread_time() - start_time, baseline.settings
        ranks, edge_labels = baseline.predict(FeatureMatrix(encoder.transform(test.features)))
    else:
        if model == "spin_paper":
            parameters = PAPER_PARAMETERS | {"C": PAPER_C_PER_ACTION * len(train.actions)}
        else:
            parameters = spin_parameters | SPIN_VARIANTS[model]
        spin = fit_spin(train, random_state=seed, **parameters)
        train_seconds = time.thread_time() - start_time
        settings = spin.settings_ | {"duality_gap": spin.duality_gap_}
        ranks = spin.predict(test.features)
        edge_labels = compute_edge_labels(test.graph, ranks)
    counts = count_outcomes(test.graph, test.times, test.focal, ranks, edge_labels)
    return FoldResult(ranks, counts, settings, train_seconds)


def save_scores(path: PathLike, model_scores: list[ModelScores]) -> None:
    """Write the scores of some models as an .npz file."""
    outcomes = [dict(zip(_STORED_KEYS, astuple(scores), strict=True)) for scores in model_scores]
    SCORES_FORMAT.save(path, {"outcomes": outcomes})


def load_scores(path: PathLike) -> list[ModelScores]:
    """Read the file that `save_scores` wrote."""
    outcomes = SCORES_FORMAT.load(path)["outcomes"]
    return [ModelScores(*(outcome[key] for key in _STORED_KEYS)) for outcome in outcomes]


def _migrate_version_1(state: State) -> State:
    return {"outcomes": [outcome | {"fold_metrics": []} for outcome in state["outcomes"]]}


SCORES_FORMAT = FileFormat("network folds", (_migrate_version_1,))


def _compute_percentages(counts: dict[str, Any]) -> dict[str, float]:
    return {name: 100 * divide_counts(*pair) for name, pair in counts.items()}


def _tabulate_examples(data: NetworkData, ranks: np.ndarray) -> pd.DataFrame:
    """List the responses at the median and the quartiles of node F1, so that a drawing shows no best case."""
    f1_scores = np.array([compute_f1(*pair) for pair in zip(data.times > 0, ranks > 0, strict=True)])
    candidates = np.flatnonzero(data.times.any(axis=1)) if data.times.any() else np.arange(len(ranks))
    candidates = candidates[np.argsort(f1_scores[candidates], kind="stable")]
    tables = []
    for example, quantile in EXAMPLE_QUANTILES.items():
        action = candidates[int(quantile * len(candidates))]
        is_active = data.times[action] > 0
        true_ranks = np.zeros_like(ranks[action])
        true_ranks[is_active] = rankdata(data.times[action, is_active], "dense")
        for response, node_ranks in {"true": true_ranks, "predicted": ranks[action]}.items():
            table = build_response_table(data.graph, node_ranks[None], [data.actions[action]], data.nodes)
            tables.append(table.assign(example=example, node_f1=100 * f1_scores[action], response=response))
    columns = ["example", "action", "node_f1", "response", "node", "order", "parent"]
    return pd.concat(tables)[columns].astype({"parent": "str"}).fillna("")
