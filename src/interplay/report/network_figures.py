"""Figures of a network study."""

from pathlib import Path
from typing import Any

import matplotlib as mpl
import networkx as nx
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke

from interplay.report.formatting import format_labels, shorten_label
from interplay.report.network_results import NETWORK_METRICS, NETWORK_MODELS, NetworkResults
from interplay.report.style import (
    BLUE,
    DARK_GREY,
    GREEN,
    GREY,
    LIGHT_GREY,
    ORANGE,
    RED,
    THEME,
    WIDTH,
    draw_notice,
    save_figure,
    set_row_labels,
)

PLOTTED_METRICS = ("node_f1", "node_accuracy", "psc", "relay_f1")
METHOD_COLOURS = {"spin": BLUE, "count": GREY, "icm_em": ORANGE, "netrate": GREEN}
NODE_COLOURS = {"Active in both": BLUE, "Missed": ORANGE, "Predicted in error": RED, "Inactive": LIGHT_GREY}
MAX_ARCS, MAX_NODES, MAX_LABELLED_NODES = 15, 60, 25
ARROW_STYLE = {"arrowstyle": "-|>", "color": GREY, "lw": 0.5, "shrinkA": 5, "shrinkB": 5, "mutation_scale": 6}
NODE_LABEL_STYLE: dict[str, Any] = {
    "xytext": (0, -6),
    "textcoords": "offset points",
    "ha": "center",
    "va": "top",
    "size": 5,
    "path_effects": [withStroke(linewidth=1.5, foreground="white")],
}


def draw_network_figures(directory: Path) -> None:
    """Write figures/ from the tables of the study in `directory`."""
    results = NetworkResults(directory)
    functions = {"scores": draw_scores, "ranking": draw_ranking, "response": draw_response}
    with mpl.rc_context(THEME):
        for name, draw_figure in functions.items():
            save_figure(draw_figure(results), directory / "figures" / name, results.title)


def draw_scores(results: NetworkResults) -> Figure:
    measured = results.measured
    published = results["metrics"].query("origin == 'paper'").set_index("model").reindex(measured.index)
    figure, rows = Figure((WIDTH, 1.15 + 0.21 * len(measured))), range(len(measured))
    colours = [BLUE if model.startswith("spin") else "#a9a9a9" for model in measured.index]
    error_style = {"ecolor": DARK_GREY, "elinewidth": 0.6}
    panels = figure.subplots(1, len(PLOTTED_METRICS), sharey=True)
    for axes, metric in zip(panels, PLOTTED_METRICS, strict=True):
        axes.barh(
            rows, measured[metric], 0.7, xerr=measured[f"{metric}_sd"], color=colours, error_kw=error_style
        )
        markers = axes.scatter(
            published[metric], rows, 18, "white", edgecolors=DARK_GREY, linewidths=0.8, zorder=3
        )
        for row, value in enumerate(measured[metric]):
            axes.text(132, row, f"{value:.1f}", ha="right", va="center", size="small")
        axes.set(title=NETWORK_METRICS[metric], xlim=(0, 135), xticks=[0, 50, 100])
        axes.spines["bottom"].set_bounds(0, 100)
        set_row_labels(axes, measured.index.map(NETWORK_MODELS))
    if published["node_f1"].notna().any():
        figure.legend([markers], ["The paper's figure"], loc="outside lower right")
    return figure


def draw_ranking(results: NetworkResults) -> Figure:
    figure, curves = Figure((WIDTH, 2.9)), results["precision"]
    axes = figure.subplots()
    if curves.empty:
        arcs = results["ranking"].head(MAX_ARCS)
        axes.barh(range(len(arcs)), arcs["spin"], 0.7, color=BLUE)
        node_pairs = arcs[["source", "target"]].to_numpy()
        set_row_labels(axes, [format_labels("{} → {}", pair, 24) for pair in node_pairs])
        axes.set_xlabel("SPIN's influence score")
        return figure
    for (method, origin), curve in curves.groupby(["method", "origin"], sort=False):
        line_style, suffix = ("o-", "") if origin == "measured" else ("--", ", the paper's")
        colour, label = METHOD_COLOURS[method], NETWORK_MODELS[method] + suffix
        axes.plot(
            curve["top_percent"], curve["precision"], line_style, color=colour, markersize=3, label=label
        )
    axes.set(xlabel="Top of the ranking (%)", ylabel="Precision (%)", xticks=curves["top_percent"].unique())
    figure.legend(loc="outside right center")
    return figure


def draw_response(results: NetworkResults) -> Figure:
    example, edges = results["responses"].query("example == 'median'"), results["edges"]
    if example.empty:
        return draw_notice("No node responds to this action, in truth or in the prediction.")
    active_nodes = example.sort_values("order", kind="stable")["node"].unique()
    all_nodes = pd.unique(edges.to_numpy().ravel())
    # The earliest active nodes, and in a small network the inactive ones too.
    other_nodes = all_nodes if len(all_nodes) <= MAX_NODES else []
    nodes = pd.Index([*active_nodes, *other_nodes]).unique()[:MAX_NODES]
    edge_indices = _index_pairs(nodes, edges)
    positions = compute_layout(len(nodes), edge_indices)
    responses = {name: example[example["response"] == name] for name in ("true", "predicted")}
    is_in_both = nodes.isin(responses["true"]["node"]) & nodes.isin(responses["predicted"]["node"])

    figure = Figure((WIDTH, 4.3))
    for axes, (name, response) in zip(figure.subplots(1, 2), responses.items(), strict=True):
        axes.plot(*positions[edge_indices].T, color="#e6e6e6", linewidth=0.5, zorder=0)
        for start, end in positions[_index_pairs(nodes, response[["parent", "node"]])]:
            axes.annotate("", end, start, arrowprops=ARROW_STYLE, zorder=1).set_in_layout(False)
        ranks = response.groupby("node")["order"].first().reindex(nodes)
        error_colour = NODE_COLOURS["Missed" if name == "true" else "Predicted in error"]
        colours = np.where(is_in_both, BLUE, np.where(ranks.notna(), error_colour, LIGHT_GREY))
        _draw_nodes(axes, positions, ranks, colours, len(active_nodes) <= MAX_LABELLED_NODES)
        axes.set(title=f"{name.capitalize()} response: {response['node'].nunique()} active", xmargin=0.1)
        axes.set(xticks=[], yticks=[])
        axes.spines[:].set(visible=True, color=LIGHT_GREY)

    title = (
        f"Action {shorten_label(example['action'].iloc[0], 30)}: node F1 {example['node_f1'].iloc[0]:.0f}%"
    )
    if len(active_nodes) > MAX_NODES:
        title += f"; the earliest {MAX_NODES} nodes are drawn"
    handles = [
        Line2D([], [], color=colour, marker="o", ls="", label=label) for label, colour in NODE_COLOURS.items()
    ]
    figure.legend(handles=handles, title=title, loc="outside lower center", ncols=len(handles))
    return figure


def compute_layout(n_nodes: int, edges: np.ndarray) -> np.ndarray:
    """Return the Kamada-Kawai positions of the nodes, of shape (n_nodes, 2)."""
    graph = nx.empty_graph(n_nodes)
    graph.add_edges_from(edges.tolist())
    hops = nx.floyd_warshall_numpy(graph)
    # Components stay close to each other, and the square root spreads out dense clusters.
    distances = np.sqrt(np.minimum(hops, hops[np.isfinite(hops)].max() + 1))
    positions = nx.kamada_kawai_layout(graph, dist=pd.DataFrame(distances).to_dict())
    return np.array([positions[node] for node in graph])


def _draw_nodes(
    axes: Axes, positions: np.ndarray, ranks: pd.Series, colours: np.ndarray, show_labels: bool
) -> None:
    is_active = ranks.notna().to_numpy()
    axes.scatter(
        positions[:, 0], positions[:, 1], np.where(is_active, 105, 22), colours, linewidths=0, zorder=2
    )
    for (node, rank), (x, y) in zip(ranks.dropna().items(), positions[is_active], strict=True):
        axes.text(x, y, f"{rank:.0f}", color="white", size=5.5, ha="center", va="center_baseline")
        if show_labels:
            axes.annotate(shorten_label(str(node), 14), (x, y), **NODE_LABEL_STYLE).set_in_layout(False)


def _index_pairs(nodes: pd.Index, pairs: pd.DataFrame) -> np.ndarray:
    """Return the indices in `nodes` of the pairs whose two nodes are both drawn."""
    indices = nodes.get_indexer(pairs.to_numpy().ravel()).reshape(-1, 2)
    return indices[(indices >= 0).all(axis=1)]
