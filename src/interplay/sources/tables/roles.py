"""Assign columns to roles (inputs, outputs, group, ...), by the options or by their conventional names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from interplay.io.cells import is_filled
from interplay.io.table import Table
from interplay.io.text import quote_value
from interplay.runtime.errors import InputError
from interplay.settings.tables import TableOptions
from interplay.sources.tables.column_types import Kind

#: The names that give a column its role without an option. Other roles have only their own name.
CONVENTIONAL_NAMES = {
    "inputs": ["inputs", "input", "input_[0-9]*", "input[0-9]*"],
    "outputs": ["outputs", "output", "output_[0-9]*", "output[0-9]*"],
    "item": ["item", "items", "item_[0-9]*", "item[0-9]*"],
    "time": ["time", "timestamp", "datetime", "date"],
    "covariates": [],
}


def list_expected_names(role: str, names: str | Sequence[str] | None) -> list[str]:
    """Return every name or pattern that the header may hold for `role`, whose option is `names`."""
    if names is None:
        return CONVENTIONAL_NAMES.get(role, [role])
    names = [names] if isinstance(names, str) else names
    return list(dict.fromkeys(part for name in names for part in (name, *name.split(",")) if part))


def select_columns(table: Table, name: str) -> list[int]:
    """Return the indices for a name, a pattern, a number from 1, or several of them joined by commas."""
    parts = [name] if table.match_columns(name) else [part for part in name.split(",") if part]
    return [index for part in parts for index in table.match_columns(part) or [table.get_index(part)]]


@dataclass
class ColumnRoles:
    """The columns of each role. A column has at most one role."""

    table: Table
    options: TableOptions
    indices: dict[str, list[int]] = field(default_factory=dict)
    #: The columns that only a lone `*` selected.
    wildcard_indices: set[int] = field(default_factory=set)

    def assign_columns(self, role: str, required: bool = False) -> list[int]:
        """Give `role` the columns that its option names, or else those with its conventional name."""
        names = getattr(self.options, role)
        if role == "item":
            names = names or self.options.inputs
        if names is None:
            indices = self._find_conventional_columns(role)
        else:
            indices = self._find_named_columns(role, [names] if isinstance(names, str) else names)
        if required and not indices:
            alternatives = " (or set window for sequences, or baskets)" * (role in ("inputs", "outputs"))
            raise self.table.build_column_error(
                f"no column is named {quote_value(role)}, so name one with the option {role}{alternatives}"
            )
        if indices:
            self.indices[role] = indices
        return indices

    def assign_column(self, role: str, required: bool = False) -> int | None:
        """Like `assign_columns`, for a role that takes a single column."""
        indices = self.assign_columns(role, required)
        if len(indices) > 1:
            raise self.table.build_column_error(
                f"the option {role} takes 1 column; {len(indices)} columns are named "
                f"{quote_value(getattr(self.options, role))}"
            )
        return indices[0] if indices else None

    @cached_property
    def declared_kinds(self) -> dict[int, Kind]:
        """The kinds that the options `categorical` and `numeric` give, by column index."""
        names_by_kind: dict[Kind, list[str]] = {
            "categorical": self.options.categorical or [],
            "numeric": self.options.numeric or [],
        }
        from_patterns: dict[int, Kind] = {}
        from_names: dict[int, Kind] = {}
        for kind, names in names_by_kind.items():
            for name in filter(None, names):
                kinds = from_patterns if "*" in name else from_names
                for index in select_columns(self.table, name):
                    if kinds.setdefault(index, kind) != kind:
                        column = quote_value(self.table.columns[index])
                        raise InputError(f"the options categorical and numeric both name the column {column}")
        return from_patterns | from_names  # `*` may stand for the columns that the other option leaves.

    def list_unassigned_columns(self) -> list[int]:
        """Return the columns that hold data and have no role, except an index column."""
        assigned = self._collect_assigned_columns()
        return [
            index
            for index, cells in enumerate(self.table.cells)
            if index not in assigned and not self.is_index_column(index) and is_filled(cells).any()
        ]

    def is_index_column(self, index: int) -> bool:
        """Whether the column holds the row names that pandas or R wrote."""
        is_unnamed = index == 0 and index in self.table.unnamed_columns
        return is_unnamed or bool(re.fullmatch(r"Unnamed: 0(\.\d+)?|\.\.\.1", self.table.columns[index]))

    def get_names(self, role: str) -> list[str]:
        return [self.table.columns[index] for index in self.indices.get(role, [])]

    def _collect_assigned_columns(self) -> set[int]:
        return {index for indices in self.indices.values() for index in indices}

    def _find_conventional_columns(self, role: str) -> list[int]:
        # A column that an option names loses the role that its name would give it.
        exact_names = [name for name in self.options.column_names if "*" not in name]
        unavailable = self._collect_assigned_columns()
        for name in list_expected_names(role, exact_names):
            unavailable.update(self.table.match_columns(name))
        for name in list_expected_names(role, None):
            if "*" not in name:
                self.table.find_column(name)  # Rejects two columns of that name.
            if indices := [index for index in self.table.match_columns(name) if index not in unavailable]:
                return indices
        return []

    def _find_named_columns(self, role: str, names: Sequence[str]) -> list[int]:
        assigned, indices = self._collect_assigned_columns(), []
        for name in filter(None, names):
            available = [index for index in select_columns(self.table, name) if index not in assigned]
            if not available:
                raise self.table.build_column_error(
                    f"{quote_value(name)} cannot be the {role}, because it has another role"
                )
            if name == "*":
                is_blank = {
                    index: not is_filled(self.table.cells[index]).any()
                    for index in self.table.unnamed_columns
                }
                available = [index for index in available if not is_blank.get(index)]
                self.wildcard_indices.update(available)
            indices += available
        return list(dict.fromkeys(indices))
