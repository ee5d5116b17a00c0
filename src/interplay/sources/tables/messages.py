"""The rows of a table as messages to predict from, encoded like the training table."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from interplay.corpus.records import Corpus
from interplay.corpus.schema import Schema
from interplay.io.formats import TableLike, iterate_tables
from interplay.io.table import Table
from interplay.settings.tables import TableOptions
from interplay.sources.tables.encoder import TableEncoder
from interplay.sources.tables.options import (
    LAYOUT_MODULES,
    adapt_options,
    build_table_arguments,
    prepare_table,
    select_stored_options,
    validate_options,
)
from interplay.sources.tables.read_log import ReadLog, format_names
from interplay.sources.tables.resolution import resolve_messages

CHUNK_BYTES = 1 << 22


def iterate_messages(
    source: TableLike,
    schema: Schema | None = None,
    vocabulary: Collection[str] | None = None,
    *,
    chunk_bytes: int | None = CHUNK_BYTES,
    **options: Any,
) -> Iterator[tuple[Corpus, pd.DataFrame]]:
    """Read a table of messages in chunks, as the training table was read.

    Each row gives a message, which may be empty. For a sequence it is the window that ends with the row.
    A record or basket that spans several rows gives one message, beside its first row.

    Parameters
    ----------
    source : path or DataFrame
        A table with the training table's input columns, or with a column `inputs` of labels.
    schema : Schema, optional
        The schema of the training corpus.
    vocabulary : collection of str, optional
        The model's input labels; see `resolve_messages`.
    chunk_bytes : int or None
        About how much delimited text to read at a time. Other formats, and layouts in which a message
        spans rows, come in one chunk.
    **options
        Options of `read_corpus`, which override those in `schema`.

    Yields
    ------
    messages : Corpus
        With empty answers, and with the `input_values` and `covariates` of `schema`.
    rows : DataFrame
        The table's own columns as text, with a row for each message.
    """
    schema, log = schema or Schema(), ReadLog()
    stored = select_stored_options(source, schema, options)
    table_options = validate_options(stored | options)
    arguments = build_table_arguments(table_options, also_expected=("inputs", "input") if stored else ())
    is_row_wise = table_options.layout == "records"
    table_name, encoding_schema = "", schema
    for table in iterate_tables(source, chunk_bytes if is_row_wise else None, keep_gaps=True, **arguments):
        if not table_name:
            table_name, table_options = table.name, resolve_options(table, schema, stored, options, log)
        corpus, encoder = encode_table(table, table_options, encoding_schema, log)
        # Later chunks keep the types that the first one gave to columns that the schema lacks.
        inferred = encoder.build_schema(corpus.inputs.labels)
        encoding_schema = replace(schema, column_types=inferred.column_types, bin_edges=inferred.bin_edges)
        rows = table.to_frame().iloc[corpus.record_ids].reset_index(drop=True)
        yield replace(resolve_messages(corpus, schema, vocabulary), schema=schema), rows
    log.issue_warning(table_name)


def resolve_options(
    table: Table, schema: Schema, stored: Mapping[str, Any], arguments: Mapping[str, Any], log: ReadLog
) -> TableOptions:
    """Combine the `stored` options that apply to `table` with the user's `arguments`."""
    options = adapt_options(table, schema, stored, needs_outputs=False) | dict(arguments)
    if not table.has_header and not options.keys() & {"inputs", "item", "baskets", "role"}:
        options["inputs"] = "*"
    if not schema.input_columns:  # The model has no label such as `sex=female`, so cells are labels.
        options = {"categorical": "", "numeric": ""} | options
    table_options = validate_options(options)
    stored_inputs = schema.read_options.get("inputs", [])
    if table_options.inputs == ["*"] and stored_inputs and all(map(table.match_columns, stored_inputs)):
        table_options = table_options.model_copy(update={"inputs": stored_inputs})
    if table_options.inputs:
        absent = [name for name in stored.get("covariates", []) if not table.match_columns(name)]
        log.add_change("covariates absent, so missing in every row", len(absent), [format_names(absent)])
    return table_options


def encode_table(
    table: Table, options: TableOptions, schema: Schema, log: ReadLog
) -> tuple[Corpus, TableEncoder]:
    """Encode the messages of an open table."""
    table, options = prepare_table(table, options)
    # Which spelling is right depends on the model's vocabulary, and not on the frequencies in this table.
    encoder = TableEncoder(table, options.model_copy(update={"merge_labels": False}), schema, log)
    corpus = LAYOUT_MODULES[options.layout].read_messages(encoder)
    trimmed = corpus.inputs.rename_labels(corpus.inputs.labels.str.strip())
    return replace(corpus, inputs=trimmed), encoder
