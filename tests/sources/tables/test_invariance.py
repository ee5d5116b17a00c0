"""Shuffling, sorting or counting the rows of an unordered table gives an equal corpus."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from interplay import InputError, read_corpus

pytestmark = pytest.mark.filterwarnings("ignore::interplay.sources.tables.TableWarning")

# Each set of cells lies near a decision of the reader.
CELLS = [
    ["0", "1", "yes", "", "?"],
    ["0", "1", "2", "2.0", "NA"],
    ["low", "Low", "high", "HIGH", "A", "a", ""],
    [*(f"w{number}" for number in range(8)), "", "NA"],
    [str(number) for number in range(0, 45, 3)],
    ["0.5", "1.25", "-3.5", "7.75", "10", "2.5", "0", ""],
    ["p;q", "q; r", "P", "", "NA;p", "NA", "t(9;22)"],
    ["p|q", "q", "r", "s|t", "p"],
    ["p, q", "q", "r", "s"],
]
NAMES = ["s_1", "s_2", "s_3", "item_1", "item_2", "age", "id", "town"]


@st.composite
def draw_tables(draw):
    names = [*draw(st.lists(st.sampled_from(NAMES), min_size=1, max_size=4, unique=True)), "result", "site"]
    cell_sets = draw(st.lists(st.sampled_from(CELLS), min_size=1, max_size=3))
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    row_count = draw(st.integers(1, 30))
    frame = pd.DataFrame({name: rng.choice(draw(st.sampled_from(cell_sets)), row_count) for name in names})
    return frame.loc[frame.index.repeat(rng.choice([1, 1, draw(st.integers(1, 9))], row_count))]


def try_read_corpus(frame, **options):
    try:
        return read_corpus(frame, **options)
    except InputError:
        return None


@settings(max_examples=60)
@given(draw_tables())
def test_records_do_not_depend_on_row_order_or_counting(frame):
    options = {"inputs": "*", "outputs": "result", "covariates": "site"}
    expected = try_read_corpus(frame, **options)
    variants = [
        try_read_corpus(frame.sample(frac=1, random_state=0), **options),
        try_read_corpus(frame.sort_values(list(frame.columns)), **options),
        try_read_corpus(frame.value_counts().reset_index(), count="count", **options),
    ]
    for corpus in variants:
        assert corpus == expected
        if expected is not None:
            assert corpus.schema.column_types == expected.schema.column_types
            assert corpus.schema.bin_edges == expected.schema.bin_edges


@given(st.lists(st.sets(st.sampled_from("abcdef"), min_size=2), min_size=1, max_size=12), st.randoms())
def test_held_out_items_do_not_depend_on_row_order(baskets, rng):
    rows = [(order, item) for order, basket in enumerate(baskets) for item in sorted(basket)]
    expected, shuffled = (
        read_corpus(pd.DataFrame(variant, columns=["record", "item"]), baskets=True)
        for variant in (rows, rng.sample(rows, len(rows)))
    )
    assert shuffled == expected
