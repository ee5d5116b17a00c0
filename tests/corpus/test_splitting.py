"""Splits and folds obey the resampling unit, and treat a count like the rows that it stands for."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from interplay import Corpus
from interplay.corpus.schema import Schema
from interplay.corpus.validation import build_validation_folds

RECORDS = st.lists(
    st.tuples(st.frozensets(st.sampled_from("abc")), st.sampled_from("xy"), st.sampled_from("ghi")),
    min_size=8,
    max_size=40,
).filter(lambda records: len({group for *_, group in records}) > 1)


def build_corpus(records, by):
    return Corpus.from_lists(*zip(*records, strict=True)).with_unit(by)


def count_records(corpus):
    rows = zip(corpus.messages, corpus.answers, corpus.groups, corpus.weights, strict=True)
    return Counter(
        (frozenset(message), answer, group) for message, [answer], group, n in rows for _ in range(n)
    )


@given(RECORDS, st.sampled_from(["record", "group"]), st.integers(0, 9))
def test_split_and_folds_ignore_row_order_and_counting(records, by, seed):
    corpus, counter = build_corpus(records, by), Counter(records[::-1])
    counted = build_corpus(counter, by).with_counts(np.array(list(counter.values())))
    assert corpus == counted == corpus.aggregate()
    assert len(corpus.aggregate()) == len(counter)
    assert corpus.split(0.3, seed) == counted.split(0.3, seed)
    train, test = counted.split(0.3, seed)
    assert count_records(train) + count_records(test) == counter
    folds = build_validation_folds(counted, seed)
    assert folds == build_validation_folds(corpus, seed)
    assert sum((count_records(fold.validation) for fold in folds), Counter()) == counter
    if by == "group":
        assert all(set(fold.train.groups).isdisjoint(fold.validation.groups) for fold in folds)


def test_counted_row_is_divided_without_expansion():
    corpus = Corpus.from_lists(["a", "b"], ["x", "y"]).with_counts(np.array([6 * 10**8, 2 * 10**8]))
    test = corpus.split(0.25)[1]
    assert test.record_count == 2 * 10**8
    assert test.weights == pytest.approx([1.5e8, 0.5e8], rel=1e-3)


def test_ordered_corpus_without_groups_is_split_in_runs():
    corpus = Corpus.from_lists([[f"m{row}"] for row in range(1000)], ["x"] * 1000, ordered=True)
    assert (np.diff(corpus.split(0.1)[1].record_ids.reshape(10, 10)) == 1).all()
    assert corpus != corpus.take(np.arange(1000)[::-1])


def test_value_columns_distinguish_records_and_round_trip(tmp_path):
    corpus = replace(
        Corpus.from_lists([["age=low"], ["age=low"], []], ["x"] * 3),
        counts=np.array([2, 1, 5]),
        covariates=pd.DataFrame({"site": pd.Categorical(["b", None, "a"]), "dose": [0.5, np.nan, 2]}),
        input_values=pd.DataFrame({"age": [20, 21, np.nan]}),
        outcome_values=np.array([1.5, 1.5, -2]),
        schema=Schema(input_columns={"age=low": "age"}),
    )
    assert len(corpus.aggregate()) == 3
    assert corpus != replace(corpus, outcome_values=np.array([1.5, 1.5, 2]))
    corpus.save(tmp_path / "corpus.parquet")
    loaded = Corpus.load(tmp_path / "corpus.parquet")
    assert loaded == corpus and loaded.schema == corpus.schema
    pd.testing.assert_frame_equal(loaded.covariates, corpus.covariates)


def test_filter_keeps_empty_lists_but_drops_record_without_single_outcome():
    events = Corpus.from_lists([[], ["a"], ["a"], ["b"]], [["x"], [], ["x", "y"], ["x"]]).filter(2, 2)
    assert (events.messages, events.answers) == ([[], ["a"], ["a"], []], [["x"], [], ["x"], ["x"]])
    classes = Corpus.from_lists([[], ["a"], ["a"]], ["x", "y", "z"]).with_counts(np.array([3, 2, 3]))
    filtered = classes.filter(1, 3)
    assert filtered.answers == [["x"], ["z"]] and filtered.tally["records dropped: no output"] == 2
