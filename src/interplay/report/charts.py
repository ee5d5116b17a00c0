"""The coordinates and text of the inline charts, which templates/charts.html draws as HTML and SVG."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from interplay.report.formatting import (
    format_estimate,
    format_interval,
    format_number,
    format_p_value,
    shorten_label,
)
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

Chart = dict[str, Any]

# Sizes in SVG user units.
GRAPH_RADIUS, HEAT_MAP_SIZE, SCATTER_SIZE = 150, 400, 340
MAX_CELL_SIZE, MIN_LABELLED_CELL_SIZE = 100, 56
#: The width of a character, as a fraction of the font size.
CHARACTER_WIDTH = 0.58
NODE_FONT_SIZE = 15
# Label widths in characters.
FOREST_LABEL_WIDTH, NODE_LABEL_WIDTH, COLUMN_LABEL_WIDTH = 48, 18, 16


def build_charts(scan: ScanTables) -> dict[str, Chart | None]:
    """Build the forest plot, the graph and the heat map; each is None if it has nothing to show."""
    return {"forest": build_forest(scan), "graph": build_graph_chart(scan), "heat_map": build_heat_map(scan)}


def build_forest(scan: ScanTables) -> Chart | None:
    """The estimates and intervals of the most significant combinations."""
    rows = scan.get_strongest(MAX_FOREST_ROWS, MIN_FOREST_ROWS)
    if rows.empty:
        return None
    axis = EffectAxis.from_values(rows[["low", "estimate", "high"]], scan.is_ratio)

    def format_position(value: float) -> str:
        return f"{np.nan_to_num(axis.compute_position(value)):.2%}"

    has_one_output = len(scan.outputs) == 1
    caption = (
        "The factor by which each combination multiplies the odds that its inputs give separately; 1 is no "
        "interaction."
        if scan.is_ratio
        else "The amount that each combination adds to what its inputs give separately; 0 is no interaction."
    )
    if (rows["effect_class"] == "nonsignificant").any():
        caption += f" Grey rows are not significant at q < {FALSE_DISCOVERY_RATE}."
    title = f"Effect on {shorten_label(scan.outputs[0], 40)}" if has_one_output else "Combination → output"
    return {
        "title": title,
        "estimate_title": scan.estimate_title,
        "ticks": [(format_position(tick), format_tick(tick)) for tick in axis.ticks],
        "null_x": format_position(axis.null_value),
        "caption": caption,
        "rows": [
            {
                "inputs": [shorten_label(label, FOREST_LABEL_WIDTH) for label in row["inputs"]],
                "output": None if has_one_output else shorten_label(row["output"], FOREST_LABEL_WIDTH),
                "effect_class": row["effect_class"],
                "query": _format_query(row["inputs"]),
                "x": format_position(row["estimate"]),
                "low_x": format_position(row["low"]),
                "high_x": format_position(row["high"]),
                "estimate": format_number(row["estimate"]),
                "interval": format_interval(row["low"], row["high"]),
                "q_value": format_p_value(row["q_value"]),
            }
            for _, row in rows.iterrows()
        ],
    }


def build_graph_chart(scan: ScanTables) -> Chart | None:
    """The inputs of the most significant findings, with the sign and size of each effect on its edge."""
    rows = scan.get_strongest(MAX_EDGES)
    if rows.empty:
        return None
    graph = build_graph(rows)
    nodes = [
        {
            "label": label,
            "text": shorten_label(label, NODE_LABEL_WIDTH),
            "query": _format_query([label]),
            "x": round(GRAPH_RADIUS * position[0], 1),
            "y": round(GRAPH_RADIUS * position[1], 1),
        }
        for label, position in graph.positions.items()
    ]
    label_margin = CHARACTER_WIDTH * NODE_FONT_SIZE * max(len(node["text"]) for node in nodes)
    half_width = GRAPH_RADIUS + 12 + max(label_margin, 60)
    half_height = max(abs(node["y"]) for node in nodes) + 20
    caption = "Solid red raises the output and dashed blue lowers it; a wider edge is a larger effect."
    finding_count = len(scan.findings.drop_duplicates(scan.input_columns))
    if len(graph.edges) < finding_count:
        caption += (
            f" {len(graph.edges)} of the most significant are drawn, of {finding_count:,} combinations."
        )
    if len(scan.outputs) > 1:
        caption += " Each edge shows its most significant output."
    edges = [_build_edge(edge) for edge in graph.edges]
    for edge_index, text, position in position_edge_labels(graph.edges, scan.is_ratio):
        x, y = np.round(GRAPH_RADIUS * position, 1)
        edges[edge_index] |= {"text": text, "x": x, "y": y}
    return {
        "view_box": f"{-half_width:.0f} {-half_height:.0f} {2 * half_width:.0f} {2 * half_height:.0f}",
        "nodes": nodes,
        "edges": edges,
        "caption": caption,
    }


def build_heat_map(scan: ScanTables) -> Chart | None:
    """The q-value of each pair of columns of a categorical table."""
    q_values = scan.get_column_matrix()
    if len(q_values) < 2:
        return None
    step = min(HEAT_MAP_SIZE / len(q_values), MAX_CELL_SIZE)
    font_size = min(14, round(0.95 * step, 1))
    significance = compute_log_significance(q_values)
    opacities = 0.2 + 0.8 * significance / max(significance.max(axis=None), 3)
    cells = []
    for row, column in np.argwhere(q_values.notna().to_numpy()):
        names, q_value = (q_values.index[row], q_values.columns[column]), q_values.iat[row, column]
        is_significant = q_value < FALSE_DISCOVERY_RATE
        cells.append(
            {
                "x": round(step * column, 1),
                "y": round(step * row, 1),
                "colour": "#5b3a94" if is_significant else "#8890a0",
                "opacity": round(opacities.iat[row, column], 2) if is_significant else 0.12,
                "text": format_p_value(q_value) if step >= MIN_LABELLED_CELL_SIZE else "",
                "tooltip": f"{' × '.join(names)}: {format_p_value(q_value, 'q')}",
                "query": _format_query(names),
            }
        )

    def position_labels(names: pd.Index) -> list[tuple[float, str]]:
        texts = [shorten_label(name, COLUMN_LABEL_WIDTH) for name in names]
        return [(round(step * (index + 0.5), 1), text) for index, text in enumerate(texts)]

    row_labels, column_labels = position_labels(q_values.index), position_labels(q_values.columns)
    size = round(step * len(q_values))
    margin = 12 + CHARACTER_WIDTH * font_size * max(len(text) for _, text in row_labels + column_labels)
    width = max(size + margin, HEAT_MAP_SIZE)
    left = -margin - (width - size - margin) / 2
    smallest = format_p_value(q_values.min(axis=None), "q")
    return {
        "view_box": f"{left:.0f} 0 {width:.0f} {size + 0.75 * margin + font_size:.0f}",
        "size": size,
        "cell_size": round(0.94 * step, 1),
        "font_size": font_size,
        "cells": cells,
        "row_labels": row_labels,
        "column_labels": column_labels,
        "caption": (
            f"The q-value of each pair of columns, over all their levels. Purple is significant at q < "
            f"{FALSE_DISCOVERY_RATE}, and darker is more significant; the smallest is {smallest}."
        ),
    }


def build_published_scatter(pairs: pd.DataFrame) -> Chart:
    """Our `estimate` of each of the `pairs` against its `published` one."""
    tooltips = [f"{pair.input_1} + {pair.input_2}" for pair in pairs.itertuples()]
    correlation = pairs["estimate"].corr(pairs["published"])
    return _build_scatter(pairs["published"], pairs["estimate"], tooltips) | {
        "title": "Our estimates against the published ones",
        "x_title": "Published coefficient (Moulana et al. 2022)",
        "y_title": "Interplay's estimate",
        "caption": f"The {len(pairs):,} pairs correlate {correlation:.3f}. The diagonal is equality.",
    }


def build_calibration_scatter(bins: pd.DataFrame) -> Chart | None:
    """The `observed` rate against the mean `predicted` risk in each of the `bins` of calibration.tsv."""
    if len(bins) < 2:
        return None
    tooltips = [f"{count:,.0f} predictions" for count in bins["records"]]
    return _build_scatter(bins["predicted"], bins["observed"], tooltips) | {
        "title": "Calibration of the saved model",
        "x_title": "Predicted risk",
        "y_title": "Observed rate",
        "caption": "Test predictions, grouped by risk. A calibrated model lies on the diagonal.",
    }


def _build_scatter(x_values: pd.Series, y_values: pd.Series, tooltips: list[str]) -> Chart:
    """Points on two equal axes, so that the diagonal is equality."""
    axis = EffectAxis.from_values([x_values, y_values], is_ratio=False)

    def compute_offsets(values: ArrayLike) -> np.ndarray:
        return np.round(SCATTER_SIZE * axis.compute_position(values), 1)

    return {
        "size": SCATTER_SIZE,
        "ticks": list(zip(compute_offsets(axis.ticks), map(format_tick, axis.ticks), strict=True)),
        "points": list(zip(compute_offsets(x_values), compute_offsets(y_values), tooltips, strict=True)),
    }


def _build_edge(edge: Edge) -> Chart:
    def format_point(point: np.ndarray) -> str:
        return "{:.1f} {:.1f}".format(*GRAPH_RADIUS * point)

    row = edge.row
    if len(edge.endpoints) == 2:
        path = "M{} Q{} {}".format(
            *map(format_point, [edge.endpoints[0], edge.control_point, edge.endpoints[1]])
        )
    else:
        path = " ".join(
            f"M{format_point(edge.centre)} L{format_point(endpoint)}" for endpoint in edge.endpoints
        )
    return {
        "path": path,
        "width": round(0.8 + 3.2 * edge.strength, 1),
        "effect_class": row["effect_class"],
        "tooltip": f"{' + '.join(row['inputs'])} → {row['output']}: {format_estimate(row)}",
        "query": _format_query(row["inputs"]),
    }


def _format_query(labels: Iterable[str]) -> str:
    """The search that matches exactly these `labels` in the table of combinations."""
    return " ".join('"{}"'.format(label.replace('"', '""')) for label in labels)
