from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies

from interplay import InputError
from interplay.io.storage import FileFormat
from interplay.networks import fit_spin, read_network
from interplay.networks.data import NetworkData, Origin

EDGES = "source,target\n007,New York\nNew York,NA\n"
EVENTS = "action,node,time\na,007,0\na,New York,5\nb,NA,-2\nb,New York,1\n"
NUMBERED_EVENTS = "action,node,time\na,1,0\na,2,5\n"
EXPECTED_EDGES = [["007", "New York"], ["NA", "New York"]]
EXPECTED_ORDERS = [["007", "New York"], ["NA", "New York"]]


@pytest.fixture
def read_texts(tmp_path):
    def read_network_texts(edges=EDGES, events=EVENTS, features=None, **options):
        paths = []
        for name, text in {"edges": edges, "events": events, "features": features}.items():
            if text is not None:
                paths.append(tmp_path / f"{name}.csv")
                paths[-1].write_bytes(text.encode(options.get("encoding", "utf-8")))
        return read_network(*paths, **options)

    return read_network_texts


def list_edges(data):
    return np.array(data.nodes)[data.graph.edges].tolist()


def list_orders(data):
    """The active nodes of each action, the earliest first."""
    return [[data.nodes[node] for node in row.argsort() if row[node]] for row in data.times]


@pytest.mark.parametrize(
    "edges",
    [
        EDGES,
        "007\tNew York\nNew York\tNA\n",
        "# A comment\n007,New York,0.5\nNew York,NA,2\n",
        "Friends\n\nWeight;To;From\r\n1;New York;007\r\n;;\r\n1;NA;New York\r\n",
        "follower,followed\n007,New York\nNew York,NA\n",
    ],
)
def test_edge_list_dialects_give_the_same_graph(read_texts, edges):
    data = read_texts(edges)
    assert (list_edges(data), list_orders(data)) == (EXPECTED_EDGES, EXPECTED_ORDERS)


@pytest.mark.parametrize(
    "edges",
    [
        "% asym positive\n% 2 3 3\n1 2 1 1700000000\n2 3 5 1700000060\n",
        "%sym\n1\t2\n2\t3\n",
        "# Nodes: 3 Edges: 2\n#FromNodeId\tToNodeId\n1\t2\n2\t3\n",
        "%%MatrixMarket matrix coordinate real symmetric\n% A comment\n3 3 2\n2 1 3\n3 2 1\n",
        "1 2 {}\n2 3 {'weight': 2}\n",
        "1 2 1\n2 3 1\n",
        "1 2 0.5\n2 3\n",
    ],
    ids=["KONECT", "KONECT tabs", "SNAP", "Matrix Market", "NetworkX", "unit weights", "optional weight"],
)
def test_comments_and_weights_are_not_nodes(read_texts, edges):
    data = read_texts(edges, NUMBERED_EVENTS)
    assert data.nodes == ["1", "2", "3"]
    assert list_edges(data) == [["1", "2"], ["2", "3"]]


@pytest.mark.parametrize("edges", ["ann,Bo\nbo,Ann\n", "bo,Ann\nBo,ann\n"])
def test_merged_spelling_does_not_depend_on_row_order(read_texts, edges):
    assert read_texts(edges, "action,node,time\nx,ANN,1\n").nodes == ["Ann", "Bo"]


def test_merge_labels_off_keeps_case_sensitive_ids_apart(read_texts):
    events, features = "action,node,time\naB3,A,1\nAb3,a,1\n", "action,text\naB3,sun\nAb3,rain\n"
    data = read_texts("A,a\n", events, features, merge_labels=False)
    assert (data.actions, data.features.tolist()) == (["Ab3", "aB3"], ["rain", "sun"])
    assert list_orders(data) == [["a"], ["A"]]


def test_hashtag_nodes_are_not_comments(read_texts):
    data = read_texts("#a,#b\n#b,c\n", "action,node,time\nx,#a,1\n")
    assert list_edges(data) == [["#a", "#b"], ["#b", "c"]]


@pytest.mark.parametrize(
    ("edges", "n_nodes", "n_edges"),
    [
        ("1 2 3 4\n2 4\n3 4\n", 4, 5),
        ("#script.py\n# GMT Thu Jan  7 2027\n# \n1 2 3\n2 3\n3\n4\n", 4, 3),
        ("1,2,3\n2,1,3\n3,1,2\n", 3, 3),
        ("1 2 7 8 9\n2 5\n", 6, 5),
    ],
    ids=["ragged", "NetworkX", "regular", "leaves"],
)
def test_adjacency_list_is_rejected_until_its_format_is_named(read_texts, edges, n_nodes, n_edges):
    with pytest.raises(InputError, match="--edge-format adjacency_list"):
        read_texts(edges, NUMBERED_EVENTS)
    graph = read_texts(edges, NUMBERED_EVENTS, edge_format="adjacency_list").graph
    assert (graph.n_nodes, len(graph.edges)) == (n_nodes, n_edges)


def test_edge_list_format_ignores_further_columns(read_texts):
    data = read_texts("1 2 3\n2 3 1\n", NUMBERED_EVENTS, edge_format="edge_list")
    assert list_edges(data) == [["1", "2"], ["2", "3"]]


def test_options_name_the_columns_and_the_encoding(read_texts):
    data = read_texts(
        "id,fan,idol\n1,Zoë,Al\n2,Al,Bo\n",
        "when,who,meme\n2,Al,m1\n1,Zoë,m1\n",
        "meme,title,body\nm1,no,yes please\n",
        directed=True,
        source_column="idol",
        target_column="fan",
        action_column="meme",
        node_column="who",
        time_column="when",
        text_column="body",
        encoding="cp1252",
    )
    assert list_edges(data) == [["Al", "Zoë"], ["Bo", "Al"]]
    assert list_orders(data) == [["Zoë", "Al"]]
    assert data.features.tolist() == ["yes please"]


@pytest.mark.parametrize(
    "times",
    [
        ["0", "5", "-2", "1"],
        ["1969-12-31", "1970-01-01", "2024-01-02T09:00+05:00", "2024-01-02T05:00Z"],
        ["31/01/2024", "01/02/2024", "02/01/2023", "01/02/2023"],
        ["1700000000.001", "1700000000.002", "1", "2"],
        ["1700000000000000001", "1700000000000000002", "1", "2"],
    ],
)
def test_times_keep_their_order_as_numbers_or_dates(read_texts, times):
    events = "Date,User ID,Cascade\n{},007,a\n{},new york ,A\n{},NA,b\n{},New York,b\n".format(*times)
    data = read_texts(events=events)
    assert list_orders(data) == EXPECTED_ORDERS
    assert len(np.unique(data.times[data.times > 0])) == 4


def test_dropped_rows_are_counted_and_logged(read_texts, caplog):
    edges = EDGES + "NA,NA\nNA,New York\n007,New York\n"
    events = EVENTS + "a,Mars,1\na,007,9\nc,NA,1\n"
    data = read_texts(edges, events, "action,text\na,one\nb,two\nz,three\n")
    assert data.origin.dropped == {
        "self-loops": 1,
        "repeated edges": 2,
        "events on nodes not in the edge list": 1,
        "later events of a node in the same action": 1,
        "actions without features": 1,
        "actions without events": 1,
    }
    assert "repeated edges (2)" in caplog.text
    assert list_orders(data)[:2] == EXPECTED_ORDERS
    assert data.has_features.tolist() == [True, True, False]
    assert read_texts(edges, events, directed=True).origin.dropped["repeated edges"] == 1


@pytest.mark.parametrize(
    "features",
    [
        None,
        "action,text\nb,rain\na,sun\n",
        "action,x,y\nb,0,2\na,1.5,0\n",
        ",action,x,y\n0,b,0,2\n1,a,1.5,0\n",
    ],
)
def test_features_join_by_action_and_round_trip(read_texts, tmp_path, features):
    read_texts(features=features).save(tmp_path / "network.npz")
    data = NetworkData.load(tmp_path / "network.npz")
    assert (list_edges(data), list_orders(data)) == (EXPECTED_EDGES, EXPECTED_ORDERS)
    if features is None:
        assert data.features is None
    else:
        assert data.features.to_numpy().tolist() in (["sun", "rain"], [[1.5, 0], [0, 2]])
        model = fit_spin(data, C=100, class_weight=1, edge_weight=1, random_state=0)
        assert model.predict_response(data.features)["node"].tolist() == [
            *EXPECTED_ORDERS[0],
            *EXPECTED_ORDERS[1],
        ]


def test_format_1_network_loads_with_its_true_arcs(tmp_path):
    matrix = {"csr": [np.array([2.0, 1.0]), np.array([0, 1]), np.array([0, 2])], "shape": [1, 3]}
    state = {
        "graph": [np.array([[2, 1], [0, 1]]), 3, False],
        "nodes": ["a", "b", "c"],
        "actions": ["x"],
        "times": matrix,
        "features": matrix,
        "described": np.array([True]),
        "focal": np.array([[False, True, False]]),
        "true_arcs": np.array([True, False, False, False]),
        "origin": {"synthetic": True, "paper": None, "realigned": False, "dropped": {}, "checksums": {}},
    }
    FileFormat("network").save(tmp_path / "network.npz", state)
    data = NetworkData.load(tmp_path / "network.npz")
    assert data.graph.arcs[data.true_arcs].tolist() == [[2, 1]]
    assert data.times.tolist() == data.features.toarray().tolist() == [[2, 1, 0]]
    assert data.origin == Origin(synthetic=True)


def test_read_network_accepts_data_frames():
    events = pd.DataFrame({"action": 7, "node": [1, 2], "time": pd.to_datetime(["2024-05-02", "2024-05-01"])})
    data = read_network(pd.DataFrame([(2, 1)]), events)
    assert (list_edges(data), list_orders(data)) == ([["1", "2"]], [["2", "1"]])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            {"edges": "id,user_a,user_b\n1,007,NA\n2,NA,New York\n"},
            "edges.csv: no columns .* --source-column",
        ),
        ({"edges": "source,target\n007,\n"}, "edges.csv, line 2: column 'target' is empty"),
        ({"edges": "source,target\nNA,NA\n"}, "only self-loops"),
        ({"edges": "source,target\nx,y\n"}, "events.csv, line 2: neither node '007' nor any other"),
        ({"edges": "0 1 0\n1 0 1\n0 1 0\n"}, "edges.csv: .* got an adjacency matrix"),
        ({"edges": "*Vertices 2\n*Edges\n1 2\n"}, "edges.csv: .* got the Pajek format"),
        ({"edges": "graph [\n  node [\n    id 0\n  ]\n]\n"}, "edges.csv: .* got the GML format"),
        ({"events": "action,node,time\n"}, "events.csv: the table has no rows"),
        ({"events": "action,node,when\na,007,1\n"}, "events.csv: no column 'time' .* --time-column"),
        ({"events": EVENTS + "b,007,soon\n"}, "events.csv, line 6: 'soon' in column 'time'"),
        ({"events": EVENTS + "b,007,1e308\n"}, "line 6: .* is too large"),
        ({"events": "action,node,time\na,NA,01/02/2024\n"}, "line 2: .* is ambiguous"),
        ({"features": "action,text\na,x\nA,y\n"}, "features.csv, line 3: 'A' .* is a duplicate"),
        ({"features": "action,headline\na,sun\n"}, "features.csv, line 2: .* --text-column"),
        ({"features": "action,text\nq,sun\n"}, "neither action 'a' nor any other has features"),
        ({"node_column": "who"}, "events.csv: no column 'who'"),
        ({"edge_format": "matrix"}, "edge_format: .* got 'matrix'"),
    ],
)
def test_read_network_names_the_file_line_and_cause(read_texts, arguments, message):
    with pytest.raises(InputError, match=message):
        read_texts(**arguments)


def generate_tables(*columns):
    cells = strategies.sampled_from(
        ["a", "B", "b", "1", "0", "-1e308", "1e308", "2024-01-01", " ", "é", "=1"]
    )
    rows = strategies.lists(strategies.tuples(*[cells] * len(columns)), min_size=1, max_size=4)
    return rows.map(lambda values: pd.DataFrame(values, columns=columns))


@settings(max_examples=100)
@given(generate_tables("source", "target"), generate_tables("action", "node", "time"))
def test_arbitrary_cells_give_valid_times_or_an_input_error(edges, events):
    with suppress(InputError):
        times = read_network(edges, events).times
        assert np.isfinite(times).all()
        assert times.min() >= 0 and times.any()
