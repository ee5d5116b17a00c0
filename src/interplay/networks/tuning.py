"""Hyperparameter search on held-out training actions, for SPIN and the baselines."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from math import ceil
from typing import NamedTuple

import numpy as np
from sklearn.model_selection import KFold

from interplay.networks.dual_step import Problem
from interplay.networks.feature_matrix import FeatureMatrix
from interplay.networks.frank_wolfe import Solution, build_problem, predict_rows, solve_problem
from interplay.networks.graph import BACKWARD, N_LABELS, NN, NP, Graph, build_graph, compute_edge_labels
from interplay.networks.inference import GREEDY, CompiledInference, Inference, ReorderingInference
from interplay.networks.metrics import NODE_METRICS, find_best_threshold

Hyperparameters = dict[str, float]

TUNED_PARAMETERS = ("C", "class_weight", "edge_weight")
C_GRID = (0.1, 1.0, 10.0, 100.0, 1e3, 1e4, 1e5)
EDGE_WEIGHT_GRID = (0.001, 0.01, 0.1, 1.0)
N_VALIDATION_FOLDS = 5
MIN_VALIDATION_ACTIONS = 250
# A fit with edges is ten times slower than one without, and converges worse the heavier they are.
MIN_GAIN_WITH_EDGES = 0.005


class Subset(NamedTuple):
    """Some of the actions."""

    indices: np.ndarray
    features: FeatureMatrix


class Validation:
    """A fifth of the actions held out, and further fifths until `MIN_VALIDATION_ACTIONS` are.

    Attributes
    ----------
    true_active : ndarray of shape (n_held_out_actions, n_nodes)
    """

    def __init__(self, features: FeatureMatrix, active: np.ndarray, seed: int) -> None:
        folds = KFold(min(N_VALIDATION_FOLDS, len(active)), shuffle=True, random_state=seed).split(active)
        n_splits = ceil(N_VALIDATION_FOLDS * MIN_VALIDATION_ACTIONS / len(active))
        self.splits = [
            [Subset(indices, features.select_rows(indices)) for indices in fold]
            for fold in list(folds)[:n_splits]
        ]
        self.true_active = self.predict_validation_actions(lambda _, test: active[test.indices])

    def predict_validation_actions(self, predict_split: Callable[[Subset, Subset], np.ndarray]) -> np.ndarray:
        """Concatenate `predict_split(train, test)` over the splits."""
        return np.concatenate([predict_split(train, test) for train, test in self.splits])


def search_grid(
    compute_score: Callable[..., float],
    grids: Mapping[str, Sequence[float]],
    start: Hyperparameters,
    min_gain: float = 0,
) -> Hyperparameters:
    """Maximise the cached `compute_score(**hyperparameters)` by coordinate ascent on `grids`.

    An exhaustive search, such as GridSearchCV's, would take several times as many fits.
    """
    best, previous = start, None
    while best != previous:
        previous = best
        for name, grid in grids.items():
            index = grid.index(best[name])
            neighbours = [best | {name: value} for value in grid[max(0, index - 1) : index + 2]]
            candidate = max(neighbours, key=lambda neighbour: compute_score(**neighbour))
            if compute_score(**candidate) > compute_score(**best) + min_gain:
                best = candidate
    return best


@dataclass(frozen=True)
class Trainer:
    """SPIN's training data and fixed options."""

    graph: Graph
    features: FeatureMatrix
    times: np.ndarray
    n_passes: int
    seed: int
    loss_scale: np.ndarray | None = None
    arc_loss: float = 0
    activation_mode: bool = False
    separates_order: bool = False

    def fit_weights(
        self, infer: Inference, C: float, class_weight: float, edge_weight: float
    ) -> tuple[Problem, Solution]:
        """Fit on all actions."""
        problem = self._build_problem(self.graph, slice(None), C, class_weight, edge_weight)
        return problem, solve_problem(problem, self.features, infer, self.n_passes, self.seed)

    def tune_hyperparameters(
        self, fixed: Hyperparameters, tune_for: str
    ) -> tuple[Hyperparameters, list[dict[str, float]]]:
        """Choose the hyperparameters that `fixed` lacks. Returns all three, and each trial with its score."""
        if len(fixed) == len(TUNED_PARAMETERS):
            return fixed, []
        active = self.times > 0
        validation = Validation(self.features, active, self.seed)
        trials = []

        @cache
        def compute_score(C: float, class_weight: float, edge_weight: float) -> float:
            # The lightest edges order the nodes but hardly select them, so they are scored as no edges.
            edge_weight = edge_weight if edge_weight > EDGE_WEIGHT_GRID[0] else 0.0
            trial = {"C": C, "class_weight": class_weight, "edge_weight": edge_weight}
            predicted = validation.predict_validation_actions(partial(self._predict_active_nodes, trial))
            score = NODE_METRICS[tune_for](validation.true_active, predicted)
            trials.append(trial | {"score": score})
            return score

        def search_hyperparameters(
            start: Hyperparameters, names: Sequence[str], min_gain: float = 0
        ) -> Hyperparameters:
            class_weights = [round(start["class_weight"] * 1.2**step, 2) for step in range(-8, 9)]
            grids = {"C": C_GRID, "class_weight": class_weights, "edge_weight": EDGE_WEIGHT_GRID}
            free_grids = {name: grids[name] for name in names if name not in fixed}
            return search_grid(compute_score, free_grids, start, min_gain)

        def build_start(C: float, f1: float) -> Hyperparameters:
            # Class weight c sets a probability threshold of 1 / (1 + c), and F1 peaks at one of F1 / 2.
            class_weight = round(2 / max(f1, 0.001) - 1, 2) if tune_for == "f1" else 1.0
            return {"C": C, "class_weight": class_weight, "edge_weight": EDGE_WEIGHT_GRID[0]} | fixed

        _, frequency_f1 = find_best_threshold(active, np.broadcast_to(active.mean(axis=0), active.shape))
        best = search_hyperparameters(build_start(100.0, frequency_f1), ["C", "class_weight"])
        # Informative features make a second maximum, at a larger C and a smaller class weight.
        restarts = [build_start(C, compute_score(**best)) for C in (1e3, 1e4)]
        best = max([best, *restarts], key=lambda candidate: compute_score(**candidate))
        best = search_hyperparameters(best, ["C", "class_weight"])
        with_edges = search_hyperparameters(best, ["edge_weight"], MIN_GAIN_WITH_EDGES)
        if with_edges != best:
            best = search_hyperparameters(with_edges, TUNED_PARAMETERS, MIN_GAIN_WITH_EDGES)
        return best, trials

    def _predict_active_nodes(
        self, hyperparameters: Hyperparameters, train: Subset, test: Subset
    ) -> np.ndarray:
        graph = self.graph if hyperparameters["edge_weight"] else build_graph([], self.graph.n_nodes)
        infer: Inference = CompiledInference(graph, GREEDY)
        problem = self._build_problem(graph, train.indices, **hyperparameters)
        weights = solve_problem(problem, train.features, infer, self.n_passes, self.seed).weights
        if not len(graph.edges):
            return test.features.matrix @ weights > 0
        if self.separates_order:
            infer = ReorderingInference(graph, infer, averages_directions=True)
        return predict_rows(test.features, weights, infer, graph.n_nodes) > 0

    def _build_problem(
        self, graph: Graph, actions: np.ndarray | slice, C: float, class_weight: float, edge_weight: float
    ) -> Problem:
        label_kernel = np.full(N_LABELS, edge_weight, float)
        if self.activation_mode:
            label_kernel[NN] = 0
        if graph.directed:
            label_kernel[NP] = 0
            label_kernel[BACKWARD] *= self.separates_order  # A margin needs a score on both sides.
        # A node's score stands for both labels of its root arc.
        output_kernel = np.r_[np.full(graph.n_nodes, 2), np.tile(label_kernel, len(graph.edges))]
        times = self.times[actions]
        return build_problem(
            graph,
            times > 0,
            compute_edge_labels(graph, times),
            output_kernel,
            C,
            class_weight,
            self.arc_loss,
            None if self.loss_scale is None else self.loss_scale[actions],
            self.separates_order,
        )
