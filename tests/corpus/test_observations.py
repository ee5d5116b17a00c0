import tracemalloc
from collections import Counter
from itertools import product
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from interplay import Corpus, InputError, Observations
from interplay.corpus import observations as observations_module
from interplay.corpus.lists import LabelLists

MESSAGES = st.lists(st.sampled_from("abcde"), max_size=5)
ANSWERS = st.lists(st.sampled_from("xyz"), max_size=3)
RECORDS = st.lists(st.tuples(MESSAGES, ANSWERS, st.integers(1, 10**6)), min_size=1, max_size=8)


def count_observations(observations):
    entries = observations.counts.tocoo()
    keys = [
        (*observations.inputs[observations.tuples[row]], observations.outputs[column])
        for row, column in zip(*entries.coords, strict=True)
    ]
    return Counter(dict(zip(keys, entries.data, strict=True)))


@given(RECORDS, st.integers(1, 4), st.sampled_from([1, 1000]))
def test_from_corpus_counts_every_ordered_tuple(records, order, batch_size):
    expected_counts, expected_weights, expected_no_input_counts = Counter(), Counter(), Counter()
    for message, answer, count in records:
        for inputs in product(message, repeat=order):
            expected_weights[tuple(sorted(inputs))] += count
            expected_counts.update({(*sorted(inputs), output): count for output in answer})
        if not message:
            expected_no_input_counts.update(dict.fromkeys(answer, count))

    messages, answers, counts = zip(*records, strict=True)
    corpus = Corpus.from_lists(messages, answers).with_counts(np.array(counts))
    with patch.object(observations_module, "PREFIXES_PER_BATCH", batch_size):
        observations = Observations.from_corpus(corpus, order)

    assert count_observations(observations) == expected_counts
    labels = [tuple(observations.inputs[codes]) for codes in observations.tuples]
    assert list(zip(labels, observations.tuple_weights, strict=True)) == sorted(expected_weights.items())
    if not all(messages):
        expected = [expected_no_input_counts[output] for output in observations.outputs]
        assert observations.no_input_counts.tolist() == expected


def test_from_corpus_counts_long_messages_in_linear_memory():
    rng = np.random.default_rng(0)
    indicators, outputs = rng.random((2000, 300)) < 0.4, rng.integers(2, size=2000)
    labels = [f"{column:03}" for column in range(300)]
    messages = LabelLists.from_codes(indicators.nonzero()[1], indicators.sum(axis=1), labels)
    corpus = Corpus(messages, LabelLists.from_lists(outputs))
    tracemalloc.start()
    observations = Observations.from_corpus(corpus)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    positives = indicators[outputs == 1].astype(float)
    first, second = observations.tuples.T
    expected = (positives.T @ positives)[first, second] * np.where(first == second, 1, 2)
    np.testing.assert_array_equal(observations.counts.toarray()[:, 1], expected)
    assert peak_bytes < 200 * indicators.sum()  # Listing each row's pairs would take 60 entries per input.


def test_from_arrays_takes_tuples_as_given():
    observations = Observations.from_arrays([["b", "a"], ["a", "b"], ["c", "c"]], ["x", "x", "y"], [1, 2, 4])
    assert count_observations(observations) == {("a", "b", "x"): 3, ("c", "c", "y"): 4}


def test_from_arrays_rejects_negative_count():
    with pytest.raises(InputError, match=r"not negative; got -1.0 in row 0"):
        Observations.from_arrays([[1, 2]], [1], [-1])


def test_observations_file_round_trips(tmp_path):
    observations = Observations.from_corpus(Corpus.from_lists([["a", "b"], []], ["x", "y"]))
    observations.save(tmp_path / "observations.npz")
    loaded = Observations.load(tmp_path / "observations.npz")
    assert count_observations(loaded) == count_observations(observations)
    assert loaded.no_input_counts.tolist() == [0, 1]
