"""`read_corpus`: from a table and a few options to a corpus, with an account of what was read."""

import inspect
import logging
import textwrap
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import pandas as pd

from interplay.corpus.records import Corpus
from interplay.corpus.schema import Schema
from interplay.corpus.storage import parse_fields
from interplay.io.arrow import has_parquet_header, open_arrow_stream
from interplay.io.compression import read_bytes
from interplay.io.formats import TableLike, read_table
from interplay.io.table import Table
from interplay.runtime.errors import InputError
from interplay.settings.tables import TableOptions
from interplay.sources.id_files import read_id_graph, read_id_pair
from interplay.sources.tables.column import are_flags, parse_flag
from interplay.sources.tables.encoder import TableEncoder
from interplay.sources.tables.merging import merge_spellings
from interplay.sources.tables.options import (
    LAYOUT_MODULES,
    adapt_options,
    build_table_arguments,
    prepare_table,
    select_stored_options,
    validate_options,
)
from interplay.sources.tables.read_log import ReadLog
from interplay.sources.tables.resolution import apply_schema, resolve_messages

logger = logging.getLogger(__name__)

Columns: TypeAlias = str | int | Sequence[str | int] | pd.Index | None


def read_corpus(
    source: TableLike,
    inputs: Columns = None,
    outputs: Columns = None,
    group: str | int | None = None,
    ordered: bool = False,
    *,
    schema: Schema | None = None,
    **options: Any,
) -> Corpus:
    """Read records from CSV, TSV, Excel, JSON, Parquet, Stata or ARFF, compressed or not, or a DataFrame.

    A column named after its option needs no option. Yes/no columns give their names as labels, categorical
    columns labels such as `sex=female`, and numeric columns quantile bins beside their raw values.

    Parameters
    ----------
    source : path or DataFrame
        The table. A file from `Corpus.save` is read as it is.
    schema : Schema, optional
        The schema of a training corpus or a model. The table is then read like the training table, with
        the same options, column types and bins, except where an option is given.
    {options}

    Returns
    -------
    Corpus
        Its `tally` counts what was read, merged and dropped.

    Raises
    ------
    InputError
        If the table is invalid or ambiguous. The message names the line and the option that settles it.

    Warns
    -----
    TableWarning
        If records were dropped, spellings merged or values missing.
    """
    arguments = {"inputs": inputs, "outputs": outputs, "group": group, "ordered": ordered or None, **options}
    arguments = {name: value for name, value in arguments.items() if value is not None}
    content = None if isinstance(source, pd.DataFrame) else read_bytes(source)
    name = "the DataFrame" if content is None else str(source)
    stored = {} if schema is None else select_stored_options(source, schema, arguments)
    table_options, log = validate_options(stored | arguments), ReadLog()
    if content is not None and content.startswith(b"PAR1") and has_parquet_header(open_arrow_stream(content)):
        corpus = _read_corpus_file(name, content, validate_options(arguments))
        log.tally.update(corpus.tally)
    elif table_options.layout in ("pair", "graph"):
        corpus = _read_id_files(name, content, table_options, log)
    else:
        also_expected = ("inputs", "outputs") if stored else ()
        table = read_table(source, content=content, **build_table_arguments(table_options, also_expected))
        if schema is not None:
            stored = adapt_options(table, schema, stored, needs_outputs=True)
            table_options = validate_options(stored | arguments)
        corpus = encode_records(table, table_options, log, schema)

    if not len(corpus) or (schema is None and not len(corpus.inputs.codes)):
        counts = "; ".join(f"{key}: {count:,}" for key, count in corpus.tally.items())
        raise InputError(f"{name}: no record has both an input and an output ({counts or 'no rows'})")
    if table_options.ordered and not corpus.ordered:
        corpus = replace(corpus, ordered=True, unit="auto")
    summary = repr(corpus).removeprefix("Corpus(").removesuffix(")")
    counts = log.format_counts()
    logger.info("%s: %s%s", name, summary, counts and f" ({counts})")
    log.issue_warning(name)
    return corpus if schema is None else resolve_messages(apply_schema(corpus, schema), schema)


def encode_records(table: Table, options: TableOptions, log: ReadLog, schema: Schema | None = None) -> Corpus:
    """Encode the records of an open table, and describe their encoding in `Corpus.schema`."""
    if not len(table):
        raise table.build_column_error("no row holds data")
    log.tally.update({"rows read": len(table), **table.tally})
    encoder = TableEncoder(*prepare_table(table, options), schema or Schema(), log)
    corpus = LAYOUT_MODULES[encoder.options.layout].read_records(encoder).compact()
    logger.info("%s: %s", table.name, encoder.describe_roles())
    corpus = replace(corpus, tally=dict(+log.tally), schema=encoder.build_schema(corpus.inputs.labels))
    return _describe_outcome(corpus)


def _describe_outcome(corpus: Corpus) -> Corpus:
    """Record in the schema whether answers are sets, and which labels of a yes/no outcome are which."""
    is_set = corpus.outcome_kind == "multilabel" or len(corpus.schema.column_types.get("outputs", [])) > 1
    schema = replace(corpus.schema, has_output_sets=is_set)
    labels = corpus.outputs.labels
    if not is_set and len(labels) == 2 and are_flags(labels):
        by_flag = {parse_flag(label): label for label in labels}
        if len(by_flag) == 2:
            schema = replace(schema, positive_output=by_flag[True], negative_output=by_flag[False])
    return replace(corpus, schema=schema)


def _read_corpus_file(name: str, content: bytes, options: TableOptions) -> Corpus:
    stored_columns = {"inputs": ["inputs"], "outputs": ["outputs"], "group": "group"}
    for option, value in options.to_arguments().items():
        if option not in ("ordered", "merge_labels", "seed") and stored_columns.get(option) != value:
            raise InputError(f"{name}: a corpus file is read as it is, so leave out the option {option}")
    logger.info("%s: a corpus file, read as it is", name)
    return Corpus(**parse_fields(name, content))


def _read_id_files(name: str, content: bytes | None, options: TableOptions, log: ReadLog) -> Corpus:
    if content is None:
        raise InputError("the options answers_file and labels_file need a path as source; got a DataFrame")
    second_name = options.answers_file or options.labels_file or ""
    read_files = read_id_pair if options.layout == "pair" else read_id_graph
    corpus = read_files(content, read_bytes(second_name), (name, second_name), options.encoding)
    inputs, outputs = merge_spellings([corpus.inputs, corpus.outputs], None, log, options.merge_labels)
    corpus = replace(corpus, inputs=inputs, outputs=outputs).filter()
    for key, count in corpus.tally.items():
        if "dropped" in key:
            log.add_change(key, count)
        else:
            log.tally[key] = count
    return replace(corpus, tally={**corpus.tally, **log.tally})


def _document_options() -> None:
    """Put the fields of `TableOptions` in the signature and the docstring of `read_corpus`."""
    signature = inspect.signature(read_corpus)
    parameters = {name: parameter for name, parameter in signature.parameters.items() if name != "options"}
    entries = []
    for name, field in TableOptions.model_fields.items():
        parameters.setdefault(
            name, inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=field.default)
        )
        description = " ".join((field.description or "").split())
        entries += [
            f"{name} : default={field.default}",
            *textwrap.wrap(description, 100, initial_indent="    ", subsequent_indent="    "),
        ]
    read_corpus.__signature__ = signature.replace(parameters=list(parameters.values()))  # type: ignore[attr-defined]
    read_corpus.__doc__ = inspect.cleandoc(read_corpus.__doc__ or "").replace("{options}", "\n".join(entries))


_document_options()
