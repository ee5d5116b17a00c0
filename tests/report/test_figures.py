from dataclasses import replace
from itertools import combinations

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib import font_manager
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.image import imread
from report.synthetic_results import write_corpus_results

from interplay.report import fonts, style
from interplay.report.catalog import INTERACTION_FIGURES, PAPER_FIGURES, read_caption
from interplay.report.figures import draw_corpus_figures, draw_figure
from interplay.report.results import CorpusResults

pytestmark = pytest.mark.filterwarnings("error", "ignore:Glyph .* missing")


@pytest.fixture(autouse=True)
def apply_theme():
    with mpl.rc_context(style.THEME):
        yield


@pytest.mark.slow
@pytest.mark.parametrize(
    "shape",
    [
        {"n_clusters": 50, "max_order": 4, "column_count": 50},
        {"n_clusters": 3, "column_count": 2, "outcome_kind": "numeric"},
        {"n_clusters": 1, "row_count": 0},
        {"n_clusters": 100},
    ],
    ids=str,
)
def test_labels_stay_inside_the_figure_and_do_not_overlap(tmp_path, shape):
    results = CorpusResults(write_corpus_results(tmp_path, **shape), "pubmed")
    for name in INTERACTION_FIGURES + PAPER_FIGURES:
        figure = draw_figure(results, name)
        fonts.assign_fonts(figure)
        renderer = FigureCanvasAgg(figure).get_renderer()
        figure.draw_without_rendering()
        assert all(map(figure.bbox_inches.padded(0.02).containsx, figure.get_tightbbox().intervalx)), name
        for axes in figure.axes:
            for labels in (axes.get_xticklabels(), axes.get_yticklabels()):
                boxes = [label.get_window_extent(renderer).shrunk(0.7, 0.7) for label in labels]
                assert not any(a.overlaps(b) for a, b in combinations(boxes, 2)), name
        assert read_caption(name)


def test_forest_draws_each_interval_on_its_tick_scale(tmp_path):
    results = CorpusResults(write_corpus_results(tmp_path))
    axes = draw_figure(results, "pairs").axes[0]
    assert axes.get_yticklabels()[0].get_text().startswith("a$ap_rocky + ty_dolla_$ign")
    assert not axes.get_yticklabels()[0].get_parse_math()
    tick_values = [float(label.get_text()) for label in axes.get_xticklabels()]
    to_log_estimate = np.polynomial.Polynomial.fit(axes.get_xticks(), np.log(tick_values), 1)
    bounds = np.array(axes.collections[0].get_segments())[:, :, 0]
    expected = results["combinations"].head(12)[["low", "high"]].to_numpy()
    assert np.exp(to_log_estimate(bounds)) == pytest.approx(expected, rel=0.01)


def test_metrics_show_the_selection_the_references_and_the_paper(tmp_path):
    figure = draw_figure(CorpusResults(write_corpus_results(tmp_path, n_clusters=8), "spotify"), "metrics")
    for axes in figure.axes:
        lines = {line.get_label(): line for line in axes.lines}
        assert lines["IMMSBM"].get_xydata() == pytest.approx(np.array([[4, 0.35], [8, 0.5]]))
        assert lines["Chosen for IMMSBM: 8"].get_xdata()[0] == 8
        assert axes.get_ylim()[0] < 0.19 and axes.get_ylim()[1] > 0.71
    paper_line = next(line for line in figure.axes[0].lines if line.get_label() == "IMMSBM, the paper's")
    assert paper_line.get_xydata().tolist() == [[15, 0.502]] and figure.axes[0].get_xlim()[1] > 15


def test_saved_figure_is_reproducible(tmp_path):
    contents = []
    for _ in range(2):
        draw_corpus_figures(write_corpus_results(tmp_path, row_count=2), ["graph"])
        contents.append({path.name: path.read_bytes() for path in (tmp_path / "figures").iterdir()})
    assert contents[0] == contents[1] and set(contents[0]) == {"graph.png", "graph.pdf"}
    assert b"/Type3" not in contents[0]["graph.pdf"]


def test_saved_png_clips_no_text(tmp_path):
    draw_corpus_figures(write_corpus_results(tmp_path, outcome_kind="numeric", row_count=2), ["pairs"])
    pixels = imread(tmp_path / "figures" / "pairs.png")
    assert pixels.shape[1] == 1440 and (pixels[:, [0, 1, -2, -1]] == 1).all()


def test_fonts_are_found_for_other_scripts(missing):
    assert fonts.find_fonts("Björk Кино") == (["DejaVu Sans"], [])
    families, missing_characters = fonts.find_fonts("周杰伦 と 방탄")
    if missing_characters:
        missing("no CJK font is installed")
    assert len(families) > 1


def test_stale_font_list_is_refreshed(monkeypatch, tmp_path):
    stale = [font for font in font_manager.fontManager.ttflist if font.name == fonts.DEFAULT_FONT]
    stale.append(replace(stale[0], name="Gone", fname=str(tmp_path / "gone.ttf"), weight=400, style="normal"))
    monkeypatch.setattr(font_manager.fontManager, "ttflist", stale)
    fonts.refresh_font_list.cache_clear()
    # matplotlib ships STIX, which has this character.
    families, missing_characters = fonts.find_fonts("\N{MATHEMATICAL BOLD FRAKTUR CAPITAL A}")
    assert len(families) == 2
    assert not missing_characters


def test_character_in_no_font_is_reported(tmp_path, caplog):
    if not fonts.find_fonts("\U00016fe0")[1]:
        pytest.skip("a Tangut font is installed")
    style.save_figure(style.draw_notice("\U00016fe0"), tmp_path / "rare", "title")
    assert "No installed font has \U00016fe0" in caplog.text
