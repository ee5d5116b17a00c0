"""A network with the actions observed on it, and its file format."""

import logging
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from interplay.io.files import PathLike
from interplay.io.storage import FileFormat, State
from interplay.networks.graph import Graph, build_graph, index_edges, mark_arcs

Features: TypeAlias = sparse.csr_array | pd.DataFrame | pd.Series | None

logger = logging.getLogger("interplay")


@dataclass(frozen=True)
class Origin:
    """Where a network came from.

    Attributes
    ----------
    synthetic : bool
    paper : str or None
        The name of a released set in the paper.
    realigned : bool
        Whether a meme set's features were shifted to match its cascades.
    dropped : dict
        The number of dropped or merged items, by reason.
    checksums : dict
        The SHA-256 of each input file.
    """

    synthetic: bool = False
    paper: str | None = None
    realigned: bool = False
    dropped: dict[str, int] = field(default_factory=dict)
    checksums: dict[str, str] = field(default_factory=dict)

    def to_state(self) -> State:
        """Return the fields as they are stored, and as summary.json has them."""
        return {
            key: getattr(self, key) for key in ("synthetic", "paper", "realigned", "dropped", "checksums")
        }


@dataclass(frozen=True)
class NetworkData:
    """A graph, and the responses of its nodes to some actions.

    Attributes
    ----------
    graph : Graph
    nodes : list of str
    actions : list of str
    times : ndarray of shape (n_actions, n_nodes)
        When each node acted, or 0 if it did not.
    features : csr_array, DataFrame, Series or None
        Numbers, named numbers or a text for each action.
    has_features : ndarray of shape (n_actions,)
        False for an action that lacks features where others have them. It is used only to rank arcs.
    focal : ndarray of shape (n_actions, n_nodes)
        Marks where each action started.
    true_arcs : ndarray of shape (n_arcs,) or None
        Whether each of `graph.arcs` is known to carry influence.
    origin : Origin
    """

    graph: Graph
    nodes: list[str]
    actions: list[str]
    times: np.ndarray
    features: Features
    has_features: np.ndarray
    focal: np.ndarray
    true_arcs: np.ndarray | None = None
    origin: Origin = field(default_factory=Origin)

    def select_actions(self, indices: np.ndarray) -> Self:
        """Return the network with only these actions. Absent features become a matrix without columns."""
        features = sparse.csr_array((len(self.actions), 0)) if self.features is None else self.features
        return replace(
            self,
            actions=[self.actions[index] for index in indices],
            times=self.times[indices],
            features=features[indices] if isinstance(features, sparse.csr_array) else features.iloc[indices],
            has_features=self.has_features[indices],
            focal=self.focal[indices],
        )

    def log_summary(self) -> None:
        """Log the sizes, and as warnings what was dropped or merged."""
        sizes = (self.graph.n_nodes, len(self.graph.edges), self.has_features.sum())
        logger.info("Read {:,} nodes, {:,} edges and {:,} actions".format(*sizes))
        for reason, count in self.origin.dropped.items():
            logger.warning("Dropped or merged: %s (%s)", reason, f"{count:,}")

    def save(self, path: PathLike) -> None:
        """Write an .npz file that `load` reads."""
        state = {
            "edges": self.graph.edges,
            "directed": self.graph.directed,
            "nodes": self.nodes,
            "actions": self.actions,
            "times": sparse.csr_array(self.times),
            "features": _encode_features(self.features),
            "has_features": self.has_features,
            "focal": self.focal,
            "true_arcs": None if self.true_arcs is None else self.graph.arcs[self.true_arcs],
            "origin": self.origin.to_state(),
        }
        NETWORK_FORMAT.save(path, state)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read the file that `save` wrote."""
        state = NETWORK_FORMAT.load(path)
        graph = build_graph(state["edges"], len(state["nodes"]), state["directed"])
        return cls(
            graph,
            state["nodes"],
            state["actions"],
            state["times"].toarray(),
            _decode_features(state["features"]),
            state["has_features"],
            state["focal"],
            None if state["true_arcs"] is None else mark_arcs(graph, state["true_arcs"]),
            Origin(**state["origin"]),
        )


def _encode_features(features: Features) -> State:
    if isinstance(features, pd.Series):
        return {"text": features.tolist()}
    if isinstance(features, pd.DataFrame):
        return {"columns": features.columns.tolist(), "values": features.to_numpy(float)}
    return {"matrix": features}


def _decode_features(state: State) -> Features:
    if "text" in state:
        return pd.Series(state["text"])
    if "columns" in state:
        return pd.DataFrame(state["values"], columns=state["columns"])
    return state.get("matrix")


def _migrate_version_1(state: State) -> State:
    def decode_matrix(stored: dict[str, Any]) -> sparse.csr_array:
        return sparse.csr_array(tuple(stored["csr"]), shape=tuple(stored["shape"]))

    edges, n_nodes, directed = state["graph"]
    features, is_true_arc = state["features"], state["true_arcs"]
    return state | {
        "edges": edges,
        "directed": directed,
        "times": decode_matrix(state["times"]),
        "features": {"matrix": decode_matrix(features)} if "csr" in features else features,
        "has_features": state["described"],
        "true_arcs": None if is_true_arc is None else index_edges(edges, n_nodes, directed).arcs[is_true_arc],
    }


NETWORK_FORMAT = FileFormat("network", (_migrate_version_1,))
