"""The report and the notebooks, on one small run of the real workflow."""

import re
import shlex
from pathlib import Path

import nbformat
import pytest
from manual import find_blocks
from nbclient import NotebookClient

import interplay
from interplay.report.catalog import NETWORK_FIGURES, PAPER_FIGURES

pytestmark = pytest.mark.slow
NOTEBOOKS = Path(__file__).parents[2] / "notebooks"


def run_notebook(name, directory):
    """Return the data of every output that displays a value, by media type."""
    directory.mkdir(exist_ok=True)
    notebook = NotebookClient(nbformat.read(NOTEBOOKS / name, 4), timeout=600).execute(cwd=directory)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    return [output.get("data") or {"text/plain": output["text"]} for output in outputs]


def test_page_shows_the_planted_pairs_and_every_figure(finished_run, open_page):
    page = open_page(finished_run[0] / "results" / "report.html")
    findings = page.inner_text("#findings")
    assert "Combinations matter." in findings and findings.count("synthetic data") == 2
    page.fill("[name=search]", '"flour" "tomato" pizza')
    page.locator(".explorer .row.raises").first.click()
    assert page.locator(".cells tbody tr").count() == 4
    text = page.inner_text("main")
    assert "beyond their pairs" in text and "Which of the paper's claims hold" in text
    assert not re.search(r"\b(nan|NaN|undefined)\b", text)
    image_widths = page.evaluate("[...document.images].map((image) => image.naturalWidth)")
    assert image_widths == [1440] * len(PAPER_FIGURES + NETWORK_FIGURES)


def test_documented_commands_write_the_figures_and_snakemakes_report(finished_run):
    directory, run_snakemake = finished_run
    [(_, code)] = find_blocks("docs/report.md", "console")
    for line in code.splitlines():
        run_snakemake(*shlex.split(line.removeprefix("snakemake"), comments=True))
    assert (directory / "results/example/figures/graph.pdf").is_file()
    text = (directory / "snakemake.html").read_text()
    assert "cluster_interactions.png" in text and "Which clusters interact" in text


def test_notebook_explores_a_finished_run(finished_run, tmp_path):
    (tmp_path / "results").symlink_to(finished_run[0] / "results")
    outputs = run_notebook("explore_a_run.ipynb", tmp_path / "notebooks")
    text = "\n".join(output["text/plain"] for output in outputs)
    assert "Combinations matter." in text and "Saved model" in text


def test_notebook_on_a_table_displays_each_result_once(tmp_path):
    outputs = run_notebook("your_own_table.ipynb", tmp_path)
    assert sum("image/png" in output for output in outputs) == 2
    assert sum('<div class="interplay"' in output.get("text/html", "") for output in outputs) == 2
    assert any(re.search(r"flour\s+tomato\s+pizza", output["text/plain"]) for output in outputs)
    assert "pizza" in interplay.load(tmp_path / "model.npz").outputs_
