from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from interplay import Corpus, InputError, read_corpus
from interplay.corpus import storage

CORPUS = replace(
    Corpus.from_lists(
        [["b; c", "A", "a", "a"], [], ["007"]], ["NA", ["x", "y"], "x"], ["01", None, "g"], True
    ),
    ids=np.array([30, 10, 2**40]),
    tally={"rows read": 5},
    synthetic=True,
)


def get_fields(corpus):
    groups = corpus.groups is not None and pd.Series(corpus.groups).astype("str").fillna("").tolist()
    return corpus.messages, corpus.answers, groups, corpus.ordered, corpus.synthetic, [*corpus.record_ids]


@pytest.fixture(name="path")
def save_corpus_file(tmp_path):
    CORPUS.save(tmp_path / "corpus.parquet")
    return tmp_path / "corpus.parquet"


@pytest.mark.parametrize(
    "read", [Corpus.load, read_corpus, lambda path: read_corpus(path, "inputs", "outputs")]
)
def test_corpus_file_round_trips(path, read):
    assert get_fields(read(path)) == get_fields(CORPUS)
    assert read(path).tally == CORPUS.tally


def test_read_corpus_rejects_layout_option_for_corpus_file(path):
    with pytest.raises(InputError, match="read as it is, so leave out the option window"):
        read_corpus(path, window=2)


def test_pandas_reads_plain_lists(path):
    frame = pd.read_parquet(path)
    assert list(frame) == ["inputs", "outputs", "group", "id"]
    assert list(map(list, frame["inputs"])) == CORPUS.messages


@given(st.lists(st.lists(st.text(max_size=3), max_size=3), max_size=5))
def test_arbitrary_labels_round_trip(tmp_path_factory, lists):
    path = tmp_path_factory.getbasetemp() / "any.parquet"
    Corpus.from_lists(lists, lists[::-1]).save(path)
    assert (Corpus.load(path).messages, Corpus.load(path).answers) == (lists, lists[::-1])


def test_several_row_groups_are_joined(path):
    small = Corpus.from_lists([["a"], ["c", "b"]], ["x", "y"])
    small.take(np.repeat([0, 1], [1 << 20, 3])).save(path)
    loaded = Corpus.load(path)
    assert len(loaded) == (1 << 20) + 3
    assert loaded.take(np.array([0, -1])).messages == small.messages


@pytest.mark.parametrize("read", [Corpus.load, read_corpus])
def test_truncated_or_newer_file_is_rejected(path, read, monkeypatch):
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match=r"corpus\.parquet: .*truncated"):
        read(path)
    monkeypatch.setattr(storage, "CORPUS_FORMAT", replace(storage.CORPUS_FORMAT, migrations=(dict,) * 98))
    CORPUS.save(path)
    monkeypatch.undo()
    with pytest.raises(InputError, match=r"format version 99.*upgrade"):
        read(path)


@pytest.mark.parametrize(
    "content", [b"", b"inputs,outputs\n", pd.DataFrame({"inputs": ["a"]}).to_parquet()], ids=len
)
def test_load_rejects_file_that_is_not_a_corpus(path, content):
    path.write_bytes(content)
    with pytest.raises(InputError, match="not an Interplay corpus"):
        Corpus.load(path)


def test_corrupted_byte_never_changes_records_silently(path):
    content, refused_count = path.read_bytes(), 0
    for index, byte in enumerate(content):
        try:
            corrupted = storage.parse_fields(
                "file", content[:index] + bytes([byte ^ 2]) + content[index + 1 :]
            )
            assert get_fields(Corpus(**corrupted)) == get_fields(CORPUS), index
        except InputError:
            refused_count += 1
    assert refused_count > 300


@pytest.mark.parametrize(("groups", "read"), [([None] * 3, [""] * 3), ([10, 9, 10], ["10", "9", "10"])])
def test_groups_of_any_type_are_read_as_text(path, groups, read):
    replace(CORPUS, groups=pd.Categorical(groups)).save(path)
    assert get_fields(Corpus.load(path))[2] == read
