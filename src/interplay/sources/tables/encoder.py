"""Encode a table's columns as labels and numbers, by their stored or inferred types."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from interplay.corpus.lists import LabelLists, compute_offsets
from interplay.corpus.schema import Schema
from interplay.io.table import Table
from interplay.io.value_parsing import is_number
from interplay.settings.tables import TableOptions
from interplay.sources.tables.binning import assign_bins, compute_bin_edges
from interplay.sources.tables.cell_lists import (
    BRACKETS,
    NO_SEPARATOR,
    encode_lists,
    join_columns,
    split_cell_values,
)
from interplay.sources.tables.column import MISSING_MARKERS, Column
from interplay.sources.tables.column_names import get_stem, is_quantity_name
from interplay.sources.tables.column_types import (
    ColumnType,
    TypeInference,
    get_list_separator,
    is_row_identifier,
)
from interplay.sources.tables.merging import merge_spellings
from interplay.sources.tables.read_log import (
    CELLS_MISSING,
    MAX_EXAMPLES,
    MISSING_ADVICE,
    ROW_IDS_SKIPPED,
    ReadLog,
    describe_columns,
    format_names,
)
from interplay.sources.tables.roles import ColumnRoles

_KIND_TITLES = {"labels": "labels", "flag": "yes/no", "categorical": "categorical", "numeric": "numeric"}


@dataclass
class TableEncoder:
    """The state of reading one table.

    Attributes
    ----------
    table : Table
    options : TableOptions
    stored : Schema
        The column types and bin edges to reuse. Those that it lacks are inferred.
    log : ReadLog
    counts : ndarray of shape (n_rows,), optional
        The number of records that each row stands for.
    """

    table: Table
    options: TableOptions
    stored: Schema = field(default_factory=Schema)
    log: ReadLog = field(default_factory=ReadLog)
    counts: NDArray[np.int64] | None = None

    def __post_init__(self) -> None:
        self.roles = ColumnRoles(self.table, self.options)
        self._bin_edges: dict[str, dict[str, list[float]]] = {}
        self._label_columns: dict[str, str] = {}
        self._types: dict[str, dict[Column, ColumnType]] = {}
        self.set_table(self.table, self.counts)

    def set_table(self, table: Table, counts: NDArray[np.int64] | None = None) -> None:
        """Continue with other rows or cells. The columns keep their roles, and their types if inferred."""
        self.table = self.roles.table = table
        self.counts = counts
        #: The number of records that each row stands for.
        self.weights = np.ones(len(table), np.int64) if counts is None else counts
        self._columns: dict[int, Column] = {}
        self._cell_labels: dict[Column, LabelLists] = {}
        self._numbers: dict[Column, NDArray[np.float64]] = {}
        self._types = {
            role: {self.get_column(column.index): column_type for column, column_type in types.items()}
            for role, types in self._types.items()
        }

    @property
    def expects_output_sets(self) -> bool:
        """Whether an empty answer is data even if no row has two outputs."""
        return self.stored.has_output_sets or self.options.output_separator not in (None, NO_SEPARATOR)

    def get_column(self, index: int) -> Column:
        if index not in self._columns:
            self._columns[index] = Column(self.table, index, self.weights, self.options.missing or ())
        return self._columns[index]

    def get_types(self, role: str) -> dict[Column, ColumnType]:
        """Return the type of each column of `role`, which is inferred on the first call."""
        if role not in self._types:
            self._types[role] = self._resolve_types(role)
        return self._types[role]

    def encode_roles(self, *roles: str, weights: NDArray | None = None) -> list[LabelLists]:
        """Return the labels of each row for each role. `weights` replaces `self.weights`, to ignore rows."""
        weights = self.weights if weights is None else weights
        types = dict(item for role in roles for item in self.get_types(role).items())
        vocabularies = [[column for column in types if types[column].kind == "labels"]]
        vocabularies += [[column] for column in types if types[column].kind == "categorical"]
        merged: dict[Column, LabelLists] = {}
        for columns in vocabularies:
            parts = [self.split_cells(column, types[column]) for column in columns]
            parts = merge_spellings(parts, weights, self.log, self.options.merge_labels)
            merged.update(zip(columns, parts, strict=True))
        sides = []
        for role in roles:
            labels = self._iterate_labels(role, merged, weights)
            kinds = [column_type.kind for column_type in self.get_types(role).values()]
            sides.append(next(labels) if kinds == ["labels"] else join_columns(labels, len(self.table)))
        return sides

    def split_cells(self, column: Column, column_type: ColumnType) -> LabelLists:
        """Return each row's labels, before merging, for a column of labels or categories."""
        if column not in self._cell_labels:
            if column.is_list and column_type.kind == "labels":
                lists = encode_lists(self.table.cells[column.index])
            else:
                separator = column_type.separator if column_type.kind == "labels" else NO_SEPARATOR
                lists = split_cell_values(column, _clean_values(column, column_type), separator).take(
                    column.codes
                )
            self._cell_labels[column] = lists
        return self._cell_labels[column]

    def parse_numbers(self, column: Column, column_type: ColumnType) -> NDArray[np.float64]:
        """Return each row's number, or its 1 or 0 for a yes/no column. NaN is missing."""
        if column_type.kind == "flag":
            return column.flags[column.codes]
        if column not in self._numbers:
            is_present = ~column.find_missing_values(is_text=False)
            self._numbers[column] = column.parse_numbers(is_present, column_type.decimal)[column.codes]
        return self._numbers[column]

    def get_values(self, role: str) -> pd.DataFrame | None:
        """Return the raw values of the numeric columns of `role`, if it has any."""
        values = {
            column_type.name: self.parse_numbers(column, column_type)
            for column, column_type in self.get_types(role).items()
            if column_type.kind == "numeric"
        }
        return pd.DataFrame(values) if values else None

    def encode_covariates(self) -> pd.DataFrame | None:
        """Return the covariates of each row as floats or categories, if there are any."""
        covariates: dict[str, NDArray | pd.Categorical] = {}
        for column, column_type in self.get_types("covariates").items():
            if column_type.kind in ("flag", "numeric"):
                covariates[column_type.name] = self.parse_numbers(column, column_type)
            else:
                parts = [self.split_cells(column, replace(column_type, kind="categorical"))]
                (lists,) = merge_spellings(parts, self.weights, self.log, self.options.merge_labels)
                codes = np.full(len(lists), -1)
                codes[lists.rows] = lists.codes
                covariates[column_type.name] = pd.Categorical.from_codes(codes, lists.labels)
            missing_count = self.weights[pd.isna(covariates[column_type.name])].sum()
            self.log.add_change("covariate values missing", missing_count, [repr(column.name)])
        return pd.DataFrame(covariates) if covariates else None

    def encode_groups(self) -> pd.Categorical | None:
        """Return each row's group, if the table has groups. An empty cell has none."""
        if "group" not in self.roles.indices:
            return None
        index = self.roles.indices["group"][0]
        text = self.table.get_text(index)
        groups = pd.Categorical(text.mask(text == ""))
        self.report_ambiguous_ids(index, groups.categories)
        return groups

    def report_ambiguous_ids(self, index: int, ids: pd.Index) -> None:
        """Warn of distinct `ids` that may be missing, or differ only in case. Ids are never merged."""
        name = self.table.columns[index]
        is_marker = ids.isin(() if "" in (self.options.missing or ()) else MISSING_MARKERS)
        is_variant = ids.str.normalize("NFKC").str.lower().duplicated(keep=False)
        for reason, mask in {"that may be missing": is_marker, "kept apart by case": is_variant}.items():
            examples = [f"{format_names(ids[mask][: MAX_EXAMPLES + 1])} in {name!r}"]
            self.log.add_change(f"ids {reason}", mask.sum(), examples, "each is read as an id of its own")

    def build_schema(self, input_labels: pd.Index) -> Schema:
        """Describe what was encoded; `input_labels` is the vocabulary that remains."""
        output_names = [column_type.name for column_type in self._types.get("outputs", {}).values()]
        outcome_column = output_names[0] if len(output_names) == 1 else None
        columns = {role: self.roles.get_names(role) for role in self.roles.indices}
        read_options = self.options.to_arguments() | {"group": ""} | columns
        for role in columns.keys() & {"group", "count", "role", "label"}:
            read_options[role] = columns[role][0]
        if "item" in columns:
            read_options.pop("inputs", None)
        return Schema(
            input_columns={
                label: self._label_columns[label]
                for label in input_labels.intersection(list(self._label_columns))
            },
            bin_edges=self._bin_edges.get("inputs", self._bin_edges.get("item", {})),
            outcome_column=outcome_column,
            outcome_bin_edges=self._bin_edges.get("outputs", {}).get(outcome_column or ""),
            read_options=read_options,
            column_types={
                role: [column_type.to_state() for column_type in types.values()]
                for role, types in self._types.items()
                if types
            },
        )

    def describe_roles(self) -> str:
        """Describe the role and the kind of each column, for the log."""
        descriptions = []
        for role in self.roles.indices:
            names_by_kind: dict[str, list[str]] = {}
            for column_type in self._types.get(role, {}).values():
                names_by_kind.setdefault(_KIND_TITLES[column_type.kind], []).append(column_type.name)
            kinds = [f"{describe_columns(names)} ({kind})" for kind, names in names_by_kind.items()]
            descriptions.append(
                f"{role} from {', '.join(kinds) or describe_columns(self.roles.get_names(role))}"
            )
        return "; ".join(descriptions) or "no header; every cell is an item"

    def _resolve_types(self, role: str) -> dict[Column, ColumnType]:
        stored_types = self._match_stored_types(role)
        self._skip_identifiers(role, stored_types.keys())
        columns = [self.get_column(index) for index in self.roles.indices.get(role, [])]
        types = {column: stored_types[column.index] for column in columns if column.index in stored_types}
        if len(types) < len(columns):
            expects_ids = role in ("item", "label") or (role == "outputs" and self._has_integer_items())
            inference = TypeInference(columns, role, self.options, self.roles.declared_kinds, expects_ids)
            types = dict(zip(columns, inference.infer_types(), strict=True)) | types
            if role != "outputs":
                self._report_possible_ids(types)
        for column, column_type in types.items():
            if column_type.kind in ("categorical", "numeric"):
                self.table.find_column(column.name)  # Rejects two columns of that name.
        return types

    def _match_stored_types(self, role: str) -> dict[int, ColumnType]:
        """Return the stored types by column index, except those that an option overrides."""
        types: dict[int, ColumnType] = {}
        slot_types, separator = {}, get_list_separator(self.options, role)
        for stored in map(ColumnType.from_state, self.stored.column_types.get(role, [])):
            if separator and (stored.separator != BRACKETS or separator == NO_SEPARATOR):
                stored = replace(stored, separator=separator)
            types |= dict.fromkeys(self.table.match_columns(stored.name), stored)
            if stored.is_open_slot:
                slot_types[get_stem(stored.name)] = stored
        for index, name in enumerate(self.table.columns if slot_types else []):
            if index not in types and get_stem(name) in slot_types:  # A slot that training lacked.
                types[index] = replace(slot_types[get_stem(name)], name=name)
        declared = self.roles.declared_kinds
        return {
            index: stored
            for index, stored in types.items()
            if declared.get(index, stored.kind) == stored.kind
        }

    def _report_possible_ids(self, types: dict[Column, ColumnType]) -> None:
        """Warn of integer columns that only their number of levels made numeric: they may hold ids."""
        names = [
            column.name
            for column, column_type in types.items()
            if column_type.kind == "numeric" and column_type.is_integer and not is_quantity_name(column.name)
        ]
        advice = "name them in categorical if they hold ids, or in numeric if not"
        if len({get_stem(name) for name in names}) < len(names):
            advice = "if they hold item ids, set numeric and categorical to ''"
        self.log.add_change("integer columns read as quantities", len(names), [format_names(names)], advice)

    def _has_integer_items(self) -> bool:
        """Whether the inputs are item ids, which an integer outcome then is too."""
        types = self.get_types("inputs")
        if not types or any(column_type.kind != "labels" for column_type in types.values()):
            return False
        parts = (self.split_cells(column, column_type) for column, column_type in types.items())
        return all(part.labels.str.fullmatch("[0-9]+").all() for part in parts)

    def _skip_identifiers(self, role: str, stored_indices: Collection[int]) -> None:
        """Take from `role` the columns that `*` selected and that only identify the rows."""
        indices = self.roles.indices.get(role, [])
        candidates = self.roles.wildcard_indices.intersection(indices)
        candidates -= {*stored_indices, *self.roles.declared_kinds}
        stems = Counter(get_stem(self.table.columns[index]) for index in candidates)
        identifiers = [
            index
            for index in sorted(candidates)
            if self.roles.is_index_column(index)
            or (stems[get_stem(self.table.columns[index])] == 1 and is_row_identifier(self.get_column(index)))
        ]
        if 0 < len(identifiers) < len(indices):
            names = [self.table.header[index] or "(unnamed)" for index in identifiers]
            self.log.add_change(ROW_IDS_SKIPPED, len(names), [format_names(names)], "name them to read them")
            self.roles.indices[role] = [index for index in indices if index not in identifiers]

    def _iterate_labels(
        self, role: str, merged: dict[Column, LabelLists], weights: NDArray
    ) -> Iterator[LabelLists]:
        for column, column_type in self.get_types(role).items():
            name = column_type.name
            if column_type.kind == "flag":
                offsets = compute_offsets((column.flags == 1)[column.codes])
                lists = LabelLists(np.zeros(offsets[-1], np.int32), offsets, pd.Index([name], dtype=object))
            elif column_type.kind == "numeric":
                values = self.parse_numbers(column, column_type)
                edges = (
                    self.stored.outcome_bin_edges if role == "outputs" else self.stored.bin_edges.get(name)
                )
                edges = compute_bin_edges(values, weights) if edges is None else edges
                self._bin_edges.setdefault(role, {})[name] = edges
                lists = assign_bins(name, values, edges)
            else:
                lists = merged[column]
            if column_type.kind == "categorical" and (role != "outputs" or len(self.get_types(role)) > 1):
                lists = replace(lists, labels=f"{name}=" + lists.labels)
            if column_type.kind in ("categorical", "numeric") and role == "inputs":
                self._label_columns |= dict.fromkeys(lists.labels, name)
            self._count_missing_cells(column, column_type, weights)
            yield lists

    def _count_missing_cells(self, column: Column, column_type: ColumnType, weights: NDArray) -> None:
        """Count the missing cells. An empty cell among lists, or in a column without a no, is not one."""
        if column.is_list:
            return
        if column_type.kind == "flag":
            flags = column.flags
            is_missing, counts_empty = np.isnan(flags), (flags == 0).any()
        else:
            is_text = column_type.kind != "numeric" and not column_type.is_integer
            is_missing = column.find_missing_values(is_text, column_type.literals)
            counts_empty = column_type.kind != "labels"
        if is_missing.any() and not counts_empty:
            is_missing &= (column.values != "").to_numpy()
        if is_missing.any():
            examples = [f"{value!r} in {column.name!r}" for value in sorted(column.values[is_missing])]
            self.log.add_change(
                CELLS_MISSING, weights[is_missing[column.codes]].sum(), examples, MISSING_ADVICE
            )


def _clean_values(column: Column, column_type: ColumnType) -> pd.Series:
    """Blank the missing values, and write integer codes in one notation."""
    is_missing = column.find_missing_values(not column_type.is_integer, column_type.literals)
    values = column.values.mask(is_missing, "") if is_missing.any() else column.values
    if column_type.is_integer and not (is_plain := values.str.fullmatch("-?[0-9]*").to_numpy()).all():
        values = values.str.replace(r"^(-?[0-9]+)\.0$", r"\1", regex=True)
        is_formatted = ~is_plain & is_number(values) & ~values.str.fullmatch("-?[0-9]+").to_numpy()
        numbers = column.parse_numbers(is_formatted, ".")[is_formatted]
        values[is_formatted] = [repr(number).removesuffix(".0") for number in numbers.tolist()]
    return values
