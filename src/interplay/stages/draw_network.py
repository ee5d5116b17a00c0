"""Draw the figures of one network, from the tables in its directory."""

from pathlib import Path

from interplay.report.network_figures import draw_network_figures


def draw_network(directory: Path) -> None:
    draw_network_figures(directory)
