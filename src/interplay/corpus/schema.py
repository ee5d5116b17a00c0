"""How the labels of a corpus relate to the columns of the table that it was read from."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Schema:
    """JSON values only: corpus files and models store it, so that new rows are encoded alike."""

    #: The column of each label such as `sex=female`. Labels of one column are mutually exclusive.
    input_columns: dict[str, str] = field(default_factory=dict)
    #: For each numeric input column, the edges between its quantile bins.
    bin_edges: dict[str, list[float]] = field(default_factory=dict)
    #: The outcome's column, where there is exactly one.
    outcome_column: str | None = None
    #: For a numeric outcome, the edges between its quantile bins.
    outcome_bin_edges: list[float] | None = None
    #: For a yes/no outcome, the output label that means yes.
    positive_output: str | None = None
    #: The options of `read_corpus`, with every inferred one resolved.
    read_options: dict[str, Any] = field(default_factory=dict)
    #: For a yes/no outcome, the output label that means no.
    negative_output: str | None = None
    #: For each role ("inputs", "outputs", "item", "label", "covariates"), how its columns were encoded.
    column_types: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    #: Whether an answer is a set of outputs, so that an empty one is data and not a missing value.
    has_output_sets: bool = False
