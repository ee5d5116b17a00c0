"""The options for reading a user's table, shared by `read_corpus`, the commands and the workflow."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, NonNegativeInt, PositiveInt, model_validator

from interplay.settings.base import Settings, UserPath

Layout = Literal["records", "long", "sequences", "baskets", "pair", "graph"]


def _wrap_in_list(values: Any) -> Any:
    if isinstance(values, bool):
        return ["*" if values else ""]
    return [values] if isinstance(values, str | int | float) else values


TextList = Annotated[list[str], BeforeValidator(_wrap_in_list)]
Separator = Annotated[str, Field(min_length=1)]

_TABLE_OPTIONS = {"header", "separator", "sheet", "decimal", "day_first"}
_TABLE_OPTIONS |= {"inputs", "group", "covariates", "categorical", "numeric", "missing", "list_separator"}
# For each layout, the options that select it and the others that it accepts.
_LAYOUT_OPTIONS: dict[Layout, tuple[set[str], set[str]]] = {
    "pair": ({"answers_file"}, set()),
    "graph": ({"labels_file"}, set()),
    "baskets": ({"baskets"}, {*_TABLE_OPTIONS, "item", "record", "one_hot"}),
    "sequences": ({"window"}, {*_TABLE_OPTIONS, "item", "time", "one_hot", "short_windows"}),
    "long": ({"record", "role", "label"}, {*_TABLE_OPTIONS, "outputs", "time"}),
    "records": (set(), {*_TABLE_OPTIONS, "outputs", "count", "one_hot", "output_separator", "fill_down"}),
}
_UNIVERSAL_OPTIONS = {"ordered", "merge_labels", "encoding", "seed"}


def select_layout(arguments: Mapping[str, Any]) -> Layout:
    """Return the layout that these options select."""
    names = {name for name, value in arguments.items() if value not in (None, False)}
    return next(
        layout for layout, (selectors, _) in _LAYOUT_OPTIONS.items() if not selectors or selectors & names
    )


class TableOptions(Settings):
    """How a table's rows and columns become records. An unset option is inferred from the table."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    inputs: TextList | None = None
    """The input columns: names, a pattern such as 'Symptom_*', or '*' for all other columns. In a long
    table, the roles of the inputs."""
    outputs: TextList | None = None
    """The output columns, named like the inputs."""
    covariates: TextList | None = None
    """Columns to adjust for, which take part in no combination."""
    group: str | None = None
    """The column of the user, playlist or thread, whose records stay together in splits and tests; '' for
    none."""
    count: str | None = None
    """The column that says how many times each row occurred; '' for none."""
    ordered: bool = False
    """Position in a message is meaningful, with the oldest input first."""
    categorical: TextList | None = None
    """Columns to read as categories, with labels such as sex=female; '' pools all text columns."""
    numeric: TextList | None = None
    """Columns to read as numbers, with quantile bins as labels; '' for none."""
    one_hot: bool | None = None
    """Whether the input columns hold yes or no, so that their names are the labels."""
    missing: TextList | None = None
    """Cell values that mean missing, besides NA, N/A, NaN, NULL and ?; '' makes those labels."""
    fill_down: bool | None = None
    """Whether an empty output cell continues the one above it, as a merged cell does, or is missing."""
    record: TextList | None = None
    """The columns that identify a record or basket that spans several rows."""
    role: str | None = None
    """In a long table, the column that says whether a row is an input or an output."""
    label: str | None = None
    """In a long table, the column of labels."""
    item: TextList | None = None
    """The columns of items, for sequences and baskets."""
    time: TextList | None = None
    """The columns that order a sequence, such as a date and a time of day; '' for the file's order."""
    window: PositiveInt | None = None
    """Read sequences, in which this many steps predict the next."""
    short_windows: bool = True
    """Keep the shorter windows at the start of a sequence."""
    baskets: bool = False
    """Read baskets, and hold out one random item of each as its answer."""
    seed: NonNegativeInt = 0
    """The seed that chooses the held-out item of each basket."""
    answers_file: UserPath | None = None
    """A file of lines 'id<TAB>labels' with the answers to the messages in the data file."""
    labels_file: UserPath | None = None
    """A file of lines 'id<TAB>labels' for a data file of lines 'answer id<TAB>message id'."""
    list_separator: Separator | None = None
    """What separates labels in a cell: any text, space, newline or none. Default: ; or |."""
    output_separator: Separator | None = None
    """The same for outputs; naming it makes an empty cell an empty set. Default: the list separator."""
    merge_labels: bool | None = None
    """Whether to merge labels that differ only in case, surrounding spaces or Unicode form. Default: yes,
    except for symbols such as CO and Co."""
    header: bool | None = None
    """Whether a row names the columns; if not, they are 1, 2, ... Default: yes, except for baskets."""
    separator: Separator | None = None
    """What separates cells: a character, tab or space."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, where numbers such as 1,234 are ambiguous."""
    day_first: bool | None = None
    """Whether the day precedes the month, where dates such as 01/02/2024 are ambiguous."""
    sheet: str | None = None
    """The sheet of a workbook. Default: the first that has the columns."""
    encoding: str | None = None
    """The text encoding, such as cp1252. Default: UTF-8, or what a byte-order mark names."""

    def to_arguments(self) -> dict[str, Any]:
        """Return the options that differ from their defaults, as keyword arguments of `read_corpus`."""
        return self.model_dump(include=set(TableOptions.model_fields), exclude_defaults=True)

    @property
    def layout(self) -> Layout:
        """The layout that the options select."""
        return select_layout(self.to_arguments())

    @property
    def column_names(self) -> list[str]:
        """Every column name or pattern to which an option gives a role."""
        name_lists = [self.item, self.covariates, self.record, self.time]
        if self.layout != "long":
            name_lists += [self.inputs, self.outputs]
        names = [name for name_list in name_lists for name in name_list or []]
        return [name for name in (*names, self.group, self.count, self.role, self.label) if name]

    @model_validator(mode="after")
    def _check_layout(self) -> Self:
        selectors, accepted = _LAYOUT_OPTIONS[self.layout]
        names = self.to_arguments().keys()
        for option in sorted(names - selectors - accepted - _UNIVERSAL_OPTIONS):
            if selectors:
                raise ValueError(f"the option {option} does not go with {min(selectors & names)}")
            required = [min(selectors) for selectors, others in _LAYOUT_OPTIONS.values() if option in others]
            raise ValueError(f"the option {option} needs the option {' or '.join(required)}")
        if self.item and self.inputs:
            raise ValueError("the options item and inputs both name the items; give one")
        return self


class TableSource(TableOptions):
    """A user's table as the source of a corpus in the workflow."""

    kind: Literal["table"] = "table"
    path: UserPath
    """The data file."""

    @property
    def files(self) -> list[str]:
        """Every file that is read."""
        return [path for path in (self.path, self.answers_file, self.labels_file) if path]
