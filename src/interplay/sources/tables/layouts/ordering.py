"""Order the steps of sequences by time."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from interplay.io.table import Table
from interplay.io.text import quote_value
from interplay.io.value_parsing import COMPLETE_DATE, TIME_OF_DAY, is_number
from interplay.runtime.errors import InputError
from interplay.sources.tables.column_names import split_words
from interplay.sources.tables.roles import ColumnRoles

_TIME_WORDS = {"time", "timestamp", "datetime", "date", "ts", "uts", "epoch", "at"}


def assign_time(roles: ColumnRoles, groups: NDArray) -> list[int]:
    """Assign the columns that order the steps, the most significant first; `groups` numbers the sequences."""
    indices = roles.assign_columns("time")
    if not indices and roles.options.time is None:
        indices = _infer_time_columns(roles, groups)
    if len(indices) == 1:
        indices = [*_find_date_column(roles, indices[0], groups), *indices]
    if indices:
        roles.indices["time"] = indices
    return indices


def sort_rows_by_time(table: Table, indices: list[int], groups: NDArray) -> NDArray[np.int64]:
    """Return the rows by group, then by time. Ties keep the file's order, reversed if it is newest first."""
    rows = np.arange(len(table))
    if not indices:
        return np.argsort(groups, kind="stable")
    ranks = _rank_rows(table, indices)
    steps = _compute_group_differences(ranks, groups)
    is_newest_first = (steps <= 0).all() and (steps < 0).any()
    return np.lexsort((-rows if is_newest_first else rows, ranks, groups))


def _find_date_column(roles: ColumnRoles, time_index: int, groups: NDArray) -> list[int]:
    """Return the column of dates that goes with a column of times of day, such as 09:58 or 0958."""
    table, is_inferred = roles.table, roles.options.time is None
    first_cell = table.get_text(time_index)[:1]
    is_clock = _has_time_of_day(table, time_index)
    if not (is_clock or (is_inferred and first_cell.str.fullmatch(r"[0-9]{1,6}(?:[.,][0-9]+)?").all())):
        return []
    words = {index: split_words(table.columns[index]) for index in roles.list_unassigned_columns()}
    if dates := [index for index in words if words[index] in (["date"], ["day"])]:
        return dates[:1]
    if not is_inferred:
        return []
    dates = [
        index for index in words if {"date", "day"} & set(words[index]) or _starts_with_date(table, index)
    ]
    if (dates or is_clock) and _find_directions(table, time_index, groups) - {1}:
        name = quote_value(table.columns[time_index])
        raise table.build_column_error(
            f"column {name} may hold only the time of day; set the option time to the date's column and "
            f"{name}, to {name} alone, or to '' to keep the order of the file"
        )
    return []


def _infer_time_columns(roles: ColumnRoles, groups: NDArray) -> list[int]:
    """Return a column of times that runs backwards, and reject one that contradicts the file otherwise."""
    table = roles.table
    directions = {
        index: _find_directions(table, index, groups)
        for index in roles.list_unassigned_columns()
        if _starts_with_date(table, index) or _TIME_WORDS.intersection(split_words(table.columns[index])[-1:])
    }
    if {1} in directions.values() or not any(directions.values()):
        return []
    if descending := [index for index in directions if directions[index] == {-1}]:
        clocks = [index for index in directions if index != descending[0] and _has_time_of_day(table, index)]
        return [descending[0], *clocks[:1]]
    name = quote_value(table.columns[next(index for index in directions if directions[index])])
    raise InputError(
        f"{table.name}: the rows are not in the order of column {name}; set the option time to {name} if it "
        "orders the steps, or to '' to keep the order of the file"
    )


def _find_directions(table: Table, index: int, groups: NDArray) -> set[int]:
    """Return the signs of the changes in a column within groups; none if it does not hold times."""
    directions = []
    for day_first in (True, False):  # Whether dates are ambiguous matters only if they are used.
        with suppress(InputError):
            ranks = replace(table, notation=replace(table.notation, day_first=day_first)).rank_times(index)
            directions.append(
                set(np.unique(np.sign(_compute_group_differences(ranks, groups))).tolist()) - {0}
            )
            if len(directions[-1]) < 2:
                break
    return min(directions, key=len, default=set())


def _starts_with_date(table: Table, index: int) -> bool:
    first_cell = table.get_text(index)[:1]
    return first_cell.str.fullmatch(COMPLETE_DATE).all() and not is_number(first_cell).all()


def _has_time_of_day(table: Table, index: int) -> bool:
    return table.get_text(index)[:1].str.fullmatch(TIME_OF_DAY).all()


def _rank_rows(table: Table, indices: list[int]) -> NDArray[np.int64]:
    ranks = table.rank_times(indices[0])
    for index in indices[1:]:
        ranks = pd.factorize(ranks * (len(table) + 1) + table.rank_times(index), sort=True)[0]
    return ranks


def _compute_group_differences(ranks: NDArray[np.int64], groups: NDArray) -> NDArray[np.int64]:
    order = np.argsort(groups, kind="stable")
    return np.diff(ranks[order])[np.diff(groups[order]) == 0]
