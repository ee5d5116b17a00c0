import pytest
from hypothesis import given
from hypothesis import strategies as st

from interplay.runtime.errors import InputError
from interplay.sources.id_files import read_id_graph

NAMES = "graph.txt", "nounsPost.txt"


IDS = st.sampled_from(["1", "-1", "em4x", "7"])
LABELS = st.lists(st.sampled_from(['"a', "b\xa0c", "NA", "é"]), max_size=3)


@given(st.lists(st.tuples(IDS, IDS), min_size=1), st.dictionaries(IDS, LABELS, min_size=1), st.booleans())
def test_graph_reader_matches_dictionary_lookup(edges, labels, is_windows):
    newline = "\r\n" if is_windows else "\n"
    graph = newline.join(map("\t".join, edges))
    posts = "".join(f"{post_id}\t{' '.join(words)}{newline}" for post_id, words in labels.items())
    corpus = read_id_graph(graph.encode(), posts.encode(), NAMES)
    assert corpus.messages == [labels.get(message_id, []) for _, message_id in edges]
    assert corpus.answers == [labels.get(answer_id, []) for answer_id, _ in edges]


@pytest.mark.parametrize(
    ("graph", "labels", "message"),
    [
        (b"1\t2\n\n3\t4\t5\n", b"1\ta\n", "graph.txt, line 3: .* two ids a line"),
        (b"1\n", b"1\ta\n", "graph.txt, line 1: .* two ids a line"),
        (b"1,2\n", b"1\ta\n", "graph.txt, line 1: .* has no tab"),
        (b"1\t2\n", b"1\ta\n1\tb\n", "nounsPost.txt, line 2: .* a duplicate"),
        (b"1\t2\n", b" \n", "nounsPost.txt: the file is empty"),
    ],
)
def test_malformed_file_error_names_line(graph, labels, message):
    with pytest.raises(InputError, match=message):
        read_id_graph(graph, labels, NAMES)
