"""The geometry of the forest plot and the interaction graph, which HTML and matplotlib both draw."""

from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from interplay.report.formatting import format_number

MAX_TICKS = 7
TICK_RATIOS = np.array(
    [1.01, 1.02, 1.05, 1.1, 1.25, 1.5, 2, 3, *10.0 ** np.array([1, 2, 3, 5, 10, 30, 100, 300])]
)
MAX_NODES, MAX_SIDE_NODES, MAX_EDGES, MAX_EDGE_LABELS = 24, 13, 24, 12
#: Each column of nodes follows this central fraction of a circle's height.
ARC_HEIGHT = 0.85
#: The width and height of an edge's label, in radii.
EDGE_LABEL_SIZE = (0.4, 0.12)
#: The distance from a label's centre to any other edge, in radii.
MIN_LABEL_CLEARANCE = 0.07
SAMPLE_COUNT = 41
#: The sampled points at which a label may lie, from the middle of the edge outward.
LABEL_CANDIDATES = sorted(range(7, SAMPLE_COUNT - 7), key=lambda index: abs(index - SAMPLE_COUNT // 2))
#: An edge within one side bends inward by this fraction of its height.
EDGE_BEND = 0.4


@dataclass(frozen=True)
class EffectAxis:
    """An axis of estimates that includes no effect: logarithmic for ratios, and linear for differences.

    Attributes
    ----------
    is_ratio : bool
    start, stop : float
        The limits, as natural logarithms if `is_ratio`.
    """

    is_ratio: bool
    start: float
    stop: float

    @classmethod
    def from_values(cls, values: ArrayLike, is_ratio: bool) -> Self:
        """Fit the limits to the finite `values`."""
        effects = to_effect_scale(values, is_ratio)
        effects = np.append(effects[np.isfinite(effects)], 0)
        margin = 0.05 * (np.ptp(effects) or 1)
        return cls(is_ratio, effects.min() - margin, effects.max() + margin)

    @property
    def null_value(self) -> float:
        """The estimate that means no effect."""
        return float(self.is_ratio)

    @property
    def ticks(self) -> NDArray[np.float64]:
        """At most MAX_TICKS evenly spaced estimates, one of which is `null_value`."""
        min_step = (self.stop - self.start) / MAX_TICKS
        if self.is_ratio:
            steps = np.log(TICK_RATIOS)
        else:
            steps = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(min_step))
        step = steps[min(np.searchsorted(steps, min_step), len(steps) - 1)]
        effects = step * np.arange(np.ceil(self.start / step), np.floor(self.stop / step) + 1)
        return np.exp(effects) if self.is_ratio else effects + 0.0

    def compute_position(self, values: ArrayLike) -> NDArray[np.float64]:
        """Map estimates to [0, 1]; infinite bounds lie at the ends."""
        return np.clip((to_effect_scale(values, self.is_ratio) - self.start) / (self.stop - self.start), 0, 1)


class Edge(NamedTuple):
    """One combination in the graph."""

    #: The combination's row of `ScanTables.get_strongest`.
    row: pd.Series
    #: The positions of its inputs, of shape (order, 2).
    endpoints: NDArray[np.float64]
    #: The midpoint of a pair's curve, or the point where the segments of a larger combination meet.
    centre: NDArray[np.float64]
    #: The effect's size relative to the largest in the graph, in [0, 1].
    strength: float

    @property
    def control_point(self) -> NDArray[np.float64]:
        """The control point of the quadratic Bézier curve between a pair's `endpoints` through `centre`."""
        return 2 * self.centre - self.endpoints.mean(axis=0)

    def sample_points(self) -> NDArray[np.float64]:
        """Sample SAMPLE_COUNT points along a pair's curve, or along each segment."""
        if len(self.endpoints) > 2:
            return np.linspace(self.centre, self.endpoints, SAMPLE_COUNT).reshape(-1, 2)
        t = np.linspace(0, 1, SAMPLE_COUNT)[:, None]
        return (
            (1 - t) ** 2 * self.endpoints[0] + 2 * t * (1 - t) * self.control_point + t**2 * self.endpoints[1]
        )


class EdgeLabel(NamedTuple):
    """The estimate written on one edge."""

    edge_index: int
    text: str
    position: NDArray[np.float64]


class Graph(NamedTuple):
    """Inputs on two arcs within [-1, 1]², with y pointing down, joined by their combinations."""

    positions: dict[str, NDArray[np.float64]]
    edges: list[Edge]


def to_effect_scale(values: ArrayLike, is_ratio: bool) -> NDArray[np.float64]:
    """Transform estimates so that no effect is 0, and opposite effects differ only in sign."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.log(np.asarray(values, float)) if is_ratio else np.asarray(values, float)


def build_graph(rows: pd.DataFrame) -> Graph:
    """Lay out those `rows` (columns `inputs` and `effect`) whose inputs fit in MAX_NODES, in order."""
    node_indices: dict[str, int] = {}
    selected_rows = []
    for _, row in rows.iterrows():
        if len(node_indices.keys() | row["inputs"]) <= MAX_NODES:
            selected_rows.append(row)
            for label in row["inputs"]:
                node_indices.setdefault(label, len(node_indices))
    pairs = [pair for row in selected_rows for pair in combinations(row["inputs"], 2)]
    node_positions = _compute_node_positions([(node_indices[a], node_indices[b]) for a, b in pairs])
    positions = {label: node_positions[index] for label, index in node_indices.items()}

    max_effect = max((abs(row["effect"]) for row in selected_rows), default=0) or 1
    edges = []
    for row in selected_rows:
        endpoints = np.array([positions[label] for label in row["inputs"]])
        edges.append(Edge(row, endpoints, _compute_edge_centre(endpoints), abs(row["effect"]) / max_effect))
    return Graph(positions, edges)


def format_tick(value: float) -> str:
    """Format one of `EffectAxis.ticks`."""
    text = f"{value:,.0f}" if 100 <= abs(value) < 1e4 else f"{value:.3g}"
    return text.replace("e+0", "e").replace("e-0", "e-").replace("-", "−")


def position_edge_labels(edges: list[Edge], is_ratio: bool) -> list[EdgeLabel]:
    """Put each edge's estimate at its point farthest from other edges, unless it would be ambiguous there."""
    points = [edge.sample_points() for edge in edges]
    labels: list[EdgeLabel] = []
    for index, edge in enumerate(edges):
        candidates = points[index][LABEL_CANDIDATES] if len(edge.endpoints) == 2 else edge.centre[None]
        other_points = np.concatenate([[[np.inf, np.inf]], *points[:index], *points[index + 1 :]])
        distances = np.linalg.norm(candidates[:, None] - other_points, axis=2).min(axis=1)
        clearances = distances.clip(max=2 * MIN_LABEL_CLEARANCE)
        for label in labels:
            clearances[(np.abs(candidates - label.position) < EDGE_LABEL_SIZE).all(axis=1)] = 0
        if clearances.max() >= MIN_LABEL_CLEARANCE and len(labels) < MAX_EDGE_LABELS:
            sign = "×" if is_ratio else "+" * int(edge.row["estimate"] > 0)
            text = sign + format_number(edge.row["estimate"], 2)
            labels.append(EdgeLabel(index, text, candidates[clearances.argmax()]))
    return labels


def _compute_edge_centre(endpoints: NDArray[np.float64]) -> NDArray[np.float64]:
    x, y = endpoints.mean(axis=0)
    is_one_side = (endpoints[:, 0] > 0).all() or (endpoints[:, 0] < 0).all()
    bend = min(EDGE_BEND * np.ptp(endpoints[:, 1]) + 0.05, abs(x)) * is_one_side
    return np.array([x - np.sign(x) * bend, y])


def _compute_node_positions(pairs: list[tuple[int, int]]) -> dict[int, NDArray[np.float64]]:
    """Place nodes on a left and a right arc, evenly spaced in y so that their labels fit.

    Each node goes opposite most of its neighbours, which leaves room for a label on the edge. Depth-first
    order keeps each component together.
    """
    import networkx as nx

    graph = nx.Graph(pairs)
    sides: dict[int, list[int]] = {-1: [], 1: []}
    for node in nx.dfs_preorder_nodes(graph):
        costs = {
            sign: (len(nodes) == MAX_SIDE_NODES, len(graph[node].keys() & nodes), len(nodes))
            for sign, nodes in sides.items()
        }
        sides[min(costs, key=costs.__getitem__)].append(node)
    positions = {}
    for sign, nodes in sides.items():
        for node, y in zip(nodes, np.linspace(-1, 1, 2 * len(nodes) + 1)[1::2], strict=True):
            positions[node] = np.array([sign * np.sqrt(1 - (ARC_HEIGHT * y) ** 2), y])
    return positions
