import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from interplay import InputError, read_corpus
from interplay.sources.tables import TableWarning
from interplay.sources.tables.binning import N_BINS, assign_bins, compute_bin_edges

pytestmark = pytest.mark.filterwarnings("ignore::interplay.sources.tables.TableWarning")

ROW_COUNT = 120
WORDS = [f"w{number}" for number in range(15)]


def draw_columns(names, values, replace=True, pad=False):
    rng = np.random.default_rng(0)
    rows = [rng.choice(values, len(names), replace=replace).tolist() for _ in range(ROW_COUNT)]
    if pad:
        lengths = rng.integers(1, len(names) + 1, ROW_COUNT)
        rows = [
            row[:length] + [None] * (len(names) - length) for row, length in zip(rows, lengths, strict=True)
        ]
    return pd.DataFrame(rows, columns=names).assign(outputs="z")


def get_kinds(corpus, role="inputs"):
    return [column_type["kind"] for column_type in corpus.schema.column_types[role]]


@pytest.mark.parametrize(
    ("frame", "expected_kind"),
    [
        (draw_columns(["temp", "pressure"], ["low", "high"]), "categorical"),
        (draw_columns(["drug_a", "drug_b"], ["none", "low", "high"], pad=True), "categorical"),
        (draw_columns(["rs1", "rs2", "rs3"], [0, 1, 2]), "categorical"),
        (draw_columns(["rs1", "rs2"], ["0|0", "0|1", "1|1"]), "categorical"),
        (draw_columns([f"item_{number}" for number in range(8)], range(1, 8)), "categorical"),
        (draw_columns(["pos1", "pos2", "pos3"], list("ACDEFGHIKLMNPQRSTVWY")), "categorical"),
        (draw_columns(["rank1", "rank2", "rank3"], ["tea", "jam", "oats"], replace=False), "categorical"),
        (draw_columns(["home", "away"], WORDS, replace=False), "categorical"),
        (draw_columns(["user_id", "movieId"], range(1000, 1040)), "categorical"),
        (draw_columns(["Symptom_1", "Symptom_2", "Symptom_3"], WORDS), "labels"),
        (draw_columns(["finding 1", "finding 2", "finding 3"], WORDS, pad=True), "labels"),
        (draw_columns(["main", "side", "dessert"], WORDS, replace=False), "labels"),
        (draw_columns(["item_1", "item_2", "item_3"], range(100, 140), pad=True), "labels"),
        (draw_columns(["c1", "c2", "c3"], range(30), replace=False), "labels"),
        (draw_columns(["input_1", "input_2"], [0, 1]), "labels"),
        (draw_columns(["prev1", "prev2"], range(100, 160)), "labels"),
        (draw_columns(["dose", "n_visits"], range(6)), "numeric"),
        (draw_columns(["age", "weight"], range(20, 90)), "numeric"),
        (draw_columns(["x1", "x2", "x3"], range(100)), "numeric"),
        (draw_columns(["drug_1", "drug_2"], [0.5, 1.5, 2.5]), "numeric"),
        (draw_columns(["cost", "share"], ["$1,200.50", "$3.25", "$40"]), "numeric"),
        (draw_columns(["v1", "v2"], ["y", "n", "?"]), "flag"),
    ],
    ids=lambda value: value if isinstance(value, str) else value.columns[0],
)
def test_column_kind_is_inferred(frame, expected_kind):
    assert set(get_kinds(read_corpus(frame, "*"))) == {expected_kind}


def test_one_table_mixes_flags_categories_numbers_lists_and_covariates(write_table):
    text = "sex,smoker,dose,drugs,site,bmi,ill\nFemale,1,0.5,a;b,A,20.5,yes\nmale,0,1.5,,B,NA,no\n"
    text += "female,0,,b,,30,NO\nfemale,1,1.5,a,A,25,no\n"
    corpus = read_corpus(write_table(text), "*", "ill", covariates=["site", "bmi"])
    assert corpus.messages == [
        ["sex=female", "smoker", "dose=(-inf, 1)", "a", "b"],
        ["sex=male", "dose=[1, inf)"],
        ["sex=female", "b"],
        ["sex=female", "smoker", "dose=[1, inf)", "a"],
    ]
    assert corpus.answers == [["yes"], ["no"], ["no"], ["no"]]
    np.testing.assert_equal(corpus.input_values["dose"].to_numpy(), [0.5, 1.5, np.nan, 1.5])
    np.testing.assert_equal(corpus.covariates["bmi"].to_numpy(), [20.5, np.nan, 30, 25])
    assert corpus.covariates["site"].cat.codes.tolist() == [0, 1, -1, 0]
    schema = corpus.schema
    assert (schema.outcome_column, schema.positive_output, schema.bin_edges) == ("ill", "yes", {"dose": [1]})
    assert schema.input_columns == {
        "sex=female": "sex",
        "sex=male": "sex",
        "dose=(-inf, 1)": "dose",
        "dose=[1, inf)": "dose",
    }


def test_options_override_inferred_kinds():
    frame = draw_columns(["temp", "age"], range(20, 60)).assign(grade=[1, 2, 3] * 40, town=["p", "q"] * 60)
    assert get_kinds(read_corpus(frame, "*")) == ["numeric", "numeric", "categorical", "categorical"]
    declared = read_corpus(frame, "*", categorical="*", numeric=["age", "grade"])
    assert get_kinds(declared) == ["categorical", "numeric", "numeric", "categorical"]
    assert set(get_kinds(read_corpus(frame, "*", categorical="", numeric=""))) == {"labels"}
    assert get_kinds(read_corpus(frame.astype({"age": "category"}), "temp,age")) == ["numeric", "categorical"]


def test_binary_locus_is_categorical_among_ternary_loci(write_table):
    text = "rs1,rs2,rs3,outputs\n0,2.0,1,x\n2,1.0,0,y\n1,NA,1,x\n0,0.0,0,y\n"
    for options in ({}, {"one_hot": False}):
        messages = read_corpus(write_table(text), "*", **options).messages
        assert messages[:3] == [["rs1=0", "rs2=2", "rs3=1"], ["rs1=2", "rs2=1", "rs3=0"], ["rs1=1", "rs3=1"]]


@pytest.mark.parametrize(
    ("cells", "answers", "positive"),
    [
        (["1.0", "0.0", "1"], ["1", "0", "1"], "1"),
        (["TRUE", "FALSE", "?"], ["TRUE", "FALSE"], "TRUE"),
        (["x", "", "x"], ["x", "no", "x"], "x"),
        (["x", "y", "x"], ["x", "y", "x"], None),
        (["0", "1", "2"], ["0", "1", "2"], None),
    ],
)
def test_yes_no_outcome_has_two_labels_and_a_positive_one(cells, answers, positive):
    corpus = read_corpus(pd.DataFrame({"inputs": ["a;b"] * 3, "event": cells}), outputs="event")
    assert (corpus.answers, corpus.schema.positive_output) == ([[answer] for answer in answers], positive)


@pytest.mark.parametrize("values", [np.arange(40) / 8, np.arange(40) * 7, [60, 72, 54, 68, 52, 83, 45, 80]])
def test_numeric_outcome_keeps_its_values_and_gets_quartiles(values):
    frame = pd.DataFrame({"inputs": "a;b", "yield": [*values, None]})
    corpus = read_corpus(frame, outputs="yield")
    assert (corpus.outcome_kind, corpus.outcome_values.tolist()) == ("numeric", list(values))
    assert np.bincount(corpus.outputs.codes).tolist() == [len(values) // 4] * 4
    assert corpus.answers[np.argmin(values)] == [f"yield=(-inf, {corpus.schema.outcome_bin_edges[0]:g})"]


def test_numbered_integer_columns_warn_that_they_may_be_ids():
    frame = draw_columns(["x1", "x2"], range(100, 160))
    with pytest.warns(TableWarning, match="if they hold item ids, set numeric and categorical to ''"):
        read_corpus(frame, "*")
    assert (
        read_corpus(frame, "*", numeric="", categorical="").messages
        == frame[["x1", "x2"]].astype(str).to_numpy().tolist()
    )


@pytest.mark.parametrize(
    ("values", "kind"), [(range(100, 400, 3), "numeric"), ([*range(100, 120)] * 5, "multiclass")]
)
def test_integer_output_is_a_quantity_if_its_values_do_not_recur(values, kind):
    assert read_corpus(pd.DataFrame({"inputs": "a;b", "output": values})).outcome_kind == kind


def test_integer_outcome_of_integer_items_stays_labels():
    frame = pd.DataFrame({"inputs": [f"{n};{n + 1}" for n in range(30)], "next": range(2, 62, 2)})
    assert len(read_corpus(frame, outputs="next").outputs.labels) == 30
    assert read_corpus(frame.rename(columns={"next": "score"}), outputs="score").outcome_kind == "numeric"


@pytest.mark.parametrize(
    ("column", "cells", "message", "options", "expected_count"),
    [
        ("target", range(20), "option categorical or numeric", {"categorical": "target"}, 20),
        ("target", range(20), "option categorical or numeric", {"numeric": "target"}, 4),
        ("mass", [*np.arange(19) / 4, "lost"], "'lost' .* name the value in missing", {"missing": "lost"}, 4),
        ("mass", ["1,250", "2,500", "3,750"], "set decimal to", {"decimal": ","}, 3),
    ],
)
def test_ambiguous_numbers_are_rejected_until_the_named_option_is_set(
    column, cells, message, options, expected_count
):
    frame = pd.DataFrame({"inputs": "a;b", column: cells})
    with pytest.raises(InputError, match=message):
        read_corpus(frame, outputs=column)
    assert len(read_corpus(frame, outputs=column, **options).outputs.labels) == expected_count


@given(st.lists(st.tuples(st.floats(allow_nan=False, allow_infinity=False), st.integers(1, 50)), min_size=1))
def test_bins_are_ordered_and_not_empty(pairs):
    values, weights = map(np.array, zip(*pairs, strict=True))
    edges = compute_bin_edges(values, weights)
    assert edges == compute_bin_edges(np.repeat(values, weights), np.ones(weights.sum())) == sorted(edges)
    assert min(len(set(values)), 2) <= len(assign_bins("x", values, edges).labels) == len(edges) + 1 <= N_BINS


def test_missing_markers_are_counted_unless_the_option_makes_them_labels(write_table):
    path = write_table("s_1,s_2,region,outputs\na,NA,NA,x\nb,a,EU,y\nc,NA,-9,x\nb,c,EU,y\n")
    corpus = read_corpus(path, "*", missing="-9")
    assert corpus.messages[:3] == [["a"], ["b", "a", "region=EU"], ["c"]]
    assert corpus.tally["cells missing"] == 4
    assert "region=NA" in read_corpus(path, "*", missing="").messages[0]


def test_marker_is_a_label_in_a_column_whose_lists_hold_it(write_table):
    assert read_corpus(write_table("inputs,outputs\nNA;K,x\nNA,y\n?,x\n")).messages == [
        ["NA", "K"],
        ["NA"],
        [],
    ]


@pytest.mark.parametrize("name", ["", "Unnamed: 0", "id", "PassengerId", "X"])
def test_wildcard_skips_row_ids(write_table, name):
    rows = "".join(f"{number},{number % 2},0,flu\n" for number in range(30))
    corpus = read_corpus(write_table(f"{name},fever,cough,outputs\n{rows}"), "*")
    assert (corpus.inputs.labels.tolist(), corpus.tally["columns skipped: row ids"]) == (["fever"], 1)


def test_separator_inside_a_name_does_not_split_it(write_table):
    corpus = read_corpus(write_table("inputs,outputs\ndel(5;7); Ike &amp; Tina;b,x\nder[1;7],t(8;21)\n"))
    assert corpus.messages == [["del(5;7)", "Ike &amp; Tina", "b"], ["der[1;7]"]]
    assert corpus.answers == [["x"], ["t(8;21)"]]


@pytest.mark.parametrize(
    ("text", "option", "separator", "side"),
    [
        ('inputs,outputs\n"a,b",x\n"a,c",y\n', "list_separator", ",", "messages"),
        ('inputs,outputs\nk;l,"a,b"\nk,"b,a"\nl,a\n', "output_separator", ",", "answers"),
        ("inputs,outputs\na|b,x\nc,y\nd,x\n", "list_separator", "|", "messages"),
    ],
)
def test_ambiguous_separator_is_rejected_until_it_is_named(write_table, text, option, separator, side):
    path = write_table(text)
    with pytest.raises(InputError, match=f"line 2: .* may be one label or several; set the option {option}"):
        read_corpus(path)
    assert getattr(read_corpus(path, **{option: separator}), side)[0] == ["a", "b"]
    assert getattr(read_corpus(path, **{option: "none"}), side)[0] == [f"a{separator}b"]


@pytest.mark.parametrize(("first", "second"), [("A", "a"), ("CO", "Co"), ("CO2", "Co2"), ("AaBb", "aabb")])
def test_symbols_keep_their_case_and_words_merge(write_table, first, second):
    path = write_table(f"inputs,outputs\n{first};Fever,x\n{second};fever,y\n{second};fever,y\n")
    assert read_corpus(path).messages[0] == [first, "fever"]
    assert read_corpus(path, merge_labels=True).messages[0] == [second, "fever"]
    assert read_corpus(path, merge_labels=False).messages[0] == [first, "Fever"]


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("Moulana2022_ACE2.csv", {"inputs": "*", "outputs": "fitness"}, (32_565, 15, "numeric")),
        ("titanic.tsv", {"inputs": "*", "outputs": "outcome"}, (2201, 8, "binary")),
        ("kr-vs-kp.tsv", {"inputs": "*", "outputs": "target"}, (3196, 35 + 3, "binary")),
        ("gametes-3way.tsv", {"inputs": "*", "outputs": "target"}, (1600, 20 * 3, "binary")),
        ("tic-tac-toe.tsv", {"inputs": "*", "outputs": "target"}, (958, 9 * 3, "binary")),
        ("connect-4.tsv", {"inputs": "*", "outputs": "target"}, (67_557, 42 * 3, "multiclass")),
        ("poker.tsv", {}, (25_010, 52, "multiclass")),
        ("prisoners-dilemma.tsv", {}, (31_680, 4, "binary")),
        ("faers-hoddi.tsv", {}, (40_164, 2504, "multilabel")),
    ],
)
def test_public_table_has_its_published_size(data, name, options, expected):
    corpus = read_corpus(data / "known" / f"{name}.gz", **options)
    assert (corpus.record_count, len(corpus.inputs.labels), corpus.outcome_kind) == expected


def test_public_tables_in_other_layouts_have_their_published_sizes(data):
    groceries = read_corpus(data / "other/groceries.csv.gz", baskets=True)
    assert (len(groceries), len(groceries.inputs.labels.union(groceries.outputs.labels))) == (
        9835 - 2159,
        169,
    )
    visits = read_corpus(data / "other/muzhi-symptoms-diagnosis.jsonl", "symptoms", "diagnosis")
    assert (len(visits), len(visits.inputs.labels), len(visits.outputs.labels)) == (710, 66, 4)
    papers = read_corpus(data / "pubmed/cohen2006-mesh.tsv.gz", "mesh", "topic", "pmid")
    assert (len(papers), len(papers.groups.categories)) == (10_410, 9792)
    assert "Pain, Postoperative" in papers.inputs.labels
    path = data / "spotify/archive-playlists-2021.tsv.gz"
    playlists = read_corpus(path, group="playlist", item="artists", time="position", window=4)
    assert (playlists.tally["rows read"], len(playlists.groups.categories)) == (24_486, 250)
    directory = data / "spotify-authors"
    assert len(read_corpus(directory / "feature_0.txt", answers_file=directory / "outcome.txt")) == 58_691 - 6


@pytest.mark.parametrize("options", [{"inputs": "*"}, {"inputs": "sex", "covariates": "ward"}])
def test_integer_column_with_neutral_name_warns_until_its_kind_is_set(options):
    frame = draw_columns(["ward", "age"], range(1, 41)).assign(sex=["female", "male"] * 60)
    with pytest.warns(TableWarning, match=r"read as quantities: 1 \('ward'; name them in categorical"):
        read_corpus(frame, **options)
    for kind in ("categorical", "numeric"):
        assert read_corpus(frame, **options, **{kind: "ward"}).tally == {"rows read": ROW_COUNT}
