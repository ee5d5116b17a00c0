import pytest
from hypothesis import given
from hypothesis import strategies as st

from interplay.corpus.lists import LabelLists
from interplay.runtime.errors import InputError
from interplay.sources.windows import build_window_corpus

STEPS = st.lists(st.tuples(st.sampled_from("gh"), st.lists(st.sampled_from("abc"), max_size=2)), max_size=12)


@given(STEPS, st.integers(1, 4), st.booleans())
def test_windows_match_a_reference_loop(steps, window, short_windows):
    expected = []
    for group in dict.fromkeys(group for group, _ in steps):
        rows = [row for row, step in enumerate(steps) if step[0] == group]
        for position in range(1 if short_windows else window, len(rows)):
            message = [label for row in rows[max(position - window, 0) : position] for label in steps[row][1]]
            if message and steps[rows[position]][1]:
                expected.append((message, steps[rows[position]][1], group, rows[position]))
    items = LabelLists.from_lists([labels for _, labels in steps])
    corpus = build_window_corpus(items, [group for group, _ in steps], window, short_windows)
    assert list(zip(corpus.messages, corpus.answers, corpus.groups, corpus.ids, strict=True)) == expected
    assert corpus.ordered and len(corpus) + sum(corpus.tally.values()) == len(steps)


@pytest.mark.parametrize(
    ("groups", "window", "message"),
    [
        ("gg", 0, "at least 1; got 0"),
        ("g", 1, "groups must have 2 entries, like items; got 1"),
        (["g", None], 1, "no missing value; got one at step 2"),
    ],
)
def test_invalid_window_or_groups_are_rejected(groups, window, message):
    with pytest.raises(InputError, match=message):
        build_window_corpus(LabelLists.from_lists(["a", "b"]), list(groups), window)


def test_window_that_exceeds_memory_is_rejected():
    items = LabelLists.from_codes([0] * 10**6, [1] * 10**6, ["a"])
    with pytest.raises(InputError, match="use a shorter window"):
        build_window_corpus(items, None, 10**6)
