"""Files of every released format open whole, and predict as they did."""

import json
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

from interplay import Corpus, Observations, load

FIXTURES = {
    path.parent / name: expected
    for path in Path(__file__).parent.glob("fixtures/format_*/expected.json")
    for name, expected in json.loads(path.read_text()).items()
}


def parametrize_fixtures(*prefixes):
    paths = [path for path in FIXTURES if path.name.startswith(prefixes)]
    assert paths, f"no fixture starts with {prefixes}"
    return pytest.mark.parametrize("path", paths, ids=lambda path: f"{path.parent.name}/{path.name}")


def round_trip_model(path, directory):
    """The model as stored, and after a round trip through the current format."""
    model = load(path)
    model.save(directory / "model.npz")
    return model, load(directory / "model.npz")


@parametrize_fixtures("corpus")
def test_stored_corpus_keeps_its_records(path):
    corpus = Corpus.load(path)
    assert FIXTURES[path] == {
        "messages": corpus.messages,
        "answers": corpus.answers,
        "groups": None if corpus.groups is None else list(corpus.groups),
        "ids": corpus.record_ids.tolist(),
    }
    assert corpus.ordered == (path.stem == "corpus_ordered")
    assert corpus.synthetic and corpus.tally == {"rows read": 1500}


@parametrize_fixtures("observations")
def test_stored_observations_keep_their_counts(path):
    assert Observations.load(path).counts.toarray().tolist() == FIXTURES[path]["counts"]


@parametrize_fixtures("mmsbm", "immsbm", "blend")
def test_stored_model_predicts_as_recorded(path, tmp_path):
    expected = FIXTURES[path]
    for model in round_trip_model(path, tmp_path):
        probabilities = model.predict_proba(expected["messages"])
        assert probabilities.columns.tolist() == expected["outputs"]
        assert_allclose(probabilities, expected["probabilities"], rtol=1e-4)
        assert_allclose(model.memberships_, expected["memberships"])


@parametrize_fixtures("blend")
def test_stored_blend_keeps_weights_and_lower_orders(path, tmp_path):
    expected = FIXTURES[path]
    for model in round_trip_model(path, tmp_path):
        assert model.weights_.to_dict() == pytest.approx(expected["weights"])
        probabilities = model.up_to(1).predict_proba(expected["messages"])
        assert_allclose(probabilities, expected["probabilities_order_1"], rtol=1e-4)
        assert "item a" in str(model.explain(["item a", "item b"]))


@parametrize_fixtures("spin")
def test_stored_spin_model_predicts_as_recorded(path, tmp_path):
    expected = FIXTURES[path]
    for model in round_trip_model(path, tmp_path):
        assert model.predict(expected["features"]).tolist() == expected["ranks"]
        assert_allclose(model.influence(), expected["influence"])
