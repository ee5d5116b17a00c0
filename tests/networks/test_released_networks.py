"""The authors' sets, against sizes and figures that are published or were measured independently."""

import numpy as np
import pytest

from interplay.io.registry import read_public_file
from interplay.networks.cross_validation import cross_validate_model
from interplay.networks.influence import rank_arcs
from interplay.networks.metrics import compute_precision_at_k
from interplay.networks.released_networks import read_released_network

pytestmark = pytest.mark.usefixtures("data")


@pytest.mark.parametrize(
    ("name", "realigned", "expected"),
    [
        ("memeS", False, (4573, 181, 82, 325)),
        ("memeS", True, (4265, 181, 82, 325)),
        ("memeM", True, (4562, 179, 182, 521)),
        ("memeL", False, (4737, 179, 333, 597)),
        ("L100", False, (509, 1274, 100, 152)),
        ("L300", False, (1180, 2451, 300, 397)),
        ("L500", False, (1869, 3424, 499, 701)),
    ],
)
def test_sets_have_their_published_sizes(name, realigned, expected):
    data = read_released_network(name, realigned)
    assert (
        data.has_features.sum(),
        data.features.shape[1],
        len(set(data.nodes)),
        len(data.graph.edges),
    ) == expected
    assert data.focal.shape == data.times.shape


def test_cascades_rebuild_the_authors_label_matrix():
    expected = np.loadtxt(read_public_file("mt_memeS.Y").splitlines())
    assert (read_released_network("memeS").times == expected).all()


@pytest.mark.parametrize(
    ("name", "published_icm_em", "min_precision"),
    [
        ("memeS", 60.3, 76),
        pytest.param("memeM", 56.3, 70, marks=pytest.mark.slow),
        pytest.param("memeL", 52.1, 68, marks=pytest.mark.slow),
    ],
)
def test_precision_at_ten_percent_matches_reference_figures(name, published_icm_em, min_precision):
    data = read_released_network(name)
    precisions = {
        method: 100 * compute_precision_at_k(scores, data.true_arcs, np.array([0.1]))[0]
        for method, scores in rank_arcs(data.graph, data.times).items()
    }
    assert precisions["icm_em"] == pytest.approx(published_icm_em, abs=1)
    assert min(precisions["spin"], precisions["count"]) > min_precision


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "min_f1", "min_psc", "min_accuracy"),
    [("memeS", 55, 45, 73), ("memeM", 47.5, 36.5, 82), ("L100", 61.5, 42, 75.7)],
)
def test_defaults_exceed_the_paper_and_match_ridge(name, min_f1, min_psc, min_accuracy):
    data = read_released_network(name)
    metrics = {
        model: cross_validate_model(data, model).metrics for model in ("spin", "spin_accuracy", "ridge")
    }
    assert metrics["spin"]["node_f1"] >= max(min_f1, metrics["ridge"]["node_f1"] - 0.7)
    assert metrics["spin"]["psc"] >= min_psc
    assert metrics["spin_accuracy"]["node_accuracy"] >= min_accuracy


@pytest.mark.parametrize(("realigned", "min_gain", "max_gain"), [(False, -0.5, 0.2), (True, 0.6, 2)])
def test_only_realigned_features_improve_on_frequency(realigned, min_gain, max_gain):
    data = read_released_network("memeS", realigned)
    ridge_f1, frequency_f1 = (
        cross_validate_model(data, model).metrics["node_f1"] for model in ("ridge", "frequency")
    )
    assert min_gain < ridge_f1 - frequency_f1 < max_gain
