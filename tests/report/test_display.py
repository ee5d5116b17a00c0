import numpy as np
import pandas as pd
import pytest
from lxml import html
from matplotlib import pyplot
from report.synthetic_results import LABELS, build_scan_tables

from interplay.interactions import result as interaction_result
from interplay.interactions.estimates import InteractionEffect
from interplay.report.display import InteractionResultDisplay
from interplay.report.effect import InteractionEffectDisplay
from interplay.report.layout import MAX_NODES, build_graph, position_edge_labels
from interplay.report.scan_tables import FALSE_DISCOVERY_RATE, ScanTables, Verdict
from interplay.runtime.errors import InputError

pytestmark = pytest.mark.filterwarnings("error", "ignore:Glyph .* missing")


class SyntheticResult(InteractionResultDisplay):
    def __init__(self, **shape):
        self.to_tables = lambda include_gain: build_scan_tables(**shape)


class SyntheticEffect(InteractionEffectDisplay):
    inputs, output, covariates, unit, notes = LABELS[1:3], "$clot$", ["age"], "group", ["A note."]
    measure_titles = InteractionEffect.measure_titles
    cells = pd.DataFrame({inputs[0]: [False, False, True, True], inputs[1]: [False, True, False, True]})
    cells = cells.assign(records=1000, events=[10, 20, 30, 240], risk=[0.01, 0.02, 0.03, 0.24])
    cells = cells.assign(low=cells["risk"] / 2, high=cells["risk"] * 2)
    effects = pd.DataFrame(
        {"estimate": [5, 20], "low": [2, -1.5], "high": [12.5, 41.5], "p_value": [3e-5, 0.07]},
        ["odds_ratio", "reri"],
    )


@pytest.fixture(autouse=True)
def close_figures():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


def test_result_summary_states_the_verdict_and_tabulates_the_top_rows():
    summary = SyntheticResult().summary(top=2)
    assert repr(summary) == summary and summary.startswith("Combinations matter.\nPairs interact")
    _, first_row, _, footer = summary.split("\n\n")[1].splitlines()
    assert first_row.split()[-7:] == ["100", "40", "25.0", "2.00", "1.21", "3.30", "0.001"]
    assert footer == "The first 2 of 20 rows."


@pytest.mark.parametrize("shape", [{"column_count": 4, "max_order": 3}, {"row_count": 0}], ids=str)
def test_result_displays_with_labels_as_text(shape):
    result, settings = SyntheticResult(**shape), pyplot.rcParams.copy()
    fragment = html.fromstring(result._repr_html_())
    assert not fragment.xpath("//script | //*[@id='injected']")
    assert len(fragment.xpath("//figure")) == (3 if "column_count" in shape else 0)
    for kind in ("forest", "graph", "columns"):
        figure = result.plot(kind)
        figure.draw_without_rendering()
        assert pyplot.fignum_exists(figure.number) and bool(figure.axes) == ("column_count" in shape)
    assert pyplot.rcParams == settings


def test_plot_checks_its_parameters():
    assert len(SyntheticResult().plot(top=3).axes[0].get_yticks()) == 3
    with pytest.raises(InputError, match=r"kind must be one of .*; got 'pie'"):
        SyntheticResult().plot("pie")
    with pytest.raises(InputError, match=r"top must be an int .*; got 0"):
        SyntheticResult().plot(top=0)


def test_effect_displays_its_cells_and_measures():
    effect = SyntheticEffect()
    text = " ".join(effect.summary().split())
    assert "the ratio of odds ratios is 5.00 (95% CI 2.00 to 12.5, p = 3.0e-5)." in text
    assert f"{LABELS[1]}, not {LABELS[2]} 1,000 30 0.0300 0.0150 0.0600" in text
    assert (
        "(RERI) 20.0 −1.50 41.5 0.07 Adjusted for age. Intervals are cluster-robust, by group. A note."
        in text
    )
    fragment = html.fromstring(effect._repr_html_())
    assert len(fragment.xpath("//tbody/tr")) == 6 and not fragment.xpath("//*[@id='injected']")
    points = effect.plot().axes[0].collections[1].get_offsets()
    assert points[:, 0].tolist() == effect.cells["risk"].tolist()


def test_verdicts_and_threshold_are_those_of_the_test():
    assert list(Verdict) == list(interaction_result.Verdict)
    assert FALSE_DISCOVERY_RATE == interaction_result.FINDING_Q_VALUE


def test_graph_joins_each_combination_and_separates_the_labels():
    scan = ScanTables.from_mapping(build_scan_tables(60, 60, max_order=3))
    graph = build_graph(scan.get_strongest(60))
    assert len(graph.positions) == MAX_NODES
    for edge in graph.edges:
        assert edge.endpoints.tolist() == [graph.positions[label].tolist() for label in edge.row["inputs"]]
        assert edge.row["effect_class"] == ("raises" if edge.row["estimate"] > 1 else "lowers")
    labels = position_edge_labels(graph.edges, is_ratio=True)
    assert labels
    for edge_index, text, position in labels:
        distances = [np.linalg.norm(edge.sample_points() - position, axis=1).min() for edge in graph.edges]
        assert np.argmin(distances) == edge_index
        assert float(text[1:]) == pytest.approx(graph.edges[edge_index].row["estimate"], rel=0.05)
    x, y = np.array(list(graph.positions.values())).T
    assert min(np.diff(np.sort(y[side])).min() for side in (x < 0, x > 0)) > 0.15
