"""The `X` and `y` of an estimator as a Corpus: DataFrames, Series, arrays, sparse matrices and lists."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from interplay.corpus.lists import LabelLists
from interplay.corpus.records import Corpus
from interplay.corpus.schema import Schema
from interplay.io.cells import TEXT, build_list_array
from interplay.io.structured import check_shape, convert_frame
from interplay.io.table import Table
from interplay.runtime.errors import InputError
from interplay.settings.tables import TableOptions
from interplay.sources.tables.column_types import ColumnType
from interplay.sources.tables.layouts.common import build_message_corpus
from interplay.sources.tables.messages import encode_table, resolve_options
from interplay.sources.tables.read_log import ReadLog
from interplay.sources.tables.reader import encode_records
from interplay.sources.tables.resolution import apply_schema, resolve_messages

_TABLE_TYPES = (pd.DataFrame, pd.Series, pd.Index, pd.api.extensions.ExtensionArray, np.ndarray)
_COLUMN_OPTIONS = ("inputs", "covariates", "missing", "list_separator")


def build_corpus(X: Any, y: Any = None, groups: Any = None, schema: Schema | None = None) -> Corpus:
    """Build the corpus to fit or score.

    Parameters
    ----------
    X : Corpus, DataFrame, Series, array or sparse matrix of shape (n_rows, n_columns), or list
        The messages. Tables are read as `read_corpus` reads them, and the columns of an array are named
        x0, x1, ... A list holds one list of labels, or one label, for each message, and is taken as it is.
    y : DataFrame, Series, array, sparse matrix or list with n_rows entries
        The answers, read in the same way. None if `X` is a Corpus.
    groups : array-like of shape (n_rows,), optional
        The group of each row, which becomes the resampling unit.
    schema : Schema, optional
        The schema of the training corpus, to encode a test set alike.

    Returns
    -------
    Corpus
    """
    log = ReadLog()
    if isinstance(X, Corpus):
        corpus = X if schema is None else apply_schema(X, schema)
    elif y is None:
        raise InputError("y must hold the answers unless X is a Corpus; got None")
    else:
        corpus = _encode_training_set(X, y, log) if schema is None else _encode_test_set(X, y, schema, log)
    if groups is not None:
        categories = pd.Categorical(pd.array(list(groups), dtype="str"))
        row_count = len(X) if isinstance(X, Corpus) else log.tally["rows read"]
        if len(categories) != row_count:
            raise InputError(f"groups must have {row_count:,} rows, like X; got {len(categories):,}")
        rows = slice(None) if isinstance(X, Corpus) else corpus.record_ids
        corpus = replace(corpus, groups=categories[rows], unit="group")
    log.issue_warning("X and y")
    return corpus


def encode_messages(
    X: Any, schema: Schema | None = None, vocabulary: Collection[str] | None = None
) -> Corpus:
    """Encode new messages like those of the training corpus. Every row is kept.

    Parameters
    ----------
    X : Corpus, LabelLists, DataFrame, Series, array, sparse matrix or list
        The messages. A DataFrame's columns are matched by name, and an array's by position.
    schema : Schema, optional
        The schema of the training corpus.
    vocabulary : collection of str, optional
        The model's input labels; see `resolve_messages`.

    Returns
    -------
    Corpus
        With the `input_values` and `covariates` of `schema`. Its answers are empty unless `X` is a Corpus.
    """
    schema, log = schema or Schema(), ReadLog()
    if isinstance(X, Corpus):
        corpus = apply_schema(X, schema)
    else:
        messages = _convert_side(X, "inputs", schema)
        if isinstance(messages, Table):
            corpus = _encode_message_table(messages, schema, log)
        else:
            corpus = build_message_corpus(messages)
    log.issue_warning("X")
    return resolve_messages(corpus, schema, vocabulary)


def _encode_message_table(table: Table, schema: Schema, log: ReadLog) -> Corpus:
    """Encode each row as a whole message, whatever the training layout was."""
    stored = {name: schema.read_options[name] for name in _COLUMN_OPTIONS if name in schema.read_options}
    was_one_list_column = stored.get("inputs", ["inputs"]) == ["inputs"] or "role" in schema.read_options
    arguments: dict[str, Any] = {"header": True}
    if was_one_list_column or not table.has_header:
        stored.pop("inputs", None)
        arguments["inputs"] = table.find_column("inputs", "input") or "*"
    options = resolve_options(table, schema, stored, arguments, log)
    return encode_table(table, options, schema, log)[0]


def _encode_training_set(X: Any, y: Any, log: ReadLog) -> Corpus:
    inputs = _convert_side(X, "inputs", Schema())
    outputs = _convert_side(y, "outputs", Schema())
    corpus = _encode_sides(inputs, outputs, None, log)
    schema, flag_names = corpus.schema, _list_indicator_names(X)
    read_options = {role: schema.read_options[role] for role in ("inputs", "outputs")}
    if flag_names:
        flag_types = [ColumnType(name, "flag").to_state() for name in flag_names]
        schema = replace(schema, column_types=schema.column_types | {"inputs": flag_types})
        read_options["inputs"] = flag_names
    return replace(corpus, schema=replace(schema, read_options=read_options))


def _encode_test_set(X: Any, y: Any, schema: Schema, log: ReadLog) -> Corpus:
    messages = encode_messages(X, schema)
    corpus = _encode_sides(messages.inputs, _convert_side(y, "outputs", schema), schema, log)
    messages = messages.take(corpus.record_ids)
    corpus = apply_schema(corpus, schema)
    return replace(corpus, input_values=messages.input_values, covariates=messages.covariates, schema=schema)


def _encode_sides(
    inputs: LabelLists | Table, outputs: LabelLists | Table, schema: Schema | None, log: ReadLog
) -> Corpus:
    """Read the two sides as the columns of one table."""
    if len(inputs) != len(outputs):
        raise InputError(f"y must have {len(inputs):,} rows, like X; got {len(outputs):,}")
    left, right = _convert_to_table(inputs, "inputs"), _convert_to_table(outputs, "outputs")
    output_names = [f"{name} (y)" if left.match_columns(name) else name for name in right.columns]
    shifted_categorical = {index + len(left.columns) for index in right.categorical_columns}
    table = replace(
        left,
        name="X and y",
        columns=left.columns + output_names,
        cells=left.cells + right.cells,
        categorical_columns=left.categorical_columns | shifted_categorical,
    )
    options = TableOptions(
        inputs=["*"],
        outputs=output_names,
        group="",
        count="",
        fill_down=False,
        header=True,
        merge_labels=False if isinstance(inputs, LabelLists) else None,
    )
    return encode_records(table, options, log, schema)


def _convert_to_table(side: LabelLists | Table, name: str) -> Table:
    if isinstance(side, Table):
        return side
    cells = build_list_array(pa.array(side.labels.tolist(), TEXT).take(side.codes), side.lengths)
    return Table(name, [name], [cells], lambda: np.arange(len(side)) + 1, "row")


def _convert_side(values: Any, role: str, schema: Schema) -> LabelLists | Table:
    """Convert `X` or `y` to labels where it needs no inference, and otherwise to a table."""
    if isinstance(values, LabelLists):
        return values
    if hasattr(values, "to_pandas"):  # Arrow and Polars.
        values = values.to_pandas()
    if not (isinstance(values, _TABLE_TYPES) or sparse.issparse(values)):
        values = _convert_list(values, role)
        if isinstance(values, LabelLists):
            return values
    stored_types = schema.column_types.get(role, [])
    is_named = isinstance(values, pd.DataFrame) and not isinstance(values.columns, pd.RangeIndex)
    names = [str(name) for name in values.columns] if is_named else _name_columns(values, role, stored_types)
    stored_flags = [state["name"] for state in stored_types if state["kind"] == "flag"]
    if role == "inputs" and (not stored_types or stored_flags == names) and _list_indicator_names(values):
        matrix = sparse.csr_array(values).sorted_indices()
        matrix.eliminate_zeros()
        return LabelLists.from_codes(matrix.indices, np.diff(matrix.indptr), names)
    if sparse.issparse(values):
        check_shape(role, *values.shape)
        values = values.toarray()
    frame = pd.DataFrame(values).reset_index(drop=True).set_axis(names, axis="columns")
    table = convert_frame(frame, "X" if role == "inputs" else "y")
    return replace(table, has_header=is_named or len(names) == 1)


def _convert_list(values: Any, role: str) -> LabelLists | pd.DataFrame | np.ndarray:
    """Take a list as labels, unless it holds rows as dicts or an outcome as floats."""
    if not isinstance(values, Iterable):
        raise InputError(f"the {role} must be a table, an array or a list; got a {type(values).__name__}")
    rows = values if isinstance(values, str) else list(values)  # `from_lists` rejects a single text.
    if role == "inputs" and rows and all(isinstance(row, dict) for row in rows):
        return pd.DataFrame(rows)
    if role == "outputs" and rows and all(isinstance(row, float) for row in rows):
        return np.array(rows)
    return LabelLists.from_lists(rows)


def _name_columns(values: Any, role: str, stored_types: list[dict[str, Any]]) -> list[str]:
    """Name the columns of an array, a Series or a sparse matrix, by position."""
    if values.ndim > 2 or not values.ndim:
        raise InputError(f"the {role} must have 1 or 2 dimensions; got shape {values.shape}")
    column_count = values.shape[1] if values.ndim == 2 else 1
    if column_count == len(stored_types):
        return [state["name"] for state in stored_types]
    if column_count > 1:
        if any(state["kind"] != "labels" for state in stored_types):
            raise InputError(
                f"the {role} must have {len(stored_types):,} columns, as in training; got {column_count:,}"
            )
        return [f"{'x' if role == 'inputs' else 'y'}{index}" for index in range(column_count)]
    if not stored_types and isinstance(name := getattr(values, "name", None), str) and name:
        return [name]
    # As in scikit-learn, integers in y are classes, and floats may be quantities.
    return ["value" if role == "outputs" and np.asarray(values).dtype.kind == "f" else role]


def _list_indicator_names(values: Any) -> list[str] | None:
    """Return the column names of an array or sparse matrix of 0 and 1, which is never converted to text."""
    if not (sparse.issparse(values) or isinstance(values, np.ndarray)) or values.ndim != 2:
        return None
    if values.shape[1] < 2 or values.dtype.kind not in "biuf":
        return None
    entries = sparse.csr_array(values).data if sparse.issparse(values) else values
    return _name_columns(values, "inputs", []) if ((entries == 0) | (entries == 1)).all() else None
