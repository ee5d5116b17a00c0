import base64
import re
import subprocess
import sys

import pandas as pd
import pytest
from report.synthetic_results import LABELS, write_corpus_results

from interplay.io.results import read_result, write_result
from interplay.report.findings import format_run_summary


def get_text(element):
    return " ".join(element.text_content().split())


def get_main_text(page):
    for script in page.xpath("//main//script"):
        script.drop_tree()
    return get_text(page.find(".//main"))


def get_rows(page, table_name):
    rows = page.xpath(f"(//div[@class='table {table_name}'])[1]//tr")
    return [[cell.text_content() for cell in row] for row in rows]


def test_page_opens_with_verdict_scale_and_estimates(tmp_path, write_page):
    write_corpus_results(tmp_path / "songs")
    assert get_main_text(write_page()).startswith(
        "songs · 1,234 records · 60 inputs · one of 10 outputs per record Combinations matter. "
        "Pairs interact (global p = 0.001), and 20 pairs stand out at a false discovery rate of 10%. "
        "This is on the odds scale, where no interaction means that each input multiplies the odds by its "
        "own factor. "
        f"a$ap_rocky with ty_dolla_$ign multiplies the odds of {LABELS[2]} by 2.00 (95% CI 1.21 to 3.30, "
        "q = 0.001): 40 of 100 records, against 25.0 expected."
    )


def test_numeric_outcome_is_described_as_a_difference(tmp_path):
    summary = format_run_summary(write_corpus_results(tmp_path, outcome_kind="numeric"))
    assert "“a$ap_rocky” with “ty_dolla_$ign” adds 0.693 to “relapse” (95% CI 0.193 to 1.19" in summary
    assert "odds" not in summary


@pytest.mark.parametrize(
    ("verdict", "row_count", "expected"),
    [
        ("no interaction found", 30, "No sign that combinations matter. Pairs show no interaction"),
        ("no interaction found", 30, "has 80% power to detect an odds factor of 1.8."),
        (
            "too little data to tell",
            30,
            "Too little data to tell whether combinations matter. The data cannot",
        ),
        ("too little data to tell", 0, "No pair could be tested in the 1,234 records."),
    ],
)
def test_page_without_findings_names_no_combination(tmp_path, write_page, verdict, row_count, expected):
    write_corpus_results(
        tmp_path / "songs", n_clusters=1, verdict=verdict, row_count=row_count, finding_count=0
    )
    page = write_page()
    text = get_main_text(page)
    assert expected in text
    assert not page.xpath(
        "//*[contains(@class, 'raises') or contains(@class, 'lowers') or @class='card graph']"
    )
    assert not re.search(r"\b(nan|None|undefined|synthetic|SPIN)\b|<NA>|Combinations matter", text)


def test_triple_with_no_pair_effect_is_the_first_finding(tmp_path):
    directory = write_corpus_results(tmp_path, max_order=3)
    tests, rows = (read_result(directory / f"{name}.tsv") for name in ("interaction_test", "combinations"))
    write_result(
        directory / "interaction_test.tsv",
        tests.assign(verdict=["no interaction found", "interaction found"]),
    )
    write_result(
        directory / "combinations.tsv", rows.assign(q_value=rows["q_value"].where(rows["order"] == 3, 1))
    )
    lines = format_run_summary(directory).splitlines()
    assert lines[0] == "Combinations matter." and lines[1].startswith("Pairs show no interaction")
    assert lines[2].startswith("Triples interact beyond their pairs") and "10 triples stand out" in lines[2]
    assert lines[4].startswith(f"- “{LABELS[1]}” with “{LABELS[2]}” and “{LABELS[3]}” multiplies")


@pytest.mark.parametrize(
    ("outcome_kind", "expected"),
    [
        ("binary", ["ROC AUC", "Brier score", "Accuracy"]),
        ("multiclass", ["Accuracy", "MRR"]),
        ("multilabel", ["ROC AUC", "Brier score", "Hit@1", "MRR"]),
        ("numeric", ["Accuracy"]),
    ],
)
def test_prediction_metrics_suit_the_outcome(tmp_path, write_page, outcome_kind, expected):
    write_corpus_results(tmp_path / "songs", outcome_kind=outcome_kind)
    assert get_rows(write_page(), "prediction")[0] == ["Model", "Log loss", *expected]


def test_users_page_needs_no_paper_results(tmp_path, write_page):
    directory = write_corpus_results(tmp_path / "songs", column_count=4)
    for name in ["metrics.tsv", "restarts.tsv", "traces.tsv", "interpretation.json"]:
        (directory / name).unlink()
    page = write_page()
    text = get_main_text(page)
    assert not re.search("claim|Table 1|V̄|virality", text) and not page.xpath("//img")
    for expected in [
        "Whole columns that interact: a$ap_rocky × ty_dolla_$ign (q = 1.0e-12), ",
        "log loss of 0.400. The baselines run from 0.500 (No interaction) to 0.900 (Frequency).",
        "records dropped: no output9",
        "The gain used a sample.",
        "on the odds scale, adjusted for site.",
        "We analysed 1,234 records with Interplay 9.8.7 (Python 3.99, NumPy 6.5; seed 0).",
    ]:
        assert expected in text
    assert len(page.xpath("//figure[@class='card heat-map']//rect")) == 6


@pytest.mark.parametrize("outcome_kind", ["binary", "numeric"])
def test_methods_list_exactly_the_cited_references(tmp_path, write_page, outcome_kind):
    write_corpus_results(tmp_path / "songs", outcome_kind=outcome_kind)
    paragraph, references = write_page().find_class("methods")[0]
    citations = re.findall(r"\(([\w-]+)[^()]* (\d{4})\)", get_text(paragraph))
    listed = [re.match(r"([\w-]+).*?\((\d{4})\)", get_text(item)).groups() for item in references]
    assert sorted(citations) == listed and ("Benjamini", "1995") in listed


def test_page_and_display_import_no_plotting_or_model_library():
    modules = "{'matplotlib', 'scipy', 'sklearn', 'numba', 'interplay.interactions'}"
    script = (
        "import sys, interplay.report.display, interplay.report.catalog; print('pandas' in sys.modules); "
        f"import interplay.report.page; print({modules} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["False", "set()"]


def test_table1_includes_the_published_scores(tmp_path, write_page):
    write_corpus_results(tmp_path / "songs", n_clusters=8, max_order=3, synthetic=True)
    page = write_page(paper="spotify")
    table = {row[0]: row[1:] for row in get_rows(page, "table1")}
    assert table["Model"][:2] == ["P@10", "P@10, paper"]
    assert table["IMMSBM"][::2] == ["0.500 ± 0.010"] * 3
    assert table["IMMSBM"][1::2] == ["0.502", "0.228", "0.723"]
    assert table["IMMSBM, order 3"][:2] == ["0.600 ± 0.010", ""]
    saved = read_result(tmp_path / "songs/tables/table1.tsv").set_index("Model")
    assert saved.loc["MMSBM", ["P@10", "P@10 sd", "P@10, paper"]].tolist() == [0.4, 0.01, 0.426]
    assert "on songs (synthetic data)" in (tmp_path / "songs/tables/table1.tex").read_text("utf-8")
    text = get_main_text(page)
    for expected in [
        "songs synthetic data",
        "At order 2 it takes 8 clusters, by AIC. That is the edge of the grid, so a larger count may",
        "validation data chooses order 3",
        "25.0% of the distinct test pairs never occur in training",
        "Spotify corpus is not the one used here",
        "Which of the paper's claims hold",
    ]:
        assert expected in text


def test_several_paper_corpora_share_one_comparison(tmp_path, write_page):
    for name, n_clusters in [("first", 4), ("second", 6)]:
        write_corpus_results(tmp_path / name, n_clusters=n_clusters)
    page = write_page(corpora=["first", "second"], paper="reddit", source_kind="table1")
    assert [row[0] for row in get_rows(page, "table1")[1:]] == ["first"] * 5 + ["second"] * 5
    assert get_rows(page, "measures")[2] == ["second", "6", "30", "0.300", "0.561", "0.80", "1.57"]
    assert len(page.xpath("//img[@alt='metrics' or @alt='cluster interactions']")) == 4
    assert "the corpus that the authors published for Table 1" in get_main_text(page)
    assert len(page.xpath("//@id")) == len(set(page.xpath("//@id")))


def test_published_estimates_are_matched_in_either_input_order(tmp_path, write_page):
    directory = write_corpus_results(tmp_path / "songs", outcome_kind="numeric")
    estimates = read_result(directory / "combinations.tsv", ["input_1", "input_2"]).iloc[::-1]
    published = {
        "input_1": estimates["input_2"],
        "input_2": estimates["input_1"],
        "estimate": -2 * estimates["estimate"],
    }
    write_result(directory / "published_estimates.tsv", pd.DataFrame(published))
    page = write_page(source_kind="omicron")
    assert "The 30 pairs correlate -1.000." in get_main_text(page)
    assert get_rows(page, "published")[1] == [*LABELS[:2], "0.693", "0.193", "1.193", "-1.386"]


def test_labels_stay_text_and_links_stay_in_the_file(tmp_path, write_page):
    write_corpus_results(tmp_path / "songs", column_count=len(LABELS))
    page = write_page(source_kind="planted")
    assert [row[0] for row in get_rows(page, "pairs")[1 : len(LABELS) + 1]] == LABELS
    assert not page.xpath("//*[@id='injected']") and len(page.xpath("//script")) == 2
    assert all(link.startswith(("#", "data:")) for *_, link, _ in page.iterlinks())
    assert all(page.xpath(f"//*[@id='{link[1:]}']") for link in page.xpath("//nav/a/@href"))
    download = page.xpath("//a[@download='songs_clusters.tsv']/@href")[0]
    assert base64.b64decode(download.split(",")[1]) == (tmp_path / "songs/tables/clusters.tsv").read_bytes()
    assert b"\n'=1+1\t" in (tmp_path / "songs/tables/pairs.tsv").read_bytes()


def test_truncated_tables_state_their_row_count(tmp_path, write_page, monkeypatch):
    monkeypatch.setattr("interplay.report.explorer.MAX_ROWS", 400)
    write_corpus_results(tmp_path / "songs", row_count=600, finding_count=501)
    assert "The 400 most significant of 600 rows are here" in get_main_text(write_page())
    assert len(read_result(tmp_path / "songs/tables/pairs.tsv")) == 501
    assert "The first 50 of 501 rows" in (tmp_path / "songs/tables/pairs.tex").read_text("utf-8")
