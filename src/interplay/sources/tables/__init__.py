"""A user's table, arrays or lists as a Corpus, or as messages to predict from."""

from interplay.sources.tables.arrays import build_corpus, encode_messages
from interplay.sources.tables.messages import iterate_messages
from interplay.sources.tables.read_log import TableWarning
from interplay.sources.tables.reader import read_corpus
from interplay.sources.tables.resolution import apply_schema, resolve_messages

__all__ = [
    "TableWarning",
    "apply_schema",
    "build_corpus",
    "encode_messages",
    "iterate_messages",
    "read_corpus",
    "resolve_messages",
]
