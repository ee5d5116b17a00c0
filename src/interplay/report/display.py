"""`summary()`, `plot()` and the notebook display of a test. Libraries load only when one is called."""

from collections.abc import Callable
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Literal

from interplay.runtime.errors import InputError
from interplay.runtime.parameters import Interval, check_parameters

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from interplay.report.scan_tables import ScanTables


class Summary(str):
    """Text that a REPL or a notebook shows as it prints."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)


class InteractionResultDisplay:
    """The presentation of an interaction test, for a class that has `to_tables`."""

    to_tables: Callable[..., "dict[str, pd.DataFrame]"]

    def summary(self, top: int = 10) -> Summary:
        """Describe the verdict, the scale and the most significant combinations.

        Parameters
        ----------
        top : int
            The largest number of rows in the table of significant combinations.

        Returns
        -------
        str
        """
        from interplay.report.corpus_tables import build_finding_table
        from interplay.report.findings import Findings

        _check_top(top)
        scan = self._get_scan_tables()
        parts = [str(Findings.from_scan(scan))]
        if len(scan.findings):
            parts.append(build_finding_table(scan).to_text(top))
        return Summary("\n\n".join(parts))

    def plot(
        self, kind: Literal["forest", "graph", "columns"] = "forest", top: int | None = None
    ) -> "Figure":
        """Plot the most significant combinations.

        Parameters
        ----------
        kind : {"forest", "graph", "columns"}
            Estimates with their intervals; the graph of the inputs that interact; or, for a categorical
            table, a heat map of column against column.
        top : int, optional
            The largest number of combinations: by default 12 in a forest plot and 24 in a graph.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from interplay.report.scan_figures import draw_forest, draw_graph, draw_heat_map

        functions: dict[str, Callable[..., None]] = {
            "forest": draw_forest,
            "graph": draw_graph,
            "columns": draw_heat_map,
        }
        if kind not in functions:
            raise InputError(f"kind must be one of {list(functions)}; got {kind!r}")
        options = {} if top is None or kind == "columns" else {"top": _check_top(top)}
        return draw_with_pyplot(partial(functions[kind], scan=self._get_scan_tables(), **options))

    def _repr_html_(self) -> str:
        from interplay.report.charts import build_charts
        from interplay.report.findings import Findings
        from interplay.report.rendering import render_template

        scan = self._get_scan_tables()
        return render_template("display.html", findings=Findings.from_scan(scan), charts=build_charts(scan))

    def _get_scan_tables(self) -> "ScanTables":
        from interplay.report.scan_tables import ScanTables

        return ScanTables.from_mapping(self.to_tables(include_gain=False))


def _check_top(top: int) -> int:
    check_parameters({"top": [Interval(Integral, 1, 10**9)]}, top=top)
    return top


def draw_with_pyplot(draw_figure: Callable[["Figure"], None]) -> "Figure":
    """Fill a figure that `pyplot.show` can display, in the report's theme."""
    from matplotlib import pyplot

    from interplay.report.fonts import assign_fonts
    from interplay.report.style import THEME

    # Resolving the backend inside rc_context would undo the settings that the inline backend installs.
    figure = pyplot.figure(layout="constrained")
    with pyplot.rc_context(THEME):
        draw_figure(figure)
        assign_fonts(figure)
    if "inline" in pyplot.get_backend():
        pyplot.close(figure)  # A notebook would show it twice: as an open figure, and as the cell's value.
    return figure
