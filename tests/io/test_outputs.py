from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from interplay import Corpus, InputError
from interplay.io.outputs import check_output_path, guard_table_output
from interplay.io.results import read_result, write_result
from interplay.io.storage import FileFormat


@pytest.fixture
def isolate_cache(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "cache")


def write_guarded_table(path, value):
    with guard_table_output(path, []):
        write_result(path, pd.DataFrame({"value": [value]}))


def test_recorded_output_is_replaceable_until_modified(tmp_path, isolate_cache):
    path = tmp_path / "new" / "table.tsv"
    write_guarded_table(path, 1)
    write_guarded_table(path, 2)
    path.write_text(path.read_text() + "my note\n")
    with pytest.raises(InputError, match="edited since"):
        write_guarded_table(path, 3)
    assert path.read_text() == "value\n2\nmy note\n"


def test_model_and_corpus_are_replaceable_unless_being_read(tmp_path):
    FileFormat("Toy").save(tmp_path / "model.npz", {})
    Corpus.from_lists(["a"], ["x"]).save(tmp_path / "corpus.parquet")
    for path in [tmp_path / "model.npz", tmp_path / "corpus.parquet"]:
        check_output_path(path, [None, tmp_path / "absent.csv"])
        path.with_suffix(".link").symlink_to(path)
        with pytest.raises(InputError, match="files being read"):
            check_output_path(path, [path.with_suffix(".link")])


def test_parquet_file_without_header_is_not_replaceable(tmp_path):
    pd.DataFrame({"a": [1]}).to_parquet(tmp_path / "data.parquet")
    with pytest.raises(InputError, match="did not write"):
        check_output_path(tmp_path / "data.parquet", [])


@pytest.mark.parametrize(
    ("name", "message"),
    [("", "directory"), ("file/table.tsv", "cannot create a file"), ("p.xlsx", r"must end in one of \.tsv")],
)
def test_guard_rejects_invalid_path_before_running_block(tmp_path, name, message):
    (tmp_path / "file").write_text("text")
    with pytest.raises(InputError, match=message), guard_table_output(Path(tmp_path, name), []):
        pytest.fail("the work started")


def test_formulas_are_escaped_and_numbers_are_not(tmp_path):
    labels = ["=1+1", "@a", "NA", "-5.5", "+2", "-2+3"]
    write_result(tmp_path / "r.tsv", pd.DataFrame({"=head": pd.Categorical(labels), "p": -0.5}))
    expected = ["'=1+1", "'@a", "NA", "-5.5", "+2", "'-2+3"]
    assert (tmp_path / "r.tsv").read_text().splitlines() == ["'=head\tp", *(f"{x}\t-0.5" for x in expected)]


@given(
    st.lists(st.text("=+-@'\"\t\n\r 07a", min_size=1) | st.sampled_from(["NA", "007", "null"]), min_size=1)
)
def test_result_table_labels_round_trip(tmp_path_factory, labels):
    path = tmp_path_factory.getbasetemp() / "r.tsv"
    write_result(path, pd.DataFrame({"label": labels, "p": -0.25}))
    labels = [label.replace("\r\n", "\n").replace("\r", "\n") for label in labels]
    assert read_result(path, ["label"]).to_dict("list") == {"label": labels, "p": [-0.25] * len(labels)}
