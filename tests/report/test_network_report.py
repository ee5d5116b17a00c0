import numpy as np
import pytest
from matplotlib.image import imread
from report.synthetic_results import write_network_results
from scipy.spatial.distance import cdist

from interplay.report import network_figures
from interplay.report.network_results import NetworkResults, describe_network


@pytest.mark.parametrize(("ridge_f1", "verb"), [(50, "leads"), (60, "only ties"), (70, "trails")])
def test_page_compares_spin_with_a_simple_model(tmp_path, write_page, ridge_f1, verb):
    write_network_results(tmp_path / "web", ridge_f1=ridge_f1)
    page = write_page(corpora=(), networks=["web"])
    text = " ".join(page.text_content().split())
    assert (
        "SPIN finds the responding nodes with an F1 of 60.5% "
        "(standard deviation over folds 0.4; the paper: 47.1%)" in text
    )
    assert f"it {verb} in node F1 (60.5, Ridge {ridge_f1}.0);" in text
    assert "Responses follow the network: neighbours’ activity has a mean correlation of 0.30" in text
    assert "What cannot be compared" in text
    titles = page.xpath("//div[@class='table table1']//td[1]/text()")
    assert titles == ["SPIN", "SPIN (paper)", "SPIN, shuffled graph", "Ridge"]
    assert "60.5 ± 0.4" in text


@pytest.mark.parametrize(
    ("shuffled_f1", "expected"),
    [(50, "The network helps"), (60, "There is no evidence"), (70, "There is no evidence")],
)
def test_network_effect_is_reported_only_if_the_interval_excludes_zero(tmp_path, shuffled_f1, expected):
    results = NetworkResults(write_network_results(tmp_path, shuffled_f1=shuffled_f1))
    assert describe_network(results)[2].startswith(expected)


def test_network_figures_are_reproducible(tmp_path):
    directory, contents = write_network_results(tmp_path), []
    for _ in range(2):
        network_figures.draw_network_figures(directory)
        contents.append({path.name: path.read_bytes() for path in (directory / "figures").iterdir()})
    assert contents[0] == contents[1]
    assert set(contents[0]) == {f"{n}.{s}" for n in ("scores", "ranking", "response") for s in ("png", "pdf")}
    assert contents[0]["scores.pdf"].startswith(b"%PDF") and b"/Type3" not in contents[0]["scores.pdf"]
    assert imread(directory / "figures" / "ranking.png").shape[1] == 1440


def test_empty_response_draws_a_notice(tmp_path):
    figure = network_figures.draw_response(NetworkResults(write_network_results(tmp_path, responds=False)))
    assert "No node responds" in figure.texts[0].get_text()


def test_layout_puts_neighbours_nearer_than_others():
    path = np.column_stack([np.arange(7), np.arange(1, 8)])
    positions = network_figures.compute_layout(9, path)
    distances = cdist(positions, positions)[:8, :8]
    assert np.diagonal(distances, 1).max() < np.diagonal(distances, 3).min()
    assert np.isfinite(network_figures.compute_layout(1, path[:0])).all()
