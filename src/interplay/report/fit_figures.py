"""Figures of how the block models were fitted, selected and scored."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from interplay.blockmodel.fitted import get_model_name
from interplay.report.paper import NAIVE, PAPER_METRICS, UPPER_LIMIT, PaperCorpus
from interplay.report.results import METRIC_TITLES, NO_INTERACTION, CorpusResults
from interplay.report.style import BLUE, DARK_GREY, GREEN, GREY, ORANGE, PURPLE, RED, WIDTH

ORDER_COLOURS = {1: ORANGE, 2: BLUE, 3: PURPLE, 4: RED}
REFERENCE_STYLES = {UPPER_LIMIT: (DARK_GREY, "--"), NO_INTERACTION: (GREEN, "-."), NAIVE: (GREY, ":")}
#: The column of selection.tsv that each criterion reads, and its title.
CRITERION_CURVES = {
    "held_out": ("held_out", "held-out log-probability"),
    "aic": ("aic", "AIC"),
    "elbow": ("log_likelihood", "training log-likelihood"),
}


def draw_metrics(results: CorpusResults) -> Figure:
    """Test scores against the cluster count: the paper's Figure 2."""
    figure = Figure((WIDTH, 4.9))
    means = results["metrics"].query("runs == 'mean'").sort_values("clusters")
    selected_count = results.selected_fits.loc[2, "clusters"]
    for axes, metric in zip(figure.subplots(2, 2).flat, [*PAPER_METRICS, "perplexity"], strict=True):
        for order, rows in means[means["metric"] == metric].groupby("order"):
            x, y, deviation = rows["clusters"], rows["value"], rows["deviation"].fillna(0)
            colour = ORDER_COLOURS[order]
            axes.plot(x, y, "o-", color=colour, markersize=3, label=get_model_name(int(order)))
            axes.fill_between(x, y - deviation, y + deviation, color=colour, alpha=0.2, linewidth=0)
        for model, (colour, line_style) in REFERENCE_STYLES.items():
            score = results.get_scores(model).get(metric, np.nan)
            axes.axhline(score, color=colour, linestyle=line_style, linewidth=1, label=model)
        cluster_counts = means["clusters"]
        if results.paper and metric in PAPER_METRICS:
            _mark_paper_scores(axes, results.paper, metric)
            cluster_counts = pd.Series([*cluster_counts, results.paper.n_clusters])
        axes.autoscale(axis="y")  # A reference line just inside the limits would hide behind the frame.
        _mark_selection(axes, cluster_counts, selected_count, f"Chosen for IMMSBM: {selected_count}")
        title = "Perplexity by message (lower is better)" if metric == "perplexity" else METRIC_TITLES[metric]
        axes.set(title=title, xlabel="Clusters")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def draw_selection(results: CorpusResults) -> Figure:
    """The curve and the choice of each selection criterion, for each order."""
    orders = results["selection"].groupby("order")
    figure = Figure((WIDTH, 0.3 + 1.7 * len(orders)))
    panels = figure.subplots(len(orders), len(CRITERION_CURVES), squeeze=False)
    for row, (order, fits) in zip(panels, orders, strict=True):
        for axes, (criterion, (column, title)) in zip(row, CRITERION_CURVES.items(), strict=True):
            choice = fits[fits[f"by_{criterion}"]]
            axes.plot(fits["clusters"], fits[column], "o-", color=ORDER_COLOURS[order], markersize=3)
            axes.plot(
                choice["clusters"], choice[column], "o", color=DARK_GREY, markersize=8, fillstyle="none"
            )
            _mark_selection(axes, fits["clusters"], results.selected_fits.loc[order, "clusters"])
            axes.set(title=f"{get_model_name(order)}\n{title}", xlabel="Clusters", ymargin=0.1)
            axes.yaxis.set_major_locator(MaxNLocator(4))
            if column != "held_out":
                axes.yaxis.set_major_formatter(EngFormatter(sep=""))
    return figure


def draw_convergence(results: CorpusResults) -> Figure:
    """The objective of each restart against the EM pass, as its distance from the best value."""
    orders = results["traces"].groupby("order")
    figure = Figure((WIDTH, 2.4))
    panels = figure.subplots(1, len(orders), sharey=True, squeeze=False)[0]
    for axes, (order, traces) in zip(panels, orders, strict=True):
        objectives = traces.pivot(index="pass", columns="restart", values="objective")
        gaps = objectives.max(axis=None) - objectives
        best_restart = gaps.ffill().iloc[-1].idxmin()
        axes.plot(gaps, color=ORDER_COLOURS[order], alpha=0.4, linewidth=0.6)
        axes.plot(gaps[best_restart], color=DARK_GREY, linewidth=1.1)
        axes.set_yscale("symlog", linthresh=1, linscale=0.4)
        n_clusters = results.selected_fits.loc[order, "clusters"]
        axes.set(title=f"{get_model_name(order)}\n{n_clusters} clusters", xlabel="Pass over the data")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        axes.yaxis.set_major_formatter(EngFormatter(sep=""))
    panels[0].set(ylabel="Nats below the best", ylim=(-0.2, max(panels[0].get_ylim()[1], 2)))
    return figure


def _mark_paper_scores(axes: Axes, paper: PaperCorpus, metric: str) -> None:
    for order in (1, 2):
        model = get_model_name(order)
        score = paper.scores[model][metric]
        label = f"{model}, the paper's"
        axes.plot(paper.n_clusters, score, "D", color=ORDER_COLOURS[order], fillstyle="none", label=label)


def _mark_selection(axes: Axes, cluster_counts: pd.Series, selected_count: int, label: str = "") -> None:
    axes.axvline(selected_count, color=DARK_GREY, alpha=0.15, linewidth=4, zorder=0, label=label)
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
    low, high = cluster_counts.min(), cluster_counts.max()
    margin = max(0.5, 0.05 * (high - low))
    axes.set_xlim(low - margin, high + margin)
