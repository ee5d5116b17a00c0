"""The SPIN estimator."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from interplay.io.files import PathLike
from interplay.networks.data import NetworkData
from interplay.networks.encoding import FeatureEncoder
from interplay.networks.feature_matrix import FeatureMatrix
from interplay.networks.frank_wolfe import choose_pass_count, compute_objectives, predict_rows
from interplay.networks.graph import (
    Graph,
    build_graph,
    build_response_table,
    compute_influence,
    find_focal_nodes,
)
from interplay.networks.inference import GREEDY, CompiledInference, Inference, ReorderingInference
from interplay.networks.input_checks import align_nodes, check_edges, check_times
from interplay.networks.loss_scaling import compute_diffusion_scale, compute_exponential_scale
from interplay.networks.metrics import NODE_METRICS
from interplay.networks.sdp import SDPInference
from interplay.networks.storage import restore_spin, save_spin
from interplay.networks.tuning import TUNED_PARAMETERS, Trainer
from interplay.runtime.errors import InputError
from interplay.runtime.parameters import check_parameters
from interplay.settings.networks import SPIN_CONSTRAINTS


class SPIN(BaseEstimator):
    """Structured prediction of network response: which nodes act, in what order, and along which edges.

    A structured SVM (Su, Gionis and Rousu, ICML 2014), trained by block-coordinate Frank-Wolfe.

    Parameters
    ----------
    edges : array-like of shape (n_edges, 2)
        Pairs of node indices, or of column labels if `times` is a DataFrame. Their order has no effect.
    directed : bool, default=False
        Whether an edge relays only from its first node to its second.
    C : float or "auto", default="auto"
        The weight of the mean slack against ½‖w‖².
    class_weight : float or "auto", default="auto"
        The training weight of an active node, against 1 for an inactive one.
    edge_weight : float or "auto", default="auto"
        The squared norm of an edge's features, against 1 for a root arc's.
    tune_for : {"f1", "accuracy"}, default="f1"
        The node metric for which C, class_weight and edge_weight are chosen, on held-out training actions.
    mode : {"negative_feed", "activation"}, default="negative_feed"
        "activation" holds the score of an edge with two inactive nodes at 0.
    inference : {"greedy", "sdp"}, default="greedy"
        How the response of highest score is found. Hyperparameters are always chosen with greedy inference.
    reorder : bool, default=True
        Whether the order is learned by a margin of its own on each edge, and applied after the nodes are
        selected. The paper learns both jointly, and keeps the sequence of greedy's choices.
    arc_loss : float, default=0.0
        The loss of a wrong arc, against 1 for a wrong node. The paper's is 1.
    loss_scaling : {None, "exponential", "diffusion"}, default=None
        Weights a node's loss by its proximity to the focal nodes.
    decay : float, default=0.7
        The factor per hop of exponential scaling.
    radius : int, default=3
        The number of hops beyond which exponential scaling is constant.
    beta : float, default=0.5
        The time of diffusion scaling.
    max_iter : int or "auto", default="auto"
        Passes over the data. "auto" is 6, or up to 100 for fewer than 400 actions.
    random_state : int, RandomState or None, default=None
        Seeds the validation split, the order of the actions and the SDP's draws.

    Attributes
    ----------
    nodes_ : pandas.Index of shape (n_nodes,)
    graph_ : Graph
        The edges in sorted order, without self-loops and duplicates.
    n_dropped_edges_ : int
        The number of self-loops and duplicates.
    settings_ : dict
        The values of `C`, `class_weight` and `edge_weight` in use.
    trials_ : pandas.DataFrame
        The values that were tried, with their held-out `score`.
    weights_ : ndarray of shape (n_features + 1, n_nodes + 5 * n_edges)
        The last row belongs to the constant feature.
    primal_, dual_ : float
        An upper and a lower bound on the optimum of the training objective.
    duality_gap_ : float
        `(primal_ - dual_) / primal_`.
    n_iter_ : int
        The number of passes.
    """

    def __init__(
        self,
        edges: Any,
        *,
        directed: bool = False,
        C: float | str = "auto",
        class_weight: float | str = "auto",
        edge_weight: float | str = "auto",
        tune_for: str = "f1",
        mode: str = "negative_feed",
        inference: str = "greedy",
        reorder: bool = True,
        arc_loss: float = 0.0,
        loss_scaling: str | None = None,
        decay: float = 0.7,
        radius: int = 3,
        beta: float = 0.5,
        max_iter: int | str = "auto",
        random_state: Any = None,
    ) -> None:
        self.edges = edges
        self.directed = directed
        self.C = C
        self.class_weight = class_weight
        self.edge_weight = edge_weight
        self.tune_for = tune_for
        self.mode = mode
        self.inference = inference
        self.reorder = reorder
        self.arc_loss = arc_loss
        self.loss_scaling = loss_scaling
        self.decay = decay
        self.radius = radius
        self.beta = beta
        self.max_iter = max_iter
        self.random_state = random_state

    def fit(self, features: Any, times: Any, focal: Any = None) -> Self:
        """Learn from observed responses.

        Parameters
        ----------
        features : array-like or sparse matrix of shape (n_actions, n_features), list of str, or None
            Numbers, or one text per action. None fits a context-free model.
        times : array-like of shape (n_actions, n_nodes)
            When each node acted, or 0 if it did not. Equal times imply no direction.
        focal : array-like of shape (n_actions, n_nodes), optional
            Marks where each action started, for loss scaling. By default, the earliest nodes of each
            connected component of active nodes.

        Returns
        -------
        self
        """
        parameters = self.get_params()
        check_parameters(SPIN_CONSTRAINTS, **parameters)
        time_matrix = check_times(times)
        n_actions, n_nodes = time_matrix.shape
        nodes = times.columns if isinstance(times, pd.DataFrame) else pd.RangeIndex(n_nodes)
        graph = build_graph(check_edges(self.edges, nodes), n_nodes, self.directed)
        features = np.empty((n_actions, 0)) if features is None else features
        encoder = FeatureEncoder.fit(features)
        feature_matrix = FeatureMatrix(encoder.transform(features))
        if feature_matrix.n_actions != n_actions:
            raise InputError(
                f"features must have {n_actions:,} rows, like times; got {feature_matrix.n_actions:,}"
            )
        fixed = {name: float(parameters[name]) for name in TUNED_PARAMETERS if parameters[name] != "auto"}
        if len(fixed) < len(TUNED_PARAMETERS) and n_actions < 2:
            raise InputError(
                "times must have at least 2 rows unless C, class_weight and edge_weight are set; got 1"
            )
        loss_scale = self._compute_loss_scale(graph, time_matrix, align_nodes(focal, nodes, "focal"))

        self.graph_, self.nodes_, self.encoder_ = graph, nodes, encoder
        self.separates_order_ = bool(self.reorder)
        self.n_dropped_edges_ = len(self.edges) - len(graph.edges)
        self.seed_ = int(check_random_state(self.random_state).randint(2**31))
        self.n_iter_ = choose_pass_count(n_actions) if self.max_iter == "auto" else int(self.max_iter)
        trainer = Trainer(
            graph,
            feature_matrix,
            time_matrix,
            self.n_iter_,
            self.seed_,
            loss_scale,
            self.arc_loss,
            activation_mode=self.mode == "activation",
            separates_order=self.separates_order_,
        )
        self.settings_, trials = trainer.tune_hyperparameters(fixed, self.tune_for)
        self.trials_ = pd.DataFrame(trials, columns=[*TUNED_PARAMETERS, "score"])
        problem, solution = trainer.fit_weights(self._build_inference(), **self.settings_)
        self.primal_, self.dual_ = compute_objectives(problem, feature_matrix, solution)
        self.weights_ = solution.weights
        return self

    @property
    def duality_gap_(self) -> float:
        """An upper bound on the relative distance from the optimum."""
        return max(0.0, 1 - self.dual_ / self.primal_) if self.primal_ else 0.0

    @property
    def n_features_in_(self) -> int:
        """The number of numeric columns, or of tokens in the vocabulary."""
        return self.encoder_.n_features

    def predict(self, features: Any) -> np.ndarray:
        """Predict the order of activation.

        Parameters
        ----------
        features : array-like, sparse matrix, list of str or None
            As in `fit`. A context-free model also takes None, for its one response.

        Returns
        -------
        ranks : ndarray of shape (n_actions, n_nodes)
            The rank at which each node activates, from 1, or 0 if it is inactive.
        """
        check_is_fitted(self, "weights_")
        encoded = self.encoder_.transform(np.empty((1, 0)) if features is None else features)
        infer = self._build_inference()
        # Format-1 models were trained jointly, and SDP inference reorders by itself.
        if self.separates_order_ or (self.reorder and self.inference == "greedy"):
            infer = ReorderingInference(self.graph_, infer, self.separates_order_)
        return predict_rows(FeatureMatrix(encoded), self.weights_, infer, self.graph_.n_nodes)

    def predict_response(self, features: Any) -> pd.DataFrame:
        """Predict the responding subgraphs.

        Parameters
        ----------
        features : array-like, sparse matrix, list of str or None
            As in `predict`. The index of a Series or DataFrame names the actions.

        Returns
        -------
        responses : pandas.DataFrame
            A row per relaying arc, with the columns `action`, `node`, `order` and `parent`. A node that no
            neighbour precedes has one row, without a parent.
        """
        ranks = self.predict(features)
        actions = features.index if isinstance(features, pd.DataFrame | pd.Series) else range(len(ranks))
        return build_response_table(self.graph_, ranks, actions, self.nodes_)

    def score(self, features: Any, times: Any) -> float:
        """Return node F1 or node accuracy, whichever `tune_for` names. The arguments are as in `fit`."""
        check_is_fitted(self, "weights_")
        true_active = check_times(align_nodes(times, self.nodes_, "times")) > 0
        predicted_active = self.predict(np.empty((len(true_active), 0)) if features is None else features) > 0
        if true_active.shape != predicted_active.shape:
            raise InputError(f"times must have the shape {predicted_active.shape}; got {true_active.shape}")
        return NODE_METRICS[self.tune_for](true_active, predicted_active)

    def influence(self) -> np.ndarray:
        """Return s_pp - s_nn of each of `graph_.arcs`, from the constant feature alone."""
        check_is_fitted(self, "weights_")
        return compute_influence(self.graph_, self.weights_[-1])

    def save(self, path: PathLike) -> None:
        """Write the fitted model to an .npz file that `interplay.load` reads."""
        check_is_fitted(self, "weights_")
        save_spin(path, self)

    def _build_inference(self) -> Inference:
        if self.inference == "sdp":
            return SDPInference(self.graph_, self.seed_)
        return CompiledInference(self.graph_, GREEDY)

    def _compute_loss_scale(self, graph: Graph, times: np.ndarray, focal: Any) -> np.ndarray | None:
        if not self.loss_scaling:
            return None
        focal = find_focal_nodes(graph, times) if focal is None else check_times(focal, "focal") > 0
        if focal.shape != times.shape:
            raise InputError(f"focal must have the shape {times.shape}, like times; got {focal.shape}")
        if self.loss_scaling == "exponential":
            return compute_exponential_scale(graph, focal, float(self.decay), self.radius)
        return compute_diffusion_scale(graph, focal, self.beta)


def load_spin(path: PathLike) -> SPIN:
    """Read the model that `SPIN.save` wrote."""
    return restore_spin(path, SPIN)


def fit_spin(data: NetworkData, **parameters: Any) -> SPIN:
    """Fit SPIN on the actions of `data` that have features.

    Parameters
    ----------
    data : NetworkData
        What `read_network` returns.
    **parameters
        Parameters of `SPIN`.

    Returns
    -------
    model : SPIN
    """
    data = data.select_actions(np.flatnonzero(data.has_features))
    model = SPIN(data.graph.edges, directed=data.graph.directed, **parameters)
    return model.fit(data.features, pd.DataFrame(data.times, columns=data.nodes, copy=False), data.focal)
