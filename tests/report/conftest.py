"""Fixtures that write a page, open it in Chromium, and run the real workflow once."""

import shutil

import pytest
from filelock import FileLock
from lxml import html
from PIL import Image
from report.synthetic_results import LABELS

from interplay.report.catalog import NETWORK_FIGURES, PAPER_FIGURES, shows_paper
from interplay.report.page import write_run_report


@pytest.fixture
def write_page(tmp_path):
    """Write and parse the page of the result directories in `tmp_path`, with placeholder figures."""

    def render_page_tree(corpora=("songs",), networks=(), paper=None, source_kind="table"):
        figure_names = dict.fromkeys(networks, NETWORK_FIGURES)
        if shows_paper(paper, source_kind):
            figure_names |= dict.fromkeys(corpora, PAPER_FIGURES)
        for name, figures in figure_names.items():
            (tmp_path / name / "figures").mkdir(exist_ok=True)
            for figure in figures:
                Image.new("RGB", (4, 1)).save(tmp_path / name / "figures" / f"{figure}.png")
        source = {"kind": source_kind, "path": LABELS[2], "covariates": ["site"]}
        settings = {"paper": paper, "source": source}
        config = {"corpora": corpora, "networks": networks, "seed": 0, "selection": "aic"}
        config["corpus_settings"] = dict.fromkeys(corpora, settings)
        versions = {"interplay": "9.8.7", "python": "3.99", "numpy": "6.5"}
        write_run_report(
            tmp_path / "report.html",
            {"config": config, "versions": versions, "sha256": {LABELS[2]: "0" * 64}},
        )
        return html.parse(tmp_path / "report.html").getroot()

    return render_page_tree


@pytest.fixture(name="browser", scope="module")
def launch_browser(missing):
    from playwright.sync_api import sync_playwright

    executable = shutil.which("chromium") or missing("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=executable, args=["--host-resolver-rules=MAP * ~NOTFOUND"]
        )


@pytest.fixture
def open_page(browser):
    """Open a file offline. A script error, a blocked resource or any other request fails the test."""
    context, problems = browser.new_context(offline=True), []
    context.set_default_timeout(60_000)

    def open_file(path, width=1280, height=800):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": height})
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: problems.append(message.text))
        page.on("request", lambda request: request.url == path.as_uri() or problems.append(request.url))
        page.goto(path.as_uri())
        return page

    yield open_file
    context.close()
    assert not problems


@pytest.fixture(name="finished_run", scope="session")
def run_small_workflow(tmp_path_factory, snakemake, worker_id):
    """The directory of one small run of the real workflow, and a function that runs Snakemake there."""
    base = tmp_path_factory.getbasetemp()
    directory = (base if worker_id == "master" else base.parent) / "report_run"
    overlay = {
        "fit": {"clusters": [3, 6], "orders": [2, 3], "restarts": 2},
        "corpus_settings": {"example": {"source": {"records": 6000}}},
        "network_settings": {"example_network": {"source": {"actions": 60}, "models": ["ridge", "spin_sdp"]}},
    }

    def run_snakemake(*arguments):
        with FileLock(directory.with_suffix(".lock")):
            return snakemake(directory, overlay, *arguments).stdout

    directory.mkdir(exist_ok=True)
    run_snakemake()
    return directory, run_snakemake
