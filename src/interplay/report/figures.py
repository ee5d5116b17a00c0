"""Write the figures of one corpus as PDF and PNG."""

from collections.abc import Iterable
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

from interplay.report import cluster_figures, fit_figures, scan_figures
from interplay.report.results import CorpusResults
from interplay.report.style import THEME, save_figure

SCAN_FIGURE_FUNCTIONS = {
    "pairs": scan_figures.draw_forest,
    "graph": scan_figures.draw_graph,
    "columns": scan_figures.draw_heat_map,
}
MODEL_FIGURE_FUNCTIONS = {
    "metrics": fit_figures.draw_metrics,
    "selection": fit_figures.draw_selection,
    "convergence": fit_figures.draw_convergence,
    "cluster_interactions": cluster_figures.draw_cluster_interactions,
    "pair_path": cluster_figures.draw_pair_path,
    "memberships": cluster_figures.draw_memberships,
}


def draw_corpus_figures(
    directory: Path, names: Iterable[str], paper: str | None = None, source_kind: str = "table"
) -> None:
    """Write figures/NAME.pdf and figures/NAME.png from the result tables in `directory`.

    Parameters
    ----------
    directory : Path
        The results of one corpus.
    names : iterable of str
        Any of `catalog.INTERACTION_FIGURES` and `catalog.PAPER_FIGURES`.
    paper, source_kind : str
        The corpus's `paper` setting and the kind of its source, which decide if the paper's values are shown.
    """
    results = CorpusResults(directory, paper, source_kind)
    with mpl.rc_context(THEME):
        for name in names:
            save_figure(draw_figure(results, name), directory / "figures" / name, results.title)


def draw_figure(results: CorpusResults, name: str) -> Figure:
    """Draw one figure of a corpus."""
    if name in MODEL_FIGURE_FUNCTIONS:
        return MODEL_FIGURE_FUNCTIONS[name](results)
    figure = Figure()
    SCAN_FIGURE_FUNCTIONS[name](figure, results.scan)
    return figure
