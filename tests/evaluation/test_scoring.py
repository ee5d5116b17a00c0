"""evaluate_model, against scikit-learn's metrics on the expanded records."""

import numpy as np
import pytest
from sklearn import metrics
from sklearn.calibration import calibration_curve

from interplay import IMMSBM, Corpus, fit_blend
from interplay.evaluation.scoring import compute_calibration, evaluate_model


@pytest.fixture(name="split", scope="module")
def split_corpus():
    rng = np.random.default_rng(0)
    present = rng.random((3000, 6)) < 0.4
    events = rng.random(3000) < 0.05 + 0.6 * (present[:, 0] ^ present[:, 1]) + 0.2 * present[:, 2]
    return Corpus.from_lists(map(np.flatnonzero, present), np.where(events, "yes", "no")).split(0.3)


@pytest.fixture(name="blend", scope="module")
def fit_test_blend(split):
    return fit_blend(split[0], boosting=False)


def test_yes_no_metrics_match_scikit_learn_with_counts(blend, split):
    table = evaluate_model(blend, split[1].aggregate()).set_index("model")
    risks, events = blend.predict_proba(split[1])["yes"], np.ravel(split[1].answers) == "yes"
    expected = {
        "log_loss": metrics.log_loss(events, risks),
        "roc_auc": metrics.roc_auc_score(events, risks),
        "brier_score": metrics.brier_score_loss(events, risks),
        "hit_at_1": metrics.accuracy_score(events, risks > 0.5),
        "records": 900,
    }
    assert table.loc["Saved model", list(expected)].to_dict() == pytest.approx(expected, rel=1e-4)
    assert table.loc["Frequency", "roc_auc"] == 0.5
    assert table.loc["Saved model", "log_loss"] < table.loc["Logistic regression", "log_loss"] - 0.1


def test_calibration_bins_match_scikit_learn(blend, split):
    risks, events = blend.predict_proba(split[1])["yes"], np.ravel(split[1].answers) == "yes"
    observed, predicted = calibration_curve(events, risks, n_bins=10, strategy="quantile")
    bins = compute_calibration(blend, split[1])
    np.testing.assert_allclose(bins[["observed", "predicted"]].T, [observed, predicted], rtol=1e-4)
    assert bins["records"].sum() == 900


def test_unknown_labels_are_counted(blend):
    test = Corpus.from_lists([["0", "new"], ["1"], ["2"]], ["YES", "maybe", "no"]).with_counts(
        np.array([2, 3, 4])
    )
    row = evaluate_model(blend, test).iloc[0]
    assert row[["records", "records_with_unknown_inputs", "unknown_answer_items"]].tolist() == [9, 2, 3]


def test_block_model_of_three_classes_has_one_row_and_no_calibration():
    corpus = Corpus.from_lists([["a"], ["b"], ["c"]] * 20, ["x", "y", "z"] * 20)
    model = IMMSBM(3, smoothing=0.1).fit(corpus)
    [row] = evaluate_model(model, corpus).to_dict("records")
    assert row["hit_at_1"] == 1 and row["log_loss"] == pytest.approx(-model.score(corpus))
    assert "roc_auc" not in row and compute_calibration(model, corpus).empty
