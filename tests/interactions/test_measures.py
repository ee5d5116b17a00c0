"""The paper's section 5, written out triplet by triplet."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

from interplay import IMMSBM, MMSBM, InputError, Observations
from interplay.blockmodel.cluster_tuples import index_cluster_tuples
from interplay.interactions.clusters import compute_stability, describe_clusters, interpret_model
from interplay.interactions.measures import compute_impact, compute_membership_entropy
from interplay.sources.example import CLUSTERS, example_corpus


@pytest.fixture(scope="module", name="corpus")
def build_example_corpus():
    return example_corpus(20_000, 0)


@pytest.fixture(scope="module", name="model")
def fit_example_model(corpus):
    return IMMSBM(6, n_init=4, smoothing=1).fit(corpus)


def test_impact_matches_definition():
    corpus = example_corpus(200, 0).compact()
    model = IMMSBM(3, n_init=1, smoothing=1).fit(corpus).model_
    theta = model.best_restart.theta.astype(float)
    p = model.best_restart.p[:, index_cluster_tuples(3, 2)].astype(float)
    messages = np.split(corpus.inputs.codes, corpus.inputs.offsets[1:-1])
    relative_changes, change_sums, weight_sums = [], 0, 0
    for message, x in zip(messages, corpus.outputs.codes, strict=True):
        for i, j in product(message, repeat=2):
            virality, pair_probability = theta[i] @ p[x] @ theta[i], theta[i] @ p[x] @ theta[j]
            relative_changes.append(abs(virality - pair_probability) / virality)
            change_sums += np.outer(theta[i], theta[j]) * (p[x] - virality)
            weight_sums += np.outer(theta[i], theta[j])
    impact = compute_impact(model, Observations.from_corpus(corpus))
    assert impact.mean == pytest.approx(np.mean(relative_changes))
    np.testing.assert_allclose(impact.by_clusters, change_sums / weight_sums, atol=1e-9)


def test_membership_entropy_is_normalized():
    theta = np.array([[1, 0, 0, 0], [0.5, 0.5, 0, 0], [0.25] * 4])
    assert compute_membership_entropy(theta) == pytest.approx([0, 0.5, 1])


def test_typical_members_recover_planted_clusters(model):
    table = describe_clusters(model.model_, model.inputs_)
    true_clusters = {item: name for name, (items, _) in CLUSTERS.items() for item in items.split(", ")}
    matches = [{true_clusters[item] for item in text.split(" / ")} for text in table["typical_members"]]
    assert sorted(name for names in matches for name in names) == sorted(CLUSTERS)
    assert table["share"].is_monotonic_decreasing


def test_names_file_renames_clusters(model, tmp_path):
    path = tmp_path / "names.csv"
    path.write_text("cluster,name\n2,custom\n")
    assert describe_clusters(model.model_, model.inputs_, path)["name"][2] == "custom"
    path.write_text("cluster,name\n6,custom\n")
    with pytest.raises(InputError, match="not a cluster number from 0 to 5"):
        describe_clusters(model.model_, model.inputs_, path)


def test_planted_clusters_are_more_stable_than_redundant_ones(corpus, model):
    redundant = IMMSBM(16, n_init=4, smoothing=1).fit(corpus)
    assert compute_stability(model.model_).mean() > 0.9 > compute_stability(redundant.model_).mean()


def test_mmsbm_is_closer_to_virality_than_frequency_is(corpus, model):
    mmsbm = MMSBM(6, n_init=2).fit(corpus).model_
    _, summary = interpret_model(model.model_, Observations.from_corpus(corpus), mmsbm=mmsbm)
    assert summary["mmsbm_distance"] < summary["frequency_distance"] / 2


def test_example_pair_is_first_significant_known_pair(corpus, model):
    first, second, third = model.inputs_[:3]
    combinations = pd.DataFrame(
        {"order": [3, 2, 2], "input_1": [first, "unknown", third], "input_2": second, "q_value": 0.01}
    )
    _, summary = interpret_model(model.model_, Observations.from_corpus(corpus), combinations=combinations)
    assert summary["pair_path"]["inputs"] == [third, second]


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_interpret_model_accepts_one_cluster():
    observations = Observations.from_corpus(example_corpus(200, 0))
    _, summary = interpret_model(IMMSBM(1, n_init=2).fit(observations).model_, observations)
    assert (summary["v_bar"], summary["entropy"]) == pytest.approx((0, 0), abs=1e-6)
