import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import normalize

from interplay import SPIN, InputError, load
from interplay.io.storage import FileFormat
from interplay.networks.graph import compute_edge_labels
from interplay.networks.metrics import compute_accuracy, compute_f1
from interplay.networks.storage import SPIN_FORMAT
from interplay.networks.synthetic import generate_network
from interplay.settings.networks import SpinSettings

FIXED_PARAMETERS = {"C": 10, "class_weight": 1.5, "edge_weight": 0.1, "random_state": 0}
EDGES = [("ann", "bob"), ("bob", "cy"), ("cy", "dee")]
TEXTS = ["football goal", "piano concert"] * 10
TIMES = pd.DataFrame([[1, 2, 3, 0], [0, 7, 6, 5]] * 10, columns=["ann", "bob", "cy", "dee"])


@pytest.fixture(name="network", scope="module")
def build_network():
    return generate_network()


@pytest.fixture(name="model", scope="module")
def fit_model(network):
    return SPIN(network.graph.edges, random_state=0).fit(network.features[:300], network.times[:300])


def test_spin_exceeds_per_node_models_on_edge_labels(network, model):
    def compute_edge_accuracy(ranks):
        true_labels = compute_edge_labels(network.graph, network.times[300:])
        return compute_accuracy(true_labels, compute_edge_labels(network.graph, ranks))

    train, test = np.split(normalize(network.features).toarray(), [300])
    times = network.times[:300]
    probabilities = Ridge().fit(train, times > 0).predict(test)
    predicted_times = np.transpose(
        [Ridge().fit(train[column > 0], column[column > 0]).predict(test) for column in times.T]
    )
    accuracy = compute_edge_accuracy(model.predict(network.features[300:]))
    assert accuracy > compute_edge_accuracy((probabilities > 0.5) * (9 - probabilities)) + 0.12
    assert accuracy > compute_edge_accuracy((probabilities > 0.5) * (99 + predicted_times)) + 0.03


@pytest.mark.parametrize(
    "options",
    [
        {"inference": "sdp"},
        {"mode": "activation"},
        {"loss_scaling": "exponential", "arc_loss": 0.1},
        {"loss_scaling": "diffusion"},
        {"reorder": False},
        {"directed": True},
    ],
    ids=str,
)
def test_every_variant_learns_and_predicts_independently_of_the_batch(network, options):
    features, times = network.features, network.times
    model = SPIN(network.graph.edges, **FIXED_PARAMETERS, **options).fit(features[:300], times[:300])
    assert model.score(features[300:], times[300:]) > 0.88
    ranks = model.predict(features[300:320])
    assert (ranks == model.predict(features[319:299:-1])[::-1]).all()
    assert (ranks[7] == model.predict(features[[307]])).all()
    assert all(sorted(row[row > 0]) == list(range(1, row.max() + 1)) for row in ranks)


def test_default_fit_is_reproducible_and_has_a_small_gap(network, model):
    refitted = SPIN(network.graph.edges, random_state=0).fit(
        network.features[:300].toarray(), network.times[:300]
    )
    assert (refitted.weights_ == model.weights_).all()
    assert 0 < model.duality_gap_ < 0.05
    node_trials = model.trials_.query("edge_weight == 0")
    best_trial = node_trials.loc[node_trials["score"].idxmax()]
    assert model.settings_ == {
        "C": best_trial["C"],
        "class_weight": best_trial["class_weight"],
        "edge_weight": 0.001,
    }


def test_tuning_raises_edge_weight_for_xor_responses():
    """Node 2 responds to either feature but not to both, which no linear model of one node can express."""
    features = np.random.default_rng(0).integers(2, size=(400, 2))
    times = np.c_[features, 2 * (features[:, 0] ^ features[:, 1])]
    edges = [(0, 1), (0, 2), (1, 2)]
    tuned, node_only = (
        SPIN(edges, edge_weight=edge_weight, random_state=0).fit(features * 2.0, times)
        for edge_weight in ("auto", 0)
    )
    assert tuned.settings_["edge_weight"] > 0.001
    assert tuned.score(features * 2.0, times) > node_only.score(features * 2.0, times) + 0.03


def test_tune_for_optimises_the_named_metric():
    true = np.random.default_rng(0).random((600, 20)) < np.linspace(0.05, 0.6, 20)
    for_f1, for_accuracy = (
        SPIN([(0, 1)], tune_for=metric, random_state=0).fit(None, true).predict(true) > 0
        for metric in ("f1", "accuracy")
    )
    assert compute_f1(true, for_f1) > compute_f1(true, for_accuracy) + 0.03
    assert compute_accuracy(true, for_accuracy) > compute_accuracy(true, for_f1) + 0.03


@pytest.mark.parametrize("metric", ["f1", "accuracy"])
def test_tuning_finds_the_small_class_weight_of_many_rare_topics(metric):
    """Node frequencies alone would suggest a class weight of about 12."""
    rng = np.random.default_rng(0)
    topics = rng.integers(1000, size=5000)
    features = sparse.eye_array(1000, format="csr")[topics]
    active = rng.random((5000, 40)) < np.where(rng.random((1000, 40)) < 0.1, 0.85, 0.01)[topics]
    model = SPIN([], tune_for=metric, random_state=0).fit(features[:4000], active[:4000])
    assert model.settings_["class_weight"] < 3
    assert compute_f1(active[4000:], model.predict(features[4000:]) > 0) > 0.82


@pytest.mark.parametrize("inference", ["greedy", "sdp"])
def test_labelled_model_round_trips_through_file_and_pickle(tmp_path, inference):
    fitted = SPIN(EDGES, inference=inference, random_state=0).fit(TEXTS, TIMES)
    fitted.save(tmp_path / "model.npz")
    for model in (fitted, load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(fitted))):
        table = model.predict_response(pd.Series({"match": "A GOAL, football!", "gig": "piano concert"}))
        assert table.fillna("").to_numpy().tolist() == [
            ["match", "ann", 1, ""],
            ["match", "bob", 2, "ann"],
            ["match", "cy", 3, "bob"],
            ["gig", "dee", 1, ""],
            ["gig", "cy", 2, "dee"],
            ["gig", "bob", 3, "cy"],
        ]
        assert model.score(TEXTS, TIMES.iloc[:, ::-1]) == 1
        assert model.fit(TEXTS, TIMES).settings_ == fitted.settings_


@pytest.mark.parametrize(
    ("training_texts", "new_texts"),
    [
        (["世界杯比赛", "小提琴演奏会"], ["今晚看比赛吗", "我喜欢小提琴"]),
        (["サッカーの試合", "ピアノコンサート"], ["明日はサッカーだ", "ピアノを弾く"]),
        (["축구 경기", "피아노 연주"], ["축구를 봤다", "피아노가 좋다"]),
        (["ฟุตบอลนัดชิง", "คอนเสิร์ตเปียโน"], ["ดูฟุตบอล", "เล่นเปียโน"]),
        (["मैच", "मोची"], ["आज मैच है", "वह मोची है"]),
        (["Straße", "café"], ["STRASSE", "cafe\u0301"]),
        (["⚽", "🎹"], ["go⚽", "🎹🎹"]),
    ],
    ids=["Chinese", "Japanese", "Korean", "Thai", "Hindi", "Latin", "emoji"],
)
def test_text_features_match_new_texts_in_any_script(training_texts, new_texts):
    model = SPIN(EDGES, **FIXED_PARAMETERS | {"C": 100}).fit(training_texts * 10, TIMES)
    assert model.predict(new_texts).tolist() == [[1, 2, 3, 0], [0, 3, 2, 1]]


def test_format_1_model_keeps_its_tokenizer_and_edge_orientation(tmp_path):
    # The phrase activates both nodes, and the edge, listed as (1, 0), prefers its FORWARD direction.
    weights = np.array([[5, 5, 0, 0, 0, 1, 0], [-1, -1, 0, 0, 0, 0, 0]], np.float32)
    state = {
        "parameters": {"edges": np.array([[1, 0]])},
        "nodes": ["ann", "bob"],
        "encoder": {"is_text": True, "names": ["世界杯比赛"], "centre": np.zeros(1), "spread": None},
        "trials": {},
        "fitted": dict.fromkeys(["settings_", "primal_", "dual_", "n_iter_", "seed_", "n_dropped_edges_"], 0),
    }
    state["fitted"]["weights_"] = weights
    FileFormat("SPIN").save(tmp_path / "old.npz", state)
    load(tmp_path / "old.npz").save(tmp_path / "resaved.npz")
    for name in ("old.npz", "resaved.npz"):
        assert load(tmp_path / name).predict(["世界杯比赛", "比赛"]).tolist() == [[2, 1], [0, 0]]


def test_directed_edge_never_relays_backwards():
    table = SPIN(EDGES, directed=True, random_state=0).fit(TEXTS, TIMES).predict_response(TEXTS[:2])
    assert table.query("action == 0")["parent"].dropna().tolist() == ["ann", "bob"]
    assert set(table.query("action == 1")["node"]) == {"bob", "cy", "dee"}
    assert table.query("action == 1")["parent"].isna().all()


def test_numeric_features_keep_their_magnitude_and_column_names():
    features = pd.DataFrame({"price": [1000.0, 1010] * 10, "constant": 3})
    model = SPIN(EDGES, random_state=0).fit(features, TIMES)
    assert model.score(features[["constant", "price"]], TIMES) == 1


def test_sparse_features_stay_sparse():
    features = sparse.random_array((1000, 50_000), density=1e-4, format="csr", rng=0)
    SPIN([(0, 1)], **FIXED_PARAMETERS).fit(features[:5], np.ones((5, 2))).predict(
        features[:5]
    )  # Compile first.
    tracemalloc.start()
    SPIN([(0, 1)], **FIXED_PARAMETERS).fit(features, np.ones((1000, 2))).predict(features)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 20e6  # Dense, they take 400 MB.


def test_spin_works_in_grid_search_cv(network):
    search = GridSearchCV(SPIN(network.graph.edges, **FIXED_PARAMETERS), {"C": [1e-4, 10]}, cv=2)
    assert search.fit(network.features, network.times).best_params_ == {"C": 10}


def test_settings_have_the_estimator_defaults():
    defaults = SPIN([]).get_params()
    assert SpinSettings().model_dump() | {"edges": [], "directed": False, "random_state": None} == defaults


@pytest.mark.parametrize("inference", ["greedy", "sdp"])
@pytest.mark.parametrize("edges", [[], [(0, 0), (0, 1), (1, 0)]])
@pytest.mark.parametrize("time", [0, 1])
def test_fit_accepts_degenerate_networks_and_responses(inference, edges, time):
    model = SPIN(edges, inference=inference, max_iter=6, random_state=0).fit(None, np.full((4, 3), time))
    assert ((model.predict(None) > 0) == time).all()
    assert model.n_dropped_edges_ == (2 if edges else 0)


@pytest.mark.parametrize(
    ("edges", "options", "features", "times", "message"),
    [
        ([("ann", "eve")], {}, TEXTS, TIMES, "node 'eve' in pair 0"),
        ([(0, 1), (2, 4)], {}, TEXTS, TIMES, "node 4 in pair 1"),
        ([(0, -1)], {}, TEXTS, TIMES.to_numpy(), "got node -1"),
        ([(0, 1, 2)], {}, TEXTS, TIMES, r"shape \(n_edges, 2\); got \(1, 3\)"),
        (iter(EDGES), {}, TEXTS, TIMES, "edges must be a list"),
        (EDGES, {}, TEXTS[:3], TIMES, "features must have 20 rows, like times; got 3"),
        (EDGES, {}, TEXTS, TIMES.replace(0, np.nan), "nan in row 0, column 3"),
        (EDGES, {}, TEXTS, -TIMES, "0 for an inactive node"),
        (EDGES, {}, [*TEXTS[1:], None], TIMES, "item 19 is not text"),
        (EDGES, {}, np.full((20, 2), np.inf), TIMES, "infinity"),
        (EDGES, {}, TEXTS[:1], TIMES[:1], "at least 2 rows"),
        (EDGES, {"mode": "both"}, TEXTS, TIMES, "mode must be 'negative_feed' or 'activation'; got 'both'"),
        (EDGES, {"C": 0}, TEXTS, TIMES, "C must be a float in"),
    ],
)
def test_fit_rejects_invalid_input(edges, options, features, times, message):
    with pytest.raises(InputError, match=message):
        SPIN(edges, **options).fit(features, times)


def test_predict_rejects_mismatched_features(model):
    with pytest.raises(InputError, match="must have 40 columns; got 3"):
        model.predict(np.ones((2, 3)))
    with pytest.raises(InputError, match="must be numbers, as in fit; got texts"):
        model.predict(TEXTS)


def test_fit_rejects_a_problem_larger_than_memory():
    edges = np.c_[np.arange(99_999), np.arange(1, 100_000)]
    with pytest.raises(InputError, match="GB of memory"):
        SPIN(edges, **FIXED_PARAMETERS).fit(sparse.eye_array(2, 2_000_000), np.ones((2, 100_000)))


def test_load_rejects_weights_that_do_not_match_the_graph(model, tmp_path):
    model.save(tmp_path / "model.npz")
    state = SPIN_FORMAT.load(tmp_path / "model.npz")
    SPIN_FORMAT.save(tmp_path / "model.npz", state | {"weights": state["weights"][:, :-1]})
    with pytest.raises(InputError, match="stored weights must have the shape"):
        load(tmp_path / "model.npz")


def test_labelled_times_and_focal_nodes_are_matched_by_column_name():
    focal = pd.DataFrame(np.eye(4)[[0, 3] * 10], columns=TIMES.columns)
    model, reordered = (
        SPIN(EDGES, loss_scaling="exponential", **FIXED_PARAMETERS).fit(TEXTS, TIMES, frame)
        for frame in (focal, focal.iloc[:, ::-1])
    )
    assert (model.weights_ == reordered.weights_).all()
    with pytest.raises(InputError, match="times must have a column for each node; 'ann' is missing"):
        model.score(TEXTS, TIMES.rename(columns={"ann": "eve"}))
