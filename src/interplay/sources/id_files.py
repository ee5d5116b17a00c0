"""The authors' file layouts: two files of `id⇥labels`, or one such file and a graph of replies."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray

from interplay.corpus.lists import LabelLists
from interplay.corpus.records import Corpus
from interplay.io.text import decode_text, normalize_newlines
from interplay.runtime.errors import InputError


@dataclass(frozen=True)
class IdFile:
    """The non-blank lines of a file, each split at its first tab. There is no quoting."""

    name: str
    line_numbers: NDArray[np.int64]
    ids: pd.Index
    values: pd.Index

    @classmethod
    def from_bytes(cls, content: bytes, name: str, encoding: str | None = None) -> Self:
        """Split the content of the file `name`."""
        text = normalize_newlines(decode_text(content, name, encoding))
        lines = pc.split_pattern(pa.array([text], pa.large_string()), "\n").flatten()
        rows = np.flatnonzero(pc.not_equal(pc.utf8_trim_whitespace(lines), ""))
        if not len(rows):
            raise InputError(f"{name}: the file is empty")
        fields = pc.split_pattern(lines.take(rows), "\t", max_splits=1)
        starts = fields.offsets.to_numpy()[:-1]
        lacks_tab = np.diff(fields.offsets) == 1  # An editor may strip the tab of a line without labels.
        ids = pd.Index(pc.utf8_trim_whitespace(fields.flatten().take(starts)), dtype="str")
        values = fields.flatten().take(pa.array(starts + 1, mask=lacks_tab)).fill_null("")
        file = cls(name, rows + 1, ids, pd.Index(values, dtype="str"))
        file.reject_ids(ids == "", "is empty")
        file.reject_ids(lacks_tab & ids.str.contains("[ ,;]"), "has no tab after the id")
        return file

    def reject_ids(self, is_invalid: ArrayLike, reason: str) -> None:
        """Raise an error that names the first invalid line."""
        if len(rows := np.flatnonzero(is_invalid)):
            line_number, line_id = self.line_numbers[rows[0]], self.ids[rows[0]]
            raise InputError(f"{self.name}, line {line_number:,}: {line_id[:60]!r} in column 'id' {reason}")

    def parse_integer_ids(self) -> pd.Index:
        """The ids as distinct integers."""
        self.reject_ids(~self.ids.str.fullmatch("-?[0-9]{1,18}"), "is not an integer of at most 18 digits")
        ids = pd.Index(pa.array(self.ids).cast(pa.int64()).to_numpy())
        self.reject_ids(ids.duplicated(), "is a duplicate")
        return ids

    def parse_labels(self) -> LabelLists:
        """The labels of each line, split on the ASCII space and the tab alone."""
        words = pc.split_pattern(pa.array(self.values.str.replace("\t", " ")), " ")
        encoded = words.flatten().dictionary_encode()
        labels = pd.Index(encoded.dictionary, dtype="str")
        lists = LabelLists(encoded.indices.to_numpy(), words.offsets.to_numpy(), labels)
        return lists.select_codes((labels != "")[lists.codes]).compact()

    def parse_edges(self) -> tuple[pd.Index, pd.Index]:
        """The message id and the answer id of each line, which is `answer id⇥message id`."""
        message_ids = self.values.str.strip()
        is_invalid = ~message_ids.str.fullmatch("[^ \t]+")
        self.reject_ids(is_invalid, "must be followed by one message id; the graph has two ids a line")
        return message_ids, self.ids


def read_id_pair(
    messages: bytes, answers: bytes, names: tuple[str, str], encoding: str | None = None
) -> Corpus:
    """Join two files of `id⇥label label ...` by their integer ids, which become `Corpus.ids`.

    Each line of `messages` is a record; an id that `answers` lacks has an empty answer. No label is merged
    and no record dropped. `names` are the file names for error messages.
    """
    message_file = IdFile.from_bytes(messages, names[0], encoding)
    answer_file = IdFile.from_bytes(answers, names[1], encoding)
    ids, answer_ids = message_file.parse_integer_ids(), answer_file.parse_integer_ids()
    answer_rows = answer_ids.get_indexer(ids)
    tally = {"rows read": len(ids)}
    if unused_count := len(answer_ids) - int((answer_rows >= 0).sum()):
        tally["answers dropped: no message has their id"] = unused_count
    outputs = take_padded_lists(answer_file.parse_labels(), answer_rows)
    return Corpus(message_file.parse_labels(), outputs, ids=ids.to_numpy(), tally=tally, drop_empty=True)


def read_id_graph(graph: bytes, labels: bytes, names: tuple[str, str], encoding: str | None = None) -> Corpus:
    """Read a record for each line `answer id⇥message id` of `graph`, grouped by message.

    `labels` has a line `id⇥label label ...` for each id with labels. Ids may be any text.
    """
    message_ids, answer_ids = IdFile.from_bytes(graph, names[0], encoding).parse_edges()
    label_file = IdFile.from_bytes(labels, names[1], encoding)
    label_file.reject_ids(label_file.ids.duplicated(), "is a duplicate")
    lists = label_file.parse_labels()
    inputs = take_padded_lists(lists, label_file.ids.get_indexer(message_ids))
    outputs = take_padded_lists(lists, label_file.ids.get_indexer(answer_ids))
    # The replies to one message share its labels, so a split must keep them together.
    groups = pd.Categorical(message_ids)
    return Corpus(inputs, outputs, groups, tally={"rows read": len(groups)}, drop_empty=True)


def take_padded_lists(lists: LabelLists, rows: NDArray) -> LabelLists:
    """Select the lists at `rows`, with an empty list for each -1."""
    padded = LabelLists(lists.codes, np.append(lists.offsets, len(lists.codes)), lists.labels)
    return padded.take(rows).compact()
