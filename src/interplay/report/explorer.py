"""The data of the searchable table of combinations, which templates/explorer.js displays."""

from typing import NamedTuple

import numpy as np
import orjson
import pandas as pd
from markupsafe import Markup

from interplay.report.scan_tables import FALSE_DISCOVERY_RATE, ScanTables

MAX_ROWS = 100_000
#: Cells take three times the space of their rows, so the page holds those of the first rows only.
MAX_ROWS_WITH_CELLS = 25_000
SIGNIFICANT_DIGITS = 5
EXACT_COLUMNS = ["order", "records"]
ROUNDED_COLUMNS = ["observed", "expected", "estimate", "low", "high", "p_value", "q_value"]
CELL_COLUMNS = ["rate", "expected_rate", "low", "high"]


class Explorer(NamedTuple):
    """What templates/explorer.html needs."""

    row_count: int
    #: The code and the label of each output.
    outputs: list[tuple[int, str]]
    #: JSON that is safe inside a script element.
    payload: Markup


def build_explorer(scan: ScanTables) -> Explorer:
    """Encode the MAX_ROWS most significant combinations by column, with each label as an index."""
    rows = scan.combinations.head(MAX_ROWS)
    label_columns = [*scan.input_columns, "output"]
    unique_labels = {label for column in label_columns for label in rows[column].dropna().unique()}
    labels = pd.Index(sorted(unique_labels, key=lambda label: (label.casefold(), label)), dtype="str")
    codes = {column: labels.get_indexer(rows[column]) for column in label_columns}

    cell_rows = pd.Index(rows["combination"].head(MAX_ROWS_WITH_CELLS)).get_indexer(scan.cells["combination"])
    cells = scan.cells[cell_rows >= 0]
    payload = {
        "labels": list(labels),
        "inputs": [codes[column] for column in scan.input_columns],
        "columns": {
            "output": codes["output"],
            **{column: rows[column].to_numpy(np.int64) for column in EXACT_COLUMNS},
            **{column: _round_values(rows[column]) for column in ROUNDED_COLUMNS},
        },
        "cells": {
            "row": cell_rows[cell_rows >= 0],
            "pattern": list(cells["pattern"]),
            "records": cells["records"].to_numpy(np.int64),
            **{column: _round_values(cells[column]) for column in CELL_COLUMNS},
        },
        "isRatio": scan.is_ratio,
        "falseDiscoveryRate": FALSE_DISCOVERY_RATE,
    }
    text = orjson.dumps(payload, option=orjson.OPT_SERIALIZE_NUMPY).decode()
    outputs = [(int(code), labels[code]) for code in np.unique(codes["output"])]
    # Without a "<", no label can close the script element or open a comment.
    return Explorer(len(rows), outputs, Markup(text.replace("<", "\\u003c")))


def _round_values(column: pd.Series) -> np.ndarray:
    """Round to SIGNIFICANT_DIGITS, which shortens the JSON. Whole numbers stay exact."""
    values = column.to_numpy(float)
    with np.errstate(all="ignore"):
        decimals = SIGNIFICANT_DIGITS - 1 - np.floor(np.log10(np.abs(values)))
        scales = 10 ** decimals.clip(min=0)
        rounded = np.round(values * scales) / scales
    return np.where(np.isfinite(rounded), rounded, values)
