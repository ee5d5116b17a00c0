"""The page's controls and layout, in headless Chromium."""

from itertools import pairwise

import pytest
from report.synthetic_results import LABELS, build_scan_tables, write_corpus_results

from interplay.io.results import read_result
from interplay.report.formatting import format_number, format_p_value
from interplay.report.results import LABEL_COLUMNS


@pytest.fixture
def open_report(tmp_path, write_page, open_page):
    def open_in_browser(width=1280, height=800, source_kind="table", **shape):
        write_corpus_results(tmp_path / "songs", **shape)
        write_page(source_kind=source_kind)
        return open_page(tmp_path / "report.html", width, height)

    return open_in_browser


def get_column(page, position):
    return page.locator(f".explorer .row > td:nth-child({position})").all_text_contents()


def get_status(page):
    return page.locator(".explorer output").text_content()


def test_search_filters_and_paging_select_the_expected_rows(open_report):
    page = open_report(max_order=3)
    rows = build_scan_tables(max_order=3)["combinations"]
    labels = rows[["input_1", "input_2", "input_3", "output"]].fillna("")

    def check_rows(mask):
        assert get_column(page, 3) == [str(count) for count in rows["records"][mask][:20]]

    for query, label in [("A$AP", LABELS[0]), ("bjork", "Björk"), ("周杰", LABELS[3]), ("<b id", LABELS[2])]:
        page.fill("[name=search]", query)
        check_rows(labels.eq(label).any(axis=1))
    page.fill("[name=search]", '"label 1"')
    check_rows(labels.eq("label 1").any(axis=1))
    page.fill("[name=search]", ".*")
    assert get_status(page) == "No row matches"

    page.fill("[name=search]", "")
    page.get_by_text("Next").click()
    assert get_status(page) == "Rows 21 to 30 of 30" and page.get_by_text("Next").is_disabled()
    page.get_by_text("Previous").click()
    check_rows(rows.index < 20)

    page.select_option("[name=maxQ]", "0.05")
    check_rows(rows["q_value"] < 0.05)
    page.select_option("[name=order]", "3")
    check_rows((rows["q_value"] < 0.05) & (rows["order"] == 3))
    page.select_option("[name=output]", label="007")
    check_rows(rows.index == 3)
    assert page.locator("#injected").count() == 0


def test_headers_sort_in_both_directions(open_report):
    page = open_report(row_count=20, outcome_kind="numeric")
    estimates = build_scan_tables(20, outcome_kind="numeric")["combinations"]["estimate"].sort_values()
    expected = [format_number(estimate) for estimate in estimates]
    page.get_by_role("button", name="Difference").click()
    assert get_column(page, 6) == expected[::-1]
    page.get_by_role("button", name="Difference").press("Enter")
    assert get_column(page, 6) == expected
    page.get_by_role("button", name="Combination").click()
    first_labels = page.locator(".explorer .row bdi.label:first-child").all_text_contents()
    assert all(a.casefold() <= b.casefold() for a, b in pairwise(first_labels))
    assert page.locator("[aria-sort]").text_content() == "Combination"


def test_choosing_a_row_or_a_chart_mark_shows_its_cells(open_report):
    page = open_report(column_count=3)
    first_row = page.locator(".explorer .row").first
    first_row.click()
    assert page.locator(".cells tbody tr").last.locator("td").all_text_contents()[:4] == [
        "a$ap_rocky, ty_dolla_$ign",
        "100",
        "40.0% (35.0% to 45.0%)",
        "25.0%",
    ]
    assert page.locator(".cells tbody td").first.text_content() == "not a$ap_rocky, not ty_dolla_$ign"
    positions = [page.locator(f".cells {mark}").last.get_attribute("cx") for mark in (".point", ".ring")]
    assert [float(position[:-1]) for position in positions] == pytest.approx([100 * 40 / 45, 100 * 25 / 45])
    first_row.press("Enter")
    assert page.locator(".cells").count() == 0
    page.locator(".explorer .row").last.click()
    assert "cells of the most significant rows only" in page.locator(".detail").text_content()

    page.locator(".forest-row[data-search]").nth(2).click()
    assert get_column(page, 1)[0] == f"{LABELS[2]} + {LABELS[3]}" and page.locator(".cells").count() == 1
    page.locator(".graph .node circle").first.click()
    assert page.input_value("[name=search]") == '"a$ap_rocky"'


def test_download_holds_the_filtered_rows_and_copy_selects_the_methods(open_report):
    page = open_report()
    page.select_option("[name=maxQ]", "0.1")
    with page.expect_download() as download:
        page.get_by_text("Download TSV").click()
    table = read_result(download.value.path(), LABEL_COLUMNS)
    expected = build_scan_tables()["combinations"].head(20)
    assert (
        table[["input_1", "output"]].to_numpy().tolist()
        == expected[["input_1", "output"]].to_numpy().tolist()
    )
    assert table["estimate"].to_numpy() == pytest.approx(expected["estimate"], rel=1e-4)
    assert b"\n'=1+1\t" in download.value.path().read_bytes()

    page.get_by_role("button", name="Copy").click()
    assert page.evaluate("getSelection().toString()").strip().startswith("We analysed 1,234 records")
    assert page.locator("button.copy").text_content() == "Copied"


def test_script_formats_numbers_as_python_does(open_report):
    page = open_report(row_count=1)
    numbers = [0, 2, -0.03216, 9.996, 99.96, 12345.6, 2.5e-7, 3.21e9]
    assert page.evaluate("values => values.map(formatNumber)", numbers) == list(map(format_number, numbers))
    p_values = [0, 2.24e-5, 3e-120, 0.001, 0.0496, 0.5, 1]
    assert page.evaluate("values => values.map(formatPValue)", p_values) == list(
        map(format_p_value, p_values)
    )


@pytest.mark.parametrize("media", ["screen", "print"])
def test_page_fits_phone_and_print_widths(open_report, media):
    page = open_report(375 if media == "screen" else 690, 700, "planted", max_order=3, column_count=30)
    page.locator(".explorer .row").first.click()
    page.emulate_media(media=media)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert (
        page.locator("nav").is_visible() == page.locator("[name=search]").is_visible() == (media == "screen")
    )
    page.evaluate("scrollTo(0, 0)")
    first_finding = page.locator(".strongest li").first.bounding_box()
    assert first_finding["y"] + first_finding["height"] < 700


@pytest.mark.slow
def test_100000_rows_are_searched_with_a_small_dom(open_report, tmp_path):
    page = open_report(row_count=100_000)
    assert get_status(page) == "Rows 1 to 20 of 100,000"
    assert page.evaluate("document.querySelectorAll('*').length") < 3000
    assert (tmp_path / "report.html").stat().st_size < 8e6
    page.get_by_role("button", name="Records").click()
    assert get_column(page, 3)[0] == "100,099"
    page.fill("[name=search]", "bjork")
    rows = build_scan_tables(100_000)["combinations"]
    assert get_status(page) == f"Rows 1 to 20 of {rows.eq('Björk').any(axis=1).sum():,}"
