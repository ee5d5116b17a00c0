"""Infer how each column becomes labels. No rule depends on row order, or on whether rows are counted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any, Literal, Self

import numpy as np

from interplay.io.value_parsing import is_number
from interplay.settings.tables import TableOptions
from interplay.sources.tables.cell_lists import (
    BRACKETS,
    NO_SEPARATOR,
    check_commas,
    has_bracketed_sets,
    has_lists,
    infer_list_separator,
    split_cell_values,
)
from interplay.sources.tables.column import MISSING_MARKERS, Column
from interplay.sources.tables.column_names import get_stem, is_code_name, is_item_name, is_quantity_name
from interplay.sources.tables.pooling import MAX_LEVELS, are_numbered_slots, find_unnumbered_slots

Kind = Literal["labels", "flag", "categorical", "numeric"]

#: A column with at least this fraction of numbers among its values is numeric, with stray text.
MIN_NUMBER_FRACTION = 0.8
#: With fewer rows, the values of any column may all be distinct.
MIN_IDENTIFIER_ROWS = 20
MIN_SPARSE_OUTCOME_RECORDS = 50
_MAX_TUPLE_SIZE = 4
_PHASED_GENOTYPE = r"\w\|\w"


@dataclass(frozen=True)
class ColumnType:
    """How a column is encoded. `Schema.column_types` stores it, so that new rows are encoded alike."""

    name: str
    #: "labels": cells are labels, or lists of them. "flag": the name is a label where the cell says yes.
    #: "categorical": labels are `name=value`. "numeric": labels are quantile bins.
    kind: Kind
    #: What separates the labels in a cell.
    separator: str = ";"
    #: Whether the values are integers, so that the code 7.0 is 7.
    is_integer: bool = False
    #: The decimal mark, for new rows that show none.
    decimal: str = "."
    #: The missing-value markers that are labels in this column.
    literals: Sequence[str] = ()
    #: Whether a new table may have further columns of this stem, because training used all that it had.
    is_open_slot: bool = False

    def to_state(self) -> dict[str, Any]:
        """Return the JSON values that differ from their defaults."""
        state = {
            "separator": self.separator != ";" and self.separator,
            "is_integer": self.is_integer,
            "decimal": self.decimal != "." and self.decimal,
            "literals": list(self.literals),
            "is_open_slot": self.is_open_slot,
        }
        return {"name": self.name, "kind": self.kind} | {key: value for key, value in state.items() if value}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        return cls(**state)


class _Content(Enum):
    LISTS = auto()
    FLAGS = auto()
    INTEGERS = auto()
    DECIMALS = auto()
    NUMBERS_WITH_TEXT = auto()
    TEXT = auto()


@dataclass
class TypeInference:
    """Infers the types of the columns that share one role."""

    columns: Sequence[Column]
    #: "inputs", "outputs", "item", "label" or "covariates".
    role: str
    options: TableOptions
    #: The kinds that the options `categorical` and `numeric` give, by column index.
    declared_kinds: Mapping[int, Kind]
    #: Whether integers are item ids, whatever their column's name.
    expects_ids: bool = False

    def __post_init__(self) -> None:
        self._separators: dict[Column, str] = {}
        self._contents: dict[Column, _Content] = {}

    def infer_types(self) -> list[ColumnType]:
        """Return the type of each column."""
        self._contents = {column: self._classify_content(column) for column in self.columns}
        kinds = {column: self._get_declared_kind(column) for column in self.columns}
        undeclared = [column for column, kind in kinds.items() if kind is None]
        slot_groups = self._find_slot_groups(undeclared)
        literals: dict[Column, list[str]] = {}
        for slots in slot_groups:
            kinds |= dict.fromkeys(slots, "labels")
            literals |= dict.fromkeys(slots, _find_non_padding_markers(slots))
        types = {
            column: self._build_type(column, kind or self._infer_kind(column), literals.get(column))
            for column, kind in kinds.items()
        }
        for slots in filter(_has_all_stem_columns, slot_groups):
            types |= {column: replace(types[column], is_open_slot=True) for column in slots}
        return list(types.values())

    def _get_declared_kind(self, column: Column) -> Kind | None:
        if column.index in self.declared_kinds:
            return self.declared_kinds[column.index]
        return "flag" if self.options.one_hot and self.role in ("inputs", "item") else None

    def _classify_content(self, column: Column) -> _Content:
        if column.is_list:
            return _Content.LISTS
        if column.is_flag and self.options.one_hot is not False:
            return _Content.FLAGS
        declared_kind = self.declared_kinds.get(column.index)
        if declared_kind == "numeric":
            return _Content.DECIMALS
        if declared_kind is None and self.role != "covariates" and self._has_lists(column):
            return _Content.LISTS
        is_present = ~column.find_missing_values(is_text=False)
        values = column.values[is_present]
        number_count = is_number(values).sum()
        if not number_count or values.str.fullmatch("0[0-9]+").any():  # Leading zeros mark codes.
            return _Content.TEXT
        if number_count < len(values):
            is_numeric = number_count > MAX_LEVELS and number_count >= MIN_NUMBER_FRACTION * len(values)
            return _Content.NUMBERS_WITH_TEXT if is_numeric else _Content.TEXT
        if values.str.fullmatch(r"-?[0-9]+(?:\.0)?").all():
            return _Content.INTEGERS
        has_decimal_commas = self.options.decimal or (
            column.table.separator == ";" and not _is_list_name(column)
        )
        if (
            is_item_name(column.name)
            and not has_decimal_commas
            and values.str.contains(",", regex=False).any()
        ):
            return _Content.TEXT
        if declared_kind or is_code_name(column.name) or self.options.numeric == [""]:
            return _Content.TEXT
        numbers = column.parse_numbers(is_present)[is_present]
        return _Content.INTEGERS if (numbers == numbers.round()).all() else _Content.DECIMALS

    def _has_lists(self, column: Column) -> bool:
        separator = get_list_separator(self.options, self.role)
        if separator is None and len(self.columns) > 1:
            is_genotype = (
                column.values.str.fullmatch(_PHASED_GENOTYPE).to_numpy() | column.find_missing_values()
            )
            if is_genotype.all():
                return False
        if separator != NO_SEPARATOR and has_bracketed_sets(column):
            separator = BRACKETS
        self._separators[column] = separator or infer_list_separator(column)
        return has_lists(column, self._separators[column])

    def _find_slot_groups(self, columns: list[Column]) -> list[list[Column]]:
        """Return the groups of columns that pool their values in one vocabulary."""
        if self.role == "covariates":
            return []
        groups: dict[str, list[Column]] = {}
        for column in columns:
            if self._contents[column] not in (_Content.DECIMALS, _Content.NUMBERS_WITH_TEXT):
                groups.setdefault(get_stem(column.name), []).append(column)
        slot_groups = [
            group for stem, group in groups.items() if len(group) > 1 and self._are_slots(stem, group)
        ]
        slots = {column for group in slot_groups for column in group}
        text_columns = [column for column in columns if self._contents[column] is _Content.TEXT]
        unnumbered = find_unnumbered_slots([column for column in text_columns if column not in slots])
        return [*slot_groups, unnumbered] if unnumbered else slot_groups

    def _are_slots(self, stem: str, columns: list[Column]) -> bool:
        # The members of tuples, input_1 to input_4, may well be called 0 and 1, or x and y.
        if stem == "input" and len(columns) <= _MAX_TUPLE_SIZE:
            return True
        contents = [self._contents[column] for column in columns]
        flags = [column for column in columns if self._contents[column] is _Content.FLAGS]
        if (
            2 * sum(not column.find_missing_values().all() for column in flags) >= len(columns)
            or flags == columns
        ):
            return False
        are_integers = set(contents) <= {_Content.INTEGERS, _Content.FLAGS}
        for column in flags:  # A locus whose sample lacks the genotype 2 is read like its neighbours.
            self._contents[column] = _Content.INTEGERS if are_integers else _Content.TEXT
        if self.options.ordered or self.options.categorical == [""] or self.role == "item":
            return True
        return _Content.LISTS in contents or are_numbered_slots(columns, are_integers)

    def _infer_kind(self, column: Column) -> Kind:
        content, is_alone = self._contents[column], len(self.columns) == 1 and self.role != "covariates"
        if content is _Content.LISTS:
            return "labels"
        is_list_column = self.role != "covariates" and _is_list_name(column)
        if content is _Content.FLAGS:
            is_label_column = is_alone and (
                self.role != "inputs" or get_stem(column.name) in ("input", "inputs")
            )
            return "labels" if is_label_column else "flag"
        if self._is_numeric(column):
            return "numeric"
        is_pooled = self.role == "item" or (self.options.categorical == [""] and self.role != "covariates")
        return "labels" if is_alone or is_pooled or is_list_column else "categorical"

    def _is_numeric(self, column: Column) -> bool:
        content = self._contents[column]
        is_declared_categorical = column.index in column.table.categorical_columns
        if content is _Content.TEXT or is_declared_categorical or self.options.numeric == [""]:
            return False
        if content is _Content.DECIMALS:
            return True
        if self.expects_ids and not is_quantity_name(column.name):
            return False
        if is_item_name(column.name) and not is_quantity_name(column.name):
            # An "output" whose values hardly recur is a quantity: it could not be predicted as classes.
            record_count = column.counts.sum()
            is_sparse = MIN_SPARSE_OUTCOME_RECORDS <= record_count < 2 * len(column.values)
            return bool(
                is_sparse and content is _Content.INTEGERS and get_stem(column.name) in ("output", "outputs")
            )
        if content is _Content.NUMBERS_WITH_TEXT:
            return True  # Parsing names the stray text, and the options that settle it.
        return self._are_integers_quantities(column)

    def _are_integers_quantities(self, column: Column) -> bool:
        is_present = ~column.find_missing_values(is_text=False)
        levels = np.unique(column.parse_numbers(is_present)[is_present])
        if len(levels) <= 2:
            return False
        if is_quantity_name(column.name):
            return True
        if len(levels) <= MAX_LEVELS:  # Widely spaced values that seldom recur are measurements.
            return bool(column.counts[is_present].sum() < 2 * len(levels) and np.ptp(levels) > MAX_LEVELS)
        is_class_code = levels[0] in (0, 1) and np.ptp(levels) == len(levels) - 1
        if is_class_code and self.role == "outputs" and get_stem(column.name) in ("target", "y", "outcome"):
            raise column.table.build_column_error(
                f"column {column.name!r} holds the integers {levels[0]:.0f} to {levels[-1]:.0f}, which may "
                "be classes or quantities; name it in the option categorical or numeric"
            )
        return True

    def _build_type(self, column: Column, kind: Kind, slot_literals: list[str] | None) -> ColumnType:
        content = self._contents[column]
        if kind == "flag" or (kind == "labels" and column.is_list):
            return ColumnType(column.name, kind)
        if kind == "numeric":
            decimal = column.infer_decimal_mark(~column.find_missing_values(is_text=False))
            return ColumnType(column.name, kind, is_integer=content is _Content.INTEGERS, decimal=decimal)
        column_type = ColumnType(column.name, kind, is_integer=content is _Content.INTEGERS)
        may_hold_comma_lists = content is _Content.TEXT and slot_literals is None
        if may_hold_comma_lists and column.index not in self.declared_kinds:
            self._check_commas(column)
        if kind == "categorical":
            return column_type
        separator = self._separators.get(column, get_list_separator(self.options, self.role) or ";")
        if slot_literals is not None:
            literals = slot_literals
        elif self.role in ("item", "label") and len(self.columns) == 1 and content is not _Content.LISTS:
            literals = list(MISSING_MARKERS) if content is _Content.TEXT else []
        else:
            literals = _find_markers_in_lists(column, separator)
        return replace(column_type, separator=separator, literals=literals)

    def _check_commas(self, column: Column) -> None:
        if get_list_separator(self.options, self.role) is not None:
            return
        if self.role == "outputs":
            check_commas(column, "output_separator")
        elif self.role == "inputs":
            check_commas(column, "list_separator", max_fraction=0.5 if len(self.columns) == 1 else 1.0)


def get_list_separator(options: TableOptions, role: str) -> str | None:
    """Return the list separator that the options give to the columns of `role`."""
    if role == "outputs" and options.output_separator:
        return options.output_separator
    return options.list_separator or (NO_SEPARATOR if role == "label" else None)


def is_row_identifier(column: Column) -> bool:
    """Whether a column has a different value in each record, and is neither a quantity nor lists."""
    if column.is_list or column.is_flag or column.counts.max() > 1:
        return False
    values = column.values
    if values.str.contains(r"[;|]|^[\[{]").any():
        return False
    if get_stem(column.name) in ("id", "index", "row"):
        return True
    if len(values) < MIN_IDENTIFIER_ROWS:
        return False
    if not is_number(values).any() or values.str.fullmatch("0[0-9]+").any():
        return get_stem(column.name) == "name" or not values.str.contains(",", regex=False).any()
    if not values.str.fullmatch("[0-9]{1,18}").all():
        return is_code_name(column.name)
    numbers = values.astype(int)
    is_row_number = column.index == 0 and numbers.min() <= 1 and np.ptp(numbers) == len(numbers) - 1
    return bool(is_row_number or is_item_name(column.name))


def _is_list_name(column: Column) -> bool:
    return column.name.lower() in ("inputs", "outputs", "items")


def _has_all_stem_columns(slots: Sequence[Column]) -> bool:
    stem = get_stem(slots[0].name)
    return bool(stem) and [get_stem(name) for name in slots[0].table.columns].count(stem) == len(slots)


def _find_markers_in_lists(column: Column, separator: str) -> list[str]:
    """Return the missing-value markers that are labels, because they also occur inside lists."""
    is_marker = column.values.isin(MISSING_MARKERS)
    if not is_marker.any():
        return []
    labels = split_cell_values(column, column.values.mask(is_marker, ""), separator).labels
    return [marker for marker in MISSING_MARKERS if marker in labels]


def _find_non_padding_markers(slots: Sequence[Column]) -> list[str]:
    """Return the missing-value markers that are labels, because a label always follows them in their row."""
    seen, padding = set(), set()
    has_later_label = np.zeros(len(slots[0].codes), bool)
    for column in reversed(slots):
        is_missing = column.find_missing_values()
        for code in np.flatnonzero(is_missing):
            seen.add(column.values[code])
            if not has_later_label[column.codes == code].all():
                padding.add(column.values[code])
        has_later_label |= ~is_missing[column.codes]
    return [marker for marker in MISSING_MARKERS if marker in seen - padding]
