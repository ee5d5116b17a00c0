"""Predictions for every row of a table, written a block at a time so that memory does not grow with it."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from interplay.corpus.lists import LabelLists
from interplay.corpus.predictor import attach_values
from interplay.corpus.records import Corpus
from interplay.io.results import encode_lines, format_columns, format_rows
from interplay.mixin import LabelPredictorMixin, map_to_vocabulary, warn_unknown_inputs

LINES_PER_BLOCK = 200_000
RESULT_COLUMNS = ["row", "inputs", "rank", "output", "probability"]
#: Appended to the name of a table's own column that clashes with a result column.
CLASH_SUFFIX = "_in_file"


def write_predictions(
    model: LabelPredictorMixin,
    chunks: Iterable[tuple[Corpus, pd.DataFrame]],
    stream: BinaryIO,
    separator: str,
    n: int,
    exclude_inputs: bool,
) -> None:
    """Write the `n` most probable outputs of each message in `chunks`, which `iterate_messages` yields.

    Each line holds `RESULT_COLUMNS` and then the table's own columns. Its own `inputs` serves as that column.
    """
    block_size = max(1, LINES_PER_BLOCK // min(n, len(model.outputs_)))

    def write_block(ranking: pd.DataFrame, leading: pd.DataFrame, trailing: pd.DataFrame) -> None:
        indices = ranking.iloc[:, 0].to_numpy()
        fields = [
            format_rows(leading, separator).take(indices),
            *format_columns(ranking.iloc[:, 1:], separator),
        ]
        if trailing.shape[1]:
            fields.append(format_rows(trailing, separator).take(indices))
        stream.write(encode_lines(fields, separator))

    input_labels, first_row, pending_write = model.inputs_, 1, None
    with ThreadPoolExecutor(1) as writer:  # It formats one block while the next is predicted.
        for chunk_index, (corpus, table) in enumerate(chunks):
            lists = map_to_vocabulary(corpus.inputs, model.inputs_)
            messages = attach_values(lists, corpus.covariates, corpus.input_values)
            input_labels = input_labels.union(lists.labels)
            inputs, trailing = _separate_inputs(table, corpus.inputs)
            leading = pd.DataFrame({"row": first_row + np.arange(len(table)), "inputs": inputs})
            if chunk_index == 0:
                header = pd.DataFrame([RESULT_COLUMNS + _rename_clashes(trailing.columns)])
                stream.write(encode_lines(format_columns(header, separator), separator))
            for start in range(0, len(table), block_size):
                rows = slice(start, start + block_size)
                ranking = model.rank_outputs(messages.take(rows), n, exclude_inputs)
                ranking = ranking.astype({"probability": np.float32})
                if pending_write:
                    pending_write.result()
                pending_write = writer.submit(write_block, ranking, leading.iloc[rows], trailing.iloc[rows])
            first_row += len(table)
        if pending_write:
            pending_write.result()
    warn_unknown_inputs(input_labels, model.inputs_)


def _separate_inputs(table: pd.DataFrame, messages: LabelLists) -> tuple[pd.Series, pd.DataFrame]:
    """Return the text of each message, and the table's other columns."""
    if "inputs" in table:
        index = list(table.columns).index("inputs")
        return table.iloc[:, index], table.iloc[:, np.arange(table.shape[1]) != index]
    labels = pa.array(messages.labels.tolist(), pa.large_string()).take(messages.codes)
    lists = pa.LargeListArray.from_arrays(messages.offsets, labels)
    return pc.binary_join(lists, pa.scalar("; ", labels.type)).to_pandas(), table


def _rename_clashes(names: pd.Index) -> list[str]:
    used_names, renamed = {*RESULT_COLUMNS, *names}, []
    for name in names:
        if name in RESULT_COLUMNS:
            while name in used_names:
                name += CLASH_SUFFIX
            used_names.add(name)
        renamed.append(name)
    return renamed
