"""The fast writer of predictions, against the csv module."""

import csv
import io

import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from interplay.io.results import encode_lines, escape_formulas, format_columns

FIELDS = st.text(alphabet="a1é,\t\n\r\"'=+-@ ", max_size=5)


@given(st.lists(st.tuples(FIELDS, FIELDS), min_size=1, max_size=5), st.sampled_from(",\t"))
def test_formatted_rows_parse_back_to_the_escaped_fields(rows, separator):
    table = pd.DataFrame(rows, dtype="str")
    text = encode_lines(format_columns(table, separator), separator).to_pybytes().decode()
    assert list(csv.reader(io.StringIO(text), delimiter=separator)) == escape_formulas(table).values.tolist()
