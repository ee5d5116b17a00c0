"""Draw figures of one corpus from its tables. Each figure's file name says which it is."""

from pathlib import Path

from interplay.report.figures import draw_corpus_figures
from interplay.workflow.results_view import copy_atomically, open_results_view


def draw_figures(
    results: Path,
    corpus: str,
    tables: list[Path],
    figures: list[Path],
    source_kind: str,
    paper: str | None = None,
) -> None:
    with open_results_view(results, tables) as view:
        names = dict.fromkeys(path.stem for path in figures)
        draw_corpus_figures(view / corpus, names, paper, source_kind)
        for path in figures:
            copy_atomically(view / corpus / "figures" / path.name, path)
