"""New rows, arrays and typed labels are encoded like the training table."""

import gzip
import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from interplay import Corpus, InputError, read_corpus
from interplay.corpus.schema import Schema
from interplay.sources.tables import apply_schema, build_corpus, encode_messages, iterate_messages

pytestmark = pytest.mark.filterwarnings("ignore::interplay.sources.tables.TableWarning")

RNG = np.random.default_rng(0)
PATIENTS = pd.DataFrame(
    {
        "sex": RNG.choice(["female", "male"], 80),
        "age": RNG.permutation(80) + 10,
        "smoker": RNG.integers(2, size=80),
        "temp": RNG.choice(["low", "high"], 80),
        "pressure": RNG.choice(["low", "high"], 80),
        "site": RNG.choice(["A", "B"], 80),
        "ill": RNG.choice(["yes", "no"], 80),
    }
)
INDICATORS = RNG.integers(2, size=(80, 3))


@pytest.fixture(name="patients", scope="module")
def read_patients():
    return read_corpus(PATIENTS, "*", "ill", covariates="site")


def read_messages(*arguments, **options):
    corpora, frames = zip(*iterate_messages(*arguments, **options), strict=True)
    return [message for corpus in corpora for message in corpus.messages], pd.concat(
        frames, ignore_index=True
    )


def test_build_corpus_matches_read_corpus_on_frame():
    X = PATIENTS.drop(columns="ill")
    assert build_corpus(X, PATIENTS["ill"]) == read_corpus(PATIENTS, "*", "ill")
    grouped = build_corpus(X.drop(columns="site"), PATIENTS["ill"].to_numpy(), PATIENTS["site"])
    assert grouped == read_corpus(PATIENTS, "*", "ill", group="site")


@pytest.mark.parametrize("convert", [np.array, sparse.csr_matrix, sparse.coo_array, pd.DataFrame, np.bool_])
def test_indicator_matrix_gives_its_column_names(convert):
    expected = read_corpus(pd.DataFrame(INDICATORS).add_prefix("x").assign(ill=PATIENTS["ill"]), "*", "ill")
    corpus = build_corpus(convert(INDICATORS), PATIENTS["ill"].tolist())
    assert (corpus, corpus.schema.positive_output) == (expected, "yes")
    for new_rows in (INDICATORS, sparse.csr_array(INDICATORS), pd.DataFrame(INDICATORS).add_prefix("x")):
        assert encode_messages(new_rows, corpus.schema).messages == expected.messages
    with pytest.raises(InputError, match="must have 3 columns, as in training; got 2"):
        encode_messages(INDICATORS[:, :2], corpus.schema)


def test_series_cells_are_split_and_list_items_are_not():
    cells = ["fever; cough", "Fever"]
    assert build_corpus(pd.Series(cells), ["x", "y"]).messages == [["fever", "cough"], ["fever"]]
    assert build_corpus(cells, ["x", "y"]) == Corpus.from_lists(cells, ["x", "y"])
    assert encode_messages(pd.Series(cells, name="signs")).messages == [["fever", "cough"], ["Fever"]]


@pytest.mark.parametrize("schema", [None, build_corpus([["a", "b"]], ["x"]).schema])
def test_model_of_lists_takes_tables_of_labels_or_indicators(schema):
    rows = [["a", "7"], ["b", "9"]]
    for X in (np.array(rows), pd.DataFrame(rows), pd.DataFrame(rows, columns=["sign", "code"])):
        assert encode_messages(X, schema).messages == rows
    assert encode_messages(pd.DataFrame({"a": [1, 0], "b": [1, 1]}), schema).messages == [["a", "b"], ["b"]]


def test_integers_in_y_are_classes_and_floats_are_numbers():
    messages = [["a"]] * 40
    assert build_corpus(messages, np.arange(40)).outcome_kind == "multiclass"
    assert build_corpus(messages, (np.arange(40) / 3).tolist()).outcome_kind == "numeric"
    assert build_corpus(messages, np.eye(40)[:, :3]).answers[2:4] == [["y2"], []]


def test_groups_are_aligned_with_rows_of_lists_or_corpus(patients):
    assert list(build_corpus([["a"], ["b"], ["c"]], ["x", None, "y"], [1, 2, 3]).groups) == ["1", "3"]
    assert build_corpus(patients, groups=PATIENTS["site"]).unit == "group"
    with pytest.raises(InputError, match="groups must have 80 rows, like X; got 2"):
        build_corpus(patients, groups=[1, 2])


def test_new_rows_get_the_training_types_and_bins(patients):
    schema = Schema(**json.loads(json.dumps(asdict(patients.schema))))
    for rows in (PATIENTS[:2], PATIENTS.iloc[:2, ::-1].rename(columns=str.upper)):
        encoded = encode_messages(rows, schema)
        assert encoded.messages == patients.messages[:2]
        assert encoded.input_values["age"].tolist() == PATIENTS["age"][:2].tolist()
        assert encoded.covariates["site"].tolist() == PATIENTS["site"][:2].tolist()
    with pytest.raises(InputError, match="no column 'age'"):
        encode_messages(PATIENTS.drop(columns="age"), schema)


def test_typed_values_resolve_to_labels(patients):
    messages = [["Female", "age=37", "smoker=yes", "site=B"], ["temp=low", "smoker=0", "unknown"]]
    encoded = encode_messages(messages, patients.schema, patients.inputs.labels)
    assert encoded.messages == [["sex=female", "age=[30, 50)", "smoker"], ["temp=low", "unknown"]]
    np.testing.assert_equal(encoded.input_values["age"].to_numpy(), [37, np.nan])
    assert encoded.covariates["site"].cat.codes.tolist() == [0, -1]
    with pytest.raises(InputError, match="'low' names 2 labels; write one of 'pressure=low', 'temp=low'"):
        encode_messages([["low"]], patients.schema)


def test_test_set_is_read_with_the_training_schema():
    frame = PATIENTS.assign(score=PATIENTS["age"] / 7)
    train = read_corpus(frame, "sex,age", "score")
    expected, rows = train.take(np.arange(30)), frame[:30]
    assert read_corpus(rows, "sex,age", "score").schema.bin_edges != train.schema.bin_edges
    for test in (
        read_corpus(rows, schema=train.schema),
        apply_schema(read_corpus(rows, "sex,age", "score"), train.schema),
        build_corpus(rows, rows["score"].to_numpy(), schema=train.schema),
    ):
        assert (list(map(set, test.messages)), test.answers) == (
            list(map(set, expected.messages)),
            expected.answers,
        )


def test_test_set_may_differ_in_layout_and_spelling(patients, write_table):
    path = write_table("inputs,outputs,site,count\nmale; age=12,1,A,3\nsmoker,0,B,1\n")
    test = read_corpus(path, schema=patients.schema, count="count")
    assert (test.messages, test.answers) == ([["sex=male", "age=(-inf, 30)"], ["smoker"]], [["yes"], ["no"]])


def test_empty_answers_of_a_model_of_sets_are_kept(write_table):
    schema = read_corpus(write_table("inputs,outputs\na,x;y\n")).schema
    assert read_corpus(write_table("inputs,outputs\na;b,x\nb,\n"), schema=schema).answers == [["x"], []]


@pytest.mark.parametrize("options", [{}, {"inputs": "*"}])
@pytest.mark.parametrize("absent", [[], ["ill"]])
def test_file_needs_no_options_and_keeps_its_columns(patients, write_table, options, absent):
    frame = PATIENTS.drop(columns=absent).assign(note="+007")
    messages, rows = read_messages(write_table(frame.to_csv()), patients.schema, **options)
    assert messages == patients.messages
    assert rows.to_csv(index=False) == frame.to_csv()


def test_file_may_have_other_slots_separator_and_encoding(write_table):
    text = "Symptom_1;Symptom_2;outputs\nfièvre;toux;x\ntoux;;y\n"
    schema = read_corpus(
        write_table(text.encode("cp1252")), "Symptom_*", encoding="cp1252", separator=";"
    ).schema
    assert read_messages(write_table("Symptom_1\nfièvre\n".encode("cp1252")), schema)[0] == [["fièvre"]]
    assert read_messages(write_table("Symptom_1,Symptom_2,Symptom_3\nfièvre,b,c\n"), schema)[0] == [
        ["fièvre", "b", "c"]
    ]


def test_slot_columns_unused_in_training_are_ignored(write_table):
    path = write_table("item_1,item_2,item_3,item_4\na,b,c,d\nb,c,d,e\n")
    schema = read_corpus(path, "item_1,item_2", "item_4").schema
    assert (
        read_messages(path, schema)[0]
        == read_corpus(path, schema=schema).messages
        == [["a", "b"], ["b", "c"]]
    )


def test_sequence_row_gives_the_window_that_ends_with_it(write_table):
    path = write_table("user,song,time\nu,c,3\nv,x,1\nu,a,1\nu,b,2\n")
    schema = read_corpus(path, window=2, group="user", item="song").schema
    assert read_messages(path, schema)[0] == [["b", "c"], ["x"], ["a"], ["a", "b"]]
    assert read_messages(write_table("inputs\na;b\n"), schema)[0] == [["a", "b"]]


@pytest.mark.parametrize(
    ("text", "options", "expected_cells"),
    [
        ("order,item\n7,a\n8,c\n7,b\n8,a\n", {"baskets": True, "record": "order"}, ["7", "8"]),
        ("record,role,label\n7,in,a\n7,in,b\n8,in,c\n8,in,a\n8,out,x\n", {}, ["7", "8"]),
        ("a,b\nc,a\n", {"baskets": True}, ['["a","b"]', '["c","a"]']),
    ],
)
def test_record_that_spans_rows_gives_one_message(write_table, text, options, expected_cells):
    path = write_table(text)
    messages, rows = read_messages(path, read_corpus(path, **options).schema)
    assert (messages, rows.iloc[:, 0].tolist()) == ([["a", "b"], ["c", "a"]], expected_cells)


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        (
            "id,signs\n007, Fever ; cough\n008,\n009,rash\n",
            {"inputs": "signs"},
            [["Fever", "cough"], [], ["rash"]],
        ),
        ('inputs\na;b\n""\n\nc\n\n', {}, [["a", "b"], [], [], ["c"]]),
        ("a,b\n0,0\n", {"inputs": "*"}, [[]]),
        ("a,b\nc\n", {"header": False}, [["a", "b"], ["c"]]),
        ("inputs\n", {}, []),
    ],
)
def test_no_row_is_dropped_without_a_schema(write_table, text, options, expected):
    assert read_messages(write_table(text), **options)[0] == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_chunks_give_the_same_rows_as_the_whole_file(write_table, encoding):
    frame = pd.DataFrame({"inputs": ["é;b", "", "c", "d"] * 25, "note": ['two\n"lines"', "x", "", "y"] * 25})
    path = write_table(
        gzip.compress(("Title\r\n" + frame.to_csv(index=False, lineterminator="\r\n")).encode(encoding))
    )
    assert len(list(iterate_messages(path, chunk_bytes=301))) > 3
    messages, rows = read_messages(path, chunk_bytes=301)
    assert (messages, rows.to_dict()) == ([["é", "b"], [], ["c"], ["d"]] * 25, frame.to_dict())


@pytest.mark.parametrize("last_row", ["1,maybe", "1,0,1", '"1,0', "1,\xe9"])
def test_error_in_a_later_chunk_names_the_line_of_the_file(write_table, last_row):
    schema = read_corpus(write_table("a,b,outputs\n1,0,x\n0,1,y\n"), "*").schema
    path = write_table(("a,b\n" + "1,0\n" * 200 + last_row).encode("cp1252"))
    with pytest.raises(InputError, match="line 202: "):
        read_messages(path, schema, chunk_bytes=300)
