"""From the user's options, and those that a model stores, to the arguments and the layout of a table."""

import codecs
import os
from collections.abc import Mapping
from dataclasses import replace
from types import ModuleType
from typing import Any

from interplay.corpus.schema import Schema
from interplay.io.compression import check_file, open_decompressed_stream
from interplay.io.headers import SEPARATORS
from interplay.io.table import Table
from interplay.runtime.errors import InputError
from interplay.settings.tables import Layout, TableOptions, select_layout
from interplay.sources.tables.cell_lists import SEPARATOR_NAMES
from interplay.sources.tables.column_names import get_stem
from interplay.sources.tables.layouts import baskets, long, sequences, wide
from interplay.sources.tables.roles import list_expected_names

LAYOUT_MODULES: Mapping[Layout, ModuleType] = {
    "records": wide,
    "long": long,
    "sequences": sequences,
    "baskets": baskets,
}
# The roles whose columns show where the header is.
_HEADER_ROLES: Mapping[Layout, tuple[str, ...]] = {
    "records": ("inputs", "outputs", "group", "count", "covariates", *long.KEY_ROLES),
    "long": (*long.KEY_ROLES, "group", "time", "covariates"),
    "sequences": ("item", "group", "time", "covariates"),
    "baskets": ("item", "group", "record", "covariates"),
}


_FILE_OPTIONS = ("header", "separator", "encoding", "day_first", "missing", "merge_labels")
# The stored column types replace these, and a new file need not have the same sheets.
_REPLACED_OPTIONS = ("categorical", "numeric", "one_hot", "decimal", "sheet")


def build_table_arguments(options: TableOptions, also_expected: tuple[str, ...] = ()) -> dict[str, Any]:
    """Return the arguments of `read_table` for these options."""
    names = {**options.model_dump(), "item": options.item or options.inputs}
    roles = _HEADER_ROLES[options.layout]
    # Baskets have no header unless an option names a column, so the cells must show one.
    whole_rows = options.baskets and not any(names[role] for role in roles)
    expected = [
        name
        for role in (["item"] if whole_rows else roles)
        for name in list_expected_names(role, names[role])
    ]
    may_lack_header = whole_rows or _has_column_numbers(options)
    return {
        "expected_names": [*expected, *also_expected],
        "header": options.header if may_lack_header else options.header is not False,
        "separators": SEPARATOR_NAMES.get(options.separator or "", options.separator) or SEPARATORS,
        "whole_rows": whole_rows,
        "sheet": options.sheet,
        "encoding": options.encoding,
    }


def prepare_table(table: Table, options: TableOptions) -> tuple[Table, TableOptions]:
    """Give `table` the notation of `options`, and `options` the long layout if the header shows it."""
    if options.header is None and _has_column_numbers(options) and not table.has_header:
        raise InputError(
            f"{table.name}: columns given by number do not show whether the first row names them; "
            "turn the option header on or off"
        )
    # In a long table, `inputs` and `outputs` name roles and not columns.
    side_names = ["inputs", *(options.inputs or []), *(options.outputs or [])]
    has_long_header = options.layout == "records" and all(map(table.match_columns, long.KEY_ROLES))
    if has_long_header and not any(map(table.match_columns, side_names)):
        options = validate_options({**options.to_arguments(), "role": "role"})
    notation = replace(table.notation, decimal=options.decimal, day_first=options.day_first, has_options=True)
    return replace(table, notation=notation), options


def _has_column_numbers(options: TableOptions) -> bool:
    """Whether an option gives a column by its number."""
    return any(name.isdigit() for name in options.column_names)


def validate_options(arguments: Mapping[str, Any]) -> TableOptions:
    """Build the options from keyword arguments, or raise an `InputError` that names the invalid one."""
    values = {
        name: os.fspath(value) if isinstance(value, os.PathLike) else value
        for name, value in arguments.items()
    }
    return TableOptions.from_arguments(values)


def select_stored_options(source: Any, schema: Schema, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return the stored options that may apply to `source` and that `arguments` do not override."""
    stored = {name: value for name, value in schema.read_options.items() if name not in _REPLACED_OPTIONS}
    layout, stored_layout = select_layout(arguments), select_layout(stored)
    if layout in ("pair", "graph"):
        return {}
    if layout not in ("records", stored_layout) or ("inputs" in arguments and "item" in stored):
        stored = {name: stored[name] for name in _FILE_OPTIONS if name in stored}
    if stored.get("separator") in ("tab", *SEPARATORS) and stored.get("header") is not False:
        del stored["separator"]
    if "encoding" in stored and isinstance(source, str | os.PathLike) and _is_utf8(source):
        del stored["encoding"]
    return {name: value for name, value in stored.items() if name not in arguments}


def adapt_options(
    table: Table, schema: Schema, stored: Mapping[str, Any], needs_outputs: bool
) -> dict[str, Any]:
    """Remove from `stored` the columns that `table` lacks and may lack.

    If it has none of the inputs but a column named `inputs`, only the options about the file remain.
    """
    options = dict(stored)
    is_long = "role" in options
    role = "label" if is_long else "item" if "item" in options else "inputs"
    has_inputs = any(_has_column(table, name) for name in _get_names(options, role))
    if not has_inputs and table.find_column("inputs", "input") and (role in options or "baskets" in options):
        options = {name: options[name] for name in (*_FILE_OPTIONS, "outputs") if name in options}
        if is_long or not any(_has_column(table, name) for name in _get_names(options, "outputs")):
            options.pop("outputs", None)
        if "covariates" in stored:
            options["covariates"] = stored["covariates"]
    optional_roles = ["group", "count", "time"]
    if not needs_outputs:
        optional_roles += ["covariates"] if is_long else ["covariates", "outputs"]
    for role in optional_roles:
        names = _get_names(options, role)
        present = [name for name in names if _has_column(table, name)]
        if names and not present:
            del options[role]
        elif len(present) < len(names):
            options[role] = present
    for role in options.keys() & schema.column_types.keys() & {"inputs", "outputs", "item"}:
        options[role] = _adapt_slots(table, options[role], schema.column_types[role])
    return options


def _adapt_slots(table: Table, names: list[str], column_types: list[dict[str, Any]]) -> list[str]:
    """A new table may have more or fewer of the slots Symptom_1, Symptom_2, ..."""
    slot_stems = {get_stem(state["name"]) for state in column_types if state.get("is_open_slot")}
    if not slot_stems:
        return names
    kept_names = [name for name in names if get_stem(name) not in slot_stems or _has_column(table, name)]
    used_indices = {index for name in kept_names for index in table.match_columns(name)}
    unused_names = [name for index, name in enumerate(table.columns) if index not in used_indices]
    added_names = [name for name in unused_names if get_stem(name) in slot_stems]
    return kept_names + added_names or names


def _get_names(options: Mapping[str, Any], role: str) -> list[str]:
    names = options.get(role) or []
    return [name for name in ([names] if isinstance(names, str) else names) if name]


def _has_column(table: Table, name: str) -> bool:
    return bool(table.match_columns(name))


def _is_utf8(path: str | os.PathLike) -> bool:
    check_file(path)
    decoder = codecs.getincrementaldecoder("utf-8")()
    with open_decompressed_stream(path) as stream:
        try:
            while block := stream.read(1 << 20):
                decoder.decode(block)
        except UnicodeError:
            return False
    return True
