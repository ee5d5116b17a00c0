"""Figures of the selected block model: its memberships, and which clusters interact."""

from collections.abc import Iterable

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from interplay.report.formatting import format_labels, shorten_label
from interplay.report.paper import PAPER_CORPORA
from interplay.report.results import CorpusResults
from interplay.report.style import BLUE, DARK_GREY, LIGHT_GREY, ORANGE, RED, WIDTH, set_row_labels

MAX_INPUTS, MAX_CLUSTERS, MAX_PATH_CLUSTERS = 48, 60, 5
MIN_PATH_MEMBERSHIP = 0.01


def draw_cluster_interactions(results: CorpusResults) -> Figure:
    """The matrix V_kl: the paper's Figure 3. V̄ stands beside the paper's where the report shows those."""
    matrix = results.cluster_matrix[:MAX_CLUSTERS, :MAX_CLUSTERS]
    n_clusters = len(matrix)
    limit = np.abs(np.nan_to_num(matrix)).max(initial=1e-3)
    figure = Figure((WIDTH, min(3.1 + 0.11 * n_clusters, 7.5)))
    if results.shows_paper:
        axes, impact_axes = figure.subplots(2, 1, height_ratios=[figure.get_figheight() - 1.9, 0.75])
        _draw_impacts(impact_axes, results.interpretation["v_bar"])
    else:
        axes = figure.subplots()
    image = axes.imshow(matrix, "RdBu_r", vmin=-limit, vmax=limit, aspect="auto")
    set_row_labels(axes, _format_cluster_labels(results, range(n_clusters), 38), min(7.5, 330 / n_clusters))
    _number_cluster_columns(axes, len(results["clusters"]))
    axes.set_title("Change from virality when two clusters meet")
    figure.colorbar(image, ax=axes, aspect=25, pad=0.02).set_label("$V_{kl}$", parse_math=True)
    return figure


def draw_pair_path(results: CorpusResults) -> Figure:
    """One pair from its memberships to its outputs: the paper's Figure 1."""
    path = results.interpretation["pair_path"]
    theta, joint, virality = (np.array(path[key]) for key in ("memberships", "together", "virality"))
    max_memberships = theta.max(axis=0)
    n_clusters = np.clip((max_memberships >= MIN_PATH_MEMBERSHIP).sum(), 2, MAX_PATH_CLUSTERS)
    clusters = np.argsort(-max_memberships, kind="stable")[:n_clusters]
    output_index = np.argmax(joint - virality.mean(axis=0))
    terms = np.outer(*theta) * path["p"][output_index]
    first, second = (shorten_label(label, 20) for label in path["inputs"])

    figure = Figure((WIDTH, 4.9))
    panels = figure.subplot_mosaic([["theta", "terms"], ["outputs", "outputs"]], height_ratios=[1, 1.35])
    _draw_grouped_bars(panels["theta"], theta[:, clusters], [ORANGE, BLUE])
    set_row_labels(panels["theta"], _format_cluster_labels(results, clusters, 32))
    panels["theta"].set(title="1. Memberships", xlabel="θ", xlim=(0, 1))

    _draw_annotated_matrix(panels["terms"], terms[np.ix_(clusters, clusters)], clusters.astype(str))
    panels["terms"].set(xlabel=f"Cluster of {second}", ylabel=f"Cluster of {shorten_label(first, 14)}")
    panels["terms"].set_title(f"2. Terms of P({shorten_label(path['outputs'][output_index], 18)})")

    bars = _draw_grouped_bars(panels["outputs"], np.vstack([virality, joint]), [ORANGE, BLUE, RED])
    # The space keeps a label that starts with an underscore in the legend.
    figure.legend(bars, [f" {first}", f" {second}", " together"], loc="outside lower center", ncols=3)
    set_row_labels(panels["outputs"], (shorten_label(label, 32) for label in path["outputs"]))
    panels["outputs"].set(
        title="3. The most probable outputs: each virality, and the pair", xlabel="Probability"
    )
    return figure


def draw_memberships(results: CorpusResults) -> Figure:
    """The memberships of the most frequent inputs, and a histogram of every input's entropy."""
    inputs = results["inputs"]
    frequent_inputs = inputs.nlargest(MAX_INPUTS, "share").sort_values("cluster", kind="stable")
    theta = results["memberships"].iloc[frequent_inputs.index, 1 : 1 + MAX_CLUSTERS].to_numpy(float)
    row_count = len(frequent_inputs)
    figure = Figure((WIDTH, 2.8 + 0.105 * row_count))
    axes, entropy_axes = figure.subplots(2, 1, height_ratios=[0.5 + 0.105 * row_count, 1])
    image = axes.imshow(theta, "Blues", vmin=0, vmax=1, aspect="auto")
    set_row_labels(axes, (shorten_label(label, 28) for label in frequent_inputs["input"]), 6.5)
    _number_cluster_columns(axes, len(results["clusters"]))
    axes.set_title(
        f"Memberships of the {row_count} most frequent inputs" if row_count < len(inputs) else "Memberships"
    )
    figure.colorbar(image, ax=axes, aspect=30, pad=0.02, label="θ")

    mean_entropy = results.interpretation["entropy"]
    entropy_axes.hist(inputs["entropy"].clip(0, 1), bins=25, range=(0, 1), color=BLUE, edgecolor="white")
    entropy_axes.axvline(mean_entropy, color=DARK_GREY, linestyle="--", linewidth=1)
    entropy_axes.set(xlabel=f"Membership entropy (mean {mean_entropy:.2f})", ylabel="Inputs", xlim=(0, 1))
    entropy_axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    return figure


def _draw_impacts(axes: Axes, impact: float) -> None:
    impacts = {
        f"{corpus.title}, the paper's factor": corpus.impact_factor for corpus in PAPER_CORPORA.values()
    }
    values = [impact, *impacts.values()]
    bars = axes.barh(range(len(values)), values, 0.7, color=[BLUE] + [LIGHT_GREY] * len(impacts))
    axes.bar_label(bars, fmt="{:,.2f}", padding=3, fontsize="small")
    set_row_labels(axes, ["V̄ on this data", *impacts])
    axes.set(xticks=[], xmargin=0.15, title="Mean impact of interactions")
    axes.spines["bottom"].set_visible(False)


def _draw_annotated_matrix(axes: Axes, matrix: NDArray, labels: NDArray) -> None:
    axes.imshow(matrix, "Reds", vmin=0, aspect="auto")
    for (row, column), value in np.ndenumerate(matrix):
        colour = "white" if value > matrix.max() / 2 else DARK_GREY
        axes.text(column, row, f"{value:.2f}", color=colour, ha="center", va="center", size="small")
    set_row_labels(axes, labels)
    axes.set_xticks(range(len(labels)), labels)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def _draw_grouped_bars(axes: Axes, values: NDArray, colours: list[str]) -> list[Artist]:
    """Draw each row of `values` in one colour, and return one legend handle for each."""
    height = 0.8 / len(values)
    positions = np.arange(values.shape[1]) - 0.4 + height / 2
    return [
        axes.barh(positions + index * height, row, height, color=colours[index], linewidth=0)[0]
        for index, row in enumerate(values)
    ]


def _format_cluster_labels(results: CorpusResults, clusters: Iterable[int], width: int) -> list[str]:
    names = results["clusters"]["name"].fillna("")
    return [format_labels("{} · {}", [names[cluster], str(cluster)], width) for cluster in clusters]


def _number_cluster_columns(axes: Axes, n_clusters: int) -> None:
    column_count = min(n_clusters, MAX_CLUSTERS)
    axes.set_xticks(range(0, column_count, 1 if column_count <= 30 else 2))
    axes.tick_params(axis="x", length=0, labelsize=min(7.5, 190 / min(column_count, 30)))
    axes.set_xlabel(
        f"Cluster (the largest {column_count} of {n_clusters})" if column_count < n_clusters else "Cluster"
    )
    axes.spines[:].set_visible(False)
