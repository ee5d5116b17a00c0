"""What every matplotlib figure shares: the theme, row labels and saving."""

import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from interplay.io.files import write_atomically
from interplay.report.fonts import DEFAULT_FONT, assign_fonts
from interplay.report.formatting import shorten_label

#: The width of a two-column page, in inches.
WIDTH = 7.2
DPI = 200
BLUE, ORANGE, GREEN, RED, PURPLE = "#0f6aa8", "#e08a00", "#12886b", "#c8452c", "#9656a1"
DARK_GREY, GREY, LIGHT_GREY = "#222222", "#777777", "#d9d9d9"
THEME: dict[Any, Any] = {
    "font.family": DEFAULT_FONT,
    "font.size": 8.2,
    "text.color": DARK_GREY,
    "text.parse_math": False,  # A label may hold dollar signs.
    "text.usetex": False,
    "axes.axisbelow": True,
    "axes.edgecolor": DARK_GREY,
    "axes.formatter.useoffset": False,
    "axes.linewidth": 0.7,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 8.2,
    "lines.linewidth": 1.2,
    "lines.markersize": 4.8,
    "patch.linewidth": 0.8,
    "xtick.labelsize": 7.5,
    "ytick.labelsize": 7.5,
    "xtick.major.size": 3,
    "ytick.major.size": 3,
    "xtick.major.width": 0.7,
    "ytick.major.width": 0.7,
    "legend.fontsize": 7.5,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
}


def save_figure(figure: Figure, stem: Path, title: str) -> None:
    """Write `stem`.png and `stem`.pdf, with `title` in the top left corner."""
    figure.suptitle(shorten_label(title, 90), x=0.006, ha="left", color=GREY, size="small")
    # Publishers require Type 42 fonts, but matplotlib embeds an OpenType fallback validly only as Type 3.
    font_type = 42 if assign_fonts(figure) == [DEFAULT_FONT] else 3
    settings: dict[Any, Any] = {"pdf.fonttype": font_type, "figure.constrained_layout.use": False}
    with warnings.catch_warnings(), mpl.rc_context(settings):
        warnings.filterwarnings("ignore", "Glyph .* missing")
        # savefig would otherwise solve the layout, and render an extra time, for each format.
        figure.set_dpi(DPI)  # Hinting makes text widths depend on the resolution.
        if figure.axes and (layout_engine := figure.get_layout_engine()):
            layout_engine.execute(figure)
        figure.set_layout_engine(None)  # It follows `settings`. With "none", savefig still renders twice.
        with write_atomically(stem.with_suffix(".png")) as temporary:
            figure.savefig(temporary, dpi=DPI)
        with write_atomically(stem.with_suffix(".pdf")) as temporary:
            figure.savefig(temporary, metadata={"CreationDate": None})


def set_row_labels(axes: Axes, labels: Iterable[str], font_size: float | None = None) -> None:
    """Label the rows 0, 1, ... from the top. Shortened labels may repeat."""
    labels = list(labels)
    axes.set_yticks(range(len(labels)), labels, fontsize=font_size, parse_math=False)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)


def draw_notice(text: str) -> Figure:
    """Draw `text` in place of a figure that has nothing to show."""
    figure = Figure()
    fill_with_notice(figure, text)
    return figure


def fill_with_notice(figure: Figure, text: str) -> None:
    """Make an empty `figure` show only `text`."""
    figure.set_size_inches(WIDTH, 0.9)
    figure.text(0.5, 0.4, text, ha="center", color=GREY)
