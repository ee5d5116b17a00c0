"""matplotlib figures of an interaction test, and of one named combination.

Each function fills and resizes an empty Figure, so that `plot()` can pass one that pyplot manages.
"""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.patheffects import withStroke
from matplotlib.ticker import PercentFormatter

from interplay.report.formatting import format_estimate, format_labels, shorten_label
from interplay.report.layout import (
    MAX_EDGES,
    Edge,
    EffectAxis,
    build_graph,
    format_tick,
    position_edge_labels,
)
from interplay.report.scan_tables import (
    FALSE_DISCOVERY_RATE,
    MAX_FOREST_ROWS,
    MIN_FOREST_ROWS,
    ScanTables,
    compute_log_significance,
)
from interplay.report.style import BLUE, DARK_GREY, GREY, RED, WIDTH, fill_with_notice, set_row_labels

EFFECT_COLOURS = {"raises": RED, "lowers": BLUE, "nonsignificant": GREY}
EDGE_STYLES: dict[str, Any] = {"raises": "solid", "lowers": (0, (3, 1))}
#: The number of characters that the labels of one forest row share.
ROW_LABEL_WIDTH = 54


def draw_forest(figure: Figure, scan: ScanTables, top: int = MAX_FOREST_ROWS) -> None:
    """The estimates and intervals of the `top` most significant combinations."""
    rows = scan.get_strongest(top, MIN_FOREST_ROWS)
    if rows.empty:
        return fill_with_notice(figure, "No combination has enough records to be tested.")
    figure.set_size_inches(WIDTH, 0.9 + 0.24 * len(rows))
    axes = figure.subplots()
    axis = EffectAxis.from_values(rows[["low", "estimate", "high"]], scan.is_ratio)
    low, estimate, high = (axis.compute_position(rows[column]) for column in ("low", "estimate", "high"))
    colours = list(rows["effect_class"].map(EFFECT_COLOURS))
    _draw_intervals(axes, estimate, low, high, colours)
    _annotate_rows(axes, [format_estimate(row) for _, row in rows.iterrows()])
    has_one_output = len(scan.outputs) == 1
    set_row_labels(axes, [_format_row_label(row, has_one_output) for _, row in rows.iterrows()])
    axes.axvline(float(axis.compute_position(axis.null_value)), color=DARK_GREY, linewidth=0.7)
    axes.set_xticks(axis.compute_position(axis.ticks), map(format_tick, axis.ticks))
    subject = f" for {shorten_label(scan.outputs[0], 24)}" if has_one_output else ""
    title = f"{scan.estimate_title}{subject} (95% CI)"
    if GREY in colours:
        title += f"\nGrey: not significant at q < {FALSE_DISCOVERY_RATE}"
    axes.set_xlim(0, 1)
    axes.set_xlabel(title, parse_math=False)


def draw_graph(figure: Figure, scan: ScanTables, top: int = MAX_EDGES) -> None:
    """The inputs of the `top` most significant findings, with each effect's sign and size on its edge."""
    rows = scan.get_strongest(top)
    if rows.empty:
        return fill_with_notice(figure, f"No combination is significant at q < {FALSE_DISCOVERY_RATE}.")
    graph = build_graph(rows)
    figure.set_size_inches(WIDTH, 4.4)
    axes = figure.subplots()
    for edge in graph.edges:
        effect_class = edge.row["effect_class"]
        colour = EFFECT_COLOURS[effect_class]
        style = {"linewidth": 0.5 + 2.3 * edge.strength, "linestyle": EDGE_STYLES[effect_class]}
        axes.add_patch(PathPatch(_build_edge_path(edge), fill=False, edgecolor=colour, alpha=0.7, **style))
    outline = [withStroke(linewidth=3, foreground="white")]
    for edge_index, text, (x, y) in position_edge_labels(graph.edges, scan.is_ratio):
        colour = EFFECT_COLOURS[graph.edges[edge_index].row["effect_class"]]
        axes.text(x, y, text, color=colour, weight="bold", ha="center", va="center", path_effects=outline)
    for label, (x, y) in graph.positions.items():
        axes.plot(x, y, "o", color=DARK_GREY)
        alignment = "left" if x > 0 else "right"
        axes.text(x + 0.06 * np.sign(x), y, shorten_label(label, 22), ha=alignment, va="center")
    axes.set(xlim=(-2, 2), ylim=(1.05, -1.05), aspect="equal")
    axes.set_axis_off()
    handles = [
        Line2D([], [], color=EFFECT_COLOURS[name], linestyle=style, label=f"{name.capitalize()} the output")
        for name, style in EDGE_STYLES.items()
    ]
    figure.legend(handles=handles, loc="outside lower center", ncols=2)


def draw_heat_map(figure: Figure, scan: ScanTables) -> None:
    """The q-value of each pair of columns of a categorical table."""
    q_values = scan.get_column_matrix()
    if q_values.empty:
        return fill_with_notice(figure, "The inputs do not come from categorical columns.")
    size = len(q_values)
    figure.set_size_inches(WIDTH, min(2.6 + 0.14 * size, 6.8))
    axes = figure.subplots()
    significance = compute_log_significance(q_values)
    image = axes.imshow(significance, colormaps["Purples"], vmin=0, vmax=max(significance.max(axis=None), 3))
    rows, columns = np.nonzero((q_values < FALSE_DISCOVERY_RATE).to_numpy())
    axes.scatter(columns, rows, 7, "white", edgecolors=DARK_GREY, linewidths=0.5)
    font_size = min(7.5, 270 / size)
    set_row_labels(axes, [shorten_label(name, 20) for name in q_values.index], font_size)
    column_labels = [shorten_label(name, 20) for name in q_values.columns]
    axes.set_xticks(range(size), column_labels, rotation=90, fontsize=font_size, parse_math=False)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    figure.colorbar(image, ax=axes, aspect=25, label=f"−log₁₀ q (a dot marks q < {FALSE_DISCOVERY_RATE})")


def draw_cells(figure: Figure, cells: pd.DataFrame, row_labels: list[str], output: str) -> None:
    """The `risk` or `mean` of `output` in each cell of one combination, with its interval."""
    figure.set_size_inches(WIDTH, 0.9 + 0.3 * len(cells))
    axes = figure.subplots()
    measure = "risk" if "risk" in cells else "mean"
    colours = [DARK_GREY] * (len(cells) - 1) + [RED]
    estimate, low, high = cells[[measure, "low", "high"]].to_numpy().T
    _draw_intervals(axes, estimate, low, high, colours)
    _annotate_rows(axes, [f"n = {count:,}" for count in cells["records"]])
    set_row_labels(axes, row_labels)
    axes.set_xlabel(f"{measure.capitalize()} of {shorten_label(output, 40)} (95% CI)", parse_math=False)
    if measure == "risk":
        axes.set_xlim(left=0)
        axes.xaxis.set_major_formatter(PercentFormatter(1))


def _draw_intervals(
    axes: Axes, estimate: np.ndarray, low: np.ndarray, high: np.ndarray, colours: list[str]
) -> None:
    rows = np.arange(len(colours))
    axes.hlines(rows, low, high, colours, linewidth=1.6)
    axes.scatter(estimate, rows, 22, colours, zorder=3, clip_on=False)
    axes.grid(axis="x", color="#eeeeee")
    axes.spines["left"].set_visible(False)


def _annotate_rows(axes: Axes, texts: list[str]) -> None:
    for row, text in enumerate(texts):
        axes.text(1.02, row, text, transform=axes.get_yaxis_transform(), va="center", size=7.5)


def _format_row_label(row: pd.Series, has_one_output: bool) -> str:
    labels, template = list(row["inputs"]), " + ".join(["{}"] * len(row["inputs"]))
    if not has_one_output:
        labels.append(row["output"])
        template += " → {}"
    return format_labels(template, labels, ROW_LABEL_WIDTH // len(labels))


def _build_edge_path(edge: Edge) -> Path:
    if len(edge.endpoints) == 2:
        return Path(
            [edge.endpoints[0], edge.control_point, edge.endpoints[1]],
            [Path.MOVETO, Path.CURVE3, Path.CURVE3],
        )
    return Path.make_compound_path(*(Path([edge.centre, endpoint]) for endpoint in edge.endpoints))
