from dataclasses import replace
from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV

from interplay import IMMSBM, MMSBM, Corpus, InputError, Observations, load
from interplay.blockmodel.cluster_tuples import index_cluster_tuples
from interplay.mixin import UnknownLabelWarning

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

N_INPUTS, N_OUTPUTS = 20, 12


def generate_corpus(record_count, n_inputs=N_INPUTS, n_outputs=N_OUTPUTS):
    """Each answer is drawn from the distribution of one input of its message."""
    rng = np.random.default_rng(0)
    distributions = rng.dirichlet(np.full(n_outputs, 0.2), n_inputs)
    messages = [rng.integers(n_inputs, size=rng.integers(2, 5)) for _ in range(record_count)]
    answers = [rng.choice(n_outputs, p=distributions[message[0]]) for message in messages]
    return Corpus.from_lists([[f"in{code:02}" for code in message] for message in messages], answers)


@pytest.fixture(scope="module", name="train_corpus")
def build_train_corpus():
    return generate_corpus(1500)


@pytest.fixture(scope="module", name="fitted_model")
def fit_example_model(train_corpus):
    return IMMSBM(4, n_init=3).fit(train_corpus)


def test_fit_recovers_planted_clusters_and_distributions():
    rng = np.random.default_rng(0)
    true_clusters, pairs = np.arange(30) % 3, rng.integers(30, size=(20_000, 2))
    true_p = rng.dirichlet(np.full(8, 0.3), 6)[index_cluster_tuples(3, 2)]
    probabilities = true_p[true_clusters[pairs[:, 0]], true_clusters[pairs[:, 1]]]
    outputs = (probabilities / rng.exponential(size=probabilities.shape)).argmax(axis=1)
    model = IMMSBM(3).fit(Observations.from_arrays(pairs, outputs))
    clusters = model.memberships_.idxmax(axis=1)
    assert adjusted_rand_score(true_clusters[clusters.index.astype(int)], clusters) == 1
    assert np.abs(model.tuple_proba(pairs[:500]) - probabilities[:500]).mean(axis=None) < 0.01
    distribution = model.output_distributions_.loc[clusters["1"], clusters["2"]]
    np.testing.assert_allclose(distribution, true_p[1, 2], atol=0.03)


@pytest.mark.parametrize("order", [1, 2, 3, 4])
def test_predictions_match_equation_1(train_corpus, order):
    model = IMMSBM(3, order, n_init=1, smoothing=1, tol=1e-3).fit(train_corpus)
    p = model.output_distributions_.to_numpy().T.reshape(N_OUTPUTS, *[3] * order)

    def evaluate_equation(inputs):
        probabilities = p
        for label in inputs:
            probabilities = probabilities @ model.memberships_.loc[label].to_numpy()
        return probabilities

    inputs = ["in03", "in00", "in11", "in03"][:order]
    actual = model.tuple_proba(list(permutations(inputs))).to_numpy()
    np.testing.assert_allclose(actual, [evaluate_equation(inputs)] * len(actual), rtol=1e-5)
    for message in (["in01"], ["in02", "in05"], ["in04", "in04", "in09", "in00", "in01"]):
        expected = np.mean([evaluate_equation(inputs) for inputs in product(message, repeat=order)], axis=0)
        np.testing.assert_allclose(model.predict_proba([message]).iloc[0], expected, rtol=1e-4)


def test_order_3_learns_parity_of_three_inputs():
    rng = np.random.default_rng(0)
    messages = rng.permuted(np.tile(np.arange(24), (6000, 1)), axis=1)[:, :3]
    answers = (messages.sum(axis=1) + (rng.random(6000) < 0.1)) % 2
    train, test = Corpus.from_lists(messages, answers).split(0.2)
    pair_accuracy, triple_accuracy = (
        np.mean(IMMSBM(8, order).fit(train).predict(test) == np.ravel(test.answers)) for order in (2, 3)
    )
    assert pair_accuracy < 0.6 and triple_accuracy > 0.8


def test_predictions_average_restarts(fitted_model, train_corpus):
    block_model = fitted_model.model_
    restart_probabilities = [
        block_model.select_restart(restart).compute_probabilities(train_corpus.inputs)
        for restart in block_model.restarts
    ]
    np.testing.assert_allclose(
        fitted_model.predict_proba(train_corpus), np.mean(restart_probabilities, axis=0), rtol=1e-4
    )
    expected_best = restart_probabilities[fitted_model.restarts_["objective"].idxmax()]
    np.testing.assert_allclose(
        fitted_model.best_restart().predict_proba(train_corpus), expected_best, rtol=1e-4
    )


def test_likelihood_and_aic_count_every_ordered_pair(fitted_model, train_corpus):
    triplets = [
        (pair, output)
        for message, [output] in zip(train_corpus.messages, train_corpus.answers, strict=True)
        for pair in product(message, repeat=2)
    ]
    pairs, outputs = zip(*triplets, strict=True)
    table = fitted_model.best_restart().tuple_proba(pairs)
    expected = np.log(table.to_numpy()[range(len(pairs)), table.columns.get_indexer(list(outputs))]).sum()
    n_parameters = N_INPUTS * 3 + (N_OUTPUTS - 1) * 10
    assert fitted_model.log_likelihood_ == pytest.approx(expected, rel=1e-5)
    assert fitted_model.aic() == pytest.approx(2 * n_parameters - 2 * expected, rel=1e-5)
    assert fitted_model.aic(train_corpus) == pytest.approx(fitted_model.aic(), rel=1e-5)


def test_auto_smoothing_beats_no_smoothing_on_small_data():
    train, test = generate_corpus(1200, n_inputs=60, n_outputs=40).split(0.5)
    plain_score, smoothed_score = (
        IMMSBM(8, n_init=1, smoothing=value).fit(train).score(test) for value in (0, "auto")
    )
    assert smoothed_score > plain_score + 0.05


def test_counted_corpus_gives_same_fit_as_shuffled_rows():
    rng = np.random.default_rng(0)
    counted_corpus = replace(generate_corpus(200), counts=rng.integers(1, 9, 200))
    expanded_corpus = replace(counted_corpus, counts=None).take(
        rng.permutation(np.arange(200).repeat(counted_corpus.counts))
    )
    counted_model, expanded_model = (
        IMMSBM(3, n_init=2).fit(data) for data in (counted_corpus, expanded_corpus)
    )
    assert counted_model.smoothing_ == expanded_model.smoothing_
    assert counted_model.predict_proba(counted_corpus).equals(expanded_model.predict_proba(counted_corpus))


def test_empty_message_is_predicted_from_records_without_input():
    corpus = Corpus.from_lists([["pill"], ["pill"], [], []], ["clot", "healthy", "clot", "healthy"])
    model = IMMSBM(2).fit(corpus.with_counts(np.array([300, 700, 1000, 99_000])))
    np.testing.assert_allclose(model.predict_proba([["pill"], []])["clot"], [0.3, 0.01], atol=0.01)
    assert model.record_counts_ == {"records": 101_000, "no_input": 100_000, "no_output": 0}


@pytest.mark.parametrize("smoothing", [0, "auto"])
def test_fit_accepts_empty_answers_and_output_without_tuple(smoothing):
    corpus = Corpus.from_lists([["a"], ["b"], ["c"], []], [["x", "y"], [], ["x"], ["z"]])
    model = IMMSBM(2, smoothing=smoothing).fit(corpus)
    np.testing.assert_allclose(model.predict_proba(corpus).sum(axis=1), 1)
    assert model.record_counts_ == {"records": 4, "no_input": 1, "no_output": 1}


def test_dataframe_encoding_survives_save_and_load(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"sex": rng.choice(["female", "male"], 400), "age": rng.uniform(20, 80, 400)})
    outcomes = np.where(table["age"] > table["age"].median(), "old", "young")
    IMMSBM(3, n_init=2).fit(table, outcomes, groups=np.arange(400) % 20).save(tmp_path / "model.npz")
    model = load(tmp_path / "model.npz")
    assert "sex=female" in model.inputs_
    assert model.predict(pd.DataFrame({"sex": "male", "age": [25.0, 75.0]})).tolist() == ["young", "old"]


def test_estimator_supports_clone_and_grid_search(train_corpus):
    assert clone(MMSBM(3, smoothing=2)).get_params() == MMSBM(3, smoothing=2).get_params()
    search = GridSearchCV(IMMSBM(n_init=1, smoothing=2), {"n_clusters": [1, 4]}, cv=2, error_score="raise")
    assert search.fit(train_corpus.messages, train_corpus.answers).best_params_ == {"n_clusters": 4}
    with pytest.raises(NotFittedError):
        IMMSBM().predict([["a"]])


def test_warm_start_resumes_last_fit(train_corpus):
    model = IMMSBM(4, n_init=1, max_iter=5, smoothing=1, warm_start=True)
    with pytest.warns(ConvergenceWarning):
        objective = model.fit(train_corpus).traces_[0][-1]
    assert model.set_params(max_iter=1000).fit(train_corpus).traces_[0][0] == pytest.approx(objective)
    with pytest.raises(InputError, match="warm_start needs n_clusters=4"):
        model.set_params(n_clusters=5).fit(train_corpus)


def test_warm_start_accepts_new_labels(train_corpus):
    model = IMMSBM(4, n_init=1, smoothing=1, warm_start=True).fit(train_corpus)
    extended_corpus = Corpus.from_lists(
        train_corpus.messages + [["a new input"]] * 300, train_corpus.answers + [["+"]] * 300
    )
    cold_trace = clone(model).fit(extended_corpus).traces_[0]
    model.fit(extended_corpus)
    assert model.predict([["a new input"]]).tolist() == ["+"]
    assert model.traces_[0][1] > cold_trace[1]


def test_samples_follow_predicted_distribution(fitted_model):
    sample = fitted_model.sample([["in00", "in01"]] * 20_000)
    frequencies = (
        np.bincount(sample.outputs.recode(fitted_model.outputs_).codes, minlength=N_OUTPUTS) / 20_000
    )
    np.testing.assert_allclose(
        frequencies, fitted_model.predict_proba([["in00", "in01"]]).iloc[0], atol=0.012
    )
    assert sample.synthetic and len(fitted_model.sample(7)) == 7


@pytest.mark.parametrize("estimator_class", [IMMSBM, MMSBM])
def test_model_survives_save_and_load(estimator_class, train_corpus, tmp_path):
    model = estimator_class(np.int64(3), n_init=2).fit(train_corpus)
    model.save(tmp_path / "model.npz")
    loaded_model = load(tmp_path / "model.npz")
    assert type(loaded_model) is estimator_class and loaded_model.get_params() == model.get_params()
    assert loaded_model.predict_proba(train_corpus).equals(model.predict_proba(train_corpus))
    assert loaded_model.record_counts_ == model.record_counts_


def test_unknown_labels_are_named_and_no_row_is_dropped(fitted_model):
    with pytest.warns(UnknownLabelWarning, match=r"'in19x' \(nearest known: 'in19'\)"):
        table = fitted_model.predict_proba([["in19x"], [], ["in19x", " IN01"], ["in01"]])
    np.testing.assert_allclose(table.sum(axis=1), 1)
    assert table.iloc[2].equals(table.iloc[3])


def test_dissimilar_unknown_label_gets_no_suggestion(fitted_model):
    with pytest.warns(UnknownLabelWarning, match="'鼻炎'") as records:
        fitted_model.predict_proba([["鼻炎"]])
    assert "nearest" not in str(records[0].message)


@pytest.mark.parametrize(
    ("name", "value"),
    [("n_clusters", 0), ("order", 5), ("smoothing", "lots"), ("tol", np.nan), ("accelerate", "no")],
)
def test_fit_names_invalid_parameter(train_corpus, name, value):
    with pytest.raises(InputError, match=f"{name} must be"):
        IMMSBM(**{name: value}).fit(train_corpus)


def test_fit_handles_tiny_data():
    with pytest.raises(InputError, match="nothing to fit"):
        IMMSBM().fit(Corpus.from_lists([[], ["a"]], [["x"], []]))
    assert IMMSBM(5).fit([["a"]], ["x"]).predict_proba([["a"]]).values.tolist() == [[1]]
    model = IMMSBM(5, smoothing=0).fit([["a"]] * 4, ["x", "x", "x", "y"])
    np.testing.assert_allclose(model.predict_proba([["a"]]), [[0.75, 0.25]], rtol=1e-4)


def test_fit_rejects_job_that_exceeds_memory():
    with pytest.raises(InputError, match=r"needs about [\d,.]+ GB.*lower n_clusters"):
        IMMSBM(200, order=4).fit(Corpus.from_lists([["a", "b"]] * 5000, range(5000)))
    with pytest.raises(InputError, match="record 2 has 5,000 inputs"):
        IMMSBM().fit(Corpus.from_lists([["a"], range(5000)], ["x", "y"]))
    with pytest.raises(InputError, match=r"needs about.*max_message_length"):
        IMMSBM(2, order=4).fit(Corpus.from_lists([range(1900)], ["x"]))
