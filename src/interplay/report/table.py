"""A table for readers, which is rendered as HTML, LaTeX and TSV."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from interplay.io.files import write_text
from interplay.io.results import write_result
from interplay.report.formatting import shorten_label

MAX_LATEX_ROWS = 50
MAX_TEXT_WIDTH = 90
#: A LaTeX column with a longer cell than this wraps its text.
MAX_UNWRAPPED_LENGTH = 70
DEVIATION_SUFFIX = " sd"
# pandas' own escape="latex" passes < > | ` [ * through, which LaTeX misprints or parses.
LATEX_ESCAPES = str.maketrans(
    {character: rf"\{character}" for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        # After the end of a row, LaTeX parses these as options.
        "[": "{[}",
        "*": "{*}",
        "±": r"$\pm$",
        "×": r"$\times$",
        "−": "$-$",
        "≤": r"$\leq$",
        "≥": r"$\geq$",
        "χ": r"$\chi$",
        "²": r"\textsuperscript{2}",
        "→": r"$\rightarrow$",
    }
)
LATEX_FLOAT = r"""% \usepackage{{booktabs,adjustbox}}
\begin{{table}}
\centering
\caption{{{caption}}}
\adjustbox{{max width=\linewidth, max totalheight=0.8\textheight}}{{%
{tabular}}}
\end{{table}}
"""

Formats = Mapping[str, str | Callable[[float], str]]


@dataclass(frozen=True)
class Table:
    """A titled DataFrame with the format of its numbers.

    Attributes
    ----------
    title, note : str
        The heading, and the text below the table.
    frame : DataFrame
        The values, under their display names. A column "X sd" is shown within the column "X", after a ±.
    formats : mapping
        The format specification, or the formatting function, of some columns.
    default_format : str
        The format specification of the other float columns.
    """

    title: str
    frame: pd.DataFrame
    note: str = ""
    formats: Formats = field(default_factory=dict)
    default_format: str = ".3f"

    @property
    def columns(self) -> list[str]:
        """The names of the displayed columns."""
        return [column for column in self.frame if not column.endswith(DEVIATION_SUFFIX)]

    @property
    def numeric_mask(self) -> list[bool]:
        """Whether each displayed column holds numbers."""
        return [pd.api.types.is_numeric_dtype(self.frame[column]) for column in self.columns]

    def format_rows(self, max_rows: int) -> list[list[str]]:
        """Format the cells of the first `max_rows` rows."""
        records = self.frame.head(max_rows).to_dict("records")
        columns = self.columns
        return [[self._format_cell(record, column) for column in columns] for record in records]

    def to_text(self, max_rows: int = 50) -> str:
        """Align the first `max_rows` rows for a terminal, text to the left and numbers to the right."""
        cells = pd.DataFrame([self.columns, *self.format_rows(max_rows)])
        for index, is_numeric in enumerate(self.numeric_mask):
            texts = cells[index].map(lambda text: shorten_label(text, MAX_TEXT_WIDTH))
            cells[index] = texts.str.pad(texts.str.len().max(), "left" if is_numeric else "right")
        lines = ["  ".join(row).rstrip() for row in cells.to_numpy()]
        if len(self.frame) > max_rows:
            lines.append(f"The first {max_rows:,} of {len(self.frame):,} rows.")
        return "\n".join(lines)

    def to_latex(self, data_name: str) -> str:
        """Render a float for the packages booktabs and adjustbox, with `data_name` in its caption."""
        cells = pd.DataFrame(self.format_rows(MAX_LATEX_ROWS), columns=self.columns, dtype="str")
        is_long = [cells[column].str.len().max() > MAX_UNWRAPPED_LENGTH for column in cells]
        alignment = "".join(
            "r" if is_numeric else "p{9cm}" if wraps else "l"
            for is_numeric, wraps in zip(self.numeric_mask, is_long, strict=True)
        )
        escaped = cells.map(escape_latex).rename(columns=escape_latex)
        caption = f"{self.title}, on {data_name}. {self.note}"
        if len(cells) < len(self.frame):
            caption += f" The first {len(cells)} of {len(self.frame):,} rows."
        tabular = escaped.to_latex(index=False, column_format=alignment)
        return LATEX_FLOAT.format(caption=escape_latex(caption), tabular=tabular.rstrip())

    def save(self, stem: Path, data_name: str) -> None:
        """Write `stem`.tsv and `stem`.tex."""
        write_result(stem.with_suffix(".tsv"), self.frame)
        write_text(stem.with_suffix(".tex"), self.to_latex(data_name))

    def _format_cell(self, record: Mapping[Any, Any], column: str) -> str:
        value, deviation = record[column], record.get(column + DEVIATION_SUFFIX)
        if pd.isna(value):
            return ""
        if isinstance(value, str):
            return value
        specification = self.formats.get(column, "," if isinstance(value, int) else self.default_format)
        if callable(specification):
            return specification(value)
        text = format(value, specification)
        return text if pd.isna(deviation) else f"{text} ± {deviation:{specification}}"


def select_columns(frame: pd.DataFrame, titles: Mapping[str, str]) -> pd.DataFrame:
    """Keep the columns of `frame` that `titles` names, in its order and under its titles."""
    return frame[[column for column in titles if column in frame]].rename(columns=dict(titles))


def escape_latex(text: str) -> str:
    """Convert `text` to one line that LaTeX prints literally."""
    line = re.sub(r"[\s\x00-\x1f\x7f]+", " ", text).strip()
    return re.sub("-(?=-)", "-{}", line.translate(LATEX_ESCAPES)).replace("V̄", r"$\bar{V}$")
