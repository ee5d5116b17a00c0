"""`summary()`, `plot()` and the notebook display of an InteractionEffect."""

from functools import partial
from typing import TYPE_CHECKING, ClassVar

import pandas as pd

from interplay.report.display import Summary, draw_with_pyplot
from interplay.report.formatting import (
    Sentence,
    format_interval,
    format_labels,
    format_number,
    format_p_value,
    join_words,
)
from interplay.report.table import Table, select_columns

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_NAMED_COVARIATES = 8


class InteractionEffectDisplay:
    """The presentation of one named combination, for a class that has the attributes below."""

    inputs: list[str]
    output: str
    cells: pd.DataFrame
    effects: pd.DataFrame
    covariates: list[str]
    unit: str
    notes: list[str]
    #: The title of each row of `effects`.
    measure_titles: ClassVar[dict[str, str]]

    def summary(self) -> Summary:
        """Tabulate the cells, and the interaction on each scale with its interval and p-value."""

        tables = [
            f"{table.title}\n{table.to_text()}\n{table.note}".rstrip() for table in build_effect_tables(self)
        ]
        return Summary("\n\n".join([str(describe_effect(self)), *tables]))

    def plot(self) -> "Figure":
        """Plot the risk or the mean of each cell with its 95% interval, and return the matplotlib Figure."""
        from interplay.report.scan_figures import draw_cells

        row_labels = format_cell_labels(self, max_width=64)
        return draw_with_pyplot(
            partial(draw_cells, cells=self.cells, row_labels=row_labels, output=self.output)
        )

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        from interplay.report.rendering import render_template

        return render_template(
            "display.html", sentence=describe_effect(self), tables=build_effect_tables(self)
        )


def describe_effect(effect: InteractionEffectDisplay) -> Sentence:
    """State the first row of `effect.effects`."""
    row = effect.effects.iloc[0]
    inputs = join_words(["{}"] * len(effect.inputs))
    uncertainty = f"95% CI {format_interval(row['low'], row['high'])}, {format_p_value(row['p_value'], 'p')}"
    estimate = (
        f"the {effect.measure_titles[str(row.name)]} is {format_number(row['estimate'])} ({uncertainty})"
    )
    return Sentence(f"Interaction of {inputs} on {{}}: {estimate}.", (*effect.inputs, effect.output))


def format_cell_labels(effect: InteractionEffectDisplay, max_width: int) -> list[str]:
    """Name each cell by its present and absent inputs, whose labels share `max_width` characters."""
    patterns = effect.cells.iloc[:, : len(effect.inputs)].to_numpy()
    templates = [
        ", ".join("{}" if is_present else "not {}" for is_present in pattern) for pattern in patterns
    ]
    return [format_labels(template, effect.inputs, max_width // len(effect.inputs)) for template in templates]


def build_effect_tables(effect: InteractionEffectDisplay) -> list[Table]:
    """Build the table of cells and the table of interaction measures."""
    cells = effect.cells.iloc[:, len(effect.inputs) :].assign(cell=format_cell_labels(effect, max_width=120))
    cell_titles = {"cell": "Inputs", "records": "Records", "events": "Events", "risk": "Risk", "mean": "Mean"}
    interval_titles = {"low": "From", "high": "To"}
    formats = dict.fromkeys(["Risk", "Mean", "Estimate", "From", "To"], format_number) | {"p": format_p_value}

    measures = effect.effects.assign(measure=effect.effects.index.map(effect.measure_titles))
    measure_titles = {"measure": "Measure", "estimate": "Estimate", **interval_titles, "p_value": "p"}
    cells = select_columns(cells, cell_titles | interval_titles)
    measures = select_columns(measures, measure_titles)
    return [
        Table("Cells, with 95% intervals", cells, "", formats, ",.0f"),
        Table("Interaction, with 95% intervals", measures, _describe_adjustment(effect), formats),
    ]


def _describe_adjustment(effect: InteractionEffectDisplay) -> str:
    names = effect.covariates[:MAX_NAMED_COVARIATES]
    if len(names) < len(effect.covariates):
        names = [*names, f"{len(effect.covariates) - len(names):,} more"]
    sentences = [f"Adjusted for {join_words(names)}." if names else "Unadjusted."]
    if effect.unit != "record":
        sentences.append(f"Intervals are cluster-robust, by {effect.unit}.")
    return " ".join([*sentences, *effect.notes])
