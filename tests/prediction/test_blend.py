"""Blend as users call it."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score, cross_validate

from interplay import Corpus, InputError, fit_blend, load
from interplay.corpus.predictor import compute_mean_log_probability
from interplay.mixin import UnknownLabelWarning
from interplay.prediction import training
from interplay.prediction.blend import Blend
from interplay.prediction.components import COMPONENTS
from interplay.sources.example import example_corpus

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def build_label_lists(present, prefix="i"):
    return [[f"{prefix}{column}" for column in np.flatnonzero(row)] for row in present]


def draw_outcomes(risks, rng):
    return np.where(rng.random(len(risks)) < risks, "yes", "no")


@pytest.fixture(name="split", scope="module")
def split_example():
    return example_corpus(15_000, 1).split(0.2)


@pytest.fixture(name="blend", scope="module")
def fit_example_blend(split):
    return fit_blend(split[0], n_clusters=6)


def test_blend_outscores_each_component_and_the_blend_without_interaction(blend, split):
    test = split[1].recode(blend.inputs_, blend.outputs_)
    components = blend.model_.ensemble.components.values()
    assert blend.score(test) > max(compute_mean_log_probability(component, test) for component in components)
    assert blend.score(test) > blend.up_to(1).score(test) + 0.02
    assert blend.weights_.sum() == pytest.approx(1)


def test_messages_may_have_any_length_and_input_order(blend):
    table = blend.predict_proba([[], ["flour"], list(blend.inputs_), list(blend.inputs_[::-1])])
    assert (table > 0).all(axis=None)
    assert_allclose(table.iloc[2], table.iloc[3], rtol=1e-3)


def test_explain_shows_a_planted_pair_and_its_training_records(blend, split):
    explanation = blend.explain(["flour", "tomato"])
    pizza = explanation.combination.loc["pizza"]
    assert pizza["lift"] > 1.5 and pizza["together"] > explanation.alone.loc["pizza"].max()
    pair_count = sum({"flour", "tomato"} <= set(message) for message in split[0].messages)
    assert explanation.support.values.tolist()[-1] == ["flour + tomato", pair_count]
    assert "pizza" in explanation.clusters["output"].tolist()


def test_saved_blend_predicts_and_explains_the_same(blend, split, tmp_path):
    blend.save(tmp_path / "model.npz")
    for restored in (load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(blend))):
        assert isinstance(restored, Blend) and restored.get_params() == blend.get_params()
        assert restored.predict_proba(split[1]).equals(blend.predict_proba(split[1]))
        assert repr(restored.explain(["eggs", "rice"])) == repr(blend.explain(["eggs", "rice"]))


def test_score_warns_of_unknown_outputs_and_score_samples_marks_them(blend):
    messages, answers = [["flour"], ["rice"], ["eggs"]], ["cake", "Congee", "soup"]
    with pytest.warns(UnknownLabelWarning, match="1 of 3 answer items left out.*'soup'"):
        score = blend.score(messages, answers)
    scores, table = blend.score_samples(messages, answers), np.log(blend.predict_proba(messages))
    assert_allclose(scores, [table.loc[0, "cake"], table.loc[1, "congee"], np.nan], rtol=1e-5)
    assert score == pytest.approx(np.nanmean(scores))


def test_result_depends_on_neither_threads_nor_row_order_nor_counts():
    rng = np.random.default_rng(0)
    present = rng.random((500, 5)) < 0.4
    corpus = Corpus.from_lists(
        build_label_lists(present), draw_outcomes(0.1 + 0.8 * present[:, :3].all(axis=1), rng)
    )
    expected = fit_blend(corpus, n_jobs=1).predict_proba(corpus)
    assert fit_blend(corpus.take(rng.permutation(500)), n_jobs=2).predict_proba(corpus).equals(expected)
    assert fit_blend(corpus.aggregate(), n_jobs=1).predict_proba(corpus).equals(expected)


def test_blend_follows_scikit_learn_conventions():
    blend = clone(Blend(order=1, n_clusters=2).set_params(random_state=3))
    assert blend.get_params()["random_state"] == 3
    with pytest.raises(NotFittedError):
        blend.predict([["a"]])
    assert (cross_val_score(blend, [["a"], ["b"]] * 20, ["x", "y"] * 20, cv=2) > -0.1).all()


@pytest.mark.parametrize("classes", [["no", "yes"], [False, True], [2, 10], [2, 3, 10]], ids=str)
def test_probability_scorers_match_columns_to_classes(classes):
    """As labels, 10 sorts before 2."""
    X, y = [[f"i{index}"] for index in range(len(classes))] * 20, classes * 20
    scorers = {"auc": "roc_auc" if len(classes) == 2 else "roc_auc_ovr", "log_loss": "neg_log_loss"}
    scores = cross_validate(Blend(order=1), X, y, cv=2, scoring=scorers, error_score="raise")
    assert (scores["test_auc"] == 1).all() and (scores["test_log_loss"] > -0.2).all()


def test_cross_validation_accepts_sets_of_outputs():
    scores = cross_val_score(Blend(order=1), [["a"], ["b"]] * 10, [["x"], ["y", "z"]] * 10, cv=2)
    assert np.isfinite(scores).all()


def test_data_frame_is_read_like_a_table_and_trees_use_raw_numbers():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"sex": rng.choice(["female", "male"], 3000), "age": rng.uniform(20, 80, 3000)})
    X["smoker"] = rng.integers(2, size=3000)
    risks = np.where((X["age"] > 41) & (X["sex"] == "female"), 0.95, 0.05)
    blend = Blend().fit(X, draw_outcomes(risks, rng), groups=np.arange(3000) // 10)
    assert {"sex=female", "smoker"} < set(blend.inputs_)
    assert np.abs(blend.predict_proba(X)["yes"] - risks).mean() < 0.02
    # Both ages are in the second of the four bins.
    table = blend.predict_proba([["female", "age=38"], ["female", "age=44"]])
    assert table["yes"].tolist() == pytest.approx([0.05, 0.95], abs=0.1)


def test_trees_learn_a_parity_of_three_that_up_to_excludes(tmp_path):
    rng = np.random.default_rng(0)
    present = rng.random((4000, 8)) < 0.7
    risks = np.where(present[:, :3].sum(axis=1) % 2, 0.97, 0.03)
    train, test = Corpus.from_lists(build_label_lists(present), draw_outcomes(risks, rng)).split(0.25)
    fit_blend(train).save(tmp_path / "model.npz")
    blend = load(tmp_path / "model.npz")
    entropy = special.entr([0.03, 0.97]).sum()
    assert -blend.score(test) < entropy + 0.03 < -blend.up_to(2).score(test)
    assert not blend.up_to(2).weights_.index.str.contains("trees").any()


def test_records_without_inputs_have_their_own_risk():
    rng = np.random.default_rng(0)
    present = rng.random((3000, 3)) < 0.2
    blend = fit_blend(
        build_label_lists(present), draw_outcomes(np.where(present.any(axis=1), 0.8, 0.02), rng)
    )
    assert blend.predict_proba([[], ["i0"]])["yes"].tolist() == pytest.approx([0.02, 0.8], abs=0.04)


def test_covariates_are_used_and_may_be_left_out(tmp_path):
    rng = np.random.default_rng(0)
    present, ages, sites = rng.random((4000, 4)) < 0.3, rng.normal(50, 10, 4000), rng.choice(["p", "q"], 4000)
    risks = special.expit(present[:, 0] + (ages - 50) / 8 - 2 * (sites == "q"))
    covariates = pd.DataFrame({"age": ages, "site": pd.Categorical(sites)})
    corpus = replace(
        Corpus.from_lists(build_label_lists(present), draw_outcomes(risks, rng)), covariates=covariates
    )
    fit_blend(corpus).save(tmp_path / "model.npz")
    blend = load(tmp_path / "model.npz")
    assert np.abs(blend.predict_proba(corpus)["yes"] - risks).mean() < 0.025
    without, exposed = blend.predict_proba([[], ["i0"]])["yes"]
    assert 0.1 < without < exposed < 0.7


@pytest.mark.parametrize("rare_count", [0, 30])
def test_sets_of_outputs_get_the_probability_of_each(rare_count, tmp_path):
    rng = np.random.default_rng(0)
    present = rng.random((6000, 4)) < 0.4
    frequent = [np.where(present[:, 0] & present[:, 1], 0.9, 0.02), 0.5 + 0.45 * present[:, 2]]
    risks = np.column_stack(frequent + [0.01 + 0.08 * present[:, 3]] * rare_count)
    corpus = Corpus.from_lists(
        build_label_lists(present), build_label_lists(rng.random(risks.shape) < risks, "o")
    )
    fit_blend(corpus, n_clusters=2).save(tmp_path / "model.npz")
    blend = load(tmp_path / "model.npz")
    table = blend.predict_proba(corpus)[[f"o{column}" for column in range(risks.shape[1])]]
    assert np.abs(table - risks).mean().max() < 0.02
    assert_allclose(blend.compute_probabilities(blend.encode(corpus)).sum(axis=1), 1, rtol=1e-5)
    assert blend.top([["i0", "i1"]], 1).loc[0, "probability"] == pytest.approx(0.9, abs=0.06)
    empty_answer_score = np.log1p(-blend.predict_proba([["i2"]])).sum(axis=1)
    assert_allclose(blend.score_samples([["i2"]], [[]]), empty_answer_score, rtol=1e-4)


def test_exclude_inputs_drops_outputs_in_the_message():
    blend = fit_blend([["a", "b"], ["b", "c"], ["c"]] * 10, ["a", "b", "d"] * 10, order=1)
    assert blend.predict([["a", "b"]]).tolist() == ["a"]
    assert blend.top([["A", "b"], ["c"]], 5, exclude_inputs=True)["row"].tolist() == [0, 1, 1, 1]
    with pytest.warns(UnknownLabelWarning):
        assert blend.predict([["a", "b"], ["a", "b", "d"]], exclude_inputs=True).tolist() == ["d", None]


def test_sampling_warns_and_keeps_a_minimum_of_rows(monkeypatch):
    monkeypatch.setattr(training, "MAX_SAMPLE_CELLS", 100)
    monkeypatch.setattr(training, "MIN_SAMPLE_ROWS", 500)
    corpus = Corpus.from_lists([[f"i{row % 50}", f"j{row // 50}"] for row in range(1000)], list("xy") * 500)
    with pytest.warns(training.SamplingWarning, match="500 of 1,000 records"):
        fit_blend(corpus, order=1)


def test_long_messages_skip_the_components_that_enumerate_tuples():
    rng = np.random.default_rng(0)
    present = rng.random((1500, 300)) < 0.4
    risks = special.expit((present - 0.4) @ rng.normal(0, 0.3, 300))
    blend = fit_blend(build_label_lists(present), draw_outcomes(risks, rng), boosting=False)
    assert not {"tuples_2", "all_pairs"} & blend.model_.ensemble.components.keys()
    assert len(blend.explain(["i1", "i2"]).support) == 3


def test_one_row_in_the_table_adds_a_component(monkeypatch, tmp_path):
    monkeypatch.setitem(COMPONENTS, "copy", replace(COMPONENTS["counts"], title="Copy"))
    fit_blend([["a"], ["b"]] * 5, ["x", "y"] * 5, order=1).save(tmp_path / "model.npz")
    assert load(tmp_path / "model.npz").get_baselines()["Copy"].predict([["b"]]).tolist() == ["y"]


@pytest.mark.parametrize("order", [1, 3])
@pytest.mark.parametrize(
    ("messages", "answers"),
    [
        ([["a"]], ["x"]),
        ([["a"]] * 6, list("xxxxxy")),
        ([["a"], [], [], []], ["x"] * 4),
        ([["a"], ["b"], ["b"], [], [], []], [["x"], [], [], [], [], []]),
        ([["a", "b"], ["b"], ["c", "c"]], ["x", ["x", "a"], "b"]),
    ],
)
def test_tiny_data_gives_a_valid_prediction(messages, answers, order):
    blend = fit_blend(Corpus.from_lists(messages, answers), order=order)
    assert blend.predict([["a"]]).tolist() == ["x"]
    assert blend.predict_proba(messages).stack().between(0, 1).all()


def test_all_distinct_labels_give_a_uniform_prediction():
    blend = fit_blend([[f"a{row}", f"b{row}"] for row in range(150)], [f"o{row}" for row in range(150)])
    assert_allclose(blend.predict_proba([[]]), 1 / 150, rtol=0.2)


def test_invalid_data_and_parameters_are_refused(blend):
    with pytest.raises(InputError, match="nothing to fit"):
        fit_blend([[]], ["x"])
    with pytest.raises(InputError, match="order must be"):
        fit_blend([["a"]], ["x"], order=7)
    with pytest.raises(InputError, match=r"order must be an int in \[1, 2\] for this blend; got 3"):
        blend.up_to(3)


def test_no_messages_give_empty_results(blend):
    assert blend.predict_proba([]).shape == (0, 30)
    assert blend.top([]).empty and not len(blend.predict([]))


@pytest.mark.filterwarnings("ignore::interplay.prediction.training.SamplingWarning")
def test_sample_size_holds_with_large_counts_and_with_one_dominant_group(monkeypatch):
    monkeypatch.setattr(training, "MIN_SAMPLE_ROWS", 100)
    corpus = Corpus.from_lists(range(1000), ["x"] * 1000)
    dominated = replace(corpus, groups=pd.Categorical(["a"] * 995 + ["b"] * 5), unit="group")
    for records in (corpus.with_counts(np.full(1000, 10_000)), dominated):
        assert 50 <= len(training.draw_sample(records, 100, 0, "tests")) <= 200
