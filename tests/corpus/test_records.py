from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from interplay import Corpus, InputError

LISTS = st.lists(st.sampled_from(["a", "b", "c", "NA", "007"]), max_size=4)
RECORDS = st.lists(st.tuples(LISTS, LISTS), min_size=1, max_size=12)


def build_numbered_corpus(size, groups=None):
    return Corpus.from_lists([[f"m{n}"] for n in range(size)], ["x"] * size, groups)


def test_labels_are_text_in_order_with_repeats():
    corpus = Corpus.from_lists([["b", "a", "b"], [7, None]], ["x", ["y", "x"]], ["g", "g"], ordered=True)
    assert (corpus.messages, corpus.answers) == ([["b", "a", "b"], ["7"]], [["x"], ["y", "x"]])
    assert repr(corpus) == "Corpus(2 records, 3 inputs, 2 outputs, 1 groups, ordered)"


def test_from_lists_rejects_unequal_row_counts():
    with pytest.raises(InputError, match="outputs must have 2 rows, like inputs; got 1"):
        Corpus.from_lists([["a"], ["b"]], ["x"])


@given(RECORDS, st.integers(1, 3), st.integers(1, 3), st.integers(1, 4))
def test_filter_matches_reference_implementation(records, min_input, min_output, max_length):
    def drop_rare_labels(lists, min_count):
        counts = Counter(label for labels in lists for label in set(labels))
        return [[label for label in labels if counts[label] >= min_count] for labels in lists]

    messages, answers = zip(*records, strict=True)
    pairs = enumerate(
        zip(drop_rare_labels(messages, min_input), drop_rare_labels(answers, min_output), strict=True)
    )
    expected = [
        (n, message, answer) for n, (message, answer) in pairs if answer and 0 < len(message) <= max_length
    ]
    filtered = replace(Corpus.from_lists(messages, answers), drop_empty=True).filter(
        min_input, min_output, max_length
    )
    assert list(zip(filtered.record_ids, filtered.messages, filtered.answers, strict=True)) == expected
    assert set(filtered.inputs.labels) == {label for _, message, _ in expected for label in message}
    dropped = sum(number for key, number in filtered.tally.items() if key.startswith("records dropped"))
    assert dropped == len(records) - len(expected)


@given(
    st.lists(st.integers(0, 9), min_size=2, max_size=60).filter(lambda g: len(set(g)) > 1), st.integers(0, 9)
)
def test_split_partitions_records_by_group(groups, seed):
    train, test = build_numbered_corpus(len(groups), groups).split(0.3, seed)
    assert len(train) and len(test)
    assert sorted([*train.record_ids, *test.record_ids]) == list(range(len(groups)))
    assert not set(train.groups) & set(test.groups)
    assert test.messages == [[f"m{n}"] for n in test.record_ids] and len(test.inputs.labels) == len(test)


def test_split_is_deterministic_for_a_seed():
    first, repeated, other = (
        build_numbered_corpus(200).split(0.1, seed)[1].record_ids.tolist() for seed in (1, 1, 2)
    )
    assert len(first) == 20 and first == repeated != other


def test_split_assigns_oversized_group_to_training():
    corpus = build_numbered_corpus(100, ["huge"] * 80 + list(range(20)))
    assert [len(corpus.split(0.1, seed)[1]) for seed in range(10)] == [10] * 10


def test_split_by_run_holds_out_contiguous_rows():
    test_ids = build_numbered_corpus(1000).split(0.1, by="run")[1].record_ids.reshape(10, 10)
    assert (np.diff(test_ids) == 1).all()


def test_split_selects_rows_by_test_ids():
    assert build_numbered_corpus(5).split(test_ids=[3, 1, 99])[1].messages == [["m1"], ["m3"]]


@pytest.mark.parametrize(
    ("groups", "options", "message"),
    [
        (None, {"test_size": 1}, r"test_size must be in \(0, 1\); got 1"),
        (None, {"by": "group"}, "no groups"),
        (None, {"by": "user"}, "got 'user'"),
        (None, {"test_ids": [99]}, "some but not all of the 4 rows; got 0"),
        ("gggg", {}, "1 group"),
    ],
)
def test_split_rejects_invalid_options(groups, options, message):
    with pytest.raises(InputError, match=message):
        build_numbered_corpus(4, groups).split(**options)


def test_from_lists_rejects_lone_surrogate():
    with pytest.raises(InputError, match="lone surrogate"):
        Corpus.from_lists([["cut \ud83d"]], ["x"])
