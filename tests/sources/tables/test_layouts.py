import io
import json
from contextlib import suppress

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from interplay import InputError, TableWarning, read_corpus

pytestmark = pytest.mark.filterwarnings("ignore::interplay.sources.tables.TableWarning")

MESSAGES = [["fever", "Pain, Postoperative"], ["NA", "007"], ["fever"]]
ANSWERS = [["flu"], ["null"], ["cold"]]
LAYOUTS = {
    "lists": ('inputs,outputs\n"fever; Pain, Postoperative",flu\nNA;007;,null\nfever,cold\n', {}),
    "bars": ("Input\tOutput\nfever|Pain, Postoperative\tflu\nNA | 007\tnull\nfever\tcold\n", {}),
    "literal lists": (
        "inputs\toutputs\n['fever', 'Pain, Postoperative']\tflu\n[\"NA\", \"007\"]\tnull\nfever\tcold\n",
        {},
    ),
    "sets": ('inputs\toutputs\n{fever,"Pain, Postoperative"}\tflu\n{NA, 007}\tnull\n{fever}\tcold\n', {}),
    "json": (
        "\n".join(json.dumps({"s": s, "d": d}) for s, (d,) in zip(MESSAGES, ANSWERS, strict=True)),
        {"inputs": "s", "outputs": "d"},
    ),
    "slots": (
        "Disease;Symptom_1;Symptom_2\nflu; fever; Pain, Postoperative\nnull;NA;007\ncold;fever\n",
        {"inputs": "symptom_*", "outputs": "disease"},
    ),
    "one-hot": (
        "fever;Pain, Postoperative;NA;007;d\n1;TRUE;0;0;flu\n0;no;1.00;x;null\n1E+00;;0;0;cold\n",
        {"inputs": "*", "outputs": "d"},
    ),
    "no header": (
        "flu\tfever;Pain, Postoperative\nnull\tNA;007\ncold\tfever\n",
        {"inputs": 2, "outputs": 1, "header": False},
    ),
    "R row names": (
        '"inputs"\t"outputs"\n"r7"\t"fever;Pain, Postoperative"\t"flu"\n"r2"\t"NA;007"\t"null"\n'
        '"r5"\t"fever"\t"cold"\n',
        {},
    ),
    "R defaults": (
        '"inputs" "outputs"\n"1" "fever;Pain, Postoperative" "flu"\n"2" "NA;007" "null"\n'
        '"3" "fever" "cold"\n',
        {},
    ),
    "merged cells": (
        "sign;dx\nfever;flu\nPain, Postoperative;\nNA;null\n007;\nfever;cold\n",
        {"inputs": "sign", "outputs": "dx", "fill_down": True, "missing": ""},
    ),
    "long": (
        "record;role;label\n1;input;fever\n2;Input;NA\n1;output;flu\n1;input;Pain, Postoperative\n"
        "2;input;007\n2;output;null\n3;output;cold\n3;input;fever\n",
        {},
    ),
    "named roles": (
        "visit;kind;term\n1;sign;fever\n1;sign;Pain, Postoperative\n1;dx;flu\n1;drug;x\n2;sign;NA\n"
        "2;sign;007\n2;dx;null\n3;sign;fever\n3;dx;cold\n",
        {"record": "visit", "role": "kind", "label": "term", "inputs": "sign", "outputs": "dx"},
    ),
}
SHUFFLED_STEPS = [(3, "c"), (1, "a"), (4, "d"), (2, "b")]


def list_records(corpus):
    return list(zip(corpus.messages, corpus.answers, strict=True))


def list_baskets(corpus):
    return [sorted(message + answer) for message, answer in list_records(corpus)]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_records(write_table, layout):
    text, options = LAYOUTS[layout]
    corpus = read_corpus(write_table(text), **options)
    assert (corpus.messages, corpus.answers) == (MESSAGES, ANSWERS)
    assert (corpus.groups, corpus.ordered, corpus.unit, corpus.drop_empty) == (None, False, "record", False)


def test_frame_and_parquet_cells_hold_lists(tmp_path):
    frame = pd.DataFrame({"inputs": MESSAGES, "outputs": ANSWERS, "group": [7, None, 7]})
    frame.to_parquet(tmp_path / "frame.parquet")
    for source in (frame, tmp_path / "frame.parquet"):
        corpus = read_corpus(source, ordered=True)
        assert (corpus.messages, corpus.answers, corpus.ordered) == (MESSAGES, ANSWERS, True)
        assert (corpus.groups.codes.tolist(), [*corpus.groups.categories]) == ([0, -1, 0], ["7"])


@pytest.mark.parametrize("version", [114, 118])
def test_stata_file_is_read_with_value_labels(write_table, version):
    content = io.BytesIO()
    frame = pd.DataFrame({"inputs": ["a;b", "c"], "outputs": pd.Categorical(["flu", "cold"])})
    frame.to_stata(content, write_index=False, version=version)
    corpus = read_corpus(write_table(content.getvalue()))
    assert list_records(corpus) == [(["a", "b"], ["flu"]), (["c"], ["cold"])]


def test_record_without_input_is_kept_and_one_without_its_single_outcome_is_dropped(write_table):
    corpus = read_corpus(write_table("a,b,y\n0,0,well\n1,0,ill\n1,1,\n0,1,NA\n"), "*", "y")
    assert list_records(corpus.filter()) == [([], ["well"]), (["a"], ["ill"])]
    assert corpus.tally["records dropped: no output"] == 2


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("inputs,rash,itch\na,1,1\nb,0,0\nc,0,1\nd,NA,\n", {"outputs": "rash,itch"}),
        ("inputs,rash,itch\na,x,x\nb,,\nc,,x\n", {"outputs": "*"}),
        ("inputs,outputs\na,rash;itch\nb,\nc,itch\n", {}),
        ("record,role,label\n1,in,a\n1,out,rash\n1,out,itch\n2,in,b\n3,in,c\n3,out,itch\n", {}),
    ],
)
def test_record_with_none_of_several_outputs_is_kept(write_table, text, options):
    corpus = read_corpus(write_table(text), **options)
    assert list_records(corpus.filter()) == [(["a"], ["rash", "itch"]), (["b"], []), (["c"], ["itch"])]
    assert corpus.outcome_kind == "multilabel"


def test_output_separator_makes_an_empty_cell_a_record_without_an_event(write_table):
    path = write_table("inputs,outputs\na;b,rash\nb,\n")
    assert (read_corpus(path).answers, read_corpus(path, output_separator=";").answers) == (
        [["rash"]],
        [["rash"], []],
    )


@pytest.mark.parametrize("name", ["count", "Freq", "n"])
@pytest.mark.parametrize("suffix", ["", ","])
def test_count_column_is_read_as_weights(write_table, name, suffix):
    lines = [f"input_2,input_1,output,{name}", "y,x,p,900000000", "x,x,q,0", "y,y,q,1"]
    corpus = read_corpus(write_table("".join(f"{line}{suffix}\n" for line in lines)))
    assert list_records(corpus) == [(["x", "y"], ["p"]), (["y", "y"], ["q"])]
    assert corpus.counts.tolist() == [900_000_000, 1]


@pytest.mark.parametrize(
    ("text", "inputs", "name"),
    [
        ("inputs,outputs,count,note\na;b,x,3,checked\n", None, "count"),
        ("inputs,outputs,weight\na;b,x,3\n", None, "weight"),
        (",class,outputs,Freq\n1,crew,x,3\n", "*", "Freq"),
    ],
)
def test_possible_count_column_is_rejected_until_count_is_set(write_table, text, inputs, name):
    path = write_table(text)
    with pytest.raises(InputError, match=f"set the option count to '{name}'"):
        read_corpus(path, inputs)
    assert [read_corpus(path, inputs, count=count).record_count for count in (name, "")] == [3, 1]


def test_row_of_totals_is_skipped_only_if_it_holds_the_sum(write_table):
    text = "inputs,outputs,count\na,x,3\nb,y,4\nTotal,y,{}\n"
    assert read_corpus(write_table(text.format(7))).counts.tolist() == [3, 4]
    assert read_corpus(write_table(text.format(8))).counts.tolist() == [3, 4, 8]


def test_group_with_few_levels_under_a_wildcard_is_rejected_until_group_is_set():
    frame = pd.DataFrame({"group": ["drug", "placebo"] * 20, "smoker": [0, 1, 1, 0] * 10, "outputs": "ill"})
    with pytest.raises(InputError, match="set the option group to ''"):
        read_corpus(frame, "*")
    assert read_corpus(frame, "*", group="").messages[1] == ["group=placebo", "smoker"]
    assert read_corpus(frame, "*", group="group").unit == "group"


def test_empty_cells_under_merged_cells_are_rejected_until_fill_down_is_set(write_table):
    path = write_table("inputs,outputs\na,flu\nb,\nc,cold\nd,\ne,flu\n")
    with pytest.raises(InputError, match=r"line 3: .* turn the option fill_down on"):
        read_corpus(path)
    assert read_corpus(path, fill_down=True).messages == [["a", "b"], ["c", "d"], ["e"]]
    assert read_corpus(path, fill_down=False).messages == [["a"], ["c"], ["e"]]


def test_fill_down_keeps_rows_that_are_whole_messages(write_table):
    corpus = read_corpus(write_table("inputs,outputs\na;b,flu\nc;d,\n"), fill_down=True)
    assert list_records(corpus) == [(["a", "b"], ["flu"]), (["c", "d"], ["flu"])]


def test_long_table_takes_covariates_from_any_row_of_a_record(write_table):
    text = "record,role,label,site\n1,in,a,\n1,out,x,A\n2,in,b,B\n2,out,y,B\n"
    assert read_corpus(write_table(text), covariates="site").covariates["site"].tolist() == ["A", "B"]


@pytest.mark.parametrize("time", ["time", "Timestamp"])
def test_sequences_follow_time_within_each_group(write_table, time):
    rows = ["u,c,15/01/2024", "v,x,03/01/2024", "u,a,02/12/2023", "u,b,01/01/2024", "v,y,04/01/2024"]
    path = write_table("\n".join([f"user,item,{time}", *rows, "u,d,01/02/2024"]))
    corpus = read_corpus(path, group="user", window=2)
    assert list_records(corpus) == [(["a"], ["b"]), (["a", "b"], ["c"]), (["b", "c"], ["d"]), (["x"], ["y"])]
    assert (corpus.ordered, corpus.unit, [*corpus.groups], [*corpus.ids]) == (
        True,
        "group",
        [*"uuuv"],
        [3, 0, 5, 4],
    )
    assert len(read_corpus(path, group="user", window=2, short_windows=False)) == 2


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("played_at,item\n2024-05-02,d\n2024-05-01,c\n2024-05-01,b\n2024-04-30,a\n", {}),
        ("when,item\n9,d\n7,c\n7,b\n1,a\n", {"time": "when"}),
        ("time,item\n1,a\n7,b\n7,c\n9,d\n", {}),
        ("time,item,date\n0700,d,2024-01-03\n2300,b,2024-01-01\n900,a,2024-01-01\n0800,c,2024-01-02\n", {}),
        ("Day,Time,Item\n1,9:58 PM,b\n1,10:05 AM,a\n2,8:00 AM,c\n2,1:00 PM,d\n", {}),
        ("on,at,item\n1,23:00,b\n1,09:00,a\n2,08:00,c\n2,08:01,d\n", {"time": ["on", "at"]}),
        ("time,item\n" + "".join(f"170000000000000000{n},{item}\n" for n, item in SHUFFLED_STEPS), {}),
        ("time,item\n" + "".join(f"1700000000.00000000{n},{item}\n" for n, item in SHUFFLED_STEPS), {}),
        (
            "time,item\n"
            + "".join(f"2024-01-01 00:00:00.00000000{n},{item}\n" for n, item in SHUFFLED_STEPS),
            {},
        ),
        ("date,item\n01/02/2024,b\n02/01/2024,a\n01/03/2024,c\n02/03/2024,d\n", {"day_first": True}),
    ],
)
def test_steps_are_sorted_by_time(write_table, text, options):
    corpus = read_corpus(write_table(text), window=1, group="", **options)
    assert list_records(corpus) == [(["a"], ["b"]), (["b"], ["c"]), (["c"], ["d"])]


@pytest.mark.parametrize("options", [{"window": 1, "group": "user"}, {"baskets": True, "record": "user"}])
def test_ids_that_differ_in_case_or_may_be_missing_give_a_warning(write_table, options):
    path = write_table("user,item\nann,a\nann,b\nAnn,c\nAnn,d\nNA,e\nNA,f\n")
    with pytest.warns(TableWarning, match=r"may be missing: 1 \('NA' in 'user'.* kept apart by case: 2"):
        assert len(read_corpus(path, **options)) == 3


def test_single_sequence_is_split_in_runs():
    corpus = read_corpus(pd.DataFrame({"item": range(1001)}), window=3)
    assert (corpus.unit, corpus.groups) == ("run", None)
    test_ids = corpus.split(0.1)[1].ids.reshape(10, 10)
    assert (test_ids[:, -1] - test_ids[:, 0] == 9).all()


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("item_1,item_2\nitem_9\nitem_2,item_3,item_4,item_2\n", {}),
        ("item_1,item_2,,\nitem_9,,,\nitem_2,item_3,item_4,item_2\n", {}),
        ("item_1,item_2,NA\nitem_9,NA,NA\nitem_2,item_3,item_4\n", {}),
        ("1,item_1,item_2\n2,item_9\n3,item_2,item_3,item_4\n", {}),
        ("T1,item_1,item_2\nT2,item_9\nT3,item_2,item_3,item_4\n", {}),
        ('items\n"(item_1, item_2)"\n(item_9)\n"(item_2, item_3, item_4)"\n', {"list_separator": ","}),
        (
            "n\titems\n1\tfrozenset({'item_1', 'item_2'})\n2\t{'item_9'}\n3\tc('item_2','item_3','item_4')\n",
            {},
        ),
        ("{item_1,item_2}\n{item_9}\n{item_2,item_3,item_4}\n", {}),
        ('["item_1", "item_2"]\n["item_9"]\n["item_2", "item_3", "item_4"]\n', {}),
        ("item_1 item_2\nitem_9\nitem_2 item_3 item_4\n", {"list_separator": "space"}),
        ("items\nitem_1;item_2\nitem_9\nitem_2;item_3;item_4;item_2\n", {}),
        ('"","items"\n"1","{item_1,item_2}"\n"2","{item_9}"\n"3","{item_2,item_3,item_4}"\n', {}),
        ("id,a,b,c\nt1,item_1,item_2,NA\nt2,item_9,NA,NA\nt3,item_2,item_3,item_4\n", {"item": "*"}),
        (
            "order,x\n1,item_1\n2,item_9\n1,item_2\n3,item_2;item_3\n3,item_4\n",
            {"record": "order", "item": "x"},
        ),
        (
            "who,day,item\nu,1,item_1\nv,1,item_9\nu,1,item_2\nu,2,item_2\nu,2,item_3\nu,2,item_4\n",
            {"record": ["who", "day"]},
        ),
        (
            "% shop\n@relation r\n"
            + "".join(f"@attribute item_{number} {{t}}\n" for number in (1, 2, 3, 4, 9))
            + "@data\nt,t,?,?,?\n?,?,?,?,t\n?,t,t,t,?\n",
            {},
        ),
    ],
)
def test_basket_holds_out_one_item(write_table, text, options):
    corpus = read_corpus(write_table(text), baskets=True, **options)
    assert list_baskets(corpus) == [["item_1", "item_2"], ["item_2", "item_3", "item_4"]]
    assert corpus.outputs.lengths.tolist() == [1, 1]
    assert corpus.tally["baskets dropped: fewer than two items"] == 1


@pytest.mark.parametrize(
    "text", ["5 7 \n7 2 9\n", '"[5, 7]"\n"[7, 2, 9]"\n', "[5, 7]\n[7, 2, 9]\n", "5,7\n7,2,9\n"]
)
def test_integer_baskets_need_no_separator(write_table, text):
    assert list_baskets(read_corpus(write_table(text), baskets=True)) == [["5", "7"], ["2", "7", "9"]]


def test_each_basket_item_is_equally_likely_to_be_held_out(write_table):
    path = write_table("a,b,c\n" * 3000)
    first, repeated, other = (read_corpus(path, baskets=True, seed=seed).answers for seed in (1, 1, 2))
    assert first == repeated != other
    assert [first.count([item]) for item in "abc"] == pytest.approx([1000] * 3, abs=100)


def test_id_files_are_joined_by_id_with_the_papers_filter(write_table):
    answers = write_table("9\tz\r\n5\tx y\r\n4\tw\r\n", "answers.txt")
    corpus = read_corpus(write_table('5\t"a b\xa0c\n7\tb\n9\tb  b\n'), answers_file=answers)
    assert list_records(corpus) == [(['"a', "b\xa0c"], ["x", "y"]), (["b", "b"], ["z"])]
    assert (corpus.ids.tolist(), corpus.drop_empty) == ([5, 9], True)
    assert corpus.tally["answers dropped: no message has their id"] == 1
    assert corpus.tally["records dropped: no output"] == 1


def test_graph_line_is_answer_id_then_message_id(write_table):
    labels = write_table("p1\tcat dog\np2\tvet\np3\tbone\n", "nounsPost.txt")
    corpus = read_corpus(write_table("p2\tp1\np3\tp1\np1\tp9\np3\tp2\n"), labels_file=labels)
    assert list_records(corpus) == [
        (["cat", "dog"], ["vet"]),
        (["cat", "dog"], ["bone"]),
        (["vet"], ["bone"]),
    ]
    assert corpus.groups[0] == corpus.groups[1]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("a,b\nx,y\n", {}, "no column is named 'outputs'.*the columns are 'a', 'b'"),
        ("a,b\nx,y\n", {"inputs": "c", "outputs": "b"}, "no column 'c'; the columns are 'a', 'b'"),
        ("a,b\nx,y\n", {"inputs": "a", "outputs": "a"}, "it has another role"),
        ("a,b\nx,y\n", {"inputs": 1, "outputs": 2}, "turn the option header on or off"),
        ("a,b\nx,y\n", {"window": 0}, "window: .* greater than 0; got 0"),
        ("a,b\nx,y\n", {"windows": 2}, "windows: no such option; got 2"),
        ("a,b\nx,y\n", {"window": 2, "baskets": True}, "window does not go with baskets"),
        ("a,b\nx,y\n", {"item": "a"}, "item needs the option baskets or window"),
        ("user,item\nx,y\n", {"window": 2}, "name the column of sequences"),
        ("item,start_date\na,2024-02-01\nb,2024-01-01\nc,2024-03-01\n", {"window": 1}, "set the option time"),
        ("item,time\na,23:00\nb,01:00\n", {"window": 1}, "may hold only the time of day"),
        ("item,date\na,01/02/2024\nb,02/02/2024\n", {"window": 1}, "turn day_first on or off"),
        ("tea,jam\n1,0\n1,1\n", {"baskets": True}, "line 1: 'tea', 'jam' looks like a header"),
        ("inputs;outputs\n1,2;x\n1,4;y\n", {}, "line 2: '1,2' .* may be one label or several"),
        ("a b\nc d e\n", {"baskets": True}, "set the option list_separator"),
        ("inputs,outputs\n", {}, "no row holds data"),
        ("inputs,outputs\na,\n", {}, "no record has both"),
        ("inputs,outputs\na,b,x\nc,d,y\n", {}, "line 2: 3 cells under a header of 2"),
        ("inputs,outputs,Inputs\na,b,c\n", {"group": "INPUTS"}, "2 columns are named"),
        ('inputs\toutputs\n["a", "b\tx\n', {}, "line 2: .* starts as a list"),
        ('inputs\toutputs\n["a", ["b"], "c"]\tx\n', {}, "line 2: .* starts as a list"),
        ("inputs,outputs,count\na,b,1.5\n", {}, "line 2: '1.5' in column 'count' is not a whole number"),
        ("inputs,outputs,count\na,b,-1\n", {}, "is negative"),
        ("inputs,outputs,count\na,b,0\n", {}, "every count"),
        ("inputs,outputs,count\na,b,999999999\nb,c,1\n", {}, "line 3: .* above the limit"),
        ("a,b,outputs\n1,0,x\n0,2,y\n", {"inputs": "*", "one_hot": True}, "line 3: '2' .* is not yes or no"),
        ("inputs,p,q\na,0.5,1.5\n", {"outputs": "*"}, "'p' must be the only output"),
        ("record,role,label\n1,input,a\n1,output,b\n1,inptu,c\n", {}, "line 4: 'inptu' .* neither"),
        ("record,role,label,group\n1,input,a,g\n1,output,b,h\n", {}, "line 3: 'h' .* is not the group"),
    ],
)
def test_invalid_table_raises_an_error_with_its_cause(write_table, text, options, message):
    with pytest.raises(InputError, match=message):
        read_corpus(write_table(text), **options)


FRAGMENTS = [
    *"\"',;|\t\n\r []{}()\\*:0\0é",
    "null",
    "NA",
    "1e999",
    "1,234",
    "\\ud800",
    "inputs",
    "count",
    "\ufeff",
]
FUZZ_SEEDS = [
    *LAYOUTS.values(),
    ("group,item,time\nu,a,31.12.2024 10:00\nu,b,2025-01-02\nu,c,1.2.25\n", {"window": 2}),
    ("a,b\nc,d,e\n", {"baskets": True}),
    ("1 2\n2 3 4\n", {"baskets": True}),
    (
        "sex,dose,rs1,rs2,site,y,n\nf,0.5,0,1,A,1.5,2\nm,1.5,2,0,B,2.5,1\nf,,1,1,A,0.1,3\n",
        {"inputs": "*", "outputs": "y", "covariates": "site", "count": "n"},
    ),
]
EDITS = st.lists(st.tuples(st.integers(0, 200), st.integers(0, 9), st.sampled_from(FRAGMENTS)), max_size=4)


@settings(max_examples=200)
@given(st.sampled_from(FUZZ_SEEDS), EDITS)
def test_corrupted_table_gives_a_corpus_or_an_input_error(tmp_path_factory, seed, edits):
    (text, options), path = seed, tmp_path_factory.getbasetemp() / "corrupted"
    for offset, length, fragment in edits:
        start = offset % len(text)
        text = text[:start] + fragment + text[start + length :]
    path.write_bytes(text.encode())
    with suppress(InputError):
        corpus = read_corpus(path, **options)
        assert all(label and label == label.strip() for label in corpus.inputs.labels)
        assert corpus.schema.has_output_sets or all(corpus.answers)
