"""The names and captions of the figures. The workflow imports this module, so it needs no library."""

from pathlib import Path

#: Drawn from the tables of the interaction test alone.
INTERACTION_FIGURES = ("pairs", "graph", "columns")
#: The block model's analysis, which the page shows where `shows_paper` is true.
PAPER_FIGURES = ("metrics", "selection", "convergence", "cluster_interactions", "pair_path", "memberships")
NETWORK_FIGURES = ("scores", "ranking", "response")


def shows_paper(paper: str | None, source_kind: str) -> bool:
    """Whether a corpus's report includes the IMMSBM paper's tables, figures and claims."""
    return paper is not None or source_kind == "planted"


def get_caption_path(figure_name: str) -> Path:
    """The caption file of a figure, which the page and `snakemake --report` share."""
    return Path(__file__).with_name("captions") / f"{figure_name}.rst"


def read_caption(figure_name: str) -> str:
    """A figure's caption as one line."""
    return " ".join(get_caption_path(figure_name).read_text(encoding="utf-8").split())
